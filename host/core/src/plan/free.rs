//! Finds free room, at home or on a loan.

use std::borrow::Cow;

use super::gang::{Depth, Finder, Pass, Source, one_pass, place_unit};
use super::lenders::Lenders;
use super::{Attempt, Packing, Proposal, Reach, Wait, Waits};
use crate::bitmap::{NodeSet, NodeSets, intersection};
use crate::effort;
use crate::fit::{Destination, Probe, Tiers};
use crate::ids::NodeId;
use crate::ledger::{Allocation, Devices, Ledger, Txn, When};
use crate::lending::Lending;
use crate::work::{Member, Shape, Unit};
use crate::world::World;

/// Each of so many preferences of a task costs a search at most.
const FEW_PREFERENCES: usize = 4;

/// The planner for units that evict nothing.
#[derive(Clone, Copy)]
pub(crate) struct FreeRoom<'a> {
    pub(crate) packing: &'a Packing,
    pub(crate) lending: &'a Lending,
}

/// Finds free room at home, on loans, or for the members of a gang, in both.
struct FreeFinder<'a> {
    free_room: FreeRoom<'a>,
    is_at_home: bool,
    lenders: Option<Lenders<'a>>,
}

impl Finder for FreeFinder<'_> {
    #[inline]
    fn find(
        &mut self,
        txn: &mut Txn<'_>,
        member: &Member,
        attempt: &mut Attempt,
    ) -> Option<Proposal> {
        if self.is_at_home
            && let Some(allocation) = self.free_room.find_at_home(txn, member, attempt)
        {
            return Some(allocation.into());
        }
        self.free_room.find_loan(txn, member, self.lenders.as_ref()?, attempt).map(Proposal::from)
    }

    fn sources(&self, txn: &Txn<'_>, shape: &Shape, waits: &mut Waits) -> Vec<Source> {
        let mut sources =
            Vec::from_iter(self.is_at_home.then(|| Source::at_home(shape, Depth::Free)));
        if let Some(lenders) = &self.lenders {
            sources.extend(lenders.sources(txn.world(), shape, Depth::Free, waits));
        }
        sources
    }
}

