//! Each distinct trust, with the nodes that show it or on which it lingers.

use std::ops::Index;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use slab::Slab;

use super::{State, Trust};
use crate::cluster::Posting;
use crate::ids::{NodeId, TrustId};

impl TrustId {
    pub(crate) const UNKNOWN: Self = Self(State::Unknown as u32);
    pub(super) const EXPIRED: Self = Self(State::Expired as u32);
    pub(super) const UNTRUSTED: Self = Self(State::Untrusted as u32);
}

pub(crate) struct Class {
    pub(crate) trust: Arc<Trust>,
    pub(super) nodes: Posting,
    /// The verdicts that have it.
    users: u32,
}

pub(crate) struct Classes {
    all: Slab<Class>,
    ids: FxHashMap<Arc<Trust>, TrustId>,
}

impl Default for Classes {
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

impl Index<TrustId> for Classes {
    type Output = Class;

    fn index(&self, id: TrustId) -> &Class {
        &self.all[id]
    }
}

impl Classes {
    pub(super) fn ids(&self) -> impl Iterator<Item = TrustId> {
        self.all.iter().map(|(id, _)| TrustId::at(id))
    }

    /// Also returns whether the class is new.
    pub(super) fn acquire(&mut self, trust: Trust) -> (TrustId, bool) {
        let id = *self.ids.entry(Arc::new(trust)).or_insert_with_key(|trust| {
            let (trust, nodes) = (trust.clone(), Posting::default());
            TrustId::at(self.all.insert(Class { trust, nodes, users: 0 }))
        });
        self.all[id].users += 1;
        (id, self.all[id].users == 1)
    }

    /// Returns whether the class is gone.
    pub(super) fn release(&mut self, id: TrustId) -> bool {
        self.all[id].users -= 1;
        let is_unused = self.all[id].users == 0;
        if is_unused {
            let class = self.all.remove(id.index());
            self.ids.remove(&class.trust);
        }
        is_unused
    }

    pub(super) fn move_node(
        &mut self,
        node: NodeId,
        from: [Option<TrustId>; 2],
        to: [Option<TrustId>; 2],
    ) {
        from.into_iter().flatten().for_each(|id| self.all[id].nodes.remove(node));
        to.into_iter().flatten().for_each(|id| self.all[id].nodes.insert(node));
    }
}
