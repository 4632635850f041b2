//! Nodes.

use heddle_core::{DEFAULT, Resources};
use heddle_scenario::Import;
use heddle_units::Quantity;
use serde_json::json;

use super::{MAX_COUNT, Trace};
use crate::json::Json;
use crate::nodes::add_resource;
use crate::{Result, partition, rack};

/// The simulator's own, for a node that gives none.
fn default_resources() -> Resources {
    let memory = Quantity::from_units(10 << 30, 1);
    Resources::from([("cpu".into(), 10.into()), ("memory".into(), memory)])
}

impl Trace<'_> {
    fn add_node(&mut self, name: &str, rack: &str, partition: &str, resources: &Resources) {
        let rack = Some(rack).filter(|it| !it.is_empty());
        let partition = Some(partition).filter(|it| *it != DEFAULT);
        let row = json!({"name": name, "partition": partition, "rack": rack, "resources": Import::quantities(resources)});
        if self.nodes.insert(name.into(), Import::row(row)).is_some() {
            self.note(format!("the node `{name}` is there twice, and the last counts"));
        }
    }

    pub(super) fn read_rack(&mut self, object: &Json<'_>) -> Result<()> {
        let own = object.required("rack")?.text()?;
        for node in object.items(&["nodes"]) {
            let Some(name) = node.text_at("node")?.filter(|it| !it.trim().is_empty()) else {
                self.note(node.error("a node without a name is left out").message);
                continue;
            };
            let mut resources = default_resources();
            for key in node.keys().filter(|key| !matches!(*key, "node" | "labels")) {
                let Some(amount) = node.get(key) else { continue };
                resources.remove(crate::resource_name(key));
                add_resource(&mut resources, key, &amount, "")?;
            }
            let labels = match node.get("labels") {
                Some(list) => self.read_labels(&list)?,
                None => Vec::new(),
            };
            if labels.len() > 1 {
                self.note(format!("the node `{name}` has several labels, and is put in the first"));
            }
            self.add_node(
                &name,
                rack(&own),
                labels.first().map_or(DEFAULT, String::as_str),
                &resources,
            );
        }
        Ok(())
    }

    /// Such as `a, b(exclusive=false)`.
    fn read_labels(&mut self, list: &Json<'_>) -> Result<Vec<String>> {
        let text = list.text()?;
        let mut names = Vec::new();
        for label in text.split(',').map(str::trim).filter(|it| !it.is_empty()) {
            let (name, options) = label.split_once('(').unwrap_or((label, "exclusive=true)"));
            let is_exclusive = match options.replace(' ', "").to_ascii_lowercase().as_str() {
                "exclusive=true)" => true,
                "exclusive=false)" => false,
                _ => {
                    return Err(
                        list.error(format!("`{label}` is neither NAME nor NAME(exclusive=false)"))
                    );
                }
            };
            let name = partition(name.trim()).map_err(|it| list.error(it))?.to_owned();
            self.partitions.insert(name.clone(), is_exclusive);
            names.push(name);
        }
        Ok(names)
    }

    pub(super) fn make_nodes(&mut self, object: &Json<'_>) -> Result<()> {
        let count = object.required("num.nodes")?.integer()?;
        let racks = object.integer_at("num.racks")?.unwrap_or(1).max(1);
        if count > (MAX_COUNT.saturating_sub(self.nodes.len())) as u64 {
            return Err(object.error(format!("`num.nodes` is over the limit of {MAX_COUNT}")));
        }
        let resources = default_resources();
        for at in 0..count {
            self.add_node(
                &format!("node{at}"),
                &format!("rack{}", at % racks),
                DEFAULT,
                &resources,
            );
        }
        Ok(())
    }

    /// As the simulator does without a topology.
    pub(super) fn add_named_hosts(&mut self) {
        for (name, rack) in std::mem::take(&mut self.hosts) {
            self.add_node(&name, &rack, DEFAULT, &default_resources());
        }
    }
}
