//! `policies`, and a partition's `sharing`.

use std::collections::BTreeMap;
use std::path::Path;

use heddle_claims::Bank;
use heddle_core::policy::{Budget, Kind};
use heddle_units::Quantity;

use crate::format::json::to_json;
use crate::value::{Fields, Result, Value};
use crate::{Event, Module, Policy, Scenario, SignedBy};

pub(super) const PARTITION_KEYS: &[&str] =
    &["exclusive", "sharing", "reclaim", "borrow-from", "min-grace"];

const KEYS: &[&str] = &["sharing", "trust", "ceiling", "signed-by"];

const DEFAULT_POLICY: &str = "yarn";

/// The cluster's sharing policy, the partitions' own, the ceiling, and the trust policy.
pub(super) fn initial(top: Fields<'_>) -> Result<Vec<Policy>> {
    let slots = top.read("policies", |it| it.fields(KEYS))?;
    let mut policies = vec![match slots.and_then(|it| it.get("sharing")) {
        Some(value) => read(value, None)?,
        None => Policy::new(Kind::Sharing, Module::Builtin(DEFAULT_POLICY.into()), "{}".into()),
    }];
    for (name, partition) in top.entries("partitions")? {
        policies.extend(
            partition.fields(PARTITION_KEYS)?.read("sharing", |it| read(it, Some(name.name()?)))?,
        );
    }
    policies.extend(slots.and_then(|it| it.get("ceiling")).map(read_ceiling).transpose()?);
    policies.extend(slots.and_then(|it| it.get("trust")).map(read_trust).transpose()?);
    Ok(policies)
}

/// Holds every policy to `policies.signed-by`, and an event's to the keys of its slot unless it names others.
pub(super) fn require_signatures(top: Fields<'_>, scenario: &mut Scenario) -> Result<()> {
    if let Some(fields) = top.read("policies", |it| it.fields(KEYS))? {
        scenario.signed_by = signed_by(fields)?;
    }
    let later = scenario.events.iter_mut().filter_map(|(_, event)| match event {
        Event::Policy(policy) => Some(policy),
        _ => None,
    });
    let mut keys_by_slot = BTreeMap::new();
    for policy in scenario.policies.iter_mut().chain(later) {
        let slot = (policy.kind.name(), policy.is_ceiling, policy.partition.clone());
        let keys: &mut Vec<SignedBy> = keys_by_slot.entry(slot).or_default();
        if policy.signed_by.is_empty() {
            policy.signed_by.clone_from(keys);
        } else {
            keys.clone_from(&policy.signed_by);
        }
        policy.signed_by.extend(scenario.signed_by.clone());
    }
    Ok(())
}

fn signed_by(fields: Fields<'_>) -> Result<Option<SignedBy>> {
    // Even an empty value counts, lest a template's unset variable turn the check off.
    let Some(value) = fields.raw("signed-by") else { return Ok(None) };
    if value.items().is_empty() {
        return Err(value.error("`signed-by` needs the file of a public key, or a list of them"));
    }
    let files = value.items().iter().map(Value::path).collect::<Result<_>>()?;
    Ok(Some(SignedBy { files, source: value.clone() }))
}

pub(super) fn read_trust(value: &Value) -> Result<Policy> {
    Ok(Policy { kind: Kind::Trust, ..read(value, None)? })
}

pub(super) fn read_ceiling(value: &Value) -> Result<Policy> {
    Ok(Policy { is_ceiling: true, ..read(value, None)? })
}

pub(super) fn read(value: &Value, partition: Option<String>) -> Result<Policy> {
    let fields = value.fields(&["module", "config", "budget", "digest", "signed-by"])?;
    let name = fields.required("module")?;
    let mut module = Module::new(Path::new(&name.name()?));
    if module.file().is_some() {
        module = Module::File(name.path()?);
    }
    let config = fields.get("config").map_or_else(|| "{}".to_owned(), to_json);
    let budget = fields.read("budget", budget)?.unwrap_or_default();
    Ok(Policy {
        kind: Kind::Sharing,
        partition,
        is_ceiling: false,
        module,
        config,
        budget,
        digest: fields.read("digest", digest)?,
        signed_by: Vec::from_iter(signed_by(fields)?),
        source: Some(value.clone()),
    })
}

pub(super) fn digest(value: &Value) -> Result<String> {
    let text = value.text()?;
    let bytes = Bank::Sha256.parse_digest(text.strip_prefix("sha256:").unwrap_or(text));
    Ok(format!("sha256:{}", hex::encode(bytes.map_err(|cause| value.error(cause))?)))
}

pub(crate) fn budget(value: &Value) -> Result<Budget> {
    let (fields, mut budget) = (value.fields(&["fuel", "memory"])?, Budget::default());
    let amount = |value: &Value, max: u64, example: &str| {
        let amount = value
            .parse::<Quantity>()?
            .to_unsigned_units(1)
            .filter(|it| (Budget::MIN..=max).contains(it));

        amount.ok_or_else(|| {
            value.error(format!(
                "expected from {} to the limit of {max}, such as {example}",
                Budget::MIN
            ))
        })
    };
    fields.set("fuel", &mut budget.fuel, |it| amount(it, Budget::MAX.fuel, "500M"))?;
    fields.set("memory", &mut budget.memory, |it| amount(it, Budget::MAX.memory, "256Mi"))?;
    Ok(budget)
}
