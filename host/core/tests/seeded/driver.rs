//! Feeds a scheduler random input, and answers it late, slowly or not as it asked.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use heddle_core::sharing::{Plan, PlanRequest, RequestId, Slot};
use heddle_core::trust::{AdmissionRequest, AppraisalRequest, State};
use heddle_core::{Decision, EvictionReason, Outcome, Reason, RunId, Scheduler, Time};

use crate::digest::Digest;
use crate::generate::{Generator, PARTITIONS, chance, pick};
use crate::model::{Model, Node, position};
use crate::trust_driver::TrustPolicy;

pub(crate) type Coverage = BTreeMap<&'static str, u64>;

/// What the seeds must lead to between them, or the checks of it prove nothing.
pub(crate) const MUST_HAPPEN: &[&str] = &[
    "loan",
    "reclaim",
    "recall",
    "guarantee",
    "priority",
    "gang",
    "reprieve",
    "reservation",
    "refusal",
    "fault",
    "stale answer",
    "invalid grant",
    "move",
    "trust",
    "expiry",
    "trust grace",
    "reboot",
    "appraisal fault",
    "admission fault",
    "stale verdict",
    "drain",
    "removal",
    "node in use",
    "update",
];

const INPUTS: usize = 40;

/// Far more than any seed needs, once its input has ended.
const MAX_STEPS_TO_SETTLE: usize = 2000;

/// Far more than any seed needs within one instant.
const MAX_DECISIONS_AT_ONCE: usize = 10_000;

enum Due {
    Finish(RunId),
    Release(RunId),
    Answer { request: RequestId, slot: Slot, version: u32 },
    Appraise(Box<AppraisalRequest>),
    Admit(AdmissionRequest),
}

pub(crate) struct Driver {
    pub(crate) generator: Generator,
    pub(crate) scheduler: Scheduler,
    pub(crate) model: Model,
    pub(crate) trust_policy: TrustPolicy,
    /// By time, then in the order of adding.
    agenda: BTreeMap<(Time, usize), Due>,
    /// Each slot's policy: how often it has been replaced, and what it last answered.
    policies: BTreeMap<Slot, (u32, Plan)>,
    versions: u32,
    /// Once the input has ended, plans stay as they are and the driver complies.
    is_calm: bool,
    unreliability: u32,
    history: Vec<(Time, Decision)>,
    digest: Option<Digest>,
    coverage: Coverage,
    is_verbose: bool,
}

/// Returns every decision of one seed's run.
pub(crate) fn run(
    seed: u64,
    explains: bool,
    is_verbose: bool,
) -> (Vec<(Time, Decision)>, Coverage) {
    let mut generator = Generator::new(seed);
    let config = generator.config();
    let mut driver = Driver {
        unreliability: pick(&mut generator.rng, &[0, 10, 40]),
        generator,
        scheduler: Scheduler::new(&config).unwrap(),
        model: Model { config, ..Model::default() },
        trust_policy: TrustPolicy::default(),
        agenda: BTreeMap::new(),
        policies: BTreeMap::new(),
        versions: 0,
        is_calm: false,
        history: Vec::new(),
        digest: if explains { Digest::if_wanted() } else { None },
        coverage: Coverage::new(),
        is_verbose,
    };
    driver.say(|it| format!("{:?}", it.model.config));
    (0..driver.generator.nodes).for_each(|_| driver.add_node());
    driver.install(Slot::Cluster);

    for index in 0..INPUTS {
        let at = driver.model.now
            + Duration::from_secs(pick(&mut driver.generator.rng, &[0, 0, 1, 4, 20]));
        while let Some(next) = driver.next_time().filter(|next| *next < at) {
            driver.step(next, |_| (), !explains);
        }
        driver.step(at, |driver| driver.input(index), !explains);
        if seed >= crate::FIRST_LIVE_SEED && chance(&mut driver.generator.rng, 30) {
            driver.step(at, Driver::live_input, !explains);
        }
        if explains && index % 5 == 4 {
            driver.check_explanations();
        }
    }
    driver.is_calm = true;
    for _ in 0..MAX_STEPS_TO_SETTLE {
        let Some(next) = driver.next_time() else {
            if let Some(digest) = &driver.digest {
                digest.append_to_file(&seed.to_string());
            }
            return (driver.history, driver.coverage);
        };
        driver.step(next, |_| (), !explains);
    }
    panic!("law 4: evictions go on although input and grants have stopped changing");
}

