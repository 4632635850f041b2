use std::fmt;

use serde::Deserialize;

const MINUTE: u64 = 60_000;
const DAY: u64 = 24 * 60 * MINUTE;

/// A daily window in UTC, such as `20:00-06:00`. It includes its start and not its end.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Hours {
    text: String,
    start: u64,
    length: u64,
}

impl Hours {
    fn since_start(&self, now: u64) -> u64 {
        (now % DAY + DAY - self.start) % DAY
    }

    pub(crate) fn contain(&self, now: u64) -> bool {
        self.since_start(now) < self.length
    }

    pub(crate) fn next_change(&self, now: u64) -> u64 {
        now + if self.contain(now) { self.length } else { DAY } - self.since_start(now)
    }
}

impl TryFrom<String> for Hours {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let ends = text.split_once('-').and_then(|(a, b)| time_of_day(a).zip(time_of_day(b)));
        match ends {
            Some((start, end)) if start < DAY && start != end => {
                let length = if start < end { end - start } else { end + DAY - start };
                Ok(Self { text, start, length })
            }
            _ => Err(format!("`{text}` is not two different times of day, such as 20:00-06:00")),
        }
    }
}

fn time_of_day(text: &str) -> Option<u64> {
    let (hours, minutes) = text.trim().split_once(':').filter(|(_, minutes)| minutes.len() == 2)?;
    let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?);
    let time = (u64::from(hours) * 60 + u64::from(minutes)) * MINUTE;
    (minutes < 60 && time <= DAY).then_some(time)
}

impl fmt::Display for Hours {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
