//! The search for one task's node and victims: by loans alone if it can, then for a guarantee, then by
//! priority, lowest first.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::rights::{Preemptor, Rights};
use crate::bitmap::NodeSet;
use crate::fit::{Deficit, Probe, Tiers, limit_deficits};
use crate::ids::{CounterId, NodeId, RunId, ValueId};
use crate::ledger::{Allocation, Txn, Victim, When, youngest_first};
use crate::plan::{Attempt, Proposal, Reach, Wait};
use crate::work::{Member, Shape};

/// How many nodes are compared, from the first that would do, when none is plainly the best.
pub(super) const ENOUGH_CHOICES: usize = 16;

/// How harmful an eviction is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Harm {
    Loans,
    Guarantee,
    /// With the victim's priority.
    Priority(i32),
}

/// One way to place the task.
pub(super) struct Choice {
    pub(super) allocation: Allocation,
    pub(super) victims: Vec<Victim>,
    /// How many runs it evicts at a cost: not those that have notice already, and where work at home
    /// is evicted, not loans.
    pub(super) evictions: usize,
}

impl Choice {
    /// Lower if its youngest victim is younger; lowest if it evicts nothing anew.
    pub(super) fn youth(&self) -> u64 {
        if self.evictions == 0 { 0 } else { youth_of(&self.victims) }
    }
}

pub(super) fn youth_of<'a>(victims: impl IntoIterator<Item = &'a Victim>) -> u64 {
    youngest_first(victims.into_iter().map(|victim| victim.lead).max())
}

/// The task's limits that are in the way once the victims that are booked as leaving have left.
pub(super) fn deficits_after_evictions(txn: &Txn<'_>, probe: &Probe<'_>) -> SmallVec<[Deficit; 2]> {
    let shape = probe.shape();
    limit_deficits(
        txn.world(),
        txn,
        shape,
        shape.home_account,
        shape.request(),
        When::Later,
        probe.contender,
    )
}

pub(super) struct Search<'a> {
    pub(super) probe: Probe<'a>,
    pub(super) rights: Rights<'a>,
    pub(super) attempt: &'a mut Attempt,
    /// The most harmful eviction that is allowed so far.
    pub(super) harm: Harm,
    /// The task's limits that are in the way.
    pub(super) deficits: SmallVec<[Deficit; 2]>,
    /// Runs, on any node, whose eviction would make room under those.
    pub(super) limit_users: Vec<RunId>,
    /// Runs, on any node of a domain, that a `count` of the task would rather not see.
    pub(super) unwelcome: FxHashMap<(CounterId, ValueId), Vec<RunId>>,
    /// The nodes that have been considered at the present harm.
    pub(super) visited: NodeSet,
    /// How many of those count towards [`ENOUGH_CHOICES`].
    pub(super) compared: usize,
    pub(super) best: Option<Choice>,
}

impl<'a> Search<'a> {
    pub(super) fn new(
        txn: &Txn<'_>,
        member: &'a Member,
        rights: Rights<'a>,
        tiers: &'a Tiers,
        attempt: &'a mut Attempt,
    ) -> Self {
        let probe = Probe::new(member, attempt.contender, tiers);
        Self {
            probe,
            rights,
            attempt,
            harm: Harm::Loans,
            deficits: deficits_after_evictions(txn, &probe),
            limit_users: Vec::new(),
            unwelcome: FxHashMap::default(),
            visited: NodeSet::default(),
            compared: 0,
            best: None,
        }
    }

    pub(super) fn shape(&self) -> &'a Shape {
        self.probe.shape()
    }

    pub(super) fn run(mut self, txn: &mut Txn<'_>) -> Option<Proposal> {
        let shape = self.shape();
        let home = shape.needs.home;
        if self.rights.guarantor.is_some() {
            txn.prepare_excess();
        }
        let mut balance_could_help = self.rights.guarantor.is_some();
        if self.gather_limit_users(txn) {
            let may_preempt = self.rights.reach_beyond_loans() && self.could_clear_some_node(txn);
            if let Some(Choice { allocation, victims, .. }) =
                self.search_by_rising_harm(txn, may_preempt)
            {
                return Some(Proposal { victims, ..Proposal::from(allocation) });
            }
            balance_could_help &= may_preempt;
            let reach = if self.rights.reach_beyond_loans() {
                Reach::Preempt(Preemptor::of(txn, shape))
            } else {
                Reach::Reclaim
            };
            self.attempt.waits.add_no_node(
                txn.world(),
                &self.probe.member.shape,
                self.probe.contender.since,
                home,
                reach,
            );
        }
        for &Deficit { account, resource, .. } in &self.deficits {
            // A task that can evict under the limit may get by on less room than it requests.
            let units = if self.rights.reach_beyond_loans() {
                None
            } else {
                Some(shape.request().get(resource))
            };
            self.attempt.waits.add(Wait::Limit { account, resource, units });
        }
        if balance_could_help {
            self.attempt.waits.add(Wait::Balance(home));
        }
        None
    }

    fn could_clear_some_node(&self, txn: &Txn<'_>) -> bool {
        let shape = self.shape();
        let preemptor = Preemptor::of(txn, shape);
        let could_clear = |node| {
            shape
                .request()
                .iter()
                .all(|(resource, units)| preemptor.clearable(txn, node, resource) >= units)
        };
        shape.capable_nodes(txn.world(), Some(shape.needs.home)).iter().any(could_clear)
    }

    /// A lesser harm counts for more than locality.
    fn search_by_rising_harm(&mut self, txn: &mut Txn<'_>, may_preempt: bool) -> Option<Choice> {
        let home = txn.partition(self.shape().needs.home);
        let mut searches = SmallVec::<[fn(&mut Self, &mut Txn<'_>, Option<&NodeSet>); 3]>::new();
        if !home.loans.is_empty() || home.leaving > 0 {
            searches.push(Self::search_loans);
        }
        if may_preempt && self.rights.guarantor.is_some() {
            searches.push(Self::search_for_guarantee);
        }
        if may_preempt && self.rights.by_priority {
            searches.push(Self::search_by_priority);
        }
        for search in searches {
            txn.prepare_counts(&self.shape().counts, When::Later);
            for tier in self.probe.tiers.iter() {
                search(self, txn, tier);
                if self.best.is_some() {
                    return self.best.take();
                }
            }
        }
        None
    }

    /// Finds the fewest victims on one node, and keeps them if they are the best so far.
    pub(super) fn consider(&mut self, txn: &mut Txn<'_>, node: NodeId) {
        self.visited.insert(node);
        let candidates = self.candidates(txn, node);
        let choice = self.choose_victims(txn, node, candidates);
        if choice.is_some() || self.best.is_some() {
            self.compared += 1;
        }
        if let Some(choice) = choice
            && self.would_prefer(choice.evictions, choice.victims.len(), choice.youth())
        {
            self.best = Some(choice);
        }
    }

    /// Whether such a choice is better than the best so far.
    pub(super) fn would_prefer(&self, evictions: usize, victims: usize, youth: u64) -> bool {
        let Some(best) = &self.best else { return true };
        let by_count = (evictions, victims).cmp(&(best.evictions, best.victims.len()));
        // Work at home is visited in the order of eviction, so there the first of equals stands.
        by_count.is_lt() || (by_count.is_eq() && self.harm == Harm::Loans && youth < best.youth())
    }

    pub(super) fn has_seen_enough(&self) -> bool {
        self.compared >= ENOUGH_CHOICES
            || self.best.as_ref().is_some_and(|best| best.evictions <= 1)
    }
}
