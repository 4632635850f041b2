//! Turns changes into wake-ups. Waking a sleeper in vain costs only time, so each test here errs that way.

use std::collections::{BTreeMap, BTreeSet};

use super::Backlog;
use super::reservations::Site;
use super::sleepers::{RoomTopic, Sleeper, Topic};
use crate::bitmap::NodeStack;
use crate::change::{Change, Changes, Footprint};
use crate::ids::{AccountId, CounterId, JobId, NodeId, PartitionId, ResourceId, Seniority};
use crate::ledger::{Column, Ledger, When};
use crate::plan::Reach;
use crate::work::Shape;
use crate::world::World;

/// Freed room for which no more classes than this wait wakes them all.
const FEW_CLASSES: usize = 2;

/// What has happened and has not yet woken anyone. Many changes to one thing then cost one look.
#[derive(Default)]
pub(super) struct News {
    freed_nodes: NodeStack,
    /// Freed nodes whose room has yet to be offered to holds.
    nodes_for_holds: NodeStack,
    /// And to classes. Those wait for the holds, which take most of it.
    nodes_for_classes: NodeStack,
    fallen_accounts: BTreeSet<AccountId>,
    fallen_counters: BTreeSet<CounterId>,
    rebalanced: BTreeSet<PartitionId>,
    /// Where a reservation has ended, with the last seniority to which the room has been offered.
    pub(super) unreserved: BTreeMap<Site, Seniority>,
    all_holds_in_doubt: bool,
}

impl Backlog {
    /// Follows one change. What it returns are the changes that this has led to in turn.
    pub(crate) fn observe(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        change: &Change,
    ) -> Changes {
        match change {
            Change::RoomTaken(footprint) => {
                self.wake_for_risen(&footprint.counters);
                self.displacers.observe_taken(footprint);
                self.observe_use(world, ledger, footprint);
                // Room that is held for a loan can make a resource short, and so give a claim.
                if !ledger.node(footprint.node).holds.is_empty() {
                    self.observe_rights(world, footprint.partition);
                }
            }
            Change::RoomFreed(footprint) => {
                self.observe_freed(ledger, footprint);
                self.observe_use(world, ledger, footprint);
            }
            Change::Occupied(node, counters) => {
                self.wake_for_risen(counters);
                self.observe_rights(world, world.node(*node).partition);
            }
            Change::Vacated(node, counters) => {
                self.news.fallen_counters.extend(counters);
                self.news.freed_nodes.push(*node);
                self.news.unreserved.insert(Site::Node(*node), Seniority::FIRST);
                self.displacers.observe(*node);
                self.observe_rights(world, world.node(*node).partition);
            }
            Change::NodesChanged => self.sleepers.wake_all(),
            Change::PastUseFaded => self.reorder_all(world, ledger),

            Change::JobSlotFreed(queue) => self.sleepers.wake_topic(Topic::JobSlot(*queue)),
            Change::JobReordered(order) => return self.reorder_job(world, ledger, *order),

            Change::HoldEnded(hold) => {
                self.sleepers.forget(Sleeper::Hold(*hold));
                self.sleepers.wake_topic(Topic::HoldEnded);
            }
            Change::HoldInDoubt(hold) => self.sleepers.wake(Sleeper::Hold(*hold)),
            Change::AllHoldsInDoubt => self.news.all_holds_in_doubt = true,
            Change::ProtectionEnded => self.sleepers.wake_topic(Topic::ProtectionEnded),

            Change::NodeUnreserved(node) | Change::TenancyChanged(node) => {
                self.news.freed_nodes.push(*node);
                self.news.unreserved.insert(Site::Node(*node), Seniority::FIRST);
                self.displacers.observe(*node);
            }
            Change::AccountUnreserved(account) => {
                self.news.fallen_accounts.insert(*account);
                self.news.unreserved.insert(Site::Account(*account), Seniority::FIRST);
            }
            Change::BlockerEnded(node, account) => {
                self.news.unreserved.insert(Site::Node(*node), Seniority::FIRST);
                for id in ledger
                    .accounts()
                    .chain(*account)
                    .filter(|id| !ledger.accounts()[*id].limit.is_empty())
                {
                    self.news.unreserved.insert(Site::Account(id), Seniority::FIRST);
                }
            }
            Change::ReservationInDoubt(class) => self.sleepers.wake(Sleeper::Class(*class)),

            Change::NewGrants(borrower) => self.sleepers.wake_topic(Topic::NewGrants(*borrower)),
            Change::Reweighed(borrower) => {
                // Its classes may now stand elsewhere among the borrowers.
                self.sleepers.wake_topic(Topic::NewGrants(*borrower));
                self.line_up_borrowers_again(world, ledger, *borrower);
                if let Some(account) = ledger.accounts().of_borrower(*borrower) {
                    self.reorder_queue(world, ledger, account);
                }
            }
            Change::GangShrank(job) => {
                self.displacers.observe_gang(*job);
                self.wake_newcomers(ledger, *job);
            }
            Change::GrantRoom(lender) => self.sleepers.wake_topic(Topic::GrantRoom(*lender)),
            Change::Admitted(workload) => self.sleepers.wake_topic(Topic::Admission(*workload)),

            // A change of trust is followed by `NodesChanged`, and the others are the backlog's own.
            Change::Decided(_)
            | Change::TrustShown(..)
            | Change::DemandChanged(_)
            | Change::ClassClosed(_) => {}
        }
        Changes::default()
    }

