//! Each node's room and its key, kept so that a search can take a machine word of nodes at a time.
//!
//! For each amount that tasks ask for, a bitmap says which nodes have that much.

mod bands;
mod search;
#[cfg(test)]
mod tests;

pub(crate) use self::bands::Band;
use self::bands::Bands;
use super::NodeSet;
use super::set::{BLOCK, WORD};
use crate::amounts::Amounts;
use crate::ids::{NodeId, ResourceId};

/// Beyond this many bitmaps for a resource, amounts share one with the round number below them.
const EXACT_LEVELS: usize = 32;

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
        if let Err(position) = find(level) {
            let all = (0..self.room.len()).map(NodeId::at);
            let nodes = all.filter(|node| self.room[*node] >= level).collect();
            self.at_least.insert(position, (level, nodes));
        }
    }
}

#[derive(Default)]
pub(crate) struct RoomIndex {
    resources: Vec<Levels>,
    bands: Bands,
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
        let before = self.levels(resource).set(node, room);
        if before < room {
            self.bands.note_gain(node);
        }
    }

    pub(crate) fn set_key(&mut self, node: NodeId, key: u64) {
        let word = node.index() / WORD;
        let block = word / BLOCK;
        if self.keys.len() <= node.index() {
            self.keys.resize((word + 1) * WORD, u64::MAX);
            self.lowest_in_word.resize((block + 1) * BLOCK, u64::MAX);
            self.lowest_in_block.resize(block + 1, u64::MAX);
        }
        let key_before = std::mem::replace(&mut self.keys[node], key);

        let lowest_before = self.lowest_in_word[word];
        let keys = &self.keys[word * WORD..][..WORD];
        let lowest = new_lowest(lowest_before, key_before, key, keys);
        self.lowest_in_word[word] = lowest;

        let words = &self.lowest_in_word[block * BLOCK..][..BLOCK];
        self.lowest_in_block[block] =
            new_lowest(self.lowest_in_block[block], lowest_before, lowest, words);
    }

    pub(crate) fn set_band(&mut self, node: NodeId, band: Band) {
        self.bands.set(node, band);
    }

    pub(crate) fn has_band(&self, band: Band) -> bool {
        self.bands.has(band)
    }

    pub(crate) fn key(&self, node: NodeId) -> u64 {
        self.keys[node]
    }

    pub(crate) fn room(&self, node: NodeId, resource: ResourceId) -> i64 {
        let levels = self.resources.get(resource.index());
        levels.and_then(|levels| levels.room.get(node.index())).copied().unwrap_or(0)
    }

    /// Makes the bitmaps for `request`. Searches are right without them, but slow.
    pub(crate) fn prepare(&mut self, request: &Amounts) {
        for (resource, amount) in request.iter() {
            self.levels(resource).prepare(amount);
        }
    }

    /// The nodes that have `amount`, and perhaps some that have a little less.
    fn at_least(&self, resource: ResourceId, amount: i64) -> Option<&NodeSet> {
        let levels = &self.resources.get(resource.index())?.at_least;
        let reached = levels.partition_point(|(level, _)| *level <= amount);
        let (_, nodes) = levels[..reached].last()?;
        Some(nodes)
    }

    /// Takes out of `nodes` those that lack room for `request`.
    pub(crate) fn retain_roomy(&self, nodes: &mut NodeSet, request: &Amounts) {
        for (resource, amount) in request.iter() {
            let Some(levels) = self.resources.get(resource.index()) else {
                *nodes = NodeSet::default();
                return;
            };
            if let Some(perhaps) = self.at_least(resource, amount) {
                nodes.intersect_with(perhaps);
            }
            let next = levels.at_least.partition_point(|(level, _)| *level < amount);
            let next = levels.at_least.get(next);
            if next.is_some_and(|(level, _)| *level == amount) {
                continue;
            }
            let mut unsure = nodes.clone();
            if let Some((_, surely)) = next {
                unsure.difference_with(surely);
            }
            for node in unsure.iter() {
                if self.room(node, resource) < amount {
                    nodes.remove(node);
                }
            }
        }
    }
}

/// The least of `all`, which was `lowest` until one of them changed from `before` to `now`.
fn new_lowest(lowest: u64, before: u64, now: u64, all: &[u64]) -> u64 {
    let lowest_has_risen = before == lowest && now > lowest;
    if lowest_has_risen { all.iter().copied().fold(now, u64::min) } else { now.min(lowest) }
}
