//! How many tagged tasks run in each domain, a domain being the nodes that share a value of the
//! scope. Only what some constraint asks about is counted.

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::ops::Index;
use std::sync::Arc;

use heddle_grammar::{Comparison, Expr};
use rustc_hash::{FxHashMap, FxHashSet};
use slab::Slab;
use smallvec::SmallVec;

use super::{FixedSets, MAX_IDLE};
use crate::Scheduler;
use crate::cluster::{Attributes, NodeSet};
use crate::ids::{CounterId, JobId, KeyId, NodeId, PartitionId, SetId, TaskId, ValueId};
use crate::tally::{Cell, Column, When};
use crate::work::{Occupant, Seat, Shape};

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
    /// For a skew: the only nodes that count.
    among: Option<SetId>,
    /// How many domains those have. It is found again after a node has changed.
    breadth: OnceCell<usize>,
    /// With those on nodes that lack the scope.
    pub(crate) total: Cell,
    /// The counted tasks that run on loans, by lender.
    pub(crate) lent: FxHashMap<PartitionId, i64>,
    counts: FxHashMap<ValueId, Cell>,
    bitmaps: Vec<(Threshold, NodeSet)>,
    users: u32,
    /// The classes that test it.
    waiting: i32,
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

    /// The nodes that pass, from the bitmap if one is kept.
    pub(super) fn bitmap(&self, threshold: Threshold, attributes: &Attributes) -> Cow<'_, NodeSet> {
        if let Some((_, nodes)) = self.bitmaps.iter().find(|(other, _)| *other == threshold) {
            return Cow::Borrowed(nodes);
        }
        let mut nodes = NodeSet::default();
        attributes.with_key(self.scope).paint(&mut nodes, accepts(threshold, Cell::default()));
        for (domain, cell) in self.domains() {
            attributes.with_value(self.scope, domain).paint(&mut nodes, accepts(threshold, cell));
        }
        Cow::Owned(nodes)
    }

    /// The lowest count of any domain, or zero if there are fewer than `least` domains.
    pub(super) fn lowest(
        &self,
        least: u32,
        when: When,
        attributes: &Attributes,
        fixed: &FixedSets,
    ) -> i64 {
        let breadth = *self.breadth.get_or_init(|| {
            let nodes = self.among.iter().flat_map(|set| fixed.nodes(*set).iter());
            let domains = nodes.filter_map(|node| attributes.value(node, self.scope));
            FxHashSet::from_iter(domains).len()
        });
        if self.counts.len() < breadth || breadth < least as usize {
            return 0;
        }
        self.counts.values().map(|count| count.at(when)).min().unwrap_or(0)
    }

    /// `lender` is set for a loan.
    fn add(
        &mut self,
        (node, lender): (NodeId, Option<PartitionId>),
        column: Column,
        sign: i64,
        attributes: &Attributes,
        fixed: &FixedSets,
    ) {
        if self.among.is_some_and(|set| !fixed.nodes(set).contains(node)) {
            return;
        }
        self.total.add(column, sign);
        if let Some(lender) = lender.filter(|_| column == Column::Running) {
            *self.lent.entry(lender).or_default() += sign;
        }
        let Some(domain) = attributes.value(node, self.scope) else { return };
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
        if let Cow::Owned(nodes) = counter.bitmap(threshold, attributes) {
            counter.bitmaps.push((threshold, nodes));
        }
    }

    /// Counts a class that begins (1) or ceases (-1) to wait. A bitmap for each job that merely runs
    /// would take more memory than all else.
    pub(super) fn count_waiting(&mut self, id: CounterId, sign: i32) {
        let counter = &mut self.counters[id];
        counter.waiting += sign;
        if counter.waiting == 0 && counter.is_of_one_job() {
            counter.bitmaps = Vec::new();
        }
    }

    pub(super) fn patch(&mut self, node: NodeId, attributes: &Attributes) {
        for (_, counter) in &mut self.counters {
            counter.breadth.take();
            let count = attributes
                .value(node, counter.scope)
                .map(|it| counter.counts.get(&it).copied().unwrap_or_default());
            for (threshold, nodes) in &mut counter.bitmaps {
                nodes.set(node, count.is_some_and(|count| accepts(*threshold, count)));
            }
        }
    }

    /// A shared counter is costly to fill, so it outlives its last user.
    pub(super) fn release(&mut self, id: CounterId, fixed: &mut FixedSets) {
        let counter = &mut self.counters[id];
        counter.users -= 1;
        match counter.jobs {
            _ if counter.users > 0 => {}
            Jobs::One(_) => self.remove(id, fixed),
            _ => self.idle += 1,
        }
        if self.idle > MAX_IDLE.max(self.counters.len() / 2) {
            let idle = self.counters.iter().filter(|(_, counter)| counter.users == 0);
            let idle: Vec<_> = idle.map(|(index, _)| CounterId::at(index)).collect();
            idle.into_iter().for_each(|id| self.remove(id, fixed));
            self.idle = 0;
        }
    }

    fn remove(&mut self, id: CounterId, fixed: &mut FixedSets) {
        self.last_lookup.take();
        let Counter { jobs, tag, among, .. } = self.counters.remove(id.index());
        among.into_iter().for_each(|set| fixed.release(set));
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
    pub(super) fn acquire_counter(
        &mut self,
        jobs: Jobs,
        tag: &str,
        scope: KeyId,
        among: Option<&Expr>,
    ) -> CounterId {
        let among = among.map(|expr| self.fixed.acquire(expr, &self.attributes));
        let Counters { counters, by_tag, idle, last_lookup } = &mut self.counters;
        last_lookup.take();
        let siblings = by_tag.entry(tag.to_owned()).or_default().entry(jobs.clone()).or_default();
        if let Some(&id) = siblings
            .iter()
            .find(|id| (counters[**id].scope, counters[**id].among) == (scope, among))
        {
            among.into_iter().for_each(|set| self.fixed.release(set));
            *idle -= usize::from(counters[id].users == 0);
            counters[id].users += 1;
            return id;
        }
        let (breadth, total, lent, counts, bitmaps) = Default::default();
        let counter = Counter {
            jobs,
            tag: tag.to_owned(),
            scope,
            among,
            breadth,
            total,
            lent,
            counts,
            bitmaps,
            users: 1,
            waiting: 0,
        };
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
                self.counters.counters[id].add(
                    seat.site(),
                    column,
                    1,
                    &self.attributes,
                    &self.fixed,
                );
            }
        }
        let counter = &mut self.counters.counters[id];
        if counter.jobs == Jobs::All {
            for Occupant { node, .. } in self.occupants.values().filter(|it| it.tags.contains(tag))
            {
                counter.add((*node, None), Column::Running, 1, &self.attributes, &self.fixed);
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
            self.counters.counters[id].add(
                seat.site(),
                column,
                sign,
                &self.attributes,
                &self.fixed,
            );
        }
    }

    /// Returns the counters that it has changed. An occupant has no job, so only `all/` sees it.
    pub(crate) fn count_occupant(&mut self, occupant: &Occupant, sign: i64) -> CounterIds {
        let by_jobs = occupant.tags.iter().filter_map(|tag| self.counters.by_tag.get(tag));
        let ids: CounterIds =
            by_jobs.filter_map(|it| it.get(&Jobs::All)).flatten().copied().collect();
        for id in &ids {
            let (counter, site) = (&mut self.counters.counters[*id], (occupant.node, None));
            counter.add(site, Column::Running, sign, &self.attributes, &self.fixed);
        }
        ids
    }
}
