//! Waiting tasks. Those of one shape form a class, which is tried, and sleeps, as one.

mod dormant;
mod floors;
mod line;
mod sleep;
mod wake;

use std::cmp::Reverse;
use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use slab::Slab;
use smallvec::SmallVec;

pub(crate) use self::dormant::{Dormant, Side};
pub(crate) use self::line::Line;
pub(crate) use self::sleep::{Reach, Sleeper, Sleepers, Topic, Watch};
use crate::ids::{AccountId, ClassId, CohortId, JobId, ShapeId, TaskId};
use crate::place::{Member, Reservation, Unit};
use crate::sharing::Contribution;
use crate::work::Shape;
use crate::{Scheduler, Time};

/// A cohort's place in its leaf queue. The lowest goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Rank {
    priority: Reverse<i32>,
    /// The job's dominant share in a `fair` queue, and otherwise zero.
    share: u64,
    created: Time,
    job: JobId,
    group: u32,
    since: Time,
}

/// Tasks of one job that became pending together: part of one group, or a whole gang.
pub(crate) struct Cohort {
    pub(crate) tasks: VecDeque<TaskId>,
    pub(crate) class: ClassId,
    rank: Rank,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct ClassKey {
    members: SmallVec<[(ShapeId, u32); 1]>,
    is_gang: bool,
    needs_job_slot: bool,
}

pub(crate) struct Class {
    key: ClassKey,
    /// What one placement takes: one task, or so many of each shape for a gang.
    pub(crate) members: SmallVec<[(Arc<Shape>, u32); 1]>,
    /// How many such placements wait.
    pub(crate) waiting: u64,
    by_rank: BTreeSet<(Rank, CohortId)>,
    by_age: BTreeSet<(Time, CohortId)>,
    /// Where it stands in line, while it is awake.
    in_line: Option<(AccountId, Rank)>,
    pub(crate) reservation: Option<Box<Reservation>>,
    /// When it last placed something at home.
    pub(crate) served_at: Time,
    pub(crate) demand: Vec<Contribution>,
    /// By side: the last offer of freed room at which it has had its chance.
    offers_seen: [i64; 2],
    /// Under `reclaim: last`: the round in which it has had its turn to borrow.
    pub(crate) evicts_in: u64,
}

impl Class {
    pub(crate) fn shape(&self) -> &Arc<Shape> {
        &self.members[0].0
    }

    pub(crate) fn needs_job_slot(&self) -> bool {
        self.key.needs_job_slot
    }

    pub(crate) fn oldest(&self) -> (Time, CohortId) {
        *self.by_age.first().expect("an empty class is removed")
    }

    fn first(&self) -> (Rank, CohortId) {
        *self.by_rank.first().expect("an empty class is removed")
    }

    /// The cohorts to try. Waiting only ever opens more nodes to a task, so if the oldest fails
    /// too, all would.
    pub(crate) fn contenders(&self) -> impl Iterator<Item = CohortId> + use<> {
        let ((rank, first), (since, oldest)) = (self.first(), self.oldest());
        [first].into_iter().chain((since < rank.since).then_some(oldest))
    }
}

#[derive(Default)]
pub(crate) struct Pending {
    pub(crate) classes: Slab<Class>,
    pub(crate) cohorts: Slab<Cohort>,
    by_key: FxHashMap<ClassKey, ClassId>,
    /// The classes that will evict once the borrowers have had their turns.
    pub(crate) deferred: BTreeSet<ClassId>,
}

impl Scheduler {
    /// Puts tasks in line: some of one group, or all that is left of a gang.
    pub(crate) fn enqueue(&mut self, tasks: Vec<TaskId>, since: Time) {
        let first = tasks[0];
        let (job, rank) = (&self.jobs[&first.job], self.rank(first, since));
        let twin =
            job.cohorts.last().filter(|it| !job.is_gang && self.pending.cohorts[**it].rank == rank);
        if let Some(&twin) = twin {
            let Cohort { tasks: waiting, class, .. } = &mut self.pending.cohorts[twin];
            self.pending.classes[*class].waiting += tasks.len() as u64;
            waiting.extend(tasks);
            return self.demand.note_change(*class);
        }
        let class = self.class_for(&tasks);
        let id =
            CohortId::at(self.pending.cohorts.insert(Cohort { tasks: tasks.into(), class, rank }));
        self.job_mut(first.job).cohorts.push(id);
        self.join_class(id);
    }

