//! The speed targets. criterion times each case. Its baseline runs just before each sample, so that
//! their ratio holds on a machine whose speed drifts. `docs/performance.md` has the method.

mod attest;
mod planner;
mod throughput;

use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput};

// As in the binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Some work, which times itself so that its set-up does not count.
struct Case<'a> {
    tasks: u64,
    run: &'a mut dyn FnMut() -> Duration,
}

/// Prints the median cost per task of both, and the median of their ratios.
fn compare(criterion: &mut Criterion, name: &str, case: Case<'_>, baseline: Case<'_>, target: f64) {
    let mut pairs = Vec::new();
    let mut sample = |_| {
        let (before, own) = ((baseline.run)(), (case.run)());
        pairs.push(
            [(own, case.tasks), (before, baseline.tasks)]
                .map(|(time, tasks)| 1e6 * time.as_secs_f64() / tasks as f64),
        );
        own
    };
    let (group, id) = name.split_once('/').expect("a name is group/case");
    let mut group = criterion.benchmark_group(group);
    group
        .sample_size(10)
        .sampling_mode(SamplingMode::Flat)
        .throughput(Throughput::Elements(case.tasks));
    group.warm_up_time(Duration::from_millis(100)).measurement_time(Duration::from_secs(4));
    group.bench_function(id, |bencher| {
        bencher.iter_custom(|rounds| (0..rounds).map(&mut sample).sum())
    });
    group.finish();

    let median = |figure: fn(&[f64; 2]) -> f64| {
        let mut figures: Vec<_> = pairs.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures[figures.len() / 2]
    };
    if !pairs.is_empty() {
        let (own, before, ratio) =
            (median(|it| it[0]), median(|it| it[1]), median(|it| it[0] / it[1]));
        println!(
            "{name}: {own:.2} µs a task against {before:.2} µs, ratio {ratio:.2} (target: at most {target})"
        );
    }
}

fn main() {
    let criterion = &mut Criterion::default().configure_from_args();
    throughput::run(criterion);
    planner::run(criterion);
    attest::run(criterion);
    criterion.final_summary();
}
