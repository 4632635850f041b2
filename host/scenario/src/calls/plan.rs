//! A sharing policy's view and its plan.

use heddle_core::sharing::{
    DemandView, Follows, Grant, GrantOrder, LoanView, PartitionView, Plan, Rebalance, View,
};
use heddle_core::{DEFAULT, Time, policy::Question};
use heddle_grammar::did_you_mean;
use heddle_units::{Quantity, format_duration};
use indexmap::IndexSet;
use serde_json::json;

use super::{Json, entries_json, texts_json, without_blanks};
use crate::value::{Fields, Kind, Result, Value};

const PARTITION_KEYS: &[&str] = &["exclusive", "lendable", "capacity", "usage", "loans", "demand"];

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
    let fields = input.fields(&["now", "resources", "queues", "partitions", "state"])?;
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
    view.now = fields.read("now", Value::time)?.unwrap_or(Time::ZERO);
    view.state = fields.read("state", bytes)?.unwrap_or_default();
    view.queues = names.queues.into_iter().collect();
    view.resources = names
        .resources
        .into_iter()
        .map(|name| (name.clone(), heddle_core::scale_of(&name)))
        .collect();
    Ok(Question::Plan(view))
}

/// Gives each list an entry for every resource, and adds up `used`.
fn complete_amounts(partition: &mut PartitionView, resources: usize) {
    let PartitionView { capacity, used, usage, loans, demand, .. } = partition;
    let lists = usage.iter_mut().map(|(_, amounts)| amounts).chain([capacity]);
    let lists = lists.chain(loans.iter_mut().map(|it| &mut it.amounts));
    lists.chain(demand.iter_mut().map(|it| &mut it.amounts)).for_each(|it| it.resize(resources, 0));
    let total =
        |at: usize| usage.iter().fold(0, |sum: u64, (_, amounts)| sum.saturating_add(amounts[at]));
    *used = (0..resources).map(total).collect();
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
        for (queue, amounts) in fields.entries("usage")? {
            partition.usage.push((self.queue(queue.name()?), self.amounts(Some(amounts))?));
        }
        for item in fields.items("loans") {
            let (fields, mut loan) =
                (item.fields(&["borrower", "queue", "tasks", "amounts"])?, LoanView::default());
            loan.borrower = self.other_partition(fields.required("borrower")?, name)?;
            (loan.queue, loan.tasks, loan.amounts) = self.work(fields)?;
            partition.loans.push(loan);
        }
        for item in fields.items("demand") {
            partition.demand.push(self.demand(item, name)?);
        }
        Ok(partition)
    }

    fn demand(&mut self, value: &Value, home: &str) -> Result<DemandView> {
        let fields =
            value.fields(&["queue", "tasks", "amounts", "since", "lenders", "min-grace"])?;
        let mut demand = DemandView::default();
        (demand.queue, demand.tasks, demand.amounts) = self.work(fields)?;
        fields.set("since", &mut demand.since, Value::time)?;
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

/// Puts names back for ids. One that is out of range, as a policy's may be, stays a number.
struct Writer<'a>(&'a View);

