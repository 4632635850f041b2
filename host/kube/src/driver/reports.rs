//! Tells each waiting pod why it waits, in its condition `PodScheduled` and in an Event.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use heddle_core::{Reason, TaskReport, Time};
use heddle_server::embed::Books;
use rustc_hash::FxHashMap;

use super::Driver;
use super::jobs::Fingerprint;
use crate::api::{Event, Write};
use crate::lower::MATCHING;
use crate::object::Key;

/// Time for a policy to answer, lest an autoscaler buy a node for a pod that is about to borrow one.
const FIRST_PAUSE: Duration = Duration::from_millis(1200);
/// The pause doubles with each look, up to this.
const LAST_PAUSE: Duration = Duration::from_secs(30);
/// An explanation looks at every node, so explaining works for the first of these and rests for the second.
const SHIFT: (Duration, Duration) = (Duration::from_millis(10), Duration::from_millis(90));
/// An Event's note may have 1 KiB.
const MAX_MESSAGE: usize = 1000;

/// The reason of a condition for which an autoscaler adds a node, and the one for all others.
const UNSCHEDULABLE: &str = "Unschedulable";
const WAITING: &str = "Waiting";

/// The reason of a pod's condition, and its message.
type Complaint = (&'static str, String);

/// One pod's.
#[derive(Default)]
pub(super) struct Report {
    due: Option<Time>,
    pause: Duration,
    /// The last complaint, and the node that it has nominated.
    written: Option<Box<(Complaint, Option<String>)>>,
}

#[derive(Default)]
pub(super) struct Reports {
    due: BTreeSet<(Time, Key)>,
    rests_until: Time,
    /// The pods for which room was held at their last look.
    nominated: BTreeSet<Key>,
}

impl Reports {
    pub(super) fn next_time(&self) -> Option<Time> {
        self.due.first().map(|(time, _)| *time.max(&self.rests_until))
    }
}

/// Pods that would get the same explanation: those of one gang, or single ones that are alike.
#[derive(PartialEq, Eq, Hash)]
enum Likeness {
    Job(Key),
    Alike(Fingerprint, String),
}

impl Driver {
    pub(super) fn report_soon(&mut self, books: &Books<'_>, key: &Key) {
        self.report_after(books.now(), key, FIRST_PAUSE);
    }

    /// Has `explain` answer for a job with one of its pods, and one that waits if there is any.
    pub(super) fn set_job_alias(&self, books: &mut Books<'_>, job: &Key) {
        let live =
            self.mirror.pods_of_job(job).filter_map(|it| self.tracked.get_key_value(&it.key));
        if !self.tracked.contains_key(job) {
            books.set_alias(
                job,
                live.min_by_key(|(_, it)| it.placement.is_some()).map(|(key, _)| &**key),
            );
        }
    }

    /// For when the evictions on which they count may have fallen through.
    pub(super) fn report_nominated_soon(&mut self, books: &Books<'_>) {
        std::mem::take(&mut self.reports.nominated)
            .iter()
            .for_each(|key| self.report_soon(books, key));
    }

    fn report_after(&mut self, now: Time, key: &Key, pause: Duration) {
        let Some(report) = self.tracked.get_mut(key).map(|it| &mut it.report) else { return };
        report.pause = pause;
        if report.due.is_none_or(|due| now + pause < due) {
            report.due.replace(now + pause).map(|old| self.reports.due.remove(&(old, key.clone())));
            self.reports.due.insert((now + pause, key.clone()));
        }
    }

    pub(super) fn report_waiting(&mut self, books: &mut Books<'_>) {
        let (began, now, mut known) = (Instant::now(), books.now(), FxHashMap::default());
        while self.reports.next_time().is_some_and(|time| time <= now) {
            let (time, key) = self.reports.due.pop_first().expect("it has a time");
            self.reports.nominated.remove(&key);
            let Some(tracked) = self.tracked.get_mut(&key).filter(|it| it.report.due == Some(time))
            else {
                continue;
            };
            tracked.report.due = None;
            let (pause, is_placed) = (tracked.report.pause, tracked.placement.is_some());
            if !is_placed {
                self.release_devices(&key);
            }
            if !is_placed || self.is_preparing(&key) {
                self.report(books, &key, &mut known);
                self.report_after(now, &key, (pause * 2).min(LAST_PAUSE));
            }
            if began.elapsed() > SHIFT.0 {
                self.reports.rests_until = now + began.elapsed() + SHIFT.1;
            }
        }
    }

    fn report(
        &mut self,
        books: &mut Books<'_>,
        key: &Key,
        known: &mut FxHashMap<Likeness, Option<Complaint>>,
    ) {
        let (pod, tracked) = (&self.mirror.pods[key], &self.tracked[key]);
        let held = tracked.task.as_ref().and_then(|task| books.held_node(task));
        let nominated = tracked.node().or(held).map(String::from);
        let awaited = self.awaited_by(key);
        let complaint = match (awaited.as_ref().or(tracked.hindrance.as_ref()), &tracked.task) {
            // The API server has told of a gate already, under a reason of its own.
            (Some(it), _) if matches!(it.code, "gated" | MATCHING) => None,
            (Some(it), _) => {
                let reason = if it.code == "too-large" { UNSCHEDULABLE } else { WAITING };
                Some((reason, format!("{}: {}", it.code, it.message)))
            }
            (None, Some((job, ..))) => {
                let alike = tracked.entered.filter(|_| job == key && nominated.is_none());
                let likeness = alike.map_or(Likeness::Job(job.clone()), |it| {
                    Likeness::Alike(it, pod.namespace().into())
                });
                known
                    .entry(likeness)
                    .or_insert_with(|| describe(books.explain(job)?.waiting.first()?))
                    .clone()
            }
            (None, None) => None,
        };
        let Some((reason, message)) = complaint else { return };
        let mut message = heddle_scenario::printable(&message);
        message.truncate(message.floor_char_boundary(MAX_MESSAGE));
        self.reports.nominated.extend(nominated.as_ref().map(|_| key.clone()));

        let shown = pod.own.as_ref().and_then(|own| own.complaint.as_deref());
        let is_shown = shown
            .is_some_and(|(old_reason, old)| (&**old_reason, old) == (reason, &message))
            && pod.nominated == nominated;
        let (target, new) = (self.target(key), ((reason, message.clone()), nominated.clone()));
        let written = &mut self.tracked.get_mut(key).expect("it has a target").report.written;
        let old = written.replace(new.clone().into());
        if old.as_deref().map_or(is_shown, |old| *old == new) {
            return;
        }
        let event = match awaited {
            Some(_) => Event::normal("WaitingForClaim", "Binding", message.clone()),
            None => Event::warning("FailedScheduling", "Scheduling", message.clone()),
        };
        self.outbox.send(Write::Event(target.clone().into(), event));
        let is_first = old.is_none() && shown.is_none();
        self.outbox.send(Write::Condition { pod: target, reason, message, nominated, is_first });
    }
}

/// `None` if the scheduler has yet to get to it.
fn describe(report: &TaskReport) -> Option<Complaint> {
    let TaskReport { reason, summary, remedies, .. } = report;
    let changes = Vec::from_iter(remedies.iter().map(|it| it.change.as_str())).join("; ");
    let advice = if changes.is_empty() {
        changes
    } else {
        format!(". Any one of these would place it: {changes}")
    };
    // An autoscaler cannot see trust, and would add one node after the other.
    let mut last_steps =
        report.partitions.iter().filter(|it| it.is_home).flat_map(|it| it.steps.last());
    let lacks_trust = last_steps.any(|step| step.left == 0 && !step.verdicts.is_empty());
    let needs_no_node = report.is_at_fixed_limit
        || lacks_trust
        || matches!(
            reason,
            Reason::AwaitingEviction | Reason::JobLimit | Reason::LoanWait | Reason::Trust
        );
    let condition = if needs_no_node { WAITING } else { UNSCHEDULABLE };
    (*reason != Reason::Fits).then(|| (condition, format!("{}: {summary}{advice}", reason.code())))
}
