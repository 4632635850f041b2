//! Policies, their versions, and what a change would do.

use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::model::Bytes;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Policy {
    /// `sharing`, `trust`, `ceiling`, or `partition:NAME` for a partition's own.
    pub(crate) slot: String,
    pub(crate) live: Option<Version>,
    /// The only digest that the files allow.
    pub(crate) pinned: Option<String>,
    /// Since the last load or start. An automatic rollback leaves it and `faults` as they are.
    pub(crate) calls: u64,
    pub(crate) faults: u64,
    pub(crate) last_fault: Option<String>,
    /// About its last plan, such as that `max-grace` cuts a grace.
    pub(crate) warnings: Vec<String>,
    /// Why the last change from a file, or an automatic rollback, was refused.
    pub(crate) refused: Option<String>,
    pub(crate) shadow: Option<Shadow>,
    /// Newest first.
    pub(crate) versions: Vec<Version>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Version {
    /// 0 for one that has not been live.
    pub(crate) number: u32,
    /// `builtin:NAME`, a file, or an `oci://` reference with its manifest's digest.
    pub(crate) module: String,
    /// What the component calls itself. One of WIT 0.1 has no name and no version.
    pub(crate) name: Option<String>,
    pub(crate) version: Option<String>,
    pub(crate) digest: String,
    /// Whether a client has pulled it from the registry in `module`, and not the server.
    pub(crate) uploaded: bool,
    /// The keys that have signed it, of those that were required while it was last live.
    pub(crate) signed_by: Vec<Signer>,
    pub(crate) config: Value,
    pub(crate) fuel: u64,
    pub(crate) memory: u64,
    pub(crate) by: String,
    pub(crate) at: f64,
    /// Whether it kept faulting.
    pub(crate) set_aside: bool,
    /// The fault for which it was set aside.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) last_fault: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Signer {
    /// The name of the key's file.
    pub(crate) key: String,
    /// `sha256:` and the digest of the key in DER.
    pub(crate) fingerprint: String,
}

impl From<&heddle_origin::Signer> for Signer {
    fn from(signer: &heddle_origin::Signer) -> Self {
        Self { key: signer.key.clone(), fingerprint: signer.fingerprint.clone() }
    }
}

/// A candidate that is compared with the live policy, and decides nothing.
#[derive(Serialize, ToSchema)]
pub(crate) struct Shadow {
    pub(crate) version: Version,
    #[serde(flatten)]
    pub(crate) tally: ShadowTally,
}

#[derive(Clone, Default, Serialize, ToSchema)]
pub(crate) struct ShadowTally {
    pub(crate) calls: u64,
    pub(crate) differing: u64,
    /// Questions that came while it was too far behind.
    pub(crate) skipped: u64,
    /// The last distinct ones, newest first.
    pub(crate) differences: Vec<Difference>,
    /// Of a trust shadow: what loading it would evict, as of its last look at the cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) preview: Option<Preview>,
    /// Why loading it would be refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) refused: Option<String>,
}

#[derive(Clone, Serialize, ToSchema)]
pub(crate) struct Difference {
    pub(crate) at: f64,
    /// The call, and the node or workload that it is about.
    pub(crate) call: String,
    /// The parts of the answer that only the live policy gave, in words.
    pub(crate) live: Vec<String>,
    pub(crate) shadow: Vec<String>,
}

/// What a change would evict at once.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub(crate) struct Preview {
    pub(crate) running: u64,
    pub(crate) evictions: u64,
    /// The first hundred. A partition's owner sees none.
    pub(crate) victims: Vec<Victim>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct Victim {
    pub(crate) job: String,
    pub(crate) task: String,
    pub(crate) index: u32,
    pub(crate) node: String,
    pub(crate) reason: &'static str,
}

/// What has come of a load, a rollback or a reload.
#[derive(Default, Serialize, ToSchema)]
pub(crate) struct Outcome {
    /// In words, one for each thing that has changed, or in a dry run would.
    pub(crate) changes: Vec<String>,
    pub(crate) preview: Preview,
    /// Such as that a policy starts without the state that its slot had.
    pub(crate) warnings: Vec<String>,
}

/// What a sharing policy's last plan has left for the next.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct PolicyState {
    pub(crate) slot: String,
    /// In bytes.
    pub(crate) size: usize,
    pub(crate) hex: Bytes,
    /// The same, if it is text.
    pub(crate) text: Option<String>,
    /// The version of the component that has written it, if that is not the live one.
    pub(crate) state_from: Option<String>,
}

/// One key of the data that policies read.
#[derive(Serialize, ToSchema)]
pub(crate) struct Datum {
    pub(crate) key: String,
    pub(crate) value: String,
    /// A token's name, or `(file)`.
    pub(crate) by: String,
    pub(crate) at: f64,
}
