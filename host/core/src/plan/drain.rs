//! Chooses the nodes to reserve: those that look soonest to have room if nothing new starts there.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::gang::{Depth, Finder, Source, place_unit};
use super::lenders::Lenders;
use super::{Attempt, Proposal, Wait, Waits};
use crate::amounts::{Amounts, GPU};
use crate::api::Time;
use crate::bitmap::NodeSet;
use crate::effort;
use crate::fit::{Destination, Probe, Tiers};
use crate::ids::{NodeId, PartitionId, ShapeId};
use crate::ledger::{Allocation, Devices, Drain, Ledger, Limit, Room, Txn, WantedRoom, When};
use crate::lending::GrantId;
use crate::work::{Member, Shape, Unit};
use crate::world::World;

/// How many nodes are compared for one task.
const SAMPLE: usize = 64;

/// So many nodes are ruled out sooner one by one than by the indexes.
const FEW_NODES: usize = 8;

/// Where a unit would run once the room has drained.
#[derive(Default)]
pub(super) struct Drained {
    pub(super) allocations: Vec<Allocation>,
    pub(super) nodes: BTreeMap<NodeId, WantedRoom>,
}

/// Looks at the unit's home, and with `lenders` also there.
pub(super) fn place_if_drained(
    txn: &mut Txn<'_>,
    unit: &Unit,
    drain: Drain,
    lenders: Option<&Lenders<'_>>,
) -> Result<Drained, Waits> {
    let mut homes = unit.by_home().into_iter();
    if lenders.is_none()
        && !homes.all(|(shape, total)| txn.limits_would_drain(shape.home_account, &total, drain))
    {
        return Err(Waits::default());
    }
    look(txn, unit, drain, lenders, Attempt::new(unit))
}

/// For a single task: a node at home besides those that are `taken`.
pub(super) fn one_more_node(
    txn: &mut Txn<'_>,
    unit: &Unit,
    drain: Drain,
    taken: &BTreeMap<NodeId, WantedRoom>,
) -> Option<BTreeMap<NodeId, WantedRoom>> {
    let mut others = txn.unreserved_nodes().clone();
    for node in taken.keys() {
        others.remove(*node);
    }
    let attempt = Attempt { confined_to: Some(others), ..Attempt::new(unit) };
    let further = look(txn, unit, drain, None, attempt).ok()?.nodes;
    further.keys().all(|node| !taken.contains_key(node)).then_some(further)
}

fn look(
    txn: &mut Txn<'_>,
    unit: &Unit,
    drain: Drain,
    lenders: Option<&Lenders<'_>>,
    mut attempt: Attempt,
) -> Result<Drained, Waits> {
    let mut finder = DrainFinder {
        drain,
        lenders,
        is_gang: unit.is_gang(),
        placed: Vec::new(),
        nodes: BTreeMap::new(),
        totals: BTreeMap::new(),
        untried: None,
    };
    let Some(proposal) = place_unit(txn, unit, &mut attempt, &mut finder) else {
        return Err(attempt.waits);
    };
    finder.forget_after(proposal.allocations.len());
    Ok(Drained { allocations: finder.placed, nodes: finder.nodes })
}

struct DrainFinder<'a> {
    drain: Drain,
    lenders: Option<&'a Lenders<'a>>,
    is_gang: bool,
    /// The members that have a place, with their devices in `nodes`.
    placed: Vec<Allocation>,
    /// Each has what the drain leaves as its capacity, and those members on it.
    nodes: BTreeMap<NodeId, WantedRoom>,
    /// What they request in each partition.
    totals: BTreeMap<PartitionId, Amounts>,
    /// The nodes that are not yet known to lack room for the members of one shape.
    untried: Option<(ShapeId, NodeSet)>,
}

impl Finder for DrainFinder<'_> {
    fn find(
        &mut self,
        txn: &mut Txn<'_>,
        member: &Member,
        attempt: &mut Attempt,
    ) -> Option<Proposal> {
        self.forget_after(attempt.placed);
        let world = txn.world();
        let shape = &member.shape;
        let tiers = Tiers::new(world, shape, attempt.contender.since);
        let at_home = attempt.probe(member, &tiers);
        if let Some(found) = self.find_in_partition(txn, &at_home, attempt) {
            return Some(found);
        }
        let lenders = self.lenders?;
        for grant in lenders.usable(world, shape) {
            if !self.grant_would_drain(txn, lenders, grant, shape) {
                attempt.waits.add(Wait::GrantRoom(grant.lender));
                continue;
            }
            let on_loan =
                Probe { destination: Destination::under(lenders.lending, grant), ..at_home };
            if let Some(found) = self.find_in_partition(txn, &on_loan, attempt) {
                return Some(found);
            }
        }
        None
    }

    fn sources(&self, txn: &Txn<'_>, shape: &Shape, waits: &mut Waits) -> Vec<Source> {
        let depth = Depth::Drained(self.drain);
        let mut sources = vec![Source::at_home(shape, depth)];
        if let Some(lenders) = self.lenders {
            sources.extend(lenders.sources(txn.world(), shape, depth, waits));
        }
        sources
    }
}

