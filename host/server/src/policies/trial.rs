//! Tries a change on recent calls, and on a copy of the cluster.

use std::collections::BTreeMap;

use heddle_core::policy::{Answer, Question};
use heddle_core::{Decision, EvictionReason, RunId, Scheduler};
use heddle_sandbox::{Call, Policy};

use crate::api::{Preview, Victim};
use crate::asked::Asked;
use crate::cluster::Cluster;
use crate::engine::{Change, LivePolicy, Snapshot};
use crate::error::{Error, Result};
use crate::files::Files;
use crate::model::{Model, SlotName};

/// How many victims a preview names.
const MAX_NAMED: usize = 100;

/// What a change would do.
#[derive(Default)]
pub(super) struct Findings {
    pub(super) preview: Preview,
    pub(super) warnings: Vec<String>,
}

struct Trial<'a> {
    change: &'a Change,
    files: &'a Files,
    /// With the change in it.
    model: Model,
    cluster: Cluster,
    /// The policies that are new, or have a new state. A fault of theirs refuses the change.
    candidates: BTreeMap<&'a SlotName, &'a Policy>,
    /// The operator's other policies. A tenant's must not be able to hold up anyone else's change.
    bystanders: BTreeMap<&'a SlotName, &'a Policy>,
    victims: BTreeMap<RunId, EvictionReason>,
    warnings: Vec<String>,
}

/// Fails if the change does not fit the cluster, or brings a policy that faults.
pub(super) fn try_change(change: &Change, snapshot: Snapshot) -> Result<Findings> {
    let Snapshot { files: old_files, mut model, policies, now, amnesty } = snapshot;
    let mut candidates = BTreeMap::new();
    for (slot, loaded) in &change.policies {
        let Some(loaded) = loaded else { continue };
        if let Some(live) = policies.get(slot) {
            try_recent_calls(slot, &loaded.policy, live)?;
        }
        candidates.insert(slot, &loaded.policy);
    }
    let mut bystanders = BTreeMap::new();
    for (slot, live) in &policies {
        if change.states.contains_key(slot) {
            candidates.insert(slot, &live.policy);
        } else if slot.partition().is_none() && !change.policies.contains_key(slot) {
            bystanders.insert(slot, &live.policy);
        }
    }
    let warnings = change.amend(&mut model, now);
    let files = change.files.as_ref().unwrap_or(&old_files);
    let cluster = Cluster::build(files, &model, now, amnesty)?;
    let is_rebuilt = change.needs_new_scheduler(&old_files);
    for (slot, policy) in candidates.iter().chain(bystanders.iter().filter(|_| is_rebuilt)) {
        check_mentions(slot, policy, &cluster.scheduler)
            .map_err(|error| error.about(format!("the config of the {slot} policy")))?;
    }

    let victims = BTreeMap::new();
    let mut trial =
        Trial { change, files, model, cluster, candidates, bystanders, victims, warnings };
    trial.decide()?;
    // Unless the queues change, what is evicted to make room is not the change's doing.
    trial.victims.retain(|_, reason| {
        is_rebuilt || matches!(reason, EvictionReason::Recall | EvictionReason::Trust)
    });
    Ok(Findings { preview: trial.preview(), warnings: trial.warnings })
}

fn try_recent_calls(slot: &SlotName, candidate: &Policy, live: &LivePolicy) -> Result<()> {
    // What the live policy could not answer either must not stand in the way of a mended one.
    for exchange in live.recent.iter().filter(|exchange| exchange.answer.is_ok()) {
        if let Some(fault) = fault_of(&candidate.ask(&without_state(&exchange.question))) {
            return Err(faulted(slot, &fault));
        }
    }
    Ok(())
}

fn without_state(question: &Question) -> Question {
    let mut question = question.clone();
    if let Question::Plan(view) = &mut question {
        view.state.clear();
    }
    question
}

fn check_mentions(slot: &SlotName, policy: &Policy, scheduler: &Scheduler) -> Result<()> {
    let mentions = policy.mentions();
    for name in &mentions.partitions {
        scheduler.find_partition(name)?;
    }
    for path in &mentions.queues {
        match scheduler.check_queue(path) {
            // The scheduler's error may name other queues, which a tenant is not to learn.
            Err(_) if slot.partition().is_some() => {
                return Err(Error::invalid(format!("there is no queue `{path}`")));
            }
            checked => checked?,
        }
    }
    Ok(())
}

