//! `heddle usage`.

use std::collections::BTreeSet;
use std::time::Duration;

use heddle_wire::api::query::UsageSelection;
use heddle_wire::api::{Usage, UsageRow};
use heddle_wire::hours::{Unit, rounded};

use super::Connection;
use super::print;
use crate::printer::{Printer, date};
use crate::{Failure, spreadsheet};

/// A ledger with very many users takes the server long to sum.
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
#[command(after_help = "With --format csv it prints CSV for a spreadsheet.")]
pub(crate) struct Arguments {
    /// The period's start: a day, a moment such as 2027-03-26T09:00:00+01:00, or how long ago, such as 30d.
    /// The default is the ledger's start.
    #[arg(long, value_name = "T")]
    from: Option<String>,
    /// Its end, which is not part of it. The default is now.
    #[arg(long, value_name = "T")]
    to: Option<String>,
    /// What the rows differ in.
    #[arg(
        long, value_name = "KEYS", value_delimiter = ',', default_value = "lender,borrower",
        value_parser = ["lender", "borrower", "queue", "user", "day"]
    )]
    by: Vec<String>,
    /// Only what this partition has lent or has used.
    #[arg(long)]
    partition: Option<String>,
    /// Only this queue, with those below it.
    #[arg(long)]
    queue: Option<String>,
    /// Only this user.
    #[arg(long)]
    user: Option<String>,
    /// First drop what the ledger has dated in the future, after a start with a wrong date. This needs
    /// an admin's token.
    #[arg(long)]
    rewind: bool,
    #[command(flatten)]
    connection: Connection,
}

pub(super) fn run(
    arguments: Arguments,
    is_csv: bool,
    out: &mut Printer<'_>,
) -> Result<(), Failure> {
    let Arguments { from, to, by, partition, queue, user, rewind, connection } = arguments;
    let selection = UsageSelection { from, to, by: Some(by.join(",")), partition, queue, user };
    let client = connection.open()?;
    if rewind {
        client.request("POST", &["usage", "rewind"]).patience(PATIENCE).send()?;
    }
    let usage: Usage =
        client.request("GET", &["usage"]).params(&selection).patience(PATIENCE).answer()?;
    let columns = Columns::of(&usage);
    let since = date(usage.since);
    let period = if usage.to <= usage.since && selection.to.is_some() {
        format!("The period ends before the ledger begins, at {since}.")
    } else {
        format!("From {} to {}. The ledger counts from {since}.", date(usage.from), date(usage.to))
    };
    if is_csv {
        print::note(&period);
        let rows = usage.rows.iter().map(|row| columns.cells(row, spreadsheet::number));
        return Ok(spreadsheet::write(&mut out.out, columns.header(), rows)?);
    }
    out.either(&usage, |out| {
        out.line(&period)?;
        if usage.rows.is_empty() {
            return out.line(
                "Nothing has run in that time that meets the filters and is this token's to see.",
            );
        }
        out.line("")?;
        let header = columns.header();
        let rows = usage.rows.iter().map(|row| columns.cells(row, rounded));
        out.table(&Vec::from_iter(header.iter().map(String::as_str)), usage.by.len(), rows)
    })
}

struct Columns<'a> {
    keys: &'a [String],
    resources: Vec<(&'a String, Unit)>,
}

impl<'a> Columns<'a> {
    fn of(usage: &'a Usage) -> Self {
        let names = BTreeSet::from_iter(usage.rows.iter().flat_map(|row| row.hours.keys()));
        let with_unit = |name: &'a String| (name, Unit::new(name, usage.in_bytes.contains(name)));
        Self { keys: &usage.by, resources: names.into_iter().map(with_unit).collect() }
    }

    fn header(&self) -> Vec<String> {
        let mut header = self.keys.to_vec();
        header.extend(self.resources.iter().map(|(_, unit)| unit.column()));
        header.extend(self.resources.iter().map(|(_, unit)| format!("lost-{}", unit.column())));
        header.push("evictions".into());
        header
    }

    fn cells(&self, row: &UsageRow, write: fn(f64) -> String) -> Vec<String> {
        let mut cells = Vec::from_iter(self.keys.iter().map(|key| print::cell(row.label(key))));
        for hours in [&row.hours, &row.lost_hours] {
            for (name, unit) in &self.resources {
                cells.push(write(unit.scale(hours.get(*name).copied().unwrap_or(0.0))));
            }
        }
        cells.push(row.evictions.to_string());
        cells
    }
}
