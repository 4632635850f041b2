//! Seeded simulation: a seed picks a cluster, a workload, failures, an unreliable driver and hostile
//! policies; an odd one also evidence and trust policies. A plain model that shares no code with the scheduler checks every decision.
//!
//! Each seed also has a disrupted variant, in which the scheduler is rebuilt, jobs are entered again,
//! and other schedulers' work comes and goes.
//!
//! `HEDDLE_SEEDS=0..100000` runs both variants of any range, and `HEDDLE_SEEDS=7` those of one seed with
//! their whole histories. `HEDDLE_VARIANT=plain` or `disrupted` leaves the other variant out.

mod backlog;
mod bitmaps;
mod claims;
mod coverage;
mod decisions;
mod disruptions;
mod driver;
mod gangs;
mod generate;
mod graces;
mod inputs;
mod law_7;
mod limits_in_time;
mod live;
mod loans;
mod matching;
mod model;
mod occupants;
mod open_jobs;
mod packing;
mod plain;
mod rebuild;
mod reconcile;
mod reentry;
mod rest;
mod resume;
mod rig;
mod rights;
mod sharing_driver;
mod starvation;
mod strangers;
mod terms;
mod trust;
mod trust_driver;
mod views;

use std::io::Write;
use std::ops::Range;
use std::panic::catch_unwind;

use crate::coverage::{Coverage, MUST_HAPPEN};
use crate::driver::Case;

const MAX_FAILURES: usize = 20;

/// From here on a seed also has the inputs of `live`. Those before keep the histories that found faults.
const FIRST_LIVE_SEED: u64 = 1_000_000;

/// And from here on also `within`, `min-count`, time limits, drains with deadlines and a short `reserve-for`.
const FIRST_GANG_SEED: u64 = 2_000_000;

/// And from here on also grants with tests and of whole nodes, data, ceilings, views that policies shape,
/// and trust policies that read labels or keep classes of work apart.
const FIRST_TERMS_SEED: u64 = 3_000_000;

/// Seeds beyond the usual range that have each found a fault, real or planted.
const PAST_FAULTS: &[u64] = &[
    189, 515, 935, 1285, 1550, 1786, 1802, 2234, 2882, 7752, 8342, 10_058, 14_021, 16_010, 17_682,
    21_447, 21_661, 24_712, 25_384, 26_905, 31_502, 35_846, 36_540, 39_406, 41_444, 48_298, 48_648,
    52_695, 54_636, 68_416, 69_188, 71_171, 74_693, 75_970, 76_818, 79_256, 81_326, 83_817, 84_432,
    85_369, 90_188, 95_633, 97_086, 126_138, 147_652, 149_486, 166_056, 1_000_863, 2_000_404,
    2_000_544, 2_000_648, 2_001_606, 2_001_628, 2_001_800, 2_002_836, 2_004_064, 2_004_160,
    2_010_451, 3_000_014, 3_000_417, 3_001_167, 3_001_265, 3_002_276, 3_002_344,
];

/// The same for the disrupted variant.
const PAST_DISRUPTED_FAULTS: &[u64] = &[
    323, 505, 673, 793, 875, 6422, 10_948, 14_198, 27_014, 33_808, 33_892, 51_297, 66_543, 82_765,
    1_000_071, 1_002_087, 1_002_480, 1_005_398, 2_000_158, 2_000_300, 2_000_428, 2_006_586,
    3_000_051, 3_000_251, 3_000_373, 3_000_697, 3_002_231,
];

fn chosen_seeds() -> Option<Range<u64>> {
    let text = std::env::var("HEDDLE_SEEDS").ok()?;
    let number = |text: &str| text.parse::<u64>().expect("HEDDLE_SEEDS is a number or FROM..TO");
    match text.split_once("..") {
        Some((from, to)) => Some(number(from)..number(to)),
        None => Some(number(&text)..number(&text) + 1),
    }
}

fn default_cases() -> Vec<Case> {
    let live_seeds = |count| FIRST_LIVE_SEED..FIRST_LIVE_SEED + count;
    let gang_seeds = |count| FIRST_GANG_SEED..FIRST_GANG_SEED + count;
    let terms_seeds = |count| FIRST_TERMS_SEED..FIRST_TERMS_SEED + count;
    let mut cases = Vec::new();
    let plain = (0..300).chain(live_seeds(200)).chain(gang_seeds(200)).chain(terms_seeds(200));
    for seed in plain.chain(PAST_FAULTS.iter().copied()) {
        cases.push(Case { seed, is_disrupted: false });
    }
    let disrupted = (0..100).chain(live_seeds(60)).chain(gang_seeds(60)).chain(terms_seeds(60));
    for seed in disrupted.chain(PAST_DISRUPTED_FAULTS.iter().copied()) {
        cases.push(Case { seed, is_disrupted: true });
    }
    cases
}

fn chosen_cases(seeds: Range<u64>) -> Vec<Case> {
    let mut cases = Vec::new();
    for seed in seeds {
        cases.push(Case { seed, is_disrupted: false });
        cases.push(Case { seed, is_disrupted: true });
    }
    match std::env::var("HEDDLE_VARIANT").as_deref() {
        Ok("plain") => cases.retain(|case| !case.is_disrupted),
        Ok("disrupted") => cases.retain(|case| case.is_disrupted),
        Ok(other) => panic!("HEDDLE_VARIANT is `plain` or `disrupted`, not `{other}`"),
        Err(_) => {}
    }
    cases
}

fn run_twice(case: Case, is_verbose: bool) -> Coverage {
    let (first, coverage) = driver::run(case, false, is_verbose);
    let (second, _) = driver::run(case, true, false);
    let difference =
        (0..first.len().max(second.len())).find(|at| first.get(*at) != second.get(*at));
    let difference = difference.map(|at| (first.get(at), second.get(at)));
    assert_eq!(difference, None, "law 6: a second run, which also explains, decides otherwise");
    coverage
}

#[test]
fn the_laws_hold() {
    let seeds = chosen_seeds();
    let is_verbose = seeds.as_ref().is_some_and(|seeds| seeds.end - seeds.start == 1);
    let (mut coverage, mut failures) = (Coverage::new(), 0);
    for case in seeds.clone().map_or_else(default_cases, chosen_cases) {
        let Case { seed, is_disrupted } = case;
        let variant = if is_disrupted { "disrupted" } else { "plain" };
        if is_verbose {
            println!("seed {seed}, {variant}");
        }
        if (seed + 1) % 10_000 == 0 && !is_disrupted {
            // Past the test harness, which holds back what `eprintln!` writes.
            _ = writeln!(std::io::stderr(), "at seed {seed}, with {failures} failures");
        }
        let Ok(seen) = catch_unwind(|| run_twice(case, is_verbose)) else {
            eprintln!(
                "seed {seed} fails, {variant}: HEDDLE_SEEDS={seed} cargo test -p heddle-core --test seeded the_laws"
            );
            failures += 1;
            assert!(failures < MAX_FAILURES, "stopped after {failures} failures");
            continue;
        };
        for (what, times) in seen {
            *coverage.entry(what).or_default() += times;
        }
    }
    assert_eq!(failures, 0);
    println!("{coverage:#?}");
    if seeds.is_none() {
        let missed: Vec<_> =
            MUST_HAPPEN.iter().filter(|what| !coverage.contains_key(*what)).collect();
        assert!(missed.is_empty(), "no seed has led to {missed:?}");
    }
}
