//! Both halves of law 7 under a stream of small tasks that never lets a node fall empty by itself:
//! large work starts soon after its blocker has ended, and until then the stream goes on.

use std::time::Duration;

use fastrand::Rng;
use heddle_core::sharing::Grant;
use heddle_core::{Config, JobId, JobSpec, NodeSpec, PartitionConfig, TaskSpec, Time};

use crate::generate::{pick, resources};
use crate::rig::{Rig, constraint};

const NODE_CPU: u32 = 8;
const MINUTE: Duration = Duration::from_secs(60);

/// Who the large job and the stream are to the partition that has the nodes.
#[derive(Clone, Copy, Debug)]
enum Standing {
    Owners,
    Borrowers,
}

#[derive(Debug)]
struct Trial {
    nodes: u32,
    standing: Standing,
    /// Nodes that the large job needs whole. The blocker is on one of them.
    width: u32,
    blocked_minutes: u32,
    /// Each task of the stream takes one CPU for a time from this range, in minutes.
    stream_minutes: (u32, u32),
}

struct Outcome {
    /// From the blocker's end to the large job's start.
    delay: Duration,
    /// Tasks of the stream that have started by the blocker's end.
    streamed: usize,
}

impl Trial {
    fn job(&self, name: String, count: u32, cpu: u32) -> JobSpec {
        let mut task = TaskSpec::new("main", count);
        task.resources = resources(i64::from(cpu) * 1000, 0, 0);
        task.partition = Some(match self.standing {
            Standing::Owners => "pool".into(),
            Standing::Borrowers => "default".into(),
        });
        JobSpec::new(name, vec![task])
    }

    fn rig(&self) -> Rig {
        let mut config = Config::default();
        config.partitions = ["default", "pool"].map(PartitionConfig::new).into();
        let mut rig = Rig::new(&config, vec![Grant::new(1, vec![0])]);
        for index in 0..self.nodes {
            let mut node = NodeSpec::new(format!("n{index}"));
            node.partition = "pool".into();
            node.attributes.insert("wanted".into(), (index < self.width).to_string());
            node.resources = resources(i64::from(NODE_CPU) * 1000, 0, 0);
            rig.scheduler.add_node(&node).unwrap();
        }
        let mut blocker = self.job("blocker".into(), 1, 1);
        blocker.tasks[0].require = constraint("node == n0");
        rig.submit(&blocker, Some(MINUTE * self.blocked_minutes));
        rig.run_for(Duration::ZERO);
        rig
    }

    /// Keeps some of the stream waiting at all times, each in a job that is younger than the large one.
    fn stream_for_a_minute(&self, rig: &mut Rig, rng: &mut Rng, submitted: &mut usize) {
        while *submitted < rig.starts.len() + (self.nodes * NODE_CPU) as usize {
            let (shortest, longest) = self.stream_minutes;
            let seconds = rng.u32(shortest * 60..=longest * 60);
            let job = self.job(format!("small-{submitted}"), 1, 1);
            rig.submit(&job, Some(Duration::from_secs(seconds.into())));
            *submitted += 1;
        }
        rig.run_for(MINUTE);
    }

    fn submit_large(&self, rig: &mut Rig) -> JobId {
        let mut large = self.job("large".into(), self.width, NODE_CPU);
        large.tasks[0].require = constraint("wanted");
        large.gang = self.width > 1;
        rig.submit(&large, Some(MINUTE))
    }

    fn run(&self, seed: u64, has_large_job: bool) -> Outcome {
        let (mut rig, mut rng, mut submitted) = (self.rig(), Rng::with_seed(seed), 0);
        self.stream_for_a_minute(&mut rig, &mut rng, &mut submitted);
        let large = has_large_job.then(|| self.submit_large(&mut rig));
        let unblocked = Time::ZERO + MINUTE * self.blocked_minutes;
        while rig.now < unblocked {
            self.stream_for_a_minute(&mut rig, &mut rng, &mut submitted);
        }
        let streamed = rig.starts.len();
        while large.is_some_and(|job| rig.start_of(job).is_none()) {
            assert!(rig.now < unblocked + MINUTE * 24 * 60, "seed {seed}: it starves in {self:?}");
            self.stream_for_a_minute(&mut rig, &mut rng, &mut submitted);
        }
        Outcome { delay: rig.now - unblocked, streamed }
    }

    /// The delay, and the percentage of the stream that ran in spite of the large job.
    fn measure(&self, seed: u64) -> (Duration, usize) {
        let (with, without) = (self.run(seed, true), self.run(seed, false));
        (with.delay, with.streamed * 100 / without.streamed)
    }
}

#[test]
fn a_whole_cluster_gang_that_is_blocked_for_ten_hours_leaves_the_stream_running() {
    for standing in [Standing::Owners, Standing::Borrowers] {
        let trial =
            Trial { nodes: 10, standing, width: 10, blocked_minutes: 600, stream_minutes: (5, 15) };
        let (delay, percent) = trial.measure(0);
        println!(
            "{standing:?}: starts {delay:?} after its blocker, and {percent}% of the stream ran"
        );
        assert!(percent >= 85 && delay <= 90 * MINUTE);
    }
}

#[test]
fn large_work_starts_once_the_tasks_that_outlast_its_blocker_have_ended() {
    for seed in crate::chosen_seeds().unwrap_or(0..60) {
        let rng = &mut Rng::with_seed(seed);
        let nodes = rng.u32(1..=5);
        let trial = Trial {
            nodes,
            standing: pick(rng, &[Standing::Owners, Standing::Borrowers]),
            width: rng.u32(1..=nodes),
            blocked_minutes: pick(rng, &[20, 75, 600, 1500]),
            stream_minutes: pick(rng, &[(5, 15), (10, 10), (1, 50), (70, 200)]),
        };
        let (delay, percent) = trial.measure(seed);
        let longest = trial.stream_minutes.1;
        // A task that outlasts `reserve-for` looks like a blocker, until the patience has doubled.
        let allowed = if longest < 60 { longest + 11 } else { 4 * longest };
        assert!(delay <= MINUTE * allowed, "seed {seed}: {delay:?} late in {trial:?}");
        if trial.blocked_minutes >= 600 && longest < 60 {
            assert!(percent >= 75, "seed {seed}: {percent}% of the stream ran in {trial:?}");
        }
    }
}
