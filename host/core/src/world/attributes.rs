//! Every node's attributes, indexed both ways.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use slab::Slab;

use crate::api::AttributeType;
use crate::bitmap::{NodeSet, Posting};
use crate::ids::{KeyId, NodeId, ValueId};

/// The attributes that every cluster knows, in the order of their ids.
pub(super) const BUILT_IN: [&str; 3] = ["node", "rack", "partition"];

pub(crate) const NODE: KeyId = KeyId(0);
pub(crate) const RACK: KeyId = KeyId(1);
pub(crate) const PARTITION: KeyId = KeyId(2);

#[derive(Default)]
struct Key {
    name: Box<str>,
    declared: Option<AttributeType>,
    present: Posting,
    values: IndexMap<Box<str>, Posting, FxBuildHasher>,
}

pub(crate) struct Attributes {
    keys: Slab<Key>,
    ids: FxHashMap<Box<str>, KeyId>,
    by_node: Vec<Vec<(KeyId, ValueId)>>,
    /// The values of [`NODE`] and [`RACK`] again, close together, since most counts read one of them.
    places: Vec<[Option<ValueId>; 2]>,
}

impl Default for Attributes {
    fn default() -> Self {
        let mut attributes = Self {
            keys: Slab::new(),
            ids: FxHashMap::default(),
            by_node: Vec::new(),
            places: Vec::new(),
        };
        for name in BUILT_IN {
            attributes.intern(name);
        }
        attributes
    }
}

impl Attributes {
    pub(super) fn add_node(&mut self) {
        self.by_node.push(Vec::new());
        self.places.push([None; 2]);
    }

    pub(crate) fn all_nodes(&self) -> NodeSet {
        NodeSet::first(self.by_node.len())
    }

    pub(crate) fn key(&self, name: &str) -> Option<KeyId> {
        self.ids.get(name).copied()
    }

    pub(crate) fn key_name(&self, key: KeyId) -> &str {
        &self.keys[key.index()].name
    }

    pub(crate) fn key_count(&self) -> usize {
        self.keys.len()
    }

    pub(super) fn intern(&mut self, name: &str) -> KeyId {
        if let Some(key) = self.key(name) {
            return key;
        }
        let key = KeyId::at(self.keys.insert(Key { name: name.into(), ..Key::default() }));
        self.ids.insert(name.into(), key);
        key
    }

    /// Keeps the keys that are built in, declared, on some node or `in_use`.
    pub(super) fn forget_unused_keys(&mut self, in_use: &FxHashSet<KeyId>) {
        self.keys.retain(|index, key| {
            index <= PARTITION.index()
                || key.declared.is_some()
                || key.present.nodes().next().is_some()
                || in_use.contains(&KeyId::at(index))
        });
        self.ids.retain(|_, key| self.keys.contains(key.index()));
    }

    /// The keys that some node has.
    pub(crate) fn keys_in_use(&self) -> impl Iterator<Item = &str> {
        let in_use = self.keys.iter().filter(|(_, key)| key.present.nodes().next().is_some());
        in_use.map(|(_, key)| &*key.name)
    }

    pub(super) fn declare(&mut self, name: &str, value_type: AttributeType) {
        let key = self.intern(name);
        self.keys[key.index()].declared = Some(value_type);
    }

    pub(crate) fn declared(&self, name: &str) -> Option<AttributeType> {
        self.keys[self.key(name)?.index()].declared
    }

    pub(super) fn set(&mut self, node: NodeId, key: KeyId, text: Option<&str>) {
        let entry = &mut self.keys[key.index()];
        let own = &mut self.by_node[node];
        if let Some(at) = own.iter().position(|(other, _)| *other == key) {
            let (_, old_value) = own.swap_remove(at);
            entry.values[old_value.index()].remove(node);
            entry.present.remove(node);
        }
        if let Some(text) = text {
            let known = entry.values.get_index_of(text);
            let value = known
                .unwrap_or_else(|| entry.values.insert_full(text.into(), Posting::default()).0);
            entry.values[value].insert(node);
            entry.present.insert(node);
            own.push((key, ValueId::at(value)));
        }
        if let Some(place) = self.places[node].get_mut(key.index()) {
            *place = text.and(own.last()).map(|(_, value)| *value);
        }
    }

    pub(crate) fn value(&self, node: NodeId, key: KeyId) -> Option<ValueId> {
        match self.places[node].get(key.index()) {
            Some(value) => *value,
            None => self.by_node[node].iter().find(|it| it.0 == key).map(|(_, value)| *value),
        }
    }

    pub(crate) fn text(&self, node: NodeId, key: KeyId) -> Option<&str> {
        let (text, _) = self.keys[key.index()].values.get_index(self.value(node, key)?.index())?;
        Some(text)
    }

    /// All the keys and values of one node.
    pub(crate) fn of(&self, node: NodeId) -> impl Iterator<Item = (&str, &str)> {
        self.by_node[node].iter().filter_map(|(key, value)| {
            let key = &self.keys[key.index()];
            Some((&*key.name, &**key.values.get_index(value.index())?.0))
        })
    }

    pub(crate) fn with_key(&self, key: KeyId) -> &Posting {
        &self.keys[key.index()].present
    }

    pub(crate) fn with_value(&self, key: KeyId, value: ValueId) -> &Posting {
        &self.keys[key.index()].values[value.index()]
    }

    pub(crate) fn with_text(&self, key: KeyId, text: &str) -> Option<&Posting> {
        self.keys[key.index()].values.get(text)
    }

    /// The nodes that have the same value of `key` as `node`.
    pub(crate) fn alike(&self, node: NodeId, key: KeyId) -> Option<&Posting> {
        Some(self.with_value(key, self.value(node, key)?))
    }

    pub(crate) fn value_count(&self, key: KeyId) -> usize {
        self.keys[key.index()].values.len()
    }

    pub(super) fn value_text(&self, key: KeyId, value: ValueId) -> &str {
        self.keys[key.index()].values.get_index(value.index()).expect("it is a value of the key").0
    }

    pub(crate) fn values(&self, key: KeyId) -> impl Iterator<Item = (&str, &Posting)> {
        self.keys[key.index()].values.iter().map(|(text, nodes)| (&**text, nodes))
    }
}
