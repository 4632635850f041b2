//! Each thing that Heddle writes to the cluster, and what can come of it.

use heddle_core::EvictionReason;
use heddle_server::embed::Eviction;
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use crate::object::{Key, Shown};

/// A pod, and no later one of the same name.
#[derive(Clone, Hash)]
pub(crate) struct Target {
    pub(crate) key: Key,
    pub(crate) uid: String,
}

pub(crate) struct Event {
    pub(super) kind: &'static str,
    pub(super) reason: &'static str,
    pub(super) action: &'static str,
    pub(super) note: String,
    pub(super) time: Timestamp,
}

pub(crate) enum Write {
    Bind {
        pod: Target,
        node: String,
        marks: Value,
    },
    /// Takes the place of a binding that has not been sent.
    Withdraw(Target, EvictionReason),
    Condition {
        pod: Target,
        message: String,
        nominated: Option<String>,
        is_first: bool,
    },
    /// Gives a notice, carries it out, or with `None`, withdraws it.
    Evict {
        pod: Target,
        eviction: Option<Eviction>,
    },
    Event(Target, Event),
    Trust {
        node: Key,
        shown: Shown,
    },
    /// `app.json`, and the pods that own it. `None` removes it.
    Info {
        job: Key,
        content: Option<(String, Vec<Target>)>,
    },
    Record {
        name: String,
        json: Option<String>,
    },
}

pub(crate) enum Outcome {
    /// To this node.
    Bound(String),
    /// By someone else, or by a request that has been answered already.
    FoundBound,
    BindingRefused(String),
    Evicted(EvictionReason),
    EvictionRefused(String),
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

impl Write {
    /// A binding shares its pod's with the condition, which must not land after it.
    pub(super) fn slot(&self) -> String {
        match self {
            Self::Bind { pod, .. }
            | Self::Withdraw(pod, _)
            | Self::Condition { pod, .. }
            | Self::Evict { pod, .. } => pod.uid.clone(),
            Self::Event(pod, event) => format!("{} {}", pod.uid, event.reason),
            Self::Trust { node, .. } => format!("node {node}"),
            Self::Info { job, .. } => format!("info {job}"),
            Self::Record { name, .. } => format!("record {name}"),
        }
    }

    pub(super) fn lane(&self) -> usize {
        match self {
            Self::Bind { .. } | Self::Withdraw(..) | Self::Evict { .. } | Self::Record { .. } => 0,
            _ => 1,
        }
    }
}
