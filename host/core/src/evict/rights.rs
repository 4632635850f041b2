//! Who may evict whom.

use super::Victim;
use crate::ids::{AccountId, NodeId, QueueId, ResourceId, RunId};
use crate::pending::{Topic, Watch};
use crate::place::Bid;
use crate::queue::Account;
use crate::resources::Amounts;
use crate::tally::When;
use crate::work::{Run, Shape, Stage};
use crate::{EvictionReason, Scheduler, Time};

/// A task's rights against other work at its home. Against loans it always has them.
#[derive(Clone, Copy)]
pub(super) struct Claim {
    /// The lowest of its queues that stays within its guarantee.
    pub(super) guarantor: Option<AccountId>,
    pub(super) by_priority: bool,
}

/// What bounds a task's claims, however the queues' use may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Claimant {
    queue: QueueId,
    /// `None` if its queue does not preempt.
    priority: Option<i32>,
    has_guarantee: bool,
}

/// A guaranteed resource in which `more` would take the account beyond its guarantee.
fn excess(account: &Account, more: &Amounts) -> Option<ResourceId> {
    let is_over = |(id, units): &(ResourceId, i64)| {
        account.home.get(*id).at(When::Later) + more.get(*id) > *units
    };
    account.guarantee.iter().find(is_over).map(|(resource, _)| resource)
}

impl Scheduler {
    fn guaranteed_accounts(&self, shape: &Shape) -> impl Iterator<Item = AccountId> {
        self.accounts
            .chain(shape.home_account)
            .filter(|id| self.accounts[*id].guarantees_some_of(&shape.needs.request))
    }

    /// The lowest of the task's queues that would be within its guarantee if it used `more`.
    pub(crate) fn guarantor(&self, shape: &Shape, more: &Amounts) -> Option<AccountId> {
        self.guaranteed_accounts(shape).find(|id| excess(&self.accounts[*id], more).is_none())
    }

    pub(super) fn claim(&self, shape: &Shape, more: &Amounts) -> Claim {
        let is_on = self.settings.preemption;
        let guarantor = self.guarantor(shape, more).filter(|_| is_on);
        Claim { guarantor, by_priority: is_on && shape.needs.preempts }
    }

    /// Waits for each guarantee that `more` would overstep to have room for it.
    pub(super) fn watch_guarantees(&self, shape: &Shape, more: &Amounts, bid: &mut Bid) {
        for id in self.guaranteed_accounts(shape) {
            if let Some(resource) = excess(&self.accounts[id], more) {
                bid.watch(Watch {
                    topic: Topic::Guarantee(id, resource),
                    level: more.get(resource),
                });
            }
        }
    }

    /// `when` says which of the victim's queue's tasks count as taken already.
    pub(super) fn right_to_evict(
        &self,
        shape: &Shape,
        claim: Claim,
        run: &Run,
        when: When,
    ) -> Option<EvictionReason> {
        let (own, other) = (&shape.needs, &run.seat.shape.needs);
        if run.seat.partition != own.home || !other.is_preemptible {
            None
        } else if run.seat.is_loan() {
            Some(EvictionReason::Reclaim)
        } else if own.queue == other.queue {
            (claim.by_priority && other.priority < own.priority).then_some(EvictionReason::Priority)
        } else {
            let is_above = |account: &Account| account.is_above_guarantee(&other.request, when);
            let mut rivals = self.rival_accounts(claim.guarantor?, run.seat.account)?;
            rivals.all(is_above).then_some(EvictionReason::Guarantee)
        }
    }

    /// The queues from `account` up that `guarantor` is not in. `None` if `account` is under
    /// `guarantor`, whose guarantee is no right against its own.
    pub(super) fn rival_accounts(
        &self,
        guarantor: AccountId,
        account: AccountId,
    ) -> Option<impl Iterator<Item = &Account>> {
        let theirs = self.accounts.chain(self.accounts.of_queue(account));
        let is_apart = theirs.clone().all(|id| id != guarantor);
        let rivals =
            theirs.take_while(move |id| self.accounts.chain(guarantor).all(|own| own != *id));
        is_apart.then(|| rivals.map(|id| &self.accounts[id]))
    }

