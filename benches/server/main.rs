//! The real server under load: placements a second, their latency, and its memory.
//!
//! `HEDDLE_BENCH_RATE` sets the tasks a second that are offered, and `HEDDLE_BENCH_PYTHON` names a
//! sharing policy in Python to compile meanwhile. It reads `/proc`, and so needs Linux.

#[path = "../../tests/support/guests.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod guests;
mod http;
mod load;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::http::Endpoint;
use crate::load::Latencies;

const NODES: usize = 10_000;
const PHASE: Duration = Duration::from_secs(30);

const CLUSTER: &str = "
partitions: {pool: {exclusive: false}}
queues: {q0: {}, q1: {}, q2: {}, q3: {}, q4: {}, q5: {}, q6: {}, q7: {}}
server: {node-partitions: [pool], restart-window: 0s}";

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

impl Server {
    fn start(folder: &Path) -> (Self, Endpoint) {
        fs::write(folder.join("cluster.yaml"), CLUSTER).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_heddle"));
        command.current_dir(folder).env("HEDDLE_CACHE", "").stdout(Stdio::piped());
        command.args([
            "serve",
            "cluster.yaml",
            "--listen",
            "127.0.0.1:0",
            "--format",
            "json",
            "--log-level",
            "warn",
        ]);
        let (mut server, mut line) = (Self(command.spawn().unwrap()), String::new());
        BufReader::new(server.0.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let greeting: Value = serde_json::from_str(&line).unwrap();
        let token = fs::read_to_string(greeting["token-file"].as_str().unwrap()).unwrap();
        (
            server,
            Endpoint {
                address: greeting["url"].as_str().unwrap()["http://".len()..].into(),
                token: token.trim().into(),
            },
        )
    }

    fn peak_mebibytes(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        line.trim().trim_end_matches(" kB").parse::<u64>().unwrap() >> 10
    }

    /// Reports on the placements that are made while `meanwhile` runs.
    async fn measure(
        &self,
        name: &str,
        latencies: &Latencies,
        meanwhile: impl Future<Output = ()>,
    ) {
        latencies.lock().unwrap().clear();
        let began = Instant::now();
        meanwhile.await;
        let (mut all, seconds) =
            (std::mem::take(&mut *latencies.lock().unwrap()), began.elapsed().as_secs_f64());
        all.sort_unstable();
        let [p50, p99, worst] = [500, 990, 1000].map(|share| all[(all.len() - 1) * share / 1000]);
        let (rate, peak) = (all.len() as f64 / seconds, self.peak_mebibytes());
        println!(
            "{name}, {seconds:.0}s: {rate:.0} placements a second, p50 {p50:.1?}, p99 {p99:.1?}, worst {worst:.1?}; peak {peak} MiB"
        );
    }
}

async fn load_policy(admin: &Endpoint, component: Vec<u8>, fuel: &str) {
    let mut own = admin.connect().await;
    let digest = own.json("POST", "components", component).await["digest"].take();
    own.send(
        "PUT",
        "policies/sharing",
        json!({"module": digest, "config": {}, "budget": {"fuel": fuel}}).to_string(),
    )
    .await;
}

async fn run(server: &Server, admin: &Endpoint, running: &mut JoinSet<()>) {
    let rate = env::var("HEDDLE_BENCH_RATE").map_or(5500, |it| it.parse().unwrap());
    load::join_nodes(admin, NODES, running).await;
    let latencies = load::start_framework(admin, rate, running).await;
    // Until tasks finish as fast as they come.
    sleep(PHASE / 2).await;
    println!(
        "{NODES} nodes, {rate} tasks a second offered (targets: 5000 placements a second, under 1024 MiB)"
    );
    server.measure("steady", &latencies, sleep(PHASE)).await;
    match env::var_os("HEDDLE_BENCH_PYTHON") {
        Some(path) => {
            server
                .measure(
                    "loading Python",
                    &latencies,
                    load_policy(admin, fs::read(path).unwrap(), "1G"),
                )
                .await
        }
        None => println!("loading Python is left out: it needs HEDDLE_BENCH_PYTHON"),
    }
    load_policy(admin, guests::live_component("loop"), "1T").await;
    admin.connect().await.send("PUT", "nodes/trigger", r#"{"resources": {"fourth": 1}}"#).await;
    sleep(Duration::from_secs(3)).await;
    let calls =
        async || admin.connect().await.json("GET", "policies/sharing", "").await["calls"].take();
    let before = calls().await;
    server.measure("a policy looping", &latencies, sleep(PHASE)).await;
    assert_eq!(calls().await, before, "the policy has not looped throughout");
}

fn main() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let maximum = getrlimit(Resource::Nofile).maximum;
        setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    }
    // Not the system's temporary folder, which may be in memory.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (server, admin) = Server::start(folder.path());
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let mut running = JoinSet::new();
        run(&server, &admin, &mut running).await;
        assert!(running.try_join_next().is_none(), "part of the load has failed");
    });
}
