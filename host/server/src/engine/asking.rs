//! Puts the scheduler's questions to the policies' threads, and takes their answers.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use heddle_core::policy::{Answer, Question};
use heddle_scenario::printable;

use super::Engine;
use crate::api::Event;
use crate::cluster::Asked;
use crate::model::{Bytes, Judgement, SlotName};
use crate::policies::{Shadow, Worker};

/// How many questions a policy's thread is given ahead. The rest wait here, where they can go stale.
const MAX_AHEAD: usize = 256;

/// How many calls are kept for trying a candidate on.
const MAX_RECENT: usize = 16;

/// After this many faults in a row, a sharing policy is set aside.
const MAX_FAULTS: u32 = 3;

/// How many of a call's lines reach the server's log.
const MAX_LOGGED: usize = 20;

/// A question, and what the live policy has said.
pub(crate) struct Exchange {
    pub(crate) question: Question,
    pub(crate) answer: Result<Answer, String>,
}

/// A policy that is in force.
pub(crate) struct Running {
    pub(super) worker: Worker,
    /// Of its version.
    number: u32,
    pub(super) shadow: Option<Shadow>,
    pub(super) recent: VecDeque<Arc<Exchange>>,
    pub(super) calls: u64,
    pub(super) faults: u64,
    faults_in_a_row: u32,
    pub(super) last_fault: Option<String>,
    last_invalid_grant: Option<String>,
    /// Appraisals come last: many nodes may be waiting, and no work can start without `admit`.
    waiting: [VecDeque<Asked>; 2],
    ahead: usize,
}

impl Running {
    pub(super) fn new(worker: Worker, number: u32) -> Self {
        let (
            shadow,
            recent,
            calls,
            faults,
            faults_in_a_row,
            last_fault,
            last_invalid_grant,
            waiting,
            ahead,
        ) = Default::default();
        Self {
            worker,
            number,
            shadow,
            recent,
            calls,
            faults,
            faults_in_a_row,
            last_fault,
            last_invalid_grant,
            waiting,
            ahead,
        }
    }

    /// For a new scheduler, which asks again.
    pub(super) fn forget_questions(&mut self) {
        self.waiting = Default::default();
    }
}

impl Engine {
    pub(super) fn queue_question(&mut self, mut asked: Asked) {
        asked.hide_reported(&self.files, &self.model);
        let Some(policy) = self.policies.get_mut(&asked.slot) else { return };
        policy.waiting[usize::from(matches!(asked.question, Question::Appraise(_)))]
            .push_back(asked);
        // A node that attests faster than the policy judges must not make the line grow.
        if policy.waiting[1].len() > 2 * self.model.standings.len() {
            policy.waiting[1].retain(|it| self.cluster.scheduler.awaits_appraisal(it.id));
        }
    }

    pub(super) fn ask_policies(&mut self) {
        for policy in self.policies.values_mut() {
            while policy.ahead < MAX_AHEAD
                && let Some(asked) = policy.waiting.iter_mut().find_map(VecDeque::pop_front)
            {
                policy.ahead += 1;
                let (shared, ticket) = (self.shared.clone(), (self.generation, policy.number));
                policy.worker.run(move |policy| {
                    let (began, call) = (Instant::now(), policy.ask(&asked.question));
                    shared.metrics.observe_call(&asked.slot, began.elapsed());
                    for line in call.log.iter().take(MAX_LOGGED) {
                        tracing::info!(policy = ?asked.slot.to_string(), "{}", printable(line));
                    }
                    shared.tell(move |engine| engine.take_answer(ticket, asked, call.answer));
                });
            }
        }
    }

    fn take_answer(
        &mut self,
        (generation, number): (u64, u32),
        Asked { slot, id, question }: Asked,
        answer: Result<Answer, String>,
    ) {
        let (is_current, now) = (generation == self.generation && self.is_deciding(), self.now());
        let Some(policy) = self.policies.get_mut(&slot).filter(|it| it.number == number) else {
            return;
        };
        policy.ahead -= 1;
        if !is_current {
            return;
        }
        policy.calls += 1;
        let (exchange, faults) = (Arc::new(Exchange { question, answer }), policy.faults);
        policy.shadow.as_ref().inspect(|shadow| shadow.compare(exchange.clone(), now));
        policy.recent.push_front(exchange.clone());
        policy.recent.truncate(MAX_RECENT);

        let is_awaited = self.cluster.scheduler.awaits_appraisal(id);
        self.cluster.scheduler.take_answer(id, &exchange.question, exchange.answer.clone());
        self.take_consequences();
        let Some(policy) = self
            .policies
            .get_mut(&slot)
            .filter(|it| it.faults == faults && exchange.answer.is_ok())
        else {
            return;
        };
        policy.faults_in_a_row = 0;
        if let (true, Question::Appraise(subject), Ok(Answer::Verdict(verdict))) =
            (is_awaited, &exchange.question, &exchange.answer)
        {
            self.model.standings.edit(&subject.name).judgement =
                Some(Judgement::new(number, subject.at, verdict));
        }
        self.remember_success(&slot);
    }

    fn remember_success(&mut self, slot: &SlotName) {
        let name = slot.to_string();
        if self.model.live_version(slot).is_some_and(|version| !version.has_answered) {
            self.model
                .policies
                .edit(&name)
                .versions
                .last_mut()
                .into_iter()
                .for_each(|it| it.has_answered = true);
        }
        let state = self
            .cluster
            .slot(slot)
            .map_or(&[][..], |slot| self.cluster.scheduler.policy_state(slot));
        if state != self.model.policy_states.get(&name).map_or(&[][..], |it| &it.0) {
            self.model.policy_states.insert(&name, Bytes(state.into()));
        }
    }

    pub(super) fn note_fault(&mut self, slot: SlotName, node: Option<String>, cause: &str) {
        let Some(policy) = self.policies.get_mut(&slot) else { return };
        let cause = printable(&format!("{cause:.500}"));
        (policy.faults, policy.faults_in_a_row) = (policy.faults + 1, policy.faults_in_a_row + 1);
        if policy.last_fault.replace(cause.clone()).as_ref() != Some(&cause) {
            tracing::warn!(policy = ?slot.to_string(), "a policy has faulted: {cause}");
        }
        if policy.faults_in_a_row >= MAX_FAULTS && slot != SlotName::Trust {
            _ = self.shared.faulting.send((slot.clone(), policy.number));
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
        if let Some(policy) = self.policies.get_mut(&slot)
            && policy.last_invalid_grant.replace(cause.clone()).as_ref() != Some(&cause)
        {
            tracing::warn!(policy = ?slot.to_string(), "a grant is dropped: {cause}");
            self.log(Event {
                policy: Some(slot.to_string()),
                ..Event::new("invalid-grant").because(cause)
            });
        }
    }
}
