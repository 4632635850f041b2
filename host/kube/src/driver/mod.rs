//! Keeps the server's books in step with the mirror, and turns its decisions into writes.
//!
//! It runs on the engine's thread and does no I/O. Each step compares a state with what has been
//! entered or written, so a change that is seen twice or late does no harm.

mod gangs;
mod info;
mod jobs;
mod pods;
mod reports;
mod seats;
#[cfg(test)]
mod tests;
mod trust;

use std::collections::BTreeSet;
use std::hash::RandomState;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use heddle_core::Time;
use heddle_server::embed::{self, Bell, Books, News};
use rustc_hash::FxHashMap;

use self::gangs::Gang;
use self::info::Info;
use self::jobs::Entry;
use self::pods::Tracked;
use self::reports::Reports;
use crate::api::{Outbox, Outcome, Target};
use crate::config::settings;
use crate::lower::Lowering;
use crate::mirror::Mirror;
use crate::names;
use crate::object::{Key, Kind, Object};

const SWEEP_EVERY: Duration = Duration::from_secs(600);

pub(crate) enum Input {
    Put(Key, Object),
    Remove(Kind, Key),
    /// All that there is of a kind.
    Replace(Kind, Vec<(Key, Object)>),
    Outcome(Target, Outcome),
}

#[derive(Clone, Default)]
pub(crate) struct Inbox {
    inputs: Arc<Mutex<Vec<Input>>>,
    pub(crate) bell: Bell,
}

impl Inbox {
    pub(crate) fn send(&self, input: Input) {
        let mut inputs = self.inputs.lock().expect("no holder panics");
        inputs.push(input);
        if inputs.len() == 1 {
            self.bell.ring();
        }
    }
}

/// Something to look at again.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Alarm {
    Pod(Key),
    Gang(Key),
    Info(Key),
    Trust(Key),
    AllTrust,
    Sweep,
}

pub(crate) struct Driver {
    inbox: Inbox,
    outbox: Outbox,
    mirror: Mirror,
    /// The nodes that the scheduler would not take as they are, and whether it has taken them closed.
    refused_nodes: FxHashMap<Key, bool>,
    /// Heddle's live pods.
    tracked: FxHashMap<Key, Tracked>,
    /// The scheduler's jobs.
    entries: FxHashMap<Key, Entry>,
    gangs: FxHashMap<Key, Gang>,
    infos: FxHashMap<Key, Info>,
    reports: Reports,
    alarms: BTreeSet<(Time, Alarm)>,
    /// That of the files, once there has been a first call.
    revision: Option<u64>,
    /// Keyed, since users choose what is hashed.
    hasher: RandomState,
}

impl Driver {
    pub(crate) fn new(inbox: Inbox, outbox: Outbox) -> Self {
        Self {
            inbox,
            outbox,
            mirror: Mirror::default(),
            refused_nodes: FxHashMap::default(),
            tracked: FxHashMap::default(),
            entries: FxHashMap::default(),
            gangs: FxHashMap::default(),
            infos: FxHashMap::default(),
            reports: Reports::default(),
            alarms: BTreeSet::new(),
            revision: None,
            hasher: RandomState::new(),
        }
    }

