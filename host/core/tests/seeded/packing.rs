//! A gang starts exactly if brute force finds it places: in free room, by eviction, on loans, or by all three.
//!
//! `HEDDLE_SEEDS=0..100000 cargo test -p heddle-core --test seeded brute_force` runs any range.

use std::time::Duration;

use fastrand::Rng;
use heddle_core::sharing::Grant;
use heddle_core::{Config, JobSpec, NodeSpec, PartitionConfig, QueueConfig, TaskSpec};

use crate::generate::{chance, pick, resources};
use crate::rig::{Rig, constraint};

const HOME: &str = "default";
const LENDER: &str = "pool";
/// A second home, which lends to the first but has no CPU.
const FRONT: &str = "front";
const GROUPS: [&str; 3] = ["a", "b", "c"];
const WHOLE_GPU: i64 = 1000;
const GANG_PRIORITY: i32 = 1;

/// A node, with the room that is left once all has gone that the gang may evict.
#[derive(Clone, Debug)]
struct Node {
    is_lent: bool,
    rack: u32,
    has_ssd: bool,
    cpu: i64,
    gpus: Vec<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Rule {
    None,
    Ssd,
    /// Fewer than so many others of its own group on the node.
    Spread(usize),
    Beside(usize),
    InRackOf(usize),
}

#[derive(Clone, Copy, Debug)]
struct Member {
    group: usize,
    cpu: i64,
    gpu: i64,
    rule: Rule,
}

#[derive(Debug)]
struct Puzzle {
    nodes: Vec<Node>,
    members: Vec<Member>,
    is_within_rack: bool,
    /// The CPU that the lender grants.
    loan_limit: i64,
}

impl Puzzle {
    /// Tries every node and device for each member after those in `places`.
    fn has_solution(&self, room: &[Node], places: &mut Vec<usize>) -> bool {
        let Some(member) = self.members.get(places.len()) else { return self.keeps_rules(places) };
        for (at, node) in room.iter().enumerate().filter(|(_, node)| node.cpu >= member.cpu) {
            for gpus in ways_to_take(&node.gpus, member.gpu) {
                let mut rest = room.to_vec();
                rest[at] = Node { cpu: node.cpu - member.cpu, gpus, ..*node };
                places.push(at);
                if self.has_solution(&rest, places) {
                    return true;
                }
                places.pop();
            }
        }
        false
    }

