//! Reads each row of a CSV file as the map that YAML would give for the same node or job.

use std::sync::Arc;

use csv::{ReaderBuilder, StringRecord, Trim};

use super::Source;
use super::decimals::Decimals;
use crate::Diagnostic;
use crate::value::{Kind, Map, Result, Value, propose};

const DELIMITERS: [u8; 3] = [b',', b';', b'\t'];

const TOTALS: [&str; 3] = ["total", "totals", "grand total"];

/// The columns that hold a number or a duration, beside resources.
const NUMERIC: [&str; 7] =
    ["count", "min-count", "priority", "submit", "duration", "time-limit", "checkpoint"];

/// Each warning quotes the whole header, which may have thousands of columns.
const MAX_WARNINGS: usize = 50;

/// How far down the header may stand, below titles and notes.
const MAX_HEADER_LINE: usize = 50;

/// What the rows of a file are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Table {
    Nodes,
    Jobs,
}

/// Where in a row's map a column's cell goes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Section {
    Top,
    Task,
    Resources,
    Attributes,
}

#[derive(PartialEq, Eq)]
enum Column {
    /// It has no header, and so must have no cells.
    Blank,
    /// Such as `Remarks`.
    Ignored,
    Key(Section, Arc<str>),
}

impl Table {
    fn columns(self) -> impl Iterator<Item = (&'static str, Section)> + Clone {
        let (top, task): (&[_], &[_]) = match self {
            Self::Nodes => (&["name", "count", "partition", "rack"], &[]),
            Self::Jobs => (
                &[
                    "name",
                    "queue",
                    "user",
                    "submit",
                    "priority",
                    "gang",
                    "within",
                    "time-limit",
                    "checkpoint",
                ],
                &[
                    "count",
                    "min-count",
                    "duration",
                    "partition",
                    "borrow",
                    "preemptible",
                    "require",
                    "prefer",
                ],
            ),
        };
        let sections = [
            (top, Section::Top),
            (task, Section::Task),
            (&["cpu", "memory", "gpu"], Section::Resources),
        ];
        sections
            .into_iter()
            .flat_map(|(names, section)| names.iter().map(move |name| (*name, section)))
    }

    fn column(self, header: &Value, warnings: &mut Vec<Diagnostic>) -> Result<Column> {
        let written = header.name()?;
        let lower = written.to_lowercase();
        if let Some((name, section)) = self.columns().find(|(name, _)| *name == lower) {
            return Ok(Column::Key(section, name.into()));
        }
        let prefixed =
            [("resource.NAME", Section::Resources), ("attribute.NAME", Section::Attributes)];
        let has_prefix = lower.split_once('.').is_some_and(|(prefix, _)| {
            ["resource", "attribute"].iter().any(|known| is_close(prefix, known))
        });
        let prefixed = &prefixed[..if self == Self::Nodes { 2 } else { 1 }];
        for (pattern, section) in prefixed {
            // A name keeps its case unless the whole header has been given capitals.
            let prefix = pattern.trim_end_matches("NAME");
            if let Some(name) = written
                .strip_prefix(prefix)
                .or(lower.strip_prefix(prefix))
                .filter(|name| !name.is_empty())
            {
                return Ok(Column::Key(*section, name.trim_start().into()));
            }
        }
        let known = self
            .columns()
            .map(|(name, _)| name)
            .chain(prefixed.iter().map(|(pattern, _)| *pattern));
        let unknown = format!("unknown column `{written}`");
        if has_prefix {
            return Err(header.error(unknown + &propose(&lower, known)));
        }
        if let Some((name, _)) = self.columns().find(|(name, _)| is_close(&lower, name)) {
            return Err(header.error(format!("{unknown}; did you mean `{name}`?")));
        }
        if warnings.len() < MAX_WARNINGS {
            let known = Vec::from_iter(known).join(", ");
            warnings
                .push(header.error(format!("{unknown} is ignored; the known ones are {known}")));
        }
        Ok(Column::Ignored)
    }
}

/// Whether a header may be meant as a known one: `memroy`, `mem` and `memory (GiB)` are, but `comment`
/// is not `count`.
fn is_close(header: &str, known: &str) -> bool {
    let typos = if known.len() > 6 { 2 } else { 1 };
    header.starts_with(known)
        || (header.len() >= 3 && known.starts_with(header))
        || strsim::osa_distance(header, known) <= typos
}

