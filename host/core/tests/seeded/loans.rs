//! The model's side of lending: the grants in force, and which of them a task may borrow under.

use std::time::Duration;

use heddle_core::Time;
use heddle_core::sharing::Grant;

use crate::generate::{PARTITIONS, QUEUES};
use crate::matching::Terms;
use crate::model::{Allocation, Model, Run, chain, position, sum};

/// Whose grant it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layer {
    Own,
    Ceiling,
}

/// The positions of a loan's grants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cover {
    pub(crate) own: usize,
    pub(crate) ceiling: Option<usize>,
}

impl Cover {
    /// From what a decision says.
    pub(crate) fn new(own: Option<u32>, ceiling: Option<u32>) -> Option<Self> {
        Some(Self { own: own? as usize, ceiling: ceiling.map(|index| index as usize) })
    }

    pub(crate) fn parts(self) -> impl Iterator<Item = (Layer, usize)> {
        [(Layer::Own, self.own)].into_iter().chain(self.ceiling.map(|it| (Layer::Ceiling, it)))
    }
}

/// One lender's part of one policy's last plan.
#[derive(Default)]
pub(crate) struct LenderPlan {
    pub(crate) grants: Vec<Grant>,
    pub(crate) has_answered: bool,
    pub(crate) is_open: bool,
}

#[derive(Default)]
pub(crate) struct Lender {
    pub(crate) own: LenderPlan,
    pub(crate) ceiling: Option<LenderPlan>,
    /// Set from a recovery that has closed it until its policy is asked.
    pub(crate) must_be_asked_by: Option<Time>,
    /// Whether it lent whole nodes before a rebuild.
    pub(crate) has_lent_whole_nodes: bool,
    /// Set while its loans are yet to be matched to what has changed.
    pub(crate) news: Option<Terms>,
}

impl Lender {
    pub(crate) fn plans(&self) -> impl Iterator<Item = &LenderPlan> {
        [&self.own].into_iter().chain(&self.ceiling)
    }

    pub(crate) fn plan_mut(&mut self, layer: Layer) -> &mut LenderPlan {
        match layer {
            Layer::Own => &mut self.own,
            Layer::Ceiling => self.ceiling.get_or_insert_default(),
        }
    }

    pub(crate) fn grants(&self, layer: Layer) -> &[Grant] {
        match layer {
            Layer::Own => &self.own.grants,
            Layer::Ceiling => self.ceiling.as_ref().map_or(&[], |plan| &plan.grants),
        }
    }

    pub(crate) fn all_grants(&self) -> impl Iterator<Item = &Grant> {
        self.plans().flat_map(|plan| &plan.grants)
    }

    /// A hold's cover may be of an earlier plan, which had more grants.
    pub(crate) fn grants_of(&self, cover: Cover) -> impl Iterator<Item = &Grant> {
        cover.parts().filter_map(|(layer, index)| self.grants(layer).get(index))
    }

    pub(crate) fn is_open(&self) -> bool {
        self.plans().all(|plan| plan.is_open)
    }

    pub(crate) fn has_all_plans(&self) -> bool {
        self.plans().all(|plan| plan.has_answered)
    }

    pub(crate) fn lends_whole_nodes(&self) -> bool {
        (self.has_lent_whole_nodes && !self.has_all_plans())
            || self.all_grants().any(|grant| grant.whole_nodes)
    }
}

impl Model {
    pub(crate) fn lender_of(&self, loan: &Allocation) -> &Lender {
        &self.lenders[self.partition(loan.node)]
    }

    /// Whether one of its lender's grants is for the loan. `waited` is `None` for a running one.
    pub(crate) fn admits(
        &self,
        (layer, index): (Layer, usize),
        loan: &Allocation,
        waited: Option<Duration>,
    ) -> bool {
        let grant = &self.lender_of(loan).grants(layer)[index];
        let is_in = |subtree: &String| loan.is_under(position(&QUEUES, subtree));
        grant.borrowers.contains(&(loan.home as u32))
            && (grant.queues.is_empty() || grant.queues.iter().any(is_in))
            && waited.is_none_or(|waited| waited >= grant.wait)
            && (layer == Layer::Ceiling || self.borrower_accepts(grant, loan))
            && self.passes_tests(grant, loan)
    }

