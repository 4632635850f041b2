//! Diagnostics, logs, tables and JSON.

use std::io::{self, IsTerminal, Write};

use annotate_snippets::{AnnotationKind, Group, Renderer, Snippet};
use comfy_table::{CellAlignment, Table, presets};
use heddle_scenario::Diagnostic;
pub(crate) use heddle_wire::words::count;
use serde::Serialize;

pub(crate) enum Level {
    Warning,
    Error,
}

fn has_colour() -> bool {
    io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none()
}

pub(crate) fn start_log() {
    tracing_subscriber::fmt().with_writer(io::stderr).without_time().with_target(false).init();
}

pub(crate) fn report(level: Level, diagnostic: &Diagnostic) {
    let level = match level {
        Level::Warning => annotate_snippets::Level::WARNING,
        Level::Error => annotate_snippets::Level::ERROR,
    };
    let excerpt = diagnostic.excerpt.as_deref().map(|excerpt| {
        let snippet = Snippet::source(&excerpt.text).path(&excerpt.path).line_start(excerpt.line);
        snippet.annotation(AnnotationKind::Primary.span(excerpt.span.clone()))
    });
    let group = Group::with_title(level.primary_title(&diagnostic.message)).elements(excerpt);
    let renderer = if has_colour() { Renderer::styled() } else { Renderer::plain() };
    // There is nowhere left to report a failure of standard error.
    _ = writeln!(io::stderr(), "{}", renderer.render(&[group]));
}

pub(crate) fn json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}

/// Prints a table whose columns after the first `labels` are figures.
pub(crate) fn table(
    out: &mut impl Write,
    header: &[&str],
    labels: usize,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> io::Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_cell_alignment(if index < labels {
            CellAlignment::Left
        } else {
            CellAlignment::Right
        });
    }
    writeln!(out, "{}", table.trim_fmt())
}

/// Quotes text if a shell would not take it as one word.
#[cfg(feature = "policy")]
pub(crate) fn shell_word(text: &str) -> String {
    match text.chars().all(|c| c.is_alphanumeric() || "./_-:".contains(c)) {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

/// `105 KiB`, `17.6 MiB`.
pub(crate) fn size(bytes: u64) -> String {
    match bytes as f64 / 1024.0 {
        kib @ ..1024.0 => format!("{kib:.0} KiB"),
        kib => format!("{:.1} MiB", kib / 1024.0),
    }
}
