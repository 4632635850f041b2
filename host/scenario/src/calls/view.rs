//! Reads a sharing policy's view.

use heddle_core::DEFAULT;
use heddle_core::policy::Question;
use heddle_core::sharing::{DemandView, LoanView, NodesView, PartitionView, View};
use heddle_grammar::did_you_mean;
use heddle_units::Quantity;
use indexmap::IndexSet;

use super::{data, time};
use crate::value::{Fields, Kind, Result, Value};

const PARTITION_KEYS: &[&str] =
    &["exclusive", "lendable", "capacity", "used", "usage", "loans", "grants", "demand", "nodes"];

/// As many as a cluster can have. A demand lists all the partitions by default.
const MAX_PARTITIONS: usize = 4096;
const MAX_RESOURCES: usize = 256;

/// Gives ids to names, in the order in which they first appear.
struct Names {
    partitions: IndexSet<String>,
    queues: IndexSet<String>,
    resources: IndexSet<String>,
}

pub(super) fn read(input: &Value) -> Result<Question> {
    let fields = input.fields(&[
        "now",
        "resources",
        "queues",
        "partitions",
        "state",
        "state-from",
        "data",
    ])?;
    let listed = |key| Ok(fields.read(key, Value::names)?.unwrap_or_default());
    let partitions = fields.entries("partitions")?.map(|(name, _)| name.name());
    let mut names = Names {
        partitions: partitions.collect::<Result<_>>()?,
        queues: listed("queues")?.into_iter().collect(),
        resources: ["cpu", "memory", "gpu"]
            .map(String::from)
            .into_iter()
            .chain(listed("resources")?)
            .collect(),
    };
    let mut view = View::default();
    if !names.partitions.contains(DEFAULT) {
        names.partitions.shift_insert(0, DEFAULT.into());
        view.partitions.push(names.partition(DEFAULT, &input.with_kind(Kind::Null))?);
    }
    if names.partitions.len() > MAX_PARTITIONS || names.resources.len() > MAX_RESOURCES {
        return Err(input.error(format!(
            "the view is over the limit of {MAX_PARTITIONS} partitions or {MAX_RESOURCES} resources"
        )));
    }
    for (name, value) in fields.entries("partitions")? {
        view.partitions.push(names.partition(name.text()?, value)?);
    }
    for partition in &mut view.partitions {
        complete_amounts(partition, names.resources.len());
    }
    view.now = fields.read("now", time)?.unwrap_or_default();
    view.data = data(fields)?;
    view.state_from = fields.read("state-from", Value::name)?;
    view.state = fields.read("state", bytes)?.unwrap_or_default();
    view.queues = names.queues.into_iter().collect();
    view.resources = names
        .resources
        .into_iter()
        .map(|name| (name.clone(), heddle_core::scale_of(&name)))
        .collect();
    Ok(Question::Plan(view))
}

/// Gives each list an entry for every resource. Unless `used` is given, it is the sum of `usage`.
fn complete_amounts(partition: &mut PartitionView, resources: usize) {
    let mut lists = vec![&mut partition.capacity];
    lists.extend(partition.usage.iter_mut().map(|(_, amounts)| amounts));
    lists.extend(partition.grants.iter_mut().map(|(_, amounts)| amounts));
    lists.extend(partition.loans.iter_mut().map(|loan| &mut loan.amounts));
    lists.extend(partition.demand.iter_mut().map(|demand| &mut demand.amounts));
    for nodes in &mut partition.nodes {
        lists.extend([&mut nodes.capacity, &mut nodes.used, &mut nodes.lent]);
    }
    for list in lists {
        list.resize(resources, 0);
    }
    if partition.used.is_empty() {
        partition.used = sum_of_usage(partition);
    }
    partition.used.resize(resources, 0);
}

pub(super) fn sum_of_usage(partition: &PartitionView) -> Vec<u64> {
    let mut sums = vec![0_u64; partition.capacity.len()];
    for (_, amounts) in &partition.usage {
        for (sum, amount) in sums.iter_mut().zip(amounts) {
            *sum = sum.saturating_add(*amount);
        }
    }
    sums
}

/// The tests of jobs that a loan or a demand passes.
fn tests(fields: Fields<'_>) -> Result<Vec<String>> {
    fields.items("passes").iter().map(|test| Ok(test.text()?.to_owned())).collect()
}

fn bytes(value: &Value) -> Result<Vec<u8>> {
    if let Some(text) = value.as_text() {
        return Ok(text.into());
    }
    let digits = value.fields(&["hex"])?.required("hex")?;
    heddle_claims::parse_hex(digits.text()?).map_err(|cause| digits.error(cause))
}

