//! Puts plans in force in the model, and finds which grant covers each running loan.

use std::collections::BTreeSet;

use heddle_core::RunId;
use heddle_core::sharing::Grant;

use crate::loans::{Cover, Layer, LenderPlan};
use crate::model::{Model, Run};
use crate::terms::has_a_bad_test;

/// Whether a lender's grants are those to which its loans were last matched.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Terms {
    Same,
    New,
}

fn is_valid(grant: &Grant) -> bool {
    !grant.borrowers.is_empty()
        && grant.borrowers.iter().all(|id| *id < 3 && *id != grant.lender)
        && grant.queues.iter().all(|queue| queue != "nowhere")
        && grant.limit.iter().all(|(resource, _)| *resource < 3)
        && grant.weights.iter().flatten().all(|(_, weight)| *weight > 0)
        && !has_a_bad_test(grant)
}

fn terms_of(grant: &Grant) -> impl PartialEq {
    let tests = [&grant.nodes, &grant.jobs, &grant.when];
    let borrowers = BTreeSet::from_iter(&grant.borrowers);
    (borrowers, &grant.queues, tests, grant.whole_nodes, grant.wait, grant.grace)
}

impl Model {
    /// [`Self::follow_news`] must come next.
    pub(crate) fn adopt(&mut self, lender: usize, layer: Layer, plan: &[Grant]) {
        let own = plan.iter().filter(|it| it.lender as usize == lender && is_valid(it));
        let mut grants = Vec::from_iter(own.cloned());
        for grant in &mut grants {
            grant.grace = grant.grace.min(self.config.settings.max_grace);
        }
        let old = self.lenders[lender].plan_mut(layer);
        let is_same =
            old.has_answered && old.grants.iter().map(terms_of).eq(grants.iter().map(terms_of));
        *old = LenderPlan { grants, has_answered: true, is_open: true };
        if layer == Layer::Own {
            self.lenders[lender].must_be_asked_by = None;
        }
        self.note_news(lender, if is_same { Terms::Same } else { Terms::New });
    }

    pub(crate) fn note_news(&mut self, lender: usize, terms: Terms) {
        self.lenders[lender].news = self.lenders[lender].news.max(Some(terms));
    }

    fn tests_nodes_or_jobs(&self, lender: usize) -> bool {
        self.lenders[lender].all_grants().any(|it| it.nodes.is_some() || it.jobs.is_some())
    }

    /// For a change to the node or the job of each of these runs.
    pub(crate) fn doubt_loans(&mut self, has_changed: impl Fn(&Run) -> bool) {
        let loans = self.running(|run| has_changed(run) && self.is_loan(&run.allocation));
        for lender in Vec::from_iter(loans.iter().map(|loan| self.partition(loan.node))) {
            if self.tests_nodes_or_jobs(lender) {
                self.note_news(lender, Terms::Same);
            }
        }
    }

    pub(crate) fn set_data(&mut self, key: &str, value: Option<&str>) {
        let holding = |model: &Self, lender: usize| {
            Vec::from_iter(model.lenders[lender].all_grants().map(|grant| model.holds_now(grant)))
        };
        let before = [0, 1, 2].map(|lender| holding(self, lender));
        self.data.remove(key);
        self.data.extend(value.map(|value| (key.into(), value.into())));
        for (lender, before) in before.into_iter().enumerate() {
            if holding(self, lender) != before {
                self.note_news(lender, Terms::New);
            }
        }
    }

    pub(crate) fn follow_news(&mut self) {
        for lender in 0..3 {
            if let Some(terms) = self.lenders[lender].news.take() {
                self.match_loans(lender, terms == Terms::Same && self.tests_nodes_or_jobs(lender));
            }
        }
    }

    /// Oldest first. With `keeps_grants`, each loan first tries the grant that it has.
    pub(crate) fn match_loans(&mut self, lender: usize, keeps_grants: bool) {
        if !self.lenders[lender].own.has_answered {
            return;
        }
        let is_loan_here = |run: &Run| {
            self.partition(run.allocation.node) == lender
                && self.is_loan(&run.allocation)
                && !run.is_stranded
        };
        let loans = self.runs.iter().filter(|(_, run)| is_loan_here(run));
        let before = Vec::from_iter(loans.map(|(id, run)| (*id, run.cover)));
        for (id, _) in &before {
            let run = self.run(*id);
            (run.cover, run.awaits_plan) = (None, false);
        }
        if keeps_grants {
            for (id, cover) in &before {
                self.charge(*id, |part| cover.is_some_and(|it| it.parts().any(|own| own == part)));
            }
        }
        for (id, _) in &before {
            if self.runs[id].cover.is_none() {
                self.charge(*id, |_| true);
            }
        }
    }

    /// Covers a loan by the first grant of each policy that `may_choose` allows and that takes it.
    fn charge(&mut self, id: RunId, may_choose: impl Fn((Layer, usize)) -> bool) {
        let loan = &self.runs[&id].allocation;
        let lender = self.lender_of(loan);
        let is_neighbour =
            |run: &&Run| run.allocation.node == loan.node && run.allocation.home != loan.home;
        let neighbours = Vec::from_iter(self.runs.values().filter(is_neighbour));
        if neighbours.iter().any(|run| run.cover.is_some() && run.allocation.is_whole) {
            return;
        }
        let is_alone = neighbours.iter().all(|run| self.is_uncovered(run));
        let running = self.running(|_| true);
        let first = |layer| {
            (0..lender.grants(layer).len()).find(|&index| {
                may_choose((layer, index))
                    && (is_alone || !lender.grants(layer)[index].whole_nodes)
                    && self.admits((layer, index), loan, None)
                    && self.is_within_part(loan, (layer, index), &running)
            })
        };
        let Some(own) = first(Layer::Own) else { return };
        let ceiling = first(Layer::Ceiling);
        if ceiling.is_none() && lender.ceiling.as_ref().is_some_and(|plan| plan.has_answered) {
            return;
        }
        let cover = Cover { own, ceiling };
        let is_whole = lender.grants_of(cover).any(|grant| grant.whole_nodes)
            || (loan.is_whole && !lender.has_all_plans());
        let run = self.run(id);
        (run.cover, run.allocation.is_whole) = (Some(cover), is_whole);
    }
}
