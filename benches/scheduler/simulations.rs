//! Whole simulations: how their cost grows, and what the sandbox adds.

use std::cell::LazyCell;
use std::io;
use std::time::{Duration, Instant};

use heddle_core::policy::Answer;
use heddle_scenario::Scenario;
use heddle_sim::{Exchange, Observer, Policies, Simulation, Summary};

use crate::{Case, compare_long, is_wanted, workloads};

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
    let target = if nodes == 100_000 { 1.5 } else { 2.0 };
    compare_long(&format!("growth/{name}, {nodes} nodes"), rounds, case, baseline, target);

    let Some((_, Summary { total, .. })) = last else { return };
    assert_eq!(total.tasks.submitted, tasks);
    let lent = 100.0 * total.resources["cpu"].lent_hours / total.resources["cpu"].used_hours;
    println!(
        "  mean wait {:.0} s, {} evictions, {lent:.0}% of the work on loans",
        total.waiting.mean, total.evictions
    );
}

#[derive(Default)]
struct Recording {
    answers: Vec<Answer>,
    /// What the calls take when each is made again at once.
    time_in_calls: Duration,
}

impl Observer for Recording {
    fn call(&mut self, exchange: &Exchange<'_>) -> io::Result<()> {
        let started = Instant::now();
        let call = exchange.policy.ask(exchange.question);
        self.time_in_calls += started.elapsed();
        self.answers.push(call.answer.map_err(io::Error::other)?);
        Ok(())
    }
}

fn sandbox(nodes: u64, rounds: usize) {
    let name = format!("sandbox/{nodes} nodes");
    if !is_wanted(&name) {
        return;
    }
    let loaded = Loaded::new(&workloads::lending(nodes, 100));
    let mut recording = Recording::default();
    let total = loaded.simulation().run(&mut recording).unwrap().total;
    assert!(total.evictions > 0);
    let time = |is_native: bool| {
        let (time, summary) = loaded.time(is_native.then(|| recording.answers.clone()));
        assert_eq!(
            (summary.total.evictions, summary.total.waiting.mean),
            (total.evictions, total.waiting.mean)
        );
        assert_eq!(summary.policies.calls == 0, is_native);
        time
    };
    let case = Case { tasks: 100 * nodes, run: &mut || time(false) };
    let baseline = Case { tasks: 100 * nodes, run: &mut || time(true) };
    compare_long(&name, rounds, case, baseline, 1.01);

    // One pair of runs can differ by far more than the calls cost, so those are timed by themselves too.
    let share = 100.0 * recording.time_in_calls.div_duration_f64(time(true));
    println!(
        "  calls: {}, taking {:.0?}, which is {share:.3}% of the baseline",
        recording.answers.len(),
        recording.time_in_calls
    );
}

pub(crate) fn run() {
    growth("lending", |nodes| workloads::lending(nodes, 100), 100, 10_000, 5);
    growth("lending", |nodes| workloads::lending(nodes, 100), 100, 100_000, 3);
    growth("sizes", workloads::distinct_sizes, 20, 10_000, 3);
    growth("values", workloads::distinct_values, 10, 10_000, 3);
    growth("queues", workloads::many_queues, 20, 10_000, 3);
    growth("anti-affinity", workloads::anti_affinity, 3, 10_000, 5);
    sandbox(1_000, 101);
    sandbox(10_000, 15);
}
