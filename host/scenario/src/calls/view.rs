//! Reads a sharing policy's view.

use heddle_core::DEFAULT;
use heddle_core::policy::Question;
use heddle_core::sharing::{DemandView, LoanView, NodesView, PartitionView, View};
use heddle_grammar::did_you_mean;
use heddle_units::Quantity;
use heddle_wire::spec::{self, Text, TextOr};
use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;

use super::{data, time};
use crate::read::set;
use crate::value::{Result, Value};

/// As many as a cluster can have. A demand lists all the partitions by default.
const MAX_PARTITIONS: usize = 4096;
const MAX_RESOURCES: usize = 256;

type Amounts = IndexMap<String, spec::Quantity>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
struct WrittenView {
    now: Option<Text>,
    resources: Vec<String>,
    queues: Vec<String>,
    partitions: IndexMap<String, WrittenPartition>,
    state: Option<TextOr<Hex>>,
    state_from: Option<String>,
    data: IndexMap<String, Option<Text>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Hex {
    hex: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WrittenPartition {
    exclusive: Option<bool>,
    lendable: Option<bool>,
    capacity: Amounts,
    used: Amounts,
    usage: IndexMap<String, Amounts>,
    loans: Vec<WrittenLoan>,
    grants: IndexMap<Text, Amounts>,
    demand: Vec<WrittenDemand>,
    nodes: IndexMap<Text, WrittenNodes>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenLoan {
    borrower: String,
    queue: Option<String>,
    tasks: Option<u64>,
    #[serde(default)]
    amounts: Amounts,
    #[serde(default)]
    passes: Vec<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
struct WrittenDemand {
    queue: Option<String>,
    tasks: Option<u64>,
    amounts: Amounts,
    since: Option<Text>,
    lenders: Option<Vec<String>>,
    min_grace: Option<spec::Duration>,
    passes: Vec<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WrittenNodes {
    count: Option<u32>,
    capacity: Amounts,
    used: Amounts,
    lent: Amounts,
}

/// Gives ids to names, in the order in which they first appear.
struct Names {
    partitions: IndexSet<String>,
    queues: IndexSet<String>,
    resources: IndexSet<String>,
}

pub(super) fn read(input: &Value) -> Result<Question> {
    let mut given: WrittenView = input.read()?;
    if !given.partitions.contains_key(DEFAULT) {
        given.partitions.shift_insert(0, DEFAULT.into(), WrittenPartition::default());
    }
    let usual = ["cpu", "memory", "gpu"].map(String::from);
    let mut names = Names {
        partitions: given.partitions.keys().cloned().collect(),
        queues: given.queues.into_iter().collect(),
        resources: usual.into_iter().chain(given.resources).collect(),
    };
    let mut view = View::default();
    if names.partitions.len() > MAX_PARTITIONS || names.resources.len() > MAX_RESOURCES {
        return Err(input.error(format!(
            "the view is over the limit of {MAX_PARTITIONS} partitions or {MAX_RESOURCES} resources"
        )));
    }
    for (name, partition) in given.partitions {
        view.partitions.push(names.partition(
            &name,
            partition,
            input.at("partitions").at(&name),
        )?);
    }
    for partition in &mut view.partitions {
        complete_amounts(partition, names.resources.len());
    }
    view.now = time(given.now, input.at("now"))?;
    view.data = data(given.data);
    view.state_from = given.state_from;
    view.state = match given.state {
        None => Vec::new(),
        Some(TextOr::Text(text)) => text.into(),
        Some(TextOr::Map(Hex { hex })) => heddle_claims::parse_hex(&hex.0)
            .map_err(|cause| input.at("state").at("hex").error(cause))?,
    };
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

impl Names {
    fn partition(
        &mut self,
        name: &str,
        given: WrittenPartition,
        place: &Value,
    ) -> Result<PartitionView> {
        let mut partition = PartitionView::default();
        partition.name = name.to_owned();
        partition.exclusive = given.exclusive.unwrap_or(true);
        partition.lendable = given.lendable.unwrap_or(true);
        partition.capacity = self.amounts(given.capacity, place.at("capacity"))?;
        partition.used = self.amounts(given.used, place.at("used"))?;
        for (Text(grant), amounts) in given.grants {
            let amounts = self.amounts(amounts, place.at("grants").at(&grant))?;
            partition.grants.push((grant, amounts));
        }
        for (Text(test), group) in given.nodes {
            partition.nodes.push(self.nodes(&test, group, place.at("nodes").at(&test))?);
        }
        for (queue, amounts) in given.usage {
            let amounts = self.amounts(amounts, place.at("usage").at(&queue))?;
            partition.usage.push((self.queue(queue), amounts));
        }
        for (loan, place) in place.at("loans").places_of(given.loans) {
            partition.loans.push(self.loan(loan, place, name)?);
        }
        for (demand, place) in place.at("demand").places_of(given.demand) {
            partition.demand.push(self.demand(demand, place, name)?);
        }
        Ok(partition)
    }

    fn nodes(&mut self, test: &str, given: WrittenNodes, place: &Value) -> Result<NodesView> {
        let mut nodes = NodesView::default();
        nodes.test = test.to_owned();
        nodes.count = given.count.unwrap_or(1);
        nodes.capacity = self.amounts(given.capacity, place.at("capacity"))?;
        nodes.used = self.amounts(given.used, place.at("used"))?;
        nodes.lent = self.amounts(given.lent, place.at("lent"))?;
        Ok(nodes)
    }

    fn loan(&mut self, given: WrittenLoan, place: &Value, lender: &str) -> Result<LoanView> {
        let mut loan = LoanView::default();
        loan.borrower = self.other_partition(&given.borrower, place.at("borrower"), lender)?;
        loan.queue = self.queue_unless_hidden(given.queue, place);
        loan.tasks = place.in_range("tasks", given.tasks, 1..=u64::MAX)?.unwrap_or(1);
        loan.amounts = self.amounts(given.amounts, place.at("amounts"))?;
        loan.passes = given.passes.into_iter().map(|test| test.0).collect();
        Ok(loan)
    }

    fn demand(&mut self, given: WrittenDemand, place: &Value, home: &str) -> Result<DemandView> {
        let mut demand = DemandView::default();
        demand.queue = self.queue_unless_hidden(given.queue, place);
        demand.tasks = place.in_range("tasks", given.tasks, 1..=u64::MAX)?.unwrap_or(1);
        demand.amounts = self.amounts(given.amounts, place.at("amounts"))?;
        demand.since = time(given.since, place.at("since"))?;
        demand.passes = given.passes.into_iter().map(|test| test.0).collect();
        set(&mut demand.min_grace, given.min_grace);
        demand.lenders = match given.lenders {
            Some(lenders) => place
                .at("lenders")
                .places_of(lenders)
                .map(|(lender, place)| self.other_partition(&lender, place, home))
                .collect::<Result<_>>()?,
            None => (0..)
                .zip(&self.partitions)
                .filter(|(_, name)| *name != home)
                .map(|(id, _)| id)
                .collect(),
        };
        Ok(demand)
    }

    /// Of the loan or the demand at `place`, where `queue: null` is one that the policy may not see.
    fn queue_unless_hidden(&mut self, path: Option<String>, place: &Value) -> Option<u32> {
        match path {
            Some(path) => Some(self.queue(path)),
            None if place.has("queue") => None,
            None => Some(self.queue(DEFAULT.into())),
        }
    }

    fn queue(&mut self, path: String) -> u32 {
        self.queues.insert_full(path).0 as u32
    }

    fn other_partition(&self, name: &str, place: &Value, own: &str) -> Result<u32> {
        if name == own {
            return Err(place.error("a partition does not lend to itself"));
        }
        self.partitions.get_index_of(name).map(|id| id as u32).ok_or_else(|| {
            let hint = did_you_mean(name, self.partitions.iter().map(String::as_str));
            place.error(format!("there is no partition `{name}`{hint}"))
        })
    }

    fn amounts(&mut self, given: Amounts, place: &Value) -> Result<Vec<u64>> {
        let mut amounts = Vec::new();
        for (name, text) in given {
            let quantity: Quantity = place.at(&name).parse(&text.0)?;
            let units = quantity.to_unsigned_units(heddle_core::scale_of(&name));
            let (at, _) = self.resources.insert_full(name.clone());
            if at >= MAX_RESOURCES {
                let cause = format!("the view is over the limit of {MAX_RESOURCES} resources");
                return Err(place.at_key(&name).error(cause));
            }
            amounts.resize(amounts.len().max(at + 1), 0);
            amounts[at] = units
                .ok_or_else(|| place.at(&name).error("this amount is negative or too large"))?;
        }
        Ok(amounts)
    }
}