impl Writer<'_> {
    fn partition(&self, id: u32) -> Json {
        self.0.partitions.get(id as usize).map_or(json!(id), |it| json!(it.name))
    }

    fn partitions(&self, ids: &[u32]) -> Json {
        ids.iter().map(|id| self.partition(*id)).collect()
    }

    fn queue(&self, id: Option<u32>) -> Json {
        json!(id.and_then(|id| self.0.queues.get(id as usize)))
    }

    fn amount(&self, (id, units): (u32, u64)) -> (String, Json) {
        let Some((name, scale)) = self.0.resources.get(id as usize) else {
            return (id.to_string(), json!(units));
        };
        let text = Quantity::from_unsigned_units(units, *scale).to_string();
        let number =
            text.parse::<serde_json::Number>().ok().filter(|number| number.to_string() == text);
        (name.clone(), number.map_or(json!(text), Json::Number))
    }

    fn weight(&self, (id, weight): (u32, u64)) -> (String, Json) {
        let name = self.0.partitions.get(id as usize).map_or(id.to_string(), |it| it.name.clone());
        (name, json!(weight as f64 / Grant::UNIT_WEIGHT as f64))
    }

    fn amounts(&self, amounts: &[u64]) -> Json {
        let used = (0..).zip(amounts.iter().copied()).filter(|(_, units)| *units > 0);
        entries_json(used.map(|entry| self.amount(entry)))
    }

    fn partition_view(&self, partition: &PartitionView) -> Json {
        let usage = partition
            .usage
            .iter()
            .map(|(queue, it)| (self.0.queues[*queue as usize].clone(), self.amounts(it)));
        let loans = partition.loans.iter().map(|loan| {
            json!({
                "borrower": self.partition(loan.borrower),
                "queue": self.queue(loan.queue),
                "tasks": loan.tasks,
                "amounts": self.amounts(&loan.amounts),
            })
        });
        let demand = partition.demand.iter().map(|demand| {
            json!({
                "queue": self.queue(demand.queue),
                "tasks": demand.tasks,
                "amounts": self.amounts(&demand.amounts),
                "since": demand.since.to_string(),
                "lenders": self.partitions(&demand.lenders),
                "min-grace": format_duration(demand.min_grace),
            })
        });
        without_blanks(json!({
            "exclusive": (!partition.exclusive).then_some(false),
            "lendable": (!partition.lendable).then_some(false),
            "capacity": self.amounts(&partition.capacity),
            "usage": entries_json(usage),
            "loans": loans.collect::<Json>(),
            "demand": demand.collect::<Json>(),
        }))
    }

    fn grant(&self, grant: &Grant) -> Json {
        let mut json = json!({
            "lender": self.partition(grant.lender),
            "borrowers": self.partitions(&grant.borrowers),
            "queues": grant.queues,
            "limit": entries_json(grant.limit.iter().map(|cap| self.amount(*cap))),
            "wait": format_duration(grant.wait),
            "grace": format_duration(grant.grace),
        });
        // What 0.2 adds is left out at its default, so that the recordings of 0.1 stay as they are.
        if grant.rank != 0 {
            json["rank"] = grant.rank.into();
        }
        if let Some(weights) = &grant.weights {
            json["weights"] = entries_json(weights.iter().map(|weight| self.weight(*weight)));
        }
        match grant.rebalance {
            Rebalance::Always => json["rebalance"] = "always".into(),
            Rebalance::UpTo(most) => json["rebalance"] = format_duration(most).into(),
            _ => {}
        }
        if grant.group != 0 {
            json["group"] = grant.group.into();
        }
        if !grant.options.is_empty() {
            json["options"] = texts_json(&grant.options);
        }
        json
    }
}

fn bytes_json(bytes: &[u8]) -> Json {
    let text = str::from_utf8(bytes)
        .ok()
        .filter(|text| text.bytes().all(|byte| matches!(byte, b' '..=b'~')));
    text.map_or_else(|| json!({"hex": hex::encode(bytes)}), Json::from)
}

pub(super) fn view_json(view: &View) -> Json {
    let partitions =
        view.partitions.iter().map(|it| (it.name.clone(), Writer(view).partition_view(it)));
    without_blanks(json!({
        "now": view.now.to_string(),
        "resources": Vec::from_iter(view.resources.iter().skip(3).map(|(name, _)| name)),
        "queues": view.queues,
        "partitions": entries_json(partitions),
        "state": bytes_json(&view.state),
    }))
}

pub(super) fn plan_json(view: &View, plan: &Plan) -> Json {
    let writer = Writer(view);
    let refusals = plan.refusals.iter().map(|it| {
        let borrower = it.borrower.map(|id| writer.partition(id));
        json!({"lender": writer.partition(it.lender), "borrower": borrower, "reason": it.reason})
    });
    let mut json = json!({
        "grants": plan.grants.iter().map(|grant| writer.grant(grant)).collect::<Json>(),
        "refusals": refusals.collect::<Json>(),
        "ask-again": plan.ask_again.map(|time| time.to_string()),
        "state": bytes_json(&plan.state),
    });
    if plan.order == GrantOrder::LeastUsed {
        json["order"] = "least-used".into();
    }
    if plan.follows == Follows::Capacity {
        json["follows"] = "capacity".into();
    }
    json
}
