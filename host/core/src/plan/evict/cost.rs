//! What makes one set of victims better than another.

use std::iter::Sum;
use std::ops::Add;

use crate::ledger::{Ledger, Run, Victim};
use crate::world::World;

/// The kinds of victim, the first to go first. A search takes a kind only if those before it will not do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Harm {
    /// With their rank.
    Loans(i32),
    Guarantee,
    Priority,
}

/// How many masters evictions end, then the work that they lose, and then how many runs they end.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Loss {
    /// A job loses all its work with its master.
    masters: usize,
    /// Each run's size, times the milliseconds since its start or its last checkpoint.
    work: u128,
    runs: usize,
}

impl Loss {
    /// A victim that has notice already is lost anyway.
    pub(super) fn of(world: &World, ledger: &Ledger, victim: &Victim) -> Self {
        let mut loss = Self::default();
        if ledger.run(victim.lead).notice.is_some() {
            return loss;
        }
        for &run in &victim.runs {
            loss = loss + Self::of_run(world, ledger.run(run));
        }
        loss
    }

    pub(super) fn of_run(world: &World, run: &Run) -> Self {
        let size = world.size_of(|resource| run.allocation.request().get(resource));
        let masters = run.allocation.shape.needs.is_master.into();
        Self { masters, work: size * run.unsaved_at(world.now()).as_millis(), runs: 1 }
    }
}

impl Add for Loss {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            masters: self.masters + other.masters,
            work: self.work.saturating_add(other.work),
            runs: self.runs + other.runs,
        }
    }
}

/// The lower is the better.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cost {
    /// Of the victims of the most harmful kind that the search allows.
    pub(super) worst: Loss,
    /// Of all of them.
    pub(super) all: Loss,
    pub(super) victims: usize,
}

impl Cost {
    /// Of one run, of the most harmful kind, that loses so much work.
    pub(super) fn of_one_run(work: u128) -> Self {
        let loss = Loss { masters: 0, work, runs: 1 };
        Self { worst: loss, all: loss, victims: 1 }
    }

    /// Whether it evicts nothing anew.
    pub(super) fn is_free(self) -> bool {
        self.all.runs == 0
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            worst: self.worst + other.worst,
            all: self.all + other.all,
            victims: self.victims + other.victims,
        }
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), Add::add)
    }
}
