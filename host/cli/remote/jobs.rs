//! `heddle job`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use heddle_client::Client;
use heddle_scenario::requests;
use heddle_wire::api::query::{Cancelling, Fence, JobListing};
use heddle_wire::api::{self, Info, Job, JobState, JobUpdate, TaskUpdate, Token};
use heddle_wire::spec::Places;

use super::print::{self, cell};
use crate::Failure;
use crate::output::{self, Level};
use crate::printer::{Printer, date};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Submit the jobs in some files. Submitting the same job again changes nothing.
    Submit {
        /// YAML or JSON: one job, or a scenario with `jobs`.
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// List jobs.
    List {
        /// The default is both pending and running.
        #[arg(long, value_parser = job_state())]
        state: Option<JobState>,
        /// Only those in this queue and below it.
        #[arg(long)]
        queue: Option<String>,
        /// Only this user's.
        #[arg(long)]
        user: Option<String>,
    },
    /// Show where each of a job's tasks is.
    Show { job: String },
    /// Change how many tasks a job has. Fewer cancels the last ones.
    Resize {
        job: String,
        #[arg(required = true, value_name = "TASK=COUNT", value_parser = counted)]
        counts: Vec<(String, u32)>,
    },
    /// Replace the nodes and racks that a job's tasks avoid. What runs stays.
    Avoid {
        job: String,
        /// The name of its tasks.
        task: String,
        /// Repeat it for several.
        #[arg(long = "node", value_name = "NODE")]
        nodes: Vec<String>,
        /// Repeat it for several.
        #[arg(long = "rack", value_name = "RACK")]
        racks: Vec<String>,
    },
    /// Give a job another queue or priority. What runs goes on.
    #[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
    Move {
        job: String,
        /// A leaf that takes the job's user, and has room under its limits.
        #[arg(long, group = "change")]
        queue: Option<String>,
        /// Higher goes first.
        #[arg(long, group = "change", allow_negative_numbers = true)]
        priority: Option<i32>,
    },
    /// Say that a task is done.
    Finish(Task),
    /// Say that a task has stopped before it was done, so that it waits again.
    Release(Task),
    /// Cancel a job.
    Cancel {
        job: String,
        /// Also drop its record, so that its name can be used again.
        #[arg(long)]
        forget: bool,
    },
    /// Print a new token that reads this job only.
    Token { job: String },
}

#[derive(clap::Args)]
pub(crate) struct Task {
    job: String,
    /// Such as worker/0.
    #[arg(value_name = "TASK/INDEX", value_parser = super::task)]
    task: (String, u32),
    /// The run that is meant, so that a later one is left alone.
    #[arg(long)]
    run: Option<i64>,
}

fn counted(text: &str) -> Result<(String, u32), &'static str> {
    text.rsplit_once('=')
        .and_then(|(task, count)| Some((task.into(), count.parse().ok()?)))
        .ok_or("expected such as worker=8")
}

fn job_state() -> impl TypedValueParser<Value = JobState> {
    PossibleValuesParser::new(JobState::ALL.map(JobState::code)).map(|code| {
        JobState::ALL.into_iter().find(|it| it.code() == code).expect("it is one of their codes")
    })
}

fn standing(job: &Job) -> String {
    match job.state {
        JobState::Finished => "has finished".into(),
        JobState::Cancelled => "is cancelled".into(),
        JobState::TimedOut => "has reached its time limit".into(),
        JobState::Pending | JobState::Running => {
            format!("has {} running and {} pending", job.counts.running, job.counts.pending)
        }
    }
}

