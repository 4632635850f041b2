//! Which reservations bind a task, and what they hide from it.
//!
//! A reservation never binds the holder of an older one, so reservations cannot deadlock.

use super::Contender;
use crate::amounts::Amounts;
use crate::ids::{AccountId, NodeId, ResourceId};
use crate::ledger::{Devices, Ledger, Reservation};
use crate::work::Shape;
use crate::world::World;

/// What a task must leave free on a node.
#[derive(Default)]
pub(crate) struct Reserved {
    /// Without GPUs.
    pub(crate) amounts: Amounts,
    pub(crate) devices: Devices,
}

/// For a node at the task's home.
pub(crate) fn reserved_on(
    world: &World,
    ledger: &Ledger,
    node: NodeId,
    shape: &Shape,
    contender: Contender,
) -> Reserved {
    let mut reserved = Reserved::default();
    for room in &ledger.node(node).reserved {
        let reservation = ledger.reserver(room.class);
        // Where a task at least as large fits, the reserver fits too, and the line decides.
        let is_no_smaller =
            !reservation.is_for_gang && shape.request().covers(reservation.shape.request());
        if !is_no_smaller && binds(world, ledger, reservation, shape, contender) {
            reserved.amounts.add_all(&room.amounts);
            reserved.devices.extend_from_slice(&room.devices);
        }
    }
    reserved
}

/// What a task must leave free under a limit at its home.
pub(super) fn reserved_under(
    world: &World,
    ledger: &Ledger,
    account: AccountId,
    resource: ResourceId,
    shape: &Shape,
    contender: Contender,
) -> i64 {
    let mut units = 0_i64;
    for (class, amounts) in &ledger.accounts()[account].reserved {
        if binds(world, ledger, ledger.reserver(*class), shape, contender) {
            units = units.saturating_add(amounts.get(resource));
        }
    }
    units
}

fn binds(
    world: &World,
    ledger: &Ledger,
    reservation: &Reservation,
    shape: &Shape,
    contender: Contender,
) -> bool {
    if reservation.seniority >= contender.seniority {
        return false;
    }
    let reserver = &reservation.shape.needs;
    let task = &shape.needs;
    let is_starving = reservation.starves_at <= world.now();
    if reserver.queue == task.queue {
        let stands_behind =
            task.priority < reserver.priority || contender.job >= reservation.task.job;
        return task.priority <= reserver.priority && (is_starving || stands_behind);
    }
    let is_within_guarantee =
        || ledger.accounts().has_guaranteed_room(shape.home_account, &task.request);
    is_starving && (reservation.is_within_guarantee || !is_within_guarantee())
}
