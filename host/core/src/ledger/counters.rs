//! How many tagged tasks run in each domain. A domain is the nodes that share a value of the scope,
//! such as one rack. Only what some constraint asks about is counted.

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::ops::Index;

use heddle_grammar::Comparison;
use rustc_hash::{FxHashMap, FxHashSet};
use slab::Slab;
use smallvec::SmallVec;

use super::Allocation;
use super::jobs::Jobs;
use super::tally::{Column, Columns, Direction, When};
use crate::bitmap::NodeSet;
use crate::change::CounterIds;
use crate::effort;
use crate::ids::{CounterId, JobId, KeyId, NodeId, PartitionId, SelectionId, TaskId, ValueId};
use crate::work::{JobSelector, Shape};
use crate::world::{Attributes, Selections, World};

/// Counters that nothing uses are kept for the next job, until there are this many.
const MAX_IDLE: usize = 512;

/// A counter keeps so many bitmaps, besides those for the conditions that wait on it.
const SPARE_BITMAPS: usize = 8;

/// A test of the count at some time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Threshold {
    pub(super) comparison: Comparison,
    pub(super) bound: u32,
    pub(super) when: When,
    /// What is subtracted from the count: for a skew, the lowest of any domain.
    pub(super) floor: Option<i64>,
}

impl Threshold {
    pub(super) fn accepts(self, count: Columns) -> bool {
        let count = count.at(self.when) - self.floor.unwrap_or(0);
        self.comparison.accepts(count.cmp(&self.bound.into()))
    }

    /// Whether both are of the same skew, perhaps before and after the lowest count has moved.
    fn is_same_skew(self, other: Self) -> bool {
        self.floor.is_some()
            && other.floor.is_some()
            && Self { floor: other.floor, ..self } == other
    }
}

/// The lowest count of the domains in which something is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Least {
    pub(super) when: When,
    count: i64,
    /// How many domains have it.
    domains: usize,
}

impl Least {
    /// Follows a change in one domain. Returns false if the lowest count is not known any more.
    fn follow(&mut self, before: Columns, after: Columns) -> bool {
        if before != Columns::default() && before.at(self.when) == self.count {
            self.domains -= 1;
        }
        if after != Columns::default() {
            self.include(after);
        }
        self.domains > 0
    }

    fn include(&mut self, domain: Columns) {
        let count = domain.at(self.when);
        if count < self.count {
            self.count = count;
            self.domains = 1;
        } else if count == self.count {
            self.domains += 1;
        }
    }
}

pub(crate) struct Counter {
    pub(super) jobs: JobSelector,
    pub(super) tag: String,
    pub(crate) scope: KeyId,
    /// For a skew: the only nodes that count.
    pub(super) among: Option<SelectionId>,
    /// With the tasks on nodes that lack the scope.
    pub(crate) total: Columns,
    /// The counted tasks that run on loans, by lender.
    pub(super) lent: FxHashMap<PartitionId, i64>,
    /// Without the domains in which nothing is counted.
    pub(super) counts: FxHashMap<ValueId, Columns>,
    pub(super) bitmaps: Vec<(Threshold, NodeSet)>,
    /// How many domains the nodes of `among` have. It is found again after a node has changed.
    breadth: OnceCell<usize>,
    /// For each time that has been asked about.
    pub(super) least: RefCell<Vec<Least>>,
    pub(super) users: u32,
    /// Whether it stays for a while after its last user has gone.
    is_kept: bool,
    /// How many conditions of waiting classes read it.
    waiting: u32,
}

impl Counter {
    pub(crate) fn is_of_one_job(&self) -> bool {
        matches!(self.jobs, JobSelector::One(_))
    }

    pub(crate) fn counts_loans_from(&self, lender: PartitionId) -> bool {
        self.lent.get(&lender).is_some_and(|loans| *loans > 0)
    }

    pub(crate) fn count(&self, domain: ValueId, when: When) -> i64 {
        self.counts.get(&domain).map_or(0, |count| count.at(when))
    }

