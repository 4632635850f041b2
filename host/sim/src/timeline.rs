//! Use, loans, waiting, evictions and trust over time, in a bounded number of steps.

use std::collections::BTreeMap;
use std::time::Duration;

use heddle_core::trust::{State, Trust};
use heddle_core::{EvictionReason, Time};

/// When a run outgrows this many steps, each two become one.
const MAX_STEPS: u64 = 480;

const FIRST_STEP_MILLIS: u64 = 125;

const MAX_TRUST_CHANGES: usize = 200;

/// What one series measures.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Measured {
    /// Of a partition and a resource: what its nodes that are up have.
    Capacity(String, String),
    /// What its own work uses of that.
    Own(String, String),
    /// What other partitions' work uses of that.
    Lent(String, String),
    /// What its own work uses elsewhere.
    Borrowed(String, String),
    /// A queue's tasks that wait.
    Waiting(String),
    /// Nodes in one state.
    Nodes(State),
    /// Evictions. This is a count within each step, where the others are means over it.
    Evictions(EvictionReason),
}

/// A node that shows another trust.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TrustChange {
    /// When.
    pub at: Time,
    /// The node.
    pub node: String,
    /// Its trust from then on.
    pub trust: Trust,
    /// Why.
    pub reason: String,
}

/// A run's course.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Timeline {
    /// The time that each value covers. The last ends with the run.
    pub step: Duration,
    /// One value for each step.
    pub series: BTreeMap<Measured, Vec<f64>>,
    /// The first changes after time 0.
    pub trust_changes: Vec<TrustChange>,
    /// How many more there were.
    pub more_trust_changes: u64,
}

#[derive(Default)]
struct Series {
    level: f64,
    /// `sums` is complete up to this millisecond.
    since: u64,
    /// For each step, the level times its milliseconds, or the count.
    sums: Vec<f64>,
}

impl Series {
    fn sum_at(&mut self, step: u64) -> &mut f64 {
        self.sums.resize(self.sums.len().max(step as usize + 1), 0.0);
        &mut self.sums[step as usize]
    }

    fn catch_up(&mut self, now: u64, step: u64) {
        while self.since < now {
            let (at, level) = (self.since / step, self.level);
            let until = now.min((at + 1) * step);
            *self.sum_at(at) += level * (until - self.since) as f64;
            self.since = until;
        }
    }
}

pub(crate) struct Recorder {
    step: u64,
    series: BTreeMap<Measured, Series>,
    changes: Timeline,
}

impl Default for Recorder {
    fn default() -> Self {
        Self { step: FIRST_STEP_MILLIS, series: BTreeMap::new(), changes: Timeline::default() }
    }
}

impl Recorder {
    fn reach(&mut self, now: u64) {
        while now / self.step >= MAX_STEPS {
            self.step *= 2;
            for series in self.series.values_mut() {
                series.sums = series.sums.chunks(2).map(|pair| pair.iter().sum()).collect();
            }
        }
    }

    /// The level of a series from `now` on.
    pub(crate) fn level(&mut self, measured: Measured, now: Time) -> &mut f64 {
        self.reach(now.as_millis());
        let series = self.series.entry(measured).or_default();
        series.catch_up(now.as_millis(), self.step);
        &mut series.level
    }

    pub(crate) fn count_eviction(&mut self, reason: EvictionReason, now: Time) {
        self.reach(now.as_millis());
        let series = self.series.entry(Measured::Evictions(reason)).or_default();
        *series.sum_at(now.as_millis() / self.step) += 1.0;
    }

    pub(crate) fn note(&mut self, change: TrustChange) {
        if self.changes.trust_changes.len() < MAX_TRUST_CHANGES {
            self.changes.trust_changes.push(change);
        } else {
            self.changes.more_trust_changes += 1;
        }
    }

    pub(crate) fn finish(mut self, end: Time) -> Timeline {
        // The last instant counts for a millisecond, so that a run of no length has a value.
        let end = end.as_millis() + 1;
        self.reach(end);
        let step = self.step;
        let mut all = BTreeMap::new();
        for (measured, mut series) in self.series {
            series.catch_up(end, step);
            series.sums.resize(end.div_ceil(step) as usize, 0.0);
            if !matches!(measured, Measured::Evictions(_)) {
                for (sum, start) in series.sums.iter_mut().zip((0..end).step_by(step as usize)) {
                    *sum /= step.min(end - start) as f64;
                }
            }
            all.insert(measured, series.sums);
        }
        Timeline { step: Duration::from_millis(step), series: all, ..self.changes }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merging_steps_keeps_areas_and_counts() {
        let (mut recorder, at) =
            (Recorder::default(), |seconds: u64| Time::from_millis(seconds * 1000));
        let waiting = || Measured::Waiting("q".into());
        *recorder.level(waiting(), at(10)) += 3.0;
        recorder.count_eviction(EvictionReason::Recall, at(11));
        recorder.count_eviction(EvictionReason::Recall, at(5000));
        *recorder.level(waiting(), at(7010)) -= 3.0;
        let timeline = recorder.finish(at(86_400));
        let sum = |measured| timeline.series[&measured].iter().sum::<f64>();
        assert_eq!((sum(waiting()) * timeline.step.as_secs_f64()).round(), 21_000.0);
        assert_eq!(sum(Measured::Evictions(EvictionReason::Recall)), 2.0);
        assert!(timeline.series[&waiting()].len() <= MAX_STEPS as usize);
    }
}
