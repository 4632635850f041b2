//! Whole simulations: how their cost grows, and what the sandbox adds.

use std::cell::LazyCell;
use std::io;
use std::time::{Duration, Instant};

use heddle_core::policy::Answer;
use heddle_scenario::Scenario;
use heddle_sim::{Exchange, Observer, Policies, Simulation, Summary};

use crate::{Case, compare_long, workloads};

type Workload = fn(u64) -> String;

pub(crate) struct Loaded(Scenario, Policies);

impl Loaded {
    pub(crate) fn new(text: &str) -> Self {
        let scenario = Scenario::parse("generated.yaml", text).unwrap();
        let policies =
            Policies::load(&scenario, &mut heddle_sandbox::Sandbox::new().unwrap()).unwrap();
        Self(scenario, policies)
    }

    pub(crate) fn simulation(&self) -> Simulation<'_> {
        Simulation::new(&self.0, &self.1)
    }

    /// With `answers`, no policy is called.
    fn time(&self, answers: Option<Vec<Answer>>) -> (Duration, Summary) {
        let started = Instant::now();
        let summary =
            self.simulation().replaying(answers.unwrap_or_default()).run(&mut ()).unwrap();
        let (time, tasks) = (started.elapsed(), &summary.total.tasks);
        assert!(tasks.finished == tasks.submitted && summary.policies.faults == 0);
        (time, summary)
    }
}

/// Compares a workload on so many nodes with the same on a tenth of them.
fn growth(name: &str, workload: Workload, tasks_per_node: u64, nodes: u64, rounds: usize) {
    let [large, small] =
        [nodes, nodes / 10].map(|nodes| LazyCell::new(move || Loaded::new(&workload(nodes))));
    let (tasks, mut last) = (nodes * tasks_per_node, None);
    let case = Case { tasks, run: &mut || last.insert(large.time(None)).0 };
    let baseline = Case { tasks: tasks / 10, run: &mut || small.time(None).0 };
    compare_long(&format!("growth/{name}, {nodes} nodes"), rounds, case, baseline, 2.0);

    let Some((_, Summary { total, .. })) = last else { return };
    assert_eq!(total.tasks.submitted, tasks);
    let lent = 100.0 * total.resources["cpu"].lent_hours / total.resources["cpu"].used_hours;
    println!(
        "  mean wait {:.0} s, {} evictions, {lent:.0}% of the work on loans",
        total.waiting.mean, total.evictions
    );
}

struct Recording(Vec<Answer>);

impl Observer for Recording {
    fn call(&mut self, exchange: &Exchange<'_>) -> io::Result<()> {
        self.0.push(exchange.call.answer.clone().map_err(io::Error::other)?);
        Ok(())
    }
}

fn sandbox(nodes: u64, rounds: usize) {
    let recorded = LazyCell::new(|| {
        let (loaded, mut recording) =
            (Loaded::new(&workloads::lending(nodes, 100)), Recording(Vec::new()));
        let total = loaded.simulation().run(&mut recording).unwrap().total;
        assert!(total.evictions > 0);
        (loaded, recording.0, total)
    });
    let time = |is_native: bool| {
        let (loaded, answers, total) = &*recorded;
        let (time, summary) = loaded.time(is_native.then(|| answers.clone()));
        assert_eq!(
            (summary.total.evictions, summary.total.waiting.mean),
            (total.evictions, total.waiting.mean)
        );
        assert_eq!(summary.policies.calls == 0, is_native);
        time
    };
    let case = Case { tasks: 100 * nodes, run: &mut || time(false) };
    let baseline = Case { tasks: 100 * nodes, run: &mut || time(true) };
    compare_long(&format!("sandbox/{nodes} nodes"), rounds, case, baseline, 1.05);
}

pub(crate) fn run() {
    growth("lending", |nodes| workloads::lending(nodes, 100), 100, 10_000, 5);
    growth("lending", |nodes| workloads::lending(nodes, 100), 100, 100_000, 3);
    growth("sizes", workloads::distinct_sizes, 20, 10_000, 3);
    growth("values", workloads::distinct_values, 10, 10_000, 3);
    growth("queues", workloads::many_queues, 20, 10_000, 3);
    growth("anti-affinity", workloads::anti_affinity, 3, 10_000, 5);
    // The cost is a few percent, and one pair can be off by twenty.
    sandbox(1_000, 101);
    sandbox(10_000, 15);
}