impl Driver {
    pub(crate) fn say(&self, text: impl FnOnce(&Self) -> String) {
        if self.is_verbose {
            println!("{}: {}", self.model.now, text(self));
        }
    }

    pub(crate) fn note(&mut self, what: &'static str) {
        *self.coverage.entry(what).or_default() += 1;
    }

    fn next_time(&self) -> Option<Time> {
        // A grant's wait may be endless.
        let wake = self.scheduler.next_wake().filter(|time| time.as_millis() < 1 << 60);
        self.agenda.keys().next().map(|(time, _)| *time).into_iter().chain(wake).min()
    }

    fn after(&mut self, seconds: &[u64], due: Due) {
        let at = self.model.now + Duration::from_secs(pick(&mut self.generator.rng, seconds));
        self.agenda.insert((at, self.history.len()), due);
    }

    fn step(&mut self, now: Time, input: impl FnOnce(&mut Self), checks_rest: bool) {
        self.model.now = now;
        self.scheduler.advance(now);
        let mut input = Some(input);
        let first = self.history.len();
        while self.history.len() - first < MAX_DECISIONS_AT_ONCE {
            // An answer is matched to the loans that the model knows, so it goes first or waits.
            let mut has_reported = false;
            while let Some(entry) = self.agenda.first_entry().filter(|entry| entry.key().0 <= now) {
                if has_reported && matches!(entry.get(), Due::Answer { .. }) {
                    break;
                }
                let due = entry.remove();
                has_reported |= !matches!(due, Due::Answer { .. });
                self.report(due);
            }
            input.take().into_iter().for_each(|input| input(self));
            let decisions = self.scheduler.decide();
            if self.generator.has_trust {
                self.model.show_trust();
                // Questions of trust are answered before any run is judged.
                if !matches!(decisions.last(), Some(Decision::Appraise(_) | Decision::Admit(_))) {
                    self.model.review_trust();
                }
            }
            if decisions.is_empty() && self.agenda.keys().all(|(time, _)| *time > now) {
                if checks_rest {
                    self.check_shown_trust();
                    self.model.check_at_rest();
                }
                return;
            }
            decisions.into_iter().for_each(|decision| self.take(decision));
            self.model.released.clear();
        }
        panic!("law 4: one instant never ends");
    }

    fn is_unreliable(&mut self) -> bool {
        !self.is_calm && chance(&mut self.generator.rng, self.unreliability)
    }

    pub(crate) fn take(&mut self, decision: Decision) {
        self.say(|_| match decision {
            Decision::Plan(_) => "plan?".into(),
            Decision::Appraise(_) | Decision::Admit(_) => "trust?".into(),
            _ => format!("{decision:?}"),
        });
        self.model.apply(&decision);
        self.history.push((self.model.now, decision.clone()));
        if let Some(digest) = &mut self.digest {
            digest.add(&(self.model.now, &decision));
        }
        match decision {
            Decision::Placed(placed) => {
                placed.borrowed.then(|| self.note("loan"));
                if !self.is_calm && chance(&mut self.generator.rng, 60) {
                    self.after(&[0, 3, 10, 30, 90], Due::Finish(placed.run));
                }
            }
            Decision::Evict { run, .. } => {
                let delays: &[u64] = if self.is_unreliable() { &[2, 25] } else { &[0] };
                self.after(delays, Due::Release(run));
            }
            Decision::Plan(request) => {
                self.check_view(&request);
                let (slot, version) = (request.slot, self.policies[&request.slot].0);
                self.answer_later(Due::Answer { request: request.id, slot, version });
            }
            Decision::Appraise(request) => self.answer_later(Due::Appraise(request)),
            Decision::Admit(request) => self.answer_later(Due::Admit(request)),
            Decision::TrustChanged { trust, .. } if trust.state == State::Expired => {
                self.note("expiry")
            }
            Decision::TrustFault { node: Some(_), .. } => self.note("appraisal fault"),
            Decision::TrustFault { .. } => self.note("admission fault"),
            Decision::Notice { reason: EvictionReason::Trust, due, .. } if due > self.model.now => {
                self.note("trust grace")
            }
            Decision::Ended { outcome: Outcome::Evicted(reason), .. } => self.note(reason.code()),
            Decision::Reprieved { .. } => self.note("reprieve"),
            Decision::Reserved { .. } => self.note("reservation"),
            Decision::PolicyFault { .. } => self.note("fault"),
            Decision::GrantsDropped { .. } => self.note("invalid grant"),
            Decision::Moved { .. } => self.note("move"),
            _ => {}
        }
    }

