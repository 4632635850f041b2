//! `queues`.

use std::collections::BTreeMap;

use heddle_core::{Allowance, Borrowing, Error, Order, Part, Portion, QueueConfig, Scheduler};
use heddle_grammar::did_you_mean;
use heddle_units::Quantity;

use super::Names;
use crate::Diagnostic;
use crate::value::{Fields, Kind, Result, Value};

const KEYS: &[&str] = &[
    "guarantee",
    "limit",
    "user-limit",
    "weight",
    "partitions",
    "default-partition",
    "order",
    "preempt",
    "preemptible",
    "min-runtime",
    "max-running-jobs",
    "users",
    "state",
    "borrow-from",
    "min-grace",
    "queues",
];

/// A limit on `gpu` is sensible in a cluster that has none yet, but one on `cpus` is a slip.
const USUAL: [&str; 3] = ["cpu", "memory", "gpu"];

/// The children of the scenario or of a queue.
pub(super) fn read(parent: Fields<'_>, names: &Names) -> Result<Vec<QueueConfig>> {
    parent.entries("queues")?.map(|(name, value)| queue(name, value.fields(KEYS)?, names)).collect()
}

fn queue(name: &Value, fields: Fields<'_>, names: &Names) -> Result<QueueConfig> {
    let mut queue = QueueConfig::new(name.name()?);
    fields.set("guarantee", &mut queue.guarantee, |it| allowance(it, names))?;
    fields.set("limit", &mut queue.limit, |it| allowance(it, names))?;
    queue.user_limit = fields.read("user-limit", |it| allowance(it, names))?;
    fields.set("weight", &mut queue.weight, Value::parse)?;
    queue.partitions = fields.read("partitions", |it| names.partitions(it))?;
    queue.default_partition = fields.read("default-partition", |it| names.partition(it))?;
    queue.order =
        fields.read("order", |it| it.choice(&[("fifo", Order::Fifo), ("fair", Order::Fair)]))?;
    queue.preempt = fields.read("preempt", Value::bool)?;
    queue.preemptible = fields.read("preemptible", Value::bool)?;
    queue.min_runtime = fields.read("min-runtime", Value::duration)?;
    queue.max_running_jobs = fields.read("max-running-jobs", |it| it.integer(0, u32::MAX))?;
    queue.users = fields.read("users", Value::names)?;
    fields.set("state", &mut queue.stopped, |it| {
        it.choice(&[("running", false), ("stopped", true)])
    })?;
    queue.borrowing = borrowing(fields, names)?;
    queue.queues = read(fields, names)?;
    Ok(queue)
}

pub(super) fn borrowing(fields: Fields<'_>, names: &Names) -> Result<Borrowing> {
    let mut borrowing = Borrowing::default();
    let named = fields
        .get("borrow-from")
        .filter(|from| from.items().iter().all(|it| it.as_text() != Some("*")));
    borrowing.from = named.map(|from| names.partitions(from)).transpose()?;
    fields.set("min-grace", &mut borrowing.min_grace, Value::duration)?;
    Ok(borrowing)
}

/// A map is by partition unless its values are all quantities, as in `{cpu: 100}`.
fn allowance(value: &Value, names: &Names) -> Result<Allowance> {
    let mut allowance = Allowance::default();
    let is_resource = |(key, value): (&Value, &Value)| {
        let is_named = |known: &dyn Fn(&str) -> bool| key.as_text().is_some_and(known);
        let is_quantity = value.as_text().is_some_and(|text| !text.ends_with(['%', 'w', 'x']));
        !is_named(&|name| names.partitions.contains(name))
            && (is_quantity
                || is_named(&|name| names.resources.contains(name) || USUAL.contains(&name)))
    };
    if value.as_text().is_some()
        || (value.entries()?.next().is_some() && value.entries()?.all(is_resource))
    {
        allowance.everywhere = Some(portion(value, names)?);
    } else {
        for (partition, own) in value.entries()? {
            allowance.by_partition.insert(names.partition(partition)?, portion(own, names)?);
        }
    }
    Ok(allowance)
}

