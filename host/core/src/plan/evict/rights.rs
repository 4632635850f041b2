//! Who may evict whom.

use std::ops::Bound;

use crate::amounts::Amounts;
use crate::api::{EvictionReason, Time};
use crate::evictions::Evictions;
use crate::ids::{AccountId, HoldId, NodeId, QueueId, ResourceId, RunId};
use crate::ledger::{Account, Excess, Ledger, Run, Stage, Txn, Victim, When};
use crate::work::Shape;
use crate::world::World;

/// A task's rights at this moment against other work at its home. Against loans it always has them.
#[derive(Clone, Copy)]
pub(super) struct Rights<'a> {
    shape: &'a Shape,
    /// The lowest of its queues that stays within its guarantee.
    pub(super) guarantor: Option<AccountId>,
    pub(super) by_priority: bool,
}

impl<'a> Rights<'a> {
    /// `more` is what the task's unit would add to its queues' use.
    pub(super) fn of(world: &World, ledger: &Ledger, shape: &'a Shape, more: &Amounts) -> Self {
        if !world.settings().preemption {
            return Self { shape, guarantor: None, by_priority: false };
        }
        let guarantor = ledger.accounts().guarantor(shape.home_account, shape.request(), more);
        Self { shape, guarantor, by_priority: shape.needs.preempts }
    }

    pub(super) fn reach_beyond_loans(&self) -> bool {
        self.guarantor.is_some() || self.by_priority
    }

    /// The right to evict a run. `when` says which tasks of the run's queues count as gone already.
    pub(super) fn against(&self, ledger: &Ledger, run: &Run, when: When) -> Option<EvictionReason> {
        let own = &self.shape.needs;
        let other = &run.allocation.shape.needs;
        if run.allocation.partition != own.home || !other.is_preemptible {
            return None;
        }
        if run.allocation.is_loan() {
            return Some(EvictionReason::Reclaim);
        }
        if own.queue == other.queue {
            return (self.by_priority && other.priority < own.priority)
                .then_some(EvictionReason::Priority);
        }
        let is_above = |rival: &Account| rival.is_above_guarantee(&other.request, when);
        self.all_rivals(ledger, run.allocation.account, is_above)
            .then_some(EvictionReason::Guarantee)
    }

    /// Whether `test` holds for each queue from `account` up that the guarantor is not in. False if
    /// there is no guarantor, or `account` is under it: a guarantee is no right against its own work.
    fn all_rivals(
        &self,
        ledger: &Ledger,
        account: AccountId,
        test: impl Fn(&Account) -> bool,
    ) -> bool {
        let accounts = ledger.accounts();
        let Some(guarantor) = self.guarantor else { return false };
        if accounts.is_under(account, guarantor) {
            return false;
        }
        let rivals = accounts
            .chain(accounts.of_queue(account))
            .take_while(|id| !accounts.is_under(guarantor, *id));
        rivals.map(|id| &accounts[id]).all(test)
    }

    /// The leaves after `last` whose tasks the guarantee might take, the farthest above its own first.
    pub(super) fn rival_leaves(
        self,
        world: &World,
        ledger: &Ledger,
        last: Option<Excess>,
    ) -> impl Iterator<Item = Excess> {
        let home = self.shape.needs.home;
        let capacity = &world.partition(home).capacity;
        let leaves =
            ledger.leaves_in_excess(home, last).take_while(move |_| self.guarantor.is_some());
        leaves.filter(move |excess| {
            !ledger.accounts()[excess.leaf].runs.is_empty()
                && self
                    .all_rivals(ledger, excess.leaf, |rival| rival.may_be_above_guarantee(capacity))
        })
    }

    /// Whether a victim can be taken now, with those that are booked as leaving gone.
    pub(super) fn allow(&self, ledger: &Ledger, victim: &Victim) -> bool {
        self.against(ledger, ledger.run(victim.lead), When::Settled).is_some()
    }

