//! Bounds how often a task's room is planned within one instant.
//!
//! Holds count on each other's victims, so one that falls can topple others. The planners look ahead to
//! avoid a circle of such falls. This makes sure that one which they overlook still ends.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::api::Time;
use crate::ids::TaskId;
use crate::plan::{Wait, Waits};
use crate::work::Unit;

const MAX_AT_ONCE: u32 = 64;
const PAUSE: Duration = Duration::from_secs(1);

/// How many holds each unit has been given at the time `at`, by its first task.
#[derive(Default)]
pub(super) struct Pacing {
    at: Time,
    counts: BTreeMap<TaskId, u32>,
}

impl Pacing {
    pub(super) fn note_hold(&mut self, unit: &Unit, now: Time) {
        if self.at != now {
            self.at = now;
            self.counts.clear();
        }
        *self.counts.entry(unit.members[0].task).or_default() += 1;
    }

    /// Whether a unit may hold room again, or else what it must wait for.
    pub(super) fn check(&self, unit: &Unit, now: Time) -> Result<(), Waits> {
        match self.counts.get(&unit.members[0].task) {
            Some(&count) if self.at == now && count >= MAX_AT_ONCE => {
                Err(Wait::Until(now + PAUSE).into())
            }
            _ => Ok(()),
        }
    }
}
