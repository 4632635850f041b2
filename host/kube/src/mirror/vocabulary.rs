//! What the nodes have that bears on how a pod's needs are put. It only grows, so that a waiting
//! pod is lowered again only when something is new.

use std::collections::{BTreeMap, BTreeSet};

use heddle_units::Quantity;

use crate::names;
use crate::object::{Node, Taint};

/// The scheduler takes 256 names of resources. So many of the nodes' are counted from the start, and up
/// to the second number once a pod asks for them. The rest are for the files and for attach limits.
const MAX_COUNTED_AT_ONCE: usize = 128;
const MAX_COUNTED: usize = 224;
const MAX_DRIVERS: usize = 16;

#[derive(Default)]
pub(crate) struct Vocabulary {
    /// Each distinct set of hard taints, then of soft ones, by the value of its attribute.
    pub(crate) taints: [BTreeMap<String, Vec<Taint>>; 2],
    /// Each with whether the scheduler counts it.
    pub(crate) resources: BTreeMap<String, bool>,
    counted: usize,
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
        node.allocatable.names().for_each(|name| is_new |= self.learn_resource(name));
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
        let known = self.drivers.len();
        for driver in drivers {
            if self.drivers.len() < MAX_DRIVERS {
                add(&mut self.drivers, driver);
            }
        }
        self.drivers.len() > known
    }

    /// Returns whether it is new.
    pub(super) fn learn_resource(&mut self, name: &str) -> bool {
        if self.resources.contains_key(name) {
            return false;
        }
        let is_usual = matches!(name, "cpu" | "memory" | "pods" | "ephemeral-storage");
        let is_counted = is_usual || self.counted < MAX_COUNTED_AT_ONCE;
        self.counted += usize::from(is_counted);
        self.resources.insert(name.into(), is_counted);
        true
    }

    pub(crate) fn is_counted(&self, name: &str) -> bool {
        self.resources.get(name) == Some(&true)
    }

    pub(crate) fn has_uncounted(&self) -> bool {
        self.counted < self.resources.len()
    }

    /// Returns whether it is counted from now on, and has not been.
    pub(super) fn count_resource(&mut self, name: &str) -> bool {
        let Some(is_counted @ false) = self.resources.get_mut(name) else { return false };
        *is_counted = self.counted < MAX_COUNTED;
        self.counted += usize::from(*is_counted);
        *is_counted
    }

    pub(super) fn forget_taints(&mut self) {
        self.taints = Default::default();
    }
}
