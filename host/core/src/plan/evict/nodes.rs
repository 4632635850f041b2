//! The order in which a search visits nodes, for each kind of victim.

use std::borrow::Cow;
use std::ops::Bound;

use super::cost::{Cost, Harm};
use super::rights::Basis;
use super::search::{Choice, ENOUGH_CHOICES, Search};
use crate::bitmap::{NodeSet, NodeSets, intersection};
use crate::effort;
use crate::ids::{AccountId, NodeId};
use crate::ledger::{Column, RECLAIM_DEPTHS, Txn, When};

/// The most nodes that are taken from a reclaim index at once.
const MAX_BATCH: usize = 512;

/// How many queues above their guarantees are compared, from the first that would do.
const ENOUGH_LEAVES: usize = 4;

impl Search<'_> {
    /// The best choice on the nodes of one tier, at the present harm.
    pub(super) fn search_tier(
        &mut self,
        txn: &mut Txn<'_>,
        tier: Option<&NodeSet>,
    ) -> Option<Choice> {
        match self.harm {
            Harm::Loans(_) => self.search_loans(txn, tier),
            Harm::Guarantee => self.search_for_guarantee(txn, tier),
            Harm::Priority => self.search_by_priority(txn, tier),
        }
        self.best.take()
    }

    /// Starts on new terms or a new tier, and returns the nodes to search.
    pub(super) fn begin(&mut self, txn: &Txn<'_>, tier: Option<&NodeSet>) -> NodeSet {
        self.compared = 0;
        self.visited = NodeSet::default();
        let world = txn.world();
        world.effort().spend(effort::search(world.node_slots().len()) + effort::NEW_SET);
        let shape = self.shape();
        let mut sets = self.attempt.open_nodes(world, shape, self.rights.partition(), tier);
        sets.extend(self.probe.lent_nodes(world));
        if self.evictions_can_change_counts(txn) {
            sets.extend(shape.selected(world));
        } else {
            sets.extend(txn.passing_clauses(world, shape, When::Now));
            sets.extend(txn.passing_clauses(world, shape, When::Later));
        }
        let mut nodes = intersection(&sets);
        if self.probe.tenant().is_whole
            && let Some(owners) = txn.nodes_with_owners_work()
        {
            nodes.difference_with(owners);
        }
        world.capacities().retain_roomy(&mut nodes, shape.request());
        nodes
    }

    pub(super) fn evictions_can_change_counts(&self, txn: &Txn<'_>) -> bool {
        let partition = self.rights.partition();
        let takes_work_at_home = !matches!(self.harm, Harm::Loans(_));
        self.shape().counts.iter().map(|count| txn.counter(count.counter)).any(|counter| {
            let loans_can =
                txn.partition(partition).lends_to_gangs() || counter.counts_loans_from(partition);
            let work_at_home_can = takes_work_at_home && !counter.is_of_one_job();
            loans_can || work_at_home_can || counter.total.column(Column::Leaving) > 0
        })
    }

    /// Little is lost where few loans must go and where those are young. So this compares the nodes
    /// with the youngest loans among those that need no eviction, then one, then a few, then more.
    fn search_loans(&mut self, txn: &mut Txn<'_>, tier: Option<&NodeSet>) {
        txn.prepare_reclaim(self.rights.partition(), self.shape().request());
        let mut sets = NodeSets::new();
        sets.push(Cow::Owned(self.begin(txn, tier)));
        // With no loans there is only the room that others' victims leave over.
        let has_loans = !txn.partition(self.rights.partition()).loans.is_empty();
        for level in 0..if has_loans { RECLAIM_DEPTHS.len() } else { 1 } {
            self.compared = 0;
            self.search_reclaim_index(txn, level, &sets);
        }
    }

    fn search_reclaim_index(&mut self, txn: &mut Txn<'_>, level: usize, sets: &NodeSets<'_>) {
        let request = self.shape().request();
        let mut batch = ENOUGH_CHOICES;
        while !self.has_seen_enough() {
            let nodes = txn
                .reclaim_index(level)
                .ranked(sets, request, batch, |node| !self.visited.contains(node));
            for &node in &nodes {
                if self.has_seen_enough() {
                    return;
                }
                if self.least_cost_on(txn, node).is_none_or(|cost| self.would_prefer(cost)) {
                    self.consider(txn, node);
                } else {
                    self.visited.insert(node);
                    self.compared += 1;
                }
            }
            if nodes.len() < batch {
                return;
            }
            batch = (batch * 8).min(MAX_BATCH);
        }
    }

    /// No loans that make room on the node cost less. Most nodes that are compared lose by this alone.
    /// `None` if that is not known.
    fn least_cost_on(&self, txn: &Txn<'_>, node: NodeId) -> Option<Cost> {
        let partition = self.rights.partition();
        let are_all_alike = self.focus.is_none() && !self.rights.lending.has_ranks(partition);
        // A gang that is evicted for a limit or a count may free room here too.
        let may_gain_from_elsewhere = txn.partition(partition).lends_to_gangs()
            && (self.shape().has_counts() || !self.limit_users.is_empty());
        if self.best.is_none() || !are_all_alike || may_gain_from_elsewhere {
            return None;
        }
        let least = txn.least_loan(node)?;
        let request = self.shape().request();
        let lacking = |resource| request.get(resource) - txn.room(node).free(resource, When::Later);
        if request.iter().all(|(resource, _)| lacking(resource) <= 0) {
            return None;
        }
        let world = txn.world();
        world.effort().spend(effort::SET);
        let size = world.size_of(|resource| match request.find(resource) {
            Some(_) => lacking(resource).max(least.request.get(resource)),
            None => least.request.get(resource),
        });
        Some(Cost::of_one_run(size * least.age(world.now()).as_millis()))
    }

    fn search_for_guarantee(&mut self, txn: &mut Txn<'_>, tier: Option<&NodeSet>) {
        let rights = self.widest_rights;
        let mut next = rights.rival_leaves(txn, None).next();
        if next.is_none() {
            return;
        }
        let mut nodes = self.begin(txn, tier);
        self.retain_claimable(txn, &mut nodes);
        if nodes.is_empty() {
            return;
        }
        let mut compared_leaves = 0;
        while let Some(excess) = next
            && compared_leaves < ENOUGH_LEAVES
        {
            self.compared = 0;
            self.search_leaf(txn, excess.leaf, &nodes);
            compared_leaves += usize::from(self.best.is_some());
            next = rights.rival_leaves(txn, next).next();
        }
        self.search_remaining(txn, &nodes);
    }

    /// A queue that is over in cores and under in memory has a claim only where cores are not short.
    /// On a busy cluster that is nowhere, and this finds it out without a look at any run.
    fn retain_claimable(&self, txn: &mut Txn<'_>, nodes: &mut NodeSet) {
        let rights = self.widest_rights;
        let Basis::Home(entitlement) = rights.basis else { return };
        let beyond = entitlement.beyond_all(self.shape().request());
        if beyond.is_empty() {
            return;
        }
        txn.prepare_reclaim(rights.partition(), &beyond);
        let without_loans = txn.reclaim_index(RECLAIM_DEPTHS.len() - 1);
        without_loans.retain_roomy(nodes, &beyond);
        // The index knows nothing of reservations and limits.
        for node in nodes.clone().iter() {
            if self.rights_on(txn, node).guarantor.is_none() {
                nodes.remove(node);
            }
        }
    }

    /// Tries the nodes of a leaf's runs at home: the lowest priority first, and then the youngest.
    fn search_leaf(&mut self, txn: &mut Txn<'_>, leaf: AccountId, nodes: &NodeSet) {
        let mut after = Bound::Unbounded;
        while let Some(&listed) = txn.accounts()[leaf].runs.range((after, Bound::Unbounded)).next()
            && !self.has_seen_enough()
        {
            txn.world().effort().spend(effort::SET);
            after = Bound::Excluded(listed);
            let node = txn.run(listed.run()).allocation.node;
            if nodes.contains(node) && !self.visited.contains(node) {
                self.consider(txn, node);
            }
        }
    }

    /// Where the victims are for a limit or a `count`, the task may go on a node that has none of them.
    pub(super) fn search_remaining(&mut self, txn: &mut Txn<'_>, nodes: &NodeSet) {
        if self.best.is_some() || (!self.shape().has_counts() && self.limit_gaps.is_empty()) {
            return;
        }
        for node in nodes.iter() {
            if self.has_seen_enough() {
                return;
            }
            if !self.visited.contains(node) {
                self.consider(txn, node);
            }
        }
    }
}
