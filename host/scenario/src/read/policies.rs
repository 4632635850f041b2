//! `policies`, and a partition's `sharing`.

use crate::format::json::to_json;
use crate::value::{Fields, Result, Value};
use crate::{Module, Policy};

pub(super) const PARTITION_KEYS: &[&str] = &["exclusive", "sharing", "borrow-from", "min-grace"];

const DEFAULT_POLICY: &str = "yarn";

/// The cluster's policy, then the partitions' own.
pub(super) fn initial(top: Fields<'_>) -> Result<Vec<Policy>> {
    let cluster = top
        .read("policies", |it| it.fields(&["sharing"]))?
        .and_then(|policies| policies.get("sharing"));
    let mut policies = vec![match cluster {
        Some(value) => read(value, None)?,
        None => Policy {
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
    Ok(policies)
}

pub(super) fn read(value: &Value, partition: Option<String>) -> Result<Policy> {
    let fields = value.fields(&["module", "config"])?;
    let module = fields.required("module")?;
    let module = match module.name()?.strip_prefix("builtin:") {
        Some(name) => Module::Builtin(name.to_owned()),
        None => Module::File(module.path()?),
    };
    let config = fields.get("config").map_or_else(|| "{}".to_owned(), to_json);
    Ok(Policy { partition, module, config, source: Some(value.clone()) })
}
