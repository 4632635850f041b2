//! The commands of `heddle policy` that talk to a server.

mod change;
mod debug;
mod status;

use std::io::Write;

use crate::{Failure, Format};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Put a policy in force on a server, or run it as a shadow.
    Load(change::Load),
    /// Put an earlier version in force again.
    Rollback(change::Rollback),
    /// Show a server's policies: versions, faults and shadows.
    Status(status::Arguments),
    /// Print a live policy's recent calls, as a recording.
    Calls(debug::Calls),
    /// Show, save, set or clear a live sharing policy's state.
    State(debug::State),
    /// End a shadow, take the ceiling out, or return a partition to the cluster's policy.
    Unload(change::Unload),
}

pub(super) fn run(command: &Command, format: Format, out: &mut impl Write) -> Result<(), Failure> {
    match command {
        Command::Load(arguments) => change::load(arguments, format, out),
        Command::Rollback(arguments) => change::roll_back(arguments, format, out),
        Command::Status(arguments) => status::run(arguments, format, out),
        Command::Calls(arguments) => debug::calls(arguments, out),
        Command::State(arguments) => debug::state(arguments, format, out),
        Command::Unload(arguments) => change::unload(arguments, format, out),
    }
}
