//! Builds what a policy sees.

use std::time::Duration;

use indexmap::IndexSet;

use super::{Contribution, DemandView, LoanView, PartitionView, Slot, View};
use crate::Scheduler;
use crate::ids::{PartitionId, QueueId, ResourceId};
use crate::tally::When;

impl Scheduler {
    /// Capacity, use, loans and demand, as the cluster's policy would see them now.
    pub fn overview(&mut self) -> View {
        self.update_demand();
        self.view(Slot::Cluster)
    }

    pub(super) fn view(&mut self, slot: Slot) -> View {
        let holds = self.holds.values();
        let held: Vec<_> =
            holds.flat_map(|hold| Contribution::held(&hold.seats, hold.since)).collect();
        held.iter().for_each(|contribution| self.demand.add(contribution, 1));

        let mut queues = IndexSet::new();
        let mut partitions: Vec<_> = (0..self.partitions.len())
            .map(|id| self.partition_view(PartitionId::at(id), slot, &mut queues))
            .collect();
        self.add_demand(slot, &mut partitions, &mut queues);

        held.iter().for_each(|contribution| self.demand.add(contribution, -1));
        View {
            now: self.now,
            resources: self
                .kinds
                .ids()
                .map(|id| (self.kinds.name(id).to_owned(), self.kinds.scale(id)))
                .collect(),
            partitions,
            queues: queues.into_iter().map(|queue| self.queues[queue].path.clone()).collect(),
            state: Vec::new(),
        }
    }

    fn dense(&self, units: impl Fn(ResourceId) -> i128) -> Vec<u64> {
        self.kinds.ids().map(|resource| units(resource).try_into().unwrap_or(u64::MAX)).collect()
    }

    fn partition_view(
        &self,
        id: PartitionId,
        slot: Slot,
        queues: &mut IndexSet<QueueId>,
    ) -> PartitionView {
        let partition = &self.partitions[id];
        let mut view = PartitionView {
            name: partition.config.name.clone(),
            exclusive: partition.config.exclusive,
            lendable: self.policies.governor(id) == slot,
            capacity: self.dense(|_| 0),
            used: self.dense(|_| 0),
            usage: Vec::new(),
            loans: Vec::new(),
            demand: Vec::new(),
        };
        if !sees(slot, id) {
            return view;
        }
        view.capacity = self.dense(|resource| partition.capacity.get(resource).into());
        view.used = self.dense(|resource| partition.occupied.get(resource).into());
        let mut accounts: Vec<_> =
            partition.accounts.iter().map(|id| &self.accounts[*id]).collect();
        accounts.sort_by_key(|account| account.queue);
        for account in accounts {
            let used = |resource| account.home.get(resource).at(When::Now);
            let is_leaf = account.user.is_none() && self.queues[account.queue].children.is_empty();
            if is_leaf && self.kinds.ids().any(|resource| used(resource) > 0) {
                let amounts = self.dense(|resource| used(resource).into());
                add_to(&mut view.used, &amounts);
                view.usage.push((queues.insert_full(account.queue).0 as u32, amounts));
            }
        }
        for ((borrower, queue), (tasks, amounts)) in &partition.lender.loans {
            let queue = sees(slot, *borrower).then(|| queues.insert_full(*queue).0 as u32);
            let (tasks, amounts) =
                (tasks.unsigned_abs(), self.dense(|resource| amounts.get(resource).into()));
            match view
                .loans
                .last_mut()
                .filter(|last| (last.borrower, last.queue) == (borrower.0, queue))
            {
                Some(total) => {
                    total.tasks += tasks;
                    add_to(&mut total.amounts, &amounts);
                }
                None => view.loans.push(LoanView { borrower: borrower.0, queue, tasks, amounts }),
            }
        }
        view
    }

    fn add_demand(
        &self,
        slot: Slot,
        partitions: &mut [PartitionView],
        queues: &mut IndexSet<QueueId>,
    ) {
        for (key, sum) in &self.demand.sums {
            let mut entry = DemandView {
                queue: None,
                tasks: sum.tasks.try_into().unwrap_or(u64::MAX),
                amounts: self.dense(|resource| sum.amounts.get(&resource).copied().unwrap_or(0)),
                since: sum.since.keys().next().copied().unwrap_or(self.now),
                lenders: key.lenders.iter().map(|lender| lender.0).collect(),
                min_grace: key.min_grace,
            };
            let demand = &mut partitions[key.home.index()].demand;
            match (slot, demand.first_mut()) {
                _ if sees(slot, key.home) => {
                    entry.queue = Some(queues.insert_full(key.queue).0 as u32);
                    demand.push(entry);
                }
                (Slot::Partition(own), None) if key.lenders.contains(&own) => {
                    demand.push(DemandView {
                        lenders: vec![own.0],
                        min_grace: Duration::ZERO,
                        ..entry
                    });
                }
                (Slot::Partition(own), Some(total)) if key.lenders.contains(&own) => {
                    (total.tasks, total.since) =
                        (total.tasks + entry.tasks, total.since.min(entry.since));
                    add_to(&mut total.amounts, &entry.amounts);
                }
                _ => {}
            }
        }
    }
}

fn sees(slot: Slot, partition: PartitionId) -> bool {
    slot == Slot::Cluster || slot == Slot::Partition(partition)
}

fn add_to(sums: &mut [u64], amounts: &[u64]) {
    sums.iter_mut().zip(amounts).for_each(|(sum, amount)| *sum = sum.saturating_add(*amount));
}
