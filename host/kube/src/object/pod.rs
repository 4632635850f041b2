//! Pods: what any of them means for its neighbours, and what Heddle's own ask for.

use std::collections::{BTreeMap, BTreeSet};

use heddle_core::Time;
use k8s_openapi::api::core::v1::{
    NodeSelector, PodAffinityTerm, PreferredSchedulingTerm, Toleration, TopologySpreadConstraint,
    WeightedPodAffinityTerm,
};

use super::meta::{Meta, Owner, Sent};
use super::pod_group::GangMarks;
use super::pod_spec::{PodSpec, PodStatus};
use super::{Amounts, Filter, Key, Labels, Placement, requests};
use crate::names;

#[derive(PartialEq)]
pub(crate) struct Pod {
    pub(crate) key: Key,
    pub(crate) uid: String,
    /// Its controller.
    pub(crate) owner: Option<Box<Owner>>,
    pub(crate) labels: Labels,
    pub(crate) created: Time,
    pub(crate) phase: Phase,
    pub(crate) is_terminating: bool,
    pub(crate) node: Option<String>,
    /// Where a scheduler is making room for it.
    pub(crate) nominated: Option<String>,
    pub(crate) requests: Amounts,
    pub(crate) ports: Vec<HostPort>,
    pub(crate) volume_claims: Vec<ClaimName>,
    pub(crate) device_claims: Vec<ClaimName>,
    /// Its required anti-affinity, by topology key. That binds later pods too.
    pub(crate) shuns: Vec<(String, Filter)>,
    pub(crate) own: Option<Box<Own>>,
}

/// A claim as a pod names it.
#[derive(PartialEq, Eq)]
pub(crate) struct ClaimName {
    pub(crate) key: Key,
    /// Whether it is made from a template, and so must belong to this pod.
    pub(crate) is_generated: bool,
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
    /// The annotations and labels of [`names::TERMS`] that it has.
    terms: Labels,
    pub(crate) gang_marks: Option<Box<GangMarks>>,
    /// What [`names::stray_key`] says of it.
    pub(crate) stray_key: Option<Box<str>>,
    /// Its `terminationGracePeriodSeconds`.
    pub(crate) time_to_end: u32,
    /// Whether its containers have started, and whether they are ready.
    pub(crate) has_started: bool,
    pub(crate) is_ready: bool,
    /// Set once it has succeeded or failed, if its kubelet has said when.
    pub(crate) ended: Option<Time>,
    /// Kept if it names the labels of trust, which binds a pod while it runs too.
    pub(crate) trust_selector: Option<Box<NodeWishes>>,
    pub(crate) address: Option<String>,
    /// The reason and the message of its condition `PodScheduled=False`.
    pub(crate) complaint: Option<Box<(String, String)>>,
    /// It has one of these two, by whether it is bound.
    pub(crate) placement: Option<Box<Placement>>,
    pub(crate) wishes: Option<Box<Wishes>>,
}

#[derive(PartialEq)]
pub(crate) struct Wishes {
    pub(crate) gates: Vec<String>,
    pub(crate) unsupported: Option<String>,
    /// One of its `resourceClaims` that has yet to be made from its template.
    pub(crate) awaited_claim: Option<String>,
    pub(crate) features: Vec<&'static str>,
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
    pub(super) fn new(sent: Sent<PodSpec, PodStatus>, scheduler: &str) -> Self {
        let Sent { metadata: mut meta, spec, status } = sent;
        let key = meta.key(true);
        let (namespace, _) = super::split(&key);
        let anti = spec.affinity.as_ref().and_then(|it| it.pod_anti_affinity.as_ref());
        let shunned =
            anti.and_then(|it| it.required_during_scheduling_ignored_during_execution.as_ref());
        let is_own = scheduler.is_empty() || spec.scheduler_name.as_deref() == Some(scheduler);
        let own = is_own.then(|| Own::new(&meta, &spec, &status));
        let (device_claims, awaited_claim) = device_claims(namespace, &spec, &status);
        let mut pod = Self {
            owner: meta.controller().cloned().map(Box::new),
            created: meta.created(),
            is_terminating: meta.is_terminating(),
            uid: std::mem::take(&mut meta.uid),
            labels: Labels::new(meta.labels),
            phase: match status.phase.as_deref() {
                Some("Succeeded") => Phase::Succeeded,
                Some("Failed") => Phase::Failed,
                _ => Phase::Live,
            },
            node: spec.node_name.clone().filter(|it| !it.is_empty()),
            nominated: status.nominated_node_name.clone().filter(|it| !it.is_empty()),
            requests: requests::of_pod(&spec, &status),
            ports: host_ports(&spec),
            volume_claims: volume_claims(&key, &spec),
            device_claims,
            shuns: terms(shunned, namespace),
            own: None,
            key: key.clone(),
        };
        if let Some(mut own) = own {
            if pod.node.is_none() {
                own.wishes = Some(Box::new(Wishes { awaited_claim, ..Wishes::new(spec, &pod) }));
            }
            pod.own = Some(own.into());
        }
        pod
    }

    pub(crate) fn namespace(&self) -> &str {
        super::split(&self.key).0
    }

    pub(crate) fn name(&self) -> &str {
        super::split(&self.key).1
    }

    pub(crate) fn wishes(&self) -> Option<&Wishes> {
        self.own.as_ref()?.wishes.as_deref()
    }

    /// `NAMESPACE/JOB`, for a pod of Heddle's. Without the label, a PodGroup is a job too.
    pub(crate) fn job(&self) -> Option<Key> {
        self.own.as_ref()?;
        let job = self.job_label().or_else(|| Some(&self.gang_marks()?.groups.first()?.1))?;
        Some(format!("{}/{job}", self.namespace()).into())
    }

