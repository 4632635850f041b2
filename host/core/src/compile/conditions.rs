//! Compiles one expression to the selections and counters that answer it.

use heddle_grammar::{Count, Expr, Namespace};

use crate::ids::JobId;
use crate::ledger::Ledger;
use crate::work::{Condition, CountCondition, JobSelector, has_count};
use crate::world::World;

/// Compiles for one task of one job, since a `count` can refer to either.
pub(super) struct Compiler<'a> {
    pub(super) world: &'a mut World,
    pub(super) ledger: &'a mut Ledger,
    pub(super) job: JobId,
    pub(super) job_name: &'a str,
    pub(super) job_tags: &'a [String],
    pub(super) tags: &'a [String],
}

impl Compiler<'_> {
    /// The condition keeps its selections and counters until [`release`].
    pub(super) fn compile(&mut self, expr: &Expr) -> Condition {
        self.compile_part(expr, true)
    }

    /// `wanted` is the result of this part that helps the whole: false under an odd number of negations.
    fn compile_part(&mut self, expr: &Expr, wanted: bool) -> Condition {
        let has_count = has_count(expr);
        match expr {
            Expr::All(parts) if has_count => {
                Condition::All(self.compile_parts(parts, wanted, Expr::all))
            }
            Expr::Any(parts) if has_count => {
                Condition::Any(self.compile_parts(parts, wanted, Expr::any))
            }
            Expr::Not(inner) if has_count => {
                Condition::Not(Box::new(self.compile_part(inner, !wanted)))
            }
            Expr::Count(count) => Condition::Count(self.compile_count(count, wanted)),
            _ => Condition::Selected(self.world.select(expr)),
        }
    }

    /// The parts that read only attributes are joined into one selection, however many they are.
    fn compile_parts(
        &mut self,
        parts: &[Expr],
        wanted: bool,
        join: fn(Vec<Expr>) -> Expr,
    ) -> Vec<Condition> {
        let mut conditions = Vec::new();
        let of_attributes = Vec::from_iter(parts.iter().filter(|it| !has_count(it)).cloned());
        if !of_attributes.is_empty() {
            conditions.push(Condition::Selected(self.world.select(&join(of_attributes))));
        }
        for part in parts.iter().filter(|part| has_count(part)) {
            conditions.push(self.compile_part(part, wanted));
        }
        conditions
    }

    fn compile_count(&mut self, count: &Count, wanted: bool) -> CountCondition {
        let own_job = JobSelector::One(self.job);
        let (jobs, counts_own_job) = match &count.namespace {
            Namespace::Own => (own_job.clone(), true),
            Namespace::Others => (JobSelector::All, false),
            Namespace::Job(name) => {
                (JobSelector::Named(name.as_str().into()), name == self.job_name)
            }
            Namespace::JobsTagged(tag) => {
                (JobSelector::Tagged(tag.as_str().into()), self.job_tags.contains(tag))
            }
            _ => (JobSelector::All, true),
        };
        let scope = self.world.intern_key(&count.scope);
        let among = count.skew.as_ref().map(|skew| &skew.among);
        let counter = self.ledger.acquire_counter(self.world, jobs, &count.tag, scope, among);
        if self.job != JobId::UNUSED {
            self.ledger.keep_counter_for_next_job(self.world, counter);
        }
        let mut own_counter = None;
        if count.namespace == Namespace::Others {
            own_counter =
                Some(self.ledger.acquire_counter(self.world, own_job, &count.tag, scope, None));
        }
        // Under a skew, a rise in the lowest domain does what a fall in the node's own does.
        let mut condition = CountCondition {
            counter,
            own_counter,
            comparison: count.comparison,
            bound: count.bound,
            result_for_the_first: None,
            skew_domains: count.skew.as_ref().map(|skew| skew.domains),
            wants_more: true,
            wants_fewer: true,
        };
        if count.skew.is_some() {
            return condition;
        }

        // The result can turn only on the step up to the bound, or on the one beyond it.
        let helps = |tasks: i64| condition.accepts(tasks) == wanted;
        let bound = i64::from(count.bound);
        let steps = || [bound - 1, bound].into_iter().filter(|from| *from >= 0);
        let wants_more = steps().any(|from| !helps(from) && helps(from + 1));
        let wants_fewer = steps().any(|from| helps(from) && !helps(from + 1));
        let needs_its_own_kind = counts_own_job && self.tags.contains(&count.tag) && !helps(0);
        if needs_its_own_kind && wants_more {
            condition.result_for_the_first = Some(wanted);
        }
        CountCondition { wants_more, wants_fewer, ..condition }
    }
}

pub(super) fn release(world: &mut World, ledger: &mut Ledger, condition: &Condition) {
    for leaf in condition.leaves() {
        if let Condition::Selected(selection) = leaf {
            world.selections_mut().release(*selection);
        }
        if let Condition::Count(count) = leaf {
            if let Some(own_counter) = count.own_counter {
                ledger.release_counter(world, own_counter);
            }
            ledger.release_counter(world, count.counter);
        }
    }
}
