//! A run, as its leaf lists it for the eviction planner.

use crate::ids::RunId;

/// The lowest priority sorts first, and within a priority the youngest run.
///
/// Every start and every end searches such a list, so the priority, the run's age and its slot are
/// packed into one number, in that order, which compares in one step.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Evictable(i128);

impl Evictable {
    pub(super) fn new(priority: i32, run: RunId) -> Self {
        let age = !run.serial;
        Self(i128::from(priority) << 96 | i128::from(age) << 32 | i128::from(run.slot))
    }

    /// It sorts after every run of `priority`.
    pub(crate) fn last_of(priority: i32) -> Self {
        Self::new(priority, RunId { serial: 0, slot: u32::MAX })
    }

    pub(crate) fn priority(self) -> i32 {
        (self.0 >> 96) as i32
    }

    pub(crate) fn run(self) -> RunId {
        let age = (self.0 >> 32) as u64;
        RunId { serial: !age, slot: self.0 as u32 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_sorts_by_priority_and_then_youth_and_keeps_all_three_parts() {
        let run = |serial, slot| RunId { serial, slot };
        let in_order = [
            (i32::MIN, run(1, 0)),
            (-1, run(u64::MAX, u32::MAX)),
            (-1, run(2, 0)),
            (0, run(9, 7)),
            (0, run(8, 3)),
            (i32::MAX, run(5, 1)),
        ];
        let packed = in_order.map(|(priority, run)| Evictable::new(priority, run));
        assert!(packed.is_sorted());
        assert_eq!(packed.map(|entry| (entry.priority(), entry.run())), in_order);
    }
}
