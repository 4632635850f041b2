//! The cluster as it was last seen, and what each change to it puts out of date.

mod claims;
mod groups;
mod needs;
mod vocabulary;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::take;

use indexmap::IndexSet;

pub(crate) use self::groups::Group;
use self::groups::Groups;
use self::needs::Needs;
pub(crate) use self::needs::{MAX_NEEDS_OF_NAMESPACE, Need, Survey};
pub(crate) use self::vocabulary::Vocabulary;
use crate::devices::Devices;
use crate::index::{Index, out_and_in, store};
use crate::names;
use crate::object::{Key, Kind, Labels, Node, Object, Pod, PodGroup};
use crate::storage::Storage;

#[derive(Default)]
pub(crate) struct Mirror {
    pub(crate) pods: BTreeMap<Key, Box<Pod>>,
    pub(crate) nodes: BTreeMap<Key, Node>,
    namespaces: BTreeMap<Key, Labels>,
    pub(crate) storage: Storage,
    pub(crate) devices: Devices,
    pub(crate) pod_groups: BTreeMap<Kind, BTreeMap<Key, PodGroup>>,
    /// The kinds that cannot be listed, and why.
    pub(crate) unlisted: BTreeMap<Kind, String>,
    /// The nodes of the pods with claims that Heddle has placed, until they are bound.
    seats: HashMap<Key, Key>,
    /// Bound or nominated.
    by_node: Index,
    by_seat: Index,
    by_job: Index,
    by_pod_group: Index,
    by_volume_claim: Index,
    by_device_claim: Index,
    groups: Groups,
    needs: Needs,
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
    /// The nodes that offer something else, or have other volumes left over.
    pub(crate) stand_ins: BTreeSet<Key>,
    pub(crate) volcano_groups: BTreeSet<Key>,
    /// Whether all the waiting pods are.
    has_new_terms: bool,
    new_groups: Vec<Group>,
}

impl Mirror {
    /// With `None` the object is gone.
    pub(crate) fn set(&mut self, kind: Kind, key: &Key, object: Option<Object>) {
        macro_rules! new {
            ($variant:ident) => {
                object.map(|object| match object {
                    Object::$variant(it) => it,
                    _ => unreachable!("an object is read as its kind"),
                })
            };
        }
        match kind {
            Kind::Pod => self.set_pod(key, new!(Pod)),
            Kind::Node => self.set_node(key, new!(Node)),
            Kind::Namespace => self.set_namespace(key, new!(Namespace)),
            Kind::Claim => self.storage.set_claim(key, new!(Claim)),
            Kind::Volume => self.storage.set_volume(key, new!(Volume)),
            Kind::AttachLimits => self.set_attach_limits(key, new!(AttachLimits)),
            Kind::Attachment => self.storage.set_attachment(key, new!(Attachment)),
            Kind::StorageClass => self.storage.set_class(key, new!(StorageClass)),
            Kind::CsiDriver => self.storage.set_driver(key, new!(CsiDriver)),
            Kind::StorageCapacity => self.storage.set_capacity(key, new!(StorageCapacity)),
            Kind::DeviceClass => {
                self.stale.has_new_terms |=
                    store(&mut self.devices.classes, key, new!(DeviceClass)).is_some();
            }
            Kind::Slice => self.devices.set_slice(key, new!(Slice)),
            Kind::DeviceClaim => self.devices.set_claim(key, new!(DeviceClaim)),
            Kind::PluginsGroup | Kind::VolcanoGroup => {
                self.set_pod_group(kind, key, new!(PodGroup))
            }
            // They are part of the config.
            Kind::Queue | Kind::Policy => {}
        }
    }

