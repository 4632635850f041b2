//! Tokens, roles and TLS.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::server::{Server, outcome, request};
use crate::{LENDING, column, job, until};

/// Each route, and who besides an admin may use it on their own job, node or partition.
const ROUTES: &str = "
GET /healthz anyone
GET /readyz anyone
GET /v1/openapi.json viewer submitter node owner attestor feed job
GET /metrics viewer
GET / viewer submitter owner
GET /jobs viewer submitter owner
GET /job viewer submitter owner
GET /waiting viewer submitter owner
GET /evictions viewer submitter owner
GET /nodes viewer owner
GET /node viewer submitter owner
GET /usage viewer submitter owner
GET /policies viewer owner
GET /search viewer submitter owner
GET /v1/usage viewer submitter owner
POST /v1/usage/rewind
GET /v1/export viewer
GET /v1/components/{digest} viewer
GET /v1/partitions viewer owner
GET /v1/queues viewer
GET /v1/loans viewer owner
GET /v1/events viewer submitter owner
GET /v1/data viewer owner feed
PATCH /v1/data feed
GET /v1/audit
POST /v1/reload
POST /v1/backup
GET /v1/tokens
POST /v1/tokens/{name}
POST /v1/tokens/{name}/rotate
DELETE /v1/tokens/{name}
GET /v1/jobs viewer submitter
POST /v1/jobs submitter
GET /v1/jobs/{name} viewer submitter job
GET /v1/jobs/{name}/info viewer submitter job
GET /v1/jobs/{name}/explain viewer submitter
PATCH /v1/jobs/{name} submitter
POST /v1/jobs/{name}/tokens submitter
POST /v1/jobs/{name}/tasks/{task}/{index}/release submitter
POST /v1/jobs/{name}/tasks/{task}/{index}/finish submitter
DELETE /v1/jobs/{name} submitter
GET /v1/nodes viewer
GET /v1/nodes/{name} viewer node
PUT /v1/nodes/{name}
PATCH /v1/nodes/{name}/labels
POST /v1/nodes/{name}/drain
DELETE /v1/nodes/{name}/drain
PUT /v1/nodes/{name}/report node
POST /v1/nodes/{name}/heartbeat node
POST /v1/nodes/{name}/enrolment node
PUT /v1/nodes/{name}/enrolment node
DELETE /v1/nodes/{name}/enrolment
POST /v1/nodes/{name}/challenge node
POST /v1/nodes/{name}/evidence node
POST /v1/nodes/{name}/claims attestor
DELETE /v1/nodes/{name}
GET /v1/policies viewer owner
GET /v1/policies/{slot} viewer owner
GET /v1/policies/{slot}/calls viewer owner
GET /v1/policies/{slot}/state viewer owner
PUT /v1/policies/{slot}/state owner
POST /v1/components owner
PUT /v1/policies/{slot} owner
PUT /v1/policies/{slot}/shadow owner
DELETE /v1/policies/{slot}/shadow owner
POST /v1/policies/{slot}/rollback owner
DELETE /v1/policies/{slot} owner";

/// The roles whose rights end at what is their own.
const CONFINED: [&str; 4] = ["submitter", "node", "owner", "job"];

fn users_job(name: &str, user: &str) -> Value {
    let mut job = job(name, "default", 1);
    job["user"] = user.into();
    job
}

fn submitter() -> Value {
    json!({"role": "submitter", "user": "ada", "queues": ["default"]})
}

