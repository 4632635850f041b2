//! A job, in a file and in a request.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Amount, Duration, Json, Text, TextOr};

/// A job.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct JobSpec {
    /// No other job may have it.
    pub name: String,
    /// A leaf's path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<String>,
    /// For limits, access and mappings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// When a simulation submits it, from time 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub submit: Option<Duration>,
    /// Higher goes first, within the queue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i32>,
    /// On a server: whether it lives until it is cancelled, and asks for tasks as it goes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub open: Option<bool>,
    /// Whether it starts whole and is evicted whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gang: Option<bool>,
    /// Keys such as `rack`: a gang keeps to one value of the first that can hold it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub within: Vec<String>,
    /// How long a run may last, such as `12h`. It then ends, and does not wait again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_limit: Option<Duration>,
    /// How often a run saves its work, which an eviction keeps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Duration>,
    /// For `job-tag/` in constraints.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    /// Its groups of like tasks. For an open job the list may be empty.
    pub tasks: Vec<TaskSpec>,
    /// Up to 64 KiB, which a server hands back in the job's info.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<IndexMap<String, Json>>)]
    pub metadata: Option<Json>,
}

/// A group of like tasks.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct TaskSpec {
    /// The default is `main`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// How many such tasks there are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u32>,
    /// The fewest with which a gang starts and goes on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_count: Option<u32>,
    /// Higher goes first, among the job's own tasks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i32>,
    /// Whether it runs the job. It never borrows, is evicted last, and counts against `master-limit`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub master: Option<bool>,
    /// Of each, such as `{cpu: 8, memory: 4Gi}`.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub resources: IndexMap<String, Amount>,
    /// How long it runs in a simulation. The default is for ever.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<Duration>,
    /// Its home.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition: Option<String>,
    /// Whether it may run on a loan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub borrow: Option<bool>,
    /// If false, it never borrows, is never evicted to make room, and keeps out of others' guarantees.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preemptible: Option<bool>,
    /// For `count` in constraints, beside its name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    /// What its node must satisfy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub require: Option<Constraint>,
    /// Earlier entries count for more.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub prefer: Vec<Constraint>,
    /// Where it would rather run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub locality: Option<Locality>,
    /// Where it never runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub avoid: Option<Places>,
}

/// An expression in Heddle's own language, or in another.
pub type Constraint = TextOr<Dialect>;

/// An expression in another scheduler's language, under exactly one key.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Dialect {
    /// A placement spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub yarn: Option<Text>,
    /// A label selector.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub k8s: Option<Text>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Locality {
    /// By name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<String>,
    /// By name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub racks: Vec<String>,
    /// If false, it never runs elsewhere.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relax: Option<bool>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Places {
    /// By name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<String>,
    /// By name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub racks: Vec<String>,
}