impl DrainFinder<'_> {
    /// Follows a search that has gone back to its first `count` members.
    fn forget_after(&mut self, count: usize) {
        while self.placed.len() > count
            && let Some(last) = self.placed.pop()
        {
            self.untried = None;
            self.totals.entry(last.partition).or_default().subtract_all(last.request());
            let wanted = self.nodes.get_mut(&last.node).expect("each member is on its node");
            wanted.room.remove(last.request(), &last.devices);
            if wanted.room.is_unused() {
                self.nodes.remove(&last.node);
            }
        }
    }

    /// What the unit would have in a partition with one more task.
    fn total_with(&self, partition: PartitionId, shape: &Shape) -> Amounts {
        let mut total = self.totals.get(&partition).cloned().unwrap_or_default();
        total.add_all(shape.request());
        total
    }

    fn grant_would_drain(
        &self,
        txn: &Txn<'_>,
        lenders: &Lenders<'_>,
        grant: GrantId,
        shape: &Shape,
    ) -> bool {
        let mut limits = lenders.lending.limits_of(grant).filter(|(_, limit)| !limit.is_empty());
        limits.all(|(part, limit)| {
            let mut needed = self.needed_under(txn, lenders, grant, shape);
            for run in txn.partition(grant.lender).loans.iter().map(|run| txn.run(*run)) {
                if run.allocation.grant_parts().any(|it| it == part) && self.drain.is_lasting(run) {
                    needed.add_all(run.allocation.request());
                }
            }
            limit.iter().all(|(id, units)| shape.request().get(id) == 0 || needed.get(id) <= units)
        })
    }

    /// What the unit, with one more task, and the older reservations need under a grant.
    fn needed_under(
        &self,
        txn: &Txn<'_>,
        lenders: &Lenders<'_>,
        grant: GrantId,
        shape: &Shape,
    ) -> Amounts {
        let mut needed = self.total_with(grant.lender, shape);
        for share in txn.shares_under(Limit::Grants(grant.lender)) {
            let reservation = txn.reserver(share.class);
            if self.drain.is_behind(reservation.seniority)
                && lenders
                    .lending
                    .check_terms(txn.world(), grant, &reservation.shape, Time::ZERO)
                    .is_ok()
            {
                needed.add_all(&share.amounts);
            }
        }
        needed
    }

    fn find_in_partition(
        &mut self,
        txn: &mut Txn<'_>,
        probe: &Probe<'_>,
        attempt: &Attempt,
    ) -> Option<Proposal> {
        let shape = probe.shape();
        let request = shape.request();
        let total = self.total_with(probe.partition(), shape);
        let account = txn.account_in(probe.partition(), shape);
        let must_queue = !self.is_gang && txn.is_at_full_depth(probe.partition(), self.drain);
        if must_queue || !txn.limits_would_drain(account, &total, self.drain) {
            return None;
        }
        let nodes = &txn.world().partition(probe.partition()).nodes;
        if nodes.len() <= FEW_NODES
            && !nodes.iter().any(|it| self.would_have_room(txn.world(), txn, probe, it))
        {
            return None;
        }
        txn.prepare_free(request);
        txn.prepare_counts(&shape.counts, When::Now);
        let mut full_nodes = Vec::new();
        let node = self.soonest_node(txn.world(), txn, probe, attempt, &mut full_nodes);
        if self.is_gang && probe.device.is_none() && !full_nodes.is_empty() {
            self.untried.take_if(|(id, _)| *id != shape.id);
            let all = || (shape.id, txn.world().attributes().all_nodes());
            let (_, untried) = self.untried.get_or_insert_with(all);
            for node in full_nodes {
                untried.remove(node);
            }
        }
        let node = node?;

        let loan_rank = probe.loan_rank();
        let wanted = self.nodes.entry(node).or_insert_with(|| {
            let mut room = txn.room_if_drained(node, self.drain, loan_rank);
            room.update(|_, units| units.max(0));
            WantedRoom { room: Room::empty(&room), loan_rank, is_whole: probe.tenant().is_whole }
        });
        let Some(devices) = devices_in(&wanted.room, probe) else {
            self.nodes.retain(|_, wanted| !wanted.room.is_unused());
            return None;
        };
        wanted.room.add(request, &devices);
        self.totals.insert(probe.partition(), total);
        self.placed.push(probe.allocation(txn, node, devices));
        // The ledger's devices are taken, and only its counts matter to the next member.
        Some(probe.allocation(txn, node, Devices::new()).into())
    }

    /// `full_nodes` gets those that it has found to lack room.
    fn soonest_node(
        &self,
        world: &World,
        ledger: &Ledger,
        probe: &Probe<'_>,
        attempt: &Attempt,
        full_nodes: &mut Vec<NodeId>,
    ) -> Option<NodeId> {
        let shape = probe.shape();
        let request = shape.request();
        let mut sets = attempt.open_nodes(world, shape, probe.partition(), probe.tiers.widest());
        sets.extend(ledger.passing_clauses(world, shape, When::Now));
        sets.extend(probe.lent_nodes(world));
        let untried = self.untried.as_ref().filter(|(id, _)| *id == shape.id);
        sets.extend(untried.map(|(_, nodes)| Cow::Borrowed(nodes)));
        let mut is_open = |node| {
            let has_room = self.would_have_room(world, ledger, probe, node);
            if !has_room {
                full_nodes.push(node);
            }
            has_room && world.node(node).deadline.is_none() && probe.suits(world, ledger, node)
        };

        sets.push(Cow::Borrowed(ledger.unreserved_nodes()));
        if let Some(free) = ledger.free_index().ranked(&sets, request, 1, &mut is_open).pop() {
            return Some(free);
        }
        let usual_sets = sets.len() - 1;
        if let Some(last) = self.placed.last()
            && sets[..usual_sets].iter().all(|set| set.contains(last.node))
            && is_open(last.node)
        {
            return Some(last.node);
        }
        let mut sample = world.capacities().ranked(&sets, request, SAMPLE, &mut is_open);
        if sample.is_empty() {
            sets.truncate(usual_sets);
            sample = world.capacities().ranked(&sets, request, SAMPLE, &mut is_open);
        }
        sample.into_iter().min_by_key(|node| cost(world, ledger, probe, *node))
    }

    /// Whether the node, once drained, would hold the task beside the members that are there already.
    fn would_have_room(
        &self,
        world: &World,
        ledger: &Ledger,
        probe: &Probe<'_>,
        node: NodeId,
    ) -> bool {
        world.effort().spend(effort::NODE);
        if ledger.keeps_a_stranger(world, node, probe.tenant(), self.drain) {
            return false;
        }
        if let Some(wanted) = self.nodes.get(&node) {
            return devices_in(&wanted.room, probe).is_some();
        }
        let room = ledger.room_if_drained(node, self.drain, probe.loan_rank());
        !room.is_empty() && room.covers(probe.shape().request())
    }
}

