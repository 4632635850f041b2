//! Heddle's own resources: queues and policies.

use heddle_core::Time;
use serde::Deserialize;
use serde_json::Value;

use super::meta::Sent;

#[derive(Clone, PartialEq)]
pub(crate) struct Custom {
    pub(crate) uid: String,
    pub(crate) generation: i64,
    pub(crate) created: Time,
    pub(crate) spec: Value,
    /// The last spec that a leader has put in force, and its generation.
    pub(crate) accepted: Option<(i64, Value)>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Status {
    accepted_generation: Option<i64>,
    /// JSON text, which keeps it whole under a merge.
    accepted_spec: Option<String>,
}

impl Custom {
    pub(super) fn new(Sent { metadata, spec, status }: Sent<Value, Status>) -> Self {
        let accepted = status.accepted_spec.and_then(|json| serde_json::from_str(&json).ok());
        Self {
            created: metadata.created(),
            uid: metadata.uid,
            generation: metadata.generation,
            spec,
            accepted: status.accepted_generation.zip(accepted),
        }
    }
}
