//! When the running tasks will finish, and whether a run without `until` is still getting anywhere.

use std::collections::BTreeMap;
use std::time::Duration;

use heddle_core::{RunId, Time};
use heddle_scenario::Scenario;

/// Longer than a policy's weekly cycle.
const PATIENCE: Duration = Duration::from_secs(8 * 24 * 3600);

/// How many steps without progress are waited out when they come faster than that.
const MAX_IDLE_STEPS: u64 = 100_000;

pub(crate) struct Agenda {
    finishes: BTreeMap<Time, Vec<RunId>>,
    longest_task: Duration,
    progressed_at: Time,
    idle_steps: u64,
}

impl Agenda {
    pub(crate) fn new(scenario: &Scenario) -> Self {
        let mut longest_task = Duration::ZERO;
        for job in scenario.job_refs() {
            let ends = job.durations().iter().filter_map(|duration| duration.or(job.time_limit()));
            longest_task = ends.fold(longest_task, Duration::max);
        }
        Self { finishes: BTreeMap::new(), longest_task, progressed_at: Time::ZERO, idle_steps: 0 }
    }

    pub(crate) fn finish_at(&mut self, time: Time, run: RunId) {
        self.finishes.entry(time).or_default().push(run);
    }

    /// Discards the finishes of runs that have ended otherwise.
    pub(crate) fn next_finish(&mut self, is_live: impl Fn(RunId) -> bool) -> Option<Time> {
        while let Some(mut first) = self.finishes.first_entry() {
            let runs = first.get_mut();
            runs.truncate(runs.iter().rposition(|run| is_live(*run)).map_or(0, |last| last + 1));
            if !runs.is_empty() {
                return Some(*first.key());
            }
            first.remove();
        }
        None
    }

    /// The runs that are due to finish at `now`, oldest first.
    pub(crate) fn take_finishes(&mut self, now: Time) -> Vec<RunId> {
        self.finishes.remove(&now).unwrap_or_default()
    }

    pub(crate) fn note_progress(&mut self, now: Time) {
        (self.progressed_at, self.idle_steps) = (now, 0);
    }

    /// Whether `time` is so late that any task started at the last progress would be done.
    pub(crate) fn is_long_after_progress(&self, time: Time) -> bool {
        time - self.progressed_at > self.longest_task.max(Duration::from_secs(3600))
    }

    /// Counts a step to `next`. A policy can ask to be called again for ever, and can recall a task
    /// each time before it finishes.
    pub(crate) fn is_stalled_by(&mut self, next: Time) -> bool {
        self.idle_steps += 1;
        let beyond_any_task = (next - self.progressed_at).saturating_sub(self.longest_task);
        beyond_any_task > PATIENCE
            || (self.idle_steps > MAX_IDLE_STEPS && !beyond_any_task.is_zero())
    }
}
