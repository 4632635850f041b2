//! Gangs. Kubernetes creates and binds pods one by one, so a gang may be there only in part.
//!
//! Its pods on nodes are one job, which is evicted whole. Those that it still lacks are a second,
//! which starts whole, and if that takes too long the first is rolled back.

use std::collections::BTreeSet;

use heddle_core::{EvictionReason, JobSpec, Time};
use heddle_server::embed::{Books, Eviction, Hindrance};

use super::{Alarm, Driver};
use crate::config::settings;
use crate::lower::{gang_size, invalid};
use crate::names::GANG_SIZE;
use crate::object::{Key, Phase, Pod};

#[derive(Default)]
pub(super) struct Gang {
    /// The uids of its pods that have succeeded. Those may be deleted by now.
    done: BTreeSet<String>,
    /// When it is rolled back, unless it is whole by then.
    deadline: Option<Time>,
}

/// A gang's live pods, each list with the oldest first.
#[derive(Default)]
struct Members {
    leaving: Vec<Key>,
    seated: Vec<Key>,
    waiting: Vec<Key>,
    /// The least and the greatest that any of them gives.
    sizes: (usize, usize),
    /// How many have succeeded.
    done: usize,
}

impl Driver {
    /// For each pod as it arrives, since it may be deleted before its gang is looked at.
    pub(super) fn note_success(&mut self, pod: &Pod) {
        let is_news = pod.phase == Phase::Succeeded
            && self.tracked.get(&pod.key).is_some_and(|it| it.uid == pod.uid);
        if is_news && let (Some(job), Ok(Some(_))) = (pod.job(), gang_size(pod)) {
            self.gangs.entry(job).and_modify(|it| _ = it.done.insert(pod.uid.clone()));
        }
    }

    fn members(&mut self, job: &Key) -> Option<Members> {
        let sized =
            self.mirror.pods_of_job(job).filter_map(|it| Some((it, gang_size(it).ok()?? as usize)));
        let (mut live, ended): (Vec<_>, Vec<_>) =
            sized.partition(|(it, _)| self.tracked.contains_key(&it.key));
        live.sort_by_key(|(it, _)| {
            (self.tracked[&it.key].placement.as_ref().map(|it| it.seat.started), it.created)
        });
        let sizes = || live.iter().map(|(_, size)| *size);
        let mut members = Members { sizes: (sizes().min()?, sizes().max()?), ..Members::default() };

        for (pod, _) in &live {
            let list = match &self.tracked[&pod.key].placement {
                None => &mut members.waiting,
                Some(it)
                    if pod.is_terminating || it.seat.eviction.is_some_and(|it| it.is_final) =>
                {
                    &mut members.leaving
                }
                Some(_) => &mut members.seated,
            };
            list.push(pod.key.clone());
        }

        // The cluster may still have an earlier run's pods under the same label. Those that the
        // driver has not seen succeed count if they share a controller, or if it meets the gang running.
        let is_met_running = !members.seated.is_empty() && !self.gangs.contains_key(job);
        let owners = BTreeSet::from_iter(live.iter().filter_map(|(it, _)| it.owner.as_ref()));
        let is_own =
            |it: &Pod| is_met_running || it.owner.as_ref().is_some_and(|it| owners.contains(it));
        let succeeded = ended.iter().filter(|(it, _)| it.phase == Phase::Succeeded && is_own(it));
        let done = &mut self.gangs.entry(job.clone()).or_default().done;
        done.retain(|_| !members.seated.is_empty());
        done.extend(succeeded.map(|(it, _)| it.uid.clone()));
        members.done = done.len();
        Some(members)
    }

