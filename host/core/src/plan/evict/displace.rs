//! Places a unit on loans in the place of other borrowers, and tells cheaply when that is worth a try.

use super::rights::{Basis, Rights};
use super::rivalry::{Contest, borrowed_by, weighted};
use super::search::{Choice, Search};
use super::{
    Entitlement, Evictor, Shortfall, evict_at_home, first_without_right, gang_plan_stands,
    home_source,
};
use crate::amounts::Amounts;
use crate::api::sharing::Rebalance;
use crate::api::{EvictionReason, Time};
use crate::fit::{Destination, Tiers, will_pass};
use crate::ids::{NodeId, PartitionId};
use crate::ledger::{Beaten, Ledger, Stage, Txn, When};
use crate::lending::{GrantId, Lending};
use crate::plan::gang::{Depth, Finder, Source, place_unit};
use crate::plan::lenders::Lenders;
use crate::plan::{Attempt, Proposal, Wait, Waits};
use crate::work::{Member, Shape, Unit};
use crate::world::World;

/// How many lenders are compared, from the first that would do.
const ENOUGH_LENDERS: usize = 8;

/// Whether a rank, a weight or a priority could ever let a task take a loan's place.
pub(crate) fn may_displace(world: &World, lending: &Lending, shape: &Shape) -> bool {
    let powers = lending.powers_of(shape.needs.home);
    let has_grants = !lending.grants_to(shape.needs.home).is_empty();
    let preempts = shape.needs.preempts && world.settings().preemption;
    shape.needs.may_borrow
        && (powers.outranks || powers.claiming_weight.is_some() || (has_grants && preempts))
}

/// Finds a task's place among other borrowers, or that of a gang's member by any means.
struct LoanFinder<'a> {
    evictor: Evictor<'a>,
    lenders: Lenders<'a>,
    is_gang: bool,
    evicts_at_home: bool,
    /// All that the unit requests.
    request: Amounts,
}

impl LoanFinder<'_> {
    fn displaces(&self, world: &World, shape: &Shape) -> bool {
        !self.is_gang
            || self.evictor.waiver.is_some()
            || may_displace(world, self.lenders.lending, shape)
    }
}

/// It is not known how much of a gang will be at home, so each member is judged as it comes.
fn basis_of_member(txn: &Txn<'_>, shape: &Shape) -> Basis {
    Basis::Home(Entitlement::of(txn.world(), txn, shape, shape.request()))
}

impl Finder for LoanFinder<'_> {
    fn find(
        &mut self,
        txn: &mut Txn<'_>,
        member: &Member,
        attempt: &mut Attempt,
    ) -> Option<Proposal> {
        let shape = &member.shape;
        if self.is_gang {
            let free = self.evictor.free_room.find_anywhere(txn, member, &self.lenders, attempt);
            if let Some(allocation) = free
                && will_pass(txn.world(), txn, shape, allocation.node)
            {
                return Some(allocation.into());
            }
        }
        if self.evicts_at_home {
            let basis = basis_of_member(txn, shape);
            let rights = Rights { borrows_too: true, ..self.evictor.rights(txn, shape, &basis) };
            if let Some(proposal) = evict_at_home(txn, member, rights, attempt) {
                return Some(proposal);
            }
        }
        if !self.displaces(txn.world(), shape) {
            return None;
        }
        // A gang's rights rest on all that it has yet to place.
        let mut more = self.request.clone();
        more.subtract_all(&attempt.placed_request);
        self.evictor.displace_for(txn, member, &more, self.lenders.of(shape), attempt)
    }

    fn sources(&self, txn: &Txn<'_>, shape: &Shape, waits: &mut Waits) -> Vec<Source> {
        let depth = if self.displaces(txn.world(), shape) { Depth::Loans } else { Depth::Free };
        let mut sources = self.lenders.sources(txn.world(), shape, depth, waits);
        if self.evicts_at_home {
            let basis = basis_of_member(txn, shape);
            sources.insert(0, home_source(txn, self.evictor.rights(txn, shape, &basis)));
        } else if self.is_gang {
            sources.insert(0, Source::at_home(shape, Depth::Free));
        }
        sources
    }
}

