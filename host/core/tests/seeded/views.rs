//! Checks the views that the sharing policies are given.

use heddle_core::sharing::{Interests, PartitionView, PlanRequest, Slot};

use crate::driver::Driver;
use crate::loans::Layer;
use crate::model::{Allocation, Model, Units, add, sum};
use crate::sharing_driver::layer_of;
use crate::terms::{attributes_pass, job_passes};

fn amounts(units: Units, is_shown: bool) -> Vec<u64> {
    units.iter().map(|units| if is_shown { *units as u64 } else { 0 }).collect()
}

impl Driver {
    /// The view's sums are the model's, and a partition's own policy learns nothing of others' use.
    pub(crate) fn check_view(&self, PlanRequest { slot, view, .. }: &PlanRequest) {
        let (model, policy) = (&self.model, &self.policies[slot]);
        assert_eq!(view.state, policy.state, "a policy's state is lost");
        let data = model.data.clone().into_iter().filter(|_| policy.interests.data);
        assert_eq!(view.data, Vec::from_iter(data));
        for (index, partition) in view.partitions.iter().enumerate() {
            if matches!(slot, Slot::Partition(own) if own.index() != index) {
                assert_eq!([&partition.capacity, &partition.used], [&[0; 3]; 2]);
                assert!(partition.loans.is_empty() && partition.grants.is_empty());
                assert!(partition.nodes.iter().all(|nodes| nodes.count == 0));
                assert!(partition.demand.len() <= 1);
                assert!(partition.demand.iter().all(|it| it.queue.is_none()));
                assert!(partition.demand.iter().all(|it| it.passes.is_empty()));
                continue;
            }
            model.check_sums(index, partition, &policy.interests);
            if !matches!(slot, Slot::Partition(_)) {
                model.check_loans_by_test(index, partition, &policy.interests);
            }
        }
    }

    /// What the scheduler has lent under each grant is what the model has.
    pub(crate) fn has_same_matches(&mut self, lender: usize) -> bool {
        let ceiling = self.policies.contains_key(&Slot::Ceiling).then_some(Slot::Ceiling);
        [self.governor(lender)].into_iter().chain(ceiling).all(|slot| {
            let view = self.scheduler.view_for(slot, &Interests::default()).unwrap();
            view.partitions[lender].grants == self.model.loans_by_grant(lender, layer_of(slot))
        })
    }
}

impl Model {
    /// The loans on some nodes, and what else uses them.
    fn use_of(&self, has_node: impl Fn(usize) -> bool) -> (Units, Units) {
        let here = self.running(|run| has_node(run.allocation.node));
        let (loans, own): (Vec<_>, Vec<_>) = here.into_iter().partition(|it| self.is_loan(it));
        (sum(loans), add(sum(own), self.occupied(has_node)))
    }

    fn check_sums(&self, index: usize, view: &PartitionView, interests: &Interests) {
        let (lent, used) = self.use_of(|node| self.partition(node) == index);
        assert_eq!(view.capacity, amounts(self.capacity(index), true));
        assert_eq!(view.used, amounts(used, interests.usage));
        let seen_lent = (0..3).map(|r| view.loans.iter().map(|loan| loan.amounts[r]).sum::<u64>());
        assert_eq!(Vec::from_iter(seen_lent), amounts(lent, interests.loans));
        assert!(interests.demand || view.demand.is_empty());

        assert_eq!(view.nodes.len(), interests.nodes.len());
        for (nodes, test) in view.nodes.iter().zip(&interests.nodes) {
            let has_node = |node: usize| {
                let node = &self.nodes[node];
                node.partition == index && node.is_up && attributes_pass(test, &node.attributes)
            };
            let (lent, used) = self.use_of(has_node);
            let count = (0..self.nodes.len()).filter(|node| has_node(*node)).count();
            assert_eq!(nodes.count as usize, count, "the nodes that pass `{test}`");
            assert_eq!(nodes.used, amounts(used, interests.usage));
            assert_eq!(nodes.lent, amounts(lent, interests.loans));
        }
    }

    fn check_loans_by_test(&self, index: usize, view: &PartitionView, interests: &Interests) {
        for test in &interests.jobs {
            let passes = |it: &Allocation| {
                self.partition(it.node) == index && self.is_loan(it) && job_passes(test, it)
            };
            let lent = sum(self.running(|run| passes(&run.allocation)));
            let passing = || view.loans.iter().filter(|loan| loan.passes.contains(test));
            let seen = (0..3).map(|r| passing().map(|loan| loan.amounts[r]).sum::<u64>());
            assert_eq!(Vec::from_iter(seen), amounts(lent, interests.loans), "`{test}`");
        }
    }

    fn loans_by_grant(&self, lender: usize, layer: Layer) -> Vec<(String, Vec<u64>)> {
        let mut by_name = Vec::new();
        for (index, grant) in self.lenders[lender].grants(layer).iter().enumerate() {
            let lent = sum(self.running(|run| {
                self.partition(run.allocation.node) == lender
                    && run.cover.is_some_and(|it| it.parts().any(|part| part == (layer, index)))
            }));
            if lent != [0; 3] {
                by_name.push((grant.name.clone(), amounts(lent, true)));
            }
        }
        by_name.sort_unstable();
        by_name
    }
}
