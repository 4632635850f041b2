//! `heddle/require`.

use heddle_grammar::{Dialect, Expr, Namespace};
use heddle_server::embed::Hindrance;

use super::invalid;
use crate::names::{self, REQUIRE};
use crate::object::Pod;

pub(super) fn read(pod: &Pod) -> Result<Option<Expr>, Hindrance> {
    let Some(text) = pod.term(REQUIRE) else { return Ok(None) };
    let mut expr = heddle_grammar::parse(text, Dialect::Native).map_err(|error| {
        let column = text[..error.span().start].chars().count() + 1;
        invalid(format!("the annotation {REQUIRE}, at character {column}: {error}"))
    })?;
    rename_counts(&mut expr, pod)
        .map_err(|cause| invalid(format!("the annotation {REQUIRE}: {cause}")))?;
    Ok(Some(expr))
}

/// What a `count` can see of a pod: its task, and that task within its job.
pub(super) fn tags(pod: &Pod) -> impl Iterator<Item = String> {
    let within_job = pod.job().map(|job| of_job(pod.task(), &job));
    within_job.into_iter().chain(pod.labels.get(names::TASK).map(String::from))
}

fn of_job(task: &str, job: &str) -> String {
    format!("{task} of {job}")
}

/// To the core each pod is a job of its own, so a count within a job becomes one of a tag.
fn rename_counts(expr: &mut Expr, pod: &Pod) -> Result<(), String> {
    match expr {
        Expr::Not(inner) => rename_counts(inner, pod),
        Expr::All(parts) | Expr::Any(parts) => {
            parts.iter_mut().try_for_each(|it| rename_counts(it, pod))
        }
        Expr::Count(count) => {
            let job = match std::mem::replace(&mut count.namespace, Namespace::All) {
                Namespace::All => return Ok(()),
                Namespace::Job(name) => format!("{}/{name}", pod.namespace()).into(),
                Namespace::Own => pod
                    .job()
                    .ok_or(format!("a count within the job needs the label {}", names::JOB))?,
                _ => return Err("a count takes only self/, job/NAME/ and all/ here".into()),
            };
            count.tag = of_job(&count.tag, &job);
            Ok(())
        }
        _ => Ok(()),
    }
}