    fn answer_later(&mut self, due: Due) {
        let delays: &[u64] = if self.is_unreliable() { &[1, 12] } else { &[0] };
        self.after(delays, due);
    }

    fn report(&mut self, due: Due) {
        match due {
            Due::Appraise(request) => self.appraise(&request),
            Due::Admit(request) => self.admit(&request),
            Due::Finish(run) => _ = self.scheduler.finish(run),
            Due::Release(run) if self.is_unreliable() => {
                if self.scheduler.refuse_eviction(run) {
                    self.say(|_| format!("refused {run:?}"));
                    self.note("refusal");
                    let until = self.model.now + Duration::from_secs(30);
                    let run = self.model.run(run);
                    (run.is_requested, run.spared_until) = (false, Some(until));
                }
            }
            Due::Release(run) => _ = self.scheduler.evicted(run),
            Due::Answer { request, slot, version } => self.answer(request, slot, version),
        }
    }

    fn governed(&self, slot: Slot) -> Vec<usize> {
        let own =
            |index: usize| Slot::Partition(self.scheduler.partition(PARTITIONS[index]).unwrap());
        (0..3)
            .filter(|index| {
                slot == if self.policies.contains_key(&own(*index)) {
                    own(*index)
                } else {
                    Slot::Cluster
                }
            })
            .collect()
    }

    fn answer(&mut self, request: RequestId, slot: Slot, version: u32) {
        if self.policies[&slot].0 != version {
            self.note("stale answer");
            return self.scheduler.answer(request, Ok(self.generator.plan()));
        }
        if self.is_unreliable() {
            self.governed(slot)
                .into_iter()
                .for_each(|lender| self.model.lenders[lender].is_open = false);
            return self.scheduler.answer(request, Err("it trapped".into()));
        }
        if !self.is_calm && chance(&mut self.generator.rng, 10) {
            self.policies.insert(slot, (version, self.generator.plan()));
        }
        let plan = self.policies[&slot].1.clone();
        self.say(|_| format!("{slot:?} grants {:?}", plan.grants));
        self.governed(slot).into_iter().for_each(|lender| self.model.adopt(lender, &plan.grants));
        self.scheduler.answer(request, Ok(plan));
    }

    fn install(&mut self, slot: Slot) {
        self.versions += 1;
        self.policies.insert(slot, (self.versions, self.generator.plan()));
        self.governed(slot)
            .into_iter()
            .for_each(|lender| self.model.lenders[lender].is_open = false);
        self.scheduler.install_policy(slot);
    }

    fn add_node(&mut self) {
        let spec = self.generator.node(self.model.nodes.len());
        self.say(|_| format!("{spec:?}"));
        self.scheduler.add_node(&spec).unwrap();
        self.model.nodes.push(Node::new(spec));
    }

