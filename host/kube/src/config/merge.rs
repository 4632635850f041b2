//! Adds Queue and Policy resources to what the files say.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use heddle_core::DEFAULT;
use heddle_core::policy::Kind as PolicyKind;
use heddle_scenario::{Diagnostic, LiveTexts, Location, Module, Policy, Scenario};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::object::{Key, split};

/// As for a policy that is loaded through the API.
const MAX_CONFIG: usize = 256 << 10;

/// A part of the config that is taken or refused by itself. A parent queue sorts before its children.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Part {
    Queue(Key),
    /// The policy that the files give this partition.
    InFiles(String),
    Policy(Key),
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Queue(name) => write!(f, "Queue {name}"),
            Self::InFiles(partition) => write!(f, "the files' policy of {partition}"),
            Self::Policy(key) => write!(f, "Policy {key}"),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PolicySpec {
    partition: Option<String>,
    module: String,
    config: Option<Value>,
    digest: Option<String>,
}

/// `own_namespace` is Heddle's. The partitions in `muted` lend nothing, whatever the files say.
pub(super) fn merge(
    texts: &LiveTexts,
    specs: &BTreeMap<&Part, &Value>,
    muted: &BTreeSet<String>,
    own_namespace: &str,
) -> Result<Scenario, Diagnostic> {
    let mut scenario = with_queues(texts, specs)?;
    for policy in &mut scenario.policies {
        if policy.partition.as_ref().is_some_and(|partition| muted.contains(partition)) {
            *policy =
                replacement(policy, Module::Builtin("tenants".into()), r#"{"loans":[]}"#.into());
        }
    }
    let mut takers = BTreeMap::new();
    for (part, spec) in specs {
        let Part::Policy(key) = part else { continue };
        let policy = read_policy(&scenario, key, spec, own_namespace).map_err(Diagnostic::new)?;
        if let Some(other) = takers.insert(policy.partition.clone(), key) {
            return Err(Diagnostic::new(format!(
                "{other} and {key} are both for the same partition"
            )));
        }
        match scenario.policies.iter_mut().find(|old| is_in_slot(old, &policy.partition)) {
            Some(old) => *old = policy,
            None => scenario.policies.push(policy),
        }
    }
    Ok(scenario)
}

/// Each merges over the files as a later file would.
fn with_queues(texts: &LiveTexts, specs: &BTreeMap<&Part, &Value>) -> Result<Scenario, Diagnostic> {
    let files_alone = texts.scenario()?;
    let (mut texts, mut users) = (texts.clone(), Vec::new());
    let mut lacks_default = files_alone.config.queues.is_empty();
    for (part, spec) in specs {
        let Part::Queue(path) = part else { continue };
        // Pods may be running in the one queue of files that have none.
        if std::mem::take(&mut lacks_default) {
            texts.add("", &json!({"queues": {DEFAULT: {"preempt": true}}}).to_string());
        }
        let mut keys = spec.as_object().cloned().unwrap_or_default();
        let namespaces = Vec::<String>::deserialize(keys.remove("namespaces").unwrap_or(json!([])));
        users.push((
            path,
            namespaces.map_err(|cause| Diagnostic::new(format!("`namespaces`: {cause}")))?,
        ));
        let tree = path
            .rsplit('.')
            .fold(Value::from(keys), |inner, name| json!({"queues": {name: inner}}));
        texts.add(&part.to_string(), &tree.to_string());
    }
    let mut scenario = if users.is_empty() { files_alone } else { texts.scenario()? };
    for (path, namespaces) in users {
        namespaces.iter().for_each(|namespace| scenario.kubernetes.allow(namespace, path));
    }
    Ok(scenario)
}

fn is_in_slot(policy: &Policy, partition: &Option<String>) -> bool {
    policy.kind == PolicyKind::Sharing && !policy.is_ceiling && policy.partition == *partition
}

/// The slot keeps its keys and its budget.
fn replacement(old: &Policy, module: Module, config: String) -> Policy {
    let mut new = Policy::new(PolicyKind::Sharing, module, config);
    (new.partition, new.budget, new.signed_by) =
        (old.partition.clone(), old.budget, old.signed_by.clone());
    new
}

/// It checks that the files let the Policy's namespace say this.
pub(super) fn read_policy(
    files: &Scenario,
    key: &str,
    spec: &Value,
    own_namespace: &str,
) -> Result<Policy, String> {
    let PolicySpec { partition, module: name, config, digest } =
        PolicySpec::deserialize(spec).map_err(|cause| cause.to_string())?;
    let (namespace, settings) = (split(key).0, &files.kubernetes);
    let is_operators = namespace == own_namespace;
    match &partition {
        None if !is_operators => {
            return Err(format!(
                "it needs `partition`; only a Policy in `{own_namespace}` can be the cluster's"
            ));
        }
        Some(name)
            if !is_operators
                && settings.owners.get(name).is_none_or(|owner| owner != namespace) =>
        {
            return Err(format!(
                "`kubernetes.owners` does not give the partition `{name}` to the namespace `{namespace}`"
            ));
        }
        Some(name) => _ = files.cluster.find_partition(name).map_err(|error| error.to_string())?,
        None => {}
    }
    let config = config.unwrap_or(json!({})).to_string();
    if config.len() > MAX_CONFIG {
        return Err(format!("the config is over the limit of {} KiB", MAX_CONFIG >> 10));
    }
    let module = Module::new(Path::new(&name));
    let mut policy = match files.policies.iter().find(|old| is_in_slot(old, &partition)) {
        Some(old) if old.digest.is_some() => {
            return Err("the files pin this policy to a digest".into());
        }
        Some(old) => replacement(old, module, config),
        None => {
            let mut policy = Policy::new(PolicyKind::Sharing, module, config);
            (policy.partition, policy.signed_by) =
                (partition, files.signed_by.iter().cloned().collect());
            policy
        }
    };
    policy.digest = digest;
    // A team could otherwise have Heddle reach any host, and use the operator's logins there.
    let is_allowed = |prefix: &String| {
        let rest = name
            .strip_prefix("oci://")
            .and_then(|it| it.strip_prefix(prefix.trim_end_matches('/')));
        rest.is_some_and(|rest| rest.starts_with('/') && !rest.contains(".."))
    };
    match policy.module.location() {
        Location::Builtin(_) => Ok(policy),
        Location::Registry(_) if is_operators => Ok(policy),
        Location::Registry(_) if !settings.registries.iter().any(is_allowed) => {
            Err(format!("`{name}` is under none of `kubernetes.registries`"))
        }
        Location::Registry(_) if policy.signed_by.is_empty() => {
            Err("a team's component must be signed, and the files have no `signed-by` for it"
                .into())
        }
        Location::Registry(_) => Ok(policy),
        _ => Err(format!("`module` is `{name}`, and must begin with `builtin:` or `oci://`")),
    }
}
