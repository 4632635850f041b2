//! What is used now, and what will be once the evictions under way are done.
//!
//! Nodes, devices, queues and tag counts all keep the same columns, so the eviction planner can ask
//! the placement loop's own questions about the future.

use smallvec::SmallVec;

use crate::amounts::Amounts;
use crate::ids::ResourceId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Column {
    Running,
    /// The part of `Running` that is chosen for eviction.
    Leaving,
    /// The part of `Leaving` that the driver has been told to stop.
    Requested,
    /// Tasks that will start when their victims have left.
    Held,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum When {
    Now,
    /// After the victims have left and the tasks that wait for them have started.
    Later,
    /// The greater of `Now` and `Later`: what a task that starts now must fit beside.
    Throughout,
    /// After the victims have left, but before anything has started.
    Settled,
    /// After those victims have left whose eviction can no longer be called off.
    AfterRequests,
    /// If the tasks that have room held start, and yet no victim leaves.
    AtMost,
}

/// Whether something enters the books or leaves them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Direction {
    In,
    Out,
}

impl Direction {
    pub(super) fn signed(self, units: i64) -> i64 {
        match self {
            Self::In => units,
            Self::Out => -units,
        }
    }

    pub(super) fn opposite(self) -> Self {
        match self {
            Self::In => Self::Out,
            Self::Out => Self::In,
        }
    }
}

/// One number for each [`Column`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Columns([i64; 4]);

impl Columns {
    pub(super) fn book(&mut self, column: Column, units: i64, direction: Direction) {
        self.0[column as usize] += direction.signed(units);
        debug_assert!(self.0[column as usize] >= 0, "more has left {column:?} than was in it");
    }

    pub(crate) fn column(self, column: Column) -> i64 {
        self.0[column as usize]
    }

    pub(crate) fn at(self, when: When) -> i64 {
        let [running, leaving, requested, held] = self.0;
        match when {
            When::Now => running,
            When::Later => running - leaving + held,
            When::Throughout => running + (held - leaving).max(0),
            When::Settled => running - leaving,
            When::AfterRequests => running - requested,
            When::AtMost => running + held,
        }
    }

    pub(super) fn running(units: i64) -> Self {
        Self([units, 0, 0, 0])
    }

    pub(super) fn without(self, other: Self) -> Self {
        Self(std::array::from_fn(|column| self.0[column] - other.0[column]))
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        Self(std::array::from_fn(|column| self.0[column] + other.0[column]))
    }
}

/// [`Columns`] for each resource.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally(SmallVec<[Columns; 3]>);

impl Tally {
    pub(super) fn book(&mut self, column: Column, amounts: &Amounts, direction: Direction) {
        for (resource, units) in amounts.iter() {
            if self.0.len() <= resource.index() {
                self.0.resize(resource.index() + 1, Columns::default());
            }
            self.0[resource.index()].book(column, units, direction);
        }
    }

    pub(crate) fn get(&self, resource: ResourceId) -> Columns {
        self.0.get(resource.index()).copied().unwrap_or_default()
    }
}
