//! Each thing that Heddle writes to the cluster, and what can come of it.

use heddle_core::{EvictionReason, Time};
use heddle_server::embed::{Eviction, Hindrance};
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use crate::object::{DeviceId, Key, Kind, Labels, Shown};

/// An object, and no later one of the same name.
#[derive(Clone, Hash)]
pub(crate) struct Target {
    pub(crate) key: Key,
    pub(crate) uid: String,
}

/// What an Event is about.
#[derive(Clone)]
pub(crate) struct Subject {
    pub(crate) api_version: &'static str,
    pub(crate) kind: &'static str,
    pub(crate) target: Target,
}

pub(crate) struct Event {
    pub(super) kind: &'static str,
    pub(crate) reason: &'static str,
    pub(super) action: &'static str,
    pub(crate) note: String,
    pub(super) time: Timestamp,
}

/// A victim in a gang, as a disruption budget sees it.
pub(crate) struct Member {
    pub(crate) pod: Target,
    pub(crate) labels: Labels,
    pub(crate) is_ready: bool,
}

pub(crate) enum Write {
    Bind {
        pod: Target,
        node: String,
        marks: Value,
    },
    /// Takes the place of a binding that has not been sent.
    Withdraw(Target, EvictionReason),
    Claim {
        pod: Target,
        write: ClaimWrite,
    },
    Condition {
        pod: Target,
        reason: &'static str,
        message: String,
        nominated: Option<String>,
        is_first: bool,
    },
    /// Gives a notice, carries it out, or with `None`, withdraws it.
    Evict {
        pod: Target,
        eviction: Option<Eviction>,
        blocked_since: Option<Time>,
    },
    /// Finds out whether all of these could be evicted, and evicts none.
    TryEvictions(Vec<Member>),
    /// Whatever its budget says, and with so long to end.
    Delete {
        pod: Target,
        eviction: Eviction,
        seconds: u32,
    },
    /// Tells a Job's author how to keep evictions from using up its retries, unless that is done.
    Advise {
        job: Subject,
        pod: Target,
    },
    Event(Subject, Event),
    Trust {
        node: Key,
        shown: Shown,
    },
    Hold {
        node: Key,
        is_held: bool,
    },
    /// `app.json`, and the pods that own it. `None` removes it.
    Info {
        job: Key,
        content: Option<(String, Vec<Target>)>,
    },
    /// A merge patch.
    Status {
        kind: Kind,
        target: Target,
        status: Value,
    },
    Record {
        name: String,
        json: Option<String>,
    },
}

pub(crate) enum ClaimWrite {
    BindVolume {
        claim: Target,
        volume: Target,
    },
    SelectNode {
        claim: Target,
        node: Key,
    },
    /// Reserves a claim for the pod. It must have `devices`, and gets `allocation` if it has none yet.
    Reserve {
        claim: Target,
        devices: Vec<DeviceId>,
        allocation: Option<Value>,
    },
    Release(Target),
}

pub(crate) enum Outcome {
    /// To this node.
    Bound(String),
    /// By someone else, or by a request that has been answered already.
    FoundBound,
    BindingRefused(String),
    ClaimRefused(Hindrance),
    /// So may the rest of its gang.
    MayBeEvicted,
    Evicted(EvictionReason),
    EvictionRefused(String),
    Deleted,
    DeletionRefused(String),
}

impl Subject {
    pub(crate) fn new(kind: Kind, target: Target) -> Self {
        Self { api_version: kind.api_version(), kind: kind.name(), target }
    }
}

impl From<Target> for Subject {
    fn from(pod: Target) -> Self {
        Self::new(Kind::Pod, pod)
    }
}

impl Event {
    pub(crate) fn normal(reason: &'static str, action: &'static str, mut note: String) -> Self {
        note.truncate(note.floor_char_boundary(1024));
        Self { kind: "Normal", reason, action, note, time: Timestamp::now() }
    }

    pub(crate) fn warning(reason: &'static str, action: &'static str, note: String) -> Self {
        Self { kind: "Warning", ..Self::normal(reason, action, note) }
    }
}

impl ClaimWrite {
    pub(super) fn claim(&self) -> &Target {
        match self {
            Self::BindVolume { claim, .. }
            | Self::SelectNode { claim, .. }
            | Self::Reserve { claim, .. }
            | Self::Release(claim) => claim,
        }
    }
}

impl Write {
    /// A binding shares its pod's with the condition, which must not land after it.
    pub(super) fn slot(&self) -> String {
        match self {
            Self::Bind { pod, .. }
            | Self::Withdraw(pod, _)
            | Self::Condition { pod, .. }
            | Self::Evict { pod, .. }
            | Self::Delete { pod, .. } => pod.uid.clone(),
            Self::Claim { pod, write } => format!("{} {}", pod.uid, write.claim().uid),
            Self::TryEvictions(members) => format!("gang {}", members[0].pod.uid),
            Self::Advise { job, .. } => format!("job {}", job.target.uid),
            Self::Event(subject, event) => format!("{} {}", subject.target.uid, event.reason),
            Self::Trust { node, .. } => format!("node {node}"),
            Self::Hold { node, .. } => format!("hold {node}"),
            Self::Info { job, .. } => format!("info {job}"),
            Self::Status { target, .. } => format!("status {}", target.uid),
            Self::Record { name, .. } => format!("record {name}"),
        }
    }

    pub(super) fn lane(&self) -> usize {
        match self {
            Self::Condition { .. }
            | Self::Advise { .. }
            | Self::Event(..)
            | Self::Trust { .. }
            | Self::Info { .. }
            | Self::Status { .. } => 1,
            _ => 0,
        }
    }
}
