//! A set of nodes, as a bitmap that takes no room and no time where it is all ones or all zeros.
//!
//! On a large cluster most sets are so in most places: a partition, the nodes on which one job runs,
//! those that are full. Roaring bitmaps have the same idea, but a block of theirs is a whole cluster.

use crate::ids::NodeId;

pub(super) const WORD: usize = u64::BITS as usize;

/// The words of a block.
pub(super) const BLOCK: usize = 16;

pub(super) const BLOCK_NODES: usize = BLOCK * WORD;

pub(super) type Words = [u64; BLOCK];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Block {
    Empty,
    Full,
    /// Never all alike.
    Mixed(Box<Words>),
}

impl Block {
    fn words(&self) -> &Words {
        match self {
            Self::Empty => &[0; BLOCK],
            Self::Full => &[u64::MAX; BLOCK],
            Self::Mixed(words) => words,
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Empty => 0,
            Self::Full => BLOCK_NODES,
            Self::Mixed(words) => words.iter().map(|word| word.count_ones() as usize).sum(),
        }
    }

    fn edit(&mut self, change: impl FnOnce(&mut Words)) {
        let mut words = match std::mem::replace(self, Self::Empty) {
            Self::Mixed(words) => words,
            uniform => Box::new(*uniform.words()),
        };
        change(&mut words);
        *self = match words.iter().fold((0, u64::MAX), |(any, all), it| (any | it, all & it)) {
            (0, _) => Self::Empty,
            (_, u64::MAX) => Self::Full,
            _ => Self::Mixed(words),
        };
    }

    /// `operation` works on each bit alone.
    fn combine(&mut self, other: &Self, operation: impl Fn(u64, u64) -> u64) {
        let own = self.words()[0];
        let theirs = other.words()[0];
        // Where one side is all alike: what becomes of the other side's zeros, and of its ones.
        let outcomes = match (&*self, other) {
            (Self::Mixed(_), Self::Mixed(_)) => None,
            (Self::Mixed(_), _) => Some((operation(0, theirs), operation(u64::MAX, theirs))),
            (_, Self::Mixed(_)) => Some((operation(own, 0), operation(own, u64::MAX))),
            _ => Some((operation(own, theirs), operation(own, theirs))),
        };
        match outcomes {
            Some((0, 0)) => *self = Self::Empty,
            Some((u64::MAX, u64::MAX)) => *self = Self::Full,
            Some((0, u64::MAX)) if matches!(self, Self::Mixed(_)) => {}
            _ => self.edit(|words| {
                for (word, other) in words.iter_mut().zip(other.words()) {
                    *word = operation(*word, *other);
                }
            }),
        }
    }
}

/// Blocks past the last are empty.
#[derive(Clone, Debug, Default)]
pub(crate) struct NodeSet(Vec<Block>);

impl NodeSet {
    /// The nodes numbered below `count`.
    pub(crate) fn first(count: usize) -> Self {
        let mut blocks = vec![Block::Full; count / BLOCK_NODES];
        let rest = count % BLOCK_NODES;
        if rest > 0 {
            let mut words = [0; BLOCK];
            words[..rest / WORD].fill(u64::MAX);
            words[rest / WORD] = (1 << (rest % WORD)) - 1;
            blocks.push(Block::Mixed(Box::new(words)));
        }
        Self(blocks)
    }

    pub(super) fn blocks(&self) -> &[Block] {
        &self.0
    }

    pub(crate) fn len(&self) -> usize {
        self.0.iter().map(Block::len).sum()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.iter().all(|block| *block == Block::Empty)
    }

    pub(crate) fn contains(&self, node: NodeId) -> bool {
        let (block, word, bit) = position(node);
        self.0.get(block).is_some_and(|block| block.words()[word] & bit != 0)
    }

