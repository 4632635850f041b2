//! The evictions that a job's running tasks face.

use std::collections::BTreeMap;

use super::{EvictionReport, Explainer};
use crate::api::EvictionReason;
use crate::ledger::{Fitness, Job, Ledger};
use crate::world::World;

impl Explainer<'_> {
    pub(super) fn report_evictions(
        &self,
        world: &World,
        ledger: &Ledger,
        job: &Job,
    ) -> Vec<EvictionReport> {
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        for run in job.runs().map(|run| ledger.run(run)) {
            let group = run.allocation.task.group;
            let told_to_stop = run.evicted_for.map(|reason| (None, reason, None, group));
            let noticed = self.evictions.eviction_of(ledger, run.id).map(|eviction| {
                (
                    Some(eviction.due),
                    eviction.reason,
                    eviction.beneficiary.map(|task| task.job),
                    group,
                )
            });
            if let Some(key) = told_to_stop.or(noticed) {
                alike.entry(key).or_default().push(run);
            }
        }

        // One task's lack of trust evicts all of its gang, so that task's node is the one to name.
        let unfit = job.runs().map(|run| ledger.run(run)).find(|run| run.fitness != Fitness::Fit);
        let mut reports = Vec::new();
        for ((due, reason, beneficiary, group), runs) in alike {
            let distrusted = unfit.filter(|_| reason == EvictionReason::Trust);
            let node = distrusted.unwrap_or(runs[0]).allocation.node;
            let name = world.node_name(node);
            let beneficiary = beneficiary.and_then(|job| ledger.find_job(job));
            let cause = match (reason, beneficiary) {
                (_, Some(other)) => format!("`{}` needs the room", other.name),
                (EvictionReason::Trust, _) => {
                    format!("{name} is {}: {}", self.trust.shown(node), self.trust.reason(node))
                }
                (EvictionReason::Recall, _) if due.is_some() => {
                    "no grant covers the loan any more".to_owned()
                }
                (EvictionReason::Gang, _) => "the gang has lost a task that it needs".to_owned(),
                (EvictionReason::Drain, _) => "a node's drain has its deadline then".to_owned(),
                (EvictionReason::TimeLimit, _) => "the job's `time-limit` is reached".to_owned(),
                _ => "the grace is over".to_owned(),
            };
            let when =
                due.map_or("told to stop".to_owned(), |due| format!("to be evicted at {due}"));
            let task = job.groups[group as usize].name.to_string();
            let summary = format!("{when}, since {cause}");
            reports.push(EvictionReport { task, count: runs.len(), reason, due, summary });
        }
        reports
    }
}
