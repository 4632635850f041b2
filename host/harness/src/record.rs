//! Policy calls as JSON Lines, and their replay.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use heddle_core::policy::Budget;
use heddle_sandbox::{Component, Policy};
use heddle_scenario::Diagnostic;
use heddle_scenario::calls::{Case, RecordedCall, answer_json};
use heddle_sim::Exchange;
use heddle_wire::text;
use serde::Serialize;

use crate::Difference;
use crate::compare::{Rigour, differences};

/// A view of the largest cluster that a scenario can hold takes less.
const MAX_LINE: u64 = 256 << 20;

/// How many of the calls that differ are kept.
const MAX_KEPT: usize = 10;

/// Writes one call as a line.
pub fn record(
    Exchange { at, module, policy, question, call, .. }: &Exchange<'_>,
    out: &mut impl Write,
) -> io::Result<()> {
    let line = RecordedCall {
        at: *at,
        module: &module.to_string(),
        digest: &policy.facts().digest,
        config: policy.config(),
        budget: policy.budget(),
        question,
        answer: &call.answer,
        fuel: call.fuel,
    };
    writeln!(out, "{line}")
}

/// What came of making recorded calls again.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Replay {
    /// Whether the component and its config are the recorded ones, so that the fuel must match too.
    pub is_exact: bool,
    /// How many calls were made.
    pub calls: u64,
    /// How many were left out because they were another policy's.
    pub skipped: u64,
    /// How many came out otherwise.
    pub differing: u64,
    /// The first of those.
    pub first: Vec<Replayed>,
    /// The fuel of the calls as recorded, and now.
    pub fuel: [u64; 2],
}

/// A call that has come out otherwise.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Replayed {
    /// Its line in the recording.
    pub line: usize,
    /// When it was made.
    pub at: String,
    /// The function.
    pub call: &'static str,
    /// With the recorded values as the expected ones.
    pub differences: Vec<Difference>,
}

/// Makes again the calls that were recorded of `component`, or if there are none, all those of its
/// kind. `config` and `budget` replace the recorded ones.
pub fn replay(
    path: &Path,
    component: &Component,
    config: Option<&str>,
    budget: Option<Budget>,
) -> Result<Replay, Diagnostic> {
    let (facts, mut is_recorded) = (component.facts(), false);
    each_line(path, |_, line| {
        is_recorded |= line.contains(&facts.digest);
        Ok(())
    })?;
    let mut replay = Replay {
        is_exact: is_recorded && config.is_none() && budget.is_none(),
        ..Replay::default()
    };
    let mut loaded: Option<Policy> = None;
    each_line(path, |number, line| {
        if !line.trim_start().starts_with('{') {
            let cause = "this is not a recording, which `simulate --record` writes as JSON Lines";
            return Err(Diagnostic::new(cause).within(&path.to_string_lossy(), number, line, 0..0));
        }
        let case = Case::parse(path, line)?;
        let (Some(question), Some(recorded)) = (&case.question, &case.recorded) else {
            return Err(
                case.blame("call", "this is not a recorded call: it needs `input` and `answer`")
            );
        };
        if question.kind() != facts.kind || (is_recorded && recorded.digest != facts.digest) {
            replay.skipped += 1;
            return Ok(());
        }
        let (config, budget) =
            (config.or(case.config.as_deref()).unwrap_or("{}"), budget.unwrap_or(case.budget));
        let known = loaded.take().filter(|it| it.config() == config && it.budget() == budget);
        let policy = known.map_or_else(|| component.load(config, budget), Ok);
        let call = loaded
            .insert(
                policy
                    .map_err(|it| Diagnostic::new(format!("{it}; give another with --config")))?,
            )
            .ask(question);

        let mut differences =
            differences(&recorded.answer, &answer_json(question, &call.answer), Rigour::Exact);
        if replay.is_exact && call.fuel != recorded.fuel {
            differences.push(Difference {
                path: "fuel".into(),
                expected: Some(recorded.fuel.into()),
                found: Some(call.fuel.into()),
            });
        }
        replay.calls += 1;
        replay.fuel = [
            replay.fuel[0].saturating_add(recorded.fuel),
            replay.fuel[1].saturating_add(call.fuel),
        ];
        replay.differing += u64::from(!differences.is_empty());
        if !differences.is_empty() && replay.first.len() < MAX_KEPT {
            replay.first.push(Replayed {
                line: number,
                at: recorded.at.clone(),
                call: question.call(),
                differences,
            });
        }
        Ok(())
    })?;
    if replay.calls == 0 {
        return Err(Diagnostic::new(format!(
            "{} has no call of a {} policy",
            path.display(),
            facts.kind
        )));
    }
    Ok(replay)
}

/// The lines of a recording that are not blank, each with its number. `path` names `bytes` in an error.
#[doc(hidden)]
pub fn recorded_lines(
    path: &Path,
    bytes: impl Read,
) -> impl Iterator<Item = Result<(usize, String), Diagnostic>> {
    let mut reader = BufReader::new(text::as_utf_8(bytes));
    let lines = (1..).map_while(move |number| {
        let line = next_line(&mut reader).transpose()?;
        let refuse = |cause| unreadable(path, format!("line {number}: {cause}"));
        Some(line.map(|line| (number, line)).map_err(refuse))
    });
    lines.filter(|line| !line.as_ref().is_ok_and(|(_, line)| line.is_empty()))
}

fn next_line(reader: &mut impl BufRead) -> Result<Option<String>, String> {
    let mut line = Vec::new();
    match reader.take(MAX_LINE).read_until(b'\n', &mut line) {
        Ok(0) => Ok(None),
        Ok(size) if size as u64 == MAX_LINE => {
            Err(format!("it is over the limit of {} MiB", MAX_LINE >> 20))
        }
        Ok(_) => match text::decode(&line) {
            Ok(line) => Ok(Some(line.trim_end().to_owned())),
            Err(_) => Err("it is not text in UTF-8, or in UTF-16 with a byte order mark".into()),
        },
        Err(error) => Err(error.to_string()),
    }
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(format!("cannot read {}: {cause}", path.display()))
}

/// Visits the lines that are not blank, and places an error on the line that it came from.
fn each_line(
    path: &Path,
    mut visit: impl FnMut(usize, &str) -> Result<(), Diagnostic>,
) -> Result<(), Diagnostic> {
    let file = File::open(path).map_err(|cause| unreadable(path, cause))?;
    for line in recorded_lines(path, file) {
        let (number, line) = line?;
        visit(number, &line).map_err(|mut error| {
            error.excerpt.iter_mut().for_each(|excerpt| excerpt.line = number);
            error
        })?;
    }
    Ok(())
}
