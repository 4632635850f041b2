//! The scheduler's time, which its driver sets.

use std::fmt;
use std::ops::{Add, Range, Sub};
use std::time::{Duration, UNIX_EPOCH};

/// The years from 2020 to 9999 in Unix time, which no simulation reaches.
const DATES: Range<u64> = 1_577_836_800..253_402_300_800;

/// A moment, in whole milliseconds since a midnight UTC that the driver chooses. A live driver
/// chooses the Unix epoch, and its moments are shown as dates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

impl Time {
    /// The first moment.
    pub const ZERO: Self = Self(0);

    /// Later than any other.
    pub(crate) const NEVER: Self = Self(i64::MAX);

    /// The moment this many milliseconds after [`Self::ZERO`].
    pub fn from_millis(millis: u64) -> Self {
        Self(millis.try_into().unwrap_or(i64::MAX))
    }

    /// The milliseconds since [`Self::ZERO`].
    pub fn as_millis(self) -> u64 {
        self.0.unsigned_abs()
    }

    /// The milliseconds as a signed number, to stand beside amounts in one ordered list.
    pub(crate) fn as_level(self) -> i64 {
        self.0
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.as_millis().try_into().unwrap_or(i64::MAX)))
    }
}

impl Sub for Time {
    type Output = Duration;

    /// Zero if `earlier` is later.
    fn sub(self, earlier: Self) -> Duration {
        Duration::from_millis(self.as_millis().saturating_sub(earlier.as_millis()))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let elapsed = *self - Self::ZERO;
        if DATES.contains(&elapsed.as_secs()) {
            return humantime::format_rfc3339_seconds(UNIX_EPOCH + elapsed).fmt(f);
        }
        f.write_str(&heddle_units::format_duration(elapsed))
    }
}
