//! Enters jobs that the model knows through a `Recovery`, and gives them their new ids.

use std::collections::BTreeMap;

use heddle_core::{EvictionReason, JobId, NodeId, Recovery, ResumedRun, RunId, TaskId};

use crate::model::{Model, Run, Task};
use crate::trust::Distrust;

/// The new id for each old one.
#[derive(Default)]
pub(crate) struct NewIds {
    pub(crate) jobs: BTreeMap<JobId, JobId>,
    pub(crate) runs: BTreeMap<RunId, RunId>,
}

impl Model {
    /// The jobs of which something waits or runs, in the order of their submission.
    pub(crate) fn live_jobs(&self) -> Vec<JobId> {
        let mut jobs = Vec::from_iter(self.pending.keys().map(|task| task.0));
        jobs.extend(self.runs.values().map(|run| run.allocation.task.0));
        jobs.sort_unstable();
        jobs.dedup();
        jobs
    }

    /// The oldest first.
    pub(crate) fn runs_of(&self, job: JobId) -> Vec<RunId> {
        let own = self.runs.iter().filter(|(_, run)| run.allocation.task.0 == job);
        own.map(|(id, _)| *id).collect()
    }

    pub(crate) fn held_tasks_of(&self, job: JobId) -> Vec<Task> {
        self.held.iter().map(|allocation| allocation.task).filter(|task| task.0 == job).collect()
    }

    /// Enters `jobs`, then their runs in the order of their start, and ends the recovery.
    pub(crate) fn resume_jobs(
        &self,
        mut recovery: Recovery<'_>,
        jobs: &[JobId],
        node_ids: &[NodeId],
    ) -> NewIds {
        let mut new_ids = NewIds::default();
        for &job in jobs {
            let pending_since = |group, index| {
                let task = (job, group, index);
                match self.runs.values().find(|run| run.allocation.task == task) {
                    Some(run) => Some(run.started),
                    None => self.pending.get(&task).copied(),
                }
            };
            new_ids.jobs.insert(job, recovery.job(&self.jobs[&job], pending_since).unwrap());
        }
        for (id, run) in &self.runs {
            let (job, group, index) = run.allocation.task;
            if let Some(&new_job) = new_ids.jobs.get(&job) {
                let resumed = self.resumed_run(run, node_ids[run.allocation.node]);
                let new_id = recovery.run(TaskId::new(new_job, group, index), &resumed);
                new_ids.runs.insert(*id, new_id.expect("a run has room where it has been running"));
            }
        }
        recovery.finish();
        new_ids
    }

    /// What the server stores of a run.
    pub(crate) fn resumed_run(&self, run: &Run, node: NodeId) -> ResumedRun {
        let mut resumed = ResumedRun::new(node, run.started);
        resumed.gpus = run.allocation.gpus.clone();
        // A run that has become a loan by a move has no grace of its own.
        let has_default_grace = run.is_stranded && run.grace == self.config.settings.grace;
        if self.is_loan(&run.allocation) && !has_default_grace {
            resumed.grace = Some(run.grace);
        }
        resumed.has_moved = run.is_stranded;
        resumed.trust = run.placed_under.clone();
        resumed.evicted_for = run.evicted_for;
        resumed.due = run.grace_to_keep(self.now).and_then(|kept| kept.due);
        resumed
    }

    /// Renames the resumed jobs and runs, and forgets what a `ResumedRun` does not carry.
    pub(crate) fn adopt_new_ids(&mut self, new_ids: &NewIds) {
        let new_job = |old: JobId| new_ids.jobs.get(&old).copied().unwrap_or(old);
        for (job, spec) in std::mem::take(&mut self.jobs) {
            self.jobs.insert(new_job(job), spec);
        }
        for ((job, group, index), since) in std::mem::take(&mut self.pending) {
            self.pending.insert((new_job(job), group, index), since);
        }
        let going_on = self.runs.iter().filter(|(id, _)| !new_ids.runs.contains_key(id));
        let under_notice = going_on.filter(|(_, run)| run.notice.is_some());
        let jobs_under_notice = Vec::from_iter(under_notice.map(|(_, run)| run.allocation.task.0));
        for (id, mut run) in std::mem::take(&mut self.runs) {
            let Some(&new_id) = new_ids.runs.get(&id) else {
                self.runs.insert(id, run);
                continue;
            };
            run.allocation.task.0 = new_job(run.allocation.task.0);
            run.kept_grace = run.grace_to_keep(self.now);
            let job = run.allocation.task.0;
            if let Some(kept) = &mut run.kept_grace
                && self.jobs[&job].gang
                && jobs_under_notice.contains(&job)
            {
                // It joins its gang's notice, which may hide a recall that began before this.
                kept.binds_recall = false;
            }
            run.notice = None;
            run.spared_until = None;
            run.cover = None;
            run.awaits_plan = self.is_loan(&run.allocation);
            run.allocation.is_whole =
                run.awaits_plan && self.lender_of(&run.allocation).lends_whole_nodes();
            run.distrust = Distrust { has_moved: run.distrust.has_moved, ..Distrust::default() };
            self.runs.insert(new_id, run);
        }
        for (was_out_of_time, new) in Vec::from_iter(
            new_ids.jobs.iter().map(|(old, new)| (self.out_of_time.remove(old), *new)),
        ) {
            let is_stopped = |run: &Run| run.evicted_for == Some(EvictionReason::TimeLimit);
            if was_out_of_time
                && self.runs.values().any(|run| run.allocation.task.0 == new && is_stopped(run))
            {
                self.out_of_time.insert(new);
            }
        }
        self.end_shields();
    }
}
