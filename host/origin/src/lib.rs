//! Where a policy's component comes from, and whether it may be loaded.
//!
//! An [`Artifact`] is a component with its signatures, from the binary, a file or a registry.
//! [`Artifact::load`] is the one way in which Heddle turns bytes into code that can run.

mod artifact;
mod bundle;
#[cfg_attr(not(feature = "registries"), path = "no_keys.rs")]
mod keys;
mod provenance;
#[cfg(feature = "registries")]
mod registry;
mod requirements;
mod signer;

use heddle_sandbox::LoadError;
use heddle_scenario::{Diagnostic, Policy};
use sha2::{Digest, Sha256};

pub use crate::artifact::{Artifact, Checked, bundle_paths};
pub use crate::provenance::Provenance;
#[cfg(feature = "registries")]
pub use crate::registry::push;
pub use crate::requirements::Requirements;
pub use crate::signer::Signer;

/// Why a component cannot be had, or may not be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// It cannot be read, or is no policy.
    #[error(transparent)]
    Load(#[from] LoadError),
    /// The reference is malformed, or what it names is no wasm artifact within the limits.
    #[error("{0}")]
    Artifact(String),
    /// The registry cannot be reached, refuses, or sends something else than was asked for.
    #[error("{0}")]
    Registry(String),
    /// Another component is pinned.
    #[error("its digest is {digest}, and not the pinned {pin}")]
    #[non_exhaustive]
    Pinned {
        /// The component's.
        digest: String,
        /// The one that is allowed.
        pin: String,
    },
    /// No key that is required has signed it.
    #[error("{0}")]
    Signature(String),
}

impl Error {
    /// The same, placed at the key of `policy` that it is about.
    pub fn blame(&self, policy: &Policy) -> Diagnostic {
        if let Self::Pinned { digest, .. } = self
            && let Err(at_the_pin) = policy.check_digest(digest)
        {
            return at_the_pin;
        }
        policy.blame("module", format!("{}: {self}", policy.module))
    }
}

/// `sha256:` and the hex digest.
pub fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// Keys, bundles and Docker's config. A byte-order mark decides the encoding.
fn read_text(path: &std::path::Path) -> std::io::Result<String> {
    use std::io::Read;

    const MAX_TEXT: u64 = 1 << 20;
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_TEXT + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_TEXT {
        return Err(std::io::Error::other("it is over the limit of 1 MiB"));
    }
    Ok(heddle_wire::text::decode_lossy(&bytes).into_owned())
}
