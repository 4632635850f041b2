//! The part of the generated inputs that follows from what a policy of WIT 0.2 says that it needs.

use std::collections::BTreeSet;

use heddle_core::policy::Question;
use heddle_sandbox::Policy;
use serde_json::{Map, json};

use crate::Json;
use crate::inputs::{self, Input, ODD_NAME};

/// A leap day, the clocks going forward and back in Europe and America, both sides of a new year, and
/// a time beyond 32 bits of seconds.
const DATES: [&str; 8] = [
    "2028-02-29T12:00:00Z",
    "2027-03-28T01:00:00Z",
    "2027-10-31T01:00:00Z",
    "2027-03-14T07:00:00Z",
    "2027-11-07T06:00:00Z",
    "2027-12-31T23:59:59.999Z",
    "2028-01-01T00:00:00Z",
    "2060-06-06T06:06:06Z",
];

/// Nothing keeps an operator from giving a key any of these.
const VALUES: [&str; 7] = ["0", "-1", "0.5", "1000000000000", "true", "n/a", ODD_NAME];

/// The keys of data and labels that a policy reads, as far as its own tests show them.
#[derive(Default)]
pub(crate) struct Keys {
    data: BTreeSet<String>,
    labels: BTreeSet<String>,
}

impl Keys {
    pub(crate) fn learn(&mut self, question: &Question) {
        let key = |(key, _): &(String, String)| key.clone();
        match question {
            Question::Plan(view) => self.data.extend(view.data.iter().map(key)),
            Question::Appraise(subject) => {
                self.data.extend(subject.data.iter().map(key));
                self.labels.extend(subject.attributes.iter().map(key));
            }
            Question::Admit(_) => {}
        }
    }
}

/// The groups that only a policy of 0.2 gets.
pub(crate) fn groups(policy: &Policy, keys: &Keys) -> Vec<(&'static str, Vec<Input>)> {
    if policy.description().is_none() {
        return Vec::new();
    }
    let everyday = inputs::small(policy.facts().kind, policy.mentions());
    let with = |changes: Json| {
        let (call, mut input) = everyday.clone();
        for (key, value) in changes.as_object().into_iter().flatten() {
            input[key] = value.clone();
        }
        (call, input)
    };
    let mut groups = Vec::new();
    match policy {
        Policy::Sharing(_) => {
            groups.push(("dates", DATES.map(|date| with(json!({"now": date}))).into()));
            let foreign = with(json!({"state": {"hex": "00ff"}, "state-from": "0.0.1"}));
            groups.push(("another version's state", vec![foreign]));
        }
        Policy::Trust(trust) => {
            groups.push(("dates", DATES.map(|date| with(json!({"at": date}))).into()));
            if trust.interests().labels {
                let node = |labels| ("appraise", json!({"evidence": false, "attributes": labels}));
                groups.push(("nodes without evidence", maps(&keys.labels).map(node).collect()));
            }
        }
    }
    if needs_data(policy) {
        let inputs = maps(&keys.data).map(|data| with(json!({"data": data})));
        groups.push(("outside data", inputs.collect()));
    }
    groups
}

fn needs_data(policy: &Policy) -> bool {
    match policy {
        Policy::Sharing(policy) => policy.interests().data,
        Policy::Trust(policy) => policy.interests().data,
    }
}

/// An empty map, and then one for each of [`VALUES`] in which every key has that value.
fn maps(keys: &BTreeSet<String>) -> impl Iterator<Item = Json> {
    let keys = || keys.iter().map(String::as_str).chain(["other"]);
    let filled = VALUES.map(|value| Map::from_iter(keys().map(|key| (key.into(), json!(value)))));
    [Map::new()].into_iter().chain(filled).map(Json::Object)
}

/// Adds some data, and the breakdowns of nodes and work that the policy has asked for.
pub(crate) fn complete(policy: &Policy, (call, mut input): Input) -> Input {
    if needs_data(policy) && call != "admit" && input.get("data").is_none() {
        input["data"] = json!({"other": 1});
    }
    let Policy::Sharing(policy) = policy else { return (call, input) };
    let (node_tests, job_tests) = (&policy.interests().nodes, &policy.interests().jobs);
    let partitions = input["partitions"].as_object_mut().into_iter().flat_map(Map::values_mut);
    for (turn, partition) in partitions.enumerate() {
        // A partition's own policy sees no breakdown of the others.
        if partition["lendable"] == false {
            continue;
        }
        // In turn, all of a partition's nodes pass a test, or none does.
        if let Some(capacity) = partition.get("capacity").cloned() {
            for test in node_tests.iter().skip(turn % 2).step_by(2) {
                partition["nodes"][test] = json!({"capacity": capacity});
            }
        }
        for key in ["loans", "demand"] {
            let work = partition.get_mut(key).and_then(Json::as_array_mut).into_iter().flatten();
            for (position, work) in work.enumerate() {
                let passed = job_tests.iter().skip((turn + position) % 2).step_by(2);
                work["passes"] = json!(Vec::from_iter(passed));
            }
        }
    }
    (call, input)
}
