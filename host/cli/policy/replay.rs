//! `heddle policy replay`.

use std::io::{self, Write};
use std::path::PathBuf;

use heddle_core::policy::Budget;
use heddle_harness::{Replay, Replayed};
use heddle_scenario::printable;

use super::Setup;
use crate::output::{self, count};
use crate::{Failure, Format};

/// For each call that differs.
const MAX_DIFFERENCES: usize = 5;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// What `simulate --record` or `policy calls` has written.
    #[arg(value_name = "CALLS")]
    calls: PathBuf,
    /// A component's file, a project's folder, builtin:NAME or oci://HOST/NAME:TAG.
    policy: PathBuf,
    /// Exit with 1 if another policy or config answers otherwise. The recorded one always must not.
    #[arg(long)]
    exit_code: bool,
    #[command(flatten, next_help_heading = "In place of what was recorded")]
    setup: Setup,
}

pub(super) fn run(
    arguments: &Arguments,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let Arguments { calls, policy, exit_code, setup } = arguments;
    let component = super::compile(&mut crate::sandbox::start()?, policy)?;
    let budget = setup.fuel.or(setup.memory).map(|_| setup.budget(Budget::default()));
    let replay = heddle_harness::replay(calls, &component, setup.config.as_deref(), budget)?;
    let printed = match format {
        Format::Text => print(&replay, out),
        Format::Json => output::json(out, &replay),
    };
    if replay.differing > 0 && (replay.is_exact || *exit_code) {
        Err(Failure::Unexpected(Vec::new()))
    } else {
        Ok(printed?)
    }
}

fn print(replay: &Replay, out: &mut impl Write) -> io::Result<()> {
    for Replayed { line, at, call, differences, .. } in &replay.first {
        writeln!(out, "line {line}, {call} at {at}")?;
        for difference in differences.iter().take(MAX_DIFFERENCES) {
            let [old, new] = difference.shown();
            writeln!(out, "  {}", printable(&format!("{}: {old} -> {new}", difference.path)))?;
        }
        if differences.len() > MAX_DIFFERENCES {
            writeln!(out, "  and {} more", differences.len() - MAX_DIFFERENCES)?;
        }
    }
    let (calls, [old, new]) = (count(replay.calls, "call"), replay.fuel);
    match (replay.is_exact, replay.differing) {
        (true, 0) => write!(out, "Replayed {calls} exactly: the same answers, and the same fuel."),
        (true, differing) => write!(
            out,
            "Replayed {calls} on the recorded policy, but {differing} came out otherwise."
        ),
        (false, differing) => write!(
            out,
            "Replayed {calls} on another policy or config: {differing} came out otherwise. Fuel: {old} -> {new}."
        ),
    }?;
    match replay.skipped {
        0 => writeln!(out),
        skipped => writeln!(out, " Left out {} of other policies.", count(skipped, "call")),
    }
}
