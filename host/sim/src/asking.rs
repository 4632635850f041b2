//! Puts the scheduler's questions to the policies that are in force.

use std::collections::BTreeMap;
use std::io;

use heddle_core::policy::{Answer, Question};
use heddle_core::sharing::{InvalidGrant, Slot};
use heddle_core::{NodeId, RequestId};
use heddle_sandbox::Policy as Loaded;
use heddle_scenario::Policy;

use crate::simulation::CHECKED;
use crate::{Event, Exchange, Observer, Policies, Simulation};

/// A policy as the scenario names it, and as it is loaded.
type Active<'a> = (&'a Policy, &'a Loaded);

pub(crate) struct Slots<'a> {
    unused: std::slice::Iter<'a, Loaded>,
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

    /// Puts the scenario's next policy in force.
    pub(crate) fn take_up(&mut self, source: &'a Policy) {
        let policy = self.slots.unused.next().expect("the policies are this scenario's");
        let slot = match policy {
            Loaded::Sharing(sharing) => {
                let slot = source.slot(&self.scheduler).expect(CHECKED);
                let predecessor = match self.slots.active.get(&Some(slot)) {
                    Some((_, Loaded::Sharing(old))) => {
                        Some((old, self.scheduler.policy_state(slot)))
                    }
                    _ => None,
                };
                let installation = sharing.installation(predecessor);
                self.scheduler.install_sharing(slot, installation).expect(CHECKED);
                Some(slot)
            }
            Loaded::Trust(trust) => {
                self.scheduler.install_trust(trust.interests()).expect(CHECKED);
                None
            }
        };
        self.slots.active.insert(slot, (source, policy));
    }

    /// Has the policy in `slot`, or with `None` the trust policy, answer the scheduler's question.
    pub(crate) fn ask(
        &mut self,
        id: RequestId,
        slot: Option<Slot>,
        question: Question,
        observer: &mut dyn Observer,
    ) -> io::Result<()> {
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
        let fault = call.fault();
        self.scheduler.take_answer(
            id,
            &question,
            call.answer.map_err(|cause| fault.unwrap_or(cause)),
        );
        if let Some(slot) = slot {
            for warning in self.scheduler.policy_warnings(slot) {
                self.complain(format!("{module}: {warning}"));
            }
        }
        Ok(())
    }

    pub(crate) fn report_invalid_grants(
        &mut self,
        slot: Slot,
        grants: &[InvalidGrant],
        observer: &mut dyn Observer,
    ) -> io::Result<()> {
        let (source, _) = self.slots.active[&Some(slot)];
        let cause = &grants[0].cause;
        self.policy_counts.invalid_grants += grants.len() as u64;
        self.complain(format!("{} gave an invalid grant: {cause:.500}", source.module));
        observer.event(&self.policy_event("invalid-grant", source, cause))
    }

    pub(crate) fn report_fault(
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
