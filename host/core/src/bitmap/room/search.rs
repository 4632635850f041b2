//! Finds the best nodes with enough room.
//!
//! A search intersects the bitmaps of room with the constraint's, and skips each word whose best key
//! cannot win.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::ControlFlow;

use smallvec::SmallVec;

use super::bands::FullBlocks;
use super::{Band, RoomIndex};
use crate::amounts::Amounts;
use crate::bitmap::set::{BLOCK, Block, WORD, Words, nodes_of};
use crate::bitmap::{NodeSet, NodeSets};
use crate::ids::NodeId;

const PACKING_WORDS: usize = 16;

type Found = SmallVec<[NodeId; 8]>;

impl RoomIndex {
    /// The first `count` nodes that are in all `sets` and have room.
    pub(crate) fn first(
        &self,
        sets: &NodeSets<'_>,
        request: &Amounts,
        count: usize,
    ) -> Vec<NodeId> {
        let mut nodes = Vec::new();
        self.each_word(&mut self.filters(None, &[], sets, request), |at, word| {
            for node in nodes_of(at, word).filter(|node| self.has_room(*node, request)) {
                nodes.push(node);
                if nodes.len() == count {
                    return ControlFlow::Break(());
                }
            }
            ControlFlow::Continue(u64::MAX)
        });
        nodes
    }

    fn has_room(&self, node: NodeId, request: &Amounts) -> bool {
        request.iter().all(|(resource, amount)| self.room(node, resource) >= amount)
    }

    /// The best node that is in all of `within` and `sets`, has room and is accepted.
    pub(crate) fn best(
        &self,
        within: &[&NodeSet],
        sets: &NodeSets<'_>,
        request: &Amounts,
        accept: impl FnMut(NodeId) -> bool,
    ) -> Option<NodeId> {
        let best = BestNodes::new(self, request, 1, accept);
        best.search_in_order(&mut self.filters(None, within, sets, request), usize::MAX).pop()
    }

    /// Up to `count` such nodes of one band with different keys, best first. It looks no further than
    /// [`PACKING_WORDS`] that could beat them, so on a large cluster the first nodes fill first.
    pub(crate) fn fullest(
        &self,
        band: Band,
        within: &[&NodeSet],
        sets: &NodeSets<'_>,
        request: &Amounts,
        count: usize,
        accept: impl FnMut(NodeId) -> bool,
    ) -> Found {
        let best =
            BestNodes { takes_equals: false, ..BestNodes::new(self, request, count, accept) };
        let mut filters = self.filters(Some(band), within, sets, request);
        best.search_in_order(&mut filters, PACKING_WORDS)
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
        let mut filters = self.filters(None, &[], sets, request);
        // A block stands for its words, and sorts before them, until it is the most promising.
        let mut promising = BinaryHeap::with_capacity(4 * BLOCK);
        let blocks = self.blocks(filters.sparsest);
        promising.extend(blocks.map(|(block, key)| Reverse((key, block * BLOCK, None))));
        let mut best = BestNodes::new(self, request, count, accept);
        while let Some(Reverse((key, at, word))) = promising.pop() {
            if key >= best.to_beat {
                break;
            }
            if let Some(word) = word {
                best.visit(at, word);
            } else if let Some(words) = filters.intersect(at / BLOCK) {
                let words = (at..).zip(words).filter(|(_, word)| *word != 0);
                let entry = |(at, word)| Reverse((self.lowest_in_word[at], at, Some(word)));
                promising.extend(words.map(entry));
            }
        }
        best.found
    }

