//! `require` and `prefer`, in any dialect.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use heddle_grammar::{Dialect, Expr, ParseError};
use heddle_wire::spec::{self, TextOr};

use crate::value::{Result, Value};

/// Of a job that is submitted to a server.
pub(crate) const MAX_PATTERN_BYTES: usize = 128 << 20;

/// The task that has a constraint.
pub(super) struct Owner<'a> {
    pub(super) name: &'a str,
    pub(super) count: u32,
    /// A set, since a request may have thousands of tags and of constraints.
    pub(super) tags: BTreeSet<&'a String>,
}

/// Parses each distinct text once: a trace repeats a few constraints many times.
#[derive(Default)]
pub(super) struct Constraints {
    parsed: HashMap<(Dialect, String), Arc<Expr>>,
    /// The bytes that further patterns may take. `None` is any number.
    pub(super) room_for_patterns: Option<usize>,
}

impl Constraints {
    /// Returns the expression, and whether it is new.
    pub(super) fn read(
        &mut self,
        given: spec::Constraint,
        place: &Value,
        task: &Owner<'_>,
    ) -> Result<(Arc<Expr>, bool)> {
        let (dialect, text, place) = dialect(given, place)?;
        let key = (dialect, text);
        if let Some(expr) = self.parsed.get(&key) {
            return Ok((expr.clone(), false));
        }
        let placed = |error: ParseError| place.error_within(error.span(), &error);
        if dialect == Dialect::Yarn {
            // Its meaning depends on the task, so it is not kept.
            return Ok((
                own_entry(place, heddle_grammar::parse_yarn_spec(&key.1).map_err(placed)?, task)?
                    .into(),
                true,
            ));
        }
        let expr = Arc::new(heddle_grammar::parse(&key.1, dialect).map_err(placed)?);
        if let Some(room) = &mut self.room_for_patterns {
            let cause = format!(
                "the job's compiled patterns are over the limit of {} MiB",
                MAX_PATTERN_BYTES >> 20
            );
            *room = room.checked_sub(expr.pattern_bytes()).ok_or_else(|| place.error(cause))?;
        }
        self.parsed.insert(key, expr.clone());
        Ok((expr, true))
    }
}

/// The dialect, the text and the text's place.
fn dialect(given: spec::Constraint, place: &Value) -> Result<(Dialect, String, &Value)> {
    match given {
        TextOr::Text(text) => Ok((Dialect::Native, text, place)),
        TextOr::Map(spec::Dialect { yarn: Some(text), k8s: None }) => {
            Ok((Dialect::Yarn, text.0, place.at("yarn")))
        }
        TextOr::Map(spec::Dialect { yarn: None, k8s: Some(text) }) => {
            Ok((Dialect::K8s, text.0, place.at("k8s")))
        }
        _ => Err(place.error("expected an expression, or a map with one of `yarn` and `k8s`")),
    }
}

/// A spec that says `tag(n),` must be about this task, or its constraint would count the wrong tasks.
fn own_entry(
    place: &Value,
    entries: Vec<heddle_grammar::SpecEntry>,
    task: &Owner<'_>,
) -> Result<Expr> {
    let is_own = |tag: &String| *tag == task.name || task.tags.contains(tag);
    let own: Vec<_> = entries
        .into_iter()
        .filter(|entry| entry.tasks.as_ref().is_none_or(|(tag, _)| is_own(tag)))
        .collect();
    if own.is_empty() {
        return Err(place.error(format!(
            "no entry of this spec is for the task `{}` or one of its tags",
            task.name
        )));
    }
    match own.iter().find_map(|entry| {
        entry.tasks.as_ref().filter(|(tag, count)| *tag == task.name && *count != task.count)
    }) {
        Some((tag, count)) => Err(place.error(format!(
            "this spec says `{tag}({count})`, but the task's `count` is {}",
            task.count
        ))),
        None => Ok(Expr::all(own.into_iter().map(|entry| entry.constraint))),
    }
}
