//! `queue-mappings`, and the groups that they and the ACLs name.

use std::collections::BTreeSet;

use heddle_scenario::{Diagnostic, Import};
use serde_json::{Map, Value, json};

use super::PREFIX;
use super::queue::Queue;
use crate::Result;
use crate::xml::Configuration;

const STATIC_GROUPS: &str = "hadoop.user.group.static.mapping.overrides";
const VARIABLES: [&str; 3] = ["%user", "%primary_group", "%secondary_group"];

pub(super) fn read<'a>(
    conf: &'a Configuration<'a>,
    root: &Queue<'_>,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Value> {
    // The rules in JSON then stand in for these, and both are listed as left out.
    if conf
        .get(&format!("{PREFIX}mapping-rule-format"))?
        .is_some_and(|it| it.value.trim() != "legacy")
    {
        return Ok(Value::Null);
    }
    let overrides = conf.flag(&format!("{PREFIX}queue-mappings-override.enable"))? == Some(true);
    let Some(setting) = conf.get(&format!("{PREFIX}queue-mappings"))? else {
        return Ok(Value::Null);
    };
    let each = setting.list().into_iter().map(|rule| {
        let refuse = |cause: &str| setting.error(format!("`{rule}` {cause}"));
        let (user, group, target) = match Vec::from_iter(rule.split(':').map(str::trim))[..] {
            ["u", user, target] if !user.is_empty() && !target.is_empty() => (Some(user).filter(|it| *it != "%user"), None, target),
            ["g", group, target] if !group.is_empty() && !target.is_empty() => (None, Some(group), target),
            _ => return Err(refuse("is neither u:USER:QUEUE nor g:GROUP:QUEUE")),
        };
        let (queue, is_dynamic) = destination(root, target).map_err(refuse)?;
        if is_dynamic {
            warnings.push(Diagnostic::new(format!("{}: no queue is created on demand, so `{rule}` leads to `{queue}`", setting.key)));
        }
        Ok(Import::row(json!({"user": user, "group": group, "queue": queue, "override": overrides.then_some(true)})))
    });
    each.collect()
}

/// The path in Heddle, and whether that stands for the queues that Hadoop would create below it.
fn destination(root: &Queue<'_>, target: &str) -> Result<(String, bool), &'static str> {
    let parts = Vec::from_iter(target.split('.'));
    if parts.iter().any(|it| it.is_empty() || (it.contains('%') && !VARIABLES.contains(it))) {
        return Err(
            "has a part that is neither a name nor one of %user, %primary_group and %secondary_group",
        );
    }
    // The first part may be any queue's own name, if only one has that.
    let (mut queue, mut rest) = (root, &parts[..]);
    if !parts[0].contains('%') {
        let mut named = root.all().filter(|it| it.name() == parts[0]);
        queue = named.next().ok_or("names a queue that is not declared")?;
        if !queue.is_root() && named.next().is_some() {
            return Err("names a queue by a name that several have; give its path");
        }
        rest = &parts[1..];
    }
    while let Some(child) = queue.children.iter().find(|it| Some(&it.name()) == rest.first()) {
        (queue, rest) = (child, &rest[1..]);
    }
    let path =
        Vec::from_iter([queue.own_path()].iter().filter(|it| !it.is_empty()).chain(rest).copied())
            .join(".");
    match (queue.children.is_empty(), rest.first()) {
        (true, None) if !queue.is_dynamic => Ok((path, false)),
        (true, Some(_)) if queue.is_dynamic => Ok((queue.own_path().into(), true)),
        (false, Some(part)) if part.contains('%') => Ok((path, false)),
        (false, Some(_)) if queue.is_dynamic => Ok((heddle_core::DEFAULT.into(), true)),
        (_, None) => Err("names a queue that is no leaf"),
        _ => Err("names a queue that is not declared"),
    }
}

/// Hadoop asks the system for all but these.
pub(super) fn groups<'a>(conf: &'a Configuration<'a>) -> Result<Map<String, Value>> {
    let Some(setting) = conf.get(STATIC_GROUPS)? else { return Ok(Map::new()) };
    let each = setting.value.split(';').map(str::trim).filter(|it| !it.is_empty()).map(|entry| {
        let (user, groups) = entry.split_once('=').unwrap_or((entry, ""));
        (user.to_owned(), groups.split(',').map(str::trim).filter(|it| !it.is_empty()).collect())
    });
    Ok(each.filter(|(user, _)| !user.is_empty()).collect())
}

pub(super) fn warn_of_empty_groups(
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
                named.extend(text.split('.').filter(|it| VARIABLES[1..].contains(it)))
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
            "nobody is known to be in {names}; list each user's groups under `groups`"
        )));
    }
}
