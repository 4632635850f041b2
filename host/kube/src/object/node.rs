//! Nodes and their taints.

use std::fmt;

use k8s_openapi::api::core::v1::Toleration;
use serde::Deserialize;

use super::meta::{Sent, or_default};
use super::pod_spec::Quantities;
use super::{Amounts, Labels};
use crate::names::{HELD, TRUST_LEVEL, TRUST_STATE, UNTRUSTED};

#[derive(PartialEq, Eq)]
pub(crate) struct Node {
    /// Without the copies of its trust.
    pub(crate) labels: Labels,
    pub(crate) allocatable: Amounts,
    /// Sorted.
    pub(crate) taints: Vec<Taint>,
    pub(crate) is_cordoned: bool,
    /// Its `declaredFeatures`.
    pub(crate) features: Vec<String>,
    pub(crate) shown: Shown,
    /// Whether it has the taint that keeps other schedulers from held room. That is not among `taints`.
    pub(crate) is_held: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Spec {
    #[serde(deserialize_with = "or_default")]
    taints: Vec<Taint>,
    unschedulable: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Status {
    allocatable: Option<Quantities>,
    declared_features: Option<Vec<String>>,
}

/// The copy of its trust that a node shows to others.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Shown {
    pub(crate) state: Option<String>,
    pub(crate) level: Option<String>,
    /// The effect of the taint for untrusted nodes.
    pub(crate) taint: Option<String>,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default)]
pub(crate) struct Taint {
    key: String,
    value: String,
    effect: String,
}

impl Node {
    pub(super) fn new(Sent { metadata, spec, status }: Sent<Spec, Status>) -> Self {
        let (mut labels, mut taints) = (metadata.labels, spec.taints);
        let is_held = taints.extract_if(.., |taint| taint.key == HELD).count() > 0;
        taints.sort();
        let shown = Shown {
            state: labels.remove(TRUST_STATE),
            level: labels.remove(TRUST_LEVEL),
            taint: taints.iter().find(|it| it.key == UNTRUSTED).map(|it| it.effect.clone()),
        };
        Self {
            labels: Labels::new(labels),
            allocatable: Amounts::read(status.allocatable.as_ref()),
            features: status.declared_features.unwrap_or_default(),
            is_held,
            taints,
            is_cordoned: spec.unschedulable == Some(true),
            shown,
        }
    }

    /// Whether the control plane has lost touch with its kubelet.
    pub(crate) fn is_unreachable(&self) -> bool {
        let keys = ["node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready"];
        self.taints.iter().any(|taint| keys.contains(&&*taint.key))
    }

    /// Those that only discourage, or else those that forbid.
    pub(crate) fn taints(&self, are_soft: bool) -> Vec<Taint> {
        let own = self.taints.iter().filter(|it| (it.effect == "PreferNoSchedule") == are_soft);
        own.cloned().collect()
    }
}

impl Taint {
    /// What a pod must tolerate to go to a cordoned node.
    pub(crate) fn cordon() -> Self {
        let (key, effect) = ("node.kubernetes.io/unschedulable".into(), "NoSchedule".into());
        Self { key, value: String::new(), effect }
    }

    pub(crate) fn is_tolerated(&self, tolerations: &[Toleration]) -> bool {
        tolerations.iter().any(|Toleration { key, operator, value, effect, .. }| {
            let [key, operator, value, effect] =
                [key, operator, value, effect].map(|it| it.as_deref().unwrap_or_default());
            (effect.is_empty() || effect == self.effect)
                && (key.is_empty() || key == self.key)
                && (operator == "Exists"
                    || (matches!(operator, "" | "Equal") && value == self.value))
        })
    }

    /// The value of the attribute that stands for a node's taints.
    pub(crate) fn list(taints: &[Self]) -> String {
        crate::names::tag(Vec::from_iter(taints.iter().map(Self::to_string)).join(","))
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { key, value, effect } = self;
        write!(f, "{key}{}{value}:{effect}", if value.is_empty() { "" } else { "=" })
    }
}
