//! Resizes and cancels jobs.
//!
//! Each run that ends is an event and a row to write. So a job that is to lose very many shrinks in
//! steps, and other requests are served in between. A gang does not, since it would break.

use std::collections::BTreeMap;

use heddle_core::JobSpec;

use super::jobs::job_event;
use super::limits::Size;
use super::{Engine, Handle};
use crate::access::{Caller, Right};
use crate::api::{self, Counts, JobUpdate, TaskUpdate};
use crate::error::{Error, Result};
use crate::model::{Job, JobRecord, Task};

/// The most runs that one step ends.
const STEP: usize = 1000;

/// What has come of one step.
enum Progress {
    /// The job has lost these tasks.
    Shed(Counts),
    Done(api::Job),
}

impl Handle {
    pub(crate) async fn resize_job(
        &self,
        caller: &Caller,
        name: &str,
        update: JobUpdate,
    ) -> Result<api::Job> {
        loop {
            let (own, name, update) = (caller.clone(), name.to_owned(), update.clone());
            let step = move |engine: &mut Engine| {
                let shed = engine.shed(&own, &name, |job| counts_after(job, &update));
                if shed.is_none() {
                    engine.update_job(&own, &name, update)?;
                }
                Ok((shed.is_none(), own, name))
            };
            let look = |engine: &mut Engine, (is_done, own, name): (bool, Caller, String)| {
                is_done.then(|| Ok(engine.read_job(&own, &name)?.summary)).transpose()
            };
            if let Some(job) = self.write_paced(caller, step, look).await? {
                return Ok(job);
            }
        }
    }

    /// With `forget`, the job's name is free afterwards.
    pub(crate) async fn cancel(
        &self,
        caller: &Caller,
        name: &str,
        forget: bool,
    ) -> Result<api::Job> {
        let mut shed = Counts::default();
        loop {
            let (own, name) = (caller.clone(), name.to_owned());
            let step = move |engine: &mut Engine| match engine
                .shed(&own, &name, |job| Some(vec![0; job.tasks.len()]))
            {
                Some(counts) => Ok(Progress::Shed(counts)),
                None => engine.cancel(&own, &name, forget, shed).map(Progress::Done),
            };
            match self.write_paced(caller, step, |_, progress| Ok(progress)).await? {
                Progress::Shed(counts) => shed.add(counts, 1),
                Progress::Done(job) => return Ok(job),
            }
        }
    }
}

/// How many tasks each group is to have. `None` if the update does more than lower counts, and so may
/// yet be refused.
fn counts_after(job: &Job, update: &JobUpdate) -> Option<Vec<usize>> {
    let mut counts = Vec::from_iter(job.tasks.iter().map(Vec::len));
    for (name, TaskUpdate { count, avoid }) in &update.tasks {
        let group = job.spec.tasks.iter().position(|task| task.name == *name)?;
        let count = (*count)? as usize;
        if avoid.is_some() || count > counts[group] {
            return None;
        }
        counts[group] = count;
    }
    Some(counts)
}

/// The update that ends [`STEP`] runs on the way to `targets`, and the tasks that it takes out.
/// `None` if no more than those are to end.
fn first_step(job: &Job, targets: &[usize]) -> Option<(JobUpdate, Counts)> {
    let (mut tasks, mut shed, mut has_more) = (BTreeMap::new(), Counts::default(), false);
    // Every group loses the waiting tasks at its end, which would otherwise start in the freed room.
    for ((group, spec), target) in job.tasks.iter().zip(&job.spec.tasks).zip(targets) {
        let mut count = group.len();
        while count > *target {
            if group[count - 1].run().is_some() && shed.running as usize == STEP {
                has_more = true;
                break;
            }
            count -= 1;
            shed.add(group[count].counts(), 1);
        }
        if count < group.len() {
            tasks.insert(spec.name.clone(), TaskUpdate { count: Some(count as u32), avoid: None });
        }
    }
    has_more.then_some((JobUpdate { tasks, ..JobUpdate::default() }, shed))
}

impl Engine {
    /// Takes a step toward the groups' `targets`, unless one step can reach them. Returns what it has taken out.
    fn shed(
        &mut self,
        caller: &Caller,
        name: &str,
        targets: impl FnOnce(&Job) -> Option<Vec<usize>>,
    ) -> Option<Counts> {
        let job = self.model.jobs.get(name)?;
        if job.ended.is_some()
            || job.spec.gang
            || job.spec.is_open
            || job.counts.running as usize <= STEP
        {
            return None;
        }
        let (update, shed) = first_step(job, &targets(job)?)?;
        // If this is refused, the request goes ahead whole, and gets its own answer.
        self.update_job(caller, name, update).ok()?;
        Some(shed)
    }

    fn update_job(&mut self, caller: &Caller, name: &str, update: JobUpdate) -> Result<()> {
        let id = self.live_id(&self.own_job(caller, name)?)?;
        let name = self.cluster.job_names[&id].clone();
        let before = &self.model.jobs[&name];
        if before.spec.is_open {
            return Err(Error::invalid(format!(
                "the job `{name}` is open; send `requests` for it"
            )));
        }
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
        if before.spec.tasks.iter().zip(&spec.tasks).any(|(old, new)| old.count < new.count) {
            caller.require(Right::SubmitTo(&spec.queue))?;
            self.cluster.scheduler.check_job_effort(&spec)?;
            if before.is_running_gang() {
                record.grown = Some(self.now().as_millis());
            }
        }
        self.check_limits(&record, &spec, Some(Size::of(before)))?;
        self.cluster.scheduler.update_job(id, &spec)?;
        self.job_bytes = self.job_bytes - before.record.size(&before.spec) + record.size(&spec);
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
        let (after, outcome) = (job.counts, job.outcome());
        self.totals.add(after, 1);
        self.totals.add(counts, -1);
        self.batch.tasks.extend(changed);
        self.batch.records.insert(name);
        if let Some(state) = outcome {
            self.end_job(id, state);
        }
        Ok(())
    }
}
