//! A key's values in order, so that `<` and its kin need not parse each of them for each new bound.

use std::cmp::Ordering;

use heddle_grammar::{Bound, Comparison, Version};
use heddle_units::Quantity;

use super::Attributes;
use super::value::compare;
use crate::api::AttributeType;
use crate::bitmap::NodeSet;
use crate::ids::{KeyId, NodeId};

/// A key with fewer values is not worth sorting.
pub(super) const MIN_VALUES: usize = 256;

const MAX_PREFIXES: usize = 256;

pub(super) struct SortedValues {
    key: KeyId,
    value_type: AttributeType,
    /// The nodes whose value is of that type, the lowest value first.
    nodes: Vec<NodeId>,
    /// The first so many of `nodes` as a bitmap, for each multiple of the stride.
    prefixes: Vec<NodeSet>,
}

impl SortedValues {
    pub(super) fn new(key: KeyId, value_type: AttributeType, attributes: &Attributes) -> Self {
        let nodes = match value_type {
            AttributeType::Number => sort(key, attributes, |text| text.parse::<Quantity>().ok()),
            AttributeType::Version => sort(key, attributes, Version::parse),
            AttributeType::Bool | AttributeType::String => Vec::new(),
        };
        let mut sorted = Self { key, value_type, nodes, prefixes: vec![NodeSet::default()] };
        for strides in 1..=sorted.nodes.len() / sorted.stride() {
            sorted.prefixes.push(sorted.lowest(strides * sorted.stride()));
        }
        sorted
    }

    pub(super) fn is_for(&self, key: KeyId, value_type: AttributeType) -> bool {
        self.key == key && self.value_type == value_type
    }

    fn stride(&self) -> usize {
        self.nodes.len() / MAX_PREFIXES + 1
    }

    /// The `count` nodes with the lowest values.
    fn lowest(&self, count: usize) -> NodeSet {
        let strides = (count / self.stride()).min(self.prefixes.len() - 1);
        let mut nodes = self.prefixes[strides].clone();
        for &node in &self.nodes[strides * self.stride()..count] {
            nodes.insert(node);
        }
        nodes
    }

    /// `None` if the bound is of another type than the values.
    pub(super) fn select(
        &self,
        comparison: Comparison,
        bound: &Bound,
        attributes: &Attributes,
    ) -> Option<NodeSet> {
        let order_of =
            |node: &NodeId| compare(attributes.text(*node, self.key)?, bound, self.value_type);
        order_of(self.nodes.first()?)?;
        let mut nodes = NodeSet::default();
        let mut start = 0;
        for order in [Ordering::Less, Ordering::Equal, Ordering::Greater] {
            let end = self.nodes.partition_point(|node| order_of(node) <= Some(order));
            if comparison.accepts(order) && start < end {
                // The nodes from `start` to `end` are those in one prefix and not in the other.
                nodes.toggle(&self.lowest(start));
                nodes.toggle(&self.lowest(end));
            }
            start = end;
        }
        Some(nodes)
    }
}

fn sort<T: Ord>(key: KeyId, attributes: &Attributes, parse: fn(&str) -> Option<T>) -> Vec<NodeId> {
    let parsed = attributes.values(key).filter_map(|(text, nodes)| Some((parse(text)?, nodes)));
    let mut values = Vec::from_iter(parsed);
    values.sort_by(|(one, _), (other, _)| one.cmp(other));
    values.iter().flat_map(|(_, posting)| posting.nodes()).collect()
}
