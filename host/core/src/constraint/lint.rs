//! Constraints that parse but probably do not mean what their writer thinks.

use heddle_grammar::{Bound, Comparison, Count, Expr, did_you_mean};

use super::value::{check_value, compare, is_a, noun, order_type};
use crate::ids::{KeyId, NodeId};
use crate::trust::{PREFIX, State};
use crate::{AttributeType, Error, Scheduler};

impl Scheduler {
    /// Refuses a test that contradicts its key's declared type.
    pub(crate) fn check_types(&self, expr: &Expr) -> Result<(), Error> {
        for test in expr.tests() {
            if let Expr::Count(Count { skew: Some(skew), .. }) = test {
                self.check_types(&skew.among)?;
            }
            let Some(key) = test.key() else { continue };
            let Some(kind) = self.attributes.declared(key) else { continue };
            let makes_sense = match test {
                Expr::Flag(_) => kind == AttributeType::Bool,
                Expr::Order(_, _, bound) => compare(bound.text(), bound, kind).is_some(),
                Expr::OneOf(_, literals) => {
                    literals
                        .iter()
                        .try_for_each(|literal| check_value(key, literal, Some(kind)))?;
                    true
                }
                _ => true,
            };
            if !makes_sense {
                let cause =
                    format!("`{key}` is declared {}, so `{test}` cannot be tested", noun(kind));
                return Err(Error::invalid(key, cause));
            }
        }
        Ok(())
    }

    /// Warnings about `expr`, given the nodes that there are.
    pub fn lint(&self, expr: &Expr) -> Vec<String> {
        let mut warnings = Vec::new();
        for test in expr.tests() {
            let Some(name) = test.key() else { continue };
            let key = self.attributes.key(name);
            let warning =
                match key.filter(|key| self.attributes.with_key(*key).nodes().next().is_some()) {
                    _ if name.starts_with(PREFIX) => self.lint_trust(test, name),
                    None => {
                        let hint = did_you_mean(name, self.attributes.keys_in_use());
                        Some(format!("no node has the attribute `{name}`{hint}"))
                    }
                    Some(key) => self.lint_values(test, name, key),
                };
            warnings.extend(warning.filter(|warning| !warnings.contains(warning)));
        }
        warnings
    }

    /// Verdicts come and go, so the nodes of the moment say little about `trust.*`.
    fn lint_trust(&self, test: &Expr, name: &str) -> Option<String> {
        let states = State::ALL.map(State::code);
        match test {
            _ if !self.admissions.has_policy() => {
                Some(format!("there is no trust policy to set `{name}`, so every node is level 0"))
            }
            Expr::OneOf(_, literals) if name == "trust.state" => {
                let unknown = literals.iter().find(|it| !states.contains(&it.as_str()))?;
                Some(format!("`{name}` is never `{unknown}`, only {}", states.join(", ")))
            }
            _ if matches!(name, "trust.level" | "trust.state") => None,
            _ => {
                let hint = did_you_mean(name, ["trust.level", "trust.state"]);
                (!hint.is_empty()).then(|| format!("the host does not set `{name}`{hint}"))
            }
        }
    }

    fn lint_values(&self, test: &Expr, name: &str, key: KeyId) -> Option<String> {
        let declared = self.attributes.declared(name);
        let kind = match test {
            _ if declared.is_some() => return None,
            Expr::Flag(_) => AttributeType::Bool,
            Expr::Order(_, _, bound) => order_type(bound, None),
            Expr::OneOf(_, literals) if matches!(name, "node" | "rack" | "partition") => {
                let unknown =
                    literals.iter().find(|it| self.attributes.with_text(key, it).is_none())?;
                let hint = did_you_mean(unknown, self.samples(key).map(|(text, _)| text));
                return Some(format!("no node has `{name} == {unknown}`{hint}"));
            }
            _ => return None,
        };
        if let Some((text, node)) = self.samples(key).find(|(text, _)| !is_a(kind, text)) {
            let (node, noun) = (self.node_name(node), noun(kind));
            return Some(format!(
                "`{name}` is `{text}` on the node `{node}`, which is not {noun}, so `{test}` is false there"
            ));
        }
        let Expr::Order(_, comparison, bound) = test else { return None };
        let (text, node) =
            self.samples(key).find(|(text, _)| orders_disagree(text, *comparison, bound))?;
        Some(format!(
            "`{test}` compares numbers, but for `{text}` on the node `{}` versions would give the other answer; \
             write `v{}` or declare the type of `{name}`",
            self.node_name(node),
            bound.text(),
        ))
    }

    /// Each value of `key`, with one node that has it.
    fn samples(&self, key: KeyId) -> impl Iterator<Item = (&str, NodeId)> {
        self.attributes.values(key).filter_map(|(text, nodes)| Some((text, nodes.nodes().next()?)))
    }
}

fn orders_disagree(text: &str, comparison: Comparison, bound: &Bound) -> bool {
    let answer = |kind| compare(text, bound, kind).map(|order| comparison.accepts(order));
    answer(AttributeType::Number).zip(answer(AttributeType::Version)).is_some_and(|(a, b)| a != b)
}
