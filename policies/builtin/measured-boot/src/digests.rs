//! Banks, PCR indexes and digests, as a config spells them.

use std::ops::Deref;

use heddle_sdk::config::Names;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

const PCRS: u8 = 24;

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Bank {
    Sha1,
    #[default]
    Sha256,
    Sha384,
    Sha512,
}

impl Bank {
    pub(crate) const NAMES: [&str; 4] = ["sha1", "sha256", "sha384", "sha512"];
    const DIGITS: [usize; 4] = [40, 64, 96, 128];

    pub(crate) fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// Of a digest in hex.
    pub(crate) fn digits(self) -> usize {
        Self::DIGITS[self as usize]
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Index(pub(crate) u8);

impl<'de> Deserialize<'de> for Index {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        // With two spellings of one index, one entry would silently replace the other.
        let index = (0..PCRS).find(|index| text.parse() == Ok(*index) && text == index.to_string());
        index
            .map(Self)
            .ok_or_else(|| D::Error::custom(format!("`{text}` is not a PCR from 0 to 23")))
    }
}

/// One digest in hex, or a list of them. They are kept as the host spells them.
pub(crate) struct Digests(Vec<String>);

impl Deref for Digests {
    type Target = [String];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<'de> Deserialize<'de> for Digests {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let digest = |text: &String| {
            let digits = text.strip_prefix("0x").unwrap_or(text);
            if Bank::DIGITS.contains(&digits.len())
                && digits.bytes().all(|it| it.is_ascii_hexdigit())
            {
                return Ok(digits.to_ascii_lowercase());
            }
            Err(D::Error::custom(format!(
                "`{text}` is not a digest of 40, 64, 96 or 128 hex digits"
            )))
        };
        Names::deserialize(deserializer)?.0.iter().map(digest).collect::<Result<_, _>>().map(Self)
    }
}
