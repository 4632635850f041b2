//! Nodes and jobs as a driver describes them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use heddle_grammar::Expr;

use super::{DEFAULT, Resources, Time};
use crate::ids::{JobId, TaskId};

/// A machine.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NodeSpec {
    /// Its name, which no other node has.
    pub name: String,
    /// Its partition.
    pub partition: String,
    /// Its rack.
    pub rack: Option<String>,
    /// Its capacity. `gpu` is a number of devices.
    pub resources: Resources,
    /// What constraints can test.
    pub attributes: BTreeMap<String, String>,
}

impl NodeSpec {
    /// A node in the partition `default`, with nothing on it.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            partition: DEFAULT.into(),
            rack: None,
            resources: Resources::new(),
            attributes: BTreeMap::new(),
        }
    }
}

/// Tasks that are submitted together.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JobSpec {
    /// Its name, which no other live job has.
    pub name: String,
    /// The dotted path of a leaf queue.
    pub queue: String,
    /// Who submits it. Jobs without one count as one user.
    pub user: Option<String>,
    /// The user's groups, the primary one first, where the driver knows them. They stand before those
    /// in [`Config::groups`](crate::Config::groups).
    pub groups: Vec<String>,
    /// Whether it lives until it is cancelled, with or without tasks, and asks for tasks as it goes.
    /// See [`OpenJob`](crate::OpenJob).
    pub is_open: bool,
    /// Higher goes first within the queue.
    pub priority: i32,
    /// If false, its priority evicts nothing even where its queue preempts.
    pub preempts: bool,
    /// Jobs of equal priority go by this, and then by the order of submission.
    pub created: Time,
    /// Whether it completes a job that runs. Its queue then takes it even if it is stopped, and
    /// does not count it against `max_running_jobs`.
    pub is_sequel: bool,
    /// Whether it starts whole and is evicted whole, or as far as each [`TaskSpec::min_count`] says.
    pub gang: bool,
    /// For a gang: attribute keys, such as `rack`. All its tasks run on nodes with one value of the
    /// first key that can hold them.
    pub within: Vec<String>,
    /// For a gang that is entered with runs: whether its waiting tasks were added while it ran, and so
    /// are to join it. Otherwise it has lost them, and its runs are evicted.
    pub is_growing: bool,
    /// How long each run may last. A task that reaches it is stopped, and does not wait again.
    pub time_limit: Option<Duration>,
    /// How often each run saves its work. An eviction loses only what was done since the last time.
    pub checkpoint: Option<Duration>,
    /// What `job-tag/` in a constraint selects.
    pub tags: Vec<String>,
    /// Its groups of like tasks.
    pub tasks: Vec<TaskSpec>,
}

impl JobSpec {
    /// A job in the queue `default`.
    pub fn new(name: impl Into<String>, tasks: Vec<TaskSpec>) -> Self {
        Self {
            name: name.into(),
            queue: DEFAULT.into(),
            user: None,
            groups: Vec::new(),
            is_open: false,
            priority: 0,
            preempts: true,
            created: Time::ZERO,
            is_sequel: false,
            gang: false,
            within: Vec::new(),
            is_growing: false,
            time_limit: None,
            checkpoint: None,
            tags: Vec::new(),
            tasks,
        }
    }

    /// Whether it is a gang whose tasks can be evicted one by one.
    pub(crate) fn is_elastic(&self) -> bool {
        self.tasks.iter().any(|task| task.min_count.is_some())
    }

    /// The ids that its tasks have in the job `job`, in their order.
    pub(crate) fn task_ids(&self, job: JobId) -> impl Iterator<Item = TaskId> {
        let groups = self.tasks.iter().zip(0..);
        groups.flat_map(move |(tasks, group)| {
            (0..tasks.count).map(move |index| TaskId { job, group, index })
        })
    }
}

/// A group of like tasks.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct TaskSpec {
    /// Its name within the job, which is also a tag.
    pub name: String,
    /// How many tasks.
    pub count: u32,
    /// In a gang: the fewest with which it starts and goes on. `None` is all.
    pub min_count: Option<u32>,
    /// Higher goes first among the job's own groups.
    pub priority: i32,
    /// Whether it is its job's master, which asks for the other tasks. A master never borrows, is
    /// evicted last, and counts against [`QueueConfig::master_limit`](crate::QueueConfig::master_limit).
    pub is_master: bool,
    /// What each uses. `gpu` is part of one device, or whole devices.
    pub resources: Resources,
    /// Its home. `None` is the queue's default.
    pub partition: Option<String>,
    /// Whether it may run on a loan.
    pub borrow: bool,
    /// If false, it never borrows and is never evicted to make room. It then starts only in room that
    /// is not guaranteed to other queues.
    pub preemptible: bool,
    /// More tags, for `count`.
    pub tags: Vec<String>,
    /// What its node must satisfy.
    pub require: Option<Arc<Expr>>,
    /// What its node should satisfy; earlier entries count for more.
    pub prefer: Vec<Arc<Expr>>,
    /// Where it wants to be.
    pub locality: Locality,
    /// Where it must not be.
    pub avoid: Places,
}

impl TaskSpec {
    /// Tasks that ask for nothing.
    pub fn new(name: impl Into<String>, count: u32) -> Self {
        Self {
            name: name.into(),
            count,
            min_count: None,
            priority: 0,
            is_master: false,
            resources: Resources::new(),
            partition: None,
            borrow: true,
            preemptible: true,
            tags: Vec::new(),
            require: None,
            prefer: Vec::new(),
            locality: Locality::default(),
            avoid: Places::default(),
        }
    }
}

/// Nodes and racks, by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Places {
    /// Node names.
    pub nodes: Vec<String>,
    /// Rack names.
    pub racks: Vec<String>,
}

impl Places {
    /// Whether it names nothing.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty() && self.racks.is_empty()
    }

    pub(crate) fn to_expr(&self) -> Expr {
        let lists = [("node", &self.nodes), ("rack", &self.racks)].into_iter();
        let named = lists.filter(|(_, names)| !names.is_empty());
        Expr::any(named.map(|(key, names)| Expr::OneOf(key.to_owned(), names.clone())))
    }
}

/// Where a task wants to be. With no places it has no effect.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Locality {
    /// The places.
    pub places: Places,
    /// If true, it waits for them for ever. If false, it widens to their racks, then to anywhere.
    pub hard: bool,
}
