//! Volumes, claims on them, their classes, and how many a node can make or attach.

use std::collections::{BTreeMap, BTreeSet};

use heddle_units::Quantity;
use k8s_openapi::api::core::v1::{
    NodeSelector, NodeSelectorRequirement, NodeSelectorTerm, PersistentVolumeClaimSpec,
    PersistentVolumeSpec, TopologySelectorTerm,
};
use k8s_openapi::api::storage::v1::{CSIDriverSpec, CSINodeSpec, VolumeAttachmentSpec};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity as Text;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;

use super::meta::{Meta, Sent};
use super::{Key, Labels, Selector};

/// On a claim, it has the provisioner make a volume for that node. The provisioner removes it to give up.
pub(crate) const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

#[derive(PartialEq, Eq)]
pub(crate) struct Claim {
    pub(crate) uid: String,
    /// `None` until it is bound.
    pub(crate) volume: Option<String>,
    /// Whether its spec has a volume's name, which then is not for a scheduler to choose.
    pub(crate) names_volume: bool,
    pub(crate) selected_node: Option<String>,
    /// The uid of its controller.
    pub(crate) owner: Option<String>,
    pub(crate) is_terminating: bool,
    pub(crate) wish: VolumeWish,
}

/// What a claim asks of a volume. The smaller sorts first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct VolumeWish {
    pub(crate) size: Quantity,
    pub(crate) class: String,
    modes: BTreeSet<String>,
    is_block: bool,
    attributes_class: String,
    selector: Option<Selector>,
}

#[derive(PartialEq)]
pub(crate) struct Volume {
    pub(crate) uid: String,
    pub(crate) labels: Labels,
    pub(crate) affinity: Option<NodeSelector>,
    /// The CSI driver that attaches it.
    pub(crate) driver: Option<String>,
    /// The key and the uid of the claim that it is meant for. The uid may be empty.
    pub(crate) claim: Option<(Key, String)>,
    pub(crate) size: Quantity,
    pub(crate) class: String,
    modes: BTreeSet<String>,
    is_block: bool,
    attributes_class: String,
    is_available: bool,
    is_terminating: bool,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct StorageClass {
    #[serde(default)]
    pub(crate) provisioner: String,
    volume_binding_mode: Option<String>,
    allowed_topologies: Option<Vec<TopologySelectorTerm>>,
}

/// How large a volume of some class can be made for some nodes.
#[derive(PartialEq, Eq)]
pub(crate) struct StorageCapacity {
    pub(crate) class: String,
    /// `None` is no node.
    pub(crate) nodes: Option<Selector>,
    pub(crate) largest: Option<Quantity>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SentCapacity {
    #[serde(default)]
    storage_class_name: String,
    node_topology: Option<LabelSelector>,
    capacity: Option<Text>,
    maximum_volume_size: Option<Text>,
}

/// It may outlast its pod, and takes one of the node's slots until then.
#[derive(PartialEq, Eq)]
pub(crate) struct Attachment {
    pub(crate) node: Key,
    pub(crate) driver: String,
    pub(crate) volume: Option<String>,
}

#[derive(Default, Deserialize)]
pub(super) struct Status {
    phase: Option<String>,
}

/// One that Heddle cannot hold is larger than any other.
fn size(Text(text): &Text) -> Quantity {
    text.parse().unwrap_or(Quantity::from_unsigned_units(u64::MAX, 1))
}

fn class_name(meta: &Meta, in_spec: Option<String>) -> String {
    let older = meta.annotations.get("volume.beta.kubernetes.io/storage-class");
    older.cloned().or(in_spec).unwrap_or_default()
}

impl Claim {
    pub(super) fn new(sent: Sent<PersistentVolumeClaimSpec, Status>) -> Self {
        let Sent { metadata: meta, spec, status } = sent;
        let is_bound = meta.annotations.contains_key("pv.kubernetes.io/bind-completed")
            && status.phase.as_deref() != Some("Lost");
        let named = spec.volume_name.filter(|it| !it.is_empty());
        let requests = spec.resources.and_then(|it| it.requests).unwrap_or_default();
        Self {
            names_volume: named.is_some(),
            volume: named.filter(|_| is_bound),
            selected_node: meta.annotations.get(SELECTED_NODE).cloned(),
            owner: meta.controller().map(|it| it.uid.clone()),
            is_terminating: meta.is_terminating(),
            wish: VolumeWish {
                size: requests.get("storage").map_or(Quantity::ZERO, size),
                class: class_name(&meta, spec.storage_class_name),
                modes: spec.access_modes.into_iter().flatten().collect(),
                is_block: spec.volume_mode.as_deref() == Some("Block"),
                attributes_class: spec.volume_attributes_class_name.unwrap_or_default(),
                selector: spec.selector.as_ref().map(Selector::of),
            },
            uid: meta.uid,
        }
    }

