//! `heddle agent`, without a TPM.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::server::Server;
use crate::{column, job, until};

fn provide(server: &Server, script: &str) {
    // The program itself never changes, since one that is open for writing cannot be run.
    if !server.path("provider").exists() {
        server.write("provider", "#!/bin/sh\n. ./script\n");
        std::fs::set_permissions(server.path("provider"), PermissionsExt::from_mode(0o755))
            .unwrap();
    }
    server.write("script", script);
}

#[test]
fn an_operators_labels_win_and_a_failing_providers_expire() {
    let server = Server::new(
        "partitions: {open: {}, vault: {}}\nserver: {node-timeout: 3s, node-partitions: [open]}",
    );
    provide(&server, "echo ssd=true; echo NODE_ATTRIBUTE:jdk,STRING,17; echo NODE_PARTITION:open");
    let flags = [
        "agent",
        "--name",
        "a",
        "--resource",
        "fpga=2",
        "--provider",
        "provider",
        "--provide-every",
        "500ms",
        "--expire-after",
        "2s",
    ];
    let _agent = server.spawn("agent.log", &flags);
    let node = || server.call("GET", "nodes/a", "").1;
    until("it has joined", || node()["partition"] == "open");
    let found = node();
    assert_eq!(
        [&found["attributes"]["arch"], &found["resources"]["fpga"], &found["sources"]["jdk"]],
        [std::env::consts::ARCH, "2", "node"]
    );
    assert!(found["resources"]["memory"].is_string() && found["attributes"]["kernel"].is_string());

    server.send("PATCH", "nodes/a/labels", json!({"ssd": false}));
    provide(&server, "echo ssd=true; echo jdk=21; echo NODE_PARTITION:vault");
    until("the new values are there", || node()["attributes"]["jdk"] == "21");
    let found = node();
    assert_eq!(
        [&found["attributes"]["ssd"], &found["sources"]["ssd"], &found["partition"]],
        ["false", "operator", "default"]
    );
    assert!(
        found["warnings"][0].as_str().unwrap().contains("may not choose the partition `vault`")
    );

    for failure in ["echo jdk=22; exit 1", "sleep 100", "yes a=b", "echo trust.level=9"] {
        provide(&server, failure);
        until("its values have expired", || node()["attributes"]["jdk"].is_null());
        provide(&server, "echo jdk=21");
        until("they are back", || node()["attributes"]["jdk"] == "21");
    }
    assert!(
        ["exit status: 1", "in time", "over the limit", "only the scheduler"]
            .iter()
            .all(|it| server.read("agent.log").contains(it))
    );
}

#[test]
fn a_yarn_scripts_attribute_matches_with_and_without_its_prefix() {
    let server = Server::new("");
    // The byte order mark, and the note in Latin-1, are of no account.
    provide(&server, r"printf '\357\273\277NODE_ATTRIBUTE:cuda,STRING,12\ncaf\351\n'");
    let _agent = server.spawn("agent.log", &["agent", "--name", "a", "--provider", "provider"]);
    let tasks = json!([{"require": "cuda == 12 && nm.yarn.io/cuda == 12"}]);
    server.submit(json!({"name": "j", "tasks": tasks}));
    server.await_tasks("j", "running");
}

#[test]
fn a_card_that_mig_has_split_is_reported_as_its_devices() {
    let server = Server::new("");
    server.write(
        "nvidia-smi",
        "#!/bin/sh
        case $1 in
          --query-gpu=name,*) echo 'NVIDIA A30, 24576, 550.54.15' ;;
          --query-gpu=mig.mode.current) echo Enabled ;;
          -L) echo 'GPU 0: NVIDIA A30 (UUID: GPU-a)'
              echo '  MIG 2g.12gb     Device  0: (UUID: MIG-b)'
              echo '  MIG 2g.12gb     Device  1: (UUID: MIG-c)' ;;
        esac",
    );
    std::fs::set_permissions(server.path("nvidia-smi"), PermissionsExt::from_mode(0o755)).unwrap();
    let output = server.command(&["agent", "--print"]).env("PATH", server.path("")).output();
    let report: Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    assert_eq!(report["resources"]["gpu"], "2");
    assert_eq!(report["attributes"]["gpu.device.1"], "MIG-c");
}

#[test]
fn a_silent_node_is_lost_but_not_within_the_window_after_a_restart() {
    let config = |window| {
        format!(
            "nodes: [{{name: fixed}}]\nserver: {{node-timeout: 200ms, restart-window: {window}}}"
        )
    };
    let mut server = Server::new(&config("1h"));
    let flags = ["agent", "--name", "a", "--resource", "cpu=1"];
    let agent = server.spawn("agent.log", &flags);
    server.submit(job("j", "default", 1));
    server.await_tasks("j", "running");
    drop(agent);
    server.start();
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!(
        (server.tasks("j", "state"), server.events_of("node-lost")),
        ("running".into(), json!([]))
    );

    server.kill();
    server.write("cluster.yaml", config("0s"));
    server.start();
    server.await_tasks("j", "pending");
    assert_eq!(column(&server.get("nodes")["items"], "state"), "lost up");
    let _agent = server.spawn("agent.log", &flags);
    server.await_tasks("j", "running");
    server.send("DELETE", "nodes/a?force=true", "");
    server.await_tasks("j", "running");
}

#[test]
fn a_server_that_has_stood_still_does_not_blame_its_nodes() {
    use rustix::process::{Signal, kill_process};

    let mut server = Server::new("server: {node-timeout: 1h}");
    server.send("PUT", "nodes/a/report", json!({}));
    server.kill();
    server.write("cluster.yaml", "server: {node-timeout: 1s, restart-window: 4s}");
    server.start();
    kill_process(server.pid(), Signal::STOP).unwrap();
    std::thread::sleep(std::time::Duration::from_secs(5));
    kill_process(server.pid(), Signal::CONT).unwrap();
    assert_eq!(server.get("nodes/a")["state"], "up");
}

#[test]
fn an_agent_that_can_never_succeed_says_so_and_ends() {
    let server = Server::new("");
    server.write("token", server.token("b", json!({"role": "node", "node": "b"})));
    for (flags, words) in [
        (["--token-file", "token"], "may only act as the node `b`"),
        (["--resource", "gpu=0.5"], "whole devices"),
        (["--provider", "absent"], "cannot run absent"),
        (["--tpm", "absent"], "absent"),
    ] {
        let (status, output) = server.cli(&[&["agent", "--name", "a"][..], &flags].concat());
        assert!(status == 2 && output.contains(words), "{output}");
    }
    let report: Value =
        serde_json::from_str(&server.cli(&["agent", "--print", "--rack", "r1"]).1).unwrap();
    assert_eq!((&report["rack"], &server.get("nodes")["items"]), (&json!("r1"), &json!([])));
}
