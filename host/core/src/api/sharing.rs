//! What a sharing policy is asked and what it answers. `wit/` documents these types for guests.
//!
//! The scheduler asks with a [`Decision::Plan`](crate::Decision::Plan) and takes the answer, however
//! late, through [`Scheduler::answer`](crate::Scheduler::answer).

use std::sync::Arc;
use std::time::Duration;

use heddle_grammar::Expr;

use super::policy::TestOf;
use super::{Error, Expressions, Time};
use crate::ids::PartitionId;
pub use crate::ids::RequestId;

/// The place of one sharing policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Slot {
    /// It decides for each partition that has no policy of its own.
    Cluster,
    /// It decides for this partition only, and sees little of the others.
    Partition(PartitionId),
    /// It lends nothing by itself. A loan needs a grant from it too, and is held to the borrowers,
    /// queues, tests, whole nodes, limit and wait of both.
    Ceiling,
}

/// What a policy must see. It is asked again only when that has changed, and the rest of its view is
/// empty. The default is what a policy of WIT 0.1 sees.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Interests {
    /// What each partition's own work uses.
    pub usage: bool,
    /// What each partition has lent.
    pub loans: bool,
    /// What waits.
    pub demand: bool,
    /// The operator's data.
    pub data: bool,
    /// Tests by which each partition's nodes are broken down.
    pub nodes: Vec<String>,
    /// Tests by which loans and demand are broken down.
    pub jobs: Vec<String>,
}

impl Interests {
    /// The most tests of nodes, and of jobs. Each is worked out for every view.
    const MAX_TESTS: usize = 16;

    /// Refuses too many tests, and one that is wrong.
    pub fn check(&self) -> Result<(), Error> {
        self.parse_tests().map(drop)
    }

    /// Those of nodes, and those of jobs.
    pub(crate) fn parse_tests(&self) -> Result<[Vec<Arc<Expr>>; 2], Error> {
        if self.nodes.len().max(self.jobs.len()) > Self::MAX_TESTS {
            let cause =
                format!("its view is over the limit of {} tests of one kind", Self::MAX_TESTS);
            return Err(Error::invalid("config", cause));
        }
        let mut expressions = Expressions::default();
        let nodes = expressions.parse_all(TestOf::Nodes, &self.nodes)?;
        Ok([nodes, expressions.parse_all(TestOf::Jobs, &self.jobs)?])
    }
}

impl Default for Interests {
    fn default() -> Self {
        Self {
            usage: true,
            loans: true,
            demand: true,
            data: false,
            nodes: Vec::new(),
            jobs: Vec::new(),
        }
    }
}

/// What a policy brings to its slot.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Installation {
    /// What it must see.
    pub interests: Interests,
    /// What its first view carries.
    pub state: Vec<u8>,
    /// If another component has written `state`: that one's version.
    pub state_from: Option<String>,
}

/// A question for the policy in one slot.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PlanRequest {
    /// What the answer must quote.
    pub id: RequestId,
    /// Whom to ask.
    pub slot: Slot,
    /// What to show it.
    pub view: View,
}

/// The cluster at one moment. Each list of amounts has one entry for each of `resources`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct View {
    /// The time. Like all times in a view or a plan, it counts from the Unix epoch.
    pub now: Time,
    /// Each resource's name, and its units in one whole.
    pub resources: Vec<(String, u32)>,
    /// Every partition. A partition's id is its position.
    pub partitions: Vec<PartitionView>,
    /// The paths of the queues that `partitions` refers to by position.
    pub queues: Vec<String>,
    /// The state from the policy's last plan.
    pub state: Vec<u8>,
    /// If another component has written `state`: that one's version.
    pub state_from: Option<String>,
    /// The operator's data, sorted by key.
    pub data: Vec<(String, String)>,
}

/// One partition.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PartitionView {
    /// Its name.
    pub name: String,
    /// The operator's hint.
    pub exclusive: bool,
    /// Whether the policy decides for it.
    pub lendable: bool,
    /// Of its nodes that are up.
    pub capacity: Vec<u64>,
    /// What its own work and other schedulers' work use.
    pub used: Vec<u64>,
    /// What its own work uses, by leaf queue.
    pub usage: Vec<(u32, Vec<u64>)>,
    /// What it has lent.
    pub loans: Vec<LoanView>,
    /// Its own work that waits.
    pub demand: Vec<DemandView>,
    /// What it has lent under the policy's grants of each name, apart from those without one.
    pub grants: Vec<(String, Vec<u64>)>,
    /// One for each of [`Interests::nodes`].
    pub nodes: Vec<NodesView>,
}

/// The nodes of one partition that are up and pass a test.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodesView {
    /// The test.
    pub test: String,
    /// How many nodes.
    pub count: u32,
    /// What they have.
    pub capacity: Vec<u64>,
    /// What is used there, apart from loans.
    pub used: Vec<u64>,
    /// What loans use there.
    pub lent: Vec<u64>,
}

