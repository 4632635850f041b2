//! Puts one case to both schedulers. A case is a line of the peer's input, in `benches/yarn-peer`.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex, PoisonError};

use serde_json::Value;

use crate::Folder;
use crate::case::{Peer, jobs, replies, text};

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

/// One for all tests, since it is slow to start.
static PEER: LazyLock<Mutex<Peer>> = LazyLock::new(|| Peer::start().into());

/// An error is Hadoop's refusal of the configuration.
pub(crate) fn yarn(case: &Value) -> Result<Outcome, String> {
    let answer = PEER.lock().unwrap_or_else(PoisonError::into_inner).ask(case);
    let mut outcome = Outcome::default();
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

/// Through the importers, with `builtin:yarn`.
pub(crate) fn heddle(case: &Value) -> Outcome {
    let folder = Folder::new();
    folder.write("c.xml", text(&case["config"])).write("n.json", replies(case));
    folder.import("queues.yaml", &["capacity-scheduler", "c.xml"]);
    folder.import("nodes.yaml", &["yarn-nodes", "n.json"]);
    folder.write("jobs.json", jobs(case));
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
