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

fn submitter(server: &Server) -> String {
    server.token("ada", json!({"role": "submitter", "user": "ada", "queues": ["*"]}))
}

fn node_can_report(server: &Server, token: &str, body: serde_json::Value) -> bool {
    server.client(token).request("PUT", &["nodes", "n", "report"]).json(body).send().is_ok()
}

#[test]
fn a_submitter_cannot_take_all_connections() {
    let server = Server::new("server: {max-connections: 32}");
    let (ada, node) = (submitter(&server), server.token("n", json!({"role": "node", "node": "n"})));
    let held = Vec::from_iter((0..40).map(|_| hold(&server, &ada)));
    assert_eq!(held.iter().filter(|(status, _)| status == "200").count(), 28);
    until("the node is heard", || node_can_report(&server, &node, json!({})));

    drop(held);
    until("the submitter has room again", || hold(&server, &ada).0 == "200");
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
        server.client(&submitter(&server)),
        server.token("n", json!({"role": "node", "node": "n"})),
    );
    let submit = |number: usize| {
        let job = json!({"name": format!("j{number}"), "tasks": [{"resources": {format!("made-up-{number}"): 1}}]});
        outcome(request(&ada, "POST", "jobs").json(job)).0
    };
    let accepted = (0..300).take_while(|number| submit(*number) == 201).count();
    assert!((100..300).contains(&accepted), "{accepted}");
    assert!(node_can_report(&server, &node, json!({"resources": {"fpga": 1, "ssd": "30Ti"}})));

    for number in 0..accepted {
        server.send("DELETE", &format!("jobs/j{number}"), "");
    }
    until("the names have gone with their jobs", || submit(accepted) == 201);
}
