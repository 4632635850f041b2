//! `heddle policy test`.

use std::io::{self, Write};
use std::path::PathBuf;

use heddle_author::MANIFEST;
use heddle_core::policy::Budget;
use heddle_harness::{Outcome, Suite};
use heddle_scenario::{Diagnostic, printable};
use serde_json::json;

use super::author::{is_project, make_if_stale};
use super::coverage::{self, Reporter};
use super::{COMPONENT, Setup};
use crate::output::{self, Level, count};
use crate::{Failure, Format, files};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A project's folder. A component's file, builtin:NAME or oci://HOST/NAME:TAG gets the generated inputs alone.
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Run only the tests whose file or name contains this text.
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    filter: String,
    /// Run again whenever a source or a test changes.
    #[arg(long)]
    watch: bool,
    /// Write the results to OUT as JUnit XML.
    #[arg(long, value_name = "OUT")]
    junit: Option<PathBuf>,
    /// Test policy.wasm as it is, even if a source has changed.
    #[arg(long)]
    no_build: bool,
    /// Also report which lines the project's tests reach. For Python, TypeScript and Go.
    #[arg(long)]
    coverage: bool,
    #[command(flatten, next_help_heading = "For the generated inputs")]
    setup: Setup,
}

pub(super) fn run(
    arguments: &Arguments,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    if !arguments.watch {
        return run_once(arguments, format, out);
    }
    super::watch::repeat(|| arguments.inputs(), || run_once(arguments, format, out))
}

impl Arguments {
    fn sources(&self) -> Vec<PathBuf> {
        if self.no_build || !is_project(&self.dir) {
            return Vec::new();
        }
        heddle_author::sources(&self.dir).unwrap_or_else(|_| vec![self.dir.join(MANIFEST)])
    }

    /// All that a run reads. Where it builds the component itself, that is left out.
    fn inputs(&self) -> Vec<PathBuf> {
        let mut files = self.sources();
        files.extend(super::file(&self.dir).filter(|_| files.is_empty()));
        files.extend(Suite::files(&self.dir.join("tests")).unwrap_or_default());
        files
    }
}

fn run_once(arguments: &Arguments, format: Format, out: &mut impl Write) -> Result<(), Failure> {
    let Arguments { dir, filter, junit, setup, no_build, .. } = arguments;
    if super::is_yaml_or_json(dir) {
        let advice = "name its project's folder, and choose it with --filter";
        return Err(Diagnostic::new(format!("{} is not a policy; {advice}", dir.display())).into());
    }
    let suite = Suite::load(&dir.join("tests"))?;
    if !no_build {
        make_if_stale(dir)?;
    }
    let mut sandbox = crate::sandbox::start()?;
    let built = Some(dir.join(COMPONENT)).filter(|it| it.exists() || *no_build && dir.is_dir());
    let component = super::compile(&mut sandbox, built.as_ref().unwrap_or(dir))?;
    let reporter = arguments.coverage.then(|| Reporter::build(dir, &mut sandbox)).transpose()?;
    let strays = Suite::strays(&dir.join("tests")).into_iter();
    let mut warnings = Vec::from_iter(strays.map(|it| {
        format!("{} is skipped: a test's name ends in .yaml, .yml or .json", it.display())
    }));
    if dir.is_dir() && suite.is_empty() {
        warnings.push(format!("there are no tests in {}", dir.join("tests").display()));
    }
    warnings.iter().for_each(|it| output::report(Level::Warning, &Diagnostic::new(it)));
    let [junit] = files::create(
        [junit.as_deref()],
        &[arguments.inputs(), Vec::from_iter(super::file(dir))].concat(),
    )?;

    let (mut outcomes, mut printed) = (Vec::new(), Ok(()));
    let setup = (setup.config.as_deref(), setup.budget(Budget::default()));
    suite.run(&component, &mut sandbox, setup, filter, &mut |outcome| {
        if format == Format::Text && printed.is_ok() {
            printed = print(&outcome, out);
        }
        outcomes.push(outcome);
    })?;
    if outcomes.is_empty() {
        return Err(Diagnostic::new(format!("no test's file or name contains `{filter}`")).into());
    }
    if let Some(mut file) = junit {
        heddle_harness::junit(&dir.to_string_lossy(), &outcomes, &mut file)
            .and_then(|()| file.flush())?;
    }
    let failed = outcomes.iter().filter(|it| !it.failures.is_empty()).count();
    let passed = outcomes.len() - failed;
    let files = reporter.map(|it| it.measure(&suite, &component, sandbox, filter)).transpose()?;
    let printed = printed.and_then(|()| match format {
        Format::Text => {
            writeln!(
                out,
                "\n{}: {passed} passed, {failed} failed.",
                count(outcomes.len(), "test")
            )?;
            files.map_or(Ok(()), |files| coverage::print(&files, out))
        }
        Format::Json => {
            let mut report = json!({"passed": passed, "failed": failed, "tests": outcomes});
            if let Some(files) = files {
                report["coverage"] = json!(files);
            }
            output::json(out, &report)
        }
    });
    let printed = printed.and_then(|()| out.flush());
    if failed > 0 { Err(Failure::Unexpected(Vec::new())) } else { Ok(printed?) }
}

fn print(outcome: &Outcome, out: &mut impl Write) -> io::Result<()> {
    let has_passed = outcome.failures.is_empty();
    let name = printable(&format!("{}: {}", outcome.group, outcome.name));
    writeln!(out, "{}  {name}", if has_passed { "ok  " } else { "FAIL" })?;
    if !has_passed {
        outcome
            .details()
            .iter()
            .try_for_each(|line| writeln!(out, "        {}", printable(line)))?;
    }
    out.flush()
}
