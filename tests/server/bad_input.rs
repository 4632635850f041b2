//! Malformed requests, and the limits.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::server::Server;
use crate::{LENDING, job, until};

#[test]
fn a_malformed_request_is_told_the_cause_and_changes_nothing() {
    let server = Server::new(&format!("{LENDING}attributes: {{cores: number}}"));
    server.submit(job("j", "default", 1));
    let state = || {
        (
            server.events(),
            ["nodes", "jobs", "audit", "tokens", "partitions"].map(|it| server.get(it)),
        )
    };
    let (before, deep) = (state(), format!(r#"{{"name": {}"#, "[".repeat(100_000)));
    let tags = json!(Vec::from_iter(0..1000)).to_string();
    let names =
        |count| serde_json::Map::from_iter((0..count).map(|it| (format!("r{it}"), 1.into())));
    let many_names = json!({"resources": names(300)}).to_string();
    let task = |text: &str| format!(r#"{{"name": "x", "tasks": [{{{text}}}]}}"#);
    for (method, target, body, status, words) in [
        ("POST", "jobs", "", 400, "not a JSON object"),
        ("POST", "jobs", "name: x", 400, "not a JSON object"),
        ("POST", "jobs", &deep, 400, "recursion limit"),
        ("POST", "jobs", r#"{"name": "x", "name": "y"}"#, 400, "`name` is already"),
        ("POST", "jobs", r#"{"name": "a\nb", "tasks": [{}]}"#, 400, "control characters"),
        (
            "POST",
            "jobs",
            r#"{"name": "x", "queue": "defualt", "tasks": [{}]}"#,
            400,
            "did you mean `default`",
        ),
        (
            "POST",
            "jobs",
            &task(r#""cuont": 1"#),
            400,
            "body:1:27: unknown key `cuont`; did you mean `count`",
        ),
        ("POST", "jobs", &task(r#""count": 100001"#), 400, "limit of 100000 tasks"),
        ("POST", "jobs", &task(r#""resources": {"cpu": -1}"#), 400, "negative"),
        (
            "POST",
            "jobs",
            &task(&format!(r#""count": 1000, "tags": {tags}"#)),
            400,
            "names and tags",
        ),
        ("PUT", "nodes/n/report", &many_names, 400, "limit of 128 names"),
        ("PUT", "nodes/n", &many_names, 400, "limit of 256 resource kinds"),
        (
            "PUT",
            "nodes/n/report",
            r#"{"resources": {"memory": "1Ei"}}"#,
            400,
            "more than a node may claim",
        ),
        ("POST", "jobs", &task(r#""require": "ssd &&""#), 400, "body:1:"),
        ("POST", "jobs", &task(r#""partition": "pol""#), 400, "did you mean `pool`"),
        ("PATCH", "jobs/j", r#"{"tasks": {"main": {"count": -1}}}"#, 400, "tasks.main.count"),
        ("PATCH", "jobs/j", r#"{"tasks": {"main": {"count": 2}, "z": {}}}"#, 400, "no task `z`"),
        ("PATCH", "jobs/j", r#"{"tasks": {"main": {"count": 4000000000}}}"#, 400, "limit"),
        ("POST", "jobs/j/tasks/main/1/finish", "", 404, "index 1"),
        ("POST", "jobs/j/tasks/main/x/finish", "", 400, "`x`"),
        ("GET", "jobs/nobody", "", 404, "no job `nobody`"),
        ("GET", "jobs?stat=pending", "", 400, "unknown field `stat`"),
        ("GET", "jobs?limit=0", "", 400, "from 1 to 1000"),
        ("GET", "jobs/j/info?wait=3", "", 400, "wait: "),
        ("GET", "nodes?where=ssd ||", "", 400, "character 7"),
        ("GET", "events?after=999", "", 410, "start anew"),
        ("PUT", "nodes/n", r#"{"name": "other"}"#, 400, "another node"),
        (
            "PUT",
            "nodes/n",
            r#"{"partition": "new", "attributes": {"trust.level": 3}}"#,
            400,
            "only the scheduler",
        ),
        ("PUT", "nodes/n", r#"{"evidence": {"pcrs": {}}}"#, 400, "unknown key `evidence`"),
        (
            "PUT",
            "nodes/n/report",
            r#"{"attributes": {"partition": "pool"}}"#,
            400,
            "not an attribute",
        ),
        ("PUT", "nodes/n", r#"{"resources": {"gpu": 0.5}}"#, 400, "whole devices"),
        ("PUT", "nodes/a\nb", "{}", 400, "is not a name"),
        ("PATCH", "nodes/home/labels", r#"{"a": 1, "cores": "many"}"#, 400, "`cores`"),
        ("POST", "nodes/nobody/heartbeat", "", 404, "no node"),
        ("POST", "nodes/home/claims", r#"{"pcrs": {"7": "00"}}"#, 400, "64 hex digits"),
        ("POST", "nodes/home/enrolment", r#"{"ek": "00", "ak": "0g"}"#, 400, "ak: "),
        ("POST", "nodes/home/challenge", "", 409, "not enrolled"),
        (
            "PUT",
            "policies/sharing",
            r#"{"module": "../../lock"}"#,
            400,
            "neither builtin:NAME, an oci:",
        ),
        (
            "PUT",
            "policies/sharing",
            r#"{"module": "builtin:yarn", "config": {"grase": 1}}"#,
            400,
            "`grase`",
        ),
        (
            "PUT",
            "policies/sharing",
            r#"{"module": "builtin:tenants", "config": {"loans": [{"from": "pol"}]}}"#,
            400,
            "did you mean `pool`",
        ),
        ("PUT", "policies/trust", r#"{"module": "builtin:yarn"}"#, 400, "not a trust policy"),
        ("PUT", "policies/partition:nowhere", r#"{"module": "builtin:yarn"}"#, 404, "no partition"),
        ("POST", "policies/sharing/rollback", "", 404, "no earlier version"),
        ("POST", "tokens/t", r#"{"role": "viewer", "node": "a"}"#, 400, "unknown field `node`"),
        ("POST", "tokens/t", r#"{"role": "job", "id": 1}"#, 400, "the server's own"),
        ("DELETE", "tokens/admin", "", 409, "last admin"),
        ("PUT", "jobs", "", 405, "other methods"),
        ("GET", "nothing", "", 404, "no such route"),
    ] {
        let (found, error) = server.call(method, target, body);
        assert!(
            found == status && error["message"].as_str().unwrap().contains(words),
            "{method} {target} {body:.80}: {found} {error}"
        );
    }
    assert!(state() == before);
    server.send("PUT", "nodes/n/report", json!({"resources": {"fpga": 1}}));
}

#[test]
fn a_body_over_the_limit_is_refused_before_it_is_sent() {
    let server = Server::new("");
    let response = server.raw(
        "POST /v1/jobs",
        &format!("{}Content-Length: 1048577\r\n", server.authorization()),
        "",
    );
    assert!(
        response.starts_with("HTTP/1.1 413") && response.contains("limit of 1 MiB"),
        "{response}"
    );
}

#[test]
fn too_many_pending_tasks_get_429_until_some_have_started() {
    let server = Server::new("server: {max-pending: 3}");
    server.submit(job("a", "default", 2));
    assert_eq!(server.call("POST", "jobs", job("b", "default", 2)).0, 429);
    assert_eq!(server.call("PATCH", "jobs/a", json!({"tasks": {"main": {"count": 4}}})).0, 400);
    assert_eq!(server.call("POST", "jobs", job("a", "default", 2)).0, 200);
    server.send("PUT", "nodes/n", json!({"resources": {"cpu": 1}}));
    assert_eq!(server.call("POST", "jobs", job("b", "default", 2)).0, 201);
}

#[test]
fn connections_over_the_limit_get_503() {
    let server = Server::new("server: {max-connections: 2}");
    let held = [(); 2].map(|()| {
        let mut stream = TcpStream::connect(&server.address).unwrap();
        stream.write_all(b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n").unwrap();
        stream.read_exact(&mut [0; 12]).map(|()| stream).unwrap()
    });
    let response = server.raw("GET /healthz", "", "");
    assert!(response.starts_with("HTTP/1.1 503") && response.contains("retry-after"), "{response}");
    drop(held);
    until("there is room again", || server.raw("GET /healthz", "", "").starts_with("HTTP/1.1 200"));
}

#[test]
#[ignore = "waits half a minute"]
fn a_peer_that_stops_sending_or_reading_is_dropped() {
    let server = Server::new("nodes: [{name: a}]");
    server.submit(json!({"name": "n".repeat(1000), "tasks": [{"count": 20_000}]}));
    let requests = [
        "GET /healthz HT".to_owned(),
        format!("POST /v1/jobs HTTP/1.1\r\n{}Content-Length: 9\r\n\r\n{{", server.authorization()),
        format!("GET /v1/events?after=0 HTTP/1.1\r\n{}\r\n", server.authorization()),
    ];
    let _held = requests.map(|request| {
        let mut stream = TcpStream::connect(&server.address).unwrap();
        stream.write_all(request.as_bytes()).map(|()| stream).unwrap()
    });
    let has = |count| {
        server
            .raw("GET /metrics", &server.authorization(), "")
            .contains(&format!("heddle_connections {count}\n"))
    };
    until("all are connected", || has(5));
    until("only the scrape is", || has(1));
}

#[test]
fn a_server_that_cannot_start_says_why() {
    for (config, words) in [
        ("server: {node-timout: 1s}", "did you mean `node-timeout`"),
        ("queues: {a: {guarantee: 60%}, b: {guarantee: 60%}}", "more than 100%"),
        ("policies: {sharing: {module: absent.wasm}}", "absent.wasm"),
        ("server: {attestation: {roots: cluster.yaml}}", "cluster.yaml"),
    ] {
        let log = Server::prepare(config).try_start().unwrap_err();
        assert!(log.contains(words), "{log}");
    }
    let (status, output) = Server::prepare("").cli(&["serve", "--listen", "0.0.0.0:0"]);
    assert!(status == 2 && output.contains("--tls-cert"), "{output}");
}
