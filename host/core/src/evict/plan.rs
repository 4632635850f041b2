//! Chooses the node on which one task evicts: by loans alone if it can, then for a guarantee, then
//! by priority, lowest first.

use std::ops::Bound;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Victim;
use super::index::DEPTHS;
use super::rights::Claim;
use super::subset::Choice;
use crate::Scheduler;
use crate::cluster::{NodeSet, intersection};
use crate::ids::{AccountId, CounterId, NodeId, RunId, ValueId};
use crate::pending::{Reach, Topic};
use crate::place::{Bid, Deficit, Member, Seats, Unit};
use crate::tally::{Column, When};
use crate::work::{Seat, Shape, Stage};

/// How many nodes are compared, from the first that would do, when none is plainly the best.
pub(super) const ENOUGH_CHOICES: usize = 16;

/// The most harmful eviction that a search allows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Harm {
    Loans,
    Guarantee,
    Priority(i32),
}

/// Searches one tier of locality for victims of one kind.
type Strategy = fn(&mut Scheduler, &mut Search<'_>, Option<NodeSet>);

/// The search for one task's seat.
pub(super) struct Search<'a> {
    pub(super) member: &'a Member,
    pub(super) claim: Claim,
    pub(super) bid: &'a mut Bid,
    pub(super) harm: Harm,
    pub(super) deficits: Vec<Deficit>,
    /// Runs, on any node, whose eviction would make room under the task's limits.
    pub(super) limit_users: Vec<RunId>,
    /// Runs, on any node of a domain, that a `count` of the task would rather not see.
    pub(super) unwelcome: FxHashMap<(CounterId, ValueId), Vec<RunId>>,
    visited: NodeSet,
    compared: usize,
    pub(super) best: Option<Choice>,
}

impl Scheduler {
    /// Seats the unit at home by evicting. It leaves the seats and victims booked.
    pub(crate) fn plan_evictions(&mut self, unit: &Unit, bid: &mut Bid) -> Option<Seats> {
        let homes = unit.by_home();
        homes.iter().for_each(|(shape, total)| self.watch_guarantees(shape, total, bid));
        // A gang's claim rests on all that it requests, not on the part seated so far.
        let groups = unit.members.chunk_by(|a, b| a.task.group == b.task.group).map(|group| {
            let shape = &group[0].shape;
            let total = homes.iter().find(|(other, _)| other.needs.home == shape.needs.home);
            (group[0].task.group, total.map(|(_, total)| self.claim(shape, total)))
        });
        let claims: SmallVec<[_; 1]> = groups.collect();
        let seats = self.seat_unit(unit, bid, |scheduler, member, bid| {
            let claim = claims.iter().find(|(group, _)| *group == member.task.group)?.1?;
            // The members of a gang take free room where there is some.
            let free =
                (unit.members.len() > 1).then(|| scheduler.find_at_home(member, bid)).flatten();
            let lasting = free.filter(|seat| scheduler.will_pass(&seat.shape, seat.node));
            lasting.or_else(|| scheduler.plan_seat(member, claim, bid))
        })?;
        if seats.len() > 1 && !self.gang_plan_stands(&seats, &bid.victims) {
            self.unseat(&seats, bid);
            bid.watch(Topic::Protection);
            bid.watch(Topic::Holds);
            return None;
        }
        Some(seats)
    }

    /// One member's victim may be what another member, or a held task, wanted to be beside.
    fn gang_plan_stands(&mut self, seats: &[Seat], victims: &[Victim]) -> bool {
        seats.iter().for_each(|seat| self.count(seat, Column::Running, -1));
        let breaks_a_hold = self.plan_would_break_a_hold(seats, victims);
        seats.iter().for_each(|seat| self.count(seat, Column::Running, 1));
        !breaks_a_hold && self.counts_will_pass(seats, Column::Running)
    }

