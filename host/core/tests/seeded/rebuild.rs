//! Replaces the scheduler with one that is built from what the model knows, as the server builds one
//! from its store.

use std::time::Duration;

use heddle_core::trust::Verdict;
use heddle_core::{NodeId, NodeSpec, Recovery, Scheduler, Time};

use crate::driver::Driver;
use crate::generate::{pick, resources};
use crate::loans::{Lender, LenderPlan};
use crate::model::{Model, Node, units};
use crate::trust::{Doubt, NodeTrust};

impl Driver {
    pub(crate) fn rebuild(&mut self) {
        // A restart protects runs from expiry for a while. A reload of the queues adds no time.
        if self.disruptions.rng.bool() {
            let window = Duration::from_secs(pick(&mut self.disruptions.rng, &[0, 10, 120]));
            self.model.protected_until = self.model.now + window;
        }
        self.say(|it| format!("a rebuild, which protects until {}", it.model.protected_until));
        self.note_what_is_rebuilt();
        self.forget_questions_and_ended_runs();
        let whole_node_lenders = self.scheduler.whole_node_lenders();
        self.model.forget_what_is_not_stored();

        self.scheduler = Scheduler::new(&self.model.config).unwrap();
        self.scheduler.advance(self.model.now);
        for node in &self.model.nodes {
            let id = self.scheduler.add_node(&node_spec(node)).unwrap();
            if let Some(deadline) = node.deadline.filter(|_| node.is_up || node.is_draining) {
                self.scheduler.drain_node_by(id, deadline);
            } else if node.is_draining {
                self.scheduler.drain_node(id);
            } else if !node.is_up {
                self.scheduler.node_down(id);
            }
        }
        for (slot, policy) in &self.policies {
            self.scheduler.install_sharing(*slot, policy.installation()).unwrap();
        }
        for lender in whole_node_lenders {
            self.scheduler.resume_whole_node_lender(lender);
        }
        for (key, value) in &self.model.data {
            self.scheduler.set_data(key, Some(value)).unwrap();
        }
        if self.model.admissions.has_policy {
            self.scheduler.install_trust(&self.model.trust_interests()).unwrap();
        }
        // `occupy` picks devices by itself, and could take those of a run that is yet to be entered.
        let mut occupants_with_gpus = Vec::new();
        for occupant in std::mem::take(&mut self.model.occupants) {
            if occupant.gpus.is_empty() {
                assert!(self.occupy(occupant.node, occupant.request, occupant.tags));
            } else {
                occupants_with_gpus.push(occupant);
            }
        }

        let node_ids = self.node_ids();
        let mut recovery = self.scheduler.recover(self.model.protected_until);
        for (node, id) in self.model.nodes.iter_mut().zip(&node_ids) {
            resume_evidence(&mut recovery, node, *id, self.model.now);
            if node.trust.evidence.is_none() {
                // A verdict on labels alone is not stored.
                let doubt = self.model.admissions.reads_labels.then_some(Doubt::NewPolicy);
                node.trust = NodeTrust { doubt, ..NodeTrust::default() };
            }
        }
        let new_ids = self.model.resume_jobs(recovery, &self.model.live_jobs(), &node_ids);
        self.say(|_| format!("the ids are now {:?} and {:?}", new_ids.jobs, new_ids.runs));
        self.model.adopt_new_ids(&new_ids);
        self.rename_runs_on_agenda(&new_ids.runs);
        for occupant in occupants_with_gpus {
            assert!(self.occupy(occupant.node, occupant.request, occupant.tags));
        }
        self.check_books();
    }

    fn note_what_is_rebuilt(&mut self) {
        let model = &self.model;
        let runs = || model.runs.values();
        let events = [
            ("rebuild", true),
            ("rebuild with a hold", !model.held.is_empty()),
            ("rebuild with a loan", runs().any(|run| model.is_loan(&run.allocation))),
            ("rebuild with a moved run", runs().any(|run| run.is_stranded)),
            ("rebuild with an eviction", runs().any(|run| run.is_requested())),
            ("rebuild with a verdict", model.nodes.iter().any(|it| it.trust.verdict.is_some())),
            ("rebuild with an occupant", !model.occupants.is_empty()),
        ];
        for (what, has_happened) in events {
            if has_happened {
                self.note(what);
            }
        }
    }

    /// After a recovery, each node has the model's runs and use, and nothing has been decided.
    pub(crate) fn check_books(&mut self) {
        assert_eq!(self.scheduler.take_consequences(), [], "a recovery decides by itself");
        for (node, id) in self.node_ids().into_iter().enumerate() {
            let mut runs = self.scheduler.runs_on(id).to_vec();
            runs.sort_unstable();
            let expected = self.model.runs.iter().filter(|(_, run)| run.allocation.node == node);
            assert_eq!(runs, Vec::from_iter(expected.map(|(id, _)| *id)), "the runs on n{node}");
            let used = units(&self.scheduler.used_on(id), 0);
            assert_eq!(used, self.model.used_on(node), "the use of n{node}");
        }
    }
}

impl Model {
    fn forget_what_is_not_stored(&mut self) {
        // The new scheduler may give the id of an ended job to a live one.
        let live_jobs = self.live_jobs();
        self.jobs.retain(|job, _| live_jobs.contains(job));
        self.cancelled.clear();
        self.held.clear();
        self.released.clear();
        self.reserved.clear();
        self.last_lapse = None;
        let live_jobs = self.live_jobs();
        self.out_of_time.retain(|job| live_jobs.contains(job));
        self.admissions.answers.clear();
        self.admissions.was_denied.clear();
        for lender in &mut self.lenders {
            *lender = Lender {
                must_be_asked_by: Some(self.now),
                has_lent_whole_nodes: lender.lends_whole_nodes(),
                ceiling: lender.ceiling.as_ref().map(|_| LenderPlan::default()),
                ..Lender::default()
            };
        }
    }
}

fn node_spec(node: &Node) -> NodeSpec {
    let mut spec = NodeSpec::new(&node.attributes["node"]);
    spec.partition = node.attributes["partition"].clone();
    spec.rack = node.attributes.get("rack").cloned();
    spec.attributes.insert("ssd".into(), node.attributes["ssd"].clone());
    let [cpu, memory, gpu] = node.capacity;
    spec.resources = resources(cpu, memory, gpu);
    spec
}

/// Enters a node's evidence and last verdict, and notes in the model whether that is in doubt.
fn resume_evidence(recovery: &mut Recovery<'_>, node: &mut Node, id: NodeId, now: Time) {
    let stored = &mut node.trust;
    let Some((claims, at)) = stored.evidence.clone() else { return };
    let mut last_verdict = None;
    if let Some((trust, expires)) = &mut stored.verdict {
        let mut verdict = Verdict::default();
        verdict.level = trust.level;
        verdict.attributes = trust.attributes.clone().into_iter().collect();
        if let Some(expires) = expires {
            // A lifetime counts from the latest evidence, and so cannot end before that.
            verdict.lifetime = *expires - at;
            *expires = at + verdict.lifetime;
        }
        last_verdict = Some(verdict);
    }
    recovery.evidence(id, claims, at, last_verdict, stored.is_verdict_current);
    stored.asked = None;
    stored.doubt = if stored.is_verdict_current { None } else { Some(Doubt::NewPolicy) };
    // The new scheduler has seen the node go down just now, after which earlier evidence is stale.
    if !node.is_up && !node.is_draining && at < now {
        *stored = NodeTrust::default();
    }
}
