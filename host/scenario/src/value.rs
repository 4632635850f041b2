//! The tree that every format is read into, and typed access to it.

mod map;
mod packed;

use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use heddle_core::Time;
use heddle_grammar::did_you_mean;

pub(crate) use self::map::Map;
use self::packed::Packed;
use crate::Diagnostic;
use crate::format::Source;

/// The longest name of a node, job, queue and so on, in bytes.
const MAX_NAME: usize = 1024;

pub(crate) type Result<T> = std::result::Result<T, Diagnostic>;

/// Cheap to clone, which makes a YAML alias cheap.
#[derive(Clone)]
pub(crate) struct Value {
    pub(crate) kind: Kind,
    pub(crate) source: Arc<Source>,
    /// From 1.
    pub(crate) line: u32,
    /// In characters, from 0. The value's text is at or after it.
    pub(crate) column: u32,
}

#[derive(Clone)]
pub(crate) enum Kind {
    Null,
    /// A scalar, as it was written: `12.10` is not 12.1.
    Text {
        text: Arc<str>,
        is_quoted: bool,
    },
    List(Arc<Vec<Value>>),
    Map(Arc<Map>),
    /// A row of `nodes` or `jobs`, which must be [unpacked](Value::unpacked) to be read.
    Packed(Arc<Packed>),
}

impl Value {
    pub(crate) fn error(&self, message: impl Display) -> Diagnostic {
        self.error_within(0..self.as_text().map_or(0, str::len), message)
    }

    /// Points at part of a scalar, or at its start if escapes or line breaks hide the part.
    pub(crate) fn error_within(&self, part: Range<usize>, message: impl Display) -> Diagnostic {
        let line = self.source.line(self.line as usize);
        let start = line.char_indices().nth(self.column as usize).map_or(line.len(), |(at, _)| at);
        let found = self.as_text().and_then(|text| line[start..].find(text)).map(|at| start + at);
        let span = found.map_or(start..start, |at| at + part.start..at + part.end);
        Diagnostic::new(message).within(
            &self.source.path.display().to_string(),
            self.line as usize,
            line,
            span,
        )
    }

    /// An error at the last key or scalar in this value that is `culprit`, or else at the value.
    pub(crate) fn blame(&self, culprit: &str, message: impl Display) -> Diagnostic {
        self.find(&|text| text == culprit).as_ref().unwrap_or(self).error(message)
    }

    /// Places an error of the scheduler's.
    pub(crate) fn blame_for(&self, error: &heddle_core::Error) -> Diagnostic {
        match error {
            heddle_core::Error::Invalid { culprit, .. } => {
                let exact = self.find(&|text| text == culprit);
                exact
                    .or_else(|| self.find(&|text| text.contains(culprit)))
                    .as_ref()
                    .unwrap_or(self)
                    .error(error)
            }
            _ => self.error(error),
        }
    }

    fn find(&self, is_it: &dyn Fn(&str) -> bool) -> Option<Self> {
        match &self.kind {
            Kind::Null => None,
            Kind::Text { text, .. } => is_it(text).then(|| self.clone()),
            Kind::List(items) => items.iter().rev().find_map(|item| item.find(is_it)),
            Kind::Map(map) => map
                .entries()
                .iter()
                .rev()
                .find_map(|(key, value)| value.find(is_it).or_else(|| key.find(is_it))),
            Kind::Packed(_) => self.unpacked().find(is_it),
        }
    }

