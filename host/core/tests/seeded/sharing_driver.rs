//! Plays the sharing policies and the operator who sets their data.

use heddle_core::sharing::{Installation, Interests, Plan, RequestId, Slot};
use heddle_core::{Decision, EvictionReason, RunId};

use crate::driver::Driver;
use crate::generate::{PARTITIONS, chance, pick};
use crate::loans::Layer;
use crate::matching::Terms;

/// The sharing policy in one slot.
pub(crate) struct Policy {
    /// Tells it from the policies that it has replaced.
    pub(crate) version: u32,
    pub(crate) interests: Interests,
    /// What it last answered.
    plan: Plan,
    /// The state of its last plan, which its next view must carry.
    pub(crate) state: Vec<u8>,
}

impl Policy {
    pub(crate) fn installation(&self) -> Installation {
        let mut installation = Installation::default();
        (installation.interests, installation.state) = (self.interests.clone(), self.state.clone());
        installation
    }
}

pub(crate) fn layer_of(slot: Slot) -> Layer {
    if slot == Slot::Ceiling { Layer::Ceiling } else { Layer::Own }
}

impl Driver {
    /// The slot of a lender's own policy.
    pub(crate) fn governor(&self, lender: usize) -> Slot {
        let own = Slot::Partition(self.scheduler.partition(PARTITIONS[lender]).unwrap());
        if self.policies.contains_key(&own) { own } else { Slot::Cluster }
    }

    pub(crate) fn governed(&self, slot: Slot) -> Vec<usize> {
        (0..3).filter(|lender| slot == Slot::Ceiling || slot == self.governor(*lender)).collect()
    }

    pub(crate) fn close_governed(&mut self, slot: Slot) {
        for lender in self.governed(slot) {
            self.model.lenders[lender].plan_mut(layer_of(slot)).is_open = false;
        }
    }

    pub(crate) fn is_in_force(&self, slot: Slot, version: u32) -> bool {
        self.policies.get(&slot).is_some_and(|policy| policy.version == version)
    }

    pub(crate) fn answer(&mut self, request: RequestId, slot: Slot, version: u32) {
        if !self.is_in_force(slot, version) {
            self.note("stale answer");
            return self.scheduler.answer(request, Ok(self.generator.plan(slot)));
        }
        if self.is_unreliable() {
            self.close_governed(slot);
            return self.scheduler.answer(request, Err("it trapped".into()));
        }
        let policy = self.policies.get_mut(&slot).unwrap();
        if !self.is_calm && chance(&mut self.generator.rng, 10) {
            policy.plan = self.generator.plan(slot);
        }
        if self.is_disrupted {
            policy.state = vec![self.disruptions.rng.u8(..)];
        }
        let mut plan = policy.plan.clone();
        plan.state = policy.state.clone();
        self.say(|_| format!("{slot:?} grants {:?}", plan.grants));
        for lender in self.governed(slot) {
            self.model.adopt(lender, layer_of(slot), &plan.grants);
        }
        self.model.follow_news();
        self.follow_tests_of_jobs(plan.grants.iter().filter_map(|grant| grant.jobs.as_ref()));
        self.scheduler.answer(request, Ok(plan));
    }

    pub(crate) fn install(&mut self, slot: Slot) {
        self.versions += 1;
        let plan = self.generator.plan(slot);
        let interests = self.generator.terms.as_mut().map(|it| it.interests()).unwrap_or_default();
        self.say(|_| format!("a policy in {slot:?} with {interests:?}"));
        self.follow_tests_of_jobs(interests.jobs.iter());
        let policy = Policy { version: self.versions, interests, plan, state: Vec::new() };
        self.scheduler.install_sharing(slot, policy.installation()).unwrap();
        self.policies.insert(slot, policy);
        self.close_governed(slot);
    }

    pub(crate) fn note_kind_of_loan(&mut self, run: RunId) {
        let run = &self.model.runs[&run];
        let Some(cover) = run.cover else { return };
        let grants = || self.model.lender_of(&run.allocation).grants_of(cover);
        let kinds = [
            ("loan", true),
            ("loan of a whole node", run.allocation.is_whole),
            ("loan under a ceiling", cover.ceiling.is_some()),
            ("loan under a test of nodes", grants().any(|grant| grant.nodes.is_some())),
            ("loan under a test of jobs", grants().any(|grant| grant.jobs.is_some())),
            ("loan under a test of data", grants().any(|grant| grant.when.is_some())),
        ];
        for (kind, _) in kinds.into_iter().filter(|(_, is_so)| *is_so) {
            self.note(kind);
        }
    }

    /// The first test of users has the waiting jobs compiled anew.
    fn follow_tests_of_jobs<'a>(&mut self, mut tests: impl Iterator<Item = &'a String>) {
        if tests.any(|test| test.contains("user")) {
            self.model.keep_graces(&[]);
        }
    }

    /// The data changes, or a ceiling comes or goes.
    pub(crate) fn terms_input(&mut self) {
        self.take_consequences();
        let terms = self.generator.terms.as_mut().unwrap();
        match terms.rng.u32(0..8) {
            0..3 if terms.has_ceilings => self.install(Slot::Ceiling),
            3 if self.policies.remove(&Slot::Ceiling).is_some() => {
                self.say(|_| "no more ceiling".into());
                self.note("ceiling removed");
                for lender in 0..3 {
                    self.model.lenders[lender].ceiling = None;
                    self.model.note_news(lender, Terms::New);
                }
                self.model.follow_news();
                self.scheduler.remove_ceiling();
            }
            _ => {
                let price = pick(&mut terms.rng, &[Some("1"), Some("1"), Some("9"), None]);
                self.say(|_| format!("the price is {price:?}"));
                self.model.set_data("price", price);
                self.scheduler.set_data("price", price).unwrap();
            }
        }
    }

    /// Whether the host matches a lender's loans again by itself when some have ended.
    fn recalls_are_reviewed(&self, lender: usize) -> bool {
        !self.policies[&self.governor(lender)].interests.loans
    }

    /// No decision announces such a review, so the model makes its own when it sees one's effect.
    /// That is a reprieve, or the recall of a resumed loan.
    pub(crate) fn follow_review_of_recalls(&mut self, decision: &Decision) {
        let (run, is_reprieve) = match *decision {
            Decision::Reprieved { run, .. } => (run, true),
            Decision::Notice { run, reason: EvictionReason::Recall, beneficiary: None, .. } => {
                (run, false)
            }
            _ => return,
        };
        let model = &self.model;
        let mut lenders = Vec::new();
        for run in model.companions(&model.runs[&run]) {
            if (is_reprieve && model.is_uncovered(run)) || (!is_reprieve && run.awaits_plan) {
                lenders.push(model.partition(run.allocation.node));
            }
        }
        if !is_reprieve && model.companions(&model.runs[&run]).any(|it| model.is_uncovered(it)) {
            return;
        }
        for lender in lenders {
            if self.recalls_are_reviewed(lender) {
                self.note("review of recalls");
                self.model.match_loans(lender, true);
            }
        }
    }

    /// At rest. Only the grants of seeds with terms have the names that this needs.
    pub(crate) fn check_matches(&mut self) {
        if self.generator.terms.is_none() {
            return;
        }
        for lender in 0..3 {
            if self.recalls_are_reviewed(lender) && !self.has_same_matches(lender) {
                self.model.match_loans(lender, true);
            }
            assert!(self.has_same_matches(lender), "law 5: {lender}'s loans have other grants");
        }
    }
}
