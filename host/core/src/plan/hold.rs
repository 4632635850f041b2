//! Whether a unit for which room is held can start, and whether its plan still stands.

use super::{FreeRoom, Proposal, Reach, Wait, Waits};
use crate::fit::{Contender, Probe, Start, Tiers, hold_will_pass};
use crate::ids::HoldId;
use crate::ledger::{Allocation, Ledger, Txn, When};
use crate::work::Unit;
use crate::world::World;

/// Where a held unit can start now: in the room that is held for it, or else anywhere at home.
pub(crate) fn start_hold(
    free_room: FreeRoom<'_>,
    txn: &mut Txn<'_>,
    id: HoldId,
    unit: &Unit,
) -> Result<Proposal, Waits> {
    let allocations = txn.hold(id).allocations.clone();
    let mut txn = txn.nested();
    txn.release(id);
    let Err(mut waits) = check_held_room(&mut txn, unit, &allocations) else {
        return Ok(Proposal {
            allocations: allocations.iter().cloned().collect(),
            victims: Vec::new(),
        });
    };
    match free_room.at_home(&mut txn, unit) {
        Ok(proposal) => return Ok(proposal),
        Err(elsewhere) => waits.merge(elsewhere),
    }
    for no_node in &mut waits.no_nodes {
        no_node.reach = Reach::Elsewhere;
    }
    Err(waits)
}

/// The tasks have their devices already, and no reservation binds them there.
fn check_held_room(
    txn: &mut Txn<'_>,
    unit: &Unit,
    allocations: &[Allocation],
) -> Result<(), Waits> {
    let mut txn = txn.nested();
    for allocation in allocations {
        let suits = suits(txn.world(), &txn, unit, allocation, Start::Now);
        txn.suppose_running(allocation);
        let mut waits = Waits::default();
        for (account, resource) in txn.accounts().overdrawn_limits(allocation, When::Throughout) {
            waits.add(Wait::Limit { account, resource, units: None });
        }
        if !suits
            || !waits.events.is_empty()
            || txn.room(allocation.node).is_overdrawn(When::Throughout)
        {
            return Err(waits);
        }
    }
    Ok(())
}

/// Whether a held unit can still start once the evictions under way are done.
pub(crate) fn hold_stands(txn: &mut Txn<'_>, id: HoldId, unit: &Unit) -> bool {
    let will_have_room = |allocation: &Allocation| {
        !txn.room(allocation.node).is_overdrawn(When::Later)
            && txn.accounts().overdrawn_limits(allocation, When::Later).next().is_none()
            && suits(txn.world(), txn, unit, allocation, Start::Held)
    };
    txn.hold(id).allocations.iter().all(will_have_room) && hold_will_pass(txn, id)
}

fn suits(
    world: &World,
    ledger: &Ledger,
    unit: &Unit,
    allocation: &Allocation,
    start: Start<'_>,
) -> bool {
    let member = allocation.member();
    let tiers = Tiers::new(world, &member.shape, unit.since);
    let probe = Probe { start, ..Probe::new(&member, Contender::of(unit), &tiers) };
    probe.suits(world, ledger, allocation.node)
}
