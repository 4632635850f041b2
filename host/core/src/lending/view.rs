//! Builds what a policy sees. The cluster's policy and the ceiling see all. A partition's own policy sees that
//! partition, and of the others only what they borrow from it or could.

use std::time::Duration;

use indexmap::IndexSet;

use super::demand::{DemandKey, Sum};
use super::{Lender, Lending, ParsedInterests};
use crate::api::sharing::{DemandView, LoanView, PartitionView, Slot, View};
use crate::ids::{PartitionId, QueueId, ResourceId};
use crate::ledger::{Ledger, When};
use crate::world::World;

impl Lending {
    /// The view has no `state`.
    pub(crate) fn view(
        &self,
        world: &World,
        ledger: &Ledger,
        slot: Slot,
        interests: &ParsedInterests,
    ) -> View {
        let mut builder = ViewBuilder { world, ledger, slot, interests, queues: IndexSet::new() };
        let mut partitions = Vec::new();
        for id in world.partition_ids() {
            // The slot may have no policy yet.
            let is_lendable = slot == Slot::Partition(id) || self.has_a_say(slot, id);
            partitions.push(builder.partition(id, &self.lenders[id], is_lendable));
        }
        if interests.asked.demand && interests.jobs.is_empty() {
            self.demand.for_each_sum(ledger, |key, sum| {
                builder.add_demand(key, sum, &mut partitions[key.home].demand);
            });
        } else if interests.asked.demand {
            for (key, sum) in self.demand.split_sums(ledger, |needs| builder.tests_passed_by(needs))
            {
                builder.add_demand(&key, &sum, &mut partitions[key.home].demand);
            }
        }
        let names = world.resources();
        View {
            now: world.to_unix(world.now()),
            resources: names.ids().map(|id| (names.name(id).to_owned(), names.scale(id))).collect(),
            partitions,
            queues: builder
                .queues
                .iter()
                .map(|queue| world.queues()[*queue].path.clone())
                .collect(),
            data: if interests.asked.data { world.data_for_policy() } else { Vec::new() },
            ..View::default()
        }
    }
}

pub(super) struct ViewBuilder<'a> {
    pub(super) world: &'a World,
    pub(super) ledger: &'a Ledger,
    pub(super) slot: Slot,
    pub(super) interests: &'a ParsedInterests,
    /// The queues that the view has named so far.
    queues: IndexSet<QueueId>,
}

impl ViewBuilder<'_> {
    fn sees_all(&self) -> bool {
        !matches!(self.slot, Slot::Partition(_))
    }

    pub(super) fn sees(&self, partition: PartitionId) -> bool {
        self.sees_all() || self.slot == Slot::Partition(partition)
    }

    pub(super) fn position_of(&mut self, queue: QueueId) -> u32 {
        self.queues.insert_full(queue).0 as u32
    }

    /// One entry for each resource.
    pub(super) fn amounts<T: TryInto<u64>>(&self, units: impl Fn(ResourceId) -> T) -> Vec<u64> {
        let resources = self.world.resources().ids();
        resources.map(|resource| units(resource).try_into().unwrap_or(u64::MAX)).collect()
    }

    fn partition(&mut self, id: PartitionId, lender: &Lender, lendable: bool) -> PartitionView {
        let partition = self.world.partition(id);
        let mut view = PartitionView {
            name: partition.config.name.clone(),
            exclusive: partition.config.exclusive,
            lendable,
            capacity: self.amounts(|_| 0),
            used: self.amounts(|_| 0),
            ..PartitionView::default()
        };
        if !self.sees(id) {
            return view;
        }
        view.capacity = self.amounts(|resource| partition.capacity.get(resource));
        view.nodes = self.split_nodes(id);
        if self.interests.asked.usage {
            self.add_usage(id, &mut view);
        }
        if self.interests.asked.loans {
            let is_split = self.sees_all() && !self.interests.jobs.is_empty();
            view.loans = if is_split { self.split_loans(id) } else { self.loans(id) };
            view.grants = self.loans_by_grant(id, lender);
        }
        view
    }

    fn add_usage(&mut self, id: PartitionId, view: &mut PartitionView) {
        view.used = self.amounts(|resource| self.ledger.partition(id).occupied.get(resource));
        for account in self.ledger.accounts().leaves_in(id) {
            let used = |resource| account.home.get(resource).at(When::Now);
            if self.world.resources().ids().any(|resource| used(resource) > 0) {
                let amounts = self.amounts(used);
                add_to(&mut view.used, &amounts);
                view.usage.push((self.position_of(account.queue), amounts));
            }
        }
    }

    fn loans(&mut self, lender: PartitionId) -> Vec<LoanView> {
        let mut loans = Vec::<LoanView>::new();
        for (&(borrower, queue), lent) in &self.ledger.partition(lender).lent {
            let loan = LoanView {
                borrower: borrower.0,
                queue: if self.sees(borrower) { Some(self.position_of(queue)) } else { None },
                tasks: lent.tasks.unsigned_abs(),
                amounts: self.amounts(|resource| lent.amounts.get(resource)),
                passes: Vec::new(),
            };
            match loans.last_mut() {
                // The queues that the policy may not see are summed.
                Some(total) if total.borrower == loan.borrower && total.queue == loan.queue => {
                    total.tasks += loan.tasks;
                    add_to(&mut total.amounts, &loan.amounts);
                }
                _ => loans.push(loan),
            }
        }
        loans
    }

    /// `demand` is that of the key's home.
    fn add_demand(&mut self, key: &DemandKey, sum: &Sum, demand: &mut Vec<DemandView>) {
        let entry = DemandView {
            queue: None,
            tasks: sum.tasks.try_into().unwrap_or(u64::MAX),
            amounts: self.amounts(|resource| sum.amounts.get(&resource).copied().unwrap_or(0)),
            since: self.world.to_unix(sum.oldest()),
            lenders: key.lenders.iter().map(|lender| lender.0).collect(),
            min_grace: key.min_grace,
            passes: self.texts_of(key.passes),
        };
        if self.sees(key.home) {
            demand.push(DemandView { queue: Some(self.position_of(key.queue)), ..entry });
        } else if let Slot::Partition(own) = self.slot
            && key.lenders.contains(&own)
        {
            match demand.first_mut() {
                Some(total) => {
                    total.tasks += entry.tasks;
                    total.since = total.since.min(entry.since);
                    add_to(&mut total.amounts, &entry.amounts);
                }
                None => demand.push(DemandView {
                    lenders: vec![own.0],
                    min_grace: Duration::ZERO,
                    ..entry
                }),
            }
        }
    }
}

pub(super) fn add_to(sums: &mut [u64], amounts: &[u64]) {
    for (sum, amount) in sums.iter_mut().zip(amounts) {
        *sum = sum.saturating_add(*amount);
    }
}
