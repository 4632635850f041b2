//! Pods: what any of them means for its neighbours, and what Heddle's own ask for.

use std::collections::BTreeMap;

use heddle_core::Time;
use k8s_openapi::api::core::v1::{
    self as api, NodeSelector, PodAffinityTerm, PodSpec, PreferredSchedulingTerm, Toleration,
    TopologySpreadConstraint, WeightedPodAffinityTerm,
};

use super::{Amounts, Filter, Key, Labels, Placement, requests, time};
use crate::names;

#[derive(PartialEq)]
pub(crate) struct Pod {
    pub(crate) key: Key,
    pub(crate) uid: String,
    /// The kind and the uid of its controller.
    pub(crate) owner: Option<(String, String)>,
    pub(crate) labels: Labels,
    pub(crate) created: Time,
    pub(crate) phase: Phase,
    pub(crate) is_terminating: bool,
    pub(crate) node: Option<String>,
    /// Where a scheduler is making room for it.
    pub(crate) nominated: Option<String>,
    pub(crate) requests: Amounts,
    pub(crate) ports: Vec<HostPort>,
    /// The names of its volume claims, and whether each must have been made for this pod.
    pub(crate) claims: Vec<(String, bool)>,
    /// Its required anti-affinity, by topology key. That binds later pods too.
    pub(crate) shuns: Vec<(String, Filter)>,
    pub(crate) own: Option<Box<Own>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Live,
    Succeeded,
    Failed,
}

#[derive(PartialEq, Eq)]
pub(crate) struct HostPort {
    /// Such as `80/TCP`.
    pub(crate) port: String,
    /// `None` is all of them.
    pub(crate) address: Option<String>,
}

/// What only a pod of Heddle's needs.
#[derive(PartialEq)]
pub(crate) struct Own {
    pub(crate) priority: i32,
    pub(crate) preempts: bool,
    pub(crate) require: Option<String>,
    /// Kept if it names the labels of trust, which binds a pod while it runs too.
    pub(crate) trust_selector: Option<Box<NodeWishes>>,
    pub(crate) address: Option<String>,
    /// The message of its condition `PodScheduled=False`.
    pub(crate) complaint: Option<String>,
    /// It has one of these two, by whether it is bound.
    pub(crate) placement: Option<Placement>,
    pub(crate) wishes: Option<Box<Wishes>>,
}

#[derive(PartialEq)]
pub(crate) struct Wishes {
    pub(crate) gates: Vec<String>,
    pub(crate) unsupported: Option<String>,
    pub(crate) node: NodeWishes,
    pub(crate) preferred: Vec<PreferredSchedulingTerm>,
    pub(crate) tolerations: Vec<Toleration>,
    /// Its required affinity, by topology key.
    pub(crate) seeks: Vec<(String, Filter)>,
    /// Its preferred affinity, and with a negative weight, anti-affinity.
    pub(crate) likes: Vec<(i32, String, Filter)>,
    pub(crate) spread: Vec<(TopologySpreadConstraint, Filter)>,
}

/// `nodeSelector`, and the required node affinity.
#[derive(PartialEq)]
pub(crate) struct NodeWishes {
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) required: Option<NodeSelector>,
}

impl NodeWishes {
    fn new(spec: &PodSpec) -> Self {
        let affinity = spec.affinity.as_ref().and_then(|it| it.node_affinity.as_ref());
        let required =
            affinity.and_then(|it| it.required_during_scheduling_ignored_during_execution.clone());
        Self { labels: spec.node_selector.clone().unwrap_or_default(), required }
    }

    fn reads_trust(&self) -> bool {
        let terms = self.required.iter().flat_map(|it| &it.node_selector_terms);
        let keys = terms.flat_map(|it| it.match_expressions.iter().flatten()).map(|it| &it.key);
        keys.chain(self.labels.keys())
            .any(|it| it == names::TRUST_STATE || it == names::TRUST_LEVEL)
    }
}