    pub(super) fn as_victim(
        &self,
        shape: &Shape,
        claim: Claim,
        lead: RunId,
        bid: &mut Bid,
    ) -> Option<Victim> {
        let run = Some(&self.runs[lead]).filter(|run| run.stage == Stage::Staying)?;
        let reason = self.right_to_evict(shape, claim, run, When::Settled)?;
        let runs = self.companions(lead);
        // Whoever has evicted for a guarantee is safe until there is new input. Each such eviction
        // then makes one more task safe, so they end; those by priority end by themselves.
        let has_just_won = reason != EvictionReason::Reclaim && run.won_at == Some(self.inputs);
        let is_busy =
            |id: &RunId| self.runs[*id].is_spared || self.runs[*id].stage != Stage::Staying;
        if has_just_won || runs.iter().any(is_busy) {
            bid.watch(Topic::Protection);
            return None;
        }
        Some(Victim { lead, runs, reason })
    }

    /// The runs that the task could evict for room on a node that suits it, had the driver not refused.
    pub(crate) fn refused_victims(&mut self, shape: &Shape, more: &Amounts) -> Vec<(Time, RunId)> {
        let (claim, capable) = (self.claim(shape, more), self.capable_nodes(shape, None));
        let is_in_the_way = |run: &Run| {
            capable.contains(run.seat.node)
                && self.right_to_evict(shape, claim, run, When::Settled).is_some()
        };
        let spared = self.notices.retries.iter().copied().filter(|(_, id)| self.is_live(*id));
        spared.filter(|(_, id)| is_in_the_way(&self.runs[*id])).collect()
    }

    pub(super) fn claimant(&self, shape: &Shape) -> Claimant {
        let (queue, has_guarantee) =
            (shape.needs.queue, self.guaranteed_accounts(shape).next().is_some());
        Claimant {
            queue,
            priority: shape.needs.preempts.then_some(shape.needs.priority),
            has_guarantee,
        }
    }

    /// The room on a node if every task were evicted that the claimant could ever take.
    pub(crate) fn clearable(&self, id: NodeId, resource: ResourceId, claimant: Claimant) -> i64 {
        let is_within_reach = |run: &&Run| {
            let other = &run.seat.shape.needs;
            let is_outranked = if other.queue == claimant.queue {
                Some(other.priority) < claimant.priority
            } else {
                claimant.has_guarantee
            };
            let may_leave_with_a_loan = other.is_in_gang && self.nodes[id].loans > 0;
            run.stage == Stage::Staying
                && other.is_preemptible
                && (run.seat.is_loan() || may_leave_with_a_loan || is_outranked)
        };
        let runs = self.nodes[id].runs.iter().map(|run| &self.runs[*run]).filter(is_within_reach);
        self.nodes[id].free(resource, When::Later)
            + runs.map(|run| run.seat.request().get(resource)).sum::<i64>()
    }

    /// Sorts victims that are booked as leaving so that each one's queues are above their
    /// guarantees just before it is taken. Returns false if no order does that.
    pub(super) fn order_legally(
        &mut self,
        shape: &Shape,
        claim: Claim,
        victims: &mut [Victim],
    ) -> bool {
        let is_legal = |scheduler: &Self, victim: &Victim| {
            scheduler
                .right_to_evict(shape, claim, &scheduler.runs[victim.lead], When::Settled)
                .is_some()
        };
        // Works backwards: puts back a victim that can be the last, then looks among the rest.
        let mut left = victims.len();
        while !victims[..left].iter().all(|victim| is_legal(self, victim)) {
            let last = (0..left).rev().find(|&at| {
                self.stage_victim(&victims[at], Stage::Staying);
                let can_be_last = is_legal(self, &victims[at]);
                if !can_be_last {
                    self.stage_victim(&victims[at], Stage::Leaving);
                }
                can_be_last
            });
            let Some(last) = last else { break };
            victims[last..left].rotate_left(1);
            left -= 1;
        }
        let is_ordered = victims[..left].iter().all(|victim| is_legal(self, victim));
        victims[left..].iter().for_each(|victim| self.stage_victim(victim, Stage::Leaving));
        is_ordered
    }
}
