//! The kinds of object that Heddle watches.

use std::collections::BTreeMap;

use serde_json::{Result, from_str};

use super::meta::{Nothing, Sent};
use super::{
    Attachment, Claim, Custom, DeviceClaim, DeviceClass, Key, Labels, Node, Pod, PodGroup, Slice,
    StorageCapacity, StorageClass, Volume, volume,
};

pub(crate) enum Object {
    Pod(Box<Pod>),
    Node(Node),
    Namespace(Labels),
    Claim(Box<Claim>),
    Volume(Box<Volume>),
    /// The most volumes that each CSI driver attaches to the node of this name.
    AttachLimits(BTreeMap<String, u32>),
    Attachment(Attachment),
    StorageClass(StorageClass),
    /// Whether the CSI driver of this name says how much room it has.
    CsiDriver(bool),
    StorageCapacity(StorageCapacity),
    DeviceClass(DeviceClass),
    Slice(Slice),
    DeviceClaim(Box<DeviceClaim>),
    PodGroup(PodGroup),
    Custom(Custom),
}

macro_rules! kinds {
    ($($kind:ident = $version:literal, $name:literal, $plural:literal, $scope:ident;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) enum Kind { $($kind,)* }

        impl Kind {
            pub(crate) const ALL: &[Self] = &[$(Self::$kind),*];

            pub(crate) fn api_version(self) -> &'static str {
                match self { $(Self::$kind => $version,)* }
            }

            /// As in an object's `kind`.
            pub(crate) fn name(self) -> &'static str {
                match self { $(Self::$kind => $name,)* }
            }

            pub(crate) fn plural(self) -> &'static str {
                match self { $(Self::$kind => $plural,)* }
            }

            fn is_namespaced(self) -> bool {
                match self { $(Self::$kind => $scope,)* }
            }
        }
    };
}

const NAMESPACED: bool = true;
const GLOBAL: bool = false;

kinds! {
    Node = "v1", "Node", "nodes", GLOBAL;
    Pod = "v1", "Pod", "pods", NAMESPACED;
    Namespace = "v1", "Namespace", "namespaces", GLOBAL;
    Claim = "v1", "PersistentVolumeClaim", "persistentvolumeclaims", NAMESPACED;
    Volume = "v1", "PersistentVolume", "persistentvolumes", GLOBAL;
    AttachLimits = "storage.k8s.io/v1", "CSINode", "csinodes", GLOBAL;
    Attachment = "storage.k8s.io/v1", "VolumeAttachment", "volumeattachments", GLOBAL;
    StorageClass = "storage.k8s.io/v1", "StorageClass", "storageclasses", GLOBAL;
    CsiDriver = "storage.k8s.io/v1", "CSIDriver", "csidrivers", GLOBAL;
    StorageCapacity = "storage.k8s.io/v1", "CSIStorageCapacity", "csistoragecapacities", NAMESPACED;
    DeviceClass = "resource.k8s.io/v1", "DeviceClass", "deviceclasses", GLOBAL;
    Slice = "resource.k8s.io/v1", "ResourceSlice", "resourceslices", GLOBAL;
    DeviceClaim = "resource.k8s.io/v1", "ResourceClaim", "resourceclaims", NAMESPACED;
    PluginsGroup = "scheduling.x-k8s.io/v1alpha1", "PodGroup", "podgroups", NAMESPACED;
    VolcanoGroup = "scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups", NAMESPACED;
    Queue = "scheduling.heddle/v1alpha1", "Queue", "queues", GLOBAL;
    Policy = "scheduling.heddle/v1alpha1", "Policy", "policies", NAMESPACED;
}

impl Kind {
    /// Whether Heddle cannot start without it. A cluster may lack the others, or keep them from Heddle.
    pub(crate) fn is_needed(self) -> bool {
        self <= Self::AttachLimits
    }

    /// As `kubectl` takes it, such as `podgroups.scheduling.volcano.sh`.
    pub(crate) fn resource(self) -> String {
        match self.api_version().split_once('/') {
            Some((group, _)) => format!("{}.{group}", self.plural()),
            None => self.plural().into(),
        }
    }

    /// The URL path of the objects in a namespace, or with an empty one, of all.
    pub(crate) fn path(self, namespace: &str) -> String {
        collection(self.api_version(), namespace, self.plural())
    }

    /// `scheduler` is the name of the one whose pods are Heddle's. An empty one takes every pod.
    pub(crate) fn read(self, json: &str, scheduler: &str) -> Result<(Key, Object)> {
        macro_rules! read {
            ($make:expr) => {{
                let sent = from_str(json)?;
                (Named::key(&sent, self), $make(sent))
            }};
        }
        Ok(match self {
            Self::Pod => read!(|it| Object::Pod(Pod::new(it, scheduler).into())),
            Self::Node => read!(|it| Object::Node(Node::new(it))),
            Self::Namespace => {
                read!(|it: Sent<Nothing>| Object::Namespace(Labels::new(it.metadata.labels)))
            }
            Self::Claim => read!(|it| Object::Claim(Claim::new(it).into())),
            Self::Volume => read!(|it| Object::Volume(Volume::new(it).into())),
            Self::AttachLimits => read!(|it| Object::AttachLimits(volume::attach_limits(it))),
            Self::Attachment => read!(|it| Object::Attachment(Attachment::new(it))),
            Self::CsiDriver => read!(|it| Object::CsiDriver(volume::reports_capacity(it))),
            Self::StorageClass => (self.key_of(json)?, Object::StorageClass(from_str(json)?)),
            Self::StorageCapacity => {
                (self.key_of(json)?, Object::StorageCapacity(StorageCapacity::new(from_str(json)?)))
            }
            Self::DeviceClass => read!(|it| Object::DeviceClass(DeviceClass::new(it))),
            Self::Slice => read!(|it| Object::Slice(Slice::new(it))),
            Self::DeviceClaim => read!(|it| Object::DeviceClaim(DeviceClaim::new(it).into())),
            Self::PluginsGroup | Self::VolcanoGroup => {
                read!(|it| Object::PodGroup(PodGroup::new(it)))
            }
            Self::Queue | Self::Policy => read!(|it| Object::Custom(Custom::new(it))),
        })
    }

    /// It reads nothing but the metadata.
    pub(crate) fn key_of(self, json: &str) -> Result<Key> {
        Ok(from_str::<Sent<Nothing>>(json)?.key(self))
    }
}

trait Named {
    fn key(&self, kind: Kind) -> Key;
}

impl<Spec, Status> Named for Sent<Spec, Status> {
    fn key(&self, kind: Kind) -> Key {
        self.metadata.key(kind.is_namespaced())
    }
}

/// The URL path of some objects. `namespace` may be empty.
pub(crate) fn collection(api_version: &str, namespace: &str, plural: &str) -> String {
    let root = if api_version.contains('/') { "apis" } else { "api" };
    match namespace {
        "" => format!("/{root}/{api_version}/{plural}"),
        _ => format!("/{root}/{api_version}/namespaces/{namespace}/{plural}"),
    }
}
