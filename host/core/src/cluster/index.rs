//! Finds the best node with enough room, a machine word of nodes at a time.
//!
//! For each amount that tasks ask for, a bitmap says which nodes have that much. A search intersects
//! those with the constraint's bitmaps, and skips each word whose best key cannot win.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::ControlFlow;

use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

use crate::ids::{NodeId, ResourceId};
use crate::resources::Amounts;

const WORD: usize = usize::BITS as usize;

/// Words are intersected, and skipped, so many at a time.
const BLOCK: usize = 16;

const PACKING_WORDS: usize = 16;

/// Beyond this many bitmaps for a resource, amounts share one with the round number below them.
const EXACT_LEVELS: usize = 32;

/// Sets that a node must be in, all of them. The first should be the sparsest.
pub(crate) type NodeSets<'a> = SmallVec<[Cow<'a, FixedBitSet>; 8]>;

type Filters<'a> = SmallVec<[&'a [usize]; 12]>;

type Found = SmallVec<[NodeId; 8]>;

pub(crate) fn intersection(sets: &NodeSets<'_>) -> FixedBitSet {
    let mut nodes = sets[0].clone().into_owned();
    sets[1..].iter().for_each(|set| nodes.intersect_with(set));
    nodes
}

/// One resource's room.
#[derive(Default)]
struct Levels {
    room: Vec<i64>,
    /// By rising amount: the nodes that have at least that much.
    at_least: Vec<(i64, FixedBitSet)>,
}

impl Levels {
    fn set(&mut self, node: usize, room: i64) {
        if self.room.len() <= node {
            self.room.resize(node + 1, 0);
            self.at_least.iter_mut().for_each(|(_, nodes)| nodes.grow(node + 1));
        }
        let before = std::mem::replace(&mut self.room[node], room);
        let first = self.at_least.partition_point(|(level, _)| *level <= before.min(room));
        let crossed = self.at_least[first..].iter_mut();
        for (_, nodes) in crossed.take_while(|(level, _)| *level <= before.max(room)) {
            nodes.set(node, room > before);
        }
    }

    fn prepare(&mut self, amount: i64) {
        let find = |amount| self.at_least.binary_search_by_key(&amount, |(level, _)| *level);
        let spare_bits = amount.ilog2().saturating_sub(3);
        let is_exact = self.at_least.len() < EXACT_LEVELS || find(amount).is_ok();
        let level = if is_exact { amount } else { amount >> spare_bits << spare_bits };
        if let Err(at) = find(level) {
            let mut nodes = FixedBitSet::with_capacity(self.room.len());
            nodes.extend((0..self.room.len()).filter(|node| self.room[*node] >= level));
            self.at_least.insert(at, (level, nodes));
        }
    }
}

#[derive(Default)]
pub(crate) struct RoomIndex {
    resources: Vec<Levels>,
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
        self.levels(resource).set(node.index(), room);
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
    fn at_least(&self, resource: ResourceId, amount: i64) -> Option<&FixedBitSet> {
        let levels = &self.resources.get(resource.index())?.at_least;
        levels[..levels.partition_point(|(level, _)| *level <= amount)].last().map(|(_, set)| set)
    }

    /// Takes out of `nodes` those that lack room for `request`.
    pub(crate) fn retain_roomy(&self, nodes: &mut FixedBitSet, request: &Amounts) {
        for (resource, amount) in request.iter() {
            let Some(levels) = self.resources.get(resource.index()) else { return nodes.clear() };
            let next = levels.at_least.partition_point(|(level, _)| *level < amount);
            self.at_least(resource, amount).inspect(|maybe| nodes.intersect_with(maybe));
            if levels.at_least.get(next).is_some_and(|(level, _)| *level == amount) {
                continue;
            }
            let mut unsure = nodes.clone();
            levels.at_least.get(next).inspect(|(_, surely)| unsure.difference_with(surely));
            unsure
                .ones()
                .filter(|node| self.room(NodeId::at(*node), resource) < amount)
                .for_each(|node| nodes.remove(node));
        }
    }

    /// The first `count` nodes that are in all `sets` and have room.
    pub(crate) fn first(
        &self,
        sets: &NodeSets<'_>,
        request: &Amounts,
        count: usize,
    ) -> Vec<NodeId> {
        let mut nodes = Vec::new();
        _ = self.each_word(&self.filters(&[], sets, request), |at, word| {
            nodes.extend(
                nodes_of(at, word)
                    .filter(|node| self.has_room(*node, request))
                    .take(count - nodes.len()),
            );
            if nodes.len() == count {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(u64::MAX)
            }
        });
        nodes
    }

    fn has_room(&self, node: NodeId, request: &Amounts) -> bool {
        request.iter().all(|(id, amount)| self.room(node, id) >= amount)
    }

    /// The best node that is in all of `within` and `sets`, has room and is accepted.
    pub(crate) fn best(
        &self,
        within: &[&FixedBitSet],
        sets: &NodeSets<'_>,
        request: &Amounts,
        accept: impl FnMut(NodeId) -> bool,
    ) -> Option<NodeId> {
        Search::new(self, request, 1, accept)
            .in_order(&self.filters(within, sets, request), usize::MAX)
            .pop()
    }

    /// Up to `count` such nodes with different keys, best first. It looks no further than
    /// [`PACKING_WORDS`] that could beat them, so on a large cluster the first nodes fill first.
    pub(crate) fn fullest(
        &self,
        within: &[&FixedBitSet],
        sets: &NodeSets<'_>,
        request: &Amounts,
        count: usize,
        accept: impl FnMut(NodeId) -> bool,
    ) -> Found {
        let search = Search { takes_equals: false, ..Search::new(self, request, count, accept) };
        search.in_order(&self.filters(within, sets, request), PACKING_WORDS)
    }

