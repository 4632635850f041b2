//! The peak memory with 1,000,000 tasks running on 100,000 nodes. Only Linux says what that is.

use std::process::Command;
use std::{env, fs};

use heddle_core::{Config, Decision, JobSpec, NodeSpec, Scheduler, TaskSpec};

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

pub(crate) fn run() {
    for (name, case) in
        [("memory/simulation", simulation as fn()), ("memory/core, one-task jobs", one_task_jobs)]
    {
        match env::var(CHILD) {
            Ok(own) if own == name => {
                case();
                let status = fs::read_to_string("/proc/self/status").unwrap();
                let peak =
                    status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
                println!(
                    "{name}: {} MiB (target: under 1024)",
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
