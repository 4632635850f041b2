//! Plays the sharing policies, and checks the views that they are given.

use heddle_core::sharing::{Plan, PlanRequest, RequestId, Slot};

use crate::driver::Driver;
use crate::generate::{PARTITIONS, chance};
use crate::model::{add, sum};

/// The sharing policy in one slot.
pub(crate) struct Policy {
    /// Tells it from the policies that it has replaced.
    pub(crate) version: u32,
    /// What it last answered.
    plan: Plan,
    /// The state of its last plan, which its next view must carry.
    pub(crate) state: Vec<u8>,
}

impl Driver {
    pub(crate) fn governed(&self, slot: Slot) -> Vec<usize> {
        let own =
            |index: usize| Slot::Partition(self.scheduler.partition(PARTITIONS[index]).unwrap());
        (0..3)
            .filter(|index| {
                slot == if self.policies.contains_key(&own(*index)) {
                    own(*index)
                } else {
                    Slot::Cluster
                }
            })
            .collect()
    }

    pub(crate) fn answer(&mut self, request: RequestId, slot: Slot, version: u32) {
        if self.policies[&slot].version != version {
            self.note("stale answer");
            return self.scheduler.answer(request, Ok(self.generator.plan()));
        }
        if self.is_unreliable() {
            for lender in self.governed(slot) {
                self.model.lenders[lender].is_open = false;
            }
            return self.scheduler.answer(request, Err("it trapped".into()));
        }
        let policy = self.policies.get_mut(&slot).unwrap();
        if !self.is_calm && chance(&mut self.generator.rng, 10) {
            policy.plan = self.generator.plan();
        }
        if self.is_disrupted {
            policy.state = vec![self.disruptions.rng.u8(..)];
        }
        let mut plan = policy.plan.clone();
        plan.state = policy.state.clone();
        self.say(|_| format!("{slot:?} grants {:?}", plan.grants));
        for lender in self.governed(slot) {
            self.model.adopt(lender, &plan.grants);
        }
        self.scheduler.answer(request, Ok(plan));
    }

    pub(crate) fn install(&mut self, slot: Slot) {
        self.versions += 1;
        let policy =
            Policy { version: self.versions, plan: self.generator.plan(), state: Vec::new() };
        self.policies.insert(slot, policy);
        for lender in self.governed(slot) {
            self.model.lenders[lender].is_open = false;
        }
        self.scheduler.install_policy(slot);
    }

    /// The view's sums are the model's, and a partition's own policy learns nothing of others' use.
    pub(crate) fn check_view(&self, PlanRequest { slot, view, .. }: &PlanRequest) {
        assert_eq!(view.state, self.policies[slot].state, "a policy's state is lost");
        for (index, partition) in view.partitions.iter().enumerate() {
            let sees = matches!(slot, Slot::Partition(own) if own.index() == index)
                || *slot == Slot::Cluster;
            let here = self
                .model
                .running(|run| sees && self.model.partition(run.allocation.node) == index);
            let (loans, own): (Vec<_>, Vec<_>) =
                here.into_iter().partition(|allocation| self.model.is_loan(allocation));
            let occupied = self.model.occupied(|node| sees && self.model.partition(node) == index);
            assert_eq!(partition.used, add(sum(own), occupied).map(|units| units as u64));
            if sees {
                assert_eq!(
                    partition.capacity,
                    self.model.capacity(index).map(|units| units as u64)
                );
            }
            let lent =
                [0, 1, 2].map(|r| partition.loans.iter().map(|loan| loan.amounts[r]).sum::<u64>());
            assert_eq!(lent, sum(loans).map(|units| units as u64));
            assert!(
                sees || (partition.capacity == [0; 3]
                    && partition.demand.len() <= 1
                    && partition.demand.iter().all(|it| it.queue.is_none()))
            );
        }
    }
}
