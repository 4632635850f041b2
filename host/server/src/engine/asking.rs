//! Puts the scheduler's questions to the policies' threads, and takes their answers.

use std::sync::Arc;
use std::time::Instant;

use heddle_core::policy::{Answer, Question};
use heddle_core::sharing::Slot;
use heddle_sandbox::Call;
use heddle_scenario::printable;

use super::{Engine, Exchange};
use crate::api::Event;
use crate::asked::Asked;
use crate::model::{Judgement, SlotName, WHOLE_NODE_LENDERS};

/// How many questions a policy's thread is given ahead. The rest wait here, where they can go stale.
const MAX_AHEAD: usize = 256;

/// After this many faults in a row, a sharing policy is set aside.
const MAX_FAULTS: u32 = 3;

/// How many of a call's lines reach the server's log.
const MAX_LOGGED: usize = 20;

/// Whom a question was put to, and for which scheduler.
#[derive(Clone, Copy)]
struct Addressee {
    generation: u64,
    version: u32,
}

impl Engine {
    pub(super) fn queue_question(&mut self, mut asked: Asked) {
        self.make_shadows_views(&asked);
        let Some(running) = self.policies.get_mut(&asked.slot) else { return };
        asked.prepare_for(&running.worker.policy, &self.files, &mut self.model);
        if !matches!(asked.question, Question::Appraise(_)) {
            running.urgent_questions.push_back(asked);
            return;
        }
        running.appraisals.push_back(asked);
        // Evidence, labels or data that change faster than the policy judges must not make the line grow.
        if running.appraisals.len() > 2 * (self.files.nodes.len() + self.model.nodes.len()) {
            running.appraisals.retain(|it| self.cluster.scheduler.awaits_appraisal(it.id));
        }
    }

    pub(super) fn ask_policies(&mut self) {
        for running in self.policies.values_mut() {
            let addressee =
                Addressee { generation: self.generation, version: running.version.number };
            while running.ahead < MAX_AHEAD
                && let Some(asked) = running.next_question()
            {
                running.ahead += 1;
                let shared = self.shared.clone();
                running.worker.run(move |policy| {
                    let began = Instant::now();
                    let call = policy.ask(&asked.question);
                    shared.metrics.observe_call(&asked.slot, began.elapsed());
                    for line in call.log.iter().take(MAX_LOGGED) {
                        tracing::info!(policy = ?asked.slot.to_string(), "{}", printable(line));
                    }
                    shared.tell(move |engine| engine.take_answer(addressee, asked, call));
                });
            }
        }
    }

    fn take_answer(&mut self, addressee: Addressee, asked: Asked, call: Call<Answer>) {
        let is_current = addressee.generation == self.generation && self.is_deciding();
        let now = self.now();
        let Some(running) = self.policies.get_mut(&asked.slot) else { return };
        if running.version.number != addressee.version {
            return;
        }
        running.ahead -= 1;
        if !is_current {
            return;
        }
        let answer = asked.answer_from(&call);
        let Asked { slot, id, question, .. } = asked;
        let exchange = Arc::new(Exchange {
            at: now,
            version: running.version.clone(),
            question,
            answer: call.answer,
            fuel: call.fuel,
        });
        running.recent.push(exchange.clone());
        running.tally.calls += 1;
        let faults_before = running.tally.faults;

        self.compare_shadows(&slot);

        let is_awaited = self.cluster.scheduler.awaits_appraisal(id);
        self.cluster.scheduler.take_answer(id, &exchange.question, answer);
        self.take_consequences();
        // The scheduler may have found fault with an answer that the policy gave in good faith.
        let Some(running) = self.policies.get_mut(&slot) else { return };
        if running.tally.faults > faults_before || exchange.answer.is_err() {
            return;
        }
        running.faults_in_a_row = 0;
        // A verdict on labels alone is not stored, since the policy can give it again at any time.
        if is_awaited
            && let Question::Appraise(subject) = &exchange.question
            && let Ok(Answer::Verdict(verdict)) = &exchange.answer
            && !subject.lacks_evidence
        {
            self.model.standings.edit(&subject.name).judgement =
                Some(Judgement::new(addressee.version, subject.at, verdict));
        }
        self.remember_success(&slot, &exchange);
    }

