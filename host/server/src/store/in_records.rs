//! Hands what a driver's cluster does not have to the driver, as named records. The logs stay in memory.

use std::collections::BTreeSet;
use std::time::Duration;

use heddle_core::Time;

use super::{Batch, Database, Store, Stored, record};
use crate::embed::RecordKeeper;
use crate::error::Result;
use crate::model::Model;

/// How often evidence is saved that only repeats the last. An older copy can only expire sooner.
const SAVE_RENEWALS_EVERY: Duration = Duration::from_secs(300);

/// A crash loses the changes in use of so long.
const SAVE_USE_EVERY: Duration = Duration::from_secs(60);

/// More than any engine can log in a millisecond. Ids then stay below 2⁵³, which any reader of JSON
/// can hold, until the year 2255.
const IDS_PER_MILLISECOND: i64 = 1000;

pub(crate) struct RecordStore {
    keeper: Box<dyn RecordKeeper>,
    logs: Database,
    renewals: PutOff,
    past_use: PutOff,
}

/// Records that change so often that they are saved only now and then.
#[derive(Default)]
struct PutOff {
    names: BTreeSet<String>,
    due: Time,
}

impl PutOff {
    fn take_if_due(&mut self, now: Time, pause: Duration) -> BTreeSet<String> {
        if self.names.is_empty() || now < self.due {
            return BTreeSet::new();
        }
        self.due = now + pause;
        std::mem::take(&mut self.names)
    }
}

impl RecordStore {
    pub(crate) fn new(keeper: Box<dyn RecordKeeper>) -> Result<Self> {
        let logs = Database::in_memory()?;
        Ok(Self { keeper, logs, renewals: PutOff::default(), past_use: PutOff::default() })
    }

    fn names_to_save(&mut self, model: &mut Model, batch: &Batch, now: Time) -> BTreeSet<String> {
        let mut urgent = BTreeSet::new();
        for (kind, table) in model.tables() {
            let changed = table.take_changed_names();
            let (prefix, names) = match kind {
                "enrolment" | "claims" => ("node", &mut urgent),
                "standing" => ("node", &mut self.renewals.names),
                "token" => ("token", &mut urgent),
                "past-use" => ("use", &mut self.past_use.names),
                "policy-state" | "state-context" => ("policy", &mut urgent),
                "data" | "lending" | "resolutions" => (kind, &mut urgent),
                "kept-states" => ("kept", &mut urgent),
                _ => continue,
            };
            names.extend(changed.into_iter().map(|name| format!("{prefix}/{name}")));
        }
        let verdicts = batch.events.iter().filter(|logged| logged.event.event == "trust");
        for node in verdicts.filter_map(|logged| logged.event.node.as_ref()) {
            urgent.extend(self.renewals.names.take(&format!("node/{node}")));
        }
        if batch.is_last {
            urgent.append(&mut self.past_use.names);
        }
        urgent.append(&mut self.renewals.take_if_due(now, SAVE_RENEWALS_EVERY));
        urgent.append(&mut self.past_use.take_if_due(now, SAVE_USE_EVERY));
        // The driver has the admin's secret, and gives it at each start.
        urgent.remove("token/admin");
        urgent
    }
}

impl Store for RecordStore {
    fn load(&mut self, now: Time) -> Result<Stored> {
        // Nothing says how far an earlier leader has counted. Ids that begin at the date are above all
        // of its own, so a client that comes back with one of those is told that it has missed events.
        let last_event = now.as_millis() as i64 * IDS_PER_MILLISECOND;
        let mut stored = Stored { last_event, ..Stored::default() };
        for (name, json) in self.keeper.take_stored() {
            record::read_into(&mut stored, &name, &json)?;
        }
        Ok(stored)
    }

    fn commit(&mut self, model: &mut Model, batch: &mut Batch, now: Time) -> Result<bool> {
        for name in self.names_to_save(model, batch, now) {
            let json = record::write(&name, model);
            self.keeper.save(name, json);
        }
        // To fail would be to load again, which would lose the driver's nodes and jobs.
        Ok(self.logs.commit_logs(batch, now).expect("memory takes any write"))
    }

    fn history(&self) -> &Database {
        &self.logs
    }
}
