//! A case for the peer in `benches/yarn-peer`, and the same as files for Heddle.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

/// The settings that every case begins with. They keep limits out of the way that Heddle does not have.
pub(crate) const BASE: &str = ".resource-calculator=org.apache.hadoop.yarn.util.resource.DominantResourceCalculator; \
    .node-locality-delay=-1; .maximum-am-resource-percent=1; .global-queue-max-application=1000; yarn.scheduler.maximum-allocation-mb=65536; yarn.scheduler.maximum-allocation-vcores=64; ";

/// It ends with its input.
pub(crate) struct Peer(Child, BufReader<ChildStdout>);

impl Peer {
    pub(crate) fn start() -> Self {
        let mut command =
            Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/yarn-peer/run"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        Self(child, answers)
    }

    pub(crate) fn ask(&mut self, case: &Value) -> Value {
        let mut line = String::new();
        self.0.stdin.as_mut().unwrap().write_all(format!("{case}\n").as_bytes()).unwrap();
        self.1.read_line(&mut line).unwrap();
        serde_json::from_str(&line).expect("the peer has failed")
    }
}

/// A configuration from `key=value` parts with `; ` between. A key that begins with `.` is the scheduler's.
pub(crate) fn xml(settings: &str) -> String {
    let properties =
        settings.split("; ").filter_map(|it| it.split_once('=')).map(|(key, value)| {
            let prefix = if key.trim().starts_with('.') { "yarn.scheduler.capacity" } else { "" };
            format!(
                "  <property><name>{prefix}{}</name><value>{value}</value></property>\n",
                key.trim()
            )
        });
    format!("<configuration>\n{}</configuration>\n", String::from_iter(properties))
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// As the ResourceManager's REST API would give them.
pub(crate) fn replies(case: &Value) -> String {
    let nodes = items(&case["nodes"]).iter().map(|node| {
        let attributes = node["attributes"].as_object().into_iter().flatten();
        let attributes = attributes.map(|(name, value)| json!({"prefix": "rm.yarn.io", "name": name, "value": value}));
        json!({
            "id": format!("{}:8041", text(&node["name"])), "rack": format!("/{}", text(&node["rack"])), "nodeLabels": node["label"],
            "totalResource": {"memory": node["memory"], "vCores": node["vcores"]},
            "nodeAttributesInfo": {"nodeAttributeInfo": Value::from_iter(attributes)},
        })
    });
    let labels = case["labels"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, it)| json!({"name": name, "exclusivity": it}));
    format!(
        "{}{}",
        json!({"nodes": {"node": Value::from_iter(nodes)}}),
        json!({"nodeLabelInfo": Value::from_iter(labels)})
    )
}

fn job(job: &Value) -> Value {
    let (racks, hosts): (Vec<_>, Vec<_>) =
        items(&job["blacklist"]).iter().map(text).partition(|it| it.starts_with('/'));
    let has_locality = !(items(&job["hosts"]).is_empty() && items(&job["racks"]).is_empty());
    let task = json!({
        "name": job["tag"], "count": job["count"], "partition": job["label"],
        "resources": {"memory": format!("{}Mi", job["memory"]), "cpu": job["vcores"]},
        "require": job["constraint"].as_str().map(|it| json!({"yarn": it})),
        "locality": has_locality.then(|| json!({"nodes": job["hosts"], "racks": job["racks"], "relax": false})),
        "avoid": {"nodes": hosts, "racks": Vec::from_iter(racks.iter().map(|it| &it[1..]))},
    });
    let submit = format!("{}m", job["stage"].as_u64().unwrap_or(0));
    json!({"name": job["name"], "queue": job["queue"], "user": job["user"], "submit": submit, "tasks": [task]})
}

/// A scenario file with the case's jobs.
pub(crate) fn jobs(case: &Value) -> String {
    json!({"until": "1h", "jobs": Value::from_iter(items(&case["jobs"]).iter().map(job))})
        .to_string()
}
