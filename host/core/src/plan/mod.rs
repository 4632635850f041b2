//! The planners. Each takes a transaction and a unit, and returns a [`Proposal`] or what to wait for.
//!
//! A planner leaves the ledger as it has found it. The scheduler carries the proposal out.

mod drain;
mod evict;
mod free;
mod gang;
mod hold;
mod pack;
mod reserve;
mod review;
mod takeover;
mod waits;

use std::borrow::Cow;

use smallvec::SmallVec;

pub(crate) use self::evict::{
    Evictor, Lead, Preemptor, Rivalry, Shortfall, Waiver, could_displace_on, first_without_right,
    least_to_borrow, refused_victim, right_of_hold,
};
pub(crate) use self::free::FreeRoom;
pub(crate) use self::hold::{hold_stands, start_hold};
pub(crate) use self::pack::Packing;
pub(crate) use self::reserve::{
    LimitsVerdict, could_ever_run, is_worth_keeping, nodes_to_reserve, room_under_limits,
};
pub(crate) use self::review::{Review, review_victim};
pub(crate) use self::takeover::{Overrider, Takeover, lesser_at_home, lesser_on_loan};
pub(crate) use self::waits::{NoNode, Reach, Wait, Waits};
use crate::amounts::Amounts;
use crate::bitmap::{NodeSet, NodeSets};
use crate::fit::Contender;
use crate::ids::PartitionId;
use crate::ledger::{Allocation, Victim};
use crate::work::Unit;
use crate::world::World;

/// Where tasks could go, and who would have to leave first.
#[derive(Default)]
pub(crate) struct Proposal {
    /// In an order in which they can start.
    pub(crate) allocations: SmallVec<[Allocation; 1]>,
    /// In an order in which they may be evicted.
    pub(crate) victims: Vec<Victim>,
}

impl From<Allocation> for Proposal {
    fn from(allocation: Allocation) -> Self {
        Self { allocations: SmallVec::from_buf([allocation]), victims: Vec::new() }
    }
}

/// The state of one attempt to place a unit.
struct Attempt {
    contender: Contender,
    /// Each search that fails records here what could make it succeed.
    waits: Waits,
    /// How many members of a gang the present pass has placed.
    placed: usize,
    /// What those request.
    placed_request: Amounts,
    /// If set, the only nodes that are open to the next member.
    confined_to: Option<NodeSet>,
}

impl Attempt {
    fn new(unit: &Unit) -> Self {
        Self {
            contender: Contender::of(unit),
            waits: Waits::default(),
            placed: 0,
            placed_request: Amounts::default(),
            confined_to: None,
        }
    }

    /// The nodes to search, before the task's clauses.
    #[inline(always)]
    fn open_nodes<'a>(
        &'a self,
        world: &'a World,
        partition: PartitionId,
        tier: Option<&'a NodeSet>,
    ) -> NodeSets<'a> {
        let mut sets = NodeSets::new();
        sets.push(Cow::Borrowed(&world.partition(partition).nodes));
        if let Some(tier) = tier {
            sets.push(Cow::Borrowed(tier));
        }
        if let Some(nodes) = &self.confined_to {
            sets.push(Cow::Borrowed(nodes));
        }
        sets
    }
}
