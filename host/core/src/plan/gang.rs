//! Places all the members of a unit or none, whatever way each member's place is found.
//!
//! Packing a gang exactly is NP-hard, so this is greedy, with two kinds of second try: another
//! domain for the task that the others gather around, and the group that failed going first.

use std::cmp::Reverse;

use super::{Attempt, Proposal};
use crate::amounts::Amounts;
use crate::bitmap::NodeSet;
use crate::ids::{KeyId, NodeId};
use crate::ledger::{Ledger, Txn};
use crate::work::{Member, Unit};
use crate::world::World;

/// How many orders of a gang's groups are tried.
const MAX_ORDERS: usize = 4;

/// The outcome of one greedy pass over a gang.
#[derive(Default)]
pub(super) struct Pass<'u> {
    pub(super) placed: Proposal,
    /// The first member that has found no place.
    pub(super) unplaced: Option<&'u Member>,
    anchor: Option<Anchor>,
}

/// The first member that others want to be beside.
struct Anchor {
    node: NodeId,
    /// The scopes within which they do, such as `rack`.
    scopes: Vec<KeyId>,
}

/// `find` proposes a place for one member. It sees the members before it as running, and their victims
/// as leaving.
pub(super) fn place_unit(
    txn: &mut Txn<'_>,
    unit: &Unit,
    attempt: &mut Attempt,
    mut find: impl FnMut(&mut Txn<'_>, &Member, &mut Attempt) -> Option<Proposal>,
) -> Option<Proposal> {
    if let [member] = &unit.members[..] {
        return find(txn, member, attempt);
    }
    let mut groups = largest_first(txn.world(), unit);
    for _ in 0..groups.len().min(MAX_ORDERS) {
        let mut anchor_nodes = txn.world().attributes().all_nodes();
        let mut first_unplaced = None;
        loop {
            let pass = place_in_order(txn, &groups, &anchor_nodes, attempt, &mut find);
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

/// The first pass of [`place_unit`], however far it gets.
pub(super) fn one_pass<'u>(
    txn: &mut Txn<'_>,
    unit: &'u Unit,
    mut find: impl FnMut(&mut Txn<'_>, &Member, &mut Attempt) -> Option<Proposal>,
) -> Pass<'u> {
    let groups = largest_first(txn.world(), unit);
    let anchor_nodes = txn.world().attributes().all_nodes();
    place_in_order(txn, &groups, &anchor_nodes, &mut Attempt::new(unit), &mut find)
}

fn largest_first<'u>(world: &World, unit: &'u Unit) -> Vec<&'u [Member]> {
    let mut groups = Vec::from_iter(unit.groups());
    groups.sort_by_key(|group| {
        let request = group[0].shape.request();
        Reverse(world.largest().dominant_share(|resource| request.get(resource)))
    });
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

/// Goes round the groups while any makes progress, since one may wait for another's tag.
fn place_in_order<'u>(
    txn: &mut Txn<'_>,
    groups: &[&'u [Member]],
    anchor_nodes: &NodeSet,
    attempt: &mut Attempt,
    find: &mut impl FnMut(&mut Txn<'_>, &Member, &mut Attempt) -> Option<Proposal>,
) -> Pass<'u> {
    let mut txn = txn.nested();
    let mut pass = Pass::default();
    let mut left = groups.to_vec();
    attempt.placed_request = Amounts::default();
    loop {
        let placed_before = pass.placed.allocations.len();
        for group in &mut left {
            while let Some((member, rest)) = group.split_first() {
                let scopes = if pass.anchor.is_none() {
                    scopes_around(&txn, member, groups)
                } else {
                    Vec::new()
                };
                let is_anchor = !scopes.is_empty();
                attempt.placed = pass.placed.allocations.len();
                attempt.confined_to = is_anchor.then(|| anchor_nodes.clone());
                let Some(found) = find(&mut txn, member, attempt) else { break };
                for victim in found.victims {
                    txn.evict(&victim.runs);
                    pass.placed.victims.push(victim);
                }
                if is_anchor {
                    pass.anchor = Some(Anchor { node: found.allocations[0].node, scopes });
                }
                for allocation in found.allocations {
                    txn.suppose_running(&allocation);
                    attempt.placed_request.add_all(allocation.request());
                    pass.placed.allocations.push(allocation);
                }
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

/// The scopes within which members of the gang want to be beside `member`.
fn scopes_around(ledger: &Ledger, member: &Member, groups: &[&[Member]]) -> Vec<KeyId> {
    let mut scopes = Vec::new();
    for count in groups.iter().flat_map(|group| &group[0].shape.counts) {
        if count.wants_more
            && ledger.counters_of(member.task, &member.shape).contains(&count.counter)
        {
            scopes.push(ledger.counter(count.counter).scope);
        }
    }
    scopes
}
