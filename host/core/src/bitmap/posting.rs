//! A set of nodes that is a list while it is small.

use smallvec::SmallVec;

use super::NodeSet;
use crate::ids::NodeId;

/// Beyond this many nodes, a list gives way to a bitmap.
const FEW: usize = 64;

/// The nodes that have one attribute value. Rare values are lists, since a bitmap for each of
/// 100,000 host names would take more memory than the nodes.
pub(crate) enum Posting {
    Few(SmallVec<[NodeId; 2]>),
    Many(NodeSet),
}

impl Default for Posting {
    fn default() -> Self {
        Self::Few(SmallVec::new())
    }
}

impl Posting {
    pub(crate) fn insert(&mut self, node: NodeId) {
        match self {
            Self::Few(nodes) if nodes.len() < FEW => nodes.push(node),
            Self::Few(nodes) => *self = Self::Many(nodes.iter().copied().chain([node]).collect()),
            Self::Many(nodes) => nodes.insert(node),
        }
    }

    pub(crate) fn remove(&mut self, node: NodeId) {
        match self {
            Self::Few(nodes) => nodes.retain(|other| *other != node),
            Self::Many(nodes) => nodes.remove(node),
        }
    }

    pub(crate) fn nodes(&self) -> impl Iterator<Item = NodeId> {
        let (few, many) = match self {
            Self::Few(nodes) => (Some(nodes.iter().copied()), None),
            Self::Many(nodes) => (None, Some(nodes.iter())),
        };
        few.into_iter().flatten().chain(many.into_iter().flatten())
    }

    /// Puts these nodes into `set`, or takes them out of it.
    pub(crate) fn set_in(&self, set: &mut NodeSet, is_in: bool) {
        match self {
            Self::Few(nodes) => {
                for &node in nodes {
                    set.set(node, is_in);
                }
            }
            Self::Many(nodes) if is_in => set.union_with(nodes),
            Self::Many(nodes) => set.difference_with(nodes),
        }
    }
}