pub(super) fn run(command: Command, client: &Client, out: &mut Printer<'_>) -> Result<(), Failure> {
    let patch = |job: &str, update| client.request("PATCH", &["jobs", job]).body(&update).answer();
    let update = |job: &str, tasks: BTreeMap<String, TaskUpdate>| {
        patch(job, JobUpdate { tasks, ..JobUpdate::default() })
    };
    let job: Job = match command {
        Command::Submit { files } => return submit(&files, client, out),
        Command::List { state, queue, user } => {
            return list(&JobListing { state, queue, user, ..JobListing::default() }, client, out);
        }
        Command::Show { job } => {
            return show(&client.request("GET", &["jobs", &job, "info"]).answer()?, out);
        }
        Command::Token { job } => {
            let token: Token = client.request("POST", &["jobs", &job, "tokens"]).answer()?;
            return out.sentence(&token, cell(token.token.as_ref()));
        }
        Command::Resize { job, counts } => {
            let resize = |(task, count)| (task, TaskUpdate { count: Some(count), avoid: None });
            update(&job, counts.into_iter().map(resize).collect())?
        }
        Command::Avoid { job, task, nodes, racks } => {
            let avoid = Some(Places { nodes, racks });
            update(&job, [(task, TaskUpdate { count: None, avoid })].into())?
        }
        Command::Move { job, queue, priority } => {
            patch(&job, JobUpdate { queue, priority, ..JobUpdate::default() })?
        }
        Command::Finish(task) => report(&task, "finish", client)?,
        Command::Release(task) => report(&task, "release", client)?,
        Command::Cancel { job, forget } => {
            client.request("DELETE", &["jobs", &job]).params(&Cancelling { forget }).answer()?
        }
    };
    out.sentence(&job, format!("{} {}.", job.name, standing(&job)))
}

fn list(listing: &JobListing, client: &Client, out: &mut Printer<'_>) -> Result<(), Failure> {
    let jobs: Vec<Job> = client.request("GET", &["jobs"]).params(listing).list()?;
    let header = [
        "job",
        "queue",
        "user",
        "state",
        "submitted",
        "pending",
        "running",
        "borrowed",
        "evicting",
        "finished",
    ];
    out.list(&jobs, header, 5, |job| {
        [
            job.name.clone(),
            job.queue.clone(),
            cell(job.user.as_ref()),
            job.state.code().into(),
            date(job.submitted),
            job.counts.pending.to_string(),
            job.counts.running.to_string(),
            job.counts.borrowed.to_string(),
            job.counts.evicting.to_string(),
            job.counts.finished.to_string(),
        ]
    })
}

fn report(
    Task { job, task: (name, index), run }: &Task,
    what: &str,
    client: &Client,
) -> Result<Job, Failure> {
    let request = client.request("POST", &["jobs", job, "tasks", name, &index.to_string(), what]);
    request.params(&Fence { run: *run }).send()?;
    Ok(client.request("GET", &["jobs", job]).answer()?)
}

/// Every file is read before the first job is sent.
fn submit(files: &[PathBuf], client: &Client, out: &mut Printer<'_>) -> Result<(), Failure> {
    let mut bodies = Vec::new();
    for path in files {
        let (own, warnings) = requests::jobs_and_warnings_in(path)?;
        warnings.iter().for_each(|warning| output::report(Level::Warning, warning));
        bodies.extend(own);
    }
    let mut jobs = Vec::new();
    for body in bodies {
        let (status, job): (_, Job) =
            match client.request("POST", &["jobs"]).json(&body).status_and_answer() {
                Ok(answer) => answer,
                Err(error) => {
                    return Err(Failure::from(error).about(&requests::job(&body)?.spec.name));
                }
            };
        print::warnings(&job.name, &job.warnings);
        if out.format == crate::Format::Text {
            let how = if status == 201 { "is submitted" } else { "was there already" };
            out.line(format!("{} {how}, and {}.", job.name, standing(&job)))?;
            out.out.flush()?;
        }
        jobs.push(job);
    }
    out.either(&jobs, |_| Ok(()))
}

fn show(info: &Info, out: &mut Printer<'_>) -> Result<(), Failure> {
    out.either(info, |it| {
        it.line(format!("{} is {}, at revision {}.", info.job, info.state.code(), info.revision))?;
        if info.tasks.is_empty() {
            return Ok(());
        }
        let header = [
            "task",
            "index",
            "state",
            "node",
            "address",
            "gpus",
            "borrowed",
            "run",
            "evicted for",
            "by",
        ];
        it.line("")?;
        it.table(&header, header.len(), info.tasks.iter().map(task_row))
    })
}

fn task_row(task: &api::Task) -> [String; 10] {
    let gpus = task.devices.iter().flat_map(|devices| &devices.gpu).map(u16::to_string);
    [
        task.name.clone(),
        task.index.to_string(),
        task.state.clone(),
        cell(task.node.as_ref()),
        cell(task.address.as_ref()),
        Vec::from_iter(gpus).join(","),
        cell(task.borrowed),
        cell(task.run),
        cell(task.eviction.as_ref().map(|eviction| &eviction.reason)),
        cell(task.eviction.as_ref().map(|eviction| date(eviction.due))),
    ]
}
