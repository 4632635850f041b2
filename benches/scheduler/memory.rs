//! The peak memory with 1,000,000 tasks. Only Linux says what that is.

use std::io::{self, BufWriter, Write};
use std::process::Command;
use std::{env, fs};

use fastrand::Rng;
use heddle_core::{Config, Decision, JobSpec, NodeSpec, Scheduler, TaskSpec};
use heddle_sandbox::Sandbox;
use heddle_scenario::Scenario;
use heddle_sim::{Policies, Simulation, TaskCounts};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::is_wanted;
use crate::simulations::Loaded;

const NODES: u64 = 100_000;
const TASKS: u64 = 1_000_000;

/// It names the one case that a process is to measure, since a peak never falls.
const CHILD: &str = "HEDDLE_BENCH_MEMORY";

/// From the file's text to the summary, with constraints and lending.
fn simulation() {
    let text = crate::workloads::lending(NODES, TASKS / NODES)
        .replace("duration: ", "duration: 1h")
        + "until: 10m\n";
    let loaded = Loaded::new(&text);
    drop(text);
    assert_eq!(loaded.simulation().run(&mut ()).unwrap().total.tasks.running, TASKS);
}

fn one_task_jobs() {
    let mut scheduler = Scheduler::new(&Config::default()).unwrap();
    for id in 0..NODES {
        let mut node = NodeSpec::new(format!("n{id}"));
        node.resources =
            [("cpu".into(), 64.into()), ("memory".into(), "256Gi".parse().unwrap())].into();
        node.rack = Some(format!("r{}", id / 20));
        scheduler.add_node(&node).unwrap();
    }
    let mut task = TaskSpec::new("main", 1);
    task.resources = [("cpu".into(), 6.into()), ("memory".into(), "16Gi".parse().unwrap())].into();
    for id in 0..TASKS {
        scheduler.submit(&JobSpec::new(format!("j{id}"), vec![task.clone()])).unwrap();
        assert!(matches!(scheduler.decide()[..], [Decision::Placed(_)]));
    }
}

/// Writes a scenario in JSON with a job for each task, and with `gap` milliseconds between jobs.
/// Its nodes keep up with a gap of 100.
fn write_jobs(out: &mut impl Write, gap: u64, until: &str) -> io::Result<()> {
    let nodes = json!([{"name": "n", "count": 1000, "resources": {"cpu": 32, "memory": "128Gi"}}]);
    write!(out, r#"{{"nodes": {nodes}, "until": "{until}", "jobs": ["#)?;
    let mut rng = Rng::with_seed(1);
    for id in 0..TASKS {
        let job = json!({
            "name": format!("j{id}"),
            "submit": format!("{}ms", id * gap),
            "user": format!("u{}", rng.u32(0..200)),
            "tasks": [{
                "name": "w",
                "count": 1,
                "resources": {
                    "cpu": 1 << rng.u32(0..4),
                    "memory": format!("{}Mi", 256 * rng.u32(1..=16)),
                },
                "duration": format!("{}ms", rng.u32(60_000..1_140_000)),
            }],
        });
        let separator = if id == 0 { "" } else { "," };
        write!(out, "{separator}{job}")?;
    }
    write!(out, "]}}")?;
    out.flush()
}

/// From the file to the summary, as `heddle simulate` goes.
fn simulate_file(gap: u64, until: &str) -> TaskCounts {
    let file = NamedTempFile::new().unwrap();
    write_jobs(&mut BufWriter::new(&file), gap, until).unwrap();
    let scenario = Scenario::load_compact(&[file.path()]).unwrap();
    let policies = Policies::load(&scenario, &mut Sandbox::new().unwrap()).unwrap();
    let summary = Simulation::new(&scenario, &policies).run(&mut ()).unwrap();
    summary.total.tasks
}

fn jobs_over_time() {
    assert_eq!(simulate_file(100, "48h").finished, TASKS);
}

/// It ends while nearly all jobs wait, so that the summary must list them.
fn jobs_at_once() {
    let tasks = simulate_file(0, "1m");
    assert!(tasks.submitted == TASKS && tasks.never_ran > TASKS * 9 / 10);
}

/// Each case's name, its target in MiB, and its work.
const CASES: [(&str, u64, fn()); 4] = [
    ("memory/simulation", 1024, simulation),
    ("memory/core, one-task jobs", 1024, one_task_jobs),
    ("memory/file of one-task jobs, over time", 1536, jobs_over_time),
    ("memory/file of one-task jobs, all at once", 1536, jobs_at_once),
];

pub(crate) fn run() {
    for (name, target, case) in CASES {
        match env::var(CHILD) {
            Ok(own) if own == name => {
                case();
                let status = fs::read_to_string("/proc/self/status").unwrap();
                let peak =
                    status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
                println!(
                    "{name}: {} MiB (target: under {target})",
                    peak.unwrap().trim().parse::<u64>().unwrap() >> 10
                );
                std::process::exit(0);
            }
            Err(_) if is_wanted(name) && cfg!(target_os = "linux") => {
                assert!(
                    Command::new(env::current_exe().unwrap())
                        .env(CHILD, name)
                        .status()
                        .unwrap()
                        .success()
                );
            }
            _ => {}
        }
    }
}