/// Passes each row of the file that `path` names to `visit`.
pub(crate) fn read(
    path: &Value,
    table: Table,
    warnings: &mut Vec<Diagnostic>,
    mut visit: impl FnMut(Value) -> Result<()>,
) -> Result<()> {
    let source = Source::read(&path.path(&path.name()?), Some(path))?;
    let (start, delimiter) = find_header(&source)?;
    let skipped =
        source.text[..start].lines().position(|line| line.contains(char::is_alphanumeric));
    warnings.extend(skipped.map(|line| {
        source.value(line + 1, 0, Kind::Null).error("the lines above the header are ignored")
    }));

    let mut columns: Option<Vec<_>> = None;
    let mut decimals = Decimals::default();
    let (mut line, mut counted, mut last_row) = (1, 0, None);
    for record in records(&source.text[start..], delimiter) {
        let record = record.map_err(|error| {
            source.value(line, 0, Kind::Null).error(format!("bad CSV: {error}"))
        })?;
        // The reader's position is before any empty lines that it skipped.
        let offset = start + record.position().map_or(0, |position| position.byte() as usize);
        let offset = source.text.len() - source.text[offset..].trim_start_matches('\n').len();
        (line, counted) = (line + source.text[counted..offset].matches('\n').count(), offset);
        let cells = cells(&source, line, &record);
        match &columns {
            _ if cells.iter().all(Value::is_null) => {}
            None => columns = Some(read_header(table, &cells, warnings)?),
            Some(columns) => {
                visit(read_row(table, columns, &cells, &mut decimals)?)?;
                last_row = Some(cells);
            }
        }
    }
    warnings.extend(decimals.finish(delimiter)?);
    match last_row.iter().flatten().find(|cell| !cell.is_null()) {
        Some(first)
            if TOTALS
                .iter()
                .any(|word| first.text().is_ok_and(|it| it.eq_ignore_ascii_case(word))) =>
        {
            Err(first
                .error("the last row looks like a spreadsheet's totals; remove it or rename it"))
        }
        _ => Ok(()),
    }
}

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = csv::Result<StringRecord>> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
    builder.from_reader(text.as_bytes()).into_records()
}

/// The offset of the first line that has a `name` column, and the delimiter that shows it.
fn find_header(source: &Arc<Source>) -> Result<(usize, u8)> {
    let mut start = 0;
    for line in source.text.split_inclusive('\n').take(MAX_HEADER_LINE) {
        let names = |row: StringRecord| row.iter().any(|cell| cell.eq_ignore_ascii_case("name"));
        if let Some(delimiter) =
            DELIMITERS.into_iter().find(|it| records(line, *it).flatten().any(names))
        {
            return Ok((start, delimiter));
        }
        start += line.len();
    }
    let cause = "expected a header with a `name` column, separated by commas, semicolons or tabs";
    Err(source.value(1, 0, Kind::Null).error(cause))
}

fn cells(source: &Arc<Source>, line: usize, record: &StringRecord) -> Vec<Value> {
    let mut column = 0;
    let cell = |text: &str| {
        let kind = if text.is_empty() {
            Kind::Null
        } else {
            Kind::Text { text: text.into(), is_quoted: true }
        };
        let value = source.value(line, column, kind);
        column += text.chars().count() + 1;
        value
    };
    record.iter().map(cell).collect()
}

fn read_header(
    table: Table,
    cells: &[Value],
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<Column>> {
    let mut columns = Vec::new();
    for cell in cells {
        let column = if cell.is_null() { Column::Blank } else { table.column(cell, warnings)? };
        if matches!(column, Column::Key(..)) && columns.contains(&column) {
            return Err(cell.error(format!("the column `{}` is there twice", cell.text()?)));
        }
        columns.push(column);
    }
    Ok(columns)
}

fn read_row(
    table: Table,
    columns: &[Column],
    cells: &[Value],
    decimals: &mut Decimals,
) -> Result<Value> {
    let row = cells[0].with_kind(Kind::Null);
    let named = columns.iter().rposition(|it| *it != Column::Blank).map_or(0, |last| last + 1);
    if cells.len() < named {
        return Err(
            row.error(format!("this row has {} cells, but the header has {named}", cells.len()))
        );
    }
    let text = |at: &Value, text: Arc<str>| at.with_kind(Kind::Text { text, is_quoted: true });
    let mut sections: [Map; 4] = Default::default();
    for (at, cell) in cells.iter().enumerate().filter(|(_, cell)| !cell.is_null()) {
        let (section, name) = match columns.get(at) {
            Some(Column::Key(section, name)) => (*section, name),
            Some(Column::Ignored) => continue,
            Some(Column::Blank) | None => {
                let cause = "this cell has no header; quote a value that holds the separator";
                return Err(cell.error(cause));
            }
        };
        let value = match section {
            Section::Resources => decimals.number(cell)?,
            Section::Attributes => decimals.attribute(cell)?,
            _ if NUMERIC.contains(&&**name) => decimals.number(cell)?,
            _ => cell.clone(),
        };
        sections[section as usize].insert(text(cell, name.clone()), value);
    }
    let [mut top, mut task, resources, attributes] = sections;
    let add = |map: &mut Map, key: &str, value| map.insert(text(&row, key.into()), value);
    let map = |map: Map| row.with_kind(Kind::Map(map.into()));
    if table == Table::Nodes {
        add(&mut top, "resources", map(resources));
        add(&mut top, "attributes", map(attributes));
    } else {
        add(&mut task, "resources", map(resources));
        add(&mut top, "tasks", map(task));
    }
    Ok(map(top))
}
