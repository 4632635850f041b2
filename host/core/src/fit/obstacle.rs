//! What a check can find in a task's way.

use crate::ids::{AccountId, ResourceId, TrustId};
use crate::ledger::{Cap, GrantPart};
use crate::lending::LoanRefusal;

/// In the order in which `explain` reports them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Obstacle {
    Down,
    Draining,
    /// The node drains, and the task might not end by the deadline.
    Deadline,
    /// An index into the shape's clauses.
    Clause(usize),
    /// The node fails this clause of a grant's `nodes`.
    NodeNotLent(GrantPart, usize),
    /// The task's locality has not yet widened to the node.
    NotYetRelaxed,
    /// The node is outside the domain in which `explain` has tried the task's gang.
    OtherDomain,
    /// What `explain` makes of the gate's clause: the class of trust to which the gate is shut.
    Trust(TrustId),
    /// The node would lack this resource even if it were empty.
    TooSmall(ResourceId),
    /// The node has work of another class than the task's.
    OtherClass,
    /// It has another partition's work, and that or the task is on a loan of a whole node.
    OtherTenant,
    Short(ResourceId),
    /// The room is free now, but held for a task that waits for evictions.
    Held,
    /// The task would fail a `count` of such a task.
    BreaksHold,
    /// The room is free, but reserved for a task that has waited longer.
    Reserved,
    /// The same for the room under a limit.
    LimitReserved(AccountId, ResourceId),
    /// And under the limit of a grant.
    GrantReserved,
    Limit(AccountId, ResourceId),
    /// The task is pinned, and would keep room that other queues are guaranteed.
    GuaranteedToOthers(ResourceId),
    /// That is checked for a whole unit, before any node is.
    Capped(Cap),
    NoBorrow,
    NoGrant,
    Loan(LoanRefusal),
}
