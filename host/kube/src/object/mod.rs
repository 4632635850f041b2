//! What a scheduler needs of each kind of object. The rest is dropped as it arrives.

mod marks;
mod node;
mod pod;
mod requests;
mod selector;
mod volume;

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_core::Time;
use k8s_openapi::api::core::v1 as api;
use k8s_openapi::api::storage::v1::CSINode;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time as Timestamp};

pub(crate) use self::marks::{Placement, eviction_marks};
pub(crate) use self::node::{Node, Shown, Taint};
pub(crate) use self::pod::{NodeWishes, Own, Phase, Pod, Wishes};
pub(crate) use self::requests::Amounts;
pub(crate) use self::selector::Filter;
pub(crate) use self::volume::{Claim, Volume};

/// `NAMESPACE/NAME`, or for what has no namespace, the name.
pub(crate) type Key = Arc<str>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Pod,
    Node,
    Namespace,
    Claim,
    Volume,
    AttachLimits,
}

pub(crate) enum Object {
    Pod(Box<Pod>),
    Node(Node),
    Namespace(Labels),
    Claim(Claim),
    Volume(Volume),
    /// The most volumes that each CSI driver attaches to the node of this name.
    AttachLimits(BTreeMap<String, u32>),
}

/// A kind of object that is watched.
pub(crate) trait Watched: kube::Resource<DynamicType = ()> + Sized {
    const KIND: Kind;

    /// `scheduler` is the name of the one whose pods are Heddle's. An empty one takes every pod.
    fn read(self, scheduler: &str) -> Object;

    fn key(&self) -> Key {
        key(self.meta())
    }
}

fn key(meta: &ObjectMeta) -> Key {
    let name = meta.name.as_deref().unwrap_or_default();
    meta.namespace.as_ref().map_or_else(|| name.into(), |it| format!("{it}/{name}").into())
}

macro_rules! watched {
    ($($source:ty => $kind:ident, $read:expr;)*) => {$(
        impl Watched for $source {
            const KIND: Kind = Kind::$kind;

            fn read(self, scheduler: &str) -> Object {
                let read: fn(Self, &str) -> _ = $read;
                Object::$kind(read(self, scheduler))
            }
        }
    )*};
}

watched! {
    api::Pod => Pod, |it, scheduler| Box::new(Pod::new(it, scheduler));
    api::Node => Node, |it, _| Node::new(it);
    api::Namespace => Namespace, |it, _| Labels::new(it.metadata.labels);
    api::PersistentVolumeClaim => Claim, |it, _| Claim::new(it);
    api::PersistentVolume => Volume, |it, _| Volume::new(it);
    CSINode => AttachLimits, |it, _| volume::attach_limits(it);
}

/// Sorted by key. A map would take several times the room.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Labels(Box<[(String, String)]>);

impl Labels {
    fn new(labels: Option<BTreeMap<String, String>>) -> Self {
        Self(labels.into_iter().flatten().collect())
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        let at = self.0.binary_search_by(|(own, _)| own.as_str().cmp(key)).ok()?;
        Some(&self.0[at].1)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }
}

fn time(Timestamp(time): &Timestamp) -> Time {
    Time::from_millis(time.as_millisecond().try_into().unwrap_or(0))
}
