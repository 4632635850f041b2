//! The sets of nodes that no task can change: one for each distinct expression that reads only
//! attributes, and the gates, whose bits the trust policy's answers set.

use std::borrow::Cow;
use std::cell::OnceCell;

use heddle_grammar::Expr;
use rustc_hash::FxHashMap;
use slab::Slab;

use super::sorted_texts::SortedTexts;
use super::sorted_values::{MIN_VALUES, SortedValues};
use super::{Attributes, value};
use crate::api::AttributeType;
use crate::api::trust::{PREFIX, Trust};
use crate::bitmap::NodeSet;
use crate::ids::{NodeId, SelectionId};

/// Selections that nothing uses are kept for the next job, until they weigh this much.
const MAX_IDLE: usize = 512;

/// An expression weighs one, and one more for each so many bytes of its tests.
const BYTES_PER_WEIGHT: usize = 1024;

/// A compiled pattern with its caches. Most are smaller, but one can take a mebibyte.
const PATTERN_BYTES: usize = 8 * 1024;

struct Selection {
    /// `None` for a gate.
    expr: Option<Expr>,
    /// `None` is every node, so that a gate takes no room while there is no trust policy.
    nodes: Option<NodeSet>,
    /// How many those are. They are counted again after one has changed.
    size: OnceCell<usize>,
    users: u32,
    weight: usize,
}

impl Selection {
    fn set(&mut self, node: NodeId, is_in: bool) {
        self.size.take();
        if let Some(nodes) = &mut self.nodes {
            nodes.set(node, is_in);
        }
    }
}

#[derive(Default)]
pub(crate) struct Selections {
    ids: FxHashMap<Expr, SelectionId>,
    all: Slab<Selection>,
    /// The weight of those that nothing uses.
    idle: usize,
    every_node: NodeSet,
    /// These last until a node changes.
    sorted_keys: Vec<SortedValues>,
    sorted_texts: SortedTexts,
}

impl Selections {
    pub(crate) fn nodes(&self, id: SelectionId) -> &NodeSet {
        self.all[id].nodes.as_ref().unwrap_or(&self.every_node)
    }

    pub(crate) fn size(&self, id: SelectionId) -> usize {
        debug_assert!(self.all[id].expr.is_some(), "a gate's size is not kept");
        *self.all[id].size.get_or_init(|| self.nodes(id).len())
    }

    pub(crate) fn every_node(&self) -> &NodeSet {
        &self.every_node
    }

    /// A gate that lets every node through, until it is closed.
    pub(crate) fn add_gate(&mut self) -> SelectionId {
        let gate =
            Selection { expr: None, nodes: None, size: OnceCell::new(), users: 1, weight: 0 };
        SelectionId::at(self.all.insert(gate))
    }

    pub(crate) fn close_gate(&mut self, id: SelectionId) {
        debug_assert!(self.all[id].expr.is_none(), "only a gate can be closed");
        self.all[id].nodes = Some(NodeSet::default());
    }

    pub(crate) fn set_gate(&mut self, id: SelectionId, node: NodeId, is_open: bool) {
        let gate = &mut self.all[id];
        debug_assert!(gate.expr.is_none() && gate.nodes.is_some(), "a gate is closed first");
        gate.set(node, is_open);
    }

    pub(crate) fn remove_gate(&mut self, id: SelectionId) {
        self.all.remove(id.index());
    }

    /// Whether the selection's expression would hold on a node that showed `trust`.
    pub(crate) fn would_hold(
        &self,
        id: SelectionId,
        node: NodeId,
        attributes: &Attributes,
        trust: &Trust,
    ) -> bool {
        let read = |name: &str| match name.strip_prefix(PREFIX) {
            Some(key) => trust.get(key).map(Cow::Owned),
            None => text(name, node, attributes),
        };
        self.all[id].expr.as_ref().is_none_or(|expr| holds(expr, attributes, &read))
    }

    pub(super) fn acquire(&mut self, expr: &Expr, attributes: &Attributes) -> SelectionId {
        if let Some(&id) = self.ids.get(expr) {
            if self.all[id].users == 0 {
                self.idle -= self.all[id].weight;
            }
            self.all[id].users += 1;
            return id;
        }
        let selection = Selection {
            expr: Some(expr.clone()),
            nodes: Some(self.select(expr, attributes)),
            size: OnceCell::new(),
            users: 1,
            weight: 1 + bytes_of(expr) / BYTES_PER_WEIGHT,
        };
        let id = SelectionId::at(self.all.insert(selection));
        self.ids.insert(expr.clone(), id);
        id
    }

    /// Adds a further user to a selection.
    pub(crate) fn retain(&mut self, id: SelectionId) {
        debug_assert!(self.all[id].users > 0, "an idle selection is acquired by its expression");
        self.all[id].users += 1;
    }

    pub(crate) fn release(&mut self, id: SelectionId) {
        self.all[id].users -= 1;
        if self.all[id].users == 0 {
            self.idle += self.all[id].weight;
        }
        if self.idle > MAX_IDLE.max(self.all.len() / 2) {
            self.ids.retain(|_, id| self.all[*id].users > 0);
            self.all.retain(|_, selection| selection.users > 0);
            self.idle = 0;
        }
    }

    /// For keys that have been forgotten, whose ids may be given to others.
    pub(super) fn forget_sorted_values(&mut self) {
        self.sorted_keys.clear();
        self.sorted_texts = SortedTexts::default();
    }

