//! What is valid in a plan but probably not meant.

use std::collections::BTreeSet;
use std::sync::Arc;

use heddle_grammar::Expr;
use heddle_units::format_duration;

use crate::api::{GrantTests, ValidGrant, one_line};
use crate::world::{World, lint};

/// Only so many tests of each kind are looked at, since a look may visit every value of its keys.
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

/// The first few different tests of one kind in a plan.
pub(super) fn first_tests(
    grants: &[ValidGrant<'_>],
    kind: fn(&GrantTests) -> &Option<Arc<Expr>>,
) -> Vec<Arc<Expr>> {
    let mut seen = BTreeSet::new();
    let tests = grants.iter().filter_map(|grant| kind(&grant.tests).as_ref());
    tests.filter(|expr| seen.insert(Arc::as_ptr(expr))).take(MAX_LINTED).cloned().collect()
}

pub(super) fn about_nodes(world: &World, tests: &[Arc<Expr>]) -> Vec<String> {
    in_a_grant("nodes", tests.iter().flat_map(|expr| lint(world, expr, true, usize::MAX)))
}

/// A misspelt queue would make `queue != x` true of every job.
pub(super) fn about_jobs(world: &World, tests: &[Arc<Expr>]) -> Vec<String> {
    let mut findings = Vec::new();
    for test in tests.iter().flat_map(|expr| expr.tests()) {
        if let Expr::OneOf(key, paths) = test
            && key == "queue"
        {
            let unknown = paths.iter().filter_map(|path| world.queues().find(path).err());
            findings.extend(unknown.take(MAX_LINTED).map(|error| error.to_string()));
        }
    }
    in_a_grant("jobs", findings.into_iter())
}

pub(super) fn about_data(world: &World, tests: &[Arc<Expr>]) -> Vec<String> {
    let mut findings = BTreeSet::new();
    for test in tests.iter().flat_map(|expr| expr.tests()).take(MAX_LINTED.pow(2)) {
        findings.extend(world.doubt_about_data(test));
    }
    in_a_grant("when", findings.into_iter())
}

fn in_a_grant(field: &str, findings: impl Iterator<Item = String>) -> Vec<String> {
    let first = findings.take(MAX_LINTED);
    first.map(|finding| format!("in a grant's `{field}`, {}", one_line(&finding))).collect()
}
