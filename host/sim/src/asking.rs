//! Puts the scheduler's questions to the policies that are in force.

use std::collections::BTreeMap;
use std::io;

use heddle_core::policy::{Answer, Kind, Question};
use heddle_core::sharing::Slot;
use heddle_core::{Decision, NodeId};
use heddle_scenario::Policy;

use crate::simulation::CHECKED;
use crate::{Event, Exchange, Observer, Policies, Simulation};

/// A policy as the scenario names it, and as it is loaded.
type Active<'a> = (&'a Policy, &'a heddle_sandbox::Policy);

pub(crate) struct Slots<'a> {
    unused: std::slice::Iter<'a, heddle_sandbox::Policy>,
    /// The trust policy is under `None`.
    active: BTreeMap<Option<Slot>, Active<'a>>,
    recorded: std::vec::IntoIter<Answer>,
}

impl<'a> Slots<'a> {
    pub(crate) fn new(policies: &'a Policies) -> Self {
        Self {
            unused: policies.loaded.iter(),
            active: BTreeMap::new(),
            recorded: Default::default(),
        }
    }
}

impl<'a> Simulation<'a> {
    /// Takes these answers, in order, before it calls any policy. They should be an earlier run's.
    #[must_use]
    pub fn replaying(mut self, answers: Vec<Answer>) -> Self {
        self.slots.recorded = answers.into_iter();
        self
    }

    pub(crate) fn take_up(&mut self, source: &'a Policy) {
        let slot =
            (source.kind == Kind::Sharing).then(|| source.slot(&self.scheduler).expect(CHECKED));
        let policy = self.slots.unused.next().expect("the policies are this scenario's");
        self.slots.active.insert(slot, (source, policy));
    }

    /// Acts on a decision if it is a question for a policy, or news of one's misbehaviour.
    pub(crate) fn attend_to_policies(
        &mut self,
        decision: Decision,
        observer: &mut dyn Observer,
    ) -> io::Result<()> {
        let (id, slot, question) = match decision {
            Decision::Plan(it) => (it.id, Some(it.slot), Question::Plan(it.view)),
            Decision::Appraise(it) => (it.id, None, Question::Appraise(it.subject)),
            Decision::Admit(it) => (it.id, None, Question::Admit(it.candidate)),
            Decision::PolicyFault { slot, cause, .. } => {
                return self.report_fault(Some(slot), None, &cause, observer);
            }
            Decision::TrustFault { node, cause, .. } => {
                return self.report_fault(None, node, &cause, observer);
            }
            Decision::GrantsDropped { slot, grants, .. } => {
                let ((source, _), cause) = (self.slots.active[&Some(slot)], &grants[0].cause);
                self.policy_counts.invalid_grants += grants.len() as u64;
                self.complain(format!("{} gave an invalid grant: {cause:.500}", source.module));
                return observer.event(&self.policy_event("invalid-grant", source, cause));
            }
            _ => return Ok(()),
        };
        if let Some(answer) = self.slots.recorded.next() {
            self.scheduler.take_answer(id, &question, Ok(answer));
            return Ok(());
        }
        let (Policy { module, .. }, policy) = self.slots.active[&slot];
        let call = policy.ask(&question);
        for line in &call.log {
            tracing::info!("at {}, {module} says: {}", self.now, heddle_scenario::printable(line));
        }
        self.policy_counts.calls += 1;
        observer.call(&Exchange {
            at: self.now,
            module,
            policy,
            question: &question,
            call: &call,
        })?;
        self.scheduler.take_answer(id, &question, call.answer);
        Ok(())
    }

    fn report_fault(
        &mut self,
        slot: Option<Slot>,
        node: Option<NodeId>,
        cause: &str,
        observer: &mut dyn Observer,
    ) -> io::Result<()> {
        let (source, _) = self.slots.active[&slot];
        self.policy_counts.faults += 1;
        self.complain(format!("{} has faulted: {cause:.500}", source.module));
        let node = node.map(|node| self.scheduler.node_name(node));
        observer.event(&Event { node, ..self.policy_event("policy-fault", source, cause) })
    }

    fn policy_event<'e>(
        &'e self,
        event: &'static str,
        source: &'e Policy,
        cause: &'e str,
    ) -> Event<'e> {
        Event { partition: source.partition.as_deref(), reason: Some(cause), ..self.event(event) }
    }
}
