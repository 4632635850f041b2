//! From a TPM's evidence to verified [`Claims`](heddle_claims::Claims).
//!
//! - [`Evidence::verify`] checks one quote and its logs against a known key and nonce.
//! - [`Verifier`] enrols nodes, hands out nonces, and checks evidence against both.
//! - [`Tpm`] is the node's side of that exchange.
//!
//! Nothing here judges what a node has booted. That is the trust policy's work.

mod certificate;
mod credential;
mod error;
mod evidence;
mod hash;
mod key;
mod log;
mod os_separator;
mod pss_sha1;
mod public;
mod secure_boot;
mod signature;
#[cfg(unix)]
mod tpm;
mod verifier;
mod wire;

pub use certificate::Roots;
pub use credential::Credential;
pub use error::Error;
pub use evidence::{Evidence, PcrValues};
pub use key::{Fingerprint, PublicKey};
pub use log::{MAX_LOG, replay};
#[doc(hidden)]
pub use os_separator::around_os_separator;
#[doc(hidden)]
pub use secure_boot::secure_boot_weakness;
#[cfg(unix)]
pub use tpm::{EkKind, Tpm};
pub use verifier::{Attestation, Challenge, Identity, Verifier};
