//! The planners. Each takes a transaction and a unit, and returns a [`Proposal`] or what to wait for.
//!
//! A planner leaves the ledger as it has found it. The scheduler carries the proposal out.

mod drain;
mod evict;
mod free;
mod gang;
mod hold;
mod lenders;
mod pack;
mod reserve;
mod review;
mod takeover;
mod waits;

use std::borrow::Cow;

use smallvec::SmallVec;

pub(crate) use self::evict::{
    Evictor, Lead, Preemptor, Rivalry, Shortfall, Waiver, could_displace_on, first_without_right,
    least_to_borrow, may_displace, refused_victim, right_of_hold,
};
pub(crate) use self::free::FreeRoom;
pub(crate) use self::gang::{Census, Pass, domains_to_join};
pub(crate) use self::hold::{hold_stands, start_hold};
pub(crate) use self::pack::Packing;
pub(crate) use self::reserve::{MAX_NODES_FOR_A_CLASS, MAX_OFFERS, plan_reservation};
pub(crate) use self::review::{Review, review_victim};
pub(crate) use self::takeover::{Overrider, Takeover, lesser_at_home, lesser_on_loan};
pub(crate) use self::waits::{NoNode, Reach, Wait, Waits};
use crate::amounts::Amounts;
use crate::bitmap::{NodeSet, NodeSets};
use crate::fit::{Contender, Probe, Tiers};
use crate::ids::PartitionId;
use crate::ledger::{Allocation, Txn, Victim};
use crate::work::{Member, Shape, Unit};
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

impl Proposal {
    /// The places on which `unit` starts now.
    #[inline]
    pub(crate) fn into_places(self, unit: &Unit) -> impl Iterator<Item = Allocation> + use<> {
        debug_assert_eq!(self.allocations.len(), unit.members.len(), "a unit starts whole");
        debug_assert!(self.victims.is_empty(), "a start evicts nothing");
        self.allocations.into_iter()
    }

    /// Takes in the place of one more member, and books it and its victims for the members to come.
    fn suppose(&mut self, txn: &mut Txn<'_>, found: Self) {
        for victim in found.victims {
            txn.evict(&victim.runs);
            self.victims.push(victim);
        }
        for allocation in found.allocations {
            txn.suppose_running(&allocation);
            self.allocations.push(allocation);
        }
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
    /// If set, the only GPU that it may have a fraction of.
    device: Option<u16>,
    /// Whether the same search has just failed at a high cost, so that only its waits are wanted.
    is_hopeless: bool,
}

impl Attempt {
    fn new(unit: &Unit) -> Self {
        Self {
            contender: Contender::of(unit),
            waits: Waits::default(),
            placed: 0,
            placed_request: Amounts::default(),
            confined_to: None,
            device: None,
            is_hopeless: false,
        }
    }

    fn probe<'a>(&self, member: &'a Member, tiers: &'a Tiers) -> Probe<'a> {
        Probe { device: self.device, ..Probe::new(member, self.contender, tiers) }
    }

    /// The nodes to search, before the task's clauses.
    #[inline(always)]
    fn open_nodes<'a>(
        &'a self,
        world: &'a World,
        shape: &Shape,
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
        if let Some(nodes) = world.open_until(shape.needs.time_limit.map(|it| world.now() + it)) {
            sets.push(Cow::Owned(nodes));
        }
        sets
    }
}
