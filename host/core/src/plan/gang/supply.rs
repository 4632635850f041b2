//! The most room that a gang's members could come by on a node, whatever a search would make of it.

use std::cmp::Reverse;
use std::sync::Arc;

use super::{Finder, is_counted_by};
use crate::amounts::{Amounts, DEVICE, GPU};
use crate::bitmap::NodeSet;
use crate::effort;
use crate::fit::{Contender, reserved_on};
use crate::ids::{NodeId, PartitionId};
use crate::ledger::{Drain, Ledger, Run, Stage, Tenant, Txn, When};
use crate::plan::{Preemptor, Waits};
use crate::work::{Condition, Member, Shape, Unit};
use crate::world::{NODE, Status, World};

/// Only so many of a gang's kinds of task, the largest, are counted before a search.
const MAX_KINDS: usize = 8;

/// What a search may take on a node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    Free,
    /// Also the room of loans, and any that is held.
    Loans,
    /// Also the room of work that a guarantee or a priority can evict.
    Preempt(Preemptor),
    /// For a reservation: what will be free if nothing new starts.
    Drained(Drain),
}

impl Depth {
    fn covers(self, other: Self) -> bool {
        match (self, other) {
            (Self::Loans | Self::Preempt(_), Self::Free | Self::Loans) => true,
            _ => self == other,
        }
    }

    fn could_evict(self, ledger: &Ledger, run: &Run) -> bool {
        let allocation = &run.allocation;
        let needs = &allocation.shape.needs;
        let leaves_with_a_loan = needs.is_in_gang
            && ledger.partition(allocation.partition).lends_to_gang(allocation.task.job);
        let is_outranked =
            matches!(self, Self::Preempt(preemptor) if preemptor.could_outrank(needs));
        needs.is_preemptible && (allocation.is_loan() || leaves_with_a_loan || is_outranked)
    }
}

/// One partition in which a task could be placed.
#[derive(Clone)]
pub(crate) struct Source {
    pub(crate) partition: PartitionId,
    pub(crate) depth: Depth,
    /// On a loan: the highest rank that the task could have there.
    pub(crate) loan_rank: Option<i32>,
    /// The nodes that some grant lends to it. `None` is all.
    pub(crate) lent_nodes: Option<Arc<NodeSet>>,
    /// Whether every grant that it could use there is of whole nodes.
    pub(crate) is_whole: bool,
}

impl Source {
    pub(crate) fn at_home(shape: &Shape, depth: Depth) -> Self {
        Self {
            partition: shape.needs.home,
            depth,
            loan_rank: None,
            lent_nodes: None,
            is_whole: false,
        }
    }

    /// Takes in another grant of the same lender.
    pub(crate) fn widen(&mut self, other: &Self) {
        self.loan_rank = self.loan_rank.max(other.loan_rank);
        self.is_whole &= other.is_whole;
        match (&mut self.lent_nodes, &other.lent_nodes) {
            (Some(own), Some(theirs)) => Arc::make_mut(own).union_with(theirs),
            _ => self.lent_nodes = None,
        }
    }

    /// Whether it has every node that `other` has, on terms that are no stricter.
    fn is_as_wide_as(&self, other: &Self) -> bool {
        let has_their_nodes = match (&self.lent_nodes, &other.lent_nodes) {
            (Some(own), Some(theirs)) => theirs.iter().all(|node| own.contains(node)),
            (own, _) => own.is_none(),
        };
        self.partition == other.partition && has_their_nodes && (other.is_whole || !self.is_whole)
    }

    /// Whether strangers keep a task off a node, whatever it evicts there.
    fn is_shut(&self, world: &World, ledger: &Ledger, node: NodeId, tenant: Tenant<'_>) -> bool {
        match self.depth {
            Depth::Free => ledger.count_strangers(world, node, tenant, When::Throughout) > 0,
            Depth::Drained(drain) => ledger.keeps_a_stranger(world, node, tenant, drain),
            Depth::Loans | Depth::Preempt(_) => false,
        }
    }
}

/// Members of a gang that could take each other's places.
#[derive(Clone)]
pub(super) struct Kind {
    pub(super) shape: Arc<Shape>,
    /// The first of its groups.
    pub(super) group: u32,
    pub(super) count: i64,
    pub(super) sources: Vec<Source>,
    /// What its own `count` allows.
    most_on_a_node: i64,
}

/// What one node could give to one kind.
#[derive(Default)]
pub(super) struct Offer {
    pub(super) room: Amounts,
    /// How many members that holds.
    pub(super) slots: i64,
}

impl Kind {
    pub(super) fn new(ledger: &Ledger, group: &[Member], sources: Vec<Source>) -> Self {
        let member = &group[0];
        let mut most_on_a_node = i64::MAX;
        for condition in member.shape.conditions() {
            if let Condition::Count(count) = condition
                && !count.wants_more
                && count.wants_fewer
                && count.own_counter.is_none()
                && ledger.counter(count.counter).scope == NODE
                && is_counted_by(ledger, member, count.counter)
            {
                let bound = i64::from(count.bound);
                most_on_a_node = most_on_a_node.min(bound + i64::from(count.accepts(bound)));
            }
        }
        let shape = member.shape.clone();
        Self { shape, group: member.task.group, count: group.len() as i64, sources, most_on_a_node }
    }

    fn is_like(&self, other: &Self) -> bool {
        let [own, theirs] = [&self.shape, &other.shape];
        own.request() == theirs.request()
            && own.needs.home == theirs.needs.home
            && own.needs.may_borrow == theirs.needs.may_borrow
            && own.needs.class == theirs.needs.class
            && self.has_the_sources_of(other)
            && other.has_the_sources_of(self)
            && self.most_on_a_node.min(other.most_on_a_node) == i64::MAX
            && own
                .own_conditions()
                .map(Condition::as_selection)
                .eq(theirs.own_conditions().map(Condition::as_selection))
    }