    fn rank(&self, task: TaskId, since: Time) -> Rank {
        let job = &self.jobs[&task.job];
        let share = if job.usage.is_empty() {
            0
        } else {
            self.capacity.dominant_share(|id| job.usage.get(id))
        };
        let priority = Reverse(job.shape(task).needs.priority);
        Rank { priority, share, created: job.created, job: task.job, group: task.group, since }
    }

    fn class_for(&mut self, tasks: &[TaskId]) -> ClassId {
        let job = &self.jobs[&tasks[0].job];
        let groups =
            tasks[..if job.is_gang { tasks.len() } else { 1 }].chunk_by(|a, b| a.group == b.group);
        let members: SmallVec<[_; 1]> =
            groups.map(|tasks| (job.shape(tasks[0]).clone(), tasks.len() as u32)).collect();
        let key = ClassKey {
            members: members.iter().map(|(shape, count)| (shape.id, *count)).collect(),
            is_gang: job.is_gang,
            needs_job_slot: job.is_capped && job.active == 0,
        };
        if !self.pending.by_key.contains_key(&key) {
            members.iter().for_each(|(shape, _)| self.count_waiting(shape, 1));
        }
        let Pending { classes, by_key, .. } = &mut self.pending;
        *by_key.entry(key).or_insert_with_key(|key| {
            let (by_rank, by_age, in_line, reservation, served_at, demand) = Default::default();
            let key = key.clone();
            let class = Class {
                key,
                members,
                waiting: 0,
                by_rank,
                by_age,
                in_line,
                reservation,
                served_at,
                demand,
                offers_seen: [0; 2],
                evicts_in: 0,
            };
            ClassId::at(classes.insert(class))
        })
    }

    fn join_class(&mut self, id: CohortId) {
        let Cohort { tasks, class: class_id, rank } = &self.pending.cohorts[id];
        let (class_id, class) = (*class_id, &mut self.pending.classes[*class_id]);
        // A sleeping class has nothing to offer a task that has waited less than those that failed.
        if class.by_age.first().is_none_or(|(oldest, _)| rank.since < *oldest) {
            self.sleepers.wake_one(Sleeper::Class(class_id));
        }
        class.waiting += if class.key.is_gang { 1 } else { tasks.len() as u64 };
        class.by_rank.insert((*rank, id));
        class.by_age.insert((rank.since, id));
        self.demand.note_change(class_id);
        self.keep_place_in_line(class_id);
    }

    fn leave_class(&mut self, id: CohortId) {
        let Cohort { tasks, class: class_id, rank } = &self.pending.cohorts[id];
        let (class_id, job, class) = (*class_id, rank.job, &mut self.pending.classes[*class_id]);
        class.waiting -= if class.key.is_gang { 1 } else { tasks.len() as u64 };
        class.by_rank.remove(&(*rank, id));
        class.by_age.remove(&(rank.since, id));
        let is_empty = class.by_rank.is_empty();
        if class.reservation.as_ref().is_some_and(|it| is_empty || it.task.job == job) {
            self.unreserve(class_id);
        }
        if !is_empty {
            self.demand.note_change(class_id);
            return self.keep_place_in_line(class_id);
        }
        self.leave_line(class_id);
        self.sleepers.forget(Sleeper::Class(class_id));
        let class = self.pending.classes.remove(class_id.index());
        self.pending.by_key.remove(&class.key);
        class.members.iter().for_each(|(shape, _)| self.count_waiting(shape, -1));
        self.pending.deferred.remove(&class_id);
        self.dormant.note_class(class_id);
        self.demand.forget(class_id, &class.demand);
    }

