//! The groups that mappings and ACLs name.

use std::collections::BTreeSet;

use heddle_scenario::Diagnostic;
use serde_json::{Map, Value};

use crate::Result;
use crate::configuration::Configuration;

const STATIC_GROUPS: &str = "hadoop.user.group.static.mapping.overrides";
const VARIABLES: [&str; 2] = ["%primary_group", "%secondary_group"];

/// Hadoop asks the system for all but these.
pub(crate) fn read<'a>(conf: &'a Configuration<'a>) -> Result<Map<String, Value>> {
    let Some(setting) = conf.get(STATIC_GROUPS)? else { return Ok(Map::new()) };
    let each = setting.value.split(';').map(str::trim).filter(|it| !it.is_empty()).map(|entry| {
        let (user, groups) = entry.split_once('=').unwrap_or((entry, ""));
        (user.to_owned(), groups.split(',').map(str::trim).filter(|it| !it.is_empty()).collect())
    });
    Ok(each.filter(|(user, _)| !user.is_empty()).collect())
}

pub(crate) fn warn_of_empty_groups(
    parts: &[&Value],
    groups: &Map<String, Value>,
    warnings: &mut Vec<Diagnostic>,
) {
    fn gather<'a>(key: &str, value: &'a Value, named: &mut BTreeSet<&'a str>) {
        match value {
            Value::Object(map) => map.iter().for_each(|(key, it)| gather(key, it, named)),
            Value::Array(items) => items.iter().for_each(|it| gather(key, it, named)),
            Value::String(text) if key == "group" => _ = named.insert(text),
            Value::String(text) if key == "users" => named.extend(text.strip_prefix('@')),
            Value::String(text) if key == "queue" => {
                named.extend(text.split('.').filter(|it| VARIABLES.contains(it)))
            }
            _ => {}
        }
    }
    let mut named = BTreeSet::new();
    parts.iter().for_each(|it| gather("", it, &mut named));
    let known = BTreeSet::from_iter(
        groups.values().filter_map(Value::as_array).flatten().filter_map(Value::as_str),
    );
    named.retain(|it| !known.contains(it) && (known.is_empty() || !VARIABLES.contains(it)));
    if !named.is_empty() {
        let names = Vec::from_iter(named).join(", ");
        warnings.push(Diagnostic::new(format!(
            "nobody is known to be in {names}; a ResourceManager asks Hadoop, but for a simulation list each user's groups under `groups`"
        )));
    }
}
