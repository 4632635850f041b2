//! Exact amounts of a resource.

use std::fmt;
use std::str::FromStr;

use crate::Error;

const NANOS: i128 = 1_000_000_000;
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL_SUFFIXES: [(&str, i32); 10] = [
    ("n", -9),
    ("u", -6),
    ("m", -3),
    ("", 0),
    ("k", 3),
    ("M", 6),
    ("G", 9),
    ("T", 12),
    ("P", 15),
    ("E", 18),
];

/// An exact number, spelled as in Kubernetes: `0.5`, `500m`, `4Gi`, `1e3`.
///
/// ```
/// # use heddle_units::Quantity;
/// let parse = |text: &str| text.parse::<Quantity>().unwrap();
/// assert_eq!(parse("500m"), parse("0.5"));
/// assert_eq!(parse("1.5Gi").to_string(), "1536Mi");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity {
    nanos: i128,
}

impl Quantity {
    /// Nothing.
    pub const ZERO: Self = Self { nanos: 0 };

    /// `units` parts, of which `scale` make one.
    pub fn from_units(units: i64, scale: u32) -> Self {
        Self { nanos: i128::from(units) * NANOS / i128::from(scale.max(1)) }
    }

    /// [`Self::from_units`] for a `u64`.
    pub fn from_unsigned_units(units: u64, scale: u32) -> Self {
        Self { nanos: i128::from(units) * NANOS / i128::from(scale.max(1)) }
    }

    /// The nearest float, for reports.
    pub fn to_f64(self) -> f64 {
        (self.nanos / NANOS) as f64 + (self.nanos % NANOS) as f64 / NANOS as f64
    }

    /// The number of parts, of which `scale` make one, rounded up. `None` if that is negative or
    /// beyond an `i64`.
    pub fn to_units(self, scale: u32) -> Option<i64> {
        self.to_unsigned_units(scale)?.try_into().ok()
    }

    /// [`Self::to_units`] for a `u64`.
    pub fn to_unsigned_units(self, scale: u32) -> Option<u64> {
        let scaled = u128::try_from(self.nanos).ok()?.checked_mul(scale.into())?;
        scaled.div_ceil(NANOS.unsigned_abs()).try_into().ok()
    }
}

impl From<u32> for Quantity {
    fn from(whole: u32) -> Self {
        Self::from_units(whole.into(), 1)
    }
}

impl FromStr for Quantity {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let refuse = |why| Error(format!("`{text}` is not a quantity: {why}"));
        let malformed = || refuse("write a number such as 2, 0.5, 500m or 4Gi");
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.');
        let (number, suffix) = unsigned.split_at(end.unwrap_or(unsigned.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains('.') || whole.len() + fraction.len() == 0 {
            return Err(malformed());
        }
        let (factor, exponent) = parse_suffix(suffix).ok_or_else(malformed)?;
        let nanos = to_nanos(whole, fraction.trim_end_matches('0'), factor, exponent)
            .ok_or_else(|| refuse("it has too many digits"))?;
        Ok(Self { nanos: if text.starts_with('-') { -nanos } else { nanos } })
    }
}

/// A suffix as a factor and a power of ten.
fn parse_suffix(suffix: &str) -> Option<(u128, i32)> {
    if let Some(index) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some((1024 << (10 * index), 0));
    }
    if let Some((_, exponent)) = DECIMAL_SUFFIXES.iter().find(|(known, _)| *known == suffix) {
        return Some((1, *exponent));
    }
    Some((1, suffix.strip_prefix(['e', 'E'])?.parse::<i16>().ok()?.into()))
}

/// Rounds up what is finer than a billionth, as Kubernetes does.
fn to_nanos(whole: &str, fraction: &str, factor: u128, exponent: i32) -> Option<i128> {
    let digits = whole
        .bytes()
        .chain(fraction.bytes())
        .try_fold(0u128, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))?;
    let shift = (exponent + 9).checked_sub(fraction.len().try_into().ok()?)?;
    let (value, power) = (digits.checked_mul(factor)?, 10u128.checked_pow(shift.unsigned_abs())?);
    let nanos = if shift >= 0 { value.checked_mul(power)? } else { value.div_ceil(power) };
    nanos.try_into().ok()
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.nanos < 0 { "-" } else { "" };
        let (whole, fraction) = ((self.nanos / NANOS).abs(), (self.nanos % NANOS).abs());
        if fraction != 0 {
            return write!(f, "{sign}{whole}.{}", format!("{fraction:09}").trim_end_matches('0'));
        }
        // Counts such as 2048 processors read better without a suffix.
        let steps = if whole < 1 << 20 { 0 } else { (whole.trailing_zeros() as usize / 10).min(6) };
        let suffix = if steps == 0 { "" } else { BINARY_SUFFIXES[steps - 1] };
        write!(f, "{sign}{}{suffix}", whole >> (10 * steps))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn millis(text: &str) -> Option<i64> {
        text.parse::<Quantity>().ok()?.to_units(1000)
    }

    #[test]
    fn reads_every_spelling_exactly() {
        for (text, expected) in [
            ("0.1", 100),
            (".5", 500),
            ("2.", 2000),
            ("+3", 3000),
            ("1m", 1),
            ("1k", 1_000_000),
            ("1Ki", 1_024_000),
            ("1e3", 1_000_000),
            ("1E-3", 1),
            ("1u", 1),
            ("0", 0),
        ] {
            assert_eq!(millis(text), Some(expected), "{text}");
        }
    }

    #[test]
    fn refuses_what_is_not_a_quantity() {
        for text in ["", ".", "m", "1.2.3", "4GB", "1K", "1,5", "1 Gi", "1e", "--1", "1e99", "NaN"]
        {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }

    #[test]
    fn units_are_never_negative_or_wrapped() {
        assert_eq!(millis("-1"), None);
        assert_eq!(millis("8Ei"), None);
    }
}
