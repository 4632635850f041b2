//! The figures of a whole run.

use std::collections::BTreeMap;

use heddle_scenario::Diagnostic;
use indexmap::IndexMap;
use serde::{Serialize, Serializer};

use crate::Timeline;
use crate::waits::Waits;

/// What came of a run. Times are in seconds.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// `until`, or else the last time at which something arrived, started or ended.
    pub end: f64,
    /// The whole cluster.
    pub total: Row,
    /// Use and lending are those of the partition's nodes; the rest is of the tasks at home there.
    pub partitions: IndexMap<String, Row>,
    /// The leaf queues that got jobs. Shares are of the whole cluster.
    pub queues: BTreeMap<String, Row>,
    /// Who has lent to whom, by lender and then by borrower.
    pub loans: Vec<Loan>,
    /// The jobs with a task that never ran, in the order of submission.
    pub never_ran: Vec<NeverRan>,
    /// Over all policies.
    pub policies: PolicyCounts,
    /// How many expectations were checked.
    pub expectations: usize,
    /// Each value that was not as expected.
    #[serde(serialize_with = "as_text")]
    pub failures: Vec<Diagnostic>,
    /// Empty unless the simulation was asked for it.
    #[serde(skip)]
    pub timeline: Timeline,
    #[serde(skip)]
    pub(crate) in_bytes: Vec<String>,
}

impl Summary {
    /// Whether a resource's figures are in bytes.
    pub fn is_in_bytes(&self, resource: &str) -> bool {
        self.in_bytes.iter().any(|name| name == resource)
    }
}

/// All that one partition's work has run on another's nodes.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Loan {
    /// The partition of the nodes.
    pub lender: String,
    /// The work's home.
    pub borrower: String,
    /// By resource: requests times hours.
    pub hours: BTreeMap<String, f64>,
}

fn as_text<S: Serializer>(failures: &[Diagnostic], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(failures.iter().map(Diagnostic::to_string))
}

/// The figures of the cluster, a partition or a queue.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Row {
    /// What became of the tasks.
    pub tasks: TaskCounts,
    /// How long they waited.
    pub waiting: Waiting,
    /// How often one was evicted.
    pub evictions: u64,
    /// By resource name.
    pub resources: BTreeMap<String, ResourceFigures>,
    #[serde(skip)]
    pub(crate) waits: Waits,
}

/// Numbers of tasks at the end.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct TaskCounts {
    /// The sum of the next six.
    pub submitted: u64,
    /// Done.
    pub finished: u64,
    /// Still running.
    pub running: u64,
    /// Still waiting.
    pub pending: u64,
    /// Cancelled with their job.
    pub cancelled: u64,
    /// Stopped at their job's time limit.
    pub timed_out: u64,
    /// Refused by their queue.
    pub rejected: u64,
    /// Those of any kind that were never placed.
    pub never_ran: u64,
}

/// Over tasks, each with the sum of its waits; a wait that has not ended counts up to the end.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Waiting {
    /// The mean.
    pub mean: f64,
    /// The median, by nearest rank.
    pub p50: f64,
    /// The 99th percentile, by nearest rank.
    pub p99: f64,
}

/// One resource, in its own unit: processors, bytes, devices.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ResourceFigures {
    /// Of the nodes that are up at the end.
    pub capacity: f64,
    /// What is allocated at the end.
    pub allocated: f64,
    /// What the tasks ask for that still wait at the end.
    #[serde(skip)]
    pub pending: f64,
    /// Capacity times hours.
    pub capacity_hours: f64,
    /// Allocation times hours, loans included.
    pub used_hours: f64,
    /// The part of `used_hours` that other partitions' work had. Zero for a queue.
    pub lent_hours: f64,
    /// What the tasks used away from home.
    pub borrowed_hours: f64,
    /// Requests times the hours that they waited.
    pub waiting_hours: f64,
    /// The work of runs that were evicted or lost, which starts over.
    pub lost_hours: f64,
}

/// A job with tasks that were never placed.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct NeverRan {
    /// The job.
    pub job: String,
    /// How many of its tasks.
    pub tasks: u64,
    /// A code of `heddle explain`, `rejected`, `cancelled` or `timed-out`. Only the first hundred jobs have one.
    pub reason: Option<&'static str>,
    /// The same in words.
    pub detail: Option<String>,
}

/// How the policies behaved.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct PolicyCounts {
    /// Calls of `plan`, `appraise` and `admit`.
    pub calls: u64,
    /// Those that failed.
    pub faults: u64,
    /// Grants that the host dropped.
    pub invalid_grants: u64,
}
