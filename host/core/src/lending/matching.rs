//! Puts a plan's grants in force, and matches the running loans to them.

use std::collections::BTreeMap;
use std::mem;

use super::grants::ActiveGrant;
use super::{GrantId, Lending};
use crate::amounts::Amounts;
use crate::api::sharing::{Plan, Refusal, Slot};
use crate::change::{Change, Changes};
use crate::evictions::Evictions;
use crate::ids::PartitionId;
use crate::ledger::{Cover, Ledger, When};
use crate::work::Shape;
use crate::world::World;

/// One lender's part of a plan.
#[derive(Default)]
struct LenderPlan {
    grants: Vec<ActiveGrant>,
    refusals: Vec<Refusal>,
}

impl Lending {
    /// The plan must have no invalid grant left.
    pub(super) fn adopt_plan(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        evictions: &mut Evictions,
        slot: Slot,
        plan: Plan,
    ) -> Changes {
        let Plan { grants, refusals, order, .. } = plan;
        let mut plans = BTreeMap::new();
        for lender in self.governed_by(slot) {
            plans.insert(lender, LenderPlan::default());
        }
        let mut ids = Vec::new();
        for grant in &grants {
            let lender = PartitionId(grant.lender);
            let plan =
                plans.get_mut(&lender).expect("a valid grant's lender is governed by the slot");
            ids.push(GrantId { lender, index: plan.grants.len() as u32 });
            plan.grants.push(ActiveGrant::new(world, grant));
        }
        for refusal in refusals {
            if let Some(plan) = plans.get_mut(&PartitionId(refusal.lender)) {
                plan.refusals.push(refusal);
            }
        }

        let policy = self.policies.get_mut(&slot).expect("the policy has just answered");
        let mut must_index = policy.grants != ids || policy.order != order;
        policy.grants = ids;
        policy.order = order;
        let mut changes = Changes::default();
        // Each borrower is reported once, although thousands of lenders may name it.
        let mut is_reported = vec![false; self.lenders.len()];
        for (id, plan) in plans {
            let lender = &mut self.lenders[id];
            let pairs = || lender.grants.iter().zip(&plan.grants);
            let has_same_terms = lender.grants.len() == plan.grants.len()
                && pairs().all(|(old, new)| old.terms == new.terms);
            let has_same_limits = pairs().all(|(old, new)| old.limit == new.limit);
            let has_same_precedence = pairs().all(|(old, new)| old.precedence == new.precedence);
            must_index |= pairs().any(|(old, new)| old.group != new.group);
            if !has_same_precedence {
                ledger.forget_victories_on(id);
            }
            let is_new = !has_same_terms || !has_same_precedence || !lender.is_open;
            must_index |= is_new;
            lender.is_open = true;
            lender.grants = plan.grants;
            lender.refusals = plan.refusals;

            let mut has_moved_loans = false;
            if !has_same_terms || !self.loans_would_stay(ledger, id) {
                has_moved_loans = self.match_loans(world, ledger, evictions, id);
            }
            if has_moved_loans || !has_same_limits {
                changes.push(Change::GrantRoom(id));
            }
            // A loan that has moved to another grant may have another rank or weight.
            let grants = &self.lenders[id].grants;
            let has_precedence = grants.iter().any(|grant| grant.precedence.is_weighed());
            if is_new || (has_moved_loans && (has_precedence || self.has_ranks(id))) {
                for borrower in grants.iter().flat_map(|grant| grant.terms.borrowers.iter()) {
                    if !mem::replace(&mut is_reported[borrower], true) {
                        changes.push(Change::NewGrants(borrower));
                    }
                }
            }
            if is_new || has_moved_loans || !has_same_limits {
                for &hold in &ledger.partition(id).loan_holds {
                    changes.push(Change::HoldInDoubt(hold));
                }
            }
        }
        if must_index {
            self.index_grants();
            changes.append(self.weigh_borrowers(world, ledger));
        }
        changes
    }

    /// Under unchanged terms, matching changes nothing if each loan has one grant that it could be
    /// under, and that grant's limit still holds it.
    fn loans_would_stay(&self, ledger: &Ledger, id: PartitionId) -> bool {
        let lender = &self.lenders[id];
        if lender.has_unmatched_loans {
            return false;
        }
        for (grant, index) in lender.grants.iter().zip(0..) {
            let used =
                |resource| ledger.partition(id).used_under_grant(index, resource).at(When::Now);
            if grant.limit.iter().any(|(resource, limit)| used(resource) > limit) {
                return false;
            }
        }
        if lender.grants.len() < 2 {
            return true;
        }
        let mut is_named = vec![false; self.lenders.len()];
        for borrower in lender.grants.iter().flat_map(|grant| grant.terms.borrowers.iter()) {
            if mem::replace(&mut is_named[borrower], true) {
                return false;
            }
        }
        true
    }

    /// Charges each loan, oldest first, to the first grant that takes it, and recalls those that none
    /// takes. Returns whether any has changed its cover.
    fn match_loans(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        evictions: &mut Evictions,
        id: PartitionId,
    ) -> bool {
        let lender = &mut self.lenders[id];
        let mut used = vec![Amounts::default(); lender.grants.len()];
        let mut moved = Vec::new();
        // One run of each gang or single task that is newly recalled, or recalled no more.
        let mut turned = BTreeMap::new();
        lender.has_unmatched_loans = false;
        for &run in &ledger.partition(id).loans {
            let allocation = &ledger.run(run).allocation;
            let before = allocation.cover().expect("a lender lists only loans");
            if before == Cover::Stranded {
                continue;
            }
            let cover = charge_first_grant(world, id, &lender.grants, &mut used, &allocation.shape);
            lender.has_unmatched_loans |= cover == Cover::None;
            if cover != before {
                moved.push((run, cover));
            }
            if (cover == Cover::None) != (before == Cover::None) {
                let job = allocation.task.job;
                let single_run = if ledger.job(job).is_rigid_gang() { None } else { Some(run) };
                turned.insert((job, single_run), run);
            }
        }
        for &(run, cover) in &moved {
            ledger.set_cover(run, cover);
        }
        for run in turned.into_values() {
            evictions.update_recall(world, ledger, run);
        }
        !moved.is_empty()
    }

    /// For a loan that something else has started. No grant counts it against its limit yet, so its
    /// lender starts no other until the next plan has matched it.
    pub(crate) fn await_matching(&mut self, lender: PartitionId) {
        self.lenders[lender].has_unmatched_loans = true;
        self.close(lender);
        let slot = self.governor(lender);
        if let Some(policy) = self.policies.get_mut(&slot) {
            policy.must_be_asked();
        }
    }
}

/// `used` is what has been charged to each of `grants` so far.
fn charge_first_grant(
    world: &World,
    lender: PartitionId,
    grants: &[ActiveGrant],
    used: &mut [Amounts],
    shape: &Shape,
) -> Cover {
    for ((grant, used), index) in grants.iter().zip(used).zip(0..) {
        if grant.terms.borrowers.contains(shape.needs.home)
            && grant.check_terms(world, lender, shape).is_ok()
            && grant.check_limit(shape.request(), |resource| used.get(resource)).is_ok()
        {
            used.add_all(shape.request());
            return Cover::Grant(index);
        }
    }
    Cover::None
}