    fn input(&mut self, index: usize) {
        if self.generator.has_trust && chance(&mut self.generator.rng, 50) {
            self.trust_input();
        }
        let number = self.generator.rng.usize(..self.model.nodes.len());
        let node = self.scheduler.node(&format!("n{number}")).unwrap();
        let (partition, kind) = (self.generator.partition(), self.generator.rng.u32(0..30));
        self.say(|_| format!("input {kind} with n{number} and {partition}"));
        match kind {
            0 => self.add_node(),
            1 | 2 => {
                self.model.nodes[number].is_draining = false;
                let is_up = &mut self.model.nodes[number].is_up;
                *is_up = kind == 2 || !*is_up;
                if *is_up {
                    self.scheduler.node_up(node);
                } else {
                    self.model.lose_evidence(number);
                    self.scheduler.node_down(node);
                }
            }
            3 | 4 => {
                let (key, value) = pick(
                    &mut self.generator.rng,
                    &[("ssd", "true"), ("ssd", "false"), ("rack", "r1"), ("partition", partition)],
                );
                let before = self.model.nodes[number].attributes.insert(key.into(), value.into());
                if key == "partition" && before.as_deref() != Some(value) {
                    let runs = self.model.runs.values_mut().filter(|run| run.seat.node == number);
                    runs.for_each(|run| run.distrust.has_moved = true);
                }
                self.model.nodes[number].partition =
                    position(&PARTITIONS, &self.model.nodes[number].attributes["partition"]);
                self.scheduler.set_attribute(node, key, Some(value)).unwrap();
            }
            5 => self.install(Slot::Cluster),
            6 => self.install(Slot::Partition(self.scheduler.partition(partition).unwrap())),
            7 | 8 => {
                if let Some(job) =
                    self.generator.rng.choice(self.model.jobs.keys().copied().collect::<Vec<_>>())
                {
                    self.say(|_| format!("cancel {job:?}"));
                    self.model.pending.retain(|task, _| task.0 != job);
                    self.model.cancelled.push(job);
                    self.scheduler.cancel(job);
                }
            }
            9 => self
                .generator
                .rng
                .choice(self.model.runs.keys().copied().collect::<Vec<_>>())
                .into_iter()
                .for_each(|run| _ = self.scheduler.lose(run)),
            _ => self.submit(index),
        }
    }

    fn submit(&mut self, index: usize) {
        let spec = self.generator.job(index);
        let id = self.scheduler.submit(&spec).unwrap();
        self.say(|_| format!("{id:?} is {spec:?}"));
        for (task, group) in spec.tasks.iter().zip(0..) {
            self.model
                .pending
                .extend((0..task.count).map(|index| ((id, group, index), self.model.now)));
        }
        self.model.jobs.insert(id, Rc::new(spec));
        self.model.runs.values_mut().for_each(|run| run.may_be_shielded = false);
    }

    /// The view's sums are the model's, and a partition's own policy learns nothing of others' use.
    fn check_view(&self, PlanRequest { slot, view, .. }: &PlanRequest) {
        for (index, partition) in view.partitions.iter().enumerate() {
            let sees = matches!(slot, Slot::Partition(own) if own.index() == index)
                || *slot == Slot::Cluster;
            let here =
                self.model.running(|run| sees && self.model.partition(run.seat.node) == index);
            let (loans, own): (Vec<_>, Vec<_>) =
                here.into_iter().partition(|seat| self.model.is_loan(seat));
            assert_eq!(partition.used, crate::model::sum(own).map(|units| units as u64));
            let lent =
                [0, 1, 2].map(|r| partition.loans.iter().map(|loan| loan.amounts[r]).sum::<u64>());
            assert_eq!(lent, crate::model::sum(loans).map(|units| units as u64));
            assert!(
                sees || (partition.capacity == [0; 3]
                    && partition.demand.len() <= 1
                    && partition.demand.iter().all(|it| it.queue.is_none()))
            );
        }
    }

    fn check_explanations(&mut self) {
        for (&job, spec) in &self.model.jobs {
            let Some(explanation) = self.scheduler.explain(job, None) else { continue };
            if let Some(digest) = &mut self.digest {
                digest.add(&explanation);
            }
            let pending = self.model.pending.keys().filter(|task| task.0 == job).count();
            assert_eq!(
                explanation.waiting.iter().map(|report| report.count).sum::<usize>(),
                pending
            );
            for report in explanation.waiting.iter().filter(|report| !report.partitions.is_empty())
            {
                assert_eq!(
                    report.partitions.iter().map(|it| it.nodes).sum::<usize>(),
                    self.model.nodes.len()
                );
                let has_open_node = report
                    .partitions
                    .iter()
                    .any(|it| it.steps.last().is_none_or(|step| step.left > 0));
                assert!(
                    spec.gang || !(has_open_node || report.reason == Reason::Fits),
                    "explain finds nothing in the way of {job:?}: {report:#?}"
                );
            }
        }
    }
}
