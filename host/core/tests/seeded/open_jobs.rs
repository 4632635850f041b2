//! Open jobs that ask, withdraw and finish at random, amid loans, guarantees and failures. Each is
//! followed by a plain list of the tasks that it has been told of.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use heddle_core::sharing::{Grant, Plan, Slot};
use heddle_core::{
    Config, Decision, JobId, JobSpec, NodeId, NodeSpec, Outcome, PartitionConfig, Portion,
    QueueConfig, RunId, Scheduler, TaskId, TaskSpec,
};

use crate::coverage::Coverage;
use crate::generate::{chance, pick, resources};
use crate::rig::constraint;

const QUEUES: [&str; 5] = ["sure", "capped", "home.ann", "home.bob", "home.cy"];

/// Each group's name, its home and its CPUs.
const KINDS: [(&str, &str, i64); 5] = [
    ("master", "default", 1),
    ("small", "default", 1),
    ("large", "default", 4),
    ("apart", "default", 2),
    ("owner", "pool", 3),
];

#[derive(Default)]
struct Book {
    /// The name that each number of a group has now.
    names: BTreeMap<u32, &'static str>,
    waiting: BTreeSet<TaskId>,
}

struct Trial {
    rng: Rng,
    scheduler: Scheduler,
    nodes: Vec<NodeId>,
    books: BTreeMap<JobId, Book>,
    runs: BTreeMap<RunId, TaskId>,
    /// Their eviction has been requested.
    doomed: Vec<RunId>,
    submitted: usize,
    seen: Coverage,
}

fn config(rng: &mut Rng) -> Config {
    let share = |text: &str| Some(Portion::Share(text.parse().unwrap()));
    let [mut sure, mut capped, mut home, mut template] =
        ["sure", "capped", "home", "*"].map(QueueConfig::new);
    sure.guarantee.everywhere = share("50%");
    capped.limit.everywhere = share("50%");
    template.preempt = Some(true);
    home.template = Some(Box::new(template));
    let mut config = Config::default();
    config.partitions = ["default", "pool"].map(PartitionConfig::new).into();
    config.queues = vec![sure, capped, home];
    config.settings.grace = Duration::from_secs(pick(rng, &[0, 5]));
    config.settings.reserve_after = Some(Duration::from_secs(pick(rng, &[3, 300])));
    config.settings.master_limit = pick(rng, &["10%", "50%"]).parse().unwrap();
    config
}

