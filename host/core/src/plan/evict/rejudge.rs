//! Judges a hold's rights again, since much can change during a grace.

use std::ops::Bound;

use super::guarantees::Entitlement;
use super::rights::{Basis, Rights};
use crate::amounts::{Amounts, ResourceSet};
use crate::api::EvictionReason;
use crate::ids::{HoldId, RunId};
use crate::ledger::{Allocation, Txn, When};
use crate::lending::{GrantId, Lending};

/// The right that a hold has, at this moment, to evict `runs`. Later holds do not count against its
/// guarantee or its weight: they may rest on the room that it frees, and would fall with it.
pub(crate) fn right_of_hold(
    txn: &mut Txn<'_>,
    lending: &Lending,
    id: HoldId,
    runs: &[RunId],
) -> Option<EvictionReason> {
    if let Some(reason) = right_as_booked(txn, lending, id, runs) {
        return Some(reason);
    }
    let later = txn.holds().range((Bound::Excluded(id), Bound::Unbounded));
    let later = Vec::from_iter(later.map(|(id, _)| *id));
    let mut txn = txn.nested();
    for hold in later {
        txn.suppose_uncharged(hold);
    }
    right_as_booked(&txn, lending, id, runs)
}

/// The position of the first victim that a hold may not evict once those before it have been.
pub(crate) fn first_without_right<'v>(
    txn: &mut Txn<'_>,
    lending: &Lending,
    id: HoldId,
    victims: impl IntoIterator<Item = &'v [RunId]>,
) -> Option<usize> {
    let mut txn = txn.nested();
    for (position, runs) in victims.into_iter().enumerate() {
        if right_of_hold(&mut txn, lending, id, runs).is_none() {
            return Some(position);
        }
        txn.suppose_requested(runs);
    }
    None
}

fn right_as_booked(
    txn: &Txn<'_>,
    lending: &Lending,
    id: HoldId,
    runs: &[RunId],
) -> Option<EvictionReason> {
    let world = txn.world();
    let hold = txn.hold(id);
    let nothing_short = [ResourceSet::default()];
    let shortages = if hold.shortages.is_empty() { &nothing_short[..] } else { &hold.shortages };
    let is_alike = |one: &Allocation, other: &Allocation| {
        one.task.group == other.task.group && GrantId::of(one) == GrantId::of(other)
    };
    // The hold is charged already, so it adds nothing.
    let more = Amounts::default();
    let mut best = None;
    for alike in hold.allocations.chunk_by(is_alike) {
        let shape = &alike[0].shape;
        let basis = match GrantId::of(&alike[0]) {
            Some(grant) if lending.check_terms(world, grant, shape, hold.since).is_err() => {
                continue;
            }
            Some(grant) => Basis::Loan { grant, more: more.clone() },
            None => Basis::Home(Entitlement::of(world, txn, shape, &more)),
        };
        for &short in shortages {
            let rights = Rights::new(world, txn, lending, shape, &basis).when_short_of(txn, short);
            for run in runs.iter().map(|run| txn.run(*run)) {
                if let Ok(reason) = rights.against(txn, run, When::AfterRequests)
                    && best.is_none_or(|best| reason < best)
                {
                    best = Some(reason);
                }
            }
        }
        if best == Some(EvictionReason::Reclaim) {
            break;
        }
    }
    best
}
