//! `expect`.

use std::collections::HashSet;

use heddle_core::{Reason, Scheduler};
use heddle_wire::spec;

use super::events::check_job;
use super::time;
use crate::value::{Result, Value};
use crate::{Expectation, Measure};

pub(super) fn read(
    given: Vec<spec::Expectation>,
    place: &Value,
    cluster: &Scheduler,
    jobs: &HashSet<String>,
) -> Result<Vec<Expectation>> {
    let mut all = Vec::new();
    for (given, place) in place.places_of(given) {
        all.push(expectation(given, place, cluster, jobs)?);
    }
    all.sort_by_key(|expectation| (expectation.at.is_none(), expectation.at));
    Ok(all)
}

fn expectation(
    given: spec::Expectation,
    place: &Value,
    cluster: &Scheduler,
    jobs: &HashSet<String>,
) -> Result<Expectation> {
    let measures = [
        (Measure::Running, given.running),
        (Measure::Borrowed, given.borrowed),
        (Measure::Pending, given.pending),
        (Measure::Evicted, given.evicted),
        (Measure::Lost, given.lost),
        (Measure::Finished, given.finished),
    ];
    let counts = Vec::from_iter(measures.iter().filter_map(|(it, count)| Some((*it, (*count)?))));
    for (node, place) in place.at("nodes").places_of(given.nodes.iter().flatten()) {
        cluster.find_node(node).map_err(|error| place.error(error))?;
    }
    if let Some(job) = &given.job {
        check_job(job, place.at("job"), jobs)?;
    }
    let reasons = Vec::from_iter(Reason::ALL.iter().map(|reason| (reason.code(), *reason)));
    let reason = given.reason.map(|code| place.at("reason").choice(&code, &reasons)).transpose()?;
    if reason.is_some() && given.job.is_none() {
        return Err(place.at_key("reason").error("`reason` needs a `job`"));
    }
    if counts.is_empty() && given.nodes.is_none() && reason.is_none() {
        let keys = measures.map(|(measure, _)| measure.key()).join(", ");
        return Err(place.error(format!("this expects nothing; add one of {keys}, nodes, reason")));
    }
    let at = given.at.map(time);
    Ok(Expectation {
        at,
        job: given.job,
        counts,
        nodes: given.nodes,
        reason,
        source: place.clone(),
    })
}
