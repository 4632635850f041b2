//! Elastic gangs, time limits and drains with deadlines.

use serde_json::json;

use crate::server::Server;
use crate::{column, until};

const NODES: &str = "nodes: [{name: n, count: 3, resources: {gpu: 8}}]";

#[test]
fn a_running_gang_is_resized_over_restarts_and_its_hostfile_follows() {
    let mut server = Server::new(NODES);
    let resize = |server: &Server, count: u32| {
        server.send("PATCH", "jobs/g", json!({"tasks": {"main": {"count": count}}}));
    };
    let hostfile = |server: &Server| {
        let flags = ["info", "sync", "g", "--dir", ".", "--once", "--hostfile"];
        assert_eq!(server.cli(&flags).0, 0);
        server.read("hostfile")
    };
    let tasks = json!([{"count": 2, "resources": {"gpu": 8}}]);
    server.submit(json!({"name": "g", "gang": true, "tasks": tasks}));
    let first_runs = server.tasks("g", "run");

    resize(&server, 4);
    server.start();
    assert_eq!(server.tasks("g", "state"), "running running pending pending");
    assert_eq!(hostfile(&server), "n-1 slots=1\nn-2 slots=1\n");

    server.send("PUT", "nodes/more", json!({"resources": {"gpu": 8}}));
    assert_eq!(server.tasks("g", "state"), "running running running running");
    assert_eq!(hostfile(&server).lines().count(), 4);

    resize(&server, 2);
    server.start();
    assert_eq!(server.tasks("g", "run"), first_runs);
}

#[test]
fn an_elastic_gang_outlives_a_lost_node_and_a_restart() {
    let mut server = Server::new("");
    for name in ["a", "b", "c"] {
        server.send("PUT", &format!("nodes/{name}"), json!({"resources": {"gpu": 8}}));
    }
    let tasks = json!([{"count": 3, "min-count": 2, "resources": {"gpu": 8}}]);
    server.submit(json!({"name": "g", "gang": true, "tasks": tasks}));
    server.send("DELETE", "nodes/b?force=true", "");
    server.start();
    assert_eq!(server.tasks("g", "state"), "running pending running");

    let (status, refusal) =
        server.call("PATCH", "jobs/g", json!({"tasks": {"main": {"count": 1}}}));
    assert!(status == 400 && refusal.to_string().contains("min-count"), "{status} {refusal}");
    server.send("DELETE", "nodes/c?force=true", "");
    assert_eq!(server.tasks("g", "state"), "evicting pending pending");
}

#[test]
fn a_job_that_reaches_its_time_limit_does_not_run_again() {
    let mut server = Server::new(NODES);
    server.submit(json!({"name": "j", "time-limit": "1s", "tasks": [{}]}));
    server.await_tasks("j", "evicting");
    server.start();
    server.send("POST", "jobs/j/tasks/main/0/release", "");
    for _ in 0..2 {
        let job = server.get("jobs/j");
        assert_eq!((&job["state"], &job["timed_out"]), (&json!("timed-out"), &json!(1)));
        assert_eq!(column(&server.get("jobs?state=timed-out")["items"], "name"), "j");
        server.start();
    }
}

#[test]
fn time_limits_give_an_estimated_start() {
    let server = Server::new(NODES);
    let tasks = json!([{"count": 3, "resources": {"gpu": 8}}]);
    let first = server.submit(json!({"name": "first", "time-limit": "10h", "tasks": tasks}));
    server.submit(json!({"name": "g", "gang": true, "tasks": tasks}));
    let start = server.get("jobs/g/explain")["waiting"][0]["estimated_start"].as_f64().unwrap();
    let hours = (start - first["submitted"].as_f64().unwrap()) / 3600.0;
    assert_eq!(hours.round(), 10.0);
}

#[test]
fn a_drain_with_a_deadline_admits_short_work_and_then_evicts() {
    let mut server = Server::new("nodes: [{name: n, resources: {cpu: 4}}]");
    server.submit(json!({"name": "old", "tasks": [{}]}));
    assert_eq!(server.call("POST", "nodes/n/drain?deadline=soon", "").0, 400);
    assert_eq!(server.cli(&["node", "drain", "n", "--deadline", "2h"]).0, 0);
    server.start();
    server.submit(json!({"name": "brief", "time-limit": "1h", "tasks": [{}]}));
    server.submit(json!({"name": "long", "time-limit": "3h", "tasks": [{}]}));
    assert_eq!(["brief", "long"].map(|job| server.tasks(job, "state")), ["running", "pending"]);
    assert_eq!(column(&server.get("jobs/old/explain")["evictions"], "reason"), "drain");

    server.send("POST", "nodes/n/drain?deadline=0s", "");
    until("both are told to stop", || server.events_of("stop").as_array().unwrap().len() == 2);
    assert_eq!(column(&server.events_of("stop"), "reason"), "drain drain");
}