    pub(crate) fn is_for_one_pod(&self) -> bool {
        self.wish.modes.contains("ReadWriteOncePod")
    }
}

impl Volume {
    pub(super) fn new(sent: Sent<PersistentVolumeSpec, Status>) -> Self {
        let Sent { metadata: meta, spec, status } = sent;
        // CSI drivers have taken over these older kinds.
        let migrated = [
            (spec.aws_elastic_block_store.is_some(), "ebs.csi.aws.com"),
            (spec.azure_disk.is_some(), "disk.csi.azure.com"),
            (spec.cinder.is_some(), "cinder.csi.openstack.org"),
            (spec.gce_persistent_disk.is_some(), "pd.csi.storage.gke.io"),
            (spec.portworx_volume.is_some(), "pxd.portworx.com"),
        ];
        let migrated =
            migrated.into_iter().find(|(is_it, _)| *is_it).map(|(_, driver)| driver.into());
        let claim = spec.claim_ref.map(|it| {
            let key =
                format!("{}/{}", it.namespace.unwrap_or_default(), it.name.unwrap_or_default());
            (key.into(), it.uid.unwrap_or_default())
        });
        Self {
            affinity: spec.node_affinity.and_then(|it| it.required),
            driver: spec.csi.map(|it| it.driver).or(migrated),
            claim,
            size: spec.capacity.unwrap_or_default().get("storage").map_or(Quantity::ZERO, size),
            class: class_name(&meta, spec.storage_class_name),
            modes: spec.access_modes.into_iter().flatten().collect(),
            is_block: spec.volume_mode.as_deref() == Some("Block"),
            attributes_class: spec.volume_attributes_class_name.unwrap_or_default(),
            is_available: status.phase.as_deref() == Some("Available"),
            is_terminating: meta.is_terminating(),
            uid: meta.uid,
            labels: Labels::new(meta.labels),
        }
    }

    /// Whether any claim may have it.
    pub(crate) fn is_free(&self) -> bool {
        self.claim.is_none() && self.is_available && !self.is_terminating
    }

    /// What even a volume that is meant for the claim must meet.
    pub(crate) fn can_hold(&self, wish: &VolumeWish) -> bool {
        self.size >= wish.size
            && (&self.class, self.is_block) == (&wish.class, wish.is_block)
            && self.attributes_class == wish.attributes_class
            && !self.is_terminating
    }

    pub(crate) fn suits(&self, wish: &VolumeWish) -> bool {
        self.can_hold(wish)
            && self.modes.is_superset(&wish.modes)
            && wish.selector.as_ref().is_none_or(|selector| selector.matches(&self.labels))
    }

    /// A label of which each of its nodes has one of these values.
    pub(crate) fn anchor(&self) -> Option<(&str, &[String])> {
        let [term] = &self.affinity.as_ref()?.node_selector_terms[..] else { return None };
        let listing = term.match_expressions.iter().flatten().find(|it| it.operator == "In")?;
        Some((&listing.key, listing.values.as_deref()?))
    }
}

impl StorageClass {
    /// Whether its claims wait for their first consumer.
    pub(crate) fn is_late(&self) -> bool {
        self.volume_binding_mode.as_deref() == Some("WaitForFirstConsumer")
    }

    pub(crate) fn makes_volumes(&self) -> bool {
        !matches!(&*self.provisioner, "" | "kubernetes.io/no-provisioner")
    }

    /// The nodes for which it can. `None` is all.
    pub(crate) fn topologies(&self) -> Option<NodeSelector> {
        let terms = self.allowed_topologies.iter().flatten().map(|term| {
            let tests = term.match_label_expressions.iter().flatten().map(|it| {
                let (key, values) = (it.key.clone(), Some(it.values.clone()));
                NodeSelectorRequirement { key, operator: "In".into(), values }
            });
            NodeSelectorTerm { match_expressions: Some(tests.collect()), match_fields: None }
        });
        Some(NodeSelector { node_selector_terms: terms.collect() })
            .filter(|it| !it.node_selector_terms.is_empty())
    }
}

impl StorageCapacity {
    pub(super) fn new(sent: SentCapacity) -> Self {
        Self {
            class: sent.storage_class_name,
            nodes: sent.node_topology.as_ref().map(Selector::of),
            largest: sent.maximum_volume_size.or(sent.capacity).as_ref().map(size),
        }
    }
}

impl Attachment {
    pub(super) fn new(Sent { spec, .. }: Sent<VolumeAttachmentSpec>) -> Self {
        let volume = spec.source.persistent_volume_name;
        Self { node: spec.node_name.into(), driver: spec.attacher, volume }
    }
}

pub(super) fn attach_limits(node: Sent<CSINodeSpec>) -> BTreeMap<String, u32> {
    let drivers = node.spec.drivers.into_iter();
    drivers.filter_map(|it| Some((it.name, it.allocatable?.count?.try_into().ok()?))).collect()
}

pub(super) fn reports_capacity(driver: Sent<CSIDriverSpec>) -> bool {
    driver.spec.storage_capacity == Some(true)
}
