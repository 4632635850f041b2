//! What clients do to jobs, and learn of them.

use std::sync::Arc;

use heddle_core::{JobId, JobSpec, TaskId};
use tokio::sync::watch;

use super::Engine;
use crate::access::{Caller, Right, is_within};
use crate::api::{self, Devices, Event, Info, JobState, JobUpdate, Page, Paging};
use crate::clock::seconds;
use crate::error::{Error, Result};
use crate::model::{Job, JobRecord, Task};

/// The most tasks in one job. Each of them may ask for a list of all the others.
const MAX_JOB_TASKS: u64 = 100_000;

/// The most tasks of live jobs, in any state. A task that asks for nothing always finds room.
const MAX_LIVE_TASKS: u64 = 10_000_000;

/// The most bytes in the bodies of live jobs.
const MAX_JOB_BYTES: usize = 512 << 20;

/// Jobs may bring the number of resource names up to this. The rest are kept for nodes.
const MAX_RESOURCE_NAMES: usize = 128;

/// How many stored jobs one page of a list looks at.
const MAX_SCANNED: usize = 5000;

/// A job's info, for those who wait for the next. Dropping it wakes them.
pub(super) struct Watch {
    info: Arc<Info>,
    changed: watch::Sender<()>,
}

/// What a client says of a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Report {
    Finished,
    Released,
}

#[derive(Default)]
pub(crate) struct JobFilter {
    /// `None` is all that are live.
    pub(crate) state: Option<JobState>,
    /// Only jobs with a task that waits.
    pub(crate) waiting: bool,
    /// A queue, with those below it.
    pub(crate) queue: Option<String>,
    pub(crate) user: Option<String>,
}

pub(super) fn job_event(event: &str, job: &Job) -> Event {
    Event { job: Some(job.spec.name.clone()), user: job.spec.user.clone(), ..Event::new(event) }
}

fn size(spec: &JobSpec) -> u64 {
    spec.tasks.iter().map(|task| u64::from(task.count)).sum()
}

/// A live job, or what is kept of one that has ended.
pub(crate) struct Found {
    pub(crate) id: i64,
    pub(crate) summary: api::Job,
    record: Arc<JobRecord>,
}

impl Engine {
    fn look_up(&self, name: &str) -> Result<Option<Found>> {
        let found = match self.model.jobs.get(name) {
            Some(job) => {
                Some(Found { id: job.id, summary: job.summary(), record: job.record.clone() })
            }
            None => self.store.ended_job(name)?.map(|it| Found {
                id: it.id,
                summary: it.summary,
                record: it.record.into(),
            }),
        };
        Ok(found.filter(|job| !self.batch.forgotten.contains(&job.id)))
    }

