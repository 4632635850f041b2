//! A driver's jobs, whose tasks may be running already.

use std::sync::Arc;

use heddle_core::{Decision, Explanation, JobSpec, ResumedRun, RunId, TaskId};

use super::Books;
use crate::api::JobState;
use crate::embed::{Seat, TaskKey};
use crate::engine::jobs::job_event;
use crate::error::Result;
use crate::model::{Job, JobRecord, Run, Task};

impl Books<'_> {
    /// Enters a job in place of any of the same name. `seats` has the tasks that run, by group and
    /// index, and the others have waited since `spec.created`. If it fails, there is no such job.
    pub fn put_job(&mut self, spec: &JobSpec, seats: &[(u32, u32, Seat)]) -> Result<(), String> {
        let is_new = self.lift_job(&spec.name).is_none_or(|old| old.spec.queue != spec.queue);
        let entered = self.enter_job(spec, seats, is_new);
        entered.map_err(|it| it.message).inspect_err(|_| _ = self.lift_job(&spec.name))
    }

    /// Cancels a job that waits. One that runs leaves without an event, since its tasks go on in another.
    pub fn drop_job(&mut self, name: &str) {
        if self.0.model.jobs.get(name).is_some_and(|job| job.counts.running > 0) {
            self.lift_job(name);
        } else if let Some(id) = self.0.cluster.scheduler.job(name) {
            self.0.cluster.scheduler.cancel(id);
            self.0.take_consequences();
            self.0.end_job(id, JobState::Cancelled);
        }
    }

    /// Frees the room of a task that has run, whether it has finished or was evicted.
    pub fn end_task(&mut self, task: &TaskKey) {
        if let Some(run) = self.run_of(task) {
            self.0.cluster.scheduler.finish(run);
            self.0.take_consequences();
        }
    }

    /// Says that a task which must stop cannot be evicted for now.
    pub fn refuse_eviction(&mut self, task: &TaskKey, cause: &str) {
        if let Some(run) =
            self.run_of(task).filter(|it| self.0.cluster.scheduler.refuse_eviction(*it))
        {
            self.0.log(self.0.run_event("eviction-refused", run).because(cause));
            self.0.reprieve(run);
        }
    }

    /// `None` unless the task runs.
    pub fn seat(&self, (job, group, index): &TaskKey) -> Option<Seat> {
        let run = self.0.model.jobs.get(job)?.task(*group, *index)?.run()?;
        Some(Seat {
            node: run.node.clone(),
            started: run.started,
            grace: run.is_loan.then(|| run.grace.unwrap_or(self.0.files.config.settings.grace)),
            trust: run.trust.as_ref().map(crate::to_json),
            eviction: run.eviction.map(Into::into),
        })
    }

    /// The names of a task's queue and of its home.
    pub fn queue_and_home(&self, (job, group, _): &TaskKey) -> Option<(String, String)> {
        let job = self.0.model.jobs.get(job)?;
        Some((job.spec.queue.clone(), job.record.homes.get(*group as usize)?.clone()))
    }

    /// Checks all of a job but whether its queue takes new ones.
    pub fn check_job(&mut self, spec: &JobSpec) -> Result<(), heddle_core::Error> {
        self.0.cluster.scheduler.check_job(spec)
    }

    /// The node on which room is held for a task.
    pub fn held_node(&self, task: &TaskKey) -> Option<&str> {
        let scheduler = &self.0.cluster.scheduler;
        Some(scheduler.node_name(scheduler.held_node(self.task_id(task)?)?))
    }

    /// `None` for a job that has ended.
    pub fn explain(&mut self, job: &str) -> Option<Explanation> {
        self.0.explain(job, None).ok().flatten()
    }

    fn task_id(&self, (job, group, index): &TaskKey) -> Option<TaskId> {
        Some(TaskId::new(self.0.cluster.scheduler.job(job)?, *group, *index))
    }

    fn run_of(&self, task: &TaskKey) -> Option<RunId> {
        self.0.cluster.runs.get(&self.task_id(task)?).copied()
    }

    /// Takes a job off the books without an event.
    fn lift_job(&mut self, name: &str) -> Option<Job> {
        let engine = &mut *self.0;
        let id = engine.cluster.scheduler.job(name)?;
        engine.take_consequences();
        engine.cluster.scheduler.keep_graces(id);
        engine.cluster.scheduler.cancel(id);
        for decision in engine.cluster.scheduler.take_consequences() {
            match decision {
                Decision::Ended { run, .. } => {
                    engine.cluster.tasks.remove(&run).map(|it| engine.cluster.runs.remove(&it));
                    engine.unconfirmed.0.remove(&run);
                }
                other => engine.carry_out(other),
            }
        }
        engine.cluster.job_names.remove(&id);
        let job = engine.model.jobs.remove(name)?;
        engine.totals.add(job.counts, -1);
        engine.job_bytes -= job.size();
        Some(job)
    }

    fn enter_job(
        &mut self,
        spec: &JobSpec,
        seats: &[(u32, u32, Seat)],
        is_new: bool,
    ) -> Result<()> {
        self.0.cluster.scheduler.check_job(spec)?;
        let scheduler = &self.0.cluster.scheduler;
        if is_new && seats.is_empty() {
            scheduler.check_admission(spec)?;
        }
        let homes =
            spec.tasks.iter().map(|it| scheduler.home_of(&spec.queue, it).map(String::from));
        let record = JobRecord {
            json: String::new(),
            user: spec.user.clone(),
            submitted: spec.created.min(self.now()),
            homes: homes.collect::<Result<_, _>>()?,
            updates: Default::default(),
            queue: None,
        };
        let mut job = Job::new(self.0.last_event + 1, record, spec.clone(), None);
        let mut loads = std::collections::BTreeMap::<&str, Vec<_>>::new();
        for (group, index, seat) in seats {
            loads.entry(&seat.node).or_default().push(&job.spec.tasks[*group as usize].resources);
            let partition = self.0.cluster.partition_of(self.0.node_id(&seat.node)?);
            let is_loan = partition != job.record.homes[*group as usize];
            let run = Run {
                id: job.id,
                node: seat.node.clone(),
                partition: partition.into(),
                started: seat.started,
                gpus: Vec::new(),
                is_loan,
                grace: seat.grace.map(|it| it.min(self.0.files.config.settings.max_grace)),
                // It was placed at home, so its node has changed partition since.
                has_moved: is_loan && seat.grace.is_none(),
                eviction: seat.eviction.map(Into::into),
                trust: seat.trust.as_deref().and_then(|it| serde_json::from_str(it).ok()),
            };
            job.tasks[*group as usize][*index as usize] = Task::Running(run.into());
        }
        let loads = Vec::from_iter(loads.into_iter().map(|(node, all)| (node, total(all))));
        loads.iter().try_for_each(|(node, load)| self.make_room(node, load).map(drop))?;
        job.count_tasks();
        self.resume_job(job, is_new)
    }

    fn resume_job(&mut self, job: Job, is_new: bool) -> Result<()> {
        let (engine, name) = (&mut *self.0, Arc::<str>::from(job.spec.name.as_str()));
        engine.take_consequences();
        engine.model.jobs.remove(&name);
        let runs = engine.cluster.resume_jobs(vec![(&name, &job)], Vec::new(), engine.amnesty)?;
        engine.log(job_event(if is_new { "submitted" } else { "updated" }, &job));
        engine.totals.add(job.counts, 1);
        engine.job_bytes += job.size();
        engine.model.jobs.insert(name, job);
        let confirmed_by = engine.now() + ResumedRun::TIME_TO_CONFIRM;
        for run in runs {
            if engine.stored_run(run).eviction.is_some_and(|it| !it.is_final) {
                engine.unconfirmed.0.insert(run);
                engine.unconfirmed.1 = confirmed_by;
            }
        }
        Ok(())
    }
}

fn total(all: Vec<&heddle_core::Resources>) -> heddle_core::Resources {
    let mut units = std::collections::BTreeMap::<&String, i64>::new();
    for (name, quantity) in all.into_iter().flatten() {
        let sum = units.entry(name).or_default();
        *sum = sum.saturating_add(quantity.to_units(heddle_core::scale_of(name)).unwrap_or(0));
    }
    let quantity =
        |name: &str, units| heddle_units::Quantity::from_units(units, heddle_core::scale_of(name));
    units.into_iter().map(|(name, units)| (name.clone(), quantity(name, units))).collect()
}
