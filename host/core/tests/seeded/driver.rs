//! Feeds a scheduler random input, and answers it late, slowly or not as it asked.

use std::collections::BTreeMap;
use std::time::Duration;

use heddle_core::sharing::{RequestId, Slot};
use heddle_core::trust::{AdmissionRequest, AppraisalRequest, State};
use heddle_core::{
    Decision, EvictionReason, NodeId, Outcome, Reason, Resources, RunId, Scheduler, Time,
};

use crate::coverage::Coverage;
use crate::disruptions::Disruptions;
use crate::generate::{Generator, chance, pick};
use crate::model::Model;
use crate::sharing_driver::Policy;
use crate::trust_driver::TrustPolicy;

/// A grant's wait may be endless, and a reservation looks for nodes each time its wait doubles.
const HORIZON: Duration = Duration::from_secs(24 * 3600);

const INPUTS: usize = 40;

/// Far more than any seed needs, once its input has ended.
const MAX_STEPS_TO_SETTLE: usize = 2000;

/// A borrower that waits for a loan's next checkpoint looks again at each, so timers need not end.
const MAX_IDLE_STEPS: usize = 60;

/// Far more than any seed needs to stop evicting, while input that changes nothing keeps coming.
const MAX_UNRELATED_INPUTS: usize = 40;

/// Far more than any seed needs within one instant.
const MAX_DECISIONS_AT_ONCE: usize = 10_000;

/// After so many holds in one instant, the scheduler pauses a task.
const MAX_HOLDS_AT_ONCE: usize = 64;

enum Due {
    Finish(RunId),
    Release(RunId),
    Answer { request: RequestId, slot: Slot, version: u32 },
    Appraise(Box<AppraisalRequest>),
    Admit(AdmissionRequest),
}

pub(crate) struct Driver {
    pub(crate) generator: Generator,
    pub(crate) is_disrupted: bool,
    pub(crate) disruptions: Disruptions,
    pub(crate) scheduler: Scheduler,
    pub(crate) model: Model,
    pub(crate) trust_policy: TrustPolicy,
    /// By time, then in the order of adding.
    agenda: BTreeMap<(Time, usize), Due>,
    pub(crate) policies: BTreeMap<Slot, Policy>,
    pub(crate) versions: u32,
    /// Once the input has ended, plans stay as they are and the driver complies.
    pub(crate) is_calm: bool,
    unreliability: u32,
    history: Vec<(Time, Decision)>,
    coverage: Coverage,
    is_verbose: bool,
}

/// A seed, in one of its two variants.
#[derive(Clone, Copy)]
pub(crate) struct Case {
    pub(crate) seed: u64,
    /// Whether it also has the inputs of `disruptions`.
    pub(crate) is_disrupted: bool,
}

/// Returns every decision of one case's run.
pub(crate) fn run(
    Case { seed, is_disrupted }: Case,
    explains: bool,
    is_verbose: bool,
) -> (Vec<(Time, Decision)>, Coverage) {
    let mut generator = Generator::new(seed);
    let config = generator.config();
    let mut driver = Driver {
        unreliability: pick(&mut generator.rng, &[0, 10, 40]),
        generator,
        is_disrupted,
        disruptions: Disruptions::new(seed),
        scheduler: Scheduler::new(&config).unwrap(),
        model: Model { config, ..Model::default() },
        trust_policy: TrustPolicy::default(),
        agenda: BTreeMap::new(),
        policies: BTreeMap::new(),
        versions: 0,
        is_calm: false,
        history: Vec::new(),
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
        let input = |driver: &mut Driver| {
            driver.input(index);
            driver.disrupt_within_batch();
        };
        driver.step(at, input, !explains);
        if seed >= crate::FIRST_LIVE_SEED && chance(&mut driver.generator.rng, 30) {
            driver.step(at, Driver::live_input, !explains);
        }
        if driver.generator.terms.as_mut().is_some_and(|terms| chance(&mut terms.rng, 20)) {
            driver.step(at, Driver::terms_input, !explains);
        }
        driver.disrupt_after_batch(!explains);
        if explains && index % 5 == 4 {
            driver.check_explanations();
        }
    }
    driver.is_calm = true;
    driver.settle_amid_unrelated_input(!explains);
    let mut idle_steps = 0;
    for _ in 0..MAX_STEPS_TO_SETTLE {
        let Some(next) = driver.next_time().filter(|_| idle_steps < MAX_IDLE_STEPS) else {
            driver.model.check_at_end();
            return (driver.history, driver.coverage);
        };
        let decided = driver.history.len();
        driver.step(next, |_| (), !explains);
        idle_steps = if driver.history.len() == decided { idle_steps + 1 } else { 0 };
    }
    panic!("law 4: evictions go on although input and grants have stopped changing");
}