    /// `right` is given the job's id and user.
    pub(crate) fn find_job(
        &self,
        caller: &Caller,
        name: &str,
        right: for<'a> fn(i64, Option<&'a str>) -> Right<'a>,
    ) -> Result<Found> {
        match self.look_up(name)? {
            Some(job) => caller.require(right(job.id, job.summary.user.as_deref())).map(|()| job),
            None => caller.require(right(0, caller.user())).and(Err(Error::missing("job", name))),
        }
    }

    pub(crate) fn read_job(&self, caller: &Caller, name: &str) -> Result<Found> {
        self.find_job(caller, name, |id, user| Right::ReadJob { id, user })
    }

    pub(super) fn own_job(&self, caller: &Caller, name: &str) -> Result<Found> {
        self.find_job(caller, name, |_, user| Right::ChangeJobOf(user))
    }

    fn live_id(&self, job: &Found) -> Result<JobId> {
        let name = &job.summary.name;
        self.cluster
            .scheduler
            .job(name)
            .ok_or_else(|| Error::conflict(format!("the job `{name}` has ended")))
    }

    /// Raises a job's revision to the last event.
    pub(super) fn touch_job(&mut self, name: &Arc<str>) -> &mut Job {
        self.batch.jobs.insert(name.clone());
        let job = self.model.jobs.get_mut(name).expect("a job outlives its events");
        job.revision = self.last_event;
        job
    }

    /// Returns whether the job is new. `read` is what `json` says.
    pub(crate) fn submit(&mut self, json: String, mut read: heddle_scenario::Job) -> Result<bool> {
        let spec = &mut read.spec;
        if let Some(Found { record, summary, .. }) = self.look_up(&spec.name)? {
            let advice =
                if summary.ended.is_some() { "; it has ended, so it can be forgotten" } else { "" };
            let taken = || Error::conflict(format!("there is another job `{}`{advice}", spec.name));
            return (record.user == spec.user && record.is_from(&json))
                .then_some(false)
                .ok_or_else(taken);
        }
        self.check_room(spec, size(spec), json.len())?;
        let homes = spec
            .tasks
            .iter()
            .map(|task| self.cluster.scheduler.home_of(&spec.queue, task).map(String::from));
        let (homes, user) = (homes.collect::<Result<_, _>>()?, spec.user.clone());
        let record =
            JobRecord { json, user, submitted: self.now(), homes, updates: Default::default() };
        let job = Job::new(self.last_event + 1, record, read);
        let (id, name) =
            (self.cluster.scheduler.submit(&job.spec)?, Arc::<str>::from(job.spec.name.as_str()));

        self.log(job_event("submitted", &job));
        self.totals.add(job.counts, 1);
        self.job_bytes += job.record.json.len();
        self.cluster.job_names.insert(id, name.clone());
        self.batch.jobs.insert(name.clone());
        self.batch.records.insert(name.clone());
        self.model.jobs.insert(name, job);
        Ok(true)
    }

    fn check_room(&self, spec: &JobSpec, more_tasks: u64, more_bytes: usize) -> Result<()> {
        let (totals, max_pending) = (self.totals, self.files.server.max_pending);
        if size(spec) > MAX_JOB_TASKS.min(max_pending) {
            return Err(Error::invalid(format!(
                "the job is over the limit of {} tasks",
                MAX_JOB_TASKS.min(max_pending)
            )));
        }
        let known = Vec::from_iter(self.cluster.scheduler.resource_names());
        let mut new = spec
            .tasks
            .iter()
            .flat_map(|task| task.resources.keys())
            .filter(|it| !known.contains(&it.as_str()));
        if let Some(name) = new.nth(MAX_RESOURCE_NAMES.saturating_sub(known.len())) {
            return Err(Error::invalid(format!(
                "no node has the resource `{name}`, and there is no room for more names"
            )));
        }
        let limits = [
            (totals.pending as u64 + more_tasks, max_pending, "pending tasks"),
            (
                (totals.pending + totals.running + totals.finished) as u64 + more_tasks,
                MAX_LIVE_TASKS,
                "tasks in live jobs",
            ),
            ((self.job_bytes + more_bytes) as u64, MAX_JOB_BYTES as u64, "bytes of live jobs"),
        ];
        match limits.into_iter().find(|(wanted, limit, _)| wanted > limit && more_tasks > 0) {
            Some((_, limit, what)) => Err(Error::over_limit(format!(
                "the server would be over its limit of {limit} {what}"
            ))),
            None => Ok(()),
        }
    }

    /// What looks like a slip in a job of which nothing has started.
    pub(crate) fn warnings(&self, name: &str) -> Vec<String> {
        let Some(job) = self.model.jobs.get(name).filter(|job| job.counts.running == 0) else {
            return Vec::new();
        };
        let scheduler = &self.cluster.scheduler;
        let each = job.spec.tasks.iter().flat_map(|task| {
            let resources = task
                .resources
                .keys()
                .filter_map(|it| Some(scheduler.check_resource(it).err()?.to_string()));
            resources.chain(task.require.iter().flat_map(|expr| scheduler.lint(expr)))
        });
        each.take(10).collect()
    }

    pub(crate) fn update_job(
        &mut self,
        caller: &Caller,
        name: &str,
        update: JobUpdate,
    ) -> Result<()> {
        let id = self.live_id(&self.own_job(caller, name)?)?;
        let name = self.cluster.job_names[&id].clone();
        let before = &self.model.jobs[&name];
        let (mut record, mut spec) =
            (JobRecord::clone(&before.record), JobSpec::clone(&before.spec));
        for (task, update) in update.tasks {
            if spec.tasks.iter().all(|it| it.name != task) {
                return Err(Error::invalid(format!("the job `{name}` has no task `{task}`")));
            }
            let own = record.updates.entry(task).or_default();
            (own.count, own.avoid) =
                (update.count.or(own.count), update.avoid.or(own.avoid.take()));
        }
        record.amend(&mut spec);
        self.check_room(&spec, size(&spec).saturating_sub(size(&before.spec)), 0)?;
        self.cluster.scheduler.update_job(id, &spec)?;
        self.take_consequences();

        self.log(job_event("updated", &self.model.jobs[&name]));
        let (now, counts) = (self.now(), self.model.jobs[&name].counts);
        let job = self.touch_job(&name);
        let mut changed = Vec::new();
        for ((tasks, task), group) in job.tasks.iter_mut().zip(&spec.tasks).zip(0..) {
            let (old, new) = (tasks.len() as u32, task.count);
            tasks.iter().skip(new as usize).for_each(|it| job.counts.add(it.counts(), -1));
            job.counts.pending += i64::from(new.saturating_sub(old));
            tasks.resize(new as usize, Task::Pending(now));
            changed.extend((old.min(new)..old.max(new)).map(|index| (name.clone(), group, index)));
        }
        (job.record, job.spec) = (record.into(), spec.into());
        let after = job.counts;
        self.totals.add(after, 1);
        self.totals.add(counts, -1);
        self.batch.tasks.extend(changed);
        self.batch.records.insert(name);
        if after.pending + after.running == 0 {
            self.end_job(id, JobState::Finished);
        }
        Ok(())
    }

    /// With `forget`, the job's name is free afterwards.
    pub(crate) fn cancel(&mut self, caller: &Caller, name: &str, forget: bool) -> Result<api::Job> {
        let job = self.own_job(caller, name)?;
        if let Ok(id) = self.live_id(&job) {
            self.cluster.scheduler.cancel(id);
            self.take_consequences();
            self.end_job(id, JobState::Cancelled);
        }
        let summary = self.own_job(caller, name)?.summary;
        if forget {
            self.model.jobs.remove(name);
            self.batch.forgotten.push(job.id);
            self.revoke_job_tokens(&[job.id]);
        }
        Ok(summary)
    }

    pub(super) fn end_job(&mut self, id: JobId, state: JobState) {
        let (name, now) =
            (self.cluster.job_names.remove(&id).expect("a job ends once"), self.now());
        let event = if state == JobState::Finished { "job-finished" } else { "job-cancelled" };
        self.log(job_event(event, &self.model.jobs[&name]));
        let job = self.touch_job(&name);
        job.ended = Some((state, now));
        let (counts, bytes) = (job.counts, job.record.json.len());
        self.totals.add(counts, -1);
        self.job_bytes -= bytes;
    }

    /// Saying the same twice is harmless. With `run`, so is saying it late.
    pub(crate) fn report_task(
        &mut self,
        caller: &Caller,
        (name, task, index): &(String, String, u32),
        run: Option<i64>,
        report: Report,
    ) -> Result<()> {
        let found = self.own_job(caller, name)?;
        let id = match self.live_id(&found) {
            Err(_) if report == Report::Released || found.summary.state == JobState::Finished => {
                return Ok(());
            }
            id => id?,
        };
        let job = &self.model.jobs[name.as_str()];
        let group = job.spec.tasks.iter().position(|it| it.name == *task).map(|it| it as u32);
        let (group, state) =
            group.and_then(|group| Some((group, job.task(group, *index)?))).ok_or_else(|| {
                Error::not_found(format!(
                    "the job `{name}` has no task `{task}` with the index {index}"
                ))
            })?;
        if state.run().is_none_or(|own| run.is_some_and(|run| run != own.id)) {
            let cause =
                if state.run().is_some() { "has another run by now" } else { "does not run" };
            let is_old_news = report == Report::Released || matches!(state, Task::Finished);
            return is_old_news
                .then_some(())
                .ok_or_else(|| Error::conflict(format!("the task {task}/{index} {cause}")));
        }
        let (run, scheduler) =
            (self.cluster.runs[&TaskId::new(id, group, *index)], &mut self.cluster.scheduler);
        _ = match report {
            Report::Finished => scheduler.finish(run),
            Report::Released => scheduler.evicted(run) || scheduler.lose(run),
        };
        Ok(())
    }

    /// The receiver wakes at the next change.
    pub(crate) fn info(
        &mut self,
        caller: &Caller,
        name: &str,
    ) -> Result<(Arc<Info>, Option<watch::Receiver<()>>)> {
        let Found { summary, record, .. } = self.read_job(caller, name)?;
        let Some((name, job)) = self.model.jobs.get_key_value(name) else {
            let metadata = heddle_scenario::requests::job(&record.json)?.metadata;
            return Ok((new_info(summary, metadata.as_deref(), Vec::new()).into(), None));
        };
        if !self.watches.contains_key(name) {
            let info = new_info(summary, job.metadata.as_deref(), self.describe_tasks(name)).into();
            self.watches.insert(name.clone(), Watch { info, changed: watch::Sender::new(()) });
        }
        let watch = &self.watches[name];
        Ok((watch.info.clone(), Some(watch.changed.subscribe())))
    }

    /// Keeps no info that nobody waits on.
    pub(super) fn drop_idle_watches(&mut self) {
        self.watches.retain(|_, watch| !watch.changed.is_closed());
    }

    /// For a live job.
    pub(crate) fn describe_tasks(&self, name: &str) -> Vec<api::Task> {
        let job = &self.model.jobs[name];
        job.each_task()
            .map(|(group, index, task)| self.describe_task(job, group, index, task))
            .collect()
    }

    fn describe_task(&self, job: &Job, group: u32, index: u32, task: &Task) -> api::Task {
        let (spec, run) = (&job.spec.tasks[group as usize], task.run());
        let address = |node: &String| {
            self.files.layers(&self.model, node).label("address").unwrap_or(node).clone()
        };
        api::Task {
            name: spec.name.clone(),
            index,
            state: task.state(),
            tags: spec.tags.clone(),
            node: run.map(|run| run.node.clone()),
            address: run.map(|run| address(&run.node)),
            run: run.map(|run| run.id),
            borrowed: run.map(|run| run.is_loan),
            devices: run.and_then(|run| Devices::new(&run.gpus)),
            eviction: run
                .and_then(|run| run.eviction)
                .map(|it| api::Eviction { reason: it.reason.code(), due: seconds(it.due) }),
        }
    }

    pub(crate) fn list_jobs(&self, filter: &JobFilter, paging: &Paging) -> Result<Page<api::Job>> {
        let is_wanted = |job: &api::Job| {
            filter.state.is_none_or(|state| state == job.state)
                && (!filter.waiting || job.counts.pending > 0)
                && filter.queue.as_ref().is_none_or(|queue| is_within(&job.queue, queue))
                && (filter.user.is_none() || filter.user == job.user)
        };
        let (scanned, names) =
            if matches!(filter.state, Some(JobState::Finished | JobState::Cancelled)) {
                let rows = self.store.jobs_after(paging.after(), MAX_SCANNED)?;
                rows.into_iter().map(|(name, job)| (job, name)).unzip()
            } else {
                let live =
                    self.model.jobs.range::<str, _>(crate::after(paging.after())).take(MAX_SCANNED);
                live.map(|(name, job)| (Some(job.summary()), name.to_string()))
                    .collect::<(Vec<_>, Vec<_>)>()
            };
        let mut page = paging.take(
            scanned.into_iter().flatten().filter(is_wanted).map(|it| (it.name.clone(), it)),
        )?;
        page.next = page.next.or_else(|| names.get(MAX_SCANNED - 1).cloned());
        Ok(page)
    }

    /// `None` for a job that has ended.
    pub(crate) fn explain(
        &mut self,
        name: &str,
        node: Option<&str>,
    ) -> Result<Option<heddle_core::Explanation>> {
        let node = node.map(|name| self.node_id(name)).transpose()?;
        let scheduler = &mut self.cluster.scheduler;
        Ok(scheduler.job(name).and_then(|id| scheduler.explain(id, node)))
    }
}

fn new_info(job: api::Job, metadata: Option<&str>, tasks: Vec<api::Task>) -> Info {
    let metadata = metadata
        .and_then(|it| serde_json::from_str(it).ok())
        .unwrap_or_else(|| serde_json::json!({}));
    Info { job: job.name, revision: job.revision, state: job.state, metadata, tasks }
}
