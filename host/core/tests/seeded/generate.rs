//! Random clusters, queues, jobs and plans, small enough that everything collides.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use heddle_core::sharing::{Grant, GrantOrder, Plan, Rebalance, Slot};
use heddle_core::{
    Allowance, Borrowing, Config, JobSpec, NodeSpec, Order, PartitionConfig, Placement, Portion,
    QueueConfig, Reclaim, Resources, TaskSpec,
};
use heddle_grammar::{Dialect, parse};
use heddle_units::Quantity;

use crate::terms::TermsGenerator;

pub(crate) const PARTITIONS: [&str; 3] = ["default", "p1", "p2"];
pub(crate) const QUEUES: [&str; 5] = ["a", "b", "org", "org.x", "org.y"];
const LEAVES: [&str; 4] = ["a", "b", "org.x", "org.y"];

/// The last few are for live seeds only.
const CONSTRAINTS: [&str; 14 + SKEWS] = [
    "ssd",
    "!ssd",
    "rack != r0",
    "count(w, node) == 0",
    "count(w, rack) < 2",
    "count(w, rack) >= 1",
    "count(v, node) > 0",
    "count(all/w, node) == 0",
    "count(all/v, rack) == 0",
    "count(all/v, rack) >= 1",
    "count(not-self/w, node) == 0",
    "ssd || count(all/w, node) <= 1",
    "!(count(job-tag/hot/w, rack) > 0)",
    "count(w, rack) >= 1 && count(w, node) == 0",
    "skew(w, rack) < 1",
    "skew(all/w, node) < 1",
    "skew(all/w, rack, where ssd) < 2",
    "skew(all/v, rack, domains 3) <= 1",
];
const SKEWS: usize = 4;

const TRUST_CONSTRAINTS: [&str; 6] = [
    "trust.level >= 1",
    "trust.level >= 2",
    "trust.state != trusted",
    "trust.profile == p1 && ssd",
    "ssd || trust.level >= 1",
    "trust.level >= 1 || count(all/w, node) == 0",
];

pub(crate) fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub(crate) fn chance(rng: &mut Rng, percent: u32) -> bool {
    rng.u32(0..100) < percent
}

fn seconds(rng: &mut Rng, choices: &[u64]) -> Duration {
    Duration::from_secs(pick(rng, choices))
}

/// Each seed leaves some features out, since rare cases hide where everything is switched on.
pub(crate) struct Generator {
    pub(crate) rng: Rng,
    pub(crate) has_trust: bool,
    /// The cluster's, and the last partition's own.
    reclaim: (Reclaim, Option<Reclaim>),
    partitions: usize,
    pub(crate) nodes: usize,
    gpus: u32,
    constraints: u32,
    expressions: &'static [&'static str],
    gangs: u32,
    limits: u32,
    oddities: u32,
    /// Draws ranks, weights, checkpoints, `min-runtime` and `half-life`, so that they shift no other draw.
    contest_rng: Rng,
    /// How often a grant has a rank, and how often weights.
    ranks: u32,
    weights: u32,
    /// How often a job has a checkpoint, and a queue a `min-runtime`.
    timings: u32,
    /// Whether the last partition has most of the nodes and lends freely, so that borrowers contend.
    is_contested: bool,
    /// Draws all that only the seeds from `FIRST_GANG_SEED` on have.
    pub(crate) gang_rng: Option<Rng>,
    /// How often a gang has a `within` or a `min-count`, and a job a time limit.
    gang_keys: u32,
    time_limits: u32,
    pub(crate) terms: Option<TermsGenerator>,
}

