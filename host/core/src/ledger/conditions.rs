//! Which nodes pass a compiled constraint, and the counters that its counts read.

use std::borrow::Cow;
use std::collections::BTreeSet;

use heddle_grammar::Expr;

use super::counters::Threshold;
use super::tally::Direction;
use super::{Allocation, Column, Job, Ledger, When};
use crate::api::trust::Trust;
use crate::bitmap::NodeSet;
use crate::change::CounterIds;
use crate::effort;
use crate::ids::{CounterId, HoldId, KeyId, NodeId, RunId, SelectionId, TaskId};
use crate::work::{Condition, CountCondition, JobSelector, Shape};
use crate::world::World;

/// The counts in a shape's clauses and preferences.
fn all_counts(shape: &Shape) -> impl Iterator<Item = CountCondition> {
    shape.counts.iter().chain(&shape.preferred_counts).copied()
}

impl Ledger {
    pub(crate) fn passes(
        &self,
        world: &World,
        condition: &Condition,
        node: NodeId,
        when: When,
    ) -> bool {
        world.effort().spend(1);
        match condition {
            Condition::Selected(selection) => world.selections().nodes(*selection).contains(node),
            Condition::Count(count) => self.passes_count(world, count, node, when),
            Condition::Not(inner) => !self.passes(world, inner, node, when),
            Condition::All(parts) => parts.iter().all(|part| self.passes(world, part, node, when)),
            Condition::Any(parts) => parts.iter().any(|part| self.passes(world, part, node, when)),
        }
    }

    fn passes_count(
        &self,
        world: &World,
        count: &CountCondition,
        node: NodeId,
        when: When,
    ) -> bool {
        let counter = self.counter(count.counter);
        let Some(domain) = world.attributes().value(node, counter.scope) else { return false };
        if let Some(result) = count.result_for_the_first
            && counter.total.at(when) == 0
        {
            return result;
        }
        let own = count.own_counter.map_or(0, |own| self.counter(own).count(domain, when));
        let lowest = count.skew_domains.map_or(0, |domains| counter.lowest(world, domains, when));
        count.accepts(counter.count(domain, when) - own - lowest)
    }

    /// Whether a node would pass now if it showed `trust`.
    pub(crate) fn would_pass(
        &self,
        world: &World,
        condition: &Condition,
        node: NodeId,
        trust: &Trust,
    ) -> bool {
        let would_pass = |part| self.would_pass(world, part, node, trust);
        match condition {
            Condition::Selected(selection) => {
                world.selections().would_hold(*selection, node, world.attributes(), trust)
            }
            Condition::Count(count) => self.passes_count(world, count, node, When::Now),
            Condition::Not(inner) => !would_pass(inner),
            Condition::All(parts) => parts.iter().all(would_pass),
            Condition::Any(parts) => parts.iter().any(would_pass),
        }
    }