impl Evictor<'_> {
    /// Places a task by displacing loans. A gang takes free room at home and on loans, then evicts at
    /// home, and then displaces.
    pub(crate) fn on_loan(self, txn: &mut Txn<'_>, unit: &Unit) -> Result<Proposal, Waits> {
        let lenders = Lenders::of_unit(self.free_room.lending, unit);
        let Some(strangers) = lenders.apart_from_homes() else {
            return self.with_lenders(txn, unit, lenders, unit.is_gang());
        };
        // If a gang borrowed from one of its homes and evicted there too, its victims would reclaim
        // that loan at once. So one plan does only one of the two.
        self.with_lenders(txn, unit, lenders, false).or_else(|mut waits| {
            self.with_lenders(txn, unit, strangers, true).map_err(|later| {
                waits.merge(later);
                waits
            })
        })
    }

    fn with_lenders(
        self,
        txn: &mut Txn<'_>,
        unit: &Unit,
        lenders: Lenders<'_>,
        evicts_at_home: bool,
    ) -> Result<Proposal, Waits> {
        let mut finder = LoanFinder {
            evictor: self,
            lenders,
            is_gang: unit.is_gang(),
            evicts_at_home,
            request: unit.request(),
        };
        let mut attempt = Attempt::new(unit);
        let placed = place_unit(txn, unit, &mut attempt, &mut finder);
        let mut waits = attempt.waits;
        match placed {
            Some(proposal) if !unit.is_gang() => Ok(proposal),
            Some(proposal)
                if gang_plan_stands(txn, &proposal, &mut waits)
                    && self.gang_has_rights(txn, unit, &proposal, &mut waits) =>
            {
                Ok(proposal)
            }
            _ => Err(waits),
        }
    }

    /// The lender where the least is lost wins, and one where no priority must evict comes first.
    fn displace_for(
        self,
        txn: &mut Txn<'_>,
        member: &Member,
        more: &Amounts,
        grants: &[GrantId],
        attempt: &mut Attempt,
    ) -> Option<Proposal> {
        let world = txn.world();
        let lending = self.free_room.lending;
        let shape = &member.shape;
        let since = attempt.contender.since;
        let tiers = Tiers::new(world, shape, since);
        let mut choices = Vec::new();
        for &grant in grants {
            let basis = Basis::Loan { grant, more: more.clone() };
            let rights = self.rights(txn, shape, &basis);
            // Victims that are leaving already may have left room over.
            let is_worth_a_search = lending.check_terms(world, grant, shape, since).is_ok()
                && (has_rival(txn, rights, grant, more, &mut attempt.waits)
                    || txn.partition(grant.lender).leaving > 0
                    || self.waiver.is_some());
            if is_worth_a_search {
                let destination = Destination::under(lending, grant);
                choices.extend(
                    Search::new(txn, member, destination, rights, &tiers, attempt).run(txn),
                );
            }
            if choices.len() == ENOUGH_LENDERS {
                break;
            }
        }
        let harm = |choice: &Choice| {
            let by_priority = choice.victims.iter().any(|it| it.reason == EvictionReason::Priority);
            (by_priority, choice.cost.all)
        };
        choices.into_iter().min_by_key(harm).map(Proposal::from)
    }

    /// A later member can take so much that an earlier one's victim has too little left.
    fn gang_has_rights(
        self,
        txn: &mut Txn<'_>,
        unit: &Unit,
        proposal: &Proposal,
        waits: &mut Waits,
    ) -> bool {
        if self.waiver.is_some() {
            return true;
        }
        let mut txn = txn.nested();
        let allocations = proposal.allocations.iter().cloned().collect();
        let hold = txn.hold_room(allocations, &proposal.victims, unit.since, Beaten::default());
        let victims = proposal.victims.iter().map(|victim| &victim.runs[..]);
        let has_rights =
            first_without_right(&mut txn, self.free_room.lending, hold, victims).is_none();
        if !has_rights {
            waits.add(Wait::ProtectionToEnd);
        }
        has_rights
    }
}

/// Whether the lender has loans that the task might have a right to, wherever they are.
fn has_rival(
    ledger: &Ledger,
    rights: Rights<'_>,
    grant: GrantId,
    more: &Amounts,
    waits: &mut Waits,
) -> bool {
    let Rights { world, lending, shape, .. } = rights;
    let home = shape.needs.home;
    let precedence = lending.precedence(grant);
    if !precedence.spares_lower_ranks
        && lending.ranks_in_use(ledger, grant.lender)[0] < precedence.rank
    {
        return true;
    }
    for &(borrower, queue) in ledger.partition(grant.lender).lent.keys() {
        if queue == shape.needs.queue && rights.by_priority() {
            return true;
        }
        if borrower != home
            && precedence.rebalance != Rebalance::Never
            && let Some(weight) = lending.least_weight(grant.lender, precedence.rank, borrower)
        {
            let contest =
                Contest { own: (home, precedence.weight_of(home)), rival: (borrower, weight) };
            match contest.gap(world, ledger, more, &Amounts::default(), When::Settled) {
                0 => return true,
                gap => waits.add_shortfall(Shortfall { contest, gap }),
            }
        }
    }
    false
}

