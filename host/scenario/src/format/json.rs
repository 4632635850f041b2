//! Reads JSON into the tree, and writes a value as JSON text.

use std::fmt;
use std::sync::Arc;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::Source;
use crate::Diagnostic;
use crate::value::{Kind, Map, Result, Value};

/// No reader would keep a longer number whole. It is rather a digest that happens to have no letter.
const MAX_NUMBER: usize = 32;

fn is_number(text: &str) -> bool {
    text.len() <= MAX_NUMBER && text.parse::<serde_json::Number>().is_ok()
}

/// A plain scalar that JSON would read as a number stays as it was written.
pub(crate) fn to_json(value: &Value) -> String {
    let join = |parts: Vec<String>| parts.join(",");
    let quote = |text: &str| serde_json::Value::from(text).to_string();
    match &value.kind {
        Kind::Null => "null".to_owned(),
        Kind::Text { text, is_quoted: true } => quote(text),
        Kind::Text { text, .. } if is_number(text) => text.to_string(),
        Kind::Text { text, .. } => {
            value.as_bool().map_or_else(|| quote(text), |flag| flag.to_string())
        }
        Kind::List(items) => format!("[{}]", join(items.iter().map(to_json).collect())),
        Kind::Map(map) => {
            let entries = map.entries().iter().map(|(key, value)| {
                format!("{}:{}", quote(key.as_text().unwrap_or_default()), to_json(value))
            });
            format!("{{{}}}", join(entries.collect()))
        }
        Kind::Packed(_) => to_json(&value.unpacked()),
    }
}

/// Reads a request's body, in one pass. YAML's aliases, which could make a small body stand for a huge
/// one, are refused with all else that is not JSON.
pub(crate) fn parse_object(source: &Arc<Source>) -> Result<Value> {
    let mut parser = serde_json::Deserializer::from_str(&source.text);
    let mut builder = Builder { source, rest: &source.text, line: 1, column: 0, refusal: None };
    let place = builder.next_place();
    let parsed = parser.deserialize_map(&mut builder).and_then(|kind| parser.end().map(|()| kind));
    match (parsed, builder.refusal) {
        (Ok(kind), _) => Ok(Value { kind, ..place }),
        (Err(_), Some(refusal)) => Err(refusal),
        (Err(error), None) => {
            Err(Diagnostic::new(format!("the body is not a JSON object: {error}")))
        }
    }
}

/// serde_json checks the syntax and the depth, but tells no places. So this follows it through the text.
struct Builder<'a> {
    source: &'a Arc<Source>,
    /// The text from `line` and `column` on.
    rest: &'a str,
    line: usize,
    column: usize,
    /// An error with a place, which serde_json's cannot carry.
    refusal: Option<Diagnostic>,
}

impl Builder<'_> {
    fn advance(&mut self, bytes: usize) {
        let (passed, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        for character in passed.chars() {
            if character == '\n' {
                self.line += 1;
                self.column = 0;
            } else {
                self.column += 1;
            }
        }
    }

    /// Moves to the next value or bracket.
    fn skip_separators(&mut self) {
        let next = self.rest.trim_start_matches([' ', '\t', '\n', ',', ':']);
        self.advance(self.rest.len() - next.len());
    }

    fn next_place(&mut self) -> Value {
        self.skip_separators();
        self.source.value(self.line, self.column, Kind::Null)
    }

    /// Moves past a bracket that serde_json has seen.
    fn skip_bracket(&mut self) {
        self.skip_separators();
        self.advance(1);
    }

    fn refuse<E: de::Error>(&mut self, refusal: Diagnostic) -> E {
        self.refusal = Some(refusal);
        E::custom("refused")
    }
}

fn scalar(raw: &str) -> serde_json::Result<Kind> {
    let is_quoted = raw.starts_with('"');
    let text = match raw {
        "null" => return Ok(Kind::Null),
        "true" | "false" => raw.into(),
        _ if !is_quoted => raw.parse::<serde_json::Number>().map(|_| raw.into())?,
        _ if raw.contains('\\') => serde_json::from_str::<String>(raw)?.into(),
        _ => raw[1..raw.len() - 1].into(),
    };
    Ok(Kind::Text { text, is_quoted })
}

impl<'de> DeserializeSeed<'de> for &mut Builder<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> std::result::Result<Value, D::Error> {
        let place = self.next_place();
        if self.rest.starts_with(['{', '[']) {
            return Ok(Value { kind: parser.deserialize_any(self)?, ..place });
        }
        let raw = <&RawValue>::deserialize(parser)?.get();
        self.advance(raw.len());
        match scalar(raw) {
            Ok(kind) => Ok(Value { kind, ..place }),
            Err(_) if raw.starts_with('"') => {
                Err(self.refuse(place.error("this text has an escape that is half a character")))
            }
            Err(_) => Err(self.refuse(place.error("this number is too large"))),
        }
    }
}

impl<'de> Visitor<'de> for &mut Builder<'_> {
    type Value = Kind;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> std::result::Result<Kind, A::Error> {
        let mut items = Vec::new();
        self.skip_bracket();
        while let Some(item) = list.next_element_seed(&mut *self)? {
            items.push(item);
        }
        self.skip_bracket();
        Ok(Kind::List(items.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> std::result::Result<Kind, A::Error> {
        let mut map = Map::default();
        self.skip_bracket();
        while let Some(key) = entries.next_key_seed(&mut *self)? {
            let value = entries.next_value_seed(&mut *self)?;
            map.add_written(key, value).map_err(|refusal| self.refuse(refusal))?;
        }
        self.skip_bracket();
        Ok(Kind::Map(map.into()))
    }
}
