//! Attestors, TPMs, and verdicts over restarts.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::server::{Server, request};
use crate::swtpm::Swtpm;
use crate::{ROOT, column, until};

fn config(lifetime: &str, window: &str) -> String {
    format!(
        "
nodes: [{{name: n, count: 2, resources: {{cpu: 1}}}}]
policies:
  trust: {{module: 'builtin:measured-boot', config: {{valid-for: {lifetime}, profiles: [{{name: p, level: 1, pcrs: {{7: {}}}}}]}}}}
server: {{restart-window: {window}}}",
        "a".repeat(64)
    )
}

fn vouch(server: &Server, node: &str, digit: &str, resets: u32) {
    server.send(
        "POST",
        &format!("nodes/{node}/claims"),
        json!({"pcrs": {"7": digit.repeat(64)}, "resets": resets}),
    );
}

fn secret_job(count: u32) -> Value {
    json!({"name": "j", "tasks": [{"count": count, "resources": {"cpu": 1}, "require": "trust.level >= 1"}]})
}

fn trust(server: &Server) -> String {
    column(
        &Value::from_iter(
            server.get("nodes")["items"].as_array().unwrap().iter().map(|it| it["trust"].clone()),
        ),
        "state",
    )
}

/// With `j` running on `n-1` and `n-2`, in that order.
fn trusted(config: &str) -> Server {
    let server = Server::new(config);
    server.submit(secret_job(2));
    vouch(&server, "n-1", "a", 0);
    server.await_tasks("j", "running pending");
    vouch(&server, "n-2", "a", 0);
    server.await_tasks("j", "running running");
    server
}

#[test]
fn verdicts_outlive_a_restart_and_a_reboot_is_still_seen() {
    let mut server = trusted(&config("1h", "1h"));
    let (events, nodes) = (server.events(), server.get("nodes"));
    assert_eq!(nodes["items"][0]["trust"]["source"], "attestor:admin");
    server.start();
    assert_eq!((server.get("nodes"), server.events()), (nodes, events));
    // The window is for expiry alone.
    vouch(&server, "n-1", "a", 1);
    vouch(&server, "n-2", "b", 0);
    server.await_tasks("j", "evicting evicting");
    assert_eq!(column(&server.events_of("stop"), "reason"), "trust trust");
}

#[test]
fn after_a_long_outage_nodes_that_attest_in_time_keep_their_work() {
    let mut server = trusted(&config("1h", "1h"));
    let runs = server.tasks("j", "run");
    server.kill();
    // Two hours pass.
    let sql = "UPDATE records SET body = json_set(body, '$.at', body ->> 'at' - 7200000, '$.judgement.at', body ->> 'at' - 7200000,
        '$.judgement.expires', body ->> 'at' - 3600000) WHERE kind = 'standing'";
    assert_eq!(
        rusqlite::Connection::open(server.path("data/heddle.db")).unwrap().execute(sql, []),
        Ok(2)
    );
    server.start();
    assert_eq!(trust(&server), "expired expired");
    assert_eq!(server.send("POST", "nodes/n-1/heartbeat", "")["attest"], true);
    server.await_tasks("j", "evicting evicting");
    vouch(&server, "n-1", "a", 0);
    server.await_tasks("j", "running evicting");
    assert_eq!((server.tasks("j", "run"), server.events_of("stop")), (runs, json!([])));

    // The window ends for the other.
    server.kill();
    server.write(
        "cluster.yaml",
        config("1h", "200ms").replace("server: {", "server: {node-timeout: 1h, "),
    );
    server.start();
    until("it is told to stop", || server.events_of("stop") != json!([]));
    assert_eq!(
        [column(&server.events_of("stop"), "node"), trust(&server)],
        ["n-2", "trusted expired"]
    );
}

#[test]
fn a_stricter_policy_is_previewed_and_a_broken_or_missing_one_is_never_passed_over() {
    let mut server = trusted(&config("1h", "1h"));
    let stricter = json!({"module": "builtin:measured-boot", "config": {"profiles": []}});
    assert_eq!(server.call("PUT", "policies/trust", stricter).1["preview"]["evictions"], 2);
    server.write("cluster.yaml", "nodes: [{name: n, count: 2, resources: {cpu: 1}}]");
    assert!(
        server.call("POST", "reload", "").1["message"]
            .as_str()
            .unwrap()
            .contains("any work could run on any node")
    );
    server.start();
    assert_eq!(
        [trust(&server), server.tasks("j", "state")],
        ["trusted trusted", "running running"]
    );
    server.write("cluster.yaml", config("1h", "1h").replace("level: 1", "level: 0"));
    assert!(server.try_start().unwrap_err().contains("has level 0"));
}

#[test]
fn work_is_judged_by_the_trust_that_it_began_under_whatever_has_been_rebuilt() {
    let server = trusted(&config("1h", "1h"));
    server.send("DELETE", "policies/trust?force=true", "");
    vouch(&server, "n-1", "b", 0);
    server.send("POST", "policies/trust/rollback?force=true", "");
    server.await_tasks("j", "evicting running");
}

