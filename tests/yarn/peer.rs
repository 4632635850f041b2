//! Puts one case to both schedulers. A case is a line of the peer's input, in `benches/yarn-peer`.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};

use serde_json::{Value, json};

use crate::{Folder, ROOT, items, text};

/// The settings that every case begins with. They keep limits out of the way that Heddle does not have.
pub(crate) const BASE: &str = ".resource-calculator=org.apache.hadoop.yarn.util.resource.DominantResourceCalculator; \
    .node-locality-delay=-1; .maximum-am-resource-percent=1; .global-queue-max-application=1000; yarn.scheduler.maximum-allocation-mb=65536; yarn.scheduler.maximum-allocation-vcores=64; ";

/// How many tasks each job has on each node, and each leaf queue in all.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Outcome {
    pub(crate) tasks: BTreeMap<(String, String), u64>,
    pub(crate) queues: BTreeMap<String, u64>,
}

impl Outcome {
    /// Such as `a@n1=2 b@n2=1`.
    pub(crate) fn layout(&self) -> String {
        Vec::from_iter(
            self.tasks.iter().map(|((job, node), count)| format!("{job}@{node}={count}")),
        )
        .join(" ")
    }
}

/// One for all tests, since it is slow to start. It ends with its input.
static PEER: LazyLock<Mutex<(Child, BufReader<ChildStdout>)>> = LazyLock::new(|| {
    let mut command = Command::new(format!("{ROOT}/benches/yarn-peer/run"));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let answers = BufReader::new(child.stdout.take().unwrap());
    Mutex::new((child, answers))
});

/// An error is Hadoop's refusal of the configuration.
pub(crate) fn yarn(case: &Value) -> Result<Outcome, String> {
    let (mut peer, mut line) = (PEER.lock().unwrap_or_else(PoisonError::into_inner), String::new());
    writeln!(peer.0.stdin.as_mut().unwrap(), "{case}").unwrap();
    peer.1.read_line(&mut line).unwrap();
    let (answer, mut outcome) =
        (serde_json::from_str::<Value>(&line).expect("the peer has failed"), Outcome::default());
    for (job, placed) in answer["jobs"].as_object().ok_or_else(|| answer["error"].to_string())? {
        for (node, count) in placed["nodes"].as_object().into_iter().flatten() {
            let (queue, count) =
                (&text(&placed["queue"])["root.".len()..], count.as_u64().unwrap());
            outcome.tasks.insert((job.clone(), node.clone()), count);
            *outcome.queues.entry(queue.into()).or_default() += count;
        }
    }
    Ok(outcome)
}

/// As the ResourceManager's REST API would give them.
fn replies(case: &Value) -> String {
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

/// Through the importers, with `builtin:yarn`.
pub(crate) fn heddle(case: &Value) -> Outcome {
    let folder = Folder::new();
    folder.write("c.xml", text(&case["config"])).write("n.json", replies(case));
    folder.import("queues.yaml", &["capacity-scheduler", "c.xml"]);
    folder.import("nodes.yaml", &["yarn-nodes", "n.json"]);
    folder.write(
        "jobs.json",
        json!({"until": "1h", "jobs": Value::from_iter(items(&case["jobs"]).iter().map(job))})
            .to_string(),
    );
    let summary =
        folder.json(&["simulate", "queues.yaml", "nodes.yaml", "jobs.json", "--events", "events"]);
    let queues = summary["queues"].as_object().unwrap();
    let leaves = queues
        .iter()
        .filter(|(path, _)| !queues.keys().any(|it| it.starts_with(&format!("{path}."))));
    let running = leaves.map(|(path, it)| (path.clone(), it["tasks"]["running"].as_u64().unwrap()));
    let mut outcome =
        Outcome { queues: running.filter(|(_, it)| *it > 0).collect(), ..Outcome::default() };
    for event in folder.read("events").lines().map(|it| serde_json::from_str::<Value>(it).unwrap())
    {
        let place = (text(&event["job"]).to_owned(), text(&event["node"]).to_owned());
        match text(&event["event"]) {
            "placed" => *outcome.tasks.entry(place).or_default() += 1,
            "evicted" => *outcome.tasks.entry(place).or_default() -= 1,
            _ => {}
        }
    }
    outcome.tasks.retain(|_, count| *count > 0);
    outcome
}
