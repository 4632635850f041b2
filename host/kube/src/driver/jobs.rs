//! The scheduler's jobs. Each is one pod, or some pods of a gang.

use std::hash::BuildHasher;

use heddle_core::{JobSpec, TaskSpec};
use heddle_server::embed::{Books, RunningTask, TaskKey};
use indexmap::IndexMap;

use super::Driver;
use crate::lower::invalid;
use crate::object::Key;

/// Its pods, by group and index. `None` is one that has left.
pub(super) struct Entry(Vec<Vec<Option<Key>>>);

/// Tells whether a pod has to be entered again.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Fingerprint {
    /// What it means for others.
    footprint: u64,
    /// What it asks for, which no longer matters once it is placed.
    wishes: u64,
}

impl Entry {
    fn pods(&self) -> impl Iterator<Item = &Key> {
        self.0.iter().flatten().flatten()
    }
}

impl Driver {
    pub(super) fn pod_of(&self, (job, group, index): &TaskKey) -> Option<&Key> {
        self.entries.get(job)?.0.get(*group as usize)?.get(*index as usize)?.as_ref()
    }

    fn fingerprint(
        &self,
        JobSpec { queue, priority, preempts, tasks, .. }: &JobSpec,
    ) -> Fingerprint {
        let TaskSpec { name, resources, tags, partition, borrow, require, prefer, .. } = &tasks[0];
        Fingerprint {
            footprint: self.hasher.hash_one((name, resources, tags)),
            wishes: self
                .hasher
                .hash_one((queue, priority, preempts, partition, borrow, require, prefer)),
        }
    }

    fn is_entered(&self, name: &Key, pods: &[(Key, JobSpec)]) -> bool {
        let is_current = |(key, spec): &(Key, JobSpec)| {
            let (tracked, new) = (&self.tracked[key], self.fingerprint(spec));
            tracked.task.as_ref().is_some_and(|(job, ..)| job == name)
                && tracked.entered.is_some_and(|old| {
                    old.footprint == new.footprint
                        && (old.wishes == new.wishes || tracked.placement.is_some())
                })
        };
        self.entries.get(name).is_some_and(|it| it.pods().count() == pods.len())
            && pods.iter().all(is_current)
    }

    /// Makes `pods`, each lowered by itself, the job `name`. The first gives the queue and the priority.
    pub(super) fn put_entry(
        &mut self,
        books: &mut Books<'_>,
        name: &Key,
        pods: Vec<(Key, JobSpec)>,
        is_gang: bool,
    ) {
        let Some((_, first)) = pods.first() else { return self.drop_entry(books, name) };
        if self.is_entered(name, &pods) {
            return;
        }
        let mut spec = JobSpec::new(&**name, Vec::new());
        (spec.queue, spec.user) = (first.queue.clone(), first.user.clone());
        (spec.priority, spec.preempts, spec.gang) = (first.priority, first.preempts, is_gang);
        spec.is_sequel = first.is_sequel;
        spec.created = pods.iter().map(|(_, it)| it.created).max().unwrap_or_default();
        let earlier_tasks =
            Vec::from_iter(pods.iter().map(|(key, _)| self.tracked[key].task.clone()));
        self.release_pods(books, name);

        let mut groups = IndexMap::<Fingerprint, Vec<Option<Key>>>::new();
        let mut running = Vec::new();
        for ((key, mut own), was) in pods.into_iter().zip(earlier_tasks) {
            if let Some((other, ..)) = self.tracked[&key].task.clone() {
                self.drop_entry(books, &other);
            }
            books.vacate(&key);
            let entry = groups.entry(self.fingerprint(&own));
            let (group, members) = (entry.index(), entry.or_default());
            if members.is_empty() {
                add_group(&mut spec, own.tasks.remove(0));
            }
            if let Some(placement) = &self.tracked[&key].placement {
                let seat = placement.seat.clone();
                running.push(RunningTask {
                    group: group as u32,
                    index: members.len() as u32,
                    seat,
                    was,
                });
            }
            members.push(Some(key));
            spec.tasks[group].count = members.len() as u32;
        }
        if let Err(cause) = books.put_job(&spec, &running) {
            return groups
                .values()
                .flatten()
                .flatten()
                .for_each(|key| self.hinder(books, key, invalid(&cause)));
        }
        for ((fingerprint, members), group) in groups.iter().zip(0..) {
            for (key, index) in members.iter().flatten().zip(0..) {
                self.note_entered(books, key, (name.clone(), group, index), *fingerprint);
            }
        }
        self.entries.insert(name.clone(), Entry(groups.into_values().collect()));
    }

    fn note_entered(
        &mut self,
        books: &mut Books<'_>,
        key: &Key,
        task: TaskKey,
        fingerprint: Fingerprint,
    ) {
        let tracked = self.tracked.get_mut(key).expect("only tracked pods are entered");
        if task.0 != *key {
            books.set_alias(key, Some(&task.0));
        }
        if tracked.hindrance.take().is_some() {
            books.set_hindrance(key, None);
        }
        (tracked.task, tracked.entered) = (Some(task), Some(fingerprint));
        if tracked.placement.is_none() {
            self.report_soon(books, key);
        }
    }

    pub(super) fn drop_entry(&mut self, books: &mut Books<'_>, name: &Key) {
        if self.entries.contains_key(name) {
            self.release_pods(books, name);
            books.drop_job(name);
        }
    }

    /// Forgets which pods a job has. They are looked at again before anything is decided.
    fn release_pods(&mut self, books: &mut Books<'_>, name: &Key) {
        for key in self.entries.remove(name).iter().flat_map(Entry::pods) {
            self.tracked.entry(key.clone()).and_modify(|it| it.task = None);
            self.mirror.stale.pods.insert(key.clone());
            books.set_alias(key, None);
        }
    }

    /// For a pod that is gone. Only now is its room free.
    pub(super) fn leave_entry(&mut self, books: &mut Books<'_>, key: &Key) {
        let tracked = &self.tracked[key];
        let Some(task @ (name, group, index)) = &tracked.task.clone() else { return };
        let entry = self.entries.get_mut(name).expect("a task's job is entered");
        entry.0[*group as usize][*index as usize] = None;
        books.set_alias(key, None);
        books.end_task(task);
        if tracked.placement.is_none() || entry.pods().next().is_none() {
            self.drop_entry(books, name);
        }
    }
}

/// Pods of one task may differ, and then make several groups.
fn add_group(job: &mut JobSpec, mut task: TaskSpec) {
    if job.tasks.iter().any(|it| it.name == task.name) {
        let numbered = format!("{}#{}", task.name, job.tasks.len() + 1);
        task.tags.push(std::mem::replace(&mut task.name, numbered));
    }
    job.tasks.push(task);
}