    /// The nodes that pass, from the bitmap if one is kept.
    pub(super) fn bitmap(&self, threshold: Threshold, world: &World) -> Cow<'_, NodeSet> {
        world.effort().spend(self.bitmaps.len() / 4);
        match self.bitmaps.iter().find(|(other, _)| *other == threshold) {
            Some((_, nodes)) => Cow::Borrowed(nodes),
            None => {
                world.effort().spend(effort::NEW_SET + effort::LOOK * self.counts.len());
                Cow::Owned(self.new_bitmap(threshold, world.attributes()))
            }
        }
    }

    pub(super) fn new_bitmap(&self, threshold: Threshold, attributes: &Attributes) -> NodeSet {
        let mut nodes = NodeSet::default();
        attributes.with_key(self.scope).set_in(&mut nodes, threshold.accepts(Columns::default()));
        for (domain, count) in &self.counts {
            attributes
                .with_value(self.scope, *domain)
                .set_in(&mut nodes, threshold.accepts(*count));
        }
        nodes
    }

    /// The lowest count of any domain, or zero if there are fewer than `min_domains`.
    pub(super) fn lowest(&self, world: &World, min_domains: u32, when: When) -> i64 {
        let breadth = *self.breadth.get_or_init(|| {
            world.effort().spend(world.node_slots().len());
            let nodes = self.among.iter().flat_map(|among| world.selections().nodes(*among).iter());
            let domains = nodes.filter_map(|node| world.attributes().value(node, self.scope));
            FxHashSet::from_iter(domains).len()
        });
        if self.counts.len() < breadth || breadth < min_domains as usize {
            return 0;
        }
        let mut known = self.least.borrow_mut();
        if let Some(least) = known.iter().find(|least| least.when == when) {
            return least.count;
        }
        world.effort().spend(self.counts.len());
        let Some(least) = self.find_least(when) else { return 0 };
        known.push(least);
        least.count
    }

    pub(super) fn find_least(&self, when: When) -> Option<Least> {
        let mut least = Least { when, count: i64::MAX, domains: 0 };
        for count in self.counts.values() {
            least.include(*count);
        }
        (least.domains > 0).then_some(least)
    }

    /// `lender` is set for a loan.
    pub(super) fn book(
        &mut self,
        world: &World,
        node: NodeId,
        lender: Option<PartitionId>,
        column: Column,
        direction: Direction,
    ) {
        if self.among.is_some_and(|among| !world.selections().nodes(among).contains(node)) {
            return;
        }
        self.total.book(column, 1, direction);
        if let Some(lender) = lender
            && column == Column::Running
        {
            *self.lent.entry(lender).or_default() += direction.signed(1);
        }
        let Some(domain) = world.attributes().value(node, self.scope) else { return };
        world.effort().spend(effort::SET + self.bitmaps.len());
        let count = self.counts.entry(domain).or_default();
        let before = *count;
        count.book(column, 1, direction);
        self.least.get_mut().retain_mut(|least| least.follow(before, *count));
        for (threshold, nodes) in &mut self.bitmaps {
            let passes = threshold.accepts(*count);
            if passes != threshold.accepts(before) {
                world.attributes().with_value(self.scope, domain).set_in(nodes, passes);
            }
        }
        if *count == Columns::default() {
            self.counts.remove(&domain);
        }
    }
}

/// Which counters count the tasks of one group.
struct Lookup {
    job: JobId,
    group: u32,
    counters: CounterIds,
}

#[derive(Default)]
pub(super) struct Counters {
    pub(super) all: Slab<Counter>,
    by_tag: FxHashMap<String, FxHashMap<JobSelector, SmallVec<[CounterId; 2]>>>,
    idle: usize,
    /// Those that have yet to count what was there before them.
    pub(super) unfilled: Vec<CounterId>,
    /// One placement asks the same several times.
    last_lookup: RefCell<Option<Lookup>>,
}

impl Index<CounterId> for Counters {
    type Output = Counter;

    fn index(&self, id: CounterId) -> &Counter {
        &self.all[id]
    }
}

impl Counters {
    /// The counters that count a task.
    #[inline]
    pub(super) fn of_task(&self, jobs: &Jobs, task: TaskId, shape: &Shape) -> CounterIds {
        if self.by_tag.is_empty() { CounterIds::new() } else { self.look_up(jobs, task, shape) }
    }

    fn look_up(&self, jobs: &Jobs, task: TaskId, shape: &Shape) -> CounterIds {
        let mut counters = CounterIds::new();
        let mut last = self.last_lookup.borrow_mut();
        if let Some(last) = &*last
            && (last.job, last.group) == (task.job, task.group)
        {
            return CounterIds::from_slice(&last.counters);
        }
        for by_jobs in shape.needs.tags.iter().filter_map(|tag| self.by_tag.get(tag)) {
            for ids in jobs[task.job].selectors.iter().filter_map(|jobs| by_jobs.get(jobs)) {
                counters.extend_from_slice(ids);
            }
        }
        *last = Some(Lookup { job: task.job, group: task.group, counters: counters.clone() });
        counters
    }

