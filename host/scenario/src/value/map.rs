//! A map of the tree.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Kind, Result, Value};

/// Up to this many keys, a search is faster than hashing, and needs no table.
const MAX_SEARCHED: usize = 16;

/// Keys and values in the order of the file. A key is a scalar value, so that it has a place.
#[derive(Clone, Default)]
pub(crate) struct Map {
    entries: Vec<(Value, Value)>,
    /// Where each key is in `entries`. Only a map of more than [`MAX_SEARCHED`] keys has this.
    positions: Option<HashMap<Arc<str>, usize>>,
}

fn text_of(key: &Value) -> &Arc<str> {
    match &key.kind {
        Kind::Text { text, .. } => text,
        _ => unreachable!("each format refuses a key that is no scalar"),
    }
}

impl Map {
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self { entries: Vec::with_capacity(capacity), positions: None }
    }

    pub(crate) fn entries(&self) -> &[(Value, Value)] {
        &self.entries
    }

    /// The key that has this text, and its value.
    pub(crate) fn get(&self, name: &str) -> Option<&(Value, Value)> {
        Some(&self.entries[self.position(name)?])
    }

    pub(crate) fn value_mut(&mut self, name: &str) -> Option<&mut Value> {
        let position = self.position(name)?;
        Some(&mut self.entries[position].1)
    }

    pub(crate) fn contains_key(&self, name: &str) -> bool {
        self.position(name).is_some()
    }

    /// An entry with the same key is replaced where it stands.
    pub(crate) fn insert(&mut self, key: Value, value: Value) {
        match self.position(text_of(&key)) {
            Some(position) => self.entries[position] = (key, value),
            None => self.push(key, value),
        }
    }

    /// Adds an entry of a file, in which no key may be there twice.
    pub(crate) fn add_written(&mut self, key: Value, mut value: Value) -> Result<()> {
        let Some(name) = key.as_text() else { return Err(key.error("expected a name as the key")) };
        if let Some((first, _)) = self.get(name) {
            return Err(key.error(format!("the key `{name}` is already on line {}", first.line)));
        }
        // An empty value has no text to point at.
        if value.is_null() {
            (value.line, value.column) = (key.line, key.column);
        }
        self.push(key, value);
        Ok(())
    }

    /// Adds a key that the map does not have.
    pub(crate) fn push(&mut self, key: Value, value: Value) {
        self.entries.push((key, value));
        if self.entries.len() > MAX_SEARCHED {
            let positions = self.positions.get_or_insert_default();
            for position in positions.len()..self.entries.len() {
                positions.insert(text_of(&self.entries[position].0).clone(), position);
            }
        }
    }

    pub(crate) fn shrink_to_fit(&mut self) {
        self.entries.shrink_to_fit();
    }

    fn position(&self, name: &str) -> Option<usize> {
        match &self.positions {
            Some(positions) => positions.get(name).copied(),
            None => self.entries.iter().position(|(key, _)| **text_of(key) == *name),
        }
    }
}
