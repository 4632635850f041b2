//! Places a gang's members one after the other, the largest first, each where it would go alone.
//!
//! There are two kinds of second try: another domain for the task that the others gather around, and
//! the group that has failed going first.

use std::cmp::Reverse;

use super::supply::{Supply, size_of};
use super::{Arena, Budget, Finder, Search};
use crate::amounts::Amounts;
use crate::bitmap::NodeSet;
use crate::effort::NEW_SET;
use crate::ids::{CounterId, KeyId, NodeId};
use crate::ledger::{Ledger, Txn};
use crate::plan::{Attempt, Proposal};
use crate::work::{Member, Unit};
use crate::world::World;

/// How many orders of a gang's groups are tried.
const MAX_ORDERS: usize = 4;

/// The outcome of one greedy pass over a gang.
#[derive(Default)]
pub(crate) struct Pass<'u> {
    pub(crate) placed: Proposal,
    /// The first member that has found no place.
    pub(crate) unplaced: Option<&'u Member>,
    /// Whether its effort has run out, so that `unplaced` may not have been tried.
    pub(crate) is_cut_short: bool,
    anchor: Option<Anchor>,
}

/// The first member that others want to be beside.
struct Anchor {
    node: NodeId,
    /// The scopes within which they do, such as `rack`.
    scopes: Vec<KeyId>,
}

/// The first greedy pass on `nodes`, however far it gets with `most` effort.
pub(in crate::plan) fn one_pass<'u>(
    txn: &mut Txn<'_>,
    unit: &'u Unit,
    nodes: Option<&NodeSet>,
    finder: &mut impl Finder,
    most: usize,
) -> Pass<'u> {
    let groups = largest_first(txn.world(), unit);
    let anchor_nodes = txn.world().attributes().all_nodes();
    let mut budget = Budget::of_one_pass(unit);
    budget.pass_effort = most;
    let attempt = &mut Attempt::new(unit);
    let mut search = Search { unit, supply: Supply(Vec::new()), attempt, finder, budget };
    search.place_in_order(txn, &groups, Arena { nodes, groups: None }, &anchor_nodes)
}

impl<F: Finder> Search<'_, F> {
    pub(super) fn greedily(&mut self, txn: &mut Txn<'_>, arena: Arena<'_>) -> Option<Proposal> {
        let mut groups = largest_first(txn.world(), self.unit);
        for _ in 0..groups.len().min(MAX_ORDERS) {
            let mut anchor_nodes = txn.world().attributes().all_nodes();
            let mut first_unplaced = None;
            while self.budget.allows_a_pass() {
                let start = txn.world().effort().read();
                let pass = self.place_in_order(txn, &groups, arena, &anchor_nodes);
                self.budget.charge_pass(txn.world(), start);
                let Some(unplaced) = pass.unplaced else { return Some(pass.placed) };
                first_unplaced.get_or_insert(unplaced.task.group);
                let Some(anchor) = pass.anchor else { break };
                rule_out(txn.world(), &anchor, &mut anchor_nodes);
            }
            match groups.iter().position(|group| Some(group[0].task.group) == first_unplaced) {
                Some(position) if position > 0 => groups[..=position].rotate_right(1),
                _ => break,
            }
        }
        None
    }

    /// Goes round the groups while any makes progress, since one may wait for another's tag.
    fn place_in_order<'u>(
        &mut self,
        txn: &mut Txn<'_>,
        groups: &[&'u [Member]],
        arena: Arena<'_>,
        anchor_nodes: &NodeSet,
    ) -> Pass<'u> {
        let effort = txn.world().effort();
        let start = effort.read();
        let mut txn = txn.nested();
        let mut pass = Pass::default();
        let mut left = groups.to_vec();
        let wanted = wanted_counters(groups);
        self.attempt.placed_request = Amounts::default();
        loop {
            let placed_before = pass.placed.allocations.len();
            for group in &mut left {
                while let Some((member, rest)) = group.split_first()
                    && self.budget.greedy_steps > 0
                {
                    if effort.since(start) > self.budget.pass_effort {
                        pass.is_cut_short = true;
                        break;
                    }
                    self.budget.greedy_steps -= 1;
                    let mut scopes = Vec::new();
                    if pass.anchor.is_none() {
                        scopes = scopes_around(&txn, member, &wanted);
                    }
                    self.attempt.placed = pass.placed.allocations.len();
                    self.attempt.confined_to = arena.nodes_for(member).cloned();
                    effort.spend(self.attempt.confined_to.as_ref().map_or(0, |_| NEW_SET));
                    if !scopes.is_empty() {
                        let nodes =
                            self.attempt.confined_to.get_or_insert_with(|| anchor_nodes.clone());
                        nodes.intersect_with(anchor_nodes);
                    }
                    let Some(found) = self.finder.find(&mut txn, member, self.attempt) else {
                        break;
                    };
                    if !scopes.is_empty() {
                        pass.anchor = Some(Anchor { node: found.allocations[0].node, scopes });
                    }
                    self.attempt.placed_request.add_all(member.shape.request());
                    pass.placed.suppose(&mut txn, found);
                    *group = rest;
                }
            }
            left.retain(|group| !group.is_empty());
            let has_progressed = pass.placed.allocations.len() > placed_before;
            if !has_progressed || !left.iter().any(|group| group[0].shape.wants_neighbours()) {
                pass.unplaced = left.first().map(|group| &group[0]);
                return pass;
            }
        }
    }
}

fn largest_first<'u>(world: &World, unit: &'u Unit) -> Vec<&'u [Member]> {
    let mut groups = Vec::from_iter(unit.groups());
    groups.sort_by_key(|group| Reverse(size_of(world, &group[0].shape)));
    groups
}

/// Keeps the next anchor out of the smallest domain around one that has failed.
fn rule_out(world: &World, anchor: &Anchor, anchor_nodes: &mut NodeSet) {
    let domains =
        anchor.scopes.iter().filter_map(|scope| world.attributes().alike(anchor.node, *scope));
    if let Some(smallest) = domains.min_by_key(|domain| domain.nodes().count()) {
        smallest.set_in(anchor_nodes, false);
    }
    anchor_nodes.remove(anchor.node);
}

/// The counters of the tasks that members want to be beside. A skew gathers nothing.
fn wanted_counters(groups: &[&[Member]]) -> Vec<CounterId> {
    let counts = groups.iter().flat_map(|group| &group[0].shape.counts);
    let gathering = counts.filter(|count| count.wants_more && count.skew_domains.is_none());
    let mut counters = Vec::from_iter(gathering.map(|count| count.counter));
    counters.sort_unstable();
    counters.dedup();
    counters
}

/// The scopes within which members of the gang want to be beside `member`.
fn scopes_around(ledger: &Ledger, member: &Member, wanted: &[CounterId]) -> Vec<KeyId> {
    let mut counters = ledger.counters_of(member.task, &member.shape);
    counters.retain(|counter| wanted.binary_search(counter).is_ok());
    counters.iter().map(|counter| ledger.counter(*counter).scope).collect()
}
