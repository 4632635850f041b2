//! `nodes`, and the `resources` that nodes and tasks share.

use std::sync::Arc;

use heddle_claims::Claims;
use heddle_core::{MAX_NODES, NodeSpec, Resources};
use heddle_wire::spec;
use indexmap::IndexMap;

use super::templates::{Content, Templates};
use super::{evidence, set};
use crate::compact::CompactNode;
use crate::value::{Result, Value, parse_flag};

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
    /// Returns the nodes that it adds. `source` is `place` packed, and is kept.
    pub(super) fn add(
        &mut self,
        given: spec::Node,
        place: &Value,
        source: Value,
    ) -> Result<&[(CompactNode, Value)]> {
        let spec::Node { name, count, partition, rack, address, resources, attributes, evidence } =
            given;
        let one = spec::NodeSpec { name: None, partition, rack, address, resources, attributes };
        let node = read_one(name, one, place)?;

        let count = place.in_range("count", count, 0..=MAX_NODES)?;
        let first = self.all.len();
        self.entries += count.unwrap_or(1) * (node.attributes.len() + node.resources.len());
        if first + count.unwrap_or(1) > MAX_NODES {
            return Err(place
                .blame("count", format!("the scenario is over the limit of {MAX_NODES} nodes")));
        }
        if self.entries > MAX_ENTRIES {
            return Err(place.blame(
                "count",
                format!(
                    "the nodes are over the limit of {MAX_ENTRIES} attributes and resources in all"
                ),
            ));
        }
        let node = self.compact(node, place)?;
        match count {
            None => self.all.push((node, source)),
            Some(count) => self.all.extend((1..=count).map(|number| {
                let mut copy = node.clone();
                copy.name = format!("{}-{number}", node.name);
                (copy, source.clone())
            })),
        }
        if let Some(given) = evidence {
            let claims = Arc::new(evidence::read(given, place.at("evidence"))?);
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

pub(crate) fn read_one(name: String, given: spec::NodeSpec, place: &Value) -> Result<NodeSpec> {
    let mut node = NodeSpec::new(name);
    set(&mut node.partition, given.partition);
    node.rack = given.rack;
    for (key, text) in given.attributes {
        node.attributes.extend(text.map(|text| (key, text.0)));
    }
    let flags;
    (node.resources, flags) = resources(given.resources, place.at("resources"))?;
    for (key, flag) in flags {
        if node.attributes.insert(key.clone(), flag.to_string()).is_some() {
            let cause = format!("`{key}` is under both `resources` and `attributes`");
            return Err(place.at("resources").at_key(&key).error(cause));
        }
    }
    if let Some(address) = given.address
        && node.attributes.insert("address".into(), address).is_some()
    {
        return Err(place.at("address").error("`address` is under `attributes` too"));
    }
    Ok(node)
}

/// The quantities, and the keys that are given as `true` or `false`.
pub(super) fn resources(
    given: IndexMap<String, spec::Amount>,
    place: &Value,
) -> Result<(Resources, Vec<(String, bool)>)> {
    let (mut quantities, mut flags) = (Resources::new(), Vec::new());
    for (name, amount) in given {
        if let Some(flag) = parse_flag(&amount.0) {
            flags.push((name, flag));
        } else {
            let quantity = place.at(&name).parse(&amount.0)?;
            quantities.insert(name, quantity);
        }
    }
    Ok((quantities, flags))
}
