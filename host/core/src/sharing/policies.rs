//! When each policy is asked, and what becomes of a late or failed answer.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Offer, Plan, PlanRequest, RequestId, Slot, View};
use crate::{Decision, PartitionId, Scheduler, Time};

#[derive(Default)]
pub(super) struct Policy {
    asked: Option<RequestId>,
    /// The picture that it last saw, or `None` if it must be asked whatever the picture.
    seen: Option<(u64, View)>,
    not_before: Time,
    ask_again: Option<Time>,
    state: Vec<u8>,
    faults_in_a_row: u32,
    pub(super) fault: Option<String>,
    /// Its grants, by preference.
    pub(super) offers: Vec<Offer>,
}

#[derive(Default)]
pub(crate) struct Policies {
    pub(super) slots: BTreeMap<Slot, Policy>,
    /// Rises whenever a view may have changed.
    picture: u64,
    /// By borrower: the grants that name it, by preference.
    pub(super) offers: Vec<Arc<[Offer]>>,
}

impl Policies {
    pub(crate) fn note_change(&mut self) {
        self.picture += 1;
    }

    pub(super) fn governor(&self, lender: PartitionId) -> Slot {
        Some(Slot::Partition(lender))
            .filter(|own| self.slots.contains_key(own))
            .unwrap_or(Slot::Cluster)
    }

    /// Has the lender's policy asked again, even if its view is the one that it last saw.
    pub(crate) fn require_plan(&mut self, lender: PartitionId) {
        if let Some(policy) = self.slots.get_mut(&self.governor(lender)) {
            policy.seen = None;
        }
    }

    /// Why the lender's policy has no plan in force, if it has failed.
    pub(crate) fn fault(&self, lender: PartitionId) -> Option<&str> {
        self.slots.get(&self.governor(lender))?.fault.as_deref()
    }

    fn due(&self, policy: &Policy, has_new_demand: bool) -> Option<Time> {
        let is_stale = has_new_demand
            || policy.seen.as_ref().is_none_or(|(picture, _)| *picture != self.picture);
        let wanted = if is_stale { Some(Time::ZERO) } else { policy.ask_again };
        wanted.filter(|_| policy.asked.is_none()).map(|time| time.max(policy.not_before))
    }
}

impl Scheduler {
    /// Says that a new policy, or a new config, is in `slot`. Its lenders start no loan until it
    /// has answered, and what its forerunner still answers is dropped.
    pub fn install_policy(&mut self, slot: Slot) {
        self.policies.slots.insert(slot, Policy::default());
        self.close_lenders(slot);
    }

    /// The same for a policy that was in `slot` before a restart, with its [`Self::policy_state`].
    pub fn resume_policy(&mut self, slot: Slot, state: Vec<u8>) {
        self.policies.slots.insert(slot, Policy { state, ..Policy::default() });
        self.close_lenders(slot);
    }

    /// The state that the next call of the policy in `slot` will get.
    pub fn policy_state(&self, slot: Slot) -> &[u8] {
        self.policies.slots.get(&slot).map_or(&[], |policy| &policy.state)
    }

    /// Returns a partition to the cluster's policy.
    pub fn remove_policy(&mut self, partition: PartitionId) {
        if self.policies.slots.remove(&Slot::Partition(partition)).is_some() {
            self.partitions[partition].lender.is_open = false;
            // An answer on its way was made without this partition, and would recall its loans.
            if let Some(cluster) = self.policies.slots.get_mut(&Slot::Cluster) {
                (cluster.asked, cluster.seen) = (None, None);
            }
        }
    }

    fn close_lenders(&mut self, slot: Slot) {
        for lender in self.governed_by(slot) {
            self.partitions[lender].lender.is_open = false;
        }
        self.policies.note_change();
    }

    pub(super) fn governed_by(&self, slot: Slot) -> Vec<PartitionId> {
        (0..self.partitions.len())
            .map(PartitionId::at)
            .filter(|id| self.policies.governor(*id) == slot)
            .collect()
    }

    /// Takes a policy's plan, or the cause of its failure. An answer to a request that is no longer
    /// open is dropped.
    pub fn answer(&mut self, request: RequestId, answer: Result<Plan, String>) {
        let mut slots = self.policies.slots.iter();
        let Some((&slot, _)) = slots.find(|(_, policy)| policy.asked == Some(request)) else {
            return;
        };
        let answer = answer.and_then(|plan| Ok((self.check_plan(slot, &plan)?, plan)));
        let Some(policy) = self.policies.slots.get_mut(&slot) else { return };
        policy.asked = None;
        match answer {
            Ok((invalid, Plan { grants, refusals, ask_again, state })) => {
                (policy.ask_again, policy.state) = (ask_again, state);
                (policy.faults_in_a_row, policy.fault) = (0, None);
                self.adopt_plan(slot, grants, invalid, refusals);
            }
            Err(cause) => {
                // A call that loops burns its whole budget, so each fault doubles the pause.
                let pause = self
                    .settings
                    .replan
                    .saturating_mul(2_u32.saturating_pow(policy.faults_in_a_row));
                policy.faults_in_a_row += 1;
                (policy.not_before, policy.ask_again) = (self.now + pause, Some(self.now));
                policy.fault = Some(cause.clone());
                self.close_lenders(slot);
                self.decisions.push(Decision::PolicyFault { slot, cause });
            }
        }
    }

    pub(crate) fn next_plan_time(&self) -> Option<Time> {
        let has_new_demand = self.demand.has_changes();
        self.policies
            .slots
            .values()
            .filter_map(|policy| self.policies.due(policy, has_new_demand))
            .min()
    }

    pub(crate) fn ask_due_policies(&mut self) {
        if self.next_plan_time().is_none_or(|time| time > self.now) {
            return;
        }
        self.update_demand();
        let is_due = |policy| self.policies.due(policy, false).is_some_and(|time| time <= self.now);
        let due: Vec<_> = self
            .policies
            .slots
            .iter()
            .filter(|(_, policy)| is_due(policy))
            .map(|(slot, _)| *slot)
            .collect();
        for slot in due {
            let (view, id) = (self.view(slot), RequestId(self.serial()));
            let Some(policy) = self.policies.slots.get_mut(&slot) else { continue };
            let is_news = policy.seen.as_ref().is_none_or(|(_, seen)| {
                (&seen.partitions, &seen.queues, &seen.resources)
                    != (&view.partitions, &view.queues, &view.resources)
            });
            policy.not_before = self.now + self.settings.replan;
            if is_news || policy.ask_again.is_some_and(|time| time <= self.now) {
                (policy.asked, policy.ask_again) = (Some(id), None);
                let view = View { state: policy.state.clone(), ..view.clone() };
                self.decisions.push(Decision::Plan(Box::new(PlanRequest { id, slot, view })));
                self.awaits_driver = true;
            }
            policy.seen = Some((self.policies.picture, view));
        }
    }
}
