//! `policies`, and a partition's `sharing`.

use crate::format::json::to_json;
use crate::value::{Fields, Result, Value};
use crate::{Module, Policy, PolicyKind};

pub(super) const PARTITION_KEYS: &[&str] = &["exclusive", "sharing", "borrow-from", "min-grace"];

const DEFAULT_POLICY: &str = "yarn";

/// The cluster's sharing policy, the partitions' own, and the trust policy.
pub(super) fn initial(top: Fields<'_>) -> Result<Vec<Policy>> {
    let slots = top.read("policies", |it| it.fields(&["sharing", "trust"]))?;
    let mut policies = vec![match slots.and_then(|it| it.get("sharing")) {
        Some(value) => read(value, None)?,
        None => Policy {
            kind: PolicyKind::Sharing,
            partition: None,
            module: Module::Builtin(DEFAULT_POLICY.into()),
            config: "{}".into(),
            source: None,
        },
    }];
    for (name, partition) in top.entries("partitions")? {
        policies.extend(
            partition.fields(PARTITION_KEYS)?.read("sharing", |it| read(it, Some(name.name()?)))?,
        );
    }
    policies.extend(slots.and_then(|it| it.get("trust")).map(read_trust).transpose()?);
    Ok(policies)
}

pub(super) fn read_trust(value: &Value) -> Result<Policy> {
    Ok(Policy { kind: PolicyKind::Trust, ..read(value, None)? })
}

pub(super) fn read(value: &Value, partition: Option<String>) -> Result<Policy> {
    let fields = value.fields(&["module", "config"])?;
    let module = fields.required("module")?;
    let module = match module.name()?.strip_prefix("builtin:") {
        Some(name) => Module::Builtin(name.to_owned()),
        None => Module::File(module.path()?),
    };
    let config = fields.get("config").map_or_else(|| "{}".to_owned(), to_json);
    Ok(Policy { kind: PolicyKind::Sharing, partition, module, config, source: Some(value.clone()) })
}