    fn plan_seat(&mut self, member: &Member, claim: Claim, bid: &mut Bid) -> Option<Seat> {
        let (shape, needs) = (&member.shape, &member.shape.needs);
        let deficits = self
            .limit_deficits(shape, shape.home_account, &needs.request, When::Later, bid)
            .collect();
        let (limit_users, unwelcome, visited, best) = Default::default();
        let mut search = Search {
            member,
            claim,
            bid,
            harm: Harm::Loans,
            deficits,
            limit_users,
            unwelcome,
            visited,
            compared: 0,
            best,
        };

        let mut is_hopeless = false;
        if self.gather_limit_users(&mut search) {
            let tiers = self.locality_tiers(shape, search.bid.since);
            let home = &self.partitions[needs.home];
            let mut searches: SmallVec<[Strategy; 3]> = SmallVec::new();
            searches.extend(
                (!home.loans.is_empty() || home.leaving > 0).then_some(Self::search_loans as _),
            );
            let has_claim = claim.guarantor.is_some() || claim.by_priority;
            if has_claim && self.could_clear_some_node(shape) {
                searches.extend(claim.guarantor.map(|_| Self::search_for_guarantee as _));
                searches.extend(claim.by_priority.then_some(Self::search_by_priority as _));
            } else {
                is_hopeless = true;
            }
            if !searches.is_empty() {
                self.prepare_counts(&shape.counts, When::Later);
            }
            for (run_search, tier) in
                searches.iter().flat_map(|it| tiers.iter().map(move |tier| (it, tier)))
            {
                run_search(self, &mut search, tier.clone());
                if let Some(Choice { seat, victims, .. }) = search.best {
                    victims.iter().for_each(|victim| self.stage_victim(victim, Stage::Leaving));
                    bid.victims.extend(victims);
                    return Some(seat);
                }
            }
            search.bid.found_no_node(
                shape,
                needs.home,
                if has_claim { Reach::Claim(self.claimant(shape)) } else { Reach::Reclaim },
            );
        }
        for deficit in search.deficits {
            let can_free_some = claim.by_priority || claim.guarantor.is_some();
            bid.watch(deficit.watch(if can_free_some {
                i64::MIN
            } else {
                needs.request.get(deficit.resource)
            }));
        }
        if claim.guarantor.is_some() && !is_hopeless {
            bid.watch(Topic::Balance(needs.home));
        }
        None
    }

    fn could_clear_some_node(&mut self, shape: &Shape) -> bool {
        let capable = self.capable_nodes(shape, Some(shape.needs.home));
        let claimant = self.claimant(shape);
        let could_clear = |node| {
            shape
                .needs
                .request
                .iter()
                .all(|(id, units)| self.clearable(node, id, claimant) >= units)
        };
        capable.iter().any(could_clear)
    }

    /// The nodes to search. A `count` narrows them only if no eviction could change it.
    fn nodes_to_search(
        &self,
        search: &mut Search<'_>,
        harm: Harm,
        tier: Option<NodeSet>,
    ) -> NodeSet {
        (search.harm, search.compared, search.visited) = (harm, 0, NodeSet::default());
        let shape = &search.member.shape;
        let has_gangs = self.partitions[shape.needs.home].lender.has_gangs();
        let can_change =
            shape.counts.iter().map(|count| &self.counters[count.counter]).any(|counter| {
                let has_loans = has_gangs
                    || counter.lent.get(&shape.needs.home).is_some_and(|loans| *loans > 0);
                let others = harm != Harm::Loans && !counter.is_of_one_job();
                has_loans || others || counter.total.column(Column::Leaving) > 0
            });
        let mut sets = self.open_nodes(shape.needs.home, tier, search.bid);
        if can_change {
            sets.extend(shape.fixed_tests().map(|test| self.passing(test)));
        } else {
            for when in [When::Now, When::Later] {
                sets.extend(shape.clauses.iter().map(|clause| self.passing_at(&clause.test, when)));
            }
        }
        let mut nodes = intersection(&sets);
        self.capacities.retain_roomy(&mut nodes, &shape.needs.request);
        nodes
    }

