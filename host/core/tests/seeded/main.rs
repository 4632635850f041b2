//! Seeded simulation: a seed picks a cluster, a workload, failures, an unreliable driver and hostile
//! policies; an odd one also evidence and trust policies. A plain model that shares no code with the scheduler checks every decision.
//!
//! `HEDDLE_SEEDS=0..100000` runs any range, and `HEDDLE_SEEDS=7` one seed with its whole history.

mod backlog;
mod bitmaps;
mod decisions;
mod digest;
mod driver;
mod generate;
mod live;
mod model;
mod plain;
mod rest;
mod trust;
mod trust_driver;

use std::io::Write;
use std::ops::Range;
use std::panic::catch_unwind;

use crate::driver::Coverage;

const MAX_FAILURES: usize = 20;

/// From here on a seed also has the inputs of `live`. Those before keep the histories that found faults.
const FIRST_LIVE_SEED: u64 = 1_000_000;

/// Seeds beyond the usual range that have each found a fault, real or planted.
const PAST_FAULTS: &[u64] = &[
    515, 1550, 1802, 2234, 2882, 35_846, 36_540, 39_406, 41_444, 48_298, 52_695, 74_693, 76_818,
    79_256, 81_326, 97_086, 126_138, 147_652, 149_486, 166_056,
];

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("HEDDLE_SEEDS") else { return 0..400 };
    let number = |text: &str| text.parse::<u64>().expect("HEDDLE_SEEDS is a number or FROM..TO");
    text.split_once("..")
        .map_or_else(|| number(&text)..number(&text) + 1, |(from, to)| number(from)..number(to))
}

#[test]
fn the_laws_hold() {
    let seeds = seeds();
    let is_verbose = seeds.end - seeds.start == 1;
    let (mut coverage, mut failures) = (Coverage::new(), 0);
    let past_faults = if std::env::var_os("HEDDLE_SEEDS").is_none() { PAST_FAULTS } else { &[] };
    let live = (FIRST_LIVE_SEED..FIRST_LIVE_SEED + 200).filter(|_| !past_faults.is_empty());
    for seed in seeds.clone().chain(past_faults.iter().copied()).chain(live) {
        if (seed + 1) % 10_000 == 0 {
            // Past the test harness, which holds back what `eprintln!` writes.
            _ = writeln!(std::io::stderr(), "at seed {seed}, with {failures} failures");
        }
        let outcome = catch_unwind(|| {
            let (first, coverage) = driver::run(seed, false, is_verbose);
            let (second, _) = driver::run(seed, true, false);
            let difference =
                (0..first.len().max(second.len())).find(|at| first.get(*at) != second.get(*at));
            let difference = difference.map(|at| (first.get(at), second.get(at)));
            assert_eq!(
                difference, None,
                "law 6: a second run, which also explains, decides otherwise"
            );
            coverage
        });
        match outcome {
            Ok(seen) => seen
                .into_iter()
                .for_each(|(what, times)| *coverage.entry(what).or_default() += times),
            Err(_) => {
                eprintln!(
                    "seed {seed} fails: HEDDLE_SEEDS={seed} cargo test -p heddle-core --test seeded the_laws"
                );
                failures += 1;
                assert!(failures < MAX_FAILURES, "stopped after {failures} failures");
            }
        }
    }
    assert_eq!(failures, 0);
    println!("{coverage:#?}");
    if !past_faults.is_empty() {
        let missed: Vec<_> =
            driver::MUST_HAPPEN.iter().filter(|what| !coverage.contains_key(*what)).collect();
        assert!(missed.is_empty(), "no seed has led to {missed:?}");
    }
}
