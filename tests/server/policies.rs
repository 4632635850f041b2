//! Hot-loading.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::guests::live_component;
use crate::server::{Server, request};
use crate::{LENDING, column, job, until};

/// A server on which `guest` has four loans.
fn lending(config: &str) -> Server {
    let mut server = Server::prepare(config);
    server.write("policy.wasm", heddle_sandbox::builtin("yarn").unwrap());
    server.start();
    server.submit(job("guest", "default", 5));
    server.await_tasks("guest", "running running running running running");
    server
}

fn from_file() -> String {
    LENDING.replace("'builtin:yarn'", "policy.wasm")
}

fn tenants(max: &str) -> Value {
    json!({"module": "builtin:tenants", "config": {"loans": [{"from": "pool", "max": max, "grace": "1h"}]}})
}

fn live(server: &Server, key: &str) -> Value {
    server.get("policies/sharing")["live"][key].clone()
}

#[track_caller]
fn await_refusal(server: &Server, words: &str) {
    until(words, || {
        server.get("policies/sharing")["refused"].as_str().is_some_and(|it| it.contains(words))
    });
}

#[test]
fn a_hundred_swaps_under_load_fail_no_request_and_evict_nothing() {
    let server = lending(&LENDING.replace("cpu: 4", "cpu: 64"));
    let (runs, is_over) = (server.tasks("guest", "run"), AtomicBool::new(false));
    std::thread::scope(|scope| {
        for worker in 0..3 {
            let (server, is_over) = (&server, &is_over);
            scope.spawn(move || {
                for number in (0..).take_while(|_| !is_over.load(Relaxed)) {
                    let name = format!("j{worker}-{number}");
                    server.submit(job(&name, "default", 2));
                    server.await_tasks(&name, "running running");
                    (0..2).for_each(|index| {
                        _ = server.send(
                            "POST",
                            &format!("jobs/{name}/tasks/main/{index}/finish"),
                            "",
                        )
                    });
                }
            });
        }
        let swapped = scope.spawn(|| {
            for swap in 0..100 {
                let yarn = json!({"module": "builtin:yarn", "config": {"wait": "0s", "grace": format!("{swap}s")}});
                server.send("PUT", "policies/sharing", if swap % 2 == 0 { tenants("50%") } else { yarn });
                until("it has planned", || server.get("policies/sharing")["calls"] != 0);
            }
        });
        let swapped = swapped.join();
        is_over.store(true, Relaxed);
        swapped.unwrap();
    });
    assert_eq!((live(&server, "number"), server.tasks("guest", "run")), (json!(101), runs));
    assert_eq!(server.events_of("evicting"), json!([]));
    assert!(server.events_of("job-finished").as_array().unwrap().len() >= 3);
    // And one that does ask for evictions gets exactly those.
    server.send("PUT", "policies/sharing?force=true", tenants("3.2%"));
    server.await_tasks("guest", "running running running evicting evicting");
}

#[test]
fn a_load_shows_its_evictions_and_needs_force_for_many() {
    let mut server = lending(LENDING);
    let preview =
        server.send("PUT", "policies/sharing?dry-run=true", tenants("50%"))["preview"].clone();
    assert_eq!(
        (&preview["running"], column(&preview["victims"], "index")),
        (&json!(5), "3 4".into())
    );
    let (status, error) = server.call("PUT", "policies/sharing", tenants("50%"));
    assert_eq!((status, &error["preview"], live(&server, "number")), (409, &preview, json!(1)));

    assert_eq!(server.send("PUT", "policies/sharing", tenants("75%"))["preview"]["evictions"], 1);
    server.await_tasks("guest", "running running running running evicting");
    // The files have not changed, so a restart does not bring theirs back.
    server.start();
    assert_eq!(live(&server, "module"), "builtin:tenants");
    server.send("POST", "policies/sharing/rollback", "");
    server.await_tasks("guest", "running running running running running");
    assert_eq!(
        column(&server.get("policies/sharing")["versions"], "module"),
        "builtin:yarn builtin:tenants builtin:yarn"
    );
}

#[test]
fn a_bad_or_half_written_file_leaves_the_old_policy_running() {
    let mut server = lending(&from_file());
    let (first, next) = (live(&server, "digest"), live_component("loop"));
    server.write("policy.wasm", &next[..next.len() / 2]);
    await_refusal(&server, "not a valid component");
    server.start();
    await_refusal(&server, "not a valid component");
    server.write("policy.wasm", crate::guests::component("loop"));
    await_refusal(&server, "faults on this cluster: it used up its fuel");
    server.write("cluster.yaml", "queues: {");
    await_refusal(&server, "bad YAML");
    assert_eq!((live(&server, "digest"), server.events_of("evicting")), (first.clone(), json!([])));

    server.write("policy.wasm", &next);
    server.write("cluster.yaml", from_file());
    until("the new file is live", || {
        live(&server, "digest") != first && server.get("policies/sharing")["refused"].is_null()
    });
    // The old version comes from the data folder, since no file has it now.
    server.send("POST", &format!("policies/sharing/rollback?to={}", first.as_str().unwrap()), "");
    assert_eq!(live(&server, "digest"), first);
}

