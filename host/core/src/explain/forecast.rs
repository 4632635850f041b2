//! Estimates a start by playing the line through: each unit starts as soon as time limits have freed
//! room for it at home.

use std::collections::BTreeMap;

use super::EFFORT_PER_SEARCH;
use crate::api::Time;
use crate::effort::{self, Reading};
use crate::ids::Seniority;
use crate::ledger::{Allocation, Txn};
use crate::plan::{FreeRoom, Proposal};
use crate::work::Unit;

/// Behind more units than this, there is no estimate.
pub(super) const MAX_AHEAD: usize = 256;

/// Nor after so many tries to place one.
const MAX_TRIES: usize = 2048;

/// After so many tries for one unit, twice as many runs end before each further try.
const TRIES_PER_STRIDE: usize = 64;

/// When `own` starts, after the units that are `ahead` of it.
pub(super) fn estimate_start(
    txn: &mut Txn<'_>,
    free_room: FreeRoom<'_>,
    ahead: Vec<Unit>,
    own: &Unit,
) -> Option<Time> {
    let mut txn = txn.nested();
    let is_at_its_home =
        |it: &Allocation| own.groups().any(|group| group[0].shape.needs.home == it.partition);
    let runs = txn.runs().filter(|run| is_at_its_home(&run.allocation));
    let runs = Vec::from_iter(runs.map(|run| run.id));
    let world = txn.world();
    world.effort().spend(effort::BOOKING * runs.len());
    // Each run may have to be ended and put back, which is not the search's fault.
    let most = EFFORT_PER_SEARCH + 2 * effort::BOOKING * runs.len();
    let start = world.effort().read();
    let mut forecast =
        Forecast { free_room, now: world.now(), ends: BTreeMap::new(), tries: 0, start, most };
    for id in runs {
        let run = txn.run(id);
        // An owner need not wait for its guests.
        let end = if run.allocation.is_loan() { Some(forecast.now) } else { run.ends_by() };
        if let Some(end) = end {
            forecast.ends.entry(end).or_default().push(run.allocation.clone());
            txn.keep_running(&[id]);
        }
    }
    for unit in &ahead {
        // One that time limits will never let in holds nobody up for long.
        forecast.start(&mut txn, unit);
    }
    let start = forecast.start(&mut txn, own)?;
    // If it needs no run to end, it waits for something else.
    (start > txn.world().now()).then_some(start)
}

struct Forecast<'a> {
    free_room: FreeRoom<'a>,
    now: Time,
    ends: BTreeMap<Time, Vec<Allocation>>,
    tries: usize,
    start: Reading,
    /// The effort after which there is no estimate.
    most: usize,
}

impl Forecast<'_> {
    /// Moves on to the unit's start. If there is none, nothing has changed.
    fn start(&mut self, txn: &mut Txn<'_>, unit: &Unit) -> Option<Time> {
        let mut trial = txn.nested();
        let (time, proposal) = self.await_room(&mut trial, unit)?;
        self.now = time;
        self.ends.retain(|end, _| *end > time);
        for allocation in proposal.allocations {
            trial.suppose_running(&allocation);
            if let Some(limit) = allocation.shape.needs.time_limit {
                self.ends.entry(time + limit).or_default().push(allocation);
            }
        }
        trial.keep();
        Some(time)
    }

    fn await_room(&mut self, txn: &mut Txn<'_>, unit: &Unit) -> Option<(Time, Proposal)> {
        // The order of the line stands in for reservations.
        let unit = Unit { seniority: Seniority::FIRST, ..unit.clone() };
        let mut ends = self.ends.iter().peekable();
        let mut time = self.now;
        for tried in 0..MAX_TRIES.saturating_sub(self.tries) {
            while let Some((_, allocations)) = ends.next_if(|(end, _)| **end <= time) {
                for allocation in allocations {
                    txn.suppose_ended(allocation);
                }
            }
            if txn.world().effort().since(self.start) > self.most {
                return None;
            }
            self.tries += 1;
            match self.free_room.at_home(txn, &unit) {
                Ok(proposal) => return Some((time, proposal)),
                Err(waits) => self.tries += waits.steps,
            }
            let stride = 1 << (tried / TRIES_PER_STRIDE);
            let (next, _) =
                ends.clone().take(stride).next_back().filter(|_| self.tries < MAX_TRIES)?;
            time = *next;
        }
        None
    }
}
