//! The groups and indexes of an open job. Both are used again, so the job's size follows what it has
//! at one time, and not what it has ever had.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::jobs::Group;
use super::{Job, Ledger, TaskState};
use crate::api::{JobSpec, TaskSpec};
use crate::ids::{JobId, TaskId};
use crate::work::Shape;

pub(super) struct Open {
    /// The job without its tasks.
    terms: Arc<JobSpec>,
    by_name: FxHashMap<Box<str>, u32>,
    /// The groups in which nothing runs or waits.
    idle: BTreeSet<u32>,
    /// The free indexes below each group's last task, each after its group.
    vacant: BTreeSet<(u32, u32)>,
}

impl Open {
    pub(super) fn new(spec: &JobSpec) -> Self {
        let groups = || spec.tasks.iter().zip(0..);
        Self {
            terms: Arc::new(JobSpec { tasks: Vec::new(), ..spec.clone() }),
            by_name: groups().map(|(task, group)| (task.name.as_str().into(), group)).collect(),
            idle: groups().filter(|(task, _)| task.count == 0).map(|(_, group)| group).collect(),
            vacant: BTreeSet::new(),
        }
    }

    /// For a task of `group` that has just finished.
    pub(super) fn vacate(&mut self, task: TaskId, group: &mut Group) {
        self.vacant.insert((task.group, task.index));
        while group.tasks.last() == Some(&TaskState::Finished) {
            group.tasks.pop();
            group.finished -= 1;
            self.vacant.remove(&(task.group, group.tasks.len() as u32));
        }
        if group.is_idle() {
            group.tasks.shrink_to_fit();
            self.idle.insert(task.group);
        }
    }
}

impl Job {
    /// The job without its tasks, if it is open.
    pub(crate) fn open_terms(&self) -> Option<&Arc<JobSpec>> {
        Some(&self.open.as_ref()?.terms)
    }

    /// For an open job.
    pub(crate) fn group_named(&self, name: &str) -> Option<u32> {
        self.open.as_ref()?.by_name.get(name).copied()
    }
}

impl Ledger {
    /// Gives an open job an empty group. It takes the place of an idle one if it can, whose shape is
    /// then returned.
    pub(crate) fn add_group(
        &mut self,
        id: JobId,
        spec: &TaskSpec,
        shape: Arc<Shape>,
    ) -> (u32, Option<Arc<Shape>>) {
        let Job { open: Some(open), groups, .. } = &mut self.jobs[id] else {
            unreachable!("only an open job gains groups");
        };
        let number = open.idle.first().copied().unwrap_or(groups.len() as u32);
        let mut old_shape = None;
        if let Some(idle) = groups.get_mut(number as usize) {
            open.by_name.remove(&idle.name);
            idle.name = spec.name.as_str().into();
            idle.priority = spec.priority;
            old_shape = Some(std::mem::replace(&mut idle.shape, shape));
        } else {
            groups.push(Group::new(spec, 0, shape));
            open.idle.insert(number);
        }
        open.by_name.insert(spec.name.as_str().into(), number);
        self.books.counters.forget_lookup();
        (number, old_shape)
    }

    /// For a group of which nothing is in the backlog.
    pub(crate) fn set_group_priority(&mut self, id: JobId, group: u32, priority: i32) {
        self.jobs[id].groups[group as usize].priority = priority;
    }

    /// Adds a waiting task to a group of an open job, at its lowest free index.
    pub(crate) fn add_task(&mut self, id: JobId, number: u32) -> TaskId {
        let Job { open: Some(open), groups, unfinished, .. } = &mut self.jobs[id] else {
            unreachable!("only an open job gains tasks one by one");
        };
        let group = &mut groups[number as usize];
        let mut index = group.tasks.len() as u32;
        if let Some(&(_, vacant)) = open.vacant.range((number, 0)..(number + 1, 0)).next() {
            index = vacant;
            open.vacant.remove(&(number, index));
            group.tasks[index as usize] = TaskState::Waiting;
            group.finished -= 1;
        } else {
            group.tasks.push(TaskState::Waiting);
        }
        open.idle.remove(&number);
        *unfinished += 1;
        TaskId { job: id, group: number, index }
    }

    /// For a waiting task that is neither in the backlog nor held.
    pub(crate) fn withdraw_task(&mut self, task: TaskId) {
        self.jobs[task.job].skip_task(task);
    }
}
