//! Sorts nodes into kinds, by how much work can run only on the likes of them.
//!
//! The pressure on the nodes that pass a clause is the share of a partition's demand that has the
//! clause, over their share of its capacity. A node's price is the sum over the clauses that it passes.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::cluster::{Kind, Partition, RoomIndex};
use crate::constraint::{FixedSets, Test};
use crate::ids::{NodeId, PartitionId, SetId};
use crate::resources::{Amounts, GPU, ONE, ratio};
use crate::work::{Origin, Shape};

/// A lesson keeps the clauses with the most demand, and leaves room for as many new ones.
const KEPT_CLAUSES: usize = 64;

/// Prices are rounded to steps, of which there are few, since each may cost a search.
const STEP: u64 = ONE / 4;
const STEPS: Kind = 9;

#[derive(Default)]
struct Clause {
    demand: Amounts,
    pressure: u64,
}

#[derive(Default)]
pub(super) struct Scarcity {
    demand: BTreeMap<PartitionId, Amounts>,
    clauses: BTreeMap<(PartitionId, SetId), Clause>,
    /// Until some task has asked for a GPU, no node counts as having one.
    tells_gpus: bool,
}

/// The cheapest first.
pub(super) fn kinds(with_gpus: bool) -> Range<Kind> {
    if with_gpus { STEPS..2 * STEPS } else { 0..STEPS }
}

impl Scarcity {
    pub(super) fn note(&mut self, shape: &Shape, count: u32, fixed: &mut FixedSets) {
        let (home, request) = (shape.needs.home, &shape.needs.request);
        self.demand.entry(home).or_default().add_times(request, count.into());
        for clause in shape.clauses.iter().filter(|it| matches!(it.origin, Origin::Require(_))) {
            let Test::Fixed(set) = clause.test else { continue };
            if !self.clauses.contains_key(&(home, set)) {
                if self.clauses.len() == 2 * KEPT_CLAUSES {
                    continue;
                }
                fixed.retain(set);
            }
            self.clauses.entry((home, set)).or_default().demand.add_times(request, count.into());
        }
    }

    pub(super) fn fade(&mut self) {
        let all =
            self.demand.values_mut().chain(self.clauses.values_mut().map(|it| &mut it.demand));
        all.for_each(Amounts::halve);
    }

    /// Returns each node's kind.
    pub(super) fn learn(
        &mut self,
        partitions: &[Partition],
        capacities: &RoomIndex,
        fixed: &mut FixedSets,
        tells_gpus: bool,
    ) -> Vec<Kind> {
        let mut keys = Vec::from_iter(self.clauses.keys().copied());
        keys.sort_by_cached_key(|key| {
            self.demand[&key.0].dominant_share(|id| self.clauses[key].demand.get(id))
        });
        for key in keys.into_iter().rev().skip(KEPT_CLAUSES) {
            self.clauses.remove(&key);
            fixed.release(key.1);
        }

        let mut prices = vec![0; fixed.every_node().len()];
        for (&(home, set), clause) in &mut self.clauses {
            let partition = &partitions[home.index()];
            let passing =
                Vec::from_iter(partition.nodes.iter().filter(|it| fixed.nodes(set).contains(*it)));
            let pressure = |(id, units)| {
                let capacity = passing.iter().map(|node| capacities.room(*node, id)).sum();
                let shares = [
                    ratio(units, self.demand[&home].get(id)),
                    ratio(capacity, partition.capacity.get(id)),
                ];
                ratio(shares[0] as i64, shares[1] as i64).min(STEP * u64::from(STEPS))
            };
            let tells_nodes_apart = passing.len() < partition.nodes.len();
            clause.pressure =
                clause.demand.iter().map(pressure).max().filter(|_| tells_nodes_apart).unwrap_or(0);
            passing.iter().for_each(|node| prices[*node] += clause.pressure);
        }
        self.tells_gpus = tells_gpus;
        let priced = (0..).map(NodeId).zip(prices);
        priced.map(|(node, price)| self.kind(price, capacities.room(node, GPU) > 0)).collect()
    }

    pub(super) fn kind_of(
        &self,
        node: NodeId,
        partition: PartitionId,
        has_gpus: bool,
        fixed: &FixedSets,
    ) -> Kind {
        let passed = self
            .clauses
            .iter()
            .filter(|((home, set), _)| *home == partition && fixed.nodes(*set).contains(node));
        self.kind(passed.map(|(_, it)| it.pressure).sum(), has_gpus)
    }

    fn kind(&self, price: u64, has_gpus: bool) -> Kind {
        let step = ((price + STEP / 2) / STEP).min(u64::from(STEPS) - 1) as Kind;
        kinds(has_gpus && self.tells_gpus).start + step
    }
}
