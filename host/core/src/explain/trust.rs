//! What the trust policy has said of a task and of the nodes that it cannot use.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::obstacles::Obstacle;
use super::{Reason, VerdictReport};
use crate::Scheduler;
use crate::ids::{NodeId, PartitionId, TrustId};
use crate::trust::Answer;
use crate::work::Shape;

/// The most verdicts that one step lists.
const MAX_VERDICTS: usize = 3;

impl Scheduler {
    fn admission(&self, shape: &Shape, partition: PartitionId, class: TrustId) -> Option<&Answer> {
        let answer = self.admissions.answer(shape.workload, class, partition != shape.needs.home);
        answer.filter(|answer| !matches!(answer, Answer::Awaited(..)))
    }

    /// For each of `nodes`, the obstacle that its trust is if the gate is shut. Classes that got the
    /// same answer share one.
    pub(super) fn trust_obstacles(
        &self,
        shape: &Shape,
        partition: PartitionId,
        nodes: &[NodeId],
    ) -> BTreeMap<NodeId, Obstacle> {
        let mut by_answer = BTreeMap::new();
        let obstacle = |&node| {
            let mut answers =
                self.verdicts.classes(node).map(|it| (it, self.admission(shape, partition, it)));
            let (class, answer) = answers.find(|(_, answer)| *answer != Some(&Answer::Allowed))?;
            Some((node, *by_answer.entry(answer).or_insert(Obstacle::Trust(class))))
        };
        nodes.iter().filter(|_| self.admissions.has_policy()).filter_map(obstacle).collect()
    }

    pub(super) fn describe_admission(
        &self,
        shape: &Shape,
        partition: PartitionId,
        class: TrustId,
    ) -> (Reason, String) {
        match self.admission(shape, partition, class) {
            Some(Answer::Denied(words)) => {
                (Reason::Trust, format!("the trust policy does not admit it: {words}"))
            }
            Some(Answer::Failed(cause)) => {
                (Reason::PolicyFault, format!("the trust policy has failed on it: {cause}"))
            }
            _ => (Reason::PolicyFault, "the trust policy has not answered for it yet".into()),
        }
    }

    /// The commonest verdicts among the nodes that `obstacle` stops, if it rests on trust.
    pub(super) fn report_verdicts(
        &self,
        shape: &Shape,
        obstacle: Obstacle,
        nodes: &[NodeId],
    ) -> Vec<VerdictReport> {
        match obstacle {
            Obstacle::Trust(_) => {}
            Obstacle::Clause(at) if shape.clauses[at].reads_trust => {}
            _ => return Vec::new(),
        }
        let mut alike = BTreeMap::new();
        for &node in nodes {
            alike.entry((self.trust(node), self.trust_reason(node))).or_insert((0, node)).0 += 1;
        }
        let mut alike = Vec::from_iter(alike);
        alike.sort_by_key(|(_, (count, first))| (Reverse(*count), *first));
        let reports =
            alike.into_iter().take(MAX_VERDICTS).map(|((trust, reason), (nodes, first))| {
                VerdictReport {
                    trust: trust.clone(),
                    reason,
                    nodes,
                    example: self.node_name(first).to_owned(),
                }
            });
        reports.collect()
    }
}