/// The devices that a task would get in a room, if it fits.
fn devices_in(room: &Room, probe: &Probe<'_>) -> Option<Devices> {
    let request = probe.shape().request();
    if !room.all_free(When::Now).covers(request) {
        return None;
    }
    let barred =
        Devices::from_iter(probe.device.into_iter().flat_map(|only| room.other_devices(only)));
    room.pick_devices(request.get(GPU), When::Now, &barred)
}

/// A node that time limits will free comes first. Other durations are unknown, but a task that has run
/// for all of the wait is likely to run on. So the room that such tasks must give up counts next, then
/// other reservations, then all that is missing.
fn cost(world: &World, ledger: &Ledger, probe: &Probe<'_>, id: NodeId) -> (Time, u64, usize, u64) {
    let node = ledger.node(id);
    let request = probe.shape().request();
    let is_owner = probe.loan_rank().is_none();
    let mut left_by_old_runs = node.room.capacity().clone();
    let mut free = node.room.all_free(When::Now);
    for run in node.runs.iter().map(|run| ledger.run(*run)) {
        if is_owner && run.allocation.is_loan() {
            free.add_all(run.allocation.request());
        } else if run.started <= probe.contender.since {
            left_by_old_runs.subtract_all(run.allocation.request());
        }
    }
    let missing_from = |room: &Amounts| request.dominant_share(|id| request.get(id) - room.get(id));
    let free_by = ledger
        .next_time_limit()
        .and_then(|_| ledger.free_by(world, id, request, probe.loan_rank()));
    (
        free_by.unwrap_or(Time::NEVER),
        missing_from(&left_by_old_runs),
        node.reserved.len(),
        missing_from(&free),
    )
}
