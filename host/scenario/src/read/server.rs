//! `server`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use heddle_claims::{Bank, PcrId};
use heddle_units::Share;

use super::{Names, evidence, policies};
use crate::Diagnostic;
use crate::value::{Fields, Result, Value};

const KEYS: &[&str] = &[
    "node-timeout",
    "restart-window",
    "release-timeout",
    "node-partitions",
    "max-evictions",
    "max-pending",
    "max-connections",
    "max-call-time",
    "keep",
    "attestation",
];

/// The keys at the top of a file that mean nothing to a server.
const SIMULATED: [&str; 5] = ["jobs", "events", "start", "until", "expect"];

const DAY: Duration = Duration::from_secs(24 * 3600);

/// A shorter timeout would have nodes beat faster than a server can listen.
const MIN_TIMEOUT: Duration = Duration::from_millis(100);

/// How a live scheduler behaves.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServerSettings {
    /// How long a node that heartbeats may be silent.
    pub node_timeout: Duration,
    /// How long after a start no node is lost and no expiry evicts.
    pub restart_window: Duration,
    /// How long a victim keeps its room after its grace, unless it is released.
    pub release_timeout: Duration,
    /// The partitions that a node may choose for itself.
    pub node_partitions: Vec<String>,
    /// The share of running tasks that a change may evict without being forced.
    pub max_evictions: Share,
    /// The most tasks that wait.
    pub max_pending: u64,
    /// The most open connections.
    pub max_connections: u32,
    /// The wall-clock time after which a policy's call is ended as a fault.
    pub max_call_time: Duration,
    /// How long ended jobs are kept.
    pub keep_jobs: Duration,
    /// How long events are kept.
    pub keep_events: Duration,
    /// How long the audit log is kept.
    pub keep_audit: Duration,
    /// Which TPMs may enrol, and what they quote.
    pub attestation: AttestationSettings,
}

/// Which TPMs may enrol, and what they quote.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AttestationSettings {
    /// Files of the TPM makers' certificates.
    pub roots: Vec<PathBuf>,
    /// Files of certificates that lead to those.
    pub intermediates: Vec<PathBuf>,
    /// By node, the hex fingerprints of endorsement keys that need no certificate.
    pub keys: BTreeMap<String, String>,
    /// `None` is all of the SHA-256 bank.
    pub pcrs: Option<BTreeSet<PcrId>>,
    /// The longest pause between a node's quotes.
    pub every: Duration,
}

impl Default for ServerSettings {
    fn default() -> Self {
        let (roots, intermediates, keys, pcrs) = Default::default();
        Self {
            node_timeout: Duration::from_secs(60),
            restart_window: Duration::from_secs(120),
            release_timeout: Duration::from_secs(30),
            node_partitions: Vec::new(),
            max_evictions: "25%".parse().expect("it is a share"),
            max_pending: 1_000_000,
            max_connections: 16_384,
            max_call_time: Duration::from_secs(10),
            keep_jobs: DAY,
            keep_events: DAY,
            keep_audit: 400 * DAY,
            attestation: AttestationSettings {
                roots,
                intermediates,
                keys,
                pcrs,
                every: Duration::from_secs(60),
            },
        }
    }
}

pub(super) fn read(value: &Value, names: &Names) -> Result<ServerSettings> {
    let (fields, mut settings) = (value.fields(KEYS)?, ServerSettings::default());
    fields.set("node-timeout", &mut settings.node_timeout, timeout)?;
    fields.set("restart-window", &mut settings.restart_window, Value::duration)?;
    fields.set("release-timeout", &mut settings.release_timeout, Value::duration)?;
    fields.set("node-partitions", &mut settings.node_partitions, |it| names.partitions(it))?;
    fields.set("max-evictions", &mut settings.max_evictions, Value::parse)?;
    fields.set("max-pending", &mut settings.max_pending, |it| it.integer(1, 10_000_000))?;
    fields.set("max-connections", &mut settings.max_connections, |it| it.integer(1, 1_000_000))?;
    fields.set("max-call-time", &mut settings.max_call_time, timeout)?;
    if let Some(keep) = fields.read("keep", |it| it.fields(&["jobs", "events", "audit"]))? {
        keep.set("jobs", &mut settings.keep_jobs, Value::duration)?;
        keep.set("events", &mut settings.keep_events, Value::duration)?;
        keep.set("audit", &mut settings.keep_audit, Value::duration)?;
    }
    fields.read("attestation", |it| attestation(it, &mut settings.attestation))?;
    Ok(settings)
}

pub(super) fn timeout(value: &Value) -> Result<Duration> {
    let duration = Some(value.duration()?).filter(|it| *it >= MIN_TIMEOUT);
    duration.ok_or_else(|| value.error("this must be at least 100ms"))
}

fn attestation(value: &Value, settings: &mut AttestationSettings) -> Result<()> {
    let fields = value.fields(&["roots", "intermediates", "keys", "pcrs", "every"])?;
    let paths = |list: &Value| list.items().iter().map(Value::path).collect();
    fields.set("roots", &mut settings.roots, paths)?;
    fields.set("intermediates", &mut settings.intermediates, paths)?;
    for (node, key) in fields.entries("keys")? {
        settings.keys.insert(node.name()?, policies::digest(key)?.replace("sha256:", ""));
    }
    settings.pcrs = fields.read("pcrs", |list| match list.items() {
        [] => Err(list.error("a quote needs at least one PCR")),
        items => items.iter().map(|it| evidence::pcr(it, Bank::Sha256)).collect(),
    })?;
    fields.set("every", &mut settings.every, timeout)
}

/// Warns of what a server leaves out of a scenario.
pub(super) fn ignored(top: Fields<'_>) -> Vec<Diagnostic> {
    let evidence = top.items("nodes").iter().find_map(|node| {
        let node = node.unpacked();
        let (key, _) = node.entries().ok()?.find(|(key, _)| key.as_text() == Some("evidence"))?;
        Some(key.clone())
    });
    let present = SIMULATED.into_iter().filter_map(|key| Some((key, top.get(key)?)));
    let warn = |(key, place): (&str, &Value)| {
        let advice = if key == "jobs" { "; send them with `heddle job submit`" } else { "" };
        place.error(format!("a server ignores `{key}`{advice}"))
    };
    present.chain(evidence.as_ref().map(|key| ("evidence", key))).map(warn).collect()
}
