//! Which nodes pass a compiled constraint, and the counters that its counts read.

use std::borrow::Cow;

use heddle_grammar::Expr;

use super::counters::Threshold;
use super::tally::Direction;
use super::{Allocation, Column, Ledger, When};
use crate::api::trust::Trust;
use crate::bitmap::NodeSet;
use crate::change::CounterIds;
use crate::ids::{CounterId, KeyId, NodeId, TaskId};
use crate::work::{Condition, CountCondition, JobSelector, Shape};
use crate::world::World;

fn threshold(count: &CountCondition, when: When) -> Threshold {
    Threshold { comparison: count.comparison, bound: count.bound, when }
}

/// The counts in a shape's clauses and preferences.
fn all_counts(shape: &Shape) -> impl Iterator<Item = CountCondition> {
    shape.counts.iter().copied().chain(shape.prefer.iter().flat_map(Condition::counts))
}

impl Ledger {
    pub(crate) fn passes(
        &self,
        world: &World,
        condition: &Condition,
        node: NodeId,
        when: When,
    ) -> bool {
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
        let combine = |parts: &[Condition], operation: fn(&mut NodeSet, &NodeSet)| {
            let mut nodes = self.passing(world, &parts[0], when);
            for part in &parts[1..] {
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
        // One placement can move every domain's skew, so no bitmap is kept for it.
        if let Some(domains) = count.skew_domains {
            let lowest = counter.lowest(world, domains, when);
            let passes_if_empty = count.accepts(-lowest);
            let mut nodes = NodeSet::default();
            attributes.with_key(counter.scope).set_in(&mut nodes, passes_if_empty);
            for (domain, tasks) in &counter.counts {
                if count.accepts(tasks.at(when) - lowest) != passes_if_empty {
                    attributes
                        .with_value(counter.scope, *domain)
                        .set_in(&mut nodes, !passes_if_empty);
                }
            }
            return Cow::Owned(nodes);
        }
        let mut nodes = counter.bitmap(threshold(count, when), attributes);
        // One bitmap serves every job that says `not-self/`, corrected where the job itself runs.
        if let Some(own_counter) = count.own_counter {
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
        for count in counts.iter().filter(|count| count.skew_domains.is_none()) {
            self.books.counters.keep_bitmap(
                count.counter,
                threshold(count, when),
                world.attributes(),
            );
        }
    }

    /// Keeps the bitmaps of a shape's counts while a class with that shape waits.
    pub(crate) fn begin_waiting(&mut self, world: &World, shape: &Shape) {
        for count in all_counts(shape) {
            self.books.counters.add_waiting(count.counter);
            self.prepare_counts(world, &[count], When::Now);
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

    /// Counts the tasks of `jobs` that have `tag`, until [`Self::release_counter`].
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
        let id = self.books.counters.add(jobs, tag, scope, among);
        self.fill_counter(world, id);
        id
    }

    pub(crate) fn release_counter(&mut self, world: &mut World, id: CounterId) {
        self.books.counters.release(id, world.selections_mut());
    }

    /// Counts what is already there in a new counter.
    fn fill_counter(&mut self, world: &World, id: CounterId) {
        let Self { jobs, runs, holds, occupants, books, .. } = self;
        let only_job = match &books.counters[id].jobs {
            JobSelector::One(job) => Some(jobs.get(*job)),
            JobSelector::Named(name) => Some(jobs.named(name).and_then(|job| jobs.get(job))),
            JobSelector::All | JobSelector::Tagged(_) => None,
        };
        let run_ids: Vec<_> = match only_job {
            Some(Some(job)) => job.runs().collect(),
            Some(None) => return,
            None => runs.iter().map(|(_, run)| run.id).collect(),
        };
        let mut count = |allocation: &Allocation, column| {
            if books.counters.of_task(jobs, allocation.task, &allocation.shape).contains(&id) {
                let lender = allocation.loan.map(|_| allocation.partition);
                books.counters.all[id].book(world, allocation.node, lender, column, Direction::In);
            }
        };
        for run in run_ids {
            for column in runs[run].stage.columns() {
                count(&runs[run].allocation, *column);
            }
        }
        for allocation in holds.all.values().flat_map(|hold| &*hold.allocations) {
            count(allocation, Column::Held);
        }
        let counter = &mut books.counters.all[id];
        if counter.jobs == JobSelector::All {
            for occupant in occupants.all.values() {
                if occupant.tags.contains(&counter.tag) {
                    counter.book(world, occupant.node, None, Column::Running, Direction::In);
                }
            }
        }
    }
}
