//! `heddle yarn`.

use std::path::PathBuf;

use heddle_scenario::Diagnostic;

use crate::Failure;
use crate::log::Log;
use crate::remote::DEFAULT_DATA;
use crate::serve::Listening;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Scenario files with the queues and policies. They are watched for changes.
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Only read the files, as the plug-in has it do before a start.
    #[arg(long)]
    check: bool,
    /// The version of the messages on standard input and output. The plug-in gives it.
    #[arg(long, value_name = "N")]
    protocol: Option<u32>,
    /// The folder for tokens, policies and their state, enrolments and the logs.
    #[arg(long, value_name = "DIR", default_value = DEFAULT_DATA)]
    data: PathBuf,
    /// Take up the files' policies whatever they evict.
    #[arg(long)]
    force: bool,
    /// Replace the token `admin`, and write the new one to admin.token.
    #[arg(long)]
    new_admin_token: bool,
    #[command(flatten)]
    listening: Listening,
    #[command(flatten)]
    pub(crate) log: Log,
}

/// It prints nothing, since standard output is the plug-in's.
pub(crate) fn run(arguments: Arguments) -> Result<(), Failure> {
    let mut options = arguments.listening.options(arguments.files);
    options.data = Some(arguments.data);
    options.force = arguments.force;
    options.renews_admin_token = arguments.new_admin_token;
    if let Some(protocol) = arguments.protocol {
        heddle_yarn_driver::check_protocol(protocol)?;
    } else if !arguments.check {
        let advice = "the ResourceManager's plug-in starts this; to try its files, add --check";
        return Err(Diagnostic::new(advice).into());
    }
    if arguments.check {
        return Ok(heddle_yarn_driver::check(&options)?);
    }
    Ok(heddle_yarn_driver::run(&options)?)
}
