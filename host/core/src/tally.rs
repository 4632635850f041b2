//! Double-entry counting: what is used now, and what will be once the evictions under way are done.
//!
//! Nodes, devices, queues and tag counts all keep the same columns, so the eviction planner can ask
//! the placement loop's own questions about the future.

use smallvec::SmallVec;

use crate::ids::ResourceId;
use crate::resources::Amounts;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    /// After those have left for which it is too late to call the eviction off.
    Standing,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cell([i64; 4]);

impl Cell {
    pub(crate) fn add(&mut self, column: Column, amount: i64) {
        self.0[column as usize] += amount;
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
            When::Standing => running - requested,
        }
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        Self(std::array::from_fn(|column| self.0[column] + other.0[column]))
    }
}

/// One [`Cell`] for each resource.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally(SmallVec<[Cell; 3]>);

impl Tally {
    pub(crate) fn add(&mut self, column: Column, amounts: &Amounts, sign: i64) {
        for (resource, units) in amounts.iter() {
            if self.0.len() <= resource.index() {
                self.0.resize(resource.index() + 1, Cell::default());
            }
            self.0[resource.index()].add(column, sign * units);
        }
    }

    pub(crate) fn get(&self, resource: ResourceId) -> Cell {
        self.0.get(resource.index()).copied().unwrap_or_default()
    }
}
