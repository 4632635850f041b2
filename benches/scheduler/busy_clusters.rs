//! Generated scenario files of clusters that have more work than room, with mixed sizes and gangs.

use fastrand::Rng;
use serde_json::{Value, json};

const HOUR: f64 = 3600.0;
const NODES_PER_RACK: u64 = 20;
const CORES: u64 = 32;
const GPUS: u64 = 8;
const USERS: u32 = 200;

/// A scenario in the making.
pub(crate) struct Load {
    rng: Rng,
    file: Value,
    jobs: Vec<Value>,
}

fn seconds(value: f64) -> String {
    format!("{:.0}ms", 1000.0 * value)
}

fn cpu_node() -> Value {
    json!({"cpu": CORES, "memory": "128Gi"})
}

fn gpu_node() -> Value {
    json!({"cpu": 96, "memory": "768Gi", "gpu": GPUS})
}

fn gpu_task(gpus: u64) -> Value {
    json!({"gpu": gpus, "cpu": 8 * gpus})
}

impl Load {
    fn in_racks(nodes: u64, resources: &Value) -> Self {
        let racks = (0..nodes.div_ceil(NODES_PER_RACK)).map(|rack| {
            let count = NODES_PER_RACK.min(nodes - rack * NODES_PER_RACK);
            let name = format!("r{rack}");
            json!({"name": name, "rack": name, "count": count, "resources": resources})
        });
        let file = json!({"nodes": Vec::from_iter(racks)});
        Self { rng: Rng::with_seed(1), file, jobs: Vec::new() }
    }

    pub(crate) fn text(mut self) -> String {
        self.file["jobs"] = self.jobs.into();
        self.file.to_string()
    }

    fn between(&mut self, least: f64, most: f64) -> f64 {
        least + (most - least) * self.rng.f64()
    }

    fn one_of(&mut self, choices: &[u64]) -> u64 {
        choices[self.rng.usize(..choices.len())]
    }

    /// The times of a Poisson process.
    fn arrivals(&mut self, per_second: f64, until: f64) -> Vec<f64> {
        let mut times = Vec::new();
        let mut time = 0.0;
        loop {
            time -= (1.0 - self.rng.f64()).ln() / per_second;
            if time > until {
                return times;
            }
            times.push(time);
        }
    }

    fn submit(&mut self, at: f64, count: u64, resources: Value, duration: f64) -> &mut Value {
        let task = json!({
            "name": "w", "count": count, "resources": resources, "duration": seconds(duration),
        });
        let name = format!("j{}", self.jobs.len());
        self.jobs.push(json!({"name": name, "submit": seconds(at), "tasks": [task]}));
        self.jobs.last_mut().unwrap()
    }

    /// An hour of jobs with 1 to 19 tasks, which ask for `load` times the cores that there are.
    fn of_cpu_jobs(nodes: u64, load: f64) -> Self {
        let mut this = Self::in_racks(nodes, &cpu_node());
        this.file["until"] = "1h".into();
        let core_seconds_per_job = 10.0 * 3.75 * 600.0;
        for at in this.arrivals(load * (nodes * CORES) as f64 / core_seconds_per_job, HOUR) {
            let (count, cores) = (this.rng.u64(1..20), this.one_of(&[1, 2, 4, 8]));
            let duration = this.between(60.0, 1140.0);
            this.submit(at, count, json!({"cpu": cores}), duration);
        }
        this
    }

    /// An hour on GPUs that start full, and that small tasks go on using nine tenths of. A gang for
    /// every 50 nodes waits beside them, with a `count` from `counts`.
    fn of_gangs(nodes: u64, counts: &[u64], gpus: u64, adjust: fn(&mut Value)) -> Self {
        let mut this = Self::in_racks(nodes, &gpu_node());
        this.file["until"] = "1h".into();
        for _ in 0..nodes * GPUS / 2 {
            let duration = this.between(1.0, 3300.0);
            this.submit(0.0, 1, gpu_task(2), duration);
        }
        let gpu_seconds_per_job = 7.0 / 3.0 * 1800.0;
        for at in this.arrivals(0.9 * (nodes * GPUS) as f64 / gpu_seconds_per_job, HOUR) {
            let (gpus, duration) = (this.one_of(&[1, 2, 4]), this.between(300.0, 3300.0));
            this.submit(at, 1, gpu_task(gpus), duration);
        }
        for user in 0..nodes / 50 {
            let (at, count) = (this.between(1.0, 600.0), this.one_of(counts));
            let job = this.submit(at, count, gpu_task(gpus), 1800.0);
            job["gang"] = true.into();
            job["user"] = format!("u{user}").into();
            adjust(job);
        }
        this
    }
}

