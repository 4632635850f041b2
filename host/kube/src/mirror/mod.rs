//! The cluster as it was last seen, and what each change to it puts out of date.

mod groups;
mod vocabulary;

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

pub(crate) use self::groups::Group;
use self::groups::Groups;
pub(crate) use self::vocabulary::Vocabulary;
use crate::object::{Claim, Key, Kind, Labels, Node, Object, Pod, Volume};

#[derive(Default)]
pub(crate) struct Mirror {
    pub(crate) pods: BTreeMap<Key, Box<Pod>>,
    pub(crate) nodes: BTreeMap<Key, Node>,
    namespaces: BTreeMap<Key, Labels>,
    pub(crate) claims: BTreeMap<Key, Claim>,
    pub(crate) volumes: BTreeMap<Key, Volume>,
    pub(crate) attach_limits: BTreeMap<Key, BTreeMap<String, u32>>,
    /// Bound or nominated.
    by_node: Index,
    by_job: Index,
    groups: Groups,
    pub(crate) vocabulary: Vocabulary,
    pub(crate) stale: Stale,
}

/// What must be looked at again.
#[derive(Default)]
pub(crate) struct Stale {
    pub(crate) nodes: BTreeSet<Key>,
    /// In the order of their changes, which breaks ties between pods of one second.
    pub(crate) pods: IndexSet<Key>,
    pub(crate) jobs: BTreeSet<Key>,
    /// Whether all the waiting pods are.
    has_new_terms: bool,
    volumes: BTreeSet<Key>,
    /// By namespace.
    claims: BTreeMap<String, BTreeSet<String>>,
    new_groups: Vec<Group>,
}

impl Stale {
    fn add_claim(&mut self, key: &str) {
        let (namespace, name) = key.split_once('/').unwrap_or_default();
        self.claims.entry(namespace.into()).or_default().insert(name.into());
    }
}

#[derive(Default)]
struct Index(FxHashMap<Key, BTreeSet<Key>>);

impl Index {
    fn get(&self, key: &str) -> impl Iterator<Item = &Key> {
        self.0.get(key).into_iter().flatten()
    }

    fn set(&mut self, key: Option<Key>, pod: &Key, is_present: bool) {
        let Some(key) = key else { return };
        let pods = self.0.entry(key.clone()).or_default();
        if is_present {
            pods.insert(pod.clone())
        } else {
            pods.remove(pod)
        };
        if pods.is_empty() {
            self.0.remove(&key);
        }
    }
}

/// Returns whether anything has changed.
fn store<T: PartialEq>(all: &mut BTreeMap<Key, T>, key: &Key, new: Option<T>) -> bool {
    let has_changed = all.get(key) != new.as_ref();
    match new {
        Some(new) => all.insert(key.clone(), new),
        None => all.remove(key),
    };
    has_changed
}

impl Mirror {
    pub(crate) fn put(&mut self, key: &Key, object: Object) {
        match object {
            Object::Pod(it) => self.set_pod(&it.key.clone(), Some(it)),
            Object::Node(it) => self.set_node(key, Some(it)),
            Object::Namespace(it) => self.set_namespace(key, Some(it)),
            Object::Claim(it) => self.set_claim(key, Some(it)),
            Object::Volume(it) => self.set_volume(key, Some(it)),
            Object::AttachLimits(it) => self.set_attach_limits(key, Some(it)),
        }
    }

    pub(crate) fn remove(&mut self, kind: Kind, key: &Key) {
        match kind {
            Kind::Pod => self.set_pod(key, None),
            Kind::Node => self.set_node(key, None),
            Kind::Namespace => self.set_namespace(key, None),
            Kind::Claim => self.set_claim(key, None),
            Kind::Volume => self.set_volume(key, None),
            Kind::AttachLimits => self.set_attach_limits(key, None),
        }
    }

    /// Takes a list for all that there is of its kind.
    pub(crate) fn replace(&mut self, kind: Kind, all: Vec<(Key, Object)>) {
        let mut gone = BTreeSet::from_iter(match kind {
            Kind::Pod => Vec::from_iter(self.pods.keys().cloned()),
            Kind::Node => self.nodes.keys().cloned().collect(),
            Kind::Namespace => self.namespaces.keys().cloned().collect(),
            Kind::Claim => self.claims.keys().cloned().collect(),
            Kind::Volume => self.volumes.keys().cloned().collect(),
            Kind::AttachLimits => self.attach_limits.keys().cloned().collect(),
        });
        for (key, object) in all {
            gone.remove(&key);
            self.put(&key, object);
        }
        gone.iter().for_each(|key| self.remove(kind, key));
    }

