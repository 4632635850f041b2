//! `heddle info sync`, and the example that uses it.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::server::{Process, Server};
use crate::{ROOT, column, until};

#[test]
fn the_files_follow_the_job_over_a_move_and_a_restart() {
    let mut server = Server::new("nodes: [{name: a, address: 'fd00::1', resources: {cpu: 2}}]");
    server.submit(json!({"name": "j", "tasks": [{"name": "ps", "resources": {"cpu": 1}}, {"name": "worker", "count": 2, "resources": {"cpu": 1}}]}));
    server.write("token", server.cli(&["job", "token", "j"]).1);
    let flags = [
        "info",
        "sync",
        "j",
        "--dir",
        "out",
        "--token-file",
        "token",
        "--wait",
        "--hostfile",
        "--tf-config",
        "worker/1",
        "--port",
        "2222",
    ];
    let mut sync = server.spawn("sync.log", &flags);
    until("it has asked", || {
        server.raw("GET /metrics", &server.authorization(), "").contains("/info\",status=\"200\"")
    });
    assert!(!server.path("out/app.json").exists());

    let nodes = |server: &Server| {
        serde_json::from_str(&server.read("out/app.json"))
            .map(|it: Value| column(&it["tasks"], "node"))
            .ok()
    };
    server.send("PUT", "nodes/b", json!({"resources": {"cpu": 1}}));
    until("all are placed", || nodes(&server).as_deref() == Some("a a b"));
    assert_eq!(server.read("out/hostfile"), "fd00::1 slots=2\nb slots=1\n");
    assert_eq!(
        serde_json::from_str::<Value>(&server.read("out/TF_CONFIG")).unwrap(),
        json!({"cluster": {"ps": ["[fd00::1]:2222"], "worker": ["[fd00::1]:2223", "b:2224"]}, "task": {"type": "worker", "index": 1}})
    );
    server.start();
    server.send("DELETE", "nodes/b?force=true", "");
    until("the loss shows", || nodes(&server).as_deref() == Some("a a null"));
    assert!(!server.path("out/hostfile").exists());
    server.send("DELETE", "jobs/j", "");
    assert!(sync.0.wait().unwrap().success() && server.read("out/app.json").contains("cancelled"));
}

/// The `cluster` in the `TF_CONFIG` of a job's first worker.
fn tf_cluster(server: &Server, job: &str) -> Value {
    let sync = ["info", "sync", job, "--dir", ".", "--once", "--tf-config", "worker/0"];
    assert_eq!(server.cli(&sync), (0, String::new()));
    serde_json::from_str::<Value>(&server.read("TF_CONFIG")).unwrap()["cluster"].take()
}

#[test]
fn two_jobs_on_one_node_have_different_ports_and_keep_them_over_a_restart() {
    let mut server = Server::new("nodes: [{name: a}]");
    for job in ["j", "k"] {
        server.submit(json!({"name": job, "tasks": [{"name": "worker", "count": 2}]}));
        server.await_tasks(job, "running running");
    }
    let clusters = ["j", "k"].map(|job| tf_cluster(&server, job));
    let peers = clusters.iter().flat_map(|cluster| cluster["worker"].as_array().unwrap());
    assert_eq!(HashSet::<&Value>::from_iter(peers).len(), 4, "{clusters:?}");
    server.start();
    assert_eq!(["j", "k"].map(|job| tf_cluster(&server, job)), clusters);
}

#[test]
fn a_finished_task_keeps_its_position_in_tf_config() {
    let server = Server::new("nodes: [{name: a}]");
    server.submit(json!({"name": "j", "tasks": [{"name": "worker", "count": 3}]}));
    server.await_tasks("j", "running running running");
    let mut expected = tf_cluster(&server, "j");
    server.send("POST", "jobs/j/tasks/worker/1/finish", "");
    expected["worker"][1] = "ended.invalid:2222".into();
    assert_eq!(tf_cluster(&server, "j"), expected);
}

#[test]
fn an_address_that_is_no_host_stays_out_of_the_hostfile() {
    let server = Server::new(
        "nodes: [{name: a, address: '-oProxyCommand=x'}]\njobs: [{name: j, tasks: [{}]}]",
    );
    assert!(server.read("log").contains("a server ignores `jobs`"));
    server.cli(&["job", "submit", "cluster.yaml"]);
    let (status, output) = server.cli(&["info", "sync", "j", "--dir", ".", "--once", "--hostfile"]);
    assert!(
        status == 2 && output.contains("is not a host") && !server.path("hostfile").exists(),
        "{output}"
    );
    assert_eq!(server.cli(&["info", "sync", "j", "--dir", ".", "--once"]).0, 0);
}

#[test]
#[ignore = "needs Python"]
fn the_examples_processes_find_each_other_and_notice_a_move() {
    let example = format!("{ROOT}/examples/peers");
    let server = Server::new(&std::fs::read_to_string(format!("{example}/cluster.yaml")).unwrap());
    assert_eq!(server.cli(&["job", "submit", &format!("{example}/job.yaml")]).0, 0);
    let (heddle, mut launcher) = (server.command(&[]), std::process::Command::new("python3"));
    launcher
        .arg(format!("{example}/launch.py"))
        .envs(heddle.get_envs().filter_map(|(key, it)| Some((key, it?))));
    launcher
        .env("HEDDLE", heddle.get_program())
        .stdout(std::fs::File::create(server.path("peers.log")).unwrap());
    let mut launcher = Process(launcher.spawn().unwrap());
    let says = |words: &str| until(words, || server.read("peers.log").contains(words));
    let heard = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        ["peer 0 hears peer 2 on c", "peer 1 hears peer 0 on a", "peer 2 hears peer 1 on b"]
            .into_iter()
            .for_each(says);
        server.cli(&["node", "drain", "a"]);
        server.cli(&["job", "release", "peers", "peer/0"]);
        ["peer 1 sees peer 0 move from a to d", "peer 2 hears peer 0 on d"]
            .into_iter()
            .for_each(says);
    }));
    // This is what ends the launcher's own children.
    server.cli(&["job", "cancel", "peers"]);
    assert!(launcher.0.wait().unwrap().success() && heard.is_ok(), "{}", server.read("peers.log"));
}

#[test]
fn the_info_can_have_the_shape_of_a_yarn_service() {
    let server = Server::new(
        "nodes: [{name: a, address: 10.0.0.7, resources: {cpu: 1}}, {name: b, resources: {cpu: 1}}]",
    );
    let tasks = json!([{"name": "ps", "resources": {"cpu": 1}}, {"name": "worker", "count": 2, "resources": {"cpu": 1}}]);
    server.submit(json!({"name": "j", "metadata": {"port": 80}, "tasks": tasks}));
    assert_eq!(
        server.cli(&["info", "sync", "j", "--dir", ".", "--once", "--format", "yarn"]),
        (0, String::new())
    );
    insta::assert_snapshot!(server.read("app.json"));
    assert_eq!(
        server.cli(&["queues", "--format", "yarn"]),
        (2, "error: only `info sync` takes --format yarn\n".into())
    );
}
