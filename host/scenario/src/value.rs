//! The tree that every format is read into.
//!
//! A reader turns a value into a type of the model with [`Value::read`], and keeps the value beside it
//! as its `place`. A later check finds the place of a field by its key, as in `place.at("queue")`.

mod deserialize;
mod map;
mod packed;

use std::fmt::Display;
use std::num::{IntErrorKind, ParseIntError};
use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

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

    fn expected(&self, what: impl Display) -> Diagnostic {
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
    fn line_of_text(&self) -> Result<String> {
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

    /// A map's keys and values. Nothing stands for an empty map.
    pub(crate) fn entries(&self) -> Result<&[(Self, Self)]> {
        match &self.kind {
            Kind::Map(map) => Ok(map.entries()),
            Kind::Null => Ok(&[]),
            _ => Err(self.expected("a map")),
        }
    }

    fn entry(&self, key: &str) -> Option<&(Self, Self)> {
        match &self.kind {
            Kind::Map(map) => map.get(key),
            _ => None,
        }
    }

    /// Whether this is a map in which `key` is written, even without a value.
    pub(crate) fn has(&self, key: &str) -> bool {
        self.entry(key).is_some()
    }

    /// The value under `key`, unless it is absent or null.
    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        self.entry(key).map(|(_, value)| value).filter(|value| !value.is_null())
    }

    pub(crate) fn required(&self, key: &str) -> Result<&Self> {
        self.get(key).ok_or_else(|| self.error(format!("`{key}` is missing")))
    }

    /// The place of the value under `key`, or if there is none, of this map.
    pub(crate) fn at(&self, key: &str) -> &Self {
        self.entry(key).map_or(self, |(_, value)| value)
    }

    /// The place of `key` itself, or if there is none, of this map.
    pub(crate) fn at_key(&self, key: &str) -> &Self {
        self.entry(key).map_or(self, |(key, _)| key)
    }

    /// Pairs each of the `items` that were read from this list with its place.
    pub(crate) fn places_of<I: IntoIterator>(
        &self,
        items: I,
    ) -> impl Iterator<Item = (I::Item, &Self)> {
        items.into_iter().zip(self.items())
    }

    /// For a map that is passed on unread.
    pub(crate) fn check_keys(&self, known: &[impl AsRef<str>]) -> Result<()> {
        let known = known.iter().map(AsRef::as_ref);
        for (key, _) in self.entries()? {
            let name = key.text()?;
            if !known.clone().any(|it| it == name) {
                return Err(key.error(format!("unknown key `{name}`{}", propose(name, known))));
            }
        }
        Ok(())
    }

    pub(crate) fn as_bool(&self) -> Option<bool> {
        parse_flag(self.as_text()?)
    }

    /// The key may have a lower limit than `T` has, so an error names none.
    fn integer<T: FromStr<Err = ParseIntError>>(&self, what: &str) -> Result<T> {
        let text = self.as_text().ok_or_else(|| self.expected(what))?;
        // Tools that store a column as floats write 3 as `3.0`. But `3.000` could be three thousand.
        text.strip_suffix(".0").unwrap_or(text).parse::<T>().map_err(|error| match error.kind() {
            IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => {
                self.error(format!("`{text}` is beyond the limit for this key"))
            }
            _ => self.expected(what),
        })
    }

    /// Checks the `number` that was read from under `key`.
    pub(crate) fn in_range<T: PartialOrd + Display>(
        &self,
        key: &str,
        number: Option<T>,
        range: RangeInclusive<T>,
    ) -> Result<Option<T>> {
        if number.as_ref().is_some_and(|number| !range.contains(number)) {
            let (min, max) = range.into_inner();
            let what = format!("a whole number from {min} to the limit of {max}");
            return Err(self.at(key).expected(what));
        }
        Ok(number)
    }

    /// Parses the `text` that was read from here.
    pub(crate) fn parse<T: FromStr<Err: Display>>(&self, text: &str) -> Result<T> {
        text.parse().map_err(|error| self.error(error))
    }

    /// The path that was read from here as `name`, which is relative to this value's file.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.source.path.parent().unwrap_or(Path::new("")).join(name)
    }

    /// The same for a list.
    pub(crate) fn paths(&self, names: &[String]) -> Vec<PathBuf> {
        self.places_of(names).map(|(name, place)| place.path(name)).collect()
    }

    /// Looks up the `word` that was read from here, where the model cannot know the choices.
    pub(crate) fn choice<T: Copy>(&self, word: &str, choices: &[(&str, T)]) -> Result<T> {
        let words = choices.iter().map(|(word, _)| *word);
        let found = choices.iter().find(|(it, _)| *it == word).map(|(_, choice)| *choice);
        found.ok_or_else(|| self.error(format!("unknown value `{word}`{}", propose(word, words))))
    }
}

/// `true` or `false`, in any case.
pub(crate) fn parse_flag(text: &str) -> Option<bool> {
    let is_true = text.eq_ignore_ascii_case("true");
    (is_true || text.eq_ignore_ascii_case("false")).then_some(is_true)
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
