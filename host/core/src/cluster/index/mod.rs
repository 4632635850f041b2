//! Each node's room and its key, kept so that a search can take a machine word of nodes at a time.
//!
//! For each amount that tasks ask for, a bitmap says which nodes have that much.

mod kinds;
mod search;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use smallvec::SmallVec;

pub(crate) use self::kinds::Kind;
use self::kinds::Kinds;
use super::NodeSet;
use super::set::{BLOCK, WORD};
use crate::ids::{NodeId, ResourceId};
use crate::resources::Amounts;

/// Beyond this many bitmaps for a resource, amounts share one with the round number below them.
const EXACT_LEVELS: usize = 32;

/// Sets that a node must be in, all of them. The first should be the sparsest.
pub(crate) type NodeSets<'a> = SmallVec<[Cow<'a, NodeSet>; 8]>;

pub(crate) fn intersection(sets: &NodeSets<'_>) -> NodeSet {
    let mut nodes = sets[0].clone().into_owned();
    sets[1..].iter().for_each(|set| nodes.intersect_with(set));
    nodes
}

/// One resource's room.
#[derive(Default)]
struct Levels {
    room: Vec<i64>,
    /// By rising amount: the nodes that have at least that much.
    at_least: Vec<(i64, NodeSet)>,
}

impl Levels {
    /// Returns the room before.
    fn set(&mut self, node: NodeId, room: i64) -> i64 {
        if self.room.len() <= node.index() {
            self.room.resize(node.index() + 1, 0);
        }
        let before = std::mem::replace(&mut self.room[node], room);
        let first = self.at_least.partition_point(|(level, _)| *level <= before.min(room));
        let crossed = self.at_least[first..].iter_mut();
        for (_, nodes) in crossed.take_while(|(level, _)| *level <= before.max(room)) {
            nodes.set(node, room > before);
        }
        before
    }

    fn prepare(&mut self, amount: i64) {
        let find = |amount| self.at_least.binary_search_by_key(&amount, |(level, _)| *level);
        let spare_bits = amount.ilog2().saturating_sub(3);
        let is_exact = self.at_least.len() < EXACT_LEVELS || find(amount).is_ok();
        let level = if is_exact { amount } else { amount >> spare_bits << spare_bits };
        if let Err(at) = find(level) {
            let nodes = (0..self.room.len()).map(NodeId::at).filter(|it| self.room[*it] >= level);
            self.at_least.insert(at, (level, nodes.collect()));
        }
    }
}

#[derive(Default)]
pub(crate) struct RoomIndex {
    resources: Vec<Levels>,
    pub(crate) kinds: Kinds,
    /// The node with the lowest key wins, and of equals the first that is seen.
    keys: Vec<u64>,
    lowest_in_word: Vec<u64>,
    lowest_in_block: Vec<u64>,
}

impl RoomIndex {
    fn levels(&mut self, resource: ResourceId) -> &mut Levels {
        if self.resources.len() <= resource.index() {
            self.resources.resize_with(resource.index() + 1, Levels::default);
        }
        &mut self.resources[resource]
    }

    pub(crate) fn set_room(&mut self, node: NodeId, resource: ResourceId, room: i64) {
        if self.levels(resource).set(node, room) < room {
            self.kinds.note_gain(node);
        }
    }

    pub(crate) fn set_key(&mut self, node: NodeId, key: u64) {
        let (node, word) = (node.index(), node.index() / WORD);
        if self.keys.len() <= node {
            let blocks = word / BLOCK + 1;
            self.keys.resize((word + 1) * WORD, u64::MAX);
            self.lowest_in_word.resize(blocks * BLOCK, u64::MAX);
            self.lowest_in_block.resize(blocks, u64::MAX);
        }
        let before = std::mem::replace(&mut self.keys[node], key);
        let word_before =
            follow(&mut self.lowest_in_word[word], before, key, &self.keys[word * WORD..][..WORD]);
        let block = &self.lowest_in_word[word / BLOCK * BLOCK..][..BLOCK];
        follow(
            &mut self.lowest_in_block[word / BLOCK],
            word_before,
            self.lowest_in_word[word],
            block,
        );
    }

    pub(crate) fn key(&self, node: NodeId) -> u64 {
        self.keys[node.index()]
    }

    pub(crate) fn room(&self, node: NodeId, resource: ResourceId) -> i64 {
        let levels = self.resources.get(resource.index());
        levels.and_then(|levels| levels.room.get(node.index())).copied().unwrap_or(0)
    }

    /// Makes the bitmaps for `request`. Searches are right without them, but slow.
    pub(crate) fn prepare(&mut self, request: &Amounts) {
        request.iter().for_each(|(resource, amount)| self.levels(resource).prepare(amount));
    }

    /// The nodes that have `amount`, and perhaps some that have a little less.
    fn at_least(&self, resource: ResourceId, amount: i64) -> Option<&NodeSet> {
        let levels = &self.resources.get(resource.index())?.at_least;
        levels[..levels.partition_point(|(level, _)| *level <= amount)].last().map(|(_, set)| set)
    }

    /// Takes out of `nodes` those that lack room for `request`.
    pub(crate) fn retain_roomy(&self, nodes: &mut NodeSet, request: &Amounts) {
        for (resource, amount) in request.iter() {
            let Some(levels) = self.resources.get(resource.index()) else {
                return *nodes = NodeSet::default();
            };
            let next = levels.at_least.partition_point(|(level, _)| *level < amount);
            self.at_least(resource, amount).inspect(|maybe| nodes.intersect_with(maybe));
            if levels.at_least.get(next).is_some_and(|(level, _)| *level == amount) {
                continue;
            }
            let mut unsure = nodes.clone();
            levels.at_least.get(next).inspect(|(_, surely)| unsure.difference_with(surely));
            unsure
                .iter()
                .filter(|node| self.room(*node, resource) < amount)
                .for_each(|node| nodes.remove(node));
        }
    }
}

/// Keeps `lowest` the least of `all` when one of those has changed. Returns what it was.
fn follow(lowest: &mut u64, before: u64, now: u64, all: &[u64]) -> u64 {
    let has_risen = now > *lowest && before == *lowest;
    let least = if has_risen { all.iter().copied().fold(now, u64::min) } else { now.min(*lowest) };
    std::mem::replace(lowest, least)
}
