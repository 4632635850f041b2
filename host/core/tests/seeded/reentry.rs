//! Enters a live job again, as the Kubernetes driver does when one of its pods has changed.

use heddle_core::{Decision, JobId, Outcome};

use crate::driver::Driver;

impl Driver {
    pub(crate) fn reentry_input(&mut self) {
        // The jobs on either side of an eviction have the most to lose.
        let mut jobs = Vec::from_iter(self.model.held.iter().map(|allocation| allocation.task.0));
        jobs.extend(
            self.model
                .running(|run| run.notice.is_some())
                .iter()
                .map(|allocation| allocation.task.0),
        );
        if jobs.is_empty() || self.disruptions.rng.bool() {
            jobs = self.model.live_jobs();
        }
        let Some(job) = self.disruptions.rng.choice(jobs) else { return };
        self.say(|_| format!("{job:?} is entered again"));
        self.note("re-entry");
        if self.model.held.iter().any(|allocation| allocation.task.0 == job) {
            self.note("re-entry with a hold");
        }
        let runs = self.model.running(|run| run.allocation.task.0 == job);
        if runs.iter().any(|allocation| self.model.is_loan(allocation)) {
            self.note("re-entry with a loan");
        }
        self.enter_again(job);
        self.check_books();
    }

    /// Cancels the job and recovers it, which gives it and its runs new ids.
    fn enter_again(&mut self, job: JobId) {
        self.model.keep_graces_of_victims(job);
        self.scheduler.keep_graces(job);
        self.scheduler.cancel(job);
        for decision in self.scheduler.take_consequences() {
            if let Decision::Ended { run, outcome, .. } = decision {
                assert_eq!(
                    (self.model.run(run).allocation.task.0, outcome),
                    (job, Outcome::Cancelled)
                );
            } else {
                self.take(decision);
            }
        }

        let node_ids = self.node_ids();
        let recovery = self.scheduler.recover(self.model.protected_until);
        let new_ids = self.model.resume_jobs(recovery, &[job], &node_ids);
        self.say(|_| format!("it is now {:?}, with {:?}", new_ids.jobs, new_ids.runs));
        self.model.adopt_new_ids(&new_ids);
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
