//! What a policy remembers: its state, and the ids in it.

use serde_json::{Value, json};

use crate::components::{keeper, old_keeper};
use crate::server::Server;
use crate::{column, job, until};

const PARTITIONS: &str = "{pool: {exclusive: false}, other: {exclusive: false}}";

fn config(partitions: &str, nodes: &str) -> String {
    format!(
        "
partitions: {partitions}
nodes: [{nodes}]
scheduler: {{replan: 10ms}}
policies: {{sharing: {{module: a.wasm}}}}"
    )
}

fn start_with(config: &str, first: Vec<u8>) -> Server {
    let mut server = Server::prepare(config);
    server.write("a.wasm", first);
    server.write("b.wasm", old_keeper("bbbb"));
    server.start();
    server
}

fn keeping() -> Server {
    let nodes = "{name: p, partition: pool, resources: {cpu: 8}}";
    let server = start_with(&config(PARTITIONS, nodes), old_keeper("aaaa"));
    await_state(&server, "aaaa");
    server
}

#[track_caller]
fn await_state(server: &Server, text: &str) {
    until(&format!("the state is {text}"), || server.get("policies/sharing/state")["text"] == text);
}

#[track_caller]
fn set_state(server: &Server, text: &str) {
    server.send("PUT", "policies/sharing/state", json!({"hex": hex::encode(text)}));
}

/// The output of a command that must succeed.
#[track_caller]
fn run(server: &Server, line: &str) -> String {
    let (status, output) = server.cli(&Vec::from_iter(line.split(' ')));
    assert_eq!(status, 0, "{line}: {output}");
    output
}

fn last_view(server: &Server) -> Value {
    until("it has planned", || server.get("policies/sharing")["calls"] != 0);
    let calls = run(server, "policy calls");
    serde_json::from_str::<Value>(calls.lines().last().unwrap()).unwrap()["input"].take()
}

fn partition_names(view: &Value) -> String {
    Vec::from_iter(view["partitions"].as_object().unwrap().keys().cloned()).join(" ")
}

#[test]
fn a_policy_of_0_1_sees_the_same_ids_however_the_files_change() {
    let pool = "{name: p, partition: pool, resources: {cpu: 8, fpga: 1}}";
    let other = "{name: q, partition: other, resources: {cpu: 8, tpu: 2}}";
    let mut server =
        start_with(&config(PARTITIONS, &format!("{pool}, {other}")), old_keeper("aaaa"));
    let view = last_view(&server);
    assert_eq!(partition_names(&view), "default pool other");
    assert_eq!(view["resources"], json!(["fpga", "tpu"]));

    // `other` and its resource are gone, and new ones come first.
    let new = "{name: a, partition: new, resources: {cpu: 8, asic: 3}}";
    server.write("cluster.yaml", config("{new: {}, pool: {}}", &format!("{new}, {pool}")));
    server.send("POST", "reload", "");
    for round in 0..2 {
        let name = format!("guest-{round}");
        server.submit(job(&name, "default", 1));
        server.await_tasks(&name, "running");
        assert_eq!(server.tasks(&name, "node"), "p", "partition 1 is still the one that lends");
        let view = last_view(&server);
        assert_eq!(partition_names(&view), "default pool other new");
        assert_eq!(view["resources"], json!(["fpga", "tpu", "asic"]));
        assert_eq!(view["partitions"]["other"], json!({"lendable": false}));
        assert_eq!(view["partitions"]["new"]["capacity"], json!({"cpu": 8, "asic": 3}));
        server.start();
    }
    assert_eq!(server.events_of("evicting"), json!([]));
}

