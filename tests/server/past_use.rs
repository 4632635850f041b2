//! `scheduler.half-life` over restarts and reloads.

use serde_json::{Value, json};

use crate::server::Server;
use crate::until;

const QUEUES: &str = "
nodes: [{name: n, resources: {cpu: 2}}]
queues: {heavy: {}, light: {}, default: {}}
";

fn with_half_life() -> String {
    format!("{QUEUES}scheduler: {{half-life: 24h}}")
}

fn job(name: &str, queue: &str, cpu: u32) -> Value {
    json!({"name": name, "queue": queue, "tasks": [{"resources": {"cpu": cpu}}]})
}

fn finish(server: &Server, job: &str) {
    server.send("POST", &format!("jobs/{job}/tasks/main/0/finish"), "");
}

/// `heavy` runs for longer than `light`, and was served longer ago. Then each has a job that waits for
/// `blocker`, and that of `heavy` is the older. So only past use speaks for `light`.
fn contended(config: &str) -> Server {
    let server = Server::new(config);
    for queue in ["heavy", "light"] {
        server.submit(job(&format!("{queue}-1"), queue, 1));
        server.await_tasks(&format!("{queue}-1"), "running");
    }
    finish(&server, "light-1");
    finish(&server, "heavy-1");
    for (name, queue) in [("blocker", "default"), ("heavy-2", "heavy"), ("light-2", "light")] {
        server.submit(job(name, queue, 2));
    }
    server
}

fn next_to_run(server: &Server) -> &'static str {
    finish(server, "blocker");
    let mut jobs = ["heavy-2", "light-2"].into_iter();
    jobs.find(|job| server.tasks(job, "state") == "running").unwrap()
}

fn stored_use(server: &Server) -> String {
    let database = rusqlite::Connection::open(server.path("data/heddle.db")).unwrap();
    let sql = "SELECT body FROM records WHERE kind = 'past-use'";
    database.query_row(sql, [], |row| row.get(0)).unwrap_or_default()
}

#[test]
fn without_a_half_life_the_past_is_neither_kept_nor_counted() {
    let mut server = contended(QUEUES);
    server.start();
    assert_eq!((next_to_run(&server), &*stored_use(&server)), ("heavy-2", ""));
}

#[test]
fn it_outlives_a_kill() {
    let mut server = contended(&with_half_life());
    until("the last use is stored", || stored_use(&server).contains(r#""queue":"default""#));
    server.start();
    assert_eq!(next_to_run(&server), "light-2");
}

#[test]
fn it_outlives_a_reload_of_the_queues() {
    let server = contended(&with_half_life());
    server.write("cluster.yaml", with_half_life().replace("default: {}", "default: {}, more: {}"));
    assert_eq!(server.cli(&["reload"]).0, 0);
    assert_eq!(next_to_run(&server), "light-2");
}
