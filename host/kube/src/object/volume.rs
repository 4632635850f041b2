//! Volumes, claims on them, and how many a node can attach.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{NodeSelector, PersistentVolume, PersistentVolumeClaim};
use k8s_openapi::api::storage::v1::CSINode;

use super::Labels;

#[derive(PartialEq, Eq)]
pub(crate) struct Claim {
    /// `None` until it is bound.
    pub(crate) volume: Option<String>,
    /// The uid of its controller.
    pub(crate) owner: Option<String>,
    pub(crate) is_for_one_pod: bool,
    pub(crate) is_terminating: bool,
}

#[derive(PartialEq)]
pub(crate) struct Volume {
    pub(crate) labels: Labels,
    pub(crate) affinity: Option<NodeSelector>,
    /// The CSI driver that attaches it.
    pub(crate) driver: Option<String>,
}

impl Claim {
    pub(super) fn new(claim: PersistentVolumeClaim) -> Self {
        let (meta, spec) = (claim.metadata, claim.spec.unwrap_or_default());
        let is_bound =
            meta.annotations.is_some_and(|it| it.contains_key("pv.kubernetes.io/bind-completed"))
                && claim.status.is_none_or(|it| it.phase.as_deref() != Some("Lost"));
        let controller =
            meta.owner_references.into_iter().flatten().find(|it| it.controller == Some(true));
        Self {
            volume: spec.volume_name.filter(|it| is_bound && !it.is_empty()),
            owner: controller.map(|it| it.uid),
            is_for_one_pod: spec.access_modes.iter().flatten().any(|it| it == "ReadWriteOncePod"),
            is_terminating: meta.deletion_timestamp.is_some(),
        }
    }
}

impl Volume {
    pub(super) fn new(volume: PersistentVolume) -> Self {
        let spec = volume.spec.unwrap_or_default();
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
        Self {
            labels: Labels::new(volume.metadata.labels),
            affinity: spec.node_affinity.and_then(|it| it.required),
            driver: spec.csi.map(|it| it.driver).or(migrated),
        }
    }
}

pub(super) fn attach_limits(node: CSINode) -> BTreeMap<String, u32> {
    let drivers = node.spec.drivers.into_iter();
    drivers.filter_map(|it| Some((it.name, it.allocatable?.count?.try_into().ok()?))).collect()
}
