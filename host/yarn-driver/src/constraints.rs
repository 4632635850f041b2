//! An ask's terms as a group of tasks.

use std::sync::Arc;

use heddle_core::TaskSpec;
use heddle_grammar::{Comparison, Count, Expr, Namespace};
use heddle_yarn::names::{ADMINS, attribute_key, partition};

use crate::protocol::{Constraint, Terms};

/// The key by which a constraint names a node's partition.
const PARTITION_KEY: &str = "yarn_node_partition/";

/// It has no name, count or locality.
pub(crate) fn task_of(terms: &Terms) -> Result<TaskSpec, String> {
    let home = partition(&terms.label)?;
    let mut task = TaskSpec::new("", 0);
    // This leaves room for the containers behind an ask's window.
    task.priority = terms.priority.saturating_mul(-2);
    task.is_master = terms.master;
    task.resources = terms.resources.read()?;
    task.partition = Some(home.to_owned());
    task.tags.clone_from(&terms.tags);
    task.tags.sort_unstable();
    if let Some(constraint) = &terms.constraint {
        // That test has chosen its home. To keep it would forbid any loan.
        let is_home = Expr::OneOf("partition".into(), vec![home.to_owned()]);
        let whole = lower(constraint)?;
        let clauses = Vec::from_iter(whole.clauses().iter().filter(|it| **it != is_home).cloned());
        task.require = (!clauses.is_empty()).then(|| Arc::new(Expr::all(clauses)));
    }
    Ok(task)
}

pub(crate) fn yarn_priority(task: &TaskSpec) -> i32 {
    task.priority.saturating_neg().div_euclid(2)
}

fn lower(constraint: &Constraint) -> Result<Expr, String> {
    let each = |parts: &[Constraint]| parts.iter().map(lower).collect::<Result<Vec<_>, _>>();
    match constraint {
        Constraint::All(parts) => Ok(Expr::all(each(parts)?)),
        Constraint::Any(parts) => Ok(Expr::any(each(parts)?)),
        Constraint::Tags { scope, namespace, tags, min, max } => {
            cardinality(scope, &read_namespace(namespace)?, tags, *min, *max)
        }
        Constraint::Attribute { key, values, negated } => {
            let test = attribute(key, values)?;
            Ok(if *negated { !test } else { test })
        }
        Constraint::Other(kind) => Err(format!("a placement constraint cannot be a {kind}")),
    }
}

/// Each tag is counted by itself, and all must be within the bounds.
fn cardinality(
    scope: &str,
    namespace: &Namespace,
    tags: &[String],
    min: i32,
    max: i32,
) -> Result<Expr, String> {
    if !matches!(scope, "node" | "rack") {
        return Err(format!(
            "the scope of a placement constraint is `node` or `rack`, not `{scope}`"
        ));
    }
    if max < min.max(0) {
        return Err(format!(
            "a placement constraint asks for at least {min} and at most {max} containers"
        ));
    }
    let mut bounds = Vec::new();
    if min == max {
        bounds.push((Comparison::Equal, max));
    } else {
        bounds.extend((min > 0).then_some((Comparison::AtLeast, min)));
        bounds.extend((max < i32::MAX).then_some((Comparison::AtMost, max)));
    }
    let mut counts = Vec::new();
    for tag in tags {
        for &(comparison, bound) in &bounds {
            let count = Count::new(
                namespace.clone(),
                tag.clone(),
                scope.into(),
                comparison,
                bound.unsigned_abs(),
            );
            counts.push(Expr::Count(count));
        }
    }
    Ok(Expr::all(counts))
}

fn read_namespace(text: &str) -> Result<Namespace, String> {
    match Vec::from_iter(text.split('/').filter(|part| !part.is_empty()))[..] {
        [] | ["self"] => Ok(Namespace::Own),
        ["not-self"] => Ok(Namespace::Others),
        ["all"] => Ok(Namespace::All),
        ["app-id", application] => Ok(Namespace::Job(application.into())),
        ["app-tag", tag] => Ok(Namespace::JobsTagged(tag.into())),
        _ => Err(format!(
            "the namespace `{text}` is none of self, not-self, all, app-id/ID and app-tag/TAG"
        )),
    }
}

fn attribute(key: &str, values: &[String]) -> Result<Expr, String> {
    if key == PARTITION_KEY {
        let labels = values.iter().map(String::as_str).chain(values.is_empty().then_some(""));
        let partitions = labels.map(|label| partition(label).map(String::from));
        return Ok(Expr::OneOf("partition".into(), partitions.collect::<Result<_, _>>()?));
    }
    if values.is_empty() {
        return Err(format!("a placement constraint gives no value for the attribute `{key}`"));
    }
    let key = match key.split_once('/') {
        Some((prefix, name)) => attribute_key(prefix, name),
        // This is how an application asks for a level of trust.
        None if key.starts_with("trust.") => key.to_owned(),
        None => attribute_key(ADMINS, key),
    };
    Ok(Expr::OneOf(key, values.to_vec()))
}
