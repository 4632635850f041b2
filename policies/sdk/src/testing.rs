//! Builds views for native unit tests.

use crate::{
    Demand, Loan, Partition, PartitionId, Plan, ResourceKind, SharingPolicy, View, config, v0_2,
};

/// A cluster with one resource, `gpu`, in whole units.
///
/// ```
/// use heddle_sdk::testing::Cluster;
///
/// let cluster = Cluster::new(&[("a", 8), ("b", 0)]).using("a", 2).lent("a", "b", 1, 4);
/// assert_eq!(cluster.view.partitions[0].idle(), [2]);
/// ```
///
/// Its methods panic on a name that it does not know.
pub struct Cluster {
    /// The view so far. Change it freely.
    pub view: View,
}

impl Cluster {
    /// Idle, non-exclusive partitions with these names and capacities, at time 0.
    pub fn new(partitions: &[(&str, u64)]) -> Self {
        let partitions = (0..).zip(partitions).map(|(id, &(name, capacity))| Partition {
            id,
            name: name.to_owned(),
            exclusive: false,
            lendable: true,
            capacity: vec![capacity],
            used: vec![0],
            usage: vec![],
            loans: vec![],
            demand: vec![],
            facts: vec![],
        });
        let view = View {
            now: 0,
            resources: vec![ResourceKind { name: "gpu".to_owned(), scale: 1 }],
            partitions: partitions.collect(),
            queues: vec![],
            state: vec![],
            facts: vec![],
        };
        Self { view }
    }

    fn id(&self, name: &str) -> PartitionId {
        self.view.partition(name).unwrap_or_else(|| panic!("no partition `{name}`")).id
    }

    fn change(mut self, name: &str, change: impl FnOnce(&mut Partition)) -> Self {
        let id = self.id(name);
        change(&mut self.view.partitions[id as usize]);
        self
    }

    /// Sets the time, in milliseconds.
    pub fn at(mut self, now: u64) -> Self {
        self.view.now = now;
        self
    }

    /// Sets a partition's `exclusive` hint.
    pub fn exclusive(self, name: &str) -> Self {
        self.change(name, |partition| partition.exclusive = true)
    }

    /// Sets what a partition's own work uses.
    pub fn using(self, name: &str, amount: u64) -> Self {
        self.change(name, |partition| partition.used = vec![amount])
    }

    /// Adds running loans of `size` each.
    pub fn lent(self, lender: &str, borrower: &str, tasks: u64, size: u64) -> Self {
        let loan =
            Loan { borrower: self.id(borrower), queue: None, tasks, amounts: vec![tasks * size] };
        self.change(lender, |partition| partition.loans.push(loan))
    }

    /// Adds tasks of `size` each that have waited since time 0 and could borrow anywhere.
    pub fn waiting(self, home: &str, tasks: u64, size: u64) -> Self {
        let others = self.view.partitions.iter().filter(|other| other.name != home);
        let demand = Demand {
            queue: None,
            tasks,
            amounts: vec![tasks * size],
            since: 0,
            lenders: others.map(|other| other.id).collect(),
            min_grace: 0,
            facts: vec![],
        };
        self.change(home, |partition| partition.demand.push(demand))
    }

    /// Validates `config` and plans, as the host would.
    pub fn plan<P: SharingPolicy>(&self, config: &str) -> Result<Plan, String> {
        let policy: P = config::parse(config)?;
        policy.validate()?;
        Ok(policy.plan(&self.view))
    }

    /// The same for a policy of 0.2. The next view carries the plan's state.
    pub fn plan_0_2<P: v0_2::SharingPolicy>(&mut self, config: &str) -> Result<v0_2::Plan, String> {
        let policy: P = config::parse(config)?;
        policy.validate()?;
        let plan = policy.plan(&self.view);
        self.view.state.clone_from(&plan.state);
        Ok(plan)
    }

    /// The plan's grants as lines such as `a -> b c, limit 4, wait 30s`, to compare in a test.
    pub fn describe(&self, plan: &Plan) -> Vec<String> {
        let lines = plan.grants.iter().map(|grant| {
            let limit = grant.limit.iter().map(|cap| cap.amount);
            self.describe_grant(grant.lender, &grant.borrowers, limit, grant.wait)
        });
        lines.collect()
    }

    /// The same for a plan of 0.2, whose lines may end like `, rank 1`.
    pub fn describe_0_2(&self, plan: &v0_2::Plan) -> Vec<String> {
        let lines = plan.grants.iter().map(|grant| {
            let limit = grant.limit.iter().map(|cap| cap.amount);
            let borrowers = plan.borrowers_of(grant);
            let mut line = self.describe_grant(grant.lender, &borrowers, limit, grant.wait);
            line.extend((grant.rank != 0).then(|| format!(", rank {}", grant.rank)));
            line
        });
        lines.collect()
    }

    fn describe_grant(
        &self,
        lender: PartitionId,
        borrowers: &[PartitionId],
        limit: impl Iterator<Item = u64>,
        wait: u64,
    ) -> String {
        let name = |id: &PartitionId| self.view.partitions[*id as usize].name.as_str();
        let borrowers: Vec<_> = borrowers.iter().map(name).collect();
        let mut line = format!("{} -> {}", name(&lender), borrowers.join(" "));
        line.extend(limit.map(|amount| format!(", limit {amount}")));
        line.extend((wait > 0).then(|| format!(", wait {}s", wait / 1000)));
        line
    }
}
