//! The heap stays level under jobs and filters in which every name is new.
//!
//! `HEDDLE_JOBS` sets how many jobs are measured, after at least as many that fill the capped tables.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::time::Duration;

use heddle_core::sharing::{Plan, Slot};
use heddle_core::trust::Admission;
use heddle_core::{
    Allowance, Config, Decision, JobSpec, NodeSpec, Order, Portion, QueueConfig, RunId, Scheduler,
    TaskSpec,
};
use heddle_grammar::{Dialect, Expr, parse};

thread_local! {
    static LIVE_BYTES: Cell<isize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[expect(unsafe_code, reason = "it passes each call on to the system's allocator")]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.set(LIVE_BYTES.get() + layout.size() as isize);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.set(LIVE_BYTES.get() - layout.size() as isize);
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn cluster(half_life: Option<Duration>) -> Scheduler {
    let mut queue = QueueConfig::new("default");
    queue.order = Some(Order::Fair);
    queue.preempt = Some(true);
    let mut half = Allowance::default();
    half.everywhere = Some(Portion::Share("50%".parse().unwrap()));
    queue.user_limit = Some(half);
    let mut config = Config::default();
    config.queues.push(queue);
    config.settings.half_life = half_life;
    let mut scheduler = Scheduler::new(&config).unwrap();
    for number in 0..8 {
        let mut node = NodeSpec::new(format!("n{number}"));
        node.rack = Some(format!("r{}", number / 4));
        node.resources = [("cpu".into(), 4.into()), ("gpu".into(), 4.into())].into();
        scheduler.add_node(&node).unwrap();
    }
    scheduler.install_policy(Slot::Cluster);
    scheduler.install_trust_policy();
    scheduler
}

/// Answers for the policies, and returns the runs that start.
fn settle(scheduler: &mut Scheduler) -> Vec<RunId> {
    let mut runs = Vec::new();
    loop {
        let decisions = scheduler.decide();
        if decisions.is_empty() {
            return runs;
        }
        for decision in decisions {
            match decision {
                Decision::Placed(placed) => runs.push(placed.run),
                Decision::Plan(request) => scheduler.answer(request.id, Ok(Plan::default())),
                Decision::Admit(request) => {
                    scheduler.answer_admission(request.id, Ok(Admission::Allow))
                }
                _ => {}
            }
        }
    }
}

fn expr(text: &str) -> Expr {
    parse(text, Dialect::Native).unwrap()
}

fn new_job(n: usize) -> JobSpec {
    let mut task = TaskSpec::new(format!("task{n}"), 2);
    task.tags = vec![format!("tag{n}"), "common".into()];
    task.resources.insert("cpu".into(), 1.into());
    task.resources.insert(format!("unwanted{n}"), 0.into());
    task.avoid.nodes.push(format!("host{n}"));
    let mut job = JobSpec::new(format!("job{n}"), Vec::new());
    job.user = Some(format!("user{n}"));
    job.tags.push(format!("kind{n}"));
    job.priority = n as i32;
    let mut require = format!("!has(key{n})");
    match n % 8 {
        0 => require = format!("count(all/tag{n}, scope{n}) == 0"),
        1 => require = format!("count(all/common, rack) < {n}"),
        2 => require = format!("skew(all/common, rack, where key{n} != a) < {n}"),
        3 => task
            .prefer
            .push(expr(&format!("node =~ '^n{n}' || count(job/j{n}/a, k{n}) > 0")).into()),
        4 => drop(task.resources.insert(format!("licence{n}"), 1.into())),
        5 => drop(task.resources.insert("gpu".into(), (5000 + n as u32).into())),
        6 => {
            job.gang = true;
            job.within = vec![format!("domain{n}"), "rack".into()];
        }
        _ => {}
    }
    task.require = Some(expr(&require).into());
    job.tasks.push(task);
    job
}

/// Returns the most bytes that were live after any of the jobs.
fn run(scheduler: &mut Scheduler, numbers: std::ops::Range<usize>) -> isize {
    let mut peak = 0;
    for n in numbers {
        let id = scheduler.submit(&new_job(n)).unwrap();
        let runs = settle(scheduler);
        scheduler.advance(scheduler.now() + Duration::from_millis(100));
        for run in runs {
            scheduler.finish(run);
        }
        scheduler.cancel(id);
        if n % 10 == 0 {
            let filter =
                format!("count(all/common, f{n}) == 0 || count(a{n}, rack) < 1 || g{n} =~ 'x{n}'");
            scheduler.matching_nodes(&expr(&filter)).unwrap();
        }
        settle(scheduler);
        peak = peak.max(LIVE_BYTES.get());
    }
    scheduler.audit().unwrap();
    peak
}

fn check_level(scheduler: &mut Scheduler, first_jobs: usize) {
    let more = std::env::var("HEDDLE_JOBS").map_or(8000, |text| text.parse().unwrap());
    // A hash table can still double, and names get longer, well after it has all its entries.
    let first_jobs = first_jobs.max(more);
    let first = run(scheduler, 8..first_jobs);
    let later = run(scheduler, first_jobs..first_jobs + more);
    println!("{first} bytes at most over {first_jobs} jobs, and {later} over {more} more");
    assert!(later - first < first / 20, "{first} bytes have become {later}");
}

#[test]
fn nothing_outlives_its_jobs_and_filters() {
    check_level(&mut cluster(None), 8000);
}

#[test]
fn past_use_is_kept_for_only_so_many_users_and_for_the_heaviest() {
    let mut scheduler = cluster(Some(Duration::from_secs(7 * 86_400)));
    let heavy = scheduler.submit(&new_job(7)).unwrap();
    assert_eq!(settle(&mut scheduler).len(), 2);
    scheduler.advance(scheduler.now() + Duration::from_secs(3600));
    scheduler.cancel(heavy);

    check_level(&mut scheduler, 32_000);
    assert!(scheduler.past_use().iter().any(|past| past.user.as_deref() == Some("user7")));
}