pub(crate) fn plain(nodes: u64) -> Load {
    Load::of_cpu_jobs(nodes, 1.3)
}

pub(crate) fn gangs(nodes: u64) -> Load {
    Load::of_gangs(nodes, &[64, 128, 256, 512, 1024], 1, |_| {})
}

pub(crate) fn rack_gangs(nodes: u64) -> Load {
    Load::of_gangs(nodes, &[64, 128], 1, |job| {
        job["tasks"][0]["require"] = "count(w, rack) >= 1".into();
    })
}

pub(crate) fn mixed_gangs(nodes: u64) -> Load {
    Load::of_gangs(nodes, &[8, 16, 32], GPUS, |job| {
        let servers = json!({
            "name": "ps", "count": 8, "resources": {"cpu": 8}, "duration": "30m",
            "require": "count(ps, node) == 0",
        });
        let chief = json!({"name": "chief", "resources": {"cpu": 4}, "duration": "30m"});
        job["tasks"].as_array_mut().unwrap().extend([servers, chief]);
    })
}

pub(crate) fn priority(nodes: u64) -> Load {
    let mut load = Load::of_cpu_jobs(nodes, 1.5);
    load.file["queues"] = json!({"default": {"preempt": true}});
    for job in &mut load.jobs {
        job["priority"] = load.rng.u32(0..10).into();
        job["user"] = format!("u{}", load.rng.u32(0..USERS)).into();
        let resources = &mut job["tasks"][0]["resources"];
        let gibibytes = resources["cpu"].as_u64().unwrap() * load.rng.u64(1..=4);
        resources["memory"] = format!("{gibibytes}Gi").into();
    }
    load
}

pub(crate) fn anti_affinity(nodes: u64) -> Load {
    let mut load = plain(nodes);
    for job in &mut load.jobs {
        job["tasks"][0]["require"] = "count(w, node) == 0".into();
    }
    load
}

/// Each node is down for two minutes.
pub(crate) fn node_churn(nodes: u64) -> Load {
    let mut load = plain(nodes);
    for job in &mut load.jobs {
        job["user"] = format!("u{}", load.rng.u32(0..USERS)).into();
        job["tasks"][0]["resources"]["memory"] = format!("{}Mi", 256 * load.rng.u32(1..=16)).into();
    }
    let mut events = Vec::new();
    for node in 0..nodes {
        let name = format!("r{}-{}", node / NODES_PER_RACK, node % NODES_PER_RACK + 1);
        let at = load.between(1.0, 3400.0);
        events.push(json!({"at": seconds(at), "node-down": name}));
        events.push(json!({"at": seconds(at + 120.0), "node-up": name}));
    }
    load.file["events"] = events.into();
    load
}

/// 100 users submit so many jobs at once, to a node for each 100 jobs.
pub(crate) fn many_users(jobs: u64) -> Load {
    let mut load = Load::in_racks(jobs / 100, &cpu_node());
    load.file["queues"] = json!({"default": {"order": "fifo"}});
    for job in 0..jobs {
        let (cores, duration) = (load.one_of(&[1, 2, 4]), load.between(10.0, 100.0));
        load.submit(0.0, 10, json!({"cpu": cores}), duration)["user"] =
            format!("u{}", job % 100).into();
    }
    load
}

/// Four partitions of one node each lend at night. One of them falls ever further behind.
pub(crate) fn long_backlog(days: u64) -> Load {
    let mut load = Load::in_racks(0, &gpu_node());
    let config = json!({"loans": [{"from": "*", "hours": "20:00-06:00"}]});
    load.file["policies"] = json!({"sharing": {"module": "builtin:tenants", "config": config}});
    for (index, demand) in [1.1, 0.9, 0.6, 0.5].into_iter().enumerate() {
        let partition = format!("p{index}");
        load.file["partitions"][&partition] = json!({"exclusive": false});
        let node = json!({"name": partition, "partition": partition, "resources": gpu_node()});
        load.file["nodes"].as_array_mut().unwrap().push(node);
        let gpu_seconds_per_job = 4.0 * 4.0 * HOUR;
        let per_second = demand * GPUS as f64 / gpu_seconds_per_job;
        for at in load.arrivals(per_second, days as f64 * 24.0 * HOUR) {
            let (gpus, duration) =
                (load.one_of(&[1, 2, 4, 4, 5, 8]), load.between(600.0, 28_200.0));
            let user = format!("u{}", load.rng.u32(0..50));
            let job = load.submit(at, 1, json!({"gpu": gpus}), duration);
            job["user"] = user.into();
            job["tasks"][0]["partition"] = partition.as_str().into();
        }
    }
    load
}