    /// Takes all of a job's waiting tasks out of line, and returns them with their ages.
    pub(crate) fn dequeue_job(&mut self, job: JobId) -> Vec<(TaskId, Time)> {
        let mut waiting = Vec::new();
        while let Some(&hold) = self.jobs[&job].holds.last() {
            self.abandon_hold(hold);
        }
        while let Some(&id) = self.jobs[&job].cohorts.last() {
            let Cohort { tasks, rank, .. } = &self.pending.cohorts[id];
            waiting.extend(tasks.iter().map(|task| (*task, rank.since)));
            self.remove_cohort(id);
        }
        waiting
    }

    /// Puts tasks of one job in line, each as old as it says.
    pub(crate) fn enqueue_aged(&mut self, job: JobId, mut waiting: Vec<(TaskId, Time)>) {
        let is_gang = self.jobs[&job].is_gang;
        let cohort = |(task, since): &(TaskId, Time)| (!is_gang).then_some((task.group, *since));
        waiting.sort_unstable_by_key(|it| (cohort(it), it.0));
        for tasks in waiting.chunk_by(|a, b| cohort(a) == cohort(b)) {
            let since = tasks.iter().map(|(_, since)| *since).min().unwrap_or(self.now);
            self.enqueue(tasks.iter().map(|(task, _)| *task).collect(), since);
        }
    }

    pub(crate) fn remove_cohort(&mut self, id: CohortId) {
        self.leave_class(id);
        let job = self.pending.cohorts.remove(id.index()).rank.job;
        self.job_mut(job).cohorts.retain(|other| *other != id);
    }

    /// Files a job's waiting tasks again, after its share or its need for a job slot has changed.
    pub(crate) fn refile(&mut self, job: JobId) {
        for id in self.jobs[&job].cohorts.clone() {
            let cohort = &self.pending.cohorts[id];
            let (first, before, class) = (cohort.tasks[0], cohort.rank, cohort.class);
            let rank = self.rank(first, before.since);
            let needs_job_slot = self.jobs[&job].is_capped && self.jobs[&job].active == 0;
            if self.pending.classes[class].needs_job_slot() == needs_job_slot {
                let by_rank = &mut self.pending.classes[class].by_rank;
                by_rank.remove(&(before, id));
                by_rank.insert((rank, id));
                self.pending.cohorts[id].rank = rank;
                self.keep_place_in_line(class);
            } else {
                let tasks = Vec::from(cohort.tasks.clone());
                self.leave_class(id);
                self.pending.cohorts[id].class = self.class_for(&tasks);
                self.pending.cohorts[id].rank = rank;
                self.join_class(id);
            }
        }
    }

    /// What the cohort would place next.
    pub(crate) fn next_unit(&self, id: CohortId) -> Unit {
        let cohort = &self.pending.cohorts[id];
        let job = &self.jobs[&cohort.rank.job];
        let tasks = cohort.tasks.iter().take(if job.is_gang { usize::MAX } else { 1 });
        let members = tasks.map(|&task| Member { task, shape: job.shape(task).clone() });
        Unit { members: members.collect(), since: cohort.rank.since }
    }

    /// Takes [`Self::next_unit`] out of line. The class may be gone afterwards.
    pub(crate) fn take_unit(&mut self, id: CohortId) {
        let class_id = self.pending.cohorts[id].class;
        self.unreserve(class_id);
        let (cohort, class) = (&mut self.pending.cohorts[id], &mut self.pending.classes[class_id]);
        if class.key.is_gang || cohort.tasks.len() == 1 {
            return self.remove_cohort(id);
        }
        cohort.tasks.pop_front();
        class.waiting -= 1;
        self.demand.note_change(class_id);
    }
}
