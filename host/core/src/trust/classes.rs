//! Each distinct trust, with the nodes that show it or on which it lingers.

use std::ops::Index;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use slab::Slab;

use super::{State, Trust};
use crate::bitmap::Posting;
use crate::ids::{NodeId, TrustId};

impl TrustId {
    pub(super) const UNKNOWN: Self = Self(State::Unknown as u32);
    pub(super) const EXPIRED: Self = Self(State::Expired as u32);
    pub(super) const UNTRUSTED: Self = Self(State::Untrusted as u32);
}

pub(super) struct TrustClass {
    pub(super) trust: Arc<Trust>,
    pub(super) nodes: Posting,
    /// How many verdicts have it.
    users: u32,
}

pub(super) struct TrustClasses {
    all: Slab<TrustClass>,
    ids: FxHashMap<Arc<Trust>, TrustId>,
}

impl Default for TrustClasses {
    /// The three plain classes of level 0 always exist, so that `admit` has answered for them
    /// before a node falls to one, when the policy may no longer work.
    fn default() -> Self {
        let mut classes = Self { all: Slab::new(), ids: FxHashMap::default() };
        for state in [State::Unknown, State::Expired, State::Untrusted] {
            classes.acquire(Trust { state, ..Trust::default() });
        }
        classes
    }
}

impl Index<TrustId> for TrustClasses {
    type Output = TrustClass;

    fn index(&self, id: TrustId) -> &TrustClass {
        &self.all[id]
    }
}

impl TrustClasses {
    pub(super) fn ids(&self) -> impl Iterator<Item = TrustId> {
        self.all.iter().map(|(id, _)| TrustId::at(id))
    }

    /// Also returns whether the class is new.
    pub(super) fn acquire(&mut self, trust: Trust) -> (TrustId, bool) {
        if let Some(&id) = self.ids.get(&trust) {
            self.all[id].users += 1;
            return (id, false);
        }
        let trust = Arc::new(trust);
        let class = TrustClass { trust: trust.clone(), nodes: Posting::default(), users: 1 };
        let id = TrustId::at(self.all.insert(class));
        self.ids.insert(trust, id);
        (id, true)
    }

    /// Returns whether the class is gone.
    pub(super) fn release(&mut self, id: TrustId) -> bool {
        self.all[id].users -= 1;
        let is_unused = self.all[id].users == 0;
        if is_unused {
            let class = self.all.remove(id.index());
            debug_assert!(class.nodes.nodes().next().is_none(), "no node shows it any more");
            self.ids.remove(&class.trust);
        }
        is_unused
    }

    pub(super) fn add_node(&mut self, id: TrustId, node: NodeId) {
        self.all[id].nodes.insert(node);
    }

    pub(super) fn remove_node(&mut self, id: TrustId, node: NodeId) {
        self.all[id].nodes.remove(node);
    }
}
