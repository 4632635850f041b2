//! Sorts nodes into bands, by how much work can run only on the likes of them.
//!
//! The pressure on the nodes that pass a clause is the share of a partition's demand that has the
//! clause, over their share of its capacity. A node's price is the sum over the clauses that it passes.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::amounts::{Amounts, ONE, ratio};
use crate::bitmap::Band;
use crate::ids::{NodeId, PartitionId, SelectionId};
use crate::work::{Origin, Shape};
use crate::world::{Selections, World};

/// A refresh keeps the clauses with the most demand, and leaves room for as many new ones.
const KEPT_CLAUSES: usize = 64;

/// Prices are rounded to steps, of which there are few, since each may cost a search.
const STEP: u64 = ONE / 4;
const STEPS: Band = 9;

/// The cheapest first.
pub(super) fn bands(with_gpus: bool) -> Range<Band> {
    if with_gpus { STEPS..2 * STEPS } else { 0..STEPS }
}

#[derive(Default)]
struct ClauseDemand {
    requests: Amounts,
    pressure: u64,
}

#[derive(Default)]
pub(super) struct Scarcity {
    /// The sum of all requests, by home.
    requests: BTreeMap<PartitionId, Amounts>,
    clauses: BTreeMap<(PartitionId, SelectionId), ClauseDemand>,
    /// Until some task has asked for a GPU, no node counts as having one.
    gpus_matter: bool,
}

impl Scarcity {
    pub(super) fn note(&mut self, selections: &mut Selections, shape: &Shape, count: u32) {
        let home = shape.needs.home;
        self.requests.entry(home).or_default().add_times(shape.request(), count.into());
        let required =
            shape.clauses.iter().filter(|clause| matches!(clause.origin, Origin::Require(_)));
        for selection in required.filter_map(|clause| clause.condition.as_selection()) {
            if !self.clauses.contains_key(&(home, selection)) {
                if self.clauses.len() == 2 * KEPT_CLAUSES {
                    continue;
                }
                selections.retain(selection);
            }
            self.clauses
                .entry((home, selection))
                .or_default()
                .requests
                .add_times(shape.request(), count.into());
        }
    }

    pub(super) fn selections(&self) -> impl Iterator<Item = SelectionId> {
        self.clauses.keys().map(|(_, selection)| *selection)
    }

    pub(super) fn fade(&mut self) {
        for requests in self.requests.values_mut() {
            requests.halve();
        }
        for clause in self.clauses.values_mut() {
            clause.requests.halve();
        }
    }

    /// Works the pressures out again, and returns each node's band.
    pub(super) fn refresh(&mut self, world: &mut World, gpus_matter: bool) -> Vec<Band> {
        self.gpus_matter = gpus_matter;
        self.forget_rare_clauses(world.selections_mut());
        let mut prices = vec![0; world.node_slots().len()];
        for (&(home, selection), clause) in &mut self.clauses {
            let partition = world.partition(home);
            let selected = world.selections().nodes(selection);
            let passing =
                Vec::from_iter(partition.nodes.iter().filter(|node| selected.contains(*node)));
            clause.pressure = 0;
            if passing.len() == partition.nodes.len() {
                continue;
            }
            for (resource, units) in clause.requests.iter() {
                let capacity =
                    passing.iter().map(|node| world.capacities().room(*node, resource)).sum();
                let of_demand = ratio(units, self.requests[&home].get(resource));
                let of_capacity = ratio(capacity, partition.capacity.get(resource));
                let pressure =
                    ratio(of_demand as i64, of_capacity as i64).min(STEP * u64::from(STEPS));
                clause.pressure = clause.pressure.max(pressure);
            }
            for node in passing {
                prices[node] += clause.pressure;
            }
        }
        world.node_slots().map(|node| self.band(world, node, prices[node])).collect()
    }

    fn forget_rare_clauses(&mut self, selections: &mut Selections) {
        let mut keys = Vec::from_iter(self.clauses.keys().copied());
        keys.sort_by_cached_key(|key @ (home, _)| {
            self.requests[home].dominant_share(|resource| self.clauses[key].requests.get(resource))
        });
        for key @ (_, selection) in keys.into_iter().rev().skip(KEPT_CLAUSES) {
            self.clauses.remove(&key);
            selections.release(selection);
        }
    }

    /// By the pressures of the last refresh.
    pub(super) fn band_of(&self, world: &World, node: NodeId) -> Band {
        let mut price = 0;
        for (&(home, selection), clause) in &self.clauses {
            if home == world.node(node).partition
                && world.selections().nodes(selection).contains(node)
            {
                price += clause.pressure;
            }
        }
        self.band(world, node, price)
    }

    fn band(&self, world: &World, node: NodeId, price: u64) -> Band {
        let step = ((price + STEP / 2) / STEP).min(u64::from(STEPS) - 1) as Band;
        let has_gpus =
            world.resources().gpus().iter().any(|gpu| world.capacities().room(node, *gpu) > 0);
        bands(self.gpus_matter && has_gpus).start + step
    }
}
