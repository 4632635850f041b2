//! Whether memory stays flat while every job and every filter brings names that were never seen.

use serde_json::json;
use tokio::task::JoinSet;

use crate::http::Endpoint;
use crate::process::Server;

const JOBS: usize = 1_000_000;
const JOBS_PER_READ: usize = 10;
const ROUNDS: usize = 10;
const CLIENTS: usize = 50;

pub(crate) const CLUSTER: &str = "
nodes: [{name: n, count: 1000, resources: {cpu: 32}}]
queues: {default: {order: fair, user-limit: 50%}}
server: {}";

pub(crate) async fn run(server: &Server, admin: &Endpoint, _: &mut JoinSet<()>) {
    let per_round = JOBS / ROUNDS;
    for round in 0..ROUNDS {
        let mut clients = JoinSet::new();
        for client in 0..CLIENTS {
            let numbers = (round * per_round + client..(round + 1) * per_round).step_by(CLIENTS);
            clients.spawn(work(admin.clone(), numbers));
        }
        clients.join_all().await;
        let (jobs, memory) = ((round + 1) * per_round, server.resident_mebibytes());
        println!("after {jobs} jobs and {} filtered reads: {memory} MiB", jobs / JOBS_PER_READ);
    }
}

async fn work(admin: Endpoint, numbers: impl Iterator<Item = usize>) {
    let mut own = admin.connect().await;
    for (number, turn) in numbers.zip(0_usize..) {
        // Every other job waits for a resource that no node has, and is cancelled.
        let resource =
            if turn.is_multiple_of(2) { "cpu".into() } else { format!("resource{number}") };
        let task = json!({
            "name": format!("task{number}"),
            "tags": [format!("tag{number}")],
            "resources": {resource: 1},
            "require": format!("!has(key{number}) && (count(tag{number}, scope{number}) == 0 || has(node))"),
        });
        let job = json!({"name": format!("job{number}"), "user": format!("user{number}"), "tasks": [task]});
        if own.json("POST", "jobs", job.to_string()).await["running"] == 1 {
            own.send("POST", &format!("jobs/job{number}/tasks/task{number}/0/finish"), "").await;
        } else {
            own.send("DELETE", &format!("jobs/job{number}"), "").await;
        }
        if turn.is_multiple_of(JOBS_PER_READ) {
            own.send("GET", &format!("nodes?limit=1&where=count(a{number},k{number})==0"), "")
                .await;
        }
    }
}