    /// All the nodes for which [`Self::passes`] is true.
    pub(crate) fn passing<'a>(
        &'a self,
        world: &'a World,
        condition: &Condition,
        when: When,
    ) -> Cow<'a, NodeSet> {
        world.effort().spend(effort::SET);
        let combine = |parts: &[Condition], operation: fn(&mut NodeSet, &NodeSet)| {
            let mut nodes = self.passing(world, &parts[0], when);
            for part in &parts[1..] {
                world.effort().spend(effort::SET);
                operation(nodes.to_mut(), &self.passing(world, part, when));
            }
            nodes
        };
        match condition {
            Condition::Selected(selection) => Cow::Borrowed(world.selections().nodes(*selection)),
            Condition::Count(count) => self.passing_count(world, count, when),
            Condition::Not(inner) => {
                let mut nodes = self.passing(world, inner, when);
                nodes.to_mut().toggle(world.selections().every_node());
                nodes
            }
            Condition::All(parts) => combine(parts, NodeSet::intersect_with),
            Condition::Any(parts) => combine(parts, NodeSet::union_with),
        }
    }

    /// The nodes that pass, for each of a shape's clauses.
    pub(crate) fn passing_clauses<'a>(
        &'a self,
        world: &'a World,
        shape: &Shape,
        when: When,
    ) -> impl Iterator<Item = Cow<'a, NodeSet>> {
        shape.conditions().map(move |condition| self.passing(world, condition, when))
    }

    fn threshold(&self, world: &World, count: &CountCondition, when: When) -> Threshold {
        let counter = self.counter(count.counter);
        let floor = count.skew_domains.map(|domains| counter.lowest(world, domains, when));
        Threshold { comparison: count.comparison, bound: count.bound, when, floor }
    }

    fn passing_count(&self, world: &World, count: &CountCondition, when: When) -> Cow<'_, NodeSet> {
        let attributes = world.attributes();
        let counter = self.counter(count.counter);
        if let Some(result) = count.result_for_the_first
            && counter.total.at(when) == 0
        {
            let mut nodes = NodeSet::default();
            attributes.with_key(counter.scope).set_in(&mut nodes, result);
            return Cow::Owned(nodes);
        }
        let mut nodes = counter.bitmap(self.threshold(world, count, when), world);
        if count.skew_domains.is_some() {
            return nodes;
        }
        // One bitmap serves every job that says `not-self/`, corrected where the job itself runs.
        if let Some(own_counter) = count.own_counter {
            world.effort().spend(effort::LOOK * self.counter(own_counter).counts.len());
            for (domain, own) in &self.counter(own_counter).counts {
                let others = counter.count(*domain, when) - own.at(when);
                attributes
                    .with_value(counter.scope, *domain)
                    .set_in(nodes.to_mut(), count.accepts(others));
            }
        }
        nodes
    }

    /// Keeps bitmaps for [`Self::passing`], which is right without them, but slow.
    pub(crate) fn prepare_counts(&mut self, world: &World, counts: &[CountCondition], when: When) {
        for count in counts {
            let threshold = self.threshold(world, count, when);
            self.books.counters.keep_bitmap(count.counter, threshold, world);
        }
    }

    /// Lets the bitmaps of a shape's counts stay while a class with that shape waits.
    pub(crate) fn begin_waiting(&mut self, shape: &Shape) {
        for count in all_counts(shape) {
            self.books.counters.add_waiting(count.counter);
        }
    }

    pub(crate) fn end_waiting(&mut self, shape: &Shape) {
        for count in all_counts(shape) {
            self.books.counters.remove_waiting(count.counter);
        }
    }

    /// The counters that count a task.
    pub(crate) fn counters_of(&self, task: TaskId, shape: &Shape) -> CounterIds {
        self.books.counters.of_task(&self.jobs, task, shape)
    }

    /// Counts the tasks of `jobs` that have `tag`, from [`Self::fill_new_counters`] until
    /// [`Self::release_counter`].
    pub(crate) fn acquire_counter(
        &mut self,
        world: &mut World,
        jobs: JobSelector,
        tag: &str,
        scope: KeyId,
        among: Option<&Expr>,
    ) -> CounterId {
        let among = among.map(|expr| world.select(expr));
        if let Some(id) = self.books.counters.reuse(&jobs, tag, scope, among) {
            if let Some(among) = among {
                world.selections_mut().release(among);
            }
            return id;
        }
        self.books.counters.add(jobs, tag, scope, among)
    }

    /// For a counter that a job reads, and not only a filter.
    pub(crate) fn keep_counter_for_next_job(&mut self, world: &World, id: CounterId) {
        self.books.counters.keep_for_next_job(id, world.attributes());
    }

    pub(crate) fn release_counter(&mut self, world: &mut World, id: CounterId) {
        self.books.counters.release(id, world.selections_mut());
    }

    /// The scope of every counter.
    pub(crate) fn counted_scopes(&self) -> impl Iterator<Item = KeyId> {
        self.books.counters.all.iter().map(|(_, counter)| counter.scope)
    }

    /// The selections that skews count among.
    pub(crate) fn counted_selections(&self) -> impl Iterator<Item = SelectionId> {
        self.books.counters.all.iter().filter_map(|(_, counter)| counter.among)
    }

    /// How many counters have a user.
    pub(crate) fn counters_in_use(&self) -> usize {
        self.books.counters.all.iter().filter(|(_, counter)| counter.users > 0).count()
    }

    /// Counts what is already there in the new counters. One pass over the runs serves them all.
    pub(crate) fn fill_new_counters(&mut self, world: &World) {
        if self.books.counters.unfilled.is_empty() {
            return;
        }
        let mut new = std::mem::take(&mut self.books.counters.unfilled);
        new.sort_unstable();
        let (run_ids, hold_ids) = self.work_that_may_count(&new);
        let Self { jobs, runs, holds, occupants, books, .. } = self;
        let counters = &mut books.counters;
        let is_new = |id: &CounterId| new.binary_search(id).is_ok();
        let mut count = |allocation: &Allocation, column| {
            let lender = allocation.loan.map(|_| allocation.partition);
            let of_task = counters.of_task(jobs, allocation.task, &allocation.shape);
            for id in of_task.into_iter().filter(is_new) {
                counters.all[id].book(world, allocation.node, lender, column, Direction::In);
            }
        };
        for run in run_ids {
            for column in runs[run].stage.columns() {
                count(&runs[run].allocation, *column);
            }
        }
        for allocation in hold_ids.iter().flat_map(|id| &*holds.all[id].allocations) {
            count(allocation, Column::Held);
        }
        if new.iter().all(|id| counters[*id].jobs != JobSelector::All) {
            return;
        }
        for occupant in occupants.all.values() {
            for id in counters.of_occupant(occupant.tags.iter()).into_iter().filter(is_new) {
                counters.all[id].book(world, occupant.node, None, Column::Running, Direction::In);
            }
        }
    }

    fn work_that_may_count(&self, counters: &[CounterId]) -> (Vec<RunId>, Vec<HoldId>) {
        let mut jobs = BTreeSet::new();
        for &id in counters {
            match &self.counter(id).jobs {
                JobSelector::One(job) => jobs.extend([*job]),
                JobSelector::Named(name) => jobs.extend(self.jobs.named(name)),
                JobSelector::All | JobSelector::Tagged(_) => {
                    let runs = self.runs().map(|run| run.id).collect();
                    return (runs, self.holds().keys().copied().collect());
                }
            }
        }
        let jobs = jobs.iter().filter_map(|job| self.jobs.get(*job));
        let holds = jobs.clone().flat_map(|job| &job.holds).copied().collect();
        (jobs.flat_map(Job::runs).collect(), holds)
    }
}
