//! The model's side of who may share a node: loans of whole nodes, and the classes that trust keeps apart.

use heddle_core::RunId;

use crate::model::{Allocation, Model, Run};
use crate::terms::job_passes;
use crate::trust::Doubt;

impl Model {
    /// Its class of work, with its user if each user has a class of their own.
    fn class<'a>(&'a self, allocation: &'a Allocation) -> Option<(&'a str, Option<&'a str>)> {
        let class = self.classes.iter().find(|class| job_passes(&class.jobs, allocation))?;
        Some((&class.name, allocation.job.user.as_deref().filter(|_| class.per_user)))
    }

    fn are_kept_apart(&self, left: &Allocation, right: &Allocation) -> bool {
        let classes = self.class(left).zip(self.class(right));
        left.node == right.node && classes.is_some_and(|(left, right)| left != right)
    }

    pub(crate) fn are_strangers(&self, left: &Allocation, right: &Allocation) -> bool {
        let breaks_whole_node =
            left.node == right.node && left.home != right.home && (left.is_whole || right.is_whole);
        breaks_whole_node || self.are_kept_apart(left, right)
    }

    pub(crate) fn meets_a_stranger(&self, allocation: &Allocation, others: &[&Allocation]) -> bool {
        others.iter().any(|other| self.are_strangers(allocation, other))
    }

    /// Whether an older run on its node is of another class.
    pub(crate) fn intrudes(&self, id: RunId) -> bool {
        let own = &self.runs[&id].allocation;
        self.runs.range(..id).any(|(_, older)| self.are_kept_apart(own, &older.allocation))
    }

    /// Where a new plan or policy has made strangers of two runs, one of them is on its way out.
    pub(crate) fn check_strangers_part(&self) {
        let stays = |run: &&Run| {
            !run.is_requested()
                && run.notice.is_none()
                && self.companions(run).all(|it| it.spared_until.is_none())
        };
        let staying = Vec::from_iter(self.runs.values().filter(stays));
        for (at, left) in staying.iter().enumerate() {
            let doubt = self.nodes[left.allocation.node].trust.doubt;
            for right in &staying[..at] {
                // Running work is left alone until a policy has judged it.
                let awaits_policy = if self.are_kept_apart(&left.allocation, &right.allocation) {
                    matches!(doubt, Some(Doubt::NewPolicy | Doubt::Fault))
                } else {
                    left.awaits_plan
                        || right.awaits_plan
                        || !self.lender_of(&left.allocation).has_all_plans()
                        || (left.is_stranded && right.is_stranded)
                };
                assert!(
                    awaits_policy || !self.are_strangers(&left.allocation, &right.allocation),
                    "law 2: {:?} and {:?} share a node",
                    left.allocation.task,
                    right.allocation.task
                );
            }
        }
    }
}
