//! Whether a victim that has notice is still needed, and by whom.

use std::collections::BTreeSet;

use super::{Wait, Waits, first_without_right, right_of_hold};
use crate::api::EvictionReason;
use crate::evictions::Evictions;
use crate::fit::hold_will_pass;
use crate::ids::{HoldId, NoticeId, RunId};
use crate::ledger::{Tenant, Txn, When};
use crate::lending::Lending;

pub(crate) enum Review {
    /// Its own hold needs it gone. What it waits for could let the victim stay.
    Keep(HoldId, Waits),
    /// Its own hold does not, but this one does and has the right to evict it.
    HandOver(HoldId, EvictionReason),
    /// It may stay. These holds have counted on its room without the right to evict it.
    Withdraw(Vec<HoldId>),
}

/// `None` if no hold claims the notice.
pub(crate) fn review_victim(
    txn: &mut Txn<'_>,
    lending: &Lending,
    evictions: &Evictions,
    notice: NoticeId,
) -> Option<Review> {
    let (owner, runs) = evictions.claimed_runs(notice)?;
    let owner_is_live = txn.holds().contains_key(&owner);
    let mut txn = txn.nested();
    txn.keep_running(runs);
    if owner_is_live && needs_gone(&mut txn, lending, owner, runs) {
        return Some(Review::Keep(owner, limits_in_the_way(&txn, lending, runs)));
    }
    let dependants = dependants(&mut txn, lending, runs);
    for &hold in &dependants {
        if let Some(reason) = right_of_hold(&mut txn, lending, hold, runs) {
            return Some(Review::HandOver(hold, reason));
        }
    }
    if owner_is_live && is_kept_for_others(&mut txn, lending, evictions, owner, runs, &dependants) {
        // The other holds may end, or lose their rights whether these runs stay or not.
        let mut waits = limits_in_the_way(&txn, lending, runs);
        waits.add(Wait::HoldToEnd);
        for &run in runs {
            waits.add(Wait::Balance(txn.run(run).allocation.partition));
        }
        return Some(Review::Keep(owner, waits));
    }
    Some(Review::Withdraw(dependants))
}

/// The limits that are overstepped while `runs` stay.
fn limits_in_the_way(txn: &Txn<'_>, lending: &Lending, runs: &[RunId]) -> Waits {
    let mut waits = Waits::default();
    for &run in runs {
        for (account, resource) in
            txn.accounts().overdrawn_limits(&txn.run(run).allocation, When::Later)
        {
            waits.add(Wait::Limit { account, resource, units: None });
        }
        for (grant, _) in lending.overdrawn_limit(txn, &txn.run(run).allocation) {
            waits.add(Wait::GrantRoom(grant.lender));
        }
    }
    waits
}

/// The holds that fail while `runs` stay, the oldest first.
fn dependants(txn: &mut Txn<'_>, lending: &Lending, runs: &[RunId]) -> Vec<HoldId> {
    let mut holds = holds_touched_by(txn, lending, runs);
    holds.retain(|hold| needs_gone(txn, lending, *hold, runs));
    holds
}

/// The holds that share a node, a count or an overdrawn limit with `runs`, the oldest first.
fn holds_touched_by(txn: &Txn<'_>, lending: &Lending, runs: &[RunId]) -> Vec<HoldId> {
    let mut holds = Vec::new();
    let mut is_over_a_limit = false;
    for &run in runs {
        let allocation = &txn.run(run).allocation;
        holds.extend(&txn.node(allocation.node).holds);
        holds.extend(txn.holds_counting(txn.world(), allocation));
        if lending.overdrawn_limit(txn, allocation).next().is_some() {
            holds.extend(&txn.partition(allocation.partition).loan_holds);
        }
        is_over_a_limit |=
            txn.accounts().overdrawn_limits(allocation, When::Later).next().is_some();
    }
    if is_over_a_limit {
        holds.extend(txn.holds().keys());
    }
    holds.sort_unstable();
    holds.dedup();
    holds
}

/// Whether `runs`, which their own hold could spare, must go because of the holds that would fall.
fn is_kept_for_others(
    txn: &mut Txn<'_>,
    lending: &Lending,
    evictions: &Evictions,
    id: HoldId,
    runs: &[RunId],
    dependants: &[HoldId],
) -> bool {
    // Such a hold would have evicted for nothing, and could plan the same again.
    if dependants.iter().any(|hold| txn.hold(*hold).has_cost_work) {
        return true;
    }
    let mut falling = neighbours_losing_right(txn, lending, evictions, id, runs);
    falling.retain(|hold| !dependants.contains(hold));
    falling.extend(dependants);
    needs_gone_without(txn, lending, evictions, id, runs, falling)
}