    fn keys(&self, kind: Kind) -> BTreeSet<Key> {
        fn of<T>(all: &BTreeMap<Key, T>) -> BTreeSet<Key> {
            all.keys().cloned().collect()
        }
        match kind {
            Kind::Pod => of(&self.pods),
            Kind::Node => of(&self.nodes),
            Kind::Namespace => of(&self.namespaces),
            Kind::Claim => of(&self.storage.claims),
            Kind::Volume => of(&self.storage.volumes),
            Kind::AttachLimits => of(&self.storage.attach_limits),
            Kind::Attachment => of(&self.storage.attachments),
            Kind::StorageClass => of(&self.storage.classes),
            Kind::CsiDriver => of(&self.storage.drivers),
            Kind::StorageCapacity => of(&self.storage.capacities),
            Kind::DeviceClass => of(&self.devices.classes),
            Kind::Slice => of(&self.devices.slices),
            Kind::DeviceClaim => of(&self.devices.claims),
            _ => self.pod_groups.get(&kind).map(of).unwrap_or_default(),
        }
    }

    /// Takes a list for all that there is of its kind.
    pub(crate) fn replace(&mut self, kind: Kind, all: Vec<(Key, Object)>) {
        let mut gone = self.keys(kind);
        for (key, object) in all {
            gone.remove(&key);
            self.set(kind, &key, Some(object));
        }
        gone.iter().for_each(|key| self.set(kind, key, None));
        self.stale.has_new_terms |= self.unlisted.remove(&kind).is_some();
    }

    pub(crate) fn set_unlisted(&mut self, kind: Kind, cause: String) {
        self.replace(kind, Vec::new());
        self.unlisted.insert(kind, cause);
        self.stale.has_new_terms = true;
    }