impl Trial<'_> {
    fn decide(&mut self) -> Result<()> {
        loop {
            let decisions = self.cluster.scheduler.decide();
            if decisions.is_empty() {
                return Ok(());
            }
            for decision in decisions {
                match self.cluster.question(decision) {
                    Ok(asked) => self.answer(asked)?,
                    Err(decision) => self.take_note(decision)?,
                }
            }
        }
    }

    fn answer(&mut self, mut asked: Asked) -> Result<()> {
        let candidate = self.candidates.get(&asked.slot).copied();
        let Some(policy) = candidate.or(self.bystanders.get(&asked.slot).copied()) else {
            return Ok(());
        };
        asked.prepare_for(policy, self.files, &mut self.model);
        let call = policy.ask(&asked.question);
        if candidate.is_some()
            && let Some(fault) = fault_of(&call)
        {
            return Err(self.refusal(policy, &asked, &fault));
        }
        self.cluster.scheduler.take_answer(asked.id, &asked.question, asked.answer_from(&call));
        Ok(())
    }

    /// Says whether it is the state that a candidate faults on.
    fn refusal(&self, policy: &Policy, Asked { slot, question, .. }: &Asked, fault: &str) -> Error {
        let has_state = matches!(question, Question::Plan(view) if !view.state.is_empty());
        let message = if self.change.states.contains_key(slot) {
            format!("the {slot} policy faults on this state: {fault}")
        } else if has_state && policy.ask(&without_state(question)).answer.is_ok() {
            format!(
                "the new {slot} policy faults on the state that it inherits, and --reset-state \
                 would start it with none: {fault}"
            )
        } else {
            return faulted(slot, fault);
        };
        Error { code: "policy", ..Error::invalid(message) }
    }

    /// Keeps `victims` up to date, and fails if the decision says that a candidate has faulted.
    #[deny(clippy::wildcard_enum_match_arm)]
    fn take_note(&mut self, decision: Decision) -> Result<()> {
        match decision {
            Decision::Notice { run, reason, .. } => _ = self.victims.insert(run, reason),
            Decision::Reprieved { run, .. } => _ = self.victims.remove(&run),
            Decision::PolicyFault { slot, cause, .. } => {
                let slot = self.cluster.slot_name(slot);
                if self.candidates.contains_key(&slot) {
                    return Err(faulted(&slot, &cause));
                }
            }
            Decision::TrustFault { cause, .. } => {
                if self.candidates.contains_key(&SlotName::Trust) {
                    return Err(faulted(&SlotName::Trust, &cause));
                }
            }
            // A trial carries nothing out.
            Decision::Placed(_)
            | Decision::Ended { .. }
            | Decision::Dropped { .. }
            | Decision::Evict { .. }
            | Decision::Held { .. }
            | Decision::Released { .. }
            | Decision::Reserved { .. }
            | Decision::Unreserved { .. }
            | Decision::Moved { .. }
            | Decision::GrantsDropped { .. }
            | Decision::TrustChanged { .. } => {}
            Decision::Plan(_) | Decision::Appraise(_) | Decision::Admit(_) => {
                unreachable!("the caller answers the questions")
            }
            _ => unreachable!("a trial does not judge {decision:?}"),
        }
        Ok(())
    }

    fn preview(&self) -> Preview {
        let mut victims = Vec::from_iter(
            self.victims.iter().filter_map(|(run, reason)| self.victim(*run, *reason)),
        );
        let evictions = victims.len() as u64;
        victims.truncate(MAX_NAMED);
        Preview { running: self.cluster.tasks.len() as u64, evictions, victims }
    }

    /// `None` for a run that only the trial has started, or that has had its notice already.
    fn victim(&self, run: RunId, reason: EvictionReason) -> Option<Victim> {
        let task = self.cluster.tasks.get(&run)?;
        let job = &self.model.jobs[&self.cluster.job_names[&task.job]];
        let run = job.task(task.group, task.index)?.run().filter(|run| run.eviction.is_none())?;
        Some(Victim {
            job: job.spec.name.clone(),
            task: job.spec.tasks[task.group as usize].name.clone(),
            index: task.index,
            node: run.node.clone(),
            reason: reason.code(),
        })
    }
}

fn fault_of(call: &Call<Answer>) -> Option<String> {
    call.answer.as_ref().err().cloned()
}

fn faulted(slot: &SlotName, cause: &str) -> Error {
    Error {
        code: "policy",
        ..Error::invalid(format!("the new {slot} policy faults on this cluster: {cause}"))
    }
}
