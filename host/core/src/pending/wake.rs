//! Turns a failed attempt into watches, and a change into wake-ups. Waking a sleeper in vain costs
//! only time, so each test here errs that way.

use std::borrow::Cow;

use super::sleep::RoomTopic;
use super::{Reach, Sleeper, Topic, Watch};
use crate::Scheduler;
use crate::cluster::{NodeSet, NodeSets, intersection};
use crate::constraint::Test;
use crate::evict::reclaimable;
use crate::ids::{AccountId, NodeId, PartitionId, ResourceId};
use crate::place::Bid;
use crate::tally::When;
use crate::work::{Seat, Shape};

/// A shape that suits no more nodes than this watches each of them.
const FEW_NODES: usize = 8;

/// How many nodes tell which of a shape's resources is the scarcest.
const SAMPLE: usize = 64;

/// Freed room for which no more classes than this wait wakes them all.
const FEW_CLASSES: usize = 2;

impl Scheduler {
    /// What could turn the attempts made under `bid` into a success.
    pub(crate) fn watches_for(&mut self, bid: Bid) -> Vec<Watch> {
        let mut watches = bid.watches;
        for (shape, partition, reach) in bid.sought {
            let capable = self.some_capable_nodes(&shape, partition);
            if capable.is_empty() {
                continue;
            }
            watches.extend(self.next_widening(&shape, bid.since).map(Watch::from));
            // A hold tries once more before its evictions are requested, so it need not watch closely.
            for count in shape.counts.iter().filter(|_| reach != Reach::Elsewhere) {
                watches
                    .extend(count.wants_more.then(|| Watch::from(Topic::CountRose(count.counter))));
                watches.extend(
                    count.gains_by_a_fall().then(|| Watch::from(Topic::CountFell(count.counter))),
                );
            }
            if capable.len() <= FEW_NODES {
                watches.extend(capable.iter().map(|node| Watch::from(Topic::Node(*node))));
            } else {
                watches.extend(self.room_watch(&shape, partition, reach, &capable));
            }
        }
        watches
    }

    /// The first [`SAMPLE`] of [`Self::capable_nodes`].
    fn some_capable_nodes(&mut self, shape: &Shape, partition: PartitionId) -> Vec<NodeId> {
        self.capacities.prepare(&shape.needs.request);
        let own = Cow::Borrowed(&self.partitions[partition].nodes);
        let sets = [own].into_iter().chain(shape.fixed_tests().map(|test| self.passing(test)));
        self.capacities.first(&sets.collect(), &shape.needs.request, SAMPLE)
    }

    /// The nodes that could hold the shape if they were empty.
    pub(crate) fn capable_nodes(
        &mut self,
        shape: &Shape,
        partition: Option<PartitionId>,
    ) -> NodeSet {
        let request = &shape.needs.request;
        self.capacities.prepare(request);
        // Every shape has a fixed test, its gate.
        let own = partition.map(|id| Cow::Borrowed(&self.partitions[id].nodes));
        let fixed = shape.fixed_tests().map(|test| self.passing(test));
        let mut nodes = intersection(&own.into_iter().chain(fixed).collect());
        self.capacities.retain_roomy(&mut nodes, request);
        nodes
    }

