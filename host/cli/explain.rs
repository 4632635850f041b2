//! `heddle explain`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use heddle_core::{Error, Explanation, Time};
use heddle_sim::{JobState, Simulation};
use heddle_wire::api::{self, Funnel, Waiting};

use crate::output::count;
use crate::printer::{Printer, date};
use crate::{Failure, Format};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The job's name.
    job: String,
    /// A scenario file. Repeat it to merge several. Without it, a server is asked.
    #[arg(long, value_name = "FILE", required = !cfg!(feature = "server"))]
    scenario: Vec<PathBuf>,
    /// The simulated time, such as 90s. The default is the scenario's end.
    #[arg(long, value_name = "T", requires = "scenario", value_parser = heddle_units::parse_duration)]
    at: Option<Duration>,
    /// Look at this node only.
    #[arg(long, value_name = "N")]
    node: Option<String>,
    #[cfg(feature = "server")]
    #[command(flatten)]
    connection: crate::remote::Connection,
}

pub(crate) fn run(
    arguments: &Arguments,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let report = match &arguments.scenario[..] {
        #[cfg(feature = "server")]
        [] => ask_server(arguments)?,
        files => simulate(files, arguments)?,
    };
    Printer { format, out }.either(&report, |out| {
        out.line(format!("{} at {}: {}", report.job, date(report.at), report.summary))?;
        for eviction in &report.evictions {
            out.line("")?;
            out.line(format!("{}, {} evicting", eviction.task, count(eviction.count, "task")))?;
            out.line(format!("{}: {}", eviction.reason, eviction.summary))?;
        }
        report.waiting.iter().try_for_each(|waiting| print_waiting(waiting, out))
    })
}

#[cfg(feature = "server")]
fn ask_server(arguments: &Arguments) -> Result<api::Explanation, Failure> {
    let client = arguments.connection.open()?;
    let focus = api::query::Focus { node: arguments.node.clone() };
    Ok(client.request("GET", &["jobs", &arguments.job, "explain"]).params(&focus).answer()?)
}

fn simulate(files: &[PathBuf], arguments: &Arguments) -> Result<api::Explanation, Failure> {
    let scenario = crate::load(files)?;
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
    Ok(api::Explanation {
        job: arguments.job.clone(),
        at: (simulation.now() - Time::ZERO).as_secs_f64(),
        state: code.into(),
        summary: words,
        reason: reason.map(String::from),
        waiting: waiting.iter().map(heddle_scenario::describe_waiting).collect(),
        evictions: evictions.iter().map(heddle_scenario::describe_evicting).collect(),
    })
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

fn print_waiting(waiting: &Waiting, out: &mut Printer<'_>) -> Result<(), Failure> {
    let tasks = count(waiting.count, "task");
    out.line("")?;
    out.line(format!("{}, {tasks} pending since {}", waiting.task, date(waiting.since)))?;
    out.line(format!("{}: {}", waiting.reason, waiting.summary))?;
    match waiting.ahead {
        0 => {}
        1 => out.line("1 task is ahead of it in its queue.")?,
        ahead => out.line(format!("{ahead} tasks are ahead of it in its queue."))?,
    }
    if let Some(start) = waiting.estimated_start {
        out.line(format!("Its estimated start, by time limits, is at {}.", date(start)))?;
    }
    for funnel in &waiting.partitions {
        print_funnel(funnel, out)?;
    }
    if !waiting.remedies.is_empty() {
        out.line("")?;
        out.line("  Any one of these would place the next task:")?;
    } else if !waiting.partitions.is_empty() {
        out.line("")?;
        out.line("  No single change would place it.")?;
    }
    for remedy in &waiting.remedies {
        let nodes = count(remedy.nodes, "node");
        out.line(format!("    {} ({nodes}, such as {})", remedy.change, remedy.example))?;
    }
    Ok(())
}

fn print_funnel(funnel: &Funnel, out: &mut Printer<'_>) -> Result<(), Failure> {
    let role = if funnel.home { "home" } else { "lender" };
    out.line("")?;
    out.line(format!("  {role} {}, {}", funnel.name, count(funnel.nodes, "node")))?;
    let width = funnel.nodes.to_string().len();
    for step in &funnel.steps {
        out.line(format!("    {:>width$} left after {}: {}", step.left, step.reason, step.detail))?;
        for api::SharedVerdict { state, level, reason, nodes, example } in &step.verdicts {
            let who = match nodes {
                ..=1 => format!("{example} is"),
                _ => format!("{example} and {} more are", nodes - 1),
            };
            let level =
                if state == "trusted" { format!(" at level {level}") } else { String::new() };
            out.line(format!("    {:width$}   {who} {state}{level}: {reason}", ""))?;
        }
    }
    Ok(())
}
