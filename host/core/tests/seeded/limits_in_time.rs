//! The model's side of time limits, and of drains that have a deadline.

use heddle_core::Time;

use crate::model::{Allocation, Model, Run};

impl Run {
    fn limit(&self) -> Option<Time> {
        Some(self.started + self.allocation.job.time_limit?)
    }
}

impl Model {
    /// Whether a task that starts now would be gone by its node's deadline, if that has one.
    pub(crate) fn ends_in_time(&self, allocation: &Allocation) -> bool {
        let end = allocation.job.time_limit.map(|limit| self.now + limit);
        self.nodes[allocation.node]
            .deadline
            .is_none_or(|deadline| end.is_some_and(|end| end <= deadline))
    }

    pub(crate) fn close_drained_nodes(&mut self) {
        for node in &mut self.nodes {
            if node.is_up && node.deadline.is_some_and(|deadline| deadline <= self.now) {
                node.is_up = false;
                node.is_draining = true;
            }
        }
    }

    /// The deadline of the run's node, unless its limit ends it by then.
    pub(crate) fn drained_at(&self, run: &Run) -> Option<Time> {
        let deadline = self.nodes[run.allocation.node].deadline?;
        run.limit().is_none_or(|limit| limit > deadline).then_some(deadline)
    }

    /// Whether the run, or the first of its gang, has reached its limit.
    pub(crate) fn is_out_of_time(&self, run: &Run) -> bool {
        self.out_of_time.contains(&run.allocation.task.0)
            || run.limit().is_some_and(|limit| limit <= self.now)
    }

    pub(crate) fn check_limits_in_time(&self) {
        for run in self.runs.values().filter(|run| !run.is_requested() && !self.is_spared(run)) {
            assert!(
                !self.is_out_of_time(run),
                "{:?} runs beyond its time limit",
                run.allocation.task
            );
            if let Some(deadline) = self.drained_at(run) {
                let is_undisturbed = self.companions(run).all(|it| it.spared_until.is_none());
                assert!(
                    deadline > self.now,
                    "{:?} runs beyond its node's deadline",
                    run.allocation.task
                );
                assert!(
                    !is_undisturbed || run.notice.is_some_and(|(due, _)| due <= deadline),
                    "{:?} has no notice of its node's deadline",
                    run.allocation.task
                );
            }
        }
        assert!(
            self.pending.keys().all(|task| !self.out_of_time.contains(&task.0)),
            "a gang waits on beyond its time limit"
        );
    }
}
