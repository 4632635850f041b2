//! Nodes and partitions, and the indexes over them.

mod attributes;
mod changes;
mod index;
mod node;
mod posting;
mod set;

use std::collections::BTreeSet;

pub(crate) use self::attributes::{Attributes, NODE, RACK};
pub(crate) use self::index::{Kind, NodeSets, RoomIndex, intersection};
pub(crate) use self::node::{Devices, Node, Status};
pub(crate) use self::posting::Posting;
pub(crate) use self::set::NodeSet;
use crate::PartitionConfig;
use crate::ids::{AccountId, NodeId, RunId};
use crate::resources::Amounts;
use crate::sharing::Lender;

pub(crate) struct Partition {
    pub(crate) config: PartitionConfig,
    /// Its nodes that are up.
    pub(crate) nodes: NodeSet,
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
    is_listed: Vec<bool>,
    nodes: Vec<NodeId>,
}

impl NodeList {
    pub(crate) fn push(&mut self, node: NodeId) {
        self.is_listed.resize(self.is_listed.len().max(node.index() + 1), false);
        if !std::mem::replace(&mut self.is_listed[node], true) {
            self.nodes.push(node);
        }
    }

    pub(crate) fn pop(&mut self) -> Option<NodeId> {
        self.nodes.pop().inspect(|node| self.is_listed[*node] = false)
    }
}
