//! Nothing that a submitter holds keeps a node out.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::server::{Server, outcome, request};
use crate::until;

/// Returns the status, and the connection, which is still open unless the server has closed it.
fn hold(server: &Server, token: &str) -> (String, TcpStream) {
    let mut stream = TcpStream::connect(&server.address).unwrap();
    write!(stream, "GET /v1/jobs HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n\r\n")
        .unwrap();
    let mut head = [0; 12];
    stream.read_exact(&mut head).unwrap();
    (String::from_utf8_lossy(&head[9..]).into_owned(), stream)
}

fn submitter(server: &Server, user: &str) -> String {
    server.token(user, json!({"role": "submitter", "user": user, "queues": ["*"]}))
}

fn node_can_report(server: &Server, token: &str, body: serde_json::Value) -> bool {
    server.client(token).request("PUT", &["nodes", "n", "report"]).json(body).send().is_ok()
}

#[test]
fn one_submitter_leaves_connections_for_others_and_all_leave_some_for_nodes() {
    let server = Server::new("server: {max-connections: 32}");
    let [ada, bob, eve] = ["ada", "bob", "eve"].map(|user| submitter(&server, user));
    let node = server.token("n", json!({"role": "node", "node": "n"}));
    let own = server.client(&ada);
    request(&own, "POST", "jobs").json(crate::job("j", "default", 1)).send().unwrap();
    let [first, second] = [(); 2].map(|()| {
        request(&own, "POST", "jobs/j/tokens").send().unwrap()["token"].as_str().unwrap().to_owned()
    });
    let tokens = [ada, first, second, bob, eve];
    let held = tokens.each_ref().map(|token| Vec::from_iter((0..12).map(|_| hold(&server, token))));
    let served =
        held.each_ref().map(|own| own.iter().filter(|(status, _)| status != "503").count());
    // The connection of `own` is one of ada's ten.
    assert_eq!(served, [9, 10, 0, 8, 0]);
    until("the node is heard", || node_can_report(&server, &node, json!({})));

    drop(held);
    until("there is room again", || hold(&server, &tokens[0]).0 == "200");
}

#[test]
fn a_trial_that_never_ends_keeps_no_node_from_attesting() {
    const NODES: &str = "nodes: [{name: a, resources: {a: 1, b: 1, c: 1, d: 1}}]\n";
    let server = Server::new(NODES);
    server.write("loop.wasm", crate::guests::live_component("loop"));
    server.write(
        "cluster.yaml",
        format!("{NODES}policies: {{sharing: {{module: loop.wasm, budget: {{fuel: 1T}}}}}}"),
    );
    let mut reload = server.spawn("reload.log", &["reload", "--dry-run"]);
    for _ in 0..30 {
        assert_eq!(server.call("POST", "nodes/a/challenge", "").1["code"], "not-enrolled");
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    assert!(reload.0.try_wait().unwrap().is_none(), "{}", server.read("reload.log"));
}

#[test]
fn connections_that_show_no_token_give_way() {
    let server = Server::new("server: {max-connections: 8}");
    let node = server.token("n", json!({"role": "node", "node": "n"}));
    // Their requests keep the server from closing them as idle.
    let mut held = Vec::from_iter((0..8).map(|_| TcpStream::connect(&server.address).unwrap()));
    until("the node is heard", || {
        for stream in &mut held {
            _ = stream.write_all(b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n");
        }
        node_can_report(&server, &node, json!({}))
    });
}

#[test]
fn made_up_resources_keep_no_node_from_reporting_a_new_one() {
    let server = Server::new("");
    let (ada, node) = (
        server.client(&submitter(&server, "ada")),
        server.token("n", json!({"role": "node", "node": "n"})),
    );
    let submit = |number: usize| {
        let job = json!({"name": format!("j{number}"), "tasks": [{"resources": {format!("made-up-{number}"): 1}}]});
        outcome(request(&ada, "POST", "jobs").json(job)).0
    };
    assert!((0..300).all(|number| submit(number) == 201));
    assert!(node_can_report(&server, &node, json!({"resources": {"fpga": 1, "made-up-299": 1}})));
    server.await_tasks("j299", "running");
}

#[test]
fn patterns_count_for_the_memory_that_they_take() {
    let server = Server::new("");
    let submit = |name: usize, groups: usize| {
        let group = |number| json!({"name": format!("t{number}"), "require": format!("node =~ '(?i)[a-zé]{number}'")});
        server.call(
            "POST",
            "jobs",
            json!({"name": name.to_string(), "tasks": Vec::from_iter((0..groups).map(group))}),
        )
    };
    let (status, refusal) = submit(0, 129);
    assert!(status == 400 && refusal.to_string().contains("limit of 128 MiB"), "{refusal}");
    assert_eq!([1, 2, 3, 4].map(|name| submit(name, 128).0), [201, 201, 201, 429]);
}
