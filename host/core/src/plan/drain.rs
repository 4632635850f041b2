//! Chooses the nodes to reserve: those that look soonest to have room if nothing new starts there.

use std::collections::BTreeMap;

use super::gang::place_unit;
use super::{Attempt, Proposal};
use crate::amounts::{Amounts, GPU};
use crate::api::Time;
use crate::fit::{Probe, Tiers, is_under_limits_alone};
use crate::ids::{ClassId, NodeId};
use crate::ledger::{Allocation, Devices, Ledger, Room, Txn, When};
use crate::work::{Member, Unit};
use crate::world::World;

/// How many nodes are compared for one task.
const SAMPLE: usize = 64;

/// Copies of nodes with nothing on them but the unit.
pub(super) type DrainedNodes = BTreeMap<NodeId, Room>;

/// Where the unit would fit on empty nodes that its class has not yet reserved, beside the reservations
/// that are senior to it. Tasks that ran by `lasting_since` are expected to run on.
pub(super) fn place_if_drained(
    txn: &mut Txn<'_>,
    class: ClassId,
    unit: &Unit,
    lasting_since: Time,
) -> Option<DrainedNodes> {
    if !is_under_limits_alone(txn, unit) {
        return None;
    }
    let mut search = DrainSearch { class, lasting_since, drained: DrainedNodes::new() };
    place_unit(txn, unit, &mut Attempt::new(unit), |txn, member, attempt| {
        search.find(txn, member, attempt)
    })?;
    Some(search.drained)
}

struct DrainSearch {
    class: ClassId,
    lasting_since: Time,
    drained: DrainedNodes,
}

impl DrainSearch {
    fn find(&mut self, txn: &mut Txn<'_>, member: &Member, attempt: &Attempt) -> Option<Proposal> {
        if attempt.placed == 0 {
            self.drained.clear();
        }
        let request = member.shape.request();
        txn.prepare_free(request);
        let node = self.soonest_node(txn.world(), txn, member, attempt)?;
        let room =
            self.drained.entry(node).or_insert_with(|| Room::empty(txn.room(node).capacity()));
        let devices = room.pick_devices(request.get(GPU), When::Now, &[])?;
        room.add(request, &devices);
        Some(Allocation::at_home(member, node, Devices::new()).into())
    }

    fn soonest_node(
        &self,
        world: &World,
        ledger: &Ledger,
        member: &Member,
        attempt: &Attempt,
    ) -> Option<NodeId> {
        let shape = &member.shape;
        let request = shape.request();
        let tiers = Tiers::new(world, shape, attempt.contender.since);
        let probe = Probe::new(member, attempt.contender, &tiers);
        let mut sets = attempt.open_nodes(world, shape.needs.home, tiers.widest());
        sets.extend(ledger.passing_clauses(world, shape, When::Now));

        let is_open =
            |node| self.would_have_room(ledger, &probe, node) && probe.suits(world, ledger, node);
        let is_unreserved = |node| ledger.unreserved_nodes().contains(node) && is_open(node);
        let mut sample = ledger.free_index().ranked(&sets, request, 1, is_unreserved);
        if sample.is_empty() {
            sample = world.capacities().ranked(&sets, request, SAMPLE, is_unreserved);
        }
        if sample.is_empty() {
            sample = world.capacities().ranked(&sets, request, SAMPLE, is_open);
        }
        sample.into_iter().min_by_key(|node| self.cost(ledger, *node, request))
    }

    /// Whether the node, once drained, would hold the task beside the members that are there already.
    fn would_have_room(&self, ledger: &Ledger, probe: &Probe<'_>, node: NodeId) -> bool {
        if ledger.node(node).reserved.iter().any(|room| room.class == self.class) {
            return false;
        }
        let request = probe.shape().request();
        let Some(drained) = self.drained.get(&node) else {
            return ledger.node_has_unreserved(node, request, probe.contender.seniority);
        };
        let with_members = request
            .iter()
            .map(|(resource, units)| (resource, units + drained.used(resource).at(When::Now)));
        drained.largest_fit(GPU, When::Now) >= request.get(GPU)
            && ledger.node_has_unreserved(node, &with_members.collect(), probe.contender.seniority)
    }

    /// Durations are unknown, but a task that has run for all of the wait is likely to run on. So the
    /// room that such tasks must give up counts first, then other reservations, then all that is missing.
    fn cost(&self, ledger: &Ledger, id: NodeId, request: &Amounts) -> (u64, usize, u64) {
        let node = ledger.node(id);
        let missing = |resource| {
            request.get(resource)
                - node.room.free(resource, When::Now)
                - node.lent.get(resource).at(When::Now)
        };
        (
            lasting_deficit(ledger, id, request, self.lasting_since),
            node.reserved.len(),
            request.dominant_share(missing),
        )
    }
}

/// The share of `request` that is missing on a node if its tasks at home that ran by `since` never end.
pub(super) fn lasting_deficit(ledger: &Ledger, id: NodeId, request: &Amounts, since: Time) -> u64 {
    let node = ledger.node(id);
    let mut lasting = Amounts::default();
    for run in node.runs.iter().map(|run| ledger.run(*run)) {
        if !run.allocation.is_loan() && run.started <= since {
            lasting.add_all(run.allocation.request());
        }
    }
    request.dominant_share(|resource| {
        request.get(resource) + lasting.get(resource) - node.room.capacity().get(resource)
    })
}
