//! Each job's `app.json`, by which its pods find each other.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::time::Duration;

use heddle_core::Time;
use heddle_server::embed::Books;
use serde_json::{Value, json};

use super::{Alarm, Driver};
use crate::api::Write;
use crate::config::settings;
use crate::object::{Key, Phase, Pod};

/// The labels by which Kubernetes' own controllers number their pods.
const INDEXES: [&str; 2] =
    ["batch.kubernetes.io/job-completion-index", "apps.kubernetes.io/pod-index"];
/// How many of a job's pods own its ConfigMap, so that it is collected even if Heddle is gone.
const MAX_OWNERS: usize = 100;
/// A pod cannot start without the ConfigMap that it mounts, and someone may have deleted that. So it is
/// written again while a pod has not started, after a pause that doubles up to the second.
const PAUSES: (Duration, Duration) = (Duration::from_secs(5), Duration::from_secs(300));

#[derive(Default)]
pub(super) struct Info {
    is_due: bool,
    next_write: Time,
    /// A hash of what was last written, and when that was new.
    written: Option<(u64, Time)>,
    /// When it is written again.
    repeat: Option<Time>,
}

impl Driver {
    /// A PodGroup by itself has none.
    pub(super) fn check_info(&mut self, books: &Books<'_>, job: Key) {
        // A job without pods may have left its ConfigMap behind.
        let is_labelled = self.mirror.pods_of_job(&job).map(|pod| pod.job_label().is_some()).next();
        if is_labelled == Some(false) && !self.infos.contains_key(&job) {
            return;
        }
        let info = self.infos.entry(job.clone()).or_default();
        if !std::mem::replace(&mut info.is_due, true) {
            self.alarms.insert((info.next_write.max(books.now()), Alarm::Info(job)));
        }
    }

    pub(super) fn write_info(&mut self, books: &Books<'_>, job: &Key) {
        // The alarm of a repeat that a later write has overtaken.
        if self.infos.get(job).is_some_and(|info| books.now() < info.next_write) {
            return;
        }
        let mut pods = Vec::from_iter(
            self.mirror.pods_of_job(job).filter(|it| it.is_live() || it.phase == Phase::Succeeded),
        );
        if !pods.iter().any(|it| it.is_live()) {
            self.infos.remove(job);
            return self.outbox.send(Write::Info { job: job.clone(), content: None });
        }
        pods.sort_by_key(|it| (it.task(), own_index(it), it.created));
        let mut counts = BTreeMap::<&str, u64>::new();
        let tasks = Value::from_iter(pods.iter().map(|pod| {
            let position = counts.entry(pod.task()).and_modify(|it| *it += 1).or_default();
            self.describe_task(pod, own_index(pod).unwrap_or(*position))
        }));
        let owners = pods.iter().filter(|it| self.tracked.contains_key(&it.key)).take(MAX_OWNERS);
        let owners = Vec::from_iter(owners.map(|it| self.target(&it.key)));

        let (now, info) = (books.now(), self.infos.entry(job.clone()).or_default());
        let digest = self.hasher.hash_one((tasks.to_string(), &owners));
        info.is_due = false;
        let unchanged_since = info.written.filter(|(old, _)| *old == digest).map(|(_, time)| time);
        if unchanged_since.is_none() || info.repeat.is_some_and(|time| time <= now) {
            let revision = unchanged_since.unwrap_or(now);
            info.written = Some((digest, revision));
            info.next_write = now + settings(books).info_every;
            let is_starting = |pod: &&Pod| {
                pod.node.is_some() && pod.own.as_ref().is_some_and(|own| !own.has_started)
            };
            let pause = (now - revision).clamp(PAUSES.0, PAUSES.1);
            info.repeat = pods.iter().any(is_starting).then_some(info.next_write.max(now + pause));
            self.alarms.extend(info.repeat.map(|time| (time, Alarm::Info(job.clone()))));
            let json = json!({
                "job": job.split_once('/').map(|(_, name)| name),
                // A time, so that it rises over restarts too.
                "revision": revision.as_millis(),
                "state": if pods.iter().any(|it| it.is_live() && it.node.is_some()) { "running" } else { "pending" },
                "metadata": {},
                "tasks": tasks,
            });
            self.outbox
                .send(Write::Info { job: job.clone(), content: Some((json.to_string(), owners)) });
        }
    }

    fn describe_task(&self, pod: &Pod, index: u64) -> Value {
        let placement = self.tracked.get(&pod.key).and_then(|it| it.placement.as_ref());
        let seat = placement.filter(|_| pod.node.is_some()).map(|it| &it.seat);
        let state = match seat {
            _ if pod.phase == Phase::Succeeded => "finished",
            Some(seat) if seat.eviction.is_some() || pod.is_terminating => "evicting",
            Some(_) => "running",
            None => "pending",
        };
        let eviction = seat.and_then(|it| it.eviction);
        json!({
            "name": pod.task(),
            "index": index,
            "pod": pod.name(),
            "state": state,
            "tags": [],
            "node": seat.map(|it| &it.node),
            "address": seat.and(pod.own.as_ref()).and_then(|it| it.address.as_ref()),
            "borrowed": seat.map(|it| it.grace.is_some()),
            "eviction": eviction.map(|it| json!({"reason": it.reason.code(), "due": it.due.as_millis() as f64 / 1000.0})),
        })
    }
}

fn own_index(pod: &Pod) -> Option<u64> {
    INDEXES.iter().find_map(|key| pod.labels.get(key)?.parse().ok())
}
