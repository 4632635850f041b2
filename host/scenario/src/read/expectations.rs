//! `expect`.

use std::collections::HashSet;

use heddle_core::{Reason, Scheduler};

use super::events::check_job;
use crate::value::{Result, Value};
use crate::{Expectation, Measure};

const KEYS: &[&str] = &[
    "at", "job", "running", "borrowed", "pending", "evicted", "lost", "finished", "nodes", "reason",
];

pub(super) fn read(
    items: &[Value],
    cluster: &Scheduler,
    jobs: &HashSet<String>,
) -> Result<Vec<Expectation>> {
    let mut all =
        items.iter().map(|item| expectation(item, cluster, jobs)).collect::<Result<Vec<_>>>()?;
    all.sort_by_key(|expectation| (expectation.at.is_none(), expectation.at));
    Ok(all)
}

fn expectation(value: &Value, cluster: &Scheduler, jobs: &HashSet<String>) -> Result<Expectation> {
    let fields = value.fields(KEYS)?;
    let mut counts = Vec::new();
    for measure in Measure::ALL {
        counts.extend(
            fields.read(measure.key(), |count| Ok((measure, count.integer(0, u64::MAX)?)))?,
        );
    }
    for node in fields.items("nodes") {
        cluster.find_node(&node.name()?).map_err(|error| node.error(error))?;
    }
    let reasons: Vec<_> = Reason::ALL.iter().map(|reason| (reason.code(), *reason)).collect();
    let expectation = Expectation {
        at: fields.read("at", Value::time)?,
        job: fields.read("job", |job| {
            job.name().and_then(|name| check_job(&name, job, jobs).map(|()| name))
        })?,
        counts,
        nodes: fields.read("nodes", Value::names)?,
        reason: fields.read("reason", |reason| reason.choice(&reasons))?,
        source: value.clone(),
    };
    match &expectation {
        Expectation { job: None, reason: Some(_), .. } => {
            Err(value.blame("reason", "`reason` needs a `job`"))
        }
        Expectation { counts, nodes: None, reason: None, .. } if counts.is_empty() => {
            Err(value.error(format!("this expects nothing; add one of {}", KEYS[2..].join(", "))))
        }
        _ => Ok(expectation),
    }
}
