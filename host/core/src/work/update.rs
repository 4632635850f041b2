//! Changes to a live job: how many tasks it has, and which nodes they avoid.

use super::{Needs, TaskState};
use crate::ids::{JobId, TaskId};
use crate::{Error, JobSpec, Outcome, Scheduler};

impl Scheduler {
    /// Gives a job's groups the `count` and `avoid` of `spec`, which must be the job's own in all
    /// else. A group that shrinks loses its last tasks, and `avoid` moves nothing that runs. A gang
    /// cannot change its size while it runs, nor a job grow that its queue would not take.
    pub fn update_job(&mut self, id: JobId, spec: &JobSpec) -> Result<(), Error> {
        let (queue, needs) = self.read_job(spec)?;
        let has_new_size = self.check_update(id, spec, &needs)?;
        if self.jobs[&id]
            .groups
            .iter()
            .zip(&spec.tasks)
            .any(|(old, new)| old.tasks.len() < new.count as usize)
        {
            self.queues.admit(queue, spec.user.as_ref())?;
        }
        let mut waiting = self.dequeue_job(id);
        waiting.retain(|(task, _)| task.index < spec.tasks[task.group as usize].count);
        for ((task, needs), group) in spec.tasks.iter().zip(needs).zip(0..) {
            self.reshape(id, group, needs, spec);
            let before = self.resize(id, group, task.count as usize) as u32;
            let added = (before..task.count).map(|index| TaskId { job: id, group, index });
            waiting.extend(added.map(|task| (task, self.now)));
        }
        let job = self.job_mut(id);
        if has_new_size {
            job.is_gang = spec.gang && job.unfinished > 1;
        }
        if job.unfinished == 0 {
            self.forget_job(id);
        } else {
            self.enqueue_aged(id, waiting);
        }
        self.note_input();
        Ok(())
    }

    /// Returns whether any count changes.
    fn check_update(&self, id: JobId, spec: &JobSpec, needs: &[Needs]) -> Result<bool, Error> {
        let refuse = |cause| Error::invalid(&spec.name, format!("the job `{}` {cause}", spec.name));
        let job = self.jobs.get(&id).ok_or_else(|| refuse("has ended"))?;
        let is_alike = |(old, new): (&Needs, &Needs)| {
            Needs { avoid: old.avoid.clone(), ..new.clone() } == *old
        };
        let mut pairs = job.groups.iter().map(|group| &*group.shape.needs).zip(needs);
        if *job.name != spec.name || job.groups.len() != needs.len() || !pairs.all(is_alike) {
            return Err(refuse("can change only its `count` and `avoid`"));
        }
        let has_new_size = job
            .groups
            .iter()
            .zip(&spec.tasks)
            .any(|(old, new)| old.tasks.len() != new.count as usize);
        if has_new_size && spec.gang && job.runs().next().is_some() {
            return Err(Error::InUse(format!(
                "the gang `{}` runs, and so cannot change its size",
                spec.name
            )));
        }
        Ok(has_new_size)
    }

    /// The two shapes are booked alike, so a run only has to point to the new one.
    fn reshape(&mut self, id: JobId, group: u32, needs: Needs, spec: &JobSpec) {
        let shape = self.acquire_shape(needs, id, spec);
        let group =
            &mut self.jobs.get_mut(&id).expect("the job has been checked").groups[group as usize];
        for task in &group.tasks {
            if let TaskState::Running(run) = task {
                self.runs[*run].seat.shape = shape.clone();
            }
        }
        let old = std::mem::replace(&mut group.shape, shape);
        self.release_shape(&old);
    }

    /// Returns the count before.
    fn resize(&mut self, id: JobId, group: u32, count: usize) -> usize {
        let tasks = &self.jobs[&id].groups[group as usize].tasks;
        let (before, dropped) = (tasks.len(), Vec::from_iter(tasks.iter().skip(count).copied()));
        for task in &dropped {
            if let TaskState::Running(run) = task {
                self.end_run(*run, Outcome::Cancelled);
            }
        }
        let job = self.job_mut(id);
        job.groups[group as usize].tasks.resize(count, TaskState::Waiting);
        job.unfinished += count.saturating_sub(before);
        job.unfinished -= dropped.iter().filter(|task| **task != TaskState::Finished).count();
        before
    }
}
