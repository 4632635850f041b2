//! `heddle policy test --coverage`.

use std::io::{self, Write};
use std::path::Path;

use heddle_harness::Suite;
use heddle_origin::{Artifact, Provenance};
use heddle_sandbox::{Component, Sandbox};
use heddle_scenario::{Diagnostic, printable};
use serde::Serialize;

use crate::{Failure, output};

/// What the tests have reached of one source.
#[derive(Serialize)]
pub(super) struct File {
    file: String,
    lines: usize,
    reached: usize,
    missed: Vec<u32>,
    /// The same as text, such as `7, 12-15`. A range goes on over lines without code.
    #[serde(skip)]
    missed_ranges: String,
}

/// The component that reports the project's lines, unless the one under test does that itself.
pub(super) struct Reporter(Option<Component>);

impl Reporter {
    /// This comes before the tests, so that a language without coverage is refused at once.
    pub(super) fn build(dir: &Path, sandbox: &mut Sandbox) -> Result<Self, Failure> {
        let bytes = heddle_author::component_for_coverage(dir)?;
        let component = bytes.map(|bytes| {
            super::compile_fetched(sandbox, dir, &Artifact::new(bytes, Provenance::default()))
        });
        Ok(Self(component.transpose()?))
    }

    /// Runs the project's own tests again. Reporting costs fuel, so their outcomes here do not count.
    pub(super) fn measure(
        self,
        suite: &Suite,
        component: &Component,
        mut sandbox: Sandbox,
        filter: &str,
    ) -> Result<Vec<File>, Diagnostic> {
        let reporter = self.0.as_ref().unwrap_or(component);
        let (component, coverage) = sandbox.measure_coverage(component, reporter);
        suite.run_own(&component, &mut sandbox, filter, &mut drop)?;
        let files = coverage.lines().into_iter().filter(|(_, lines)| !lines.is_empty());
        let files =
            Vec::from_iter(files.map(|(file, lines)| File::new(file, Vec::from_iter(lines))));
        if files.is_empty() {
            return Err(Diagnostic::new(
                "there is no coverage: none of the project's own tests has run, or policy.wasm is \
                 not built from its sources",
            ));
        }
        Ok(files)
    }
}

impl File {
    fn new(file: String, lines: Vec<(u32, bool)>) -> Self {
        let missed = Vec::from_iter(lines.iter().filter(|it| !it.1).map(|(number, _)| *number));
        let mut ranges = Vec::new();
        for run in lines.split(|(_, is_reached)| *is_reached) {
            match run {
                [] => {}
                [(only, _)] => ranges.push(only.to_string()),
                [(first, _), .., (last, _)] => ranges.push(format!("{first}-{last}")),
            }
        }
        let reached = lines.len() - missed.len();
        Self { file, lines: lines.len(), reached, missed, missed_ranges: ranges.join(", ") }
    }
}

pub(super) fn print(files: &[File], out: &mut impl Write) -> io::Result<()> {
    // The share is rounded down, so 100% means every line.
    let rows = files.iter().map(|File { file, lines, reached, missed_ranges, .. }| {
        let share = format!("{}%", 100 * reached / lines);
        vec![printable(file).to_string(), lines.to_string(), share, missed_ranges.clone()]
    });
    writeln!(out)?;
    output::table(out, &["file", "lines", "reached", "missed"], 1, rows)
}
