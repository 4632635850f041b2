//! The speed targets. criterion times each case; the ratios that the targets name are then taken
//! from the medians of this run's samples. `docs/performance.md` has the method.

mod planner;
mod throughput;

use std::cell::RefCell;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput};

/// Times `case`, which returns the time that it measured itself, and gives the median per element.
/// `None` if a filter on the command line leaves the case out.
fn measure(
    criterion: &mut Criterion,
    name: &str,
    elements: u64,
    mut case: impl FnMut() -> Duration,
) -> Option<f64> {
    let samples = RefCell::new(Vec::new());
    let (group, id) = name.split_once('/').expect("a name is group/case");
    let mut group = criterion.benchmark_group(group);
    group
        .sample_size(10)
        .sampling_mode(SamplingMode::Flat)
        .throughput(Throughput::Elements(elements));
    group.warm_up_time(Duration::from_millis(100)).measurement_time(Duration::from_secs(2));
    group.bench_function(id, |bencher| {
        bencher.iter_custom(|rounds| {
            (0..rounds).map(|_| case()).inspect(|time| samples.borrow_mut().push(*time)).sum()
        });
    });
    group.finish();
    let mut samples = samples.into_inner();
    samples.sort_unstable();
    samples.get(samples.len() / 2).map(|median| median.as_secs_f64() / elements as f64)
}

fn print_ratio(what: &str, cost: Option<f64>, baseline: Option<f64>, target: f64) {
    if let Some((cost, baseline)) = cost.zip(baseline) {
        let (ratio, cost, baseline) = (cost / baseline, cost * 1e6, baseline * 1e6);
        println!(
            "{what}: {cost:.2} µs / {baseline:.2} µs = {ratio:.2} (target: at most {target})\n"
        );
    }
}

fn main() {
    let criterion = &mut Criterion::default().configure_from_args();
    throughput::run(criterion);
    planner::run(criterion);
    criterion.final_summary();
}
