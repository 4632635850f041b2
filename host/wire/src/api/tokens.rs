//! Tokens and their roles.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "role", rename_all = "lowercase", deny_unknown_fields)]
pub enum Role {
    /// May do anything.
    Admin {},
    /// Reads all but tokens and the audit log.
    Viewer {},
    /// Submits as `user` to these queues and those below them, or to any with `*`.
    Submitter { user: String, queues: Vec<String> },
    /// Reports and attests as this node.
    Node { node: String },
    /// Reads and changes this partition's own sharing policy, and reads its use, loans and events.
    Owner { partition: String },
    /// Posts claims that it has verified, for any node.
    Attestor {},
    /// Sets these keys of the data. One that ends in `*` stands for all that begin so.
    Feed { keys: Vec<String> },
    /// Reads one job. Only `POST /v1/jobs/{name}/tokens` makes these.
    Job { id: i64 },
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Token {
    pub name: String,
    #[serde(flatten)]
    pub role: Role,
    pub created: f64,
    /// From then on it is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<f64>,
    /// Until then the secret from before its last rotation still works.
    #[serde(skip_serializing_if = "Option::is_none", rename = "former-until")]
    pub former_until: Option<f64>,
    /// The secret. Only the answer that makes it has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}
