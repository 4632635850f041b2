//! What a task could evict at home, without a search: for waking it, and for `explain`.

use super::guarantees::Entitlement;
use super::rights::{Basis, Rights};
use crate::api::Time;
use crate::evictions::Evictions;
use crate::ids::{NodeId, QueueId, ResourceId, RunId};
use crate::ledger::{Column, Ledger, Stage, When};
use crate::lending::Lending;
use crate::work::{Needs, Shape};
use crate::world::World;

/// A run that the task could evict from a node that suits it, had the driver not refused, with the time
/// at which the driver may be asked again.
pub(crate) fn refused_victim(
    world: &World,
    ledger: &Ledger,
    lending: &Lending,
    evictions: &Evictions,
    shape: &Shape,
) -> Option<(Time, RunId)> {
    let basis = Basis::Home(Entitlement::of(world, ledger, shape, shape.request()));
    let rights = Rights::new(world, ledger, lending, shape, &basis);
    let capable = shape.capable_nodes(world, None);
    evictions.spared_runs(ledger).find(|(_, id)| {
        let run = ledger.run(*id);
        capable.contains(run.allocation.node) && rights.against(ledger, run, When::Settled).is_ok()
    })
}

/// What bounds a task's [`Rights`] at home, however the queues' use may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Preemptor {
    queue: QueueId,
    /// `None` if its queue does not preempt.
    priority: Option<i32>,
    has_guarantee: bool,
}

impl Preemptor {
    pub(crate) fn of(ledger: &Ledger, shape: &Shape) -> Self {
        Self {
            queue: shape.needs.queue,
            priority: shape.needs.preempts.then_some(shape.needs.priority),
            has_guarantee: ledger
                .accounts()
                .guaranteeing(shape.home_account, shape.request())
                .next()
                .is_some(),
        }
    }

    /// Whether it could ever evict such a task at home.
    pub(crate) fn could_outrank(self, other: &Needs) -> bool {
        if other.queue == self.queue {
            Some(other.priority) < self.priority
        } else {
            self.has_guarantee
        }
    }

    /// The room on a node if every task were evicted that this one could ever take.
    pub(crate) fn clearable(self, ledger: &Ledger, id: NodeId, resource: ResourceId) -> i64 {
        let node = ledger.node(id);
        let held_for_loans = node.lent.get(resource).column(Column::Held);
        let mut units = node.room.free(resource, When::Later) + held_for_loans;
        for run in node.runs.iter().map(|run| ledger.run(*run)) {
            let other = &run.allocation.shape.needs;
            let may_leave_with_a_loan = other.is_in_gang && node.loans > 0;
            if run.stage == Stage::Staying
                && other.is_preemptible
                && (run.allocation.is_loan() || may_leave_with_a_loan || self.could_outrank(other))
            {
                units += other.request.get(resource);
            }
        }
        units
    }
}
