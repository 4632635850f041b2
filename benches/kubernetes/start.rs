//! The time from a scheduler's start to its first binding, and its memory, as the cluster fills.

use std::time::Instant;

use serde_json::{Value, json};

use crate::kubernetes::{ControlPlane, until};
use crate::{NODES, cpu_time, peak_mebibytes, pod};

const PODS: &str = "/api/v1/namespaces/default/pods";
const STEPS: [usize; 4] = [0, 50_000, 100_000, 150_000];

/// One of Heddle's, each of which is a job of its own.
fn bound_pod(at: usize) -> (String, Value) {
    let mut pod = pod(at, "heddle", false);
    pod["spec"]["nodeName"] = format!("n{}", at % NODES).into();
    (PODS.into(), pod)
}

fn measure(plane: &ControlPlane, scheduler: &str, bound: usize) {
    let mut probe = pod(0, scheduler, false);
    probe["metadata"]["name"] = "probe".into();
    plane.send("POST", PODS, &probe);
    // So that Heddle does not wait for the last one's Lease.
    plane.call(
        "DELETE",
        "/apis/coordination.k8s.io/v1/namespaces/heddle/leases/heddle",
        &Value::Null,
    );
    let began = Instant::now();
    let process = match scheduler {
        "heddle" => plane.launch("heddle", &[]),
        _ => plane.stock_scheduler(json!({})),
    };
    until("the probe is bound", || {
        plane.get(&format!("{PODS}/probe"))["spec"]["nodeName"].is_string()
    });
    let (time, cpu, peak) = (began.elapsed(), cpu_time(&process), peak_mebibytes(&process));
    let name = if scheduler == "heddle" { "Heddle" } else { "kube-scheduler" };
    println!(
        "{bound} bound pods, {name}: first binding after {time:.1?}, CPU time {cpu:.1?}, peak {peak:.0} MiB"
    );
    plane.send("DELETE", &format!("{PODS}/probe?gracePeriodSeconds=0"), &Value::Null);
}

pub(crate) fn run(plane: &ControlPlane) {
    let mut made = 0;
    for bound in STEPS {
        plane.create_all((made..bound).map(bound_pod));
        made = bound;
        for scheduler in ["default-scheduler", "heddle"] {
            measure(plane, scheduler, bound);
        }
    }
}
