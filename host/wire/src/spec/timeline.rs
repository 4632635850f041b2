//! What happens in a simulation, and what should come of it.

use indexmap::IndexMap;
use serde::Deserialize;
use utoipa::ToSchema;

use super::{Duration, Line, Measured, Node, Policy, Text, TextOr};

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Event {
    /// When. An event has exactly one other key.
    pub at: Duration,
    /// Nodes join.
    pub node_add: Option<Box<Node>>,
    /// A node fails.
    pub node_down: Option<String>,
    /// A node takes no new work.
    pub node_drain: Option<NodeOrDrain>,
    /// It comes back, or its drain ends.
    pub node_up: Option<String>,
    /// A node's attributes change.
    pub attributes: Option<Relabelling>,
    /// A node proves something.
    pub evidence: Option<Box<Proof>>,
    /// Policies are replaced.
    pub policies: Option<Box<Swap>>,
    /// Keys of the data are set, or with null, removed.
    #[schema(value_type = Option<IndexMap<String, Text>>)]
    pub data: Option<IndexMap<String, Option<Text>>>,
    /// A job is cancelled.
    pub cancel: Option<String>,
    /// A queue stops taking jobs.
    pub stop_queue: Option<String>,
    /// It takes them again.
    pub start_queue: Option<String>,
}

/// A node's name, or a map that has a deadline too.
pub type NodeOrDrain = TextOr<Drain>;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Drain {
    /// By name.
    pub node: String,
    /// From time 0. Until then work that ends in time starts there; then the rest is evicted.
    pub deadline: Option<Duration>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Relabelling {
    /// By name.
    pub node: String,
    /// Null removes one.
    #[schema(value_type = IndexMap<String, Line>)]
    pub set: IndexMap<String, Option<Line>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Proof {
    /// By name.
    pub node: String,
    /// Whether it has restarted, which voids its earlier evidence.
    pub reboot: Option<bool>,
    /// Digests in hex, by index or by `BANK:INDEX`.
    pub pcrs: IndexMap<String, Text>,
    /// The default is `sha256`.
    pub bank: Option<String>,
    /// By PCR, what was measured into it.
    #[serde(default)]
    pub events: IndexMap<String, Option<Vec<Measured>>>,
    /// Whether it was on.
    pub secure_boot: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Swap {
    /// Decides who may borrow what.
    pub sharing: Option<Policy>,
    /// Their own policies, or null for none.
    #[serde(default)]
    #[schema(value_type = IndexMap<String, Policy>)]
    pub partitions: IndexMap<String, Option<Policy>>,
    /// Judges nodes, and admits work to them.
    pub trust: Option<Policy>,
    /// A sharing policy from which every loan needs a grant too, or null for none.
    pub ceiling: Option<Policy>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Expectation {
    /// The default is the end.
    pub at: Option<Duration>,
    /// The default is all jobs.
    pub job: Option<String>,
    /// Tasks that run then.
    pub running: Option<u64>,
    /// Those on loans.
    pub borrowed: Option<u64>,
    /// Tasks that wait then.
    pub pending: Option<u64>,
    /// Evictions so far.
    pub evicted: Option<u64>,
    /// Runs lost so far.
    pub lost: Option<u64>,
    /// Tasks done so far.
    pub finished: Option<u64>,
    /// Exactly those on which tasks run.
    pub nodes: Option<Vec<String>>,
    /// Why the job waits.
    pub reason: Option<String>,
}
