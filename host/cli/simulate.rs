//! `heddle simulate`.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use heddle_scenario::{Diagnostic, Scenario};
use heddle_sim::{Event, Observer, Policies, Simulation};
use indicatif::{ProgressBar, ProgressStyle};

use crate::{Failure, Format, output, summary};

/// A run that is over sooner shows no progress bar.
const QUIET_START: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Scenario files in YAML or JSON. Later ones are merged over earlier ones.
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Write each decision to OUT as a line of JSON. With `-`, print them instead of the summary.
    #[arg(long, value_name = "OUT")]
    events: Option<PathBuf>,
}

struct Reporter<'a> {
    events: Option<&'a mut dyn Write>,
    started: Instant,
    bar: Option<ProgressBar>,
}

impl Observer for Reporter<'_> {
    fn wants_events(&self) -> bool {
        self.events.is_some()
    }

    fn event(&mut self, event: &Event<'_>) -> io::Result<()> {
        let Some(out) = &mut self.events else { return Ok(()) };
        serde_json::to_writer(&mut *out, event)?;
        writeln!(out)
    }

    fn progress(&mut self, done: u64, total: u64) {
        if self.started.elapsed() > QUIET_START {
            // indicatif draws nothing unless standard error is a terminal.
            let style = || {
                ProgressStyle::with_template("{wide_bar} {percent}%, {eta} left")
                    .expect("a valid template")
            };
            self.bar
                .get_or_insert_with(|| ProgressBar::new(total).with_style(style()))
                .set_position(done);
        }
    }
}

pub(crate) fn run(
    arguments: &Arguments,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let scenario = crate::load(&arguments.files)?;
    let policies = Policies::load(&scenario)?;
    let prints_events = arguments.events.as_deref() == Some(Path::new("-"));
    let path = arguments.events.as_deref().filter(|_| !prints_events);
    let mut file = path.map(|path| create(path, &scenario)).transpose()?;

    let events = if prints_events {
        Some(&mut *out as &mut dyn Write)
    } else {
        file.as_mut().map(|it| it as &mut dyn Write)
    };
    let mut reporter = Reporter { events, started: Instant::now(), bar: None };
    let result = Simulation::new(&scenario, &policies).run(&mut reporter);
    reporter.bar.inspect(ProgressBar::finish_and_clear);
    let result =
        match (result.and_then(|it| file.as_mut().map_or(Ok(()), Write::flush).map(|()| it)), path)
        {
            (Err(error), Some(path)) => return Err(cannot_write(path, error).into()),
            (result, _) => result?,
        };

    let printed = match format {
        _ if prints_events => Ok(()),
        Format::Text => summary::print(&result, out),
        Format::Json => output::json(out, &result),
    };
    if result.failures.is_empty() {
        Ok(printed?)
    } else {
        Err(Failure::Unexpected(result.failures))
    }
}

fn create(path: &Path, scenario: &Scenario) -> Result<BufWriter<File>, Diagnostic> {
    let is_same = |input: &PathBuf| {
        input.canonicalize().is_ok_and(|input| path.canonicalize().is_ok_and(|it| it == input))
    };
    if scenario.files.iter().any(is_same) {
        return Err(cannot_write(path, "it is one of the scenario's own files"));
    }
    File::create(path).map(BufWriter::new).map_err(|error| cannot_write(path, error))
}

fn cannot_write(path: &Path, cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(format!("cannot write {}: {cause}", path.display()))
}
