//! Jobs that are within a server's limits, and hard for the scheduler.

use std::sync::Arc;

use heddle_core::{Config, JobSpec, NodeSpec, QueueConfig, Scheduler, TaskSpec};
use heddle_grammar::{Dialect, Expr, parse};

const NODES_PER_RACK: usize = 20;

pub(crate) struct Case {
    pub(crate) name: &'static str,
    /// Is given a cluster and its size, and returns the hard job.
    pub(crate) prepare: fn(&mut Scheduler, usize) -> JobSpec,
}

const fn case(name: &'static str, prepare: fn(&mut Scheduler, usize) -> JobSpec) -> Case {
    Case { name, prepare }
}

pub(crate) const CASES: &[Case] = &[
    case("none", |_, _| job(vec![core("w", 1)])),
    case("plain", |_, nodes| job(vec![gpus(nodes * 7, "true")])),
    case("rack", |_, _| gang(vec![gpus(256, "count(w, rack) >= 1")])),
    case("zone", |_, nodes| gang(vec![gpus(nodes * 3, "count(w, zone) >= 1")])),
    case("toolarge", |_, nodes| gang(vec![gpus(nodes * 8 + 1, "true")])),
    case("big", |_, nodes| job(vec![core("w", nodes * 10)])),
    case("skew", |_, nodes| job(vec![gpus(nodes, "skew(w, node) < 1")])),
    case("skewgang", |_, _| gang(vec![gpus(1024, "skew(w, rack) < 1")])),
    case("skewmiss", |scheduler, _| {
        drain_a_rack(scheduler);
        gang(vec![gpus(1024, "skew(w, rack) < 1")])
    }),
    case("hosts", |_, _| {
        let hosts = joined(3000, " || ", |k| format!("node == r0n-{k}.prod.example.com"));
        job(vec![requiring(core("w", 1), &hosts)])
    }),
    case("hostgroups", |_, _| {
        job(groups(1000, |name, i| {
            let hosts = joined(3, " || ", |k| format!("node == r{i}n-{k}.prod.example.com"));
            requiring(core(name, 1), &hosts)
        }))
    }),
    case("groups", |_, _| job(groups(1000, |name, _| asking(name, 1, "gpu", 9)))),
    case("regex", |_, _| {
        job(groups(1000, |name, i| requiring(core(name, 1), &format!(r#"node =~ "^r{i}n-\\d+$""#))))
    }),
    case("locality", |_, nodes| {
        job(groups(1000, |name, i| {
            let mut task = core(name, 10);
            let near = |k| node_name((i * 7 + k) * NODES_PER_RACK % nodes + k % NODES_PER_RACK);
            task.locality.places.nodes = (0..30).map(near).collect();
            task
        }))
    }),
    case("prefer", |_, nodes| {
        let mut task = core("w", nodes);
        task.prefer = (0..1000).map(|k| expr(&format!("node == {}", node_name(k)))).collect();
        job(vec![task])
    }),
    case("biggang", |_, nodes| gang(vec![gpus(nodes * 7, "true")])),
    case("skewnodegang", |_, nodes| gang(vec![gpus(nodes, "skew(w, node) < 1")])),
    case("antimiss", |_, nodes| gang(vec![gpus(nodes / 10, "count(w, rack) == 0")])),
    case("pairmiss", |scheduler, _| {
        drain_a_rack(scheduler);
        gang(groups(2, |name, _| requiring(core(name, 1024), &format!("skew({name}, rack) < 1"))))
    }),
    case("withinmiss", |_, _| {
        let mut job = gang(vec![gpus(100, "count(w, zone) < 99")]);
        job.within = vec!["rack".into(), "zone".into()];
        job
    }),
    case("ganggroups", |_, _| {
        gang(groups(1000, |name, i| {
            requiring(core(name, 10), &format!("count(t{}, rack) >= 1", (i + 1) % 1000))
        }))
    }),
    case("counts", |_, _| {
        job(vec![gpus(1000, &joined(64, " && ", |k| format!("count(all/x{k}, rack) < 1")))])
    }),
    case("owncounts", |_, _| {
        gang(vec![gpus(1000, &joined(64, " && ", |k| format!("count(w, rack) < {}", k + 3)))])
    }),
    case("skews", |_, _| {
        job(vec![gpus(1000, &joined(64, " && ", |k| format!("skew(w, node) < {}", k + 1)))])
    }),
    case("countgroups", |scheduler, nodes| {
        fill(scheduler, nodes * 7);
        job(groups(1000, |name, i| requiring(core(name, 1), &format!("count(all/x{i}, node) < 1"))))
    }),
    case("clauses", |_, _| {
        job(vec![gpus(10_000, &joined(10_000, " && ", |k| format!("node != x{k}")))])
    }),
    case("clausesmiss", |_, _| {
        let clauses = joined(10_000, " && ", |k| format!("node != {}", node_name(k)));
        job(vec![gpus(1, &clauses)])
    }),
    case("regexes", |_, _| {
        job(vec![gpus(1, &joined(64, " || ", |k| format!(r#"node =~ "^r{k}n-1$""#)))])
    }),
    case("loose", |_, _| {
        job(vec![gpus(1, &joined(64, " || ", |k| format!(r#"node =~ "{k}n.*7""#)))])
    }),
    case("loosegroups", |_, _| {
        job(groups(1000, |name, i| requiring(core(name, 1), &format!(r#"node =~ "{i}n.*7""#))))
    }),
    case("farlocality", |_, nodes| {
        let mut task = core("w", nodes);
        task.locality.places.nodes = (0..nodes).map(node_name).collect();
        job(vec![task])
    }),
    case("sizes", |_, _| job(groups(1000, |name, i| asking(name, 1, "memory", 1000 + i * i * i)))),
    case("evict", |scheduler, nodes| {
        fill(scheduler, nodes * 8);
        urgent(job(vec![gpus(2000, "true")]))
    }),
    case("evictgang", |scheduler, nodes| {
        fill(scheduler, nodes * 8);
        urgent(gang(vec![gpus(1024, "true")]))
    }),
    case("evictskewmiss", |scheduler, nodes| {
        fill(scheduler, nodes * 8);
        drain_a_rack(scheduler);
        urgent(gang(vec![gpus(1024, "skew(w, rack) < 1")]))
    }),
    case("evictrack", |scheduler, nodes| {
        fill(scheduler, nodes * 8);
        urgent(gang(vec![gpus(256, "count(w, rack) >= 1")]))
    }),
    case("evictzone", |scheduler, nodes| {
        fill(scheduler, nodes * 8);
        urgent(job(vec![gpus(1, "count(all/main, zone) == 0")]))
    }),
    case("evictspread", |scheduler, nodes| {
        fill(scheduler, nodes * 8);
        urgent(gang(vec![gpus(1024, "skew(all/w, rack) < 1")]))
    }),
    case("evictnever", |scheduler, nodes| {
        fill(scheduler, nodes * 8);
        urgent(job(vec![gpus(1, "count(all/absent, rack) >= 1")]))
    }),
];

/// Racks of nodes with eight GPUs, in three zones.
pub(crate) fn cluster(nodes: usize) -> Scheduler {
    let mut queue = QueueConfig::new("default");
    queue.preempt = Some(true);
    let mut config = Config::default();
    config.queues.push(queue);
    let mut scheduler = Scheduler::new(&config).unwrap();
    for number in 0..nodes {
        let rack = number / NODES_PER_RACK;
        let mut node = NodeSpec::new(node_name(number));
        node.rack = Some(format!("r{rack}"));
        node.attributes.insert("zone".into(), format!("z{}", rack % 3));
        for (name, amount) in [("cpu", "96"), ("memory", "768Gi"), ("gpu", "8")] {
            node.resources.insert(name.into(), amount.parse().unwrap());
        }
        scheduler.add_node(&node).unwrap();
    }
    scheduler.decide();
    scheduler
}

pub(crate) fn small_job(number: usize) -> JobSpec {
    let mut job = JobSpec::new(format!("small{number}"), vec![asking("main", 1, "gpu", 1)]);
    job.user = Some("bob".into());
    job
}

fn node_name(number: usize) -> String {
    format!("r{}n-{}", number / NODES_PER_RACK, number % NODES_PER_RACK + 1)
}

fn drain_a_rack(scheduler: &mut Scheduler) {
    for number in 0..NODES_PER_RACK {
        scheduler.drain_node(scheduler.node(&node_name(number)).unwrap());
    }
}

/// Starts so many tasks of one GPU.
fn fill(scheduler: &mut Scheduler, count: usize) {
    scheduler.submit(&JobSpec::new("filler", vec![asking("main", count, "gpu", 1)])).unwrap();
    while !scheduler.decide().is_empty() {}
}

fn expr(text: &str) -> Arc<Expr> {
    parse(text, Dialect::Native).unwrap().into()
}

fn joined(count: usize, operator: &str, part: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(part)).join(operator)
}

fn asking(name: &str, count: usize, resource: &str, amount: usize) -> TaskSpec {
    let mut task = TaskSpec::new(name, count as u32);
    task.resources.insert(resource.into(), amount.to_string().parse().unwrap());
    task
}

fn core(name: &str, count: usize) -> TaskSpec {
    asking(name, count, "cpu", 1)
}

fn gpus(count: usize, require: &str) -> TaskSpec {
    let mut task = asking("w", count, "gpu", 1);
    task.resources.insert("cpu".into(), 8.into());
    requiring(task, require)
}

fn requiring(mut task: TaskSpec, require: &str) -> TaskSpec {
    task.require = Some(expr(require));
    task
}

fn groups(count: usize, group: impl Fn(&str, usize) -> TaskSpec) -> Vec<TaskSpec> {
    (0..count).map(|number| group(&format!("t{number}"), number)).collect()
}

fn job(tasks: Vec<TaskSpec>) -> JobSpec {
    let mut job = JobSpec::new("hard", tasks);
    job.user = Some("ada".into());
    job
}

fn gang(tasks: Vec<TaskSpec>) -> JobSpec {
    let mut job = job(tasks);
    job.gang = true;
    job
}

fn urgent(mut job: JobSpec) -> JobSpec {
    job.priority = 10;
    job
}
