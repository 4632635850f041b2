//! Heddle beside Hadoop's CapacityScheduler: allocations for each second of CPU time.
//!
//! Heddle runs alone, and as the ResourceManager's scheduler. All get the same case and must place all of
//! it. It needs Java 17 and Maven. With the argument `alone` or `plug-in`, only that part runs.

#[path = "../../tests/support/yarn.rs"]
mod case;
#[path = "../support/spread.rs"]
mod spread;

use std::fs;
use std::path::Path;
use std::process::Command;

use heddle_scenario::Scenario;
use heddle_sim::{Policies, Simulation};
use rustix::time::{ClockId, clock_gettime};
use serde_json::{Value, json};

use crate::case::{BASE, Peer, items, text, xml};
use crate::spread::Spread;

// As in the binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const TASKS_PER_NODE: usize = 10;
const JOBS: usize = 500;
const LABELS: [&str; 3] = ["x", "y", "z"];

/// So that one heartbeat can fill a node, and no limit on masters holds a job back.
const UNHINDERED: &str = ".per-node-heartbeat.multiple-assignments-enabled=true; .per-node-heartbeat.maximum-container-assignments=-1; \
    .per-node-heartbeat.maximum-offswitch-assignments=10000; .user-limit-factor=-1; ";

/// Ten parents of ten leaves. Each leaf has one label, which is the home of its jobs, or none.
fn queues(has_labels: bool) -> String {
    let (names, mut settings) =
        ("0,1,2,3,4,5,6,7,8,9".replace(',', ",q"), format!("{BASE}{UNHINDERED}"));
    for (parent, own) in (0..10).map(|it| format!("root.q{it}")).chain(["root".into()]).zip(0..) {
        settings += &format!(".{parent}.queues=q{names}; ");
        for at in 0..10 {
            let labels = LABELS.iter().filter(|_| has_labels);
            let keys = labels
                .map(|it| format!("accessible-node-labels.{it}.capacity"))
                .chain(["capacity".into()]);
            keys.for_each(|key| settings += &format!(".{parent}.q{at}.{key}=10; "));
            if let Some(label) =
                LABELS.get((10 * own + at) % 4).filter(|_| has_labels && parent != "root")
            {
                settings += &format!(".{parent}.q{at}.default-node-label-expression={label}; ");
            }
        }
    }
    xml(&settings)
}

/// The tasks come in four sizes, and take about four fifths of the cores.
fn generate(count: usize, is_constrained: bool) -> Value {
    let nodes = (0..count).map(|at| {
        let label = LABELS.get(at * 4 / count).filter(|_| is_constrained);
        let attributes = is_constrained.then(|| json!({"os": format!("os{}", at % 3)}));
        json!({"name": format!("n{at}"), "rack": format!("r{}", at / 20), "label": label, "memory": 131_072, "vcores": 32, "attributes": attributes})
    });
    let jobs = (0..JOBS).map(|at| {
        let (queue, cores, tag) = (format!("q{}.q{}", at / 10 % 10, at % 10), 1 + at / 4 % 4, format!("t{at}"));
        let constraints = [format!("NOTIN,NODE,{tag}"), "os!=os0".into(), format!("CARDINALITY,NODE,{tag},0,2"), "os=os0".into(), format!("CARDINALITY,RACK,{tag},0,30")];
        json!({
            "name": format!("j{at}"), "queue": queue, "user": format!("u{at}"), "count": count * TASKS_PER_NODE / JOBS, "memory": 2048 * cores, "vcores": cores,
            "tag": is_constrained.then_some(tag), "constraint": is_constrained.then_some(&constraints[at % 5]),
        })
    });
    let labels = Value::from_iter(LABELS.iter().filter(|_| is_constrained).map(|it| (*it, true)));
    json!({"config": queues(is_constrained), "labels": labels, "nodes": Value::from_iter(nodes), "jobs": Value::from_iter(jobs)})
}

fn import(case: &Value) -> Scenario {
    let queues = heddle_yarn::capacity_scheduler(&[("queues.xml", text(&case["config"]))]).unwrap();
    let nodes = heddle_yarn::yarn_nodes(&[("nodes.json", &case::replies(case))]).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("queues", queues.tree.to_string()),
        ("nodes", nodes.tree.to_string()),
        ("jobs", case::jobs(case)),
    ];
    let paths = files.map(|(name, text)| {
        let path = folder.path().join(name).with_extension("json");
        fs::write(&path, text).unwrap();
        path
    });
    Scenario::load(&paths).unwrap()
}