/// The other holds that have victims on a hold's nodes, and a right to them only if `runs` leave. A run
/// that stays counts against its queue's guarantee, and so can void the right of a hold in that queue.
fn neighbours_losing_right(
    txn: &mut Txn<'_>,
    lending: &Lending,
    evictions: &Evictions,
    id: HoldId,
    runs: &[RunId],
) -> Vec<HoldId> {
    let nodes = BTreeSet::from_iter(txn.hold(id).allocations.iter().map(|held| held.node));
    let nearby = nodes.into_iter().flat_map(|node| &txn.node(node).runs);
    let claims = nearby.filter_map(|run| evictions.claim_on(txn, *run));
    let mut holds = Vec::from_iter(claims.map(|(_, hold)| hold));
    holds.sort_unstable();
    holds.dedup();
    holds.retain(|hold| *hold != id && txn.holds().contains_key(hold));

    let has_right = |txn: &mut Txn<'_>, hold| {
        first_without_right(txn, lending, hold, evictions.victims_of(hold)).is_none()
    };
    holds.retain(|hold| !has_right(txn, *hold));
    let mut txn = txn.nested();
    txn.suppose_requested(runs);
    holds.retain(|hold| has_right(&mut txn, *hold));
    holds
}

/// Whether a hold would need `runs` gone after all, once the `falling` holds have spared their own
/// victims, or after any later wave of falls. All would then plan the same again, for ever.
fn needs_gone_without(
    txn: &mut Txn<'_>,
    lending: &Lending,
    evictions: &Evictions,
    id: HoldId,
    runs: &[RunId],
    mut falling: Vec<HoldId>,
) -> bool {
    if falling.is_empty() {
        return false;
    }
    let mut txn = txn.nested();
    let mut seen = BTreeSet::from_iter(falling.iter().copied().chain([id]));
    while !falling.is_empty() {
        let mut spared = Vec::new();
        for hold in falling {
            txn.suppose_not_held(hold);
            spared.extend(evictions.victims_of(hold).flatten());
        }
        txn.keep_running(&spared);
        // The next to fall may find other victims instead, and so keep the room that they hold.
        if needs_gone(&mut txn, lending, id, runs) {
            return true;
        }
        falling = holds_touched_by(&txn, lending, &spared);
        // One that has fallen is off the books, and cannot be judged.
        falling
            .retain(|hold| !seen.contains(hold) && needs_gone(&mut txn, lending, *hold, &spared));
        seen.extend(&falling);
    }
    false
}

/// Whether `runs`, which are booked as staying, take a node, its room, a limit's or a count from a hold.
fn needs_gone(txn: &mut Txn<'_>, lending: &Lending, id: HoldId, runs: &[RunId]) -> bool {
    let held = &txn.hold(id).allocations;
    let mut is_counted = false;
    for &run in runs {
        let allocation = &txn.run(run).allocation;
        let room = txn.room(allocation.node);
        let mut held_here = held.iter().filter(|own| own.node == allocation.node);
        let is_stranger = |own| Tenant::of(own).is_stranger_to(Tenant::of(allocation));
        if held_here
            .any(|own| room.is_overdrawn_for(own.request(), When::Later) || is_stranger(own))
        {
            return true;
        }
        let overdrawn = |allocation| txn.accounts().overdrawn_limits(allocation, When::Later);
        if overdrawn(allocation)
            .any(|limit| held.iter().flat_map(overdrawn).any(|own| own == limit))
        {
            return true;
        }
        let over_grant = |allocation| lending.overdrawn_limit(txn, allocation);
        if over_grant(allocation)
            .any(|limit| held.iter().flat_map(over_grant).any(|own| own == limit))
        {
            return true;
        }
        is_counted |= txn.holds_counting(txn.world(), allocation).contains(&id);
    }
    if !is_counted || hold_will_pass(txn, id) {
        return false;
    }
    // The hold may rather need them to stay, along with others that are leaving.
    let mut txn = txn.nested();
    txn.suppose_requested(runs);
    hold_will_pass(&mut txn, id)
}
