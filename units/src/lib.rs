//! Quantities, shares and durations, spelled one way for the host and for policies.

mod quantity;
mod share;

pub use quantity::Quantity;
pub use share::Share;

use std::fmt;
use std::time::Duration;

/// The longest duration, a century: sums of times then stay far from overflow.
const MAX_DURATION: Duration = Duration::from_secs(100 * 366 * 24 * 3600);

/// Text that is not the kind of value asked for. It displays as the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// Reads a duration in whole milliseconds. Only zero may go without a unit.
///
/// ```
/// # use heddle_units::parse_duration;
/// assert_eq!(parse_duration("1h30m").unwrap().as_secs(), 5400);
/// assert_eq!(parse_duration("1.5s").unwrap().as_millis(), 1500);
/// assert!(parse_duration("90").is_err());
/// assert!(parse_duration("5M").is_err());
/// ```
pub fn parse_duration(text: &str) -> Result<Duration, Error> {
    let refuse = |why| Err(Error(format!("`{text}` is not a duration: {why}")));
    if text.contains('M') {
        return refuse("`M` could be minutes or months; write `m` or `d`");
    }
    // humantime joins digits across blanks, and so would read `1 5s` as 15s.
    let words: Vec<_> = text.split_whitespace().collect();
    let split_number = words.windows(2).any(|pair| {
        !pair[0].ends_with(char::is_alphabetic) && !pair[1].starts_with(char::is_alphabetic)
    });
    match humantime::parse_duration(text) {
        Ok(duration) if duration > MAX_DURATION => refuse("the limit is 100 years"),
        Ok(duration) if duration.subsec_nanos() % 1_000_000 != 0 => {
            refuse("the finest step is 1ms")
        }
        Ok(duration) if !split_number => Ok(duration),
        _ => refuse("write a number and a unit, such as 500ms, 30s, 5m, 1h30m or 2d"),
    }
}

/// Writes a duration so that [`parse_duration`] reads it back.
///
/// ```
/// # use std::time::Duration;
/// assert_eq!(heddle_units::format_duration(Duration::from_millis(3_601_500)), "1h1s500ms");
/// ```
pub fn format_duration(duration: Duration) -> String {
    const UNITS: [(&str, u128); 5] =
        [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];
    let mut left = duration.as_millis();
    let mut text = String::new();
    for (unit, size) in UNITS {
        if left >= size {
            text += &format!("{}{unit}", left / size);
            left %= size;
        }
    }
    if text.is_empty() { "0s".to_owned() } else { text }
}
