//! `kubernetes`.

use std::collections::BTreeMap;
use std::time::Duration;

use heddle_core::{DEFAULT, Scheduler};
use heddle_units::parse_duration;
use heddle_wire::spec::{self, TaintEffect};
use indexmap::IndexSet;

use super::server::timeout;
use super::set;
use crate::value::{Result, Value};

/// Stands for every other namespace, or for every queue.
const ANY: &str = "*";

/// How pods map to queues, and what is written back to the cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KubernetesSettings {
    /// The queues of each namespace, its default first. `None` lets all use any.
    namespaces: Option<BTreeMap<String, Vec<String>>>,
    /// How long a gang may be bound only in part before it is rolled back.
    pub gang_timeout: Duration,
    /// The shortest time between two writes of one job's info.
    pub info_every: Duration,
    /// The effect of the taint on nodes of level 0. `None` is no taint.
    pub untrusted_taint: Option<&'static str>,
    /// The resources and device drivers whose sum is `gpu`.
    pub gpus: Vec<String>,
    /// When a victim that a budget protects, or that is slow to end, is deleted. `None` is never.
    pub force_after: Option<Duration>,
    /// How long room is held for a pod whose volumes or devices are not ready.
    pub volume_timeout: Duration,
    /// Whether a node on which room is held is tainted.
    pub hold_taint: bool,
    /// Whether Volcano's PodGroups are moved to `Inqueue`.
    pub admit_pod_groups: bool,
    /// For each partition, the namespace whose Policy governs it.
    pub owners: BTreeMap<String, String>,
    /// How the references of those namespaces' components may begin, after `oci://`.
    pub registries: Vec<String>,
}

impl Default for KubernetesSettings {
    fn default() -> Self {
        Self {
            namespaces: None,
            gang_timeout: Duration::from_secs(60),
            info_every: Duration::from_secs(2),
            untrusted_taint: None,
            gpus: vec!["nvidia.com/gpu".into(), "gpu.nvidia.com".into()],
            force_after: Some(Duration::from_secs(600)),
            volume_timeout: Duration::from_secs(600),
            hold_taint: true,
            admit_pod_groups: false,
            owners: BTreeMap::new(),
            registries: Vec::new(),
        }
    }
}

impl KubernetesSettings {
    /// Lets a namespace use one more queue. That is its default, unless it has been named before.
    pub fn allow(&mut self, namespace: &str, queue: &str) {
        let namespaces =
            self.namespaces.get_or_insert_with(|| [(ANY.into(), vec![ANY.into()])].into());
        let others = namespaces.get(ANY).cloned().unwrap_or_default();
        match namespaces.get_mut(namespace) {
            Some(queues) => queues.push(queue.into()),
            None => {
                drop(namespaces.insert(namespace.into(), [vec![queue.into()], others].concat()))
            }
        }
    }

    /// The queue of a pod in `namespace` that asks for `wanted`, or why it has none.
    pub fn queue<'a>(
        &'a self,
        namespace: &str,
        wanted: Option<&'a str>,
    ) -> std::result::Result<&'a str, String> {
        let Some(namespaces) = &self.namespaces else { return Ok(wanted.unwrap_or(DEFAULT)) };
        let queues =
            namespaces.get(namespace).or(namespaces.get(ANY)).map_or(&[][..], Vec::as_slice);
        let first = queues.first().ok_or_else(|| {
            format!("`kubernetes.namespaces` gives the namespace `{namespace}` no queue")
        })?;
        let queue = wanted.unwrap_or(if first == ANY { DEFAULT } else { first });
        let covers = |it: &String| {
            it == ANY
                || queue
                    .strip_prefix(it)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        queues.iter().any(covers).then_some(queue).ok_or_else(|| {
            format!(
                "the namespace `{namespace}` may not use the queue `{queue}`, only {}",
                queues.join(", ")
            )
        })
    }
}

pub(super) fn read(
    given: spec::Kubernetes,
    place: &Value,
    cluster: &Scheduler,
) -> Result<KubernetesSettings> {
    for (namespace, queues) in given.namespaces.iter().flatten() {
        for (queue, place) in place.at("namespaces").at(namespace).places_of(queues) {
            if queue != ANY {
                cluster.check_queue(queue).map_err(|error| place.error(error))?;
            }
        }
    }
    let mut settings = KubernetesSettings {
        namespaces: given.namespaces.map(BTreeMap::from_iter),
        untrusted_taint: given.untrusted_taint.map(|effect| match effect {
            TaintEffect::PreferNoSchedule => "PreferNoSchedule",
            TaintEffect::NoSchedule => "NoSchedule",
            TaintEffect::NoExecute => "NoExecute",
        }),
        ..KubernetesSettings::default()
    };
    set(&mut settings.gang_timeout, timeout(given.gang_timeout, place.at("gang-timeout"))?);
    set(&mut settings.info_every, timeout(given.info_every, place.at("info-every"))?);
    set(&mut settings.volume_timeout, timeout(given.volume_timeout, place.at("volume-timeout"))?);
    set(&mut settings.hold_taint, given.hold_taint);
    set(&mut settings.admit_pod_groups, given.admit_pod_groups);
    if let Some(text) = given.force_after {
        settings.force_after = force_after(&text.0, place.at("force-after"))?;
    }
    for (name, place) in place.at("gpu").places_of(given.gpu.iter().flatten()) {
        if !name.contains('.') {
            let cause = format!(
                "expected a resource such as nvidia.com/gpu or a driver such as gpu.nvidia.com, found `{name}`"
            );
            return Err(place.error(cause));
        }
    }
    set(&mut settings.gpus, given.gpu.map(|names| Vec::from_iter(IndexSet::<_>::from_iter(names))));
    for (partition, namespace) in given.owners.into_iter().flatten() {
        cluster
            .find_partition(&partition)
            .map_err(|error| place.at("owners").at_key(&partition).error(error))?;
        settings.owners.insert(partition, namespace);
    }
    let registries = given.registries.into_iter().flatten();
    settings.registries = registries.map(|it| it.trim_start_matches("oci://").to_owned()).collect();
    Ok(settings)
}

fn force_after(text: &str, place: &Value) -> Result<Option<Duration>> {
    if text == "never" {
        return Ok(None);
    }
    parse_duration(text)
        .map(Some)
        .map_err(|cause| place.error(format!("{cause}; it may also be `never`")))
}