#[test]
fn a_node_that_has_left_the_files_comes_back_without_its_trust() {
    let mut server = Server::new(&config("1h", "1h"));
    vouch(&server, "n-2", "a", 0);
    until("it is trusted", || trust(&server) == "unknown trusted");
    server.write("cluster.yaml", config("1h", "1h").replace("count: 2", "count: 1"));
    server.send("POST", "reload", "");
    server.send("PUT", "nodes/n-2/report", json!({}));
    server.start();
    assert_eq!(trust(&server), "unknown unknown");
}

#[test]
fn a_trust_policy_sees_the_source_and_nothing_that_a_node_says_of_itself() {
    let server = trusted(&config("1h", "1h"));
    let attestor = server.client(&server.token("keylime", json!({"role": "attestor"})));
    server.send("PUT", "nodes/n-1/report", json!({"attributes": {"region": "claimed"}}));
    server.send("PATCH", "nodes/n-1/labels", json!({"zone": "vetted"}));
    let uploaded = request(server.admin(), "POST", "components")
        .wasm(crate::guests::component("trust-echo"))
        .send()
        .unwrap();
    server.send("PUT", "policies/trust?force=true", json!({"module": uploaded["digest"]}));
    request(&attestor, "POST", "nodes/n-1/claims").json(json!({"pcrs": {}})).send().unwrap();
    until("the policy has logged all that it was given", || {
        server.read("log").contains("attestor:keylime")
    });
    assert!(server.read("log").contains("vetted") && !server.read("log").contains("claimed"));
}

#[test]
#[ignore = "needs swtpm and tpm2-tools"]
fn an_agent_enrols_attests_outlasts_a_restart_and_loses_its_work_to_a_changed_pcr() {
    let [tpm, stranger] = [(); 2].map(|()| Swtpm::start());
    tpm.launch(b"example SINIT");
    for (index, code) in [(17, "tboot"), (18, "signing key"), (17, "kernel"), (17, "initrd")] {
        tpm.extend(index, &Sha256::digest(code));
    }
    let log = format!("{ROOT}/examples/evidence/txt.log");
    let pcrs = heddle_attest::replay(&std::fs::read(&log).unwrap()).unwrap();
    let (_, launch) =
        pcrs.iter().find(|(id, _)| (id.bank.name(), id.index) == ("sha256", 17)).unwrap();
    let mut server = Server::new(&format!(
        "
policies:
  trust: {{module: 'builtin:measured-boot', config: {{valid-for: 8s, profiles: [{{name: txt, level: 2, pcrs: {{17: '{}'}}}}]}}}}
server:
  node-timeout: 6s
  attestation: {{roots: {:?}, intermediates: {:?}, every: 500ms}}",
        hex::encode(launch),
        tpm.path("ca/swtpm-localca-rootca-cert.pem"),
        tpm.path("ca/issuer.pem"),
    ));
    let agent = |name: &str, tpm: &Swtpm| {
        server.write(name, server.token(name, json!({"role": "node", "node": name})));
        let socket = tpm.path("tpm");
        server.spawn(
            &format!("{name}.log"),
            &[
                "agent",
                "--name",
                name,
                "--token-file",
                name,
                "--tpm",
                socket.to_str().unwrap(),
                "--event-log",
                &log,
            ],
        )
    };
    let _agents = [agent("a", &tpm), agent("b", &stranger)];
    server.submit(secret_job(1));
    server.await_tasks("j", "running");
    until("the stranger is turned away", || {
        server.read("b.log").contains("the endorsement key is not trusted")
    });
    assert_eq!([trust(&server), server.tasks("j", "node")], ["trusted unknown", "a"]);

    let (run, expires) =
        (server.tasks("j", "run"), server.get("nodes/a")["trust"]["expires"].as_f64().unwrap());
    server.kill();
    // A sharing policy that is refused must not cost the enrolments.
    server.write(
        "cluster.yaml",
        server
            .read("cluster.yaml")
            .replace("policies:", "policies:\n  sharing: {module: absent.wasm}"),
    );
    until("the verdict has expired", || {
        std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64() > expires + 2.0
    });
    server.start();
    until("it is trusted again", || {
        trust(&server) == "trusted unknown" && server.tasks("j", "state") == "running"
    });
    assert_eq!((server.tasks("j", "run"), server.events_of("stop")), (run, json!([])));
    assert_eq!(server.read("a.log").matches("is enrolled").count(), 1);

    tpm.extend(17, &Sha256::digest("rootkit"));
    until("the work must stop", || column(&server.events_of("stop"), "reason") == "trust");
    server.send("POST", "jobs/j/tasks/main/0/release", "");
    assert_eq!([trust(&server), server.tasks("j", "state")], ["untrusted unknown", "pending"]);
    assert!(server.cli(&["explain", "j"]).1.contains("PCR 17 has the unlisted value"));
}
