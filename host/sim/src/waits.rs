//! The mean and the percentiles of many waits.

use crate::Waiting;

/// Milliseconds, each with the number of tasks that have waited so long. A job's tasks often start
/// together, so this is far shorter than a list of the tasks.
#[derive(Debug, Default)]
pub(crate) struct Waits(Vec<(u64, u64)>);

impl Waits {
    pub(crate) fn add(&mut self, millis: u64, tasks: u64) {
        match self.0.last_mut() {
            Some((last, count)) if *last == millis => *count += tasks,
            _ => self.0.push((millis, tasks)),
        }
    }

    pub(crate) fn add_all(&mut self, other: &Self) {
        for &(millis, tasks) in &other.0 {
            self.add(millis, tasks);
        }
    }

    /// Over all tasks, in milliseconds.
    pub(crate) fn sum(&self) -> u128 {
        self.0.iter().map(|&(millis, tasks)| u128::from(millis) * u128::from(tasks)).sum()
    }

    pub(crate) fn into_figures(mut self) -> Waiting {
        let tasks: u64 = self.0.iter().map(|(_, tasks)| tasks).sum();
        if tasks == 0 {
            return Waiting::default();
        }
        self.0.sort_unstable();
        let percentile = |percent: u64| self.at_rank((tasks * percent).div_ceil(100)) as f64;
        Waiting {
            mean: self.sum() as f64 / tasks as f64 / 1000.0,
            p50: percentile(50) / 1000.0,
            p99: percentile(99) / 1000.0,
        }
    }

    /// Counted from 1, once the waits are sorted.
    fn at_rank(&self, rank: u64) -> u64 {
        let mut seen = 0;
        for &(millis, tasks) in &self.0 {
            seen += tasks;
            if seen >= rank {
                return millis;
            }
        }
        unreachable!("a rank is at most the number of tasks")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let mut waits = Waits::default();
        for (millis, tasks) in [(9000, 1), (2000, 49), (0, 20), (0, 30), (5000, 1)] {
            waits.add(millis, tasks);
        }
        let Waiting { mean, p50, p99 } = waits.into_figures();
        assert_eq!((p50, p99), (2.0, 5.0));
        assert!((mean - 112.0 / 101.0).abs() < 1e-9);
    }
}
