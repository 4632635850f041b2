//! Tokens that expire and are rotated.

use serde_json::{Value, json};

use crate::server::{Server, outcome, request};
use crate::until;

fn secret(server: &Server, arguments: &[&str]) -> String {
    let (status, output) = server.cli(&[&["token"], arguments].concat());
    assert_eq!(status, 0, "{output}");
    output.trim().into()
}

fn ask_with(server: &Server, secret: &str) -> (u16, Value) {
    outcome(request(&server.client(secret), "GET", "queues"))
}

#[test]
fn an_expired_token_is_told_so_and_its_stream_ends() {
    let server = Server::new("");
    let brief = secret(&server, &["create", "brief", "--role", "viewer", "--expires", "2s"]);
    let stream = server.client(&brief).request("GET", &["events"]).events();
    until("it has expired", || ask_with(&server, &brief).0 == 401);
    let message = ask_with(&server, &brief).1["message"].to_string();
    assert!(message.contains("`brief` has expired at 20"), "{message}");

    server.send("PUT", "nodes/later", json!({}));
    // On a slow machine the token may have expired before the stream was opened.
    let events = stream.into_iter().flatten().filter_map(|item| item.unwrap().1);
    assert_eq!(events.count(), 0);
}

#[test]
fn a_rotation_and_its_overlap_outlast_a_restart() {
    let mut server = Server::new("");
    let first = secret(&server, &["create", "ada", "--role", "viewer", "--expires", "90d"]);
    let second = secret(&server, &["rotate", "ada", "--overlap", "1h"]);
    server.start();
    assert_eq!([&first, &second].map(|it| ask_with(&server, it).0), [200, 200]);
    let token = &server.get("tokens")["items"][0];
    let after_creation =
        |key: &str| (token[key].as_f64().unwrap() - token["created"].as_f64().unwrap()).round();
    assert_eq!(
        [after_creation("expires"), after_creation("former-until")],
        [90.0 * 86400.0, 3600.0]
    );

    let third = secret(&server, &["rotate", "ada", "--expires", "never"]);
    assert_eq!([&first, &second, &third].map(|it| ask_with(&server, it).0), [401, 401, 200]);
    assert!(server.get("tokens")["items"][0]["expires"].is_null());
    assert_eq!(server.cli(&["audit"]).1.matches("token-rotated").count(), 2);
    assert_eq!(outcome(request(&server.client(&third), "POST", "tokens/ada/rotate")).0, 403);
}

#[test]
fn rotating_the_admins_token_rewrites_its_file() {
    let server = Server::new("");
    let old = server.read("data/admin.token");
    let new = secret(&server, &["rotate", "admin"]);
    assert_eq!(server.read("data/admin.token").trim(), new);
    assert_eq!([&old, &new].map(|it| ask_with(&server, it).0), [401, 200]);
}

#[test]
fn an_empty_token_file_is_named() {
    let server = Server::new("");
    server.write("bob.token", "\n");
    let (status, output) = server.cli(&["queues", "--token-file", "bob.token"]);
    assert!(status == 2 && output.contains("bob.token is empty"), "{output}");
}

#[test]
fn a_slip_in_a_tokens_flags_is_named() {
    let server = Server::new("");
    for (arguments, words) in [
        (&["create", "a", "--role", "viewer", "--expires", "soon"][..], "`expires`"),
        (&["create", "a", "--role", "viewer", "--expires", "0s"], "`expires` is 0"),
        (
            &["create", "a", "--role", "viewer", "--queue", "q"],
            "--queue is only for the role `submitter`",
        ),
        (&["rotate", "admin", "--overlap", "1"], "`overlap`"),
        (&["rotate", "absent"], "there is no token `absent`"),
    ] {
        let (status, output) = server.cli(&[&["token"], arguments].concat());
        assert!(status == 2 && output.contains(words), "{output}");
    }
}