    pub(crate) fn with_kind(&self, kind: Kind) -> Self {
        Self { kind, source: self.source.clone(), line: self.line, column: self.column }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null)
    }

    pub(crate) fn as_text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Text { text, .. } => Some(text),
            _ => None,
        }
    }

    fn expected(&self, what: &str) -> Diagnostic {
        let found = match &self.kind {
            Kind::Null => "nothing".to_owned(),
            Kind::Text { text, .. } => format!("`{text}`"),
            Kind::List(_) => "a list".to_owned(),
            Kind::Map(_) | Kind::Packed(_) => "a map".to_owned(),
        };
        self.error(format!("expected {what}, found {found}"))
    }

    pub(crate) fn text(&self) -> Result<&str> {
        self.as_text().ok_or_else(|| self.expected("a single value"))
    }

    /// Text that is safe to print on one line.
    pub(crate) fn line_of_text(&self) -> Result<String> {
        match self.text()? {
            text if text.contains(char::is_control) => {
                Err(self.expected("one line without control characters"))
            }
            text if text.len() > MAX_NAME => {
                Err(self.error(format!("this text is over the limit of {MAX_NAME} bytes")))
            }
            text => Ok(text.to_owned()),
        }
    }

    pub(crate) fn name(&self) -> Result<String> {
        self.as_text()
            .filter(|text| !text.trim().is_empty())
            .ok_or_else(|| self.expected("a name"))?;
        self.line_of_text()
    }

    pub(crate) fn names(&self) -> Result<Vec<String>> {
        self.items().iter().map(Self::name).collect()
    }

    /// A list's items. Any other value stands for a list of itself.
    pub(crate) fn items(&self) -> &[Self] {
        match &self.kind {
            Kind::Null => &[],
            Kind::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// Takes the [items](Self::items) under a map's `key`, and leaves nothing there.
    pub(crate) fn take_items(&mut self, key: &str) -> Vec<Self> {
        let Kind::Map(map) = &mut self.kind else { return Vec::new() };
        let Some(value) = Arc::make_mut(map).value_mut(key) else { return Vec::new() };
        match std::mem::replace(&mut value.kind, Kind::Null) {
            Kind::Null => Vec::new(),
            Kind::List(items) => Arc::unwrap_or_clone(items),
            single => vec![value.with_kind(single)],
        }
    }

    pub(crate) fn as_bool(&self) -> Option<bool> {
        self.as_text().filter(|text| text.len() <= 5)?.to_ascii_lowercase().parse().ok()
    }

    pub(crate) fn bool(&self) -> Result<bool> {
        self.as_bool().ok_or_else(|| self.expected("true or false"))
    }

    pub(crate) fn parse<T: FromStr<Err: Display>>(&self) -> Result<T> {
        self.text()?.parse().map_err(|error| self.error(error))
    }

    pub(crate) fn integer<T: FromStr + PartialOrd + Display>(&self, min: T, max: T) -> Result<T> {
        // Tools that store a column as floats write 3 as `3.0`. But `3.000` could be three thousand.
        let number =
            self.as_text().and_then(|text| text.strip_suffix(".0").unwrap_or(text).parse().ok());
        let number = number.filter(|number| *number >= min && *number <= max);
        number.ok_or_else(|| {
            self.expected(&format!("a whole number from {min} to the limit of {max}"))
        })
    }

    pub(crate) fn duration(&self) -> Result<Duration> {
        heddle_units::parse_duration(self.text()?).map_err(|error| self.error(error))
    }

    pub(crate) fn time(&self) -> Result<Time> {
        Ok(Time::ZERO + self.duration()?)
    }

    /// A path, which is relative to the file that names it.
    pub(crate) fn path(&self) -> Result<PathBuf> {
        Ok(self.source.path.parent().unwrap_or(Path::new("")).join(self.name()?))
    }

    pub(crate) fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let (text, words) = (self.text()?, || choices.iter().map(|(word, _)| *word));
        let found = choices.iter().find(|(word, _)| *word == text).map(|(_, choice)| *choice);
        found.ok_or_else(|| self.error(format!("unknown value `{text}`{}", propose(text, words()))))
    }

    /// A map's keys and values. Nothing stands for an empty map.
    pub(crate) fn entries(&self) -> Result<impl Iterator<Item = (&Self, &Self)> + Clone> {
        let entries = match &self.kind {
            Kind::Map(map) => map.entries(),
            Kind::Null => &[],
            _ => return Err(self.expected("a map")),
        };
        Ok(entries.iter().map(|(key, value)| (key, value)))
    }

    /// The value as a map that has no keys but `known`.
    pub(crate) fn fields(&self, known: &'static [&'static str]) -> Result<Fields<'_>> {
        for (key, _) in self.entries()? {
            let name = key.text()?;
            if !known.contains(&name) {
                return Err(key.error(format!(
                    "unknown key `{name}`{}",
                    propose(name, known.iter().copied())
                )));
            }
        }
        Ok(Fields { map: self, known })
    }
}

/// The nearest of `known`, or if none is near, all of them.
pub(crate) fn propose<'a>(word: &str, known: impl Iterator<Item = &'a str> + Clone) -> String {
    let hint = did_you_mean(word, known.clone());
    if hint.is_empty() {
        format!("; expected one of {}", known.collect::<Vec<_>>().join(", "))
    } else {
        hint
    }
}

/// A map whose keys have been checked.
#[derive(Clone, Copy)]
pub(crate) struct Fields<'a> {
    map: &'a Value,
    known: &'static [&'static str],
}

impl<'a> Fields<'a> {
    /// The value under `key`, even if it is empty.
    pub(crate) fn raw(self, key: &str) -> Option<&'a Value> {
        debug_assert!(self.known.contains(&key), "`{key}` is read but would be refused");
        let Kind::Map(map) = &self.map.kind else { return None };
        map.get(key).map(|(_, value)| value)
    }

    pub(crate) fn get(self, key: &str) -> Option<&'a Value> {
        self.raw(key).filter(|value| !value.is_null())
    }

    pub(crate) fn required(self, key: &str) -> Result<&'a Value> {
        self.get(key).ok_or_else(|| self.map.error(format!("`{key}` is missing")))
    }

    pub(crate) fn read<T>(
        self,
        key: &str,
        read: impl FnOnce(&'a Value) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    /// Overwrites `target` if the key is there.
    pub(crate) fn set<T>(
        self,
        key: &str,
        target: &mut T,
        read: impl FnOnce(&'a Value) -> Result<T>,
    ) -> Result<()> {
        self.read(key, read)?.into_iter().for_each(|value| *target = value);
        Ok(())
    }

    pub(crate) fn items(self, key: &str) -> &'a [Value] {
        self.get(key).map_or(&[], Value::items)
    }

    pub(crate) fn entries(self, key: &str) -> Result<impl Iterator<Item = (&'a Value, &'a Value)>> {
        Ok(self.read(key, Value::entries)?.into_iter().flatten())
    }
}
