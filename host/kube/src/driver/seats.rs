//! Placements, their bindings, and what the API server makes of those.

use std::collections::{BTreeMap, BTreeSet};

use heddle_core::{Config, QueueConfig};
use heddle_server::embed::{Books, Hindrance, Seat, TaskKey};

use super::{Alarm, Driver};
use crate::api::{Event, Outcome, Target, Write};
use crate::names;
use crate::object::{Key, Placement};

impl Driver {
    pub(super) fn target(&self, key: &Key) -> Target {
        Target { key: key.clone(), uid: self.tracked[key].uid.clone() }
    }

    pub(super) fn follow_tasks(&mut self, books: &mut Books<'_>, tasks: &BTreeSet<TaskKey>) {
        // All are noted first, since giving up one pod's place takes its job off the books.
        let (mut placed, mut changed) = (BTreeMap::<&Key, Vec<Key>>::new(), Vec::new());
        for task in tasks {
            let Some((key, seat)) = self.pod_of(task).cloned().zip(books.seat(task)) else {
                continue;
            };
            match &mut self.tracked.get_mut(&key).expect("a task's pod is tracked").placement {
                Some(placement) => placement.seat = seat,
                None => {
                    self.place(books, &key, task, seat);
                    placed.entry(&task.0).or_default().push(key.clone());
                }
            }
            changed.push(key);
        }
        self.start_all(books, placed.into_values());
        for key in changed {
            self.announce_eviction(books, &key);
            if let Some(job) = self.mirror.pods.get(&key).and_then(|it| it.job()) {
                self.alarms.insert((books.now(), Alarm::Gang(job)));
            }
        }
    }

    fn place(&mut self, books: &Books<'_>, key: &Key, task: &TaskKey, seat: Seat) {
        let (queue, home) = books.queue_and_home(task).unzip();
        let is_bounded = seat.grace.is_some()
            || queue.as_ref().is_some_and(|queue| has_limit(books.config(), queue));
        let time_limit = books.time_limit(&task.0);
        let placement =
            Placement { queue, home, seat, time_limit, is_bounded, blocked_since: None };
        self.held.note_placed(key, &placement.seat.node);
        self.tracked.get_mut(key).expect("a task's pod is tracked").placement =
            Some(placement.into());
    }

    /// For a pod that has been placed.
    pub(super) fn bind(&mut self, key: &Key) {
        let pod = self.target(key);
        let tracked = self.tracked.get_mut(key).expect("it has a target");
        let Some(placement) = &tracked.placement else { return };
        let node = placement.seat.node.clone();
        let partition =
            self.mirror.nodes.get(&*node).and_then(|it| it.labels.get(names::PARTITION));
        let marks = placement.marks(partition.unwrap_or(heddle_core::DEFAULT));
        let is_loan = placement.seat.grace.is_some();
        tracked.is_binding = true;
        self.outbox.send(Write::Bind { pod, node, marks });
        if is_loan {
            self.advise_job(key);
        }
    }

    /// Frees the room of a pod that has been placed and is not bound. It waits again.
    pub(super) fn unseat(&mut self, books: &mut Books<'_>, key: &Key) {
        let Some(tracked) = self.tracked.get_mut(key) else { return };
        if self.mirror.pods.get(key).is_some_and(|pod| pod.node.is_some()) {
            return;
        }
        (tracked.is_binding, tracked.placement, tracked.entered) = (false, None, None);
        if let Some((job, ..)) = tracked.task.clone() {
            self.drop_entry(books, &job);
        }
        self.held.note_bound(key);
        self.mirror.set_seat(key, None);
        self.mirror.stale.pods.insert(key.clone());
    }

    pub(super) fn take_outcome(&mut self, books: &mut Books<'_>, pod: Target, outcome: Outcome) {
        if let Some(event) = event_for(&pod, &outcome) {
            self.outbox.send(Write::Event(pod.clone().into(), event));
        }
        let Target { key, uid } = pod;
        let Some(tracked) = self.tracked.get_mut(&key).filter(|it| it.uid == uid) else { return };
        let is_bound = self.mirror.pods.get(&key).is_some_and(|it| it.node.is_some());
        match outcome {
            Outcome::BindingRefused(cause) if tracked.is_binding && !is_bound => {
                tracing::warn!(pod = ?key, "a binding is refused: {cause}");
                let message = format!("its binding was refused: {cause}");
                self.pause(books, &key, Hindrance { code: "binding-refused", message });
                self.unseat(books, &key);
            }
            Outcome::Bound(_) | Outcome::FoundBound | Outcome::BindingRefused(_) => {
                (tracked.is_binding, tracked.setbacks) = (false, None);
                self.held.note_bound(&key);
                self.announce_eviction(books, &key);
            }
            Outcome::ClaimRefused(hindrance) => self.fail_preparation(books, &key, hindrance),
            Outcome::MayBeEvicted => self.evict_with_gang(&key),
            Outcome::EvictionRefused(cause) => self.take_refusal(books, &key, &cause),
            Outcome::DeletionRefused(cause) => self.take_refused_deletion(books, &key, &cause),
            Outcome::Evicted(_) | Outcome::Deleted => {}
        }
    }
}

fn event_for(pod: &Target, outcome: &Outcome) -> Option<Event> {
    let about_eviction = |reason, note| Some(Event::warning(reason, "Evicting", note));
    match outcome {
        Outcome::Bound(node) => {
            Some(Event::normal("Scheduled", "Binding", format!("Assigned {} to {node}", pod.key)))
        }
        Outcome::Evicted(reason) => {
            about_eviction("Evicted", format!("Evicted ({})", reason.code()))
        }
        Outcome::EvictionRefused(cause) => about_eviction("EvictionBlocked", cause.clone()),
        Outcome::Deleted => {
            about_eviction("ForceDeleted", "Deleted, since its eviction was refused or slow".into())
        }
        Outcome::DeletionRefused(cause) => {
            about_eviction("ForceRefused", format!("`force-after` has no effect: {cause}"))
        }
        _ => None,
    }
}

/// Whether a queue or one above it has a limit.
fn has_limit(config: &Config, path: &str) -> bool {
    let mut level: &[QueueConfig] = &config.queues;
    for name in path.split('.') {
        let Some(queue) = level.iter().find(|queue| queue.name == name) else { return false };
        if queue.limit != Default::default() || queue.user_limit.is_some() {
            return true;
        }
        level = &queue.queues;
    }
    false
}
