//! Puts a plan's grants in force, and follows the other changes that bear on what they allow.

use std::collections::BTreeMap;
use std::mem;

use super::grants::ActiveGrant;
use super::lender::{Lender, LenderPlan, layer_of};
use super::matching::Preference;
use super::{GrantId, Lending};
use crate::api::ValidGrant;
use crate::api::sharing::{Plan, Slot};
use crate::change::{Change, Changes};
use crate::evictions::Evictions;
use crate::ids::PartitionId;
use crate::ledger::{Layer, Ledger};
use crate::world::World;

/// What has changed for one lender since its loans were last matched.
#[derive(Clone, Copy, Default)]
pub(super) struct News {
    /// Who may borrow, or how.
    has_new_terms: bool,
    has_new_limits: bool,
    /// It has been closed, or its borrowers have new ranks or weights.
    has_new_chances: bool,
    /// Some loan may have lost its grant or gained one, although the terms are the same.
    has_doubtful_loans: bool,
}

impl News {
    fn between(old: &LenderPlan, new: &LenderPlan) -> Self {
        let pairs = || old.grants.iter().zip(&new.grants);
        Self {
            has_new_terms: !old.has_answered
                || old.grants.len() != new.grants.len()
                || pairs().any(|(old, new)| old.terms != new.terms),
            has_new_limits: pairs().any(|(old, new)| old.limit != new.limit),
            has_new_chances: !old.is_open,
            has_doubtful_loans: false,
        }
    }

    fn include(&mut self, other: Self) {
        self.has_new_terms |= other.has_new_terms;
        self.has_new_limits |= other.has_new_limits;
        self.has_new_chances |= other.has_new_chances;
        self.has_doubtful_loans |= other.has_doubtful_loans;
    }

    /// A plan without tests matches the oldest first, as WIT 0.1 says that each plan does.
    fn preference(self, lender: &Lender) -> Preference {
        let has_tests = lender.all_grants().any(ActiveGrant::tests_nodes_or_jobs);
        if !self.has_new_terms && (self.has_doubtful_loans || has_tests) {
            Preference::Holder
        } else {
            Preference::Oldest
        }
    }

    fn may_help_borrowers(self) -> bool {
        self.has_new_terms || self.has_new_chances
    }
}

impl Lending {
    /// Takes the `valid` grants of a plan. Returns whether any lender has new terms.
    pub(super) fn adopt_plan(
        &mut self,
        world: &mut World,
        ledger: &mut Ledger,
        slot: Slot,
        plan: &Plan,
        valid: Vec<ValidGrant<'_>>,
    ) -> bool {
        let mut plans = BTreeMap::new();
        for lender in self.governed_by(slot) {
            plans.insert(
                lender,
                LenderPlan { has_answered: true, is_open: true, ..LenderPlan::default() },
            );
        }
        let mut ids = Vec::new();
        for grant in valid {
            let lender = PartitionId(grant.grant.lender);
            let own =
                plans.get_mut(&lender).expect("a valid grant's lender is governed by the slot");
            ids.push(GrantId { lender, index: own.grants.len() as u32, ceiling: None });
            own.grants.push(ActiveGrant::new(world, grant));
        }
        for refusal in &plan.refusals {
            if let Some(own) = plans.get_mut(&PartitionId(refusal.lender)) {
                own.refusals.push(refusal.clone());
            }
        }

        let layer = layer_of(slot);
        if layer == Layer::Own {
            let policy = self.policies.get_mut(&slot).expect("the policy has just answered");
            self.must_index |= policy.grants != ids || policy.order != plan.order;
            policy.grants = ids;
            policy.order = plan.order;
        }
        let mut has_new_terms = false;
        for (id, new) in plans {
            let current = self.lenders[id].plan_mut(layer);
            let mut news = News::between(current, &new);
            let pairs = || current.grants.iter().zip(&new.grants);
            if layer == Layer::Own && pairs().any(|(old, new)| old.precedence != new.precedence) {
                ledger.forget_victories_on(id);
                news.has_new_chances = true;
            }
            self.must_index |=
                news.may_help_borrowers() || pairs().any(|(old, new)| old.group != new.group);
            mem::replace(current, new).release(world);
            has_new_terms |= news.has_new_terms;
            self.note(id, news);
        }
        has_new_terms
    }

