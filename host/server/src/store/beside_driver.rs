//! A data folder for a driver whose cluster keeps the nodes and the jobs, but has no place for records.

use std::mem::take;

use heddle_core::Time;

use super::{Batch, Database, FolderStore, Store, Stored};
use crate::error::Result;
use crate::model::{Model, Records};

/// It keeps all that a server's own folder does, but for nodes and jobs.
pub(crate) struct DriverFolderStore(pub(crate) FolderStore);

impl Store for DriverFolderStore {
    fn load(&mut self, now: Time) -> Result<Stored> {
        let mut stored = self.0.load(now)?;
        let Stored { model, inherited, .. } = &mut stored;
        // A server of its own may have used the folder before.
        model.jobs.clear();
        take(&mut model.nodes);
        inherited.claims = take(&mut model.claims);
        inherited.standings = take(&mut model.standings);
        model.awaits_evidence = true;
        Ok(stored)
    }

    fn commit(&mut self, model: &mut Model, batch: &mut Batch, now: Time) -> Result<bool> {
        model.nodes.take_changed_names();
        batch.tasks.clear();
        let jobs = take(&mut batch.jobs);
        let has_written = self.0.commit(model, batch, now);
        batch.jobs = jobs;
        has_written
    }

    fn history(&self) -> &Database {
        self.0.history()
    }
}
