//! Which loans a borrower may displace: by rank, by weight within a rank, and by priority in its queue.

use std::time::Duration;

use super::Shortfall;
use super::rights::{Denial, Rights, Waiver};
use super::rivalry::Contest;
use crate::amounts::Amounts;
use crate::api::EvictionReason;
use crate::api::sharing::Rebalance;
use crate::evictions::longest_loan_grace;
use crate::ledger::{Ledger, Run, Stage, When};
use crate::lending::GrantId;

impl Rights<'_> {
    /// For a task that would borrow under `grant`, and a run in that lender.
    pub(super) fn against_loan(
        &self,
        ledger: &Ledger,
        run: &Run,
        grant: GrantId,
        more: &Amounts,
        when: When,
    ) -> Result<EvictionReason, Denial> {
        if !run.allocation.is_loan() {
            return Err(Denial::NoRight);
        }
        let precedence = self.lending.precedence(grant);
        let own_rank = precedence.rank;
        let rank = self.rank_with_gang(ledger, run);
        if rank > own_rank {
            return if self.waives(Waiver::Rank) {
                Ok(EvictionReason::Recall)
            } else {
                Err(Denial::NoRight)
            };
        }

        let own = &self.shape.needs;
        let other = &run.allocation.shape.needs;
        let recall = match GrantId::of(&run.allocation) {
            // It is being recalled anyway, or no plan has any say over it.
            None => Err(Denial::NoRight),
            Some(_) if (own.home, own.queue) == (other.home, other.queue) => Err(Denial::NoRight),
            Some(_) if rank < own_rank && precedence.spares_lower_ranks => Err(Denial::NoRight),
            Some(_) if rank < own_rank => Ok(()),
            Some(theirs) => self.outweighs(ledger, run, [grant, theirs], more, when),
        };
        match recall {
            Ok(()) => Ok(EvictionReason::Recall),
            Err(_) if self.outranks_in_queue(run) => Ok(EvictionReason::Priority),
            Err(denial) => Err(denial),
        }
    }

    /// The highest rank among the loans, from the run's lender, that would be evicted with it.
    pub(super) fn rank_with_gang(&self, ledger: &Ledger, run: &Run) -> i32 {
        let mut rank = self.lending.rank_of(&run.allocation);
        if self.lending.has_ranks(run.allocation.partition) {
            for member in ledger.lost_with(run.id, Stage::Leaving) {
                let member = &ledger.run(member).allocation;
                if member.is_loan() && member.partition == run.allocation.partition {
                    rank = rank.max(self.lending.rank_of(member));
                }
            }
        }
        rank
    }

    /// Succeeds if the run's borrower would, for its weight, still have at least as much as the task's.
    fn outweighs(
        &self,
        ledger: &Ledger,
        run: &Run,
        [own_grant, their_grant]: [GrantId; 2],
        more: &Amounts,
        when: When,
    ) -> Result<(), Denial> {
        let own = &self.shape.needs;
        let other = &run.allocation.shape.needs;
        // The other task would only take the room back by its priority.
        let is_outranked_in_queue = own.queue == other.queue
            && other.preempts
            && other.priority > own.priority
            && self.world.settings().preemption;
        if own.home == other.home || is_outranked_in_queue {
            return Err(Denial::NoRight);
        }
        let precedence = self.lending.precedence(own_grant);
        let age = match precedence.rebalance {
            _ if self.waives(Waiver::Rebalance) && precedence.is_weighed() => Ok(()),
            Rebalance::Always => Ok(()),
            Rebalance::UpTo(most) => self.would_lose_at_most(ledger, run, most, more.is_empty()),
            Rebalance::Never => Err(Denial::NoRight),
        };
        if matches!(age, Err(Denial::NoRight)) || self.waives(Waiver::Weight) {
            return age;
        }

        let contest = Contest {
            own: (own.home, precedence.weight_of(own.home)),
            rival: (other.home, self.lending.precedence(their_grant).weight_of(other.home)),
        };
        let gap = contest.gap(self.world, ledger, more, &loans_lost(ledger, run, when), when);
        if gap > 0 {
            return Err(Denial::Weight(Shortfall { contest, gap }));
        }
        age
    }

    /// A plan looks ahead to the end of the grace. A hold may be judged at any time within it.
    fn would_lose_at_most(
        &self,
        ledger: &Ledger,
        run: &Run,
        most: Duration,
        is_held: bool,
    ) -> Result<(), Denial> {
        let now = self.world.now();
        let grace = longest_loan_grace(ledger, &ledger.evicted_together(run.id));
        let checkpoint = run.allocation.shape.needs.checkpoint;
        let unsaved = run.unsaved_at(now + grace);
        let saves_in_grace = checkpoint.is_some() && unsaved < grace;
        if unsaved <= most || (is_held && (saves_in_grace || run.unsaved_at(now) <= most)) {
            return Ok(());
        }
        match checkpoint {
            Some(period) => Err(Denial::Until(now + (period - unsaved))),
            None => Err(Denial::NoRight),
        }
    }
}

/// What a run's home would lose in loans with it, beyond those that are gone `when`.
fn loans_lost(ledger: &Ledger, run: &Run, when: When) -> Amounts {
    let gone_from = if when == When::Settled { Stage::Leaving } else { Stage::Requested };
    let home = run.allocation.shape.needs.home;
    let mut lost = Amounts::default();
    for member in ledger.lost_with(run.id, gone_from) {
        let Run { allocation, stage, .. } = ledger.run(member);
        if allocation.is_loan() && allocation.shape.needs.home == home && *stage < gone_from {
            lost.add_all(allocation.request());
        }
    }
    lost
}
