//! `heddle explain`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use heddle_core::{Error, Explanation, Remedy, Step, TaskReport, Time, VerdictReport};
use heddle_sim::{JobState, Simulation};
use serde_json::{Value, json};

use crate::output::{self, count};
use crate::{Failure, Format};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The job's name.
    job: String,
    /// A scenario file. Repeat it to merge several.
    #[arg(long, required = true, value_name = "FILE")]
    scenario: Vec<PathBuf>,
    /// The simulated time, such as 90s. The default is the scenario's end.
    #[arg(long, value_name = "T", value_parser = heddle_units::parse_duration)]
    at: Option<Duration>,
    /// Look at this node only.
    #[arg(long, value_name = "N")]
    node: Option<String>,
}

pub(crate) fn run(
    arguments: &Arguments,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let scenario = crate::load(&arguments.scenario)?;
    let policies = crate::sandbox::policies(&scenario)?;
    let mut simulation = Simulation::new(&scenario, &policies);
    // A misspelt job should not cost a whole run.
    simulation.explain(&arguments.job, None)?;
    simulation.run_until(arguments.at.map(|at| Time::ZERO + at).or(scenario.until), &mut ())?;
    let (state, explanation) = simulation.explain(&arguments.job, arguments.node.as_deref())?;

    let waiting = explanation.as_ref().map_or(&[][..], |it| &it.waiting);
    let (code, words) = describe(&state, explanation.as_ref());
    if format == Format::Json {
        let reason = match state {
            JobState::Rejected(Error::QueueStopped(_)) => Some("queue-stopped"),
            JobState::Rejected(_) => Some("user-not-allowed"),
            _ => waiting.first().map(|report| report.reason.code()),
        };
        let tasks: Vec<_> = waiting.iter().map(report_json).collect();
        let at = seconds(simulation.now());
        let report = json!({
            "job": arguments.job,
            "at": at,
            "state": code,
            "summary": words,
            "reason": reason,
            "waiting": tasks,
        });
        return Ok(output::json(out, &report)?);
    }
    writeln!(out, "{} at {}: {words}", arguments.job, simulation.now())?;
    Ok(waiting.iter().try_for_each(|report| print_report(report, out))?)
}

fn describe(state: &JobState, explanation: Option<&Explanation>) -> (&'static str, String) {
    match (state, explanation) {
        (_, Some(Explanation { running, finished, waiting, .. })) => {
            let pending: usize = waiting.iter().map(|report| report.count).sum();
            (
                if pending > 0 { "pending" } else { "running" },
                format!("{pending} pending, {running} running, {finished} finished"),
            )
        }
        (JobState::NotSubmitted(time), _) => {
            ("not-submitted", format!("it will be submitted at {time}"))
        }
        (JobState::Rejected(error), _) => ("rejected", format!("it was rejected: {error}")),
        (JobState::Cancelled, _) => ("cancelled", "it was cancelled".to_owned()),
        _ => ("finished", "it has finished".to_owned()),
    }
}

fn print_report(report: &TaskReport, out: &mut impl Write) -> io::Result<()> {
    writeln!(
        out,
        "\n{}, {} pending since {}",
        report.task,
        count(report.count, "task"),
        report.since
    )?;
    writeln!(out, "{}: {}", report.reason.code(), report.summary)?;
    for partition in &report.partitions {
        let role = if partition.is_home { "home" } else { "lender" };
        writeln!(out, "\n  {role} {}, {}", partition.partition, count(partition.nodes, "node"))?;
        let width = partition.nodes.to_string().len();
        for step in &partition.steps {
            writeln!(
                out,
                "    {:>width$} left after {}: {}",
                step.left,
                step.reason.code(),
                step.detail
            )?;
            for VerdictReport { trust, reason, nodes, example, .. } in &step.verdicts {
                let who = match nodes {
                    1 => format!("{example} is"),
                    _ => format!("{example} and {} more are", nodes - 1),
                };
                writeln!(out, "    {:width$}   {who} {trust}: {reason}", "")?;
            }
        }
    }
    if !report.remedies.is_empty() {
        writeln!(out, "\n  Any one of these would place the next task:")?;
    } else if !report.partitions.is_empty() {
        writeln!(out, "\n  No single change would place it.")?;
    }
    report.remedies.iter().try_for_each(|it| {
        writeln!(out, "    {} ({}, such as {})", it.change, count(it.nodes, "node"), it.example)
    })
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
        "partitions": partitions.collect::<Value>(),
        "remedies": remedies.collect::<Value>(),
    })
}