    fn lowering<'a>(&'a self, books: &'a Books<'_>) -> Lowering<'a> {
        Lowering { mirror: &self.mirror, config: books.config(), settings: settings(books) }
    }

    fn has_node(&self, name: &str) -> bool {
        self.mirror.nodes.contains_key(name) && self.refused_nodes.get(name) != Some(&false)
    }

    fn take_inputs(&mut self, books: &mut Books<'_>) {
        let inputs = std::mem::take(&mut *self.inbox.inputs.lock().expect("no holder panics"));
        for input in inputs {
            match input {
                Input::Put(key, object) => {
                    if let Object::Pod(pod) = &object {
                        self.note_success(pod);
                    }
                    self.mirror.put(&key, object);
                }
                Input::Remove(kind, key) => self.mirror.remove(kind, &key),
                Input::Replace(kind, all) => self.mirror.replace(kind, all),
                Input::Outcome(pod, outcome) => self.take_outcome(books, pod, outcome),
            }
        }
    }

    fn follow_files(&mut self, books: &Books<'_>) {
        let before = self.revision.replace(books.revision());
        if before.is_none() {
            self.alarms.extend([
                (books.amnesty(), Alarm::AllTrust),
                (books.now() + SWEEP_EVERY, Alarm::Sweep),
            ]);
        } else if before != self.revision {
            self.mirror.note_new_terms();
            self.refused_nodes.keys().for_each(|name| self.mirror.touch_node(name));
            self.alarms.insert((books.now(), Alarm::AllTrust));
        }
    }

    fn heed_alarms(&mut self, books: &Books<'_>) {
        while self.alarms.first().is_some_and(|(time, _)| *time <= books.now()) {
            match self.alarms.pop_first().expect("it has just been seen").1 {
                Alarm::Pod(key) => _ = self.mirror.stale.pods.insert(key),
                Alarm::Gang(job) => _ = self.mirror.stale.jobs.insert(job),
                Alarm::Info(job) => self.write_info(books, &job),
                Alarm::Trust(node) => self.show_trust(books, &node),
                Alarm::AllTrust => {
                    Vec::from_iter(self.mirror.nodes.keys().cloned())
                        .into_iter()
                        .for_each(|it| self.check_trust(books, it));
                }
                Alarm::Sweep => {
                    self.mirror.sweep();
                    self.alarms.insert((books.now() + SWEEP_EVERY, Alarm::Sweep));
                }
            }
        }
    }

    /// Returns whether it is on the books.
    fn enter_node(&mut self, books: &mut Books<'_>, name: &Key) -> bool {
        let Some(node) = self.mirror.nodes.get(name) else { return false };
        let spec = self.lowering(books).node(name, node);
        let Err(cause) = books.put_node(spec, names::is_vetted) else { return true };
        tracing::warn!(node = ?name, "a node takes no new pods: {cause}");
        // It must stay, or a kubelet could shield its pods from eviction by spoiling a label.
        let closed = self.lowering(books).closed_node(name, node);
        let is_entered = books.put_node(closed, names::is_vetted).is_ok();
        self.refused_nodes.insert(name.clone(), is_entered);
        is_entered
    }

    /// Returns those that must go, once their pods have.
    fn enter_nodes(&mut self, books: &mut Books<'_>) -> BTreeSet<Key> {
        let mut gone = BTreeSet::new();
        for name in std::mem::take(&mut self.mirror.stale.nodes) {
            self.refused_nodes.remove(&name);
            if self.enter_node(books, &name) {
                self.check_trust(books, name);
            } else {
                gone.insert(name);
            }
        }
        if !gone.is_empty() {
            let seated =
                self.tracked.iter().filter(|(_, it)| it.node().is_some_and(|it| gone.contains(it)));
            self.mirror.stale.pods.extend(seated.map(|(key, _)| key.clone()));
        }
        gone
    }
}

impl embed::Driver for Driver {
    fn enter(&mut self, books: &mut Books<'_>) {
        self.take_inputs(books);
        self.follow_files(books);
        self.heed_alarms(books);
        self.mirror.settle();
        let gone = self.enter_nodes(books);
        while !(self.mirror.stale.pods.is_empty() && self.mirror.stale.jobs.is_empty()) {
            let pods = std::mem::take(&mut self.mirror.stale.pods);
            // Those that leave go first, lest their nodes seem to hold too much.
            pods.iter().for_each(|key| self.forget_if_gone(books, key));
            pods.iter().for_each(|key| self.enter_pod(books, key));
            for job in std::mem::take(&mut self.mirror.stale.jobs) {
                self.enter_gang(books, &job);
                self.set_job_alias(books, &job);
                self.check_info(books, job);
            }
        }
        gone.iter().for_each(|name| books.remove_node(name));
    }

    fn carry_out(&mut self, books: &mut Books<'_>, News { tasks, trust }: News) {
        tasks.iter().for_each(|task| self.follow_task(books, task));
        trust.into_iter().for_each(|node| self.check_trust(books, node.into()));
        self.report_waiting(books);
    }

    fn next_wake(&self) -> Option<Time> {
        self.alarms.first().map(|(time, _)| *time).into_iter().chain(self.reports.next_time()).min()
    }
}
