//! Finds free room for one task.

use std::borrow::Cow;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::{Bid, Member};
use crate::cluster::{Devices, NODE, NodeSet, NodeSets, RACK};
use crate::ids::{AccountId, NodeId, PartitionId};
use crate::pending::{Reach, Topic};
use crate::resources::{Amounts, ratio};
use crate::tally::When;
use crate::work::{Loan, Seat, Shape};
use crate::{Placement, Scheduler, Time};

/// The low bits of a node's key under `spread`, which count its tasks and so break ties.
const TASK_COUNT_BITS: u32 = 20;

impl Member {
    pub(crate) fn seat(
        &self,
        node: NodeId,
        partition: PartitionId,
        account: AccountId,
        devices: Devices,
    ) -> Seat {
        Seat {
            task: self.task,
            shape: Arc::clone(&self.shape),
            node,
            partition,
            account,
            devices,
            loan: None,
        }
    }
}

impl Scheduler {
    pub(crate) fn find_at_home(&mut self, member: &Member, bid: &mut Bid) -> Option<Seat> {
        self.find_free(member, member.shape.needs.home, None, bid)
    }

    /// The first grant that has room and a node for the task wins.
    pub(crate) fn find_loan(&mut self, member: &Member, bid: &mut Bid) -> Option<Seat> {
        let shape = &member.shape;
        if !shape.needs.may_borrow {
            return None;
        }
        for offer in self.offers_to(shape.needs.home).iter() {
            match self.loan_terms(*offer, shape, bid.since) {
                Ok(loan) => match self.find_free(member, offer.lender, Some(loan), bid) {
                    Some(seat) => return Some(seat),
                    None => continue,
                },
                Err(refusal) => {
                    refusal.watch(offer.lender).into_iter().for_each(|it| bid.watch(it))
                }
            }
        }
        self.capacities.prepare(&shape.needs.request);
        if self.capable_elsewhere(shape, shape.fixed_tests()).next().is_some() {
            bid.watch(Topic::Grants(shape.needs.home));
        }
        None
    }

    fn find_free(
        &mut self,
        member: &Member,
        partition: PartitionId,
        loan: Option<Loan>,
        bid: &mut Bid,
    ) -> Option<Seat> {
        let (shape, needs) = (&member.shape, &member.shape.needs);
        let account = match loan {
            Some(_) => self.task_account(partition, needs.queue, &needs.user),
            None => shape.home_account,
        };
        let deficit =
            self.limit_deficits(shape, account, &needs.request, When::Throughout, bid).next();
        if let Some(deficit) = deficit {
            bid.watch(deficit.watch(needs.request.get(deficit.resource)));
            return None;
        }
        self.prepare_search(&needs.request);
        let mut rejected = NodeSet::default();
        while let Some((node, devices)) = self.best_node(shape, partition, &rejected, bid) {
            let seat = Seat { loan, ..member.seat(node, partition, account, devices) };
            if !self.would_break_a_hold(&seat) {
                return Some(seat);
            }
            bid.watch(Topic::Holds);
            rejected.insert(node);
        }
        bid.found_no_node(shape, partition, Reach::Free);
        None
    }

