//! The parts of a view that a policy's own tests and grants shape.

use std::collections::{BTreeMap, BTreeSet};

use super::lender::{Lender, layer_of};
use super::view::{ViewBuilder, add_to};
use crate::amounts::Amounts;
use crate::api::sharing::{LoanView, NodesView};
use crate::ids::PartitionId;
use crate::ledger::{GrantPart, When};
use crate::work::Needs;

impl ViewBuilder<'_> {
    /// A bit for each of the policy's tests that a task passes. It is not to test others' work that way.
    pub(super) fn tests_passed_by(&self, needs: &Needs) -> u32 {
        let mut passes = 0;
        for (expr, bit) in self.interests.jobs.iter().zip(0..) {
            if self.sees(needs.home) && needs.passes(self.world, expr) {
                passes |= 1 << bit;
            }
        }
        passes
    }

    pub(super) fn texts_of(&self, passes: u32) -> Vec<String> {
        let tests = self.interests.asked.jobs.iter().zip(0..);
        tests.filter(|(_, bit)| passes & (1 << bit) != 0).map(|(text, _)| text.clone()).collect()
    }

    /// For a policy that sees every borrower. This visits each loan.
    pub(super) fn split_loans(&mut self, lender: PartitionId) -> Vec<LoanView> {
        let mut sums = BTreeMap::<_, (u64, Amounts)>::new();
        let mut gangs = BTreeSet::new();
        for &run in &self.ledger.partition(lender).loans {
            let loan = &self.ledger.run(run).allocation;
            let needs = &loan.shape.needs;
            let key = (needs.home, needs.queue, self.tests_passed_by(needs));
            let (tasks, amounts) = sums.entry(key).or_default();
            *tasks += u64::from(!needs.is_in_gang || gangs.insert((loan.task.job, key)));
            amounts.add_all(&needs.request);
        }
        let mut loans = Vec::new();
        for ((borrower, queue, passes), (tasks, amounts)) in sums {
            loans.push(LoanView {
                borrower: borrower.0,
                queue: Some(self.position_of(queue)),
                tasks,
                amounts: self.amounts(|resource| amounts.get(resource)),
                passes: self.texts_of(passes),
            });
        }
        loans
    }

    pub(super) fn loans_by_grant(
        &self,
        id: PartitionId,
        lender: &Lender,
    ) -> Vec<(String, Vec<u64>)> {
        let layer = layer_of(self.slot);
        let mut by_name = BTreeMap::new();
        for (grant, index) in lender.grants(layer).iter().zip(0..) {
            if grant.name.is_empty() {
                continue;
            }
            let part = GrantPart { lender: id, layer, index };
            let used = self
                .amounts(|it| self.ledger.partition(id).used_under_grant(part, it).at(When::Now));
            if used.iter().any(|units| *units > 0) {
                let total = by_name.entry(&*grant.name).or_insert_with(|| self.amounts(|_| 0));
                add_to(total, &used);
            }
        }
        by_name.into_iter().map(|(name, used)| (name.to_owned(), used)).collect()
    }

    /// This visits each of the partition's nodes for each test.
    pub(super) fn split_nodes(&self, id: PartitionId) -> Vec<NodesView> {
        let asked = &self.interests.asked;
        let mut groups = Vec::new();
        for (expr, text) in self.interests.nodes.iter().zip(&asked.nodes) {
            let mut count = 0;
            let mut capacity = Amounts::default();
            let mut running = Amounts::default();
            let mut lent = Amounts::default();
            for node in self.world.partition(id).nodes.iter() {
                if !self.world.node_passes(node, expr) {
                    continue;
                }
                let books = self.ledger.node(node);
                count += 1;
                capacity.add_all(books.room.capacity());
                running.add_all(&books.room.running());
                for (resource, _) in books.room.capacity().iter() {
                    lent.add(resource, books.lent.get(resource).at(When::Now));
                }
            }
            groups.push(NodesView {
                test: text.clone(),
                count,
                capacity: self.amounts(|it| capacity.get(it)),
                used: self
                    .amounts(|it| if asked.usage { running.get(it) - lent.get(it) } else { 0 }),
                lent: self.amounts(|it| if asked.loans { lent.get(it) } else { 0 }),
            });
        }
        groups
    }
}