fn portion(value: &Value, names: &Names) -> Result<Portion> {
    match value.as_text() {
        Some(text) if text.ends_with('%') => return value.parse().map(Portion::Share),
        Some(text) if text.ends_with('w') => {
            return number_before_suffix(value).map(Portion::Weight);
        }
        Some(text) if text.ends_with('x') => {
            return number_before_suffix(value).map(Portion::Times);
        }
        Some(text) => {
            return Err(value.error(format!(
                "expected a share such as 25% or resources such as {{cpu: 8}}, found `{text}`"
            )));
        }
        None => {}
    }
    let resource = |(key, quantity): (&Value, &Value)| {
        let name = key.name()?;
        let hint = did_you_mean(
            &name,
            names.resources.iter().chain(&names.partitions).map(String::as_str),
        );
        let (is_usual, is_near_usual) =
            (USUAL.contains(&&*name), !did_you_mean(&name, USUAL).is_empty());
        let may_come = (names.is_open || names.resources.is_empty()) && !is_near_usual;
        if !(names.resources.contains(&name) || is_usual || may_come) {
            return Err(key.error(format!("no node has the resource `{name}`{hint}")));
        }
        Ok((name, part(quantity)?))
    };
    let parts = value.entries()?.map(resource).collect::<Result<BTreeMap<_, _>>>()?;
    let amount = |(name, part): (&String, &Part)| {
        if let Part::Amount(it) = part { Some((name.clone(), *it)) } else { None }
    };
    Ok(parts
        .iter()
        .map(amount)
        .collect::<Option<_>>()
        .map_or(Portion::Parts(parts), Portion::Resources))
}

fn part(value: &Value) -> Result<Part> {
    match value.text()?.chars().next_back() {
        Some('%') => value.parse().map(Part::Share),
        Some('w') => number_before_suffix(value).map(Part::Weight),
        _ => value.parse().map(Part::Amount),
    }
}

/// As in `3w` or `1.5x`.
fn number_before_suffix(value: &Value) -> Result<Quantity> {
    let text = value.text()?;
    let number = Some(&text[..text.len() - 1]).filter(|it| !it.contains(char::is_alphabetic));
    number.and_then(|it| it.parse().ok()).ok_or_else(|| {
        value
            .error(format!("expected a weight such as 3w or a multiple such as 2x, found `{text}`"))
    })
}

/// Warns of each guarantee that comes to nothing, as a share of a parent without one does.
pub(super) fn empty_guarantees(top: Fields<'_>, cluster: &mut Scheduler) -> Vec<Diagnostic> {
    let without = cluster
        .queues()
        .into_iter()
        .filter(|it| it.bounds.iter().all(|it| it.guarantee.is_empty()));
    let warnings = without.filter(|queue| queue.path.contains('.')).filter_map(|queue| {
        let guarantee =
            find(top.get("queues"), &queue.path)?.1.fields(KEYS).ok()?.get("guarantee")?;
        Some(guarantee.error(format!(
            "`{}` is guaranteed nothing; a share is of its parent's guarantee",
            queue.path
        )))
    });
    warnings.collect()
}

/// Places an error whose culprit may be the path of a queue.
pub(super) fn blame(top: Fields<'_>, root: &Value, error: &Error) -> Diagnostic {
    let Error::Invalid { culprit, .. } = error else { return root.error(error) };
    find(top.get("queues"), culprit)
        .map_or_else(|| root.blame_for(error), |(name, _)| name.error(error))
}

fn find<'a>(queues: Option<&'a Value>, path: &str) -> Option<&'a (Value, Value)> {
    let Kind::Map(queues) = &queues?.kind else { return None };
    queues.get(path).or_else(|| {
        let (parent, rest) = path.split_once('.')?;
        find(queues.get(parent)?.1.fields(KEYS).ok()?.get("queues"), rest)
    })
}
