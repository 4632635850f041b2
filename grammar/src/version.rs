//! Version numbers in attributes.

/// Whole numbers joined by dots, compared part by part. Trailing zeros do not matter.
///
/// ```
/// # use heddle_grammar::Version;
/// assert!(Version::parse("12.10") > Version::parse("v12.4"));
/// assert_eq!(Version::parse("5.15.0-91-generic"), Version::parse("5.15"));
/// assert_eq!(Version::parse("2024-01-05"), None);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(Vec<u64>);

impl Version {
    /// Reads a node's value. After dotted numbers, a suffix from `-` or `+` on is ignored.
    pub fn parse(text: &str) -> Option<Self> {
        match text.split_once(['-', '+']) {
            Some((numbers, _)) if numbers.contains('.') => Self::parse_exact(numbers),
            _ => Self::parse_exact(text),
        }
    }

    pub(crate) fn parse_exact(text: &str) -> Option<Self> {
        let numbers = text.strip_prefix('v').unwrap_or(text).split('.');
        let mut parts: Vec<u64> = numbers
            .map(|part| part.parse().ok().filter(|_| !part.starts_with('+')))
            .collect::<Option<_>>()?;
        while parts.last() == Some(&0) {
            parts.pop();
        }
        Some(Self(parts))
    }
}
