//! Lets a unit take room that is held for one with a lesser claim: an owner takes it from a borrower,
//! and a higher priority from a lower one of its queue.

use super::{
    FreeRoom, Proposal, Review, Wait, Waits, first_without_right, hold_stands, review_victim,
};
use crate::evictions::Evictions;
use crate::ids::{HoldId, RunId};
use crate::ledger::{Beaten, Ledger, Stage, Txn};
use crate::work::Unit;

/// A first trial sets only so many holds aside, so that its cost does not grow with all of them.
const FEW_HOLDS: usize = 8;

/// A proposal, and the holds that must end for it.
pub(crate) struct Takeover {
    pub(crate) proposal: Proposal,
    pub(crate) overridden: Vec<HoldId>,
}

impl From<Proposal> for Takeover {
    fn from(proposal: Proposal) -> Self {
        Self { proposal, overridden: Vec::new() }
    }
}

/// The holds that give way to a unit at its home, the least first.
pub(crate) fn lesser_at_home<'a>(
    ledger: &'a Ledger,
    unit: &'a Unit,
) -> impl Iterator<Item = HoldId> {
    let homes = unit.by_home().into_iter().map(|(shape, _)| shape.needs.home);
    let of_borrowers = homes.flat_map(|home| ledger.partition(home).loan_holds.iter().rev());
    let shares_a_home = move |id: &HoldId| {
        let mut held = ledger.hold(*id).allocations.iter();
        held.any(|it| unit.groups().any(|group| group[0].shape.needs.home == it.partition))
    };
    of_borrowers.copied().chain(lower_in_queue(ledger, unit).filter(shares_a_home))
}

/// The same for a unit that would borrow.
pub(crate) fn lesser_on_loan<'a>(
    ledger: &'a Ledger,
    unit: &'a Unit,
) -> impl Iterator<Item = HoldId> {
    lower_in_queue(ledger, unit).filter(|id| ledger.hold(*id).has_loans())
}

/// A task may not undo its own eviction by taking over the hold that has evicted it.
fn lower_in_queue<'a>(ledger: &'a Ledger, unit: &'a Unit) -> impl Iterator<Item = HoldId> {
    let needs = &unit.members[0].shape.needs;
    let has_lost_to =
        move |hold| unit.groups().any(|group| ledger.hold_has_beaten(hold, &group[0].shape));
    ledger.holds_below(needs.queue, needs.priority).filter(move |hold| !has_lost_to(*hold))
}

pub(crate) struct Overrider<'a> {
    pub(crate) free_room: FreeRoom<'a>,
    pub(crate) evictions: &'a Evictions,
    pub(crate) unit: &'a Unit,
}

impl Overrider<'_> {
    /// Asks `plan` with the lesser holds set aside, and failing that, with everything as it is.
    /// `lesser` lists at most so many of those holds.
    pub(crate) fn plan(
        &self,
        txn: &mut Txn<'_>,
        lesser: impl Fn(&Ledger, usize) -> Vec<HoldId>,
        plan: impl Fn(&mut Txn<'_>) -> Result<Proposal, Waits>,
    ) -> Result<Takeover, Waits> {
        let mut waits = Waits::default();
        for most in [FEW_HOLDS, usize::MAX] {
            let mut holds = lesser(txn, most);
            let has_more = holds.len() == most;
            holds.sort_unstable();
            holds.dedup();
            if holds.is_empty() {
                break;
            }
            let mut trial = txn.nested();
            for &hold in &holds {
                self.set_aside(&mut trial, hold, &[]);
            }
            let planned = plan(&mut trial);
            drop(trial);
            match planned.map(|proposal| self.override_the_fewest(txn, proposal, holds)) {
                Ok(takeover) if self.would_fall(txn, &takeover) => waits.add(Wait::HoldToEnd),
                Ok(takeover) => return Ok(takeover),
                Err(of_trial) => waits.merge(of_trial),
            }
            if !has_more {
                break;
            }
        }
        plan(txn).map(Takeover::from).map_err(|later| {
            waits.merge(later);
            waits
        })
    }

    /// Ends a hold, and lets its victims stay, all but those that are `still_wanted`.
    fn set_aside(&self, txn: &mut Txn<'_>, hold: HoldId, still_wanted: &[RunId]) {
        txn.release(hold);
        for runs in self.evictions.victims_of(hold) {
            if !runs.iter().any(|run| still_wanted.contains(run)) {
                txn.keep_running(runs);
            }
        }
    }

    /// Of `holds`, which `proposal` has set aside, only those end that cannot stand beside it.
    fn override_the_fewest(
        &self,
        txn: &mut Txn<'_>,
        proposal: Proposal,
        holds: Vec<HoldId>,
    ) -> Takeover {
        let lending = self.free_room.lending;
        let wanted = Vec::from_iter(proposal.victims.iter().flat_map(|it| it.runs.iter().copied()));
        let mut trial = txn.nested();
        let allocations = proposal.allocations.iter().cloned().collect();
        let own =
            trial.hold_room(allocations, &proposal.victims, self.unit.since, Beaten::default());
        let mut overridden = Vec::new();
        for &hold in holds.iter().rev() {
            let unit = trial.hold(hold).unit();
            if !hold_stands(&mut trial, lending, hold, &unit) {
                self.set_aside(&mut trial, hold, &wanted);
                overridden.push(hold);
            }
        }
        // The holds that stay count against the unit's guarantee or weight, which the plan did not see.
        debug_assert!(wanted.iter().all(|run| trial.run(*run).stage == Stage::Leaving));
        let victims = proposal.victims.iter().map(|victim| &victim.runs[..]);
        let stands = hold_stands(&mut trial, lending, own, self.unit)
            && first_without_right(&mut trial, lending, own, victims).is_none();
        drop(trial);
        if !stands || self.pins_too_much(txn, &overridden) {
            overridden = holds;
        }
        Takeover { proposal, overridden }
    }

    /// Whether the unit counts on what a third hold leaves over, which in turn falls with those that
    /// are overridden. All three would then plan the same again, for ever.
    fn would_fall(&self, txn: &mut Txn<'_>, takeover: &Takeover) -> bool {
        let Takeover { proposal, overridden } = takeover;
        let mut trial = txn.nested();
        for &hold in overridden {
            trial.release(hold);
        }
        let allocations = proposal.allocations.iter().cloned().collect();
        let own =
            trial.hold_room(allocations, &proposal.victims, self.unit.since, Beaten::default());

        let mut fallen = overridden.clone();
        while let Some(hold) = fallen.pop() {
            for &notice in self.evictions.claims_of(hold) {
                let Some((_, runs)) = self.evictions.claimed_runs(notice) else { continue };
                if proposal.victims.iter().any(|victim| runs.contains(&victim.lead)) {
                    continue;
                }
                let review =
                    review_victim(&mut trial, self.free_room.lending, self.evictions, notice);
                let Some(Review::Withdraw(dependants)) = review else { continue };
                if dependants.contains(&own) {
                    return true;
                }
                trial.keep_running(runs);
                for dependant in dependants {
                    trial.release(dependant);
                    fallen.push(dependant);
                }
            }
        }
        false
    }

    /// Whether the unit would pin room that is guaranteed to others, if only `overridden` end.
    fn pins_too_much(&self, txn: &mut Txn<'_>, overridden: &[HoldId]) -> bool {
        let mut txn = txn.nested();
        for &hold in overridden {
            txn.release(hold);
        }
        let mut homes = self.unit.by_home().into_iter();
        homes.any(|(shape, total)| txn.guaranteed_to_others(txn.world(), shape, &total).is_some())
    }
}
