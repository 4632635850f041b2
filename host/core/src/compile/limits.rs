//! Limits on what cannot be done in slices: compiling a job or a filter, and one pass over a gang.
//!
//! The scheduler takes any job. These are for a driver that must stay responsive whatever it is sent.

use heddle_grammar::{Count, Expr, Namespace};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::api::{Error, JobSpec, TaskSpec};
use crate::world::World;

/// Comparisons of a test with one value of an attribute, over all the distinct clauses.
const MAX_COMPARISONS: usize = 1_000_000;

/// What any test counts as, and what a pattern does, which builds its automaton when it is first used.
const COMPARISONS_PER_TEST: usize = 25;
const COMPARISONS_PER_PATTERN: usize = 500;

/// Each is read for every placement, and by `explain` for every node.
const MAX_COUNTS: usize = 64;

/// Each way to count a tag is a counter, which every task with the tag is entered in.
const MAX_COUNTERS_PER_TAG: usize = 16;

/// The counts, preferences and places of locality of a gang's tasks, summed over the tasks.
const MAX_GANG_TERMS: usize = 1_000_000;

pub(crate) fn check_job_effort(world: &mut World, spec: &JobSpec) -> Result<(), Error> {
    let refuse = |why| Error::invalid(&spec.name, format!("the job `{}` {why}", spec.name));
    let mut gang_terms = 0_usize;
    for task in &spec.tasks {
        let counts = check_counts(exprs_of(task)).map_err(refuse)?;
        let places = &task.locality.places;
        let terms = counts + task.prefer.len() + places.nodes.len() + places.racks.len();
        let members = task.min_count.unwrap_or(task.count) as usize;
        gang_terms = gang_terms.saturating_add(members.saturating_mul(terms));
    }
    if spec.gang && gang_terms > MAX_GANG_TERMS {
        return Err(refuse(format!(
            "is over the limit of {MAX_GANG_TERMS} counts, preferences and places of locality \
             over all the tasks of a gang"
        )));
    }
    check_clauses(world, spec.tasks.iter().flat_map(exprs_of)).map_err(refuse)
}

pub(crate) fn check_filter_effort(world: &mut World, expr: &Expr) -> Result<(), Error> {
    let refuse = |why| Error::invalid("filter", format!("the filter {why}"));
    check_counts([expr].into_iter()).map_err(refuse)?;
    check_clauses(world, [expr].into_iter()).map_err(refuse)
}

fn exprs_of(task: &TaskSpec) -> impl Iterator<Item = &Expr> {
    task.require.iter().chain(&task.prefer).map(|expr| &**expr)
}

/// Returns how many counts one task has.
fn check_counts<'a>(exprs: impl Iterator<Item = &'a Expr>) -> Result<usize, String> {
    let counts = exprs.flat_map(Expr::tests).filter(|test| matches!(test, Expr::Count(_))).count();
    if counts > MAX_COUNTS {
        return Err(format!("is over the limit of {MAX_COUNTS} `count` and `skew` tests at once"));
    }
    Ok(counts)
}

fn check_clauses<'a>(
    world: &mut World,
    exprs: impl Iterator<Item = &'a Expr>,
) -> Result<(), String> {
    let mut comparisons = 0;
    let mut counters = FxHashMap::<&str, FxHashSet<(&Namespace, &str, Option<&Expr>)>>::default();
    for clause in FxHashSet::from_iter(exprs.flat_map(Expr::clauses)) {
        comparisons += comparisons_for(world, clause);
        for test in clause.tests() {
            if let Expr::Count(Count { namespace, tag, scope, skew, .. }) = test {
                let among = skew.as_ref().map(|skew| &skew.among);
                counters.entry(tag).or_default().insert((namespace, scope, among));
            }
        }
    }
    if comparisons > MAX_COMPARISONS {
        return Err(format!(
            "takes {comparisons} comparisons with the nodes' attributes, which is over the limit of \
             {MAX_COMPARISONS}; a pattern costs less if it starts with `^` and some plain text"
        ));
    }
    let overcounted = counters.iter().filter(|(_, ways)| ways.len() > MAX_COUNTERS_PER_TAG);
    match overcounted.map(|(tag, _)| tag).min() {
        Some(tag) => Err(format!(
            "is over the limit of {MAX_COUNTERS_PER_TAG} different ways to count the tag `{tag}`"
        )),
        None => Ok(()),
    }
}

fn comparisons_for(world: &mut World, expr: &Expr) -> usize {
    let mut comparisons = 0;
    for test in expr.tests() {
        comparisons += COMPARISONS_PER_TEST + world.values_to_test(test);
        comparisons += match test {
            Expr::Matches(..) => COMPARISONS_PER_PATTERN,
            Expr::Count(Count { skew: Some(skew), .. }) => comparisons_for(world, &skew.among),
            _ => 0,
        };
    }
    comparisons
}
