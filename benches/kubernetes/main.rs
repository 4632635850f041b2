//! Heddle beside kube-scheduler: pods a second, CPU time for each pod, and memory.
//!
//! Both take turns on one control plane, with the same limit on their requests. A round ends when
//! every pod has its node and its Event. With the argument `start` it measures [starts](start) instead.
//! It needs Linux, and etcd and Kubernetes on the `PATH`.

#[path = "../../tests/support/kubernetes.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod kubernetes;
#[path = "../support/spread.rs"]
mod spread;
mod start;

use std::fs;
use std::time::{Duration, Instant};

use futures_util::{AsyncBufReadExt, StreamExt};
use serde_json::{Value, json};

use crate::kubernetes::{ControlPlane, Process, until};
use crate::spread::Spread;

const NODES: usize = 5000;
const PODS: usize = 2000;
const ROUNDS: usize = 3;
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

#[derive(Clone, Copy)]
struct Figures {
    pods_per_second: f64,
    cpu_millis_per_pod: f64,
    peak_mebibytes: f64,
}

fn node(at: usize) -> (String, Value) {
    let labels = json!({"kubernetes.io/hostname": format!("n{at}"), "topology.kubernetes.io/zone": format!("z{}", at % 10)});
    let status = json!({"capacity": {"cpu": "32", "memory": "128Gi", "pods": "110"}});
    (
        "/api/v1/nodes".into(),
        json!({"metadata": {"name": format!("n{at}"), "labels": labels}, "status": status}),
    )
}

/// With affinity it needs one of half the zones, and a node apart from the other 99 of its group.
fn pod(at: usize, scheduler: &str, has_affinity: bool) -> Value {
    let labels = json!({"app": format!("g{}", at / 100)});
    let zones = json!({"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["z0", "z1", "z2", "z3", "z4"]});
    let affinity = json!({
        "nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [zones]}]}},
        "podAntiAffinity": {REQUIRED: [{"labelSelector": {"matchLabels": labels}, "topologyKey": "kubernetes.io/hostname"}]},
    });
    let container = json!({"name": "c", "image": "x", "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}}});
    let spec = json!({"schedulerName": scheduler, "containers": [container], "affinity": has_affinity.then_some(affinity)});
    json!({"metadata": {"name": format!("p{at}"), "labels": labels}, "spec": spec})
}

/// Of all its threads, ended ones too. Linux counts it in hundredths of a second.
fn cpu_time(process: &Process) -> Duration {
    let stat = fs::read_to_string(format!("/proc/{}/stat", process.0.id())).unwrap();
    let ticks = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
    Duration::from_millis(ticks.map(|it| it.parse::<u64>().unwrap() * 10).sum())
}

fn peak_mebibytes(process: &Process) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", process.0.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim().trim_end_matches(" kB").parse::<f64>().unwrap() / 1024.0
}

/// The pods wait in advance. The clock starts at the first binding, which leaves out a scheduler's
/// start. The CPU time includes that, and so all of Heddle's deciding, which it does at once.
fn round(plane: &ControlPlane, namespace: &str, scheduler: &str, has_affinity: bool) -> Figures {
    let path = format!("/api/v1/namespaces/{namespace}");
    plane.send("POST", "/api/v1/namespaces", &json!({"metadata": {"name": namespace}}));
    plane
        .create_all((0..PODS).map(|at| (format!("{path}/pods"), pod(at, scheduler, has_affinity))));
    let watch = |what: &str| {
        plane
            .runtime
            .block_on(plane.admin.lines(&format!("{path}/{what}&watch=true&resourceVersion=0")))
    };
    let (mut bindings, events) = (
        watch("pods?fieldSelector=spec.nodeName!=").lines(),
        watch("events?fieldSelector=reason=Scheduled").lines(),
    );
    let process = match scheduler {
        "heddle" => plane.launch("heddle", &["--qps=5000", "--lease-duration=5s"]),
        _ => plane.stock_scheduler(json!({})),
    };
    let elapsed = plane.runtime.block_on(async {
        bindings.next().await;
        let began = Instant::now();
        drop(bindings);
        let all = tokio::time::timeout(Duration::from_secs(600), events.take(PODS).count());
        assert_eq!(all.await, Ok(PODS), "{scheduler} has not recorded every binding");
        began.elapsed()
    });
    let figures = Figures {
        pods_per_second: PODS as f64 / elapsed.as_secs_f64(),
        cpu_millis_per_pod: cpu_time(&process).as_secs_f64() * 1000.0 / PODS as f64,
        peak_mebibytes: peak_mebibytes(&process),
    };
    drop(process);
    assert_eq!(plane.get(&format!("{path}/pods?fieldSelector=spec.nodeName="))["items"], json!([]));
    until("the pods are deleted", || {
        plane.call("DELETE", &format!("{path}/pods?gracePeriodSeconds=0"), &Value::Null).0 == 200
    });
    figures
}

/// Prints the median and the range of each, and the ratio of the medians.
fn report(name: &str, target: &str, rounds: &[[Figures; 2]], figure: fn(&Figures) -> f64) {
    let [stock, heddle] = [0, 1].map(|side| Spread::of(rounds.iter().map(|it| figure(&it[side]))));
    let ratio = heddle.median / stock.median;
    println!(
        "  {name}: kube-scheduler {stock:.2}, Heddle {heddle:.2}; ratio {ratio:.3} (target: {target})"
    );
}

fn main() {
    let plane = ControlPlane::start();
    plane.write("cluster.yaml", "kubernetes:");
    plane.create_all((0..NODES).map(node));
    if std::env::args().any(|argument| argument == "start") {
        return start::run(&plane);
    }
    for (name, has_affinity, target) in
        [("plain", false, "at least 1.3"), ("affinity", true, "at least 1.8")]
    {
        let rounds = (0..ROUNDS).map(|at| {
            ["default-scheduler", "heddle"]
                .map(|it| round(&plane, &format!("{name}-{it}-{at}"), it, has_affinity))
        });
        let rounds = Vec::from_iter(rounds);
        println!("{name}: {PODS} pods on {NODES} nodes, {ROUNDS} rounds");
        report("pods a second", target, &rounds, |it| it.pods_per_second);
        report("CPU ms a pod", "at most 0.2", &rounds, |it| it.cpu_millis_per_pod);
        report("peak MiB", "under 1", &rounds, |it| it.peak_mebibytes);
    }
}
