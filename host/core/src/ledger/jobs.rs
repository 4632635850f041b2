//! Live jobs, the state of each of their tasks, and how many jobs each queue runs.

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::Beaten;
use super::masters::Masters;
use super::open::Open;
use super::tally::Direction;
use super::{Allocation, Ledger};
use crate::amounts::Amounts;
use crate::api::{JobSpec, TaskSpec, Time};
use crate::change::{Change, Changes, JobOrder};
use crate::ids::{HoldId, JobId, QueueId, ResourceId, RunId, TaskId};
use crate::work::{JobSelector, Shape};
use crate::world::World;

pub(crate) struct Job {
    pub(crate) name: Arc<str>,
    pub(crate) queue: QueueId,
    pub(crate) created: Time,
    /// Whether it is a gang that has, or had, more than one task.
    pub(crate) is_gang: bool,
    /// Whether it is a gang whose tasks can be evicted one by one.
    pub(crate) is_elastic: bool,
    /// Whether the tasks that its gang lacks were added while it ran, and have not been lost.
    pub(super) is_growing: bool,
    /// Whether it is a gang that has reached its time limit, so that none of its tasks waits again.
    pub(crate) is_out_of_time: bool,
    pub(crate) user: Option<Box<str>>,
    pub(crate) groups: SmallVec<[Group; 1]>,
    pub(crate) unfinished: usize,
    /// How many of its tasks run or have room held.
    pub(crate) active: usize,
    pub(crate) holds: BTreeSet<HoldId>,
    /// Whom its holds had beaten when its gang broke and they ended. Its next hold inherits that.
    pub(super) beaten: Option<Box<Beaten>>,
    /// What its active tasks use. It is kept only in a `fair` queue.
    pub(super) usage: Amounts,
    /// Whether it counts against some queue's `max-running-jobs` while it is active.
    pub(super) is_capped: bool,
    /// The ways in which a `count` can select this job.
    pub(super) selectors: SmallVec<[JobSelector; 3]>,
    /// Set for an open job.
    pub(super) open: Option<Box<Open>>,
}

/// The tasks of one [`TaskSpec`](crate::TaskSpec).
pub(crate) struct Group {
    pub(crate) name: Box<str>,
    pub(crate) shape: Arc<Shape>,
    pub(crate) tasks: Vec<TaskState>,
    pub(crate) min_count: Option<u32>,
    /// Among the job's groups.
    pub(crate) priority: i32,
    /// How many of `tasks` run, and how many have finished.
    pub(super) running: u32,
    pub(super) finished: u32,
}

impl Group {
    pub(super) fn new(spec: &TaskSpec, count: u32, shape: Arc<Shape>) -> Self {
        Self {
            name: spec.name.as_str().into(),
            shape,
            tasks: vec![TaskState::Waiting; count as usize],
            min_count: spec.min_count,
            priority: spec.priority,
            running: 0,
            finished: 0,
        }
    }

    pub(crate) fn count_waiting(&self) -> u32 {
        self.tasks.len() as u32 - self.running - self.finished
    }

    pub(crate) fn has_runs(&self) -> bool {
        self.running > 0
    }

    /// Whether none of its tasks runs or waits.
    pub(crate) fn is_idle(&self) -> bool {
        self.finished as usize == self.tasks.len()
    }
}

/// What keeps a unit back before any node is looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cap {
    /// The queue's `max-running-jobs`.
    Jobs(QueueId),
    /// The `master-limit` of a leaf, or for the root, of the partition.
    Masters(QueueId, ResourceId),
}