    /// The best `count` such nodes, best first. It visits the most promising words first, which
    /// pays where keys fall as node numbers rise, as those of the youngest loans do.
    pub(crate) fn ranked(
        &self,
        sets: &NodeSets<'_>,
        request: &Amounts,
        count: usize,
        accept: impl FnMut(NodeId) -> bool,
    ) -> Found {
        let mut words = Vec::new();
        _ = self.each_word(&self.filters(&[], sets, request), |at, word| {
            words.push(Reverse((self.lowest_in_word[at], at, word)));
            ControlFlow::Continue(u64::MAX)
        });
        let (mut words, mut search) =
            (BinaryHeap::from(words), Search::new(self, request, count, accept));
        while let Some(Reverse((_, at, word))) = words.pop().filter(|it| it.0.0 < search.to_beat) {
            search.visit(at, word);
        }
        search.found
    }

    fn filters<'a>(
        &'a self,
        within: &[&'a FixedBitSet],
        sets: &'a NodeSets<'_>,
        request: &Amounts,
    ) -> Filters<'a> {
        let roomy = request.iter().filter_map(|(resource, amount)| self.at_least(resource, amount));
        let (first, rest) = (&*sets[0], sets[1..].iter().map(|set| &**set));
        [first]
            .into_iter()
            .chain(roomy)
            .chain(within.iter().copied())
            .chain(rest)
            .map(FixedBitSet::as_slice)
            .collect()
    }

    /// Visits each word of the filters' intersection that has a node, and a key below what `visit`
    /// has last returned.
    fn each_word(
        &self,
        filters: &Filters<'_>,
        mut visit: impl FnMut(usize, usize) -> ControlFlow<(), u64>,
    ) -> ControlFlow<()> {
        let length =
            filters.iter().fold(self.lowest_in_word.len(), |length, set| length.min(set.len()));
        let mut to_beat = u64::MAX;
        for (start, lowest) in (0..length).step_by(BLOCK).zip(&self.lowest_in_block) {
            if *lowest >= to_beat {
                continue;
            }
            let (end, mut block) = (length.min(start + BLOCK), [usize::MAX; BLOCK]);
            let has_some = filters.iter().all(|set| narrow(&mut block, &set[start..end]));
            for (at, word) in (start..end).zip(block).take_while(|_| has_some) {
                if word != 0 && self.lowest_in_word[at] < to_beat {
                    to_beat = visit(at, word)?;
                }
            }
        }
        ControlFlow::Continue(())
    }
}

/// Keeps `lowest` the least of `all` when one of those has changed. Returns what it was.
fn follow(lowest: &mut u64, before: u64, now: u64, all: &[u64]) -> u64 {
    let has_risen = now > *lowest && before == *lowest;
    let least = if has_risen { all.iter().copied().fold(now, u64::min) } else { now.min(*lowest) };
    std::mem::replace(lowest, least)
}

fn nodes_of(at: usize, mut word: usize) -> impl Iterator<Item = NodeId> {
    std::iter::from_fn(move || {
        let node = (word != 0).then(|| NodeId::at(at * WORD + word.trailing_zeros() as usize))?;
        word &= word - 1;
        Some(node)
    })
}

/// Returns whether any node is left.
fn narrow(block: &mut [usize; BLOCK], set: &[usize]) -> bool {
    let keep = |any, (word, other): (&mut usize, &usize)| {
        *word &= other;
        any | *word
    };
    // A length that the compiler knows lets it use vector instructions.
    match <&[usize; BLOCK]>::try_from(set) {
        Ok(set) => block.iter_mut().zip(set).fold(0, keep) != 0,
        Err(_) => block.iter_mut().zip(set).fold(0, keep) != 0,
    }
}

/// The best nodes so far.
struct Search<'a, F> {
    index: &'a RoomIndex,
    request: &'a Amounts,
    accept: F,
    count: usize,
    takes_equals: bool,
    found: Found,
    to_beat: u64,
}

impl<'a, F: FnMut(NodeId) -> bool> Search<'a, F> {
    fn new(index: &'a RoomIndex, request: &'a Amounts, count: usize, accept: F) -> Self {
        Self {
            index,
            request,
            accept,
            count,
            takes_equals: true,
            found: Found::new(),
            to_beat: u64::MAX,
        }
    }

    /// `words` counts from the first that has a node to offer.
    fn in_order(mut self, filters: &Filters<'_>, mut words: usize) -> Found {
        _ = self.index.each_word(filters, |at, word| {
            self.visit(at, word);
            words -= usize::from(!self.found.is_empty());
            if words == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(self.to_beat) }
        });
        self.found
    }

    fn visit(&mut self, at: usize, word: usize) {
        let Self { index, request, accept, count, found, to_beat, .. } = self;
        let mut last_key = None;
        for node in nodes_of(at, word) {
            let key = index.key(node);
            if key >= *to_beat || last_key == Some(key) {
                continue;
            }
            let place = found.partition_point(|other| index.key(*other) <= key);
            let is_repeat = !self.takes_equals && place > 0 && index.key(found[place - 1]) == key;
            if is_repeat {
                last_key = Some(key);
            } else if index.has_room(node, request) && accept(node) {
                found.truncate(*count - 1);
                found.insert(place, node);
                found.get(*count - 1).inspect(|worst| *to_beat = index.key(**worst));
                if index.lowest_in_word[at] >= *to_beat {
                    return;
                }
            }
        }
    }
}
