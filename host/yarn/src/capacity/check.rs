//! What Hadoop demands of siblings in legacy mode. Outside it, it makes the best of any mix.

use std::collections::{BTreeMap, BTreeSet};

use heddle_core::DEFAULT;

use super::amount::{Amount, decimal};
use super::queue::Queue;
use crate::Result;

/// In percentage points.
const TOLERANCE: f64 = 0.05;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mode {
    Percent,
    Weight,
    Absolute,
}

/// In the partitions that `parent` names. A capacity of nothing is of any mode.
fn modes<'a>(parent: &'a Queue<'_>, queues: &'a [Queue<'_>]) -> BTreeSet<Mode> {
    let capacities = queues
        .iter()
        .flat_map(|it| parent.shares.keys().filter_map(|partition| it.capacity(partition)));
    let modes = capacities.filter_map(|it| match it {
        Amount::Percent(percent) => (*percent > 0.0).then_some(Mode::Percent),
        Amount::Weight(_) => Some(Mode::Weight),
        _ => Some(Mode::Absolute),
    });
    modes.collect()
}

pub(super) fn legacy_rules(root: &Queue<'_>) -> Result<()> {
    root.all().filter(|queue| !queue.children.is_empty()).try_for_each(check_children)
}

fn check_children(parent: &Queue<'_>) -> Result<()> {
    let own = modes(parent, std::slice::from_ref(parent));
    let below = modes(parent, &parent.children);
    let differs_from_children = own.contains(&Mode::Absolute) != below.contains(&Mode::Absolute);
    if below.len() > 1 || (differs_from_children && !parent.is_root()) {
        let cause = "it and its children mix percentages, weights and absolute amounts, which needs \
                     legacy-queue-mode.enabled=false";
        return Err(parent.error("queues", cause));
    }
    let is_percent = parent.is_root() || !own.contains(&Mode::Weight);
    for partition in parent.shares.keys() {
        match below.first() {
            Some(Mode::Absolute) => check_amounts(parent, partition)?,
            Some(Mode::Weight) => {}
            Some(Mode::Percent) | None => check_percentages(parent, partition, is_percent)?,
        }
    }
    Ok(())
}

fn in_label(partition: &str) -> String {
    if partition == DEFAULT { String::new() } else { format!(" for the label `{partition}`") }
}

fn check_amounts(parent: &Queue<'_>, partition: &str) -> Result<()> {
    let mut sums = BTreeMap::<_, f64>::new();
    for (name, amount) in
        parent.children.iter().filter_map(|it| it.capacity(partition)).flat_map(Amount::absolutes)
    {
        *sums.entry(name).or_default() += amount.to_f64();
    }
    let mut own = parent.capacity(partition).into_iter().flat_map(Amount::absolutes);
    match own.find(|(name, amount)| sums.get(name).is_some_and(|sum| *sum > amount.to_f64())) {
        Some((name, _)) => Err(parent.error(
            "queues",
            format!("its children have more {name}{} than it has", in_label(partition)),
        )),
        None => Ok(()),
    }
}

fn check_percentages(parent: &Queue<'_>, partition: &str, is_percent: bool) -> Result<()> {
    let sum: f64 =
        parent.children.iter().filter_map(|it| it.capacity(partition)).map(Amount::percent).sum();
    let own = parent
        .capacity(partition)
        .map(Amount::percent)
        .filter(|_| !parent.is_root() || partition != DEFAULT);
    let has_some = own.map_or(parent.is_root(), |it| it > TOLERANCE);
    let is_lenient = !is_percent
        || parent
            .get("allow-zero-capacity-sum")?
            .is_some_and(|it| it.value.trim().eq_ignore_ascii_case("true"));
    let is_nothing = sum <= TOLERANCE;
    let is_whole = (sum - 100.0).abs() <= TOLERANCE;
    let cause = if !is_nothing && !is_whole {
        "not 100 or 0"
    } else if is_nothing && has_some && !is_lenient {
        "though it has a capacity itself; that needs allow-zero-capacity-sum"
    } else if is_whole && !has_some && !is_lenient {
        "though it has none itself; that needs allow-zero-capacity-sum"
    } else {
        return Ok(());
    };
    Err(parent.error(
        "queues",
        format!(
            "the capacities of its children{} total {}, {cause}",
            in_label(partition),
            decimal(sum)
        ),
    ))
}
