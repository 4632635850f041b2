//! Constraints that parse but probably do not mean what their writer thinks.

use heddle_grammar::{Bound, Comparison, Count, Expr, did_you_mean};

use super::value::{check_value, compare, is_a, noun, order_type};
use super::{Attributes, World};
use crate::api::trust::{PREFIX, State};
use crate::api::{AttributeType, Error};
use crate::ids::{KeyId, NodeId};

/// Refuses a test that contradicts its key's declared type.
pub(crate) fn check_types(attributes: &Attributes, expr: &Expr) -> Result<(), Error> {
    for test in expr.tests() {
        if let Expr::Count(Count { skew: Some(skew), .. }) = test {
            check_types(attributes, &skew.among)?;
        }
        let Some(key) = test.key() else { continue };
        let Some(declared) = attributes.declared(key) else { continue };
        if let Expr::OneOf(_, literals) = test {
            for literal in literals {
                check_value(key, literal, Some(declared))?;
            }
        }
        let makes_sense = match test {
            Expr::Flag(_) => declared == AttributeType::Bool,
            Expr::Order(_, _, bound) => compare(bound.text(), bound, declared).is_some(),
            _ => true,
        };
        if !makes_sense {
            let cause =
                format!("`{key}` is declared {}, so `{test}` cannot be tested", noun(declared));
            return Err(Error::invalid(key, cause));
        }
    }
    Ok(())
}

/// Warnings about `expr`, given the nodes that there are.
pub(crate) fn lint(world: &World, expr: &Expr, has_trust_policy: bool) -> Vec<String> {
    let attributes = world.attributes();
    let is_in_use = |key: &KeyId| attributes.with_key(*key).nodes().next().is_some();
    let mut warnings = Vec::new();
    for test in expr.tests() {
        let Some(name) = test.key() else { continue };
        let warning = if name.starts_with(PREFIX) {
            lint_trust(test, name, has_trust_policy)
        } else if let Some(key) = attributes.key(name).filter(is_in_use) {
            lint_values(world, test, name, key)
        } else {
            let hint = did_you_mean(name, attributes.keys_in_use());
            Some(format!("no node has the attribute `{name}`{hint}"))
        };
        if let Some(warning) = warning
            && !warnings.contains(&warning)
        {
            warnings.push(warning);
        }
    }
    warnings
}

/// Verdicts come and go, so the nodes of the moment say little about `trust.*`.
fn lint_trust(test: &Expr, name: &str, has_trust_policy: bool) -> Option<String> {
    if !has_trust_policy {
        return Some(format!("there is no trust policy to set `{name}`, so every node is level 0"));
    }
    if let Expr::OneOf(_, literals) = test
        && name == "trust.state"
    {
        let states = State::ALL.map(State::code);
        let unknown = literals.iter().find(|literal| !states.contains(&literal.as_str()))?;
        return Some(format!("`{name}` is never `{unknown}`, only {}", states.join(", ")));
    }
    if matches!(name, "trust.level" | "trust.state") {
        return None;
    }
    let hint = did_you_mean(name, ["trust.level", "trust.state"]);
    if hint.is_empty() { None } else { Some(format!("the host does not set `{name}`{hint}")) }
}

fn lint_values(world: &World, test: &Expr, name: &str, key: KeyId) -> Option<String> {
    let attributes = world.attributes();
    if attributes.declared(name).is_some() {
        return None;
    }
    let expected = match test {
        Expr::Flag(_) => AttributeType::Bool,
        Expr::Order(_, _, bound) => order_type(bound, None),
        Expr::OneOf(_, literals) if matches!(name, "node" | "rack" | "partition") => {
            let unknown = literals.iter().find(|text| attributes.with_text(key, text).is_none())?;
            let hint = did_you_mean(unknown, samples(attributes, key).map(|(text, _)| text));
            return Some(format!("no node has `{name} == {unknown}`{hint}"));
        }
        _ => return None,
    };
    if let Some((text, node)) = samples(attributes, key).find(|(text, _)| !is_a(expected, text)) {
        let node = world.node_name(node);
        let noun = noun(expected);
        return Some(format!(
            "`{name}` is `{text}` on the node `{node}`, which is not {noun}, so `{test}` is false there"
        ));
    }
    let Expr::Order(_, comparison, bound) = test else { return None };
    let (text, node) =
        samples(attributes, key).find(|(text, _)| orders_disagree(text, *comparison, bound))?;
    Some(format!(
        "`{test}` compares numbers, but for `{text}` on the node `{}` versions would give the other answer; \
         write `v{}` or declare the type of `{name}`",
        world.node_name(node),
        bound.text(),
    ))
}

/// Each value of `key`, with one node that has it.
fn samples(attributes: &Attributes, key: KeyId) -> impl Iterator<Item = (&str, NodeId)> {
    attributes.values(key).filter_map(|(text, posting)| Some((text, posting.nodes().next()?)))
}

fn orders_disagree(text: &str, comparison: Comparison, bound: &Bound) -> bool {
    let as_numbers = compare(text, bound, AttributeType::Number);
    let as_versions = compare(text, bound, AttributeType::Version);
    let (Some(as_numbers), Some(as_versions)) = (as_numbers, as_versions) else { return false };
    comparison.accepts(as_numbers) != comparison.accepts(as_versions)
}
