//! Enters a live job again, as a driver does that keeps its work elsewhere.

use heddle_core::{Decision, JobId, Outcome};

use crate::driver::Driver;
use crate::generate::pick;
use crate::resume::NewIds;

#[derive(Clone, Copy, PartialEq)]
enum Way {
    CancelAndRecover,
    ReconcileUnchanged,
    ReconcileChanged,
}

const WAYS: [Way; 8] = [
    Way::CancelAndRecover,
    Way::CancelAndRecover,
    Way::CancelAndRecover,
    Way::CancelAndRecover,
    Way::ReconcileUnchanged,
    Way::ReconcileChanged,
    Way::ReconcileChanged,
    Way::ReconcileChanged,
];

impl Driver {
    pub(crate) fn reentry_input(&mut self) {
        let way = pick(&mut self.disruptions.rng, &WAYS);
        if way == Way::ReconcileUnchanged {
            // Whatever is decided after this can only be due to the call.
            self.step(self.model.now, |_| (), false);
        }
        // The jobs on either side of an eviction have the most to lose, and then those that reserve.
        let mut jobs = Vec::from_iter(self.model.held.iter().map(|allocation| allocation.task.0));
        jobs.extend(
            self.model
                .running(|run| run.notice.is_some())
                .iter()
                .map(|allocation| allocation.task.0),
        );
        if jobs.is_empty() {
            jobs.extend(self.model.reserved.iter().map(|it| it.task.0));
        }
        if jobs.is_empty() || self.disruptions.rng.bool() {
            jobs = self.model.live_jobs();
        }
        let Some(job) = self.disruptions.rng.choice(jobs) else { return };
        self.say(|_| format!("{job:?} is entered again"));
        self.note_what_is_entered(job, way);
        match way {
            Way::CancelAndRecover => self.enter_again(job),
            Way::ReconcileUnchanged => self.reconcile_unchanged(job),
            Way::ReconcileChanged => self.reconcile_changed(job),
        }
        self.check_books();
    }

    fn note_what_is_entered(&mut self, job: JobId, way: Way) {
        let model = &self.model;
        let runs = || model.runs.values().filter(|run| run.allocation.task.0 == job);
        let has_hold = !model.held_tasks_of(job).is_empty();
        let has_loan = runs().any(|run| model.is_loan(&run.allocation));
        let has_notice = runs().any(|run| run.notice.is_some());
        let has_reservation = model.reserved.iter().any(|it| it.task.0 == job);
        let is_recovered = way == Way::CancelAndRecover;
        let events = [
            ("re-entry", is_recovered),
            ("re-entry with a hold", is_recovered && has_hold),
            ("re-entry with a loan", is_recovered && has_loan),
            ("reconciled with a hold", !is_recovered && has_hold),
            ("reconciled with a loan", !is_recovered && has_loan),
            ("reconciled with a notice", !is_recovered && has_notice),
            ("reconciled with a reservation", !is_recovered && has_reservation),
        ];
        for (what, has_happened) in events {
            if has_happened {
                self.note(what);
            }
        }
    }

    /// Cancels the job and recovers it, which gives it and its runs new ids.
    fn enter_again(&mut self, job: JobId) {
        self.model.keep_graces_of_victims(&self.model.held_tasks_of(job));
        self.scheduler.keep_graces(job);
        self.scheduler.cancel(job);
        for decision in self.scheduler.take_consequences() {
            if let Decision::Ended { run, outcome, .. } = decision {
                assert_eq!(
                    (self.model.run(run).allocation.task.0, outcome),
                    (job, Outcome::Cancelled)
                );
                let ended = self.model.run(run).allocation.clone();
                self.model.come_nearer(&ended);
            } else {
                self.take(decision);
            }
        }

        let node_ids = self.node_ids();
        let recovery = self.scheduler.recover(self.model.protected_until);
        let new_ids = self.model.resume_jobs(recovery, &[job], &node_ids);
        self.say(|_| format!("it is now {:?}, with {:?}", new_ids.jobs, new_ids.runs));
        self.adopt_resumed_runs(&new_ids);
    }

    pub(crate) fn adopt_resumed_runs(&mut self, new_ids: &NewIds) {
        self.model.adopt_new_ids(new_ids);
        self.rename_runs_on_agenda(&new_ids.runs);
        // No grant counts a resumed loan, so its lender lends no more until it has a new plan.
        for id in new_ids.runs.values() {
            let allocation = &self.model.runs[id].allocation;
            if self.model.is_loan(allocation) {
                self.close_until_next_plan(self.model.partition(allocation.node));
            }
        }
    }
}
