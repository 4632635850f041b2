//! Graces that outlive their notice, when a scheduler is rebuilt or a job is entered again.

use heddle_core::{EvictionReason, ResumedRun, Time};

use crate::model::{Model, Run, Task};

/// A grace that goes on if the run gets notice again before `valid_until`.
#[derive(Clone, Copy)]
pub(crate) struct KeptGrace {
    pub(crate) noticed_at: Time,
    /// `None` if the decisions do not show whether the scheduler has kept this grace.
    pub(crate) due: Option<Time>,
    /// False where a recall has a grace of its own, as for a victim whose beneficiary was entered again.
    pub(crate) binds_recall: bool,
    valid_until: Time,
}

impl Run {
    pub(crate) fn kept_grace_at(&self, now: Time) -> Option<KeptGrace> {
        self.kept_grace.filter(|kept| now < kept.valid_until)
    }

    /// The grace that a driver would store now. A notice for trust is no grace.
    pub(crate) fn grace_to_keep(&self, now: Time) -> Option<KeptGrace> {
        let valid_until = now + ResumedRun::TIME_TO_CONFIRM;
        match self.notice {
            _ if self.is_requested() => None,
            Some((_, EvictionReason::Trust | EvictionReason::Drain)) => None,
            Some((due, _)) => Some(KeptGrace {
                noticed_at: self.noticed_at,
                due: Some(due),
                binds_recall: true,
                valid_until,
            }),
            None => Some(KeptGrace { binds_recall: true, valid_until, ..self.kept_grace_at(now)? }),
        }
    }
}

impl Model {
    /// What `Scheduler::keep_graces` promises to the victims of the holds of these tasks.
    pub(crate) fn keep_graces_of_victims(&mut self, held: &[Task]) {
        if !held.is_empty() {
            self.keep_graces(held);
        }
    }

    /// Any notice may keep its grace, and those for the tasks in `held` must.
    pub(crate) fn keep_graces(&mut self, held: &[Task]) {
        let valid_until = self.now + ResumedRun::TIME_TO_CONFIRM;
        for run in self.runs.values_mut() {
            let Some((due, _)) = run.notice else { continue };
            // Any other notice may hide a claim of this job, or have just been handed over to it.
            let is_victim = run.beneficiary.is_some_and(|task| held.contains(&task));
            let due = is_victim.then_some(due);
            run.kept_grace = Some(KeptGrace {
                noticed_at: run.noticed_at,
                due,
                binds_recall: false,
                valid_until,
            });
        }
    }

    /// A notice neither starts a kept grace over nor cuts it short.
    pub(crate) fn check_kept_grace(&self, run: &Run, due: Time, reason: EvictionReason) {
        let kept_due = |run: &Run| {
            let kept = run.kept_grace_at(self.now)?;
            kept.due.filter(|_| kept.binds_recall || reason != EvictionReason::Recall)
        };
        let Some(own_due) = kept_due(run) else { return };
        if matches!(reason, EvictionReason::Trust | EvictionReason::Drain) {
            return;
        }
        let mut latest_due = self.now;
        for companion in self.companions(run).filter(|it| !it.is_requested()) {
            // A gang leaves together, so a task of it that had no notice starts the grace of all.
            let Some(companion_due) = kept_due(companion) else { return };
            latest_due = latest_due.max(companion_due);
        }
        assert!(due <= latest_due, "a grace that was to end at {latest_due} has started over");
        if run.notice.is_none() {
            // The new notice may be for another reason, which is owed a shorter grace.
            let earliest_due = own_due.min(self.now + self.own_grace(run, reason));
            assert!(due >= earliest_due, "a grace that was to end at {own_due} is cut short");
        }
    }
}