    /// The tasks that would join a gang must keep to its domain, which may be wider now.
    fn wake_newcomers(&mut self, ledger: &Ledger, job: JobId) {
        if !ledger.job(job).groups[0].shape.needs.within.is_empty() {
            for arrival in self.arrivals_of(job).to_vec() {
                self.sleepers.wake(Sleeper::Class(self.arrivals[arrival].class));
            }
        }
    }

    fn wake_for_risen(&mut self, counters: &[CounterId]) {
        for &counter in counters {
            self.sleepers.wake_topic(Topic::CountRose(counter));
        }
    }

    fn observe_freed(&mut self, ledger: &Ledger, footprint: &Footprint) {
        self.news.freed_nodes.push(footprint.node);
        self.news.fallen_counters.extend(&footprint.counters);
        for id in ledger.accounts().chain(footprint.account) {
            let account = &ledger.accounts()[id];
            if !account.limit.is_empty() || !account.guarantee.is_empty() {
                self.news.fallen_accounts.insert(id);
            }
        }
        if footprint.loan_accounts.is_some() {
            self.sleepers.wake_topic(Topic::GrantRoom(footprint.partition));
        }
        if footprint.is_pinned {
            self.sleepers.wake_topic(Topic::PinEnded(footprint.partition));
        }
        self.displacers.observe(footprint.node);
    }

    /// For a rise or a fall in what a queue uses.
    fn observe_use(&mut self, world: &World, ledger: &Ledger, footprint: &Footprint) {
        for &hold in &footprint.holds {
            self.sleepers.wake(Sleeper::Hold(hold));
        }
        if let Some(accounts) = footprint.loan_accounts {
            for account in accounts.both() {
                self.reorder_queue(world, ledger, account);
            }
            return;
        }
        self.reorder_queue(world, ledger, footprint.account);
        self.observe_rights(world, footprint.partition);
    }

    /// Who may evict whom depends on what queues use, and on which resources a node is short of.
    fn observe_rights(&mut self, world: &World, partition: PartitionId) {
        if world.can_preempt() {
            self.news.rebalanced.insert(partition);
        }
    }

    /// Wakes those for whom a count has fallen, or the balance between queues has changed.
    pub(super) fn wake_for_shifts(&mut self) {
        while let Some(counter) = self.news.fallen_counters.pop_first() {
            self.sleepers.wake_topic(Topic::CountFell(counter));
        }
        while let Some(partition) = self.news.rebalanced.pop_first() {
            self.sleepers.wake_topic(Topic::Balance(partition));
        }
    }

    /// Wakes those for whom room has been freed, and the holds that may have lost theirs.
    pub(super) fn wake_for_room(&mut self, world: &World, ledger: &Ledger) {
        if std::mem::take(&mut self.news.all_holds_in_doubt) {
            for &hold in ledger.holds().keys() {
                self.sleepers.wake(Sleeper::Hold(hold));
            }
        }
        while let Some(node) = self.news.freed_nodes.pop() {
            for &hold in &ledger.node(node).holds {
                self.sleepers.wake(Sleeper::Hold(hold));
            }
            self.sleepers.wake_topic(Topic::Node(node));
            self.news.nodes_for_holds.push(node);
            self.news.nodes_for_classes.push(node);
        }
        while let Some(id) = self.news.fallen_accounts.pop_first() {
            let account = &ledger.accounts()[id];
            let used = |resource| account.home.get(resource).at(When::Settled);
            for (resource, limit) in account.limit.iter() {
                self.sleepers.wake_up_to(Topic::Limit(id, resource), limit - used(resource));
            }
            for (resource, guarantee) in account.guarantee.iter() {
                self.sleepers
                    .wake_up_to(Topic::Guarantee(id, resource), guarantee - used(resource));
            }
        }
        if !self.sleepers.has_woken_hold() {
            self.wake_next_hold(world, ledger);
        }
        while !self.sleepers.has_woken_hold()
            && let Some(node) = self.news.nodes_for_classes.pop()
        {
            self.wake_for_node(world, ledger, node);
        }
    }

