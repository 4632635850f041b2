//! Room that is held for a unit while its victims leave.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::tally::Direction;
use super::{Allocation, Beaten, Column, Ledger};
use crate::amounts::ResourceSet;
use crate::api::Time;
use crate::ids::{CounterId, HoldId, NodeId, QueueId, Seniority, TaskId, ValueId};
use crate::work::Unit;
use crate::world::World;

pub(crate) struct Hold {
    /// In an order in which they can start.
    pub(crate) allocations: Arc<[Allocation]>,
    /// When its tasks became pending.
    pub(crate) since: Time,
    /// Each set of resources for the lack of which it has chosen a victim.
    pub(crate) shortages: Vec<ResourceSet>,
    /// Whether the driver has been told to stop some victim for it.
    pub(crate) has_evicted: bool,
    /// Whether that is so for it, or was for a hold that it has replaced.
    pub(crate) has_cost_work: bool,
    /// Whom it has evicted so far.
    pub(crate) beaten: Beaten,
    /// The count of inputs when it was planned.
    pub(crate) planned_at: u64,
}

impl Hold {
    /// The task that its victims are told of.
    pub(crate) fn first_task(&self) -> TaskId {
        self.allocations[0].task
    }

    /// Whether it displaces other borrowers, and does not evict at home.
    pub(crate) fn has_loans(&self) -> bool {
        self.allocations.iter().any(Allocation::is_loan)
    }

    fn place_in_queue(&self) -> (QueueId, i32) {
        let needs = &self.allocations[0].shape.needs;
        (needs.queue, needs.priority)
    }

    pub(crate) fn unit(&self) -> Unit {
        let mut members: SmallVec<[_; 1]> =
            self.allocations.iter().map(Allocation::member).collect();
        members.sort_by_key(|member| member.task);
        Unit { members, since: self.since, seniority: Seniority::NONE }
    }
}

#[derive(Default)]
pub(super) struct Holds {
    pub(super) all: BTreeMap<HoldId, Hold>,
    /// The holds with a `count` that reads a counter in one domain, or under `None`, in all.
    pub(super) by_count: FxHashMap<(CounterId, Option<ValueId>), BTreeSet<HoldId>>,
    /// With each hold's queue and priority.
    pub(super) by_priority: BTreeSet<((QueueId, i32), Reverse<HoldId>)>,
    last_id: u64,
}

impl Holds {
    pub(super) fn new_id(&mut self) -> HoldId {
        self.last_id += 1;
        HoldId(self.last_id)
    }
}

impl Ledger {
    /// Every hold, the oldest first.
    pub(crate) fn holds(&self) -> &BTreeMap<HoldId, Hold> {
        &self.holds.all
    }

    pub(crate) fn hold(&self, id: HoldId) -> &Hold {
        &self.holds.all[&id]
    }

    pub(crate) fn some_hold_has_counts(&self) -> bool {
        !self.holds.by_count.is_empty()
    }

    /// The holds with a `count` that sees the task of `allocation`, the oldest first.
    pub(crate) fn holds_counting(&self, world: &World, allocation: &Allocation) -> Vec<HoldId> {
        if !self.some_hold_has_counts() {
            return Vec::new();
        }
        let counters = self.counters_of(allocation.task, &allocation.shape);
        self.holds_reading(world, &counters, allocation.node)
    }

    pub(super) fn holds_reading(
        &self,
        world: &World,
        counters: &[CounterId],
        node: NodeId,
    ) -> Vec<HoldId> {
        let mut holds = Vec::new();
        if !self.some_hold_has_counts() {
            return holds;
        }
        for &counter in counters {
            let domain = world.attributes().value(node, self.counter(counter).scope);
            for key in [(counter, None), (counter, domain)] {
                holds.extend(self.holds.by_count.get(&key).into_iter().flatten());
            }
        }
        holds.sort_unstable();
        holds.dedup();
        holds
    }

    /// The holds of a queue whose priority is below `priority`: the lowest first, and then the youngest.
    pub(crate) fn holds_below(
        &self,
        queue: QueueId,
        priority: i32,
    ) -> impl Iterator<Item = HoldId> {
        let first_with = |priority| ((queue, priority), Reverse(HoldId(u64::MAX)));
        let below = self.holds.by_priority.range(first_with(i32::MIN)..first_with(priority));
        below.map(|(_, Reverse(id))| *id)
    }

    pub(crate) fn note_eviction_for(&mut self, id: HoldId) {
        let hold = self.holds.all.get_mut(&id).expect("the hold evicts");
        hold.has_evicted = true;
        hold.has_cost_work = true;
    }

    /// For a hold that replaces one for which work has been stopped.
    pub(crate) fn note_inherited_cost(&mut self, id: HoldId) {
        self.holds.all.get_mut(&id).expect("the hold has just been made").has_cost_work = true;
    }

    pub(super) fn insert_hold(&mut self, world: &World, id: HoldId, hold: Hold) {
        for allocation in &*hold.allocations {
            self.books.book(world, &self.jobs, allocation, Column::Held, Direction::In);
            self.books.nodes[allocation.node].holds.push(id);
            if allocation.is_loan() {
                self.books.partitions[allocation.partition].loan_holds.insert(id);
            }
        }
        self.holds.by_priority.insert((hold.place_in_queue(), Reverse(id)));
        self.list_under_counts(world, id, &hold.allocations, Direction::In);
        self.jobs[hold.allocations[0].task.job].holds.insert(id);
        self.holds.all.insert(id, hold);
    }

    pub(super) fn remove_hold(&mut self, world: &World, id: HoldId) -> Hold {
        let hold = self.holds.all.remove(&id).expect("a hold is removed once");
        for allocation in &*hold.allocations {
            self.books.book(world, &self.jobs, allocation, Column::Held, Direction::Out);
            self.books.nodes[allocation.node].holds.retain(|other| *other != id);
            self.books.partitions[allocation.partition].loan_holds.remove(&id);
        }
        self.holds.by_priority.remove(&(hold.place_in_queue(), Reverse(id)));
        self.list_under_counts(world, id, &hold.allocations, Direction::Out);
        self.jobs[hold.allocations[0].task.job].holds.remove(&id);
        hold
    }

    pub(super) fn list_under_counts(
        &mut self,
        world: &World,
        id: HoldId,
        allocations: &[Allocation],
        direction: Direction,
    ) {
        for allocation in allocations {
            for count in &allocation.shape.counts {
                let mut domain = None;
                if !count.sees_all_domains() {
                    domain = world
                        .attributes()
                        .value(allocation.node, self.counter(count.counter).scope);
                }
                let holds = self.holds.by_count.entry((count.counter, domain)).or_default();
                match direction {
                    Direction::In => holds.insert(id),
                    Direction::Out => holds.remove(&id),
                };
                if holds.is_empty() {
                    self.holds.by_count.remove(&(count.counter, domain));
                }
            }
        }
    }
}
