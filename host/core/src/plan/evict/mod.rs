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

pub(crate) use self::displace::{Lead, could_displace_on, least_to_borrow, may_displace};
use self::guarantees::Entitlement;
pub(crate) use self::reach::{Preemptor, refused_victim};
pub(crate) use self::rejudge::{first_without_right, right_of_hold};
pub(crate) use self::rights::Waiver;
use self::rights::{Basis, Rights};
pub(crate) use self::rivalry::{Rivalry, Shortfall};
use self::search::Search;
use super::gang::{Depth, Finder, Source, place_unit};
use super::{Attempt, FreeRoom, Proposal, Wait, Waits};
use crate::amounts::Amounts;
use crate::fit::{Destination, Tiers, Timing, pass_in_turn, plan_would_break_a_hold, will_pass};
use crate::ids::ShapeId;
use crate::ledger::{Ledger, Txn};
use crate::work::{Member, Shape, Unit};

/// The planner for units that evict.
#[derive(Clone, Copy)]
pub(crate) struct Evictor<'a> {
    pub(crate) free_room: FreeRoom<'a>,
    /// For `explain`: a rule to ignore, to learn whether it is all that stands in the way.
    pub(crate) waiver: Option<Waiver>,
    /// Whether a costly search for free room has just failed, which is not worth repeating.
    pub(crate) follows_a_long_search: bool,
}

impl<'a> Evictor<'a> {
    pub(crate) fn new(free_room: FreeRoom<'a>) -> Self {
        Self { free_room, waiver: None, follows_a_long_search: false }
    }

    /// Places a unit at home by evicting.
    pub(crate) fn at_home(self, txn: &mut Txn<'_>, unit: &Unit) -> Result<Proposal, Waits> {
        let world = txn.world();
        // A gang's rights rest on all that it requests, not on the part that is placed so far.
        let homes = unit.by_home();
        let mut bases = SmallVec::new();
        for group in unit.groups() {
            let shape = &group[0].shape;
            let (_, total) = homes
                .iter()
                .find(|(other, _)| other.needs.home == shape.needs.home)
                .expect("every home is listed");
            if txn.guaranteed_to_others(world, shape, total).is_some() {
                return Err(Wait::PinToEnd(shape.needs.home).into());
            }
            bases.push((shape.id, Basis::Home(Entitlement::of(world, txn, shape, total))));
        }

        let mut attempt = Attempt::new(unit);
        let mut finder = HomeFinder { evictor: self, is_gang: unit.is_gang(), bases };
        attempt.is_hopeless = self.follows_a_long_search
            && unit.groups().all(|group| finder.has_only_free_room(txn, &group[0].shape));
        let placed = place_unit(txn, unit, &mut attempt, &mut finder);
        let mut waits = attempt.waits;
        if let Some(proposal) = placed
            && (!unit.is_gang() || gang_plan_stands(txn, &proposal, &mut waits))
        {
            return Ok(proposal);
        }
        for (shape, total) in &homes {
            wait_for_guarantees(txn, shape, total, &mut waits);
            if unit.is_gang() {
                // A member that is within a guarantee may pass reservations.
                wait_for_guarantees(txn, shape, shape.request(), &mut waits);
            }
        }
        Err(waits)
    }

    fn rights(self, txn: &Txn<'a>, shape: &'a Shape, basis: &'a Basis) -> Rights<'a> {
        let rights = Rights::new(txn.world(), txn, self.free_room.lending, shape, basis);
        Rights { waiver: self.waiver, ..rights }
    }
}

/// Finds each member's place and victims at home.
struct HomeFinder<'a> {
    evictor: Evictor<'a>,
    is_gang: bool,
    bases: SmallVec<[(ShapeId, Basis); 1]>,
}

impl HomeFinder<'_> {
    fn basis_of(&self, shape: &Shape) -> &Basis {
        let (_, basis) =
            self.bases.iter().find(|(id, _)| *id == shape.id).expect("it is of the unit");
        basis
    }

    /// Whether there is nothing to evict for a shape, and no room that others' victims leave over.
    fn has_only_free_room(&self, txn: &Txn<'_>, shape: &Shape) -> bool {
        let rights = self.evictor.rights(txn, shape, self.basis_of(shape));
        let home = txn.partition(shape.needs.home);
        let own_queue = &txn.accounts()[txn.accounts().of_queue(shape.home_account)];
        let lowest = own_queue.runs.first().map(|listed| listed.priority());
        let outranks = rights.by_priority() && lowest.is_some_and(|it| it < shape.needs.priority);
        home.loans.is_empty() && home.leaving == 0 && rights.guarantor.is_none() && !outranks
    }
}

impl Finder for HomeFinder<'_> {
    fn find(
        &mut self,
        txn: &mut Txn<'_>,
        member: &Member,
        attempt: &mut Attempt,
    ) -> Option<Proposal> {
        // The members of a gang take free room where there is some.
        if self.is_gang
            && let Some(allocation) = self.evictor.free_room.find_at_home(txn, member, attempt)
            && will_pass(txn.world(), txn, &member.shape, allocation.node)
        {
            return Some(allocation.into());
        }
        let rights = self.evictor.rights(txn, &member.shape, self.basis_of(&member.shape));
        evict_at_home(txn, member, rights, attempt)
    }

    fn sources(&self, txn: &Txn<'_>, shape: &Shape, _: &mut Waits) -> Vec<Source> {
        vec![home_source(txn, self.evictor.rights(txn, shape, self.basis_of(shape)))]
    }
}

fn evict_at_home(
    txn: &mut Txn<'_>,
    member: &Member,
    rights: Rights<'_>,
    attempt: &mut Attempt,
) -> Option<Proposal> {
    let tiers = Tiers::new(txn.world(), &member.shape, attempt.contender.since);
    Search::new(txn, member, Destination::Home, rights, &tiers, attempt)
        .run(txn)
        .map(Proposal::from)
}

fn home_source(ledger: &Ledger, rights: Rights<'_>) -> Source {
    let mut depth = Depth::Loans;
    if rights.reach_beyond_loans() {
        depth = Depth::Preempt(Preemptor::of(ledger, rights.shape));
    }
    Source::at_home(rights.shape, depth)
}

fn wait_for_guarantees(ledger: &Ledger, shape: &Shape, more: &Amounts, waits: &mut Waits) {
    for account in ledger.accounts().guaranteeing(shape.home_account, shape.request()) {
        for resource in ledger.accounts()[account].beyond_guarantee(more) {
            waits.add(Wait::Guarantee { account, resource, units: more.get(resource) });
        }
    }
}

/// One member's victim may be what another member, or a held task, wanted to be beside.
fn gang_plan_stands(txn: &mut Txn<'_>, proposal: &Proposal, waits: &mut Waits) -> bool {
    let mut txn = txn.nested();
    for victim in &proposal.victims {
        txn.evict(&victim.runs);
    }
    let stands = !plan_would_break_a_hold(&mut txn, &proposal.allocations, &proposal.victims)
        && pass_in_turn(&mut txn, &proposal.allocations, Timing::AfterEvictions);
    if !stands {
        waits.add(Wait::ProtectionToEnd);
        waits.add(Wait::HoldToEnd);
    }
    stands
}
