//! `queue-mappings`.

use std::collections::BTreeSet;

use heddle_scenario::Import;
use serde_json::{Value, json};

use super::PREFIX;
use super::queue::{Creation, Queue};
use crate::Result;
use crate::configuration::Configuration;

const VARIABLES: [&str; 3] = ["%user", "%primary_group", "%secondary_group"];

#[derive(Default)]
pub(super) struct Mappings {
    pub(super) rows: Vec<Value>,
    /// The paths of the queues below which some rule has Hadoop create a parent and its child.
    pub(super) nested: BTreeSet<String>,
}

pub(super) fn read<'a>(conf: &'a Configuration<'a>, root: &Queue<'_>) -> Result<Mappings> {
    let mut mappings = Mappings::default();
    // The rules in JSON then stand in for these, and both are listed as left out.
    if conf
        .get(&format!("{PREFIX}mapping-rule-format"))?
        .is_some_and(|it| it.value.trim() != "legacy")
    {
        return Ok(mappings);
    }
    let overrides = conf.flag(&format!("{PREFIX}queue-mappings-override.enable"))? == Some(true);
    let Some(setting) = conf.get(&format!("{PREFIX}queue-mappings"))? else { return Ok(mappings) };
    for rule in setting.list() {
        let refuse = |cause: &str| setting.error(format!("`{rule}` {cause}"));
        let (user, group, target) = match Vec::from_iter(rule.split(':').map(str::trim))[..] {
            ["u", user, target] if !user.is_empty() && !target.is_empty() => {
                (Some(user).filter(|it| *it != "%user"), None, target)
            }
            ["g", group, target] if !group.is_empty() && !target.is_empty() => {
                (None, Some(group), target)
            }
            _ => return Err(refuse("is neither u:USER:QUEUE nor g:GROUP:QUEUE")),
        };
        let queue = destination(root, target, &mut mappings.nested).map_err(refuse)?;
        let row = json!({"user": user, "group": group, "queue": queue, "override": overrides.then_some(true)});
        mappings.rows.push(Import::row(row));
    }
    Ok(mappings)
}

/// The path in Heddle.
fn destination(
    root: &Queue<'_>,
    target: &str,
    nested: &mut BTreeSet<String>,
) -> Result<String, &'static str> {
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
    let is_leaf = queue.children.is_empty() && queue.creation.is_none();
    match rest {
        [] if is_leaf => Ok(path),
        [] => Err("names a queue that is no leaf"),
        [_] if queue.creation.is_some() => Ok(path),
        [_, _] if queue.creation == Some(Creation::Flexible) => {
            nested.insert(queue.path.clone());
            Ok(path)
        }
        [first, ..] if !queue.children.is_empty() && first.contains('%') => Ok(path),
        _ => Err("names a queue that is not declared"),
    }
}
