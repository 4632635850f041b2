//! The bitmaps that no task can change: one for each distinct expression that reads only attributes,
//! and the gates, whose bits the trust policy's answers set.

use std::borrow::Cow;
use std::cell::OnceCell;

use heddle_grammar::Expr;
use rustc_hash::FxHashMap;
use slab::Slab;

use super::ladder::{Ladder, MIN_VALUES};
use super::{MAX_IDLE, value};
use crate::cluster::{Attributes, NodeSet};
use crate::ids::{NodeId, SetId};
use crate::trust::{PREFIX, Trust};

struct Set {
    /// `None` for a gate.
    expr: Option<Expr>,
    /// `None` is every node, so that a gate takes no room while there is no trust policy.
    nodes: Option<NodeSet>,
    /// How many those are. It is found again after one has changed.
    size: OnceCell<usize>,
    users: u32,
}

#[derive(Default)]
pub(crate) struct FixedSets {
    ids: FxHashMap<Expr, SetId>,
    sets: Slab<Set>,
    idle: usize,
    every_node: NodeSet,
    /// They last until a node changes.
    ladders: Vec<Ladder>,
}

impl FixedSets {
    pub(crate) fn nodes(&self, id: SetId) -> &NodeSet {
        self.sets[id].nodes.as_ref().unwrap_or(&self.every_node)
    }

    /// Not for a gate.
    pub(crate) fn size(&self, id: SetId) -> usize {
        *self.sets[id].size.get_or_init(|| self.nodes(id).len())
    }

    pub(crate) fn every_node(&self) -> &NodeSet {
        &self.every_node
    }

    /// A gate that lets every node through, until it is closed.
    pub(crate) fn add_gate(&mut self) -> SetId {
        SetId::at(self.sets.insert(Set {
            expr: None,
            nodes: None,
            size: OnceCell::new(),
            users: 1,
        }))
    }

    pub(crate) fn close_gate(&mut self, id: SetId) {
        self.sets[id].nodes = Some(NodeSet::default());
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
        let set = Set {
            expr: Some(expr.clone()),
            nodes: Some(select(expr, attributes, &mut self.ladders)),
            size: OnceCell::new(),
            users: 1,
        };
        let id = SetId::at(self.sets.insert(set));
        self.ids.insert(expr.clone(), id);
        id
    }

    /// Adds a user to a set that has one.
    pub(crate) fn retain(&mut self, id: SetId) {
        self.sets[id].users += 1;
    }

    pub(crate) fn release(&mut self, id: SetId) {
        self.sets[id].users -= 1;
        self.idle += usize::from(self.sets[id].users == 0);
        if self.idle > MAX_IDLE.max(self.sets.len() / 2) {
            self.ids.retain(|_, id| self.sets[*id].users > 0);
            self.sets.retain(|_, set| set.users > 0);
            self.idle = 0;
        }
    }

    pub(super) fn patch(&mut self, node: NodeId, attributes: &Attributes) {
        self.every_node.insert(node);
        self.ladders.clear();
        for (expr, id) in &self.ids {
            self.sets[*id].set(node, holds(expr, attributes, &|name| text(name, node, attributes)));
        }
    }
}

impl Set {
    fn set(&mut self, node: NodeId, is_in: bool) {
        self.size.take();
        if let Some(nodes) = &mut self.nodes {
            nodes.set(node, is_in);
        }
    }
}

fn select(expr: &Expr, attributes: &Attributes, ladders: &mut Vec<Ladder>) -> NodeSet {
    let mut nodes = NodeSet::default();
    match expr {
        Expr::Constant(true) => nodes = attributes.all_nodes(),
        Expr::Constant(false) => {}
        Expr::Not(inner) => {
            nodes = select(inner, attributes, ladders);
            nodes.toggle(&attributes.all_nodes());
        }
        Expr::All(parts) => {
            nodes = attributes.all_nodes();
            parts.iter().for_each(|part| nodes.intersect_with(&select(part, attributes, ladders)));
        }
        Expr::Any(parts) => {
            parts.iter().for_each(|part| nodes.union_with(&select(part, attributes, ladders)))
        }
        test => select_by_value(test, attributes, ladders, &mut nodes),
    }
    nodes
}

/// Tests each distinct value once, not each node.
fn select_by_value(
    test: &Expr,
    attributes: &Attributes,
    ladders: &mut Vec<Ladder>,
    nodes: &mut NodeSet,
) {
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
        Expr::Order(_, comparison, bound) if attributes.value_count(key) >= MIN_VALUES => {
            let kind = value::order_type(bound, declared);
            let at = ladders.iter().position(|it| it.is_for(key, kind)).unwrap_or_else(|| {
                ladders.push(Ladder::new(key, kind, attributes));
                ladders.len() - 1
            });
            ladders[at]
                .select(*comparison, bound, attributes)
                .into_iter()
                .for_each(|it| *nodes = it);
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
