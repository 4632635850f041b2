//! Nodes, partitions, queues and loans.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use super::Quantities;

#[derive(Serialize, ToSchema)]
pub(crate) struct Node {
    pub(crate) name: String,
    /// `up`, `draining` or `lost`.
    pub(crate) state: &'static str,
    /// That of its drain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) deadline: Option<f64>,
    pub(crate) partition: String,
    pub(crate) rack: Option<String>,
    pub(crate) resources: Quantities,
    pub(crate) used: Quantities,
    pub(crate) tasks: usize,
    pub(crate) attributes: BTreeMap<String, String>,
    /// For each attribute, `partition` and `rack`: `operator`, `file` or `node`.
    pub(crate) sources: BTreeMap<String, &'static str>,
    pub(crate) trust: Trust,
    /// Its last heartbeat since the server started.
    pub(crate) heard: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) warnings: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Trust {
    /// `trusted`, `untrusted`, `unknown` or `expired`.
    pub(crate) state: &'static str,
    pub(crate) level: u32,
    pub(crate) attributes: BTreeMap<String, String>,
    pub(crate) reason: String,
    /// Of its evidence: `tpm` or `attestor:NAME`.
    pub(crate) source: Option<String>,
    pub(crate) expires: Option<f64>,
}

/// What the server wants of a node.
#[derive(Serialize, ToSchema)]
pub(crate) struct Heartbeat {
    /// Seconds until the next heartbeat.
    pub(crate) every: f64,
    /// Whether to send a quote now.
    pub(crate) attest: bool,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Partition {
    pub(crate) name: String,
    pub(crate) exclusive: bool,
    /// The slot of the policy that lends it.
    pub(crate) policy: String,
    /// Of its nodes that are up.
    pub(crate) capacity: Quantities,
    /// By its own work.
    pub(crate) used: Quantities,
    pub(crate) lent: Quantities,
    pub(crate) borrowed: Quantities,
    /// What its waiting tasks request.
    pub(crate) waiting: Quantities,
}

/// What one queue of a borrower runs on a lender.
#[derive(Serialize, ToSchema)]
pub(crate) struct Loan {
    pub(crate) lender: String,
    pub(crate) borrower: String,
    /// Empty where it is hidden from the lender's owner.
    pub(crate) queue: String,
    /// A gang counts as one.
    pub(crate) tasks: u64,
    pub(crate) resources: Quantities,
}

/// The figures of a parent include its children's.
#[derive(Serialize, ToSchema)]
pub(crate) struct Queue {
    pub(crate) path: String,
    /// `running` or `stopped`.
    pub(crate) state: &'static str,
    pub(crate) jobs: u64,
    #[serde(flatten)]
    pub(crate) counts: super::Counts,
    /// At home and on loans.
    pub(crate) used: Quantities,
    /// By partition.
    pub(crate) guarantee: BTreeMap<String, Quantities>,
    /// By partition.
    pub(crate) limit: BTreeMap<String, Quantities>,
}
