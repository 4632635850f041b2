//! What searches cost, counted in place of the time that the core has no clock for.
//!
//! One unit is about 10 ns of a release build. The prices need be right only within a small factor.

use std::cell::Cell;

pub(crate) const MILLISECOND: usize = 100_000;

/// Reading one entry of a list or a table.
pub(crate) const LOOK: usize = 2;

/// Reading a set of nodes, or one counter.
pub(crate) const SET: usize = 4;

/// Making a set of nodes.
pub(crate) const NEW_SET: usize = 30;

/// Entering an allocation in the tallies, or taking it out.
pub(crate) const BOOKING: usize = 15;

/// Working out what one node could give to a task, or what is in the task's way there.
pub(crate) const NODE: usize = 30;

/// One search of an index for the best of so many nodes. On a large cluster it skips most of them.
pub(crate) fn search(nodes: usize) -> usize {
    40 + nodes.min(10_000) / 125
}

/// Judging one run as a victim.
pub(crate) const VICTIM: usize = 20;

/// A turn of the loop, besides its searches.
pub(crate) const TURN: usize = 40;

/// Sums up all effort. A search that only reads must be able to spend, so it takes no `&mut`.
#[derive(Default)]
pub(crate) struct Meter(Cell<usize>);

/// What a meter showed at some point.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reading(usize);

impl Meter {
    #[inline]
    pub(crate) fn spend(&self, effort: usize) {
        self.0.set(self.0.get().wrapping_add(effort));
    }

    pub(crate) fn read(&self) -> Reading {
        Reading(self.0.get())
    }

    pub(crate) fn since(&self, earlier: Reading) -> usize {
        self.0.get().wrapping_sub(earlier.0)
    }
}
