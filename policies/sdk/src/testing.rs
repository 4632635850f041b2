//! Builds views for native unit tests.

use crate::{
    Demand, Loan, Partition, PartitionId, Plan, ResourceKind, SharingPolicy, View, config,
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

    /// The plan's grants as lines such as `a -> b c, limit 4, wait 30s`, to compare in a test.
    pub fn describe(&self, plan: &Plan) -> Vec<String> {
        let name = |id: &PartitionId| self.view.partitions[*id as usize].name.as_str();
        let lines = plan.grants.iter().map(|grant| {
            let borrowers: Vec<_> = grant.borrowers.iter().map(name).collect();
            let mut line = format!("{} -> {}", name(&grant.lender), borrowers.join(" "));
            line.extend(grant.limit.iter().map(|cap| format!(", limit {}", cap.amount)));
            line.extend((grant.wait > 0).then(|| format!(", wait {}s", grant.wait / 1000)));
            line
        });
        lines.collect()
    }
}