#[test]
fn each_role_against_each_route() {
    let server = Server::new(LENDING);
    server.submit(users_job("own", "ada"));
    server.submit(users_job("other", "bob"));
    let revoked = server.token("revoked", json!({"role": "admin"}));
    server.send("DELETE", "tokens/revoked", "");
    let tokens = [
        ("nobody", String::new()),
        ("nobody", revoked),
        ("viewer", server.token("v", json!({"role": "viewer"}))),
        ("node", server.token("n", json!({"role": "node", "node": "home"}))),
        ("owner", server.token("o", json!({"role": "owner", "partition": "pool"}))),
        ("attestor", server.token("a", json!({"role": "attestor"}))),
        ("feed", server.token("f", json!({"role": "feed", "keys": ["price"]}))),
        ("job", server.send("POST", "jobs/own/tokens", "")["token"].as_str().unwrap().into()),
        ("submitter", server.token("s", submitter())),
        ("admin", server.read("data/admin.token").trim().into()),
    ];
    let routes = Vec::from_iter(ROUTES.trim().lines().map(|line| Vec::from_iter(line.split(' '))));
    let document = server.get("openapi.json");
    let documented = document["paths"].as_object().unwrap().iter();
    let documented = documented.flat_map(|(path, it)| {
        it.as_object()
            .unwrap()
            .keys()
            .map(move |method| format!("{} {path}", method.to_uppercase()))
    });
    let tried = BTreeSet::from_iter(routes.iter().map(|it| it[..2].join(" ")));
    assert_eq!(Vec::from_iter(documented.filter(|it| !tried.contains(it))), [""; 0]);

    for (route, (role, token)) in
        routes.iter().flat_map(|route| tokens.iter().map(move |it| (route, it)))
    {
        let [method, pattern, allowed @ ..] = &route[..] else { panic!() };
        for (is_own, job, node, slot) in [
            (true, "own", "home", "partition:pool"),
            (false, "other", "pool", "sharing"),
            (false, "other", "pool", "ceiling"),
            (false, "other", "pool", "partition:default"),
        ] {
            let name = if pattern.contains("/nodes/") { node } else { job };
            let path = pattern
                .replace("{name}", name)
                .replace("{slot}", slot)
                .replace("{digest}", "unknown")
                .replace("{task}", "main")
                .replace("{index}", "0");
            let (query, body) = match (*method, *pattern) {
                (_, "/v1/events") => ("?follow=false", json!({})),
                ("PATCH", "/v1/jobs/{name}") => ("", json!({"tasks": {}})),
                _ => ("", json!({})),
            };
            let header = if token.is_empty() {
                String::new()
            } else {
                format!("Authorization: Bearer {token}\r\n")
            };
            let response =
                server.raw(&format!("{method} {path}{query}"), &header, &body.to_string());
            let is_beyond = !is_own && pattern.contains('{') && CONFINED.contains(role);
            let expected = match *role {
                _ if allowed == ["anyone"] => None,
                "nobody" => Some("401"),
                _ => (*role != "admin" && (is_beyond || !allowed.contains(role))).then_some("403"),
            };
            let refusal = response
                .get(9..12)
                .filter(|status| ["401", "403", "405"].contains(status) || status.starts_with('5'));
            assert!(
                refusal == expected && !response.contains("no such route"),
                "{role}: {method} {path}: {response}"
            );
        }
    }
}

#[test]
fn a_submitter_has_its_own_jobs_and_queues_only() {
    let server = Server::new(&format!("{LENDING}queues: {{default: {{}}, default2: {{}}}}"));
    let ada = server.client(&server.token("s", submitter()));
    let submit = |job: Value| outcome(request(&ada, "POST", "jobs").json(job));
    assert_eq!(submit(job("own", "default", 5)).1["user"], "ada");
    assert_eq!(submit(users_job("forged", "bob")).0, 403);
    assert_eq!(submit(json!({"name": "far", "queue": "default2", "tasks": [{}]})).0, 403);
    server.await_tasks("own", "running running running running running");
    server.submit(job("secret", "pool", 1));
    assert_eq!(submit(job("secret", "pool", 1)).0, 409);
    assert_eq!(outcome(request(&ada, "GET", "jobs?user=bob")).0, 403);
    let narrow = server.client(
        &server.token("t", json!({"role": "submitter", "user": "ada", "queues": ["default2"]})),
    );
    assert_eq!(
        outcome(
            request(&narrow, "PATCH", "jobs/own").json(json!({"tasks": {"main": {"count": 6}}}))
        )
        .0,
        403
    );
    assert_eq!(column(&request(&ada, "GET", "jobs").send().unwrap()["items"], "name"), "own");

    let mut stream =
        request(&ada, "GET", "events?after=0").events().unwrap().filter_map(|it| it.unwrap().1);
    let events = Value::from_iter(stream.by_ref().take(7));
    assert!(events[6]["event"] == "evicting" && !events.to_string().contains("secret"), "{events}");
    server.send("DELETE", "tokens/s", "");
    server.send("DELETE", "jobs/own", "");
    assert_eq!(stream.count(), 0);
}

#[test]
fn a_jobs_token_does_not_pass_to_a_later_job_of_its_name() {
    let server = Server::new(LENDING);
    server.submit(job("j", "default", 1));
    let reader = server.client(server.send("POST", "jobs/j/tokens", "")["token"].as_str().unwrap());
    assert_eq!(outcome(request(&reader, "GET", "jobs/j/info")).0, 200);
    server.send("DELETE", "jobs/j?forget=true", "");
    server.submit(job("j", "default", 1));
    assert_eq!(outcome(request(&reader, "GET", "jobs/j/info")).0, 401);
}