    /// A grant's test of jobs can tell the groups of one gang apart.
    fn has_the_sources_of(&self, other: &Self) -> bool {
        self.sources.len() == other.sources.len()
            && self
                .sources
                .iter()
                .zip(&other.sources)
                .all(|(own, theirs)| own.is_as_wide_as(theirs))
    }

    /// Whether it could come by all that `other` could, which is the same kind.
    pub(super) fn reaches_as_far_as(&self, other: &Self) -> bool {
        other.sources.iter().all(|theirs| {
            let is_as_deep =
                |own: &Source| own.is_as_wide_as(theirs) && own.depth.covers(theirs.depth);
            self.sources.iter().any(is_as_deep)
        })
    }

    pub(super) fn offer_of(
        &self,
        world: &World,
        ledger: &Ledger,
        node: NodeId,
        contender: Contender,
    ) -> Offer {
        world.effort().spend(effort::NODE);
        let shape = &self.shape;
        let place = world.node(node);
        let Some(source) = self.sources.iter().find(|it| it.partition == place.partition) else {
            return Offer::default();
        };
        // Groups of one kind can differ in their gates, so those are left out.
        let mut selections = shape.own_conditions().filter_map(Condition::as_selection);
        let tenant = Tenant::new(shape, source.is_whole);
        if place.status != Status::Up
            || source.lent_nodes.as_ref().is_some_and(|nodes| !nodes.contains(node))
            || source.is_shut(world, ledger, node, tenant)
            || place.deadline.is_some_and(|deadline| !shape.needs.ends_by(world.now(), deadline))
            || !selections.all(|id| world.selections().nodes(id).contains(node))
        {
            return Offer::default();
        }

        let mut slots = self.most_on_a_node;
        let room = match source.depth {
            Depth::Drained(drain) => ledger.room_if_drained(node, drain, source.loan_rank),
            depth => {
                let reserved =
                    reserved_on(world, ledger, node, shape, contender, source.loan_rank, tenant);
                let mut room = room_at_depth(ledger, node, source.partition, depth);
                room.subtract_all(&reserved.amounts);
                if shape.request().get(GPU) > 0 {
                    let may_be_freed =
                        room.get(GPU) > ledger.room(node).free(GPU, When::Throughout);
                    slots =
                        slots.min(self.device_slots(ledger, node, may_be_freed, &reserved.devices));
                }
                room
            }
        };
        for (resource, units) in shape.request().iter() {
            slots = slots.min(room.get(resource).max(0) / units);
        }
        Offer { room, slots: slots.min(u32::MAX.into()) }
    }

    /// How many members the devices hold that are not `barred`.
    fn device_slots(
        &self,
        ledger: &Ledger,
        node: NodeId,
        may_be_freed: bool,
        barred: &[u16],
    ) -> i64 {
        let units = self.shape.request().get(GPU);
        let mut pieces = 0;
        for (free, device) in ledger.room(node).free_by_device(When::Throughout) {
            let most = if may_be_freed { DEVICE } else { free };
            if most >= units.min(DEVICE) && !barred.contains(&device) {
                pieces += most / units.min(DEVICE);
            }
        }
        pieces / (units / DEVICE).max(1)
    }
}

fn room_at_depth(ledger: &Ledger, id: NodeId, partition: PartitionId, depth: Depth) -> Amounts {
    let node = ledger.node(id);
    let when = if depth == Depth::Free { When::Throughout } else { When::Settled };
    let mut room = node.room.all_free(when);
    let has_victims = match depth {
        Depth::Free | Depth::Drained(_) => false,
        Depth::Loans => node.loans > 0 || ledger.partition(partition).lends_to_gangs(),
        Depth::Preempt(_) => true,
    };
    if has_victims {
        for run in node.runs.iter().map(|run| ledger.run(*run)) {
            if run.stage == Stage::Staying && depth.could_evict(ledger, run) {
                room.add_all(run.allocation.request());
            }
        }
    }
    room
}

/// The sources of each group of a unit, in the unit's order.
pub(super) struct Supply(pub(super) Vec<Vec<Source>>);

impl Supply {
    pub(super) fn new(txn: &Txn<'_>, unit: &Unit, finder: &impl Finder, waits: &mut Waits) -> Self {
        Self(unit.groups().map(|group| finder.sources(txn, &group[0].shape, waits)).collect())
    }

    /// The largest kinds among `groups`, or among all.
    pub(super) fn kinds(&self, unit: &Unit, txn: &Txn<'_>, groups: Option<&[u32]>) -> Vec<Kind> {
        let mut all = Vec::from_iter(unit.groups().zip(&self.0));
        all.retain(|(group, _)| groups.is_none_or(|groups| groups.contains(&group[0].task.group)));
        all.sort_by_key(|(group, _)| Reverse(size_of(txn.world(), &group[0].shape)));
        let mut kinds = Vec::<Kind>::new();
        for (group, sources) in all {
            let kind = Kind::new(txn, group, sources.clone());
            if let Some(like) = kinds.iter_mut().find(|known| known.is_like(&kind)) {
                like.count += kind.count;
            } else if kinds.len() < MAX_KINDS {
                kinds.push(kind);
            }
        }
        kinds
    }
}

/// The share of the largest node that a task takes.
pub(super) fn size_of(world: &World, shape: &Shape) -> u64 {
    world.largest().dominant_share(|resource| shape.request().get(resource))
}
