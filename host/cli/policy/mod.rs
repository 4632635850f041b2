//! `heddle policy`.

mod add_test;
mod author;
mod coverage;
mod diff;
mod examine;
mod inspect;
#[cfg(feature = "server")]
mod live;
mod registry;
mod replay;
mod test;
mod watch;
mod wit;

use std::io::Write;
use std::path::{Path, PathBuf};

use heddle_author::COMPONENT;
use heddle_core::policy::Budget;
use heddle_origin::{Artifact, Checked, Requirements};
use heddle_sandbox::{Component, Sandbox};
use heddle_scenario::{Diagnostic, Location, Module, calls};
use heddle_units::Quantity;

use crate::output::{self, Level};
use crate::{Failure, Format, progress};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Write a new project, with a working policy and its tests.
    New(author::New),
    /// Compile a project into DIR/policy.wasm.
    Build(author::Build),
    /// Write the policy interface as WIT, for any toolchain that makes WebAssembly.
    Wit(wit::Arguments),
    /// Run a project's tests, and try its policy on generated inputs.
    Test(test::Arguments),
    /// Print a policy's kind, name, versions, needs, config schema, imports, digest and size.
    Inspect(inspect::Arguments),
    /// Make one call: JSON or YAML in, JSON out.
    Eval(examine::Eval),
    /// Measure load time, and each call's time, fuel and memory against the budget.
    Bench(examine::Bench),
    /// Run one workload under two policies or configs, and show who gains and who loses.
    Diff(diff::Arguments),
    /// Make the calls that `simulate --record` or `policy calls` has written again.
    Replay(replay::Arguments),
    /// Turn a recorded call into a test in a project's folder.
    AddTest(add_test::Arguments),
    /// Upload a policy to an OCI registry.
    Push(registry::Push),
    /// Download a policy from an OCI registry.
    Pull(registry::Pull),
    #[cfg(feature = "server")]
    #[command(flatten)]
    Live(live::Command),
}

pub(crate) fn run(command: &Command, format: Format, out: &mut impl Write) -> Result<(), Failure> {
    match command {
        Command::New(arguments) => author::new(arguments, format, out),
        Command::Build(arguments) => author::build(arguments, format, out),
        Command::Wit(arguments) => wit::run(arguments, format, out),
        Command::Test(arguments) => test::run(arguments, format, out),
        Command::Inspect(arguments) => inspect::run(arguments, format, out),
        Command::Eval(arguments) => examine::eval(arguments, out),
        Command::Bench(arguments) => examine::bench(arguments, format, out),
        Command::Diff(arguments) => diff::run(arguments, format, out),
        Command::Replay(arguments) => replay::run(arguments, format, out),
        Command::AddTest(arguments) => add_test::run(arguments, format, out),
        Command::Push(arguments) => registry::push(arguments, format, out),
        Command::Pull(arguments) => registry::pull(arguments, format, out),
        #[cfg(feature = "server")]
        Command::Live(command) => live::run(command, format, out),
    }
}

/// What a policy is loaded with.
#[derive(clap::Args)]
struct Setup {
    /// The policy's config: YAML or JSON such as '{grace: 10s}', or a file of it.
    #[arg(long, value_parser = config)]
    config: Option<String>,
    /// The fuel of one call, such as 500M.
    #[arg(long, value_parser = |text: &str| amount(text, Budget::MAX.fuel))]
    fuel: Option<u64>,
    /// The memory of one call, such as 256Mi.
    #[arg(long, value_parser = |text: &str| amount(text, Budget::MAX.memory))]
    memory: Option<u64>,
}

impl Setup {
    fn budget(&self, mut base: Budget) -> Budget {
        (base.fuel, base.memory) =
            (self.fuel.unwrap_or(base.fuel), self.memory.unwrap_or(base.memory));
        base
    }
}

#[derive(clap::Args)]
struct Keys {
    /// Refuse a component that this public key has not signed. Of several keys, one will do.
    #[arg(long, value_name = "KEY")]
    signed_by: Vec<PathBuf>,
}

impl Keys {
    /// Fetches, checks and compiles a policy whose signatures are of interest.
    fn load(&self, name: &Path) -> Result<(Artifact, Checked), Diagnostic> {
        let requirements = Requirements::one_of(&self.signed_by)?;
        if !self.signed_by.is_empty() && matches!(module(name), Module::Builtin(_)) {
            return Err(about(name, "a built-in has no signature to check"));
        }
        let artifact = fetch(name)?;
        let checked = artifact.load(&mut crate::sandbox::start()?, &requirements);
        let checked = checked.map_err(|error| about(name, error))?;
        for cause in artifact.unreadable_signatures() {
            let warning = about(name, format!("a signature cannot be read: {cause}"));
            output::report(Level::Warning, &warning);
        }
        Ok((artifact, checked))
    }
}

fn config(text: &str) -> Result<String, Diagnostic> {
    let is_inline = text.contains(['{', '[', '\n']) || text.contains(": ");
    if is_inline && !Path::new(text).is_file() {
        calls::config_json("config", text)
    } else {
        calls::read_config(Path::new(text))
    }
}

fn amount(text: &str, max: u64) -> Result<u64, String> {
    let amount = text.parse::<Quantity>().map_err(|error| error.to_string())?.to_unsigned_units(1);
    let expected = || format!("expected from {} to the limit of {max}", Budget::MIN);
    amount.filter(|amount| (Budget::MIN..=max).contains(amount)).ok_or_else(expected)
}

fn is_yaml_or_json(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    !path.is_dir() && ["yaml", "yml", "json"].iter().any(|it| extension.eq_ignore_ascii_case(it))
}

/// A component's file, `builtin:NAME`, an `oci://` reference, or a project's folder.
fn module(name: &Path) -> Module {
    if name.is_dir() { Module::File(name.join(COMPONENT)) } else { Module::new(name) }
}

fn about(name: &Path, cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(format!("{}: {cause}", module(name)))
}

/// A project is built first if it is stale.
fn fetch(name: &Path) -> Result<Artifact, Diagnostic> {
    if name.is_dir() && !name.join(COMPONENT).exists() && !author::is_project(name) {
        return Err(Diagnostic::new(format!(
            "{} is not a policy's project, and has no {COMPONENT}; to try a rule that is only \
             config, give its file and a scenario to `heddle simulate`",
            name.display()
        )));
    }
    author::make_if_stale(name).map_err(Diagnostic::new)?;
    let module = module(name);
    let _spinner = is_reference(name).then(|| progress::spinner(format!("Pulling {module}")));
    Artifact::fetch(&module).map_err(|error| about(name, error))
}

fn is_reference(name: &Path) -> bool {
    matches!(Module::new(name).location(), Location::Registry(_))
}

/// For a command that runs a policy on this machine, whoever has signed it.
fn compile(sandbox: &mut Sandbox, name: &Path) -> Result<Component, Diagnostic> {
    compile_fetched(sandbox, name, &fetch(name)?)
}

fn compile_fetched(
    sandbox: &mut Sandbox,
    name: &Path,
    artifact: &Artifact,
) -> Result<Component, Diagnostic> {
    let checked = artifact.load(sandbox, &Requirements::default());
    checked.map(|checked| checked.component).map_err(|error| about(name, error))
}

/// The file behind a policy's name, which no output may overwrite.
fn file(name: &Path) -> Option<PathBuf> {
    module(name).file().map(PathBuf::from)
}
