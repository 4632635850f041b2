//! Percentages.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Quantity};

const PARTS_PER_PERCENT: u32 = 1_000_000;

/// A percentage from `0%` to `100%`.
///
/// ```
/// # use heddle_units::Share;
/// assert_eq!("12.5%".parse::<Share>().unwrap().of(8000), 1000);
/// assert!("101%".parse::<Share>().is_err());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Share {
    parts: u32,
}

impl Share {
    /// `100%`.
    pub const ALL: Self = Self { parts: 100 * PARTS_PER_PERCENT };

    /// This share of `amount`, rounded down.
    pub fn of(self, amount: u64) -> u64 {
        (u128::from(amount) * u128::from(self.parts) / u128::from(Self::ALL.parts)) as u64
    }

    /// The sum, unless it is over `100%`.
    pub fn checked_add(self, other: Self) -> Option<Self> {
        Some(Self { parts: self.parts + other.parts }).filter(|sum| *sum <= Self::ALL)
    }
}

impl FromStr for Share {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.strip_suffix('%')
            .map(str::trim_end)
            .filter(|number| !number.contains(char::is_alphabetic))
            .and_then(|number| number.parse::<Quantity>().ok()?.to_units(PARTS_PER_PERCENT))
            .and_then(|parts| Some(Self { parts: parts.try_into().ok()? }))
            .filter(|share| *share <= Self::ALL)
            .ok_or_else(|| Error(format!("`{text}` is not a share from 0% to 100%")))
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", Quantity::from_units(self.parts.into(), PARTS_PER_PERCENT))
    }
}
