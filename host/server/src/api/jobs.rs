//! Jobs and their tasks.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum JobState {
    /// None of its tasks runs.
    Pending,
    Running,
    Finished,
    Cancelled,
    /// It has ended, and some of its tasks were stopped at its time limit.
    TimedOut,
}

/// Numbers of tasks.
#[derive(Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct Counts {
    pub(crate) pending: i64,
    /// With those that are borrowed or evicting.
    pub(crate) running: i64,
    pub(crate) borrowed: i64,
    pub(crate) evicting: i64,
    pub(crate) finished: i64,
    #[serde(default)]
    pub(crate) timed_out: i64,
}

impl Counts {
    pub(crate) fn add(&mut self, other: Self, sign: i64) {
        self.pending += sign * other.pending;
        self.running += sign * other.running;
        self.borrowed += sign * other.borrowed;
        self.evicting += sign * other.evicting;
        self.finished += sign * other.finished;
        self.timed_out += sign * other.timed_out;
    }
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub(crate) struct Job {
    pub(crate) name: String,
    pub(crate) queue: String,
    pub(crate) user: Option<String>,
    pub(crate) priority: i32,
    pub(crate) state: JobState,
    #[serde(flatten)]
    pub(crate) counts: Counts,
    pub(crate) submitted: f64,
    pub(crate) ended: Option<f64>,
    pub(crate) revision: i64,
    /// In the answer to a submission: what is allowed, but probably not meant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) warnings: Vec<String>,
}

/// What a job's tasks need to find each other.
#[derive(Serialize, ToSchema)]
pub(crate) struct Info {
    pub(crate) job: String,
    /// Rises with each change.
    pub(crate) revision: i64,
    pub(crate) state: JobState,
    pub(crate) metadata: Value,
    /// Empty once the job has ended.
    pub(crate) tasks: Vec<Task>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Task {
    pub(crate) name: String,
    pub(crate) index: u32,
    /// `pending`, `running`, `evicting`, `finished` or `timed-out`.
    pub(crate) state: &'static str,
    /// True if it is pending, and its gang runs without it for now.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub(crate) joining: bool,
    pub(crate) tags: Vec<String>,
    pub(crate) node: Option<String>,
    /// The node's `address`, or else its name.
    pub(crate) address: Option<String>,
    /// Differs each time that the task is placed.
    pub(crate) run: Option<i64>,
    pub(crate) borrowed: Option<bool>,
    pub(crate) devices: Option<Devices>,
    pub(crate) eviction: Option<Eviction>,
}

/// By index on the node.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub(crate) struct Devices {
    pub(crate) gpu: Vec<u16>,
}

impl Devices {
    pub(crate) fn new(gpus: &[u16]) -> Option<Self> {
        (!gpus.is_empty()).then(|| Self { gpu: gpus.to_vec() })
    }
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Eviction {
    pub(crate) reason: &'static str,
    /// When the grace ends.
    pub(crate) due: f64,
}

/// Changes to a live job, by the name of its tasks.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct JobUpdate {
    pub(crate) tasks: std::collections::BTreeMap<String, TaskUpdate>,
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TaskUpdate {
    /// Fewer cancels the last tasks.
    pub(crate) count: Option<u32>,
    /// Replaces the list, and moves nothing that runs.
    pub(crate) avoid: Option<Places>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Places {
    #[serde(default)]
    pub(crate) nodes: Vec<String>,
    #[serde(default)]
    pub(crate) racks: Vec<String>,
}
