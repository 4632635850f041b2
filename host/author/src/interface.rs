use std::str::FromStr;

use crate::Error;

/// The one file in the folder of each version.
pub(crate) const WIT_FILE: &str = "policy.wit";

/// The version of the WIT that a project is written against.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Interface {
    /// The author's code uses the bindings themselves.
    V0_1,
    /// The author's code uses a library, which hides the bindings.
    V0_2,
}

impl Interface {
    pub(crate) const ALL: [Self; 2] = [Self::V0_1, Self::V0_2];

    /// Its name in a manifest.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::V0_1 => "0.1",
            Self::V0_2 => "0.2",
        }
    }

    /// The vendored Rust SDK looks for the WIT here, as it does in Heddle's repository.
    pub(crate) fn folder(self) -> &'static str {
        match self {
            Self::V0_1 => "wit/0.1",
            Self::V0_2 => "wit/0.2",
        }
    }

    pub(crate) fn wit(self) -> &'static str {
        match self {
            Self::V0_1 => heddle_wit::V0_1,
            Self::V0_2 => heddle_wit::V0_2,
        }
    }
}

impl FromStr for Interface {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let interface = Self::ALL.into_iter().find(|interface| interface.name() == name);
        interface.ok_or_else(|| Error::UnknownInterface(name.to_owned()))
    }
}
