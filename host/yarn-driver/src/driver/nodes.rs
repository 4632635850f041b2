//! NodeManagers as nodes.
//!
//! A node is named as requests name it, which is by its host. Where a host has several, the later ones
//! go by `host:port`, and a request for the host is one for any of them.

use std::sync::Arc;

use heddle_core::NodeSpec;
use heddle_server::embed::Books;
use heddle_yarn::names::{attribute_key, partition, rack};
use rustc_hash::FxHashMap;

use crate::protocol::Node;

struct Known {
    /// In the engine.
    name: String,
    /// In requests.
    place: String,
    rack: String,
}

#[derive(Default)]
pub(super) struct Nodes {
    by_id: FxHashMap<Arc<str>, Known>,
    ids_by_name: FxHashMap<String, Arc<str>>,
    /// For each host, and each rack: the ids of its nodes.
    by_place: FxHashMap<String, Vec<Arc<str>>>,
}

impl Nodes {
    pub(super) fn put(&mut self, books: &mut Books<'_>, node: Node) {
        let is_known = self.by_id.contains_key(node.id.as_str());
        let name = match self.by_id.get(node.id.as_str()) {
            Some(known) => known.name.clone(),
            None if self.ids_by_name.contains_key(&node.name) => node.id.clone(),
            None => node.name.clone(),
        };
        let put =
            spec_of(&node, &name).and_then(|spec| books.put_node_as(spec, is_vetted, node.paused));
        if let Err(cause) = put {
            tracing::warn!(node = ?node.id, "a node takes no containers: {cause}");
            // It still needs a place for what runs on it.
            let mut bare = NodeSpec::new(&name);
            if let Some(id) = books.scheduler().node(&name) {
                let scheduler = books.scheduler();
                bare.partition = scheduler.partition_name(scheduler.node_partition(id)).to_owned();
            }
            if books.put_node_as(bare, is_vetted, true).is_err() && !is_known {
                return;
            }
        }
        self.remove(&node.id);
        let id = Arc::<str>::from(node.id);
        self.ids_by_name.insert(name.clone(), id.clone());
        for place in [&node.name, &node.rack] {
            self.by_place.entry(place.clone()).or_default().push(id.clone());
        }
        self.by_id.insert(id, Known { name, place: node.name, rack: node.rack });
    }

    /// Returns its name.
    pub(super) fn remove(&mut self, id: &str) -> Option<String> {
        let Known { name, place, rack } = self.by_id.remove(id)?;
        self.ids_by_name.remove(&name);
        for place in [place, rack] {
            let Some(ids) = self.by_place.get_mut(&place) else { continue };
            ids.retain(|other| **other != *id);
            if ids.is_empty() {
                self.by_place.remove(&place);
            }
        }
        Some(name)
    }

    pub(super) fn name(&self, id: &str) -> Option<&str> {
        Some(&self.by_id.get(id)?.name)
    }

    /// For a node that the engine has.
    pub(super) fn id(&self, name: &str) -> &Arc<str> {
        &self.ids_by_name[name]
    }

    /// A node's host and its rack, as requests name them.
    pub(super) fn places_of(&self, id: &str) -> Option<[&str; 2]> {
        let known = self.by_id.get(id)?;
        Some([&known.place, &known.rack])
    }

    /// Whether a host or a rack has any node.
    pub(super) fn has_place(&self, place: &str) -> bool {
        self.by_place.contains_key(place)
    }

    pub(super) fn rack_of(&self, host: &str) -> Option<&str> {
        Some(&self.by_id[self.by_place.get(host)?.first()?].rack)
    }

    /// The names of a host's nodes, and the name that the next would get.
    pub(super) fn names_on(&self, host: &str) -> Vec<String> {
        let ids = self.by_place.get(host).into_iter().flatten();
        let others = ids.map(|id| &self.by_id[id].name).filter(|name| *name != host);
        [host.to_owned()].into_iter().chain(others.cloned()).collect()
    }
}

/// A NodeManager's own script can give it any attribute with this prefix.
fn is_vetted(key: &str) -> bool {
    !key.starts_with("nm.yarn.io/")
}

fn spec_of(node: &Node, name: &str) -> Result<NodeSpec, String> {
    let mut spec = NodeSpec::new(name);
    spec.partition = partition(&node.label)?.to_owned();
    spec.rack = Some(rack(&node.rack).to_owned()).filter(|rack| !rack.is_empty());
    spec.resources = node.resources.read()?;
    if name != node.host {
        spec.attributes.insert("address".into(), node.host.clone());
    }
    for attribute in &node.attributes {
        let key = attribute_key(&attribute.prefix, &attribute.name);
        spec.attributes.insert(key, attribute.value.clone());
    }
    Ok(spec)
}
