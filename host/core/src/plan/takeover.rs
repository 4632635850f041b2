//! Lets a unit take room that is held for one with a lesser claim: an owner takes it from a borrower,
//! and a higher priority from a lower one of its queue.

use super::{
    FreeRoom, Preemptor, Proposal, Review, Wait, Waits, first_without_right, hold_stands,
    review_victim,
};
use crate::api::EvictionReason;
use crate::evictions::Evictions;
use crate::ids::{HoldId, NodeId, RunId};
use crate::ledger::{Beaten, Hold, Ledger, Stage, Txn, Victim};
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
    let lower = ledger.holds_below(needs.queue, needs.priority);
    lower.filter(move |hold| !has_lost_to(ledger, unit, *hold))
}

fn has_lost_to(ledger: &Ledger, unit: &Unit, hold: HoldId) -> bool {
    unit.groups().any(|group| ledger.hold_has_beaten(hold, &group[0].shape))
}

/// Whether a lesser hold, if it were overridden, could evict the very victims of `proposal`. Among many
/// holds, each takeover would then set off a chain of others for no gain.
fn would_only_swap_victims(ledger: &Ledger, hold: &Hold, proposal: &Proposal) -> bool {
    let needs = &hold.allocations[0].shape.needs;
    let is_outranked = |victim: &Victim| {
        victim.reason == EvictionReason::Priority
            && ledger.run(victim.lead).allocation.shape.needs.priority < needs.priority
    };
    needs.preempts && proposal.victims.iter().all(is_outranked)
}

/// For one of many lesser holds: whether it may save a task the evictions of `proposal`.
fn is_worth_overriding(ledger: &Ledger, id: HoldId, proposal: &Proposal) -> bool {
    let hold = ledger.hold(id);
    let is_large_enough = match (&hold.allocations[..], &proposal.allocations[..]) {
        ([held], [wanted]) => held.request().covers(wanted.request()),
        _ => true,
    };
    hold.has_loans() || (is_large_enough && !would_only_swap_victims(ledger, hold, proposal))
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
        let mut least = lesser(txn, FEW_HOLDS);
        if least.len() == FEW_HOLDS
            && let Ok(proposal) = plan(txn)
        {
            least.retain(|hold| is_worth_overriding(txn, *hold, &proposal));
            least.truncate(1);
            return Ok(self.override_some(txn, least, &plan).unwrap_or_else(|_| proposal.into()));
        }
        let has_more = least.len() == FEW_HOLDS;
        let mut waits = match self.override_some(txn, least, &plan) {
            Ok(takeover) => return Ok(takeover),
            Err(waits) => waits,
        };
        if has_more {
            let mut all = lesser(txn, usize::MAX);
            self.drop_the_useless(txn, &mut all);
            match self.override_some(txn, all, &plan) {
                Ok(takeover) => return Ok(takeover),
                Err(of_all) => waits.merge(of_all),
            }
        }
        plan(txn).map(Takeover::from).map_err(|later| {
            waits.merge(later);
            waits
        })
    }

    /// Where only the room on one node matters, drops the holds on nodes that could not take the task
    /// even without all of `holds`.
    fn drop_the_useless(&self, ledger: &Ledger, holds: &mut Vec<HoldId>) {
        let [member] = &self.unit.members[..] else { return };
        let shape = &member.shape;
        let accounts = ledger.accounts();
        let is_unbounded = accounts
            .chain(shape.home_account)
            .all(|id| accounts[id].limit.is_empty() && accounts[id].guarantee.is_empty());
        if !is_unbounded || shape.has_counts() {
            return;
        }
        let preemptor = Preemptor::of(ledger, shape);
        let could_fit = |node: NodeId| {
            let others = ledger.node(node).holds.iter().map(|id| ledger.hold(*id));
            let held = others.flat_map(|hold| hold.allocations.iter()).filter(|it| it.node == node);
            shape.request().iter().all(|(resource, units)| {
                let held: i64 = held.clone().map(|it| it.request().get(resource)).sum();
                preemptor.clearable(ledger, node, resource) + held >= units
            })
        };
        holds.retain(|id| {
            let hold = ledger.hold(*id);
            hold.has_loans() || hold.allocations.iter().any(|it| could_fit(it.node))
        });
    }

    /// Asks `plan` with `holds` set aside, if there are any.
    fn override_some(
        &self,
        txn: &mut Txn<'_>,
        mut holds: Vec<HoldId>,
        plan: impl Fn(&mut Txn<'_>) -> Result<Proposal, Waits>,
    ) -> Result<Takeover, Waits> {
        if holds.is_empty() {
            return Err(Waits::default());
        }
        holds.sort_unstable();
        holds.dedup();
        let mut trial = txn.nested();
        for &hold in &holds {
            self.set_aside(&mut trial, hold, &[]);
        }
        let planned = plan(&mut trial);
        drop(trial);
        let takeover = self.override_the_fewest(txn, planned?, holds);
        if self.would_fall(txn, &takeover) { Err(Wait::HoldToEnd.into()) } else { Ok(takeover) }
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

    /// Whether a third hold would fall with those that are overridden, which has evicted the unit or
    /// on whose leftovers it counts. All three would then plan the same again, for ever.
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
                if dependants
                    .iter()
                    .any(|&hold| hold == own || has_lost_to(&trial, self.unit, hold))
                {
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
