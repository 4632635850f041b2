//! `kubernetes`.

use std::collections::BTreeMap;
use std::time::Duration;

use heddle_core::{DEFAULT, Scheduler};

use crate::value::{Result, Value};

const KEYS: &[&str] = &["namespaces", "gang-timeout", "info-every", "untrusted-taint"];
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

pub(super) fn read(value: &Value, cluster: &Scheduler) -> Result<KubernetesSettings> {
    let (fields, mut settings) = (value.fields(KEYS)?, KubernetesSettings::default());
    let queue = |value: &Value| match value.name()? {
        name if name == ANY => Ok(name),
        name => cluster.check_queue(&name).map(|()| name).map_err(|error| value.error(error)),
    };
    settings.namespaces = fields.read("namespaces", |all| {
        let queues = |list: &Value| list.items().iter().map(queue).collect::<Result<_>>();
        all.entries()?.map(|(name, list)| Ok((name.name()?, queues(list)?))).collect()
    })?;
    fields.set("gang-timeout", &mut settings.gang_timeout, super::server::timeout)?;
    fields.set("info-every", &mut settings.info_every, super::server::timeout)?;
    let effects = ["PreferNoSchedule", "NoSchedule", "NoExecute"].map(|it| (it, it));
    settings.untrusted_taint = fields.read("untrusted-taint", |it| it.choice(&effects))?;
    Ok(settings)
}
