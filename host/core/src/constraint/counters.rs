//! How many tagged tasks run in each domain, a domain being the nodes that share a value of the
//! scope. Only what some constraint asks about is counted.

use std::cell::RefCell;
use std::ops::Index;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use heddle_grammar::Comparison;
use rustc_hash::FxHashMap;
use slab::Slab;
use smallvec::SmallVec;

use super::MAX_IDLE;
use crate::Scheduler;
use crate::cluster::Attributes;
use crate::ids::{CounterId, JobId, KeyId, NodeId, PartitionId, TaskId, ValueId};
use crate::tally::{Cell, Column, When};
use crate::work::{Seat, Shape};

/// Whose tasks a counter counts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Jobs {
    All,
    One(JobId),
    Named(Arc<str>),
    Tagged(Arc<str>),
}

type CounterIds = SmallVec<[CounterId; 4]>;

/// A test of the count at some time.
type Threshold = (Comparison, u32, When);

fn accepts((comparison, bound, when): Threshold, count: Cell) -> bool {
    comparison.accepts(count.at(when).cmp(&bound.into()))
}

pub(crate) struct Counter {
    jobs: Jobs,
    tag: String,
    pub(crate) scope: KeyId,
    /// With those on nodes that lack the scope.
    pub(crate) total: Cell,
    /// The counted tasks that run on loans, by lender.
    pub(crate) lent: FxHashMap<PartitionId, i64>,
    counts: FxHashMap<ValueId, Cell>,
    bitmaps: Vec<(Threshold, FixedBitSet)>,
    users: u32,
}

impl Counter {
    pub(crate) fn is_of_one_job(&self) -> bool {
        matches!(self.jobs, Jobs::One(_))
    }
    pub(super) fn count(&self, domain: ValueId, when: When) -> i64 {
        self.counts.get(&domain).map_or(0, |cell| cell.at(when))
    }

    pub(super) fn domains(&self) -> impl Iterator<Item = (ValueId, Cell)> {
        self.counts.iter().map(|(domain, cell)| (*domain, *cell))
    }

    pub(super) fn bitmap(&self, threshold: Threshold) -> &FixedBitSet {
        let found = self.bitmaps.iter().find(|(other, _)| *other == threshold);
        &found.expect("the bitmap is made before it is used").1
    }

    fn add(&mut self, seat: &Seat, column: Column, sign: i64, attributes: &Attributes) {
        self.total.add(column, sign);
        if seat.is_loan() && column == Column::Running {
            *self.lent.entry(seat.partition).or_default() += sign;
        }
        let Some(domain) = attributes.value(seat.node, self.scope) else { return };
        let cell = self.counts.entry(domain).or_default();
        let before = *cell;
        cell.add(column, sign);
        for (threshold, nodes) in &mut self.bitmaps {
            let passes = accepts(*threshold, *cell);
            if passes != accepts(*threshold, before) {
                attributes.with_value(self.scope, domain).paint(nodes, passes);
            }
        }
        if *cell == Cell::default() {
            self.counts.remove(&domain);
        }
    }
}

#[derive(Default)]
pub(crate) struct Counters {
    counters: Slab<Counter>,
    by_tag: FxHashMap<String, FxHashMap<Jobs, SmallVec<[CounterId; 2]>>>,
    idle: usize,
    /// One placement asks several times which counters count its task's job and group.
    last_lookup: RefCell<Option<((JobId, u32), CounterIds)>>,
}

impl Index<CounterId> for Counters {
    type Output = Counter;

    fn index(&self, id: CounterId) -> &Counter {
        &self.counters[id]
    }
}

impl Counters {
    pub(super) fn add_bitmap(
        &mut self,
        id: CounterId,
        threshold: Threshold,
        attributes: &Attributes,
    ) {
        let counter = &mut self.counters[id];
        if counter.bitmaps.iter().all(|(other, _)| *other != threshold) {
            let mut nodes = attributes.no_nodes();
            attributes
                .with_key(counter.scope)
                .paint(&mut nodes, accepts(threshold, Cell::default()));
            for (domain, cell) in counter.domains() {
                let passes = accepts(threshold, cell);
                attributes.with_value(counter.scope, domain).paint(&mut nodes, passes);
            }
            counter.bitmaps.push((threshold, nodes));
        }
    }

