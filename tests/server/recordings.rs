//! A live policy's calls, replayed and turned into tests.

use std::fs;

use serde_json::json;

use crate::server::Server;
use crate::{LENDING, job, until};

/// Saves the slot's calls, replays them on the built-in, and makes each a test that must pass.
#[track_caller]
fn check_calls(server: &Server, slot: &[&str], builtin: &str) {
    let (status, calls) = server.cli(&[&["policy", "calls"], slot].concat());
    assert!(status == 0 && !calls.is_empty(), "{calls}");
    server.write("calls.jsonl", &calls);
    let (status, output) =
        server.cli(&["policy", "replay", "calls.jsonl", &format!("builtin:{builtin}")]);
    assert!(status == 0 && output.contains("exactly"), "{output}");

    fs::create_dir(server.path(builtin)).unwrap();
    server.write(&format!("{builtin}/policy.wasm"), heddle_sandbox::builtin(builtin).unwrap());
    for line in 1..=calls.lines().count() {
        let line = line.to_string();
        let (status, output) =
            server.cli(&["policy", "add-test", "calls.jsonl", builtin, "--line", &line]);
        assert_eq!(status, 0, "{output}");
    }
    let (status, output) = server.cli(&["policy", "test", builtin, "--filter", "recorded"]);
    assert!(
        status == 0 && output.contains(&format!("{} passed", calls.lines().count())),
        "{output}"
    );
}

#[test]
fn the_calls_of_each_slot_replay_exactly_and_become_tests_that_pass() {
    let server = Server::new(LENDING);
    server.submit(job("guest", "default", 6));
    server.await_tasks("guest", "running running running running running pending");
    check_calls(&server, &[], "yarn");

    let loans = json!([{"from": "pool", "grace": "1h", "keep": "10%"}]);
    let tenants =
        json!({"module": "builtin:tenants", "config": {"loans": loans}, "budget": {"fuel": "50M"}});
    server.send("PUT", "policies/partition:pool?force=true", tenants);
    until("it has planned", || server.get("policies/partition:pool")["calls"] != 0);
    check_calls(&server, &["--partition", "pool"], "tenants");

    let profiles = json!([{"name": "6.10", "level": 1, "pcrs": {"7": "a".repeat(64)}}]);
    let trust = json!({"module": "builtin:measured-boot", "config": {"profiles": profiles}});
    server.send("PUT", "policies/trust?force=true", trust);
    server.send("POST", "nodes/home/claims", json!({"pcrs": {"7": "a".repeat(64)}}));
    until("it is trusted", || server.get("nodes/home")["trust"]["level"] == 1);
    check_calls(&server, &["--kind", "trust"], "measured-boot");
}

#[test]
fn a_simulations_call_becomes_a_test_and_mistakes_are_named() {
    let server = Server::prepare(&format!("{LENDING}jobs: [{}]", job("guest", "default", 2)));
    assert_eq!(server.cli(&["simulate", "cluster.yaml", "--record", "calls.jsonl"]).0, 0);
    server.write("policy.wasm", heddle_sandbox::builtin("yarn").unwrap());
    server.write("empty", "\n");
    server.write("test.json", r#"{"call": "plan", "expect": {}}"#);
    for (line, expected, words) in [
        ("add-test calls.jsonl --name night", 0, "Wrote ./tests/night.yaml"),
        ("test --filter night", 0, "1 passed"),
        ("add-test calls.jsonl --name night", 2, "is there already"),
        ("add-test calls.jsonl --name ../night", 2, "expected letters"),
        ("add-test calls.jsonl --line 999", 2, "has no call on line 999"),
        ("add-test calls.jsonl nowhere", 2, "is not a project's folder"),
        ("add-test cluster.yaml", 2, "this is not a recording"),
        ("add-test test.json", 2, "is not a recorded call"),
        ("add-test empty", 2, "has no call"),
    ] {
        let (status, output) = server.cli(&Vec::from_iter(format!("policy {line}").split(' ')));
        assert!(status == expected && output.contains(words), "{line}: {output}");
    }
}
