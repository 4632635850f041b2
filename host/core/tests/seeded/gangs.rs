//! The model's side of gangs: when one is whole, where it may grow, and members that need each other.

use std::rc::Rc;

use heddle_core::{JobId, JobSpec};
use heddle_grammar::Expr;

use crate::model::{Allocation, Model, Task};

/// Whether a job's tasks have one notice, and are evicted together.
pub(crate) fn is_rigid(job: &JobSpec) -> bool {
    job.gang && job.tasks.iter().all(|task| task.min_count.is_none())
}

impl Model {
    pub(crate) fn runs_some_of(&self, job: JobId) -> bool {
        self.runs.values().any(|run| run.allocation.task.0 == job)
    }

    /// The waiting tasks without which a gang cannot run. It is empty if the gang is whole.
    pub(crate) fn core_of(&self, job: JobId) -> Vec<Task> {
        let spec = &self.jobs[&job];
        let mut core = Vec::new();
        for (task, group) in spec.tasks.iter().zip(0..).filter(|_| spec.gang) {
            let waiting =
                Vec::from_iter(self.pending.keys().filter(|it| (it.0, it.1) == (job, group)));
            let spare = task.count - task.min_count.unwrap_or(task.count);
            core.extend(waiting.iter().take(waiting.len().saturating_sub(spare as usize)).copied());
        }
        core
    }

    pub(crate) fn is_broken(&self, job: JobId) -> bool {
        !self.core_of(job).is_empty() && !self.jobs[&job].is_growing && self.runs_some_of(job)
    }

    /// Whether two waiting tasks start together.
    pub(crate) fn are_one_unit(&self, one: &Allocation, other: &Allocation) -> bool {
        one.task == other.task
            || (one.task.0 == other.task.0 && !self.core_of(one.task.0).is_empty())
    }

    pub(crate) fn set_growing(&mut self, job: JobId, is_growing: bool) {
        let spec = self.jobs.get_mut(&job).expect("it has been submitted");
        Rc::make_mut(spec).is_growing = is_growing;
    }

    /// Gives all of a job's waiting tasks the age of the oldest.
    pub(crate) fn level_ages(&mut self, job: JobId) {
        let mut ages = Vec::from_iter(self.pending.iter_mut().filter(|(task, _)| task.0 == job));
        let Some(oldest) = ages.iter().map(|(_, since)| **since).min() else { return };
        for (_, since) in &mut ages {
            **since = oldest;
        }
    }

    /// For a run of `task` that has just ended.
    pub(crate) fn follow_end_in_gang(&mut self, task: Task, is_cancelled: bool) {
        let job = task.0;
        let core = self.core_of(job);
        if self.pending.contains_key(&task) && core.iter().any(|other| other.1 == task.1) {
            self.set_growing(job, false);
        }
        if core.is_empty() || is_cancelled {
            return;
        }
        if self.jobs[&job].is_growing {
            self.level_ages(job);
            return;
        }
        // A broken gang is pending from when the last of it has left.
        for (_, since) in self.pending.iter_mut().filter(|(task, _)| task.0 == job) {
            *since = self.now;
        }
    }

    /// Whether a gang meets its `within` with one more task.
    pub(crate) fn keeps_to_one_domain(&self, new: &Allocation) -> bool {
        let nodes = Vec::from_iter(
            self.running(|run| run.allocation.task.0 == new.task.0).iter().map(|it| it.node),
        );
        let is_shared = |key: &String| {
            let value = self.nodes[new.node].attributes.get(key);
            value.is_some()
                && nodes.iter().all(|node| self.nodes[*node].attributes.get(key) == value)
        };
        new.job.within.is_empty() || new.job.within.iter().any(is_shared)
    }

    /// Whether each clause of a gang's member holds at its turn, or if it counts other tags, with all of the gang in place.
    pub(crate) fn meets_constraints_in_gang(
        &self,
        member: &Allocation,
        at_its_turn: &[&Allocation],
        in_the_end: &[&Allocation],
    ) -> bool {
        let counts_own_tag =
            |test: &&Expr| matches!(test, Expr::Count(count) if count.tag == member.spec().name);
        let can_wait = |clause: &Expr| !clause.tests().iter().any(counts_own_tag);
        let unmet = self.unmet_clauses(member, at_its_turn);
        self.meets_all_but_require(member)
            && unmet.iter().all(|it| can_wait(it) && self.holds(it, member, in_the_end))
    }

    /// Once a gang is whole, the clauses must hold that have failed at their members' turns.
    pub(crate) fn check_put_off_clauses(&mut self, job: JobId, new: Vec<(Task, Expr)>) {
        self.put_off.extend(new);
        if !self.core_of(job).is_empty() {
            return;
        }
        self.set_growing(job, false);
        for (task, clause) in std::mem::take(&mut self.put_off) {
            let member = self.running(|run| run.allocation.task == task)[0];
            let others = self.running(|run| run.allocation.task != task);
            assert!(self.holds(&clause, member, &others), "law 2: `{clause}` fails for {task:?}");
        }
    }

    pub(crate) fn check_gangs(&self) {
        assert!(self.put_off.is_empty(), "law 2: part of a gang has started against its clauses");
        for run in self.runs.values().filter(|run| run.allocation.job.gang) {
            assert!(
                !self.is_broken(run.allocation.task.0) || run.is_requested() || self.is_spared(run),
                "part of a gang runs on"
            );
        }
    }
}
