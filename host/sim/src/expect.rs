//! Checks `expect`.

use std::collections::BTreeSet;

use heddle_core::Time;
use heddle_scenario::{Expectation, Measure};

use crate::Simulation;
use crate::ledger::JobRecord;

impl Simulation<'_> {
    /// Checks the expectations that are earlier than `next`, or with `None`, all that are left.
    pub(crate) fn check_expectations(&mut self, next: Option<Time>) {
        let is_due = |it: &&Expectation| next.is_none_or(|next| it.at.is_some_and(|at| at < next));
        while let Some(expectation) =
            self.scenario.expectations.get(self.next_expectation).filter(is_due)
        {
            self.next_expectation += 1;
            let when =
                expectation.at.map_or_else(|| "at the end".to_owned(), |at| format!("at {at}"));
            let whose = expectation
                .job
                .as_ref()
                .map_or_else(|| "all jobs".to_owned(), |job| format!("`{job}`"));
            for (key, expected, found) in self.compare(expectation) {
                if expected != found {
                    let message = format!(
                        "{when}, expected `{key}: {expected}` of {whose}, but found {found}"
                    );
                    self.failures.push(expectation.blame(key, message));
                }
            }
        }
    }

    /// Each key, with the expected and the actual value as text.
    fn compare(&mut self, expectation: &Expectation) -> Vec<(&'static str, String, String)> {
        let job = expectation.job.as_deref();
        let records = job
            .and_then(|job| self.ledger.job(job))
            .map_or(&self.ledger.jobs[..], std::slice::from_ref);
        let counts = expectation.counts.iter().map(|&(measure, expected)| {
            let found: u64 = records.iter().map(|record| count(record, measure)).sum();
            (measure.key(), expected.to_string(), found.to_string())
        });
        let mut results: Vec<_> = counts.collect();

        if let Some(expected) = &expectation.nodes {
            let list = |names: BTreeSet<&str>| format!("[{}]", Vec::from_iter(names).join(", "));
            let runs = self
                .ledger
                .runs()
                .filter(|run| job.is_none_or(|job| job == self.ledger.names(run.task).0));
            let found = runs.map(|run| self.scheduler.node_name(run.node)).collect();
            results.push((
                "nodes",
                list(expected.iter().map(String::as_str).collect()),
                list(found),
            ));
        }
        if let (Some(expected), Some(job)) = (expectation.reason, job) {
            let explanation =
                self.scheduler.job(job).and_then(|id| self.scheduler.explain(id, None));
            let reports = explanation.map(|it| it.waiting).unwrap_or_default();
            // A lender's reason counts too: it is the step at which that partition runs out of nodes.
            let last_steps =
                reports.iter().flat_map(|it| &it.partitions).filter_map(|it| it.steps.last());
            let mut reasons = reports
                .iter()
                .map(|it| it.reason)
                .chain(last_steps.filter(|it| it.left == 0).map(|it| it.reason));
            let found = match reports.first() {
                _ if reasons.any(|reason| reason == expected) => expected.code().to_owned(),
                Some(report) => format!("{} ({})", report.reason.code(), report.summary),
                None => "no task that waits".to_owned(),
            };
            results.push(("reason", expected.code().to_owned(), found));
        }
        results
    }
}

fn count(record @ JobRecord { counts, .. }: &JobRecord<'_>, measure: Measure) -> u64 {
    match measure {
        Measure::Running => counts.running,
        Measure::Borrowed => counts.borrowed,
        Measure::Pending => record.pending(),
        Measure::Evicted => counts.evicted,
        Measure::Lost => counts.lost,
        Measure::Finished => counts.finished,
    }
}