    pub(crate) fn remove_ceiling(&mut self, world: &mut World) {
        if self.policies.remove(&Slot::Ceiling).is_none() {
            return;
        }
        for id in world.partition_ids() {
            if let Some(plan) = self.lenders[id].ceiling.take() {
                plan.release(world);
            }
            self.note(id, News { has_new_terms: true, ..News::default() });
        }
        self.must_index = true;
    }

    /// Several keys may change at once, so the grants follow in [`Self::follow_news`].
    pub(crate) fn note_new_data(&mut self) {
        self.has_new_data = true;
        self.version += 1;
        self.data_version = self.version;
    }

    /// For a change to a node or a job that has a loan from `lender`.
    pub(crate) fn doubt_loans(&mut self, lender: PartitionId) {
        if self.lenders[lender].all_grants().any(ActiveGrant::tests_nodes_or_jobs) {
            self.match_again(lender);
        }
    }

    pub(super) fn match_again(&mut self, lender: PartitionId) {
        self.note(lender, News { has_doubtful_loans: true, ..News::default() });
    }

    fn note(&mut self, lender: PartitionId, news: News) {
        self.news.entry(lender).or_default().include(news);
    }

    fn follow_data(&mut self, world: &World) {
        for id in world.partition_ids() {
            let lender = &mut self.lenders[id];
            let of_ceiling = lender.ceiling.iter_mut().flat_map(|plan| &mut plan.grants);
            let mut has_new_terms = false;
            for grant in lender.own.grants.iter_mut().chain(of_ceiling) {
                has_new_terms |= grant.follow_data(world);
            }
            if has_new_terms {
                self.note(id, News { has_new_terms, ..News::default() });
            }
        }
    }

    /// Matches the loans of each lender that has news, and tells whom that may help or hinder.
    pub(crate) fn follow_news(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        evictions: &mut Evictions,
    ) -> Changes {
        if mem::take(&mut self.has_new_data) {
            self.follow_data(world);
        }
        let mut changes = Changes::default();
        if self.news.is_empty() {
            return changes;
        }
        // Each borrower is reported once, although thousands of lenders may name it.
        let mut is_reported = vec![false; self.lenders.len()];
        for (id, news) in mem::take(&mut self.news) {
            let mut has_moved_loans = false;
            if news.has_new_terms || news.has_doubtful_loans || !self.loans_would_stay(ledger, id) {
                let preference = news.preference(&self.lenders[id]);
                has_moved_loans =
                    self.match_loans(world, ledger, evictions, id, preference, &mut changes);
            }
            if has_moved_loans || news.has_new_limits {
                changes.push(Change::GrantRoom(id));
            }
            // A loan that has moved to another grant may have another rank or weight.
            let grants = &self.lenders[id].own.grants;
            let has_precedence = grants.iter().any(|grant| grant.precedence.is_weighed());
            if news.may_help_borrowers()
                || (has_moved_loans && (has_precedence || self.has_ranks(id)))
            {
                for borrower in grants.iter().flat_map(|grant| grant.terms.borrowers.iter()) {
                    if !mem::replace(&mut is_reported[borrower], true) {
                        changes.push(Change::NewGrants(borrower));
                    }
                }
            }
            if news.may_help_borrowers() || has_moved_loans || news.has_new_limits {
                for &hold in &ledger.partition(id).loan_holds {
                    changes.push(Change::HoldInDoubt(hold));
                }
            }
            // A view has the loans under each grant that has a name.
            if has_moved_loans && self.lenders[id].all_grants().any(|grant| !grant.name.is_empty())
            {
                self.version += 1;
            }
        }
        if mem::take(&mut self.must_index) {
            self.index_grants();
            changes.append(self.weigh_borrowers(world, ledger));
        }
        changes
    }
}
