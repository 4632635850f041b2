//! What to reserve for a unit that smaller ones keep overtaking: room at home, or if it could never
//! start there, on loans too.
//!
//! What older reservations have taken cannot be reserved again, so a long backlog queues for its turn.

use std::collections::BTreeMap;
use std::time::Duration;

use super::drain::{Drained, one_more_node, place_if_drained};
use super::lenders::Lenders;
use super::{Wait, Waits};
use crate::amounts::{Amounts, ONE};
use crate::api::Time;
use crate::fit::{Contender, limit_deficits};
use crate::ids::{ClassId, NodeId, PartitionId};
use crate::ledger::{Allocation, Drain, Ledger, Limit, ReservedShare, Txn, WantedRoom, When};
use crate::lending::{GrantId, Lending};
use crate::work::Unit;
use crate::world::World;

/// The least time between two looks for nodes that only the clock has asked for.
const MIN_PAUSE: Duration = Duration::from_secs(60);

/// Room that none of so many classes in line can reserve is offered no further.
pub(crate) const MAX_OFFERS: usize = 64;

/// Tasks that need most of a node have one reserved for each overdue job, up to this many for a class.
pub(crate) const MAX_NODES_FOR_A_CLASS: usize = 16;

/// And up to one of so many nodes of their home.
const NODES_PER_RESERVED: usize = 8;

/// What a reservation is to have from now.
#[derive(Default)]
pub(crate) struct Wish {
    pub(crate) keeps_its_nodes: bool,
    /// What a look for nodes has found, if there was one.
    pub(crate) new_nodes: Option<BTreeMap<NodeId, WantedRoom>>,
    pub(crate) shares: BTreeMap<Limit, ReservedShare>,
    /// What could let it reserve more.
    pub(crate) waits: Waits,
}

/// For a class that has a reservation, has just failed to start `unit`, and has so many overdue `jobs`.
pub(crate) fn plan_reservation(
    txn: &mut Txn<'_>,
    lending: &Lending,
    class: ClassId,
    unit: &Unit,
    jobs: usize,
) -> Wish {
    let lenders = Lenders::of_unit(lending, unit);
    let drain = txn.drain_for(class);
    let mut reserver = Reserver { class, unit, jobs, lenders, drain, wish: Wish::default() };
    reserver.plan(txn);
    reserver.wish
}

struct Reserver<'a> {
    class: ClassId,
    unit: &'a Unit,
    jobs: usize,
    lenders: Lenders<'a>,
    drain: Drain,
    wish: Wish,
}

