//! Builds the tree from saphyr's events. JSON is YAML too.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;
use saphyr_parser::{Event, Marker, Parser, ScalarStyle, StrInput, Tag};

use super::Source;
use crate::value::{Kind, Map, Result, Value};

const MAX_DEPTH: usize = 128;

/// How much a file's aliases may stand for, a value counting as one and its text by the line.
const MAX_EXPANSION: usize = 5_000_000;
const BYTES_PER_LINE: usize = 64;

/// How many recent scalars are kept for sharing. A large file repeats its keys on every line.
const RECENT: usize = 1024;

pub(crate) fn parse(source: &Arc<Source>) -> Result<Vec<Value>> {
    let parser = Parser::new_from_str(&source.text);
    let (anchors, recent) = (HashMap::new(), vec![Arc::default(); RECENT]);
    let mut builder =
        Builder { source, parser, anchors, recent, size: 0, expansion: 0, deepest: 0 };
    let mut documents = Vec::new();
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => return Ok(documents),
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            (event, mark) => documents.push(builder.value(event, mark, 0)?),
        }
    }
}

struct Anchor {
    value: Value,
    size: usize,
    height: usize,
}

struct Builder<'a> {
    source: &'a Arc<Source>,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Anchor>,
    recent: Vec<Arc<str>>,
    /// Of all that has been read, aliases expanded.
    size: usize,
    /// The part of `size` that aliases make up.
    expansion: usize,
    /// The greatest depth within the value being read.
    deepest: usize,
}

impl<'a> Builder<'a> {
    fn at(&self, mark: Marker, kind: Kind) -> Value {
        self.source.value(mark.line(), mark.col(), kind)
    }

    fn shared(&mut self, text: &str) -> Arc<str> {
        let slot = &mut self.recent[FxBuildHasher.hash_one(text) as usize % RECENT];
        if **slot != *text {
            *slot = text.into();
        }
        slot.clone()
    }

    fn next(&mut self) -> Result<(Event<'a>, Marker)> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, span.start)),
            Some(Err(error)) => Err(self
                .at(*error.marker(), Kind::Null)
                .error(format!("bad YAML: {}", error.info()))),
            None => Ok((Event::StreamEnd, Marker::default())),
        }
    }

    fn value(&mut self, event: Event<'a>, mark: Marker, depth: usize) -> Result<Value> {
        let here = self.at(mark, Kind::Null);
        let (size_before, deepest_before) =
            (self.size, std::mem::replace(&mut self.deepest, depth));
        self.check_limits(&here)?;
        self.size += 1;
        let (value, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                self.size += text.len() / BYTES_PER_LINE;
                let is_quoted =
                    is_string_tag(&here, tag.as_deref())? || style != ScalarStyle::Plain;
                let is_null = !is_quoted && matches!(&*text, "" | "~" | "null" | "Null" | "NULL");
                (
                    here.with_kind(if is_null {
                        Kind::Null
                    } else {
                        Kind::Text { text: self.shared(&text), is_quoted }
                    }),
                    anchor,
                )
            }
            Event::SequenceStart(anchor, tag) => {
                is_string_tag(&here, tag.as_deref())?;
                let mut items = Vec::new();
                while let Some(item) = self.next_child(depth)? {
                    items.push(item);
                }
                items.shrink_to_fit();
                (here.with_kind(Kind::List(items.into())), anchor)
            }
            Event::MappingStart(anchor, tag) => {
                is_string_tag(&here, tag.as_deref())?;
                (here.with_kind(Kind::Map(self.map(depth)?.into())), anchor)
            }
            Event::Alias(id) => {
                let anchor = self
                    .anchors
                    .get(&id)
                    .ok_or_else(|| here.error("this alias is inside its own anchor"))?;
                (self.size, self.expansion) =
                    (self.size + anchor.size, self.expansion + anchor.size);
                self.deepest += anchor.height;
                self.check_limits(&here)?;
                (anchor.value.clone(), 0)
            }
            _ => return Err(here.error("bad YAML: expected a value")),
        };
        if anchor != 0 {
            let (size, height) = (self.size - size_before, self.deepest - depth);
            self.anchors.insert(anchor, Anchor { value: value.clone(), size, height });
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(value)
    }

    fn check_limits(&self, here: &Value) -> Result<()> {
        if self.deepest > MAX_DEPTH {
            Err(here.error(format!("the file nests deeper than the limit of {MAX_DEPTH}")))
        } else if self.expansion > MAX_EXPANSION {
            Err(here.error(format!(
                "the aliases expand to more than the limit of {MAX_EXPANSION} values"
            )))
        } else {
            Ok(())
        }
    }

    fn next_child(&mut self, depth: usize) -> Result<Option<Value>> {
        match self.next()? {
            (Event::SequenceEnd | Event::MappingEnd, _) => Ok(None),
            (event, mark) => self.value(event, mark, depth + 1).map(Some),
        }
    }

    fn map(&mut self, depth: usize) -> Result<Map> {
        let (mut map, mut merged) = (Map::new(), Vec::new());
        while let Some(key) = self.next_child(depth)? {
            let mut value =
                self.next_child(depth)?.ok_or_else(|| key.error("bad YAML: expected a value"))?;
            if value.is_null() {
                (value.line, value.column) = (key.line, key.column);
            }
            match key.kind.clone() {
                Kind::Text { text, is_quoted: false } if &*text == "<<" => {
                    merged.extend_from_slice(value.items())
                }
                Kind::Text { text, .. } => {
                    if let Some((first, _)) = map.insert(text.clone(), (key.clone(), value)) {
                        return Err(key
                            .error(format!("the key `{text}` is already on line {}", first.line)));
                    }
                }
                _ => return Err(key.error("expected a name as the key")),
            }
        }
        for base in &merged {
            for (key, value) in base.entries()? {
                map.entry(key.text()?.into()).or_insert_with(|| (key.clone(), value.clone()));
            }
        }
        map.shrink_to_fit();
        Ok(map)
    }
}

/// Refuses the tags that YAML does not define: `require: !ssd` is one, and would read as nothing.
fn is_string_tag(here: &Value, tag: Option<&Tag>) -> Result<bool> {
    match tag {
        Some(tag) if !tag.is_yaml_core_schema() => {
            let written = format!("{}{}", tag.handle, tag.suffix);
            // An empty scalar's mark is on whatever follows it, perhaps lines further down.
            let line = (1..=here.line)
                .rev()
                .find(|line| here.source.line(*line as usize).contains(&written));
            let place = here.source.value(
                line.unwrap_or(here.line) as usize,
                0,
                Kind::Text { text: written.as_str().into(), is_quoted: false },
            );
            Err(place
                .error(format!("YAML reads `{written}` as a tag; put the whole value in quotes")))
        }
        _ => Ok(tag.is_some_and(|tag| tag.suffix == "str")),
    }
}
