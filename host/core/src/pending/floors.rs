//! An ordered set that finds its first entry below some ceiling without visiting those before it.
//!
//! It is a treap in which each node knows the least of each measure in its subtree.

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

/// Some measures of an entry, or the least of each among several entries.
pub(super) type Floor = [i64; 7];

fn lower(a: Floor, b: Floor) -> Floor {
    std::array::from_fn(|at| a[at].min(b[at]))
}

struct Node<K> {
    key: K,
    height: u64,
    own: Floor,
    least: Floor,
    left: Floors<K>,
    right: Floors<K>,
}

pub(super) struct Floors<K>(Option<Box<Node<K>>>);

impl<K> Default for Floors<K> {
    fn default() -> Self {
        Self(None)
    }
}

impl<K: Copy + Ord + Hash> Floors<K> {
    pub(super) fn least(&self) -> Option<Floor> {
        self.0.as_ref().map(|node| node.least)
    }

    pub(super) fn first(&self) -> Option<K> {
        self.0.as_ref().map(|node| node.left.first().unwrap_or(node.key))
    }

    /// `key` must be new.
    pub(super) fn insert(&mut self, key: K, own: Floor) {
        // The hash alone would follow the order of near keys.
        let height = FxBuildHasher.hash_one(FxBuildHasher.hash_one(key).swap_bytes());
        let (left, right) = Default::default();
        let single = Self(Some(Box::new(Node { key, height, own, least: own, left, right })));
        let (below, above) = std::mem::take(self).split(key);
        *self = below.join(single).join(above);
    }

    pub(super) fn remove(&mut self, key: K) {
        let Some(mut node) = self.0.take() else { return };
        match key.cmp(&node.key) {
            Ordering::Less => node.left.remove(key),
            Ordering::Greater => node.right.remove(key),
            Ordering::Equal => return *self = node.left.join(node.right),
        }
        *self = Self::around(node);
    }

    /// The first answer of `pick` among the entries that are low enough. What is lower than such an
    /// entry in every measure must count as low enough too.
    pub(super) fn find<T>(
        &self,
        is_low: &impl Fn(&Floor) -> bool,
        pick: &impl Fn(K) -> Option<T>,
    ) -> Option<T> {
        let node = self.0.as_ref().filter(|node| is_low(&node.least))?;
        let own = || is_low(&node.own).then(|| pick(node.key))?;
        node.left.find(is_low, pick).or_else(own).or_else(|| node.right.find(is_low, pick))
    }

    fn around(mut node: Box<Node<K>>) -> Self {
        let children = [node.left.least(), node.right.least()];
        node.least = children.into_iter().flatten().fold(node.own, lower);
        Self(Some(node))
    }

    fn split(self, key: K) -> (Self, Self) {
        let Some(mut node) = self.0 else { return Default::default() };
        let rest;
        if node.key < key {
            (node.right, rest) = std::mem::take(&mut node.right).split(key);
            (Self::around(node), rest)
        } else {
            (rest, node.left) = std::mem::take(&mut node.left).split(key);
            (rest, Self::around(node))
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

    use super::*;

    #[test]
    fn it_finds_what_a_scan_finds() {
        let (mut rng, mut floors, mut plain) =
            (fastrand::Rng::with_seed(1), Floors::default(), BTreeMap::new());
        for _ in 0..20_000 {
            let (key, own, ceiling) =
                (rng.u32(..300), [(); 7].map(|()| rng.i64(0..9)), rng.i64(3..9));
            if plain.remove(&key).is_some() {
                floors.remove(key);
            } else {
                floors.insert(key, own);
                plain.insert(key, own);
            }
            let is_low = |floor: &Floor| floor.iter().all(|it| *it <= ceiling);
            let pick = |key: u32| (key % 2 == 1).then_some(key);
            let expected =
                plain.iter().filter(|(_, it)| is_low(it)).find_map(|(key, _)| pick(*key));
            assert_eq!(
                (floors.find(&is_low, &pick), floors.first()),
                (expected, plain.keys().next().copied())
            );
        }
    }
}
