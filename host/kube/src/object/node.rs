//! Nodes and their taints.

use std::fmt;

use k8s_openapi::api::core::v1::{self as api, Toleration};

use super::{Amounts, Labels};
use crate::names::{TRUST_LEVEL, TRUST_STATE, UNTRUSTED};

#[derive(PartialEq, Eq)]
pub(crate) struct Node {
    /// Without the copies of its trust.
    pub(crate) labels: Labels,
    pub(crate) allocatable: Amounts,
    /// Sorted.
    pub(crate) taints: Vec<Taint>,
    pub(crate) is_cordoned: bool,
    pub(crate) shown: Shown,
}

/// The copy of its trust that a node shows to others.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Shown {
    pub(crate) state: Option<String>,
    pub(crate) level: Option<String>,
    /// The effect of the taint for untrusted nodes.
    pub(crate) taint: Option<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Taint {
    key: String,
    value: String,
    effect: String,
}

impl Node {
    pub(super) fn new(node: api::Node) -> Self {
        let (spec, mut labels) =
            (node.spec.unwrap_or_default(), node.metadata.labels.unwrap_or_default());
        let taints = spec.taints.into_iter().flatten();
        let mut taints = Vec::from_iter(taints.map(|it| Taint {
            key: it.key,
            value: it.value.unwrap_or_default(),
            effect: it.effect,
        }));
        taints.sort();
        let shown = Shown {
            state: labels.remove(TRUST_STATE),
            level: labels.remove(TRUST_LEVEL),
            taint: taints.iter().find(|it| it.key == UNTRUSTED).map(|it| it.effect.clone()),
        };
        Self {
            labels: Labels::new(Some(labels)),
            allocatable: Amounts::read(node.status.and_then(|it| it.allocatable).as_ref()),
            taints,
            is_cordoned: spec.unschedulable == Some(true),
            shown,
        }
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
