//! Setting and listing the operator's data.

use std::collections::BTreeMap;

use super::Engine;
use crate::api::{self, Event};
use crate::error::Result;
use crate::files::Files;

/// How many characters of a change of data the logs have.
const MAX_LOGGED: usize = 1000;

/// New values by key. `None` removes the key.
pub(crate) type DataChanges = BTreeMap<String, Option<String>>;

/// Such as `price=80 alarm-`, where `alarm` is removed.
pub(super) fn describe(changes: &DataChanges) -> String {
    let words = changes.iter().map(|(key, value)| match value {
        Some(value) => format!("{key}={value}"),
        None => format!("{key}-"),
    });
    format!("{:.MAX_LOGGED$}", Vec::from_iter(words).join(" "))
}

impl Engine {
    /// Returns the keys that have changed.
    pub(crate) fn set_data(&mut self, by: &str, mut changes: DataChanges) -> Result<Vec<String>> {
        changes.retain(|key, value| self.model.datum(key) != value.as_deref());
        if changes.is_empty() {
            return Ok(Vec::new());
        }
        self.tell_scheduler_of_data(&changes)?;
        let words = describe(&changes);
        self.audit(by, "data-set", "data", &words);
        self.log(Event::new("data-set").because(words));
        let now = self.now();
        for (key, value) in &changes {
            self.model.set_datum(key, value.clone(), by, now);
        }
        Ok(changes.into_keys().collect())
    }

    /// All or nothing, for changes that the model does not have yet.
    pub(super) fn tell_scheduler_of_data(&mut self, changes: &DataChanges) -> Result<()> {
        let scheduler = &mut self.cluster.scheduler;
        // Removals go first, since they make room under the limit on keys.
        let mut ordered = Vec::from_iter(changes);
        ordered.sort_by_key(|(_, value)| value.is_some());
        for (done, (key, value)) in ordered.iter().enumerate() {
            let Err(error) = scheduler.set_data(key, value.as_deref()) else { continue };
            for (key, _) in ordered[..done].iter().rev() {
                scheduler.set_data(key, self.model.datum(key))?;
            }
            return Err(error.into());
        }
        self.renew_warnings_about_data();
        Ok(())
    }

    /// The keys of which `files` say something else than the files last did.
    pub(crate) fn data_changed_in(&self, files: &Files) -> DataChanges {
        let mut changes = DataChanges::new();
        for key in files.data.keys().chain(self.model.data.keys()) {
            let value = files.data.get(key);
            if value != self.model.data.get(key).and_then(|datum| datum.in_files.as_ref()) {
                changes.insert(key.clone(), value.cloned());
            }
        }
        changes
    }

    pub(crate) fn list_data(&self) -> Vec<api::Datum> {
        let mut data = Vec::new();
        for (key, datum) in self.model.data.iter() {
            let Some(value) = datum.value.clone() else { continue };
            let at = crate::clock::seconds(datum.at);
            data.push(api::Datum { key: key.clone(), value, by: datum.by.clone(), at });
        }
        data
    }
}
