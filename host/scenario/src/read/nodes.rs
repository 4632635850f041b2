//! `nodes`, and the `resources` that nodes and tasks share.

use std::sync::Arc;

use heddle_claims::Claims;
use heddle_core::{MAX_NODES, NodeSpec, Resources};

use super::evidence;
use super::templates::{Content, Templates};
use crate::compact::CompactNode;
use crate::value::{Fields, Result, Value};

const KEYS: &[&str] =
    &["name", "count", "partition", "rack", "address", "resources", "attributes", "evidence"];

/// Caps what `count` can multiply: attributes and resources, summed over all nodes.
const MAX_ENTRIES: usize = 20_000_000;

/// Every node of the scenario, with the packed value that describes it.
#[derive(Default)]
pub(super) struct Nodes {
    pub(super) all: Vec<(CompactNode, Value)>,
    /// Of the nodes that have been read since it was last taken.
    pub(super) evidence: Vec<(String, Arc<Claims>)>,
    entries: usize,
    templates: Templates<NodeSpec>,
}

impl Nodes {
    /// Returns the nodes that `row` adds. It may be packed.
    pub(super) fn read(&mut self, row: Value) -> Result<&[(CompactNode, Value)]> {
        let value = row.unpacked();
        let fields = value.fields(KEYS)?;
        let node = spec(fields.required("name")?.name()?, fields)?;

        let count = fields.read("count", |count| count.integer(0, MAX_NODES))?;
        let first = self.all.len();
        self.entries += count.unwrap_or(1) * (node.attributes.len() + node.resources.len());
        if first + count.unwrap_or(1) > MAX_NODES {
            return Err(value
                .blame("count", format!("the scenario is over the limit of {MAX_NODES} nodes")));
        }
        if self.entries > MAX_ENTRIES {
            return Err(value.blame(
                "count",
                format!(
                    "the nodes are over the limit of {MAX_ENTRIES} attributes and resources in all"
                ),
            ));
        }
        let node = self.compact(node, &value)?;
        let source = row.packed();
        match count {
            None => self.all.push((node, source)),
            Some(count) => self.all.extend((1..=count).map(|number| {
                let mut copy = node.clone();
                copy.name = format!("{}-{number}", node.name);
                (copy, source.clone())
            })),
        }
        if let Some(claims) =
            fields.read("evidence", |it| evidence::read(it.fields(evidence::NODE_KEYS)?))?
        {
            let names = self.all[first..].iter().map(|(node, _)| node.name.clone());
            self.evidence.extend(names.map(|name| (name, claims.clone())));
        }
        Ok(&self.all[first..])
    }

    fn compact(&mut self, mut spec: NodeSpec, value: &Value) -> Result<CompactNode> {
        let name = std::mem::take(&mut spec.name);
        let rack = spec.rack.take();
        let mut content = Content::new();
        content.add_map(value, &["name", "rack", "count", "evidence"])?;
        Ok(CompactNode { name, rack, template: self.templates.share(content, spec) })
    }
}

pub(crate) fn spec(name: String, fields: Fields<'_>) -> Result<NodeSpec> {
    let mut node = NodeSpec::new(name);
    fields.set("partition", &mut node.partition, Value::name)?;
    node.rack = fields.read("rack", Value::name)?;
    for (key, text) in fields.entries("attributes")?.filter(|(_, text)| !text.is_null()) {
        node.attributes.insert(key.name()?, text.line_of_text()?);
    }
    let flags;
    (node.resources, flags) = resources(fields)?;
    for (key, flag) in flags {
        if node.attributes.insert(key.name()?, flag.to_string()).is_some() {
            return Err(
                key.error(format!("`{}` is under both `resources` and `attributes`", key.text()?))
            );
        }
    }
    if let Some(address) = fields.get("address")
        && node.attributes.insert("address".into(), address.name()?).is_some()
    {
        return Err(address.error("`address` is under `attributes` too"));
    }
    Ok(node)
}

/// The quantities under `resources`, and the keys that are given as `true` or `false`.
pub(super) fn resources(fields: Fields<'_>) -> Result<(Resources, Vec<(&Value, bool)>)> {
    let (mut quantities, mut flags) = (Resources::new(), Vec::new());
    for (key, value) in fields.entries("resources")? {
        match value.as_bool() {
            Some(flag) => flags.push((key, flag)),
            None => drop(quantities.insert(key.name()?, value.parse()?)),
        }
    }
    Ok((quantities, flags))
}
