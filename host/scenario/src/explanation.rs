//! Why tasks wait, as the command line and the API give it.

use heddle_core::{EvictionReport, Remedy, Step, TaskReport, Time};
use serde_json::{Value, json};

/// The reports of an explanation, as a JSON list.
pub fn reports_json(reports: &[TaskReport]) -> Value {
    reports.iter().map(report_json).collect()
}

/// The evictions of an explanation, as a JSON list.
pub fn evictions_json(reports: &[EvictionReport]) -> Value {
    let each = reports.iter().map(|it| {
        json!({
            "task": it.task,
            "count": it.count,
            "reason": it.reason.code(),
            "due": it.due.map(seconds),
            "summary": it.summary,
        })
    });
    each.collect()
}

fn seconds(time: Time) -> f64 {
    (time - Time::ZERO).as_secs_f64()
}

fn step_json(step: &Step) -> Value {
    let verdicts = step.verdicts.iter().map(|it| {
        json!({
            "state": it.trust.state.code(),
            "level": it.trust.level,
            "reason": it.reason,
            "nodes": it.nodes,
            "example": it.example,
        })
    });
    let mut json = json!({"reason": step.reason.code(), "detail": step.detail, "left": step.left});
    if !step.verdicts.is_empty() {
        json["verdicts"] = verdicts.collect();
    }
    json
}

fn report_json(report: &TaskReport) -> Value {
    let partitions = report.partitions.iter().map(|it| {
        let steps: Value = it.steps.iter().map(step_json).collect();
        json!({"name": it.partition, "home": it.is_home, "nodes": it.nodes, "steps": steps})
    });
    let remedies = report.remedies.iter().map(|Remedy { reason, change, nodes, example, .. }| {
        json!({"reason": reason.code(), "change": change, "nodes": nodes, "example": example})
    });
    json!({
        "task": report.task,
        "count": report.count,
        "since": seconds(report.since),
        "reason": report.reason.code(),
        "summary": report.summary,
        "ahead": report.ahead,
        "estimated_start": report.estimated_start.map(seconds),
        "partitions": partitions.collect::<Value>(),
        "remedies": remedies.collect::<Value>(),
    })
}
