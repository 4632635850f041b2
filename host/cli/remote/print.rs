//! A server's answers as tables and sentences, or as the JSON that they are.

use std::io::Write;

use heddle_client::Request;
use heddle_core::Time;
use heddle_scenario::printable;
use serde_json::Value;

use crate::output::{self, count};
use crate::{Failure, Format};

/// The keys whose numbers are times.
const TIMES: [&str; 10] = [
    "at",
    "due",
    "since",
    "submitted",
    "ended",
    "created",
    "heard",
    "expires",
    "deadline",
    "estimated_start",
];

pub(crate) struct Printer<'a> {
    pub(crate) format: Format,
    pub(crate) out: &'a mut dyn Write,
}

/// The value at a path such as `trust/state`, on one line.
pub(crate) fn field(item: &Value, path: &str) -> String {
    match item.pointer(&format!("/{path}")).unwrap_or(&Value::Null) {
        Value::Number(seconds) if TIMES.iter().any(|key| path.rsplit('/').next() == Some(key)) => {
            Time::from_millis((seconds.as_f64().unwrap_or_default() * 1000.0).round() as u64)
                .to_string()
        }
        value => printable(&words(value)),
    }
}

fn words(value: &Value) -> String {
    let entry = |(key, value): (&String, &Value)| match value {
        Value::Object(_) => format!("{key}({})", words(value)),
        _ => format!("{key}={}", words(value)),
    };
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(words)).join(","),
        Value::Object(map) => Vec::from_iter(map.iter().map(entry)).join(" "),
        _ => value.to_string(),
    }
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

impl Printer<'_> {
    /// Prints `json` for programs, and for people whatever `text` does.
    pub(crate) fn either(
        &mut self,
        json: &Value,
        text: impl FnOnce(&mut Self) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        match self.format {
            Format::Json => Ok(output::json(&mut self.out, json)?),
            Format::Text => text(self),
        }
    }

    pub(crate) fn line(&mut self, text: impl AsRef<str>) -> Result<(), Failure> {
        Ok(writeln!(self.out, "{}", printable(text.as_ref()))?)
    }

    pub(crate) fn sentence(&mut self, json: &Value, text: impl AsRef<str>) -> Result<(), Failure> {
        self.either(json, |it| it.line(text))
    }

    /// Each column is a path, or a heading, `=` and a path. Those that follow the first `labels` are figures.
    pub(crate) fn table(
        &mut self,
        rows: &[Value],
        columns: &[&str],
        labels: usize,
    ) -> Result<(), Failure> {
        let (header, paths): (Vec<_>, Vec<_>) =
            columns.iter().map(|it| it.split_once('=').unwrap_or((it, it))).unzip();
        let rows = rows.iter().map(|row| paths.iter().map(|path| field(row, path)).collect());
        Ok(output::table(&mut self.out, &header, labels, rows)?)
    }

    pub(crate) fn list(
        &mut self,
        request: Request<'_>,
        columns: &[&str],
        labels: usize,
    ) -> Result<(), Failure> {
        let rows = Value::from(request.items()?);
        self.either(&rows, |it| it.table(items(&rows), columns, labels))
    }

    /// Sends a load, a rollback or a reload. A change that is refused for its evictions shows them too.
    pub(crate) fn change(&mut self, request: Request<'_>, is_real: bool) -> Result<(), Failure> {
        // A large component takes minutes to compile on a busy machine.
        let answer = request.patience(std::time::Duration::from_secs(900)).send();
        let (outcome, is_done) = match &answer {
            Ok(outcome) => (outcome, is_real),
            Err(heddle_client::Error::Refused { body, .. }) if body["preview"].is_object() => {
                (body, false)
            }
            Err(_) => return Err(answer.expect_err("it has been matched").into()),
        };
        self.either(outcome, |it| {
            if answer.is_ok() && items(&outcome["changes"]).is_empty() {
                return it.line("Nothing changes.");
            }
            items(&outcome["changes"]).iter().try_for_each(|change| it.line(words(change)))?;
            let (preview, verb) =
                (&outcome["preview"], if is_done { "evicts" } else { "would evict" });
            let running = count(preview["running"].as_u64().unwrap_or(0), "running task");
            it.line(format!("This {verb} {} of {running}.", preview["evictions"]))?;
            match items(&preview["victims"]) {
                [] => Ok(()),
                victims => it.line("").and_then(|()| {
                    it.table(victims, &["job", "task", "index", "node", "reason"], 5)
                }),
            }
        })?;
        self.out.flush()?;
        for warning in items(&outcome["warnings"]) {
            warn(words(warning));
        }
        Ok(answer.map(drop)?)
    }
}

/// Reports what a server has allowed but doubts.
pub(crate) fn warnings(answer: &Value) {
    for warning in items(&answer["warnings"]) {
        warn(format!("{}: {}", words(&answer["name"]), words(warning)));
    }
}

fn warn(text: String) {
    output::report(output::Level::Warning, &heddle_scenario::Diagnostic::new(text));
}
