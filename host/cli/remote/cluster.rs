//! `heddle queues`, `partitions`, `loans`, `events` and `reload`.

use std::time::Duration;

use heddle_client::Client;
use serde_json::Value;

use super::Connection;
use super::print::{Printer, field};
use crate::{Failure, Format};

const RETRY: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(crate) struct Events {
    /// Begin after the event with this id; 0 is the oldest that is kept. The default is now.
    #[arg(long, value_name = "ID")]
    after: Option<u64>,
    /// Only this job's.
    #[arg(long)]
    job: Option<String>,
    /// End at the present. Without --after, begin with the oldest.
    #[arg(long)]
    no_follow: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub(crate) struct Reload {
    /// Start each policy that changes with an empty state.
    #[arg(long)]
    reset_state: bool,
    /// Ask the registries again what the files' tags stand for.
    #[arg(long)]
    pull: bool,
    #[command(flatten)]
    manner: Manner,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub(crate) struct Manner {
    /// Go ahead however many tasks it evicts.
    #[arg(long)]
    pub(crate) force: bool,
    /// Only show what would change, and what that would evict.
    #[arg(long)]
    pub(crate) dry_run: bool,
}

impl Manner {
    pub(crate) fn send(
        &self,
        request: heddle_client::Request<'_>,
        out: &mut Printer<'_>,
    ) -> Result<(), Failure> {
        out.change(request.flag("force", self.force).flag("dry-run", self.dry_run), !self.dry_run)
    }
}

pub(super) fn queues(client: &Client, out: &mut Printer<'_>) -> Result<(), Failure> {
    let columns = [
        "queue=path",
        "state",
        "used",
        "guarantee",
        "limit",
        "jobs",
        "running",
        "borrowed",
        "pending",
    ];
    out.list(client.request("GET", &["queues"]), &columns, 5)
}

pub(super) fn partitions(client: &Client, out: &mut Printer<'_>) -> Result<(), Failure> {
    let columns = [
        "partition=name",
        "exclusive",
        "policy",
        "capacity",
        "used",
        "lent",
        "borrowed",
        "waiting",
    ];
    out.list(client.request("GET", &["partitions"]), &columns, columns.len())
}

pub(super) fn loans(client: &Client, out: &mut Printer<'_>) -> Result<(), Failure> {
    out.list(
        client.request("GET", &["loans"]),
        &["lender", "borrower", "queue", "resources", "tasks"],
        4,
    )
}

pub(super) fn reload(
    Reload { reset_state, pull, manner, connection }: &Reload,
    out: &mut Printer<'_>,
) -> Result<(), Failure> {
    manner.send(
        connection
            .open()?
            .request("POST", &["reload"])
            .flag("reset-state", *reset_state)
            .flag("pull", *pull),
        out,
    )
}

/// Once it has begun, it goes on where it was after any break.
pub(super) fn events(
    Events { after, job, no_follow, connection }: &Events,
    out: &mut Printer<'_>,
) -> Result<(), Failure> {
    let (client, mut has_begun) = (connection.open()?, false);
    let mut after = after.map(|it| it.to_string()).or(no_follow.then(|| "0".into()));
    loop {
        let request = client
            .request("GET", &["events"])
            .query("after", after.as_ref())
            .query("job", job.as_ref());
        match request.query("follow", no_follow.then_some(false)).events() {
            Ok(stream) => {
                for item in stream {
                    let (id, event) = match item {
                        Err(_) if !no_follow => break,
                        item => item?,
                    };
                    (after, has_begun) = (Some(id.to_string()), true);
                    event.map_or(Ok(()), |event| print_event(&event, out))?;
                }
            }
            Err(error) if has_begun && error.is_passing() => {}
            Err(error) => return Err(error.into()),
        }
        if *no_follow {
            return Ok(());
        }
        std::thread::sleep(RETRY);
    }
}

fn print_event(event: &Value, out: &mut Printer<'_>) -> Result<(), Failure> {
    let keys = event
        .as_object()
        .into_iter()
        .flat_map(|it| it.keys())
        .filter(|key| !matches!(key.as_str(), "id" | "at" | "event"));
    let rest = String::from_iter(keys.map(|key| format!(" {key}={}", field(event, key))));
    match out.format {
        Format::Json => writeln!(out.out, "{event}")?,
        Format::Text => out.line(format!(
            "{} {} {}{rest}",
            event["id"],
            field(event, "at"),
            field(event, "event")
        ))?,
    }
    Ok(out.out.flush()?)
}
