//! Nodes may be sorted into kinds, to be searched one at a time.
//!
//! The first kinds, and the first blocks of each, fill first. Every search would have to pass them,
//! so the index remembers where a kind has no room for a request.

use std::cell::{RefCell, RefMut};

use rustc_hash::FxHashMap;

use crate::cluster::NodeSet;
use crate::cluster::set::BLOCK_NODES;
use crate::ids::NodeId;
use crate::resources::Amounts;

/// With more pairs of kind and request than this, it forgets them all.
const MAX_REMEMBERED: usize = 1024;

pub(crate) type Kind = u8;

#[derive(Default)]
pub(crate) struct Kinds {
    by_node: Vec<Option<Kind>>,
    /// By kind, with their number.
    members: Vec<(NodeSet, usize)>,
    /// By block: how often a node there has gained room or changed its kind.
    gains: Vec<u64>,
    /// By block: its `gains` when it was found to have no room.
    full_at: RefCell<FxHashMap<(Kind, Amounts), Vec<u64>>>,
}

impl Kinds {
    pub(crate) fn has(&self, kind: Kind) -> bool {
        self.members.get(usize::from(kind)).is_some_and(|(_, count)| *count > 0)
    }

    pub(crate) fn set(&mut self, node: NodeId, kind: Kind) {
        let Self { by_node, members, gains, .. } = self;
        by_node.resize(by_node.len().max(node.index() + 1), None);
        let before = by_node[node].replace(kind);
        if before == Some(kind) {
            return;
        }
        gains.resize(by_node.len().div_ceil(BLOCK_NODES), 1);
        members.resize_with(members.len().max(usize::from(kind) + 1), Default::default);
        if let Some((nodes, count)) = before.map(|kind| &mut members[usize::from(kind)]) {
            nodes.remove(node);
            *count -= 1;
        }
        let (nodes, count) = &mut members[usize::from(kind)];
        nodes.insert(node);
        *count += 1;
        self.note_gain(node);
    }

    pub(super) fn note_gain(&mut self, node: NodeId) {
        if let Some(gains) = self.gains.get_mut(node.index() / BLOCK_NODES) {
            *gains += 1;
        }
    }

    /// Only for a kind that it has.
    pub(super) fn nodes(&self, kind: Kind) -> &NodeSet {
        &self.members[usize::from(kind)].0
    }

    pub(super) fn full_blocks(&self, kind: Kind, request: &Amounts) -> FullBlocks<'_> {
        let mut all = self.full_at.borrow_mut();
        if all.len() > MAX_REMEMBERED {
            all.clear();
        }
        let full_at = RefMut::map(all, |all| all.entry((kind, request.clone())).or_default());
        FullBlocks { gains: &self.gains, full_at }
    }
}

/// The blocks in which one kind is known to have no room for one request.
pub(super) struct FullBlocks<'a> {
    gains: &'a [u64],
    full_at: RefMut<'a, Vec<u64>>,
}

impl FullBlocks<'_> {
    pub(super) fn contains(&self, block: usize) -> bool {
        self.full_at.get(block).is_some_and(|at| self.gains.get(block) == Some(at))
    }

    pub(super) fn insert(&mut self, block: usize) {
        self.full_at.resize(self.gains.len(), 0);
        if let Some(gains) = self.gains.get(block) {
            self.full_at[block] = *gains;
        }
    }
}
