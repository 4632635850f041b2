//! Finds the rows that say the same, so that their nodes or jobs can share one spec.

use std::collections::HashMap;
use std::sync::Arc;

use crate::value::{Kind, Result, Value};

/// Ends a scalar, a list or a map in a [`Content`]. UTF-8 never has this byte.
const END: u8 = 0xff;

/// What some values say, without their places. Rows are compared by this and not by their specs, so
/// that a new key cannot be left out of the comparison.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Content(Vec<u8>);

impl Content {
    pub(super) fn new() -> Self {
        // This is room for a usual row, which then needs no growing.
        Self(Vec::with_capacity(128))
    }

    pub(super) fn add_text(&mut self, text: &str) {
        self.0.extend_from_slice(text.as_bytes());
        self.0.push(END);
    }

    /// Adds a map, but for the keys in `except`.
    pub(super) fn add_map(&mut self, map: &Value, except: &[&str]) -> Result<()> {
        self.0.push(b'{');
        for (key, value) in map.entries()? {
            if !except.contains(&key.text()?) {
                self.add(key)?;
                self.add(value)?;
            }
        }
        self.0.push(END);
        Ok(())
    }

    fn add(&mut self, value: &Value) -> Result<()> {
        match &value.kind {
            Kind::Null => self.0.push(b'~'),
            Kind::Text { text, is_quoted } => {
                self.0.push(if *is_quoted { b'"' } else { b' ' });
                self.add_text(text);
            }
            Kind::List(items) => {
                self.0.push(b'[');
                for item in items.iter() {
                    self.add(item)?;
                }
                self.0.push(END);
            }
            Kind::Map(_) | Kind::Packed(_) => self.add_map(&value.unpacked(), &[])?,
        }
        Ok(())
    }
}

/// The first spec that was read from each content.
pub(super) struct Templates<Spec>(HashMap<Content, Arc<Spec>>);

impl<Spec> Default for Templates<Spec> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<Spec> Templates<Spec> {
    /// `content` must have all that `spec` was read from.
    pub(super) fn share(&mut self, content: Content, spec: Spec) -> Arc<Spec> {
        self.0.entry(content).or_insert_with(|| Arc::new(spec)).clone()
    }
}
