//! A view in names and whole numbers. It shows only what the policy needs, whatever the core's view has.

use heddle_core::sharing::{DemandView, Interests, LoanView, NodesView, PartitionView, View};

use super::{Needs, cluster, lower_clocks, lower_pairs, lower_time};

pub(super) fn lower_view(view: &View, needs: &Needs<Interests>) -> cluster::View {
    let lowering = Lowering { view, interests: &needs.interests };
    cluster::View {
        now: lower_time(view.now),
        clocks: lower_clocks(&needs.zones, view.now),
        data: if needs.interests.data { lower_pairs(&view.data) } else { Vec::new() },
        partitions: view.partitions.iter().map(|it| lowering.partition(it)).collect(),
        state: view.state.clone(),
        state_from: view.state_from.clone(),
        facts: Vec::new(),
    }
}

struct Lowering<'a> {
    view: &'a View,
    interests: &'a Interests,
}

impl Lowering<'_> {
    fn amounts(&self, units: &[u64]) -> Vec<cluster::Amount> {
        let present = self.view.resources.iter().zip(units).filter(|(_, units)| **units > 0);
        let amount = |((name, scale), units): (&(String, u32), &u64)| cluster::Amount {
            resource: name.clone(),
            value: *units as f64 / f64::from(*scale),
        };
        present.map(amount).collect()
    }

    fn queue(&self, id: Option<u32>) -> Option<String> {
        self.view.queues.get(id? as usize).cloned()
    }

    fn passes(&self, tests: &[String]) -> Vec<String> {
        self.interests.jobs.iter().filter(|test| tests.contains(test)).cloned().collect()
    }

    fn partition(&self, partition: &PartitionView) -> cluster::Partition {
        let mut lowered = cluster::Partition {
            name: partition.name.clone(),
            exclusive: partition.exclusive,
            lendable: partition.lendable,
            capacity: self.amounts(&partition.capacity),
            used: Vec::new(),
            usage: Vec::new(),
            loans: Vec::new(),
            grants: Vec::new(),
            demand: Vec::new(),
            nodes: self.interests.nodes.iter().map(|test| self.nodes(partition, test)).collect(),
            facts: Vec::new(),
        };
        if self.interests.usage {
            lowered.used = self.amounts(&partition.used);
            for (queue, units) in &partition.usage {
                let queue = self.queue(Some(*queue)).unwrap_or_default();
                lowered.usage.push(cluster::Usage { queue, amounts: self.amounts(units) });
            }
        }
        if self.interests.loans {
            lowered.loans = partition.loans.iter().map(|loan| self.loan(loan)).collect();
            for (name, units) in &partition.grants {
                lowered
                    .grants
                    .push(cluster::GrantUse { name: name.clone(), amounts: self.amounts(units) });
            }
        }
        if self.interests.demand {
            lowered.demand = partition.demand.iter().map(|demand| self.demand(demand)).collect();
        }
        lowered
    }

    /// A group that the view lacks is empty, as are those of the partitions that a policy may not see.
    fn nodes(&self, partition: &PartitionView, test: &str) -> cluster::NodeGroup {
        let empty = NodesView::default();
        let nodes = partition.nodes.iter().find(|nodes| nodes.test == test).unwrap_or(&empty);
        cluster::NodeGroup {
            test: test.to_owned(),
            count: nodes.count,
            capacity: self.amounts(&nodes.capacity),
            used: self.amounts(if self.interests.usage { &nodes.used } else { &[] }),
            lent: self.amounts(if self.interests.loans { &nodes.lent } else { &[] }),
        }
    }

    fn loan(&self, loan: &LoanView) -> cluster::Loan {
        let borrower = self.view.partitions.get(loan.borrower as usize);
        cluster::Loan {
            borrower: borrower.map(|it| it.name.clone()).unwrap_or_default(),
            queue: self.queue(loan.queue),
            passes: self.passes(&loan.passes),
            tasks: loan.tasks.try_into().unwrap_or(u32::MAX),
            amounts: self.amounts(&loan.amounts),
        }
    }

    fn demand(&self, demand: &DemandView) -> cluster::Demand {
        cluster::Demand {
            queue: self.queue(demand.queue),
            passes: self.passes(&demand.passes),
            can_borrow: !demand.lenders.is_empty(),
            tasks: demand.tasks.try_into().unwrap_or(u32::MAX),
            amounts: self.amounts(&demand.amounts),
            since: lower_time(demand.since),
            facts: Vec::new(),
        }
    }
}
