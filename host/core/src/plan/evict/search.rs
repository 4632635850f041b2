//! The search for one task's node and victims in one partition: among loans if it can, the lowest rank
//! first, then for a guarantee, excess first, and then by priority.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Preemptor;
use super::cost::{Cost, Harm};
use super::priorities::Focus;
use super::rights::{Basis, Rights, Waiver};
use crate::amounts::ResourceSet;
use crate::bitmap::NodeSet;
use crate::effort::{self, MILLISECOND, Reading};
use crate::fit::{
    Destination, Probe, Tiers, limit_deficits, plan_would_break_a_hold, reserved_under_grant,
};
use crate::ids::{AccountId, CounterId, NodeId, QueueId, ResourceId, RunId, ValueId};
use crate::ledger::{Allocation, Devices, GrantPart, Ledger, Txn, Victim, When};
use crate::plan::{Attempt, Proposal, Reach, Wait};
use crate::work::{Condition, Member, Shape};

/// How many nodes are compared, from the first that would do, when none is plainly the best.
pub(super) const ENOUGH_CHOICES: usize = 16;

/// The indexes know little of what evictions do to counts, so a search for a task that has some may have
/// to try every node, and a whole zone's runs for each. It gives up after this much effort.
const MAX_EFFORT_WITH_COUNTS: usize = 20 * MILLISECOND;

/// One way to place the task.
pub(super) struct Choice {
    pub(super) allocation: Allocation,
    pub(super) victims: Vec<Victim>,
    pub(super) cost: Cost,
}

impl From<Choice> for Proposal {
    fn from(Choice { allocation, victims, .. }: Choice) -> Self {
        Self { victims, ..Self::from(allocation) }
    }
}

/// Where a task lacks room.
#[derive(Clone, Copy)]
pub(super) enum Site {
    Node(NodeId),
    /// Under the limit of a queue or a user.
    Limit(AccountId),
    /// Under the limit of a grant.
    Grant(GrantPart),
}

impl Site {
    pub(super) fn counts(self, ledger: &Ledger, allocation: &Allocation) -> bool {
        match self {
            Self::Node(node) => allocation.node == node,
            Self::Limit(account) => ledger.accounts().is_under(allocation.account, account),
            Self::Grant(grant) => allocation.grant_parts().any(|part| part == grant),
        }
    }
}

/// Something that the task lacks.
#[derive(Clone, Copy)]
pub(super) struct Gap {
    pub(super) site: Site,
    pub(super) resource: ResourceId,
    pub(super) units: i64,
}

impl Gap {
    /// How much of it a victim would free.
    pub(super) fn closed_by(&self, ledger: &Ledger, victim: &Victim) -> i64 {
        let allocations = victim.runs.iter().map(|run| &ledger.run(*run).allocation);
        let in_the_way = allocations.filter(|allocation| self.site.counts(ledger, allocation));
        in_the_way.map(|allocation| allocation.request().get(self.resource)).sum()
    }
}

pub(super) type Gaps = SmallVec<[Gap; 4]>;

pub(super) struct Search<'a> {
    pub(super) probe: Probe<'a>,
    /// The most that the task could claim on any node.
    pub(super) widest_rights: Rights<'a>,
    /// Those on the node that is being considered.
    pub(super) rights: Rights<'a>,
    pub(super) attempt: &'a mut Attempt,
    /// The lowest account that the task would be charged to.
    pub(super) account: AccountId,
    /// The limits that are in the way.
    pub(super) limit_gaps: Gaps,
    /// Runs, on any node, whose eviction would make room under those.
    pub(super) limit_users: Vec<RunId>,
    /// Runs, on any node of a domain, that a `count` of the task would rather not see.
    pub(super) unwelcome: FxHashMap<(CounterId, ValueId), Vec<RunId>>,

    /// The most harmful eviction that is allowed so far.
    pub(super) harm: Harm,
    /// Whether each victim's queues must keep their whole guarantees.
    pub(super) takes_only_excess: bool,
    /// Whether that has ruled out some set of victims.
    pub(super) has_spared_guaranteed_work: bool,
    pub(super) focus: Option<Focus>,
    /// The highest priority that may be evicted from each of some queues.
    pub(super) ceilings: Vec<(QueueId, i32)>,

    /// The nodes that have been considered under those terms.
    pub(super) visited: NodeSet,
    /// How many of those count towards [`ENOUGH_CHOICES`].
    pub(super) compared: usize,
    pub(super) best: Option<Choice>,
    start: Reading,
}

