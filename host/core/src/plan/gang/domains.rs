//! The racks, zones or other domains to which a gang keeps, by its `within` or by its own counts.

use rustc_hash::FxHashMap;

use super::Census;
use crate::bitmap::NodeSet;
use crate::ids::{CounterId, JobId, KeyId, NodeId, ValueId};
use crate::ledger::{Allocation, Ledger, Txn, When};
use crate::work::{Condition, Member, Unit};
use crate::world::World;

pub(super) fn nodes_of(world: &World, key: KeyId, domains: &[ValueId]) -> NodeSet {
    let mut nodes = NodeSet::default();
    for &domain in domains {
        world.attributes().with_value(key, domain).set_in(&mut nodes, true);
    }
    nodes
}

/// The nodes on which a job runs or has room held.
fn nodes_in_use(ledger: &Ledger, job: JobId) -> impl Iterator<Item = NodeId> {
    let job = ledger.job(job);
    let held = job.holds.iter().flat_map(|hold| &*ledger.hold(*hold).allocations);
    let running = job.runs().map(|run| &ledger.run(run).allocation);
    running.chain(held).map(|allocation| allocation.node)
}

fn shared_domain(
    world: &World,
    key: KeyId,
    mut nodes: impl Iterator<Item = NodeId>,
) -> Option<ValueId> {
    let value = world.attributes().value(nodes.next()?, key)?;
    nodes.all(|node| world.attributes().value(node, key) == Some(value)).then_some(value)
}

/// For tasks that join a running gang which has a `within`: its domain under each key that it keeps to.
pub(crate) fn domains_to_join(world: &World, ledger: &Ledger, unit: &Unit) -> Option<Vec<NodeSet>> {
    let keys = &unit.members[0].shape.needs.within;
    if keys.is_empty() || nodes_in_use(ledger, unit.job()).next().is_none() {
        return None;
    }
    let domain_under = |&key| {
        let value = shared_domain(world, key, nodes_in_use(ledger, unit.job()))?;
        Some(nodes_of(world, key, &[value]))
    };
    Some(keys.iter().filter_map(domain_under).collect())
}

/// Whether a gang meets its `within` with these tasks in it too.
pub(in crate::plan) fn keeps_to_one_domain(
    world: &World,
    ledger: &Ledger,
    tasks: &[Allocation],
) -> bool {
    let keys = &tasks[0].shape.needs.within;
    let nodes = || tasks.iter().map(|it| it.node).chain(nodes_in_use(ledger, tasks[0].task.job));
    keys.is_empty() || keys.iter().any(|key| shared_domain(world, *key, nodes()).is_some())
}

/// The domains that have enough: where the least is evicted, then the least borrowed, then by the
/// tasks' `prefer`, then where an elastic gang can grow the most, and then the tightest.
pub(super) fn best_first(txn: &mut Txn<'_>, unit: &Unit, census: &Census) -> Vec<ValueId> {
    let mut domains = Vec::from_iter(census.sufficient_domains());
    if domains.len() == 1 {
        return domains;
    }
    let kind = census.largest_kind();
    let free = census.of_free_room(txn, false);
    let free_at_home = census.of_free_room(txn, true);
    let group = &txn.job(unit.job()).groups[kind.group as usize];
    let full_count = kind.count.max(group.tasks.len() as i64);
    let world = txn.world();
    domains.sort_by_cached_key(|&domain| {
        let missing = |census: &Census, count: i64| (count - census.slots_in(domain)).max(0);
        let misses = |preference| {
            !census.nodes_in(domain).any(|node| txn.passes(world, preference, node, When::Now))
        };
        (
            missing(&free, kind.count),
            missing(&free_at_home, kind.count),
            Vec::from_iter(kind.shape.prefer.iter().map(misses)),
            missing(census, full_count),
            census.slots_in(domain),
        )
    });
    domains
}

/// Groups whose counts keep them in one domain of a key: one that gathers around its own first task,
/// or around the only task of another.
pub(super) fn gathered_groups(ledger: &Ledger, unit: &Unit) -> Option<(KeyId, Vec<u32>)> {
    if !unit.groups().any(|group| group[0].shape.has_counts()) {
        return None;
    }
    let mut counted_groups = FxHashMap::<CounterId, Vec<&[Member]>>::default();
    for group in unit.groups() {
        for counter in ledger.counters_of(group[0].task, &group[0].shape) {
            counted_groups.entry(counter).or_default().push(group);
        }
    }
    for group in unit.groups() {
        for condition in group[0].shape.conditions() {
            let Condition::Count(count) = condition else { continue };
            let counter = ledger.counter(count.counter);
            if count.accepts(0)
                || count.skew_domains.is_some()
                || !counter.is_of_one_job()
                || counter.total.at(When::AtMost) > 0
            {
                continue;
            }
            let Some(&[centre]) = counted_groups.get(&count.counter).map(Vec::as_slice) else {
                continue;
            };
            let [own, centre_group] = [group, centre].map(|group| group[0].task.group);
            if own == centre_group || centre.len() == 1 {
                return Some((counter.scope, vec![own, centre_group]));
            }
        }
    }
    None
}
