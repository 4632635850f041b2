//! How runs end: the driver's reports, the requests to evict, and what becomes of a gang.

use super::Scheduler;
use crate::api::{Decision, EvictionReason, Outcome};
use crate::change::{Change, Changes};
use crate::ids::{JobId, NoticeId, RunId, TaskId};
use crate::ledger::{Stage, TaskState};
use crate::work::Unit;
use crate::world::Status;

impl Scheduler {
    /// Records that a run has finished. Returns false if it had already ended.
    pub fn finish(&mut self, run: RunId) -> bool {
        self.report_end(run, Outcome::Finished)
    }

    /// Records that a run has failed, or never started. Its task waits again. Returns false if it
    /// had already ended.
    pub fn lose(&mut self, run: RunId) -> bool {
        self.report_end(run, Outcome::Lost)
    }

    /// Records that a run is gone after an [`Evict`](Decision::Evict), or has left early after a
    /// [`Notice`](Decision::Notice). Returns false, and does nothing, for any other run.
    pub fn evicted(&mut self, id: RunId) -> bool {
        if !self.ledger.is_live(id) {
            return false;
        }
        let Some(reason) = self.evictions.reason_for(&self.ledger, id) else { return false };
        self.end_run(id, Outcome::Evicted(reason));
        true
    }

    /// Records that an [`Evict`](Decision::Evict) cannot be carried out for now. Plans look for
    /// other victims, and the run is left alone for 30 seconds. Returns false for any other run.
    pub fn refuse_eviction(&mut self, id: RunId) -> bool {
        if !self.ledger.is_live(id) || self.ledger.run(id).stage != Stage::Requested {
            return false;
        }
        let changes = self.evictions.spare(&self.world, &mut self.ledger, id);
        self.publish(changes);
        true
    }

    /// Records that a run whose eviction was refused can be evicted after all.
    pub fn allow_eviction(&mut self, id: RunId) {
        self.evictions.cut_sparing_short(&self.world, id);
    }

    fn report_end(&mut self, run: RunId, outcome: Outcome) -> bool {
        if !self.ledger.is_live(run) {
            return false;
        }
        self.end_run(run, outcome);
        self.note_input();
        true
    }

    pub(super) fn end_run(&mut self, id: RunId, outcome: Outcome) {
        let run = self.ledger.run(id);
        let task = run.allocation.task;
        let node = run.allocation.node;
        let is_out_of_time = run.evicted_for == Some(EvictionReason::TimeLimit)
            || run.has_reached_its_limit(self.now())
            || self.ledger.job(task.job).is_out_of_time;
        let outcome = match outcome {
            Outcome::Evicted(_) | Outcome::Lost if is_out_of_time => Outcome::TimedOut,
            _ => outcome,
        };
        self.evictions.forget_run(&self.world, &mut self.ledger, id);
        let changes = self.ledger.end_run(&self.world, id, outcome);
        self.publish(changes);
        if self.world.node(node).status == Status::Draining {
            self.recount_capacity(node);
        }
        if outcome == Outcome::Cancelled {
            // Whoever cancels decides what becomes of the job.
            return;
        }

        let job = self.ledger.job(task.job);
        if outcome == Outcome::TimedOut && job.is_gang && !job.is_out_of_time {
            self.time_out_gang(task.job);
        }
        let job = self.ledger.job(task.job);
        if job.is_over() {
            self.forget_job(task.job);
        } else if job.is_gang {
            self.follow_end_in_gang(task);
        } else if job.state(task) == Some(TaskState::Waiting) {
            self.enqueue(vec![task], self.now());
        }
    }

    /// For a gang that `core` has just made whole.
    pub(super) fn follow_core(&mut self, core: &Unit) {
        let id = core.job();
        self.ledger.stop_growing(id);
        let job = self.ledger.job(id);
        let rest = Vec::from_iter(job.waiting_tasks(id).map(|task| (task, core.since)));
        if job.running() > core.members.len() {
            for member in &core.members {
                if let Some(TaskState::Running(run)) = self.ledger.job(id).state(member.task) {
                    let changes = self.evictions.join_gang(&self.world, &mut self.ledger, run);
                    self.publish(changes);
                }
            }
        }
        self.enqueue_all(id, rest);
    }

    /// For a gang of which the run of `task` has ended, while others of its tasks are unfinished.
    fn follow_end_in_gang(&mut self, task: TaskId) {
        let job = self.ledger.job(task.job);
        let waits_again = job.state(task) == Some(TaskState::Waiting);
        if job.lacks_core() && !job.is_growing() {
            self.ledger.keep_victories_of(task.job);
            self.dequeue_job(task.job);
            self.enqueue_waiting_tasks(task.job);
            return;
        }
        if waits_again && !job.lacks_core() {
            self.enqueue(vec![task], self.now());
        }
        self.publish_one(Change::GangShrank(task.job));
    }

    /// A gang's time is up with that of its first run.
    pub(super) fn time_out_gang(&mut self, id: JobId) {
        self.dequeue_job(id);
        let mut changes = Changes::default();
        for task in self.ledger.time_out_gang(id) {
            changes.decide(Decision::Dropped { task });
        }
        self.publish(changes);
        self.evictions.note_broken_gang(id);
    }

    /// Evicts what still runs of one gang that has lost a task. Returns false if there is none.
    pub(super) fn evict_broken_gang(&mut self) -> bool {
        let Some((runs, reason)) = self.evictions.next_broken_gang(&self.ledger) else {
            return false;
        };
        for run in runs {
            self.request_eviction(run, reason, None);
        }
        true
    }

    /// Has the driver stop one run that has reached its time limit. Returns false if there is none.
    pub(super) fn stop_at_time_limit(&mut self) -> bool {
        let due = self.ledger.next_time_limit().filter(|(time, _)| *time <= self.now());
        let Some((_, run)) = due else { return false };
        self.request_eviction(run, EvictionReason::TimeLimit, None);
        let id = self.ledger.run(run).allocation.task.job;
        if self.ledger.job(id).is_gang && !self.ledger.job(id).is_out_of_time {
            self.time_out_gang(id);
        }
        true
    }

    /// For a notice whose grace is over.
    pub(super) fn request_evictions(
        &mut self,
        notice: NoticeId,
        reason: EvictionReason,
        beneficiary: Option<TaskId>,
    ) {
        for run in self.evictions.close_notice(&self.world, &mut self.ledger, notice) {
            self.request_eviction(run, reason, beneficiary);
        }
    }

    fn request_eviction(
        &mut self,
        run: RunId,
        reason: EvictionReason,
        beneficiary: Option<TaskId>,
    ) {
        self.book_as_requested(run, reason);
        self.publish_one(Change::Decided(Decision::Evict { run, reason, beneficiary }));
    }

    /// For a run that the driver is told to stop, or has been.
    pub(super) fn book_as_requested(&mut self, id: RunId, reason: EvictionReason) {
        self.evictions.leave_notice(&self.world, &mut self.ledger, id);
        let run = self.ledger.run(id);
        if run.stage == Stage::Staying {
            // The room is not free yet, but a plan can count on it from now on.
            self.publish_one(Change::RoomFreed(
                self.ledger.footprint(&self.world, &run.allocation),
            ));
        }
        self.ledger.request_eviction(&self.world, id, reason);
    }
}
