//! The loads that the exact search tries on one node: how many members of each group go there.

use std::cmp::Reverse;

use smallvec::SmallVec;

use crate::amounts::{Amounts, ratio};

/// The most loads that are listed for one node.
const MAX_LOADS: usize = 4096;

/// Fills that differ by less than this, of a whole of 2^32, count as equal.
const ROUNDING: u64 = 128;

/// One number for each group.
pub(super) type Counts = SmallVec<[i64; 4]>;

/// What one node could hold.
pub(super) struct Bin {
    pub(super) room: Amounts,
    /// Of each group alone.
    pub(super) slots: Counts,
}

impl Bin {
    /// The loads that fit, of members that are `left`. The best is the last: the one that fills the
    /// node most, and of those the one that takes most evenly from the groups.
    pub(super) fn loads(&self, requests: &[&Amounts], left: &Counts) -> Vec<Counts> {
        let mut loads = Vec::new();
        self.list(requests, left, &self.room, &mut Counts::new(), &mut loads);
        loads.sort_by_cached_key(|load| {
            let mut fill = 0;
            let mut shares = Vec::new();
            for ((request, count), left) in requests.iter().zip(load).zip(left) {
                let parts =
                    request.iter().map(|(id, units)| ratio(units * count, self.room.get(id)));
                fill += parts.sum::<u64>();
                if *left > 0 {
                    shares.push(ratio(*count, *left));
                }
            }
            shares.sort_unstable_by_key(|share| Reverse(*share));
            (
                (fill + ROUNDING) / (2 * ROUNDING),
                load.iter().any(|count| *count > 0),
                Reverse(shares),
            )
        });
        loads
    }

    /// Adds every way to complete `load`, the fullest of the first groups first.
    fn list(
        &self,
        requests: &[&Amounts],
        left: &Counts,
        room: &Amounts,
        load: &mut Counts,
        loads: &mut Vec<Counts>,
    ) {
        let group = load.len();
        let Some(request) = requests.get(group) else {
            loads.push(load.clone());
            return;
        };
        let mut most = self.slots[group].min(left[group]);
        for (resource, units) in request.iter() {
            most = most.min(room.get(resource).max(0) / units);
        }
        for count in (0..=most).rev() {
            if loads.len() == MAX_LOADS {
                return;
            }
            let mut rest = room.clone();
            rest.add_times(request, -count);
            load.push(count);
            self.list(requests, left, &rest, load, loads);
            load.pop();
        }
    }
}
