//! The longest single call into the scheduler for each of some hard jobs, in CPU time.
//!
//! `cargo bench -p heddle-core --bench stalls [NAME..]` runs the cases with those names, or all.

mod cases;

use std::collections::BTreeMap;
use std::time::Duration;

use heddle_core::{Decision, JobId, JobSpec, Scheduler};

use self::cases::{CASES, Case};

const CALLS: [&str; 7] = ["submit", "lint", "decide", "finish", "explain", "filter", "cancel"];

/// While the hard job is there, another user starts and finishes so many small jobs, one a tick.
const SMALL_JOBS: usize = 200;
const TICK: Duration = Duration::from_millis(5);

/// Long enough for a job that waits to reserve room.
const LATER: Duration = Duration::from_secs(400);

/// With `HEDDLE_EFFORT` set, each slower call is compared with the effort that it has counted.
const SLOW: Duration = Duration::from_millis(20);

/// Only Linux has this file, and brings it up to date when the thread yields.
fn cpu_time() -> Duration {
    std::thread::yield_now();
    let figures = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap();
    Duration::from_nanos(figures.split(' ').next().unwrap().parse().unwrap())
}

struct Driver {
    scheduler: Scheduler,
    longest: BTreeMap<&'static str, Duration>,
    total: Duration,
}

impl Driver {
    fn call<T>(&mut self, name: &'static str, call: impl FnOnce(&mut Scheduler) -> T) -> T {
        let effort = self.scheduler.effort_spent();
        let start = cpu_time();
        let result = call(&mut self.scheduler);
        let spent = cpu_time() - start;
        if spent > SLOW && std::env::var_os("HEDDLE_EFFORT").is_some() {
            let counted = (self.scheduler.effort_spent() - effort) / 100_000;
            println!("  {name} took {spent:.1?}, and its effort says {counted}ms");
        }
        let longest = self.longest.entry(name).or_default();
        *longest = spent.max(*longest);
        self.total += spent;
        result
    }

    /// Decides until nothing is left to do now.
    fn settle(&mut self) -> Vec<Decision> {
        let mut all = Vec::new();
        loop {
            let mut decisions = self.call("decide", Scheduler::decide);
            if decisions.is_empty() && self.scheduler.next_wake() != Some(self.scheduler.now()) {
                return all;
            }
            all.append(&mut decisions);
        }
    }

    fn pass(&mut self, time: Duration) -> Vec<Decision> {
        self.scheduler.advance(self.scheduler.now() + time);
        self.settle()
    }

    /// Asks what a server asks when it takes a job.
    fn submit(&mut self, job: &JobSpec) -> Result<JobId, heddle_core::Error> {
        let id = self.call("submit", |scheduler| {
            scheduler.check_job_effort(job)?;
            scheduler.submit(job)
        })?;
        self.call("lint", |scheduler| {
            let exprs = job.tasks.iter().flat_map(|task| task.require.iter().chain(&task.prefer));
            exprs.flat_map(|expr| scheduler.lint_some(expr, 10)).take(10).count()
        });
        Ok(id)
    }

    fn run_small_jobs(&mut self) {
        for number in 0..SMALL_JOBS {
            let id = self.submit(&cases::small_job(number)).unwrap();
            for decision in self.pass(TICK) {
                if let Decision::Placed(placed) = decision
                    && placed.task.job == id
                {
                    self.call("finish", |scheduler| scheduler.finish(placed.run));
                }
            }
            self.call("cancel", |scheduler| scheduler.cancel(id));
            self.settle();
        }
    }

    fn explain(&mut self, id: JobId) {
        let mut next = Some(0);
        while let Some(from) = next {
            let part = self.call("explain", |scheduler| scheduler.explain_part(id, None, from));
            next = part.and_then(|(_, next)| next);
        }
    }

    fn take_total(&mut self) -> f64 {
        std::mem::take(&mut self.total).as_secs_f64() * 1e3
    }
}

fn measure(case: &Case, nodes: usize) {
    let mut scheduler = cases::cluster(nodes);
    let job = (case.prepare)(&mut scheduler, nodes);
    let mut driver = Driver { scheduler, longest: BTreeMap::new(), total: Duration::ZERO };
    if let Some(expr) = &job.tasks[0].require {
        let _ = driver.call("filter", |scheduler| {
            scheduler.check_filter_effort(expr)?;
            scheduler.matching_nodes(expr)
        });
    }
    let id = match driver.submit(&job) {
        Ok(id) => id,
        Err(error) => {
            println!("{:<14} refused in {:.1} ms: {error}", case.name, driver.take_total());
            return;
        }
    };
    let decisions = driver.settle();
    let is_placed = |it: &&Decision| matches!(it, Decision::Placed(_) | Decision::Held { .. });
    let placed = decisions.iter().filter(is_placed).count();
    let at_first = driver.take_total();
    driver.run_small_jobs();
    driver.pass(LATER);
    driver.run_small_jobs();
    let beside_others = driver.take_total();
    driver.explain(id);
    driver.call("cancel", |scheduler| scheduler.cancel(id));
    driver.settle();

    print!("{:<14}", case.name);
    for name in CALLS {
        let longest = driver.longest.get(name).copied().unwrap_or_default();
        print!("{:>9.1}", longest.as_secs_f64() * 1e3);
    }
    println!("{at_first:>10.0}{beside_others:>10.0}{placed:>9}");
}

fn main() {
    let names = Vec::from_iter(std::env::args().skip(1).filter(|arg| !arg.starts_with('-')));
    let nodes = std::env::var("HEDDLE_NODES").map_or(10_000, |text| text.parse().unwrap());
    println!("The longest call of each kind on {nodes} nodes, and then totals, in ms.");
    println!(
        "`at first` is until the job is placed or waits, and `after` is beside later small jobs."
    );
    println!("A case that is refused checks a limit on jobs.");
    print!("{:<14}", "case");
    for name in CALLS {
        print!("{name:>9}");
    }
    println!("{:>10}{:>10}{:>9}", "at first", "after", "placed");
    for case in CASES {
        if names.is_empty() || names.iter().any(|name| name == case.name) {
            measure(case, nodes);
        }
    }
}
