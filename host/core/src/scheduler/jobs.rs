//! A job's life, from its submission until its last task is done.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{OpenJob, Scheduler};
use crate::api::{Error, JobSpec, Outcome, Time};
use crate::change::Change;
use crate::ids::{JobId, TaskId};
use crate::ledger::{Job, Ledger, TaskState};
use crate::work::{JobNeeds, Needs, Shape, read_job};
use crate::world::World;

impl Scheduler {
    /// Accepts a job. Its tasks are pending from now.
    pub fn submit(&mut self, spec: &JobSpec) -> Result<JobId, Error> {
        let is_taken = self.job(&spec.name).is_some();
        self.sweep();
        let needs = read_new_job(&mut self.world, spec, is_taken)?;
        check_admission(&self.world, spec)?;
        let id = self.ledger.new_job_id();
        let job = self.compile_job(id, spec, needs);
        self.ledger.add_job(id, job);
        self.note_input();
        self.enqueue_waiting_tasks(id);
        Ok(id)
    }

    /// For changing what a job with [`JobSpec::is_open`] asks for. It fails for any other job.
    pub fn open_job(&mut self, id: JobId) -> Result<OpenJob<'_>, Error> {
        OpenJob::new(self, id)
    }

    /// Checks a job as `submit` would, apart from what depends on the moment: a live job of the
    /// same name, and whether the queue takes it.
    pub fn check_job(&mut self, spec: &JobSpec) -> Result<(), Error> {
        self.sweep();
        read_job(&mut self.world, spec).map(drop)
    }

    /// Succeeds if the job's queue takes it at this moment.
    pub fn check_admission(&self, spec: &JobSpec) -> Result<(), Error> {
        check_admission(&self.world, spec)
    }

    /// For a job that is to be [reconciled](Self::reconcile) as `spec`, in another queue. Succeeds if that
    /// queue has room under its limits for what runs. [`Self::check_admission`] says whether it takes the user.
    pub fn check_move(&mut self, id: JobId, spec: &JobSpec) -> Result<(), Error> {
        self.sweep();
        let needs = read_job(&mut self.world, spec)?;
        self.follow_topology();
        self.ledger.check_move(&self.world, id, needs.queue)
    }

    /// Stops or starts a queue. A stopped queue refuses new jobs, and those it has go on.
    pub fn set_queue_stopped(&mut self, path: &str, stopped: bool) -> Result<(), Error> {
        self.world.set_queue_stopped(path, stopped)
    }

    /// Ends a job, with whatever of it runs or waits. It does nothing to a job that has ended.
    pub fn cancel(&mut self, id: JobId) {
        let Some(job) = self.ledger.find_job(id) else { return };
        for run in Vec::from_iter(job.runs()) {
            self.end_run(run, Outcome::Cancelled);
        }
        self.dequeue_job(id);
        self.forget_job(id);
        self.note_input();
    }

    /// For a job that is about to be cancelled and entered anew. If a plan picks one of its victims
    /// again within [`ResumedRun::TIME_TO_CONFIRM`](crate::ResumedRun::TIME_TO_CONFIRM), the grace does
    /// not start over. [`Self::reconcile`] does all that in one call.
    pub fn keep_graces(&mut self, job: JobId) {
        for &hold in self.ledger.find_job(job).iter().flat_map(|job| &job.holds) {
            self.evictions.keep_graces(&self.world, hold);
        }
    }

    /// Gives a job's groups the `count` and `avoid` of `spec`, which must be the job's own in all
    /// else. A group that shrinks loses its last tasks, and `avoid` moves nothing that runs. A job
    /// cannot grow that its queue would not take. A running gang goes on, and the tasks that it gains
    /// and cannot do without start together.
    pub fn update_job(&mut self, id: JobId, spec: &JobSpec) -> Result<(), Error> {
        self.sweep();
        let needs = read_job(&mut self.world, spec)?;
        let has_new_size = check_update(&self.world, &self.ledger, id, spec, &needs)?;
        let was_broken = self.ledger.job(id).is_broken();
        let mut waiting = self.dequeue_job(id);
        if self.ledger.job(id).lacks_core() {
            // Only the core was in line, and of a broken gang nothing.
            let since = waiting.first().map_or(self.now(), |(_, since)| *since);
            waiting = self.ledger.job(id).waiting_tasks(id).map(|task| (task, since)).collect();
        }
        waiting.retain(|(task, _)| task.index < spec.tasks[task.group as usize].count);
        for ((task, needs), group) in spec.tasks.iter().zip(needs.groups).zip(0..) {
            self.reshape_group(id, &spec.name, group, needs);
            let states = &self.ledger.job(id).groups[group as usize].tasks;
            for index in states.len() as u32..task.count {
                waiting.push((TaskId { job: id, group, index }, self.now()));
            }
            for dropped in Vec::from_iter(states.iter().skip(task.count as usize).copied()) {
                if let TaskState::Running(run) = dropped {
                    self.end_run(run, Outcome::Cancelled);
                }
            }
            self.ledger.resize_group(id, group, task.count as usize);
        }
        if has_new_size {
            self.ledger.set_gang(id, spec.gang, !was_broken);
            self.publish_one(Change::GangShrank(id));
        }
        if self.ledger.job(id).unfinished == 0 {
            self.forget_job(id);
        } else {
            self.enqueue_all(id, waiting);
        }
        self.note_input();
        Ok(())
    }

    /// For a policy that is told each task's user, or tests it.
    pub(super) fn show_users(&mut self) {
        if self.world.show_users() {
            self.follow_users_and_classes();
        }
    }

    /// Gives each job shapes that name its user and its class of work.
    pub(super) fn follow_users_and_classes(&mut self) {
        for id in self.ledger.job_ids() {
            let job = self.ledger.job(id);
            let mut all_needs = Vec::new();
            for group in &job.groups {
                let user = job.user.as_deref().unwrap_or_default().to_owned();
                let needs = Needs { user, ..Needs::clone(&group.shape.needs) };
                all_needs.push(Needs { class: needs.find_class(&self.world), ..needs });
            }
            if job.groups.iter().zip(&all_needs).all(|(group, needs)| *group.shape.needs == *needs)
            {
                continue;
            }
            self.reshape_job(id, all_needs);
        }
    }

    /// For a node that may have named resources beyond the first `known`, for which jobs are waiting.
    pub(super) fn follow_new_resources(&mut self, known: usize) {
        if self.world.resources().count() == known {
            return;
        }
        for id in self.ledger.job_ids() {
            let groups = &self.ledger.job(id).groups;
            if groups.iter().all(|group| group.shape.needs.absent.is_empty()) {
                continue;
            }
            let mut all_needs = Vec::new();
            let mut has_changed = false;
            for group in groups {
                let mut needs = Needs::clone(&group.shape.needs);
                self.world.resources().resolve_absent(&mut needs.request, &mut needs.absent);
                has_changed |= needs.absent.len() < group.shape.needs.absent.len();
                all_needs.push(needs);
            }
            if has_changed {
                self.reshape_job(id, all_needs);
            }
        }
    }

    /// Its waiting tasks keep their ages.
    fn reshape_job(&mut self, id: JobId, all_needs: Vec<Needs>) {
        let name = self.ledger.job(id).name.clone();
        self.keep_graces(id);
        let waiting = self.dequeue_job(id);
        for (needs, group) in all_needs.into_iter().zip(0..) {
            self.reshape_group(id, &name, group, needs);
        }
        self.enqueue_all(id, waiting);
    }

    pub(super) fn reshape_group(&mut self, id: JobId, name: &str, group: u32, needs: Needs) {
        let shape = self.acquire_shape(id, name, needs);
        self.ledger.fill_new_counters(&self.world);
        let old_shape = self.ledger.reshape_group(&self.world, id, group, shape);
        self.release_shape(&old_shape);
    }

    /// A job whose tasks all wait. It has its shapes until [`Self::forget_job`].
    pub(super) fn compile_job(&mut self, id: JobId, spec: &JobSpec, needs: JobNeeds) -> Job {
        let shapes = Vec::from_iter(
            needs.groups.into_iter().map(|needs| self.acquire_shape(id, &spec.name, needs)),
        );
        self.ledger.fill_new_counters(&self.world);
        for (shape, task) in shapes.iter().zip(&spec.tasks) {
            // Packing has heard of the tasks of a job that is being replaced.
            let old_groups = self.ledger.find_job(id).into_iter().flat_map(|job| &job.groups);
            let known: usize =
                old_groups.filter(|old| old.shape.id == shape.id).map(|old| old.tasks.len()).sum();
            self.packing.note_tasks(
                &mut self.world,
                shape,
                task.count.saturating_sub(known as u32),
            );
        }
        let job = Job::new(&self.world, id, spec, shapes);
        self.has_new_topology |= self.world.count_job(job.queue, 1);
        job
    }

    /// For a job of which nothing runs, is held or is in the backlog.
    pub(super) fn forget_job(&mut self, id: JobId) {
        debug_assert!(self.backlog.arrivals_of(id).is_empty());
        let job = self.ledger.remove_job(id);
        self.release_job(&job);
    }

    /// Undoes [`Self::compile_job`].
    pub(super) fn release_job(&mut self, job: &Job) {
        for group in &job.groups {
            self.release_shape(&group.shape);
        }
        self.has_new_topology |= self.world.count_job(job.queue, -1);
    }

    pub(super) fn acquire_shape(&mut self, id: JobId, name: &str, needs: Needs) -> Arc<Shape> {
        self.shapes.acquire(&mut self.world, &mut self.ledger, &mut self.trust, id, name, needs)
    }

    pub(super) fn release_shape(&mut self, shape: &Shape) {
        self.shapes.release(&mut self.world, &mut self.ledger, &mut self.trust, shape);
    }

    pub(super) fn enqueue(&mut self, tasks: Vec<TaskId>, since: Time) {
        let changes = self.backlog.enqueue(&self.world, &mut self.ledger, tasks, since);
        self.publish(changes);
    }

    /// For a job of which nothing is in the backlog. `waiting` is as for [`Self::tasks_in_line`].
    pub(super) fn enqueue_all(&mut self, id: JobId, waiting: Vec<(TaskId, Time)>) {
        let in_line = self.tasks_in_line(id, waiting);
        let changes = self.backlog.enqueue_all(&self.world, &mut self.ledger, in_line);
        self.publish(changes);
    }

    /// Those of a job's tasks that belong in line: of a gang that is not whole, only its core.
    ///
    /// `ages` has the waiting tasks that have no room held.
    /// It may leave out those of a gang that were not in line, which are as old as its oldest.
    pub(super) fn tasks_in_line(
        &mut self,
        id: JobId,
        ages: Vec<(TaskId, Time)>,
    ) -> Vec<(TaskId, Time)> {
        let job = self.ledger.job(id);
        if !job.is_gang {
            return ages;
        }
        if job.is_broken() {
            self.evictions.note_broken_gang(id);
            return Vec::new();
        }
        if !job.holds.is_empty() {
            return if job.lacks_core() { Vec::new() } else { ages };
        }
        let oldest = ages.iter().map(|(_, since)| *since).min().unwrap_or(self.now());
        if job.lacks_core() {
            return job.core(id, &BTreeSet::new()).into_iter().map(|task| (task, oldest)).collect();
        }
        let ages = BTreeMap::from_iter(ages);
        job.waiting_tasks(id).map(|task| (task, *ages.get(&task).unwrap_or(&oldest))).collect()
    }

    /// For a job of which nothing is held or is in the backlog. Its tasks wait from now.
    pub(super) fn enqueue_waiting_tasks(&mut self, id: JobId) {
        let job = self.ledger.job(id);
        if job.is_gang {
            self.enqueue_all(id, Vec::new());
            return;
        }
        let tasks = Vec::from_iter(job.waiting_tasks(id));
        for group in tasks.chunk_by(|one, other| one.group == other.group) {
            self.enqueue(group.to_vec(), self.now());
        }
    }

    /// Calls a job's holds off and takes its tasks out of the backlog. Returns them with their ages.
    pub(super) fn dequeue_job(&mut self, id: JobId) -> Vec<(TaskId, Time)> {
        while let Some(&hold) = self.ledger.job(id).holds.last() {
            self.abandon_hold(hold);
        }
        let (waiting, changes) = self.backlog.dequeue_job(&self.world, &mut self.ledger, id);
        self.publish(changes);
        waiting
    }
}

