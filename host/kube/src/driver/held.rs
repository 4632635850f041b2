//! Taints the nodes on which room is held, since other schedulers take no notice of Heddle's nominations.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use heddle_server::embed::Books;

use super::{Alarm, Driver};
use crate::api::Write;
use crate::config::settings;
use crate::object::Key;

const LOOK_EVERY: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct HeldNodes {
    /// Those that have the taint, or are about to.
    tainted: BTreeSet<Key>,
    /// The pods that have been placed on those, until they are bound.
    arriving: BTreeMap<Key, Key>,
    pub(super) is_due: bool,
    has_alarm: bool,
}

impl HeldNodes {
    pub(super) fn note_placed(&mut self, pod: &Key, node: &str) {
        self.arriving.extend(self.tainted.get(node).map(|node| (pod.clone(), node.clone())));
    }

    /// Also for one that never will be.
    pub(super) fn note_bound(&mut self, pod: &Key) {
        self.arriving.remove(pod);
    }
}

impl Driver {
    /// The taint may be an earlier leader's.
    pub(super) fn note_held_taint(&mut self, node: &Key) {
        if self.mirror.nodes[node].is_held {
            self.held.tainted.insert(node.clone());
        }
    }

    pub(super) fn taint_held_nodes(&mut self, books: &Books<'_>) {
        if std::mem::take(&mut self.held.is_due) {
            self.held.has_alarm = false;
        } else if self.held.has_alarm {
            return;
        }
        let held = if settings(books).hold_taint { books.held_nodes() } else { Vec::new() };
        if held.is_empty() && self.held.tainted.is_empty() {
            return;
        }
        let is_at_risk = |node: &&str| self.held.tainted.contains(*node) || !self.is_in_grace(node);
        let mut wanted = BTreeSet::from_iter(held.into_iter().filter(is_at_risk).map(Key::from));
        wanted.extend(self.held.arriving.values().cloned());
        for node in wanted.symmetric_difference(&self.held.tainted) {
            self.outbox.send(Write::Hold { node: node.clone(), is_held: wanted.contains(node) });
        }
        self.held.tainted = wanted;
        self.held.has_alarm = true;
        self.alarms.insert((books.now() + LOOK_EVERY, Alarm::Held));
    }

    /// Whether a node has victims, and all of them only have notice so far. They still fill the room.
    fn is_in_grace(&self, node: &str) -> bool {
        let tracked = self.mirror.pods_on(node).filter_map(|pod| self.tracked.get(&pod.key));
        tracked.filter_map(|it| it.announced).map(|eviction| eviction.is_final).max() == Some(false)
    }
}