    /// Locality counts first, then each preference in turn, then `pack` or `spread`.
    fn best_node(
        &self,
        shape: &Shape,
        partition: PartitionId,
        rejected: &NodeSet,
        bid: &Bid,
    ) -> Option<(NodeId, Devices)> {
        let fit = |node| self.fit(shape, node, When::Throughout, bid).ok();
        let is_open = |node: NodeId| !rejected.contains(node);
        // The index knows all that `fit` does but for reservations. Reserved nodes come last, which
        // helps them drain, and spares most searches from looking at each.
        let best = |sets: &NodeSets<'_>| {
            let request = &shape.needs.request;
            self.best_unreserved(sets, request, is_open).or_else(|| {
                let fits = |node| is_open(node) && fit(node).is_some();
                (self.unreserved_nodes.len() < self.nodes.len())
                    .then(|| self.free.best(&[], sets, request, fits))?
            })
        };
        self.locality_tiers(shape, bid.since).into_iter().find_map(|tier| {
            let mut sets = self.open_nodes(partition, tier, bid);
            sets.extend(shape.clauses.iter().map(|clause| self.passing(&clause.test)));
            let mut node = best(&sets)?;
            for preference in &shape.prefer {
                sets.push(self.passing(preference));
                if !sets[sets.len() - 1].contains(node) {
                    best(&sets).map_or_else(|| drop(sets.pop()), |better| node = better);
                }
            }
            Some((node, fit(node)?))
        })
    }

    /// The nodes to search, before the task's clauses.
    pub(crate) fn open_nodes<'a>(
        &'a self,
        partition: PartitionId,
        tier: Option<NodeSet>,
        bid: &'a Bid,
    ) -> NodeSets<'a> {
        let mut sets: NodeSets<'_> = smallvec![Cow::Borrowed(&self.partitions[partition].nodes)];
        sets.extend(
            tier.map(Cow::Owned).into_iter().chain(bid.confined_to.as_ref().map(Cow::Borrowed)),
        );
        sets
    }

    /// The ever wider sets of nodes that locality allows by now. `None` is every node.
    pub(crate) fn locality_tiers(
        &self,
        shape: &Shape,
        since: Time,
    ) -> SmallVec<[Option<NodeSet>; 3]> {
        let (locality, waited) = (&shape.needs.locality, self.now - since);
        let places = &locality.places;
        if places.is_empty() {
            return smallvec![None];
        }
        let mut tiers = SmallVec::new();
        let mut nodes = NodeSet::default();
        let named = places.nodes.iter().filter_map(|name| self.attributes.with_text(NODE, name));
        named.for_each(|posting| posting.paint(&mut nodes, true));
        if !places.nodes.is_empty() {
            tiers.push(Some(nodes.clone()));
        }
        if !locality.hard && (places.nodes.is_empty() || waited >= self.settings.rack_after) {
            let around: Vec<_> =
                nodes.iter().filter_map(|node| self.attributes.alike(node, RACK)).collect();
            let named =
                places.racks.iter().filter_map(|name| self.attributes.with_text(RACK, name));
            named.chain(around).for_each(|posting| posting.paint(&mut nodes, true));
            tiers.push(Some(nodes));
        }
        // Hard locality is a clause, which the widest tier must still pass.
        if locality.hard || waited >= self.settings.any_after {
            tiers.push(None);
        }
        tiers
    }

    /// Whether locality allows a seat that was chosen before its node, perhaps, changed rack.
    pub(crate) fn is_near_enough(&self, seat: &Seat, since: Time) -> bool {
        let widest = self.locality_tiers(&seat.shape, since).pop().flatten();
        widest.is_none_or(|nodes| nodes.contains(seat.node))
    }

    /// When locality will next allow more.
    pub(crate) fn next_widening(&self, shape: &Shape, since: Time) -> Option<Time> {
        let locality = &shape.needs.locality;
        let to_racks = (!locality.places.nodes.is_empty()).then_some(self.settings.rack_after);
        let times =
            to_racks.into_iter().chain([self.settings.any_after]).map(|delay| since + delay);
        times.filter(|time| *time > self.now && !locality.hard && !locality.places.is_empty()).min()
    }

    /// Marks a node's entries in the indexes as out of date.
    pub(crate) fn touch_node(&mut self, node: NodeId) {
        self.touched_nodes.push(node);
        self.partitions[self.nodes[node].partition].touched.push(node);
    }

    pub(crate) fn prepare_search(&mut self, request: &Amounts) {
        while let Some(id) = self.touched_nodes.pop() {
            let node = &self.nodes[id];
            let mut key = 0;
            for (resource, capacity) in node.capacity.iter() {
                self.free.set_room(id, resource, node.room(resource, When::Throughout));
                let free = node.free(resource, When::Throughout);
                key += match self.settings.placement {
                    Placement::Pack => ratio(free, self.largest.get(resource)),
                    Placement::Spread => {
                        ratio((capacity - free).min(capacity), capacity) << TASK_COUNT_BITS
                    }
                };
            }
            if self.settings.placement == Placement::Spread {
                key += node.tasks.at(When::Throughout).min((1 << TASK_COUNT_BITS) - 1) as u64;
            }
            self.free.set_key(id, key);
        }
        self.free.prepare(request);
    }
}
