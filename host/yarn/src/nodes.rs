//! The ResourceManager's replies on nodes and on labels.

use std::collections::BTreeMap;

use heddle_core::{DEFAULT, Resources};
use heddle_scenario::{Diagnostic, Import};
use heddle_units::Quantity;
use serde_json::{Map, Value, json};

use crate::json::{Json, documents};
use crate::names::{ADMINS, attribute_key};
use crate::{File, Result, partition, rack, resource_name};

/// The nodes of `/ws/v1/cluster/nodes`, and the exclusivity in `/ws/v1/cluster/get-node-labels`.
pub fn yarn_nodes(files: &[File<'_>]) -> Result<Import> {
    let replies = files.iter().map(|it| documents(*it)).collect::<Result<Vec<_>>>()?.concat();
    let (mut nodes, mut partitions, mut warnings) = (Vec::new(), BTreeMap::new(), Vec::new());
    for reply in replies.iter().map(Json::new) {
        if !["nodes", "node", "nodeLabelInfo", "nodeLabelsInfo"].iter().any(|it| reply.has(it))
            && reply.keys().next().is_some()
        {
            return Err(reply.error("this is a reply of neither /ws/v1/cluster/nodes nor /ws/v1/cluster/get-node-labels"));
        }
        nodes
            .extend([&["nodes", "node"][..], &["node"]].into_iter().flat_map(|it| reply.items(it)));
        for label in [&["nodeLabelInfo"][..], &["nodeLabelsInfo", "nodeLabelInfo"]]
            .into_iter()
            .flat_map(|it| reply.items(it))
        {
            let name = label.required("name")?.text()?;
            let is_exclusive = label
                .get("exclusivity")
                .map(|it| it.text()?.parse().map_err(|_| it.error("expected true or false")));
            partitions.insert(
                partition(&name).map_err(|it| label.error(it))?.to_owned(),
                is_exclusive.transpose()?.unwrap_or(true),
            );
        }
    }

    let mut rows = Map::new();
    for node in &nodes {
        let id = node.required("id")?.text()?;
        match node.text_at("state")?.filter(|it| it != "RUNNING") {
            Some(state) => warnings
                .push(Diagnostic::new(format!("the node `{id}` is left out, since it is {state}"))),
            None => _ = rows.insert(id.clone(), read_node(node, &id)?),
        }
    }
    let rows = with_short_names(rows);
    let named = rows.iter().filter_map(|it| it["partition"].as_str());
    for name in Vec::from_iter(named.filter(|it| !partitions.contains_key(*it))) {
        if partitions.insert(name.into(), true).is_none() {
            warnings.push(Diagnostic::new(format!(
                "the label `{name}` is taken as exclusive; give the reply of get-node-labels too"
            )));
        }
    }
    let tree = json!({"partitions": exclusivity(partitions), "nodes": rows});
    Ok(Import::new("From YARN's ResourceManager.", tree, warnings))
}

pub(crate) fn exclusivity(partitions: BTreeMap<String, bool>) -> Value {
    let labelled = partitions.into_iter().filter(|(name, _)| name != DEFAULT);
    labelled.map(|(name, is_exclusive)| (name, json!({"exclusive": is_exclusive}))).collect()
}

/// Requests name hosts, so a node is called by its host unless that has several.
fn with_short_names(rows: Map<String, Value>) -> Vec<Value> {
    let mut counts = BTreeMap::<String, usize>::new();
    rows.values().for_each(|it| *counts.entry(it["name"].to_string()).or_default() += 1);
    let named = rows.into_iter().map(|(id, mut row)| {
        if counts[&row["name"].to_string()] > 1 {
            row["name"] = id.into();
        }
        row
    });
    named.collect()
}

fn read_node(node: &Json<'_>, id: &str) -> Result<Value> {
    let host = node
        .text_at("nodeHostName")?
        .unwrap_or_else(|| id.rsplit_once(':').map_or(id, |(host, _)| host).into());
    let label = match &node.items(&["nodeLabels"])[..] {
        [] => String::new(),
        [only] => only.text()?,
        [_, second, ..] => return Err(second.error("a node has one label at most")),
    };
    let mut attributes = Map::new();
    for attribute in node.items(&["nodeAttributesInfo", "nodeAttributeInfo"]) {
        let (prefix, name) = (
            attribute.text_at("prefix")?.unwrap_or(ADMINS.into()),
            attribute.required("name")?.text()?,
        );
        let key = attribute_key(&prefix, &name);
        attributes.insert(key, attribute.text_at("value")?.unwrap_or_default().into());
    }
    Ok(Import::row(json!({
        "name": host,
        "partition": Some(partition(&label).map_err(|it| node.error(it))?).filter(|it| *it != DEFAULT),
        "rack": node.text_at("rack")?.as_deref().map(rack).filter(|it| !it.is_empty()),
        "resources": Import::quantities(&resources(node)?),
        "attributes": attributes,
    })))
}

/// Memory without a unit is in mebibytes.
pub(crate) fn add_resource(
    all: &mut Resources,
    name: &str,
    amount: &Json<'_>,
    unit: &str,
) -> Result<()> {
    let name = resource_name(name);
    let text = format!(
        "{}{}",
        amount.integer()?,
        if unit.is_empty() && name == "memory" { "Mi" } else { unit }
    );
    let amount: Quantity = text.parse().map_err(|cause| amount.error(cause))?;
    all.extend((amount > Quantity::ZERO).then(|| (name.into(), amount)));
    Ok(())
}

fn resources(node: &Json<'_>) -> Result<Resources> {
    let mut all = Resources::new();
    let Some(total) = node.get("totalResource") else {
        // Hadoop before 3.1 gives only what is used and what is free, which is negative on a node that has shrunk.
        for (name, unit, keys) in [
            ("memory", "Mi", ["usedMemoryMB", "availMemoryMB"]),
            ("cpu", "", ["usedVirtualCores", "availableVirtualCores"]),
        ] {
            let mut sum = 0;
            for part in keys.map(|key| node.required(key)) {
                let part = part?;
                sum += i64::from(
                    part.text()?
                        .parse::<i32>()
                        .map_err(|_| part.error("expected a whole number"))?,
                );
            }
            all.insert(
                name.into(),
                format!("{}{unit}", sum.max(0)).parse().map_err(|it| node.error(it))?,
            );
        }
        return Ok(all);
    };
    for name in ["memory", "vCores"] {
        add_resource(&mut all, name, &total.required(name)?, "")?;
    }
    for other in total.items(&["resourceInformations", "resourceInformation"]) {
        let unit = other.text_at("units")?.unwrap_or_default();
        add_resource(&mut all, &other.required("name")?.text()?, &other.required("value")?, &unit)?;
    }
    Ok(all)
}