    fn remember_success(&mut self, slot: &SlotName, exchange: &Exchange) {
        if self.model.live_version(slot).is_some_and(|version| !version.has_answered)
            && let Some(live) = self.model.policies.edit(&slot.to_string()).live_mut()
        {
            live.has_answered = true;
        }
        let Ok(Answer::Plan(plan)) = &exchange.answer else { return };
        let Some(core_slot) = self.cluster.slot(slot) else { return };
        // The scheduler drops a plan that it no longer waits for, and the plan's state with it.
        if self.cluster.scheduler.policy_state(core_slot) == plan.state {
            self.model.set_policy_state(slot, &plan.state);
        }
        self.remember_whole_node_lenders();
        let warnings = self.cluster.plan_warnings(slot, plan, self.files.config.settings.max_grace);
        self.note_warnings(slot, warnings);
    }

    pub(super) fn remember_whole_node_lenders(&mut self) {
        let lenders = self.cluster.whole_node_lenders();
        if lenders.is_empty() {
            self.model.lending.remove(WHOLE_NODE_LENDERS);
        } else if self.model.lending.get(WHOLE_NODE_LENDERS) != Some(&lenders) {
            self.model.lending.insert(WHOLE_NODE_LENDERS, lenders);
        }
    }

    /// A grant's `when` follows the data without a new plan, and so must the warnings about it.
    pub(super) fn renew_warnings_about_data(&mut self) {
        for (name, slot) in [(SlotName::Sharing, Slot::Cluster), (SlotName::Ceiling, Slot::Ceiling)]
        {
            self.note_warnings(&name, self.cluster.scheduler.policy_warnings(slot));
        }
    }

    /// Every plan would repeat them, so each is logged only when it is new.
    fn note_warnings(&mut self, slot: &SlotName, warnings: Vec<String>) {
        let Some(running) = self.policies.get_mut(slot) else { return };
        for warning in warnings.iter().filter(|warning| !running.warnings.contains(warning)) {
            tracing::warn!(policy = ?slot.to_string(), "{}", printable(warning));
        }
        running.warnings = warnings;
    }

    pub(super) fn note_fault(&mut self, slot: SlotName, node: Option<String>, cause: &str) {
        let Some(running) = self.policies.get_mut(&slot) else { return };
        let cause = printable(&format!("{cause:.1000}"));
        running.tally.faults += 1;
        running.faults_in_a_row += 1;
        if running.tally.last_fault.replace(cause.clone()).as_ref() != Some(&cause) {
            tracing::warn!(policy = ?slot.to_string(), "a policy has faulted: {cause}");
        }
        // An earlier trust policy or ceiling could let through what the operator has since forbidden.
        if running.faults_in_a_row >= MAX_FAULTS && slot.risk_of_removal().is_none() {
            _ = self.shared.faulting.send((slot.clone(), running.version.number));
        }
        self.shared.metrics.count_fault(&slot);
        self.log(Event {
            node,
            policy: Some(slot.to_string()),
            ..Event::new("policy-fault").because(cause)
        });
    }

    /// Every plan would repeat it, so it is logged only when it changes.
    pub(super) fn note_invalid_grant(&mut self, slot: SlotName, cause: &str) {
        let cause = printable(&format!("{cause:.500}"));
        if let Some(running) = self.policies.get_mut(&slot)
            && running.last_invalid_grant.replace(cause.clone()).as_ref() != Some(&cause)
        {
            tracing::warn!(policy = ?slot.to_string(), "a grant is dropped: {cause}");
            self.log(Event {
                policy: Some(slot.to_string()),
                ..Event::new("invalid-grant").because(cause)
            });
        }
    }
}
