//! An application's groups of tasks. Asks that differ only in their ids share one, since some
//! frameworks give each container an id of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use heddle_core::{Places, TaskSpec, Time};
use rustc_hash::FxHashMap;

use crate::constraints::yarn_priority;
use crate::protocol::AskId;

struct Group {
    /// Without a name, a count or `avoid`.
    kind: Arc<TaskSpec>,
    /// How many of its waiting tasks are for each ask.
    waiting: BTreeMap<AskId, u32>,
    /// Their sum, and what the engine has been told.
    wanted: u32,
    requested: u32,
    running: u32,
    /// Whether the engine has its waiting tasks with an older blacklist.
    has_old_avoid: bool,
    /// Of the tasks that the engine has yet to hear of.
    since: Option<Time>,
}

#[derive(Default)]
pub(super) struct Groups {
    by_name: FxHashMap<Arc<str>, Group>,
    names: FxHashMap<Arc<TaskSpec>, Arc<str>>,
    /// Those of which the engine must be told.
    stale: BTreeSet<Arc<str>>,
    /// The application's blacklist.
    avoid: Places,
    last_suffix: u64,
    /// Over all groups.
    wanted: u32,
}

impl Groups {
    /// The name of the group for such tasks. It lasts only if some are then wanted or run.
    pub(super) fn name_for(&mut self, kind: TaskSpec) -> Arc<str> {
        if let Some(name) = self.names.get(&kind) {
            return name.clone();
        }
        // A name is a tag too. A placement spec cannot give a tag with a colon.
        let mut name = match kind.tags.first() {
            _ if kind.is_master => "yarn:master".to_owned(),
            Some(tag) => tag.clone(),
            None => format!("priority:{}", yarn_priority(&kind)),
        };
        while self.by_name.contains_key(name.as_str()) {
            self.last_suffix += 1;
            name = format!("{name}:{}", self.last_suffix);
        }
        let (name, kind) = (Arc::<str>::from(name), Arc::new(kind));
        self.names.insert(kind.clone(), name.clone());
        let waiting = BTreeMap::new();
        let group = Group {
            kind,
            waiting,
            wanted: 0,
            requested: 0,
            running: 0,
            has_old_avoid: false,
            since: None,
        };
        self.by_name.insert(name.clone(), group);
        name
    }

    /// A group as the engine is to have it.
    pub(super) fn spec(&self, name: &str) -> TaskSpec {
        let group = &self.by_name[name];
        let mut spec = TaskSpec::clone(&group.kind);
        spec.name = name.to_owned();
        spec.count = group.wanted;
        spec.avoid = self.avoid.clone();
        spec
    }

    pub(super) fn kind(&self, name: &str) -> &TaskSpec {
        &self.by_name[name].kind
    }

    /// Whether the engine has waiting tasks of it.
    pub(super) fn is_requested(&self, name: &str) -> bool {
        self.by_name[name].requested > 0
    }

    /// How many tasks wait in all.
    pub(super) fn wanted(&self) -> u32 {
        self.wanted
    }

    /// How many tasks of a group wait for one ask.
    pub(super) fn waiting(&self, name: &str, ask: AskId) -> u32 {
        let group = self.by_name.get(name);
        group.and_then(|group| group.waiting.get(&ask)).copied().unwrap_or(0)
    }

    /// The asks for which a group has waiting tasks.
    pub(super) fn asks_of(&self, name: &str) -> Vec<AskId> {
        self.by_name.get(name).into_iter().flat_map(|group| group.waiting.keys()).copied().collect()
    }

    pub(super) fn want(&mut self, name: &Arc<str>, ask: AskId, count: u32, since: Time) {
        let group = self.by_name.get_mut(name).expect("it has just been named");
        *group.waiting.entry(ask).or_default() += count;
        group.wanted += count;
        self.wanted += count;
        group.since = Some(group.since.map_or(since, |older| older.min(since)));
        self.stale.insert(name.clone());
    }

    pub(super) fn withdraw(&mut self, name: &Arc<str>, ask: AskId) {
        let Some(group) = self.by_name.get_mut(name) else { return };
        if let Some(count) = group.waiting.remove(&ask) {
            group.wanted -= count;
            self.wanted -= count;
            self.stale.insert(name.clone());
        }
    }

    pub(super) fn set_avoid(&mut self, avoid: Places) {
        if avoid == self.avoid {
            return;
        }
        self.avoid = avoid;
        for (name, group) in self.by_name.iter_mut().filter(|(_, group)| group.wanted > 0) {
            group.has_old_avoid = true;
            self.stale.insert(name.clone());
        }
    }

    pub(super) fn has_stale(&self) -> bool {
        !self.stale.is_empty()
    }

    /// The groups to request, each with when its new tasks began to wait. Those that shrink come first,
    /// so that the engine can use their places again. Answer each with [`Self::settle`] or [`Self::put_off`].
    pub(super) fn take_stale(&mut self) -> Vec<(Arc<str>, Option<Time>)> {
        let mut changed = Vec::new();
        for name in std::mem::take(&mut self.stale) {
            let group = &self.by_name[&name];
            if group.wanted == group.requested && !(group.has_old_avoid && group.wanted > 0) {
                self.settle(&name);
            } else {
                changed.push((group.wanted > group.requested, name, group.since));
            }
        }
        changed.sort_by_key(|(grows, ..)| *grows);
        changed.into_iter().map(|(_, name, since)| (name, since)).collect()
    }

    /// The engine has the group as it is wanted.
    pub(super) fn settle(&mut self, name: &str) {
        let group = self.by_name.get_mut(name).expect("it has been stale");
        group.requested = group.wanted;
        group.has_old_avoid = false;
        group.since = None;
        self.drop_if_empty(name);
    }

    pub(super) fn put_off(&mut self, name: Arc<str>) {
        self.stale.insert(name);
    }

    /// For a task that has been placed. Returns the oldest ask that it can be for.
    pub(super) fn start(&mut self, name: &str) -> AskId {
        let group = self.by_name.get_mut(name).expect("the engine has only the driver's groups");
        let mut first = group.waiting.first_entry().expect("each waiting task is for an ask");
        let ask = *first.key();
        *first.get_mut() -= 1;
        if *first.get() == 0 {
            first.remove();
        }
        self.wanted -= 1;
        group.wanted -= 1;
        group.requested -= 1;
        group.running += 1;
        ask
    }

    /// For a task that has been entered as running.
    pub(super) fn enter(&mut self, name: &str) {
        self.by_name.get_mut(name).expect("it has just been named").running += 1;
    }

    pub(super) fn end(&mut self, name: &str) {
        self.by_name.get_mut(name).expect("a group outlives its tasks").running -= 1;
        self.drop_if_empty(name);
    }

    pub(super) fn drop_if_empty(&mut self, name: &str) {
        let Some(group) = self.by_name.get(name) else { return };
        if group.wanted == 0 && group.requested == 0 && group.running == 0 {
            self.names.remove(&group.kind);
            self.by_name.remove(name);
            self.stale.remove(name);
        }
    }
}
