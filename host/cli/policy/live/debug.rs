//! `heddle policy calls` and `state`.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use heddle_client::Client;
use heddle_scenario::Diagnostic;
use heddle_wire::api::query::StateSetting;
use heddle_wire::api::{Bytes, NewState, PolicyState};
use serde_json::Value;

use super::change::Slot;
use crate::output::count;
use crate::printer::Printer;
use crate::remote::{Connection, Manner};
use crate::{Failure, Format};

/// A server takes no larger state.
const MAX_STATE: usize = 64 << 10;

const BYTES_PER_LINE: usize = 32;

#[derive(clap::Args)]
pub(crate) struct Calls {
    #[command(flatten)]
    slot: Slot,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("change").args(["set", "clear"]))]
#[command(mut_arg("force", |it| it.requires("change")), mut_arg("dry_run", |it| it.requires("change")))]
pub(crate) struct State {
    #[command(flatten)]
    slot: Slot,
    /// Write its bytes to this file.
    #[arg(long, value_name = "FILE", conflicts_with = "change")]
    save: Option<PathBuf>,
    /// Give the policy this file's bytes as its state, and have it plan again.
    #[arg(long, value_name = "FILE")]
    set: Option<PathBuf>,
    /// Give the policy an empty state, and have it plan again.
    #[arg(long)]
    clear: bool,
    #[command(flatten)]
    manner: Manner,
    #[command(flatten)]
    connection: Connection,
}

pub(super) fn calls(
    Calls { slot, connection }: &Calls,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let client = connection.open()?;
    let recording = client.request("GET", &["policies", &slot.name(), "calls"]).bytes()?;
    Ok(out.write_all(&recording)?)
}

pub(super) fn state(
    State { slot, save, set, clear, manner, connection }: &State,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let client = connection.open()?;
    let out = &mut Printer { format, out };
    if let Some(path) = set {
        return set_state(&client, slot, &read_state(path)?, manner, out);
    }
    if *clear {
        return set_state(&client, slot, &[], manner, out);
    }
    let state: PolicyState =
        client.request("GET", &["policies", &slot.name(), "state"]).answer()?;
    let Bytes(bytes) = &state.hex;
    let Some(path) = save else { return out.either(&state, |out| show(&state, out)) };
    fs::write(path, bytes)
        .map_err(|cause| Diagnostic::new(format!("cannot write {}: {cause}", path.display())))?;
    out.sentence(&state, format!("Saved {} to {}.", count(bytes.len(), "byte"), path.display()))
}

fn read_state(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_STATE as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| Diagnostic::new(format!("cannot read {}: {cause}", path.display())))?;
    if bytes.len() > MAX_STATE {
        let limit = MAX_STATE >> 10;
        let cause = format!("{} is over a state's limit of {limit} KiB", path.display());
        return Err(Diagnostic::new(cause));
    }
    Ok(bytes)
}

fn set_state(
    client: &Client,
    slot: &Slot,
    state: &[u8],
    manner: &Manner,
    out: &mut Printer<'_>,
) -> Result<(), Failure> {
    let Manner { force, dry_run } = *manner;
    let request = client.request("PUT", &["policies", &slot.name(), "state"]);
    let request = request.params(&StateSetting { force, dry_run });
    out.change(request.body(&NewState { hex: Bytes(state.into()) }), !dry_run)
}

fn show(state: &PolicyState, out: &mut Printer<'_>) -> Result<(), Failure> {
    let PolicyState { slot, hex: Bytes(bytes), .. } = state;
    if bytes.is_empty() {
        return out.line(format!("{slot}: the state is empty"));
    }
    let (form, body) = match &state.text {
        Some(text) => match serde_json::from_str::<Value>(text) {
            Ok(json) if json.is_object() || json.is_array() => ("of JSON", format!("{json:#}")),
            _ => ("of text", text.to_owned()),
        },
        None => {
            let lines = Vec::from_iter(bytes.chunks(BYTES_PER_LINE).map(hex::encode));
            ("in hex", lines.join("\n"))
        }
    };
    let origin = match &state.state_from {
        Some(version) => format!(", written by version {version}"),
        None => String::new(),
    };
    out.line(format!("{slot}: {} {form}{origin}", count(bytes.len(), "byte")))?;
    for line in body.lines() {
        out.line(line)?;
    }
    Ok(())
}
