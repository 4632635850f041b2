//! Nodes and partitions, and the indexes over them.

mod attributes;
mod changes;
mod index;
mod node;
mod posting;

use std::collections::BTreeSet;

use fixedbitset::FixedBitSet;

pub(crate) use self::attributes::{Attributes, NODE, RACK};
pub(crate) use self::index::{NodeSets, RoomIndex, intersection};
pub(crate) use self::node::{Devices, Node, Status};
pub(crate) use self::posting::Posting;
use crate::PartitionConfig;
use crate::ids::{AccountId, NodeId, RunId};
use crate::resources::Amounts;
use crate::sharing::Lender;

pub(crate) struct Partition {
    pub(crate) config: PartitionConfig,
    /// Its nodes that are up.
    pub(crate) nodes: FixedBitSet,
    pub(crate) capacity: Amounts,
    /// What its nodes' occupants use.
    pub(crate) occupied: Amounts,
    /// Other partitions' work that runs here, oldest first.
    pub(crate) loans: BTreeSet<RunId>,
    /// How many runs here are chosen for eviction.
    pub(crate) leaving: i64,
    /// Parents stand before their children.
    pub(crate) accounts: Vec<AccountId>,
    pub(crate) lender: Lender,
    /// Nodes whose entries in the reclaim index are out of date.
    pub(crate) touched: NodeList,
}

/// Nodes that need attention, each listed once.
#[derive(Default)]
pub(crate) struct NodeList {
    listed: FixedBitSet,
    nodes: Vec<NodeId>,
}

impl NodeList {
    pub(crate) fn push(&mut self, node: NodeId) {
        self.listed.grow(node.index() + 1);
        if !self.listed.put(node.index()) {
            self.nodes.push(node);
        }
    }

    pub(crate) fn pop(&mut self) -> Option<NodeId> {
        self.nodes.pop().inspect(|node| self.listed.remove(node.index()))
    }
}
