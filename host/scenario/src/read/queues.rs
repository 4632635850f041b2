//! `queues`.

use std::collections::BTreeMap;

use heddle_core::{Allowance, Borrowing, Error, Order, Part, Portion, QueueConfig, Scheduler};
use heddle_grammar::did_you_mean;
use heddle_units::Quantity;
use heddle_wire::spec;
use indexmap::IndexMap;

use super::{Names, set};
use crate::Diagnostic;
use crate::value::{Result, Value};

/// A limit on `gpu` is sensible in a cluster that has none yet, but one on `cpus` is a slip.
const USUAL: [&str; 3] = ["cpu", "memory", "gpu"];

/// The children of the scenario or of a queue.
pub(super) fn read(
    children: Option<IndexMap<String, spec::Queue>>,
    place: &Value,
    names: &Names,
) -> Result<Vec<QueueConfig>> {
    let children = children.into_iter().flatten();
    children.map(|(name, given)| queue(&name, given, place.at(&name), names)).collect()
}

/// Of the scenario or of a queue.
pub(super) fn template(
    given: Option<spec::Queue>,
    place: &Value,
    names: &Names,
) -> Result<Option<Box<QueueConfig>>> {
    given.map(|given| queue("*", given, place, names).map(Box::new)).transpose()
}

fn queue(name: &str, given: spec::Queue, place: &Value, names: &Names) -> Result<QueueConfig> {
    let mut queue = QueueConfig::new(name);
    let allowance_at = |key| place.get(key).map(|value| allowance(value, names)).transpose();
    set(&mut queue.guarantee, allowance_at("guarantee")?);
    set(&mut queue.limit, allowance_at("limit")?);
    queue.user_limit = allowance_at("user-limit")?;
    queue.master_limit = allowance_at("master-limit")?;
    if let Some(weight) = given.weight {
        queue.weight = place.at("weight").parse(&weight.0)?;
    }
    if let Some(partitions) = given.partitions {
        queue.partitions = Some(names.partitions(partitions, place.at("partitions"))?);
    }
    if let Some(home) = given.default_partition {
        queue.default_partition = Some(names.partition(home, place.at("default-partition"))?);
    }
    queue.order = given.order.map(|order| match order {
        spec::Order::Fifo => Order::Fifo,
        spec::Order::Fair => Order::Fair,
    });
    queue.preempt = given.preempt;
    queue.preemptible = given.preemptible;
    queue.min_runtime = given.min_runtime.map(Into::into);
    queue.max_running_jobs = given.max_running_jobs;
    queue.users = given.users;
    set(&mut queue.admins, given.admins);
    queue.stopped = matches!(given.state, Some(spec::QueueState::Stopped));
    queue.borrowing = borrowing(given.borrow_from, given.min_grace, place, names)?;
    queue.queues = read(given.queues, place.at("queues"), names)?;
    queue.template = template(given.template.map(|it| *it), place.at("template"), names)?;
    Ok(queue)
}

/// Of the queue or the partition at `place`.
pub(super) fn borrowing(
    lenders: Option<Vec<String>>,
    min_grace: Option<spec::Duration>,
    place: &Value,
    names: &Names,
) -> Result<Borrowing> {
    let mut borrowing = Borrowing::default();
    if let Some(lenders) = lenders.filter(|lenders| lenders.iter().all(|name| name != "*")) {
        borrowing.from = Some(names.partitions(lenders, place.at("borrow-from"))?);
    }
    set(&mut borrowing.min_grace, min_grace);
    Ok(borrowing)
}

/// A map is by partition unless its values are all quantities, as in `{cpu: 100}`.
fn allowance(value: &Value, names: &Names) -> Result<Allowance> {
    let mut allowance = Allowance::default();
    let is_resource = |(key, value): &(Value, Value)| {
        let is_named = |known: &dyn Fn(&str) -> bool| key.as_text().is_some_and(known);
        let is_quantity = value.as_text().is_some_and(|text| !text.ends_with(['%', 'w', 'x']));
        !is_named(&|name| names.partitions.contains(name))
            && (is_quantity
                || is_named(&|name| names.resources.contains(name) || USUAL.contains(&name)))
    };
    if value.as_text().is_some()
        || (!value.entries()?.is_empty() && value.entries()?.iter().all(is_resource))
    {
        allowance.everywhere = Some(portion(value, names)?);
    } else {
        for (partition, own) in value.entries()? {
            let partition = names.partition(partition.name()?, partition)?;
            allowance.by_partition.insert(partition, portion(own, names)?);
        }
    }
    Ok(allowance)
}

fn portion(value: &Value, names: &Names) -> Result<Portion> {
    match value.as_text() {
        Some(text) if text.ends_with('%') => return value.parse(text).map(Portion::Share),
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
    let resource = |(key, quantity): &(Value, Value)| {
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
    let parts = value.entries()?.iter().map(resource).collect::<Result<BTreeMap<_, _>>>()?;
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
    let text = value.text()?;
    match text.chars().next_back() {
        Some('%') => value.parse(text).map(Part::Share),
        Some('w') => number_before_suffix(value).map(Part::Weight),
        _ => value.parse(text).map(Part::Amount),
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
pub(super) fn empty_guarantees(root: &Value, cluster: &mut Scheduler) -> Vec<Diagnostic> {
    let without = cluster
        .queues()
        .into_iter()
        .filter(|it| it.bounds.iter().all(|it| it.guarantee.is_empty()));
    let warnings = without.filter(|queue| queue.path.contains('.')).filter_map(|queue| {
        let guarantee = find(root, &queue.path)?.1.get("guarantee")?;
        Some(guarantee.error(format!(
            "`{}` is guaranteed nothing; a share is of its parent's guarantee",
            queue.path
        )))
    });
    warnings.collect()
}

/// Warns of each guarantee or limit on a resource that no node has.
pub(super) fn idle_bounds(root: &Value, cluster: &Scheduler) -> Vec<Diagnostic> {
    let warnings = cluster.idle_bounds().into_iter().filter_map(|(queue, resource)| {
        let cause =
            format!("no node has `{resource}`, so the bounds of `{queue}` on it have no effect");
        Some(find(root, &queue)?.1.blame(&resource, cause))
    });
    warnings.collect()
}

/// Places an error whose culprit may be the path of a queue.
pub(super) fn blame(root: &Value, error: &Error) -> Diagnostic {
    let Error::Invalid { culprit, .. } = error else { return root.error(error) };
    find(root, culprit).map_or_else(|| root.blame_for(error), |(name, _)| name.error(error))
}

/// The key and the value of a queue below `parent`. A `*` in the path is a template.
fn find<'a>(parent: &'a Value, path: &str) -> Option<(&'a Value, &'a Value)> {
    let key = ["template", "queue-template"].into_iter().find(|key| parent.has(key));
    if let Some(key) = key {
        if path == "*" {
            return Some((parent.at_key(key), parent.at(key)));
        }
        if let Some(rest) = path.strip_prefix("*.") {
            return find(parent.at(key), rest);
        }
    }
    let queues = parent.get("queues")?;
    if queues.has(path) {
        return Some((queues.at_key(path), queues.at(path)));
    }
    let (child, rest) = path.split_once('.')?;
    find(queues.get(child)?, rest)
}