    pub(crate) fn job_label(&self) -> Option<&str> {
        self.labels.get(names::JOB).filter(|it| !it.is_empty())
    }

    pub(crate) fn gang_marks(&self) -> Option<&GangMarks> {
        self.own.as_ref()?.gang_marks.as_deref()
    }

    /// One of [`names::TERMS`], for a pod of Heddle's.
    pub(crate) fn term(&self, key: &str) -> Option<&str> {
        self.own.as_ref()?.terms.get(key)
    }

    /// What a gang's least numbers go by.
    pub(crate) fn role(&self) -> &str {
        self.gang_marks().and_then(|marks| marks.role.as_deref()).unwrap_or(self.task())
    }

    pub(crate) fn task(&self) -> &str {
        self.labels.get(names::TASK).filter(|it| !it.is_empty()).unwrap_or(names::MAIN)
    }

    /// Whether it takes room, or may yet.
    pub(crate) fn is_live(&self) -> bool {
        self.phase == Phase::Live && (self.node.is_some() || !self.is_terminating)
    }
}

impl Own {
    /// Without its wishes.
    fn new(meta: &Meta, spec: &PodSpec, status: &PodStatus) -> Self {
        let scheduled = status.condition("PodScheduled");
        let bound_at = scheduled.and_then(|it| it.last_transition_time.as_ref()?.time());
        let node = spec.node_name.clone().filter(|it| !it.is_empty());
        let complaint = scheduled.filter(|it| it.status.as_deref() == Some("False"));
        let terms = names::TERMS.into_iter().filter_map(|key| {
            Some((key.to_owned(), meta.annotations.get(key).or(meta.labels.get(key))?.clone()))
        });
        let time_to_end = spec.termination_grace_period_seconds.unwrap_or(30);
        // Only a waiting pod is warned. A bound one has the keys that Heddle itself writes.
        let stray_key = match node {
            Some(_) => None,
            None => names::stray_key(&meta.labels, &meta.annotations),
        };
        Self {
            priority: spec.priority.unwrap_or(0),
            preempts: spec.preemption_policy.as_deref() != Some("Never"),
            terms: Labels::new(terms.collect()),
            gang_marks: GangMarks::read(meta),
            stray_key: stray_key.map(Box::from),
            time_to_end: time_to_end.clamp(0, u32::MAX.into()) as u32,
            has_started: status.phase.as_deref().is_some_and(|phase| phase != "Pending"),
            is_ready: status.condition("Ready").and_then(|it| it.status.as_deref()) == Some("True"),
            ended: status.ended(),
            complaint: complaint
                .and_then(|it| it.reason.clone().zip(it.message.clone()))
                .map(Box::new),
            trust_selector: Some(NodeWishes::new(spec))
                .filter(NodeWishes::reads_trust)
                .map(Box::new),
            address: status.pod_ip.clone(),
            placement: node
                .map(|node| Placement::read(node, bound_at.unwrap_or(meta.created()), meta).into()),
            wishes: None,
        }
    }
}

impl Wishes {
    fn new(spec: PodSpec, pod: &Pod) -> Self {
        let (unsupported, node, namespace) =
            (unsupported(&spec), NodeWishes::new(&spec), pod.namespace());
        let features = spec.needed_features();
        let affinity = *spec.affinity.unwrap_or_default();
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
            awaited_claim: None,
            features,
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
    let sidecars = spec.init_containers.iter().filter(|it| it.is_sidecar());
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

fn volume_claims(pod: &str, spec: &PodSpec) -> Vec<ClaimName> {
    let mut claims = Vec::new();
    for volume in spec.volumes.iter().flatten() {
        if let Some(source) = &volume.persistent_volume_claim {
            let key = format!("{}/{}", super::split(pod).0, source.claim_name).into();
            claims.push(ClaimName { key, is_generated: false });
        } else if volume.ephemeral.is_some() {
            let key = format!("{pod}-{}", volume.name).into();
            claims.push(ClaimName { key, is_generated: true });
        }
    }
    distinct(claims)
}

/// Also returns the entry of one that has no name yet.
fn device_claims(
    namespace: &str,
    spec: &PodSpec,
    status: &PodStatus,
) -> (Vec<ClaimName>, Option<String>) {
    let (mut claims, mut awaited) = (Vec::new(), None);
    for entry in spec.resource_claims.iter().flatten() {
        let made = status.resource_claim_statuses.iter().flatten().find(|it| it.name == entry.name);
        let (name, is_generated) = match (&entry.resource_claim_name, made) {
            (Some(name), _) => (Some(name), false),
            // A status without a name says that no claim is needed.
            (None, Some(made)) => (made.resource_claim_name.as_ref(), true),
            (None, None) => {
                awaited = Some(entry.name.clone());
                continue;
            }
        };
        let key = name.map(|name| format!("{namespace}/{name}").into());
        claims.extend(key.map(|key| ClaimName { key, is_generated }));
    }
    (distinct(claims), awaited)
}

fn distinct(mut claims: Vec<ClaimName>) -> Vec<ClaimName> {
    let mut seen = BTreeSet::new();
    claims.retain(|claim| seen.insert(claim.key.clone()));
    claims.shrink_to_fit();
    claims
}

/// A hard need that Heddle cannot check.
fn unsupported(spec: &PodSpec) -> Option<String> {
    if spec.scheduling_group.is_some() {
        return Some(format!(
            "Heddle does not read `schedulingGroup`; ask for the gang with {} or a PodGroup",
            names::GANG_SIZE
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
