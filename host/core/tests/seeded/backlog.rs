//! A long backlog of different sizes is served in the order in which a scan of all of it would be.

use std::cmp::Reverse;

use fastrand::Rng;
use heddle_core::{Config, Decision, JobSpec, NodeSpec, QueueConfig, RunId, Scheduler, TaskSpec};

const CAPACITY: u32 = 100_000;
const QUEUES: usize = 5;

#[derive(Clone, Copy)]
struct Task {
    queue: usize,
    priority: i32,
    /// Of `cpu` and `disks`.
    size: [u32; 2],
}

fn used<'a>(tasks: impl Iterator<Item = &'a Task> + Clone) -> [u32; 2] {
    [0, 1].map(|at| tasks.clone().map(|it| it.size[at]).sum())
}

#[test]
fn the_foremost_task_that_fits_goes_next() {
    for seed in 0..10 {
        let (mut rng, mut config) = (Rng::with_seed(seed), Config::default());
        config.queues = (0..QUEUES).map(|it| QueueConfig::new(format!("q{it}"))).collect();
        let (mut scheduler, mut node) = (Scheduler::new(&config).unwrap(), NodeSpec::new("n"));
        node.resources = ["cpu", "disks"].map(|it| (it.into(), CAPACITY.into())).into();
        // Enough of them for a class to watch room, and not the nodes one by one.
        for at in 0..10 {
            node.name = format!("n{at}");
            scheduler.add_node(&node).unwrap();
        }
        let (mut waiting, mut running) = (Vec::new(), Vec::<(RunId, usize, Task)>::new());
        for step in 0..1500 {
            for part in 0..if step == 0 { 300 } else { rng.u32(0..2) } {
                let size = [(); 2].map(|()| rng.u32(1..CAPACITY / 3));
                let task = Task { queue: rng.usize(..QUEUES), priority: rng.i32(0..2), size };
                let mut job =
                    JobSpec::new(format!("j{step}-{part}"), vec![TaskSpec::new("main", 1)]);
                job.tasks[0].resources =
                    [("cpu".into(), size[0].into()), ("disks".into(), size[1].into())].into();
                (job.queue, job.priority) = (format!("q{}", task.queue), task.priority);
                waiting.push((scheduler.submit(&job).unwrap(), task));
            }
            for _ in 0..rng.usize(0..3).min(running.len()) {
                let (run, ..) = running.swap_remove(rng.usize(..running.len()));
                scheduler.finish(run);
            }
            let fits = |running: &[(_, usize, Task)], task: &Task| {
                let beside = |node| {
                    used(
                        running.iter().filter(move |it| it.1 == node).map(|it| &it.2).chain([task]),
                    )
                };
                (0..10).any(|node| beside(node).iter().all(|it| *it <= CAPACITY))
            };
            for decision in scheduler.decide() {
                let Decision::Placed(placed) = decision else { continue };
                let share = |queue| {
                    used(running.iter().map(|it| &it.2).filter(|it| it.queue == queue))
                        .into_iter()
                        .max()
                };
                let at = waiting.iter().position(|(job, _)| *job == placed.task.job).unwrap();
                let (job, own) = waiting.remove(at);
                for (rival, other) in waiting.iter().filter(|(_, it)| fits(&running, it)) {
                    let is_ahead = if other.queue == own.queue {
                        (Reverse(other.priority), rival) < (Reverse(own.priority), &job)
                    } else {
                        share(other.queue) < share(own.queue)
                    };
                    assert!(!is_ahead, "seed {seed}, step {step}: {job:?} overtakes {rival:?}");
                }
                running.push((placed.run, placed.node.index(), own));
            }
            assert!(
                !waiting.iter().any(|(_, it)| fits(&running, it)),
                "seed {seed}, step {step}: a task sleeps"
            );
        }
    }
}
