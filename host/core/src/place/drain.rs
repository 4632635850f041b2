//! Chooses the nodes to reserve: those that look soonest to have room if nothing new starts there.

use std::collections::BTreeMap;

use super::{Bid, Member, Unit};
use crate::cluster::{Devices, Node};
use crate::ids::{ClassId, NodeId};
use crate::resources::{Amounts, GPU};
use crate::tally::{Column, When};
use crate::work::Seat;
use crate::{Scheduler, Time};

/// How many nodes are compared for one seat.
const SAMPLE: usize = 64;

/// Copies of nodes with nothing on them but the unit.
type Drained = BTreeMap<NodeId, Node>;

impl Scheduler {
    /// Where the unit would fit on empty nodes that its class has not yet reserved, beside the
    /// reservations that are older than `ticket`. Tasks that ran by `lasting_since` count as lasting.
    pub(super) fn seats_if_drained(
        &mut self,
        class: ClassId,
        unit: &Unit,
        ticket: u64,
        lasting_since: Time,
    ) -> Option<Drained> {
        if !self.is_under_limits_alone(unit) {
            return None;
        }
        let (mut drained, mut bid) = (Drained::new(), Bid { ticket, ..Bid::new(unit) });
        let find = |scheduler: &mut Self, member: &Member, bid: &mut Bid| {
            if bid.seated == 0 {
                drained.clear();
            }
            scheduler.find_to_drain(class, member, bid, lasting_since, &mut drained)
        };
        let seats = self.seat_unit(unit, &mut bid, find)?;
        self.unseat(&seats, &mut bid);
        Some(drained)
    }

    fn find_to_drain(
        &mut self,
        class: ClassId,
        member: &Member,
        bid: &Bid,
        lasting_since: Time,
        drained: &mut Drained,
    ) -> Option<Seat> {
        let (shape, needs) = (&member.shape, &member.shape.needs);
        self.prepare_search(&needs.request);
        self.capacities.prepare(&needs.request);
        let mut sets =
            self.open_nodes(needs.home, self.locality_tiers(shape, bid.since).pop()?, bid);
        sets.extend(shape.clauses.iter().map(|clause| self.passing(&clause.test)));
        let is_open = |node: NodeId| {
            let own = drained.get(&node);
            let with_own =
                |(id, units)| (id, units + own.map_or(0, |it| it.used.get(id).at(When::Now)));
            own.is_none_or(|own| own.room(GPU, When::Now) >= needs.request.get(GPU))
                && self.nodes[node].earmarks.iter().all(|earmark| earmark.class != class)
                && self.node_has_unreserved(
                    node,
                    &needs.request.iter().map(with_own).collect(),
                    bid.ticket,
                )
        };
        let is_unclaimed = |node: NodeId| self.unreserved_nodes.contains(node) && is_open(node);
        let mut sample = self.free.ranked(&sets, &needs.request, 1, is_unclaimed);
        if sample.is_empty() {
            sample = self.capacities.ranked(&sets, &needs.request, SAMPLE, is_unclaimed);
        }
        if sample.is_empty() {
            sample = self.capacities.ranked(&sets, &needs.request, SAMPLE, is_open);
        }
        let node = sample
            .into_iter()
            .min_by_key(|node| self.draining_cost(*node, &needs.request, lasting_since))?;
        drop(sets);

        let empty = drained
            .entry(node)
            .or_insert_with(|| Node::new(needs.home, self.nodes[node].capacity.clone()));
        let devices = empty.pick_devices(needs.request.get(GPU), When::Now, &[])?;
        empty.book(Column::Running, &needs.request, &devices, 1);
        Some(member.seat(node, needs.home, shape.home_account, Devices::new()))
    }

    /// Durations are unknown, but a task that has run for all of the wait is likely to run on. So
    /// the room that such tasks must give up counts first, and then all that is missing.
    fn draining_cost(
        &self,
        id: NodeId,
        request: &Amounts,
        lasting_since: Time,
    ) -> (u64, usize, u64) {
        let node = &self.nodes[id];
        let missing =
            |id| request.get(id) - node.free(id, When::Now) - node.lent.get(id).at(When::Now);
        (
            self.lasting_deficit(id, request, lasting_since),
            node.earmarks.len(),
            request.dominant_share(missing),
        )
    }

    /// The share of `request` that is missing if the tasks at home that ran by `since` never end.
    pub(super) fn lasting_deficit(&self, id: NodeId, request: &Amounts, since: Time) -> u64 {
        let node = &self.nodes[id];
        let mut lasting = Amounts::default();
        let runs = node.runs.iter().map(|run| &self.runs[*run]);
        runs.filter(|run| !run.seat.is_loan() && run.started <= since)
            .for_each(|run| lasting.add_times(run.seat.request(), 1));
        request.dominant_share(|id| request.get(id) + lasting.get(id) - node.capacity.get(id))
    }
}
