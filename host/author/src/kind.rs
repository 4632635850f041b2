use std::str::FromStr;

use crate::Error;

/// What a policy decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// Whether partitions lend, to whom, and how much.
    Sharing,
    /// How far nodes are trusted, and what may run on them.
    Trust,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 2] = [Self::Sharing, Self::Trust];

    /// Its name on the command line and in a manifest.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sharing => "sharing",
            Self::Trust => "trust",
        }
    }

    pub(crate) fn world(self) -> &'static str {
        match self {
            Self::Sharing => "sharing-policy",
            Self::Trust => "trust-policy",
        }
    }
}

impl FromStr for Kind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let kind = Self::ALL.into_iter().find(|kind| kind.name() == name);
        kind.ok_or_else(|| Error::UnknownKind(name.to_owned()))
    }
}
