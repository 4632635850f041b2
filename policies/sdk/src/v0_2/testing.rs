//! Builds views for native unit tests.

use std::fmt::Write;

use super::{
    Amount, Clock, Demand, Entry, Grant, GrantUse, Loan, Partition, Plan, SharingPolicy, View,
    Weekday,
};
use crate::config;

/// A cluster with one resource, `gpu`. Unlike the host, it shows a policy what that has not asked for.
///
/// Its methods panic on a name that it does not know.
pub struct Cluster {
    /// The view so far. Change it freely.
    pub view: View,
}

fn gpus(count: u32) -> Vec<Amount> {
    Vec::from_iter((count > 0).then(|| Amount { resource: "gpu".to_owned(), value: count.into() }))
}

impl Cluster {
    /// Idle, non-exclusive partitions with these names and numbers of GPUs, at time 0.
    pub fn new(partitions: &[(&str, u32)]) -> Self {
        let partition = |&(name, capacity): &(&str, u32)| Partition {
            name: name.to_owned(),
            exclusive: false,
            lendable: true,
            capacity: gpus(capacity),
            used: Vec::new(),
            usage: Vec::new(),
            loans: Vec::new(),
            grants: Vec::new(),
            demand: Vec::new(),
            nodes: Vec::new(),
            facts: Vec::new(),
        };
        let view = View {
            now: 0.0,
            clocks: Vec::new(),
            data: Vec::new(),
            partitions: partitions.iter().map(partition).collect(),
            state: Vec::new(),
            state_from: None,
            facts: Vec::new(),
        };
        Self { view }
    }

    fn change(mut self, name: &str, change: impl FnOnce(&mut Partition)) -> Self {
        let partition = self.view.partitions.iter_mut().find(|it| it.name == name);
        change(partition.unwrap_or_else(|| panic!("no partition `{name}`")));
        self
    }

    /// Sets the time to a duration after time 0, such as `90m`.
    pub fn at(mut self, time: &str) -> Self {
        self.view.now = heddle_units::parse_duration(time).expect("a duration").as_secs_f64();
        self
    }

    /// Adds a clock.
    pub fn with_clock(
        mut self,
        zone: &str,
        date: &str,
        weekday: Weekday,
        hour: u8,
        minute: u8,
    ) -> Self {
        let clock = Clock {
            zone: zone.to_owned(),
            date: date.to_owned(),
            weekday,
            hour,
            minute,
            second: 0.0,
        };
        self.view.clocks.push(clock);
        self
    }

    /// Adds a key to the operator's data.
    pub fn with_data(mut self, key: &str, value: impl ToString) -> Self {
        self.view.data.push(Entry { key: key.to_owned(), value: value.to_string() });
        self
    }

    /// Sets a partition's `exclusive` hint.
    pub fn exclusive(self, name: &str) -> Self {
        self.change(name, |partition| partition.exclusive = true)
    }

    /// Sets what a partition's own work uses.
    pub fn using(self, name: &str, count: u32) -> Self {
        self.change(name, |partition| partition.used = gpus(count))
    }

    /// Adds a running loan.
    pub fn lent(self, lender: &str, borrower: &str, count: u32) -> Self {
        let borrower = borrower.to_owned();
        let loan =
            Loan { borrower, queue: None, passes: Vec::new(), tasks: 1, amounts: gpus(count) };
        self.change(lender, |partition| partition.loans.push(loan))
    }

    /// Says what runs under the grants of one name.
    pub fn lent_under(self, lender: &str, grant: &str, count: u32) -> Self {
        let used = GrantUse { name: grant.to_owned(), amounts: gpus(count) };
        self.change(lender, |partition| partition.grants.push(used))
    }

    /// Adds a task that has waited since time 0 and could borrow.
    pub fn waiting(self, home: &str, count: u32) -> Self {
        let demand = Demand {
            queue: None,
            passes: Vec::new(),
            can_borrow: true,
            tasks: 1,
            amounts: gpus(count),
            since: 0.0,
            facts: Vec::new(),
        };
        self.change(home, |partition| partition.demand.push(demand))
    }

    /// Validates `config`, which is JSON, and plans. The next view carries the plan's state.
    pub fn plan<P: SharingPolicy>(&mut self, config: &str) -> Result<Plan, String> {
        let policy: P = config::parse(config)?;
        policy.validate()?;
        let plan = policy.plan(&self.view);
        self.view.state.clone_from(&plan.state);
        Ok(plan)
    }

    /// The plan's grants as lines such as `a -> b c, limit 4, wait 30s, rank 1`, to compare in a test.
    pub fn describe(&self, plan: &Plan) -> Vec<String> {
        plan.grants.iter().map(|grant| self.describe_grant(plan, grant)).collect()
    }

    fn describe_grant(&self, plan: &Plan, grant: &Grant) -> String {
        let mut line = format!("{} ->", grant.lender);
        let mut add = |words: std::fmt::Arguments<'_>| {
            line.write_fmt(words).expect("a string takes any text")
        };
        for Partition { name, .. } in &self.view.partitions {
            if *name != grant.lender
                && names(plan, &grant.borrowers, name)
                && !names(plan, &grant.excluded, name)
            {
                add(format_args!(" {name}"));
            }
        }
        for cap in &grant.limit {
            add(format_args!(", limit {}", cap.most));
        }
        if grant.wait != "0s" {
            add(format_args!(", wait {}", grant.wait));
        }
        if grant.rank != 0 {
            add(format_args!(", rank {}", grant.rank));
        }
        for (key, test) in [("nodes", &grant.nodes), ("jobs", &grant.jobs), ("when", &grant.when)] {
            if let Some(test) = test {
                add(format_args!(", {key} {test}"));
            }
        }
        if grant.whole_nodes {
            add(format_args!(", whole nodes"));
        }
        line
    }
}

/// Whether a list has a partition, by its name, in a set or as `*`.
fn names(plan: &Plan, list: &[String], partition: &String) -> bool {
    let mut sets = plan.sets.iter().filter(|set| list.contains(&set.name));
    list.iter().any(|it| it == "*" || it == partition)
        || sets.any(|set| set.members.contains(partition))
}
