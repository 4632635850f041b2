//! Tries a change on recent calls, and on a copy of the cluster.

use std::collections::BTreeMap;

use heddle_core::policy::{Answer, Question};
use heddle_core::{Decision, EvictionReason, RunId};
use heddle_sandbox::Policy;

use crate::api::{Preview, Victim};
use crate::cluster::Cluster;
use crate::engine::{Change, Snapshot};
use crate::error::{Error, Result};
use crate::model::SlotName;

/// How many victims a preview names.
const MAX_NAMED: usize = 100;

/// Fails if the change does not fit the cluster, or brings a policy that faults.
pub(super) fn preview(change: &Change, mut snapshot: Snapshot) -> Result<Preview> {
    let candidates =
        change.policies.iter().filter_map(|(slot, it)| Some((slot, &it.as_ref()?.policy)));
    let candidates = BTreeMap::from_iter(candidates);
    for (slot, policy) in &candidates {
        for exchange in snapshot.policies.get(slot).into_iter().flat_map(|(_, recent)| recent) {
            let mut question = exchange.question.clone();
            if let Question::Plan(view) = &mut question {
                view.state.clear();
            }
            // What the live policy could not answer either must not stand in the way of a mended one.
            if exchange.answer.is_ok() {
                ask(slot, policy, &question)?;
            }
        }
    }
    change.amend_model(&mut snapshot.model, snapshot.now);
    let Snapshot { files: old_files, model, policies, now, amnesty } = &snapshot;
    let (files, is_rebuilt) =
        (change.files.as_ref().unwrap_or(old_files), change.needs_new_scheduler(old_files));
    let mut cluster = Cluster::build(files, model, *now, *amnesty)?;
    // A tenant's policy must not be able to hold up, or to refuse, a change by anyone else.
    let others = policies
        .iter()
        .filter(|(slot, _)| slot.partition().is_none() && !change.policies.contains_key(slot));
    let others = BTreeMap::from_iter(others.map(|(slot, (policy, _))| (slot, policy)));
    for (slot, policy) in candidates.iter().chain(others.iter().filter(|_| is_rebuilt)) {
        let (mentions, scheduler) = (policy.mentions(), &cluster.scheduler);
        let partitions =
            mentions.partitions.iter().try_for_each(|it| scheduler.find_partition(it).map(drop));
        let names = partitions
            .and_then(|()| mentions.queues.iter().try_for_each(|it| scheduler.check_queue(it)));
        names.map_err(|error| {
            let mut message = error.to_string();
            // A tenant is not to learn the names of others' queues.
            message.truncate(
                message
                    .find("; did you mean")
                    .filter(|_| slot.partition().is_some())
                    .unwrap_or(message.len()),
            );
            Error::invalid(message).about(format!("the config of the {slot} policy"))
        })?;
    }

    let mut victims = BTreeMap::<RunId, EvictionReason>::new();
    while let decisions @ [_, ..] = &cluster.scheduler.decide()[..] {
        for decision in decisions.iter().cloned().map(|it| cluster.question(it)).collect::<Vec<_>>()
        {
            match decision {
                Ok(mut asked) => {
                    asked.hide_reported(files, model);
                    let answer = match (candidates.get(&asked.slot), others.get(&asked.slot)) {
                        (Some(policy), _) => Ok(ask(&asked.slot, policy, &asked.question)?),
                        (None, Some(policy)) => policy.ask(&asked.question).answer,
                        (None, None) => continue,
                    };
                    cluster.scheduler.take_answer(asked.id, &asked.question, answer);
                }
                Err(decision) => take_note(decision, &cluster, &candidates, &mut victims)?,
            }
        }
    }
    // Unless the queues change, what is evicted to make room is not the change's doing.
    victims.retain(|_, reason| {
        is_rebuilt || matches!(reason, EvictionReason::Recall | EvictionReason::Trust)
    });
    let named = victims.into_iter().filter_map(|(run, reason)| {
        let task = cluster.tasks.get(&run)?;
        let job = &model.jobs[&cluster.job_names[&task.job]];
        let run = job.task(task.group, task.index)?.run().filter(|run| run.eviction.is_none())?;
        let name = job.spec.tasks[task.group as usize].name.clone();
        Some(Victim {
            job: job.spec.name.clone(),
            task: name,
            index: task.index,
            node: run.node.clone(),
            reason: reason.code(),
        })
    });
    let mut victims = Vec::from_iter(named);
    let evictions = victims.len() as u64;
    victims.truncate(MAX_NAMED);
    Ok(Preview { running: cluster.tasks.len() as u64, evictions, victims })
}

/// Keeps `victims` up to date, and fails if the decision says that a candidate has faulted.
#[deny(clippy::wildcard_enum_match_arm)]
fn take_note(
    decision: Decision,
    cluster: &Cluster,
    candidates: &BTreeMap<&SlotName, &Policy>,
    victims: &mut BTreeMap<RunId, EvictionReason>,
) -> Result<()> {
    match decision {
        Decision::Notice { run, reason, .. } => _ = victims.insert(run, reason),
        Decision::Reprieved { run, .. } => _ = victims.remove(&run),
        Decision::PolicyFault { slot, cause, .. } => {
            let slot = cluster.slot_name(slot);
            if candidates.contains_key(&slot) {
                return Err(faulted(&slot, &cause));
            }
        }
        Decision::TrustFault { cause, .. } => {
            if candidates.contains_key(&SlotName::Trust) {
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

fn ask(slot: &SlotName, policy: &Policy, question: &Question) -> Result<Answer> {
    let call = policy.ask(question);
    let last_words =
        call.log.last().map(|line| format!("; it logged {line:?}")).unwrap_or_default();
    call.answer.map_err(|cause| faulted(slot, &format!("{cause}{last_words}")))
}

fn faulted(slot: &SlotName, cause: &str) -> Error {
    Error {
        code: "policy",
        ..Error::invalid(format!("the new {slot} policy faults on this cluster: {cause}"))
    }
}