    pub(super) fn patch(&mut self, node: NodeId, attributes: &Attributes) {
        for (_, counter) in &mut self.counters {
            let count = attributes
                .value(node, counter.scope)
                .map(|it| counter.counts.get(&it).copied().unwrap_or_default());
            for (threshold, nodes) in &mut counter.bitmaps {
                nodes.grow(node.index() + 1);
                nodes.set(node.index(), count.is_some_and(|count| accepts(*threshold, count)));
            }
        }
    }

    /// A shared counter is costly to fill, so it outlives its last user.
    pub(super) fn release(&mut self, id: CounterId) {
        let counter = &mut self.counters[id];
        counter.users -= 1;
        match counter.jobs {
            _ if counter.users > 0 => {}
            Jobs::One(_) => self.remove(id),
            _ => self.idle += 1,
        }
        if self.idle > MAX_IDLE.max(self.counters.len() / 2) {
            let idle = self.counters.iter().filter(|(_, counter)| counter.users == 0);
            let idle: Vec<_> = idle.map(|(index, _)| CounterId::at(index)).collect();
            idle.into_iter().for_each(|id| self.remove(id));
            self.idle = 0;
        }
    }

    fn remove(&mut self, id: CounterId) {
        self.last_lookup.take();
        let Counter { jobs, tag, .. } = self.counters.remove(id.index());
        let Some(by_jobs) = self.by_tag.get_mut(&tag) else { return };
        let mut others = by_jobs.remove(&jobs).unwrap_or_default();
        others.retain(|other| *other != id);
        if !others.is_empty() {
            by_jobs.insert(jobs, others);
        } else if by_jobs.is_empty() {
            self.by_tag.remove(&tag);
        }
    }
}

impl Scheduler {
    pub(super) fn acquire_counter(&mut self, jobs: Jobs, tag: &str, scope: KeyId) -> CounterId {
        let Counters { counters, by_tag, idle, last_lookup } = &mut self.counters;
        last_lookup.take();
        let siblings = by_tag.entry(tag.to_owned()).or_default().entry(jobs.clone()).or_default();
        if let Some(&id) = siblings.iter().find(|id| counters[**id].scope == scope) {
            *idle -= usize::from(counters[id].users == 0);
            counters[id].users += 1;
            return id;
        }
        let (total, lent, counts, bitmaps) = Default::default();
        let counter =
            Counter { jobs, tag: tag.to_owned(), scope, total, lent, counts, bitmaps, users: 1 };
        let id = CounterId::at(counters.insert(counter));
        siblings.push(id);

        let runs: Vec<_> = match &counters[id].jobs {
            // The job is being submitted, so nothing of it runs.
            Jobs::One(_) => return id,
            Jobs::Named(name) => {
                self.job_ids.get(name).iter().flat_map(|job| self.jobs[job].runs()).collect()
            }
            Jobs::All | Jobs::Tagged(_) => self.runs.iter().map(|(_, run)| run.id).collect(),
        };
        let running = runs.iter().map(|run| &self.runs[*run]);
        let running =
            running.flat_map(|run| run.columns().iter().map(|column| (&run.seat, *column)));
        let held =
            self.holds.values().flat_map(|hold| &*hold.seats).map(|seat| (seat, Column::Held));
        for (seat, column) in running.chain(held) {
            if self.counters_of(seat).contains(&id) {
                self.counters.counters[id].add(seat, column, 1, &self.attributes);
            }
        }
        id
    }

    /// The counters that count the task in `seat`.
    pub(crate) fn counters_of(&self, seat: &Seat) -> CounterIds {
        self.counters_of_task(seat.task, &seat.shape)
    }

    pub(crate) fn counters_of_task(&self, task: TaskId, shape: &Shape) -> CounterIds {
        let mut last = self.counters.last_lookup.borrow_mut();
        if let Some((_, found)) =
            last.as_ref().filter(|(group, _)| *group == (task.job, task.group))
        {
            return found.clone();
        }
        let mut found = CounterIds::new();
        for by_jobs in shape.needs.tags.iter().filter_map(|tag| self.counters.by_tag.get(tag)) {
            let selectors = self.jobs[&task.job].selectors.iter();
            found.extend(selectors.filter_map(|jobs| by_jobs.get(jobs)).flatten().copied());
        }
        *last = Some(((task.job, task.group), found.clone()));
        found
    }

    pub(crate) fn count(&mut self, seat: &Seat, column: Column, sign: i64) {
        for id in self.counters_of(seat) {
            self.counters.counters[id].add(seat, column, sign, &self.attributes);
        }
    }
}
