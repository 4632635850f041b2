//! What the ResourceManager shows and answers: the queues, each application's headroom, and why it waits.
//!
//! Any placement can change these for every application. So a survey goes round them, a few at a time.

use std::cmp::Reverse;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;
use std::time::{Duration, Instant};

use heddle_core::{QueueReport, Reason, TaskReport, Time};
use heddle_server::embed::Books;
use heddle_yarn::names::label;

use super::Driver;
use crate::protocol::{Order, Queue, Wholes};

/// The pause between two rounds.
const ROUND: Duration = Duration::from_secs(1);

/// A round is cut into parts of this length, with nine times as much between them.
const PART: Duration = Duration::from_millis(3);

/// An application is explained again after a quarter of the time that it has waited, up to this.
const MAX_EXPLANATION_AGE: Duration = Duration::from_secs(15);

/// Of an application's groups, so many are in its diagnostics.
const MAX_REASONS: usize = 3;

#[derive(Default)]
pub(super) struct Survey {
    pub(super) due: Time,
    /// The last application of the part before, while a round is under way.
    after: Option<Arc<str>>,
    /// What the plug-in has been told.
    queues: Option<Vec<Queue>>,
}

impl Survey {
    pub(super) fn has_begun(&self) -> bool {
        self.queues.is_some()
    }
}

/// What the plug-in has been told of one application.
#[derive(Default)]
pub(super) struct Status {
    headroom: Option<Wholes>,
    /// `None` until it has been told anything, since an earlier driver's words may stand.
    cause: Option<Option<String>>,
    explain_at: Time,
    /// Since when each explanation has had a group that could not run even in an empty cluster.
    hopeless_since: Option<Time>,
}

impl Driver {
    /// Returns whether it was.
    pub(super) fn survey_if_due(&mut self, books: &mut Books<'_>) -> bool {
        if books.now() < self.survey.due {
            return false;
        }
        let began = Instant::now();
        if self.survey.after.is_none() {
            self.report_queues(books);
        }
        loop {
            let start = self.survey.after.take().map_or(Unbounded, Excluded);
            let Some((id, application)) = self.applications.range_mut((start, Unbounded)).next()
            else {
                self.survey.due = books.now() + ROUND.max(began.elapsed() * 9);
                return true;
            };
            let id = id.clone();
            application.narrow_old_asks(books);
            if application.groups.has_stale() {
                self.request_stale_groups(books, &id);
            }
            self.report_headroom(books, &id);
            self.report_wait(books, &id);
            self.survey.after = Some(id);
            if began.elapsed() >= PART {
                self.survey.due = books.now() + began.elapsed() * 9;
                return true;
            }
        }
    }

    pub(super) fn report_queues(&mut self, books: &mut Books<'_>) {
        let queues = Vec::from_iter(books.queues().into_iter().map(describe_queue));
        if self.survey.queues.as_ref() != Some(&queues) {
            self.survey.queues = Some(queues.clone());
            self.orders.push(Order::Queues(queues));
        }
    }

    pub(super) fn report_headroom(&mut self, books: &mut Books<'_>, id: &Arc<str>) {
        let Some(application) = self.applications.get_mut(id) else { return };
        let resources = Wholes::of(&books.headroom(id).unwrap_or_default());
        if application.status.headroom.as_ref() != Some(&resources) {
            application.status.headroom = Some(resources.clone());
            self.orders.push(Order::Headroom { application: id.clone(), resources });
        }
    }

    fn report_wait(&mut self, books: &mut Books<'_>, id: &Arc<str>) {
        let application = self.applications.get_mut(id).expect("the survey has found it");
        let status = &mut application.status;
        let now = books.now();
        let mut reports = Vec::new();
        if !application.asks.is_empty() {
            if now < status.explain_at {
                return;
            }
            let since = application.asks.values().map(|ask| ask.since).min().unwrap_or(now);
            if now - since < ROUND {
                return;
            }
            status.explain_at = now + ((now - since) / 4).min(MAX_EXPLANATION_AGE);
            reports = books.explain(id).map(|it| it.waiting).unwrap_or_default();
            reports.retain(|report| report.reason != Reason::Fits);
        }
        let cause = (!reports.is_empty()).then(|| describe_wait(&reports));
        if status.cause.as_ref() != Some(&cause) {
            status.cause = Some(cause.clone());
            self.orders.push(Order::Waiting { application: id.clone(), cause });
        }

        // The nodes that it needs may only be slow to come back.
        let Some(hopeless) = reports.into_iter().find(|report| report.never_fits) else {
            status.hopeless_since = None;
            return;
        };
        if now - *status.hopeless_since.get_or_insert(now) >= books.restart_window() {
            status.hopeless_since = None;
            let cause = format!("no node or limit is large enough: {}", hopeless.summary);
            self.fail_group(books, id, &hopeless.task, cause);
        }
    }
}

fn describe_wait(reports: &[TaskReport]) -> String {
    let mut largest_first = Vec::from_iter(reports);
    largest_first.sort_by_key(|report| Reverse(report.count));
    let mut sentences = Vec::new();
    for TaskReport { task, count, reason, summary, .. } in
        largest_first.into_iter().take(MAX_REASONS)
    {
        let subject = if *count == 1 { "container waits" } else { "containers wait" };
        sentences.push(format!("{count} {subject} as `{task}` ({}): {summary}.", reason.code()));
    }
    sentences.join(" ")
}

pub(super) fn describe_queue(report: QueueReport) -> Queue {
    let by_label = |pick: fn(&heddle_core::QueueBounds) -> &heddle_core::Resources| {
        let bounds = report.bounds.iter().filter(|bounds| !pick(bounds).is_empty());
        bounds.map(|it| (label(&it.partition).to_owned(), Wholes::of(pick(it)))).collect()
    };
    Queue {
        path: format!("root.{}", report.path),
        made: report.is_made,
        stopped: report.stopped,
        weight: report.weight.to_string(),
        preemptible: report.preemptible,
        preempts: report.preempt,
        max_running: report.max_running_jobs,
        guarantee: by_label(|bounds| &bounds.guarantee),
        limit: by_label(|bounds| &bounds.limit),
        labels: report.partitions.map(|all| all.iter().map(|it| label(it).to_owned()).collect()),
        default_label: label(&report.default_partition).to_owned(),
        users: report.users,
        admins: report.admins,
    }
}