#[test]
fn a_state_outlives_a_restart_and_a_change_of_config() {
    let mut server = keeping();
    set_state(&server, "ledger");
    server.start();
    let output = run(&server, "policy load --fuel 5M");
    assert!(output.contains("a.wasm") && !output.contains("warning"), "{output}");
    let file = server.read("cluster.yaml").replace("a.wasm", "a.wasm, config: {next: 1}");
    server.write("cluster.yaml", file);
    until("the new config is live", || server.get("policies/sharing")["live"]["number"] == 3);
    await_state(&server, "x");
    let first_call =
        run(&server, "policy calls").lines().find(|it| it.contains("next")).map(String::from);
    assert!(first_call.unwrap().contains(r#""state":"ledger""#));
}

#[test]
fn a_lost_state_is_announced_and_a_rollback_brings_it_back() {
    let mut server = keeping();
    set_state(&server, "ledger");
    let warning = "the sharing policy starts with an empty state, and not with the slot's 6 bytes";
    assert!(run(&server, "policy load b.wasm --dry-run").contains(warning));
    assert!(!server.read("log").contains(warning));
    assert!(run(&server, "policy load b.wasm").contains(warning));
    assert!(server.read("log").contains(warning));
    await_state(&server, "bbbb");

    server.start();
    assert!(run(&server, "policy rollback").contains("starts with its older state of 20"));
    await_state(&server, "ledger");
    assert!(run(&server, "policy load a.wasm --reset-state").contains(warning));
    await_state(&server, "aaaa");
}

/// Has the live policy leave a state on which it faults.
fn load_poisoner(server: &Server) {
    server.send("PUT", "policies/sharing", json!({"config": {"poison": true}}));
    await_state(server, "x");
}

#[test]
fn a_load_that_faults_on_the_state_names_the_way_out() {
    let server = keeping();
    load_poisoner(&server);
    let (status, output) = server.cli(&["policy", "rollback"]);
    assert!(status == 2 && output.contains("the state that it inherits"), "{output}");
    assert!(output.contains("--reset-state"), "{output}");
    assert!(output.contains("a bad ledger") && !output.contains("BACKTRACE"), "{output}");
    run(&server, "policy rollback --reset-state");
    await_state(&server, "aaaa");
}

#[test]
fn an_automatic_rollback_passes_over_a_bad_state_and_keeps_the_faults_in_sight() {
    let mut server = keeping();
    set_state(&server, "ledger");
    load_poisoner(&server);
    server.submit(job("trigger", "pool", 1));
    await_state(&server, "ledger");
    let policy = server.get("policies/sharing");
    assert_eq!(policy["live"]["by"], "(server)");
    assert!(policy["faults"].as_u64() >= Some(3) && policy["last-fault"].is_string(), "{policy}");
    let event = &server.events_of("policy-fault")[0];
    for fault in [&policy["last-fault"], &event["reason"]] {
        assert!(fault.as_str().unwrap().contains("a bad ledger"), "{fault}");
    }
    assert!(server.read("log").contains("starts with its older state"));

    // The calls that faulted stay in the recording, however many follow.
    for number in 0..20 {
        let calls = server.get("policies/sharing")["calls"].clone();
        server.submit(job(&format!("j{number}"), "other", 1));
        until("it has planned", || server.get("policies/sharing")["calls"] != calls);
    }
    let calls = run(&server, "policy calls");
    assert!(calls.lines().count() <= 20 && calls.lines().next().unwrap().contains(r#""fault":"#));
    server.start();
    assert!(run(&server, "policy status").contains("Version 2 was set aside: "));
}

#[test]
fn a_state_is_shown_saved_set_and_cleared() {
    let server = keeping();
    assert_eq!(run(&server, "policy state"), "sharing: 4 bytes of text\naaaa\n");
    for (bytes, shown) in [
        (&br#"{"a":1}"#[..], "sharing: 7 bytes of JSON\n{\n  \"a\": 1\n}\n"),
        (&[0, 255, 27], "sharing: 3 bytes in hex\n00ff1b\n"),
    ] {
        let calls = server.get("policies/sharing")["calls"].clone();
        server.write("in", bytes);
        run(&server, "policy state --set in");
        until("it is asked again", || server.get("policies/sharing")["calls"] != calls);
        assert_eq!(run(&server, "policy state"), shown);
        run(&server, "policy state --save out");
        assert_eq!(std::fs::read(server.path("out")).unwrap(), bytes);
    }
    server.write("bad", "x");
    server.write("large", vec![0; 70_000]);
    for (line, words) in [
        ("policy state --set bad", "faults on this state"),
        ("policy state --set large", "limit of 64 KiB"),
        ("policy state --set absent", "cannot read absent"),
        ("policy state --kind trust", "a trust policy has no state"),
        ("policy state --partition pool", "has no live policy"),
        ("policy state --dry-run", "--set"),
    ] {
        let (status, output) = server.cli(&Vec::from_iter(line.split(' ')));
        assert!(status == 2 && output.contains(words), "{line}: {output}");
    }
    run(&server, "policy state --clear --dry-run");
    assert_eq!(server.get("policies/sharing/state")["hex"], "00ff1b");
    run(&server, "policy state --clear");
    await_state(&server, "aaaa");
    let actions = column(&server.get("audit")["items"], "action");
    assert_eq!(actions.matches("policy-state-set").count(), 3);
}

#[test]
fn a_component_of_the_same_name_is_handed_the_state_and_told_whose_it_was() {
    let mut server = start_with(&config(PARTITIONS, ""), keeper("fair", "1.0"));
    await_state(&server, "1.0");
    server.write("next.wasm", keeper("fair", "2.0"));
    server.write("other.wasm", keeper("else", "3.0"));
    assert!(!run(&server, "policy load next.wasm").contains("warning"));
    let view = last_view(&server);
    assert_eq!([&view["state"], &view["state-from"]], ["1.0", "1.0"]);
    assert!(run(&server, "policy status").contains("fair 2.0"));
    server.start();
    let view = last_view(&server);
    assert_eq!([&view["state"], &view["state-from"]], [&json!("1.0"), &Value::Null]);

    assert!(run(&server, "policy load other.wasm").contains("starts with an empty state"));
    await_state(&server, "3.0");
    run(&server, "policy rollback");
    await_state(&server, "1.0");
}
