//! One bitmap for each distinct expression that reads only attributes.

use fixedbitset::FixedBitSet;
use heddle_grammar::Expr;
use rustc_hash::FxHashMap;
use slab::Slab;

use super::{MAX_IDLE, value};
use crate::cluster::Attributes;
use crate::ids::{NodeId, SetId};

struct Set {
    nodes: FixedBitSet,
    users: u32,
}

#[derive(Default)]
pub(crate) struct FixedSets {
    ids: FxHashMap<Expr, SetId>,
    sets: Slab<Set>,
    idle: usize,
}

impl FixedSets {
    pub(crate) fn nodes(&self, id: SetId) -> &FixedBitSet {
        &self.sets[id].nodes
    }

    pub(super) fn acquire(&mut self, expr: &Expr, attributes: &Attributes) -> SetId {
        if let Some(&id) = self.ids.get(expr) {
            self.idle -= usize::from(self.sets[id].users == 0);
            self.sets[id].users += 1;
            return id;
        }
        let id = SetId::at(self.sets.insert(Set { nodes: select(expr, attributes), users: 1 }));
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
        for (expr, id) in &self.ids {
            let nodes = &mut self.sets[*id].nodes;
            nodes.grow(node.index() + 1);
            nodes.set(node.index(), holds(expr, node, attributes));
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

fn holds(expr: &Expr, node: NodeId, attributes: &Attributes) -> bool {
    match expr {
        Expr::Constant(value) => *value,
        Expr::Not(inner) => !holds(inner, node, attributes),
        Expr::All(parts) => parts.iter().all(|part| holds(part, node, attributes)),
        Expr::Any(parts) => parts.iter().any(|part| holds(part, node, attributes)),
        test => test.key().is_some_and(|name| {
            let text = attributes.key(name).and_then(|key| attributes.text(node, key));
            text.is_some_and(|text| value::accepts(test, text, attributes.declared(name)))
        }),
    }
}
