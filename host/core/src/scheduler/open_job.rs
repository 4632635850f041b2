//! A job that asks for tasks as it goes, as an application's master does.

use std::sync::Arc;

use super::Scheduler;
use super::recovery::check_run;
use crate::api::{Error, JobSpec, MAX_TASKS, ResumedRun, TaskSpec, Time};
use crate::ids::{JobId, RunId, TaskId};
use crate::work::{Needs, read_task};

/// A live job with [`JobSpec::is_open`], from [`Scheduler::open_job`].
///
/// Its groups go by their names. The index of a task that has finished or been withdrawn is given to a
/// later task, and the number of a group without tasks to a later group. So a [`TaskId`] names a task
/// only while it runs or waits. A task that is evicted or lost waits again, as in any job.
///
/// ```
/// use heddle_core::{Config, JobSpec, NodeSpec, Scheduler, TaskSpec};
///
/// let mut scheduler = Scheduler::new(&Config::default())?;
/// let mut node = NodeSpec::new("a");
/// node.resources.insert("cpu".into(), 2.into());
/// scheduler.add_node(&node)?;
/// let mut spec = JobSpec::new("query", Vec::new());
/// spec.is_open = true;
/// let job = scheduler.submit(&spec)?;
///
/// let now = scheduler.now();
/// let mut workers = TaskSpec::new("worker", 5);
/// workers.resources.insert("cpu".into(), 1.into());
/// scheduler.open_job(job)?.request(&workers, now)?;
/// assert_eq!(scheduler.decide().len(), 2);
///
/// // No more, thanks. The two that run go on.
/// workers.count = 0;
/// assert_eq!(scheduler.open_job(job)?.request(&workers, now)?.withdrawn, [2, 3, 4]);
/// # Ok::<(), heddle_core::Error>(())
/// ```
pub struct OpenJob<'a> {
    scheduler: &'a mut Scheduler,
    id: JobId,
    /// The job without its tasks.
    terms: Arc<JobSpec>,
}

/// What [`OpenJob::request`] has changed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Requested {
    /// The group's number in the job.
    pub group: u32,
    /// The indexes of the tasks that have begun to wait.
    pub added: Vec<u32>,
    /// Those of the tasks that wait no more.
    pub withdrawn: Vec<u32>,
}

impl<'a> OpenJob<'a> {
    pub(super) fn new(scheduler: &'a mut Scheduler, id: JobId) -> Result<Self, Error> {
        let Some(job) = scheduler.ledger.find_job(id) else {
            return Err(Error::invalid("", "the job has ended".into()));
        };
        let Some(terms) = job.open_terms().cloned() else {
            let cause = format!("the job `{}` is not open, and so takes no requests", job.name);
            return Err(Error::invalid(&job.name, cause));
        };
        Ok(Self { scheduler, id, terms })
    }

    /// Has `tasks.count` tasks of the group with that name wait, however many run. The youngest are
    /// withdrawn first, and those that are added have waited `since`.
    ///
    /// While a group has runs, only its `priority`, `locality`, `avoid` and `prefer` can change. A stopped
    /// queue takes requests, so that its jobs can finish.
    pub fn request(&mut self, tasks: &TaskSpec, since: Time) -> Result<Requested, Error> {
        let needs = self.read(tasks, tasks.count)?;
        let group = self.provide_group(tasks, needs);
        let own = &self.scheduler.ledger.job(self.id).groups[group as usize];
        let waiting = own.count_waiting();
        let mut requested = Requested { group, added: Vec::new(), withdrawn: Vec::new() };
        if tasks.count == waiting {
            return Ok(requested);
        }
        if tasks.count > waiting {
            let added = self.add_tasks(group, tasks.count - waiting);
            requested.added = added.iter().map(|task| task.index).collect();
            self.scheduler.enqueue(added, since.min(self.scheduler.now()));
        } else {
            for (task, _) in self.dequeue(group, (waiting - tasks.count) as usize) {
                self.scheduler.ledger.withdraw_task(task);
                requested.withdrawn.push(task.index);
            }
        }
        self.scheduler.note_input();
        Ok(requested)
    }

    /// Checks a request, and changes nothing.
    pub fn check_request(&mut self, tasks: &TaskSpec) -> Result<(), Error> {
        self.read(tasks, tasks.count).map(drop)
    }

