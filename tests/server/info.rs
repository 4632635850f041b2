//! `heddle info sync`, and the example that uses it.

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