/// `is_taken` says that a live job has its name.
pub(super) fn read_new_job(
    world: &mut World,
    spec: &JobSpec,
    is_taken: bool,
) -> Result<JobNeeds, Error> {
    let needs = read_job(world, spec)?;
    if is_taken {
        return Err(Error::invalid(&spec.name, format!("there is already a job `{}`", spec.name)));
    }
    Ok(needs)
}

fn check_admission(world: &World, spec: &JobSpec) -> Result<(), Error> {
    let queue = world.queues().find(&spec.queue)?;
    if spec.is_sequel {
        return Ok(());
    }
    world.queues().check_submitter(queue, spec)
}

/// Returns whether any count changes.
fn check_update(
    world: &World,
    ledger: &Ledger,
    id: JobId,
    spec: &JobSpec,
    needs: &JobNeeds,
) -> Result<bool, Error> {
    let refuse = |cause| Error::invalid(&spec.name, format!("the job `{}` {cause}", spec.name));
    let job = ledger.find_job(id).ok_or_else(|| refuse("has ended"))?;
    if spec.is_open || job.open_terms().is_some() {
        return Err(refuse("is open, and so changes by requests"));
    }
    let is_alike =
        |(old, new): (&Needs, &Needs)| Needs { avoid: old.avoid.clone(), ..new.clone() } == *old;
    let mut pairs = job.groups.iter().map(|group| &*group.shape.needs).zip(&needs.groups);
    let min_counts = spec.tasks.iter().map(|task| task.min_count);
    if *job.name != spec.name
        || job.user.as_deref() != spec.user.as_deref()
        || !job.groups.iter().map(|group| group.min_count).eq(min_counts)
        || !job
            .groups
            .iter()
            .map(|group| group.priority)
            .eq(spec.tasks.iter().map(|it| it.priority))
        || !pairs.all(is_alike)
    {
        return Err(refuse("can change only its `count` and `avoid`"));
    }
    let counts = || {
        job.groups.iter().zip(&spec.tasks).map(|(old, new)| (old.tasks.len(), new.count as usize))
    };
    let has_new_size = counts().any(|(old, new)| old != new);
    let is_out_of_time = |run| ledger.run(run).has_reached_its_limit(world.now());
    if has_new_size && spec.gang && (job.is_out_of_time || job.runs().any(is_out_of_time)) {
        return Err(Error::InUse(format!("the gang `{}` has reached its time limit", spec.name)));
    }
    if counts().any(|(old, new)| old < new) {
        world.queues().check_submitter(needs.queue, spec)?;
    }
    Ok(has_new_size)
}
