//! Constraints that parse but probably do not mean what their writer thinks.

use heddle_grammar::{Bound, Comparison, Count, Expr, did_you_mean};
use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::value::{check_value, compare, is_a, noun, order_type};
use super::{Attributes, World};
use crate::api::trust::{PREFIX, State};
use crate::api::{AttributeType, Error};
use crate::ids::{KeyId, NodeId};

/// How often one lint may look at a name or a value. After that it proposes no spelling, and leaves out
/// the warnings that would take a look at every value of a key.
const MAX_LOOKS: usize = 200_000;

/// Comparing two spellings visits each pair of their letters.
const LETTER_PAIRS_PER_LOOK: usize = 8;

/// Reading a value as a number and as a version.
const LOOKS_PER_PARSE: usize = 8;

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

/// The first `most` warnings about `expr`, given the nodes that there are.
pub(crate) fn lint(world: &World, expr: &Expr, has_trust_policy: bool, most: usize) -> Vec<String> {
    let mut linter = Linter { world, looks_left: MAX_LOOKS, seen: FxHashSet::default() };
    let mut warnings = IndexSet::<String>::new();
    for test in expr.tests() {
        if warnings.len() >= most {
            break;
        }
        let Some(name) = test.key() else { continue };
        if name.starts_with(PREFIX) {
            warnings.extend(lint_trust(test, name, has_trust_policy));
        } else {
            warnings.extend(linter.lint_test(test, name));
        }
    }
    warnings.into_iter().collect()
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

struct Linter<'a> {
    world: &'a World,
    looks_left: usize,
    /// The unknown keys, and the unknown values with their keys, that have had their warning.
    seen: FxHashSet<(&'a str, Option<&'a str>)>,
}

impl<'a> Linter<'a> {
    fn lint_test(&mut self, test: &'a Expr, name: &'a str) -> Option<String> {
        let attributes = self.world.attributes();
        let is_in_use = |key: &KeyId| attributes.with_key(*key).nodes().next().is_some();
        let Some(key) = attributes.key(name).filter(is_in_use) else {
            if !self.seen.insert((name, None)) {
                return None;
            }
            let is_built_in = super::attributes::BUILT_IN.contains(&name);
            let hint =
                if is_built_in { String::new() } else { self.hint(name, attributes.keys_in_use()) };
            return Some(format!("no node has the attribute `{name}`{hint}"));
        };
        if attributes.declared(name).is_some() {
            return None;
        }
        match test {
            Expr::Flag(_) => self.lint_type(test, name, key, AttributeType::Bool),
            Expr::Order(_, _, bound) => self.lint_type(test, name, key, order_type(bound, None)),
            Expr::OneOf(_, literals) if super::attributes::BUILT_IN.contains(&name) => {
                let unknown =
                    literals.iter().find(|text| attributes.with_text(key, text).is_none())?;
                if !self.seen.insert((name, Some(unknown))) {
                    return None;
                }
                let hint = self.hint(unknown, samples(attributes, key).map(|(text, _)| text));
                Some(format!("no node has `{name} == {unknown}`{hint}"))
            }
            _ => None,
        }
    }

    /// Proposes one of `known`, or nothing if there are too few looks left to see them all.
    fn hint<'k>(&mut self, word: &str, known: impl Iterator<Item = &'k str>) -> String {
        let mut candidates = Vec::new();
        for candidate in known {
            // A word of a very different length is no misspelling, unless it lacks the first parts.
            let is_near = candidate.len().abs_diff(word.len()) <= word.len().div_ceil(3)
                || (candidate.len() > word.len() && candidate.contains(['.', '/']));
            let letter_pairs = if is_near { candidate.len() * word.len() } else { 0 };
            if !self.spend(1 + letter_pairs / LETTER_PAIRS_PER_LOOK) {
                return String::new();
            }
            if is_near {
                candidates.push(candidate);
            }
        }
        did_you_mean(word, candidates)
    }

    fn spend(&mut self, looks: usize) -> bool {
        self.looks_left = self.looks_left.saturating_sub(looks);
        self.looks_left > 0
    }

    fn lint_type(
        &mut self,
        test: &Expr,
        name: &str,
        key: KeyId,
        expected: AttributeType,
    ) -> Option<String> {
        let world = self.world;
        let attributes = world.attributes();
        if !self.spend(attributes.value_count(key) * LOOKS_PER_PARSE) {
            return None;
        }
        if let Some((text, node)) = samples(attributes, key).find(|(text, _)| !is_a(expected, text))
        {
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