impl Names {
    fn partition(&mut self, name: &str, value: &Value) -> Result<PartitionView> {
        let (fields, mut partition) = (value.fields(PARTITION_KEYS)?, PartitionView::default());
        partition.name = name.to_owned();
        partition.exclusive = fields.read("exclusive", Value::bool)?.unwrap_or(true);
        partition.lendable = fields.read("lendable", Value::bool)?.unwrap_or(true);
        partition.capacity = self.amounts(fields.get("capacity"))?;
        partition.used = self.amounts(fields.get("used"))?;
        for (name, amounts) in fields.entries("grants")? {
            partition.grants.push((name.text()?.to_owned(), self.amounts(Some(amounts))?));
        }
        for (test, group) in fields.entries("nodes")? {
            partition.nodes.push(self.nodes(test.text()?, group)?);
        }
        for (queue, amounts) in fields.entries("usage")? {
            partition.usage.push((self.queue(queue.name()?), self.amounts(Some(amounts))?));
        }
        for item in fields.items("loans") {
            let (fields, mut loan) = (
                item.fields(&["borrower", "queue", "tasks", "amounts", "passes"])?,
                LoanView::default(),
            );
            loan.borrower = self.other_partition(fields.required("borrower")?, name)?;
            (loan.queue, loan.tasks, loan.amounts) = self.work(fields)?;
            loan.passes = tests(fields)?;
            partition.loans.push(loan);
        }
        for item in fields.items("demand") {
            partition.demand.push(self.demand(item, name)?);
        }
        Ok(partition)
    }

    fn nodes(&mut self, test: &str, value: &Value) -> Result<NodesView> {
        let fields = value.fields(&["count", "capacity", "used", "lent"])?;
        let mut nodes = NodesView::default();
        nodes.test = test.to_owned();
        nodes.count = fields.read("count", |it| it.integer(0, u32::MAX))?.unwrap_or(1);
        nodes.capacity = self.amounts(fields.get("capacity"))?;
        nodes.used = self.amounts(fields.get("used"))?;
        nodes.lent = self.amounts(fields.get("lent"))?;
        Ok(nodes)
    }

    fn demand(&mut self, value: &Value, home: &str) -> Result<DemandView> {
        let fields = value.fields(&[
            "queue",
            "tasks",
            "amounts",
            "since",
            "lenders",
            "min-grace",
            "passes",
        ])?;
        let mut demand = DemandView::default();
        (demand.queue, demand.tasks, demand.amounts) = self.work(fields)?;
        fields.set("since", &mut demand.since, time)?;
        demand.passes = tests(fields)?;
        fields.set("min-grace", &mut demand.min_grace, Value::duration)?;
        demand.lenders = match fields.get("lenders") {
            Some(lenders) => lenders
                .items()
                .iter()
                .map(|it| self.other_partition(it, home))
                .collect::<Result<_>>()?,
            None => (0..)
                .zip(&self.partitions)
                .filter(|(_, name)| *name != home)
                .map(|(id, _)| id)
                .collect(),
        };
        Ok(demand)
    }

    /// The queue, the tasks and the amounts of a loan or a demand.
    fn work(&mut self, fields: Fields<'_>) -> Result<(Option<u32>, u64, Vec<u64>)> {
        let queue = match fields.raw("queue") {
            Some(hidden) if hidden.is_null() => None,
            Some(path) => Some(self.queue(path.name()?)),
            None => Some(self.queue(DEFAULT.into())),
        };
        let tasks = fields.read("tasks", |it| it.integer(1, u64::MAX))?.unwrap_or(1);
        Ok((queue, tasks, self.amounts(fields.get("amounts"))?))
    }

    fn queue(&mut self, path: String) -> u32 {
        self.queues.insert_full(path).0 as u32
    }

    fn other_partition(&self, value: &Value, own: &str) -> Result<u32> {
        let name = value.text()?;
        if name == own {
            return Err(value.error("a partition does not lend to itself"));
        }
        self.partitions.get_index_of(name).map(|id| id as u32).ok_or_else(|| {
            let hint = did_you_mean(name, self.partitions.iter().map(String::as_str));
            value.error(format!("there is no partition `{name}`{hint}"))
        })
    }

    fn amounts(&mut self, value: Option<&Value>) -> Result<Vec<u64>> {
        let mut amounts = Vec::new();
        for (name, quantity) in value.map(Value::entries).transpose()?.into_iter().flatten() {
            let units = quantity
                .parse::<Quantity>()?
                .to_unsigned_units(heddle_core::scale_of(name.text()?));
            let (at, _) = self.resources.insert_full(name.name()?);
            if at >= MAX_RESOURCES {
                return Err(
                    name.error(format!("the view is over the limit of {MAX_RESOURCES} resources"))
                );
            }
            amounts.resize(amounts.len().max(at + 1), 0);
            amounts[at] =
                units.ok_or_else(|| quantity.error("this amount is negative or too large"))?;
        }
        Ok(amounts)
    }
}
