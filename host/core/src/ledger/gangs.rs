//! Whether a gang has the tasks that it needs.
//!
//! A gang that is *whole* runs the `min-count` of each group, or all of a group that has none. One that
//! is not waits for its *core*, the tasks that would make it whole, as one unit. If it has lost tasks
//! and others still run, it is *broken*, and those are evicted first.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use super::jobs::Group;
use super::{Job, Ledger, Stage, TaskState};
use crate::ids::{JobId, RunId, TaskId};

impl Group {
    /// How many of its tasks must run. Those that have finished count as there.
    fn needed(&self) -> u32 {
        self.min_count.unwrap_or(self.tasks.len() as u32).saturating_sub(self.finished)
    }

    fn waiting(&self, job: JobId, group: u32) -> impl Iterator<Item = TaskId> {
        let waiting = self.tasks.iter().zip(0..).filter(|(state, _)| **state == TaskState::Waiting);
        waiting.map(move |(_, index)| TaskId { job, group, index })
    }
}

impl Job {
    pub(crate) fn running(&self) -> usize {
        self.groups.iter().map(|group| group.running as usize).sum()
    }

    /// Whether it is a gang that is not whole.
    pub(crate) fn lacks_core(&self) -> bool {
        self.is_gang && self.groups.iter().any(|group| group.running < group.needed())
    }

    pub(crate) fn is_growing(&self) -> bool {
        self.is_growing
    }

    pub(crate) fn is_broken(&self) -> bool {
        !self.is_growing && self.lacks_core() && self.running() > 0
    }

    /// Whether one task's eviction takes all the others with it, under one notice.
    pub(crate) fn is_rigid_gang(&self) -> bool {
        self.is_gang && !self.is_elastic
    }

    pub(crate) fn waiting_tasks(&self, id: JobId) -> impl Iterator<Item = TaskId> {
        self.groups.iter().zip(0..).flat_map(move |(group, number)| group.waiting(id, number))
    }

    /// The tasks that would make it whole, if those that are `also_running` ran too.
    pub(crate) fn core(&self, id: JobId, also_running: &BTreeSet<TaskId>) -> Vec<TaskId> {
        let mut core = Vec::new();
        for (group, number) in self.groups.iter().zip(0..) {
            let (running, waiting): (Vec<_>, Vec<_>) =
                group.waiting(id, number).partition(|task| also_running.contains(task));
            let lacking = group.needed().saturating_sub(group.running + running.len() as u32);
            core.extend(waiting.into_iter().take(lacking as usize));
        }
        core
    }

    /// For a task whose run has been cut short.
    pub(super) fn note_loss(&mut self, task: TaskId) {
        let group = &self.groups[task.group as usize];
        if group.running < group.needed() {
            self.is_growing = false;
        }
    }
}

impl Ledger {
    /// For a job that has changed its size. One task alone is no gang.
    pub(crate) fn set_gang(&mut self, id: JobId, is_gang: bool, is_growing: bool) {
        let job = &mut self.jobs[id];
        job.is_gang = is_gang && job.unfinished > 1;
        job.is_growing = is_growing;
    }

    pub(crate) fn stop_growing(&mut self, id: JobId) {
        self.jobs[id].is_growing = false;
    }

    /// Ends the waiting tasks of a gang that has reached its time limit, and returns them.
    pub(crate) fn time_out_gang(&mut self, id: JobId) -> Vec<TaskId> {
        let job = &mut self.jobs[id];
        job.is_out_of_time = true;
        let waiting = Vec::from_iter(job.waiting_tasks(id));
        for &task in &waiting {
            job.skip_task(task);
        }
        waiting
    }

    /// The runs that have one notice with `run`, and `run` itself.
    pub(crate) fn evicted_together(&self, run: RunId) -> SmallVec<[RunId; 1]> {
        let job = &self.jobs[self.run(run).allocation.task.job];
        if job.is_rigid_gang() { job.runs().collect() } else { SmallVec::from_buf([run]) }
    }

    /// The same, or all of an elastic gang that cannot do without `run`. The runs that have reached
    /// `gone_from` are lost to it already.
    pub(crate) fn lost_with(&self, run: RunId, gone_from: Stage) -> SmallVec<[RunId; 1]> {
        let task = self.run(run).allocation.task;
        let job = &self.jobs[task.job];
        let is_gone = self.run(run).stage >= gone_from;
        if job.is_elastic && self.spare_tasks(task, gone_from) + i64::from(is_gone) <= 0 {
            return job.runs().collect();
        }
        self.evicted_together(run)
    }

    /// How many more runs the group of `task` has than its gang needs.
    pub(crate) fn spare_tasks(&self, task: TaskId, gone_from: Stage) -> i64 {
        let group = &self.jobs[task.job].groups[task.group as usize];
        let stays = |state: &&TaskState| matches!(state, TaskState::Running(run) if self.run(*run).stage < gone_from);
        group.tasks.iter().filter(stays).count() as i64 - i64::from(group.needed())
    }
}
