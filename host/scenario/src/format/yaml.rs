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

/// After this, on the same line, a map cannot be a key.
const DOCUMENT_START: &str = "--- ";

pub(crate) fn parse(source: &Arc<Source>) -> Result<Vec<Value>> {
    Builder::new(source, &source.text).documents()
}

/// As [`parse`], in far less memory. The rows of `nodes` and `jobs` are [packed](Value::packed).
pub(crate) fn parse_scenario(source: &Arc<Source>) -> Result<Vec<Value>> {
    // A file that is one map in braces, as JSON is, could turn out to be a key. The parser would
    // hold every token until it knows, which takes twenty times the file's size.
    if let Some((line, offset)) = opening_brace_line(&source.text) {
        let text = [&source.text[..offset], DOCUMENT_START, &source.text[offset..]].concat();
        let builder =
            Builder { packs_rows: true, shifted_line: Some(line), ..Builder::new(source, &text) };
        // An error must be about the text as it was written, so it is left to the parse below.
        if let Ok(documents) = builder.documents() {
            return Ok(documents);
        }
    }
    Builder { packs_rows: true, ..Builder::new(source, &source.text) }.documents()
}

/// The number and the offset of the first line with content, if that starts with `{`.
fn opening_brace_line(text: &str) -> Option<(usize, usize)> {
    let mut offset = 0;
    for (line, number) in text.split_inclusive('\n').zip(1..) {
        let content = line.trim_start_matches(' ');
        if content.starts_with('{') {
            return Some((number, offset));
        }
        if !content.starts_with(['#', '\n']) && line != "---\n" {
            return None;
        }
        offset += line.len();
    }
    None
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
    packs_rows: bool,
    /// Whether the value being read is under the top-level key `nodes` or `jobs`.
    is_in_table: bool,
    /// The line that has [`DOCUMENT_START`] before it in the parser's text, but not in the source.
    shifted_line: Option<usize>,
}

impl<'a> Builder<'a> {
    fn new(source: &'a Arc<Source>, text: &'a str) -> Self {
        Self {
            source,
            parser: Parser::new_from_str(text),
            anchors: HashMap::new(),
            recent: vec![Arc::default(); RECENT],
            size: 0,
            expansion: 0,
            deepest: 0,
            packs_rows: false,
            is_in_table: false,
            shifted_line: None,
        }
    }

    fn documents(mut self) -> Result<Vec<Value>> {
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => return Ok(documents),
                (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
                (event, mark) => documents.push(self.value(event, mark, 0)?),
            }
        }
    }

    fn at(&self, mark: Marker, kind: Kind) -> Value {
        let shift = if self.shifted_line == Some(mark.line()) { DOCUMENT_START.len() } else { 0 };
        self.source.value(mark.line(), mark.col().saturating_sub(shift), kind)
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
                let kind = if is_null {
                    Kind::Null
                } else {
                    Kind::Text { text: self.shared(&text), is_quoted }
                };
                (Value { kind, ..here }, anchor)
            }
            Event::SequenceStart(anchor, tag) => {
                is_string_tag(&here, tag.as_deref())?;
                // An alias could bring the list to a reader that does not unpack.
                let packs_items = self.packs_rows && self.is_in_table && depth == 1 && anchor == 0;
                let mut items = Vec::new();
                while let Some(item) = self.next_child(depth)? {
                    items.push(if packs_items { item.packed() } else { item });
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
        let (mut map, mut merged) = (Map::default(), Vec::new());
        while let Some(key) = self.next_child(depth)? {
            if depth == 0 {
                self.is_in_table = matches!(key.as_text(), Some("nodes" | "jobs"));
            }
            let value =
                self.next_child(depth)?.ok_or_else(|| key.error("bad YAML: expected a value"))?;
            match &key.kind {
                Kind::Text { text, is_quoted: false } if &**text == "<<" => {
                    merged.extend_from_slice(value.items())
                }
                _ => map.add_written(key, value)?,
            }
        }
        for base in &merged {
            for (key, value) in base.entries()? {
                if !map.contains_key(key.text()?) {
                    map.push(key.clone(), value.clone());
                }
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Each value with its place, a line for each.
    fn describe(value: &Value) -> String {
        let value = value.unpacked();
        let content = match &value.kind {
            Kind::Null => "null".to_owned(),
            Kind::Text { text, is_quoted } => format!("{text:?} {is_quoted}"),
            Kind::List(items) => format!("[{}]", String::from_iter(items.iter().map(describe))),
            Kind::Map(map) => {
                let entries = map.entries().iter().map(|(key, it)| describe(key) + &describe(it));
                format!("{{{}}}", String::from_iter(entries))
            }
            Kind::Packed(_) => unreachable!("it has been unpacked"),
        };
        format!("{}:{} {content}\n", value.line, value.column)
    }

    #[test]
    fn a_scenario_has_the_values_places_and_errors_of_any_other_file() {
        let texts = [
            r#"{"nodes": [{"name": "é", "rack": null}], "jobs": ["a.csv", {"tasks": [{}, []]}]}"#,
            "# A comment\n\n  {jobs: [{name: a},\n{name: b, user: }]}\n---\n{until: 1s}",
            "jobs:\n- &first {name: a, tags: [x, 'y']}\n- <<: *first\n  name: b\n",
            "{jobs: [{name: a, name: b}]}",
            "{jobs: [{name: a, name: b}], until: 'open}",
            "{jobs: []}: 1",
            "{jobs: [{name: !odd a}]}",
            "{jobs: [",
        ];
        for text in texts {
            let source = Source::new("a.yaml".as_ref(), text);
            let [plain, scenario] = [parse(&source), parse_scenario(&source)]
                .map(|result| result.map(|all| String::from_iter(all.iter().map(describe))));
            assert_eq!(plain, scenario, "{text}");
        }
    }

    #[test]
    fn a_large_map_finds_a_repeated_key() {
        for repeated in [0, 16, 39] {
            let text = String::from_iter((0..40).chain([repeated]).map(|it| format!("k{it}:\n")));
            let error = parse(&Source::new("a.yaml".as_ref(), &text)).err().unwrap();
            let cause = format!("the key `k{repeated}` is already on line {}", repeated + 1);
            assert_eq!(error.message, cause);
        }
    }
}
