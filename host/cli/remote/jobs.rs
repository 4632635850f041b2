//! `heddle job`.

use std::path::PathBuf;

use heddle_client::Client;
use heddle_scenario::requests;
use serde_json::{Map, Value, json};

use super::print::{self, Printer, field, items};
use crate::Failure;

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
        #[arg(long, value_parser = ["pending", "running", "finished", "cancelled", "timed-out"])]
        state: Option<String>,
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
    run: Option<u64>,
}

fn counted(text: &str) -> Result<(String, u32), &'static str> {
    text.rsplit_once('=')
        .and_then(|(task, count)| Some((task.into(), count.parse().ok()?)))
        .ok_or("expected such as worker=8")
}

fn standing(job: &Value) -> String {
    match field(job, "state").as_str() {
        "finished" => "has finished".into(),
        "cancelled" => "is cancelled".into(),
        "timed-out" => "has reached its time limit".into(),
        _ => format!("has {} running and {} pending", job["running"], job["pending"]),
    }
}

pub(super) fn run(command: Command, client: &Client, out: &mut Printer<'_>) -> Result<(), Failure> {
    let update = |job: &str, tasks: Value| {
        client.request("PATCH", &["jobs", job]).json(json!({"tasks": tasks})).send()
    };
    let job = match command {
        Command::Submit { files } => return submit(&files, client, out),
        Command::List { state, queue, user } => {
            let request = client
                .request("GET", &["jobs"])
                .query("state", state)
                .query("queue", queue)
                .query("user", user);
            return out.list(
                request,
                &[
                    "job=name",
                    "queue",
                    "user",
                    "state",
                    "submitted",
                    "pending",
                    "running",
                    "borrowed",
                    "evicting",
                    "finished",
                ],
                5,
            );
        }
        Command::Show { job } => {
            return show(&client.request("GET", &["jobs", &job, "info"]).send()?, out);
        }
        Command::Token { job } => {
            let token = client.request("POST", &["jobs", &job, "tokens"]).send()?;
            return out.sentence(&token, field(&token, "token"));
        }
        Command::Resize { job, counts } => update(
            &job,
            Map::from_iter(counts.into_iter().map(|(task, count)| (task, json!({"count": count}))))
                .into(),
        )?,
        Command::Avoid { job, task, nodes, racks } => {
            update(&job, json!({task: {"avoid": {"nodes": nodes, "racks": racks}}}))?
        }
        Command::Finish(task) => report(&task, "finish", client)?,
        Command::Release(task) => report(&task, "release", client)?,
        Command::Cancel { job, forget } => {
            client.request("DELETE", &["jobs", &job]).flag("forget", forget).send()?
        }
    };
    out.sentence(&job, format!("{} {}.", field(&job, "name"), standing(&job)))
}

fn report(
    Task { job, task: (name, index), run }: &Task,
    what: &str,
    client: &Client,
) -> Result<Value, Failure> {
    client
        .request("POST", &["jobs", job, "tasks", name, &index.to_string(), what])
        .query("run", *run)
        .send()?;
    Ok(client.request("GET", &["jobs", job]).send()?)
}

/// Every file is read before the first job is sent.
fn submit(files: &[PathBuf], client: &Client, out: &mut Printer<'_>) -> Result<(), Failure> {
    let bodies =
        files.iter().map(|path| requests::jobs_in(path)).collect::<Result<Vec<_>, _>>()?.concat();
    let mut jobs = Vec::new();
    for body in bodies {
        let (status, job) =
            client.request("POST", &["jobs"]).json(&body).exchange().map_err(|error| {
                let name =
                    serde_json::from_str(&body).map(|job| field(&job, "name")).unwrap_or_default();
                Failure::from(error).about(&name)
            })?;
        print::warnings(&job);
        if out.format == crate::Format::Text {
            let how = if status == 201 { "is submitted" } else { "was there already" };
            out.line(format!("{} {how}, and {}.", field(&job, "name"), standing(&job)))?;
            out.out.flush()?;
        }
        jobs.push(job);
    }
    out.either(&jobs.into(), |_| Ok(()))
}

fn show(info: &Value, out: &mut Printer<'_>) -> Result<(), Failure> {
    out.either(info, |it| {
        it.line(format!(
            "{} is {}, at revision {}.",
            field(info, "job"),
            field(info, "state"),
            info["revision"]
        ))?;
        let columns = [
            "task=name",
            "index",
            "state",
            "node",
            "address",
            "gpus=devices/gpu",
            "borrowed",
            "run",
            "evicted for=eviction/reason",
            "by=eviction/due",
        ];
        match items(&info["tasks"]) {
            [] => Ok(()),
            tasks => it.line("").and_then(|()| it.table(tasks, &columns, columns.len())),
        }
    })
}
