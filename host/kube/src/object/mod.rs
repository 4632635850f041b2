//! What a scheduler needs of each kind of object. The rest is skipped as it arrives, so no field that
//! has no bearing on scheduling can make an object unreadable.

mod custom;
mod device;
mod kind;
mod marks;
mod meta;
mod node;
mod pod;
mod pod_group;
mod pod_spec;
mod requests;
mod selector;
mod volume;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use self::custom::Custom;
pub(crate) use self::device::{
    Allocation, Attribute, Device, DeviceClaim, DeviceClass, DeviceId, Reach, Slice,
};
pub(crate) use self::kind::{Kind, Object, collection};
pub(crate) use self::marks::{Placement, eviction_marks};
pub(crate) use self::node::{Node, Shown, Taint};
pub(crate) use self::pod::{ClaimName, NodeWishes, Own, Phase, Pod, Wishes};
pub(crate) use self::pod_group::PodGroup;
pub(crate) use self::requests::Amounts;
pub(crate) use self::selector::{Filter, Selector, selects_node};
pub(crate) use self::volume::{
    Attachment, Claim, SELECTED_NODE, StorageCapacity, StorageClass, Volume, VolumeWish,
};

/// `NAMESPACE/NAME`, or for what has no namespace, the name.
pub(crate) type Key = Arc<str>;

/// A key's namespace, which may be empty, and its name.
pub(crate) fn split(key: &str) -> (&str, &str) {
    key.split_once('/').unwrap_or(("", key))
}

/// Sorted by key. A map would take several times the room.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Labels(Box<[(String, String)]>);

impl Labels {
    pub(crate) fn new(labels: BTreeMap<String, String>) -> Self {
        Self(labels.into_iter().collect())
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        let at = self.0.binary_search_by(|(own, _)| own.as_str().cmp(key)).ok()?;
        Some(&self.0[at].1)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }
}