impl Pod {
    pub(super) fn new(mut pod: api::Pod, scheduler: &str) -> Self {
        pod.metadata.namespace.get_or_insert_with(|| "default".into());
        let key = super::key(&pod.metadata);
        let (meta, spec, status) =
            (pod.metadata, pod.spec.unwrap_or_default(), pod.status.unwrap_or_default());
        let (namespace, name) = key.split_once('/').expect("it has just been given a namespace");
        let controller =
            meta.owner_references.into_iter().flatten().find(|it| it.controller == Some(true));
        let anti = spec.affinity.as_ref().and_then(|it| it.pod_anti_affinity.as_ref());
        let shunned =
            anti.and_then(|it| it.required_during_scheduling_ignored_during_execution.as_ref());
        let mut pod = Self {
            uid: meta.uid.unwrap_or_default(),
            owner: controller.map(|it| (it.kind, it.uid)),
            labels: Labels::new(meta.labels),
            created: meta.creation_timestamp.as_ref().map(time).unwrap_or_default(),
            phase: match status.phase.as_deref() {
                Some("Succeeded") => Phase::Succeeded,
                Some("Failed") => Phase::Failed,
                _ => Phase::Live,
            },
            is_terminating: meta.deletion_timestamp.is_some(),
            node: spec.node_name.clone().filter(|it| !it.is_empty()),
            nominated: status.nominated_node_name.clone().filter(|it| !it.is_empty()),
            requests: requests::of_pod(&spec, &status),
            ports: host_ports(&spec),
            claims: claims(name, &spec),
            shuns: terms(shunned, namespace),
            own: None,
            key: key.clone(),
        };
        if scheduler.is_empty() || spec.scheduler_name.as_deref() == Some(scheduler) {
            let annotations = meta.annotations.unwrap_or_default();
            let condition =
                status.conditions.iter().flatten().find(|it| it.type_ == "PodScheduled");
            let bound_at =
                condition.and_then(|it| it.last_transition_time.as_ref()).map_or(pod.created, time);
            let placement =
                |node| Placement::read(node, bound_at, &annotations, pod.is_terminating);
            pod.own = Some(Box::new(Own {
                priority: spec.priority.unwrap_or(0),
                preempts: spec.preemption_policy.as_deref() != Some("Never"),
                require: annotations.get(names::REQUIRE).cloned(),
                complaint: condition
                    .filter(|it| it.status == "False")
                    .and_then(|it| it.message.clone()),
                trust_selector: Some(NodeWishes::new(&spec))
                    .filter(NodeWishes::reads_trust)
                    .map(Box::new),
                address: status.pod_ip,
                placement: pod.node.clone().map(placement),
                wishes: pod.node.is_none().then(|| Wishes::new(spec, &pod).into()),
            }));
        }
        pod
    }

    pub(crate) fn namespace(&self) -> &str {
        self.key.split_once('/').map_or("", |(namespace, _)| namespace)
    }

    pub(crate) fn name(&self) -> &str {
        &self.key[self.namespace().len() + 1..]
    }

    pub(crate) fn wishes(&self) -> Option<&Wishes> {
        self.own.as_ref()?.wishes.as_deref()
    }

    /// `NAMESPACE/JOB`, for a pod of Heddle's.
    pub(crate) fn job(&self) -> Option<Key> {
        let job = self.labels.get(names::JOB).filter(|it| self.own.is_some() && !it.is_empty())?;
        Some(format!("{}/{job}", self.namespace()).into())
    }

    pub(crate) fn task(&self) -> &str {
        self.labels.get(names::TASK).filter(|it| !it.is_empty()).unwrap_or(names::MAIN)
    }

    /// Whether it takes room, or may yet.
    pub(crate) fn is_live(&self) -> bool {
        self.phase == Phase::Live && (self.node.is_some() || !self.is_terminating)
    }
}