    /// Turns the changes that reach far into the pods and nodes that they reach, once for a whole batch.
    pub(crate) fn settle(&mut self) {
        self.settle_devices();
        self.settle_storage();
        let mut pods = Vec::new();
        if take(&mut self.stale.has_new_terms) {
            pods.extend(
                self.pods.values().filter(|it| it.wishes().is_some()).map(|it| it.key.clone()),
            );
        }
        let groups = take(&mut self.stale.new_groups);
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

    fn settle_storage(&mut self) {
        let changes = take(&mut self.storage.changes);
        self.stale.has_new_terms |= changes.has_new_terms;
        self.stale.stand_ins.extend(changes.attachments_on);
        for claim in &changes.claims {
            self.stale.pods.extend(self.by_volume_claim.get(claim).cloned());
        }
        if self.has_needs() {
            let mut nodes = self.stale.nodes.clone();
            if changes.is_everywhere || !changes.labels.is_empty() {
                let near = self.nodes.iter().filter(|(_, node)| {
                    changes.is_everywhere
                        || changes.labels.near(&node.labels).any(|it| !it.is_empty())
                });
                nodes.extend(near.map(|(name, _)| name.clone()));
            }
            self.assess_again(false, &nodes);
        }
    }

    fn settle_devices(&mut self) {
        let mut changes = take(&mut self.devices.changes);
        for node in &changes.refitted_nodes {
            for driver in self.devices.counts_on(node).into_keys() {
                self.stale.has_new_terms |=
                    self.vocabulary.learn_resource(&names::device_resource(driver));
            }
            self.touch_node(node);
        }
        for claim in &changes.claims {
            self.stale.pods.extend(self.by_device_claim.get(claim).cloned());
        }
        if changes.is_everywhere {
            changes.nodes.extend(self.nodes.keys().cloned());
        }
        // These may be waiting for another claim to give a device up.
        for node in &changes.nodes {
            self.stale.pods.extend(self.by_seat.get(node).cloned());
        }
        if self.has_needs() {
            changes.nodes.extend(self.stale.nodes.iter().cloned());
            self.assess_again(true, &changes.nodes);
        }
    }

    /// Has every waiting pod looked at again.
    pub(crate) fn note_new_terms(&mut self) {
        self.stale.has_new_terms = true;
    }

    /// Has the scheduler count a resource that it has left out so far, if there is room for one more.
    pub(crate) fn ask_for_resource(&mut self, name: &str) {
        if self.vocabulary.count_resource(name) {
            self.touch_all_nodes();
            self.note_new_terms();
        }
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

    /// Those that are bound to it.
    pub(crate) fn pods_on(&self, node: &str) -> impl Iterator<Item = &Pod> {
        self.by_node.get(node).map(|key| &*self.pods[key]).filter(|pod| pod.node.is_some())
    }

    fn pods_in(&self, namespace: Option<&str>) -> impl Iterator<Item = &Pod> {
        let prefix = namespace.map(|it| format!("{it}/")).unwrap_or_default();
        let from = self.pods.range(Key::from(prefix.as_str())..);
        from.take_while(move |(key, _)| key.starts_with(&prefix)).map(|(_, pod)| &**pod)
    }

    fn set_pod(&mut self, key: &Key, new: Option<Box<Pod>>) {
        // The pod's own key, so that there is one copy of the text.
        let key = &new.as_ref().map_or(key, |pod| &pod.key).clone();
        let Some(old) = store(&mut self.pods, key, new) else { return };
        let new = self.pods.get(key);
        for (pod, is_present) in out_and_in(old.as_ref(), new) {
            if let Some(node) = pod.node.as_deref().or(pod.nominated.as_deref()) {
                self.by_node.set(node.into(), key, is_present);
                self.stale.stand_ins.extend((!pod.volume_claims.is_empty()).then(|| node.into()));
            }
            if let Some(job) = pod.job() {
                self.by_job.set(job.clone(), key, is_present);
                self.stale.jobs.insert(job);
            }
            for (_, name) in pod.gang_marks().iter().flat_map(|marks| &marks.groups) {
                self.by_pod_group.set(
                    format!("{}/{name}", pod.namespace()).into(),
                    key,
                    is_present,
                );
            }
            for name in &pod.volume_claims {
                self.by_volume_claim.set(name.key.clone(), key, is_present);
            }
            for name in &pod.device_claims {
                self.by_device_claim.set(name.key.clone(), key, is_present);
                self.devices.touch_claim(&name.key);
            }
        }
        if let Some(pod) = new {
            self.stale.new_groups.extend(self.groups.learn(pod));
        }
        let still_waits =
            old.zip(new).is_some_and(|(old, new)| old.uid == new.uid && new.node.is_none());
        if !still_waits {
            self.set_seat(key, None);
        }
        self.stale.pods.insert(key.clone());
    }

    fn set_node(&mut self, name: &Key, new: Option<Node>) {
        self.stale.has_new_terms |= new.as_ref().is_some_and(|it| self.vocabulary.learn(it));
        if store(&mut self.nodes, name, new).is_some() {
            self.touch_node(name);
        }
    }

    pub(crate) fn touch_node(&mut self, name: &Key) {
        self.stale.nodes.insert(name.clone());
        self.stale.stand_ins.insert(name.clone());
        self.stale.pods.extend(self.by_node.get(name).cloned());
    }

    pub(crate) fn touch_all_nodes(&mut self) {
        self.keys(Kind::Node).iter().for_each(|name| self.touch_node(name));
    }

    fn set_namespace(&mut self, name: &Key, new: Option<Labels>) {
        if store(&mut self.namespaces, name, new).is_some() {
            let pods = Vec::from_iter(self.pods_in(Some(name)).map(|it| it.key.clone()));
            self.stale.pods.extend(pods);
        }
    }

    fn set_pod_group(&mut self, kind: Kind, key: &Key, new: Option<PodGroup>) {
        if store(self.pod_groups.entry(kind).or_default(), key, new).is_some() {
            self.stale.pods.extend(self.by_pod_group.get(key).cloned());
            self.stale.volcano_groups.extend((kind == Kind::VolcanoGroup).then(|| key.clone()));
        }
    }

    fn set_attach_limits(&mut self, node: &Key, new: Option<BTreeMap<String, u32>>) {
        if new.as_ref().is_some_and(|it| self.vocabulary.learn_drivers(it.keys())) {
            self.touch_all_nodes();
            self.note_new_terms();
        }
        if store(&mut self.storage.attach_limits, node, new).is_some() {
            self.touch_node(node);
        }
    }
}
