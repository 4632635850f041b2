//! An ordered set that finds its first entry below some ceiling without visiting those before it.
//!
//! It is a treap in which each node knows the least of each measure in its subtree.

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

/// Some measures of an entry, or the least of each among several entries.
type Measures<const N: usize> = [i64; N];

fn lower<const N: usize>(one: Measures<N>, other: Measures<N>) -> Measures<N> {
    std::array::from_fn(|index| one[index].min(other[index]))
}

struct Node<K, const N: usize> {
    key: K,
    height: u64,
    own: Measures<N>,
    least: Measures<N>,
    left: MinTree<K, N>,
    right: MinTree<K, N>,
}

impl<K: Copy + Ord + Hash, const N: usize> Node<K, N> {
    fn follow_children(&mut self) {
        let children = [self.left.least(), self.right.least()];
        self.least = children.into_iter().flatten().fold(self.own, lower);
    }
}

pub(crate) struct MinTree<K, const N: usize>(Option<Box<Node<K, N>>>);

impl<K, const N: usize> Default for MinTree<K, N> {
    fn default() -> Self {
        Self(None)
    }
}

impl<K: Copy + Ord + Hash, const N: usize> MinTree<K, N> {
    pub(crate) fn least(&self) -> Option<Measures<N>> {
        self.0.as_ref().map(|node| node.least)
    }

    pub(crate) fn first(&self) -> Option<K> {
        self.0.as_ref().map(|node| node.left.first().unwrap_or(node.key))
    }

    /// `key` must be new.
    pub(crate) fn insert(&mut self, key: K, own: Measures<N>) {
        // The hash alone would follow the order of near keys.
        let height = FxBuildHasher.hash_one(FxBuildHasher.hash_one(key).swap_bytes());
        let node = Node { key, height, own, least: own, left: Self(None), right: Self(None) };
        let (below, above) = std::mem::take(self).split(key);
        *self = below.join(Self(Some(Box::new(node)))).join(above);
    }

    pub(crate) fn remove(&mut self, key: K) {
        let Some(mut node) = self.0.take() else { return };
        match key.cmp(&node.key) {
            Ordering::Less => node.left.remove(key),
            Ordering::Greater => node.right.remove(key),
            Ordering::Equal => {
                *self = node.left.join(node.right);
                return;
            }
        }
        *self = Self::around(node);
    }

    /// Gives an entry new measures, which is quicker than to remove and insert it. Returns whether
    /// [`Self::least`] has changed.
    pub(crate) fn update(&mut self, key: K, own: Measures<N>) -> bool {
        let Some(node) = &mut self.0 else { return false };
        let has_changed = match key.cmp(&node.key) {
            Ordering::Less => node.left.update(key, own),
            Ordering::Greater => node.right.update(key, own),
            Ordering::Equal => std::mem::replace(&mut node.own, own) != own,
        };
        let before = node.least;
        if has_changed {
            node.follow_children();
        }
        node.least != before
    }

    /// The first answer of `pick` among the entries that are low enough. What is lower than such an
    /// entry in every measure must count as low enough too.
    pub(crate) fn find<T>(
        &self,
        is_low: &impl Fn(&Measures<N>) -> bool,
        pick: &mut impl FnMut(K) -> Option<T>,
    ) -> Option<T> {
        let node = self.0.as_ref().filter(|node| is_low(&node.least))?;
        if let Some(found) = node.left.find(is_low, pick) {
            return Some(found);
        }
        if is_low(&node.own)
            && let Some(found) = pick(node.key)
        {
            return Some(found);
        }
        node.right.find(is_low, pick)
    }

    /// The tree of a node whose children have changed.
    fn around(mut node: Box<Node<K, N>>) -> Self {
        node.follow_children();
        Self(Some(node))
    }

    /// The entries below `key`, and the rest.
    fn split(self, key: K) -> (Self, Self) {
        let Some(mut node) = self.0 else { return Default::default() };
        if node.key < key {
            let (below, above) = std::mem::take(&mut node.right).split(key);
            node.right = below;
            (Self::around(node), above)
        } else {
            let (below, above) = std::mem::take(&mut node.left).split(key);
            node.left = above;
            (below, Self::around(node))
        }
    }

    fn join(self, above: Self) -> Self {
        match (self.0, above.0) {
            (Some(mut low), Some(high)) if low.height > high.height => {
                low.right = std::mem::take(&mut low.right).join(Self(Some(high)));
                Self::around(low)
            }
            (low @ Some(_), Some(mut high)) => {
                high.left = Self(low).join(std::mem::take(&mut high.left));
                Self::around(high)
            }
            (low, high) => Self(low.or(high)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use crate::min_tree::{Measures, MinTree};

    #[test]
    fn it_finds_what_a_scan_finds() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut tree = MinTree::default();
        let mut plain = BTreeMap::new();
        for _ in 0..20_000 {
            let key = rng.u32(..300);
            let own = [(); 7].map(|()| rng.i64(0..9));
            let ceiling = rng.i64(3..9);
            if plain.contains_key(&key) && rng.bool() {
                tree.update(key, own);
                plain.insert(key, own);
            } else if plain.remove(&key).is_some() {
                tree.remove(key);
            } else {
                tree.insert(key, own);
                plain.insert(key, own);
            }
            let is_low = |measures: &Measures<7>| measures.iter().all(|it| *it <= ceiling);
            let mut pick = |key: u32| (key % 2 == 1).then_some(key);
            let expected =
                plain.iter().filter(|(_, it)| is_low(it)).find_map(|(key, _)| pick(*key));
            assert_eq!(
                (tree.find(&is_low, &mut pick), tree.first()),
                (expected, plain.keys().next().copied())
            );
        }
    }
}