    #[inline(always)]
    fn filters<'a>(
        &'a self,
        band: Option<Band>,
        within: &[&'a NodeSet],
        sets: &'a NodeSets<'_>,
        request: &Amounts,
    ) -> Filters<'a> {
        let mut all = SmallVec::new();
        for (resource, amount) in request.iter() {
            if let Some(nodes) = self.at_least(resource, amount) {
                all.push(nodes.blocks());
            }
        }
        if let Some(band) = band {
            all.push(self.bands.nodes(band).blocks());
        }
        let full = band.map(|band| self.bands.full_blocks(band, request));
        let of_room = all.len();
        for set in within {
            all.push(set.blocks());
        }
        for set in sets {
            all.push(set.blocks());
        }
        Filters { all, of_room, sparsest: sets[0].blocks(), full }
    }

    /// The blocks in which `set` has a node, each with its lowest key.
    fn blocks(&self, set: &[Block]) -> impl Iterator<Item = (usize, u64)> {
        let start = set.iter().take_while(|block| matches!(block, Block::Empty)).count();
        let blocks = set.iter().zip(&self.lowest_in_block).enumerate().skip(start);
        blocks
            .filter(|(_, (block, _))| !matches!(block, Block::Empty))
            .map(|(at, (_, key))| (at, *key))
    }

    /// Visits each word of the filters' intersection that has a node, and a key below what `visit`
    /// has last returned.
    fn each_word(
        &self,
        filters: &mut Filters<'_>,
        mut visit: impl FnMut(usize, u64) -> ControlFlow<(), u64>,
    ) {
        let mut to_beat = u64::MAX;
        for (block, lowest) in self.blocks(filters.sparsest) {
            if lowest >= to_beat {
                continue;
            }
            let Some(words) = filters.intersect(block) else { continue };
            for (at, word) in (block * BLOCK..).zip(words) {
                if word != 0 && self.lowest_in_word[at] < to_beat {
                    match visit(at, word) {
                        ControlFlow::Continue(key) => to_beat = key,
                        ControlFlow::Break(()) => return,
                    }
                }
            }
        }
    }
}

/// The sets that a node must be in.
struct Filters<'a> {
    all: SmallVec<[&'a [Block]; 12]>,
    /// So many of the first say which nodes have room.
    of_room: usize,
    sparsest: &'a [Block],
    full: Option<FullBlocks<'a>>,
}

impl Filters<'_> {
    /// The nodes of one block that are in all the sets, unless there are none.
    #[inline]
    fn intersect(&mut self, block: usize) -> Option<Words> {
        if self.full.as_ref().is_some_and(|full| full.contains(block)) {
            return None;
        }
        let mut words = [u64::MAX; BLOCK];
        for (position, set) in self.all.iter().enumerate() {
            if narrow(&mut words, set.get(block)) {
                continue;
            }
            if let Some(full) = &mut self.full
                && position < self.of_room
            {
                full.insert(block);
            }
            return None;
        }
        Some(words)
    }
}

/// Returns whether any node is left.
fn narrow(words: &mut Words, block: Option<&Block>) -> bool {
    match block {
        None | Some(Block::Empty) => false,
        Some(Block::Full) => true,
        Some(Block::Mixed(others)) => {
            *words = std::array::from_fn(|at| words[at] & others[at]);
            words.iter().fold(0, |any, word| any | word) != 0
        }
    }
}

/// The best nodes that a search has found so far.
struct BestNodes<'a, F> {
    index: &'a RoomIndex,
    request: &'a Amounts,
    accept: F,
    count: usize,
    takes_equals: bool,
    found: Found,
    to_beat: u64,
}

impl<'a, F: FnMut(NodeId) -> bool> BestNodes<'a, F> {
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

    /// `words_left` counts from the first word that has a node to offer.
    fn search_in_order(mut self, filters: &mut Filters<'_>, mut words_left: usize) -> Found {
        self.index.each_word(filters, |at, word| {
            self.visit(at, word);
            if !self.found.is_empty() {
                words_left -= 1;
            }
            if words_left == 0 {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(self.to_beat)
            }
        });
        self.found
    }

    fn visit(&mut self, at: usize, word: u64) {
        let Self { index, request, accept, count, found, .. } = self;
        // Most nodes are passed over for their key alone, so that test reads only local variables.
        let keys = &index.keys[at * WORD..][..WORD];
        let mut to_beat = self.to_beat;
        let mut repeated_key = None;
        for node in nodes_of(at, word) {
            let key = keys[node.index() % WORD];
            if key >= to_beat || repeated_key == Some(key) {
                continue;
            }
            let place = found.partition_point(|other| index.key(*other) <= key);
            let is_repeat = !self.takes_equals && place > 0 && index.key(found[place - 1]) == key;
            if is_repeat {
                repeated_key = Some(key);
            } else if index.has_room(node, request) && accept(node) {
                found.truncate(*count - 1);
                found.insert(place, node);
                if let Some(worst) = found.get(*count - 1) {
                    to_beat = index.key(*worst);
                    self.to_beat = to_beat;
                }
                if index.lowest_in_word[at] >= to_beat {
                    return;
                }
            }
        }
    }
}
