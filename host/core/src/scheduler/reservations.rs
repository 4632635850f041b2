//! Keeps a reservation's room up to date.

use crate::change::Changes;
use crate::ids::ClassId;
use crate::ledger::Ledger;
use crate::lending::Lending;
use crate::plan::{self, Wait, Waits};
use crate::work::Unit;
use crate::world::World;

/// For a class that has failed to start `unit`, and in which so many `jobs` are overdue. Returns what
/// the reservation waits for.
pub(super) fn renew(
    world: &World,
    ledger: &mut Ledger,
    lending: &Lending,
    class: ClassId,
    unit: &Unit,
    jobs: usize,
) -> (Waits, Changes) {
    let mut changes = Changes::default();
    if ledger.lapses_at(world, class).is_some_and(|time| time <= world.now()) {
        changes = ledger.lapse(world, class);
    }

    let wish = plan::plan_reservation(&mut ledger.begin(world), lending, class, unit, jobs);
    if !wish.keeps_its_nodes {
        changes.append(ledger.unreserve_nodes(class));
    }
    if let Some(nodes) = &wish.new_nodes {
        changes.append(ledger.reserve_nodes(world, class, nodes));
    }
    changes.append(ledger.reserve_shares(class, wish.shares));
    ledger.follow_stint(world, class);
    changes.append(ledger.update_backfill(world, class));

    let mut waits = wish.waits;
    if let Some(time) = ledger.lapses_at(world, class) {
        waits.add(Wait::Until(time));
    }
    (waits, changes)
}
