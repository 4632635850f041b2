//! From files to one tree.

pub(crate) mod csv;
mod decimals;
pub(crate) mod json;
pub(crate) mod yaml;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use heddle_wire::text;

use crate::Diagnostic;
use crate::value::{Kind, Result, Value};

const MAX_FILE: u64 = 256 << 20;

/// A file's text, with `\n` for every line break.
pub(crate) struct Source {
    pub(crate) path: PathBuf,
    text: String,
    line_starts: OnceLock<Vec<usize>>,
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        (&self.path, &self.text) == (&other.path, &other.text)
    }
}

impl Source {
    pub(crate) fn new(path: &Path, text: &str) -> Arc<Self> {
        let text = if text.contains('\r') {
            text.replace("\r\n", "\n").replace('\r', "\n")
        } else {
            text.to_owned()
        };
        Arc::new(Self { path: path.to_owned(), text, line_starts: OnceLock::new() })
    }

    /// `named_at` is the value that gave the path, if a file did.
    pub(crate) fn read(path: &Path, named_at: Option<&Value>) -> Result<Arc<Self>> {
        let refuse = |cause: String| {
            let message = format!("cannot read {}: {cause}", path.display());
            named_at.map_or_else(|| Diagnostic::new(&message), |value| value.error(&message))
        };
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE + 1).read_to_end(&mut bytes))
            .map_err(|it| refuse(it.to_string()))?;
        if bytes.len() as u64 > MAX_FILE {
            return Err(refuse(format!("it is over the limit of {} MiB", MAX_FILE >> 20)));
        }
        let text = text::decode(&bytes).map_err(|cause| refuse(cause.to_string()))?;
        Ok(Self::new(path, &text))
    }

    /// For text that a caller has read, and that may still have its byte order mark.
    pub(crate) fn given(path: &Path, text: &str) -> Result<Arc<Self>> {
        let refuse = |cause| Diagnostic::new(format!("cannot read {}: {cause}", path.display()));
        Ok(Self::new(path, &text::decode(text.as_bytes()).map_err(refuse)?))
    }

    /// Counts from 1. Empty beyond the end.
    pub(crate) fn line(&self, number: usize) -> &str {
        let starts = self.line_starts.get_or_init(|| {
            [0].into_iter().chain(self.text.match_indices('\n').map(|(at, _)| at + 1)).collect()
        });
        starts
            .get(number.saturating_sub(1))
            .and_then(|start| self.text[*start..].lines().next())
            .unwrap_or_default()
    }

    fn value(self: &Arc<Self>, line: usize, column: usize, kind: Kind) -> Value {
        Value { kind, source: self.clone(), line: line as u32, column: column as u32 }
    }
}

/// Parses each file and merges them, later over earlier.
pub(crate) fn merge(sources: Vec<Arc<Source>>) -> Result<Value> {
    let mut merged: Option<Value> = None;
    for source in sources {
        if source.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv")) {
            let path = source.path.display();
            return Err(Diagnostic::new(format!(
                "{path} is CSV; name it under `nodes:` or `jobs:` in a YAML file"
            )));
        }
        for document in yaml::parse_scenario(&source)? {
            document.entries()?;
            merged = Some(match merged {
                Some(earlier) => merge_values(earlier, document, &mut Vec::new()),
                None => document,
            });
        }
        merged.get_or_insert_with(|| source.value(1, 0, Kind::Null));
    }
    merged.ok_or_else(|| Diagnostic::new("no scenario file was given"))
}

fn merge_values(earlier: Value, later: Value, path: &mut Vec<String>) -> Value {
    let keys: Vec<&str> = path.iter().map(|key| &**key).collect();
    let is_policy = matches!(keys[..], ["policies", _] | ["partitions", _, "sharing"]);
    // These may be the path of a CSV file, which stands for a list of its rows.
    let is_list = matches!(keys[..], ["nodes" | "jobs"]);
    match (&earlier.kind, &later.kind) {
        (_, Kind::Null) => earlier,
        (Kind::Map(old), Kind::Map(new)) if !is_policy && !is_list => {
            let mut map = (**old).clone();
            for (key, value) in new.entries() {
                let name = key.as_text().unwrap_or_default();
                path.push(name.to_owned());
                let value = match map.get(name) {
                    Some((_, old)) => merge_values(old.clone(), value.clone(), path),
                    None => value.clone(),
                };
                path.pop();
                map.insert(key.clone(), value);
            }
            earlier.with_kind(Kind::Map(map.into()))
        }
        (old, new) if is_list || matches!((old, new), (Kind::List(_), Kind::List(_))) => {
            earlier.with_kind(Kind::List([earlier.items(), later.items()].concat().into()))
        }
        _ => later,
    }
}
