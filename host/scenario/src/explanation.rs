//! Why tasks wait, as the command line and the API give it.

use heddle_core::{EvictionReport, Step, TaskReport, Time};
use heddle_wire::api;
use serde_json::{Value, json};

/// The reports of an explanation, as a JSON list.
pub fn reports_json(reports: &[TaskReport]) -> Value {
    json!(Vec::from_iter(reports.iter().map(describe_waiting)))
}

/// The evictions of an explanation, as a JSON list.
pub fn evictions_json(reports: &[EvictionReport]) -> Value {
    json!(Vec::from_iter(reports.iter().map(describe_evicting)))
}

fn seconds(time: Time) -> f64 {
    (time - Time::ZERO).as_secs_f64()
}

#[doc(hidden)]
pub fn describe_evicting(report: &EvictionReport) -> api::Evicting {
    api::Evicting {
        task: report.task.clone(),
        count: report.count,
        reason: report.reason.code().into(),
        due: report.due.map(seconds),
        summary: report.summary.clone(),
    }
}

#[doc(hidden)]
pub fn describe_waiting(report: &TaskReport) -> api::Waiting {
    let partitions = report.partitions.iter().map(|partition| api::Funnel {
        name: partition.partition.clone(),
        home: partition.is_home,
        nodes: partition.nodes,
        steps: partition.steps.iter().map(describe_step).collect(),
    });
    let remedies = report.remedies.iter().map(|remedy| api::Remedy {
        reason: remedy.reason.code().into(),
        change: remedy.change.clone(),
        nodes: remedy.nodes,
        example: remedy.example.clone(),
    });
    api::Waiting {
        task: report.task.clone(),
        count: report.count,
        since: seconds(report.since),
        reason: report.reason.code().into(),
        summary: report.summary.clone(),
        ahead: report.ahead,
        estimated_start: report.estimated_start.map(seconds),
        partitions: partitions.collect(),
        remedies: remedies.collect(),
    }
}

fn describe_step(step: &Step) -> api::Step {
    let verdicts = step.verdicts.iter().map(|verdict| api::SharedVerdict {
        state: verdict.trust.state.code().into(),
        level: verdict.trust.level,
        reason: verdict.reason.clone(),
        nodes: verdict.nodes,
        example: verdict.example.clone(),
    });
    api::Step {
        reason: step.reason.code().into(),
        detail: step.detail.clone(),
        left: step.left,
        verdicts: verdicts.collect(),
    }
}