impl FreeRoom<'_> {
    #[inline]
    pub(crate) fn at_home(self, txn: &mut Txn<'_>, unit: &Unit) -> Result<Proposal, Waits> {
        let mut attempt = Attempt::new(unit);
        // Most units are one task, and `place_unit` would only add its bookkeeping to this search.
        if let Some(member) = unit.lone_member() {
            return self
                .find_at_home(txn, member, &mut attempt)
                .map(Proposal::from)
                .ok_or(attempt.waits);
        }
        let mut finder = FreeFinder { free_room: self, is_at_home: true, lenders: None };
        place_unit(txn, unit, &mut attempt, &mut finder).ok_or(attempt.waits)
    }

    /// A gang may have some tasks at home and some on loans.
    pub(crate) fn on_loan(self, txn: &mut Txn<'_>, unit: &Unit) -> Result<Proposal, Waits> {
        let mut attempt = Attempt::new(unit);
        let lenders = Lenders::of_unit(self.lending, unit);
        if unit.is_gang() && lenders.are_none() {
            // Its turn at home has tried all that there is.
            for (shape, _) in unit.by_home() {
                attempt.waits.add(Wait::NewGrants(shape.needs.home));
            }
            return Err(attempt.waits);
        }
        let mut finder =
            FreeFinder { free_room: self, is_at_home: unit.is_gang(), lenders: Some(lenders) };
        place_unit(txn, unit, &mut attempt, &mut finder).ok_or(attempt.waits)
    }

    /// Places a gang's members on `nodes` until one does not fit, or it has spent `most` effort.
    pub(crate) fn where_it_sticks<'u>(
        self,
        txn: &mut Txn<'_>,
        unit: &'u Unit,
        nodes: Option<&NodeSet>,
        most: usize,
    ) -> Pass<'u> {
        let lenders = Some(Lenders::of_unit(self.lending, unit));
        let mut finder = FreeFinder { free_room: self, is_at_home: true, lenders };
        one_pass(txn, unit, nodes, &mut finder, most)
    }

    pub(super) fn find_anywhere(
        self,
        txn: &mut Txn<'_>,
        member: &Member,
        lenders: &Lenders<'_>,
        attempt: &mut Attempt,
    ) -> Option<Allocation> {
        let at_home = self.find_at_home(txn, member, attempt);
        at_home.or_else(|| self.find_loan(txn, member, lenders, attempt))
    }

    #[inline]
    pub(super) fn find_at_home(
        self,
        txn: &mut Txn<'_>,
        member: &Member,
        attempt: &mut Attempt,
    ) -> Option<Allocation> {
        let tiers = Tiers::new(txn.world(), &member.shape, attempt.contender.since);
        let probe = attempt.probe(member, &tiers);
        let (node, devices) = self.find_node(txn, &probe, attempt)?;
        Some(Allocation::at_home(member, node, devices))
    }

    /// The first grant that has room and a node for the task wins.
    fn find_loan(
        self,
        txn: &mut Txn<'_>,
        member: &Member,
        lenders: &Lenders<'_>,
        attempt: &mut Attempt,
    ) -> Option<Allocation> {
        let world = txn.world();
        let shape = &member.shape;
        if !shape.needs.may_borrow {
            return None;
        }
        let tiers = Tiers::new(world, shape, attempt.contender.since);
        for &grant in lenders.of(shape) {
            let destination = Destination::under(self.lending, grant);
            let probe = Probe { destination, ..attempt.probe(member, &tiers) };
            if let Some((node, devices)) = self.find_node(txn, &probe, attempt) {
                return Some(probe.allocation(txn, node, devices));
            }
        }
        if shape.capable_elsewhere(world, shape.selected(world)).next().is_some() {
            attempt.waits.add(Wait::NewGrants(shape.needs.home));
        }
        None
    }

    fn find_node(
        self,
        txn: &mut Txn<'_>,
        probe: &Probe<'_>,
        attempt: &mut Attempt,
    ) -> Option<(NodeId, Devices)> {
        let world = txn.world();
        let shape = &probe.member.shape;
        let partition = probe.partition();
        if let Err(obstacle) = probe.check_partition(txn) {
            attempt.waits.add_obstacle(obstacle, shape, partition);
            return None;
        }
        txn.prepare_free(shape.request());
        txn.prepare_counts(&shape.counts, When::Now);
        txn.prepare_counts(&shape.preferred_counts, When::Now);
        txn.prepare_tenancy(probe.tenant(), partition);
        let mut rejected = NodeSet::default();
        while let Some((node, devices)) = self.best_candidate(world, txn, probe, attempt, &rejected)
        {
            let Err(obstacle) = probe.check_node(txn, node) else { return Some((node, devices)) };
            attempt.waits.add_obstacle(obstacle, shape, partition);
            rejected.insert(node);
        }
        attempt.waits.add_no_node(world, shape, attempt.contender.since, partition, Reach::Free);
        None
    }

    /// The best node by what the indexes know: status, locality, clauses, tenants and room. Locality
    /// counts first, then each preference in turn, then `pack` or `spread`.
    fn best_candidate(
        self,
        world: &World,
        ledger: &Ledger,
        probe: &Probe<'_>,
        attempt: &Attempt,
        rejected: &NodeSet,
    ) -> Option<(NodeId, Devices)> {
        let shape = probe.shape();
        let without_strangers =
            ledger.nodes_without_strangers(world, probe.tenant(), probe.partition());
        for tier in probe.tiers.iter() {
            let mut sets = attempt.open_nodes(world, shape, probe.partition(), tier);
            // `extend` on a `SmallVec` is slow, even for nothing.
            for nodes in ledger.passing_clauses(world, shape, When::Now) {
                sets.push(nodes);
            }
            for nodes in probe.lent_nodes(world) {
                sets.push(nodes);
            }
            if let Some(nodes) = &without_strangers {
                sets.push(Cow::Borrowed(nodes));
            }
            let Some(mut node) = self.best_among(world, ledger, probe, &sets, rejected) else {
                continue;
            };
            if !shape.prefer.is_empty() {
                node = self.most_preferred(world, ledger, probe, &sets, rejected, node);
            }
            if let Some(devices) = probe.devices_on(world, ledger, node) {
                return Some((node, devices));
            }
        }
        None
    }

    /// Narrows `sets`, in which `node` is the best, by each preference in turn that leaves some node.
    fn most_preferred(
        self,
        world: &World,
        ledger: &Ledger,
        probe: &Probe<'_>,
        sets: &NodeSets<'_>,
        rejected: &NodeSet,
        mut node: NodeId,
    ) -> NodeId {
        let shape = probe.shape();
        let (first, others) = shape.prefer.split_at(shape.prefer.len().min(FEW_PREFERENCES));
        let mut sets: NodeSets<'_> = sets.iter().map(|set| Cow::Borrowed(&**set)).collect();
        for preference in first {
            let preferred = ledger.passing(world, preference, When::Now);
            let is_preferred = preferred.contains(node);
            sets.push(preferred);
            if !is_preferred {
                match self.best_among(world, ledger, probe, &sets, rejected) {
                    Some(better) => node = better,
                    None => drop(sets.pop()),
                }
            }
        }
        if others.is_empty() {
            return node;
        }

        // With one set of all that is still open, most of a long list needs no search.
        let mut open = intersection(&sets);
        ledger.free_index().retain_roomy(&mut open, shape.request());
        for preference in others {
            let preferred = ledger.passing(world, preference, When::Now);
            if !preferred.intersects(&open) {
                continue;
            }
            if !preferred.contains(node) {
                let both = NodeSets::from_iter([&*preferred, &open].map(Cow::Borrowed));
                let Some(better) = self.best_among(world, ledger, probe, &both, rejected) else {
                    continue;
                };
                node = better;
            }
            open.intersect_with(&preferred);
        }
        node
    }

    /// Reserved nodes come last, which helps them drain, and spares most searches a look at each.
    fn best_among(
        self,
        world: &World,
        ledger: &Ledger,
        probe: &Probe<'_>,
        sets: &NodeSets<'_>,
        rejected: &NodeSet,
    ) -> Option<NodeId> {
        world.effort().spend(effort::search(world.node_slots().len()));
        let request = probe.shape().request();
        let is_open = |node| !rejected.contains(node);
        if let Some(node) = self.packing.best_unreserved(world, ledger, sets, request, is_open) {
            return Some(node);
        }
        if ledger.unreserved_nodes().len() == world.node_slots().len() {
            return None;
        }
        let has_room = |node| is_open(node) && probe.devices_on(world, ledger, node).is_some();
        ledger.free_index().best(&[], sets, request, has_room)
    }
}
