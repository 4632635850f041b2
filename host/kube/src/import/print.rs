//! Nodes and jobs as a scenario has them.

use std::collections::BTreeSet;

use heddle_core::{DEFAULT, JobSpec, NodeSpec, TaskSpec};
use heddle_scenario::Import;
use heddle_units::format_duration;
use serde_json::{Value, json};

/// With `has_queues` it declares those that the jobs name.
pub(super) fn tree(nodes: &[NodeSpec], jobs: &[JobSpec], has_queues: bool) -> Value {
    let homes = jobs.iter().flat_map(|it| &it.tasks).filter_map(|it| it.partition.as_deref());
    let mut partitions =
        BTreeSet::from_iter(nodes.iter().map(|it| it.partition.as_str()).chain(homes));
    partitions.remove(DEFAULT);
    json!({
        "partitions": Value::from_iter(partitions.into_iter().map(|it| (it, json!({})))),
        "queues": Import::queues(jobs.iter().map(|it| it.queue.as_str()).filter(|_| has_queues)),
        "nodes": Value::from_iter(nodes.iter().map(node_row)),
        "jobs": Value::from_iter(jobs.iter().map(job_row)),
    })
}

fn node_row(NodeSpec { name, partition, rack, resources, attributes, .. }: &NodeSpec) -> Value {
    let partition = Some(partition).filter(|it| *it != DEFAULT);
    Import::row(
        json!({"name": name, "partition": partition, "rack": rack, "resources": Import::quantities(resources), "attributes": attributes}),
    )
}

fn job_row(job: &JobSpec) -> Value {
    let task = |it: &TaskSpec| {
        Import::row(json!({
            "name": Some(&it.name).filter(|it| *it != crate::names::MAIN),
            "resources": Import::quantities(&it.resources),
            "partition": it.partition,
            "borrow": (!it.borrow).then_some(false),
            "tags": it.tags,
            "require": it.require.as_ref().map(ToString::to_string),
            "prefer": Vec::from_iter(it.prefer.iter().map(ToString::to_string)),
            "locality": it.locality.hard.then(|| json!({"nodes": it.locality.places.nodes, "relax": false})),
        }))
    };
    Import::row(json!({
        "name": job.name,
        "queue": Some(&job.queue).filter(|it| *it != DEFAULT),
        "user": job.user,
        "priority": Some(job.priority).filter(|it| *it != 0),
        "gang": job.gang.then_some(true),
        "within": job.within,
        "time-limit": job.time_limit.map(format_duration),
        "checkpoint": job.checkpoint.map(format_duration),
        "submit": (!job.tasks[0].locality.hard).then_some("1s"),
        "tasks": Value::from_iter(job.tasks.iter().map(task)),
    }))
}