    pub(super) fn enter_gang(&mut self, books: &mut Books<'_>, job: &Key) {
        let [whole, rest] = ["gang", "rest"].map(|part| Key::from(format!("{job}:{part}")));
        let Some(Members { leaving, mut seated, waiting, sizes: (least, size), done }) =
            self.members(job)
        else {
            return drop(self.gangs.remove(job));
        };
        // Pods beyond the gang's size come and go by themselves.
        let mut spare = seated.split_off(size.min(seated.len()));
        let starts_anew = seated.is_empty() && waiting.len() >= size;
        let missing = size.saturating_sub(seated.len() + if starts_anew { 0 } else { done });
        let is_rolled_back = self.watch_deadline(books, job, &seated, missing);

        // A job has one queue, so a pod that is relabelled into a gang must not take the gang's.
        let mut present = self.lower_each(books, [seated.clone(), leaving].concat());
        let standing = |(_, it): &(Key, JobSpec)| (it.queue.clone(), it.priority);
        let first = present.first().map(standing);
        spare.extend(present.extract_if(.., |it| Some(standing(it)) != first).map(|(key, _)| key));

        let mut joining = Vec::new();
        if missing == 0 {
            spare.extend(waiting);
        } else {
            let mut ready = self.lower_each(books, waiting);
            let hindrance = if least != size {
                Some(invalid(format!(
                    "the pods of its job give {GANG_SIZE} as both {least} and {size}"
                )))
            } else if is_rolled_back || ready.len() < missing {
                Some(gang_hindrance(format!(
                    "its gang needs {size} pods, and only {} can be placed so far",
                    size - missing + ready.len()
                )))
            } else {
                let first =
                    first.filter(|_| !seated.is_empty()).unwrap_or_else(|| standing(&ready[0]));
                let is_alike = |it| standing(it) == first;
                (!ready.iter().all(is_alike)).then(|| {
                    invalid("the pods of its gang differ in their queue or their priority")
                })
            };
            joining.extend(ready.drain(..if hindrance.is_none() { missing } else { 0 }));
            let hindrance = hindrance.unwrap_or_else(|| {
                gang_hindrance(format!("it waits until its gang of {size} has started"))
            });
            ready.iter().for_each(|(key, _)| self.hinder(books, key, hindrance.clone()));
        }

        if present.is_empty() {
            std::mem::swap(&mut present, &mut joining);
        }
        joining.iter_mut().for_each(|(_, it)| it.is_sequel = !seated.is_empty());
        self.put_entry(books, &whole, present, true);
        self.put_entry(books, &rest, joining, true);
        spare.iter().for_each(|key| self.enter_alone(books, key));
        seated.iter().for_each(|key| self.announce_eviction(key));
    }

    /// Hinders those that cannot be lowered.
    fn lower_each(&mut self, books: &mut Books<'_>, pods: Vec<Key>) -> Vec<(Key, JobSpec)> {
        let lowered = pods.into_iter().filter_map(|key| match self.lower(books, &key) {
            Ok(spec) => Some((key, spec)),
            Err(hindrance) => {
                self.hinder(books, &key, hindrance);
                None
            }
        });
        lowered.collect()
    }

    /// Returns whether it has just ordered the eviction of the seated pods.
    fn watch_deadline(
        &mut self,
        books: &Books<'_>,
        job: &Key,
        seated: &[Key],
        missing: usize,
    ) -> bool {
        let (gang, now) = (self.gangs.get_mut(job).expect("it has members"), books.now());
        if seated.is_empty() || missing == 0 {
            gang.deadline = None;
            return false;
        }
        let deadline = *gang.deadline.get_or_insert(now + settings(books).gang_timeout);
        if now < deadline {
            self.alarms.insert((deadline, Alarm::Gang(job.clone())));
            return false;
        }
        tracing::warn!(job = ?job, "a gang still lacks {missing} of its pods, and is rolled back");
        gang.deadline = None;
        for key in seated {
            let tracked = self.tracked.get_mut(key).expect("a member is tracked");
            let eviction = Eviction { reason: EvictionReason::Gang, due: now, is_final: true };
            tracked.placement.iter_mut().for_each(|it| it.seat.eviction = Some(eviction));
            tracked.entered = None;
        }
        self.mirror.stale.jobs.insert(job.clone());
        true
    }
}

fn gang_hindrance(message: String) -> Hindrance {
    Hindrance { code: "gang", message }
}
