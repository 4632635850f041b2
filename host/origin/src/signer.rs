//! Who has signed.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A key, as people tell it from others. Its serde form is stored.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Signer {
    /// The name of the key's file.
    pub key: String,
    /// `sha256:` and the digest of the key in DER.
    pub fingerprint: String,
}

impl fmt::Display for Signer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.key, self.fingerprint)
    }
}
