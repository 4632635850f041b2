//! A server's answers as tables and sentences, or as JSON.

use std::io::Write;
use std::time::Duration;

use heddle_client::Request;
use heddle_scenario::printable;
use heddle_wire::api::{Outcome, Preview, Quantities, Refusal};
use serde::{Deserialize, Serialize};

use crate::Failure;
use crate::output::{self, count};
use crate::printer::Printer;

/// A large component takes minutes to compile on a busy machine.
const TIME_TO_CHANGE: Duration = Duration::from_secs(900);

/// An empty cell stands for `None`.
pub(crate) fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// Such as `cpu=8 memory=32Gi`.
pub(crate) fn pairs(map: &Quantities) -> String {
    Vec::from_iter(map.iter().map(|(key, value)| format!("{key}={value}"))).join(" ")
}

impl Printer<'_> {
    /// The columns after the first `labels` are figures.
    pub(crate) fn table<Row: AsRef<[String]>>(
        &mut self,
        header: &[&str],
        labels: usize,
        rows: impl IntoIterator<Item = Row>,
    ) -> Result<(), Failure> {
        let rows =
            rows.into_iter().map(|row| row.as_ref().iter().map(|it| printable(it)).collect());
        Ok(output::table(&mut self.out, header, labels, rows)?)
    }

    /// Prints a list as JSON, or as a table with a `row` for each item.
    pub(crate) fn list<T: Serialize, const N: usize>(
        &mut self,
        items: &[T],
        header: [&str; N],
        labels: usize,
        row: impl Fn(&T) -> [String; N],
    ) -> Result<(), Failure> {
        self.either(&items, |it| it.table(&header, labels, items.iter().map(row)))
    }

    /// Sends a load, a rollback or a reload. A change that is refused for its evictions shows them too.
    pub(crate) fn change(&mut self, request: Request<'_>, is_real: bool) -> Result<(), Failure> {
        let outcome: Outcome = match request.patience(TIME_TO_CHANGE).answer() {
            Ok(outcome) => outcome,
            Err(error) => {
                if let heddle_client::Error::Refused { body, .. } = &error
                    && let Ok(Refusal { preview: Some(preview), .. }) = Refusal::deserialize(body)
                {
                    self.either(body, |it| it.preview(&preview, false))?;
                    self.out.flush()?;
                }
                return Err(error.into());
            }
        };
        self.either(&outcome, |it| {
            if outcome.changes.is_empty() {
                return it.line("Nothing changes.");
            }
            for change in &outcome.changes {
                it.line(change)?;
            }
            it.preview(&outcome.preview, is_real)
        })?;
        self.out.flush()?;
        outcome.warnings.into_iter().for_each(warn);
        Ok(())
    }

    fn preview(&mut self, preview: &Preview, is_done: bool) -> Result<(), Failure> {
        let verb = if is_done { "evicts" } else { "would evict" };
        let running = count(preview.running, "running task");
        self.line(format!("This {verb} {} of {running}.", preview.evictions))?;
        if preview.victims.is_empty() {
            return Ok(());
        }
        self.line("")?;
        let rows = preview.victims.iter().map(|it| {
            [
                it.job.clone(),
                it.task.clone(),
                it.index.to_string(),
                it.node.clone(),
                it.reason.clone(),
            ]
        });
        self.table(&["job", "task", "index", "node", "reason"], 5, rows)
    }
}

/// Reports what a server has allowed but doubts.
pub(crate) fn warnings(subject: &str, warnings: &[String]) {
    for warning in warnings {
        warn(format!("{subject}: {warning}"));
    }
}

pub(super) fn warn(text: String) {
    output::report(output::Level::Warning, &heddle_scenario::Diagnostic::new(text));
}

/// For what a reader needs beside a result that goes into a file.
pub(super) fn note(text: &str) {
    _ = writeln!(std::io::stderr(), "{}", printable(text));
}
