//! `kubernetes`.

use std::collections::BTreeMap;
use std::time::Duration;

use heddle_core::{DEFAULT, Scheduler};
use heddle_wire::spec::{self, TaintEffect};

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
}

impl Default for KubernetesSettings {
    fn default() -> Self {
        Self {
            namespaces: None,
            gang_timeout: Duration::from_secs(60),
            info_every: Duration::from_secs(2),
            untrusted_taint: None,
        }
    }
}

impl KubernetesSettings {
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
    Ok(settings)
}
