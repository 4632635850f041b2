//! Grants' tests of nodes, jobs and the clock, whole nodes, and trust by labels, on a real server.

use std::time::UNIX_EPOCH;

use serde_json::{Value, json};

use crate::components::vetter;
use crate::server::Server;
use crate::{column, job, until};

/// `lab` lends its nodes `old` and `new` under one rule of `builtin:tenants`, with these terms.
pub(crate) fn lab(terms: &str) -> String {
    format!(
        "
partitions: {{lab: {{exclusive: false}}, ads: {{}}}}
nodes:
  - {{name: new, partition: lab, resources: {{cpu: 2}}, attributes: {{model: H100}}}}
  - {{name: old, partition: lab, resources: {{cpu: 2}}, attributes: {{model: V100}}}}
scheduler: {{replan: 10ms}}
policies:
  sharing: {{module: 'builtin:tenants', config: {{loans: [{{from: lab, grace: 1h, {terms}}}]}}}}
"
    )
}

#[track_caller]
pub(crate) fn await_plan(server: &Server, slot: &str) {
    until("it has planned", || server.get(&format!("policies/{slot}"))["calls"] != 0);
}

#[test]
fn a_grant_lends_only_its_nodes_and_follows_their_labels() {
    let server = Server::new(&lab("nodes: 'model == V100'"));
    server.submit(job("guest", "default", 3));
    server.await_tasks("guest", "running running pending");
    assert_eq!(server.tasks("guest", "node"), "old old null");
    server.send("PATCH", "nodes/old/labels", json!({"model": "H100"}));
    server.await_tasks("guest", "evicting evicting pending");
}

#[test]
fn a_grant_lends_only_to_its_jobs() {
    let mut server = Server::new(&lab("jobs: 'time-limit <= 2h || user == ada'"));
    for (name, key, value) in
        [("long", "time-limit", "3h"), ("short", "time-limit", "90m"), ("adas", "user", "ada")]
    {
        let mut job = job(name, "default", 1);
        job[key] = value.into();
        server.submit(job);
    }
    for _ in 0..2 {
        await_plan(&server, "sharing");
        server.await_tasks("short", "running");
        server.await_tasks("adas", "running");
        assert_eq!(server.tasks("long", "state"), "pending");
        server.start();
    }
    assert_eq!(server.events_of("evicting"), json!([]));
}

#[test]
fn hours_are_those_of_the_real_clock_in_their_zone_whatever_start_says() {
    // Karachi is always five hours ahead, so its present hours are not those of UTC.
    let hour = UNIX_EPOCH.elapsed().unwrap().as_secs() / 3600 + 5;
    let hours = format!("hours: '{:02}:00-{:02}:00'", (hour - 1) % 24, (hour + 2) % 24);
    let server = Server::new(&format!("start: 2001-01-01T11:00:00Z{}", lab(&hours)));
    await_plan(&server, "sharing");
    assert_eq!(server.submit(job("guest", "default", 1))["pending"], 1);
    server.write("cluster.yaml", lab(&format!("{hours}, zone: Asia/Karachi")));
    server.await_tasks("guest", "running");
}

#[test]
fn after_a_restart_the_owner_does_not_start_beside_a_loan_of_a_whole_node() {
    let mut server = Server::new(&lab("whole-nodes: true, nodes: 'model == V100'"));
    server.submit(job("guest", "default", 1));
    server.await_tasks("guest", "running");
    server.submit(job("owner", "lab", 3));
    server.await_tasks("guest", "evicting");
    server.start();
    await_plan(&server, "sharing");
    assert_eq!(server.tasks("owner", "node"), "new new null");
    server.send("POST", "jobs/guest/tasks/main/0/release", "");
    server.await_tasks("owner", "running running running");
}

#[test]
fn a_grace_above_the_limit_is_cut_with_a_warning() {
    let server = Server::new(&lab("").replace("replan: 10ms", "replan: 10ms, max-grace: 2h"));
    let tenants =
        json!({"module": "builtin:tenants", "config": {"loans": [{"from": "lab", "grace": "3h"}]}});
    let words = "grace of 3h is cut to 2h";
    for slot in ["sharing", "partition:lab"] {
        let outcome = server.send("PUT", &format!("policies/{slot}"), &tenants);
        assert!(outcome["warnings"][0].as_str().unwrap().contains(words), "{outcome}");
        await_plan(&server, slot);
    }
    assert_eq!(server.read("log").matches(words).count(), 2);
    assert!(server.cli(&["policy", "status"]).1.contains(words));
}

fn vetted() -> Server {
    let mut server = Server::prepare(
        "
nodes: [{name: a, resources: {cpu: 1}, attributes: {vetted: true}}, {name: b, resources: {cpu: 1}}]
policies: {trust: {module: vetter.wasm}}
server: {restart-window: 0s}",
    );
    server.write("vetter.wasm", vetter());
    server.start();
    let task = json!({"count": 2, "resources": {"cpu": 1}, "require": "trust.level >= 1"});
    server.submit(json!({"name": "j", "tasks": [task]}));
    server.await_tasks("j", "running pending");
    server
}

#[track_caller]
fn await_trust(server: &Server, states: &str) {
    until(states, || {
        let nodes = server.get("nodes")["items"].take();
        let trusts = nodes.as_array().unwrap().iter().map(|node| node["trust"].clone());
        column(&Value::from_iter(trusts), "state") == states
    });
}

#[test]
fn work_that_rests_on_labels_outlives_a_restart_and_a_reload() {
    let mut server = vetted();
    server.start();
    await_trust(&server, "trusted untrusted");
    server.write("cluster.yaml", server.read("cluster.yaml") + "\nqueues: {default: {}, new: {}}");
    assert_eq!(server.send("POST", "reload", "")["preview"]["evictions"], 0);
    await_trust(&server, "trusted untrusted");
    assert_eq!(server.events_of("evicting"), json!([]));
    let trust = server.get("nodes/a")["trust"].take();
    assert!(trust["expires"].is_null() && trust["source"].is_null(), "{trust}");
}

#[test]
fn only_the_operators_label_earns_trust_even_where_the_node_reports_the_same() {
    let server = vetted();
    server.send("PUT", "nodes/b/report", json!({"attributes": {"vetted": true}}));
    await_trust(&server, "trusted untrusted");
    server.send("PATCH", "nodes/b/labels", json!({"vetted": true}));
    server.await_tasks("j", "running running");
    server.send("PATCH", "nodes/b/labels", json!({"vetted": null}));
    server.await_tasks("j", "running evicting");
}
