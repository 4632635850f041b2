//! `require` and `prefer`, in any dialect.

use std::collections::HashMap;
use std::sync::Arc;

use heddle_core::TaskSpec;
use heddle_grammar::{Dialect, Expr, ParseError};

use crate::value::{Result, Value};

/// Parses each distinct text once: a trace repeats a few constraints many times.
#[derive(Default)]
pub(super) struct Constraints {
    parsed: HashMap<(Dialect, String), Arc<Expr>>,
}

impl Constraints {
    /// Returns the expression, and whether it is new.
    pub(super) fn read(&mut self, value: &Value, task: &TaskSpec) -> Result<(Arc<Expr>, bool)> {
        let (dialect, value) = dialect(value)?;
        let key = (dialect, value.text()?.to_owned());
        if let Some(expr) = self.parsed.get(&key) {
            return Ok((expr.clone(), false));
        }
        let placed = |error: ParseError| value.error_within(error.span(), &error);
        if dialect == Dialect::Yarn {
            // Its meaning depends on the task, so it is not kept.
            return Ok((
                own_entry(value, heddle_grammar::parse_yarn_spec(&key.1).map_err(placed)?, task)?
                    .into(),
                true,
            ));
        }
        let expr = Arc::new(heddle_grammar::parse(&key.1, dialect).map_err(placed)?);
        self.parsed.insert(key, expr.clone());
        Ok((expr, true))
    }
}

fn dialect(value: &Value) -> Result<(Dialect, &Value)> {
    if value.as_text().is_some() {
        return Ok((Dialect::Native, value));
    }
    let fields = value.fields(&["yarn", "k8s"])?;
    match (fields.get("yarn"), fields.get("k8s")) {
        (Some(text), None) => Ok((Dialect::Yarn, text)),
        (None, Some(text)) => Ok((Dialect::K8s, text)),
        _ => Err(value.error("expected an expression, or a map with one of `yarn` and `k8s`")),
    }
}

/// A spec that says `tag(n),` must be about this task, or its constraint would count the wrong tasks.
fn own_entry(
    value: &Value,
    entries: Vec<heddle_grammar::SpecEntry>,
    task: &TaskSpec,
) -> Result<Expr> {
    let is_own = |tag: &String| *tag == task.name || task.tags.contains(tag);
    let own: Vec<_> = entries
        .into_iter()
        .filter(|entry| entry.tasks.as_ref().is_none_or(|(tag, _)| is_own(tag)))
        .collect();
    if own.is_empty() {
        return Err(value.error(format!(
            "no entry of this spec is for the task `{}` or one of its tags",
            task.name
        )));
    }
    match own.iter().find_map(|entry| {
        entry.tasks.as_ref().filter(|(tag, count)| *tag == task.name && *count != task.count)
    }) {
        Some((tag, count)) => Err(value.error(format!(
            "this spec says `{tag}({count})`, but the task's `count` is {}",
            task.count
        ))),
        None => Ok(Expr::all(own.into_iter().map(|entry| entry.constraint))),
    }
}
