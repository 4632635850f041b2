//! The operator's bound on every lender's policy.

use serde_json::json;

use crate::components::old_keeper;
use crate::rules::{await_plan, lab};
use crate::server::{Server, outcome, request};
use crate::{column, job, until};

const CEILING: &str =
    "  ceiling: {module: 'builtin:tenants', config: {loans: [{from: '*', to: default}]}}";

#[test]
fn a_ceiling_holds_over_restarts_and_goes_only_by_force() {
    let mut server = Server::new(&(lab("") + CEILING));
    server.submit(job("ads", "ads", 1));
    server.submit(job("other", "default", 1));
    server.await_tasks("other", "running");

    server.write("cluster.yaml", lab(""));
    for _ in 0..2 {
        let (status, output) = server.cli(&["reload"]);
        assert!(status == 2 && output.contains("without the ceiling"), "{output}");
        await_plan(&server, "ceiling");
        await_plan(&server, "sharing");
        assert_eq!(server.tasks("ads", "state"), "pending");
        server.start();
    }
    assert_eq!(server.cli(&["policy", "unload", "--kind", "ceiling"]).0, 2);
    assert_eq!(server.cli(&["policy", "unload", "--kind", "ceiling", "--force"]).0, 0);
    server.await_tasks("ads", "running");
    assert_eq!(server.cli(&["policy", "rollback", "--kind", "ceiling", "--force"]).0, 0);
    server.await_tasks("ads", "evicting");
    for command in ["calls", "state"] {
        await_plan(&server, "ceiling");
        assert_eq!(server.cli(&["policy", command, "--kind", "ceiling"]).0, 0);
    }
    let metrics = server.raw("GET /metrics", &server.authorization(), "");
    assert!(metrics.contains(r#"policy="ceiling""#));
}

#[test]
fn a_ceiling_bounds_an_owners_policy_and_its_load_shows_what_that_evicts() {
    let server = Server::new(&lab(""));
    let owner = server.client(&server.token("olga", json!({"role": "owner", "partition": "lab"})));
    let to_all =
        json!({"module": "builtin:tenants", "config": {"loans": [{"from": "lab", "grace": "1h"}]}});
    request(&owner, "PUT", "policies/partition:lab").json(&to_all).send().unwrap();
    server.submit(job("ads", "ads", 1));
    server.submit(job("other", "default", 1));
    server.await_tasks("ads", "running");
    server.await_tasks("other", "running");
    assert_eq!(outcome(request(&owner, "PUT", "policies/ceiling").json(&to_all)).0, 403);

    let (status, output) = server.cli(&["policy", "load", "--kind", "ceiling", "--config", "{}"]);
    assert!(status == 2 && output.contains("has no live policy"), "{output}");
    let ceiling =
        json!({"module": "builtin:tenants", "config": {"loans": [{"from": "*", "to": "default"}]}});
    let shadowed = server.send("PUT", "policies/ceiling/shadow", &ceiling);
    assert_eq!(column(&shadowed["preview"]["victims"], "job"), "ads");
    until("it has differed", || server.get("policies/ceiling")["shadow"]["differing"] != 0);
    assert_eq!(server.call("PUT", "policies/ceiling", &ceiling).1["code"], "evictions");
    server.send("PUT", "policies/ceiling?force=true", &ceiling);
    server.await_tasks("ads", "evicting");
    assert_eq!(server.tasks("other", "state"), "running");
}

#[test]
fn a_server_does_not_start_without_its_ceiling() {
    let from_file = CEILING.replace("'builtin:tenants'", "ceiling.wasm");
    let mut server = Server::prepare(&(lab("") + &from_file));
    assert!(server.try_start().unwrap_err().contains("ceiling.wasm"));
    server.write("ceiling.wasm", heddle_sandbox::builtin("tenants").unwrap());
    server.start();
    server.kill();
    std::fs::remove_dir_all(server.path("data/components")).unwrap();
    assert!(server.try_start().unwrap_err().contains("the stored ceiling policy cannot be loaded"));
}

#[test]
fn a_ceiling_that_keeps_faulting_is_not_rolled_back_and_lets_no_loan_start() {
    let server = Server::new(&(lab("") + CEILING));
    server.write("faulty.wasm", old_keeper("aaaa"));
    let load = ["policy", "load", "faulty.wasm", "--kind", "ceiling", "--config", "{poison: 1}"];
    assert_eq!(server.cli(&load).0, 0);
    await_plan(&server, "ceiling");
    server.submit(job("trigger", "lab", 1));
    until("it keeps faulting", || server.get("policies/ceiling")["faults"].as_u64() > Some(5));
    assert_eq!(server.submit(job("guest", "default", 1))["pending"], 1);
    assert_eq!(server.get("policies/ceiling")["live"]["number"], 2);
}