impl Reserver<'_> {
    fn plan(&mut self, txn: &mut Txn<'_>) {
        for (shape, total) in self.unit.by_home() {
            if txn.guaranteed_to_others(txn.world(), shape, &total).is_some() {
                self.wish.waits.add(Wait::PinToEnd(shape.needs.home));
                return;
            }
        }
        let has_nodes = self.has_useful_nodes(txn);
        let borrows = txn.reserver(self.class).borrows();
        if borrows && has_nodes {
            let shares = txn.shares_of(self.class).map(|(limit, it)| (limit, it.amounts.clone()));
            self.wish.keeps_its_nodes = true;
            self.share_with_loans(txn, shares.collect());
            return;
        }

        // Nodes would stand idle for a unit that its own limit keeps out, so that comes first.
        let is_over_a_limit = self.share_at_home(txn);
        if is_over_a_limit && !borrows && !txn.reserver(self.class).limits.is_empty() {
            return;
        }
        if has_nodes && !is_over_a_limit {
            self.wish.keeps_its_nodes = true;
            self.widen(txn);
            self.add_nodes_for_other_jobs(txn);
            return;
        }
        match place_if_drained(txn, self.unit, self.drain, None) {
            Ok(_) if is_over_a_limit => {}
            Ok(drained) => {
                self.take_nodes(txn, drained);
                self.add_nodes_for_other_jobs(txn);
            }
            Err(waits) => {
                self.wish.shares.clear();
                let homes = self.unit.by_home().into_iter().map(|(shape, _)| shape.needs.home);
                self.await_turn(txn, waits, homes.collect());
                if txn.may_have_more_reservers_than(MAX_OFFERS) {
                    self.look_again_later(txn.world());
                }
                self.look_on_lenders(txn);
            }
        }
    }

    /// False if the nodes that it has could not start the unit however long it waited.
    fn has_useful_nodes(&self, txn: &Txn<'_>) -> bool {
        let world = txn.world();
        let reservation = txn.reserver(self.class);
        let still_allows = |(limit, share): (Limit, &ReservedShare)| match limit {
            Limit::Grants(lender) => self.usable_grants(world).any(|grant| grant.lender == lender),
            Limit::Account(id) => {
                let mut limits = txn.accounts()[id].limit.iter();
                limits.all(|(resource, units)| share.amounts.get(resource) <= units)
            }
        };
        let shape = &self.unit.members[0].shape;
        let is_lent = |node| {
            let lender = world.node(node).partition;
            let lends = |grant: GrantId| {
                grant.lender == lender && self.lenders.lending.lends(world, grant, node)
            };
            lender == shape.needs.home || self.usable_grants(world).any(lends)
        };
        let passes = |node: &NodeId| {
            self.unit.is_gang()
                || (is_lent(*node)
                    && shape.conditions().all(|it| txn.passes(world, it, *node, When::Now)))
        };
        txn.shares_of(self.class).all(still_allows) && reservation.nodes.iter().any(passes)
    }

    /// Those of all its groups, some perhaps twice.
    fn usable_grants(&self, world: &World) -> impl Iterator<Item = GrantId> {
        self.unit.groups().flat_map(move |group| self.lenders.usable(world, &group[0].shape))
    }

    fn usable_lenders(&self, txn: &Txn<'_>) -> Vec<PartitionId> {
        let mut lenders = Vec::from_iter(self.usable_grants(txn.world()).map(|grant| grant.lender));
        lenders.sort_unstable();
        lenders.dedup();
        lenders
    }

    /// Reserves under each limit at home up to the first that is in the way. Returns whether one is.
    fn share_at_home(&mut self, txn: &Txn<'_>) -> bool {
        let contender = Contender::of(self.unit);
        let mut is_over_a_limit = false;
        for (shape, total) in self.unit.by_home() {
            let account = shape.home_account;
            let deficits = limit_deficits(
                txn.world(),
                txn,
                shape,
                account,
                &total,
                When::Throughout,
                contender,
            );
            for account in
                txn.accounts().chain(account).filter(|id| !txn.accounts()[*id].limit.is_empty())
            {
                let deficit = deficits.iter().find(|deficit| deficit.account == account);
                let share = ReservedShare {
                    class: self.class,
                    amounts: total.clone(),
                    is_loan: false,
                    is_short: deficit.is_some(),
                };
                self.wish.shares.insert(Limit::Account(account), share);
                if let Some(deficit) = deficit {
                    let units = Some(total.get(deficit.resource));
                    self.wish.waits.add(Wait::Limit { account, resource: deficit.resource, units });
                    is_over_a_limit = true;
                    break;
                }
            }
        }
        is_over_a_limit
    }

    /// Reserves these amounts for a unit that would borrow.
    fn share_with_loans(&mut self, txn: &Txn<'_>, wanted: BTreeMap<Limit, Amounts>) {
        let is_home =
            |partition| self.unit.groups().any(|it| Some(it[0].shape.needs.home) == partition);
        for (limit, amounts) in wanted {
            let (is_loan, is_short) = match limit {
                Limit::Account(id) => {
                    let account = &txn.accounts()[id];
                    let is_short = account.limit.iter().any(|(resource, limit)| {
                        account.used(resource).at(When::Throughout) + amounts.get(resource) > limit
                    });
                    (!is_home(account.partition()), is_short)
                }
                Limit::Grants(lender) => (true, !self.some_grant_has_room(txn, lender, &amounts)),
            };
            self.wish
                .shares
                .insert(limit, ReservedShare { class: self.class, amounts, is_loan, is_short });
        }
    }

    fn some_grant_has_room(&self, txn: &Txn<'_>, lender: PartitionId, amounts: &Amounts) -> bool {
        self.usable_grants(txn.world()).any(|grant| {
            let mut left = self.lenders.lending.left_under_limits(txn, grant);
            grant.lender == lender && left.all(|(_, resource, left)| amounts.get(resource) <= left)
        })
    }

    fn look_on_lenders(&mut self, txn: &mut Txn<'_>) {
        let lenders = self.usable_lenders(txn);
        let has_turn_at_home = |txn| {
            place_if_drained(txn, self.unit, self.drain.ignoring_reservations(), None).is_ok()
        };
        let may_borrow = self.unit.groups().any(|group| group[0].shape.needs.may_borrow);
        if !may_borrow || (!lenders.is_empty() && has_turn_at_home(txn)) {
            return;
        }
        for group in self.unit.groups() {
            self.lenders.await_more(txn.world(), &group[0].shape, &mut self.wish.waits);
        }
        if lenders.is_empty() {
            return;
        }
        // Reserved room on a lender serves nobody meanwhile, whereas that at home can be lent. So a
        // unit that only lasting runs keep from its home tries less and less often.
        let next_try = txn.reserver(self.class).lapsed_on_loans_at.map(|it| self.look_after(it));
        if let Some(time) = next_try.filter(|time| txn.world().now() < *time)
            && place_if_drained(txn, self.unit, Drain::COMPLETE, None).is_ok()
        {
            self.wish.waits.add(Wait::Until(time));
            return;
        }
        match place_if_drained(txn, self.unit, self.drain, Some(&self.lenders)) {
            Ok(drained) => {
                self.wish.waits = Waits::default();
                self.share_with_loans(txn, totals_under_limits(txn, &drained.allocations));
                self.wish.new_nodes = Some(drained.nodes);
            }
            Err(waits) => {
                for &lender in lenders.iter().filter(|lender| !txn.has_lent(**lender)) {
                    self.wish.waits.add(Wait::GrantRoom(lender));
                }
                self.await_turn(txn, waits, lenders);
            }
        }
    }

    fn take_nodes(&mut self, txn: &Txn<'_>, drained: Drained) {
        self.wish.new_nodes = Some(drained.nodes);
        if self.has_a_choice_of_nodes(txn.world()) {
            self.look_again_later(txn.world());
        }
    }

    /// The first nodes may be held up by tasks that never end, so each time the wait doubles it looks
    /// for a further set. That must have had all the tasks in the way replaced since the last look, or
    /// one hopeless task would idle every node.
    fn widen(&mut self, txn: &mut Txn<'_>) {
        if !self.has_a_choice_of_nodes(txn.world()) {
            return;
        }
        let looked_at = txn.reserver(self.class).looked_at;
        let due = self.look_after(looked_at);
        if due > txn.world().now() {
            self.wish.waits.add(Wait::Until(due));
            return;
        }
        let mut further = Drained::default();
        if !txn.has_known_start(self.class) {
            let drain = self.drain.renewed_after(looked_at);
            further = place_if_drained(txn, self.unit, drain, None).unwrap_or_default();
        }
        self.take_nodes(txn, further);
    }

    fn has_a_choice_of_nodes(&self, world: &World) -> bool {
        self.unit.groups().any(|group| world.partition(group[0].shape.needs.home).nodes.len() > 1)
    }

    /// One node at a time would serve a long line of large tasks far more slowly than small ones.
    fn add_nodes_for_other_jobs(&mut self, txn: &mut Txn<'_>) {
        let world = txn.world();
        let needs = &self.unit.members[0].shape.needs;
        let is_large = world.largest().dominant_share(|id| needs.request.get(id)) > ONE / 2;
        let Some(nodes) = self.wish.new_nodes.as_mut().filter(|_| is_large && !self.unit.is_gang())
        else {
            return;
        };
        let wanted = self.jobs.min(world.partition(needs.home).nodes.len() / NODES_PER_RESERVED);
        let kept = if self.wish.keeps_its_nodes { txn.reserver(self.class).nodes.len() } else { 0 };
        while kept + nodes.len() < wanted
            && let Some(mut further) = one_more_node(txn, self.unit, self.drain, nodes)
        {
            nodes.append(&mut further);
        }
    }

    fn look_again_later(&mut self, world: &World) {
        self.wish.waits.add(Wait::Until(self.look_after(world.now())));
    }

    /// When the wait will be twice as long as it was at `time`.
    fn look_after(&self, time: Time) -> Time {
        time + (time - self.unit.since).max(MIN_PAUSE)
    }

    /// For a look in `partitions` that has failed.
    fn await_turn(&mut self, txn: &Txn<'_>, of_look: Waits, partitions: Vec<PartitionId>) {
        let world = txn.world();
        let waits = &mut self.wish.waits;
        if of_look.shortages.is_empty() {
            for partition in partitions {
                let mut groups = self.unit.groups();
                if groups.any(|it| !it[0].shape.some_capable_nodes(world, partition, 1).is_empty())
                {
                    waits.add(Wait::TurnToReserve(partition, self.unit.seniority));
                }
            }
        }
        waits.merge(of_look);
    }
}

/// What allocations request under each account that has a limit, and from each lender.
fn totals_under_limits(ledger: &Ledger, allocations: &[Allocation]) -> BTreeMap<Limit, Amounts> {
    let mut totals = BTreeMap::<Limit, Amounts>::new();
    for allocation in allocations {
        let accounts = ledger.accounts().chain(allocation.account);
        let limited = accounts.filter(|id| !ledger.accounts()[*id].limit.is_empty());
        let grants = allocation.loan.map(|_| Limit::Grants(allocation.partition));
        for limit in limited.map(Limit::Account).chain(grants) {
            totals.entry(limit).or_default().add_all(allocation.request());
        }
    }
    totals
}
