//! Nodes, and what is on them besides pods.

use std::collections::BTreeSet;

use heddle_server::embed::Books;

use super::Driver;
use crate::names;
use crate::object::Key;

impl Driver {
    /// Adds to `gone` those that must go, once their pods have.
    pub(super) fn enter_nodes(&mut self, books: &mut Books<'_>, gone: &mut BTreeSet<Key>) {
        let mut has_lost_one = false;
        for name in std::mem::take(&mut self.mirror.stale.nodes) {
            self.refused_nodes.remove(&name);
            if self.enter_node(books, &name) {
                gone.remove(&name);
                self.note_held_taint(&name);
                self.check_trust(books, name);
            } else {
                has_lost_one = true;
                gone.insert(name);
            }
        }
        if has_lost_one {
            let seated =
                self.tracked.iter().filter(|(_, it)| it.node().is_some_and(|it| gone.contains(it)));
            self.mirror.stale.pods.extend(seated.map(|(key, _)| key.clone()));
        }
    }

    /// Returns whether it is on the books.
    fn enter_node(&mut self, books: &mut Books<'_>, name: &Key) -> bool {
        let Some(node) = self.mirror.nodes.get(name) else { return false };
        let spec = self.lowering(books).node(name, node);
        let Err(cause) = books.put_node(spec, names::is_vetted) else { return true };
        tracing::warn!(node = ?name, "a node takes no new pods: {cause}");
        // It must stay, or a kubelet could shield its pods from eviction by spoiling a label.
        let closed = self.lowering(books).closed_node(name, node);
        let is_entered = books.put_node(closed, names::is_vetted).is_ok();
        self.refused_nodes.insert(name.clone(), is_entered);
        is_entered
    }

    /// A node's *stand-in* is an occupant. It has the tags of the claims that the node can meet, and
    /// takes the slots of the volumes that are attached for no pod.
    pub(super) fn enter_stand_ins(&mut self, books: &mut Books<'_>) {
        for node in std::mem::take(&mut self.mirror.stale.stand_ins) {
            // No pod's key has a space.
            let name = format!("storage and devices of {node}");
            let leftover = self.mirror.leftover_attachments(&node);
            let slots = self.lowering(books).slots(leftover);
            let tags = self.mirror.offer_tags(&node);
            if !self.has_node(&node) || (slots.is_empty() && tags.is_empty()) {
                books.vacate(&name);
            } else if let Err(cause) = books.occupy(&name, &node, &slots, &tags) {
                tracing::error!(node = ?node, "a node's volumes and devices cannot be counted: {cause}");
            }
        }
    }
}
