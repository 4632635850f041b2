//! The cluster's volumes, and which of them a claim that waits for its first consumer would get.

use std::collections::{BTreeMap, BTreeSet};

use heddle_units::Quantity;

use crate::index::{ByLabel, Index, out_and_in, store};
use crate::object::{
    Attachment, Claim, Key, Labels, StorageCapacity, StorageClass, Volume, VolumeWish, selects_node,
};

#[derive(Default)]
pub(crate) struct Storage {
    pub(crate) claims: BTreeMap<Key, Box<Claim>>,
    pub(crate) volumes: BTreeMap<Key, Box<Volume>>,
    pub(crate) classes: BTreeMap<Key, StorageClass>,
    /// Whether each CSI driver reports its capacity.
    pub(crate) drivers: BTreeMap<Key, bool>,
    pub(crate) capacities: BTreeMap<Key, StorageCapacity>,
    pub(crate) attach_limits: BTreeMap<Key, BTreeMap<String, u32>>,
    pub(crate) attachments: BTreeMap<Key, Attachment>,
    attachments_by_node: Index,
    claims_by_volume: Index,
    volumes_by_claim: Index,
    /// These two are by class.
    free_volumes: BTreeMap<String, ByLabel<(Quantity, Key)>>,
    capacities_by_class: BTreeMap<String, ByLabel<Key>>,
    /// What Heddle has chosen for each claim, until the cluster shows it.
    promises: BTreeMap<Key, Choice>,
    claims_by_promised_volume: BTreeMap<Key, Key>,
    pub(crate) changes: Changes,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Choice {
    Volume(Key),
    /// One is made for this node.
    Node(Key),
}

/// What has changed since the mirror last took this.
#[derive(Default)]
pub(crate) struct Changes {
    pub(crate) claims: BTreeSet<Key>,
    /// The nodes on which a claim may get something else: all, or those with some label.
    pub(crate) is_everywhere: bool,
    pub(crate) labels: ByLabel<()>,
    /// Whether [`Storage::goes_by_class_alone`] may have another answer.
    pub(crate) has_new_terms: bool,
    pub(crate) attachments_on: BTreeSet<Key>,
}

impl Storage {
    pub(crate) fn set_claim(&mut self, key: &Key, new: Option<Box<Claim>>) {
        let Some(old) = store(&mut self.claims, key, new) else { return };
        let new = self.claims.get(key);
        for (claim, is_present) in out_and_in(old.as_ref(), new) {
            if let Some(volume) = &claim.volume {
                self.claims_by_volume.set(volume.as_str().into(), key, is_present);
            }
        }
        let is_still_open = old.as_ref().zip(new).is_some_and(|(old, new)| {
            old.uid == new.uid && !new.names_volume && new.selected_node.is_none()
        });
        if !is_still_open {
            self.withdraw(key);
        }
        self.changes.claims.insert(key.clone());
    }

    pub(crate) fn set_volume(&mut self, name: &Key, new: Option<Box<Volume>>) {
        let Some(old) = store(&mut self.volumes, name, new) else { return };
        for (volume, is_present) in out_and_in(old.as_ref(), self.volumes.get(name)) {
            if let Some((claim, _)) = &volume.claim {
                self.volumes_by_claim.set(claim.clone(), name, is_present);
                self.changes.claims.insert(claim.clone());
            }
            if volume.is_free() {
                let free = self.free_volumes.entry(volume.class.clone()).or_default();
                let was_empty = free.is_empty();
                free.set(volume.anchor(), &(volume.size, name.clone()), is_present);
                self.changes.has_new_terms |= was_empty != free.is_empty();
                self.changes.labels.set(volume.anchor(), &(), true);
            }
        }
        self.free_volumes.retain(|_, free| !free.is_empty());
        self.changes.claims.extend(self.claims_by_volume.get(name).cloned());
        if !self.volumes.get(name).is_some_and(|volume| volume.is_free())
            && let Some(claim) = self.claims_by_promised_volume.get(name).cloned()
        {
            self.withdraw(&claim);
        }
    }

    pub(crate) fn set_class(&mut self, name: &Key, new: Option<StorageClass>) {
        if store(&mut self.classes, name, new).is_some() {
            (self.changes.is_everywhere, self.changes.has_new_terms) = (true, true);
        }
    }

    pub(crate) fn set_driver(&mut self, name: &Key, new: Option<bool>) {
        if store(&mut self.drivers, name, new).is_some() {
            (self.changes.is_everywhere, self.changes.has_new_terms) = (true, true);
        }
    }

    pub(crate) fn set_capacity(&mut self, key: &Key, new: Option<StorageCapacity>) {
        let Some(old) = store(&mut self.capacities, key, new) else { return };
        for (capacity, is_present) in out_and_in(old.as_ref(), self.capacities.get(key)) {
            let Some(nodes) = &capacity.nodes else { continue };
            let of_class = self.capacities_by_class.entry(capacity.class.clone()).or_default();
            of_class.set(nodes.anchor(), key, is_present);
            self.changes.labels.set(nodes.anchor(), &(), true);
        }
        self.capacities_by_class.retain(|_, of_class| !of_class.is_empty());
    }