/// What one queue of a borrower runs on a lender.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoanView {
    /// The borrower.
    pub borrower: u32,
    /// Hidden from a partition's own policy.
    pub queue: Option<u32>,
    /// How many tasks, a gang counting as one.
    pub tasks: u64,
    /// What they use.
    pub amounts: Vec<u64>,
    /// Those of [`Interests::jobs`] that they pass. Hidden from a partition's own policy.
    pub passes: Vec<String>,
}

/// Tasks that wait.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DemandView {
    /// `None` in the total that a partition's own policy sees of another partition.
    pub queue: Option<u32>,
    /// How many tasks, a gang counting as one.
    pub tasks: u64,
    /// What they request.
    pub amounts: Vec<u64>,
    /// When the oldest became pending.
    pub since: Time,
    /// The partitions in which they could borrow.
    pub lenders: Vec<u32>,
    /// The shortest grace that they accept.
    pub min_grace: Duration,
    /// Those of [`Interests::jobs`] that they pass. Hidden where `queue` is.
    pub passes: Vec<String>,
}

/// A policy's answer. Nothing in it is trusted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    /// By preference.
    pub grants: Vec<Grant>,
    /// Reasons for not lending.
    pub refusals: Vec<Refusal>,
    /// When to plan again even if nothing has changed.
    pub ask_again: Option<Time>,
    /// What the next view carries.
    pub state: Vec<u8>,
    /// The order in which a borrower tries the grants of one [`Grant::group`].
    pub order: GrantOrder,
}

/// The order in which a borrower tries neighbouring grants of one group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum GrantOrder {
    /// That of the plan.
    #[default]
    AsListed,
    /// The lender of which its owner uses the least share comes first, and of equals the smaller.
    LeastUsed,
}

/// Which loans of its own rank a borrower may displace for its weight.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rebalance {
    /// None.
    #[default]
    Never,
    /// Those that would lose at most this much running time.
    UpTo(Duration),
    /// Any.
    Always,
}

/// Permission to run on another partition's idle room.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Grant {
    /// The partition that lends.
    pub lender: u32,
    /// The partitions that may borrow.
    pub borrowers: Vec<u32>,
    /// The queue subtrees that may borrow. Empty means all.
    pub queues: Vec<String>,
    /// Caps on all that is held under the grant, by resource.
    pub limit: Vec<(u32, u64)>,
    /// How long a task must have been pending.
    pub wait: Duration,
    /// The notice before a loan's eviction.
    pub grace: Duration,
    /// Keys and values of further terms. None is known, so any makes the grant invalid.
    pub options: Vec<(String, String)>,
    /// Its tasks displace loans of a lower rank, and are reclaimed after those.
    pub rank: i32,
    /// By borrower, in [`Self::UNIT_WEIGHT`]s, which is also the weight of one left out. With `None`
    /// and no rebalancing, free room goes to borrowers in the order of their queues.
    pub weights: Option<Vec<(u32, u64)>>,
    /// Which loans of the same rank its tasks may displace.
    pub rebalance: Rebalance,
    /// Neighbouring grants with the same number are tried in the [`Plan::order`].
    pub group: u32,
    /// Whether its tasks leave the loans of a lower rank alone.
    pub spares_lower_ranks: bool,
    /// For `explain`, and for [`PartitionView::grants`].
    pub name: String,
    /// A test of the nodes that are lent.
    pub nodes: Option<String>,
    /// A test of the tasks that may borrow.
    pub jobs: Option<String>,
    /// A test of the operator's data. The grant holds only while it passes.
    pub when: Option<String>,
    /// Whether a loan's node may have no other partition's work.
    pub whole_nodes: bool,
    /// A mistake that was found when the policy's answer was read. It makes the grant invalid.
    pub flaw: Option<String>,
}

impl Grant {
    /// The weight 1. A weight is from 1 to the square of this.
    pub const UNIT_WEIGHT: u64 = 1_000_000;

    /// A grant to every queue of `borrowers`, with no limit, wait or grace.
    pub fn new(lender: u32, borrowers: Vec<u32>) -> Self {
        Self { lender, borrowers, ..Self::default() }
    }
}

/// Why a partition does not lend.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refusal {
    /// The partition.
    pub lender: u32,
    /// `None` means every borrower.
    pub borrower: Option<u32>,
    /// The policy's words.
    pub reason: String,
}

impl Refusal {
    /// Says why `lender` does not lend to `borrower`.
    pub fn new(lender: u32, borrower: Option<u32>, reason: String) -> Self {
        Self { lender, borrower, reason }
    }
}

/// A grant that the host has dropped.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InvalidGrant {
    /// Its position in the plan.
    pub index: usize,
    /// What is wrong with it.
    pub cause: String,
}
