//! Writes nodes and jobs as a scenario file, one a line.

use std::collections::BTreeSet;
use std::fmt::Write;

use heddle_core::{DEFAULT, JobSpec, NodeSpec, Resources, TaskSpec};
use serde_json::{Map, Value, json};

/// With `has_queues` it declares those that the jobs name.
pub(super) fn print(nodes: &[NodeSpec], jobs: &[JobSpec], has_queues: bool) -> String {
    let mut text = "# The pods that were bound start at once on their nodes, and those that waited after 1s.\n".to_owned();
    let homes = jobs.iter().flat_map(|it| &it.tasks).filter_map(|it| it.partition.as_deref());
    let mut partitions =
        BTreeSet::from_iter(nodes.iter().map(|it| it.partition.as_str()).chain(homes));
    partitions.remove(DEFAULT);
    let mut queues = json!({});
    for path in jobs.iter().map(|it| &it.queue).filter(|_| has_queues) {
        let mut parts = path.split('.');
        let top = &mut queues[parts.next().unwrap_or_default()];
        let leaf = parts.fold(top, |parent, name| &mut parent["queues"][name]);
        *leaf = leaf.take().as_object().map_or_else(|| json!({}), |it| json!(it));
    }
    let maps = [
        ("partitions", Value::from_iter(partitions.into_iter().map(|it| (it, json!({}))))),
        ("queues", queues),
    ];
    for (key, map) in
        maps.iter().filter(|(_, map)| map.as_object().is_some_and(|it| !it.is_empty()))
    {
        _ = writeln!(text, "{key}: {}", flow(map));
    }
    let lists = [
        ("nodes", Vec::from_iter(nodes.iter().map(node_row))),
        ("jobs", jobs.iter().map(job_row).collect()),
    ];
    for (key, rows) in lists.iter().filter(|(_, rows)| !rows.is_empty()) {
        _ = writeln!(text, "{key}:");
        rows.iter().for_each(|row| _ = writeln!(text, "  - {}", flow(row)));
    }
    text
}

fn quantities(resources: &Resources) -> Value {
    resources.iter().map(|(name, quantity)| (name, quantity.to_string())).collect()
}

fn node_row(NodeSpec { name, partition, rack, resources, attributes, .. }: &NodeSpec) -> Value {
    let partition = Some(partition).filter(|it| *it != DEFAULT);
    row(
        json!({"name": name, "partition": partition, "rack": rack, "resources": quantities(resources), "attributes": attributes}),
    )
}

fn job_row(job: &JobSpec) -> Value {
    let task = |it: &TaskSpec| {
        row(json!({
            "name": Some(&it.name).filter(|it| *it != crate::names::MAIN),
            "resources": quantities(&it.resources),
            "partition": it.partition,
            "borrow": (!it.borrow).then_some(false),
            "tags": it.tags,
            "require": it.require.as_ref().map(ToString::to_string),
            "prefer": Vec::from_iter(it.prefer.iter().map(ToString::to_string)),
            "locality": it.locality.hard.then(|| json!({"nodes": it.locality.places.nodes, "relax": false})),
        }))
    };
    row(json!({
        "name": job.name,
        "queue": Some(&job.queue).filter(|it| *it != DEFAULT),
        "user": job.user,
        "priority": Some(job.priority).filter(|it| *it != 0),
        "gang": job.gang.then_some(true),
        "submit": (!job.tasks[0].locality.hard).then_some("1s"),
        "tasks": Value::from_iter(job.tasks.iter().map(task)),
    }))
}

/// Without the keys that say nothing.
fn row(map: Value) -> Value {
    let entries = map.as_object().into_iter().flatten().map(|(key, it)| (key.clone(), it.clone()));
    Map::from_iter(
        entries.filter(|(_, it)| !(it.is_null() || *it == json!([]) || *it == json!({}))),
    )
    .into()
}

/// YAML on one line, with quotes only where they are needed.
fn flow(value: &Value) -> String {
    let word = |text: &str| {
        let is_plain = text.starts_with(|it: char| it.is_ascii_alphanumeric())
            && text.chars().all(|it| it.is_ascii_alphanumeric() || "._/-".contains(it))
            && !text.eq_ignore_ascii_case("null");
        if is_plain { text.to_owned() } else { json!(text).to_string() }
    };
    match value {
        Value::String(text) => word(text),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(flow)).join(", ")),
        Value::Object(map) => format!(
            "{{{}}}",
            Vec::from_iter(map.iter().map(|(key, it)| format!("{}: {}", word(key), flow(it))))
                .join(", ")
        ),
        other => other.to_string(),
    }
}