/// Heddle's time has the submissions, the policy's calls and the summary in it. YARN's has its heartbeats alone.
fn heddle_rate(scenario: &Scenario, policies: &Policies, tasks: u64) -> f64 {
    let simulation = Simulation::new(scenario, policies);
    let before = cpu_seconds();
    assert_eq!(simulation.run(&mut ()).unwrap().total.tasks.running, tasks);
    tasks as f64 / (cpu_seconds() - before)
}

/// Of all this process's threads, in the kernel too, as the JVM counts its own.
fn cpu_seconds() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// Hadoop's is the same case, but for the queues, which come from the importer.
fn with_plug_in(case: &Value, folder: &Path) -> Value {
    let queues = heddle_yarn::capacity_scheduler(&[("queues.xml", text(&case["config"]))]).unwrap();
    let file = folder.join("queues.json");
    fs::write(&file, queues.tree.to_string()).unwrap();
    let mut case = case.clone();
    case["heddle"] = json!({"command": env!("CARGO_BIN_EXE_heddle"), "file": file});
    case
}

fn yarn_rate(peer: &mut Peer, case: &Value, tasks: u64) -> f64 {
    let answer = peer.ask(case);
    let jobs = items(&case["jobs"]).iter().map(|job| &answer["jobs"][text(&job["name"])]["nodes"]);
    let counts = jobs.filter_map(Value::as_object).flatten().filter_map(|(_, it)| it.as_u64());
    assert_eq!(counts.sum::<u64>(), tasks, "{}", answer["error"]);
    1000.0 * tasks as f64 / answer["cpuMillis"].as_f64().unwrap()
}

/// Runs the two in turn, and prints their rates and the ratios of the rounds after the warming.
fn compare(
    title: &str,
    [warming, rounds]: [usize; 2],
    target: u32,
    mut round: impl FnMut() -> [f64; 2],
) {
    let rates = Vec::from_iter((0..warming + rounds).map(|_| round())).split_off(warming);
    let [yarn, heddle] = [0, 1].map(|side| Spread::of(rates.iter().map(|it| it[side])));
    let ratio = Spread::of(rates.iter().map(|[yarn, heddle]| heddle / yarn));
    println!(
        "{title}, allocations a CPU-second: CapacityScheduler {yarn}, Heddle {heddle}; ratio {ratio:.1} (target: at least {target})"
    );
}

fn compare_alone(peer: &mut Peer, name: &str, is_constrained: bool) {
    // The JVM warms up on the small case.
    for (nodes, rounds) in [(1_000, [6, 5]), (10_000, [0, 3])] {
        let (case, tasks) = (generate(nodes, is_constrained), (nodes * TASKS_PER_NODE) as u64);
        let scenario = import(&case);
        let policies =
            Policies::load(&scenario, &mut heddle_sandbox::Sandbox::new().unwrap()).unwrap();
        let target = if is_constrained { 100 } else { 60 };
        compare(&format!("{name}, {nodes} nodes"), rounds, target, || {
            [yarn_rate(peer, &case, tasks), heddle_rate(&scenario, &policies, tasks)]
        });
    }
}

fn compare_plug_in(peer: &mut Peer, name: &str, is_constrained: bool) {
    let (nodes, folder) = (1_000, tempfile::tempdir().unwrap());
    let (case, tasks) = (generate(nodes, is_constrained), (nodes * TASKS_PER_NODE) as u64);
    let ours = with_plug_in(&case, folder.path());
    let target = if is_constrained { 2 } else { 1 };
    compare(&format!("{name}, {nodes} nodes, in the ResourceManager"), [6, 9], target, || {
        [yarn_rate(peer, &case, tasks), yarn_rate(peer, &ours, tasks)]
    });
}

fn main() {
    let only = std::env::args().skip(1).find(|it| !it.starts_with('-'));
    let is_chosen = |part| only.as_deref().is_none_or(|it| it == part);
    let plug_in = concat!(env!("CARGO_MANIFEST_DIR"), "/host/yarn/plugin");
    let built = Command::new("mvn").args(["-B", "-q", "-f", plug_in, "package"]).status();
    assert!(built.unwrap().success());

    let peer = &mut Peer::start();
    for (name, is_constrained) in [("plain", false), ("constrained", true)] {
        if is_chosen("alone") {
            compare_alone(peer, name, is_constrained);
        }
        if is_chosen("plug-in") {
            compare_plug_in(peer, name, is_constrained);
        }
    }
}