    /// An occupant has no job, so only `all/` sees it.
    pub(super) fn of_occupant<'a>(&self, tags: impl Iterator<Item = &'a String>) -> CounterIds {
        let by_jobs = tags.filter_map(|tag| self.by_tag.get(tag));
        by_jobs.filter_map(|by_jobs| by_jobs.get(&JobSelector::All)).flatten().copied().collect()
    }

    /// For a job whose groups or tags have changed.
    pub(super) fn forget_lookup(&mut self) {
        self.last_lookup.take();
    }

    #[inline]
    pub(super) fn count(
        &mut self,
        world: &World,
        jobs: &Jobs,
        allocation: &Allocation,
        column: Column,
        direction: Direction,
    ) {
        let lender = allocation.loan.map(|_| allocation.partition);
        for &id in &self.of_task(jobs, allocation.task, &allocation.shape) {
            self.all[id].book(world, allocation.node, lender, column, direction);
        }
    }

    /// Adds a user to the counter for these terms, if there is one.
    pub(super) fn reuse(
        &mut self,
        jobs: &JobSelector,
        tag: &str,
        scope: KeyId,
        among: Option<SelectionId>,
    ) -> Option<CounterId> {
        let siblings = self.by_tag.get(tag)?.get(jobs)?;
        let id =
            *siblings.iter().find(|id| self[**id].scope == scope && self[**id].among == among)?;
        if self.all[id].users == 0 {
            self.idle -= 1;
        }
        self.all[id].users += 1;
        Some(id)
    }

    /// A counter with one user, which has counted nothing yet.
    pub(super) fn add(
        &mut self,
        jobs: JobSelector,
        tag: &str,
        scope: KeyId,
        among: Option<SelectionId>,
    ) -> CounterId {
        self.forget_lookup();
        let id = CounterId::at(self.all.insert(Counter {
            jobs: jobs.clone(),
            tag: tag.to_owned(),
            scope,
            among,
            total: Columns::default(),
            lent: FxHashMap::default(),
            counts: FxHashMap::default(),
            bitmaps: Vec::new(),
            breadth: OnceCell::new(),
            least: RefCell::default(),
            users: 1,
            is_kept: false,
            waiting: 0,
        }));
        self.by_tag.entry(tag.to_owned()).or_default().entry(jobs).or_default().push(id);
        self.unfilled.push(id);
        id
    }

    /// A counter that several jobs can share is costly to fill, so it outlives its last job. It slows the
    /// start of every task that it counts, so one that only a filter has read, or that no node has the
    /// scope of, does not.
    pub(super) fn keep_for_next_job(&mut self, id: CounterId, attributes: &Attributes) {
        let counter = &mut self.all[id];
        counter.is_kept = !counter.is_of_one_job() && attributes.value_count(counter.scope) > 0;
    }

    pub(super) fn release(&mut self, id: CounterId, selections: &mut Selections) {
        let counter = &mut self.all[id];
        counter.users -= 1;
        if counter.users == 0 {
            if !counter.is_kept {
                self.remove(id, selections);
            } else {
                self.idle += 1;
            }
        }
        if self.idle > MAX_IDLE.max(self.all.len() / 2) {
            let idle = self.all.iter().filter(|(_, counter)| counter.users == 0);
            for index in Vec::from_iter(idle.map(|(index, _)| index)) {
                self.remove(CounterId::at(index), selections);
            }
            self.idle = 0;
        }
    }

    fn remove(&mut self, id: CounterId, selections: &mut Selections) {
        self.forget_lookup();
        let Counter { jobs, tag, among, .. } = self.all.remove(id.index());
        if let Some(among) = among {
            selections.release(among);
        }
        let by_jobs = self.by_tag.get_mut(&tag).expect("every counter is listed under its tag");
        let mut others = by_jobs.remove(&jobs).unwrap_or_default();
        others.retain(|other| *other != id);
        if !others.is_empty() {
            by_jobs.insert(jobs, others);
        } else if by_jobs.is_empty() {
            self.by_tag.remove(&tag);
        }
    }

    pub(super) fn keep_bitmap(&mut self, id: CounterId, threshold: Threshold, world: &World) {
        let counter = &mut self.all[id];
        let Cow::Owned(nodes) = counter.bitmap(threshold, world) else { return };
        counter.bitmaps.retain(|(other, _)| !threshold.is_same_skew(*other));
        // Each job can bring a new bound, and every start of a counted task updates all the bitmaps.
        if counter.bitmaps.len() >= SPARE_BITMAPS + 2 * counter.waiting as usize {
            counter.bitmaps.clear();
        }
        counter.bitmaps.push((threshold, nodes));
    }

    pub(super) fn add_waiting(&mut self, id: CounterId) {
        self.all[id].waiting += 1;
    }

    /// A bitmap for each job that merely runs would take more memory than all else.
    pub(super) fn remove_waiting(&mut self, id: CounterId) {
        let counter = &mut self.all[id];
        counter.waiting -= 1;
        if counter.waiting == 0 && counter.is_of_one_job() {
            counter.bitmaps = Vec::new();
        }
    }

    /// Follows a node that is new, or whose attributes have changed.
    pub(super) fn patch(&mut self, node: NodeId, attributes: &Attributes) {
        for (_, counter) in &mut self.all {
            counter.breadth.take();
            let domain = attributes.value(node, counter.scope);
            let count =
                domain.map(|domain| counter.counts.get(&domain).copied().unwrap_or_default());
            for (threshold, nodes) in &mut counter.bitmaps {
                nodes.set(node, count.is_some_and(|count| threshold.accepts(count)));
            }
        }
    }
}
