//! Whole simulations, with `builtin:tenants` lending in the sandbox.

use std::cell::LazyCell;
use std::fmt::Write;
use std::time::{Duration, Instant};

use criterion::Criterion;
use heddle_scenario::Scenario;
use heddle_sim::{Policies, Simulation, Summary};

use crate::{Case, compare};

const TASKS_PER_NODE: u64 = 100;
const PARTITIONS: u64 = 8;
const QUEUES: u64 = 32;

/// Jobs arrive over this many seconds, whatever the cluster's size.
const ARRIVALS: u64 = 300;

const CONSTRAINTS: [&str; 6] = [
    "ssd",
    "zone != z0 && kernel >= 5.10.0",
    "model in (m1, m2, m3) || !ssd",
    "count(main, node) == 0",
    "count(main, rack) < 8 && zone in (z1, z2)",
    "kernel < v6.0 && count(all/main, node) < 40",
];

/// The even and the odd partitions take turns to get more work than they have room for. They borrow
/// from the others, which reclaim when their turn comes.
fn scenario(nodes: u64) -> Scenario {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut text = String::from(
        "policies: {sharing: {module: 'builtin:tenants', config: {loans: [{from: '*', grace: 5s}]}}}\n",
    );
    text += "partitions:\n";
    (0..PARTITIONS).for_each(|id| writeln!(text, "  p{id}: {{exclusive: false}}").unwrap());
    text += "queues:\n";
    (0..QUEUES)
        .for_each(|id| writeln!(text, "  q{id}: {{partitions: [p{}]}}", id % PARTITIONS).unwrap());
    text += "nodes:\n";
    for id in 0..nodes {
        let (partition, rack, zone, model) =
            (id * PARTITIONS / nodes, id / 20, rng.u32(0..3), rng.u32(0..6));
        let (ssd, kernel) = (rng.u32(0..3) > 0, ["5.4.0", "5.15.0", "6.1.0"][rng.usize(0..3)]);
        let attributes =
            format!("{{zone: z{zone}, model: m{model}, ssd: {ssd}, kernel: {kernel}}}");
        let resources = "{cpu: 64, memory: 256Gi}";
        writeln!(text, "  - {{name: n{id}, partition: p{partition}, rack: r{rack}, resources: {resources}, attributes: {attributes}}}").unwrap();
    }
    text += "jobs:\n";
    let mut left = nodes * TASKS_PER_NODE;
    while left > 0 {
        let count = rng.u64(1..40).min(left);

        let (submit, duration, require) =
            (rng.u64(0..ARRIVALS), rng.u32(20..60), CONSTRAINTS[rng.usize(0..6)]);
        let busy_parity = if rng.bool() { rng.u64(0..2) } else { submit * 4 / ARRIVALS % 2 };
        let queue = rng.u64(0..QUEUES / 2) * 2 + busy_parity;
        let resources =
            format!("{{cpu: {}, memory: {}Gi}}", 1 << rng.u32(0..4), 2 << rng.u32(0..4));
        let task = format!(
            "{{count: {count}, resources: {resources}, duration: {duration}s, require: '{require}'}}"
        );
        writeln!(
            text,
            "  - {{name: j{left}, queue: q{queue}, submit: {submit}s, tasks: [{task}]}}"
        )
        .unwrap();
        left -= count;
    }
    Scenario::parse("generated.yaml", &text).unwrap()
}

fn load(nodes: u64) -> (Scenario, Policies) {
    let scenario = scenario(nodes);
    let policies = Policies::load(&scenario, &mut heddle_sandbox::Sandbox::new().unwrap()).unwrap();
    (scenario, policies)
}

fn simulate((scenario, policies): &(Scenario, Policies)) -> (Duration, Summary) {
    let started = Instant::now();
    let summary = Simulation::new(scenario, policies).run(&mut ()).unwrap();
    let tasks = &summary.total.tasks;
    assert!(
        tasks.finished == tasks.submitted
            && summary.total.evictions > 0
            && summary.policies.faults == 0
    );
    (started.elapsed(), summary)
}

pub(crate) fn run(criterion: &mut Criterion) {
    let (small, large) = (LazyCell::new(|| load(1_000)), LazyCell::new(|| load(10_000)));
    let mut last = None;
    let case =
        Case { tasks: 10_000 * TASKS_PER_NODE, run: &mut || last.insert(simulate(&large)).0 };
    let baseline = Case { tasks: 1_000 * TASKS_PER_NODE, run: &mut || simulate(&small).0 };
    compare(criterion, "throughput/10000 nodes", case, baseline, 2.0);

    let Some((_, Summary { total, policies, .. })) = last else { return };
    let lent = 100.0 * total.resources["cpu"].lent_hours / total.resources["cpu"].used_hours;
    println!(
        "{lent:.0}% of the work on loans, {} evictions, {} plans",
        total.evictions, policies.calls
    );
    // Only Linux says; elsewhere, run the benchmark under `/usr/bin/time`.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    if let Some(peak) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
        println!("peak memory: {} (target: under 1 GiB)", peak.trim());
    }
}
