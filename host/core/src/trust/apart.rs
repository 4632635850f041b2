//! The classes of work that a trust policy keeps off each other's nodes.

use std::collections::BTreeSet;

use super::Interests;
use crate::api::Error;
use crate::ids::{NodeId, RunId};
use crate::ledger::{Fitness, Ledger, Stage};
use crate::world::WorkClass;

pub(crate) fn parse_classes(interests: &Interests) -> Result<Vec<WorkClass>, Error> {
    let mut classes = Vec::new();
    for (class, jobs) in interests.apart.iter().zip(interests.parse_tests()?) {
        classes.push(WorkClass {
            name: class.name.as_str().into(),
            jobs,
            is_per_user: class.per_user,
        });
    }
    Ok(classes)
}

/// The runs that must leave a node on which a new policy finds several classes. The oldest run's stays.
pub(super) fn intruders(ledger: &Ledger, node: NodeId) -> BTreeSet<RunId> {
    let runs = ledger.node(node).runs.iter().map(|run| ledger.run(*run));
    let staying = runs.filter(|run| run.stage != Stage::Requested && run.fitness != Fitness::Unfit);
    let classed =
        staying.filter_map(|run| Some((run.id, run.allocation.shape.needs.class.as_ref()?)));
    let Some((_, first_class)) = classed.clone().min() else { return BTreeSet::new() };
    classed.filter(|(_, class)| *class != first_class).map(|(run, _)| run).collect()
}
