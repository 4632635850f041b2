//! A job's life, from submission until its last task is done.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Group, Job, Needs, Seat, TaskState};
use crate::constraint::Jobs;
use crate::ids::{JobId, QueueId, TaskId};
use crate::pending::Topic;
use crate::resources::{DEVICE, GPU};
use crate::{Error, JobSpec, MAX_TASKS, Outcome, Scheduler, TaskSpec};

fn sorted<'a>(tags: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    let mut tags: Vec<_> = tags.into_iter().cloned().collect();
    tags.sort_unstable();
    tags.dedup();
    tags
}

impl Scheduler {
    /// Accepts a job. Its tasks are pending from now.
    pub fn submit(&mut self, spec: &JobSpec) -> Result<JobId, Error> {
        let (queue, needs) = self.checking(|it| {
            let (queue, needs) = it.read_new_job(spec)?;
            it.check_admission(spec).map(|()| (queue, needs))
        })?;
        let id = self.enter_job(spec, queue, needs);
        self.enqueue_waiting_tasks(id);
        Ok(id)
    }

    pub(super) fn read_new_job(&mut self, spec: &JobSpec) -> Result<(QueueId, Vec<Needs>), Error> {
        let read = self.read_job(spec)?;
        match self.job(&spec.name) {
            Some(_) => {
                Err(Error::invalid(&spec.name, format!("there is already a job `{}`", spec.name)))
            }
            None => Ok(read),
        }
    }

    /// Its tasks wait, but are not yet in line.
    pub(super) fn enter_job(&mut self, spec: &JobSpec, queue: QueueId, needs: Vec<Needs>) -> JobId {
        let (id, name) = (JobId(self.serial()), Arc::<str>::from(spec.name.as_str()));
        let is_capped = self.queues[queue].is_capped && !spec.is_sequel;
        let groups = spec.tasks.iter().zip(needs).map(|(task, needs)| Group {
            name: task.name.as_str().into(),
            shape: self.acquire_shape(needs, id, spec),
            tasks: vec![TaskState::Waiting; task.count as usize],
        });
        let tags = BTreeSet::from_iter(&spec.tags)
            .into_iter()
            .map(|tag| Jobs::Tagged(tag.as_str().into()));
        let unfinished = spec.tasks.iter().map(|task| task.count as usize).sum();
        let (usage, cohorts, holds) = Default::default();
        let job = Job {
            selectors: [Jobs::All, Jobs::One(id), Jobs::Named(name.clone())]
                .into_iter()
                .chain(tags)
                .collect(),
            name: name.clone(),
            queue,
            created: spec.created,
            is_capped,
            is_gang: spec.gang && unfinished > 1,
            groups: groups.collect(),
            unfinished,
            active: 0,
            usage,
            cohorts,
            holds,
        };
        job.groups
            .iter()
            .for_each(|group| self.note_demand(&group.shape, group.tasks.len() as u32));
        self.jobs.insert(id, Box::new(job));
        self.job_ids.insert(name, id);
        self.note_input();
        id
    }

    /// Checks a job as `submit` would, apart from what depends on the moment: a live job of the
    /// same name, and whether the queue takes it.
    pub fn check_job(&mut self, spec: &JobSpec) -> Result<(), Error> {
        self.read_job(spec).map(drop)
    }

    /// Succeeds if the job's queue takes it at this moment.
    pub fn check_admission(&self, spec: &JobSpec) -> Result<(), Error> {
        let queue = self.queues.find(&spec.queue)?;
        if spec.is_sequel { Ok(()) } else { self.queues.admit(queue, spec.user.as_ref()) }
    }

    /// The name of the home of `task`, if it were in a job in `queue`.
    pub fn home_of<'a>(&'a self, queue: &str, task: &'a TaskSpec) -> Result<&'a str, Error> {
        let queue = &self.queues[self.queues.find(queue)?];
        Ok(task.partition.as_deref().unwrap_or_else(|| queue.default_partition()))
    }

    /// Ends a job, with whatever of it runs or waits. It does nothing to a job that has ended.
    pub fn cancel(&mut self, id: JobId) {
        let Some(job) = self.jobs.get(&id) else { return };
        for run in job.runs().collect::<Vec<_>>() {
            self.end_run(run, Outcome::Cancelled);
        }
        self.dequeue_job(id);
        self.forget_job(id);
        self.note_input();
    }

    /// Stops or starts a queue. A stopped queue refuses new jobs, and those it has go on.
    pub fn set_queue_stopped(&mut self, path: &str, stopped: bool) -> Result<(), Error> {
        let queue = self.queues.find(path)?;
        self.queues.all[queue].config.stopped = stopped;
        Ok(())
    }

