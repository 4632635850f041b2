//! A key's values in order, so that `<` and its kin need not parse each of them for each new bound.

use std::cmp::Ordering;

use heddle_grammar::{Bound, Comparison, Version};
use heddle_units::Quantity;

use super::value::compare;
use crate::AttributeType;
use crate::cluster::{Attributes, NodeSet};
use crate::ids::{KeyId, NodeId};

/// A key with fewer values needs none.
pub(super) const MIN_VALUES: usize = 256;
const RUNGS: usize = 256;

pub(super) struct Ladder {
    key: KeyId,
    kind: AttributeType,
    /// Those whose value is of `kind`, the lowest first.
    nodes: Vec<NodeId>,
    /// The first so many of them, for each multiple of the stride.
    rungs: Vec<NodeSet>,
}

impl Ladder {
    pub(super) fn new(key: KeyId, kind: AttributeType, attributes: &Attributes) -> Self {
        fn sorted<T: Ord>(
            key: KeyId,
            attributes: &Attributes,
            parse: fn(&str) -> Option<T>,
        ) -> Vec<NodeId> {
            let mut values = Vec::from_iter(
                attributes.values(key).filter_map(|(text, nodes)| Some((parse(text)?, nodes))),
            );
            values.sort_by(|a, b| a.0.cmp(&b.0));
            values.iter().flat_map(|(_, it)| it.nodes()).collect()
        }
        let nodes = match kind {
            AttributeType::Number => sorted(key, attributes, |it| it.parse::<Quantity>().ok()),
            AttributeType::Version => sorted(key, attributes, Version::parse),
            AttributeType::Bool | AttributeType::String => Vec::new(),
        };
        let mut ladder = Self { key, kind, nodes, rungs: vec![NodeSet::default()] };
        for at in 1..=ladder.nodes.len() / ladder.stride() {
            ladder.rungs.push(ladder.lowest(at * ladder.stride()));
        }
        ladder
    }

    pub(super) fn is_for(&self, key: KeyId, kind: AttributeType) -> bool {
        (self.key, self.kind) == (key, kind)
    }

    fn stride(&self) -> usize {
        self.nodes.len() / RUNGS + 1
    }

    fn lowest(&self, count: usize) -> NodeSet {
        let rung = (count / self.stride()).min(self.rungs.len() - 1);
        let mut nodes = self.rungs[rung].clone();
        self.nodes[rung * self.stride()..count].iter().for_each(|it| nodes.insert(*it));
        nodes
    }

    /// `None` if the bound is not of its kind.
    pub(super) fn select(
        &self,
        comparison: Comparison,
        bound: &Bound,
        attributes: &Attributes,
    ) -> Option<NodeSet> {
        let order = |node: &NodeId| compare(attributes.text(*node, self.key)?, bound, self.kind);
        order(self.nodes.first()?)?;
        let orders = [Ordering::Less, Ordering::Equal, Ordering::Greater];
        let (mut nodes, mut start) = (NodeSet::default(), 0);
        for own in orders {
            let end = self.nodes.partition_point(|it| order(it) <= Some(own));
            if comparison.accepts(own) && start < end {
                [start, end].into_iter().for_each(|count| nodes.toggle(&self.lowest(count)));
            }
            start = end;
        }
        Some(nodes)
    }
}
