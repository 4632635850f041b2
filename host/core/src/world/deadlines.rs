//! Drains that have a deadline.

use std::ops::Bound;

use super::World;
use crate::api::Time;
use crate::bitmap::NodeSet;
use crate::ids::NodeId;

impl World {
    /// Returns whether the node's deadline has changed.
    pub(crate) fn set_deadline(&mut self, node: NodeId, deadline: Option<Time>) -> bool {
        let old = std::mem::replace(&mut self.nodes[node].deadline, deadline);
        if let Some(old) = old
            && let Some(nodes) = self.closing.get_mut(&old)
        {
            nodes.remove(node);
            if nodes.is_empty() {
                self.closing.remove(&old);
            }
        }
        if let Some(deadline) = deadline {
            self.closing.entry(deadline).or_default().insert(node);
        }
        old != deadline
    }

    pub(crate) fn next_deadline(&self) -> Option<Time> {
        self.closing.keys().next().copied()
    }

    /// The nodes of the next deadline, if that has come. Each deadline is given once.
    pub(crate) fn take_due_deadline(&mut self) -> Option<NodeSet> {
        let first = self.closing.first_entry().filter(|first| *first.key() <= self.now)?;
        Some(first.remove())
    }

    /// The nodes that have no deadline before `end`, or with `None`, no deadline at all. It gives
    /// nothing if that is every node.
    #[inline]
    pub(crate) fn open_until(&self, end: Option<Time>) -> Option<NodeSet> {
        if self.closing.is_empty() {
            return None;
        }
        let mut open = None;
        let too_soon = (Bound::Unbounded, end.map_or(Bound::Unbounded, Bound::Excluded));
        for (_, nodes) in self.closing.range(too_soon) {
            open.get_or_insert_with(|| self.attributes.all_nodes()).difference_with(nodes);
        }
        open
    }
}
