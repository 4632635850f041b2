//! Notices and evictions, and deleting the victims that an eviction does not remove in time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use heddle_core::{EvictionReason, Time};
use heddle_server::embed::{Books, Eviction};

use super::{Alarm, Driver};
use crate::api::{Event, Member, Subject, Target, Write};
use crate::config::settings;
use crate::object::Key;

/// The most time to end that a pod gets when it is deleted past its budget, and that its kubelet
/// gets once it is overdue.
const LAST_GRACE: Duration = Duration::from_secs(30);

/// More than the scheduler leaves a victim alone after a refusal.
const RETRY_TIME: Duration = Duration::from_secs(60);

/// How a victim has held out.
#[derive(Default)]
pub(super) struct Resistance {
    /// When its eviction was last refused. `None` before this leader has seen that.
    last_refusal: Option<Time>,
    /// Whether others of its gang are being evicted, so that it is of no use to keep it.
    pub(super) goes_with_gang: bool,
    /// When Heddle cut its time to end short.
    hurried_at: Option<Time>,
}

impl Driver {
    pub(super) fn eviction_of(&self, key: &Key) -> Option<Eviction> {
        self.tracked.get(key)?.placement.as_ref()?.seat.eviction
    }

    /// A pod that is not bound yet is not evicted, which would delete it. It waits again.
    pub(super) fn announce_eviction(&mut self, books: &mut Books<'_>, key: &Key) {
        let eviction = self.eviction_of(key);
        if eviction.is_some() && self.is_preparing(key) {
            return self.call_off_preparation(books, key);
        }
        let (pod, tracked) =
            (self.target(key), self.tracked.get_mut(key).expect("it has a target"));
        if tracked.is_binding {
            if let Some(eviction) = eviction {
                self.outbox.send(Write::Withdraw(pod, eviction.reason));
            }
            return;
        }
        if std::mem::replace(&mut tracked.announced, eviction) == eviction {
            return;
        }
        match eviction {
            Some(eviction) if eviction.is_final => {
                self.ordered_out.insert(key.clone());
                self.held.is_due = true;
                self.watch_victim(books, key);
            }
            Some(Eviction { reason, due, .. }) => {
                let note = format!("It will be evicted at {due} ({})", reason.code());
                self.outbox
                    .send(Write::Event(pod.into(), Event::warning("Evicting", "Evicting", note)));
                self.send_eviction(key);
            }
            None => return self.send_eviction(key),
        }
        self.advise_job(key);
    }

    /// As it stands now.
    fn send_eviction(&self, key: &Key) {
        let blocked_since = self.tracked[key].placement.as_ref().and_then(|it| it.blocked_since);
        let eviction = self.eviction_of(key);
        self.outbox.send(Write::Evict { pod: self.target(key), eviction, blocked_since });
    }

    /// The pods of a gang are evicted only once it is known that all of them can be.
    pub(super) fn send_evictions(&mut self) {
        let mut by_job = BTreeMap::<Key, Vec<Key>>::new();
        for key in std::mem::take(&mut self.ordered_out) {
            let Some(eviction) = self.eviction_of(&key).filter(|it| it.is_final) else { continue };
            // A pod that its node no longer qualifies for must not wait for its gang.
            let task = self.tracked[&key]
                .task
                .as_ref()
                .filter(|_| eviction.reason != EvictionReason::Trust);
            by_job.entry(task.map_or(&key, |(job, ..)| job).clone()).or_default().push(key);
        }
        for pods in by_job.into_values() {
            if let [only] = &pods[..] {
                self.send_eviction(only);
                continue;
            }
            let members = pods.iter().map(|key| {
                let pod = &self.mirror.pods[key];
                let is_ready =
                    !pod.is_terminating && pod.own.as_ref().is_some_and(|own| own.is_ready);
                Member { pod: self.target(key), labels: pod.labels.clone(), is_ready }
            });
            self.outbox.send(Write::TryEvictions(members.collect()));
        }
    }

    pub(super) fn evict_with_gang(&mut self, key: &Key) {
        if self.eviction_of(key).is_some_and(|eviction| eviction.is_final) {
            self.tracked.get_mut(key).expect("it has an eviction").resistance.goes_with_gang = true;
            self.send_eviction(key);
        }
    }