impl Generator {
    pub(crate) fn new(seed: u64) -> Self {
        let has_trust = seed % 2 == 1;
        let mut rng = Rng::with_seed(if has_trust { !seed } else { seed / 2 });
        let [gpus, constraints, gangs, limits, oddities] =
            [(); 5].map(|()| pick(&mut rng, &[0, 0, 15, 50]));
        let (partitions, nodes) = (rng.usize(1..=3), pick(&mut rng, &[1, 2, 3, 5, 8, 24]));
        let expressions = &CONSTRAINTS
            [..CONSTRAINTS.len() - if seed < crate::FIRST_LIVE_SEED { SKEWS } else { 0 }];
        let reclaim = match seed.checked_sub(crate::FIRST_LIVE_SEED).map(|it| it / 2 % 4) {
            Some(1) => (Reclaim::Last, None),
            Some(2) => (Reclaim::Last, Some(Reclaim::First)),
            Some(3) => (Reclaim::First, Some(Reclaim::Last)),
            _ => (Reclaim::First, None),
        };
        let mut contest_rng = Rng::with_seed(seed.rotate_left(32) ^ 1);
        let [ranks, weights] = [(); 2].map(|()| pick(&mut contest_rng, &[0, 50, 100]));
        let is_contested = ranks + weights > 0 && chance(&mut contest_rng, 50);
        let (partitions, nodes) =
            if is_contested { (3, nodes.min(5)) } else { (partitions, nodes) };
        let mut gang_rng = Rng::with_seed(seed.rotate_left(16) ^ 2);
        let is_gang_seed = seed >= crate::FIRST_GANG_SEED;
        let gangs = if is_gang_seed { pick(&mut gang_rng, &[0, 30, 70]) } else { gangs };
        Self {
            gang_keys: pick(&mut gang_rng, &[0, 30, 70]),
            time_limits: pick(&mut gang_rng, &[0, 30, 90]),
            gang_rng: is_gang_seed.then_some(gang_rng),
            terms: (seed >= crate::FIRST_TERMS_SEED).then(|| TermsGenerator::new(seed)),
            is_contested,
            timings: pick(&mut contest_rng, &[0, 0, 40]),
            contest_rng,
            ranks,
            weights,
            rng,
            reclaim,
            has_trust,
            partitions,
            nodes,
            gpus,
            constraints,
            expressions,
            gangs,
            limits,
            oddities,
        }
    }

