//! Records by name, which know what has changed since they were last saved.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

#[derive(Clone)]
pub(crate) struct Table<T> {
    /// Shared with copies until one side writes, so that a trial's copy of the model is quick to take.
    records: Arc<BTreeMap<String, T>>,
    changed: BTreeSet<String>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { records: Arc::default(), changed: BTreeSet::new() }
    }
}

impl<T> Deref for Table<T> {
    type Target = BTreeMap<String, T>;

    fn deref(&self) -> &Self::Target {
        &self.records
    }
}

impl<T: Clone> Table<T> {
    fn records_mut(&mut self) -> &mut BTreeMap<String, T> {
        Arc::make_mut(&mut self.records)
    }

    /// Takes in the records of another, which are saved already.
    pub(crate) fn load_all(&mut self, other: Self) {
        self.records_mut().extend(Arc::unwrap_or_clone(other.records));
    }

    pub(crate) fn insert(&mut self, name: &str, record: T) {
        self.changed.insert(name.into());
        self.records_mut().insert(name.into(), record);
    }

    /// For a record that is saved already.
    pub(crate) fn load(&mut self, name: &str, record: T) {
        self.records_mut().insert(name.into(), record);
    }

    pub(crate) fn remove(&mut self, name: &str) -> Option<T> {
        if !self.records.contains_key(name) {
            return None;
        }
        self.changed.insert(name.into());
        self.records_mut().remove(name)
    }

    /// The record, which is made if need be.
    pub(crate) fn edit(&mut self, name: &str) -> &mut T
    where
        T: Default,
    {
        self.changed.insert(name.into());
        self.records_mut().entry(name.into()).or_default()
    }
}

/// A table as the store sees it: names and JSON.
pub(crate) trait Records {
    /// `None` is a record that has been removed.
    fn take_changes(&mut self) -> Vec<(String, Option<String>)>;
    fn take_changed_names(&mut self) -> BTreeSet<String>;

    fn restore(&mut self, name: String, json: &str) -> serde_json::Result<()>;
}

impl<T: Clone + Serialize + DeserializeOwned> Records for Table<T> {
    fn take_changed_names(&mut self) -> BTreeSet<String> {
        std::mem::take(&mut self.changed)
    }

    fn take_changes(&mut self) -> Vec<(String, Option<String>)> {
        let changed = self.take_changed_names().into_iter();
        changed
            .map(|name| (self.records.get(&name).map(crate::to_json), name))
            .map(|(json, name)| (name, json))
            .collect()
    }

    fn restore(&mut self, name: String, json: &str) -> serde_json::Result<()> {
        self.records_mut().insert(name, serde_json::from_str(json)?);
        Ok(())
    }
}