    pub(crate) fn set_attachment(&mut self, name: &Key, new: Option<Attachment>) {
        let Some(old) = store(&mut self.attachments, name, new) else { return };
        for (attachment, is_present) in out_and_in(old.as_ref(), self.attachments.get(name)) {
            self.attachments_by_node.set(attachment.node.clone(), name, is_present);
            self.changes.attachments_on.insert(attachment.node.clone());
        }
    }

    pub(crate) fn attachments_on(&self, node: &str) -> impl Iterator<Item = &Attachment> {
        self.attachments_by_node.get(node).map(|name| &self.attachments[name])
    }

    /// The class of a claim for which the scheduler is to choose a volume.
    pub(crate) fn late_class(&self, claim: &Claim) -> Option<&StorageClass> {
        self.classes.get(&*claim.wish.class).filter(|class| class.is_late() && !claim.names_volume)
    }

    /// What the cluster shows to have been chosen for a claim that is not bound yet.
    pub(crate) fn shown_choice(&self, key: &str) -> Option<Choice> {
        let claim = self.claims.get(key)?;
        if let Some(node) = &claim.selected_node {
            return Some(Choice::Node(node.as_str().into()));
        }
        let is_meant = |name: &&Key| {
            let volume = &self.volumes[*name];
            volume.claim.as_ref().is_some_and(|(_, uid)| uid.is_empty() || *uid == claim.uid)
                && volume.can_hold(&claim.wish)
        };
        self.volumes_by_claim.get(key).find(is_meant).cloned().map(Choice::Volume)
    }

    pub(crate) fn promised(&self, claim: &str) -> Option<&Choice> {
        self.promises.get(claim)
    }

    /// Shown or promised.
    pub(crate) fn choice(&self, claim: &str) -> Option<Choice> {
        self.shown_choice(claim).or_else(|| self.promised(claim).cloned())
    }

    pub(crate) fn promise(&mut self, claim: &Key, choice: Choice) {
        if let Choice::Volume(name) = &choice {
            self.claims_by_promised_volume.insert(name.clone(), claim.clone());
            self.changes.labels.set(self.volumes[name].anchor(), &(), true);
        }
        self.promises.insert(claim.clone(), choice);
        self.changes.claims.insert(claim.clone());
    }

    pub(crate) fn withdraw(&mut self, claim: &Key) {
        let Some(choice) = self.promises.remove(claim) else { return };
        if let Choice::Volume(name) = choice {
            self.claims_by_promised_volume.remove(&name);
            if let Some(volume) = self.volumes.get(&name) {
                self.changes.labels.set(volume.anchor(), &(), true);
            }
        }
        self.changes.claims.insert(claim.clone());
    }

    /// Whether the class's topologies are all that decides where its claims can be met.
    pub(crate) fn goes_by_class_alone(&self, name: &str) -> bool {
        let is_untracked = |class: &StorageClass| class.makes_volumes() && !self.is_tracked(class);
        self.classes.get(name).is_some_and(is_untracked) && !self.free_volumes.contains_key(name)
    }

    fn is_tracked(&self, class: &StorageClass) -> bool {
        self.drivers.get(&*class.provisioner) == Some(&true)
    }

    /// A choice for each wish, if a node can meet them all. As under kube-scheduler, each takes the
    /// smallest free volume that suits it, and only then has one made. They must be sorted.
    pub(crate) fn choose(
        &self,
        wishes: &[VolumeWish],
        node: &Key,
        labels: &Labels,
    ) -> Option<Vec<Choice>> {
        let mut choices = Vec::new();
        for wish in wishes {
            let is_usable = |(_, name): &&(Quantity, Key)| {
                let volume = &self.volumes[name];
                volume.suits(wish)
                    && !self.claims_by_promised_volume.contains_key(name)
                    && !choices.contains(&Choice::Volume(name.clone()))
                    && volume.affinity.iter().all(|it| selects_node(it, node, labels))
            };
            let near =
                self.free_volumes.get(&wish.class).into_iter().flat_map(|it| it.near(labels));
            let smallest = near
                .filter_map(|free| free.range((wish.size, Key::from(""))..).find(is_usable))
                .min();
            match smallest {
                Some((_, name)) => choices.push(Choice::Volume(name.clone())),
                None if self.can_make(wish, node, labels) => {
                    choices.push(Choice::Node(node.clone()))
                }
                None => return None,
            }
        }
        Some(choices)
    }

    fn can_make(&self, wish: &VolumeWish, node: &str, labels: &Labels) -> bool {
        let Some(class) = self.classes.get(&*wish.class) else { return false };
        let has_room = |key: &Key| {
            let StorageCapacity { nodes, largest, .. } = &self.capacities[key];
            largest.is_some_and(|largest| largest >= wish.size)
                && nodes.as_ref().is_some_and(|nodes| nodes.matches(labels))
        };
        let capacities = self.capacities_by_class.get(&wish.class).into_iter();
        class.makes_volumes()
            && class.topologies().is_none_or(|it| selects_node(&it, node, labels))
            && (!self.is_tracked(class)
                || capacities.flat_map(|it| it.near(labels)).flatten().any(has_room))
    }
}