    pub(crate) fn partition(&mut self) -> &'static str {
        pick(&mut self.rng, &PARTITIONS[..self.partitions])
    }

    pub(crate) fn config(&mut self) -> Config {
        let mut config = Config::default();
        config.partitions = PARTITIONS.map(PartitionConfig::new).into();
        config.partitions.iter_mut().for_each(|partition| partition.borrowing = self.borrowing());
        config.queues = ["a", "b", "org"].map(|name| self.queue(name)).into();
        config.queues[2].queues = ["x", "y"].map(|name| self.queue(name)).into();
        (config.settings.reclaim, config.partitions[self.partitions - 1].reclaim) = self.reclaim;
        let (settings, rng) = (&mut config.settings, &mut self.rng);
        settings.placement = pick(rng, &[Placement::Pack, Placement::Spread]);
        settings.preemption = chance(rng, 85);
        settings.grace = seconds(rng, &[0, 5, 15]);
        settings.max_grace = seconds(rng, &[10, 60]);
        settings.reserve_after = chance(rng, 50).then(|| seconds(rng, &[0, 20, 100]));
        let contest_rng = &mut self.contest_rng;
        settings.half_life = chance(contest_rng, 30).then(|| seconds(contest_rng, &[1, 60, 3600]));
        if let Some(rng) = &mut self.gang_rng {
            settings.reserve_after = chance(rng, 85).then(|| seconds(rng, &[0, 20]));
            settings.reserve_for = seconds(rng, &[3, 30, 3600]);
        }
        if self.has_trust {
            settings.trust_grace = seconds(rng, &[0, 0, 7, 30]);
        }
        config
    }

    fn borrowing(&mut self) -> Borrowing {
        let mut borrowing = Borrowing::default();
        if chance(&mut self.rng, self.oddities / 3) {
            borrowing.from = Some(vec![self.partition().into()]);
        }
        if chance(&mut self.rng, self.oddities / 3) {
            borrowing.min_grace = seconds(&mut self.rng, &[5, 20]);
        }
        borrowing
    }

    fn allowance(&mut self, percent: u32) -> Allowance {
        let mut allowance = Allowance::default();
        allowance.everywhere = chance(&mut self.rng, percent).then(|| match self.rng.bool() {
            true => Portion::Share(pick(&mut self.rng, &["25%", "40%", "60%"]).parse().unwrap()),
            false => Portion::Resources([("cpu".into(), self.rng.u32(2..12).into())].into()),
        });
        allowance
    }

    fn queue(&mut self, name: &str) -> QueueConfig {
        let mut queue = QueueConfig::new(name);
        (queue.guarantee, queue.limit) = (self.allowance(60), self.allowance(self.limits));
        queue.user_limit = (name != "org")
            .then(|| self.allowance(self.limits / 2))
            .filter(|it| it.everywhere.is_some());
        queue.borrowing = self.borrowing();
        let rng = &mut self.rng;
        queue.weight = rng.u32(1..4).into();
        queue.order = Some(pick(rng, &[Order::Fifo, Order::Fair]));
        queue.preempt = Some(rng.bool());
        queue.preemptible = Some(!chance(rng, self.oddities / 4));
        queue.max_running_jobs = chance(rng, self.limits / 2).then(|| rng.u32(1..4));
        let rng = &mut self.contest_rng;
        queue.min_runtime = Some(seconds(rng, &[5, 40])).filter(|_| chance(rng, self.timings));
        // Each queue has a value of its own, so the model need not follow what is inherited.
        queue.min_runtime.get_or_insert_default();
        queue
    }

    pub(crate) fn node(&mut self, index: usize) -> NodeSpec {
        let mut node = NodeSpec::new(format!("n{index}"));
        node.partition = self.partition().into();
        if self.is_contested && chance(&mut self.contest_rng, 70) {
            node.partition = PARTITIONS[2].into();
        }
        let rng = &mut self.rng;
        node.rack = chance(rng, 90).then(|| format!("r{}", rng.u32(0..3)));
        node.attributes.insert("ssd".into(), rng.bool().to_string());
        let gpus = if self.gpus > 0 { rng.u32(0..4) } else { 0 };
        node.resources = resources(pick(rng, &[4000, 8000, 12_000]), 8, i64::from(gpus) * 1000);
        node
    }

    pub(crate) fn job(&mut self, index: usize) -> JobSpec {
        let mut home = self.partition();
        if self.is_contested && chance(&mut self.contest_rng, 70) {
            home = pick(&mut self.contest_rng, &PARTITIONS[..2]);
        }
        let names = pick(&mut self.rng, &[&["w"][..], &["w"], &["v"], &["w", "v"]]);
        let mut job = JobSpec::new(
            format!("j{index}"),
            names.iter().map(|name| self.task(name, home)).collect(),
        );
        let rng = &mut self.rng;
        job.queue = pick(rng, &LEAVES).into();
        job.user = Some(pick(rng, &["u1", "u2"]).into());
        job.priority = rng.i32(0..3);
        job.gang = chance(rng, self.gangs);
        job.tags.extend(rng.bool().then(|| "hot".into()));
        let rng = &mut self.contest_rng;
        job.checkpoint = chance(rng, self.timings).then(|| seconds(rng, &[7, 45]));
        let Some(rng) = &mut self.gang_rng else { return job };
        job.time_limit = chance(rng, self.time_limits).then(|| seconds(rng, &[5, 20, 60, 400]));
        if job.gang && chance(rng, self.gang_keys) {
            let keys = pick(rng, &[&["rack"][..], &["node", "rack"], &["rack", "ssd"]]);
            job.within = keys.iter().map(|key| (*key).into()).collect();
        }
        for task in job.tasks.iter_mut().filter(|_| job.gang) {
            task.min_count = chance(rng, self.gang_keys).then(|| rng.u32(1..=task.count));
        }
        job
    }

    fn task(&mut self, name: &str, home: &str) -> TaskSpec {
        let mut task = TaskSpec::new(name, pick(&mut self.rng, &[1, 1, 2, 3, 6]));
        task.partition = Some(
            if chance(&mut self.rng, self.oddities / 2) { self.partition() } else { home }.into(),
        );
        let rng = &mut self.rng;
        let gpu = if chance(rng, self.gpus) { pick(rng, &[300, 600, 1000, 2000]) } else { 0 };
        task.resources = resources(
            pick(rng, &[0, 1000, 1000, 2000, 3000, 4000, 7000]),
            pick(rng, &[0, 0, 1, 3]),
            gpu,
        );
        task.borrow = !chance(rng, self.oddities / 2);
        task.preemptible = !chance(rng, self.oddities / 3);
        let constraint =
            |rng: &mut Rng| Arc::new(parse(pick(rng, self.expressions), Dialect::Native).unwrap());
        task.require = chance(rng, self.constraints).then(|| constraint(rng));
        if self.has_trust && chance(rng, 25) {
            let constraint = parse(pick(rng, &TRUST_CONSTRAINTS), Dialect::Native);
            task.require = Some(Arc::new(constraint.unwrap()));
        }
        task.prefer.extend(chance(rng, self.constraints / 2).then(|| constraint(rng)));
        for places in [&mut task.locality.places, &mut task.avoid] {
            places.nodes.extend(
                chance(rng, self.oddities / 2).then(|| format!("n{}", rng.usize(..self.nodes))),
            );
            places
                .racks
                .extend(chance(rng, self.oddities / 4).then(|| format!("r{}", rng.u32(0..3))));
        }
        task.locality.hard = rng.bool();
        task
    }

    /// Grants that are arbitrary, overlapping, and now and then invalid.
    pub(crate) fn plan(&mut self, slot: Slot) -> Plan {
        let rng = &mut self.rng;
        let mut plan = Plan::default();
        for _ in 0..rng.u32(0..7) {
            let lender = if chance(rng, 5) { 9 } else { rng.u32(0..3) };
            let borrowers =
                (0..4).filter(|id| chance(rng, if *id == lender || *id == 3 { 3 } else { 80 }));
            let mut grant = Grant::new(lender, borrowers.collect());
            grant.queues.extend(chance(rng, 20).then(|| pick(rng, &QUEUES).into()));
            grant.queues.extend(chance(rng, 2).then(|| "nowhere".into()));
            grant.limit.extend(
                chance(rng, 40)
                    .then(|| (pick(rng, &[0, 0, 0, 2, 7]), pick(rng, &[0, 2000, 5000, u64::MAX]))),
            );
            grant.wait = seconds(rng, &[0, 0, 0, 7, u64::MAX]);
            grant.grace = seconds(rng, &[0, 5, 30, u64::MAX]);
            plan.grants.push(grant);
        }
        // Under two plans that are both sparse, hardly anything would be lent.
        if self.is_contested || slot == Slot::Ceiling {
            self.add_open_grants(&mut plan);
        }
        self.add_precedence(&mut plan);
        if let Some(terms) = &mut self.terms {
            terms.add_terms(&mut plan);
        }
        plan
    }

    /// Each partition lends to each other, under a grant of its own or one for both.
    fn add_open_grants(&mut self, plan: &mut Plan) {
        let rng = &mut self.contest_rng;
        plan.grants.truncate(1);
        for lender in 0..3 {
            let others = Vec::from_iter((0..3).filter(|other| *other != lender));
            for borrowers in others.chunks(rng.usize(1..=2)) {
                let mut grant = Grant::new(lender, borrowers.to_vec());
                grant.limit.extend(chance(rng, 20).then(|| (0, pick(rng, &[5000, 9000]))));
                grant.grace = seconds(rng, &[0, 5, 30]);
                plan.grants.push(grant);
            }
        }
    }

    /// Nothing makes the ranks and weights of one lender agree with those of another.
    fn add_precedence(&mut self, plan: &mut Plan) {
        let rng = &mut self.contest_rng;
        for grant in &mut plan.grants {
            if chance(rng, self.ranks) {
                grant.rank = pick(rng, &[i32::MIN, -1, 0, 1, 1, i32::MAX]);
            }
            if chance(rng, self.weights) {
                let unit = Grant::UNIT_WEIGHT;
                let weight = |id| (id, pick(rng, &[1, unit, unit, unit, 3 * unit, unit * unit]));
                grant.weights = Some((0..3).map(weight).collect());
                let limited = Rebalance::UpTo(seconds(rng, &[0, 20]));
                let always = Rebalance::Always;
                grant.rebalance = pick(rng, &[Rebalance::Never, limited, always, always, always]);
                if chance(rng, 2) {
                    grant.weights = Some(vec![(0, 0)]);
                }
            }
            grant.group = rng.u32(0..2);
        }
        if chance(rng, self.weights / 2) {
            plan.order = GrantOrder::LeastUsed;
            // `PAST_FAULTS` keep their histories only with this draw.
            rng.usize(..2);
        }
    }
}

pub(crate) fn resources(cpu: i64, memory: i64, gpu: i64) -> Resources {
    let entries = [("cpu", cpu, 1000), ("memory", memory, 1), ("gpu", gpu, 1000)];
    entries.map(|(name, units, scale)| (name.to_owned(), Quantity::from_units(units, scale))).into()
}
