//! The `heddle` command: arguments and printing.

#[cfg(feature = "server")]
mod attest;
mod check;
mod explain;
mod files;
mod import;
#[cfg(feature = "kubernetes")]
mod kube;
mod language;
#[cfg(feature = "server")]
mod log;
mod output;
#[cfg(feature = "policy")]
mod policy;
mod printer;
mod progress;
#[cfg(feature = "server")]
mod remote;
mod sandbox;
mod schema;
#[cfg(feature = "server")]
mod serve;
mod simulate;
mod spreadsheet;
mod summary;
mod sweep;
#[cfg(feature = "yarn")]
mod yarn;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand, ValueEnum};
use clap_complete::{Generator, Shell};
use heddle_scenario::{Diagnostic, Scenario};

use crate::output::Level;

// The loop and each policy call make many small allocations, for which glibc's malloc is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A cluster scheduler whose rules for lending capacity and trusting nodes are sandboxed WebAssembly policies.
#[derive(Parser)]
#[command(version, after_help = after_help())]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// How results are printed. csv is for `usage` and `sweep` only, and yarn for `info sync`.
    #[arg(long, global = true, default_value = "text")]
    format: AnyFormat,
}

#[derive(Subcommand)]
enum Command {
    /// Run a scenario, print a summary, and check its expectations.
    Simulate(simulate::Arguments),
    /// Run a scenario with each combination of some settings, and compare the runs.
    Sweep(sweep::Arguments),
    /// Validate files and policies, and print the effective queue tree.
    Check(check::Arguments),
    /// Say why a job waits.
    Explain(explain::Arguments),
    /// Print the nodes that match a constraint.
    Match(language::MatchArguments),
    /// Print a constraint in the native dialect.
    Parse(language::Constraint),
    /// Write, test, measure and compare policies.
    #[cfg(feature = "policy")]
    #[command(subcommand)]
    Policy(policy::Command),
    /// Verify TPM evidence, replay event logs, and make trust profiles.
    #[cfg(feature = "server")]
    #[command(subcommand)]
    Attest(attest::Command),
    /// Run the live scheduler.
    #[cfg(feature = "server")]
    Serve(serve::Arguments),
    /// Schedule the pods of a Kubernetes cluster.
    #[cfg(feature = "kubernetes")]
    Kube(kube::Arguments),
    /// Schedule for a YARN ResourceManager, whose plug-in starts this.
    #[cfg(feature = "yarn")]
    Yarn(yarn::Arguments),
    /// Print the files of Hadoop YARN, or the state of Kubernetes, as a scenario.
    #[command(subcommand)]
    Import(import::Command),
    #[cfg(feature = "server")]
    #[command(flatten)]
    Remote(remote::Command),
    /// Print the JSON Schema of a scenario file, for an editor.
    Schema,
    /// Print a shell's script for completing commands and flags.
    Completions {
        /// The shell that will read it.
        shell: Shell,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Text,
    Json,
}

/// What `--format` takes.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum AnyFormat {
    Text,
    Json,
    Csv,
    Yarn,
}

impl AnyFormat {
    /// For a command that has no format of its own.
    fn common(self) -> Format {
        if self == Self::Json { Format::Json } else { Format::Text }
    }

    fn check(self, command: &Command) -> Result<(), Diagnostic> {
        match (self, command) {
            (Self::Text | Self::Json, _) | (Self::Csv, Command::Sweep(_)) => Ok(()),
            #[cfg(feature = "server")]
            (Self::Yarn, Command::Remote(remote::Command::Info(_)))
            | (Self::Csv, Command::Remote(remote::Command::Usage(_))) => Ok(()),
            (Self::Yarn, _) => Err(Diagnostic::new("only `info sync` takes --format yarn")),
            (Self::Csv, _) => Err(Diagnostic::new("only `usage` and `sweep` take --format csv")),
        }
    }
}

/// Why a command did not succeed.
enum Failure {
    BadInput(Diagnostic),
    Unexpected(Vec<Diagnostic>),
    Output(io::Error),
}

