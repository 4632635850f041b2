//! How tasks enter the backlog and leave it.

use std::cmp::Reverse;
use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use smallvec::SmallVec;

use super::Backlog;
use super::sleepers::Sleeper;
use crate::amounts::Amounts;
use crate::api::Time;
use crate::change::{Change, Changes, JobOrder};
use crate::ids::{AccountId, ArrivalId, ClassId, JobId, PartitionId, ShapeId, TaskId};
use crate::ledger::Ledger;
use crate::lending::WaitingClass;
use crate::work::{Member, Shape, Unit};
use crate::world::World;

/// An arrival's place in its leaf queue. The lowest goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Rank {
    pub(super) priority: Reverse<i32>,
    /// The job's dominant share in a `fair` queue, and otherwise zero.
    share: u64,
    created: Time,
    pub(super) job: JobId,
    group_priority: Reverse<i32>,
    group: u32,
    pub(super) since: Time,
}

/// Tasks of one job that became pending together: part of one group, or a gang's core.
pub(crate) struct Arrival {
    pub(crate) tasks: VecDeque<TaskId>,
    pub(crate) class: ClassId,
    pub(super) rank: Rank,
}

impl Arrival {
    pub(crate) fn since(&self) -> Time {
        self.rank.since
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ClassKey {
    members: SmallVec<[(ShapeId, u32); 1]>,
    pub(super) is_gang: bool,
    /// Set for tasks that would join a running gang, whose nodes bear on theirs.
    joins: Option<JobId>,
    pub(super) needs_job_slot: bool,
}

/// What one placement takes: one task, or so many of each shape for a gang.
type Members = SmallVec<[(Arc<Shape>, u32); 1]>;

pub(super) struct Class {
    pub(super) key: ClassKey,
    members: Members,
    /// How many units wait.
    waiting: u64,
    pub(super) by_rank: BTreeSet<(Rank, ArrivalId)>,
    pub(super) by_age: BTreeSet<(Time, ArrivalId)>,
    /// Where it stands in line, while it is awake.
    pub(super) in_line: Option<(AccountId, Rank)>,
    /// When it last placed something at home.
    pub(super) served_at: Time,
    /// By side: the last offer of freed room at which it has had its chance.
    pub(super) offers_seen: [i64; 2],
    /// Under `reclaim: last`: the last round in which it has had its turn to borrow.
    pub(super) borrowed_in: u64,
    /// After a costly search has failed: the times between which it makes no other.
    pub(super) rest: Option<(Time, Time)>,
    /// When it will have paid for the effort of its failed turns.
    pub(super) paid_at: Time,
}

impl Class {
    /// That of its first member, by which it stands in line.
    pub(super) fn shape(&self) -> &Shape {
        &self.members[0].0
    }

    pub(super) fn shapes(&self) -> impl Iterator<Item = &Shape> {
        self.members.iter().map(|(shape, _)| &**shape)
    }

    /// All that one of its units requests at one home.
    pub(super) fn request_at(&self, home: PartitionId) -> Amounts {
        let mut total = Amounts::default();
        for (shape, count) in self.members.iter().filter(|(shape, _)| shape.needs.home == home) {
            total.add_times(shape.request(), i64::from(*count));
        }
        total
    }

    pub(super) fn first(&self) -> (Rank, ArrivalId) {
        *self.by_rank.first().expect("an empty class is removed")
    }

    pub(super) fn oldest(&self) -> (Time, ArrivalId) {
        *self.by_age.first().expect("an empty class is removed")
    }

    pub(super) fn units_in(&self, arrival: &Arrival) -> u64 {
        if self.key.is_gang { 1 } else { arrival.tasks.len() as u64 }
    }
}

impl Backlog {
    pub(crate) fn arrival(&self, id: ArrivalId) -> &Arrival {
        &self.arrivals[id]
    }

    pub(crate) fn arrivals_of(&self, job: JobId) -> &[ArrivalId] {
        self.arrivals_by_job.get(&job).map_or(&[], SmallVec::as_slice)
    }

    /// What an arrival would place next.
    #[inline]
    pub(crate) fn next_unit(&self, ledger: &Ledger, id: ArrivalId) -> Unit {
        let arrival = &self.arrivals[id];
        let mut tasks = arrival.tasks.iter();
        let mut members = SmallVec::new();
        for (shape, count) in &self.classes[arrival.class].members {
            for &task in tasks.by_ref().take(*count as usize) {
                members.push(Member { task, shape: shape.clone() });
            }
        }
        Unit { members, since: arrival.since(), seniority: ledger.seniority(arrival.class) }
    }

    pub(crate) fn describe(&self, ledger: &Ledger, id: ClassId) -> WaitingClass {
        let class = &self.classes[id];
        WaitingClass {
            oldest: self.next_unit(ledger, class.oldest().1),
            count: class.waiting,
            needs_job_slot: class.key.needs_job_slot,
        }
    }

    /// Adds waiting tasks: some of one group, or a gang's core, in the order of their ids.
    pub(crate) fn enqueue(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        tasks: Vec<TaskId>,
        since: Time,
    ) -> Changes {
        debug_assert!(tasks.is_sorted());
        let first = tasks[0];
        let job = ledger.job(first.job);
        let order = ledger.job_order(world, first.job);
        let rank = Rank {
            priority: Reverse(job.shape(first).needs.priority),
            share: order.share,
            created: job.created,
            job: first.job,
            group_priority: Reverse(job.groups[first.group as usize].priority),
            group: first.group,
            since,
        };
        let is_gang = job.lacks_core();
        let mut changes = Changes::default();
        if let Some(&last) = self.arrivals_of(first.job).last()
            && !is_gang
            && self.arrivals[last].rank == rank
        {
            let arrival = &mut self.arrivals[last];
            self.classes[arrival.class].waiting += tasks.len() as u64;
            arrival.tasks.extend(tasks);
            changes.push(Change::DemandChanged(arrival.class));
            return changes;
        }

        let unit = if is_gang { &tasks[..] } else { &tasks[..1] };
        let groups = unit.chunk_by(|one, other| one.group == other.group);
        let members: Members =
            groups.map(|group| (job.shape(group[0]).clone(), group.len() as u32)).collect();
        let key = ClassKey {
            members: members.iter().map(|(shape, count)| (shape.id, *count)).collect(),
            is_gang,
            joins: (job.is_gang && (job.running() > 0 || !is_gang)).then_some(first.job),
            needs_job_slot: order.needs_job_slot,
        };
        let class = self.class_for(ledger, key, members);
        let id = ArrivalId::at(self.arrivals.insert(Arrival { tasks: tasks.into(), class, rank }));
        self.arrivals_by_job.entry(first.job).or_default().push(id);
        self.join_class(world, ledger, id, &mut changes);
        changes
    }

    /// Adds waiting tasks of one job, each as old as it says. A gang is as old as its oldest task.
    pub(crate) fn enqueue_all(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        mut waiting: Vec<(TaskId, Time)>,
    ) -> Changes {
        let is_gang = waiting.first().is_some_and(|(task, _)| ledger.job(task.job).lacks_core());
        let arrival_of = |(task, since): &(TaskId, Time)| {
            if is_gang { None } else { Some((task.group, *since)) }
        };
        waiting.sort_unstable_by_key(|entry @ (task, _)| (arrival_of(entry), *task));
        let mut changes = Changes::default();
        for together in waiting.chunk_by(|one, other| arrival_of(one) == arrival_of(other)) {
            let since = together.iter().map(|(_, since)| *since).fold(together[0].1, Time::min);
            let tasks = together.iter().map(|(task, _)| *task).collect();
            changes.append(self.enqueue(world, ledger, tasks, since));
        }
        changes
    }

    /// Takes out [`Self::next_unit`], which is about to start or to have room held.
    pub(crate) fn take_unit(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        id: ArrivalId,
        changes: &mut Changes,
    ) {
        let class_id = self.arrivals[id].class;
        changes.append(self.end_reservation(ledger, class_id));
        let class = &mut self.classes[class_id];
        if class.units_in(&self.arrivals[id]) == 1 {
            self.remove_arrival(world, ledger, id, changes);
        } else {
            self.arrivals[id].tasks.pop_front();
            class.waiting -= 1;
            changes.push(Change::DemandChanged(class_id));
        }
    }

    /// Takes out all of a job's tasks, and returns each with the time at which it became pending.
    pub(crate) fn dequeue_job(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        job: JobId,
    ) -> (Vec<(TaskId, Time)>, Changes) {
        let mut waiting = Vec::new();
        let mut changes = Changes::default();
        while let Some(&id) = self.arrivals_of(job).last() {
            let arrival = &self.arrivals[id];
            waiting.extend(arrival.tasks.iter().map(|task| (*task, arrival.since())));
            self.remove_arrival(world, ledger, id, &mut changes);
        }
        (waiting, changes)
    }

    /// The same for up to `most` tasks of one group of a job that is no gang, the youngest first.
    pub(crate) fn dequeue_group(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        (job, group): (JobId, u32),
        most: usize,
    ) -> (Vec<(TaskId, Time)>, Changes) {
        let of_group = |id: &ArrivalId| self.arrivals[*id].rank.group == group;
        let mut arrivals = Vec::from_iter(self.arrivals_of(job).iter().copied().filter(of_group));
        arrivals.sort_by_key(|id| self.arrivals[*id].since());
        let mut taken = Vec::new();
        let mut changes = Changes::default();
        while taken.len() < most
            && let Some(id) = arrivals.pop()
        {
            let arrival = &mut self.arrivals[id];
            let since = arrival.since();
            let kept = arrival.tasks.len().saturating_sub(most - taken.len());
            taken.extend(arrival.tasks.range(kept..).map(|task| (*task, since)));
            if kept == 0 {
                self.remove_arrival(world, ledger, id, &mut changes);
            } else {
                self.classes[arrival.class].waiting -= (arrival.tasks.len() - kept) as u64;
                arrival.tasks.truncate(kept);
                changes.push(Change::DemandChanged(arrival.class));
            }
        }
        (taken, changes)
    }

    /// Makes `waiting` all of a job's tasks here. A class that the job stays in sleeps on, and the
    /// job's reservation keeps its seniority.
    pub(crate) fn replace_job(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        job: JobId,
        waiting: Vec<(TaskId, Time)>,
    ) -> Changes {
        let old_arrivals = self.set_aside(job);
        let mut changes = self.enqueue_all(world, ledger, waiting);
        changes.append(self.retire(world, ledger, job, old_arrivals));
        changes
    }

    /// Takes a job's arrivals off its list, for [`Self::retire`]. Until then they keep their classes
    /// and reservations alive, whatever becomes of the job's share and its job slot.
    pub(crate) fn set_aside(&mut self, job: JobId) -> SmallVec<[ArrivalId; 2]> {
        self.arrivals_by_job.remove(&job).unwrap_or_default()
    }

    /// Removes arrivals that were set aside, once the job's new ones are in.
    pub(crate) fn retire(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        job: JobId,
        old_arrivals: SmallVec<[ArrivalId; 2]>,
    ) -> Changes {
        let mut changes = Changes::default();
        for id in old_arrivals {
            changes.append(self.carry_reservation(world, ledger, self.arrivals[id].class, job));
            self.leave_class(world, ledger, id, &mut changes);
            self.arrivals.remove(id.index());
        }
        changes
    }

    /// Files a job's tasks again, after its share or its need for a job slot has changed.
    pub(super) fn reorder_job(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        order: JobOrder,
    ) -> Changes {
        let mut changes = Changes::default();
        for id in SmallVec::<[_; 2]>::from_slice(self.arrivals_of(order.job)) {
            let Arrival { class: class_id, rank: old_rank, .. } = self.arrivals[id];
            let rank = Rank { share: order.share, ..old_rank };
            let class = &mut self.classes[class_id];
            if class.key.needs_job_slot == order.needs_job_slot {
                class.by_rank.remove(&(old_rank, id));
                class.by_rank.insert((rank, id));
                self.arrivals[id].rank = rank;
                self.keep_place_in_line(world, ledger, class_id);
                continue;
            }
            let members = class.members.clone();
            let key = ClassKey { needs_job_slot: order.needs_job_slot, ..class.key.clone() };
            changes.append(self.end_reservation_of_job(ledger, class_id, order.job));
            self.leave_class(world, ledger, id, &mut changes);
            self.arrivals[id].class = self.class_for(ledger, key, members);
            self.arrivals[id].rank = rank;
            self.join_class(world, ledger, id, &mut changes);
        }
        changes
    }

    fn class_for(&mut self, ledger: &mut Ledger, key: ClassKey, members: Members) -> ClassId {
        *self.class_ids.entry(key).or_insert_with_key(|key| {
            for (shape, _) in &members {
                ledger.begin_waiting(shape);
                self.displacers.open_class(shape);
            }
            ClassId::at(self.classes.insert(Class {
                key: key.clone(),
                members,
                waiting: 0,
                by_rank: BTreeSet::new(),
                by_age: BTreeSet::new(),
                in_line: None,
                served_at: Time::ZERO,
                offers_seen: [0; 2],
                borrowed_in: 0,
                rest: None,
                paid_at: Time::ZERO,
            }))
        })
    }

    fn join_class(&mut self, world: &World, ledger: &Ledger, id: ArrivalId, changes: &mut Changes) {
        let arrival = &self.arrivals[id];
        let class_id = arrival.class;
        let class = &mut self.classes[class_id];
        // A sleeping class has nothing to offer a task that has waited less than those that failed.
        if class.by_age.first().is_none_or(|(oldest, _)| arrival.since() < *oldest) {
            self.sleepers.wake(Sleeper::Class(class_id));
        }
        class.waiting += class.units_in(arrival);
        class.by_rank.insert((arrival.rank, id));
        class.by_age.insert((arrival.since(), id));
        changes.push(Change::DemandChanged(class_id));
        self.keep_place_in_line(world, ledger, class_id);
    }

    fn remove_arrival(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        id: ArrivalId,
        changes: &mut Changes,
    ) {
        let Arrival { class, rank: Rank { job, .. }, .. } = self.arrivals[id];
        changes.append(self.end_reservation_of_job(ledger, class, job));
        self.leave_class(world, ledger, id, changes);
        self.arrivals.remove(id.index());
        let others =
            self.arrivals_by_job.get_mut(&job).expect("an arrival is listed under its job");
        others.retain(|other| *other != id);
        if others.is_empty() {
            self.arrivals_by_job.remove(&job);
        }
    }

    fn leave_class(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        id: ArrivalId,
        changes: &mut Changes,
    ) {
        let arrival = &self.arrivals[id];
        let class_id = arrival.class;
        let class = &mut self.classes[class_id];
        class.waiting -= class.units_in(arrival);
        class.by_rank.remove(&(arrival.rank, id));
        class.by_age.remove(&(arrival.since(), id));
        if class.waiting > 0 {
            changes.push(Change::DemandChanged(class_id));
            self.keep_place_in_line(world, ledger, class_id);
            return;
        }
        changes.append(self.end_reservation(ledger, class_id));
        self.leave_line(world, ledger, class_id);
        self.sleepers.forget(Sleeper::Class(class_id));
        self.deferred.remove(&class_id);
        self.dormant.mark_class_stale(class_id);
        let class = self.classes.remove(class_id.index());
        self.class_ids.remove(&class.key);
        for shape in class.shapes() {
            ledger.end_waiting(shape);
            self.displacers.close_class(class_id, shape);
        }
        changes.push(Change::ClassClosed(class_id));
    }
}
