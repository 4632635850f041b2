//! How long the volumes and devices that were chosen for a pod stay its own once it waits again.

use std::collections::HashMap;
use std::time::Duration;

use heddle_core::Time;
use heddle_server::embed::{Books, Hindrance};

use super::{Alarm, Driver};
use crate::object::Key;

/// By claim, of either kind.
pub(super) type PromiseEnds = HashMap<Key, Time>;

/// Until the scheduler has placed the pod's gang again, knowing what its members have got.
pub(super) const TIME_FOR_GANG: Duration = Duration::from_secs(5);

/// Until a write that is under way has landed.
pub(super) const TIME_FOR_WRITE: Duration = Duration::from_secs(30);

impl Driver {
    pub(super) fn keep_promises(&mut self, now: Time, pod: &Key, time: Duration) {
        let (pod, end) = (self.mirror.pods.get(pod), now + time);
        for name in pod.iter().flat_map(|pod| pod.volume_claims.iter().chain(&pod.device_claims)) {
            let own = self.promise_ends.entry(name.key.clone()).or_insert_with(|| {
                self.alarms.insert((end, Alarm::Promise(name.key.clone())));
                end
            });
            *own = end.max(*own);
        }
    }

    pub(super) fn end_promise(&mut self, books: &Books<'_>, claim: &Key) {
        let now = books.now();
        let pods = self.mirror.promisees(claim).filter(|key| self.tracked.contains_key(*key));
        let pods = Vec::from_iter(pods.cloned());
        let mut tasks = pods.iter().flat_map(|key| &self.tracked[key].task);
        let is_in_use =
            self.mirror.is_awaited(claim) || tasks.any(|it| books.held_node(it).is_some());
        let end = self.promise_ends.get_mut(claim).expect("it has had an alarm");
        if is_in_use {
            *end = (*end).max(now + TIME_FOR_GANG);
        }
        if now < *end {
            self.alarms.insert((*end, Alarm::Promise(claim.clone())));
            return;
        }
        self.promise_ends.remove(claim);
        self.mirror.withdraw_promise(claim);
        // A gang that can never start would take the same again at once, ahead of pods that can.
        for key in pods {
            let message =
                "it lets others have the volumes or devices that it could not start with".into();
            self.pause(books, &key, Hindrance { code: "gang", message });
            self.mirror.stale.pods.insert(key);
        }
    }
}