impl Cap {
    pub(crate) fn queue(self) -> QueueId {
        match self {
            Self::Jobs(queue) | Self::Masters(queue, _) => queue,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TaskState {
    /// It is in the backlog, has room held, or waits for the rest of its gang to start or to be evicted.
    Waiting,
    Running(RunId),
    /// In an open job its index is then free for another task.
    Finished,
}

impl Job {
    /// A job of which every task waits. `shapes` has one entry for each group.
    pub(crate) fn new(world: &World, id: JobId, spec: &JobSpec, shapes: Vec<Arc<Shape>>) -> Self {
        let name = Arc::<str>::from(spec.name.as_str());
        let queue = world.queues().get(&spec.queue).expect("the job has been read");
        let mut selectors =
            smallvec![JobSelector::All, JobSelector::One(id), JobSelector::Named(name.clone())];
        for tag in BTreeSet::from_iter(&spec.tags) {
            SmallVec::push(&mut selectors, JobSelector::Tagged(tag.as_str().into()));
        }
        let groups =
            spec.tasks.iter().zip(shapes).map(|(task, shape)| Group::new(task, task.count, shape));
        let unfinished = spec.tasks.iter().map(|task| task.count as usize).sum();
        Self {
            name,
            queue,
            created: spec.created,
            is_gang: spec.gang && unfinished > 1,
            is_elastic: spec.is_elastic(),
            is_growing: spec.is_growing,
            is_out_of_time: false,
            user: spec.user.as_deref().map(Box::from),
            groups: groups.collect(),
            unfinished,
            active: 0,
            holds: BTreeSet::new(),
            beaten: None,
            usage: Amounts::default(),
            is_capped: world.queues()[queue].is_capped && !spec.is_sequel,
            selectors,
            open: spec.is_open.then(|| Box::new(Open::new(spec))),
        }
    }

    /// Whether its last task is done, and it can ask for no more.
    pub(crate) fn is_over(&self) -> bool {
        self.unfinished == 0 && self.open.is_none()
    }

    /// An open job keeps no count of them.
    pub(crate) fn count_finished(&self) -> usize {
        if self.open.is_some() {
            return 0;
        }
        self.groups.iter().map(|group| group.finished as usize).sum()
    }

    pub(crate) fn runs(&self) -> impl Iterator<Item = RunId> {
        self.groups.iter().flat_map(|group| &group.tasks).filter_map(|task| match task {
            TaskState::Running(run) => Some(*run),
            TaskState::Waiting | TaskState::Finished => None,
        })
    }

    pub(crate) fn shape(&self, task: TaskId) -> &Arc<Shape> {
        &self.groups[task.group as usize].shape
    }

    pub(crate) fn state(&self, task: TaskId) -> Option<TaskState> {
        self.groups.get(task.group as usize)?.tasks.get(task.index as usize).copied()
    }

    /// For a task that had finished before the scheduler heard of it.
    pub(crate) fn skip_task(&mut self, task: TaskId) {
        debug_assert_eq!(self.state(task), Some(TaskState::Waiting));
        self.set_state(task, TaskState::Finished);
    }

    pub(super) fn set_state(&mut self, task: TaskId, state: TaskState) {
        let group = &mut self.groups[task.group as usize];
        match std::mem::replace(&mut group.tasks[task.index as usize], state) {
            TaskState::Waiting => {}
            TaskState::Running(_) => group.running -= 1,
            TaskState::Finished => debug_assert!(false, "a task finishes once"),
        }
        match state {
            TaskState::Waiting => {}
            TaskState::Running(_) => group.running += 1,
            TaskState::Finished => {
                group.finished += 1;
                self.unfinished -= 1;
                if let Some(open) = &mut self.open {
                    open.vacate(task, group);
                }
            }
        }
    }

    fn order(&self, world: &World, id: JobId) -> JobOrder {
        let mut share = 0;
        if !self.usage.is_empty() {
            share = world.capacity().dominant_share(|resource| self.usage.get(resource));
        }
        JobOrder { job: id, share, needs_job_slot: self.is_capped && self.active == 0 }
    }
}

#[derive(Default)]
pub(super) struct Jobs {
    pub(super) all: FxHashMap<JobId, Box<Job>>,
    by_name: FxHashMap<Arc<str>, JobId>,
    last_id: u64,
    /// By queue: the active jobs in its subtree that count against a cap.
    pub(super) running: FxHashMap<QueueId, u32>,
    pub(super) masters: Masters,
}

impl Index<JobId> for Jobs {
    type Output = Job;

    fn index(&self, id: JobId) -> &Job {
        self.all.get(&id).expect("a job outlives its runs, holds and waiting tasks")
    }
}

impl IndexMut<JobId> for Jobs {
    fn index_mut(&mut self, id: JobId) -> &mut Job {
        self.all.get_mut(&id).expect("a job outlives its runs, holds and waiting tasks")
    }
}

impl Jobs {
    pub(super) fn get(&self, id: JobId) -> Option<&Job> {
        self.all.get(&id).map(Box::as_ref)
    }

    pub(super) fn named(&self, name: &str) -> Option<JobId> {
        self.by_name.get(name).copied()
    }

    /// Counts a task that begins or ceases to run or to have room held.
    pub(super) fn count_active(
        &mut self,
        world: &World,
        allocation: &Allocation,
        direction: Direction,
        changes: &mut Changes,
    ) {
        if allocation.shape.needs.is_master {
            self.masters.count(&allocation.shape.needs, direction, changes);
        }
        let id = allocation.task.job;
        let job = self.all.get_mut(&id).expect("a job outlives its runs and holds");
        let was_active = job.active > 0;
        job.active = job.active.strict_add_signed(direction.signed(1) as isize);
        let is_fair = world.queues()[job.queue].is_fair();
        if is_fair {
            job.usage.add_times(allocation.request(), direction.signed(1));
        }
        let changes_job_slot = job.is_capped && was_active != (job.active > 0);
        if changes_job_slot {
            for queue in world.queues().chain(job.queue) {
                let running = self.running.entry(queue).or_default();
                *running = running.strict_add_signed(direction.signed(1) as i32);
                if direction == Direction::Out {
                    changes.push(Change::JobSlotFreed(queue));
                }
            }
        }
        if is_fair || changes_job_slot {
            changes.push(Change::JobReordered(job.order(world, id)));
        }
    }
}

impl Ledger {
    /// A live job.
    pub(crate) fn job(&self, id: JobId) -> &Job {
        &self.jobs[id]
    }

    pub(crate) fn find_job(&self, id: JobId) -> Option<&Job> {
        self.jobs.get(id)
    }

    /// The live jobs, in the order of their submission.
    pub(crate) fn job_ids(&self) -> Vec<JobId> {
        let mut ids = Vec::from_iter(self.jobs.all.keys().copied());
        ids.sort_unstable();
        ids
    }

    pub(crate) fn job_named(&self, name: &str) -> Option<JobId> {
        self.jobs.named(name)
    }

    pub(crate) fn job_order(&self, world: &World, id: JobId) -> JobOrder {
        self.jobs[id].order(world, id)
    }

    pub(crate) fn running_jobs(&self, queue: QueueId) -> u32 {
        self.jobs.running.get(&queue).copied().unwrap_or(0)
    }

    /// A queue at or above `queue` that runs as many jobs as it may.
    pub(crate) fn full_queue(&self, world: &World, queue: QueueId) -> Option<QueueId> {
        world.queues().chain(queue).find(|id| {
            let cap = world.queues()[*id].config.max_running_jobs;
            cap.is_some_and(|cap| self.running_jobs(*id) >= cap)
        })
    }

    /// The id comes first, since a job's shapes are compiled with it.
    pub(crate) fn new_job_id(&mut self) -> JobId {
        self.jobs.last_id += 1;
        JobId(self.jobs.last_id)
    }

    pub(crate) fn add_job(&mut self, id: JobId, job: Job) {
        let namesake = self.jobs.by_name.insert(job.name.clone(), id);
        debug_assert!(namesake.is_none(), "live jobs have different names");
        self.jobs.all.insert(id, Box::new(job));
    }

    pub(crate) fn remove_job(&mut self, id: JobId) -> Box<Job> {
        let job = self.jobs.all.remove(&id).expect("a job is removed once");
        debug_assert_eq!(job.active, 0, "its runs and holds end first");
        self.jobs.by_name.remove(&job.name);
        job
    }

    /// Gives a group a shape that differs only in its clauses, its user or its class, unless none of its
    /// tasks runs. Returns the old one.
    pub(crate) fn reshape_group(
        &mut self,
        world: &World,
        id: JobId,
        group: u32,
        shape: Arc<Shape>,
    ) -> Arc<Shape> {
        debug_assert!(self.holds_of_group(id, group).is_empty(), "a hold would keep the old shape");
        self.books.counters.forget_lookup();
        let group = group as usize;
        for index in 0..self.jobs[id].groups[group].tasks.len() {
            if let TaskState::Running(run) = self.jobs[id].groups[group].tasks[index] {
                self.change_terms(world, run, |allocation| allocation.shape = shape.clone());
            }
        }
        std::mem::replace(&mut self.jobs[id].groups[group].shape, shape)
    }

    /// The oldest first. A gang's are under the group of its first task.
    pub(crate) fn holds_of_group(&self, id: JobId, group: u32) -> Vec<HoldId> {
        let holds = self.jobs[id].holds.iter().copied();
        holds.filter(|hold| self.hold(*hold).first_task().group == group).collect()
    }

    /// Drops a group's last tasks, none of which may run, or adds some that wait.
    pub(crate) fn resize_group(&mut self, id: JobId, group: u32, count: usize) {
        let job = &mut self.jobs[id];
        let group = &mut job.groups[group as usize];
        for dropped in group.tasks.iter().skip(count) {
            match dropped {
                TaskState::Waiting => job.unfinished -= 1,
                TaskState::Finished => group.finished -= 1,
                TaskState::Running(_) => debug_assert!(false, "its run ends first"),
            }
        }
        job.unfinished += count.saturating_sub(group.tasks.len());
        group.tasks.resize(count, TaskState::Waiting);
    }
}
