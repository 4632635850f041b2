//! When each policy is asked, and what becomes of a late or failed answer.

use std::sync::Arc;
use std::time::Duration;

use heddle_grammar::Expr;

use super::lender::layer_of;
use super::{GrantId, Lending, ParsedInterests, warnings};
use crate::api::sharing::{GrantOrder, InvalidGrant, Plan, PlanRequest, Slot, View};
use crate::api::{Decision, PlanScope, Time, ValidGrant};
use crate::change::Changes;
use crate::ids::{PartitionId, RequestId, RequestIds};
use crate::ledger::{Layer, Ledger};
use crate::world::{World, check_types};

/// The pause after a fault stops doubling here, so that a policy whose trouble has passed is soon back.
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct Policy {
    interests: ParsedInterests,
    /// The question that it has yet to answer.
    asked: Option<RequestId>,
    /// The last view that was made for it, with [`Lending::version`] at that time. `None` if it must
    /// be asked whatever the view.
    seen: Option<(u64, View)>,
    not_before: Time,
    ask_again: Option<Time>,
    state: Vec<u8>,
    state_from: Option<String>,
    faults_in_a_row: u32,
    fault: Option<String>,
    cut_grace: Option<String>,
    warnings_about_tests: Vec<String>,
    /// Some of its grants' tests of the data, whose warnings change with the data.
    data_tests: Vec<Arc<Expr>>,
    /// By preference. The ceiling lists none.
    pub(super) grants: Vec<GrantId>,
    pub(super) order: GrantOrder,
}

impl Policy {
    pub(super) fn must_be_asked(&mut self) {
        self.seen = None;
    }

    /// When a view must next be made for it.
    fn due(&self, lending: &Lending) -> Option<Time> {
        if self.asked.is_some() {
            return None;
        }
        let has_seen_all =
            self.seen.as_ref().is_some_and(|(seen, _)| !self.may_have_news(lending, *seen));
        let wanted = if has_seen_all { self.ask_again? } else { Time::ZERO };
        Some(wanted.max(self.not_before))
    }

    fn may_have_news(&self, lending: &Lending, seen: u64) -> bool {
        let asked = &self.interests.asked;
        (self.interests.follow_work() && seen != lending.version)
            || (asked.demand && lending.demand.is_stale())
            || (asked.data && seen < lending.data_version)
            || seen < lending.capacity_version
    }

    fn has_seen(&self, view: &View) -> bool {
        self.seen.as_ref().is_some_and(|(_, seen)| {
            seen.partitions == view.partitions
                && seen.queues == view.queues
                && seen.resources == view.resources
                && seen.data == view.data
        })
    }
}

/// A plan that is no fault.
pub(crate) struct CheckedPlan<'a> {
    plan: &'a Plan,
    valid: Vec<ValidGrant<'a>>,
    invalid: Vec<InvalidGrant>,
}

impl CheckedPlan<'_> {
    pub(crate) fn reads_users(&self) -> bool {
        self.valid.iter().filter_map(|it| it.tests.jobs.as_deref()).any(crate::api::reads_user)
    }
}

impl Lending {
    /// Puts a policy in a slot. Its lenders are closed until it has answered.
    pub(crate) fn install_policy(
        &mut self,
        slot: Slot,
        interests: ParsedInterests,
        state: Vec<u8>,
        state_from: Option<String>,
    ) {
        self.policies.insert(slot, Policy { interests, state, state_from, ..Policy::default() });
        self.close_lenders(slot);
    }

    pub(crate) fn remove_policy(&mut self, partition: PartitionId) {
        if self.policies.remove(&Slot::Partition(partition)).is_none() {
            return;
        }
        self.close(partition, Layer::Own);
        if let Some(cluster) = self.policies.get_mut(&Slot::Cluster) {
            // An answer on its way was made without this partition, and would recall its loans.
            cluster.asked = None;
            cluster.must_be_asked();
        }
    }

    fn close_lenders(&mut self, slot: Slot) {
        for lender in self.governed_by(slot) {
            self.close(lender, layer_of(slot));
        }
        self.version += 1;
        // A partition's own policy changes which partitions the cluster's may lend.
        self.capacity_version = self.version;
    }

    pub(super) fn close(&mut self, lender: PartitionId, layer: Layer) {
        self.lenders[lender].plan_mut(layer).is_open = false;
        self.has_closed_a_lender = true;
    }

    /// Whether a lender has been closed since the last call, so that holds on its loans must fall.
    pub(crate) fn take_closings(&mut self) -> bool {
        std::mem::take(&mut self.has_closed_a_lender)
    }

    pub(crate) fn policy_state(&self, slot: Slot) -> &[u8] {
        self.policies.get(&slot).map_or(&[], |policy| &policy.state)
    }

    pub(crate) fn policy_warnings(&self, world: &World, slot: Slot) -> Vec<String> {
        let Some(policy) = self.policies.get(&slot) else { return Vec::new() };
        let of_the_plan = policy.cut_grace.iter().chain(&policy.warnings_about_tests).cloned();
        of_the_plan.chain(warnings::about_data(world, &policy.data_tests)).collect()
    }

    /// For a lender that is closed: whose plan it lacks, and the cause if that policy has failed.
    pub(crate) fn fault(&self, lender: PartitionId) -> (Layer, Option<&str>) {
        let slot =
            if self.lenders[lender].own.is_open { Slot::Ceiling } else { self.governor(lender) };
        (layer_of(slot), self.policies.get(&slot).and_then(|policy| policy.fault.as_deref()))
    }