    /// The partitions besides its home with a node that passes `tests`, and could hold the shape if it
    /// were empty.
    pub(crate) fn capable_elsewhere<'a>(
        &'a self,
        shape: &'a Shape,
        tests: impl Iterator<Item = &'a Test>,
    ) -> impl Iterator<Item = PartitionId> {
        let mut sets: NodeSets<'_> = tests.map(|test| self.passing(test)).collect();
        sets.insert(0, Cow::default());
        let others = (0..self.partitions.len()).map(PartitionId::at);
        others.filter(|id| *id != shape.needs.home).filter(move |id| {
            sets[0] = Cow::Borrowed(&self.partitions[*id].nodes);
            !self.capacities.first(&sets, &shape.needs.request, 1).is_empty()
        })
    }

    /// Watches the narrowest clause and the scarcest resource, which let the fewest nodes through.
    fn room_watch(
        &mut self,
        shape: &Shape,
        partition: PartitionId,
        reach: Reach,
        capable: &[NodeId],
    ) -> Option<Watch> {
        self.prepare_search(&shape.needs.request);
        let roomy = |(id, units): &(ResourceId, i64)| {
            capable.iter().filter(|node| self.free.room(**node, *id) >= *units).count()
        };
        let (resource, level) = shape.needs.request.iter().min_by_key(roomy)?;
        let sets = shape.own_tests().filter_map(|test| match test {
            Test::Fixed(set) => Some(*set),
            _ => None,
        });
        let set = sets.min_by_key(|set| self.fixed.size(*set));
        let usual = if partition == shape.needs.home { Reach::Reclaim } else { Reach::Free };
        let is_in_line = reach == usual && !shape.needs.is_in_gang;
        Some(Watch {
            topic: Topic::Room(RoomTopic { partition, is_in_line, set, reach, resource }),
            level,
        })
    }

    /// A seat has been given up, or soon will be.
    pub(crate) fn note_freed(&mut self, seat: &Seat) {
        self.freed_nodes.push(seat.node);
        self.note_account_fell(seat.account);
        if seat.is_loan() {
            self.sleepers.wake(Topic::GrantRoom(seat.partition));
        }
        self.fallen_counters.extend(self.counters_of(seat));
        self.note_change(seat);
    }

    /// A seat has been taken, or will not be given up after all.
    pub(crate) fn note_taken(&mut self, seat: &Seat) {
        self.counters_of(seat)
            .into_iter()
            .for_each(|counter| self.sleepers.wake(Topic::CountRose(counter)));
        self.note_change(seat);
    }

    fn note_change(&mut self, seat: &Seat) {
        self.holds_counting(seat)
            .into_iter()
            .for_each(|hold| self.sleepers.wake_one(Sleeper::Hold(hold)));
        if seat.is_loan() {
            self.reorder(seat.shape.loan_account);
        } else {
            self.reorder(self.accounts.of_queue(seat.account));
            if self.queues.can_claim {
                self.rebalanced.insert(seat.partition);
            }
        }
        self.policies.note_change();
    }

    pub(crate) fn note_account_fell(&mut self, account: AccountId) {
        let is_bounded = |id: &AccountId| {
            !(self.accounts[*id].limit.is_empty() && self.accounts[*id].guarantee.is_empty())
        };
        self.fallen_accounts.extend(self.accounts.chain(account).filter(is_bounded));
    }

    /// Wakes those for whom a count has fallen, or the balance between queues has changed.
    pub(crate) fn wake_for_shifts(&mut self) {
        while let Some(counter) = self.fallen_counters.pop_first() {
            self.sleepers.wake(Topic::CountFell(counter));
        }
        while let Some(partition) = self.rebalanced.pop_first() {
            self.sleepers.wake(Topic::Balance(partition));
        }
    }

    pub(crate) fn wake_for_freed_room(&mut self) {
        while let Some(node) = self.freed_nodes.pop() {
            self.wake_for_node(node);
        }
        while let Some(id) = self.fallen_accounts.pop_first() {
            let account = &self.accounts[id];
            let left = |(resource, bound): (ResourceId, i64)| {
                bound - account.home.get(resource).at(When::Settled)
            };
            for entry in account.limit.iter() {
                self.sleepers.wake_up_to(Topic::Limit(id, entry.0), left(entry));
            }
            for entry in account.guarantee.iter() {
                self.sleepers.wake_up_to(Topic::Guarantee(id, entry.0), left(entry));
            }
        }
    }

    fn wake_for_node(&mut self, node: NodeId) {
        self.nodes[node].holds.iter().for_each(|hold| self.sleepers.wake_one(Sleeper::Hold(*hold)));
        self.sleepers.wake(Topic::Node(node));
        let partition = self.nodes[node].partition;
        let in_line = self.sleepers.room_topics(partition).filter(|it| it.is_in_line);
        let is_crowded = in_line.flat_map(|it| self.near(node, it)).nth(FEW_CLASSES).is_some();
        let is_offered = is_crowded && self.offer_node(node);
        let mut helped = Vec::new();
        for topic in
            self.sleepers.room_topics(partition).take_while(|it| !(it.is_in_line && is_offered))
        {
            if topic.reach == Reach::Elsewhere {
                self.nodes_for_holds.push(node);
            } else {
                helped.extend(self.helped_by(node, topic));
            }
        }
        helped.into_iter().for_each(|sleeper| self.sleepers.wake_one(sleeper));
    }

    /// Wakes one hold that could start on freed room. Many wait for the same kind of room, and it is
    /// soon gone, so they are not all woken at once.
    pub(crate) fn wake_next_hold(&mut self) {
        while let Some(node) = self.nodes_for_holds.pop() {
            let topics = self
                .sleepers
                .room_topics(self.nodes[node].partition)
                .take_while(|it| it.reach == Reach::Elsewhere);
            let next = topics.flat_map(|topic| self.helped_by(node, topic)).next();
            if let Some(hold) = next {
                self.nodes_for_holds.push(node);
                return self.sleepers.wake_one(hold);
            }
        }
    }

    fn helped_by(&self, node: NodeId, topic: RoomTopic) -> impl Iterator<Item = Sleeper> {
        self.near(node, topic).filter(move |sleeper| self.might_help(*sleeper, node, topic.reach))
    }

    /// Those for whom the node passes the one clause, and has the one resource, that they watch.
    fn near(&self, node: NodeId, topic: RoomTopic) -> impl Iterator<Item = Sleeper> {
        let is_in_set = self.nodes[node].capacity.find(topic.resource).is_some()
            && topic.set.is_none_or(|set| self.fixed.nodes(set).contains(node));
        let near = is_in_set.then(|| {
            self.sleepers
                .up_to(Topic::Room(topic), self.room_within(node, topic.resource, topic.reach))
        });
        near.into_iter().flatten()
    }

    pub(super) fn room_within(&self, node: NodeId, resource: ResourceId, reach: Reach) -> i64 {
        let (id, node) = (node, &self.nodes[node]);
        match reach {
            Reach::Elsewhere | Reach::Free => node.room(resource, When::Throughout),
            Reach::Reclaim => {
                let lent = if self.partitions[node.partition].lender.has_gangs() {
                    let loans = reclaimable(node, &self.runs);
                    loans.iter().map(|run| run.seat.request().get(resource)).sum()
                } else {
                    node.lent.get(resource).at(When::Settled)
                };
                match lent {
                    0 => node.room(resource, When::Later),
                    _ => node.free(resource, When::Later) + lent,
                }
            }
            Reach::Claim(claimant) => self.clearable(id, resource, claimant),
        }
    }

    pub(super) fn might_help(&self, sleeper: Sleeper, node: NodeId, reach: Reach) -> bool {
        let suits = |shape: &Shape| {
            shape.needs.request.iter().all(|(id, units)| units <= self.room_within(node, id, reach))
                && shape.fixed_tests().all(|test| self.passes(test, node, When::Now))
        };
        match sleeper {
            Sleeper::Class(class) => {
                self.pending.classes[class].members.iter().any(|(shape, _)| suits(shape))
            }
            Sleeper::Hold(hold) => {
                let hold = &self.holds[&hold];
                hold.tended_in != self.round && hold.seats.iter().any(|seat| suits(&seat.shape))
            }
        }
    }
}
