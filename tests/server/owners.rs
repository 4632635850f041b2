//! What a partition's owner sees of its partition, and what it does not see of its neighbours.

use heddle_client::Client;
use serde_json::{Value, json};

use crate::server::{Server, outcome, request};
use crate::{column, until};

/// Each name with `secret` in it is a neighbour's.
const NEIGHBOURS: &str = "
partitions: {pool: {exclusive: false}, far: {exclusive: false}}
nodes:
  - {name: own-node, partition: pool, resources: {cpu: 3}}
  - {name: secret-node, partition: far, resources: {cpu: 2}, attributes: {far: true}}
queues: {own: {}, secret1: {}, secret2: {}}
scheduler: {replan: 10ms}
policies:
  sharing: {module: 'builtin:tenants', config: {loans: [{from: '*', grace: 1h}]}}";

fn submit(server: &Server, name: &str, queue: &str, home: &str, require: &str) {
    let task =
        json!({"name": name, "partition": home, "resources": {"cpu": 1}, "require": require});
    server.submit(json!({"name": name, "queue": queue, "user": name, "tasks": [task]}));
}

/// Two guests and the owner's own task fill `pool`, and both sorts of work also run in `far`.
pub(crate) fn neighbours() -> (Server, Client) {
    let server = Server::new(NEIGHBOURS);
    for (name, queue, home, require) in [
        ("secret-a", "secret1", "default", "!far"),
        ("secret-b", "secret2", "default", "!far"),
        ("secret-c", "secret2", "default", "far"),
        ("own-a", "own", "pool", "!far"),
        ("own-b", "own", "pool", "far"),
    ] {
        submit(&server, name, queue, home, require);
        server.await_tasks(name, "running");
    }
    let owner = server.client(&server.token("olga", json!({"role": "owner", "partition": "pool"})));
    (server, owner)
}

fn events(owner: &Client, query: &str) -> Value {
    let stream = request(owner, "GET", &format!("events?after=0&follow=false{query}")).events();
    stream.unwrap().filter_map(|item| item.unwrap().1).collect()
}

#[test]
fn an_owner_sees_its_partitions_use_and_loans() {
    let (_server, owner) = neighbours();
    let partitions = request(&owner, "GET", "partitions").send().unwrap()["items"].take();
    assert_eq!(column(&partitions, "name"), "pool");
    assert_eq!([&partitions[0]["used"]["cpu"], &partitions[0]["lent"]["cpu"]], ["1", "2"]);
    assert_eq!(
        request(&owner, "GET", "loans").send().unwrap()["items"],
        json!([
            {"lender": "far", "borrower": "pool", "queue": "own", "tasks": 1, "resources": {"cpu": "1"}},
            {"lender": "pool", "borrower": "default", "queue": "", "tasks": 2, "resources": {"cpu": "2"}},
        ])
    );
}

#[test]
fn an_owner_follows_its_partitions_events_without_its_neighbours_names() {
    let (server, owner) = neighbours();
    submit(&server, "own-c", "own", "pool", "!far");
    submit(&server, "secret-d", "secret1", "far", "far");
    submit(&server, "secret-e", "secret1", "far", "far");
    server.await_tasks("own-b", "evicting");
    server.send("POST", "nodes/own-node/drain", "");
    server.send("POST", "nodes/secret-node/drain", "");

    let seen = events(&owner, "");
    assert!(!seen.to_string().contains("secret"), "{seen}");
    let has = |event: &str, key: &str, value: &str| {
        seen.as_array().unwrap().iter().any(|it| it["event"] == event && it[key] == value)
    };
    assert!(has("placed", "home", "default") && has("evicting", "home", "default"), "{seen}");
    assert!(has("submitted", "job", "own-c") && has("evicting", "job", "own-b"), "{seen}");
    assert!(has("node-draining", "node", "own-node"), "{seen}");
    assert_eq!(events(&owner, "&job=secret-a"), json!([]));
}

#[test]
fn an_owners_policy_its_calls_and_its_errors_name_no_neighbours_queue() {
    let (server, owner) = neighbours();
    let load = |rule: Value| {
        let body = json!({"module": "builtin:tenants", "config": {"loans": [rule]}});
        outcome(request(&owner, "PUT", "policies/partition:pool").json(body))
    };
    let (status, error) = load(json!({"from": "pool", "queues": ["secret"]}));
    assert_eq!(status, 400);
    assert!(error["message"].as_str().unwrap().ends_with("there is no queue `secret`"), "{error}");

    assert_eq!(load(json!({"from": "pool", "keep": {"cpu": 0}})).0, 200);
    until("it has planned", || server.get("policies/partition:pool")["calls"] != 0);
    let calls = request(&owner, "GET", "policies/partition:pool/calls").bytes().unwrap();
    let calls = String::from_utf8(calls).unwrap();
    assert!(calls.contains("pool") && !calls.contains("secret"), "{calls}");
    assert_eq!(column(&events(&owner, ""), "policy").matches("partition:pool").count(), 1);
}
