//! Evaluates a constraint on one node, straight from the language's definition.

use std::collections::{BTreeMap, BTreeSet};

use heddle_core::{JobSpec, TaskSpec};
use heddle_grammar::{Count, Expr, Namespace, Version};
use heddle_units::Quantity;

pub(crate) type Attributes = BTreeMap<String, String>;

/// A task and the attributes of its node.
#[derive(Clone, Copy)]
pub(crate) struct Tenant<'a> {
    pub(crate) job: &'a JobSpec,
    pub(crate) task: &'a TaskSpec,
    pub(crate) node: &'a Attributes,
}

/// Another scheduler's work, and the attributes of its node.
#[derive(Clone, Copy)]
pub(crate) struct PlacedOccupant<'a> {
    pub(crate) tags: &'a [String],
    pub(crate) node: &'a Attributes,
}

/// What a constraint can see beyond the newcomer's node.
#[derive(Clone, Copy, Default)]
pub(crate) struct Around<'a> {
    pub(crate) running: &'a [Tenant<'a>],
    pub(crate) occupants: &'a [PlacedOccupant<'a>],
    pub(crate) nodes: &'a [&'a Attributes],
}

pub(crate) fn holds(expr: &Expr, newcomer: Tenant<'_>, around: Around<'_>) -> bool {
    evaluate(expr, newcomer, around, true)
}

fn evaluate(expr: &Expr, newcomer: Tenant<'_>, around: Around<'_>, positive: bool) -> bool {
    let value = expr.key().and_then(|key| newcomer.node.get(key));
    match (expr, value) {
        (Expr::Constant(constant), _) => *constant,
        (Expr::Not(inner), _) => !evaluate(inner, newcomer, around, !positive),
        (Expr::All(parts), _) => {
            parts.iter().all(|part| evaluate(part, newcomer, around, positive))
        }
        (Expr::Any(parts), _) => {
            parts.iter().any(|part| evaluate(part, newcomer, around, positive))
        }
        (_, None) => false,
        (Expr::Has(_), _) => true,
        (Expr::Flag(_), Some(value)) => value == "true",
        (Expr::OneOf(_, literals), Some(value)) => literals.contains(value),
        (Expr::Matches(_, pattern), Some(value)) => pattern.is_match(value),
        (Expr::Order(_, comparison, bound), Some(value)) => {
            let order = match bound.number() {
                Some(number) => value.parse::<Quantity>().ok().map(|value| value.cmp(&number)),
                None => Version::parse(value).map(|value| Some(&value).cmp(&bound.version())),
            };
            order.is_some_and(|order| comparison.accepts(order))
        }
        (Expr::Count(count), Some(domain)) => {
            let accepts =
                |found: usize| count.comparison.accepts(found.cmp(&(count.bound as usize)));
            let counted = nodes_of_counted(count, newcomer, around);
            if let Some(skew) = &count.skew {
                let is_among = |node| holds(&skew.among, Tenant { node, ..newcomer }, around);
                let within = |domain| {
                    let there = counted.iter().filter(|it| it.get(&count.scope) == Some(domain));
                    there.filter(|it| is_among(it)).count() as i64
                };
                let among = around.nodes.iter().filter(|node| is_among(node));
                let domains = BTreeSet::from_iter(among.filter_map(|node| node.get(&count.scope)));
                let has_enough = domains.len() >= skew.domains as usize;
                let lowest =
                    domains.into_iter().map(within).min().filter(|_| has_enough).unwrap_or(0);
                return count
                    .comparison
                    .accepts((within(domain) - lowest).cmp(&count.bound.into()));
            }
            let wants_company =
                accepts(0) != positive && (1..5).any(|found| accepts(found) == positive);
            if counted.is_empty() && wants_company && counts(count, newcomer, newcomer) {
                return positive;
            }
            accepts(counted.iter().filter(|node| node.get(&count.scope) == Some(domain)).count())
        }
        _ => panic!("the model does not know {expr}"),
    }
}

/// The node of each task and occupant that `count` sees.
fn nodes_of_counted<'a>(
    count: &Count,
    newcomer: Tenant<'_>,
    around: Around<'a>,
) -> Vec<&'a Attributes> {
    let mut nodes = Vec::new();
    for other in around.running {
        if counts(count, newcomer, *other) {
            nodes.push(other.node);
        }
    }
    // An occupant has no job, so it is in no namespace that names one.
    let sees_occupants = matches!(count.namespace, Namespace::All | Namespace::Others);
    for occupant in around.occupants {
        if sees_occupants && occupant.tags.contains(&count.tag) {
            nodes.push(occupant.node);
        }
    }
    nodes
}

fn counts(count: &Count, newcomer: Tenant<'_>, other: Tenant<'_>) -> bool {
    let is_selected = match &count.namespace {
        Namespace::Own => other.job.name == newcomer.job.name,
        Namespace::Others => other.job.name != newcomer.job.name,
        Namespace::Job(name) => other.job.name == *name,
        Namespace::JobsTagged(tag) => other.job.tags.contains(tag),
        _ => true,
    };
    is_selected && (other.task.name == count.tag || other.task.tags.contains(&count.tag))
}
