//! In place of `keys`, for a build without cryptography. No key can be read, so nothing counts as signed.

use std::convert::Infallible;
use std::path::Path;

use crate::Signer;

#[derive(Clone, PartialEq)]
pub(crate) struct Key {
    pub(crate) signer: Signer,
    impossible: Infallible,
}

impl Key {
    pub(crate) fn read(_path: &Path) -> Result<Vec<Self>, String> {
        Err("this build cannot check signatures; build with the default features".into())
    }

    pub(crate) fn has_signed(&self, _digest: &str, _signature: &[u8]) -> bool {
        match self.impossible {}
    }
}
