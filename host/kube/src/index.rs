//! Sets of objects, by something that they have in common.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::Hash;

use crate::object::{Key, Labels};

pub(crate) struct Index<By = Key, Item = Key>(HashMap<By, BTreeSet<Item>>);

impl<By, Item> Default for Index<By, Item> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<By: Hash + Eq, Item: Ord + Clone> Index<By, Item> {
    pub(crate) fn set_of<Q: Hash + Eq + ?Sized>(&self, by: &Q) -> Option<&BTreeSet<Item>>
    where
        By: Borrow<Q>,
    {
        self.0.get(by)
    }

    pub(crate) fn get<'a, Q: Hash + Eq + ?Sized>(
        &'a self,
        by: &Q,
    ) -> impl Iterator<Item = &'a Item> + use<'a, Q, By, Item>
    where
        By: Borrow<Q>,
    {
        self.set_of(by).into_iter().flatten()
    }

    pub(crate) fn set(&mut self, by: By, item: &Item, is_present: bool) {
        if is_present {
            self.0.entry(by).or_default().insert(item.clone());
        } else if let Some(items) = self.0.get_mut(&by) {
            items.remove(item);
            if items.is_empty() {
                self.0.remove(&by);
            }
        }
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// A label, and the values of which a node must have one. `None` says nothing of the node.
pub(crate) type Anchor<'a> = Option<(&'a str, &'a [String])>;

/// Things that serve only some nodes, so that a node need not be tried with all of them.
pub(crate) struct ByLabel<Item> {
    anywhere: BTreeSet<Item>,
    anchored: BTreeMap<String, Index<String, Item>>,
}

impl<Item> Default for ByLabel<Item> {
    fn default() -> Self {
        Self { anywhere: BTreeSet::new(), anchored: BTreeMap::new() }
    }
}

impl<Item: Ord + Clone> ByLabel<Item> {
    pub(crate) fn set(&mut self, anchor: Anchor<'_>, item: &Item, is_present: bool) {
        match anchor {
            None if is_present => drop(self.anywhere.insert(item.clone())),
            None => drop(self.anywhere.remove(item)),
            Some((label, values)) => {
                let index = self.anchored.entry(label.into()).or_default();
                for value in values {
                    index.set(value.clone(), item, is_present);
                }
                if index.is_empty() {
                    self.anchored.remove(label);
                }
            }
        }
    }

    /// Together they have all that may serve a node with these labels.
    pub(crate) fn near<'a>(
        &'a self,
        labels: &'a Labels,
    ) -> impl Iterator<Item = &'a BTreeSet<Item>> {
        let anchored =
            self.anchored.iter().filter_map(|(label, index)| index.set_of(labels.get(label)?));
        anchored.chain([&self.anywhere])
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.anywhere.is_empty() && self.anchored.is_empty()
    }
}

/// Puts `new` in place, or with `None`, takes out what is there. Unless nothing has changed, it
/// returns what was there.
pub(crate) fn store<T: PartialEq>(
    all: &mut BTreeMap<Key, T>,
    key: &Key,
    new: Option<T>,
) -> Option<Option<T>> {
    if all.get(key) == new.as_ref() {
        return None;
    }
    Some(match new {
        Some(new) => all.insert(key.clone(), new),
        None => all.remove(key),
    })
}

/// The old version of an object with `false`, and then the new one with `true`.
pub(crate) fn out_and_in<'a, T>(
    old: Option<&'a T>,
    new: Option<&'a T>,
) -> impl Iterator<Item = (&'a T, bool)> {
    old.map(|old| (old, false)).into_iter().chain(new.map(|new| (new, true)))
}
