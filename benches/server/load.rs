//! Nodes that heartbeat, and a framework that submits at a fixed rate and finishes what is placed.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use crate::http::Endpoint;

const TASKS_PER_JOB: u32 = 10;
const TASK_TIME: Duration = Duration::from_secs(10);

/// Connections for submissions, and for finishes.
const SUBMITTERS: u32 = 100;
const FINISHERS: usize = 400;

/// Returns once all have registered. Each has a token and a connection of its own.
pub(crate) async fn join_nodes(admin: &Endpoint, count: usize, running: &mut JoinSet<()>) {
    let (joined, mut all) = mpsc::channel::<()>(1);
    for number in 0..count {
        let (admin, joined) = (admin.clone(), joined.clone());
        running.spawn(async move {
            // Spread over one period, as agents come to be.
            sleep(Duration::from_secs(10).mul_f64(number as f64 / count as f64)).await;
            let role = json!({"role": "node", "node": format!("n{number}")}).to_string();
            let token = admin.connect().await.json("POST", &format!("tokens/n{number}"), role).await;
            let mut own = Endpoint { token: token["token"].as_str().unwrap().into(), ..admin }.connect().await;
            let report = json!({
                "partition": if number % 5 == 0 { "pool" } else { "default" },
                "rack": format!("r{}", number / 40),
                "address": format!("10.0.{}.{}", number / 256, number % 256),
                "resources": {"cpu": 32, "memory": "256Gi"},
                "attributes": {"arch": "x86_64", "kernel": "6.8.0", "ssd": number % 4 != 1, "zone": format!("z{}", number % 3)},
            });
            own.send("PUT", &format!("nodes/n{number}/report"), report.to_string()).await;
            drop(joined);
            loop {
                let answer = own.json("POST", &format!("nodes/n{number}/heartbeat"), "").await;
                sleep(Duration::from_secs_f64(answer["every"].as_f64().unwrap())).await;
            }
        });
    }
    drop(joined);
    all.recv().await;
}

/// For each placement since they were last taken, the time from when its job was due to be sent.
pub(crate) type Latencies = Arc<Mutex<Vec<Duration>>>;

#[derive(Deserialize)]
struct Placed<'a> {
    job: &'a str,
    index: u32,
    run: u64,
}

/// Jobs are due on a schedule that no slow answer shifts, so a stall counts for all whom it delays.
pub(crate) async fn start_framework(
    admin: &Endpoint,
    tasks_a_second: u32,
    running: &mut JoinSet<()>,
) -> Latencies {
    let (start, gap) = (
        Instant::now() + Duration::from_secs(1),
        Duration::from_secs(1) * TASKS_PER_JOB / tasks_a_second,
    );
    for first in 0..SUBMITTERS {
        let mut own = admin.connect().await;
        running.spawn(async move {
            for number in (first..).step_by(SUBMITTERS as usize) {
                sleep_until(start + gap * number).await;
                let require = format!("ssd && zone != z{}", number % 3);
                let task = json!({"count": TASKS_PER_JOB, "resources": {"cpu": 1 + number % 3, "memory": "4Gi"}, "require": require});
                own.send("POST", "jobs", json!({"name": number.to_string(), "queue": format!("q{}", number % 8), "tasks": [task]}).to_string()).await;
            }
        });
    }
    let mut finishers = Vec::new();
    for _ in 0..FINISHERS {
        finishers.push(start_finisher(admin, running).await);
    }
    let (mut stream, latencies) = (admin.connect().await, Latencies::default());
    stream.open("GET", "events", b"").await;
    let own = latencies.clone();
    running.spawn(async move {
        let mut finishers = finishers.iter().cycle();
        loop {
            let (chunk, now) = (stream.chunk().await, Instant::now());
            assert!(!chunk.contains("node-lost"), "{chunk}");
            for line in chunk.lines().filter(|line| line.contains(r#""event":"placed""#)) {
                let Placed { job, index, run } =
                    serde_json::from_str(&line["data: ".len()..]).unwrap();
                own.lock().unwrap().push(now - (start + gap * job.parse().unwrap()));
                finishers
                    .next()
                    .unwrap()
                    .send((
                        now + TASK_TIME,
                        format!("jobs/{job}/tasks/main/{index}/finish?run={run}"),
                    ))
                    .unwrap();
            }
        }
    });
    latencies
}

async fn start_finisher(
    admin: &Endpoint,
    running: &mut JoinSet<()>,
) -> UnboundedSender<(Instant, String)> {
    let (mut own, (sender, mut tasks)) =
        (admin.connect().await, mpsc::unbounded_channel::<(Instant, String)>());
    running.spawn(async move {
        while let Some((due, path)) = tasks.recv().await {
            sleep_until(due).await;
            own.send("POST", &path, "").await;
        }
    });
    sender
}