    fn borrower_accepts(&self, grant: &Grant, loan: &Allocation) -> bool {
        let lender = PARTITIONS[self.partition(loan.node)];
        let of_queues = chain(loan.queue).iter().map(|queue| &self.queue(*queue).borrowing);
        of_queues.chain([&self.config.partitions[loan.home].borrowing]).all(|it| {
            it.min_grace <= grant.grace && it.from.as_ref().is_none_or(|from| from[0] == lender)
        })
    }

    /// Whether the loan is within the limit of one grant, beside those of `others` under it.
    pub(crate) fn is_within_part(
        &self,
        loan: &Allocation,
        (layer, index): (Layer, usize),
        others: &[&Allocation],
    ) -> bool {
        let is_under_it = |other: &&Allocation| {
            let run = self.runs.values().find(|run| run.allocation.task == other.task);
            let cover = run.map_or(other.held_under, |run| run.cover);
            self.partition(other.node) == self.partition(loan.node)
                && cover.is_some_and(|cover| cover.parts().any(|part| part == (layer, index)))
        };
        self.lender_of(loan).grants(layer)[index].limit.iter().all(|&(r, limit)| {
            let held = sum(others.iter().copied().filter(is_under_it));
            let wanted = loan.request[r as usize];
            wanted == 0 || (held[r as usize] + wanted) as u64 <= limit
        })
    }

    pub(crate) fn is_within_grant(
        &self,
        loan: &Allocation,
        cover: Cover,
        others: &[&Allocation],
    ) -> bool {
        cover.parts().all(|part| self.is_within_part(loan, part, others))
    }

    /// The grants under which a waiting task may borrow its node now, if there is room.
    pub(crate) fn open_grants(&self, loan: &Allocation) -> Vec<Cover> {
        let lender = self.lender_of(loan);
        if !(loan.spec().borrow && self.is_preemptible(loan) && lender.is_open()) {
            return Vec::new();
        }
        let waited = Some(self.now - self.pending[&loan.task]);
        let open = |layer| {
            let all = 0..lender.grants(layer).len();
            all.filter(move |index| self.admits((layer, *index), loan, waited))
        };
        let mut covers = Vec::new();
        for own in open(Layer::Own) {
            covers.extend(open(Layer::Ceiling).map(|index| Cover { own, ceiling: Some(index) }));
            covers.extend(lender.ceiling.is_none().then_some(Cover { own, ceiling: None }));
        }
        covers
    }

    /// The allocation as it is booked under a cover, or as work at home.
    pub(crate) fn under(&self, allocation: &Allocation, cover: Option<Cover>) -> Allocation {
        let mut grants = cover.into_iter().flat_map(|it| self.lender_of(allocation).grants_of(it));
        let is_whole = grants.any(|grant| grant.whole_nodes);
        Allocation { held_under: cover, is_whole, ..allocation.clone() }
    }

    /// The first grant that surely has room for a waiting task, whatever becomes of the holds.
    pub(crate) fn new_loan(&self, loan: &Allocation) -> Option<Cover> {
        let others = [self.running(|_| true), self.held.iter().collect()].concat();
        self.open_grants(loan).into_iter().find(|cover| {
            self.is_within_grant(loan, *cover, &others)
                && !self.meets_a_stranger(&self.under(loan, Some(*cover)), &others)
        })
    }

    pub(crate) fn is_uncovered(&self, run: &Run) -> bool {
        self.is_loan(&run.allocation) && run.cover.is_none() && !run.is_stranded && !run.awaits_plan
    }
}