impl Driver {
    /// On a live cluster some input always comes, and evictions must end all the same.
    fn settle_amid_unrelated_input(&mut self, checks_rest: bool) {
        let evictions = |driver: &Self| {
            driver.history.iter().filter(|(_, it)| matches!(it, Decision::Evict { .. })).count()
        };
        for round in 0..MAX_UNRELATED_INPUTS {
            let before = evictions(self);
            let end = self.model.now + Duration::from_secs(100);
            self.step(self.model.now, Self::unrelated_input, checks_rest);
            while let Some(next) = self.next_time().filter(|next| *next <= end) {
                self.step(next, |_| (), checks_rest);
            }
            if evictions(self) == before && self.model.held.is_empty() {
                return;
            }
            if round > 1 && evictions(self) > before {
                self.note("eviction after unrelated input");
            }
        }
        panic!("law 4: evictions go on for as long as any input comes");
    }

    /// Work of another scheduler that takes no room comes and goes.
    fn unrelated_input(&mut self) {
        let Some(node) = self.model.nodes.iter().position(|node| node.is_up) else { return };
        let occupant = self.scheduler.occupy(self.node_id(node), &Resources::new(), &[]);
        self.scheduler.vacate(occupant.unwrap());
        self.model.end_shields();
    }

    pub(crate) fn say(&self, text: impl FnOnce(&Self) -> String) {
        if self.is_verbose {
            println!("{}: {}", self.model.now, text(self));
        }
    }

    pub(crate) fn note(&mut self, what: &'static str) {
        *self.coverage.entry(what).or_default() += 1;
    }

    pub(crate) fn node_id(&self, node: usize) -> NodeId {
        self.scheduler.node(&format!("n{node}")).unwrap()
    }

    pub(crate) fn node_ids(&self) -> Vec<NodeId> {
        (0..self.model.nodes.len()).map(|node| self.node_id(node)).collect()
    }

    /// For a scheduler that is about to be replaced, since the next gives out the same ids again.
    pub(crate) fn forget_questions_and_ended_runs(&mut self) {
        self.agenda.retain(|_, due| match due {
            Due::Finish(run) | Due::Release(run) => self.model.runs.contains_key(run),
            Due::Answer { .. } | Due::Appraise(_) | Due::Admit(_) => false,
        });
    }

    pub(crate) fn rename_runs_on_agenda(&mut self, new_ids: &BTreeMap<RunId, RunId>) {
        for due in self.agenda.values_mut() {
            if let Due::Finish(run) | Due::Release(run) = due
                && let Some(new_id) = new_ids.get(run)
            {
                *run = *new_id;
            }
        }
    }

    /// Closes a lender in the model. Its policy must soon be asked, unless it has been or has failed.
    pub(crate) fn close_until_next_plan(&mut self, lender: usize) {
        let is_asked = self.agenda.values().any(|due| match due {
            Due::Answer { slot, version, .. } => {
                self.is_in_force(*slot, *version) && self.governor(lender) == *slot
            }
            _ => false,
        });
        let deadline = self.model.now + self.model.config.settings.replan;
        let lender = &mut self.model.lenders[lender];
        if lender.own.is_open && !is_asked {
            lender.must_be_asked_by = Some(deadline);
        }
        lender.own.is_open = false;
    }

    fn next_time(&self) -> Option<Time> {
        let wake = self.scheduler.next_wake().filter(|time| *time < Time::ZERO + HORIZON);
        self.agenda.keys().next().map(|(time, _)| *time).into_iter().chain(wake).min()
    }

    fn after(&mut self, seconds: &[u64], due: Due) {
        let at = self.model.now + Duration::from_secs(pick(&mut self.generator.rng, seconds));
        self.agenda.insert((at, self.history.len()), due);
    }