#[test]
fn an_owner_lends_its_own_partition_within_its_budget_and_is_audited() {
    let server = Server::new(LENDING);
    server.submit(job("guest", "default", 2));
    server.await_tasks("guest", "running running");
    let owner = server.client(&server.token("olga", json!({"role": "owner", "partition": "pool"})));
    let load = |query: &str, body: Value| {
        outcome(request(&owner, "PUT", &format!("policies/partition:pool?{query}")).json(body))
    };
    assert_eq!(load("", json!({"module": "builtin:yarn", "budget": {"fuel": "1T"}})).0, 403);
    let (_, outcome) =
        load("force=true", json!({"module": "builtin:tenants", "config": {"loans": []}}));
    assert_eq!(outcome["preview"], json!({"running": 2, "evictions": 1, "victims": []}));
    server.await_tasks("guest", "running evicting");
    assert_eq!(
        column(&request(&owner, "GET", "policies").send().unwrap()["items"], "slot"),
        "partition:pool"
    );
    request(&owner, "DELETE", "policies/partition:pool").send().unwrap();
    until("the cluster's policy lends it again", || {
        server.tasks("guest", "state") == "running running"
    });
    assert!(column(&server.get("audit")["items"], "by").ends_with("olga olga"));

    server.send(
        "PUT",
        "policies/partition:pool",
        json!({"module": "builtin:yarn", "budget": {"fuel": 5_000_000}}),
    );
    request(&owner, "DELETE", "policies/partition:pool").send().unwrap();
    request(&owner, "POST", "policies/partition:pool/rollback?to=1&force=true").send().unwrap();
    assert_eq!(server.get("policies/partition:pool")["live"]["fuel"], 5_000_000);
}

#[test]
fn no_secret_is_stored_or_logged() {
    use std::os::unix::fs::PermissionsExt;

    let mut server = Server::prepare("");
    server.flags = vec!["--log-level", "debug", "--log-format", "json"];
    server.start();
    let secret = server.token("v", json!({"role": "viewer"}));
    server.raw(&format!("GET /login?token={secret}"), "", "");
    for name in ["data/heddle.db", "data/heddle.db-wal", "log"] {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(server.path(name)).unwrap())
                .contains(&secret[7..]),
            "{name}"
        );
    }
    assert!(
        server.read("log").lines().all(|line| serde_json::from_str::<Value>(line).is_ok())
            && server.read("log").contains("/login")
    );
    let mode = |name| server.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode("data"), mode("data/admin.token")], [0o700, 0o600]);

    let old = server.admin().clone();
    server.flags = vec!["--new-admin-token"];
    server.start();
    assert_eq!(
        [&old, server.admin(), &server.client(&secret)]
            .map(|it| outcome(request(it, "GET", "jobs")).0),
        [401, 200, 200]
    );
}

#[test]
fn tls_is_served_checked_and_renewed() {
    let mut server = Server::prepare("");
    let [own, other] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    server.write("cert.pem", own.cert.pem());
    server.write("other.pem", other.cert.pem());
    server.write("key.pem", other.signing_key.serialize_pem());
    server.flags = vec!["--tls-cert", "cert.pem", "--tls-key", "key.pem"];
    assert!(server.try_start().unwrap_err().contains("a certificate for the key"));
    server.write("key.pem", own.signing_key.serialize_pem());
    server.start();
    assert!(server.url().starts_with("https://"));
    assert_eq!(server.cli(&["partitions", "--ca", "cert.pem"]).0, 0);
    for flags in [&["partitions"][..], &["partitions", "--ca", "other.pem"]] {
        let (status, output) = server.cli(flags);
        assert!(status == 1 && output.contains("certificate"), "{output}");
    }

    assert!(server.cli(&["partitions"]).1.contains("with --ca or HEDDLE_CA"));
    let plain = server.url().replace("https:", "http:");
    assert!(server.cli(&["partitions", "--server", &plain]).1.contains("begins with https://"));

    // A renewal that is half done changes nothing.
    server.write("first.pem", own.cert.pem());
    server.write("cert.pem", other.cert.pem());
    crate::until("it is noticed", || server.read("log").contains("the former certificate stays"));
    assert_eq!(server.cli(&["partitions", "--ca", "first.pem"]).0, 0);
    server.write("key.pem", other.signing_key.serialize_pem());
    crate::until("the new one is served", || {
        server.cli(&["partitions", "--ca", "other.pem"]).0 == 0
    });
}

#[test]
fn the_openapi_document_is_the_one_in_the_docs() {
    let (document, path) =
        (Server::new("").get("openapi.json"), format!("{}/docs/openapi.json", crate::ROOT));
    let text = format!("{document:#}\n");
    for reference in text.split("\"#").skip(1).map(|rest| rest.split('"').next().unwrap()) {
        assert!(document.pointer(reference).is_some(), "{reference}");
    }
    if std::env::var("INSTA_UPDATE").is_ok_and(|it| it == "always") {
        std::fs::write(&path, &text).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == text, "run this with INSTA_UPDATE=always");
}
