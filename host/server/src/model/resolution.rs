//! What the files' `oci://` references have come to, so that each is resolved once.

use heddle_origin::Provenance;
use serde::{Deserialize, Serialize};

/// The name of the one record, which lists those in use first, and then the others, newest first.
pub(crate) const RESOLUTIONS: &str = "files";

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Resolution {
    /// As the files have it.
    pub(crate) reference: String,
    /// The same with its manifest's digest.
    pub(crate) resolved: String,
    /// The component's.
    pub(crate) digest: String,
    pub(crate) provenance: Provenance,
    /// Whether the files still name it.
    pub(crate) is_in_use: bool,
}