impl Wishes {
    fn new(spec: PodSpec, pod: &Pod) -> Self {
        let (unsupported, node, namespace) =
            (unsupported(&spec), NodeWishes::new(&spec), pod.namespace());
        let affinity = spec.affinity.unwrap_or_default();
        let (near, apart) = (
            affinity.pod_affinity.unwrap_or_default(),
            affinity.pod_anti_affinity.unwrap_or_default(),
        );
        let weighted = |terms: Option<Vec<WeightedPodAffinityTerm>>, sign: i32| {
            terms.into_iter().flatten().map(
                move |WeightedPodAffinityTerm { weight, pod_affinity_term: it }| {
                    (
                        weight.saturating_mul(sign),
                        it.topology_key.clone(),
                        Filter::of_term(&it, namespace),
                    )
                },
            )
        };
        let spread = spec.topology_spread_constraints.into_iter().flatten();
        Self {
            gates: spec.scheduling_gates.into_iter().flatten().map(|it| it.name).collect(),
            unsupported,
            node,
            preferred: affinity
                .node_affinity
                .and_then(|it| it.preferred_during_scheduling_ignored_during_execution)
                .unwrap_or_default(),
            tolerations: spec.tolerations.unwrap_or_default(),
            seeks: terms(
                near.required_during_scheduling_ignored_during_execution.as_ref(),
                namespace,
            ),
            likes: weighted(near.preferred_during_scheduling_ignored_during_execution, 1)
                .chain(weighted(apart.preferred_during_scheduling_ignored_during_execution, -1))
                .collect(),
            spread: spread
                .map(|it| (it.clone(), Filter::of_spread(&it, namespace, &pod.labels)))
                .collect(),
        }
    }
}

fn terms(terms: Option<&Vec<PodAffinityTerm>>, namespace: &str) -> Vec<(String, Filter)> {
    let terms = terms.into_iter().flatten();
    terms.map(|it| (it.topology_key.clone(), Filter::of_term(it, namespace))).collect()
}

fn host_ports(spec: &PodSpec) -> Vec<HostPort> {
    let sidecars = spec.init_containers.iter().flatten().filter(|it| requests::is_sidecar(it));
    let ports = sidecars.chain(&spec.containers).flat_map(|it| it.ports.iter().flatten());
    let on_host = ports.filter_map(|it| {
        let own = (spec.host_network == Some(true)).then_some(it.container_port);
        let number = it.host_port.filter(|it| *it > 0).or(own)?;
        Some(HostPort {
            port: format!("{number}/{}", it.protocol.as_deref().unwrap_or("TCP")),
            address: it.host_ip.clone().filter(|it| !matches!(it.as_str(), "" | "0.0.0.0")),
        })
    });
    on_host.collect()
}

fn claims(pod: &str, spec: &PodSpec) -> Vec<(String, bool)> {
    let claims = spec.volumes.iter().flatten().filter_map(|volume| {
        let named =
            volume.persistent_volume_claim.as_ref().map(|it| (it.claim_name.clone(), false));
        named.or(volume.ephemeral.as_ref().map(|_| (format!("{pod}-{}", volume.name), true)))
    });
    claims.collect()
}

/// A hard need that Heddle cannot check.
fn unsupported(spec: &PodSpec) -> Option<String> {
    if let Some(claim) = spec.resource_claims.iter().flatten().next() {
        return Some(format!(
            "Heddle does not allocate dynamic resources, which `{}` in `resourceClaims` needs",
            claim.name
        ));
    }
    // These have rules of their own on who may share a disk, or on how many a node can attach.
    let disk = spec.volumes.iter().flatten().find(|it| {
        it.aws_elastic_block_store.is_some()
            || it.azure_disk.is_some()
            || it.cinder.is_some()
            || it.gce_persistent_disk.is_some()
            || it.iscsi.is_some()
            || it.portworx_volume.is_some()
            || it.rbd.is_some()
            || it.vsphere_volume.is_some()
    });
    disk.map(|it| {
        format!("Heddle does not check inline disks such as the volume `{}`; use a claim", it.name)
    })
}