impl Trial {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut scheduler = Scheduler::new(&config(&mut rng)).unwrap();
        scheduler.install_policy(Slot::Cluster);
        let mut nodes = Vec::new();
        for (index, partition) in ["default", "default", "pool", "pool"].into_iter().enumerate() {
            let mut node = NodeSpec::new(format!("n{index}"));
            node.partition = partition.into();
            node.resources = resources(rng.i64(4..=8) * 1000, 0, 0);
            nodes.push(scheduler.add_node(&node).unwrap());
        }
        let (books, runs, doomed, seen) = Default::default();
        Self { rng, scheduler, nodes, books, runs, doomed, submitted: 0, seen }
    }

    fn note(&mut self, what: &'static str) {
        *self.seen.entry(what).or_default() += 1;
    }

    fn step(&mut self) {
        let job = self.rng.choice(self.books.keys()).copied();
        let run = self.rng.choice(self.runs.keys()).copied();
        let node = pick(&mut self.rng, &self.nodes);
        match (self.rng.u32(0..40), job, run) {
            (0..3, ..) | (_, None, _) => self.submit(),
            (3..20, Some(job), _) => self.request(job),
            (20..26, _, Some(run)) => _ = self.scheduler.finish(run),
            (26, Some(job), _) => {
                self.scheduler.cancel(job);
                self.books.remove(&job);
            }
            (27, ..) => self.scheduler.node_down(node),
            (28..31, ..) => self.scheduler.node_up(node),
            (31..35, ..) => self.confirm_evictions(),
            _ => self.pass(2),
        }
        // A request may come before the scheduler has had its turn.
        for decision in self.scheduler.take_consequences() {
            self.follow(decision);
        }
        if chance(&mut self.rng, 70) {
            self.settle();
        }
    }

    fn submit(&mut self) {
        self.submitted += 1;
        let mut spec = JobSpec::new(format!("j{}", self.submitted), Vec::new());
        spec.is_open = true;
        spec.queue = pick(&mut self.rng, &QUEUES).into();
        spec.priority = self.rng.i32(0..2);
        self.books.insert(self.scheduler.submit(&spec).unwrap(), Book::default());
    }

    fn request(&mut self, job: JobId) {
        let (name, home, cpu) = pick(&mut self.rng, &KINDS);
        let mut tasks = TaskSpec::new(name, pick(&mut self.rng, &[0, 0, 1, 2, 5]));
        tasks.is_master = name == "master";
        tasks.partition = Some(home.into());
        tasks.resources = resources(cpu * 1000, 0, 0);
        tasks.priority = self.rng.i32(0..2);
        tasks.avoid.nodes.extend(chance(&mut self.rng, 20).then(|| "n0".to_owned()));
        tasks.require = constraint("count(apart, node) == 0").filter(|_| name == "apart");
        let now = self.scheduler.now();
        let requested = self.scheduler.open_job(job).unwrap().request(&tasks, now).unwrap();

        let book = self.books.get_mut(&job).unwrap();
        let task = |index| TaskId::new(job, requested.group, index);
        let is_of_group = |it: &&TaskId| (it.job, it.group) == (job, requested.group);
        if book.names.insert(requested.group, name).is_some_and(|old| old != name) {
            let mut live = book.waiting.iter().chain(self.runs.values());
            assert_eq!(live.find(is_of_group), None, "a live group's number is used again");
        }
        for &index in &requested.withdrawn {
            assert!(book.waiting.remove(&task(index)), "only what waits is withdrawn");
        }
        for &index in &requested.added {
            assert!(self.runs.values().all(|it| *it != task(index)), "a run's index is used again");
            assert!(book.waiting.insert(task(index)));
        }
        assert_eq!(book.waiting.iter().filter(is_of_group).count(), tasks.count as usize);
    }

    fn confirm_evictions(&mut self) {
        for run in std::mem::take(&mut self.doomed) {
            self.scheduler.evicted(run);
        }
    }

    fn pass(&mut self, seconds: u64) {
        self.scheduler.advance(self.scheduler.now() + Duration::from_secs(seconds));
    }

    fn settle(&mut self) {
        loop {
            let decisions = self.scheduler.decide();
            if decisions.is_empty() {
                return self.scheduler.audit().unwrap();
            }
            decisions.into_iter().for_each(|decision| self.follow(decision));
        }
    }

    fn follow(&mut self, decision: Decision) {
        match decision {
            Decision::Plan(request) => {
                let mut plan = Plan::default();
                plan.grants = vec![Grant::new(1, vec![0]), Grant::new(0, vec![1])];
                self.scheduler.answer(request.id, Ok(plan));
            }
            Decision::Placed(placed) => {
                let book = self.books.get_mut(&placed.task.job).unwrap();
                assert!(book.waiting.remove(&placed.task), "{placed:?} has not been asked for");
                let is_master = book.names[&placed.task.group] == "master";
                assert!(!(is_master && placed.borrowed), "a master borrows");
                self.runs.insert(placed.run, placed.task);
                self.note(if placed.borrowed { "a loan" } else { "a start at home" });
            }
            Decision::Ended { run, outcome, .. } => {
                let task = self.runs.remove(&run).unwrap();
                if let Some(book) = self.books.get_mut(&task.job)
                    && matches!(outcome, Outcome::Evicted(_) | Outcome::Lost)
                {
                    assert!(book.waiting.insert(task));
                }
            }
            Decision::Evict { run, reason, .. } => {
                self.doomed.push(run);
                self.note(reason.code());
            }
            Decision::Reprieved { .. } => self.note("a reprieve"),
            Decision::Reserved { .. } => self.note("a reservation"),
            _ => {}
        }
    }

    /// Whatever has been asked for runs in the end, and the jobs outlive their tasks.
    fn run_out(&mut self) {
        self.nodes.iter().for_each(|node| self.scheduler.node_up(*node));
        for _ in 0..1000 {
            self.confirm_evictions();
            self.pass(10);
            self.settle();
            if self.runs.is_empty() && self.books.values().all(|book| book.waiting.is_empty()) {
                let jobs = Vec::from_iter(self.books.keys().copied());
                return assert!(jobs.into_iter().all(|job| self.scheduler.open_job(job).is_ok()));
            }
            self.runs.keys().for_each(|run| _ = self.scheduler.finish(*run));
        }
        panic!("some task never runs");
    }
}

#[test]
fn open_jobs_get_what_they_ask_for_and_no_more() {
    let mut seen = BTreeSet::new();
    for seed in crate::chosen_seeds().unwrap_or(0..300) {
        println!("seed {seed}");
        let mut trial = Trial::new(seed);
        (0..300).for_each(|_| trial.step());
        trial.run_out();
        seen.extend(trial.seen.into_keys());
    }
    if crate::chosen_seeds().is_none() {
        for what in ["a loan", "reclaim", "guarantee", "priority", "a reprieve", "a reservation"] {
            assert!(seen.contains(what), "no seed has led to {what}");
        }
    }
}

#[test]
fn a_group_that_takes_over_a_number_or_a_name_is_counted_by_its_own_tags() {
    for later_name in ["first", "later"] {
        let mut scheduler = Trial::new(0).scheduler;
        let mut start = |job: &str, name: &str, count, tag: &str| {
            let mut spec = JobSpec::new(job, Vec::new());
            (spec.is_open, spec.queue) = (true, "sure".into());
            let id = scheduler.job(job).unwrap_or_else(|| scheduler.submit(&spec).unwrap());
            let mut tasks = TaskSpec::new(name, count);
            tasks.borrow = false;
            tasks.tags = vec![tag.into()];
            tasks.require = constraint("count(all/zk, node) == 0").filter(|_| tag == "zk");
            let now = scheduler.now();
            scheduler.open_job(id).unwrap().request(&tasks, now).unwrap();
            let mut started = 0;
            for decision in scheduler.decide() {
                if let Decision::Placed(placed) = decision {
                    started += 1;
                    if tag != "zk" {
                        scheduler.finish(placed.run);
                    }
                }
            }
            started
        };
        assert_eq!(start("other", "first", 1, "zk"), 1);
        assert_eq!(start("app", "first", 1, "plain"), 1);
        assert_eq!(start("app", later_name, 3, "zk"), 1);
    }
}
