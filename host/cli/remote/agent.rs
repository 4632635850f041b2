//! `heddle agent`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use heddle_client::Agent;

use super::Connection;
use super::nodes::Description;
use crate::Failure;
use crate::log::Log;
use crate::output;
use crate::printer::Printer;

const FIRMWARE_LOG: &str = "/sys/kernel/security/tpm0/binary_bios_measurements";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The node's name. The default is the machine's.
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    description: Description,
    /// A program that prints KEY=VALUE, NODE_ATTRIBUTE: or NODE_PARTITION: lines. Repeat it for several.
    #[arg(long = "provider", value_name = "FILE")]
    providers: Vec<PathBuf>,
    /// How often each provider runs, which is also how long it may take.
    #[arg(long, value_name = "T", default_value = "1m", value_parser = heddle_units::parse_duration)]
    provide_every: Duration,
    /// How long a failing provider's last values stay. The default is five times --provide-every.
    #[arg(long, value_name = "T", value_parser = heddle_units::parse_duration)]
    expire_after: Option<Duration>,
    /// Enrol and attest with this TPM: /dev/tpmrm0, or a software TPM's socket.
    #[arg(long, value_name = "PATH")]
    tpm: Option<PathBuf>,
    /// An event log to send with each quote. Repeat it for several. For a device, the default is the firmware's.
    #[arg(long = "event-log", value_name = "FILE", requires = "tpm")]
    event_logs: Vec<PathBuf>,
    /// Print the report, and contact no server.
    #[arg(long)]
    print: bool,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    pub(crate) log: Log,
}

pub(super) fn run(arguments: Arguments, out: &mut Printer<'_>) -> Result<(), Failure> {
    let Arguments {
        name,
        description,
        providers,
        provide_every,
        expire_after,
        tpm,
        mut event_logs,
        print,
        connection,
        ..
    } = arguments;
    let Description { resources, attributes, partition, rack, address } = description;
    let keys = [("partition", partition), ("rack", rack), ("address", address)];
    if event_logs.is_empty()
        && tpm.as_ref().is_some_and(|it| it.starts_with("/dev"))
        && Path::new(FIRMWARE_LOG).exists()
    {
        event_logs.push(FIRMWARE_LOG.into());
    }
    let mut agent = Agent::default();
    name.into_iter().for_each(|name| agent.name = name);
    agent.resources.extend(resources);
    agent.labels.extend(
        attributes
            .into_iter()
            .chain(keys.into_iter().filter_map(|(key, it)| Some((key.into(), it?)))),
    );
    (agent.providers, agent.provide_every) = (providers, provide_every);
    agent.expire_after = expire_after.unwrap_or(provide_every.saturating_mul(5));
    (agent.tpm, agent.logs) = (tpm, event_logs);
    if print {
        return Ok(output::json(&mut out.out, &agent.describe()?)?);
    }
    let mut client = connection.open()?;
    if let Some(path) = connection.token_file.filter(|path| path.is_file()) {
        client = client.with_token_file(path);
    }
    match agent.run(&client)? {}
}
