//! Finds the best nodes with enough room.
//!
//! A search intersects the bitmaps of room with the constraint's, and skips each word whose best key
//! cannot win.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::ControlFlow;

use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

use super::{BLOCK, NodeSets, RoomIndex, WORD};
use crate::ids::NodeId;
use crate::resources::Amounts;

const PACKING_WORDS: usize = 16;

type Filters<'a> = SmallVec<[&'a [usize]; 12]>;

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
