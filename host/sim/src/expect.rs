//! Checks `expect`.

use std::collections::BTreeSet;

use heddle_core::{Reason, Time};
use heddle_scenario::{Expectation, Measure};

use crate::Simulation;
use crate::ledger::JobRecord;

/// One key of an expectation, with both values as text.
struct Finding {
    key: &'static str,
    expected: String,
    found: String,
}

impl Simulation<'_> {
    /// Checks the expectations that are earlier than `next`, or with `None`, all that are left.
    pub(crate) fn check_expectations(&mut self, next: Option<Time>) {
        let is_due = |it: &&Expectation| next.is_none_or(|next| it.at.is_some_and(|at| at < next));
        while let Some(expectation) =
            self.scenario.expectations.get(self.next_expectation).filter(is_due)
        {
            self.next_expectation += 1;
            self.check(expectation);
        }
    }

    fn check(&mut self, expectation: &Expectation) {
        let when = match expectation.at {
            Some(at) => format!("at {at}"),
            None => "at the end".to_owned(),
        };
        let whose = match &expectation.job {
            Some(job) => format!("`{job}`"),
            None => "all jobs".to_owned(),
        };
        for Finding { key, expected, found } in self.findings(expectation) {
            if expected != found {
                let message =
                    format!("{when}, expected `{key}: {expected}` of {whose}, but found {found}");
                self.failures.push(expectation.blame(key, message));
            }
        }
    }

    fn findings(&mut self, expectation: &Expectation) -> Vec<Finding> {
        let job = expectation.job.as_deref();
        let records = match job.and_then(|job| self.ledger.job(job)) {
            Some(record) => std::slice::from_ref(record),
            None => &self.ledger.jobs,
        };
        let mut findings = Vec::new();
        for &(measure, expected) in &expectation.counts {
            let found: u64 = records.iter().map(|record| count(record, measure)).sum();
            let (expected, found) = (expected.to_string(), found.to_string());
            findings.push(Finding { key: measure.key(), expected, found });
        }
        if let Some(expected) = &expectation.nodes {
            let expected = list(expected.iter().map(String::as_str).collect());
            findings.push(Finding { key: "nodes", expected, found: list(self.nodes_in_use(job)) });
        }
        if let (Some(expected), Some(job)) = (expectation.reason, job) {
            let found = self.reason_found(job, expected);
            findings.push(Finding { key: "reason", expected: expected.code().to_owned(), found });
        }
        findings
    }

    /// By one job, or with `None`, by any.
    fn nodes_in_use(&self, job: Option<&str>) -> BTreeSet<&str> {
        let mut nodes = BTreeSet::new();
        for run in self.ledger.runs() {
            if job.is_none_or(|job| job == self.ledger.names(run.task).0) {
                nodes.insert(self.scheduler.node_name(run.node));
            }
        }
        nodes
    }

    /// The code of `expected` if that is among the reasons why the job waits, or else its first reason.
    fn reason_found(&mut self, job: &str, expected: Reason) -> String {
        let explanation = self.scheduler.job(job).and_then(|id| self.scheduler.explain(id, None));
        let reports = explanation.map(|it| it.waiting).unwrap_or_default();
        for report in &reports {
            // A lender's reason counts too: it is the step at which that partition runs out of nodes.
            let mut last_steps = report.partitions.iter().filter_map(|it| it.steps.last());
            if report.reason == expected
                || last_steps.any(|step| step.left == 0 && step.reason == expected)
            {
                return expected.code().to_owned();
            }
        }
        match reports.first() {
            Some(report) => format!("{} ({})", report.reason.code(), report.summary),
            None => "no task that waits".to_owned(),
        }
    }
}

fn list(names: BTreeSet<&str>) -> String {
    format!("[{}]", Vec::from_iter(names).join(", "))
}

fn count(record: &JobRecord<'_>, measure: Measure) -> u64 {
    let counts = record.counts;
    match measure {
        Measure::Running => counts.running,
        Measure::Borrowed => counts.borrowed,
        Measure::Pending => record.pending(),
        Measure::Evicted => counts.evicted,
        Measure::Lost => counts.lost,
        Measure::Finished => counts.finished,
    }
}
