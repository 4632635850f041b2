//! The commands that talk to a server.

pub(crate) mod agent;
mod backup;
mod cluster;
mod data;
mod events;
mod export;
mod info;
mod jobs;
mod nodes;
mod print;
mod tokens;
mod usage;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use heddle_client::Client;
use heddle_scenario::Diagnostic;
use heddle_wire::text;

pub(crate) use self::cluster::Manner;
use crate::printer::Printer;
use crate::{AnyFormat, Failure};

pub(crate) const DEFAULT_ADDRESS: &str = "127.0.0.1:7340";
pub(crate) const DEFAULT_DATA: &str = "heddle-data";

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Report this machine to a server: capacity, attributes, heartbeats and quotes.
    Agent(agent::Arguments),
    /// Submit, list, change and cancel a server's jobs.
    #[command(alias = "jobs")]
    Job(Group<jobs::Command>),
    /// List, add, label, drain and remove a server's nodes.
    #[command(alias = "nodes")]
    Node(Group<nodes::Command>),
    /// List a server's queues.
    Queues(Connection),
    /// List a server's partitions.
    Partitions(Connection),
    /// List who borrows what from whom.
    Loans(Connection),
    /// Sum resource-hours and lost work by lender, borrower, queue, user or day.
    Usage(usage::Arguments),
    /// Print a server's cluster, its policies and the jobs of a period as a scenario.
    Export(export::Arguments),
    /// Follow a server's events.
    Events(events::Arguments),
    /// Keep a job's peers in files.
    Info(Group<info::Command>),
    /// Set and list the outside figures that a server's policies read.
    Data(Group<data::Command>),
    /// Have a server read its files now, and say what comes of that.
    Reload(cluster::Reload),
    /// Copy all of a running server's data into a new folder.
    Backup(backup::Arguments),
    /// Make, list, rotate and revoke tokens.
    #[command(alias = "tokens")]
    Token(Group<tokens::Command>),
    /// Print who has changed policies, data, labels, nodes and tokens.
    Audit(Connection),
}

#[derive(clap::Args)]
pub(crate) struct Group<C: clap::Subcommand> {
    #[command(subcommand)]
    command: C,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The server")]
pub(crate) struct Connection {
    /// Its address. The default is $HEDDLE_SERVER, or http://127.0.0.1:7340.
    #[arg(long, global = true, value_name = "URL")]
    server: Option<String>,
    /// A file with the token. The default is $HEDDLE_TOKEN, or the file $HEDDLE_TOKEN_FILE.
    #[arg(long, global = true, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// The certificates to trust for TLS, in PEM. The default is $HEDDLE_CA, or the public authorities.
    #[arg(long, global = true, value_name = "FILE")]
    ca: Option<PathBuf>,
}

impl Connection {
    pub(crate) fn open(&self) -> Result<Client, Failure> {
        let variable = |name| env::var(name).ok().filter(|it| !it.is_empty());
        let read = |path: &Path| {
            let bytes = fs::read(path)
                .map_err(|it| Diagnostic::new(format!("cannot read {}: {it}", path.display())))?;
            match text::decode_lossy(&bytes) {
                text if text.trim().is_empty() => {
                    Err(Diagnostic::new(format!("{} is empty", path.display())))
                }
                text => Ok(text.into_owned()),
            }
        };
        let server = self.server.clone().or_else(|| variable("HEDDLE_SERVER"));
        // The local admin's token goes to no other server.
        let local = Some(Path::new(DEFAULT_DATA).join("admin.token"))
            .filter(|it| server.is_none() && it.exists());
        let token = match (
            &self.token_file,
            variable("HEDDLE_TOKEN"),
            variable("HEDDLE_TOKEN_FILE").map(PathBuf::from).or(local),
        ) {
            (Some(path), ..) => read(path)?,
            (None, Some(token), _) => token,
            (None, None, Some(path)) => read(&path)?,
            (None, None, None) => {
                return Err(Diagnostic::new(
                    "this needs a server's token; give --token-file, or set HEDDLE_TOKEN",
                )
                .into());
            }
        };
        let roots = self
            .ca
            .clone()
            .or_else(|| variable("HEDDLE_CA").map(PathBuf::from))
            .map(|it| read(&it))
            .transpose()?;
        Ok(Client::new(
            &server.unwrap_or_else(|| format!("http://{DEFAULT_ADDRESS}")),
            &token,
            roots.as_deref().map(str::as_bytes),
        )?)
    }
}

impl From<heddle_client::Error> for Failure {
    fn from(error: heddle_client::Error) -> Self {
        if error.is_passing() || error.code() == Some("evictions") {
            Self::Unexpected(vec![Diagnostic::new(error)])
        } else {
            Self::BadInput(Diagnostic::new(error))
        }
    }
}

/// `KEY=VALUE`.
fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("expected KEY=VALUE")
}

/// `NAME/INDEX`.
fn task(text: &str) -> Result<(String, u32), &'static str> {
    let (name, index) = text.rsplit_once('/').unwrap_or_default();
    Ok((
        name.into(),
        index.parse().map_err(|_| "expected a task's name and index, such as worker/0")?,
    ))
}

pub(crate) fn run(
    command: Command,
    format: AnyFormat,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let out = &mut Printer { format: format.common(), out };
    match command {
        Command::Agent(arguments) => agent::run(arguments, out),
        Command::Job(Group { command, connection }) => jobs::run(command, &connection.open()?, out),
        Command::Node(Group { command, connection }) => {
            nodes::run(command, &connection.open()?, out)
        }
        Command::Queues(connection) => cluster::queues(&connection.open()?, out),
        Command::Partitions(connection) => cluster::partitions(&connection.open()?, out),
        Command::Loans(connection) => cluster::loans(&connection.open()?, out),
        Command::Usage(arguments) => usage::run(arguments, format == AnyFormat::Csv, out),
        Command::Export(arguments) => export::run(arguments, out),
        Command::Events(arguments) => events::run(&arguments, out),
        Command::Info(Group { command, connection }) => {
            info::run(command, format == AnyFormat::Yarn, &connection.open()?)
        }
        Command::Data(Group { command, connection }) => {
            data::run(command, &connection.open()?, out)
        }
        Command::Backup(arguments) => backup::run(&arguments, out),
        Command::Reload(arguments) => cluster::reload(&arguments, out),
        Command::Token(Group { command, connection }) => {
            tokens::run(command, &connection.open()?, out)
        }
        Command::Audit(connection) => tokens::audit(&connection.open()?, out),
    }
}