    /// Sorts victims that are booked as leaving so that each one's queues are above their guarantees
    /// just before it is taken. Returns false if no order does that.
    pub(super) fn order_legally(&self, txn: &mut Txn<'_>, mut victims: &mut [Victim]) -> bool {
        // This works backwards: it puts back a victim that can be the last, then looks among the rest.
        let mut txn = txn.nested();
        while !victims.iter().all(|victim| self.allow(&txn, victim)) {
            let Some(last) =
                victims.iter().rposition(|victim| self.put_back_if_allowed(&mut txn, victim))
            else {
                return false;
            };
            victims[last..].rotate_left(1);
            let left = victims.len() - 1;
            victims = &mut victims[..left];
        }
        true
    }

    fn put_back_if_allowed(&self, txn: &mut Txn<'_>, victim: &Victim) -> bool {
        let mut txn = txn.nested();
        txn.keep_running(&victim.runs);
        let is_allowed = self.allow(&txn, victim);
        if is_allowed {
            txn.keep();
        }
        is_allowed
    }
}

/// Whoever has evicted for a guarantee is safe until there is new input. Each such eviction then makes
/// one more task safe, so they come to an end. Evictions by priority end by themselves.
pub(super) fn has_just_won(ledger: &Ledger, run: &Run, reason: EvictionReason) -> bool {
    reason != EvictionReason::Reclaim && run.won_at == Some(ledger.inputs())
}

/// The right that a hold has, at this moment, to evict `runs`. Later holds do not count against its
/// guarantee: they may rest on the room that it frees, and would fall with it.
pub(crate) fn right_of_hold(
    txn: &mut Txn<'_>,
    id: HoldId,
    runs: &[RunId],
) -> Option<EvictionReason> {
    if let Some(reason) = right_as_booked(txn, id, runs) {
        return Some(reason);
    }
    let later = txn.holds().range((Bound::Excluded(id), Bound::Unbounded));
    let later = Vec::from_iter(later.map(|(id, _)| *id));
    let mut txn = txn.nested();
    for hold in later {
        txn.suppose_uncharged(hold);
    }
    right_as_booked(&txn, id, runs)
}

fn right_as_booked(txn: &Txn<'_>, id: HoldId, runs: &[RunId]) -> Option<EvictionReason> {
    let mut best = None;
    for group in txn.hold(id).allocations.chunk_by(|one, other| one.task.group == other.task.group)
    {
        // The hold is charged already, so it adds nothing.
        let rights = Rights::of(txn.world(), txn, &group[0].shape, &Amounts::default());
        for run in runs.iter().map(|run| txn.run(*run)) {
            if let Some(reason) = rights.against(txn, run, When::AfterRequests)
                && !has_just_won(txn, run, reason)
                && best.is_none_or(|best| reason < best)
            {
                best = Some(reason);
            }
        }
    }
    best
}

/// A run that the task could evict from a node that suits it, had the driver not refused, with the time
/// at which the driver may be asked again.
pub(crate) fn refused_victim(
    world: &World,
    ledger: &Ledger,
    evictions: &Evictions,
    shape: &Shape,
) -> Option<(Time, RunId)> {
    let rights = Rights::of(world, ledger, shape, shape.request());
    let capable = shape.capable_nodes(world, None);
    evictions.spared_runs(ledger).find(|(_, id)| {
        let run = ledger.run(*id);
        capable.contains(run.allocation.node)
            && rights.against(ledger, run, When::Settled).is_some()
    })
}

/// What bounds a task's [`Rights`], however the queues' use may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Preemptor {
    queue: QueueId,
    /// `None` if its queue does not preempt.
    priority: Option<i32>,
    has_guarantee: bool,
}

impl Preemptor {
    pub(super) fn of(ledger: &Ledger, shape: &Shape) -> Self {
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

    /// The room on a node if every task were evicted that this one could ever take.
    pub(crate) fn clearable(self, ledger: &Ledger, id: NodeId, resource: ResourceId) -> i64 {
        let node = ledger.node(id);
        let mut units = node.room.free(resource, When::Later);
        for run in node.runs.iter().map(|run| ledger.run(*run)) {
            let other = &run.allocation.shape.needs;
            let is_outranked = if other.queue == self.queue {
                Some(other.priority) < self.priority
            } else {
                self.has_guarantee
            };
            let may_leave_with_a_loan = other.is_in_gang && node.loans > 0;
            if run.stage == Stage::Staying
                && other.is_preemptible
                && (run.allocation.is_loan() || may_leave_with_a_loan || is_outranked)
            {
                units += other.request.get(resource);
            }
        }
        units
    }
}
