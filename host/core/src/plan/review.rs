//! Whether a victim that has notice is still needed, and by whom.

use super::{Wait, Waits, right_of_hold};
use crate::evictions::Evictions;
use crate::fit::hold_will_pass;
use crate::ids::{HoldId, NoticeId, RunId};
use crate::ledger::{Txn, When};

pub(crate) enum Review {
    /// Its own hold needs it gone. What it waits for could let the victim stay.
    Keep(HoldId, Waits),
    /// Its own hold does not, but this one does and has the right to evict it.
    HandOver(HoldId),
    /// It may stay. These holds have counted on its room without the right to evict it.
    Withdraw(Vec<HoldId>),
}

/// `None` if no hold claims the notice.
pub(crate) fn review_victim(
    txn: &mut Txn<'_>,
    evictions: &Evictions,
    notice: NoticeId,
) -> Option<Review> {
    let (owner, runs) = evictions.claimed_runs(notice)?;
    let owner_is_live = txn.holds().contains_key(&owner);
    let mut txn = txn.nested();
    txn.keep_running(runs);
    if owner_is_live && needs_gone(&mut txn, owner, runs) {
        return Some(Review::Keep(owner, limits_in_the_way(&txn, runs)));
    }
    let dependants = dependants(&mut txn, runs);
    for &hold in &dependants {
        if right_of_hold(&mut txn, hold, runs).is_some() {
            return Some(Review::HandOver(hold));
        }
    }
    if owner_is_live && needs_gone_without(&mut txn, evictions, owner, runs, &dependants) {
        return Some(Review::Keep(owner, limits_in_the_way(&txn, runs)));
    }
    Some(Review::Withdraw(dependants))
}

/// The limits that are overstepped while `runs` stay.
fn limits_in_the_way(txn: &Txn<'_>, runs: &[RunId]) -> Waits {
    let mut waits = Waits::default();
    for &run in runs {
        for (account, resource) in
            txn.accounts().overdrawn_limits(&txn.run(run).allocation, When::Later)
        {
            waits.add(Wait::Limit { account, resource, units: None });
        }
    }
    waits
}

/// The holds that fail while `runs` stay, the oldest first.
fn dependants(txn: &mut Txn<'_>, runs: &[RunId]) -> Vec<HoldId> {
    let mut holds = Vec::new();
    let mut is_over_a_limit = false;
    for &run in runs {
        let allocation = &txn.run(run).allocation;
        holds.extend(&txn.node(allocation.node).holds);
        holds.extend(txn.holds_counting(txn.world(), allocation));
        is_over_a_limit |=
            txn.accounts().overdrawn_limits(allocation, When::Later).next().is_some();
    }
    if is_over_a_limit {
        holds.extend(txn.holds().keys());
    }
    holds.sort_unstable();
    holds.dedup();
    holds.retain(|hold| needs_gone(txn, *hold, runs));
    holds
}

/// Whether a hold would need `runs` gone after all, once the `falling` holds have fallen and spared
/// their own victims. It would then plan the same again, and so would they, for ever.
fn needs_gone_without(
    txn: &mut Txn<'_>,
    evictions: &Evictions,
    id: HoldId,
    runs: &[RunId],
    falling: &[HoldId],
) -> bool {
    if falling.is_empty() {
        return false;
    }
    let mut txn = txn.nested();
    for &hold in falling {
        txn.suppose_not_held(hold);
        for (_, victim) in
            evictions.claims_of(hold).iter().filter_map(|notice| evictions.claimed_runs(*notice))
        {
            txn.keep_running(victim);
        }
    }
    needs_gone(&mut txn, id, runs)
}

/// Whether `runs`, which are booked as staying, take a node's room, a limit's or a count from a hold.
fn needs_gone(txn: &mut Txn<'_>, id: HoldId, runs: &[RunId]) -> bool {
    let held = &txn.hold(id).allocations;
    let mut is_counted = false;
    for &run in runs {
        let allocation = &txn.run(run).allocation;
        let node = txn.node(allocation.node);
        if node.holds.contains(&id) && node.room.is_overdrawn(When::Later) {
            return true;
        }
        let overdrawn = |allocation| txn.accounts().overdrawn_limits(allocation, When::Later);
        if overdrawn(allocation)
            .any(|limit| held.iter().flat_map(overdrawn).any(|own| own == limit))
        {
            return true;
        }
        is_counted |= txn.holds_counting(txn.world(), allocation).contains(&id);
    }
    is_counted && !hold_will_pass(txn, id)
}