    /// How many selections of expressions have a user.
    pub(crate) fn count_in_use(&self) -> usize {
        self.ids.values().filter(|id| self.all[**id].users > 0).count()
    }

    /// How many values [`Self::select_by_value`] would look at.
    pub(super) fn values_to_test(&mut self, test: &Expr, attributes: &Attributes) -> usize {
        let Some(key) = test.key().and_then(|name| attributes.key(name)) else { return 0 };
        let declared = attributes.declared(attributes.key_name(key));
        let values = attributes.value_count(key);
        match test {
            Expr::Matches(_, pattern) if !pattern.prefix().is_empty() => {
                self.sorted_texts.starting_with(key, pattern.prefix(), attributes).len()
            }
            Expr::Matches(..) | Expr::Flag(_) => values,
            Expr::OneOf(_, literals) if !are_plain(literals, declared) => values * literals.len(),
            Expr::Order(..) => values.min(MIN_VALUES),
            _ => 0,
        }
    }

    /// Follows a node that is new, or whose attributes have changed.
    pub(super) fn patch(&mut self, node: NodeId, attributes: &Attributes) {
        self.every_node.insert(node);
        self.sorted_keys.clear();
        for (expr, id) in &self.ids {
            self.all[*id].set(node, holds_on(expr, node, attributes));
        }
    }

    fn select(&mut self, expr: &Expr, attributes: &Attributes) -> NodeSet {
        match expr {
            Expr::Constant(true) => attributes.all_nodes(),
            Expr::Constant(false) => NodeSet::default(),
            Expr::Not(inner) => {
                let mut nodes = self.select(inner, attributes);
                nodes.toggle(&attributes.all_nodes());
                nodes
            }
            Expr::All(parts) => {
                let mut nodes = attributes.all_nodes();
                for part in parts {
                    nodes.intersect_with(&self.select(part, attributes));
                }
                nodes
            }
            Expr::Any(parts) => {
                let mut nodes = NodeSet::default();
                for part in parts {
                    nodes.union_with(&self.select(part, attributes));
                }
                nodes
            }
            test => self.select_by_value(test, attributes).unwrap_or_default(),
        }
    }

    /// Tests each distinct value once, not each node. `None` if no value could pass.
    fn select_by_value(&mut self, test: &Expr, attributes: &Attributes) -> Option<NodeSet> {
        let name = test.key()?;
        let key = attributes.key(name)?;
        let declared = attributes.declared(name);
        let mut nodes = NodeSet::default();
        match test {
            Expr::Has(_) => attributes.with_key(key).set_in(&mut nodes, true),
            Expr::OneOf(_, literals) if are_plain(literals, declared) => {
                for posting in literals.iter().filter_map(|text| attributes.with_text(key, text)) {
                    posting.set_in(&mut nodes, true);
                }
            }
            Expr::Order(_, comparison, bound) if attributes.value_count(key) >= MIN_VALUES => {
                let value_type = value::order_type(bound, declared);
                if !self.sorted_keys.iter().any(|sorted| sorted.is_for(key, value_type)) {
                    self.sorted_keys.push(SortedValues::new(key, value_type, attributes));
                }
                let sorted =
                    self.sorted_keys.iter().find(|sorted| sorted.is_for(key, value_type))?;
                return sorted.select(*comparison, bound, attributes);
            }
            Expr::Matches(_, pattern) if !pattern.prefix().is_empty() => {
                for &value in self.sorted_texts.starting_with(key, pattern.prefix(), attributes) {
                    if pattern.is_match(attributes.value_text(key, value)) {
                        attributes.with_value(key, value).set_in(&mut nodes, true);
                    }
                }
            }
            _ => {
                for (text, posting) in attributes.values(key) {
                    if value::accepts(test, text, declared) {
                        posting.set_in(&mut nodes, true);
                    }
                }
            }
        }
        Some(nodes)
    }
}

/// Whether each literal can be looked up as it is spelt.
fn are_plain(literals: &[String], declared: Option<AttributeType>) -> bool {
    literals.iter().all(|literal| value::has_one_spelling(literal, declared))
}

/// Roughly the memory that an expression takes.
fn bytes_of(expr: &Expr) -> usize {
    let mut bytes = 0;
    for test in expr.tests() {
        bytes += size_of::<Expr>() + test.key().map_or(0, str::len);
        bytes += match test {
            Expr::Matches(..) => PATTERN_BYTES,
            Expr::OneOf(_, literals) => literals.iter().map(|it| size_of_val(it) + it.len()).sum(),
            _ => 0,
        };
    }
    bytes
}

/// Whether some test of `trust.*` in `expr` gives different results for two trusts.
pub(crate) fn tells_apart(
    expr: &Expr,
    attributes: &Attributes,
    one: &Trust,
    other: &Trust,
) -> bool {
    for test in expr.tests() {
        if matches!(test, Expr::Count(_)) {
            continue;
        }
        let Some(name) = test.key() else { continue };
        let Some(key) = name.strip_prefix(PREFIX) else { continue };
        let declared = attributes.declared(name);
        let passes = |trust: &Trust| {
            trust.get(key).is_some_and(|text| value::accepts(test, &text, declared))
        };
        if passes(one) != passes(other) {
            return true;
        }
    }
    false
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
    value::holds(expr, &|name| attributes.declared(name), read)
}

pub(super) fn holds_on(expr: &Expr, node: NodeId, attributes: &Attributes) -> bool {
    holds(expr, attributes, &|name| text(name, node, attributes))
}