#[cfg(feature = "server")]
impl Failure {
    /// Says which of several things it is about.
    fn about(mut self, subject: &str) -> Self {
        let all = match &mut self {
            Self::BadInput(one) => std::slice::from_mut(one),
            Self::Unexpected(all) => all,
            Self::Output(_) => &mut [],
        };
        all.iter_mut().for_each(|it| it.message.insert_str(0, &format!("{subject}: ")));
        self
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::BadInput(diagnostic)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

fn load(files: &[PathBuf]) -> Result<Scenario, Diagnostic> {
    let scenario = Scenario::load(files)?;
    scenario.warnings.iter().for_each(|warning| output::report(Level::Warning, warning));
    Ok(scenario)
}

fn after_help() -> String {
    let mut text =
        String::from("Exit status: 0 done, 1 a check or expectation failed, 2 bad input.");
    if !cfg!(all(feature = "kubernetes", feature = "yarn")) {
        text += "\n\nThis build leaves out some Cargo features, and their commands. \
                 `cargo install` with no feature flags builds them all.";
    }
    text
}

fn main() -> ExitCode {
    let Arguments { command, format: any_format } = Arguments::parse();
    if let Err(error) = any_format.check(&command) {
        return conclude(Err(error.into()));
    }
    let format = any_format.common();
    start_log(&command);
    // A thread of its own writes there, so the lock must stay free.
    #[cfg(feature = "yarn")]
    if let Command::Yarn(arguments) = command {
        return conclude(yarn::run(arguments));
    }
    let out = &mut BufWriter::new(io::stdout().lock());
    let result = match command {
        Command::Simulate(arguments) => simulate::run(&arguments, format, out),
        Command::Sweep(arguments) => sweep::run(&arguments, any_format, out),
        Command::Check(arguments) => check::run(&arguments, format, out),
        Command::Explain(arguments) => explain::run(&arguments, format, out),
        Command::Match(arguments) => language::match_nodes(&arguments, format, out),
        Command::Parse(constraint) => language::parse(&constraint, format, out),
        #[cfg(feature = "policy")]
        Command::Policy(command) => policy::run(&command, format, out),
        #[cfg(feature = "server")]
        Command::Attest(command) => attest::run(&command, format, out),
        #[cfg(feature = "server")]
        Command::Serve(arguments) => serve::run(arguments, format, out),
        #[cfg(feature = "kubernetes")]
        Command::Kube(arguments) => kube::run(arguments, format, out),
        #[cfg(feature = "yarn")]
        Command::Yarn(_) => unreachable!("it has run above"),
        Command::Import(command) => import::run(&command, format, out),
        #[cfg(feature = "server")]
        Command::Remote(command) => remote::run(command, any_format, out),
        Command::Schema => schema::run(out),
        Command::Completions { shell } => print_completions(shell, out),
    };
    conclude(result.and(out.flush().map_err(Failure::from)))
}

fn start_log(command: &Command) {
    match command {
        // A test shows its policy's log only if it fails.
        #[cfg(feature = "policy")]
        Command::Policy(policy::Command::Test(_)) => {}
        #[cfg(feature = "server")]
        Command::Serve(arguments) => arguments.log.start(),
        #[cfg(feature = "server")]
        Command::Remote(remote::Command::Agent(arguments)) => arguments.log.start(),
        #[cfg(feature = "kubernetes")]
        Command::Kube(arguments) => arguments.log.start(),
        #[cfg(feature = "yarn")]
        Command::Yarn(arguments) => arguments.log.start(),
        _ => output::start_log(),
    }
}

fn print_completions(shell: Shell, out: &mut impl Write) -> Result<(), Failure> {
    let mut command = Arguments::command().bin_name("heddle");
    command.build();
    Ok(shell.try_generate(&command, out)?)
}

/// Reports what has gone wrong, and returns the exit status.
fn conclude(result: Result<(), Failure>) -> ExitCode {
    let (status, errors) = match result {
        Ok(()) => (0, Vec::new()),
        // The reader has seen enough, as with `| head`.
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => (0, Vec::new()),
        Err(Failure::Output(error)) => {
            (2, vec![Diagnostic::new(format!("cannot write the output: {error}"))])
        }
        Err(Failure::BadInput(error)) => (2, vec![error]),
        Err(Failure::Unexpected(failures)) => (1, failures),
    };
    errors.iter().for_each(|error| output::report(Level::Error, error));
    ExitCode::from(status)
}
