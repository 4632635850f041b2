//! `heddle explain`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use heddle_core::{Error, Explanation, Time};
use heddle_sim::{JobState, Simulation};
use serde_json::{Value, json};

use crate::output::{self, count};
use crate::remote::Connection;
use crate::remote::print::{field, items};
use crate::{Failure, Format};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The job's name.
    job: String,
    /// A scenario file. Repeat it to merge several. Without it, a server is asked.
    #[arg(long, value_name = "FILE")]
    scenario: Vec<PathBuf>,
    /// The simulated time, such as 90s. The default is the scenario's end.
    #[arg(long, value_name = "T", requires = "scenario", value_parser = heddle_units::parse_duration)]
    at: Option<Duration>,
    /// Look at this node only.
    #[arg(long, value_name = "N")]
    node: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

pub(crate) fn run(
    arguments: &Arguments,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let Arguments { job, scenario, node, connection, .. } = arguments;
    let report = match scenario.is_empty() {
        true => connection
            .open()?
            .request("GET", &["jobs", job, "explain"])
            .query("node", node.as_ref())
            .send()?,
        false => simulate(arguments)?,
    };
    if format == Format::Json {
        return Ok(output::json(out, &report)?);
    }
    writeln!(
        out,
        "{} at {}: {}",
        field(&report, "job"),
        field(&report, "at"),
        field(&report, "summary")
    )?;
    for eviction in items(&report["evictions"]) {
        let [task, reason, summary] = ["task", "reason", "summary"].map(|key| field(eviction, key));
        let tasks = count(number(eviction, "count"), "task");
        writeln!(out, "\n{task}, {tasks} evicting\n{reason}: {summary}")?;
    }
    Ok(items(&report["waiting"]).iter().try_for_each(|report| print_report(report, out))?)
}

fn simulate(arguments: &Arguments) -> Result<Value, Failure> {
    let scenario = crate::load(&arguments.scenario)?;
    let policies = crate::sandbox::policies(&scenario)?;
    let mut simulation = Simulation::new(&scenario, &policies);
    // A misspelt job should not cost a whole run.
    simulation.explain(&arguments.job, None)?;
    simulation.run_until(arguments.at.map(|at| Time::ZERO + at).or(scenario.until), &mut ())?;
    let (state, explanation) = simulation.explain(&arguments.job, arguments.node.as_deref())?;

    let waiting = explanation.as_ref().map_or(&[][..], |it| &it.waiting);
    let evictions = explanation.as_ref().map_or(&[][..], |it| &it.evictions);
    let (code, words) = describe(&state, explanation.as_ref());
    let reason = match state {
        JobState::Rejected(Error::QueueStopped(_)) => Some("queue-stopped"),
        JobState::Rejected(_) => Some("user-not-allowed"),
        _ => waiting.first().map(|report| report.reason.code()),
    };
    Ok(json!({
        "job": arguments.job,
        "at": (simulation.now() - Time::ZERO).as_secs_f64(),
        "state": code,
        "summary": words,
        "reason": reason,
        "waiting": heddle_scenario::reports_json(waiting),
        "evictions": heddle_scenario::evictions_json(evictions),
    }))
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
        (JobState::TimedOut, _) => ("timed-out", "it has reached its time limit".to_owned()),
        _ => ("finished", "it has finished".to_owned()),
    }
}

fn number(item: &Value, key: &str) -> u64 {
    item[key].as_u64().unwrap_or(0)
}

fn print_report(report: &Value, out: &mut impl Write) -> io::Result<()> {
    let [task, since, reason, summary] =
        ["task", "since", "reason", "summary"].map(|key| field(report, key));
    writeln!(
        out,
        "\n{task}, {} pending since {since}\n{reason}: {summary}",
        count(number(report, "count"), "task")
    )?;
    match number(report, "ahead") {
        0 => {}
        1 => writeln!(out, "1 task is ahead of it in its queue.")?,
        ahead => writeln!(out, "{ahead} tasks are ahead of it in its queue.")?,
    }
    if !report["estimated_start"].is_null() {
        writeln!(
            out,
            "Its estimated start, by time limits, is at {}.",
            field(report, "estimated_start")
        )?;
    }
    let (partitions, remedies) = (items(&report["partitions"]), items(&report["remedies"]));
    partitions.iter().try_for_each(|partition| print_partition(partition, out))?;
    if !remedies.is_empty() {
        writeln!(out, "\n  Any one of these would place the next task:")?;
    } else if !partitions.is_empty() {
        writeln!(out, "\n  No single change would place it.")?;
    }
    remedies.iter().try_for_each(|it| {
        writeln!(
            out,
            "    {} ({}, such as {})",
            field(it, "change"),
            count(number(it, "nodes"), "node"),
            field(it, "example")
        )
    })
}

fn print_partition(partition: &Value, out: &mut impl Write) -> io::Result<()> {
    let (role, nodes) =
        (if partition["home"] == true { "home" } else { "lender" }, number(partition, "nodes"));
    writeln!(out, "\n  {role} {}, {}", field(partition, "name"), count(nodes, "node"))?;
    let width = nodes.to_string().len();
    for step in items(&partition["steps"]) {
        writeln!(
            out,
            "    {:>width$} left after {}: {}",
            number(step, "left"),
            field(step, "reason"),
            field(step, "detail")
        )?;
        for verdict in items(&step["verdicts"]) {
            let [example, state, reason] =
                ["example", "state", "reason"].map(|key| field(verdict, key));
            let who = match number(verdict, "nodes") {
                ..=1 => format!("{example} is"),
                nodes => format!("{example} and {} more are", nodes - 1),
            };
            let level = if state == "trusted" {
                format!(" at level {}", verdict["level"])
            } else {
                String::new()
            };
            writeln!(out, "    {:width$}   {who} {state}{level}: {reason}", "")?;
        }
    }
    Ok(())
}
