//! The model's side of lending: the grants in force, and which of them covers a loan.

use std::time::Duration;

use heddle_core::Time;
use heddle_core::sharing::Grant;

use crate::generate::{PARTITIONS, QUEUES};
use crate::model::{Allocation, Model, Run, chain, position, sum};

#[derive(Default)]
pub(crate) struct Lender {
    pub(crate) grants: Vec<Grant>,
    pub(crate) is_open: bool,
    /// Set from a recovery that has closed it until its policy is asked.
    pub(crate) must_be_asked_by: Option<Time>,
}

impl Model {
    /// Whether one of its lender's grants is for the loan. `waited` is `None` for a running one.
    fn admits(&self, grant: &Grant, allocation: &Allocation, waited: Option<Duration>) -> bool {
        let lender = self.partition(allocation.node);
        let mut terms: Vec<_> =
            chain(allocation.queue).iter().map(|queue| &self.queue(*queue).borrowing).collect();
        terms.push(&self.config.partitions[allocation.home].borrowing);
        grant.borrowers.contains(&(allocation.home as u32))
            && (grant.queues.is_empty()
                || grant
                    .queues
                    .iter()
                    .any(|subtree| allocation.is_under(position(&QUEUES, subtree))))
            && terms.iter().all(|it| {
                it.min_grace <= grant.grace
                    && it.from.as_ref().is_none_or(|from| from[0] == PARTITIONS[lender])
            })
            && waited.is_none_or(|waited| waited >= grant.wait)
    }

    /// Whether the loan is within the limit of the grant `index`, beside those of `others` under it.
    pub(crate) fn is_within_grant(
        &self,
        allocation: &Allocation,
        index: usize,
        others: &[&Allocation],
    ) -> bool {
        let lender = self.partition(allocation.node);
        let is_under_it = |other: &&Allocation| {
            let run = self.runs.values().find(|run| run.allocation.task == other.task);
            let grant = run.map_or(other.held_under, |run| run.grant);
            self.partition(other.node) == lender && grant == Some(index)
        };
        let limit = &self.lenders[lender].grants[index].limit;
        limit.iter().all(|&(r, limit)| {
            let held = sum(others.iter().copied().filter(is_under_it));
            let wanted = allocation.request[r as usize];
            wanted == 0 || (held[r as usize] + wanted) as u64 <= limit
        })
    }

    /// The grants under which a waiting task may borrow now, if their limits have room.
    pub(crate) fn open_grants(&self, allocation: &Allocation) -> Vec<usize> {
        let lender = &self.lenders[self.partition(allocation.node)];
        let may_borrow = allocation.spec().borrow && self.is_preemptible(allocation);
        let waited = Some(self.now - self.pending[&allocation.task]);
        let is_open = |index: &usize| self.admits(&lender.grants[*index], allocation, waited);
        (0..lender.grants.len()).filter(|_| may_borrow && lender.is_open).filter(is_open).collect()
    }

    /// The first grant that surely has room for a waiting task, whatever becomes of the holds.
    pub(crate) fn new_loan(&self, allocation: &Allocation) -> Option<usize> {
        let others = [self.running(|_| true), self.held.iter().collect()].concat();
        let mut grants = self.open_grants(allocation).into_iter();
        grants.find(|index| self.is_within_grant(allocation, *index, &others))
    }

    /// The first of the lender's grants that takes a running loan.
    fn grant_for(&self, allocation: &Allocation) -> Option<usize> {
        let grants = &self.lenders[self.partition(allocation.node)].grants;
        let running = self.running(|_| true);
        (0..grants.len()).find(|index| {
            self.admits(&grants[*index], allocation, None)
                && self.is_within_grant(allocation, *index, &running)
        })
    }

    pub(crate) fn adopt(&mut self, lender: usize, grants: &[Grant]) {
        let is_valid = |grant: &&Grant| {
            !grant.borrowers.is_empty()
                && grant.borrowers.iter().all(|id| *id < 3 && *id != grant.lender)
                && grant.queues.iter().all(|queue| queue != "nowhere")
                && grant.limit.iter().all(|(resource, _)| *resource < 3)
                && grant.weights.iter().flatten().all(|(_, weight)| *weight > 0)
        };
        let mut grants: Vec<_> = grants
            .iter()
            .filter(|it| it.lender as usize == lender)
            .filter(is_valid)
            .cloned()
            .collect();
        grants
            .iter_mut()
            .for_each(|grant| grant.grace = grant.grace.min(self.config.settings.max_grace));
        self.lenders[lender] = Lender { grants, is_open: true, must_be_asked_by: None };

        let is_loan_here = |run: &Run| {
            self.partition(run.allocation.node) == lender
                && self.is_loan(&run.allocation)
                && !run.is_stranded
        };
        let loans: Vec<_> =
            self.runs.iter().filter(|(_, run)| is_loan_here(run)).map(|(id, _)| *id).collect();
        for id in &loans {
            let run = self.run(*id);
            run.grant = None;
            run.awaits_plan = false;
        }
        loans.iter().for_each(|id| self.run(*id).grant = self.grant_for(&self.runs[id].allocation));
    }

    pub(crate) fn is_uncovered(&self, run: &Run) -> bool {
        self.is_loan(&run.allocation) && run.grant.is_none() && !run.is_stranded && !run.awaits_plan
    }
}
