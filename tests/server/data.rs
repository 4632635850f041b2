//! The operator's data, from the files and from the API.

use serde_json::json;

use crate::rules::{await_plan, lab};
use crate::server::{Server, outcome, request};
use crate::{column, job};

fn with_data(data: &str) -> String {
    format!("data: {{{data}}}{}", lab("when: 'price < 100'"))
}

fn listed(server: &Server) -> String {
    let data = server.get("data")["items"].take();
    format!("{}: {}", column(&data, "key"), column(&data, "value"))
}

#[test]
fn lending_follows_the_data_with_no_reload() {
    let mut server = Server::new(&with_data("price: 140"));
    await_plan(&server, "sharing");
    assert_eq!(server.submit(job("guest", "default", 1))["pending"], 1);
    assert_eq!(server.cli(&["data", "set", "price=80"]), (0, "Changed price.\n".into()));
    server.await_tasks("guest", "running");
    server.start();
    await_plan(&server, "sharing");
    assert_eq!(server.events_of("evicting"), json!([]));
    assert_eq!(server.cli(&["data", "set", "price=120"]).0, 0);
    server.await_tasks("guest", "evicting");
    assert_eq!(column(&server.events_of("data-set"), "reason"), "price=140 price=80 price=120");
    assert!(column(&server.get("audit")["items"], "detail").ends_with("price=80 price=120"));
}

#[test]
fn the_status_warns_of_data_that_a_grant_cannot_test() {
    let server = Server::new(&with_data("prize: 80"));
    await_plan(&server, "sharing");
    let status = || server.cli(&["policy", "status"]).1;
    assert!(status().contains("the data has no `price`; did you mean `prize`?"), "{}", status());
    server.send("PATCH", "data", json!({"price": "12,5"}));
    assert!(status().contains("`price` is `12,5`, and not a number"), "{}", status());
    server.send("PATCH", "data", json!({"price": 12.5}));
    assert!(!status().contains("`price`"), "{}", status());
}

#[test]
fn for_each_key_the_later_change_wins() {
    let mut server = Server::new(&with_data("a: 1, b: 1, c: 1, d: 1"));
    server.send("PATCH", "data", json!({"a": "api", "b": "api", "c": null, "e": 5}));
    server.write("cluster.yaml", with_data("a: 1, b: 2, c: 1"));
    server.send("POST", "reload", "");
    assert_eq!(listed(&server), "a b e: api 2 5");
    server.kill();
    server.write("cluster.yaml", with_data("a: 1, b: 2, c: 3"));
    server.start();
    assert_eq!(listed(&server), "a b c e: api 2 3 5");
    assert_eq!(server.cli(&["data", "unset", "a", "e"]).0, 0);
    assert_eq!(listed(&server), "b c: 2 3");
}

#[test]
fn a_refused_change_sets_no_key() {
    let server = Server::new(&with_data("price: 140"));
    await_plan(&server, "sharing");
    server.submit(job("guest", "default", 1));
    let mut too_many = json!({"price": 1});
    for number in 0..1024 {
        too_many[format!("z{number}")] = json!(1);
    }
    for (body, words) in [
        (json!({"price": 1, "z": "x".repeat(5000)}), "limit"),
        (too_many, "limit of 1024 keys"),
        (json!({"price": 1, "z": [1]}), "body"),
    ] {
        let (status, error) = server.call("PATCH", "data", body);
        assert!(status == 400 && error["message"].as_str().unwrap().contains(words), "{error}");
    }
    assert_eq!([listed(&server), server.tasks("guest", "state")], ["price: 140", "pending"]);
}

#[test]
fn a_feed_has_only_its_own_keys() {
    let server = Server::new(&with_data("price: 140, secret: 1"));
    let create =
        ["token", "create", "grid", "--role", "feed", "--key", "price", "--key", "power.*"];
    let feed = server.client(&server.cli(&create).1);
    let set = |body| outcome(request(&feed, "PATCH", "data").json(body)).0;
    assert_eq!(set(json!({"price": 80, "power.source": "wind"})), 200);
    assert_eq!(set(json!({"price": 1, "prices": 1})), 403);
    assert_eq!(set(json!({"secret": null})), 403);
    let own = request(&feed, "GET", "data").send().unwrap()["items"].take();
    assert_eq!([column(&own, "value"), column(&own, "by")], ["wind 80", "grid grid"]);
}
