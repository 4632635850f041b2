//! The resources that nodes bring: their units, how much an agent may claim, and which are missing.

use std::collections::BTreeSet;

use heddle_core::ResourceUnit;
use heddle_units::Quantity;

use super::Engine;
use crate::api::Quantities;
use crate::error::{Error, Result};

/// Agents may bring the number of nodes' resources up to this. The rest are the operator's.
const MAX_NAMES: usize = 128;

/// The most of a resource that a node may claim, in bytes or thousandths, so that none can use up
/// the limit on the cluster's total.
const MAX_REPORTED: i64 = 1 << 48;

/// Nothing of which a node has so many is shared out in thousandths.
const LEAST_SIZE: i64 = 1_000_000_000;

fn units(amount: &str, scale: u32) -> Option<i64> {
    amount.parse::<Quantity>().ok()?.to_units(scale)
}

pub(super) fn describe_idle_bound((queue, resource): &(String, String)) -> String {
    format!("no node has `{resource}`, so the bounds of the queue `{queue}` on it have no effect")
}

impl Engine {
    /// Makes a change that gives a node these resources. One that is new, and is as large as only a
    /// size would be, is counted in bytes from then on.
    pub(super) fn with_units_for(
        &mut self,
        resources: Quantities,
        change: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let mut sizes = Vec::new();
        for (name, amount) in resources {
            let scheduler = &mut self.cluster.scheduler;
            let is_size = units(&amount, 1).is_some_and(|bytes| bytes >= LEAST_SIZE);
            let is_open =
                scheduler.scale_of(&name) != 1 && !self.files.config.units.contains_key(&name);
            if is_size && is_open && scheduler.declare_unit(&name, ResourceUnit::Bytes).is_ok() {
                sizes.push(name);
            }
        }
        let outcome = change(self);
        for name in sizes {
            let scheduler = &mut self.cluster.scheduler;
            if scheduler.node_resource_names().any(|known| known == name) {
                self.model.sizes.insert(&name, ());
            } else {
                scheduler.declare_unit(&name, ResourceUnit::Thousandths)?;
            }
        }
        outcome
    }

    /// A cluster that has no nodes yet lacks every resource, which is no news.
    pub(super) fn watch_idle_bounds(&mut self) {
        let has_nodes = !(self.files.nodes.is_empty() && self.model.nodes.is_empty());
        let idle = if has_nodes { self.cluster.scheduler.idle_bounds() } else { Vec::new() };
        for bound in idle.iter().filter(|bound| self.idle_bounds.binary_search(bound).is_err()) {
            tracing::warn!("{}", describe_idle_bound(bound));
        }
        self.idle_bounds = idle;
    }

    pub(super) fn check_reported(&self, resources: &Quantities) -> Result<()> {
        let scheduler = &self.cluster.scheduler;
        let known = BTreeSet::from_iter(scheduler.node_resource_names());
        let mut new = resources.keys().filter(|name| !known.contains(name.as_str()));
        if let Some(name) = new.nth(MAX_NAMES.saturating_sub(known.len())) {
            return Err(Error::invalid(format!(
                "the resource `{name}` is new, and over the limit of {MAX_NAMES} names"
            )));
        }
        for (name, amount) in resources {
            let is_allowed = |scale| units(amount, scale).is_some_and(|it| it <= MAX_REPORTED);
            if !is_allowed(scheduler.scale_of(name)) {
                let advice = match is_allowed(1) {
                    true => format!(
                        "if it is a size, add `units: {{{name}: bytes}}` to the server's files"
                    ),
                    false => "an operator can set it".into(),
                };
                return Err(Error::invalid(format!(
                    "`{name}: {amount}` is more than a node may claim; {advice}"
                )));
            }
        }
        Ok(())
    }
}
