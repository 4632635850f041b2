//! The `count` clauses of tasks that start together.
//!
//! The members of a gang start one by one, and each must pass its clauses at its turn. A clause that
//! wants other tasks as neighbours may instead hold once all of the gang is in place, so that members
//! can need each other.

use super::held_counts::will_pass_clause;
use crate::ids::{KeyId, NodeId};
use crate::ledger::{Allocation, Column, Ledger, Txn, When};
use crate::work::Condition;
use crate::world::World;

/// When tasks start.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Timing {
    Now,
    AfterEvictions,
}

impl Timing {
    fn passes(self, world: &World, ledger: &Ledger, condition: &Condition, node: NodeId) -> bool {
        match self {
            Self::Now => ledger.passes(world, condition, node, When::Now),
            Self::AfterEvictions => will_pass_clause(world, ledger, condition, node),
        }
    }
}

/// Whether tasks that are not yet counted pass their clauses, starting in this order.
pub(crate) fn pass_in_turn(txn: &mut Txn<'_>, allocations: &[Allocation], timing: Timing) -> bool {
    if !allocations.iter().any(|allocation| allocation.shape.has_counts()) {
        return true;
    }
    let mut txn = txn.nested();
    let mut put_off = Vec::new();
    for allocation in allocations {
        for condition in allocation.shape.conditions() {
            if timing.passes(txn.world(), &txn, condition, allocation.node) {
                continue;
            }
            if !condition.wants_company() {
                return false;
            }
            put_off.push((allocation, condition));
        }
        txn.suppose_counted(allocation, Column::Running);
    }
    put_off
        .into_iter()
        .all(|(allocation, condition)| passes_in_place(&mut txn, allocation, condition, timing))
}

/// For a task that is counted: whether its clauses hold that want company, as far as they count
/// within `scopes` only.
pub(crate) fn has_company(
    txn: &mut Txn<'_>,
    allocation: &Allocation,
    timing: Timing,
    scopes: &[KeyId],
) -> bool {
    allocation.shape.conditions().filter(|condition| condition.wants_company()).all(|condition| {
        let is_settled = condition.counts().all(|count| {
            scopes.contains(&txn.counter(count.counter).scope) && !count.sees_all_domains()
        });
        !is_settled || passes_in_place(txn, allocation, condition, timing)
    })
}

/// A count leaves out the task that asks.
fn passes_in_place(
    txn: &mut Txn<'_>,
    allocation: &Allocation,
    condition: &Condition,
    timing: Timing,
) -> bool {
    let mut txn = txn.nested();
    txn.suppose_uncounted(allocation, Column::Running);
    timing.passes(txn.world(), &txn, condition, allocation.node)
}

/// Puts tasks that are not yet counted in an order in which they pass their clauses.
pub(crate) fn order_to_start(
    txn: &mut Txn<'_>,
    mut left: Vec<Allocation>,
    timing: Timing,
) -> Option<Vec<Allocation>> {
    let mut order = Vec::new();
    let mut trial = txn.nested();
    while !left.is_empty() {
        let started = order.len();
        for allocation in std::mem::take(&mut left) {
            let is_ready = allocation.shape.conditions().all(|condition| {
                condition.wants_company()
                    || timing.passes(trial.world(), &trial, condition, allocation.node)
            });
            if is_ready {
                trial.suppose_counted(&allocation, Column::Running);
                order.push(allocation);
            } else {
                left.push(allocation);
            }
        }
        if order.len() == started {
            return None;
        }
    }
    drop(trial);
    pass_in_turn(txn, &order, timing).then_some(order)
}
