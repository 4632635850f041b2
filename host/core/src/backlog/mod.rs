//! The tasks that wait: who is next, and who sleeps. This is the only part that wakes anyone.
//!
//! Tasks of one shape form a *class*, which is tried, and sleeps, as one. A class that is awake stands
//! in a line. A class or a hold that has failed sleeps on what its planner said to wait for, until
//! [`Backlog::observe`] sees that happen.

mod classes;
mod displacers;
mod dormant;
mod line;
mod observer;
mod offers;
mod places;
mod reservations;
mod siblings;
mod sleepers;
#[cfg(test)]
mod tests;
mod turns;
mod watches;

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use slab::Slab;
use smallvec::SmallVec;

pub(crate) use self::classes::Arrival;
use self::classes::{Class, ClassKey};
use self::displacers::Displacers;
use self::dormant::Dormant;
use self::line::Lines;
pub(crate) use self::line::Side;
use self::observer::News;
use self::offers::Offers;
use self::sleepers::Sleepers;
use crate::ids::{ArrivalId, ClassId, HoldId, JobId};

#[derive(Default)]
pub(crate) struct Backlog {
    classes: Slab<Class>,
    class_ids: FxHashMap<ClassKey, ClassId>,
    arrivals: Slab<Arrival>,
    arrivals_by_job: FxHashMap<JobId, SmallVec<[ArrivalId; 2]>>,

    /// The classes that are awake, in the order of their turns.
    lines: Lines,
    sleepers: Sleepers,
    /// The classes that sleep for room, in that same order.
    dormant: Dormant,
    offers: Offers,
    news: News,
    displacers: Displacers,

    /// Under `reclaim: last`: the classes that will evict once the borrowers have had their turns.
    deferred: BTreeSet<ClassId>,
    /// How often the driver has asked for decisions.
    round: u64,
    /// The holds that have failed to start in this round.
    tended: FxHashSet<HoldId>,
}

impl Backlog {
    pub(crate) fn is_empty(&self) -> bool {
        self.classes.is_empty()
    }
}