impl<'a> Search<'a> {
    pub(super) fn new(
        txn: &mut Txn<'_>,
        member: &'a Member,
        destination: Destination<'a>,
        rights: Rights<'a>,
        tiers: &'a Tiers,
        attempt: &'a mut Attempt,
    ) -> Self {
        let mut search = Self {
            probe: Probe { destination, ..attempt.probe(member, tiers) },
            widest_rights: rights,
            rights,
            attempt,
            account: txn.account_in(rights.partition(), &member.shape),
            limit_gaps: Gaps::new(),
            limit_users: Vec::new(),
            unwelcome: FxHashMap::default(),
            harm: Harm::Loans(0),
            takes_only_excess: false,
            has_spared_guaranteed_work: false,
            focus: None,
            ceilings: Vec::new(),
            visited: NodeSet::default(),
            compared: 0,
            best: None,
            start: txn.world().effort().read(),
        };
        search.limit_gaps = search.gaps_under_limits(txn);
        search
    }

    pub(super) fn shape(&self) -> &'a Shape {
        self.probe.shape()
    }

    pub(super) fn is_at_home(&self) -> bool {
        matches!(self.rights.basis, Basis::Home(_))
    }

    pub(super) fn run(mut self, txn: &mut Txn<'_>) -> Option<Choice> {
        let rights = self.widest_rights;
        let partition = rights.partition();
        if rights.guarantor.is_some() {
            txn.prepare_excess();
        }
        let mut balance_could_help = rights.guarantor.is_some();
        if self.gather_limit_users(txn) {
            let may_preempt = rights.reach_beyond_loans()
                && (!self.is_at_home()
                    || self.needs_only_lower_priorities()
                    || self.could_clear_some_node(txn));
            if let Some(choice) = self.search_by_rising_harm(txn, may_preempt) {
                return Some(choice);
            }
            balance_could_help &= may_preempt;
            self.wait_for_a_node(txn);
        }
        self.wait_for_limits();
        if balance_could_help {
            self.attempt.waits.add(Wait::Balance(partition));
        }
        None
    }

    fn wait_for_a_node(&mut self, txn: &Txn<'_>) {
        let reach = if !self.is_at_home() {
            // The backlog itself looks at the loans on each node that changes.
            Reach::Free
        } else if self.widest_rights.reach_beyond_loans() {
            Reach::Preempt(Preemptor::of(txn, self.shape()))
        } else {
            Reach::Reclaim
        };
        let Probe { member, contender, .. } = self.probe;
        let partition = self.rights.partition();
        self.attempt.waits.add_no_node(
            txn.world(),
            &member.shape,
            contender.since,
            partition,
            reach,
        );
    }

    fn wait_for_limits(&mut self) {
        // A task that can evict under a limit may get by on less room than it requests.
        let can_evict = !self.is_at_home() || self.widest_rights.reach_beyond_loans();
        for &Gap { site, resource, .. } in &self.limit_gaps {
            let units = (!can_evict).then(|| self.shape().request().get(resource));
            self.attempt.waits.add(match site {
                Site::Limit(account) => Wait::Limit { account, resource, units },
                Site::Grant(grant) => Wait::GrantRoom(grant.lender),
                Site::Node(_) => unreachable!("a node is no limit"),
            });
        }
    }

    /// The limits that are in the way once the victims that are booked as leaving have left.
    pub(super) fn gaps_under_limits(&self, txn: &Txn<'_>) -> Gaps {
        let shape = self.shape();
        let request = shape.request();
        let contender = self.probe.contender;
        let mut gaps = Gaps::new();
        for deficit in
            limit_deficits(txn.world(), txn, shape, self.account, request, When::Later, contender)
        {
            let site = Site::Limit(deficit.account);
            gaps.push(Gap { site, resource: deficit.resource, units: deficit.units });
        }
        if let Basis::Loan { grant, .. } = *self.rights.basis {
            let lending = self.rights.lending;
            let reserved = reserved_under_grant(txn.world(), txn, lending, grant, shape, contender);
            for (part, resource, left) in lending.left_under_limits(txn, grant) {
                let left = left - reserved.get(resource);
                if let Some(units) = request.find(resource).filter(|units| *units > left) {
                    gaps.push(Gap { site: Site::Grant(part), resource, units: units - left });
                }
            }
        }
        gaps
    }

    fn could_clear_some_node(&self, txn: &Txn<'_>) -> bool {
        let shape = self.shape();
        let preemptor = Preemptor::of(txn, shape);
        let could_clear = |node| {
            txn.world().effort().spend(effort::NODE);
            shape
                .request()
                .iter()
                .all(|(resource, units)| preemptor.clearable(txn, node, resource) >= units)
        };
        shape.capable_nodes(txn.world(), Some(shape.needs.home)).iter().any(could_clear)
    }

    fn search_by_rising_harm(&mut self, txn: &mut Txn<'_>, may_preempt: bool) -> Option<Choice> {
        for rank in self.ranks_to_search(txn) {
            if let Some(choice) = self.search_for(txn, Harm::Loans(rank)) {
                return Some(choice);
            }
        }
        if may_preempt && self.widest_rights.guarantor.is_some() {
            self.takes_only_excess = true;
            let mut choice = self.search_for(txn, Harm::Guarantee);
            self.takes_only_excess = false;
            if choice.is_none() && self.has_spared_guaranteed_work {
                choice = self.search_for(txn, Harm::Guarantee);
            }
            if choice.is_some() {
                return choice;
            }
        }
        if may_preempt && self.rights.by_priority() {
            return self.search_for(txn, Harm::Priority);
        }
        None
    }

    fn ranks_to_search(&self, ledger: &Ledger) -> SmallVec<[i32; 4]> {
        let rights = self.rights;
        let partition = ledger.partition(rights.partition());
        if partition.loans.is_empty() && partition.leaving == 0 {
            return SmallVec::new();
        }
        let mut ranks = rights.lending.ranks_in_use(ledger, rights.partition());
        if let Basis::Loan { grant, .. } = *rights.basis
            && !rights.waives(Waiver::Rank)
        {
            let own = rights.lending.precedence(grant).rank;
            ranks.retain(|rank| *rank <= own);
            if ranks.is_empty() {
                // There may still be room that others' victims leave over.
                ranks.push(own);
            }
        }
        ranks
    }

    /// A lesser harm counts for more than locality, and locality for more than the cost.
    fn search_for(&mut self, txn: &mut Txn<'_>, harm: Harm) -> Option<Choice> {
        self.harm = harm;
        txn.prepare_tenancy(self.probe.tenant(), self.rights.partition());
        txn.prepare_counts(&self.shape().counts, When::Later);
        for tier in self.probe.tiers.iter() {
            if let Some(choice) = self.search_tier(txn, tier) {
                return Some(self.spare_higher_priorities(txn, tier, choice));
            }
        }
        None
    }

    /// Finds the cheapest victims on one node, and keeps them if they are the best so far.
    pub(super) fn consider(&mut self, txn: &mut Txn<'_>, node: NodeId) {
        self.visited.insert(node);
        if self.could_pass_counts(txn, node)
            && !self.is_out_of_effort()
            && self.could_spare_holds(txn, node)
        {
            txn.world().effort().spend(effort::NODE);
            if self.widest_rights.guarantor.is_some() && !matches!(self.harm, Harm::Loans(_)) {
                self.rights = self.rights_on(txn, node);
            }
            let candidates = self.candidates(txn, node);
            if let Some(choice) = self.choose_victims(txn, node, &candidates) {
                self.best = Some(choice);
            }
        }
        if self.best.is_some() {
            self.compared += 1;
        }
    }

    /// False if the node fails a `count` that no eviction can help with.
    fn could_pass_counts(&self, txn: &Txn<'_>, node: NodeId) -> bool {
        self.shape().conditions().all(|condition| match condition {
            Condition::Count(count) if !count.gains_by_a_fall() => {
                txn.passes(txn.world(), condition, node, When::Later)
            }
            _ => true,
        })
    }

    /// False if the task would fail a held task's `count` on the node, whatever its victims.
    fn could_spare_holds(&mut self, txn: &mut Txn<'_>, node: NodeId) -> bool {
        let allocation = Allocation::at_home(self.probe.member, node, Devices::new());
        let breaks_a_hold = plan_would_break_a_hold(txn, &[allocation], &[]);
        if breaks_a_hold {
            self.attempt.waits.add(Wait::HoldToEnd);
        }
        !breaks_a_hold
    }

    pub(super) fn is_out_of_effort(&self) -> bool {
        self.shape().has_counts()
            && self.rights.world.effort().since(self.start) > MAX_EFFORT_WITH_COUNTS
    }

    pub(super) fn rights_on(&self, txn: &Txn<'_>, node: NodeId) -> Rights<'a> {
        txn.world().effort().spend(effort::SET);
        self.widest_rights.when_short_of(txn, self.shortage_on(txn, node))
    }

    /// What the task would lack on a node at home, or under a limit, even with the node's loans gone.
    fn shortage_on(&self, txn: &Txn<'_>, id: NodeId) -> ResourceSet {
        let node = txn.node(id);
        let reserved = self.probe.reserved_on(txn.world(), txn, id);
        let mut short = ResourceSet::from_iter(self.limit_gaps.iter().map(|gap| gap.resource));
        for (resource, units) in self.shape().request().iter() {
            let wanted = units.saturating_add(reserved.amounts.get(resource));
            let has_room = match node.lent.get(resource).at(When::Settled) {
                0 => node.room.holds(resource, wanted, When::Later),
                lent => node.room.free(resource, When::Later) + lent >= wanted,
            };
            if !has_room {
                short.insert(resource);
            }
        }
        short
    }

    /// Whether a choice of this cost would be better than the best so far. Of equals, the first stands.
    pub(super) fn would_prefer(&self, cost: Cost) -> bool {
        self.best.as_ref().is_none_or(|best| cost < best.cost)
    }

    pub(super) fn has_seen_enough(&self) -> bool {
        self.compared >= ENOUGH_CHOICES
            || self.best.as_ref().is_some_and(|best| best.cost.is_free())
            || self.is_out_of_effort()
    }
}
