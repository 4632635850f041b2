//! `heddle data`.

use heddle_client::Client;
use serde_json::Value;

use super::print::{Printer, items};
use crate::Failure;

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
    let changes = match command {
        Command::Set { entries } => Value::from_iter(entries),
        Command::Unset { keys } => keys.into_iter().map(|key| (key, Value::Null)).collect(),
        Command::List => {
            return out.list(
                client.request("GET", &["data"]),
                &["key", "value", "set=at", "by"],
                4,
            );
        }
    };
    let outcome = client.request("PATCH", &["data"]).json(changes).send()?;
    let changed = Vec::from_iter(items(&outcome["changed"]).iter().filter_map(Value::as_str));
    if changed.is_empty() {
        return out.sentence(&outcome, "Nothing changes.");
    }
    out.sentence(&outcome, format!("Changed {}.", changed.join(", ")))
}
