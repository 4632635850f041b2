//! What `explain` returns.

use crate::api::{EvictionReason, Time};
use crate::trust::Trust;

/// The state of a job, and what keeps its waiting tasks from running.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation {
    /// How many of its tasks run.
    pub running: usize,
    /// How many are done. An open job keeps no count of those.
    pub finished: usize,
    /// One report for each group that has waiting tasks. A gang has one in all.
    pub waiting: Vec<TaskReport>,
    /// Its running tasks that have notice or have been told to stop, the earliest first.
    pub evictions: Vec<EvictionReport>,
}

impl Explanation {
    /// Adds the next part from [`Scheduler::explain_part`](crate::Scheduler::explain_part). The counts
    /// of running and finished tasks stay those of the first part.
    pub fn append(&mut self, mut other: Explanation) {
        self.waiting.append(&mut other.waiting);
        self.evictions.append(&mut other.evictions);
    }
}

/// Tasks of one group that are to be evicted at the same time, for the same reason.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EvictionReport {
    /// The name of the group.
    pub task: String,
    /// How many tasks.
    pub count: usize,
    /// Why.
    pub reason: EvictionReason,
    /// When their grace ends. `None` if they have been told to stop.
    pub due: Option<Time>,
    /// The same in words.
    pub summary: String,
}

/// Why some tasks wait.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TaskReport {
    /// The name of the group; for a gang, that of the first member to find no node.
    pub task: String,
    /// How many wait.
    pub count: usize,
    /// When the oldest became pending.
    pub since: Time,
    /// The main reason.
    pub reason: Reason,
    /// The same in words.
    pub summary: String,
    /// What becomes of each node, by partition, the home first. Empty while evictions are under way.
    pub partitions: Vec<PartitionReport>,
    /// Changes, each of which would by itself let the task be placed.
    pub remedies: Vec<Remedy>,
    /// How many tasks stand before it in its queue, and could use the same nodes.
    pub ahead: usize,
    /// When it would start at home if all work ran to its time limit, and none arrived that goes first.
    /// `None` where work without a limit is in the way.
    pub estimated_start: Option<Time>,
    /// Whether a limit at home keeps it back that no further node would raise.
    pub is_at_fixed_limit: bool,
    /// Whether a single task could not run even if nothing else did: it is larger than each node of its
    /// home, or than a limit there, and no lender could hold it. It is false while the home has no nodes.
    pub never_fits: bool,
}

/// What becomes of one partition's nodes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PartitionReport {
    /// The partition's name.
    pub partition: String,
    /// Whether it is the task's home.
    pub is_home: bool,
    /// How many of its nodes were looked at.
    pub nodes: usize,
    /// The checks, in order: every clause, and each other check that rules out a node.
    pub steps: Vec<Step>,
}

/// One check.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Step {
    /// Its kind.
    pub reason: Reason,
    /// The check in words.
    pub detail: String,
    /// How many nodes have passed it and all before it.
    pub left: usize,
    /// If the check rests on trust: the commonest verdicts on the nodes that it rules out.
    pub verdicts: Vec<VerdictReport>,
}

/// Nodes that have the same trust for the same reason.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VerdictReport {
    /// Their trust.
    pub trust: Trust,
    /// The verdict's reason, or why no verdict is in force.
    pub reason: String,
    /// How many nodes.
    pub nodes: usize,
    /// The name of one.
    pub example: String,
}

/// A change that removes the only obstacle on some nodes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Remedy {
    /// The kind of obstacle.
    pub reason: Reason,
    /// The change in words.
    pub change: String,
    /// How many nodes it would open.
    pub nodes: usize,
    /// The name of one.
    pub example: String,
}

macro_rules! reasons {
    ($($(#[$doc:meta])* $name:ident = $code:literal,)*) => {
        /// A kind of obstacle.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Reason { $($(#[$doc])* $name,)* }

        impl Reason {
            /// Every reason.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// A stable name.
            pub fn code(self) -> &'static str {
                match self { $(Self::$name => $code,)* }
            }
        }
    };
}

reasons! {
    /// The home has no nodes.
    NoNodes = "no-nodes",
    /// The node is down.
    NodeDown = "node-down",
    /// The node takes no new work.
    NodeDraining = "node-draining",
    /// A clause of `require` fails.
    Constraint = "constraint",
    /// The task avoids the node.
    Avoid = "avoid",
    /// Locality, hard or not yet relaxed, rules the node out.
    Locality = "locality",
    /// The trust policy does not admit the task to the node.
    Trust = "trust",
    /// The node would be too small even if it were empty.
    TooLarge = "too-large",
    /// The nodes have too little free, even taken together.
    Capacity = "capacity",
    /// There is enough free, but not on one node or device.
    Fragmented = "fragmented",
    /// The room is held for a task that waits for evictions.
    Held = "held",
    /// The room is reserved for a task that has waited long.
    Reserved = "reserved",
    /// A queue's limit.
    QueueLimit = "queue-limit",
    /// The user's limit.
    UserLimit = "user-limit",
    /// A queue runs as many jobs as it may.
    JobLimit = "job-limit",
    /// Part of the gang fits but not all, or it is being evicted.
    Gang = "gang",
    /// The task has room held, and its victims have not yet left.
    AwaitingEviction = "awaiting-eviction",
    /// The driver has refused to evict a task that is in the way.
    EvictionRefused = "eviction-refused",
    /// The task does not borrow.
    NoBorrow = "no-borrow",
    /// The task's `borrow-from` leaves the lender out.
    BorrowFrom = "borrow-from",
    /// No grant covers the task.
    NotLent = "not-lent",
    /// The lender's policy or the trust policy has failed, or has not answered yet.
    PolicyFault = "policy-fault",
    /// The grant's grace is below the task's `min-grace`.
    MinGrace = "min-grace",
    /// The grant's wait is not over.
    LoanWait = "loan-wait",
    /// The grant's limit.
    GrantLimit = "grant-limit",
    /// Nothing is in the way here.
    Fits = "fits",
    /// The task is not preemptible, and the room is guaranteed to other queues.
    GuaranteedToOthers = "guaranteed-to-others",
    /// A run that the task could evict is within its queue's `min-runtime`.
    MinRuntime = "min-runtime",
    /// A run that the task could evict has won its room from the task's queue.
    Contested = "contested",
    /// The loans in the way have a higher rank.
    Rank = "rank",
    /// The borrower in the way would be left with less for its weight.
    Weight = "weight",
    /// The grant's `rebalance` protects the loans in the way.
    Rebalance = "rebalance",
    /// The node is outside the domain to which its gang's `within` keeps the task.
    Within = "within",
    /// The node has another partition's work, and one of the two is on a loan of a whole node.
    WholeNode = "whole-node",
    /// The node has work that the trust policy keeps apart from the task.
    Apart = "apart",
    /// The task is a master, and masters use as much as they may.
    MasterLimit = "master-limit",
}

impl TaskReport {
    /// A report without partitions or remedies.
    pub(super) fn plain(
        task: &str,
        count: usize,
        since: Time,
        reason: Reason,
        summary: String,
    ) -> Self {
        Self {
            task: task.to_owned(),
            count,
            since,
            reason,
            summary,
            partitions: Vec::new(),
            remedies: Vec::new(),
            ahead: 0,
            estimated_start: None,
            is_at_fixed_limit: false,
            never_fits: false,
        }
    }
}
