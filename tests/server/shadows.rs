//! Shadows of empty slots, shadows that need to see more, and shadows of the trust policy.

use serde_json::{Value, json};

use crate::owners::neighbours;
use crate::rules::{await_plan, lab};
use crate::server::{Server, request};
use crate::{column, job, until};

fn tenants(rule: Value) -> Value {
    json!({"module": "builtin:tenants", "config": {"loans": [rule]}})
}

fn shadow(server: &Server, slot: &str) -> Value {
    server.get(&format!("policies/{slot}"))["shadow"].take()
}

#[test]
fn a_partitions_first_policy_is_compared_with_what_the_clusters_grants_for_it() {
    let (mut server, owner) = neighbours();
    let put = |body| request(&owner, "PUT", "policies/partition:pool/shadow").json(body).send();
    put(tenants(json!({"from": "pool", "grace": "1h"}))).unwrap();
    until("it has planned", || shadow(&server, "partition:pool")["calls"] != 0);
    assert_eq!(shadow(&server, "partition:pool")["differing"], 0);

    let rule = json!({"from": "*", "queues": ["secret1", "secret2", "own"], "grace": "1h"});
    server.send("PUT", "policies/sharing", tenants(rule));
    for _ in 0..2 {
        until("it has differed", || shadow(&server, "partition:pool")["differing"] != 0);
        let seen = request(&owner, "GET", "policies/partition:pool").send().unwrap().to_string();
        assert!(seen.contains("queues (hidden)") && !seen.contains("secret"), "{seen}");
        server.start();
    }
    server.send("DELETE", "policies/partition:pool/shadow", "");
    assert_eq!(column(&server.get("policies")["items"], "slot"), "sharing");
    assert_eq!(server.events_of("evicting"), json!([]));
}

#[test]
fn a_shadow_sees_the_use_that_the_live_policy_has_no_need_of() {
    let server = Server::new(&lab(""));
    await_plan(&server, "sharing");
    let keeping = json!({"from": "lab", "grace": "1h", "keep": {"cpu": 1}});
    server.send("PUT", "policies/sharing/shadow", tenants(keeping));
    let await_limit = |limit: &str| {
        until(limit, || {
            shadow(&server, "sharing")["differences"][0]["shadow"].to_string().contains(limit)
        });
    };
    await_limit("cpu 3");
    server.submit(job("owner", "lab", 2));
    await_limit("cpu 1");
    assert_eq!(server.get("policies/sharing")["calls"], 1);
}

/// Trusts the nodes whose PCR 7 has one of these digits throughout.
fn measured_boot(digits: &str) -> Value {
    let profile = |digit: char| json!({"name": digit, "level": 1, "pcrs": {"7": digit.to_string().repeat(64)}});
    let profiles = Value::from_iter(digits.chars().map(profile));
    json!({"module": "builtin:measured-boot", "config": {"profiles": profiles}})
}

fn vouch(server: &Server, node: u32, digit: &str) {
    server.send(
        "POST",
        &format!("nodes/n-{node}/claims"),
        json!({"pcrs": {"7": digit.repeat(64)}}),
    );
}

#[test]
fn a_trust_shadow_judges_the_nodes_that_have_not_attested_lately() {
    let server = Server::new("nodes: [{name: n, count: 4, resources: {cpu: 1}}]");
    server.send("PUT", "policies/trust", measured_boot("ab"));
    for (node, digit) in (1..).zip(["a", "b", "b", "b"]) {
        vouch(&server, node, digit);
    }
    let task = json!({"count": 4, "resources": {"cpu": 1}, "require": "trust.level >= 1"});
    server.submit(json!({"name": "j", "tasks": [task]}));
    server.await_tasks("j", "running running running running");
    // The live policy's recent calls are now all about one node.
    for _ in 0..20 {
        let calls = server.get("policies/trust")["calls"].clone();
        vouch(&server, 1, "a");
        until("it is judged", || server.get("policies/trust")["calls"] != calls);
    }

    server.send("PUT", "policies/trust/shadow", measured_boot("a"));
    let status = server.cli(&["policy", "status"]).1;
    assert!(status.contains("Loading it would evict 3 of 4 running tasks."), "{status}");
    let differences = shadow(&server, "trust")["differences"].take();
    assert_eq!(column(&differences, "call"), "appraise n-4 appraise n-3 appraise n-2");
    let on_first = server.tasks("j", "node").split(' ').position(|node| node == "n-1").unwrap();
    server.send("POST", &format!("jobs/j/tasks/main/{on_first}/finish"), "");
    until("it has looked again", || shadow(&server, "trust")["preview"]["running"] == 3);
    assert_eq!(server.events_of("evicting"), json!([]));
}

#[test]
fn a_first_trust_policy_can_be_shadowed_and_its_faults_are_shown() {
    let mut server = Server::new("nodes: [{name: n, count: 2, resources: {cpu: 1}}]");
    server.send("PUT", "policies/trust/shadow", measured_boot("a"));
    vouch(&server, 2, "a");
    for _ in 0..2 {
        until("it has differed", || shadow(&server, "trust")["differing"] != 0);
        let difference = shadow(&server, "trust")["differences"][0].take();
        assert_eq!([&difference["call"], &difference["live"][0]], ["appraise n-2", "no verdict"]);
        assert_eq!(server.get("nodes/n-2")["trust"]["state"], "unknown");
        server.start();
    }
    server.write("trap.wasm", crate::guests::component("trust-trap"));
    server.submit(job("j", "default", 1));
    let (status, output) = server.cli(&["policy", "load", "trap.wasm", "--shadow"]);
    assert!(status == 0 && output.contains("loading it would be refused"), "{output}");
    assert!(server.cli(&["policy", "status"]).1.contains("Loading it would be refused"));
}
