//! What to reserve for a unit that smaller ones keep overtaking.
//!
//! What older reservations have taken cannot be reserved again, so a long backlog queues for its turn.

use std::collections::BTreeMap;
use std::time::Duration;

use super::drain::{DrainedNodes, lasting_deficit, place_if_drained};
use super::{Wait, Waits};
use crate::amounts::Amounts;
use crate::api::Time;
use crate::fit::{Contender, is_under_limits_alone, limit_deficits};
use crate::ids::{AccountId, ClassId, Seniority};
use crate::ledger::{Ledger, Txn, When};
use crate::work::Unit;
use crate::world::World;

/// The least time before a reservation takes in further nodes.
const MIN_PATIENCE: Duration = Duration::from_secs(60);

/// Whether the unit would fit if its home were empty and nothing were reserved.
pub(crate) fn could_ever_run(txn: &mut Txn<'_>, class: ClassId, unit: &Unit) -> bool {
    let unbound = Unit { seniority: Seniority::FIRST, ..unit.clone() };
    place_if_drained(txn, class, &unbound, unit.since).is_some()
}

/// False if the class's reservation could not start `unit` however long it waited.
pub(crate) fn is_worth_keeping(
    world: &World,
    ledger: &Ledger,
    class: ClassId,
    unit: &Unit,
) -> bool {
    let nodes = &ledger.reserver(class).nodes;
    let shape = &unit.members[0].shape;
    let passes =
        |node| shape.conditions().all(|condition| ledger.passes(world, condition, node, When::Now));
    is_under_limits_alone(ledger, unit)
        && (nodes.is_empty() || unit.is_gang() || nodes.iter().copied().any(passes))
}

/// How a unit stands with the limits of its queues, from the best case to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LimitsVerdict {
    Clear,
    InTheWay,
    /// Older reservations leave too little under one.
    Taken,
}

pub(crate) struct RoomUnderLimits {
    pub(crate) verdict: LimitsVerdict,
    /// What to reserve under each limit, up to the first that is in the way.
    pub(crate) wanted: BTreeMap<AccountId, Amounts>,
    pub(crate) waits: Waits,
}

pub(crate) fn room_under_limits(world: &World, ledger: &Ledger, unit: &Unit) -> RoomUnderLimits {
    let mut room = RoomUnderLimits {
        verdict: LimitsVerdict::Clear,
        wanted: BTreeMap::new(),
        waits: Waits::default(),
    };
    for (shape, total) in unit.by_home() {
        let deficits = limit_deficits(
            world,
            ledger,
            shape,
            shape.home_account,
            &total,
            When::Throughout,
            Contender::of(unit),
        );
        if let Some(deficit) = deficits.first() {
            room.verdict = room.verdict.max(LimitsVerdict::InTheWay);
            let units = Some(total.get(deficit.resource));
            room.waits.add(Wait::Limit {
                account: deficit.account,
                resource: deficit.resource,
                units,
            });
        }
        if ledger.guaranteed_to_others(world, shape, &total).is_some() {
            room.verdict = room.verdict.max(LimitsVerdict::InTheWay);
            room.waits.add(Wait::PinToEnd(shape.needs.home));
            continue;
        }
        for account in ledger.accounts().chain(shape.home_account) {
            if ledger.accounts()[account].limit.is_empty() {
                continue;
            }
            if ledger.account_has_unreserved(account, &total, unit.seniority) {
                room.wanted.insert(account, total.clone());
            } else {
                room.verdict = LimitsVerdict::Taken;
            }
            if deficits.first().is_some_and(|deficit| deficit.account == account) {
                break;
            }
        }
    }
    room
}

/// The outcome of a reservation's look for nodes.
pub(crate) struct Look {
    pub(crate) nodes: DrainedNodes,
    /// When to look again.
    pub(crate) widens_at: Time,
}

/// A first set of nodes, or a further one. A further one must have had all the tasks in the way
/// replaced since the last look, or one hopeless task would idle every node.
pub(crate) fn nodes_to_reserve(txn: &mut Txn<'_>, class: ClassId, unit: &Unit) -> Look {
    let now = txn.world().now();
    let reservation = txn.reserver(class);
    let is_first = reservation.nodes.is_empty();
    let lasting_since = if is_first { unit.since } else { reservation.looked_at };
    let Some(mut nodes) = place_if_drained(txn, class, unit, lasting_since) else {
        return Look { nodes: DrainedNodes::new(), widens_at: now };
    };
    if !is_first
        && nodes
            .iter()
            .any(|(node, wanted)| lasting_deficit(txn, *node, &wanted.running(), lasting_since) > 0)
    {
        nodes.clear();
    }
    Look { nodes, widens_at: now + (now - unit.since).max(MIN_PATIENCE) }
}
