//! A job's info in the shape of the `app.json` that YARN gives a service's containers.

use std::net::IpAddr;

use heddle_wire::api::{Info, JobState, Task};
use serde_json::{Value, json};

/// A job is a service, each of its groups a component, and each task on a node a container.
pub(crate) fn describe(info: &Info) -> Value {
    let state = match info.state {
        JobState::Finished => "SUCCEEDED",
        JobState::Cancelled => "STOPPED",
        JobState::TimedOut => "FAILED",
        JobState::Pending => "ACCEPTED",
        JobState::Running if is_flexing(&info.tasks) => "STARTED",
        JobState::Running => "STABLE",
    };
    // YARN's properties are all text.
    let text = |it: &Value| it.as_str().map_or_else(|| it.to_string(), String::from);
    let properties =
        info.metadata.as_object().into_iter().flatten().map(|(key, it)| (key, text(it)));
    let components = info.tasks.chunk_by(|a, b| a.name == b.name).map(component);
    json!({
        "name": info.job, "id": info.job, "version": info.revision.to_string(), "state": state,
        "configuration": {"properties": Value::from_iter(properties), "env": {}, "files": []},
        "components": Value::from_iter(components),
    })
}

fn is_flexing(tasks: &[Task]) -> bool {
    tasks.iter().any(|task| task.state == "pending")
}

fn component(tasks: &[Task]) -> Value {
    let state = match is_flexing(tasks) {
        true => "FLEXING",
        false if tasks.iter().all(|task| task.state == "finished") => "SUCCEEDED",
        false => "STABLE",
    };
    let containers = Value::from_iter(tasks.iter().filter_map(container));
    json!({"name": tasks[0].name, "state": state, "number_of_containers": tasks.len(), "containers": containers})
}

/// It has an `ip` only if its node's address is one. No name is looked up.
fn container(task: &Task) -> Option<Value> {
    let (node, address) = (task.node.as_deref()?, task.address.as_deref()?);
    let mut container = json!({
        "id": format!("container_{}", task.run?),
        "component_instance_name": format!("{}-{}", task.name, task.index),
        "state": "READY", "bare_host": node, "hostname": address,
    });
    if address.parse::<IpAddr>().is_ok() {
        (container["ip"], container["hostname"]) = (address.into(), node.into());
    }
    Some(container)
}