#[test]
fn a_file_that_would_evict_much_is_refused_until_it_is_forced() {
    let mut server = lending(LENDING);
    server.write("cluster.yaml", LENDING.replace("exclusive: false", "exclusive: true"));
    await_refusal(&server, "this would evict 4 of 5 running tasks");
    assert_eq!(server.cli(&["reload"]).0, 1);
    assert_eq!(server.events_of("evicting"), json!([]));
    assert_eq!(server.cli(&["reload", "--force"]).0, 0);
    server.await_tasks("guest", "running evicting evicting evicting evicting");

    server = lending(LENDING);
    server.kill();
    server.write(
        "cluster.yaml",
        LENDING.replace(
            "'builtin:yarn', config: {wait: 0s, grace: 1h}",
            "'builtin:tenants', config: {loans: []}",
        ),
    );
    server.start();
    await_refusal(&server, "this would evict 4");
    server.flags = vec!["--force"];
    server.start();
    server.await_tasks("guest", "running evicting evicting evicting evicting");
}

#[test]
fn queues_reload_under_running_work() {
    let server = lending(LENDING);
    let runs = server.tasks("guest", "run");
    server.write("cluster.yaml", format!("{LENDING}queues: {{new: {{}}}}"));
    await_refusal(&server, "the live job `guest` would have no place");
    server.write(
        "cluster.yaml",
        format!("{LENDING}queues: {{new: {{}}, default: {{state: stopped}}}}"),
    );
    until("the queue is there", || {
        column(&server.get("queues")["items"], "state") == "stopped running"
    });
    assert_eq!(server.call("POST", "jobs", job("late", "default", 1)).1["code"], "queue-stopped");
    assert_eq!(
        server.call("PATCH", "jobs/guest", json!({"tasks": {"main": {"count": 6}}})).1["code"],
        "queue-stopped"
    );
    server.submit(json!({"name": "j", "queue": "new", "tasks": [{"resources": {"cpu": 1}}]}));
    assert_eq!(server.tasks("guest", "run"), runs);
    server.send("POST", "jobs/guest/tasks/main/4/finish", "");
    server.await_tasks("j", "running");
    assert_eq!(server.events_of("evicting"), json!([]));
}

#[test]
fn a_pinned_digest_refuses_any_other() {
    let server = lending(&from_file());
    let digest = live(&server, "digest");
    server.write(
        "cluster.yaml",
        from_file().replace("policy.wasm", &format!("policy.wasm, digest: {digest}")),
    );
    until("it is pinned", || server.get("policies/sharing")["pinned"] == digest);
    assert_eq!(server.call("PUT", "policies/sharing?force=true", tenants("100%")).0, 409);
    server.write("policy.wasm", live_component("loop"));
    await_refusal(&server, "has another digest");
    assert_eq!((live(&server, "digest"), server.cli(&["check", "cluster.yaml"]).0), (digest, 2));
}

#[test]
fn a_shadow_shows_where_it_differs_and_decides_nothing() {
    let mut server = lending(LENDING);
    assert_eq!(
        server.send("PUT", "policies/sharing/shadow", tenants("25%"))["preview"]["evictions"],
        3
    );
    for _ in 0..2 {
        until("it has differed", || server.get("policies/sharing")["shadow"]["differing"] != 0);
        let difference = server.get("policies/sharing")["shadow"]["differences"][0].clone();
        let [live, shadow] = ["live", "shadow"].map(|side| difference[side].to_string());
        assert!(
            live == r#"["lender pool, borrowers default, wait 0s, grace 1h"]"#
                && shadow.contains("limit (cpu 1,"),
            "{difference}"
        );
        server.start();
    }
    server.send("DELETE", "policies/sharing/shadow", "");
    assert_eq!(
        (server.events_of("evicting"), &server.get("policies/sharing")["shadow"]),
        (json!([]), &Value::Null)
    );
}

#[test]
fn uploads_push_out_no_component_that_a_version_uses() {
    let mut server = lending(&from_file());
    for number in 0..30 {
        request(server.admin(), "POST", "components").wasm(vec![number]).send().unwrap();
    }
    assert_eq!(server.path("data/components").read_dir().unwrap().count(), 18);
    std::fs::remove_file(server.path("policy.wasm")).unwrap();
    server.start();
    until("it has planned", || server.get("policies/sharing")["calls"] != 0);
}

fn load_looping(server: &Server, fuel: &str) {
    let uploaded =
        request(server.admin(), "POST", "components").wasm(live_component("loop")).send().unwrap();
    server.send(
        "PUT",
        "policies/sharing",
        json!({"module": uploaded["digest"], "budget": {"fuel": fuel}}),
    );
    until("it has planned", || server.get("policies/sharing")["calls"] != 0);
    server.send("PUT", "nodes/trigger", json!({"resources": {"fourth": 1}}));
}

#[test]
fn a_policy_that_keeps_faulting_is_set_aside() {
    let server = lending(LENDING);
    load_looping(&server, "1M");
    until("the last good one is back", || live(&server, "by") == "(server)");
    assert_eq!(
        column(&server.get("policies/sharing")["versions"], "set-aside"),
        "false true false"
    );
    assert_eq!(
        (live(&server, "module"), server.events_of("evicting")),
        (json!("builtin:yarn"), json!([]))
    );
    assert!(server.events_of("policy-fault").as_array().unwrap().len() >= 3);
}

#[test]
fn a_policy_that_does_not_return_blocks_neither_work_nor_its_successor() {
    let server = lending(&LENDING.replace("cpu: 4", "cpu: 8"));
    load_looping(&server, "1T");
    for number in 0..4 {
        assert_eq!(server.submit(job(&format!("j{number}"), "pool", 1))["running"], 1);
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    assert_eq!(server.submit(job("owner", "pool", 1))["pending"], 1);
    assert_eq!(
        (column(&server.events_of("evicting"), "for"), &server.get("policies/sharing")["faults"]),
        ("owner".into(), &json!(0))
    );
    server.send("POST", "policies/sharing/rollback", "");
    until("the old one has planned", || server.get("policies/sharing")["calls"] != 0);
}