    pub(crate) fn intersects(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).any(|blocks| match blocks {
            (Block::Empty, _) | (_, Block::Empty) => false,
            (Block::Mixed(own), Block::Mixed(theirs)) => {
                own.iter().zip(&**theirs).any(|(own, theirs)| own & theirs != 0)
            }
            _ => true,
        })
    }

    /// By rising number.
    pub(crate) fn iter(&self) -> impl Iterator<Item = NodeId> {
        let blocks = self.0.iter().enumerate().filter(|(_, block)| **block != Block::Empty);
        let words = blocks.flat_map(|(at, block)| (at * BLOCK..).zip(block.words()));
        words.flat_map(|(at, word)| nodes_of(at, *word))
    }

    pub(crate) fn set(&mut self, node: NodeId, is_in: bool) {
        if self.contains(node) == is_in {
            return;
        }
        let (block, word, bit) = position(node);
        self.grow(block + 1);
        match &mut self.0[block] {
            Block::Mixed(words) if !matches!(words[word] ^ bit, 0 | u64::MAX) => words[word] ^= bit,
            block => block.edit(|words| words[word] ^= bit),
        }
    }

    pub(crate) fn insert(&mut self, node: NodeId) {
        self.set(node, true);
    }

    pub(crate) fn remove(&mut self, node: NodeId) {
        self.set(node, false);
    }

    pub(crate) fn intersect_with(&mut self, other: &Self) {
        self.0.truncate(other.0.len());
        self.combine(other, |a, b| a & b);
    }

    pub(crate) fn difference_with(&mut self, other: &Self) {
        self.combine(other, |a, b| a & !b);
    }

    pub(crate) fn union_with(&mut self, other: &Self) {
        self.grow(other.0.len());
        self.combine(other, |a, b| a | b);
    }

    /// Takes out the nodes that are in `other` too, and adds the rest of it.
    pub(crate) fn toggle(&mut self, other: &Self) {
        self.grow(other.0.len());
        self.combine(other, |a, b| a ^ b);
    }

    fn combine(&mut self, other: &Self, operation: impl Fn(u64, u64) -> u64 + Copy) {
        for (block, other) in self.0.iter_mut().zip(&other.0) {
            block.combine(other, operation);
        }
    }

    fn grow(&mut self, blocks: usize) {
        if self.0.len() < blocks {
            self.0.resize(blocks, Block::Empty);
        }
    }
}

impl FromIterator<NodeId> for NodeSet {
    fn from_iter<I: IntoIterator<Item = NodeId>>(nodes: I) -> Self {
        let mut set = Self::default();
        for node in nodes {
            set.insert(node);
        }
        set
    }
}

/// The block, the word in it and the bit in that.
fn position(node: NodeId) -> (usize, usize, u64) {
    (node.index() / BLOCK_NODES, node.index() / WORD % BLOCK, 1 << (node.index() % WORD))
}

/// The nodes of `word`, which is number `at` of a whole set.
pub(super) fn nodes_of(at: usize, mut word: u64) -> impl Iterator<Item = NodeId> {
    std::iter::from_fn(move || {
        if word == 0 {
            return None;
        }
        let node = NodeId::at(at * WORD + word.trailing_zeros() as usize);
        word &= word - 1;
        Some(node)
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// Its blocks are empty, full, nearly so, or half full.
    fn sample(rng: &mut fastrand::Rng) -> BTreeSet<NodeId> {
        let mut nodes = BTreeSet::new();
        for block in 0..rng.usize(0..4) {
            let share = [0.0, 0.001, 0.5, 0.999, 1.0][rng.usize(0..5)];
            let numbers = block * BLOCK_NODES..(block + 1) * BLOCK_NODES;
            nodes.extend(numbers.filter(|_| rng.f64() < share).map(NodeId::at));
        }
        nodes
    }

    fn assert_same(set: &NodeSet, model: &BTreeSet<NodeId>) {
        assert!(set.iter().eq(model.iter().copied()));
        assert_eq!(set.len(), model.len());
        let mut all = (0..5 * BLOCK_NODES).map(NodeId::at);
        assert!(all.all(|node| set.contains(node) == model.contains(&node)));
        for block in set.blocks().iter().filter(|it| matches!(it, Block::Mixed(_))) {
            assert!((1..BLOCK_NODES).contains(&block.len()));
        }
    }

    #[test]
    fn operations_agree_with_an_ordinary_set() {
        let rng = &mut fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let a = sample(rng);
            let b = if rng.u8(0..8) == 0 { a.clone() } else { sample(rng) };
            let [set, other] = [&a, &b].map(|nodes| NodeSet::from_iter(nodes.iter().copied()));
            let after = |operation: &dyn Fn(&mut NodeSet, &NodeSet)| {
                let mut set = set.clone();
                operation(&mut set, &other);
                set
            };
            assert_same(&set, &a);
            assert_eq!(set.intersects(&other), !a.is_disjoint(&b));
            assert_same(&after(&NodeSet::intersect_with), &(&a & &b));
            assert_same(&after(&NodeSet::union_with), &(&a | &b));
            assert_same(&after(&NodeSet::difference_with), &(&a - &b));
            assert_same(&after(&NodeSet::toggle), &(&a ^ &b));
            assert_same(
                &after(&|set, other| other.iter().for_each(|it| set.remove(it))),
                &(&a - &b),
            );
        }
    }

    #[test]
    fn the_first_nodes_end_where_they_should() {
        for count in [0, 1, 63, 64, 65, 1023, 1024, 1025, 2048, 3000] {
            assert_same(&NodeSet::first(count), &(0..count).map(NodeId::at).collect());
        }
    }
}
