//! Jobs that ask for tasks as they go, moves between queues, and queues from templates.

use serde_json::{Value, json};

use crate::server::{Server, outcome, request};
use crate::{LENDING, column, job};

const QUEUES: &str = "
nodes: [{name: n, resources: {cpu: 8}}]
queues:
  default: {}
  small: {limit: {cpu: 2}}
  closed: {users: [boss]}
  home: {template: {limit: {cpu: 3}}}
";

fn open(server: &Server, queue: &str) {
    server.submit(json!({"name": "app", "user": "ann", "queue": queue, "open": true, "tasks": []}));
}

fn wanted(name: &str, count: u32, cpu: u32) -> Value {
    json!({"name": name, "count": count, "resources": {"cpu": cpu}})
}

fn ask(server: &Server, requests: &[Value]) -> Value {
    server.send("PATCH", "jobs/app", json!({"requests": requests}))
}

/// The runs of its tasks, as `finish` takes them.
fn runs(server: &Server) -> Vec<Value> {
    let tasks = server.get("jobs/app/info")["tasks"].take();
    let running = tasks.as_array().unwrap().iter().filter(|it| !it["run"].is_null());
    running.map(|it| json!({"name": it["name"], "index": it["index"], "run": it["run"]})).collect()
}

#[test]
fn an_open_job_asks_withdraws_and_outlives_its_tasks_over_restarts() {
    let mut server = Server::new(QUEUES);
    open(&server, "default");
    server.start();
    assert_eq!(server.get("jobs/app")["headroom"], json!({"cpu": "8"}));

    let answer = ask(&server, &[wanted("map", 4, 3)]);
    assert_eq!([&answer["running"], &answer["pending"]], [2, 2]);
    assert_eq!(answer["headroom"], json!({"cpu": "2"}));
    let first = runs(&server);
    server.start();

    // No more maps, which leaves those that run alone.
    ask(&server, &[wanted("map", 0, 3), wanted("reduce", 1, 5)]);
    server.start();
    assert_eq!(server.tasks("app", "state"), "running running pending");
    assert_eq!(runs(&server), first);

    server.send("PATCH", "jobs/app", json!({"finish": first}));
    assert_eq!(server.tasks("app", "name") + " " + &server.tasks("app", "state"), "reduce running");
    server.send("PATCH", "jobs/app", json!({"finish": runs(&server)}));
    server.start();
    assert_eq!(server.tasks("app", "name"), "");
    assert_eq!(ask(&server, &[wanted("map", 1, 1)])["running"], 1);
    assert_eq!(server.send("DELETE", "jobs/app", "")["state"], "cancelled");
}

#[test]
fn a_finish_that_is_sent_again_spares_the_task_that_has_its_index_now() {
    let server = Server::new(QUEUES);
    open(&server, "default");
    ask(&server, &[wanted("map", 1, 1)]);
    let finish = json!({"finish": runs(&server)});
    server.send("PATCH", "jobs/app", &finish);
    ask(&server, &[wanted("map", 1, 1)]);
    server.send("PATCH", "jobs/app", &finish);
    assert_eq!([server.tasks("app", "index"), server.tasks("app", "state")], ["0", "running"]);
}

#[test]
fn a_refused_change_names_its_cause_and_changes_nothing() {
    let server = Server::new(QUEUES);
    open(&server, "default");
    ask(&server, &[wanted("map", 1, 1)]);
    server.submit(job("fixed", "default", 1));
    let before = server.get("jobs/app/info");
    let after_good =
        |bad: Value| json!({"finish": runs(&server), "requests": [wanted("good", 1, 1), bad]});
    for (name, change, words) in [
        ("app", after_good(json!({"name": "x", "cuont": 1})), "requests[1]: unknown key `cuont`"),
        ("app", after_good(json!({"name": "x", "require": "a =="})), "requests[1]"),
        ("app", after_good(json!({"name": "x", "partition": "nowhere"})), "`nowhere`"),
        ("app", after_good(wanted("good", 2, 1)), "two requests for `good`"),
        ("app", after_good(wanted("map", 1, 2)), "give the others another name"),
        ("app", after_good(wanted("x", 5_000_000, 1)), "limit"),
        ("app", json!({"requests": vec![wanted("x", 0, 1); 1001]}), "limit of 1000"),
        ("app", json!({"queue": "small", "requests": [wanted("x", 1, 1)]}), "give either"),
        ("app", json!({"tasks": {"map": {"count": 3}}}), "open"),
        ("fixed", json!({"requests": [wanted("x", 1, 1)]}), "is not open"),
    ] {
        let (status, error) = server.call("PATCH", &format!("jobs/{name}"), &change);
        let message = error["message"].as_str().unwrap_or_default();
        assert!((400..500).contains(&status) && message.contains(words), "{words}: {error}");
    }
    assert_eq!(server.get("jobs/app/info"), before);
}

#[test]
fn a_job_moves_with_its_runs_to_a_queue_that_takes_it() {
    let mut server = Server::new(QUEUES);
    open(&server, "small");
    assert_eq!(ask(&server, &[wanted("map", 4, 1)])["running"], 2);
    let first = runs(&server);
    assert_eq!(server.cli(&["job", "move", "app", "--queue", "home.ann", "--priority", "-2"]).0, 0);
    server.start();
    let moved = server.get("jobs/app");
    assert_eq!(
        json!([moved["queue"], moved["priority"], moved["running"]]),
        json!(["home.ann", -2, 3])
    );
    assert_eq!(runs(&server)[..2], first);

    for (queue, words) in [
        ("small", "has no room for the job's 3 cpu under a limit of 2"),
        ("closed", "does not take jobs from this user"),
        ("home", "has children"),
        ("home.a b", "cannot be made"),
    ] {
        let (status, said) = server.cli(&["job", "move", "app", "--queue", queue]);
        assert!(status != 0 && said.contains(words), "{said}");
    }
    let ann = server.client(
        &server.token("ann", json!({"role": "submitter", "user": "ann", "queues": ["home"]})),
    );
    assert_eq!(
        outcome(request(&ann, "PATCH", "jobs/app").json(json!({"queue": "default"}))).0,
        403
    );
    assert_eq!(server.get("jobs/app")["queue"], "home.ann");
}

#[test]
fn a_move_keeps_a_loans_notice() {
    let mut server = Server::new(&format!("{LENDING}queues: {{default: {{}}, other: {{}}}}"));
    server.submit(job("guest", "default", 2));
    server.await_tasks("guest", "running running");
    server.submit(job("owner", "pool", 4));
    let eviction = server.tasks("guest", "eviction");
    assert!(eviction.contains("reclaim"), "{eviction}");
    server.send("PATCH", "jobs/guest", json!({"queue": "other"}));
    assert_eq!(server.tasks("guest", "eviction"), eviction);
    server.start();
    assert_eq!(server.get("jobs/guest")["queue"], "other");
}

#[test]
fn a_queue_from_a_template_is_listed_while_it_has_jobs() {
    let mut server = Server::new(QUEUES);
    let paths = |server: &Server| column(&server.get("queues")["items"], "path");
    let declared = paths(&server);
    open(&server, "home.ann");
    server.start();
    assert_eq!(paths(&server), "closed default home home.ann small");

    server.write("cluster.yaml", QUEUES.replace("home: {template: {limit: {cpu: 3}}}", "home: {}"));
    let (status, error) = server.call("POST", "reload", "");
    assert!(status >= 400 && error.to_string().contains("home.ann"), "{error}");
    server.write("cluster.yaml", QUEUES);
    server.send("DELETE", "jobs/app", "");
    assert_eq!(paths(&server), declared);
}
