//! The scheduler's jobs. Each is one pod, or some pods of a gang.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use heddle_core::{JobSpec, TaskSpec};
use heddle_server::embed::{Books, RunningTask, TaskKey};
use indexmap::IndexMap;

use super::Driver;
use crate::lower::invalid;
use crate::object::Key;

pub(super) struct Entry {
    /// Its pods, by group and index. `None` is one that has left.
    groups: Vec<Vec<Option<Key>>>,
    /// A hash of its [`Form`].
    form: u64,
}

/// How the pods of a job hang together.
#[derive(Hash)]
pub(super) enum Form {
    Single,
    Gang {
        within: Vec<String>,
        /// For an elastic one: as many of each group as it cannot do without. Each group has some.
        essential: Option<BTreeSet<Key>>,
    },
}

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
        self.groups.iter().flatten().flatten()
    }

    fn has_gaps(&self) -> bool {
        self.groups.iter().flatten().any(Option::is_none)
    }
}

impl Driver {
    pub(super) fn pod_of(&self, (job, group, index): &TaskKey) -> Option<&Key> {
        self.entries.get(job)?.groups.get(*group as usize)?.get(*index as usize)?.as_ref()
    }

    pub(super) fn fingerprint(
        &self,
        JobSpec { queue, priority, preempts, time_limit, checkpoint, tasks, .. }: &JobSpec,
    ) -> Fingerprint {
        let TaskSpec { name, resources, tags, partition, borrow, require, prefer, .. } = &tasks[0];
        Fingerprint {
            footprint: self.hasher.hash_one((name, resources, tags, time_limit, checkpoint)),
            wishes: self
                .hasher
                .hash_one((queue, priority, preempts, partition, borrow, require, prefer)),
        }
    }

    fn is_entered(&self, name: &Key, pods: &[(Key, JobSpec)], form: &Form) -> bool {
        let is_current = |(key, spec): &(Key, JobSpec)| {
            let (tracked, new) = (&self.tracked[key], self.fingerprint(spec));
            tracked.task.as_ref().is_some_and(|(job, ..)| job == name)
                && tracked.entered.is_some_and(|old| {
                    old.footprint == new.footprint
                        && (old.wishes == new.wishes || tracked.placement.is_some())
                })
        };
        let Some(entry) = self.entries.get(name) else { return false };
        // The scheduler takes a pod that has left for finished, and so for one of an elastic gang's least.
        let is_elastic = matches!(form, Form::Gang { essential: Some(_), .. });
        entry.form == self.hasher.hash_one(form)
            && entry.pods().count() == pods.len()
            && !(is_elastic && entry.has_gaps())
            && pods.iter().all(is_current)
    }

    /// Makes `pods`, each lowered by itself, the job `name`. The first gives the queue and the priority.
    pub(super) fn put_entry(
        &mut self,
        books: &mut Books<'_>,
        name: &Key,
        pods: Vec<(Key, JobSpec)>,
        form: &Form,
    ) {
        let Some((_, first)) = pods.first() else { return self.drop_entry(books, name) };
        if self.is_entered(name, &pods, form) {
            return;
        }
        let mut spec = JobSpec::new(&**name, Vec::new());
        (spec.queue, spec.user) = (first.queue.clone(), first.user.clone());
        (spec.priority, spec.preempts) = (first.priority, first.preempts);
        (spec.time_limit, spec.checkpoint) = (first.time_limit, first.checkpoint);
        let mut essential = None;
        if let Form::Gang { within, essential: own } = form {
            (spec.gang, spec.within, essential) = (true, within.clone(), own.as_ref());
        }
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
            if essential.is_some_and(|pods| pods.contains(&key)) {
                *spec.tasks[group].min_count.get_or_insert(0) += 1;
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
        let (groups, form) = (groups.into_values().collect(), self.hasher.hash_one(form));
        self.entries.insert(name.clone(), Entry { groups, form });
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
        entry.groups[*group as usize][*index as usize] = None;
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
