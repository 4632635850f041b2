//! Turns what a planner says to wait for into watches.

use super::sleepers::{RoomTopic, Topic, Watch};
use crate::effort;
use crate::ids::{NodeId, ResourceId};
use crate::ledger::Ledger;
use crate::plan::{NoNode, Reach, Wait, Waits};
use crate::work::Condition;
use crate::world::World;

/// A shape that suits no more nodes than this watches each of them.
const FEW_NODES: usize = 8;

/// How many nodes tell which of a shape's resources is the scarcest.
const SAMPLE: usize = 16;

pub(super) fn watches_for(world: &World, ledger: &mut Ledger, waits: Waits) -> Vec<Watch> {
    let mut watches = Vec::from_iter(waits.events.into_iter().map(watch_for));
    for no_node in &waits.no_nodes {
        watch_for_a_node(world, ledger, no_node, &mut watches);
    }
    watches
}

fn watch_for(wait: Wait) -> Watch {
    match wait {
        Wait::Until(time) => Watch { topic: Topic::Alarm, level: time.as_level() },
        Wait::Limit { account, resource, units } => {
            Watch { topic: Topic::Limit(account, resource), level: units.unwrap_or(i64::MIN) }
        }
        Wait::Guarantee { account, resource, units } => {
            Watch { topic: Topic::Guarantee(account, resource), level: units }
        }
        Wait::TurnToReserve(partition, seniority) => {
            Watch { topic: Topic::TurnToReserve(partition), level: seniority.0 }
        }
        Wait::NewGrants(borrower) => Watch::any(Topic::NewGrants(borrower)),
        Wait::GrantRoom(lender) => Watch::any(Topic::GrantRoom(lender)),
        Wait::JobSlot(queue) => Watch::any(Topic::JobSlot(queue)),
        Wait::Admission(workload) => Watch::any(Topic::Admission(workload)),
        Wait::Balance(partition) => Watch::any(Topic::Balance(partition)),
        Wait::PinToEnd(partition) => Watch::any(Topic::PinEnded(partition)),
        Wait::HoldToEnd => Watch::any(Topic::HoldEnded),
        Wait::ProtectionToEnd => Watch::any(Topic::ProtectionEnded),
    }
}

fn watch_for_a_node(
    world: &World,
    ledger: &mut Ledger,
    no_node: &NoNode,
    watches: &mut Vec<Watch>,
) {
    world.effort().spend(effort::search(world.node_slots().len()));
    let capable = no_node.shape.some_capable_nodes(world, no_node.partition, SAMPLE);
    if capable.is_empty() {
        // Only a change of nodes can help, and that wakes everyone.
        return;
    }
    if let Some(time) = no_node.widens_at {
        watches.push(watch_for(Wait::Until(time)));
    }
    // A hold tries once more before its evictions are requested, so it need not watch closely.
    if no_node.reach != Reach::Elsewhere {
        for count in &no_node.shape.counts {
            if count.wants_more {
                watches.push(Watch::any(Topic::CountRose(count.counter)));
            }
            if count.gains_by_a_fall() {
                watches.push(Watch::any(Topic::CountFell(count.counter)));
            }
        }
    }
    // A task that takes any node would wake at every change of a small partition.
    let shape = &no_node.shape;
    let takes_any_node = shape.own_conditions().next().is_none() && !shape.request().is_empty();
    if capable.len() <= FEW_NODES && !takes_any_node {
        watches.extend(capable.iter().map(|node| Watch::any(Topic::Node(*node))));
    } else if shape.request().is_empty() {
        // It needs no room, but it may wait for strangers to leave.
        watches.push(Watch::any(Topic::AnyNode(no_node.partition)));
    } else {
        watches.extend(room_watch(world, ledger, no_node, &capable));
    }
}

/// Watches the narrowest clause and the scarcest resource, which let the fewest nodes through.
fn room_watch(
    world: &World,
    ledger: &mut Ledger,
    no_node: &NoNode,
    capable: &[NodeId],
) -> Option<Watch> {
    let &NoNode { ref shape, partition, reach, .. } = no_node;
    ledger.prepare_free(world, shape.request());
    let nodes_with_enough = |(resource, units): &(ResourceId, i64)| {
        capable.iter().filter(|node| ledger.free_index().room(**node, *resource) >= *units).count()
    };
    let (resource, level) = shape.request().iter().min_by_key(nodes_with_enough)?;
    let selections = shape.own_conditions().filter_map(Condition::as_selection);
    let selection = selections.min_by_key(|selection| world.selections().size(*selection));
    let usual_reach = if partition == shape.needs.home { Reach::Reclaim } else { Reach::Free };
    let is_dormant = reach == usual_reach && !shape.needs.is_in_gang;
    Some(Watch {
        topic: Topic::Room(RoomTopic { partition, is_dormant, reach, selection, resource }),
        level,
    })
}
