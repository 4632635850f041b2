//! What the nodes have that bears on how a pod's needs are put. It only grows, so that a waiting
//! pod is lowered again only when something is new.

use std::collections::{BTreeMap, BTreeSet};

use heddle_units::Quantity;

use crate::names;
use crate::object::{Node, Taint};

#[derive(Default)]
pub(crate) struct Vocabulary {
    /// Each distinct set of hard taints, then of soft ones, by the value of its attribute.
    pub(crate) taints: [BTreeMap<String, Vec<Taint>>; 2],
    pub(crate) resources: BTreeSet<String>,
    partitions: BTreeSet<String>,
    /// The CSI drivers that have a limit on some node.
    pub(crate) drivers: BTreeSet<String>,
    /// The labels with a value that Heddle reads more freely than Kubernetes does, such as `True` or `2k`.
    pub(crate) loose_keys: BTreeSet<String>,
}

fn add(all: &mut BTreeSet<String>, name: &str) -> bool {
    !all.contains(name) && all.insert(name.into())
}

impl Vocabulary {
    /// Whether Heddle would take it for `true` or `false`, and Kubernetes would not.
    pub(crate) fn is_loose_bool(text: &str) -> bool {
        ["true", "false"].iter().any(|it| text.eq_ignore_ascii_case(it) && text != *it)
    }

    /// Returns whether anything is new.
    pub(super) fn learn(&mut self, node: &Node) -> bool {
        let mut is_new = false;
        for (known, are_soft) in self.taints.iter_mut().zip([false, true]) {
            let taints = node.taints(are_soft);
            is_new |= !taints.is_empty() && known.insert(Taint::list(&taints), taints).is_none();
        }
        node.allocatable.names().for_each(|name| is_new |= add(&mut self.resources, name));
        is_new |= add(&mut self.partitions, node.labels.get(names::PARTITION).unwrap_or_default());
        for (key, value) in node.labels.iter() {
            let is_loose_number =
                value.parse::<i64>().is_err() && value.parse::<Quantity>().is_ok();
            is_new |=
                (is_loose_number || Self::is_loose_bool(value)) && add(&mut self.loose_keys, key);
        }
        is_new
    }

    pub(super) fn learn_drivers<'a>(&mut self, drivers: impl Iterator<Item = &'a String>) -> bool {
        drivers.filter(|it| add(&mut self.drivers, it)).count() > 0
    }

    pub(super) fn forget_taints(&mut self) {
        self.taints = Default::default();
    }
}
