//! `groups` and `queue-mappings`.

use heddle_core::{Config, QueueMapping, Scheduler};

use crate::value::{Fields, Result, Value};

const KEYS: &[&str] = &["user", "group", "queue", "override"];

pub(super) fn read(top: Fields<'_>, config: &mut Config) -> Result<()> {
    for (user, groups) in top.entries("groups")? {
        config.groups.insert(user.name()?, groups.names()?);
    }
    config.mappings = top.items("queue-mappings").iter().map(mapping).collect::<Result<_>>()?;
    Ok(())
}

fn mapping(value: &Value) -> Result<QueueMapping> {
    let fields = value.fields(KEYS)?;
    let mut mapping = QueueMapping::new(fields.required("queue")?.name()?);
    (mapping.user, mapping.group) =
        (fields.read("user", Value::name)?, fields.read("group", Value::name)?);
    fields.set("override", &mut mapping.overrides, Value::bool)?;
    Ok(mapping)
}

pub(super) fn check(top: Fields<'_>, config: &Config, cluster: &Scheduler) -> Result<()> {
    let mut pairs = config.mappings.iter().zip(top.items("queue-mappings"));
    pairs.try_for_each(|(it, place)| {
        cluster.check_mapping(it).map_err(|error| place.blame(&it.queue, error))
    })
}
