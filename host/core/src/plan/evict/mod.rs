//! One eviction planner for owners, guarantees, priorities and borrowers.
//!
//! It places a whole unit in the future that the ledger's `Leaving` and `Held` columns describe. The
//! scheduler turns its proposal into a hold, which keeps the room, and a notice for each victim.

mod candidates;
mod cost;
mod displace;
mod guarantees;
mod loan_rights;
mod nodes;
mod priorities;
mod reach;
mod rejudge;
mod rights;
mod rivalry;
mod search;
mod subsets;
mod victims;

use smallvec::SmallVec;

pub(crate) use self::displace::{Lead, could_displace_on, least_to_borrow};
use self::guarantees::Entitlement;
pub(crate) use self::reach::{Preemptor, refused_victim};
pub(crate) use self::rejudge::{first_without_right, right_of_hold};
pub(crate) use self::rights::Waiver;
use self::rights::{Basis, Rights};
pub(crate) use self::rivalry::{Rivalry, Shortfall};
use self::search::Search;
use super::gang::place_unit;
use super::{Attempt, FreeRoom, Proposal, Wait, Waits};
use crate::fit::{Destination, Tiers, plan_would_break_a_hold, will_pass, will_pass_in_turn};
use crate::ledger::Txn;
use crate::work::Unit;

/// The planner for units that evict.
#[derive(Clone, Copy)]
pub(crate) struct Evictor<'a> {
    pub(crate) free_room: FreeRoom<'a>,
    /// For `explain`: a rule to ignore, to learn whether it is all that stands in the way.
    pub(crate) waiver: Option<Waiver>,
}

impl<'a> Evictor<'a> {
    pub(crate) fn new(free_room: FreeRoom<'a>) -> Self {
        Self { free_room, waiver: None }
    }

    /// Places a unit at home by evicting.
    pub(crate) fn at_home(self, txn: &mut Txn<'_>, unit: &Unit) -> Result<Proposal, Waits> {
        let world = txn.world();
        // A gang's rights rest on all that it requests, not on the part that is placed so far.
        let homes = unit.by_home();
        let mut bases = SmallVec::<[(u32, Basis); 1]>::new();
        for group in unit.groups() {
            let shape = &group[0].shape;
            let (_, total) = homes
                .iter()
                .find(|(other, _)| other.needs.home == shape.needs.home)
                .expect("every home is listed");
            if txn.guaranteed_to_others(world, shape, total).is_some() {
                return Err(Wait::PinToEnd(shape.needs.home).into());
            }
            let entitlement = Entitlement::of(world, txn, shape, total);
            bases.push((group[0].task.group, Basis::Home(entitlement)));
        }

        let mut attempt = Attempt::new(unit);
        let placed = place_unit(txn, unit, &mut attempt, |txn, member, attempt| {
            // The members of a gang take free room where there is some.
            if unit.is_gang()
                && let Some(allocation) = self.free_room.find_at_home(txn, member, attempt)
                && will_pass(world, txn, &member.shape, allocation.node)
            {
                return Some(allocation.into());
            }
            let (_, basis) = bases.iter().find(|(group, _)| *group == member.task.group)?;
            let rights = Rights::new(world, txn, self.free_room.lending, &member.shape, basis);
            let rights = Rights { waiver: self.waiver, ..rights };
            let tiers = Tiers::new(world, &member.shape, unit.since);
            let search = Search::new(txn, member, Destination::Home, rights, &tiers, attempt);
            search.run(txn).map(Proposal::from)
        });
        let mut waits = attempt.waits;
        if let Some(proposal) = placed
            && (!unit.is_gang() || gang_plan_stands(txn, &proposal, &mut waits))
        {
            return Ok(proposal);
        }
        for (shape, total) in &homes {
            for account in txn.accounts().guaranteeing(shape.home_account, shape.request()) {
                for resource in txn.accounts()[account].beyond_guarantee(total) {
                    waits.add(Wait::Guarantee { account, resource, units: total.get(resource) });
                }
            }
        }
        Err(waits)
    }
}

/// One member's victim may be what another member, or a held task, wanted to be beside.
fn gang_plan_stands(txn: &mut Txn<'_>, proposal: &Proposal, waits: &mut Waits) -> bool {
    let mut txn = txn.nested();
    for victim in &proposal.victims {
        txn.evict(&victim.runs);
    }
    let stands = !plan_would_break_a_hold(&mut txn, &proposal.allocations, &proposal.victims)
        && will_pass_in_turn(&mut txn, &proposal.allocations);
    if !stands {
        waits.add(Wait::ProtectionToEnd);
        waits.add(Wait::HoldToEnd);
    }
    stands
}
