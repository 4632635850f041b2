//! When each policy is asked, and what becomes of a late or failed answer.

use super::{GrantId, Lending};
use crate::api::sharing::{Follows, GrantOrder, InvalidGrant, Plan, PlanRequest, Slot, View};
use crate::api::{Decision, PlanScope, Time};
use crate::change::Changes;
use crate::evictions::Evictions;
use crate::ids::{PartitionId, RequestId, RequestIds};
use crate::ledger::Ledger;
use crate::world::World;

#[derive(Default)]
pub(super) struct Policy {
    /// The question that it has yet to answer.
    asked: Option<RequestId>,
    /// The last view that was made for it, with [`Lending::version`] at that time. `None` if it must
    /// be asked whatever the view.
    seen: Option<(u64, View)>,
    not_before: Time,
    ask_again: Option<Time>,
    state: Vec<u8>,
    faults_in_a_row: u32,
    fault: Option<String>,
    /// By preference.
    pub(super) grants: Vec<GrantId>,
    pub(super) order: GrantOrder,
    follows: Follows,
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
        let has_seen_all = self.seen.as_ref().is_some_and(|(seen, _)| match self.follows {
            Follows::Everything => *seen == lending.version && !lending.demand.is_stale(),
            Follows::Capacity => *seen >= lending.capacity_version,
        });
        let wanted = if has_seen_all { self.ask_again? } else { Time::ZERO };
        Some(wanted.max(self.not_before))
    }

    fn has_seen(&self, view: &View) -> bool {
        self.seen.as_ref().is_some_and(|(_, seen)| {
            seen.partitions == view.partitions
                && seen.queues == view.queues
                && seen.resources == view.resources
        })
    }
}

impl Lending {
    /// Puts a policy in a slot. Its lenders are closed until it has answered.
    pub(crate) fn install_policy(&mut self, slot: Slot, state: Vec<u8>) {
        self.policies.insert(slot, Policy { state, ..Policy::default() });
        self.close_lenders(slot);
    }

    pub(crate) fn remove_policy(&mut self, partition: PartitionId) {
        if self.policies.remove(&Slot::Partition(partition)).is_none() {
            return;
        }
        self.close(partition);
        if let Some(cluster) = self.policies.get_mut(&Slot::Cluster) {
            // An answer on its way was made without this partition, and would recall its loans.
            cluster.asked = None;
            cluster.must_be_asked();
        }
    }

    fn close_lenders(&mut self, slot: Slot) {
        for lender in self.governed_by(slot) {
            self.close(lender);
        }
        self.version += 1;
    }

    pub(super) fn close(&mut self, lender: PartitionId) {
        self.lenders[lender].is_open = false;
        self.has_closed_a_lender = true;
    }

    /// Whether a lender has been closed since the last call, so that holds on its loans must fall.
    pub(crate) fn take_closings(&mut self) -> bool {
        std::mem::take(&mut self.has_closed_a_lender)
    }

    pub(crate) fn policy_state(&self, slot: Slot) -> &[u8] {
        self.policies.get(&slot).map_or(&[], |policy| &policy.state)
    }

    /// Why the lender's policy has no plan in force, if it has failed.
    pub(crate) fn fault(&self, lender: PartitionId) -> Option<&str> {
        self.policies.get(&self.governor(lender))?.fault.as_deref()
    }

    /// When some policy may next have to be asked.
    pub(crate) fn next_time(&self) -> Option<Time> {
        self.policies.values().filter_map(|policy| policy.due(self)).min()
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
        let mut due_slots = Vec::new();
        for (slot, policy) in &self.policies {
            if policy.due(self).is_some_and(|time| time <= now) {
                due_slots.push(*slot);
            }
        }
        let mut changes = Changes::default();
        for slot in due_slots {
            let view = self.view(world, ledger, slot);
            let policy = self.policies.get_mut(&slot).expect("the policy is due");
            policy.not_before = now + world.settings().replan;
            if !policy.has_seen(&view) || policy.ask_again.is_some_and(|time| time <= now) {
                let id = requests.next();
                policy.asked = Some(id);
                policy.ask_again = None;
                let view = View { state: policy.state.clone(), ..view.clone() };
                changes.decide(Decision::Plan(Box::new(PlanRequest { id, slot, view })));
            }
            policy.seen = Some((self.version, view));
        }
        changes
    }

    /// Takes a policy's plan, or the cause of its failure, unless the request is no longer open.
    pub(crate) fn answer(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        evictions: &mut Evictions,
        request: RequestId,
        answer: Result<Plan, String>,
    ) -> Changes {
        let Some((&slot, _)) =
            self.policies.iter().find(|(_, policy)| policy.asked == Some(request))
        else {
            return Changes::default();
        };
        let checked = answer.and_then(|plan| Ok((self.check_plan(world, slot, &plan)?, plan)));
        let policy = self.policies.get_mut(&slot).expect("the policy has been asked");
        policy.asked = None;
        let (invalid, mut plan) = match checked {
            Ok(checked) => checked,
            Err(cause) => return self.fail(world, slot, cause),
        };
        policy.ask_again = plan.ask_again;
        policy.state = std::mem::take(&mut plan.state);
        policy.faults_in_a_row = 0;
        policy.fault = None;

        let mut valid = Vec::new();
        for (index, grant) in plan.grants.into_iter().enumerate() {
            if invalid.binary_search_by_key(&index, |dropped| dropped.index).is_err() {
                valid.push(grant);
            }
        }
        plan.grants = valid;
        let mut changes = Changes::default();
        if !invalid.is_empty() {
            changes.decide(Decision::GrantsDropped { slot, grants: invalid });
        }
        let follows = plan.follows;
        changes.append(self.adopt_plan(world, ledger, evictions, slot, plan));

        // Only a new plan can call a recall off, as it should once other loans have ended.
        let is_recalling =
            self.governed_by(slot).into_iter().any(|id| self.lenders[id].has_unmatched_loans);
        let policy = self.policies.get_mut(&slot).expect("the policy has just answered");
        policy.follows = if is_recalling { Follows::Everything } else { follows };
        changes
    }

    fn check_plan(
        &self,
        world: &World,
        slot: Slot,
        plan: &Plan,
    ) -> Result<Vec<InvalidGrant>, String> {
        let partitions =
            world.partition_ids().map(|id| (world.partition_name(id), self.governor(id) == slot));
        let scope = PlanScope {
            partitions: partitions.collect(),
            resources: world.resources().count(),
            has_queue: &|path| world.queues().get(path).is_some(),
        };
        scope.check(plan)
    }

    /// Running loans stay as they are, and no new one starts.
    fn fail(&mut self, world: &World, slot: Slot, cause: String) -> Changes {
        let policy = self.policies.get_mut(&slot).expect("the policy has just failed");
        // A call that loops burns its whole budget, so each fault doubles the pause.
        let pause =
            world.settings().replan.saturating_mul(2_u32.saturating_pow(policy.faults_in_a_row));
        policy.faults_in_a_row += 1;
        policy.not_before = world.now() + pause;
        policy.ask_again = Some(world.now());
        policy.fault = Some(cause.clone());
        self.close_lenders(slot);
        Decision::PolicyFault { slot, cause }.into()
    }
}