    fn wake_for_node(&mut self, world: &World, ledger: &Ledger, node: NodeId) {
        self.sleepers.wake_for_totals(world, ledger, node);

        let partition = world.node(node).partition;
        self.sleepers.wake_topic(Topic::AnyNode(partition));
        let dormant_topics = self.sleepers.room_topics(partition).filter(|topic| topic.is_dormant);
        let is_crowded = dormant_topics
            .flat_map(|topic| self.watchers(world, ledger, node, topic))
            .nth(FEW_CLASSES)
            .is_some();
        let is_offered = is_crowded && self.offers.offer(node, partition, self.classes.len());
        let mut helped = Vec::new();
        for topic in self.sleepers.room_topics(partition) {
            if topic.is_dormant && is_offered {
                break;
            }
            if topic.reach != Reach::Elsewhere {
                helped
                    .extend(self.helped_by(world, ledger, node, topic).map(|it| (it, topic.reach)));
            }
        }
        for (sleeper, reach) in helped {
            match sleeper {
                // One that waits for its turn to borrow must not lose that.
                Sleeper::Class(class)
                    if self.classes[class].in_line.is_none() || self.sleepers.is_nudged(class) =>
                {
                    self.sleepers.nudge(class, node, reach)
                }
                _ => self.sleepers.wake(sleeper),
            }
        }
    }

    /// Wakes one hold that could start on freed room. Many wait for the same kind of room, and it is
    /// soon gone, so they are not all woken at once. The largest goes first, which spares the most victims.
    fn wake_next_hold(&mut self, world: &World, ledger: &Ledger) {
        while let Some(node) = self.news.nodes_for_holds.pop() {
            let topics = self.sleepers.room_topics(world.node(node).partition);
            let of_holds = topics.take_while(|topic| topic.reach == Reach::Elsewhere);
            let helped =
                of_holds.flat_map(|topic| self.helped_by(world, ledger, node, topic)).next();
            if let Some(hold) = helped {
                self.news.nodes_for_holds.push(node);
                self.sleepers.wake(hold);
                return;
            }
        }
    }

    /// Those for whom the node passes the one clause, and has the one resource, that they watch.
    fn watchers(
        &self,
        world: &World,
        ledger: &Ledger,
        node: NodeId,
        topic: RoomTopic,
    ) -> impl Iterator<Item = Sleeper> {
        let is_watched = world.node(node).capacity.find(topic.resource).is_some()
            && topic
                .selection
                .is_none_or(|selection| world.selections().nodes(selection).contains(node));
        let room =
            is_watched.then(|| room_within(world, ledger, node, topic.resource, topic.reach));
        room.into_iter().flat_map(move |room| self.sleepers.down_from(Topic::Room(topic), room))
    }

    fn helped_by(
        &self,
        world: &World,
        ledger: &Ledger,
        node: NodeId,
        topic: RoomTopic,
    ) -> impl Iterator<Item = Sleeper> {
        let watchers = self.watchers(world, ledger, node, topic);
        watchers.filter(move |sleeper| self.might_help(world, ledger, *sleeper, node, topic.reach))
    }

    pub(super) fn might_help(
        &self,
        world: &World,
        ledger: &Ledger,
        sleeper: Sleeper,
        node: NodeId,
        reach: Reach,
    ) -> bool {
        let has_room =
            |(resource, units)| units <= room_within(world, ledger, node, resource, reach);
        let deadline = world.node(node).deadline;
        let might_take = |shape: &Shape| {
            shape.request().iter().all(has_room)
                && shape.selects(world, node)
                && deadline.is_none_or(|deadline| shape.needs.ends_by(world.now(), deadline))
        };
        match sleeper {
            Sleeper::Class(class) => self.classes[class].shapes().any(might_take),
            Sleeper::Hold(hold) => {
                !self.tended.contains(&hold)
                    && ledger
                        .hold(hold)
                        .allocations
                        .iter()
                        .any(|allocation| might_take(&allocation.shape))
            }
        }
    }
}

/// The most of one resource that a task with this reach could come by on a node.
pub(super) fn room_within(
    world: &World,
    ledger: &Ledger,
    id: NodeId,
    resource: ResourceId,
    reach: Reach,
) -> i64 {
    let node = ledger.node(id);
    match reach {
        Reach::Elsewhere | Reach::Free => node.room.largest_fit(resource, When::Throughout),
        Reach::Reclaim => {
            let staying = if ledger.partition(world.node(id).partition).lends_to_gangs() {
                ledger
                    .reclaimable(id)
                    .iter()
                    .map(|run| run.allocation.request().get(resource))
                    .sum()
            } else {
                node.lent.get(resource).at(When::Settled)
            };
            // An owner takes room that is held for a loan too.
            let lent = staying + node.lent.get(resource).column(Column::Held);
            if lent == 0 {
                node.room.largest_fit(resource, When::Later)
            } else {
                node.room.free(resource, When::Later) + lent
            }
        }
        Reach::Preempt(preemptor) => preemptor.clearable(ledger, id, resource),
    }
}
