//! What is particular to a waiting gang: that it is too large, the domain that it comes nearest to
//! fitting in, and who is in its way.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::EFFORT_PER_SEARCH;
use super::wording::list_jobs;
use crate::amounts::Amounts;
use crate::bitmap::NodeSet;
use crate::effort;
use crate::ids::{KeyId, NodeId, ValueId};
use crate::ledger::{Ledger, When};
use crate::plan::domains_to_join;
use crate::work::{Member, Shape, Unit};
use crate::world::World;

/// How many tasks of a shape so much room holds.
fn slots(shape: &Shape, room: &Amounts) -> i64 {
    let each = shape.request().iter().map(|(resource, units)| room.get(resource).max(0) / units);
    each.fold(u32::MAX.into(), i64::min)
}

/// The nodes, up or down, that could hold a task if they were empty, and if it borrows, were lent.
fn possible_nodes(world: &World, shape: &Shape) -> NodeSet {
    let is_open =
        |node: &NodeId| shape.needs.may_borrow || world.node(*node).partition == shape.needs.home;
    shape.capable_nodes(world, None).iter().filter(is_open).collect()
}

/// The sum of some figure over the nodes of each domain of `key`, or without one over all.
fn by_domain(
    world: &World,
    nodes: &NodeSet,
    key: Option<KeyId>,
    figure: impl Fn(NodeId) -> i64,
) -> BTreeMap<ValueId, i64> {
    let mut sums = BTreeMap::<ValueId, i64>::new();
    for node in nodes.iter() {
        if let Some(domain) =
            key.map_or(Some(ValueId(0)), |key| world.attributes().value(node, key))
        {
            *sums.entry(domain).or_default() += figure(node);
        }
    }
    sums
}

/// Says so if the gang would not fit even on empty nodes. A task that fits on no node is reported as such.
pub(super) fn too_large(world: &World, unit: &Unit) -> Option<String> {
    let keys = &unit.members[0].shape.needs.within;
    if keys.is_empty() {
        return too_large_for(world, unit, None);
    }
    let for_each_key: Option<Vec<_>> =
        keys.iter().map(|key| too_large_for(world, unit, Some(*key))).collect();
    for_each_key?.pop()
}

fn too_large_for(world: &World, unit: &Unit, key: Option<KeyId>) -> Option<String> {
    let place = match key.map(|key| world.attributes().key_name(key)) {
        Some(name) => format!("the largest {name}"),
        None if unit.members[0].shape.needs.may_borrow => "the cluster".to_owned(),
        None => "its home".to_owned(),
    };
    let most = |nodes: &NodeSet, figure: &dyn Fn(&Amounts) -> i64| {
        by_domain(world, nodes, key, |node| figure(&world.node(node).capacity)).into_values().max()
    };
    let mut all_nodes = NodeSet::default();
    let mut too_many = None;
    let start = world.effort().read();
    for group in unit.groups() {
        let shape = &group[0].shape;
        if world.effort().since(start) > EFFORT_PER_SEARCH {
            return None;
        }
        world.effort().spend(effort::SET * world.node_slots().len());
        let nodes = possible_nodes(world, shape);
        if nodes.is_empty() {
            return None;
        }
        let Some(fitting) = most(&nodes, &|capacity| slots(shape, capacity)) else {
            let name = world.attributes().key_name(key?);
            return Some(format!(
                "no node that could hold its tasks has the attribute `{name}` of its `within`"
            ));
        };
        if fitting < group.len() as i64 {
            too_many = Some(format!(
                "even if it were empty, {place} would hold only {fitting} of {} like tasks of the gang",
                group.len()
            ));
        }
        all_nodes.union_with(&nodes);
    }
    for (resource, units) in unit.request().iter() {
        let has = most(&all_nodes, &|capacity| capacity.get(resource))?;
        if has < units {
            let [needs, has] =
                [units, has].map(|units| world.resources().describe(resource, units));
            return Some(format!("the gang needs {needs}, and {place} has only {has} for it"));
        }
    }
    too_many
}

/// For a unit with a `within`: where its gang runs, or else the domain of its last key that has free
/// room for the most members.
pub(super) fn nearest_domain(world: &World, ledger: &Ledger, unit: &Unit) -> Option<NodeSet> {
    let mut nodes = NodeSet::default();
    if let Some(domains) = domains_to_join(world, ledger, unit) {
        for domain in &domains {
            nodes.union_with(domain);
        }
        return Some(nodes);
    }
    let shape = &unit.groups().max_by_key(|group| group.len())?[0].shape;
    let key = *shape.needs.within.last()?;
    let possible = possible_nodes(world, shape);
    let sum = |figure: &dyn Fn(NodeId) -> i64| by_domain(world, &possible, Some(key), figure);
    let free = sum(&|node| slots(shape, &ledger.room(node).all_free(When::Throughout)));
    let if_empty = sum(&|node| slots(shape, &world.node(node).capacity));
    let is_large_enough = |domain| if_empty[domain] >= unit.members.len() as i64;
    if let Some(best) =
        free.keys().min_by_key(|domain| Reverse((is_large_enough(*domain), free[*domain])))
    {
        world.attributes().with_value(key, *best).set_in(&mut nodes, true);
    }
    Some(nodes)
}

/// Names what runs on the node at home that comes nearest to holding a member, guests first.
pub(super) fn in_the_way(
    world: &World,
    ledger: &Ledger,
    member: &Member,
    domain: Option<&NodeSet>,
) -> Option<String> {
    let request = member.shape.request();
    let mut nodes = member.shape.capable_nodes(world, Some(member.shape.needs.home));
    if let Some(domain) = domain {
        nodes.intersect_with(domain);
    }
    let is_short =
        |node, resource| !ledger.room(node).holds(resource, request.get(resource), When::Now);
    let blockers = |node: NodeId| {
        let runs = ledger.node(node).runs.iter().map(|run| &ledger.run(*run).allocation);
        runs.filter(move |other| {
            other.task.job != member.task.job
                && other.request().iter().any(|(id, _)| is_short(node, id))
        })
    };
    let taken = |node: &NodeId| {
        request.dominant_share(|id| blockers(*node).map(|it| it.request().get(id)).sum())
    };
    let node = nodes.iter().filter(|node| blockers(*node).next().is_some()).min_by_key(taken)?;

    let mut blockers = Vec::from_iter(blockers(node));
    blockers.sort_by_key(|other| (!other.is_loan(), other.task.job));
    let guest = if blockers[0].is_loan() { "the guest " } else { "" };
    let jobs = list_jobs(ledger, blockers.iter().map(|other| other.task.job));
    Some(format!("in its way on {}: {guest}{jobs}", world.node_name(node)))
}
