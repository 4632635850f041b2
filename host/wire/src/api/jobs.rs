//! Jobs and their tasks.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::Quantities;
use crate::spec::{Places, TaskSpec};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum JobState {
    /// None of its tasks runs.
    Pending,
    Running,
    Finished,
    Cancelled,
    /// It has ended, and some of its tasks were stopped at its time limit.
    TimedOut,
}

impl JobState {
    pub const ALL: [Self; 5] =
        [Self::Pending, Self::Running, Self::Finished, Self::Cancelled, Self::TimedOut];

    /// As the JSON has it.
    pub fn code(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Running => "running",
            Self::Finished => "finished",
            Self::Cancelled => "cancelled",
            Self::TimedOut => "timed-out",
        }
    }
}

/// Numbers of tasks.
#[derive(Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
pub struct Counts {
    pub pending: i64,
    /// With those that are borrowed or evicting.
    pub running: i64,
    pub borrowed: i64,
    pub evicting: i64,
    pub finished: i64,
    #[serde(default)]
    pub timed_out: i64,
}

impl Counts {
    pub fn add(&mut self, other: Self, sign: i64) {
        self.pending += sign * other.pending;
        self.running += sign * other.running;
        self.borrowed += sign * other.borrowed;
        self.evicting += sign * other.evicting;
        self.finished += sign * other.finished;
        self.timed_out += sign * other.timed_out;
    }
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Job {
    pub name: String,
    pub queue: String,
    pub user: Option<String>,
    pub priority: i32,
    pub state: JobState,
    #[serde(flatten)]
    pub counts: Counts,
    pub submitted: f64,
    pub ended: Option<f64>,
    pub revision: i64,
    /// Whether it lives until it is cancelled. It then keeps no count of its finished tasks.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub open: bool,
    /// In an answer on one open job: how much more it could have at its homes, within its limits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub headroom: Option<Quantities>,
    /// In the answer to a submission: what is allowed, but probably not meant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// What a job's tasks need to find each other.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Info {
    pub job: String,
    /// Rises with each change.
    pub revision: i64,
    pub state: JobState,
    pub metadata: Value,
    /// Empty once the job has ended.
    pub tasks: Vec<Task>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Task {
    pub name: String,
    pub index: u32,
    /// `pending`, `running`, `evicting`, `finished` or `timed-out`.
    pub state: String,
    /// True if it is pending, and its gang runs without it for now.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub joining: bool,
    pub tags: Vec<String>,
    pub node: Option<String>,
    /// The node's `address`, or else its name.
    pub address: Option<String>,
    /// Differs each time that the task is placed.
    pub run: Option<i64>,
    pub borrowed: Option<bool>,
    pub devices: Option<Devices>,
    pub eviction: Option<Eviction>,
}

/// By index on the node.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Devices {
    pub gpu: Vec<u16>,
}

impl Devices {
    pub fn new(gpus: &[u16]) -> Option<Self> {
        (!gpus.is_empty()).then(|| Self { gpu: gpus.to_vec() })
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Eviction {
    pub reason: String,
    /// When the grace ends.
    pub due: f64,
}

/// Changes to a live job, of one of three kinds: `tasks`; `queue` and `priority`; or for an open job,
/// `finish` and `requests`. All of them are made, or none.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct JobUpdate {
    /// By the name of the tasks.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tasks: BTreeMap<String, TaskUpdate>,
    /// The leaf to move it to, with all that it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i32>,
    /// Runs that are over, and whose tasks are not to wait again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub finish: Vec<TaskRun>,
    /// In each, `count` is how many tasks of that name are to wait, however many run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<TaskSpec>)]
    pub requests: Vec<Value>,
}

/// As a job's info names it.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskRun {
    pub name: String,
    pub index: u32,
    pub run: i64,
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskUpdate {
    /// Fewer cancels the last tasks.
    pub count: Option<u32>,
    /// Replaces the list, and moves nothing that runs.
    pub avoid: Option<Places>,
}
