//! A node, as the files, the operator and the node itself describe it.

use std::collections::BTreeMap;

use heddle_core::{DEFAULT, NodeSpec};
use serde::{Deserialize, Serialize};

use crate::api::Quantities;

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Node {
    /// Whether it has joined through the API, and so exists even if no file lists it.
    pub(crate) is_registered: bool,
    pub(crate) operator: Layer,
    pub(crate) reported: Layer,
    pub(crate) is_draining: bool,
    /// That of its drain, in milliseconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) deadline: Option<u64>,
    /// From its first heartbeat on, silence makes it lost.
    pub(crate) is_watched: bool,
    pub(crate) is_lost: bool,
}

/// Work that another scheduler has placed.
#[derive(PartialEq, Eq)]
pub(crate) struct Occupant {
    pub(crate) node: String,
    pub(crate) resources: heddle_core::Resources,
    pub(crate) tags: Vec<String>,
}

/// What one source says of a node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Layer {
    pub(crate) resources: Quantities,
    /// The attributes, with `partition` and `rack`.
    pub(crate) labels: BTreeMap<String, String>,
}

impl Layer {
    pub(crate) fn new(spec: NodeSpec, has_partition: bool) -> Self {
        let mut labels = spec.attributes;
        labels.extend(spec.rack.map(|rack| ("rack".into(), rack)));
        labels.extend(has_partition.then(|| ("partition".into(), spec.partition)));
        Self { resources: crate::quantities(&spec.resources), labels }
    }

    /// Such as `ssd=true -spot`: how to get from `before` to this.
    pub(crate) fn changes_since(&self, before: &Self) -> String {
        let maps = [(&before.resources, &self.resources), (&before.labels, &self.labels)];
        let words = maps.into_iter().flat_map(|(old, new)| {
            let set = new.iter().filter(|(key, value)| old.get(*key) != Some(value));
            let removed = old.keys().filter(|key| !new.contains_key(*key));
            set.map(|(key, value)| format!("{key}={value}"))
                .chain(removed.map(|key| format!("-{key}")))
        });
        Vec::from_iter(words).join(" ")
    }
}

/// All that is said of one node.
#[derive(Clone, Copy)]
pub(crate) struct Layers<'a> {
    pub(crate) file: Option<&'a Layer>,
    pub(crate) record: Option<&'a Node>,
    /// The partitions that a node may choose.
    pub(crate) choices: &'a [String],
}

impl<'a> Layers<'a> {
    /// With their sources, the strongest last.
    fn each(self) -> impl Iterator<Item = (&'static str, &'a Layer)> {
        let (reported, operator) = self.record.map(|it| (&it.reported, &it.operator)).unzip();
        let all = [("node", reported), ("file", self.file), ("operator", operator)];
        all.into_iter().filter_map(|(source, layer)| Some((source, layer?)))
    }

    /// The partition that the node names for itself, if it may not choose that.
    pub(crate) fn refused_partition(self) -> Option<&'a String> {
        let chosen = self.record?.reported.labels.get("partition");
        chosen.filter(|it| *it != DEFAULT && !self.choices.contains(it))
    }

    /// Each label's value and source.
    pub(crate) fn labels(self) -> BTreeMap<&'a str, (&'a str, &'static str)> {
        let is_refused = |source, key| {
            (source, key) == ("node", "partition") && self.refused_partition().is_some()
        };
        let all = self.each().flat_map(|(source, layer)| {
            layer.labels.iter().map(move |(key, value)| (key.as_str(), (value.as_str(), source)))
        });
        all.filter(|(key, (_, source))| !is_refused(*source, *key)).collect()
    }

    pub(crate) fn label(self, key: &str) -> Option<&'a String> {
        self.each().filter_map(|(_, layer)| layer.labels.get(key)).last()
    }

    pub(crate) fn spec(self, name: &str) -> NodeSpec {
        let mut spec = NodeSpec::new(name);
        let resources = self.each().flat_map(|(_, layer)| &layer.resources);
        let parse = |text: &str| text.parse().expect("a quantity reads back as it was written");
        spec.resources = resources.map(|(name, text)| (name.clone(), parse(text))).collect();
        for (key, (value, _)) in self.labels() {
            match key {
                "partition" => spec.partition = value.into(),
                "rack" => spec.rack = Some(value.into()),
                _ => drop(spec.attributes.insert(key.into(), value.into())),
            }
        }
        spec
    }
}
