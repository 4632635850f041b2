//! Keeps other tasks from failing the `count` clauses of a task for which room is held.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::Victim;
use crate::Scheduler;
use crate::ids::{CounterId, HoldId, ValueId};
use crate::tally::Column;
use crate::work::{Seat, Stage};

/// The holds that a counter's value in one domain bears on, or under `None`, in any domain.
pub(crate) type HoldsByCount = FxHashMap<(CounterId, Option<ValueId>), BTreeSet<HoldId>>;

impl Scheduler {
    pub(super) fn list_under_counts(&mut self, id: HoldId, seats: &[Seat], present: bool) {
        for seat in seats {
            for count in &seat.shape.counts {
                let domain = self.attributes.value(seat.node, self.counters[count.counter].scope);
                let key = (count.counter, domain.filter(|_| !count.sees_all_domains()));
                let holds = self.holds_by_count.entry(key).or_default();
                if present {
                    holds.insert(id)
                } else {
                    holds.remove(&id)
                };
                if holds.is_empty() {
                    self.holds_by_count.remove(&key);
                }
            }
        }
    }

    /// The holds with a `count` that sees the task in `seat`.
    pub(crate) fn holds_counting(&self, seat: &Seat) -> BTreeSet<HoldId> {
        if self.holds_by_count.is_empty() {
            return BTreeSet::new();
        }
        let keys = self.counters_of(seat).into_iter().flat_map(|counter| {
            [
                (counter, None),
                (counter, self.attributes.value(seat.node, self.counters[counter].scope)),
            ]
        });
        keys.filter_map(|key| self.holds_by_count.get(&key)).flatten().copied().collect()
    }

    /// Enters or removes a hold in the tag counts, around a change of its node's attributes.
    pub(crate) fn count_hold(&mut self, id: HoldId, sign: i64) {
        let seats = self.holds[&id].seats.clone();
        seats.iter().for_each(|seat| self.count(seat, Column::Held, sign));
        self.list_under_counts(id, &seats, sign > 0);
    }

    /// Whether seats that are booked in `column` will pass their counts, starting one by one.
    pub(super) fn counts_will_pass(&mut self, seats: &[Seat], column: Column) -> bool {
        if seats.iter().all(|seat| !seat.shape.has_counts()) {
            return true;
        }
        seats.iter().for_each(|seat| self.count(seat, column, -1));
        let mut all_pass = true;
        for seat in seats {
            all_pass &= self.will_pass(&seat.shape, seat.node);
            self.count(seat, Column::Running, 1);
        }
        for seat in seats {
            self.count(seat, Column::Running, -1);
            self.count(seat, column, 1);
        }
        all_pass
    }

    /// Whether starting a task in `seat` would fail a held task's `count`.
    pub(crate) fn would_break_a_hold(&mut self, seat: &Seat) -> bool {
        self.breaks_a_hold(std::slice::from_ref(seat), Column::Running, &[])
    }

    /// The same for a plan, whose `victims` are booked as leaving. Its seats will only be held, so
    /// they cannot stand in for a victim that another held task wants to be beside. Nor may its
    /// victims make up for its seats: they are spared as soon as the plan itself can do without them.
    pub(super) fn plan_would_break_a_hold(&mut self, seats: &[Seat], victims: &[Victim]) -> bool {
        if self.holds_by_count.is_empty() {
            return false;
        }
        victims.iter().for_each(|victim| self.stage_victim(victim, Stage::Staying));
        let breaks_by_itself = self.breaks_a_hold(seats, Column::Held, &[]);
        victims.iter().for_each(|victim| self.stage_victim(victim, Stage::Leaving));
        breaks_by_itself || self.breaks_a_hold(seats, Column::Held, victims)
    }

    fn breaks_a_hold(&mut self, seats: &[Seat], column: Column, victims: &[Victim]) -> bool {
        if self.holds_by_count.is_empty() {
            return false;
        }
        let leaving = victims.iter().flat_map(|it| &it.runs).map(|run| &self.runs[*run].seat);
        let holds: BTreeSet<_> =
            seats.iter().chain(leaving).flat_map(|seat| self.holds_counting(seat)).collect();
        seats.iter().for_each(|seat| self.count(seat, column, 1));
        let breaks = holds
            .iter()
            .any(|id| !self.counts_will_pass(&self.holds[id].seats.clone(), Column::Held));
        seats.iter().for_each(|seat| self.count(seat, column, -1));
        breaks
    }
}