    /// When some policy may next have to be asked, or some recall may be called off.
    pub(crate) fn next_time(&self) -> Option<Time> {
        let due = self.policies.values().filter_map(|policy| policy.due(self));
        due.chain(self.recalls.due(self.version)).min()
    }

    /// Asks each policy that is due, unless it has seen the same view and has not asked to be called.
    pub(crate) fn ask_due_policies(
        &mut self,
        world: &World,
        ledger: &Ledger,
        requests: &mut RequestIds,
    ) -> Changes {
        debug_assert!(!self.demand.is_stale(), "the demand is updated first");
        let now = world.now();
        self.review_recalls(world);
        let mut due_slots = Vec::new();
        for (slot, policy) in &self.policies {
            if policy.due(self).is_some_and(|time| time <= now) {
                due_slots.push(*slot);
            }
        }
        let mut changes = Changes::default();
        for slot in due_slots {
            let view = self.view(world, ledger, slot, &self.policies[&slot].interests);
            let policy = self.policies.get_mut(&slot).expect("the policy is due");
            policy.not_before = now + world.settings().replan;
            if !policy.has_seen(&view) || policy.ask_again.is_some_and(|time| time <= now) {
                let id = requests.next();
                policy.asked = Some(id);
                policy.ask_again = None;
                let state_from = policy.state_from.clone();
                let view = View { state: policy.state.clone(), state_from, ..view.clone() };
                changes.decide(Decision::Plan(Box::new(PlanRequest { id, slot, view })));
            }
            policy.seen = Some((self.version, view));
        }
        changes
    }

    /// Whether the lender's policy is asked whenever a loan ends.
    pub(super) fn follows_loans(&self, lender: PartitionId) -> bool {
        self.policies.get(&self.governor(lender)).is_some_and(|it| it.interests.asked.loans)
    }

    /// Closes a request, and returns whom it was for. `None` if it is no longer open.
    pub(crate) fn close_request(&mut self, request: RequestId) -> Option<Slot> {
        let (slot, policy) = self.policies.iter_mut().find(|(_, it)| it.asked == Some(request))?;
        policy.asked = None;
        Some(*slot)
    }

    /// Sorts out the grants to drop, or says why the whole plan is a fault.
    pub(crate) fn check_plan<'p>(
        &self,
        world: &World,
        slot: Slot,
        plan: &'p Plan,
    ) -> Result<CheckedPlan<'p>, String> {
        let partitions =
            world.partition_ids().map(|id| (world.partition_name(id), self.has_a_say(slot, id)));
        let scope = PlanScope {
            partitions: partitions.collect(),
            resources: world.resources().count(),
            has_queue: &|path| world.queues().can_have(path),
            check_types: &|expr| check_types(world.attributes(), expr).map_err(|it| it.to_string()),
        };
        let (valid, invalid) = scope.check(plan)?;
        Ok(CheckedPlan { plan, valid, invalid })
    }

    /// Puts a plan in force. [`Self::follow_news`] must come next.
    pub(crate) fn accept(
        &mut self,
        world: &mut World,
        ledger: &mut Ledger,
        slot: Slot,
        CheckedPlan { plan, valid, invalid }: CheckedPlan<'_>,
    ) -> Changes {
        let cut_grace = warnings::cut_grace(world, &valid).filter(|_| slot != Slot::Ceiling);
        let node_tests = warnings::first_tests(&valid, |tests| &tests.nodes);
        let job_tests = warnings::first_tests(&valid, |tests| &tests.jobs);
        let data_tests = warnings::first_tests(&valid, |tests| &tests.when);
        let has_new_terms = self.adopt_plan(world, ledger, slot, plan, valid);

        let policy = self.policies.get_mut(&slot).expect("the policy has just answered");
        policy.ask_again = plan.ask_again.map(|time| world.time_of(time));
        policy.state.clone_from(&plan.state);
        policy.state_from = None;
        policy.faults_in_a_row = 0;
        policy.fault = None;
        policy.cut_grace = cut_grace;
        if has_new_terms {
            policy.warnings_about_tests = warnings::about_nodes(world, &node_tests);
            policy.warnings_about_tests.extend(warnings::about_jobs(world, &job_tests));
            policy.data_tests = data_tests;
        }
        if invalid.is_empty() {
            return Changes::default();
        }
        Decision::GrantsDropped { slot, grants: invalid }.into()
    }

    /// Running loans stay as they are, and no new one starts.
    pub(crate) fn fail(&mut self, world: &World, slot: Slot, cause: String) -> Changes {
        let policy = self.policies.get_mut(&slot).expect("the policy has just failed");
        // A call that loops burns its whole budget, so each fault doubles the pause.
        let replan = world.settings().replan;
        let pause = replan.saturating_mul(2_u32.saturating_pow(policy.faults_in_a_row));
        policy.faults_in_a_row = policy.faults_in_a_row.saturating_add(1);
        policy.not_before = world.now() + pause.min(LONGEST_PAUSE.max(replan));
        policy.ask_again = Some(world.now());
        policy.fault = Some(cause.clone());
        self.close_lenders(slot);
        Decision::PolicyFault { slot, cause }.into()
    }
}
