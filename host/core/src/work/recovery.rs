//! Takes over the work of an earlier scheduler, after a restart or under a new config.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use heddle_claims::Claims;

use super::{Cover, Loan, Seat, TaskState};
use crate::ids::{JobId, NodeId, RunId, TaskId};
use crate::tally::Column;
use crate::trust::{Trust, Verdict};
use crate::{Error, EvictionReason, JobSpec, Scheduler, Time};

/// A run that an earlier scheduler has started.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ResumedRun {
    /// Its node.
    pub node: NodeId,
    /// Its devices.
    pub gpus: Vec<u16>,
    /// When it was placed.
    pub started: Time,
    /// The grace of its loan. `None` gives it the scheduler's, should it be away from home.
    pub grace: Option<Duration>,
    /// Whether its node has changed partition under it, so that no plan may recall it.
    pub has_moved: bool,
    /// The [`Placed::trust`](crate::Placed::trust) of its start. `None` stands for the node's last verdict.
    pub trust: Option<Arc<Trust>>,
    /// Set if it has been told to stop.
    pub evicted_for: Option<EvictionReason>,
    /// The end of a grace that has been announced. Its eviction is planned anew, and if that picks
    /// it again within [`Self::TIME_TO_CONFIRM`], the grace does not start over.
    pub due: Option<Time>,
}

impl ResumedRun {
    /// Long enough for a policy to give its first plan.
    pub const TIME_TO_CONFIRM: Duration = Duration::from_secs(3);
    /// A run without devices, on which nothing is pending.
    pub fn new(node: NodeId, started: Time) -> Self {
        let (gpus, grace, has_moved, trust, evicted_for, due) = Default::default();
        Self { node, gpus, started, grace, has_moved, trust, evicted_for, due }
    }
}

/// Enters earlier work into a scheduler that has its nodes and policies: first evidence, then jobs
/// in the order of their submission, then runs in the order of their start.
///
/// Constraints and limits bind placements only, so they are not checked again. Loans stay until the
/// first plan matches or recalls them. After an error the scheduler is of no further use.
#[must_use = "the waiting tasks get in line only with `finish`"]
pub struct Recovery<'a> {
    scheduler: &'a mut Scheduler,
    waiting: BTreeMap<JobId, Vec<(TaskId, Time)>>,
}

impl Scheduler {
    /// Begins a recovery. Until `amnesty`, no verdict's expiry evicts anything.
    pub fn recover(&mut self, amnesty: Time) -> Recovery<'_> {
        self.verdicts.amnesty = amnesty;
        Recovery { scheduler: self, waiting: BTreeMap::new() }
    }
}

impl Recovery<'_> {
    /// A node's evidence, and its last verdict, whose lifetime counts from `at`. Unless that
    /// `is_current`, the policy judges again while running work rests on the old verdict.
    pub fn evidence(
        &mut self,
        node: NodeId,
        claims: Arc<Claims>,
        at: Time,
        verdict: Option<Verdict>,
        is_current: bool,
    ) {
        self.scheduler.resume_standing(node, claims, at, verdict, is_current);
    }

    /// A job that its queue has already taken. `pending_since` is given each task's group and
    /// index, and returns `None` for one that has finished.
    pub fn job(
        &mut self,
        spec: &JobSpec,
        pending_since: impl Fn(u32, u32) -> Option<Time>,
    ) -> Result<JobId, Error> {
        let (queue, needs) = self.scheduler.read_new_job(spec)?;
        let id = self.scheduler.enter_job(spec, queue, needs);
        let (job, waiting) = (self.scheduler.job_mut(id), self.waiting.entry(id).or_default());
        for (tasks, group) in job.groups.iter_mut().map(|it| &mut it.tasks).zip(0..) {
            for (state, index) in tasks.iter_mut().zip(0..) {
                match pending_since(group, index) {
                    Some(since) => waiting.push((TaskId { job: id, group, index }, since)),
                    None => *state = TaskState::Finished,
                }
            }
        }
        job.unfinished = waiting.len();
        Ok(id)
    }

    /// A run of an unfinished task. It is refused if its node has no room for it.
    pub fn run(&mut self, task: TaskId, run: &ResumedRun) -> Result<RunId, Error> {
        let scheduler = &mut *self.scheduler;
        let group = scheduler.jobs.get(&task.job).and_then(|it| it.groups.get(task.group as usize));
        let group =
            group.filter(|it| it.tasks.get(task.index as usize) == Some(&TaskState::Waiting));
        let shape = group.map(|it| it.shape.clone());
        let shape =
            shape.ok_or_else(|| Error::invalid(task.index, "the task does not wait".into()))?;
        let (node, needs) = (&scheduler.nodes[run.node], &shape.needs);
        if let Some(resource) = node.lacks_for(&needs.request, &run.gpus) {
            return Err(scheduler.overdrawn(scheduler.node_name(run.node), resource));
        }
        let (partition, status) = (node.partition, node.status);
        let loan = (partition != needs.home).then(|| Loan {
            grace: run.grace.unwrap_or(scheduler.settings.grace),
            cover: if run.has_moved { Cover::Stranded } else { Cover::Unmatched },
        });
        if loan.is_some() {
            // No grant counts this loan against its limit until the next plan.
            let lender = &mut scheduler.partitions[partition].lender;
            (lender.has_unmatched, lender.is_open) = (true, false);
            scheduler.policies.require_plan(partition);
        }
        let account = scheduler.task_account(partition, needs.queue, &needs.user);
        let devices = run.gpus.iter().copied().collect();
        let seat = Seat { task, shape, node: run.node, partition, account, devices, loan };
        scheduler.book(&seat, Column::Running, 1);
        scheduler.holds_are_in_doubt |= !scheduler.nodes[run.node].holds.is_empty();
        let id = scheduler.enter_run(seat, scheduler.verdicts.last(run.node), None);
        let own = &mut scheduler.runs[id];
        own.started = run.started;
        own.placed_under = own.placed_under.take().map(|last| run.trust.clone().unwrap_or(last));
        let valid_until = scheduler.now + ResumedRun::TIME_TO_CONFIRM;
        scheduler.notices.inherited.extend(run.due.map(|due| (id, (due, valid_until))));
        scheduler.set_status(run.node, status);
        scheduler.verdicts.to_review.insert(run.node);
        if let Some(reason) = run.evicted_for {
            scheduler.request_eviction(id, reason, None);
        }
        Ok(id)
    }

    /// Puts the waiting tasks in line. What the driver has told it is not told back as decisions.
    pub fn finish(self) {
        let scheduler = self.scheduler;
        for (id, mut waiting) in self.waiting {
            let job = &scheduler.jobs[&id];
            waiting.retain(|(it, _)| {
                job.groups[it.group as usize].tasks[it.index as usize] == TaskState::Waiting
            });
            if job.unfinished == 0 {
                scheduler.forget_job(id);
            } else if job.is_gang && job.active > 0 {
                scheduler.broken_gangs.insert(id);
            } else {
                scheduler.enqueue_aged(id, waiting);
            }
        }
        scheduler.decisions.clear();
        scheduler.awaits_driver = false;
    }
}
