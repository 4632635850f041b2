//! Nodes may be sorted into bands, such as by price, to be searched one band at a time.
//!
//! The first bands, and the first blocks of each, fill first. Every search would have to pass them,
//! so the index remembers where a band has no room for a request.

use std::cell::{RefCell, RefMut};

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::amounts::Amounts;
use crate::bitmap::NodeSet;
use crate::bitmap::set::BLOCK_NODES;
use crate::ids::NodeId;

/// With more requests than this, a band forgets them all.
const MAX_REMEMBERED: usize = 1024;

pub(crate) type Band = u8;

#[derive(Default)]
struct Members {
    nodes: NodeSet,
    count: usize,
    /// By request and block: the block's [`Bands::gains`] when it was found to have no room.
    full_at: RefCell<IndexMap<Amounts, Vec<u64>, FxBuildHasher>>,
}

#[derive(Default)]
pub(super) struct Bands {
    by_node: Vec<Option<Band>>,
    /// By band.
    members: Vec<Members>,
    /// By block: how often a node there has gained room or changed its band.
    gains: Vec<u64>,
}

impl Bands {
    pub(super) fn has(&self, band: Band) -> bool {
        self.members.get(usize::from(band)).is_some_and(|members| members.count > 0)
    }

    pub(super) fn set(&mut self, node: NodeId, band: Band) {
        if self.by_node.len() <= node.index() {
            self.by_node.resize(node.index() + 1, None);
            self.gains.resize(self.by_node.len().div_ceil(BLOCK_NODES), 1);
        }
        let before = self.by_node[node].replace(band);
        if before == Some(band) {
            return;
        }
        if let Some(before) = before {
            let members = &mut self.members[usize::from(before)];
            members.nodes.remove(node);
            members.count -= 1;
        }
        if self.members.len() <= usize::from(band) {
            self.members.resize_with(usize::from(band) + 1, Members::default);
        }
        let members = &mut self.members[usize::from(band)];
        members.nodes.insert(node);
        members.count += 1;
        self.note_gain(node);
    }

    pub(super) fn note_gain(&mut self, node: NodeId) {
        if let Some(gains) = self.gains.get_mut(node.index() / BLOCK_NODES) {
            *gains += 1;
        }
    }

    pub(super) fn nodes(&self, band: Band) -> &NodeSet {
        debug_assert!(self.has(band), "only a band with nodes is searched");
        &self.members[usize::from(band)].nodes
    }

    pub(super) fn full_blocks(&self, band: Band, request: &Amounts) -> FullBlocks<'_> {
        let mut all = self.members[usize::from(band)].full_at.borrow_mut();
        let position = all.get_index_of(request).unwrap_or_else(|| {
            if all.len() >= MAX_REMEMBERED {
                all.clear();
            }
            all.insert_full(request.clone(), Vec::new()).0
        });
        let full_at = RefMut::map(all, |all| &mut all[position]);
        FullBlocks { gains: &self.gains, full_at }
    }
}

/// The blocks in which one band is known to have no room for one request.
pub(super) struct FullBlocks<'a> {
    gains: &'a [u64],
    full_at: RefMut<'a, Vec<u64>>,
}

impl FullBlocks<'_> {
    pub(super) fn contains(&self, block: usize) -> bool {
        self.full_at.get(block).is_some_and(|gains| self.gains.get(block) == Some(gains))
    }

    pub(super) fn insert(&mut self, block: usize) {
        self.full_at.resize(self.gains.len(), 0);
        if let Some(gains) = self.gains.get(block) {
            self.full_at[block] = *gains;
        }
    }
}