/// The two borrowers that have the most for their weights, with those shares.
#[derive(Default)]
pub(crate) struct Lead([(u128, Option<PartitionId>); 2]);

impl Lead {
    pub(crate) fn now(world: &World, ledger: &Ledger, lending: &Lending) -> Self {
        let mut lead = Self::default();
        for borrower in world.partition_ids() {
            let Some(weight) = lending.powers_of(borrower).defending_weight else { continue };
            let share = weighted(world, weight, borrowed_by(ledger, borrower, When::Settled));
            let entry = (share, Some(borrower));
            if entry > lead.0[0] {
                lead.0 = [entry, lead.0[0]];
            } else if entry > lead.0[1] {
                lead.0[1] = entry;
            }
        }
        lead
    }

    /// False if no loan anywhere could give way to a task whose unit would borrow at least `more`.
    pub(crate) fn leaves_a_chance(
        &self,
        world: &World,
        ledger: &Ledger,
        lending: &Lending,
        shape: &Shape,
        more: &Amounts,
    ) -> bool {
        let home = shape.needs.home;
        let powers = lending.powers_of(home);
        if powers.outranks || (shape.needs.preempts && world.settings().preemption) {
            return true;
        }
        let Some(weight) = powers.claiming_weight else { return false };
        let has = borrowed_by(ledger, home, When::AtMost);
        let after = weighted(world, weight, |resource| has(resource) + more.get(resource));
        self.0.iter().any(|&(share, rival)| rival.is_some_and(|it| it != home) && share >= after)
    }
}

/// The least that a unit must borrow if a task of `shape` does: that task, or what its home cannot
/// hold of `total`, which is all that the unit requests there.
pub(crate) fn least_to_borrow(
    world: &World,
    ledger: &Ledger,
    shape: &Shape,
    total: &Amounts,
) -> Amounts {
    if total == shape.request() {
        return total.clone();
    }
    let home = shape.needs.home;
    let account = ledger.accounts().of_partition(home).map(|id| &ledger.accounts()[id]);
    let mut least = Amounts::default();
    for (resource, units) in total.iter() {
        let used = account.map_or(0, |account| account.used(resource).at(When::Later));
        let idle = world.partition(home).capacity.get(resource) - used;
        least.add(resource, (units - idle.max(0)).max(shape.request().get(resource)));
    }
    least
}

/// Whether a node would have room for a task without the loans that it may displace, each judged by
/// itself. If not, `waits` says what could change that, besides a change on the node.
pub(crate) fn could_displace_on(
    world: &World,
    ledger: &Ledger,
    lending: &Lending,
    (shape, more, since): (&Shape, &Amounts, Time),
    node: NodeId,
    waits: &mut Waits,
) -> bool {
    let lender = world.node(node).partition;
    let books = ledger.node(node);
    let has_room = |freed: &Amounts| {
        let mut request = shape.request().iter();
        request.all(|(id, units)| books.room.free(id, When::Later) + freed.get(id) >= units)
    };
    let mut all_loans = Amounts::default();
    for run in ledger.reclaimable(node) {
        all_loans.add_all(run.allocation.request());
    }
    if !has_room(&all_loans) || !shape.selects(world, node) {
        return false;
    }
    for &grant in lending.grants_to(shape.needs.home) {
        if grant.lender != lender
            || !lending.lends(world, grant, node)
            || lending.check_terms(world, grant, shape, since).is_err()
        {
            continue;
        }
        let basis = Basis::Loan { grant, more: more.clone() };
        let rights = Rights::new(world, ledger, lending, shape, &basis);
        let mut freed = Amounts::default();
        for run in ledger.reclaimable(node) {
            debug_assert_eq!(run.stage, Stage::Staying);
            match rights.against(ledger, run, When::Settled) {
                // A task at home leaves with the loans of its gang.
                Err(denial) if run.allocation.is_loan() => denial.add_to(waits),
                _ => freed.add_all(run.allocation.request()),
            }
        }
        if has_room(&freed) {
            return true;
        }
    }
    false
}
