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
    /// The first of the lender's grants that takes the loan. `waited` is `None` for a running one.
    pub(crate) fn grant_for(
        &self,
        allocation: &Allocation,
        waited: Option<Duration>,
    ) -> Option<usize> {
        let lender = self.partition(allocation.node);
        let mut terms: Vec<_> =
            chain(allocation.queue).iter().map(|queue| &self.queue(*queue).borrowing).collect();
        terms.push(&self.config.partitions[allocation.home].borrowing);
        self.lenders[lender].grants.iter().enumerate().position(|(index, grant)| {
            let held = sum(self
                .runs
                .values()
                .filter(|run| {
                    self.partition(run.allocation.node) == lender && run.grant == Some(index)
                })
                .map(|run| &run.allocation));
            let fits = |&(r, limit): &(u32, u64)| {
                allocation.request[r as usize] == 0
                    || (held[r as usize] + allocation.request[r as usize]) as u64 <= limit
            };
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
                && grant.limit.iter().all(fits)
        })
    }

    pub(crate) fn new_loan(&self, allocation: &Allocation) -> Option<usize> {
        let may_borrow = allocation.spec().borrow
            && self.is_preemptible(allocation)
            && self.lenders[self.partition(allocation.node)].is_open;
        self.grant_for(allocation, Some(self.now - self.pending[&allocation.task]))
            .filter(|_| may_borrow)
    }

    pub(crate) fn adopt(&mut self, lender: usize, grants: &[Grant]) {
        let is_valid = |grant: &&Grant| {
            !grant.borrowers.is_empty()
                && grant.borrowers.iter().all(|id| *id < 3 && *id != grant.lender)
                && grant.queues.iter().all(|queue| queue != "nowhere")
                && grant.limit.iter().all(|(resource, _)| *resource < 3)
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
        loans
            .iter()
            .for_each(|id| self.run(*id).grant = self.grant_for(&self.runs[id].allocation, None));
    }

    pub(crate) fn is_uncovered(&self, run: &Run) -> bool {
        self.is_loan(&run.allocation) && run.grant.is_none() && !run.is_stranded && !run.awaits_plan
    }
}
