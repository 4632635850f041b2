//! When the scheduler's past use is copied into the model.
//!
//! A copy and the runs give the past use at any later time. So it is out of date only once something
//! has happened, and an idle server writes nothing.

use std::time::Duration;

use heddle_core::Time;

use super::Engine;
use crate::model::{PAST_USE, StoredUse};

/// Between two copies. A crash loses the changes in use of so long.
const PAUSE: Duration = Duration::from_secs(1);
/// Keeps the share of time that goes into copies the same for any number of users.
const PAUSE_PER_ACCOUNT: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(super) struct UseCopy {
    pub(super) is_outdated: bool,
    not_before: Time,
}

impl Engine {
    /// Before a commit. `is_last` if the scheduler may be replaced or stopped after it.
    pub(super) fn keep_past_use(&mut self, is_last: bool) {
        self.use_copy.is_outdated |= !self.batch.events.is_empty();
        if self.use_copy.is_outdated && (is_last || self.now() >= self.use_copy.not_before) {
            self.copy_past_use();
        }
    }

    pub(super) fn copy_past_use(&mut self) {
        // A driver's work and records reach the scheduler only when the pause ends.
        if !self.is_deciding() {
            return;
        }
        self.use_copy.is_outdated = false;
        if self.files.config.settings.half_life.is_none() {
            self.model.past_use.remove(PAST_USE);
            return;
        }
        let copy = StoredUse::of(&self.cluster.scheduler);
        self.use_copy.not_before = self.now() + PAUSE + PAUSE_PER_ACCOUNT * copy.count() as u32;
        self.model.past_use.insert(PAST_USE, copy);
    }
}
