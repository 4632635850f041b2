//! `heddle data`.

use std::collections::BTreeMap;

use heddle_client::Client;
use heddle_wire::api::{DataOutcome, Datum};

use crate::Failure;
use crate::printer::{Printer, date};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Set keys, all or none. The policies that read them follow at once.
    Set {
        /// Such as price=80.
        #[arg(required = true, value_name = "KEY=VALUE", value_parser = super::pair)]
        entries: Vec<(String, String)>,
    },
    /// Remove keys.
    Unset {
        /// One that the files set stays away until they change it.
        #[arg(required = true, value_name = "KEY")]
        keys: Vec<String>,
    },
    /// List the keys, their values, and who has set them.
    List,
}

pub(super) fn run(command: Command, client: &Client, out: &mut Printer<'_>) -> Result<(), Failure> {
    let changes: BTreeMap<String, Option<String>> = match command {
        Command::Set { entries } => entries.into_iter().map(|(key, it)| (key, Some(it))).collect(),
        Command::Unset { keys } => keys.into_iter().map(|key| (key, None)).collect(),
        Command::List => {
            let data: Vec<Datum> = client.request("GET", &["data"]).list()?;
            return out.list(&data, ["key", "value", "set", "by"], 4, |datum| {
                [datum.key.clone(), datum.value.clone(), date(datum.at), datum.by.clone()]
            });
        }
    };
    let outcome: DataOutcome = client.request("PATCH", &["data"]).body(&changes).answer()?;
    if outcome.changed.is_empty() {
        return out.sentence(&outcome, "Nothing changes.");
    }
    out.sentence(&outcome, format!("Changed {}.", outcome.changed.join(", ")))
}
