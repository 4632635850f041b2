//! Bindings and evictions, and what the API server makes of them.

use std::time::Duration;

use heddle_server::embed::{Books, TaskKey};

use super::pods::Refusal;
use super::{Alarm, Driver};
use crate::api::{Event, Outcome, Target, Write};
use crate::names;
use crate::object::{Key, Placement};

/// After a refused binding. It doubles with each, up to the second.
const PAUSES: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(60));

impl Driver {
    pub(super) fn target(&self, key: &Key) -> Target {
        Target { key: key.clone(), uid: self.tracked[key].uid.clone() }
    }

    pub(super) fn follow_task(&mut self, books: &Books<'_>, task: &TaskKey) {
        let Some((key, seat)) = self.pod_of(task).cloned().zip(books.seat(task)) else { return };
        let (pod, tracked) =
            (self.target(&key), self.tracked.get_mut(&key).expect("a task's pod is tracked"));
        if let Some(placement) = &mut tracked.placement {
            placement.seat = seat;
        } else {
            let partition = self
                .mirror
                .nodes
                .get(seat.node.as_str())
                .and_then(|it| it.labels.get(names::PARTITION));
            let (queue, home) = books.queue_and_home(task).unzip();
            let placement = tracked.placement.insert(Placement { queue, home, seat });
            let marks = placement.marks(partition.unwrap_or(heddle_core::DEFAULT));
            self.outbox.send(Write::Bind { pod, node: placement.seat.node.clone(), marks });
            tracked.is_binding = true;
        }
        self.announce_eviction(&key);
        if let Some(job) = self.mirror.pods.get(&key).and_then(|it| it.job()) {
            self.alarms.insert((books.now(), Alarm::Gang(job)));
        }
    }

    /// A pod whose binding has yet to be sent is not evicted, which would delete it. It waits again.
    pub(super) fn announce_eviction(&mut self, key: &Key) {
        let (pod, tracked) =
            (self.target(key), self.tracked.get_mut(key).expect("it has a target"));
        let eviction = tracked.placement.as_ref().and_then(|it| it.seat.eviction);
        if tracked.is_binding {
            return eviction
                .into_iter()
                .for_each(|it| self.outbox.send(Write::Withdraw(pod.clone(), it.reason)));
        }
        if std::mem::replace(&mut tracked.announced, eviction) == eviction {
            return;
        }
        if let Some(it) = eviction.filter(|it| !it.is_final) {
            let note = format!("It will be evicted at {} ({})", it.due, it.reason.code());
            self.outbox
                .send(Write::Event(pod.clone(), Event::warning("Evicting", "Evicting", note)));
        }
        self.outbox.send(Write::Evict { pod, eviction });
    }

    pub(super) fn take_outcome(&mut self, books: &mut Books<'_>, pod: Target, outcome: Outcome) {
        let event = match &outcome {
            Outcome::Bound(node) => Some(Event::normal(
                "Scheduled",
                "Binding",
                format!("Assigned {} to {node}", pod.key),
            )),
            Outcome::Evicted(reason) => {
                Some(Event::warning("Evicted", "Evicting", format!("Evicted ({})", reason.code())))
            }
            Outcome::EvictionRefused(cause) => {
                Some(Event::warning("EvictionBlocked", "Evicting", cause.clone()))
            }
            Outcome::FoundBound | Outcome::BindingRefused(_) => None,
        };
        event.into_iter().for_each(|event| self.outbox.send(Write::Event(pod.clone(), event)));
        let Target { key, uid } = pod;
        let Some(tracked) = self.tracked.get_mut(&key).filter(|it| it.uid == uid) else { return };
        let is_bound = self.mirror.pods.get(&key).is_some_and(|it| it.node.is_some());
        match outcome {
            Outcome::BindingRefused(cause) if tracked.is_binding && !is_bound => {
                tracing::warn!(pod = ?key, "a binding is refused: {cause}");
                let count = tracked.refusal.as_ref().map_or(0, |it| it.count + 1);
                let retry = books.now() + PAUSES.0.saturating_mul(1 << count.min(16)).min(PAUSES.1);
                tracked.refusal = Some(Refusal { cause, count, retry });
                (tracked.is_binding, tracked.placement, tracked.entered) = (false, None, None);
                if let Some((job, ..)) = tracked.task.clone() {
                    self.drop_entry(books, &job);
                }
                self.mirror.stale.pods.insert(key.clone());
                self.alarms.insert((retry, Alarm::Pod(key)));
            }
            Outcome::Bound(_) | Outcome::FoundBound | Outcome::BindingRefused(_) => {
                tracked.is_binding = false;
                self.announce_eviction(&key);
            }
            Outcome::EvictionRefused(cause) => {
                tracing::warn!(pod = ?key, "an eviction is blocked: {cause}");
                let Some(task) = tracked.task.clone() else { return };
                books.refuse_eviction(&task, &cause);
                self.follow_task(books, &task);
                self.report_nominated_soon(books);
            }
            Outcome::Evicted(_) => {}
        }
    }
}
