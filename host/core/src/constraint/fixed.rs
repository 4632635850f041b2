//! The bitmaps that no task can change: one for each distinct expression that reads only attributes,
//! and the gates, whose bits the trust policy's answers set.

use std::borrow::Cow;

use fixedbitset::FixedBitSet;
use heddle_grammar::Expr;
use rustc_hash::FxHashMap;
use slab::Slab;

use super::{MAX_IDLE, value};
use crate::cluster::Attributes;
use crate::ids::{NodeId, SetId};
use crate::trust::{PREFIX, Trust};

struct Set {
    /// `None` for a gate.
    expr: Option<Expr>,
    /// `None` is every node, so that a gate takes no room while there is no trust policy.
    nodes: Option<FixedBitSet>,
    users: u32,
}

#[derive(Default)]
pub(crate) struct FixedSets {
    ids: FxHashMap<Expr, SetId>,
    sets: Slab<Set>,
    idle: usize,
    every_node: FixedBitSet,
}

impl FixedSets {
    pub(crate) fn nodes(&self, id: SetId) -> &FixedBitSet {
        self.sets[id].nodes.as_ref().unwrap_or(&self.every_node)
    }

    /// A gate that lets every node through, until it is closed.
    pub(crate) fn add_gate(&mut self) -> SetId {
        SetId::at(self.sets.insert(Set { expr: None, nodes: None, users: 1 }))
    }

    pub(crate) fn close_gate(&mut self, id: SetId) {
        self.sets[id].nodes = Some(FixedBitSet::with_capacity(self.every_node.len()));
    }

    /// For a gate that has been closed.
    pub(crate) fn set_gate(&mut self, id: SetId, node: NodeId, is_open: bool) {
        self.sets[id].set(node, is_open);
    }

    pub(crate) fn remove_gate(&mut self, id: SetId) {
        self.sets.remove(id.index());
    }

    /// Whether the set's expression would hold on a node that showed `trust`.
    pub(super) fn would_hold(
        &self,
        id: SetId,
        node: NodeId,
        attributes: &Attributes,
        trust: &Trust,
    ) -> bool {
        let read = |name: &str| match name.strip_prefix(PREFIX) {
            Some(key) => trust.get(key).map(Cow::Owned),
            None => text(name, node, attributes),
        };
        self.sets[id].expr.iter().all(|expr| holds(expr, attributes, &read))
    }

    pub(super) fn acquire(&mut self, expr: &Expr, attributes: &Attributes) -> SetId {
        if let Some(&id) = self.ids.get(expr) {
            self.idle -= usize::from(self.sets[id].users == 0);
            self.sets[id].users += 1;
            return id;
        }
        let set = Set { expr: Some(expr.clone()), nodes: Some(select(expr, attributes)), users: 1 };
        let id = SetId::at(self.sets.insert(set));
        self.ids.insert(expr.clone(), id);
        id
    }

    pub(super) fn release(&mut self, id: SetId) {
        self.sets[id].users -= 1;
        self.idle += usize::from(self.sets[id].users == 0);
        if self.idle > MAX_IDLE.max(self.sets.len() / 2) {
            self.ids.retain(|_, id| self.sets[*id].users > 0);
            self.sets.retain(|_, set| set.users > 0);
            self.idle = 0;
        }
    }

    pub(super) fn patch(&mut self, node: NodeId, attributes: &Attributes) {
        self.every_node.grow_and_insert(node.index());
        for (expr, id) in &self.ids {
            self.sets[*id].set(node, holds(expr, attributes, &|name| text(name, node, attributes)));
        }
    }
}

impl Set {
    fn set(&mut self, node: NodeId, is_in: bool) {
        if let Some(nodes) = &mut self.nodes {
            nodes.grow(node.index() + 1);
            nodes.set(node.index(), is_in);
        }
    }
}

fn select(expr: &Expr, attributes: &Attributes) -> FixedBitSet {
    let mut nodes = attributes.no_nodes();
    match expr {
        Expr::Constant(value) => nodes.set_range(.., *value),
        Expr::Not(inner) => {
            nodes = select(inner, attributes);
            nodes.toggle_range(..);
        }
        Expr::All(parts) => {
            nodes.insert_range(..);
            parts.iter().for_each(|part| nodes.intersect_with(&select(part, attributes)));
        }
        Expr::Any(parts) => {
            parts.iter().for_each(|part| nodes.union_with(&select(part, attributes)))
        }
        test => select_by_value(test, attributes, &mut nodes),
    }
    nodes
}

/// Tests each distinct value once, not each node.
fn select_by_value(test: &Expr, attributes: &Attributes, nodes: &mut FixedBitSet) {
    let Some((name, key)) = test.key().and_then(|name| Some((name, attributes.key(name)?))) else {
        return;
    };
    let declared = attributes.declared(name);
    match test {
        Expr::Has(_) => attributes.with_key(key).paint(nodes, true),
        Expr::OneOf(_, literals)
            if literals.iter().all(|it| value::has_one_spelling(it, declared)) =>
        {
            let postings = literals.iter().filter_map(|literal| attributes.with_text(key, literal));
            postings.for_each(|posting| posting.paint(nodes, true));
        }
        _ => {
            let accepted =
                attributes.values(key).filter(|(text, _)| value::accepts(test, text, declared));
            accepted.for_each(|(_, posting)| posting.paint(nodes, true));
        }
    }
}

fn text<'a>(name: &str, node: NodeId, attributes: &'a Attributes) -> Option<Cow<'a, str>> {
    attributes.text(node, attributes.key(name)?).map(Cow::Borrowed)
}

/// Evaluates an expression on the one node whose values `read` gives.
fn holds<'a>(
    expr: &Expr,
    attributes: &Attributes,
    read: &impl Fn(&str) -> Option<Cow<'a, str>>,
) -> bool {
    match expr {
        Expr::Constant(value) => *value,
        Expr::Not(inner) => !holds(inner, attributes, read),
        Expr::All(parts) => parts.iter().all(|part| holds(part, attributes, read)),
        Expr::Any(parts) => parts.iter().any(|part| holds(part, attributes, read)),
        test => test.key().is_some_and(|name| {
            read(name).is_some_and(|text| value::accepts(test, &text, attributes.declared(name)))
        }),
    }
}
