//! Sets of nodes, and searches through them. Nothing here knows what a node or a task is.

mod posting;
mod room;
mod set;

use std::borrow::Cow;

use smallvec::SmallVec;

pub(crate) use self::posting::Posting;
pub(crate) use self::room::{Band, RoomIndex};
pub(crate) use self::set::NodeSet;
use crate::ids::NodeId;

/// Sets that a node must be in, all of them. There is at least one, and the first should be the sparsest.
pub(crate) type NodeSets<'a> = SmallVec<[Cow<'a, NodeSet>; 8]>;

pub(crate) fn intersection(sets: &NodeSets<'_>) -> NodeSet {
    let mut nodes = sets[0].clone().into_owned();
    for set in &sets[1..] {
        nodes.intersect_with(set);
    }
    nodes
}

/// Nodes that need attention, each listed once.
#[derive(Default)]
pub(crate) struct NodeStack {
    is_listed: Vec<bool>,
    nodes: Vec<NodeId>,
}

impl NodeStack {
    pub(crate) fn push(&mut self, node: NodeId) {
        if self.is_listed.len() <= node.index() {
            self.is_listed.resize(node.index() + 1, false);
        }
        if !self.is_listed[node] {
            self.is_listed[node] = true;
            self.nodes.push(node);
        }
    }

    pub(crate) fn pop(&mut self) -> Option<NodeId> {
        let node = self.nodes.pop()?;
        self.is_listed[node] = false;
        Some(node)
    }

    pub(crate) fn contains(&self, node: NodeId) -> bool {
        self.is_listed.get(node.index()) == Some(&true)
    }
}
