//! `heddle queues`, `partitions`, `loans` and `reload`.

use std::collections::BTreeMap;

use heddle_client::Client;
use heddle_wire::api::{Loan, Partition, Quantities, Queue, query};

use super::Connection;
use super::print::pairs;
use crate::Failure;
use crate::printer::Printer;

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

pub(super) fn queues(client: &Client, out: &mut Printer<'_>) -> Result<(), Failure> {
    let queues: Vec<Queue> = client.request("GET", &["queues"]).list()?;
    let header =
        ["queue", "state", "used", "guarantee", "limit", "jobs", "running", "borrowed", "pending"];
    out.list(&queues, header, 5, |queue| {
        [
            queue.path.clone(),
            queue.state.clone(),
            pairs(&queue.used),
            by_partition(&queue.guarantee),
            by_partition(&queue.limit),
            queue.jobs.to_string(),
            queue.counts.running.to_string(),
            queue.counts.borrowed.to_string(),
            queue.counts.pending.to_string(),
        ]
    })
}

/// Such as `a100(gpu=8) default(cpu=64)`.
fn by_partition(bounds: &BTreeMap<String, Quantities>) -> String {
    let each = bounds.iter().map(|(partition, amounts)| format!("{partition}({})", pairs(amounts)));
    Vec::from_iter(each).join(" ")
}

pub(super) fn partitions(client: &Client, out: &mut Printer<'_>) -> Result<(), Failure> {
    let partitions: Vec<Partition> = client.request("GET", &["partitions"]).list()?;
    let header =
        ["partition", "exclusive", "policy", "capacity", "used", "lent", "borrowed", "waiting"];
    out.list(&partitions, header, header.len(), |partition| {
        [
            partition.name.clone(),
            partition.exclusive.to_string(),
            partition.policy.clone(),
            pairs(&partition.capacity),
            pairs(&partition.used),
            pairs(&partition.lent),
            pairs(&partition.borrowed),
            pairs(&partition.waiting),
        ]
    })
}

pub(super) fn loans(client: &Client, out: &mut Printer<'_>) -> Result<(), Failure> {
    let loans: Vec<Loan> = client.request("GET", &["loans"]).list()?;
    out.list(&loans, ["lender", "borrower", "queue", "resources", "tasks"], 4, |loan| {
        [
            loan.lender.clone(),
            loan.borrower.clone(),
            loan.queue.clone(),
            pairs(&loan.resources),
            loan.tasks.to_string(),
        ]
    })
}

pub(super) fn reload(arguments: &Reload, out: &mut Printer<'_>) -> Result<(), Failure> {
    let Reload { reset_state, pull, manner: Manner { force, dry_run }, .. } = *arguments;
    let client = arguments.connection.open()?;
    let params = query::Reload { force, dry_run, reset_state, pull };
    out.change(client.request("POST", &["reload"]).params(&params), !dry_run)
}
