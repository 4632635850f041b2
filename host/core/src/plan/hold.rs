//! Whether a unit for which room is held can start, and whether its plan still stands.

use super::gang::keeps_to_one_domain;
use super::{FreeRoom, Proposal, Reach, Review, Wait, Waits, review_victim};
use crate::evictions::Evictions;
use crate::fit::{Contender, Probe, Start, Tiers, Timing, hold_will_pass, pass_in_turn};
use crate::ids::HoldId;
use crate::ledger::{Allocation, Ledger, Tenant, Txn, When};
use crate::lending::{GrantId, Lending};
use crate::work::Unit;
use crate::world::World;

/// Where a held unit can start now.
pub(crate) fn start_hold(
    free_room: FreeRoom<'_>,
    txn: &mut Txn<'_>,
    evictions: &Evictions,
    id: HoldId,
    unit: &Unit,
) -> Result<Proposal, Waits> {
    let proposal = find_room(free_room, txn, id, unit)?;
    if evictions.claims_of(id).is_empty()
        || !would_rob_another(txn, free_room.lending, evictions, id, &proposal)
    {
        return Ok(proposal);
    }
    Err(Wait::HoldToEnd.into())
}

/// The free room of `proposal` may be what another hold has evicted for. Starting there leaves that hold
/// to wait for this one's victims, or to fall if it has no right to them. Only a younger hold that has cost
/// nothing may be treated so.
fn would_rob_another(
    txn: &mut Txn<'_>,
    lending: &Lending,
    evictions: &Evictions,
    id: HoldId,
    proposal: &Proposal,
) -> bool {
    let mut txn = txn.nested();
    txn.release(id);
    for &notice in evictions.claims_of(id) {
        let mut started = txn.nested();
        for allocation in &proposal.allocations {
            started.suppose_running(allocation);
        }
        let review = review_victim(&mut started, lending, evictions, notice);
        drop(started);
        let losers = match review {
            Some(Review::Withdraw(dependants)) => dependants,
            // An heir loses nothing if it has counted on this victim all along.
            Some(Review::HandOver(heir, _))
                if !is_heir(review_victim(&mut txn, lending, evictions, notice), heir) =>
            {
                vec![heir]
            }
            _ => continue,
        };
        if losers.iter().any(|other| *other < id || txn.hold(*other).has_cost_work) {
            return true;
        }
    }
    false
}

fn is_heir(review: Option<Review>, hold: HoldId) -> bool {
    matches!(review, Some(Review::HandOver(heir, _)) if heir == hold)
}

/// In the room that is held for the unit, or else anywhere at home. One that displaces borrowers takes
/// any loan too.
fn find_room(
    free_room: FreeRoom<'_>,
    txn: &mut Txn<'_>,
    id: HoldId,
    unit: &Unit,
) -> Result<Proposal, Waits> {
    let allocations = txn.hold(id).allocations.clone();
    let has_loans = txn.hold(id).has_loans();
    let mut txn = txn.nested();
    txn.release(id);
    let mut waits = match take_held_room(&mut txn, free_room.lending, unit, &allocations) {
        Ok(proposal) => return Ok(proposal),
        Err(waits) => waits,
    };
    match free_room.at_home(&mut txn, unit) {
        Ok(proposal) => return Ok(proposal),
        Err(elsewhere) => waits.merge(elsewhere),
    }
    if has_loans {
        match free_room.on_loan(&mut txn, unit) {
            Ok(proposal) => return Ok(proposal),
            Err(elsewhere) => waits.merge(elsewhere),
        }
    }
    for no_node in &mut waits.no_nodes {
        no_node.reach = Reach::Elsewhere;
    }
    Err(waits)
}

/// The tasks have their devices already, and no reservation binds them there.
fn take_held_room(
    txn: &mut Txn<'_>,
    lending: &Lending,
    unit: &Unit,
    allocations: &[Allocation],
) -> Result<Proposal, Waits> {
    let world = txn.world();
    if !keeps_to_one_domain(world, txn, allocations) || !pass_in_turn(txn, allocations, Timing::Now)
    {
        return Err(Waits::default());
    }
    let mut txn = txn.nested();
    let mut proposal = Proposal::default();
    for allocation in allocations {
        let mut allocation = allocation.clone();
        if let Some(grant) = GrantId::of(&allocation) {
            let shape = &allocation.shape;
            let checked =
                lending.check_grant(world, &txn, grant, shape, unit.since, When::Throughout);
            if checked.is_err()
                || !shape.needs.may_borrow
                || !lending.lends(world, grant, allocation.node)
            {
                return Err(Wait::GrantRoom(grant.lender).into());
            }
            // A new plan may have changed the grace.
            allocation.loan = Some(lending.loan_under(grant));
        }
        let suits = suits(world, &txn, unit, &allocation)
            && !meets_strangers(&txn, &allocation, When::Throughout);
        txn.suppose_running(&allocation);
        let mut waits = Waits::default();
        for (account, resource) in txn.accounts().overdrawn_limits(&allocation, When::Throughout) {
            waits.add(Wait::Limit { account, resource, units: None });
        }
        if !suits
            || !waits.events.is_empty()
            || txn.room(allocation.node).is_overdrawn(When::Throughout)
        {
            return Err(waits);
        }
        proposal.allocations.push(allocation);
    }
    Ok(proposal)
}

/// Whether a held unit can still start once the evictions under way are done.
pub(crate) fn hold_stands(txn: &mut Txn<'_>, lending: &Lending, id: HoldId, unit: &Unit) -> bool {
    let world = txn.world();
    let will_have_room = |allocation: &Allocation| {
        lending.still_allows(world, allocation, unit.since)
            && !meets_strangers(txn, allocation, When::Later)
            && !txn.room(allocation.node).is_overdrawn_for(allocation.request(), When::Later)
            && txn.accounts().overdrawn_limits(allocation, When::Later).next().is_none()
            && lending.overdrawn_limit(txn, allocation).next().is_none()
            && suits(world, txn, unit, allocation)
    };
    let allocations = &txn.hold(id).allocations;
    allocations.iter().all(will_have_room)
        && keeps_to_one_domain(world, txn, allocations)
        && hold_will_pass(txn, id)
}

fn meets_strangers(txn: &Txn<'_>, allocation: &Allocation, when: When) -> bool {
    txn.count_strangers(txn.world(), allocation.node, Tenant::of(allocation), when) > 0
}

/// It leaves the task's counts out.
fn suits(world: &World, ledger: &Ledger, unit: &Unit, allocation: &Allocation) -> bool {
    let member = allocation.member();
    let tiers = Tiers::new(world, &member.shape, unit.since);
    let probe = Probe { start: Start::Held, ..Probe::new(&member, Contender::of(unit), &tiers) };
    probe.suits(world, ledger, allocation.node)
}
