//! What a task costs under a backlog: against a plain one, and against the same load at a tenth of the size.

use std::cell::LazyCell;
use std::time::Instant;

use crate::busy_clusters::{self as loads, Load};
use crate::is_wanted;
use crate::simulations::Loaded;
use crate::spread::Spread;

const ROUNDS: usize = 5;
const PLAIN_NODES: u64 = 2000;

/// Makes a load of some size.
type Workload = fn(u64) -> Load;

const CASES: [(&str, Workload, u64); 8] = [
    ("gangs", loads::gangs, 2000),
    ("gangs in one rack", loads::rack_gangs, 2000),
    ("gangs of mixed sizes", loads::mixed_gangs, 2000),
    ("priority", loads::priority, 2000),
    ("anti-affinity", loads::anti_affinity, 2000),
    ("node churn", loads::node_churn, 2000),
    ("many users", loads::many_users, 1000),
    ("a year", loads::long_backlog, 365),
];

/// Simulates so many times, and returns the microseconds for each task that was submitted.
fn cost(loaded: &Loaded, times: u64) -> f64 {
    let started = Instant::now();
    let mut tasks = 0;
    for _ in 0..times {
        let summary = loaded.simulation().run(&mut ()).unwrap();
        assert!(summary.total.tasks.finished > 0 && summary.policies.faults == 0);
        tasks += summary.total.tasks.submitted;
    }
    1e6 * started.elapsed().as_secs_f64() / tasks as f64
}

pub(crate) fn run() {
    let plain = LazyCell::new(|| Loaded::new(&loads::plain(PLAIN_NODES).text()));
    for (name, workload, size) in CASES {
        let name = format!("busy/{name}");
        if !is_wanted(&name) {
            continue;
        }
        let [large, small] = [size, size / 10].map(|size| Loaded::new(&workload(size).text()));
        let rounds = [(); ROUNDS].map(|()| [cost(&plain, 1), cost(&small, 10), cost(&large, 1)]);
        let own = Spread::of(rounds.iter().map(|[_, _, own]| *own)).median;
        let to_plain = Spread::of(rounds.iter().map(|[plain, _, own]| own / plain));
        let to_tenth = Spread::of(rounds.iter().map(|[_, tenth, own]| own / tenth));
        println!(
            "{name}: {own:.1} µs a task, ratio to plain {to_plain:.2} (target: at most 10), to a tenth {to_tenth:.2} (target: at most 2)"
        );
    }
}
