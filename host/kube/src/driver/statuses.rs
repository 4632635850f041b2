//! What Heddle writes on objects other than pods and nodes: its own resources, its Lease, and PodGroups.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use heddle_server::embed::{Books, Summary};
use serde_json::{Value, json};

use super::{Alarm, Driver};
use crate::api::{Event, Subject, Target, Write};
use crate::config::{Source, Standing, settings};
use crate::object::Kind;

/// A summary visits every job.
const EVERY: Duration = Duration::from_secs(3);

pub(super) struct Statuses {
    source: Arc<Source>,
    lease: Subject,
    /// By the objects' uids.
    written: BTreeMap<String, Value>,
    /// Those of which there has been an Event.
    refusals: BTreeSet<String>,
}

impl Statuses {
    pub(super) fn new(source: Arc<Source>, lease: Subject) -> Self {
        Self { source, lease, written: BTreeMap::new(), refusals: BTreeSet::new() }
    }
}

impl Driver {
    pub(super) fn write_statuses(&mut self, books: &mut Books<'_>) {
        self.alarms.insert((books.now() + EVERY, Alarm::Statuses));
        let standings = self.statuses.source.standings();
        let mut before = std::mem::take(&mut self.statuses.written);
        if standings.is_empty() {
            return;
        }
        let summary = books.summary();
        for standing in standings {
            let status = status(&standing, &summary);
            let Standing { kind, target, refusal, .. } = standing;
            let old = before.remove(&target.uid).unwrap_or_default();
            if let Some(message) = refusal.filter(|_| old["conditions"] != status["conditions"]) {
                let event = Event::warning("Refused", "Loading", message);
                self.outbox.send(Write::Event(Subject::new(kind, target.clone()), event));
            }
            self.statuses.written.insert(target.uid.clone(), status.clone());
            if old != status {
                self.outbox.send(Write::Status { kind, target, status });
            }
        }
    }

    /// Gives each refusal of the files an Event on the Lease.
    pub(super) fn note_refusals(&mut self, books: &Books<'_>) {
        if books.refusals().eq(&self.statuses.refusals) {
            return;
        }
        let refusals = BTreeSet::from_iter(books.refusals().cloned());
        for message in refusals.difference(&self.statuses.refusals) {
            let event = Event::warning("Refused", "Loading", message.clone());
            self.outbox.send(Write::Event(self.statuses.lease.clone(), event));
        }
        self.statuses.refusals = refusals;
    }

    pub(super) fn touch_volcano_groups(&mut self) {
        let groups = self.mirror.pod_groups.get(&Kind::VolcanoGroup).into_iter().flatten();
        self.mirror.stale.volcano_groups.extend(groups.map(|(key, _)| key.clone()));
    }

    /// Volcano's controller and Kubeflow's make no pods until a scheduler has moved their group on.
    pub(super) fn admit_volcano_groups(&mut self, books: &Books<'_>) {
        let kind = Kind::VolcanoGroup;
        for key in std::mem::take(&mut self.mirror.stale.volcano_groups) {
            let group = self.mirror.pod_groups[&kind].get(&key);
            if let Some(group) =
                group.filter(|it| it.is_pending && settings(books).admit_pod_groups)
            {
                let target = Target { key, uid: group.uid.clone() };
                self.outbox.send(Write::Status {
                    kind,
                    target,
                    status: json!({"phase": "Inqueue"}),
                });
            }
        }
    }
}

/// For a merge patch, so what no longer holds is null.
fn status(standing: &Standing, summary: &Summary) -> Value {
    let (state, reason, message) = match &standing.refusal {
        _ if standing.is_current => ("True", "InForce", "It is in force."),
        Some(message) => ("False", "Refused", &**message),
        None => ("Unknown", "Loading", "It has yet to be tried."),
    };
    let mut status = match (&standing.in_force, standing.kind) {
        (Some(_), Kind::Queue) => queue_status(&standing.target.key, summary),
        (Some((_, spec)), _) => policy_status(spec["partition"].as_str(), summary),
        (None, _) => None,
    }
    .unwrap_or_else(|| json!({"used": null, "version": null, "lent": null, "loans": null}));
    status["observedGeneration"] = standing.generation.into();
    status["acceptedGeneration"] =
        json!(standing.in_force.as_ref().map(|(generation, _)| generation));
    status["acceptedSpec"] = json!(standing.in_force.as_ref().map(|(_, spec)| spec.to_string()));
    status["conditions"] = json!([{
        "type": "Accepted", "status": state, "reason": reason, "message": message,
        "observedGeneration": standing.generation,
    }]);
    status
}

fn queue_status(path: &str, summary: &Summary) -> Option<Value> {
    let queue = summary.queues.iter().find(|queue| queue.path == path)?;
    let counts = queue.counts;
    Some(json!({
        "used": amounts(&queue.used),
        "running": counts.running, "borrowed": counts.borrowed, "pending": counts.pending,
    }))
}

/// Without a partition it is the cluster's, and lends for those that have none of their own.
fn policy_status(partition: Option<&str>, summary: &Summary) -> Option<Value> {
    let slot = partition.map_or("sharing".into(), |name| format!("partition:{name}"));
    let policy = summary.policies.iter().find(|policy| policy.slot == slot)?;
    let live = policy.live.as_ref()?;
    let lenders = Vec::from_iter(summary.partitions.iter().filter(|it| it.policy == slot));
    let loans = summary.loans.iter().filter(|loan| lenders.iter().any(|it| it.name == loan.lender));
    let lent = lenders.iter().filter(|it| !it.lent.is_empty()).map(|lender| match partition {
        Some(_) => amounts(&lender.lent),
        None => format!("{}({})", lender.name, amounts(&lender.lent)),
    });
    Some(json!({
        "version": live.module, "digest": live.digest,
        "lent": Vec::from_iter(lent).join(" "), "loans": loans.map(|loan| loan.tasks).sum::<u64>(),
        "faults": policy.faults, "lastFault": policy.last_fault,
    }))
}

/// Such as `cpu=4 gpu=1`.
fn amounts<'a>(all: impl IntoIterator<Item = (&'a String, &'a String)>) -> String {
    let shown =
        all.into_iter().filter(|(name, _)| *name != "pods" && !name.starts_with("attachable-"));
    Vec::from_iter(shown.map(|(name, amount)| format!("{name}={amount}"))).join(" ")
}
