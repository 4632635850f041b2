//! `heddle policy add-test`.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use heddle_core::policy::{Budget, Question};
use heddle_scenario::calls::{Case, Recorded, input_json};
use heddle_scenario::{Diagnostic, Import};
use serde_json::json;

use crate::printer::Printer;
use crate::{Failure, Format};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// What `policy calls` or `simulate --record` has written, or - for standard input.
    #[arg(value_name = "CALLS")]
    calls: PathBuf,
    /// The project, whose folder `tests` gets the file.
    #[arg(value_name = "DIR", default_value = ".")]
    project: PathBuf,
    /// The call's line in the recording. The default is the last.
    #[arg(long, value_name = "N")]
    line: Option<NonZeroUsize>,
    /// The name of the test and of its file. The default is such as `recorded-plan-1`.
    #[arg(long, value_parser = file_stem)]
    name: Option<String>,
}

fn file_stem(text: &str) -> Result<String, &'static str> {
    let is_sound = text.starts_with(char::is_alphanumeric)
        && text.chars().all(|c| c.is_alphanumeric() || "-_ ".contains(c));
    if is_sound { Ok(text.into()) } else { Err("expected letters, digits, `-`, `_` or blanks") }
}

pub(super) fn run(
    Arguments { calls, project, line, name }: &Arguments,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    if !project.is_dir() {
        let cause = format!("{} is not a project's folder", project.display());
        return Err(Diagnostic::new(cause).into());
    }
    let (number, text) = read_line(calls, *line)?;
    let case = parse(calls, &text).map_err(|mut error| {
        if let Some(excerpt) = &mut error.excerpt {
            excerpt.line = number;
        }
        error
    })?;
    let (Some(question), Some(recorded)) = (&case.question, &case.recorded) else {
        let cause = "is not a recorded call: it needs `input` and `answer`";
        return Err(Diagnostic::new(format!("line {number} of {} {cause}", calls.display())).into());
    };

    let call = question.call();
    let folder = project.join("tests");
    let name = name.clone().unwrap_or_else(|| unused_name(&folder, call));
    let test = test_file(&name, &case, question, recorded);
    let path = folder.join(format!("{name}.yaml"));
    write_new(&folder, &path, &test)?;
    let mut words =
        format!("Wrote {}: the `{call}` at {}, from line {number}.", path.display(), recorded.at);
    if recorded.answer["fault"].is_string() {
        words += " It expects the recorded fault; change `expect` to what should happen.";
    }
    let summary = json!({"file": path.to_string_lossy(), "line": number, "call": call});
    Printer { format, out }.sentence(&summary, words)
}

fn test_file(name: &str, case: &Case, question: &Question, recorded: &Recorded) -> String {
    let mut text = format!("# Recorded at {}, of {}.\n", recorded.at, recorded.digest);
    text += &format!("name: {}\ncall: {}\n", json!(name), question.call());
    // The config and the answer stay JSON, since a policy may tell the text "6.10" from the number.
    text += &format!("config: {}\n", case.config.as_deref().unwrap_or("{}"));
    if case.budget != Budget::default() {
        let Budget { fuel, memory, .. } = case.budget;
        text += &format!("budget: {{fuel: {fuel}, memory: {memory}}}\n");
    }
    text += &Import::new("", json!({"input": input_json(question)}), Vec::new()).to_string();
    text += "expect:\n";
    for (key, value) in recorded.answer.as_object().into_iter().flatten() {
        match value.as_array() {
            Some(items) if !items.is_empty() => {
                text += &format!("  {key}:\n");
                for item in items {
                    text += &format!("    - {item}\n");
                }
            }
            _ => text += &format!("  {key}: {value}\n"),
        }
    }
    text
}

fn parse(path: &Path, line: &str) -> Result<Case, Diagnostic> {
    if !line.trim_start().starts_with('{') {
        let cause = "this is not a recording, which `policy calls` and `simulate --record` write";
        return Err(Diagnostic::new(cause).within(&path.to_string_lossy(), 1, line, 0..0));
    }
    Case::parse(path, line)
}

/// The line with that number, or the last that is not blank.
fn read_line(path: &Path, wanted: Option<NonZeroUsize>) -> Result<(usize, String), Diagnostic> {
    let unreadable = |cause| Diagnostic::new(format!("cannot read {}: {cause}", path.display()));
    let bytes: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path).map_err(unreadable)?)
    };
    let mut found = None;
    for line in heddle_harness::recorded_lines(path, bytes) {
        let (number, text) = line?;
        match wanted {
            None => found = Some((number, text)),
            Some(wanted) if wanted.get() == number => return Ok((number, text)),
            Some(_) => {}
        }
    }
    let place = wanted.map(|number| format!(" on line {number}")).unwrap_or_default();
    found.ok_or_else(|| Diagnostic::new(format!("{} has no call{place}", path.display())))
}

fn unused_name(folder: &Path, call: &str) -> String {
    let mut number = 1;
    while folder.join(format!("recorded-{call}-{number}.yaml")).exists() {
        number += 1;
    }
    format!("recorded-{call}-{number}")
}

fn write_new(folder: &Path, path: &Path, text: &str) -> Result<(), Diagnostic> {
    let written = fs::create_dir_all(folder)
        .and_then(|()| File::create_new(path))
        .and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|cause| match cause.kind() {
        io::ErrorKind::AlreadyExists if path.exists() => {
            Diagnostic::new(format!("{} is there already; give another --name", path.display()))
        }
        _ => Diagnostic::new(format!("cannot write {}: {cause}", path.display())),
    })
}