    pub(super) fn read_job(&mut self, spec: &JobSpec) -> Result<(QueueId, Vec<Needs>), Error> {
        let queue = self.queues.find(&spec.queue)?;
        if let Some(&child) = self.queues[queue].children.first() {
            let cause = format!(
                "the queue `{}` has children; submit to a leaf such as `{}`",
                spec.queue, self.queues[child].path
            );
            return Err(Error::invalid(&spec.queue, cause));
        }
        let count: u64 = spec.tasks.iter().map(|task| u64::from(task.count)).sum();
        if count == 0 || count > MAX_TASKS as u64 {
            let cause = format!(
                "the job `{}` has {count} tasks; it needs from 1 to the limit of {MAX_TASKS}",
                spec.name
            );
            return Err(Error::invalid("count", cause));
        }
        let mut names = BTreeSet::new();
        if let Some(task) = spec.tasks.iter().find(|task| !names.insert(&task.name)) {
            let cause = format!("the job `{}` has two tasks named `{}`", spec.name, task.name);
            return Err(Error::invalid(&task.name, cause));
        }
        let needs = spec.tasks.iter().map(|task| self.read_task(spec, queue, task));
        Ok((queue, needs.collect::<Result<_, _>>()?))
    }

    fn read_task(
        &mut self,
        job: &JobSpec,
        queue: QueueId,
        task: &TaskSpec,
    ) -> Result<Needs, Error> {
        let request = self.kinds.intern(&task.resources)?.without_zeros();
        if request.get(GPU) > DEVICE && request.get(GPU) % DEVICE != 0 {
            let gpu = self.kinds.quantity(GPU, request.get(GPU));
            return Err(Error::invalid(
                "gpu",
                format!("`gpu: {gpu}` is neither part of one device nor whole devices"),
            ));
        }
        task.require.iter().chain(&task.prefer).try_for_each(|expr| self.check_types(expr))?;
        let name = self.home_of(&job.queue, task)?;
        let home = self.find_partition(name)?;
        if !self.queues[queue].may_call_home(name) {
            let cause =
                format!("the queue `{}` may not call the partition `{name}` home", job.queue);
            return Err(Error::invalid(name, cause));
        }
        // A gang is evicted whole, so one task that cannot be evicted protects them all.
        let protected = if job.gang { &job.tasks[..] } else { std::slice::from_ref(task) };
        let is_preemptible = self.queues[queue].config.preemptible != Some(false)
            && protected.iter().all(|task| task.preemptible);
        Ok(Needs {
            queue,
            user: job.user.clone().unwrap_or_default(),
            priority: job.priority,
            preempts: job.preempts && self.queues[queue].preempts(),
            home,
            request,
            is_in_gang: job.gang,
            may_borrow: task.borrow && is_preemptible,
            is_preemptible,
            tags: sorted(task.tags.iter().chain([&task.name])),
            job_tags: sorted(&job.tags),
            require: task.require.clone(),
            prefer: task.prefer.clone(),
            locality: task.locality.clone(),
            avoid: task.avoid.clone(),
        })
    }

    /// For a job of which nothing runs or is in line.
    pub(super) fn enqueue_waiting_tasks(&mut self, id: JobId) {
        let job = &self.jobs[&id];
        let groups = job.groups.iter().zip(0..).map(|(tasks, group)| {
            let waiting =
                tasks.tasks.iter().zip(0..).filter(|(state, _)| **state == TaskState::Waiting);
            waiting.map(|(_, index)| TaskId { job: id, group, index }).collect::<Vec<_>>()
        });
        let mut cohorts: Vec<_> = groups.filter(|tasks| !tasks.is_empty()).collect();
        if job.is_gang {
            cohorts = vec![cohorts.concat()];
        }
        cohorts.into_iter().for_each(|tasks| self.enqueue(tasks, self.now));
    }

    pub(super) fn forget_job(&mut self, id: JobId) {
        if let Some(job) = self.jobs.remove(&id) {
            self.job_ids.remove(&job.name);
            job.groups.iter().for_each(|group| self.release_shape(&group.shape));
        }
    }

    /// Counts a task that begins (1) or ceases (-1) to run or to have room held.
    pub(crate) fn count_active(&mut self, seat: &Seat, sign: i64) {
        let job = self.job_mut(seat.task.job);
        let was_active = job.active > 0;
        job.active = job.active.strict_add_signed(sign as isize);
        let (queue, has_turned) = (job.queue, was_active != (job.active > 0));
        let (is_capped, is_fair) = (job.is_capped, self.queues[queue].is_fair());
        if is_fair {
            self.job_mut(seat.task.job).usage.add_times(seat.request(), sign);
        }
        if is_capped && has_turned {
            for above in self.queues.chain(queue).collect::<Vec<_>>() {
                let running = &mut self.queues.all[above].running_jobs;
                *running = running.strict_add_signed(sign as i32);
                if sign < 0 {
                    self.sleepers.wake(Topic::JobSlot(above));
                }
            }
        }
        if is_fair || (is_capped && has_turned) {
            self.refile(seat.task.job);
        }
    }

    pub(crate) fn job_mut(&mut self, id: JobId) -> &mut Job {
        self.jobs.get_mut(&id).expect("a job outlives its runs, holds and cohorts")
    }
}
