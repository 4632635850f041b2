//! Which reservations bind a task, and what they hide from it.
//!
//! A reservation never binds the holder of an older one, so reservations cannot deadlock. One at home
//! binds only the partition's own work, since a loan can be reclaimed, and one on a lender only loans.

use super::Contender;
use crate::amounts::Amounts;
use crate::api::Time;
use crate::ids::{AccountId, NodeId, ResourceId};
use crate::ledger::{Devices, Ledger, Limit, Reservation, ReservedRoom, Tenant};
use crate::lending::{GrantId, Lending};
use crate::work::Shape;
use crate::world::World;

/// What a task must leave free on a node.
#[derive(Default)]
pub(crate) struct Reserved {
    /// Without GPUs, unless the whole node is reserved.
    pub(crate) amounts: Amounts,
    pub(crate) devices: Devices,
}

/// `loan_rank` is set if the task would be a loan there.
pub(crate) fn binding_rooms<'a>(
    world: &'a World,
    ledger: &'a Ledger,
    node: NodeId,
    shape: &'a Shape,
    contender: Contender,
    loan_rank: Option<i32>,
    tenant: Tenant<'a>,
) -> impl Iterator<Item = &'a ReservedRoom> {
    ledger.node(node).reserved.iter().filter(move |room| {
        let reservation = ledger.reserver(room.class);
        // Where a task at least as large fits, the reserver fits too, and the line decides.
        let is_no_smaller =
            !reservation.is_for_gang && shape.request().covers(reservation.shape.request());
        room.loan_rank.is_some() == loan_rank.is_some()
            && room.loan_rank >= loan_rank
            && (!is_no_smaller || would_shut_out(ledger, tenant, room))
            && binds(world, ledger, reservation, shape, contender, loan_rank.is_some())
    })
}

/// Whether a tenant would keep the reserver off the node, however little of it it took.
fn would_shut_out(ledger: &Ledger, tenant: Tenant<'_>, room: &ReservedRoom) -> bool {
    tenant.is_stranger_to(Tenant::new(&ledger.reserver(room.class).shape, room.is_whole))
}

pub(crate) fn reserved_on(
    world: &World,
    ledger: &Ledger,
    node: NodeId,
    shape: &Shape,
    contender: Contender,
    loan_rank: Option<i32>,
    tenant: Tenant<'_>,
) -> Reserved {
    let mut reserved = Reserved::default();
    for room in binding_rooms(world, ledger, node, shape, contender, loan_rank, tenant) {
        if would_shut_out(ledger, tenant, room) {
            return Reserved { amounts: ledger.room(node).capacity().clone(), ..reserved };
        }
        reserved.amounts.add_all(&room.amounts);
        reserved.devices.extend_from_slice(&room.devices);
    }
    reserved
}

/// What a task must leave free under the limit of an account.
pub(super) fn reserved_under(
    world: &World,
    ledger: &Ledger,
    account: AccountId,
    resource: ResourceId,
    shape: &Shape,
    contender: Contender,
) -> i64 {
    let account = &ledger.accounts()[account];
    let is_loan = account.partition() != Some(shape.needs.home);
    let mut units = 0_i64;
    for share in account.reserved.iter().filter(|share| share.is_loan == is_loan) {
        if binds(world, ledger, ledger.reserver(share.class), shape, contender, is_loan) {
            units = units.saturating_add(share.amounts.get(resource));
        }
    }
    units
}

/// What a task must leave free under the limit of a grant.
pub(crate) fn reserved_under_grant(
    world: &World,
    ledger: &Ledger,
    lending: &Lending,
    grant: GrantId,
    shape: &Shape,
    contender: Contender,
) -> Amounts {
    let mut reserved = Amounts::default();
    for share in ledger.shares_under(Limit::Grants(grant.lender)) {
        let reservation = ledger.reserver(share.class);
        if lending.check_terms(world, grant, &reservation.shape, Time::ZERO).is_ok()
            && binds(world, ledger, reservation, shape, contender, true)
        {
            reserved.add_all(&share.amounts);
        }
    }
    reserved
}

fn binds(
    world: &World,
    ledger: &Ledger,
    reservation: &Reservation,
    shape: &Shape,
    contender: Contender,
    is_loan: bool,
) -> bool {
    let reserver = &reservation.shape.needs;
    let task = &shape.needs;
    if reservation.seniority >= contender.seniority
        || task.ends_by(world.now(), reservation.backfill_until)
    {
        return false;
    }
    let is_starving = reservation.starves_at <= world.now();
    if reserver.queue == task.queue {
        let stands_behind =
            task.priority < reserver.priority || contender.job >= reservation.task.job;
        return task.priority <= reserver.priority && (is_starving || stands_behind);
    }
    let is_within_guarantee =
        || !is_loan && ledger.accounts().has_guaranteed_room(shape.home_account, &task.request);
    is_starving && (reservation.is_within_guarantee || !is_within_guarantee())
}