    /// Turns the changes that reach far into the pods that they reach, once for a whole batch.
    pub(crate) fn settle(&mut self) {
        let mut pods = Vec::new();
        if std::mem::take(&mut self.stale.has_new_terms) {
            pods.extend(
                self.pods.values().filter(|it| it.wishes().is_some()).map(|it| it.key.clone()),
            );
        }
        let volumes = std::mem::take(&mut self.stale.volumes);
        if !volumes.is_empty() {
            let claims = self
                .claims
                .iter()
                .filter(|(_, it)| it.volume.as_deref().is_some_and(|it| volumes.contains(it)));
            claims.for_each(|(key, _)| self.stale.add_claim(key));
        }
        let (groups, claims) =
            (std::mem::take(&mut self.stale.new_groups), std::mem::take(&mut self.stale.claims));
        for (namespace, names) in &claims {
            let users = self
                .pods_in(Some(namespace))
                .filter(|it| it.claims.iter().any(|(it, _)| names.contains(it)));
            pods.extend(users.map(|it| it.key.clone()));
        }
        // At a start all are stale, and there may be many groups.
        let are_all_stale =
            !groups.is_empty() && self.pods.keys().all(|it| self.stale.pods.contains(it));
        for group in groups.iter().filter(|_| !are_all_stale) {
            let members =
                self.pods_in(group.only_namespace()).filter(|it| self.could_be_in(it, group));
            pods.extend(members.map(|it| it.key.clone()));
        }
        self.stale.pods.extend(pods);
    }

    /// Has every waiting pod looked at again.
    pub(crate) fn note_new_terms(&mut self) {
        self.stale.has_new_terms = true;
    }

    /// Forgets the groups and the taints that nothing has any more.
    pub(crate) fn sweep(&mut self) {
        self.groups = Groups::default();
        self.pods.values().for_each(|pod| _ = self.groups.learn(pod));
        self.vocabulary.forget_taints();
        self.nodes.values().for_each(|node| _ = self.vocabulary.learn(node));
    }

    pub(crate) fn pods_of_job(&self, job: &str) -> impl Iterator<Item = &Pod> {
        self.by_job.get(job).map(|key| &*self.pods[key])
    }

    fn pods_in(&self, namespace: Option<&str>) -> impl Iterator<Item = &Pod> {
        let prefix = namespace.map(|it| format!("{it}/")).unwrap_or_default();
        let from = self.pods.range(Key::from(prefix.as_str())..);
        from.take_while(move |(key, _)| key.starts_with(&prefix)).map(|(_, pod)| &**pod)
    }

    fn set_pod(&mut self, key: &Key, new: Option<Box<Pod>>) {
        if self.pods.get(key) == new.as_ref() {
            return;
        }
        let old = self.pods.remove(key);
        for (pod, is_present) in
            old.iter().map(|it| (it, false)).chain(new.iter().map(|it| (it, true)))
        {
            let node = pod.node.as_deref().or(pod.nominated.as_deref());
            self.by_node.set(node.map(Key::from), key, is_present);
            self.by_job.set(pod.job(), key, is_present);
            self.stale.jobs.extend(pod.job());
        }
        if let Some(pod) = new {
            self.stale.new_groups.extend(self.groups.learn(&pod));
            self.pods.insert(key.clone(), pod);
        }
        self.stale.pods.insert(key.clone());
    }

    fn set_node(&mut self, name: &Key, new: Option<Node>) {
        self.stale.has_new_terms |= new.as_ref().is_some_and(|it| self.vocabulary.learn(it));
        if store(&mut self.nodes, name, new) {
            self.touch_node(name);
        }
    }

    pub(crate) fn touch_node(&mut self, name: &Key) {
        self.stale.nodes.insert(name.clone());
        self.stale.pods.extend(self.by_node.get(name).cloned());
    }

    fn set_namespace(&mut self, name: &Key, new: Option<Labels>) {
        if store(&mut self.namespaces, name, new) {
            let pods = Vec::from_iter(self.pods_in(Some(name)).map(|it| it.key.clone()));
            self.stale.pods.extend(pods);
        }
    }

    fn set_claim(&mut self, key: &Key, new: Option<Claim>) {
        if store(&mut self.claims, key, new) {
            self.stale.add_claim(key);
        }
    }

    fn set_volume(&mut self, name: &Key, new: Option<Volume>) {
        if store(&mut self.volumes, name, new) {
            self.stale.volumes.insert(name.clone());
        }
    }

    fn set_attach_limits(&mut self, node: &Key, new: Option<BTreeMap<String, u32>>) {
        if new.as_ref().is_some_and(|it| self.vocabulary.learn_drivers(it.keys())) {
            self.stale.nodes.extend(self.nodes.keys().cloned());
            self.stale.volumes.extend(self.volumes.keys().cloned());
        }
        if store(&mut self.attach_limits, node, new) {
            self.touch_node(node);
        }
    }
}
