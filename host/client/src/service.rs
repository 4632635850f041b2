//! A job's info in the shape of the `app.json` that YARN gives a service's containers.

use std::net::IpAddr;

use serde_json::{Value, json};

/// A job is a service, each of its groups a component, and each task on a node a container.
pub(crate) fn describe(info: &Value) -> Value {
    let tasks = info["tasks"].as_array().map_or(&[][..], Vec::as_slice);
    let components = Vec::from_iter(tasks.chunk_by(|a, b| a["name"] == b["name"]).map(component));
    let state = match info["state"].as_str() {
        Some("finished") => "SUCCEEDED",
        Some("cancelled") => "STOPPED",
        Some("timed-out") => "FAILED",
        Some("pending") => "ACCEPTED",
        _ if components.iter().any(|it| it["state"] == "FLEXING") => "STARTED",
        _ => "STABLE",
    };
    // YARN's properties are all text.
    let text = |it: &Value| it.as_str().map_or_else(|| it.to_string(), String::from);
    let properties =
        info["metadata"].as_object().into_iter().flatten().map(|(key, it)| (key, text(it)));
    json!({
        "name": info["job"], "id": info["job"], "version": text(&info["revision"]), "state": state,
        "configuration": {"properties": Value::from_iter(properties), "env": {}, "files": []},
        "components": components,
    })
}

fn component(tasks: &[Value]) -> Value {
    let state = match tasks.iter().any(|it| it["state"] == "pending") {
        true => "FLEXING",
        false if tasks.iter().all(|it| it["state"] == "finished") => "SUCCEEDED",
        false => "STABLE",
    };
    let containers =
        Value::from_iter(tasks.iter().filter(|it| it["node"].is_string()).map(container));
    json!({"name": tasks[0]["name"], "state": state, "number_of_containers": tasks.len(), "containers": containers})
}

/// It has an `ip` only if its node's address is one. No name is looked up.
fn container(task: &Value) -> Value {
    let [name, node, address] =
        ["name", "node", "address"].map(|key| task[key].as_str().unwrap_or_default());
    let mut container = json!({
        "id": format!("container_{}", task["run"]),
        "component_instance_name": format!("{name}-{}", task["index"]),
        "state": "READY", "bare_host": node, "hostname": address,
    });
    if address.parse::<IpAddr>().is_ok() {
        (container["ip"], container["hostname"]) = (address.into(), node.into());
    }
    container
}
