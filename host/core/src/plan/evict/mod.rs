//! One eviction planner for loans, guarantees and priority.
//!
//! It places a whole unit in the future that the ledger's `Leaving` and `Held` columns describe. The
//! scheduler turns its proposal into a hold, which keeps the room, and a notice for each victim.

mod candidates;
mod nodes;
mod rights;
mod search;
mod subsets;
mod victims;

use smallvec::SmallVec;

use self::rights::Rights;
pub(crate) use self::rights::{Preemptor, refused_victim, right_of_hold};
use self::search::Search;
use super::gang::place_unit;
use super::{Attempt, FreeRoom, Proposal, Wait, Waits};
use crate::fit::{Tiers, plan_would_break_a_hold, will_pass, will_pass_in_turn};
use crate::ledger::Txn;
use crate::work::Unit;

/// Places a unit at home by evicting.
pub(crate) fn by_eviction(
    free_room: FreeRoom<'_>,
    txn: &mut Txn<'_>,
    unit: &Unit,
) -> Result<Proposal, Waits> {
    // A gang's rights rest on all that it requests, not on the part that is placed so far.
    let homes = unit.by_home();
    let mut rights_by_group = SmallVec::<[(u32, Rights); 1]>::new();
    for group in unit.groups() {
        let shape = &group[0].shape;
        let (_, total) = homes
            .iter()
            .find(|(other, _)| other.needs.home == shape.needs.home)
            .expect("every home is listed");
        rights_by_group.push((group[0].task.group, Rights::of(txn.world(), txn, shape, total)));
    }

    let mut attempt = Attempt::new(unit);
    let placed = place_unit(txn, unit, &mut attempt, |txn, member, attempt| {
        // The members of a gang take free room where there is some.
        if unit.is_gang()
            && let Some(allocation) = free_room.find_at_home(txn, member, attempt)
            && will_pass(txn.world(), txn, &member.shape, allocation.node)
        {
            return Some(allocation.into());
        }
        let &(_, rights) = rights_by_group.iter().find(|(group, _)| *group == member.task.group)?;
        let tiers = Tiers::new(txn.world(), &member.shape, unit.since);
        Search::new(txn, member, rights, &tiers, attempt).run(txn)
    });
    let mut waits = attempt.waits;
    if let Some(proposal) = placed {
        if !unit.is_gang() || gang_plan_stands(txn, &proposal) {
            return Ok(proposal);
        }
        waits.add(Wait::ProtectionToEnd);
        waits.add(Wait::HoldToEnd);
    }
    for (shape, total) in &homes {
        for account in txn.accounts().guaranteeing(shape.home_account, shape.request()) {
            if let Some(resource) = txn.accounts()[account].beyond_guarantee(total) {
                waits.add(Wait::Guarantee { account, resource, units: total.get(resource) });
            }
        }
    }
    Err(waits)
}

/// One member's victim may be what another member, or a held task, wanted to be beside.
fn gang_plan_stands(txn: &mut Txn<'_>, proposal: &Proposal) -> bool {
    let mut txn = txn.nested();
    for victim in &proposal.victims {
        txn.evict(&victim.runs);
    }
    !plan_would_break_a_hold(&mut txn, &proposal.allocations, &proposal.victims)
        && will_pass_in_turn(&mut txn, &proposal.allocations)
}
