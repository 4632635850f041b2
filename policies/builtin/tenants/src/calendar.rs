//! `hours`, `days` and `except`, as a config spells them.

use std::fmt;

use heddle_sdk::config::Names;
use heddle_sdk::v0_2::{Value, Weekday};
use serde::Deserialize;

/// In seconds.
pub(crate) const DAY: f64 = 86_400.0;

/// A daily window, such as `20:00-06:00`. It includes its start and not its end.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Hours {
    text: String,
    /// Both in seconds after midnight. An end before the start is on the next day.
    pub(crate) start: f64,
    pub(crate) end: f64,
}

impl TryFrom<String> for Hours {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let ends = text.split_once('-').and_then(|(a, b)| time_of_day(a).zip(time_of_day(b)));
        match ends {
            Some((start, end)) if start < DAY && start != end => Ok(Self { text, start, end }),
            _ => Err(format!("`{text}` is not two different times of day, such as 20:00-06:00")),
        }
    }
}

fn time_of_day(text: &str) -> Option<f64> {
    let (hours, minutes) = text.trim().split_once(':').filter(|(_, minutes)| minutes.len() == 2)?;
    let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?);
    let time = f64::from(hours) * 3600.0 + f64::from(minutes) * 60.0;
    (minutes < 60 && time <= DAY).then_some(time)
}

impl fmt::Display for Hours {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

const WEEK: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// Days of the week, such as `[sat, sun]` or `mon-fri`.
#[derive(Deserialize)]
#[serde(try_from = "Names")]
pub(crate) struct Days([bool; 7]);

impl Days {
    /// Whether it has the day that is `days_ago` before `weekday`.
    pub(crate) fn contain(&self, weekday: Weekday, days_ago: usize) -> bool {
        self.0[(weekday as usize + 7 - days_ago) % 7]
    }
}

impl TryFrom<Names> for Days {
    type Error = String;

    fn try_from(names: Names) -> Result<Self, String> {
        if names.0.is_empty() {
            return Err("`days` is empty, so the rule would lend nothing".to_owned());
        }
        let mut days = [false; 7];
        for text in &names.0 {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            let Some((first, last)) = day_of_week(first).zip(day_of_week(last)) else {
                return Err(format!("`{text}` is not a day such as sat, or days such as mon-fri"));
            };
            for offset in 0..=(last + 7 - first) % 7 {
                days[(first + offset) % 7] = true;
            }
        }
        Ok(Self(days))
    }
}

fn day_of_week(text: &str) -> Option<usize> {
    let text = text.trim().to_ascii_lowercase();
    WEEK.iter().position(|day| text.len() >= 3 && day.starts_with(&text))
}

impl fmt::Display for Days {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let chosen = WEEK.iter().zip(self.0).filter(|(_, is_chosen)| *is_chosen);
        f.write_str(&Vec::from_iter(chosen.map(|(day, _)| &day[..3])).join(", "))
    }
}

/// The length of a date such as `2027-05-10`. Dates of that form sort as text.
const DATE: usize = 10;

/// Ranges of dates, each with its first and its last.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Dates(Vec<[String; 2]>);

impl Dates {
    pub(crate) fn range_with(&self, date: &str) -> Option<&[String; 2]> {
        self.0.iter().find(|[first, last]| (first.as_str()..=last.as_str()).contains(&date))
    }
}

impl TryFrom<Value> for Dates {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let items = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        items.iter().map(range_of_dates).collect::<Result<_, _>>().map(Self)
    }
}

fn range_of_dates(value: &Value) -> Result<[String; 2], String> {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let ends = match value.as_str() {
        Some(text) => split_range(text.trim()),
        None => value["from"].as_str().zip(value["to"].as_str()),
    };
    match ends.filter(|(first, last)| is_a_date(first) && is_a_date(last)) {
        Some((first, last)) if first <= last => Ok([first.to_owned(), last.to_owned()]),
        Some(_) => Err(format!("`{text}` ends before it begins")),
        None => Err(format!(
            "`{text}` is not a date such as 2027-05-10, or a range such as 2027-05-10..2027-05-17"
        )),
    }
}

fn split_range(text: &str) -> Option<(&str, &str)> {
    let (first, rest) = text.split_at_checked(DATE)?;
    if rest.is_empty() {
        return Some((first, first));
    }
    let (link, last) = rest.split_at_checked(rest.len().checked_sub(DATE)?)?;
    ["..", "/", "-", "to"].contains(&link.trim()).then_some((first, last))
}

fn is_a_date(text: &str) -> bool {
    let number = |part: &str| part.parse::<u32>().ok().filter(|_| !part.starts_with('+'));
    let parts = Vec::from_iter(text.split('-').map(|part| (part.len(), number(part))));
    let [(4, Some(year)), (2, Some(month)), (2, Some(day))] = parts[..] else { return false };
    let is_leap_year = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    let last_day = match month {
        2 => 28 + u32::from(is_leap_year),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    };
    (1..=12).contains(&month) && (1..=last_day).contains(&day)
}
