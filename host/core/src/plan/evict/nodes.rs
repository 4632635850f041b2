//! The order in which a search visits nodes, for each kind of victim.

use std::borrow::Cow;
use std::ops::Bound;

use super::search::{ENOUGH_CHOICES, Harm, Search};
use crate::bitmap::{NodeSet, NodeSets, intersection};
use crate::ids::AccountId;
use crate::ledger::{Column, RECLAIM_DEPTHS, Txn, When};

/// The most nodes that are taken from a reclaim index at once.
const MAX_BATCH: usize = 512;

impl Search<'_> {
    /// Starts on a new harm or tier, and returns the nodes to search.
    fn begin(&mut self, txn: &Txn<'_>, harm: Harm, tier: Option<&NodeSet>) -> NodeSet {
        self.harm = harm;
        self.compared = 0;
        self.visited = NodeSet::default();
        let world = txn.world();
        let shape = self.shape();
        let mut sets = self.attempt.open_nodes(world, shape.needs.home, tier);
        if self.evictions_can_change_counts(txn) {
            sets.extend(shape.selected(world));
        } else {
            sets.extend(txn.passing_clauses(world, shape, When::Now));
            sets.extend(txn.passing_clauses(world, shape, When::Later));
        }
        let mut nodes = intersection(&sets);
        world.capacities().retain_roomy(&mut nodes, shape.request());
        nodes
    }

    fn evictions_can_change_counts(&self, txn: &Txn<'_>) -> bool {
        let home = self.shape().needs.home;
        self.shape().counts.iter().map(|count| txn.counter(count.counter)).any(|counter| {
            let loans_can = txn.partition(home).lends_to_gangs() || counter.counts_loans_from(home);
            let work_at_home_can = self.harm != Harm::Loans && !counter.is_of_one_job();
            loans_can || work_at_home_can || counter.total.column(Column::Leaving) > 0
        })
    }

    /// Visits first the nodes on which the fewest loans would have to go, and of those, the one with
    /// the youngest loan.
    pub(super) fn search_loans(&mut self, txn: &mut Txn<'_>, tier: Option<&NodeSet>) {
        let needs = &self.shape().needs;
        txn.prepare_reclaim(needs.home, &needs.request);
        let mut sets = NodeSets::new();
        sets.push(Cow::Owned(self.begin(txn, Harm::Loans, tier)));
        let mut fewest_possible = 0;
        for (level, depth) in RECLAIM_DEPTHS.into_iter().enumerate() {
            self.search_reclaim_index(txn, level, &sets, fewest_possible);
            if self.best.as_ref().is_some_and(|best| best.evictions <= depth) {
                return;
            }
            fewest_possible = depth.saturating_add(1);
        }
    }

    /// No node that is left needs fewer evictions than `fewest_possible`.
    fn search_reclaim_index(
        &mut self,
        txn: &mut Txn<'_>,
        level: usize,
        sets: &NodeSets<'_>,
        fewest_possible: usize,
    ) {
        let request = self.shape().request();
        self.compared = 0;
        // The first node is usually the best, so the batches start small.
        let mut batch = 1;
        loop {
            let nodes = txn
                .reclaim_index(level)
                .ranked(sets, request, batch, |node| !self.visited.contains(node));
            for &node in &nodes {
                let youth = txn.reclaim_index(level).key(node);
                if self.is_unbeatable(fewest_possible, youth) || self.compared == ENOUGH_CHOICES {
                    return;
                }
                self.consider(txn, node);
                if self.is_unbeatable(fewest_possible, youth) {
                    return;
                }
            }
            if nodes.len() < batch {
                return;
            }
            batch = (batch * 8).min(MAX_BATCH);
        }
    }

    fn is_unbeatable(&self, fewest_possible: usize, youngest_possible: u64) -> bool {
        self.best.as_ref().is_some_and(|best| {
            best.evictions <= fewest_possible && best.youth() <= youngest_possible
        })
    }

    pub(super) fn search_for_guarantee(&mut self, txn: &mut Txn<'_>, tier: Option<&NodeSet>) {
        let mut next = self.rights.rival_leaves(txn.world(), txn, None).next();
        if next.is_none() {
            return;
        }
        let nodes = self.begin(txn, Harm::Guarantee, tier);
        while let Some(excess) = next
            && !self.has_seen_enough()
        {
            self.search_leaf(txn, excess.leaf, &nodes);
            next = self.rights.rival_leaves(txn.world(), txn, next).next();
        }
        self.search_remaining(txn, &nodes);
    }

    pub(super) fn search_by_priority(&mut self, txn: &mut Txn<'_>, tier: Option<&NodeSet>) {
        let leaf = txn.accounts().of_queue(self.shape().home_account);
        if let Some(lowest) = txn.accounts()[leaf].runs.first().map(|listed| listed.priority())
            && lowest < self.shape().needs.priority
        {
            let nodes = self.begin(txn, Harm::Priority(lowest), tier);
            self.search_leaf(txn, leaf, &nodes);
            self.search_remaining(txn, &nodes);
        }
    }

    /// Tries the nodes of a leaf's runs, in the order in which those should be evicted.
    fn search_leaf(&mut self, txn: &mut Txn<'_>, leaf: AccountId, nodes: &NodeSet) {
        let mut after = Bound::Unbounded;
        while let Some(&listed) = txn.accounts()[leaf].runs.range((after, Bound::Unbounded)).next()
        {
            after = Bound::Excluded(listed);
            let priority = listed.priority();
            if let Harm::Priority(allowed) = self.harm
                && allowed < priority
            {
                if self.best.is_some() || priority >= self.shape().needs.priority {
                    return;
                }
                self.harm = Harm::Priority(priority);
                self.visited = NodeSet::default();
            }
            if self.has_seen_enough() {
                return;
            }
            let node = txn.run(listed.run()).allocation.node;
            if nodes.contains(node) && !self.visited.contains(node) {
                self.consider(txn, node);
            }
        }
    }

    /// Where the victims are for a limit or a `count`, the task may go on a node that has none of them.
    fn search_remaining(&mut self, txn: &mut Txn<'_>, nodes: &NodeSet) {
        if self.best.is_some() || (!self.shape().has_counts() && self.deficits.is_empty()) {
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