    pub(super) fn take_refusal(&mut self, books: &mut Books<'_>, key: &Key, cause: &str) {
        tracing::warn!(pod = ?key, "an eviction is blocked: {cause}");
        let Some(force_after) = settings(books).force_after else {
            return self.spare(books, key, cause);
        };
        let (now, tracked) = (books.now(), self.tracked.get_mut(key).expect("it has an outcome"));
        let Some(placement) = &mut tracked.placement else { return };
        // The scheduler may try another victim, with its own grace, between two tries of this one.
        let grace = placement.seat.grace.unwrap_or_default().max(books.config().settings.grace);
        let last = tracked.resistance.last_refusal.replace(now).or(placement.blocked_since);
        if last.is_some_and(|last| now > last + force_after + grace * 2 + RETRY_TIME) {
            placement.blocked_since = None;
        }
        let deadline = *placement.blocked_since.get_or_insert(now) + force_after;
        if now < deadline && !tracked.resistance.goes_with_gang {
            self.alarms.insert((deadline, Alarm::Force(key.clone())));
            return self.spare(books, key, cause);
        }
        let own = self.mirror.pods.get(key).and_then(|pod| Some(pod.own.as_ref()?.time_to_end));
        self.delete(key, own.unwrap_or(0).clamp(1, LAST_GRACE.as_secs() as u32));
    }

    /// Heddle then goes on as it does under `force-after: never`.
    pub(super) fn take_refused_deletion(&mut self, books: &mut Books<'_>, key: &Key, cause: &str) {
        tracing::warn!(pod = ?key, "a victim cannot be deleted: {cause}");
        if self.mirror.pods.get(key).is_some_and(|pod| !pod.is_terminating) {
            let tracked = self.tracked.get_mut(key).expect("it has an outcome");
            tracked.placement.iter_mut().for_each(|it| it.blocked_since = None);
            self.spare(books, key, cause);
        }
    }

    /// Has the scheduler look for other victims.
    fn spare(&mut self, books: &mut Books<'_>, key: &Key, cause: &str) {
        let tracked = self.tracked.get_mut(key).expect("it has an outcome");
        tracked.resistance.goes_with_gang = false;
        let Some(task) = tracked.task.clone() else { return };
        books.refuse_eviction(&task, cause);
        self.follow_tasks(books, &BTreeSet::from([task]));
        self.report_nominated_soon(books);
    }

    fn delete(&self, key: &Key, seconds: u32) {
        if let Some(eviction) = self.eviction_of(key) {
            self.outbox.send(Write::Delete { pod: self.target(key), eviction, seconds });
        }
    }

    /// For a pod that may have been told to stop.
    pub(super) fn watch_victim(&mut self, books: &Books<'_>, key: &Key) {
        if let Some(eviction) = self.eviction_of(key).filter(|eviction| eviction.is_final)
            && let Some(force_after) = settings(books).force_after
        {
            self.alarms.insert((eviction.due + force_after, Alarm::Force(key.clone())));
        }
    }

    pub(super) fn force_if_due(&mut self, books: &mut Books<'_>, key: &Key) {
        let (Some(force_after), Some(pod)) =
            (settings(books).force_after, self.mirror.pods.get(key))
        else {
            return;
        };
        let (now, eviction) = (books.now(), self.eviction_of(key));
        let Some(tracked) = self.tracked.get_mut(key) else { return };
        if !pod.is_terminating {
            // If the scheduler still wants its room, it now asks for that again.
            return tracked.task.iter().for_each(|task| books.allow_eviction(task));
        }
        if !eviction.is_some_and(|it| it.is_final && now >= it.due + force_after) {
            return;
        }
        let patience = force_after.min(LAST_GRACE);
        match tracked.resistance.hurried_at {
            None => {
                tracked.resistance.hurried_at = Some(now);
                self.alarms.insert((now + patience, Alarm::Force(key.clone())));
                self.delete(key, 1);
            }
            // On a node that is out of touch it may still run, and its replacement must not start beside it.
            Some(hurried_at) if now >= hurried_at + patience => {
                let node = pod.node.as_deref().and_then(|name| self.mirror.nodes.get(name));
                if node.is_some_and(|node| !node.is_unreachable()) {
                    self.delete(key, 0);
                }
            }
            Some(_) => {}
        }
    }

    /// For a pod that is on a loan, or is a victim.
    pub(super) fn advise_job(&mut self, key: &Key) {
        let Some(pod) = self.mirror.pods.get(key) else { return };
        if let Some(owner) = pod.owner.as_ref().filter(|owner| owner.kind == "Job")
            && self.advised_jobs.insert(owner.uid.clone())
        {
            let target = Target {
                key: format!("{}/{}", pod.namespace(), owner.name).into(),
                uid: owner.uid.clone(),
            };
            let job = Subject { api_version: "batch/v1", kind: "Job", target };
            self.outbox.send(Write::Advise { job, pod: self.target(key) });
        }
    }

    pub(super) fn forget_ended_jobs(&mut self) {
        let owners = self.mirror.pods.values().flat_map(|pod| &pod.owner).map(|owner| &owner.uid);
        self.advised_jobs =
            owners.filter(|uid| self.advised_jobs.contains(*uid)).cloned().collect();
    }
}