    pub(crate) fn step(&mut self, now: Time, input: impl FnOnce(&mut Self), checks_rest: bool) {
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
            if let Some(input) = input.take() {
                input(self);
            }
            let decisions = self.decide();
            if decisions.is_empty() && self.agenda.keys().all(|(time, _)| *time > now) {
                self.check_no_plan_is_repeated(first);
                self.check_matches();
                if checks_rest {
                    self.scheduler.audit().unwrap();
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

    /// The model does what the scheduler does before its first decision.
    fn decide(&mut self) -> Vec<Decision> {
        if self.generator.terms.is_some() {
            // Loans may be matched again, and the model must know which are left.
            self.take_consequences();
        }
        self.model.close_drained_nodes();
        let decisions = self.scheduler.decide();
        if self.generator.has_trust || self.generator.terms.is_some() {
            self.model.show_trust();
        }
        // Questions of trust are answered before any run is judged.
        if !matches!(decisions.last(), Some(Decision::Appraise(_) | Decision::Admit(_))) {
            if self.generator.has_trust {
                self.model.review_trust();
            }
            self.model.follow_news();
        }
        decisions
    }

    /// The scheduler would pause such a task, and so hide a circle that its planners should avoid.
    fn check_no_plan_is_repeated(&self, first: usize) {
        let mut holds = BTreeMap::new();
        for (_, decision) in &self.history[first..] {
            if let Decision::Held { task, .. } = decision {
                *holds.entry(task).or_insert(0) += 1;
            }
        }
        let most = holds.into_values().max().unwrap_or(0);
        assert!(most < MAX_HOLDS_AT_ONCE, "law 4: holds topple each other without end");
    }

    pub(crate) fn take_consequences(&mut self) {
        for decision in self.scheduler.take_consequences() {
            self.take(decision);
        }
    }

    pub(crate) fn is_unreliable(&mut self) -> bool {
        !self.is_calm && chance(&mut self.generator.rng, self.unreliability)
    }

    pub(crate) fn take(&mut self, decision: Decision) {
        self.say(|_| match decision {
            Decision::Plan(_) => "plan?".into(),
            Decision::Appraise(_) | Decision::Admit(_) => "trust?".into(),
            _ => format!("{decision:?}"),
        });
        self.follow_review_of_recalls(&decision);
        self.model.apply(&decision);
        self.history.push((self.model.now, decision.clone()));
        match decision {
            Decision::Placed(placed) => {
                self.note_kind_of_loan(placed.run);
                if !self.is_calm && chance(&mut self.generator.rng, 60) {
                    self.after(&[0, 3, 10, 30, 90], Due::Finish(placed.run));
                }
            }
            Decision::Held { task, .. }
                if self
                    .model
                    .released
                    .iter()
                    .any(|other| other.0 != task.job && self.model.pending.contains_key(other))
                    && matches!(
                        self.history[self.history.len() - 2].1,
                        Decision::Released { .. }
                    ) =>
            {
                self.note("takeover")
            }
            Decision::Evict { run, reason, beneficiary, .. } => {
                let victim = &self.model.runs[&run].allocation;
                let (is_loan, is_whole) = (self.model.is_loan(victim), victim.is_whole);
                if beneficiary.is_some() && victim.spec().min_count.is_some() {
                    self.note("gang that shrinks");
                }
                match reason {
                    EvictionReason::Reclaim if is_whole => self.note("whole node reclaimed"),
                    EvictionReason::Trust if self.model.intrudes(run) => self.note("intruder"),
                    EvictionReason::Recall if beneficiary.is_some() => self.note("displacement"),
                    EvictionReason::Priority if is_loan => self.note("priority on a loan"),
                    _ => {}
                }
                let delays: &[u64] = if self.is_unreliable() { &[2, 25] } else { &[0] };
                self.after(delays, Due::Release(run));
            }
            Decision::Plan(request) => {
                self.check_view(&request);
                let (slot, version) = (request.slot, self.policies[&request.slot].version);
                for lender in self.governed(slot).into_iter().filter(|_| slot != Slot::Ceiling) {
                    self.model.lenders[lender].must_be_asked_by = None;
                }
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
                let is_protected = due == self.model.protected_until;
                self.note(if is_protected { "protection from expiry" } else { "trust grace" })
            }
            Decision::Notice { run, due, .. } if due > self.model.now => {
                let kept = self.model.runs[&run].kept_grace_at(self.model.now);
                if kept
                    .is_some_and(|kept| kept.due == Some(due) && kept.noticed_at < self.model.now)
                {
                    self.note("kept grace");
                }
            }
            Decision::Ended { outcome: Outcome::TimedOut, .. } => self.note("timed out"),
            Decision::Dropped { .. } => self.note("dropped"),
            Decision::Ended { outcome: Outcome::Evicted(EvictionReason::Drain), .. } => {
                self.note("eviction at a deadline")
            }
            Decision::Ended { outcome: Outcome::Evicted(reason), .. } => self.note(reason.code()),
            Decision::Reprieved { .. } => self.note("reprieve"),
            Decision::Reserved { task, node, .. } => {
                let reserver = self.model.allocation(
                    (task.job, task.group, task.index),
                    node.index(),
                    Vec::new(),
                );
                self.note(if self.model.is_loan(&reserver) {
                    "reservation on a lender"
                } else {
                    "reservation"
                })
            }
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
                    (run.evicted_for, run.spared_until) = (None, Some(until));
                }
            }
            Due::Release(run) => _ = self.scheduler.evicted(run),
            Due::Answer { request, slot, version } => self.answer(request, slot, version),
        }
    }

    fn check_explanations(&mut self) {
        for (&job, spec) in &self.model.jobs {
            let Some(explanation) = self.scheduler.explain(job, None) else { continue };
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