    fn keeps_rules(&self, places: &[usize]) -> bool {
        let placed = || self.members.iter().zip(places.iter().copied());
        let nodes_of = |group| placed().filter(move |it| it.0.group == group).map(|it| it.1);
        let rack = |node: usize| self.nodes[node].rack;
        let keeps_rule = |(member, node): (&Member, usize)| match member.rule {
            Rule::None => true,
            Rule::Ssd => self.nodes[node].has_ssd,
            Rule::Spread(most) => nodes_of(member.group).filter(|it| *it == node).count() <= most,
            Rule::Beside(group) => nodes_of(group).any(|it| it == node),
            Rule::InRackOf(group) => nodes_of(group).any(|it| rack(it) == rack(node)),
        };
        let loans = placed().filter(|(_, node)| self.nodes[*node].is_lent);
        placed().all(keeps_rule)
            && loans.map(|(member, _)| member.cpu).sum::<i64>() <= self.loan_limit
            && (!self.is_within_rack || places.iter().all(|it| rack(*it) == rack(places[0])))
    }
}

/// What may be left of the devices once a request is met: a fraction on any one, or whole ones.
fn ways_to_take(gpus: &[i64], request: i64) -> Vec<Vec<i64>> {
    if request == 0 {
        return vec![gpus.to_vec()];
    }
    let part = request.min(WHOLE_GPU);
    let mut ways = Vec::new();
    for device in (0..gpus.len()).filter(|device| gpus[*device] >= part) {
        let mut rest = gpus.to_vec();
        rest[device] -= part;
        ways.extend(ways_to_take(&rest, request - part));
    }
    ways
}

fn rig(loan_limit: i64) -> Rig {
    let mut config = Config::default();
    config.partitions = [HOME, LENDER, FRONT].map(PartitionConfig::new).into();
    config.queues = vec![QueueConfig::new("default")];
    config.queues[0].preempt = Some(true);
    let mut to_home = Grant::new(1, vec![0]);
    to_home.limit.push((0, loan_limit as u64));
    Rig::new(&config, vec![to_home, Grant::new(0, vec![1]), Grant::new(2, vec![0])])
}

fn add_node(rig: &mut Rig, rng: &mut Rng, index: usize, has_gpus: bool) -> Node {
    let node = Node {
        is_lent: index > 0 && chance(rng, 30),
        rack: rng.u32(0..2),
        has_ssd: chance(rng, 60),
        cpu: rng.i64(4..=10) * 1000,
        gpus: vec![WHOLE_GPU; if has_gpus { rng.usize(0..=2) } else { 0 }],
    };
    let mut spec = NodeSpec::new(format!("n{index}"));
    spec.partition = if node.is_lent { LENDER } else { HOME }.into();
    spec.rack = Some(format!("r{}", node.rack));
    spec.attributes.insert("ssd".into(), node.has_ssd.to_string());
    spec.resources = resources(node.cpu, 0, node.gpus.iter().sum());
    rig.scheduler.add_node(&spec).unwrap();
    node
}

/// Starts work that stays, work of a lower priority, and loans that the gang's partition has made.
fn add_work(rig: &mut Rig, rng: &mut Rng, index: usize, node: &mut Node) {
    let owner = if node.is_lent { LENDER } else { HOME };
    for serial in 0..rng.usize(0..=3) {
        let (stays, is_guest) = (chance(rng, 35), !node.is_lent && chance(rng, 40));
        let gpu = if node.gpus.is_empty() { 0 } else { pick(rng, &[0, 300, 500, WHOLE_GPU]) };
        let cpu = rng.i64(1..=3) * 1000;
        let mut task = TaskSpec::new("main", 1);
        task.resources = resources(cpu, 0, gpu);
        task.require = constraint(&format!("node == n{index}"));
        let home = match (stays, is_guest) {
            (true, _) => owner,
            (false, true) => LENDER,
            (false, false) => HOME,
        };
        task.partition = Some(home.into());
        let mut job = JobSpec::new(format!("work-{index}-{serial}"), vec![task]);
        job.priority = if stays { GANG_PRIORITY } else { 0 };
        let job = rig.submit(&job, None);
        rig.run_for(Duration::from_secs(600));
        match rig.start_of(job) {
            None => rig.scheduler.cancel(job),
            Some((_, placed)) if stays => {
                node.cpu -= cpu;
                placed.gpus.iter().for_each(|device| node.gpus[usize::from(*device)] -= gpu);
            }
            Some(_) => {}
        }
    }
}

fn draw_gang(rng: &mut Rng, has_gpus: bool) -> (JobSpec, Vec<Member>) {
    let groups = rng.usize(1..=GROUPS.len());
    let (mut tasks, mut members) = (Vec::new(), Vec::new());
    for (group, name) in GROUPS[..groups].iter().enumerate() {
        let other = (group + 1) % groups;
        let mut rules = vec![Rule::None, Rule::None, Rule::Ssd, Rule::Spread(rng.usize(1..=2))];
        if other != group {
            rules.extend([Rule::Beside(other), Rule::InRackOf(other)]);
        }
        let gpu = if has_gpus { pick(rng, &[0, 0, 300, 400, 600, 700, 1000, 2000]) } else { 0 };
        let member = Member { group, cpu: rng.i64(1..=6) * 1000, gpu, rule: pick(rng, &rules) };
        let count = rng.usize(1..=6 / groups);
        let mut task = TaskSpec::new(*name, count as u32);
        task.resources = resources(member.cpu, 0, gpu);
        task.require = match member.rule {
            Rule::None => None,
            Rule::Ssd => constraint("ssd"),
            Rule::Spread(most) => constraint(&format!("count({name}, node) < {most}")),
            Rule::Beside(other) => constraint(&format!("count({}, node) > 0", GROUPS[other])),
            Rule::InRackOf(other) => constraint(&format!("count({}, rack) > 0", GROUPS[other])),
        };
        tasks.push(task);
        members.extend(vec![member; count]);
    }
    let mut job = JobSpec::new("gang", tasks);
    (job.gang, job.priority) = (true, GANG_PRIORITY);
    job.within.extend(chance(rng, 35).then(|| "rack".into()));
    (job, members)
}

/// Gives the gang a task at its second home, with a node there that only this task can use.
fn add_launcher(rig: &mut Rig, job: &mut JobSpec) {
    let mut node = NodeSpec::new("front");
    node.partition = FRONT.into();
    node.resources = resources(0, 1000, 0);
    rig.scheduler.add_node(&node).unwrap();
    let mut launcher = TaskSpec::new("launcher", 1);
    launcher.partition = Some(FRONT.into());
    launcher.resources = node.resources;
    job.tasks.push(launcher);
}

#[test]
fn a_gang_starts_exactly_if_brute_force_can_place_it() {
    let (mut wrong, mut waited, mut mixed) = (Vec::new(), 0, 0);
    for seed in crate::chosen_seeds().unwrap_or(0..3000) {
        let rng = &mut Rng::with_seed(seed);
        let (has_gpus, loan_limit) = (rng.bool(), pick(rng, &[5000, 9000, 99_000, 99_000]));
        let mut rig = rig(loan_limit);
        let mut nodes = Vec::new();
        for index in 0..rng.usize(2..=5) {
            nodes.push(add_node(&mut rig, rng, index, has_gpus));
        }
        if chance(rng, 70) {
            for (index, node) in nodes.iter_mut().enumerate() {
                add_work(&mut rig, rng, index, node);
            }
        }
        let (mut job, members) = draw_gang(rng, has_gpus);
        if job.within.is_empty() && chance(rng, 30) {
            add_launcher(&mut rig, &mut job);
        }
        let puzzle = Puzzle { nodes, members, is_within_rack: !job.within.is_empty(), loan_limit };

        rig.evictions = 0;
        let gang = rig.submit(&job, None);
        rig.run_for(Duration::from_secs(600));
        let starts = || rig.starts.iter().map(|it| &it.1).filter(|it| it.task.job == gang);
        let fits = puzzle.has_solution(&puzzle.nodes, &mut Vec::new());
        let expected =
            if fits { job.tasks.iter().map(|task| task.count as usize).sum() } else { 0 };
        if starts().count() != expected || (!fits && rig.evictions > 0) {
            eprintln!("seed {seed}: fits is {fits}, {} evictions: {puzzle:?}", rig.evictions);
            wrong.push(seed);
        }
        waited += usize::from(!fits);
        mixed += usize::from(rig.evictions > 0 && starts().any(|it| it.borrowed));
    }
    assert_eq!(wrong, [0; 0], "brute force disagrees on these seeds");
    assert!(waited > 0 && mixed > 0, "the seeds are too easy");
}
