//! How much work the server takes on.

use std::collections::BTreeSet;

use heddle_core::JobSpec;

use super::Engine;
use crate::error::{Error, Result};
use crate::model::{Job, JobRecord, pattern_bytes, size_of_names};

/// Each task of a job may ask for a list of all the others.
const MAX_JOB_TASKS: u64 = 100_000;
const MAX_GROUPS: u64 = 1000;
const MAX_JOB_RESOURCES: u64 = 128;
const MAX_JOB_BYTES: u64 = 2 << 20;

/// Of the names and tags in a job's info, which repeats them for each task.
const MAX_INFO_BYTES: u64 = 16 << 20;

/// In any state. A task that asks for nothing always finds room.
const MAX_LIVE_TASKS: u64 = 10_000_000;
const MAX_LIVE_BYTES: u64 = 512 << 20;

fn tasks(spec: &JobSpec) -> u64 {
    spec.tasks.iter().map(|task| u64::from(task.count)).sum()
}

/// What a job counts for among the live ones.
#[derive(Clone, Copy)]
pub(super) struct Size {
    tasks: u64,
    bytes: u64,
}

impl Size {
    pub(super) fn of(job: &Job) -> Self {
        let mut tasks = tasks(&job.spec);
        if job.spec.is_open {
            tasks = (job.counts.pending + job.counts.running) as u64;
        }
        Self { tasks, bytes: job.size() as u64 }
    }
}

impl Engine {
    /// For a new job, or one that has had the size `before`.
    pub(super) fn check_limits(
        &self,
        record: &JobRecord,
        spec: &JobSpec,
        before: Option<Size>,
    ) -> Result<()> {
        let (totals, max_pending, bytes) =
            (self.totals, self.files.server.max_pending, record.size(spec) as u64);
        let info = spec
            .tasks
            .iter()
            .map(|it| u64::from(it.count) * (it.name.len() + size_of_names(&it.tags)) as u64);
        let resources =
            BTreeSet::from_iter(spec.tasks.iter().flat_map(|task| task.resources.keys()));
        let own = [
            (tasks(spec), MAX_JOB_TASKS.min(max_pending), "tasks"),
            (spec.tasks.len() as u64, MAX_GROUPS, "groups of tasks"),
            (resources.len() as u64, MAX_JOB_RESOURCES, "different resources"),
            (bytes, MAX_JOB_BYTES, "bytes, with its tags once for each group and its updates"),
            (
                info.fold(0, u64::saturating_add),
                MAX_INFO_BYTES,
                "bytes of names and tags over all its tasks",
            ),
        ];
        if let Some((_, limit, what)) = own.into_iter().find(|(wanted, limit, _)| wanted > limit) {
            return Err(Error::invalid(format!("the job is over the limit of {limit} {what}")));
        }

        let more_tasks = tasks(spec).saturating_sub(before.map_or(0, |size| size.tasks));
        let more_bytes = (bytes + pattern_bytes(spec) as u64)
            .saturating_sub(before.map_or(0, |size| size.bytes));
        let shared = [
            (totals.pending as u64, more_tasks, max_pending, "pending tasks"),
            (
                (totals.pending + totals.running + totals.finished) as u64,
                more_tasks,
                MAX_LIVE_TASKS,
                "tasks in live jobs",
            ),
            (self.job_bytes as u64, more_bytes, MAX_LIVE_BYTES, "bytes of live jobs"),
        ];
        match shared.into_iter().find(|(used, more, limit, _)| *more > 0 && used + more > *limit) {
            Some((.., limit, what)) => Err(Error::over_limit(format!(
                "the server would be over its limit of {limit} {what}"
            ))),
            None => Ok(()),
        }
    }
}