    fn search_loans(&mut self, search: &mut Search<'_>, tier: Option<NodeSet>) {
        let needs = &search.member.shape.needs;
        self.prepare_reclaim(needs.home, &needs.request);
        self.capacities.prepare(&needs.request);
        let sets = [std::borrow::Cow::Owned(self.nodes_to_search(search, Harm::Loans, tier))]
            .into_iter()
            .collect();
        let mut fewest_possible = 0;
        for (level, depth) in DEPTHS.into_iter().enumerate() {
            search.compared = 0;
            let mut batch = 1;
            'level: loop {
                let is_new = |node: NodeId| !search.visited.contains(node);
                let nodes = self.reclaim.0[level].ranked(&sets, &needs.request, batch, is_new);
                for &node in &nodes {
                    let key = self.reclaim.0[level].key(node);
                    let is_unbeatable =
                        |best: &Choice| best.evictions <= fewest_possible && best.youth() <= key;
                    if search.best.as_ref().is_some_and(is_unbeatable)
                        || search.compared == ENOUGH_CHOICES
                    {
                        break 'level;
                    }
                    self.consider(search, node);
                    if search.best.as_ref().is_some_and(is_unbeatable) {
                        break 'level;
                    }
                }
                if nodes.len() < batch {
                    break;
                }
                batch = (batch * 8).min(512);
            }
            if search.best.as_ref().is_some_and(|best| best.evictions <= depth) {
                return;
            }
            fewest_possible = depth.saturating_add(1);
        }
    }

    fn search_for_guarantee(&mut self, search: &mut Search<'_>, tier: Option<NodeSet>) {
        let (shape, claim) = (&search.member.shape, search.claim);
        let mut next = self.leaves_above_guarantee(shape, claim, None).next();
        if next.is_some() {
            let nodes = self.nodes_to_search(search, Harm::Guarantee, tier);
            while let Some(excess) = next.filter(|_| !search.has_seen_enough()) {
                self.search_leaf(search, excess.leaf, &nodes);
                next = self.leaves_above_guarantee(shape, claim, next).next();
            }
            self.search_remaining(search, &nodes);
        }
    }

    fn search_by_priority(&mut self, search: &mut Search<'_>, tier: Option<NodeSet>) {
        let shape = &search.member.shape;
        let leaf = self.accounts.of_queue(shape.home_account);
        let lowest = self.accounts[leaf].runs.first().map(|(priority, _)| *priority);
        if let Some(lowest) = lowest.filter(|lowest| *lowest < shape.needs.priority) {
            let nodes = self.nodes_to_search(search, Harm::Priority(lowest), tier);
            self.search_leaf(search, leaf, &nodes);
            self.search_remaining(search, &nodes);
        }
    }

    /// Tries the nodes of a leaf's runs, in the order in which they should be evicted.
    fn search_leaf(&mut self, search: &mut Search<'_>, leaf: AccountId, nodes: &NodeSet) {
        let mut after = Bound::Unbounded;
        while let Some(&(priority, run)) =
            self.accounts[leaf].runs.range((after, Bound::Unbounded)).next()
        {
            after = Bound::Excluded((priority, run));
            if matches!(search.harm, Harm::Priority(allowed) if allowed < priority) {
                if search.best.is_some() || priority >= search.member.shape.needs.priority {
                    return;
                }
                search.harm = Harm::Priority(priority);
                search.visited = NodeSet::default();
            }
            if search.has_seen_enough() {
                return;
            }
            let node = self.runs[run.0].seat.node;
            if nodes.contains(node) && !search.visited.contains(node) {
                self.consider(search, node);
            }
        }
    }

    /// Where the victims are for a limit or a `count`, the seat may be on a node that has none.
    fn search_remaining(&mut self, search: &mut Search<'_>, nodes: &NodeSet) {
        if search.best.is_none()
            && (search.member.shape.has_counts() || !search.deficits.is_empty())
        {
            for node in nodes.iter() {
                if search.has_seen_enough() {
                    return;
                }
                if !search.visited.contains(node) {
                    self.consider(search, node);
                }
            }
        }
    }

    fn consider(&mut self, search: &mut Search<'_>, node: NodeId) {
        search.visited.insert(node);
        let candidates = self.candidates(search, node);
        let choice = self.choose_victims(search, node, candidates);
        search.compared += usize::from(choice.is_some() || search.best.is_some());
        if let Some(choice) = choice
            && search.would_prefer(choice.evictions, choice.victims.len(), choice.youth())
        {
            search.best = Some(choice);
        }
    }
}

impl Search<'_> {
    /// Whether such a choice is better than the best so far.
    pub(super) fn would_prefer(&self, evictions: usize, victims: usize, youth: u64) -> bool {
        let of_loans = |youth| (self.harm == Harm::Loans).then_some(youth);
        self.best.as_ref().is_none_or(|best| {
            (evictions, victims, of_loans(youth))
                < (best.evictions, best.victims.len(), of_loans(best.youth()))
        })
    }

    fn has_seen_enough(&self) -> bool {
        self.compared >= ENOUGH_CHOICES
            || self.best.as_ref().is_some_and(|best| best.evictions <= 1)
    }
}
