//! The `count` clauses of tasks that start later, and keeping other tasks from failing them.

use std::collections::BTreeSet;

use super::{Timing, pass_in_turn};
use crate::ids::{HoldId, NodeId};
use crate::ledger::{Allocation, Column, Ledger, Txn, Victim, When};
use crate::work::{Condition, Shape};
use crate::world::World;

/// Whether a task that starts after the evictions under way will pass its clauses.
pub(crate) fn will_pass(world: &World, ledger: &Ledger, shape: &Shape, node: NodeId) -> bool {
    shape.conditions().all(|condition| will_pass_clause(world, ledger, condition, node))
}

/// A clause must hold both before and after the other tasks that wait for evictions have started.
pub(super) fn will_pass_clause(
    world: &World,
    ledger: &Ledger,
    condition: &Condition,
    node: NodeId,
) -> bool {
    let passes = |when| ledger.passes(world, condition, node, when);
    passes(When::Later) && (condition.as_selection().is_some() || passes(When::Settled))
}

/// The same for the tasks of a hold, starting one by one.
pub(crate) fn hold_will_pass(txn: &mut Txn<'_>, hold: HoldId) -> bool {
    if !any_has_counts(&txn.hold(hold).allocations) {
        return true;
    }
    let allocations = txn.hold(hold).allocations.clone();
    let mut txn = txn.nested();
    for allocation in &*allocations {
        txn.suppose_uncounted(allocation, Column::Held);
    }
    pass_in_turn(&mut txn, &allocations, Timing::AfterEvictions)
}

fn any_has_counts(allocations: &[Allocation]) -> bool {
    allocations.iter().any(|allocation| allocation.shape.has_counts())
}

/// Whether starting a task would fail a held task's `count`.
pub(super) fn start_would_break_a_hold(txn: &mut Txn<'_>, allocation: &Allocation) -> bool {
    breaks_a_hold(txn, std::slice::from_ref(allocation), Column::Running, &[])
}

/// The same for a plan whose `victims` are booked as leaving, and whose tasks are not yet counted.
///
/// Its tasks will only be held, so they cannot stand in for a victim that another held task wants to
/// be beside. Nor may its victims make up for its tasks: a victim is spared as soon as the plan itself
/// can do without it.
pub(crate) fn plan_would_break_a_hold(
    txn: &mut Txn<'_>,
    allocations: &[Allocation],
    victims: &[Victim],
) -> bool {
    if !txn.some_hold_has_counts() {
        return false;
    }
    let is_counted = |allocation| !txn.holds_counting(txn.world(), allocation).is_empty();
    if allocations.iter().any(is_counted) {
        let mut without_victims = txn.nested();
        for victim in victims {
            without_victims.keep_running(&victim.runs);
        }
        if breaks_a_hold(&mut without_victims, allocations, Column::Held, &[]) {
            return true;
        }
    }
    !victims.is_empty() && breaks_a_hold(txn, allocations, Column::Held, victims)
}

fn breaks_a_hold(
    txn: &mut Txn<'_>,
    allocations: &[Allocation],
    column: Column,
    victims: &[Victim],
) -> bool {
    let leaving =
        victims.iter().flat_map(|victim| &victim.runs).map(|run| &txn.run(*run).allocation);
    let mut holds = BTreeSet::new();
    for allocation in allocations.iter().chain(leaving) {
        holds.extend(txn.holds_counting(txn.world(), allocation));
    }
    if holds.is_empty() {
        return false;
    }
    let mut txn = txn.nested();
    for allocation in allocations {
        txn.suppose_counted(allocation, column);
    }
    holds.into_iter().any(|hold| !hold_will_pass(&mut txn, hold))
}
