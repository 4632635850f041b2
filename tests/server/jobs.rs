//! Jobs, nodes, evictions and events.

use serde_json::{Value, json};

use crate::server::{Server, request};
use crate::{LENDING, column, job, until};

#[test]
fn a_job_runs_finishes_and_is_not_run_again() {
    let server = Server::new("");
    assert_eq!(
        server
            .call(
                "PUT",
                "nodes/a",
                json!({"name": "a", "address": "10.0.0.1", "resources": {"gpu": 2}})
            )
            .0,
        201
    );
    let body = r#"{"name": "j", "metadata": {"port": 80}, "tasks": [{"name": "w", "count": 3, "tags": ["t"], "resources": {"gpu": 1}}]}"#;
    let (status, first) = server.call("POST", "jobs", body);
    assert_eq!((status, &first["running"], &first["pending"]), (201, &json!(2), &json!(1)));
    let info = server.get("jobs/j/info");
    assert_eq!(info["metadata"], json!({"port": 80}));
    assert_eq!(
        info["tasks"][1],
        json!({"name": "w", "index": 1, "state": "running", "tags": ["t"], "node": "a", "address": "10.0.0.1", "run": 5,
            "borrowed": false, "devices": {"gpu": [1]}, "eviction": null})
    );
    let reordered = body.replace(r#""name": "w", "count": 3"#, r#""count":3,"name":"w""#);
    assert_eq!(server.call("POST", "jobs", &reordered), (200, first));
    assert_eq!(server.call("POST", "jobs", body.replace('3', "4")).0, 409);
    assert_eq!(server.get("jobs/j/explain")["reason"], "capacity");

    assert_eq!(server.call("POST", "jobs/j/tasks/w/2/finish", "").0, 409);
    for index in [0, 0, 1, 2, 2] {
        server.send("POST", &format!("jobs/j/tasks/w/{index}/finish"), "");
    }
    let (status, again) = server.call("POST", "jobs", body);
    assert_eq!((status, &again["state"], &again["finished"]), (200, &json!("finished"), &json!(3)));
    assert_eq!(column(&server.get("jobs?state=finished")["items"], "name"), "j");
    server.send("DELETE", "jobs/j?forget=true", "");
    assert_eq!(server.call("POST", "jobs", body).0, 201);
}

#[test]
fn a_report_about_an_old_run_leaves_the_new_one_alone() {
    let server = Server::new(LENDING);
    server.submit(job("j", "default", 1));
    let old = server.tasks("j", "run");
    for _ in 0..2 {
        server.send("POST", &format!("jobs/j/tasks/main/0/release?run={old}"), "");
    }
    assert_eq!(server.call("POST", &format!("jobs/j/tasks/main/0/finish?run={old}"), "").0, 409);
    assert_eq!(column(&server.events_of("lost"), "run"), old);
    assert_eq!(server.tasks("j", "state"), "running");
}

#[test]
fn a_job_is_resized_and_steered_and_stays_so() {
    let mut server = Server::new("nodes: [{name: n, count: 2, resources: {cpu: 2}}]");
    let update = |server: &Server, change: Value| {
        server.call("PATCH", "jobs/j", json!({"tasks": {"main": change}})).0
    };
    server.submit(job("j", "default", 1));
    update(&server, json!({"count": 4, "avoid": {"nodes": ["n-1"]}}));
    for _ in 0..2 {
        assert_eq!(server.tasks("j", "node"), "n-1 n-2 n-2 null");
        assert_eq!(server.get("jobs/j/explain?node=n-1")["reason"], "avoid");
        server.start();
    }
    update(&server, json!({"count": 2}));
    server.start();
    assert_eq!(server.tasks("j", "node"), "n-1 n-2");
    assert_eq!(column(&server.events_of("cancelled"), "index"), "2");
    assert_eq!(update(&server, json!({"count": 0})), 400);
    server.send("POST", "jobs/j/tasks/main/0/finish", "");
    update(&server, json!({"count": 1}));
    assert_eq!(server.get("jobs/j")["state"], "finished");

    server.submit(
        json!({"name": "g", "gang": true, "tasks": [{"count": 5, "resources": {"cpu": 1}}]}),
    );
    let resize =
        |count| server.call("PATCH", "jobs/g", json!({"tasks": {"main": {"count": count}}}));
    assert_eq!(resize(3).1["running"], 3);
    assert_eq!(resize(4).1["running"], 4);
}

#[test]
fn a_victim_keeps_its_room_until_it_is_released_even_over_a_restart() {
    let mut server = Server::new(LENDING);
    server.submit(job("guest", "default", 5));
    server.await_tasks("guest", "running running running running running");
    assert_eq!(column(&server.get("loans")["items"], "tasks"), "4");
    server.submit(job("owner", "pool", 1));
    let notice = &server.events_of("evicting")[0];
    assert_eq!(
        (&notice["reason"], &notice["for"], &notice["index"]),
        (&json!("reclaim"), &json!("owner"), &json!(4))
    );
    assert_eq!((notice["due"].as_f64().unwrap() - notice["at"].as_f64().unwrap()).round(), 600.0);
    server.start();
    assert_eq!(server.tasks("guest", "state"), "running running running running evicting");
    assert_eq!(server.get("jobs/guest/info")["tasks"][4]["eviction"]["due"], notice["due"]);
    assert_eq!(server.get("jobs/owner/explain")["reason"], "awaiting-eviction");
    server.send("POST", "jobs/guest/tasks/main/4/release", "");
    assert_eq!(server.tasks("owner", "node"), "pool");
    assert_eq!(column(&server.events_of("evicted"), "reason"), "reclaim");
    assert_eq!(server.events_of("reprieved"), json!([]));
}

#[test]
fn a_stop_keeps_the_time_that_its_notice_gave() {
    let server = Server::new(&LENDING.replace("1h", "20ms"));
    server.submit(job("guest", "default", 2));
    server.await_tasks("guest", "running running");
    server.submit(job("owner", "pool", 4));
    until("it is told to stop", || server.events_of("stop") != json!([]));
    assert_eq!(server.events_of("stop")[0]["due"], server.events_of("evicting")[0]["due"]);
}

#[test]
fn a_victim_that_is_never_released_loses_its_room_after_the_timeout() {
    let config =
        |timeout| format!("{}server: {{release-timeout: {timeout}}}", LENDING.replace("1h", "0s"));
    let mut server = Server::new(&config("1h"));
    server.submit(job("guest", "default", 2));
    server.await_tasks("guest", "running running");
    server.submit(job("owner", "pool", 4));
    server.start();
    assert_eq!(
        [server.tasks("guest", "state"), server.tasks("owner", "state")],
        ["running evicting", "running running running pending"]
    );
    server.kill();
    server.write("cluster.yaml", config("100ms"));
    server.start();
    server.await_tasks("owner", "running running running running");
    let events = Value::from_iter(
        server.events().into_iter().filter(|it| it["job"] == "guest" && it["index"] == 1),
    );
    assert_eq!(column(&events, "event"), "placed evicting stop evicted");
}

#[test]
fn a_node_is_drained_resized_and_removed() {
    let mut server = Server::new("nodes: [{name: fixed}]");
    let put = |server: &Server, name: &str, cpu| {
        server.call("PUT", &format!("nodes/{name}"), json!({"resources": {"cpu": cpu}})).0
    };
    put(&server, "a", 4);
    server.submit(job("old", "default", 2));
    assert_eq!([put(&server, "a", 1), put(&server, "a", 3)], [409, 200]);
    server.send("POST", "nodes/a/drain", "");
    server.submit(job("new", "default", 1));
    server.start();
    assert_eq!(server.get("jobs/new/explain?node=a")["reason"], "node-draining");
    assert_eq!(server.get("partitions")["items"][0]["capacity"], json!({"cpu": "2"}));
    server.send("DELETE", "nodes/a/drain", "");
    assert_eq!(server.tasks("new", "node"), "a");

    assert_eq!(
        ["nodes/a", "nodes/fixed", "nodes/a?force=true"].map(|it| server.call("DELETE", it, "").0),
        [409, 409, 204]
    );
    assert_eq!(column(&server.get("nodes?where=!ssd")["items"], "name"), "fixed");
    put(&server, "b", 2);
    assert_eq!([server.tasks("old", "node"), server.tasks("new", "node")], ["b b", "null"]);
}

#[test]
fn a_label_moves_a_node_and_evicts_nothing() {
    let mut server = Server::new(LENDING);
    server.submit(job("j", "default", 1));
    server.send("PATCH", "nodes/home/labels", r#"{"partition": "elsewhere", "cuda": 12.10}"#);
    server.start();
    until("the policy has planned", || server.get("policies/sharing")["calls"] != 0);
    assert_eq!([server.tasks("j", "state"), server.tasks("j", "borrowed")], ["running", "true"]);
    assert_eq!(column(&server.get("nodes?where=cuda > v12.4")["items"], "partition"), "elsewhere");
    server.send("PATCH", "nodes/home/labels", r#"{"partition": null}"#);
    assert_eq!(
        server.get("nodes/home")["sources"],
        json!({"cuda": "operator", "partition": "file"})
    );
    let audit = Value::from_iter(
        server.get("audit")["items"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["subject"] == "home")
            .cloned(),
    );
    assert_eq!(
        [column(&audit, "by"), column(&audit, "detail")],
        ["admin admin", "cuda=12.10 partition=elsewhere -partition"]
    );
}

#[test]
fn lists_are_paged() {
    let server = Server::new("nodes: [{name: n, count: 5}]\nqueues: {a: {}, b: {}, default: {}}");
    (0..5).for_each(|number| _ = server.submit(job(&format!("j{number}"), "default", 1)));
    for (list, key, all) in [
        ("nodes", "name", "n-1 n-2|n-3 n-4|n-5"),
        ("jobs", "name", "j0 j1|j2 j3|j4"),
        ("queues", "path", "a b|default"),
    ] {
        let first = server.get(&format!("{list}?limit=2"));
        let pages = std::iter::successors(Some(first), |page| {
            Some(server.get(&format!("{list}?limit=2&after={}", page["next"].as_str()?)))
        });
        assert_eq!(Vec::from_iter(pages.map(|page| column(&page["items"], key))).join("|"), all);
    }
}

#[test]
fn a_reader_that_falls_behind_misses_no_event() {
    let server = Server::new("nodes: [{name: a}]");
    let stream = request(server.admin(), "GET", "events").events().unwrap();
    let start = server.events().len();
    // More than the sockets can hold, in more commits than a stream may lag.
    let name = "n".repeat(1000);
    (0..150).for_each(|number| {
        _ = server.submit(json!({"name": format!("{name}{number}"), "tasks": [{"count": 100}]}))
    });
    let all = server.events();
    assert!(Vec::from_iter(stream.filter_map(|it| it.unwrap().1).take(150 * 101)) == all[start..]);
    let resumed = server.raw(
        "GET /v1/events?follow=false",
        &format!("{}Last-Event-ID: {}\r\n", server.authorization(), all.len() - 1),
        "",
    );
    assert!(
        resumed.matches("data: ").count() == 1 && resumed.contains(&format!("id: {}\n", all.len()))
    );
}

#[test]
fn a_poll_waits_for_the_next_revision() {
    let server = Server::new(LENDING);
    let revision = server.submit(job("j", "default", 1))["revision"].clone();
    assert_eq!(
        server.get(&format!("jobs/j/info?after={revision}&wait=10ms"))["revision"],
        revision
    );
    std::thread::scope(|scope| {
        let poll = scope.spawn(|| server.get(&format!("jobs/j/info?after={revision}&wait=5m")));
        server.send("PATCH", "nodes/home/labels", json!({"address": "new"}));
        let info = poll.join().unwrap();
        assert!(
            info["revision"].as_i64() > revision.as_i64() && info["tasks"][0]["address"] == "new"
        );
    });
}

#[test]
fn a_mapping_picks_the_queue_once_and_a_token_needs_the_right_to_that_queue() {
    let config = "{queues: {default: {}, lab: {users: ['@ml']}}, groups: {ann: [ml]}, server: {}";
    let mut server =
        Server::new(&format!("{config}, queue-mappings: [{{group: ml, queue: lab}}]}}"));
    let submit = |name: &str, queue: &str| {
        let ann = server.client(
            &server.token(name, json!({"role": "submitter", "user": "ann", "queues": [queue]})),
        );
        crate::server::outcome(
            crate::server::request(&ann, "POST", "jobs").json(json!({"name": name, "tasks": [{}]})),
        )
    };
    assert_eq!(
        (submit("refused", "default").0, &submit("mapped", "lab").1["queue"]),
        (403, &json!("lab"))
    );
    server.write("cluster.yaml", format!("{config}}}"));
    server.start();
    assert_eq!(server.get("jobs/mapped")["queue"], "lab");
}
