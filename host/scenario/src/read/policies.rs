//! `policies`, and a partition's `sharing`.

use std::collections::BTreeMap;
use std::path::Path;

use heddle_claims::Bank;
use heddle_core::policy::{Budget, Kind};
use heddle_units::Quantity;
use heddle_wire::spec;
use indexmap::IndexMap;

use crate::value::{Result, Value};
use crate::{Event, Module, Policy, Scenario, SignedBy};

const DEFAULT_POLICY: &str = "yarn";

/// The cluster's sharing policy, the partitions' own, the ceiling, and the trust policy.
pub(super) fn initial(
    slots: spec::Policies,
    partitions: &mut IndexMap<String, spec::Partition>,
    root: &Value,
) -> Result<Vec<Policy>> {
    let place = root.at("policies");
    let mut policies = vec![match slots.sharing {
        Some(given) => read(given, place.at("sharing"), None)?,
        None => Policy::new(Kind::Sharing, Module::Builtin(DEFAULT_POLICY.into()), "{}".into()),
    }];
    for (name, partition) in partitions {
        if let Some(given) = partition.sharing.take() {
            let place = root.at("partitions").at(name).at("sharing");
            policies.push(read(given, place, Some(name.clone()))?);
        }
    }
    policies.extend(ceiling_and_trust(slots.ceiling, slots.trust, place)?);
    Ok(policies)
}

/// Holds every policy to `policies.signed-by`, and an event's to the keys of its slot unless it names others.
pub(super) fn require_signatures(scenario: &mut Scenario) {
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
}

/// The `files` under `signed-by` in the map at `place`.
pub(super) fn signed_by(files: &[String], place: &Value) -> Result<Option<SignedBy>> {
    // Even an empty value counts, lest a template's unset variable turn the check off.
    if !place.has("signed-by") {
        return Ok(None);
    }
    let place = place.at("signed-by");
    if files.is_empty() {
        return Err(place.error("`signed-by` needs the file of a public key, or a list of them"));
    }
    Ok(Some(SignedBy { files: place.paths(files), source: place.clone() }))
}

/// Those of the two that the map at `place` has.
pub(super) fn ceiling_and_trust(
    ceiling: Option<spec::Policy>,
    trust: Option<spec::Policy>,
    place: &Value,
) -> Result<Vec<Policy>> {
    let mut policies = Vec::new();
    if let Some(given) = ceiling {
        policies.push(Policy { is_ceiling: true, ..read(given, place.at("ceiling"), None)? });
    }
    if let Some(given) = trust {
        policies.push(Policy { kind: Kind::Trust, ..read(given, place.at("trust"), None)? });
    }
    Ok(policies)
}

pub(super) fn read(
    given: spec::Policy,
    place: &Value,
    partition: Option<String>,
) -> Result<Policy> {
    let mut module = Module::new(Path::new(&given.module));
    if module.file().is_some() {
        module = Module::File(place.at("module").path(&given.module));
    }
    Ok(Policy {
        kind: Kind::Sharing,
        partition,
        is_ceiling: false,
        module,
        config: given.config.map_or_else(|| "{}".to_owned(), |json| json.0),
        budget: budget(given.budget.unwrap_or_default(), place.at("budget"))?,
        digest: given.digest.map(|text| digest(&text.0, place.at("digest"))).transpose()?,
        signed_by: Vec::from_iter(signed_by(&given.signed_by, place)?),
        source: Some(place.clone()),
    })
}

pub(super) fn digest(text: &str, place: &Value) -> Result<String> {
    let bytes = Bank::Sha256.parse_digest(text.strip_prefix("sha256:").unwrap_or(text));
    Ok(format!("sha256:{}", hex::encode(bytes.map_err(|cause| place.error(cause))?)))
}

pub(crate) fn budget(given: spec::BudgetSpec, place: &Value) -> Result<Budget> {
    let mut budget = Budget::default();
    if let Some(fuel) = given.fuel {
        budget.fuel = amount(&fuel.0, place.at("fuel"), Budget::MAX.fuel, "500M")?;
    }
    if let Some(memory) = given.memory {
        budget.memory = amount(&memory.0, place.at("memory"), Budget::MAX.memory, "256Mi")?;
    }
    Ok(budget)
}

fn amount(text: &str, place: &Value, max: u64, example: &str) -> Result<u64> {
    let min = Budget::MIN;
    match place.parse::<Quantity>(text)?.to_unsigned_units(1) {
        Some(amount) if (min..=max).contains(&amount) => Ok(amount),
        _ => {
            Err(place
                .error(format!("expected from {min} to the limit of {max}, such as {example}")))
        }
    }
}
