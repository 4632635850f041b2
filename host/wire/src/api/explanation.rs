//! Why a job waits. `heddle explain` gives the same of a simulation.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Explanation {
    pub job: String,
    pub at: f64,
    /// `pending` while any task waits, and else the job's state.
    pub state: String,
    pub summary: String,
    /// That of the first in `waiting`, or why it is no job yet.
    pub reason: Option<String>,
    pub waiting: Vec<Waiting>,
    #[serde(default)]
    #[schema(required = true)]
    pub evictions: Vec<Evicting>,
}

/// The pending tasks of one name.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Waiting {
    pub task: String,
    pub count: usize,
    pub since: f64,
    pub reason: String,
    pub summary: String,
    /// Tasks before them in their queue.
    #[serde(default)]
    pub ahead: usize,
    /// By the time limits of what runs.
    pub estimated_start: Option<f64>,
    /// Their home, and then its lenders.
    pub partitions: Vec<Funnel>,
    /// Any one of these would place the next task.
    pub remedies: Vec<Remedy>,
}

/// How the checks rule out a partition's nodes, one after the other.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Funnel {
    pub name: String,
    pub home: bool,
    pub nodes: usize,
    pub steps: Vec<Step>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Step {
    pub reason: String,
    pub detail: String,
    /// The nodes that have passed this check and those before it.
    pub left: usize,
    /// On the nodes that trust has ruled out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub verdicts: Vec<SharedVerdict>,
}

/// A verdict, and the nodes that have it.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct SharedVerdict {
    pub state: String,
    pub level: u32,
    pub reason: String,
    pub nodes: usize,
    pub example: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Remedy {
    pub reason: String,
    pub change: String,
    /// Those that it would open.
    pub nodes: usize,
    pub example: String,
}

/// The tasks of one name that are being evicted for one reason.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Evicting {
    pub task: String,
    pub count: usize,
    pub reason: String,
    pub due: Option<f64>,
    pub summary: String,
}
