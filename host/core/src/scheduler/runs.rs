//! How runs end: the driver's reports, and the requests to evict.

use super::Scheduler;
use crate::api::{Decision, EvictionReason, Outcome};
use crate::change::Change;
use crate::ids::{NoticeId, RunId, TaskId};
use crate::ledger::Stage;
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

    fn report_end(&mut self, run: RunId, outcome: Outcome) -> bool {
        if !self.ledger.is_live(run) {
            return false;
        }
        self.end_run(run, outcome);
        self.note_input();
        true
    }

    pub(super) fn end_run(&mut self, id: RunId, outcome: Outcome) {
        let allocation = &self.ledger.run(id).allocation;
        let task = allocation.task;
        let node = allocation.node;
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
        let waits_again = outcome != Outcome::Finished;
        if job.unfinished == 0 {
            self.forget_job(task.job);
        } else if job.is_gang && job.active == 0 {
            self.enqueue_waiting_tasks(task.job);
        } else if job.is_gang && waits_again {
            self.evictions.note_broken_gang(task.job);
        } else if waits_again {
            self.enqueue(vec![task], self.now());
        } else if job.is_gang {
            self.publish_one(Change::GangShrank(task.job));
        }
    }

    /// Evicts what still runs of one gang that has lost a task. Returns false if there is none.
    pub(super) fn evict_broken_gang(&mut self) -> bool {
        let Some(runs) = self.evictions.next_broken_gang(&self.ledger) else { return false };
        for run in runs {
            self.request_eviction(run, EvictionReason::Gang, None);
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
