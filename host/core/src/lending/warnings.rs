//! What is valid in a plan but probably not meant.

use std::collections::BTreeSet;
use std::sync::Arc;

use heddle_units::format_duration;

use crate::api::{ValidGrant, one_line};
use crate::world::{World, lint};

/// Only so many tests of nodes are looked at, since each look visits every value of its keys.
const MAX_LINTED: usize = 8;

pub(super) fn cut_grace(world: &World, grants: &[ValidGrant<'_>]) -> Option<String> {
    let most = world.settings().max_grace;
    let longest = grants.iter().map(|it| it.grant.grace).max().filter(|grace| *grace > most)?;
    Some(format!(
        "its grace of {} is cut to {}, which is `scheduler.max-grace`",
        format_duration(longest),
        format_duration(most)
    ))
}

/// Warnings about the first few different tests of nodes.
pub(super) fn about_nodes(world: &World, tests: &[Arc<heddle_grammar::Expr>]) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let distinct = tests.iter().filter(|expr| seen.insert(Arc::as_ptr(expr)));
    let warnings = distinct.take(MAX_LINTED).flat_map(|expr| lint(world, expr, true));
    warnings.take(MAX_LINTED).map(|it| format!("in a grant's `nodes`, {}", one_line(&it))).collect()
}
