//! What a planner that has failed says to wait for. A change of nodes helps anyone, so it is not listed.

use std::sync::Arc;

use super::{Census, Preemptor, Shortfall};
use crate::api::Time;
use crate::fit::{Obstacle, next_widening};
use crate::ids::{AccountId, PartitionId, QueueId, ResourceId, Seniority, WorkloadId};
use crate::lending::LoanRefusal;
use crate::work::Shape;
use crate::world::World;

/// A search that has failed is merged with the same one among so many before it. A borrower may search
/// thousands of lenders, and to watch one twice does no harm.
const RECENT_SEARCHES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wait {
    Until(Time),
    /// For so much room under a limit, or with `None`, for any fall in its use.
    Limit {
        account: AccountId,
        resource: ResourceId,
        units: Option<i64>,
    },
    /// For so much room under a guarantee.
    Guarantee {
        account: AccountId,
        resource: ResourceId,
        units: i64,
    },
    /// For new grants to this borrower.
    NewGrants(PartitionId),
    /// For room under some grant of this lender.
    GrantRoom(PartitionId),
    JobSlot(QueueId),
    /// For the trust policy to admit this workload to more nodes.
    Admission(WorkloadId),
    /// For a change in some queue's use of this partition, which can change who may be evicted.
    Balance(PartitionId),
    /// For its turn to reserve room there that an older reservation or a lasting run gives up.
    TurnToReserve(PartitionId, Seniority),
    HoldToEnd,
    /// For a pinned task to leave this partition.
    PinToEnd(PartitionId),
    /// For some run to cease to be protected from eviction.
    ProtectionToEnd,
}

impl Wait {
    /// What could clear an obstacle to `shape` in `partition`. `None` if that takes free room on a
    /// node, a change in a count or in the nodes, or a new grant.
    pub(super) fn to_clear(
        obstacle: Obstacle,
        shape: &Shape,
        partition: PartitionId,
    ) -> Option<Self> {
        match obstacle {
            Obstacle::Limit(account, resource) | Obstacle::LimitReserved(account, resource) => {
                Some(Self::Limit { account, resource, units: Some(shape.request().get(resource)) })
            }
            Obstacle::GuaranteedToOthers(_) => Some(Self::PinToEnd(partition)),
            Obstacle::BreaksHold => Some(Self::HoldToEnd),
            Obstacle::Capped(cap) => Some(Self::JobSlot(cap.queue())),
            Obstacle::Loan(LoanRefusal::NotBefore(time)) => Some(Self::Until(time)),
            Obstacle::Loan(LoanRefusal::Full(..)) | Obstacle::GrantReserved => {
                Some(Self::GrantRoom(partition))
            }
            Obstacle::Down
            | Obstacle::Draining
            | Obstacle::Deadline
            | Obstacle::Clause(_)
            | Obstacle::NodeNotLent(..)
            | Obstacle::NotYetRelaxed
            | Obstacle::OtherDomain
            | Obstacle::Trust(_)
            | Obstacle::TooSmall(_)
            | Obstacle::OtherClass
            | Obstacle::OtherTenant
            | Obstacle::Short(_)
            | Obstacle::Held
            | Obstacle::Reserved
            | Obstacle::NoBorrow
            | Obstacle::NoGrant
            | Obstacle::Loan(_) => None,
        }
    }
}

/// The room on a node that a task could come by. Each takes in all before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Reach {
    /// Free room, for a task that has room held on another node.
    Elsewhere,
    Free,
    /// Also the room of loans.
    Reclaim,
    /// Also the room of work that a guarantee or a priority can evict.
    Preempt(Preemptor),
}

/// A search that has found no node.
pub(crate) struct NoNode {
    pub(crate) shape: Arc<Shape>,
    pub(crate) partition: PartitionId,
    pub(crate) reach: Reach,
    /// When the task's locality will allow more nodes.
    pub(crate) widens_at: Option<Time>,
}

#[derive(Default)]
pub(crate) struct Waits {
    pub(crate) events: Vec<Wait>,
    pub(crate) no_nodes: Vec<NoNode>,
    /// The narrowest of each contest with another borrower that was lost by weight.
    pub(crate) shortfalls: Vec<Shortfall>,
    /// The totals that a gang lacks. It waits until any one of them is there.
    pub(crate) shortages: Vec<Census>,
    /// What the searches for a gang have cost.
    pub(crate) steps: usize,
}

impl Waits {
    pub(crate) fn add(&mut self, wait: Wait) {
        match (self.events.last_mut(), wait) {
            (Some(Wait::Until(earlier)), Wait::Until(time)) => *earlier = time.min(*earlier),
            (Some(last), _) if *last == wait => {}
            _ => self.events.push(wait),
        }
    }

    pub(super) fn add_shortfall(&mut self, new: Shortfall) {
        match self.shortfalls.iter_mut().find(|old| old.contest == new.contest) {
            Some(old) => old.gap = old.gap.min(new.gap),
            None => self.shortfalls.push(new),
        }
    }

    pub(super) fn add_shortage(&mut self, new: Census) {
        self.shortages.retain(|old| !new.covers(old));
        self.shortages.push(new);
    }

    pub(super) fn add_obstacle(
        &mut self,
        obstacle: Obstacle,
        shape: &Shape,
        partition: PartitionId,
    ) {
        if let Some(wait) = Wait::to_clear(obstacle, shape, partition) {
            self.add(wait);
        }
    }

    pub(super) fn add_no_node(
        &mut self,
        world: &World,
        shape: &Arc<Shape>,
        since: Time,
        partition: PartitionId,
        reach: Reach,
    ) {
        let widens_at = next_widening(world, shape, since);
        self.merge_no_node(NoNode { shape: shape.clone(), partition, reach, widens_at });
    }

    fn merge_no_node(&mut self, new: NoNode) {
        let is_same_search =
            |old: &&mut NoNode| old.shape.id == new.shape.id && old.partition == new.partition;
        match self.no_nodes.iter_mut().rev().take(RECENT_SEARCHES).find(is_same_search) {
            Some(old) => old.reach = old.reach.max(new.reach),
            None => self.no_nodes.push(new),
        }
    }

    /// Adds those of a later attempt for the same unit.
    pub(crate) fn merge(&mut self, mut later: Self) {
        self.events.append(&mut later.events);
        for no_node in later.no_nodes {
            self.merge_no_node(no_node);
        }
        for shortfall in later.shortfalls {
            self.add_shortfall(shortfall);
        }
        for shortage in later.shortages {
            self.add_shortage(shortage);
        }
        self.steps += later.steps;
    }
}

impl From<Wait> for Waits {
    fn from(wait: Wait) -> Self {
        Self { events: vec![wait], ..Self::default() }
    }
}