    /// Adds a task that runs already to the group with the name of `like`, whose `count` is not used.
    /// As in a [`Recovery`](crate::Recovery), only its node's room is checked.
    pub fn enter_run(
        &mut self,
        like: &TaskSpec,
        run: &ResumedRun,
    ) -> Result<(TaskId, RunId), Error> {
        let needs = self.read(like, 0)?;
        let Scheduler { world, ledger, .. } = &*self.scheduler;
        check_run(world, ledger.room(run.node), &needs, run)?;
        let group = self.provide_group(like, needs);
        let task = self.add_tasks(group, 1)[0];
        let id = self.scheduler.resume_run(task, run);
        self.scheduler.note_input();
        Ok((task, id))
    }

    /// Checks a group of which `count` tasks are to wait.
    fn read(&mut self, tasks: &TaskSpec, count: u32) -> Result<Needs, Error> {
        let Self { scheduler, id, terms } = self;
        let refuse = |cause: String| {
            Err(Error::invalid(&tasks.name, format!("the job `{}` {cause}", terms.name)))
        };
        if tasks.min_count.is_some() {
            return refuse("has `min-count`, which needs `gang: true`".into());
        }
        scheduler.sweep();
        let job = scheduler.ledger.job(*id);
        let needs = read_task(&mut scheduler.world, terms, job.queue, tasks)?;
        let group = job.group_named(&tasks.name).map(|group| &job.groups[group as usize]);
        let others = job.unfinished - group.map_or(0, |group| group.count_waiting() as usize);
        if others + count as usize > MAX_TASKS {
            return refuse(format!("would be over the limit of {MAX_TASKS} tasks"));
        }
        if group.is_some_and(|it| it.has_runs() && !it.shape.needs.binds_runs_like(&needs)) {
            return refuse(format!(
                "runs tasks of `{}`, which can therefore change only their `priority`, `locality`, \
                 `avoid` and `prefer`; give the others another name",
                tasks.name
            ));
        }
        Ok(needs)
    }

    /// The group with the name of `tasks`, made or changed to be as they say. Its tasks keep their ages.
    fn provide_group(&mut self, tasks: &TaskSpec, needs: Needs) -> u32 {
        let id = self.id;
        let job = self.scheduler.ledger.job(id);
        let Some(group) = job.group_named(&tasks.name) else {
            let shape = self.scheduler.acquire_shape(id, &self.terms.name, needs);
            self.scheduler.ledger.fill_new_counters(&self.scheduler.world);
            let (group, old_shape) = self.scheduler.ledger.add_group(id, tasks, shape);
            if let Some(shape) = old_shape {
                self.scheduler.release_shape(&shape);
            }
            return group;
        };
        let old = &job.groups[group as usize];
        if *old.shape.needs != needs || old.priority != tasks.priority {
            let waiting = self.dequeue(group, usize::MAX);
            self.scheduler.reshape_group(id, &self.terms.name, group, needs);
            self.scheduler.ledger.set_group_priority(id, group, tasks.priority);
            self.scheduler.enqueue_all(id, waiting);
        }
        group
    }

    fn add_tasks(&mut self, group: u32, count: u32) -> Vec<TaskId> {
        let Scheduler { world, ledger, packing, .. } = &mut *self.scheduler;
        packing.note_tasks(world, &ledger.job(self.id).groups[group as usize].shape, count);
        (0..count).map(|_| ledger.add_task(self.id, group)).collect()
    }

    /// Takes up to `most` of a group's waiting tasks out of line, and returns them with their ages.
    /// Those that have room held go last, since others may have been evicted for them.
    fn dequeue(&mut self, group: u32, most: usize) -> Vec<(TaskId, Time)> {
        let mut taken = self.dequeue_unheld(group, most);
        if taken.len() == most {
            return taken;
        }
        let scheduler = &mut *self.scheduler;
        let holds = scheduler.ledger.holds_of_group(self.id, group);
        for &hold in holds.iter().rev().take(most - taken.len()) {
            scheduler.evictions.keep_graces(&scheduler.world, hold);
            scheduler.abandon_hold(hold);
        }
        taken.extend(self.dequeue_unheld(group, most - taken.len()));
        taken
    }

    fn dequeue_unheld(&mut self, group: u32, most: usize) -> Vec<(TaskId, Time)> {
        let Scheduler { world, ledger, backlog, .. } = &mut *self.scheduler;
        let (taken, changes) = backlog.dequeue_group(world, ledger, (self.id, group), most);
        self.scheduler.publish(changes);
        taken
    }
}
