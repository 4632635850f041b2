//! Nodes that heartbeat, and a framework that submits at a fixed rate and finishes what is placed.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use crate::http::Endpoint;
use crate::process::Server;

pub(crate) const NODES: usize = 10_000;
pub(crate) const PHASE: Duration = Duration::from_secs(30);

pub(crate) const CLUSTER: &str = "
partitions: {pool: {exclusive: false}}
queues: {q0: {}, q1: {}, q2: {}, q3: {}, q4: {}, q5: {}, q6: {}, q7: {}, hard: {}}
server: {node-partitions: [pool], restart-window: 0s}";

const TASKS_PER_JOB: u32 = 10;
const TASK_TIME: Duration = Duration::from_secs(10);

/// Connections for submissions, and for finishes.
const SUBMITTERS: u32 = 100;
const FINISHERS: usize = 400;

/// The name and the report of the node with a number.
type Describe = fn(usize) -> (String, Value);

/// Returns once tasks finish as fast as they come.
pub(crate) async fn start(
    admin: &Endpoint,
    node: Describe,
    running: &mut JoinSet<()>,
) -> Latencies {
    let rate = std::env::var("HEDDLE_BENCH_RATE").map_or(5500, |it| it.parse().unwrap());
    join_nodes(admin, node, running).await;
    let latencies = start_framework(&admin.submitter("framework").await, rate, running).await;
    sleep(PHASE / 2).await;
    println!(
        "{NODES} nodes, {rate} tasks a second offered (targets: 5000 placements a second, under 1024 MiB)"
    );
    latencies
}

/// Returns once all have registered. Each has a token and a connection of its own.
async fn join_nodes(admin: &Endpoint, describe: Describe, running: &mut JoinSet<()>) {
    let (joined, mut all) = mpsc::channel::<()>(1);
    for number in 0..NODES {
        let (admin, joined) = (admin.clone(), joined.clone());
        running.spawn(async move {
            // Spread over one period, as agents come to be.
            sleep(Duration::from_secs(10).mul_f64(number as f64 / NODES as f64)).await;
            let (name, report) = describe(number);
            let role = json!({"role": "node", "node": name}).to_string();
            let token = admin.connect().await.json("POST", &format!("tokens/{name}"), role).await;
            let mut own = Endpoint { token: token["token"].as_str().unwrap().into(), ..admin }
                .connect()
                .await;
            own.send("PUT", &format!("nodes/{name}/report"), report.to_string()).await;
            drop(joined);
            loop {
                let answer = own.json("POST", &format!("nodes/{name}/heartbeat"), "").await;
                sleep(Duration::from_secs_f64(answer["every"].as_f64().unwrap())).await;
            }
        });
    }
    drop(joined);
    all.recv().await;
}

/// For each placement since they were last taken, the time from when its job was due to be sent.
#[derive(Clone, Default)]
pub(crate) struct Latencies(Arc<Mutex<Vec<Duration>>>);

/// The placements of some stretch of time.
#[derive(Default)]
pub(crate) struct Sample {
    /// Sorted.
    latencies: Vec<Duration>,
    time: Duration,
}

impl Latencies {
    /// Of the placements that are made while `meanwhile` runs.
    pub(crate) async fn measure(&self, meanwhile: impl Future<Output = ()>) -> Sample {
        self.0.lock().unwrap().clear();
        let began = Instant::now();
        meanwhile.await;
        let mut latencies = std::mem::take(&mut *self.0.lock().unwrap());
        latencies.sort_unstable();
        Sample { latencies, time: began.elapsed() }
    }
}

impl Sample {
    pub(crate) fn add(&mut self, other: Self) {
        self.time += other.time;
        self.latencies.extend(other.latencies);
        self.latencies.sort();
    }

    pub(crate) fn percentile(&self, percent: usize) -> Duration {
        self.latencies[(self.latencies.len() - 1) * percent / 100]
    }

    pub(crate) fn print(&self, name: &str, server: &Server) {
        let [p50, p99, worst] = [50, 99, 100].map(|percent| self.percentile(percent));
        let (seconds, peak) = (self.time.as_secs_f64(), server.peak_mebibytes());
        let rate = self.latencies.len() as f64 / seconds;
        println!(
            "{name}, {seconds:.0}s: {rate:.0} placements a second, p50 {p50:.1?}, p99 {p99:.1?}, worst {worst:.1?}; peak {peak} MiB"
        );
    }
}

#[derive(Deserialize)]
struct Placed<'a> {
    job: &'a str,
    index: u32,
    run: u64,
}

/// Jobs are due on a schedule that no slow answer shifts, so a stall counts for all whom it delays.
async fn start_framework(
    framework: &Endpoint,
    tasks_a_second: u32,
    running: &mut JoinSet<()>,
) -> Latencies {
    let (start, gap) = (
        Instant::now() + Duration::from_secs(1),
        Duration::from_secs(1) * TASKS_PER_JOB / tasks_a_second,
    );
    for first in 0..SUBMITTERS {
        let mut own = framework.connect().await;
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
        finishers.push(start_finisher(framework, running).await);
    }
    let (mut stream, latencies) = (framework.connect().await, Latencies::default());
    stream.open("GET", "events", b"").await;
    let own = latencies.clone();
    running.spawn(async move {
        let mut finishers = finishers.iter().cycle();
        loop {
            let (chunk, now) = (stream.chunk().await, Instant::now());
            for line in chunk.lines().filter(|line| line.contains(r#""event":"placed""#)) {
                let Placed { job, index, run } =
                    serde_json::from_str(&line["data: ".len()..]).unwrap();
                own.0.lock().unwrap().push(now - (start + gap * job.parse().unwrap()));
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
