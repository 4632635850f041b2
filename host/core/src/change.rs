//! What one part of the scheduler reports, so that it need not know who cares.
//!
//! A part that changes returns [`Changes`]. The scheduler shows each to the backlog, which wakes
//! those who wait for it, and to lending, which learns that its views are out of date.

use smallvec::SmallVec;

use crate::api::Decision;
use crate::ids::{
    AccountId, ClassId, CounterId, HoldId, JobId, NodeId, PartitionId, QueueId, WorkloadId,
};

pub(crate) type CounterIds = SmallVec<[CounterId; 4]>;

#[derive(Debug)]
pub(crate) enum Change {
    /// The driver is to hear of this. It stands among the other changes to keep its order.
    Decided(Decision),

    /// A task has started, has room held, or is not to be evicted after all.
    RoomTaken(Footprint),
    /// A run or a hold has ended, or a run has been chosen for eviction.
    RoomFreed(Footprint),
    /// Another scheduler's work has arrived on this node, and raised these counts.
    Occupied(NodeId, CounterIds),
    /// Another scheduler's work has left this node, and lowered these counts.
    Vacated(NodeId, CounterIds),
    /// A loan has come to have this node whole, or has ceased to.
    TenancyChanged(NodeId),
    /// Nodes have come, gone or changed, and every limit and guarantee is worked out anew.
    NodesChanged,
    /// Every queue's past use has faded.
    PastUseFaded,

    /// A node's trust has changed, and these of its attributes are to be set or removed.
    TrustShown(NodeId, Vec<(String, Option<String>)>),

    /// A job under this queue has stopped counting against its `max-running-jobs`.
    JobSlotFreed(QueueId),
    /// What orders a job's waiting tasks has changed.
    JobReordered(JobOrder),

    /// A hold's tasks have started, or its plan is off.
    HoldEnded(HoldId),
    /// A hold is new, or something that it rests on has changed.
    HoldInDoubt(HoldId),
    /// Room on which any hold may have counted is gone.
    AllHoldsInDoubt,
    /// Some run that could not be evicted now can.
    ProtectionEnded,

    /// A reservation has left this node, or lets more work backfill there.
    NodeUnreserved(NodeId),
    /// The same for the room under this account's limit.
    AccountUnreserved(AccountId),
    /// A run has ended, on this node and in this account, that a reservation may have taken for lasting.
    BlockerEnded(NodeId, AccountId),
    /// This class's reservation has lost its nodes.
    ReservationInDoubt(ClassId),

    /// This borrower has grants with new terms.
    NewGrants(PartitionId),
    /// This borrower has a new weight, or has begun or ceased to have one.
    Reweighed(PartitionId),
    /// This gang runs on without a task that has finished, so it may be easier to displace.
    GangShrank(JobId),
    /// A grant of this lender may have more room.
    GrantRoom(PartitionId),
    /// The trust policy has admitted this workload to more nodes.
    Admitted(WorkloadId),

    /// What waits in this class, or where it could borrow, may have changed.
    DemandChanged(ClassId),
    /// Nothing waits in this class any more, and a new class may get its id.
    ClassClosed(ClassId),
}

/// Everything that counts one task at one place.
#[derive(Debug)]
pub(crate) struct Footprint {
    pub(crate) node: NodeId,
    pub(crate) partition: PartitionId,
    pub(crate) account: AccountId,
    /// Set for a loan.
    pub(crate) loan_accounts: Option<LoanAccounts>,
    /// Whether the task itself refuses to be evicted.
    pub(crate) is_pinned: bool,
    pub(crate) counters: CounterIds,
    /// The holds with a `count` that sees the task.
    pub(crate) holds: Vec<HoldId>,
}

/// The lowest accounts that sum a task's loans from all lenders.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LoanAccounts {
    /// With the loans of its queue, whatever their home.
    pub(crate) by_queue: AccountId,
    /// With those of its queue and its home.
    pub(crate) by_home: AccountId,
}

impl LoanAccounts {
    pub(crate) fn both(self) -> [AccountId; 2] {
        [self.by_queue, self.by_home]
    }
}

/// What of a job's running tasks bears on the place of its waiting ones.
#[derive(Clone, Copy, Debug)]
pub(crate) struct JobOrder {
    pub(crate) job: JobId,
    /// Its dominant share in a `fair` queue, and otherwise zero.
    pub(crate) share: u64,
    /// Whether its next start counts against a `max-running-jobs`.
    pub(crate) needs_job_slot: bool,
}

/// In the order in which they happened.
#[derive(Debug, Default)]
#[must_use = "a change that is not published wakes nobody"]
pub(crate) struct Changes(Vec<Change>);

impl Changes {
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self(Vec::with_capacity(capacity))
    }

    pub(crate) fn push(&mut self, change: Change) {
        self.0.push(change);
    }

    pub(crate) fn decide(&mut self, decision: Decision) {
        self.push(Change::Decided(decision));
    }

    pub(crate) fn append(&mut self, mut later: Self) {
        self.0.append(&mut later.0);
    }

    /// Takes them all out, and keeps the room for more.
    pub(crate) fn drain(&mut self) -> impl Iterator<Item = Change> {
        self.0.drain(..)
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&Change) -> bool) {
        self.0.retain(keep);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<Change> for Changes {
    fn from(change: Change) -> Self {
        Self(vec![change])
    }
}

impl From<Decision> for Changes {
    fn from(decision: Decision) -> Self {
        Change::Decided(decision).into()
    }
}

impl IntoIterator for Changes {
    type Item = Change;
    type IntoIter = std::vec::IntoIter<Change>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
