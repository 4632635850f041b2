//! Totals that a gang needs, against what the cluster or each of its domains could give.
//!
//! A census that falls short is also what the gang waits for. The backlog shows it each node on which
//! room is freed, and so wakes the gang only once the totals are there.

use std::borrow::Cow;
use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::supply::{Depth, Kind};
use crate::amounts::Amounts;
use crate::bitmap::{NodeSet, NodeSets, intersection};
use crate::fit::Contender;
use crate::ids::{KeyId, NodeId, PartitionId, ResourceId, Seniority, ValueId};
use crate::ledger::{Ledger, Txn};
use crate::work::Condition;
use crate::world::World;

/// Stands for the whole cluster in a census that has no key.
const EVERYWHERE: ValueId = ValueId(0);

/// A larger domain that seems to have enough is not counted again when one node is freed. The gang is
/// woken instead, and if its search fails, it rests.
const MAX_RECOUNTED: usize = 2048;

#[derive(Clone, Copy)]
enum Measure {
    /// How many members of the kind at this position would fit.
    Slots(usize),
    /// The room on the nodes where some member would.
    Units(ResourceId),
}

/// One number for each measure.
type Figures = SmallVec<[i64; 4]>;

/// Room that is taken is not reported, so each figure is the most that there can be.
#[derive(Default)]
struct Domain {
    totals: Figures,
    /// Without the nodes that give nothing.
    by_node: FxHashMap<NodeId, Figures>,
}

impl Domain {
    fn set(&mut self, node: NodeId, figures: Figures) {
        self.totals.resize(figures.len(), 0);
        for (total, figure) in self.totals.iter_mut().zip(&figures) {
            *total += figure;
        }
        let gives_nothing = figures.iter().all(|figure| *figure == 0);
        let old = if gives_nothing {
            self.by_node.remove(&node)
        } else {
            self.by_node.insert(node, figures)
        };
        for (total, figure) in self.totals.iter_mut().zip(old.iter().flatten()) {
            *total -= figure;
        }
    }
}

pub(crate) struct Census {
    /// The largest first.
    kinds: Vec<Kind>,
    key: Option<KeyId>,
    contender: Contender,
    /// Each with how much the gang needs of it.
    needs: Vec<(Measure, i64)>,
    domains: FxHashMap<ValueId, Domain>,
}

impl Census {
    /// It counts every domain in full only if it has a key, and no kind is short by itself.
    pub(super) fn take(
        txn: &mut Txn<'_>,
        kinds: Vec<Kind>,
        key: Option<KeyId>,
        contender: Contender,
    ) -> Self {
        let mut census =
            Self { kinds, key, contender, needs: Vec::new(), domains: FxHashMap::default() };
        let mut needs = Vec::new();
        let mut total = Amounts::default();
        for position in 0..census.kinds.len() {
            let kind = &census.kinds[position];
            let need = (Measure::Slots(position), kind.count);
            total.add_times(kind.shape.request(), kind.count);
            let is_all = census.kinds.len() == 1;
            census.count(txn, vec![need], position..position + 1, is_all && key.is_some());
            if is_all || !census.has_enough() {
                return census;
            }
            // The slots must be in the same domain, but without domains they are known to be there.
            needs.extend(key.map(|_| need));
        }
        needs.extend(total.iter().map(|(resource, units)| (Measure::Units(resource), units)));
        if !needs.is_empty() {
            census.count(txn, needs, 0..census.kinds.len(), key.is_some());
        }
        census
    }

    /// Starts afresh, on the nodes that could hold some of `kinds`.
    fn count(
        &mut self,
        txn: &mut Txn<'_>,
        needs: Vec<(Measure, i64)>,
        kinds: Range<usize>,
        is_in_full: bool,
    ) {
        self.needs = needs;
        self.domains.clear();
        let mut counted = NodeSet::default();
        for position in kinds {
            let mut nodes = candidate_nodes(txn, &self.kinds[position]);
            nodes.difference_with(&counted);
            for node in nodes.iter() {
                if self.record(txn.world(), txn, node).is_some() && !is_in_full {
                    return;
                }
            }
            counted.union_with(&nodes);
        }
    }

    /// The same domains, with only the free room of the largest kind, or only that at its home.
    pub(super) fn of_free_room(&self, txn: &mut Txn<'_>, is_at_home: bool) -> Self {
        let mut kind = self.largest_kind().clone();
        kind.sources.retain(|source| !is_at_home || source.loan_rank.is_none());
        for source in &mut kind.sources {
            source.depth = Depth::Free;
        }
        Self::take(txn, vec![kind], self.key, self.contender)
    }

    pub(super) fn largest_kind(&self) -> &Kind {
        &self.kinds[0]
    }

    /// How many members of the largest kind would fit in a domain.
    pub(super) fn slots_in(&self, domain: ValueId) -> i64 {
        self.domains.get(&domain).map_or(0, |domain| domain.totals[0])
    }

    /// The nodes of a domain on which some member would fit, in no order.
    pub(super) fn nodes_in(&self, domain: ValueId) -> impl Iterator<Item = NodeId> {
        self.domains[&domain].by_node.keys().copied()
    }

    pub(super) fn has_enough(&self) -> bool {
        self.domains.values().any(|domain| self.first_shortage(domain).is_none())
    }

    /// In the order of their values.
    pub(super) fn sufficient_domains(&self) -> impl Iterator<Item = ValueId> + use<> {
        let sufficient =
            self.domains.iter().filter(|(_, domain)| self.first_shortage(domain).is_none());
        let mut values = Vec::from_iter(sufficient.map(|(value, _)| *value));
        values.sort_unstable();
        values.into_iter()
    }

    /// The position of the first need that a domain does not meet.
    fn first_shortage(&self, domain: &Domain) -> Option<usize> {
        self.needs.iter().zip(&domain.totals).position(|((_, needed), total)| total < needed)
    }

    /// Drops the measures that rule no domain out, so that following the nodes costs little.
    pub(super) fn keep_only_what_is_short(&mut self) {
        let mut is_short = vec![false; self.needs.len()];
        for position in self.domains.values().filter_map(|domain| self.first_shortage(domain)) {
            is_short[position] = true;
        }
        is_short[0] |= self.domains.is_empty();
        let kept = |figures: &Figures| -> Figures {
            figures
                .iter()
                .zip(&is_short)
                .filter(|(_, is_short)| **is_short)
                .map(|(it, _)| *it)
                .collect()
        };
        for domain in self.domains.values_mut() {
            domain.totals = kept(&domain.totals);
            for figures in domain.by_node.values_mut() {
                *figures = kept(figures);
            }
        }
        let mut is_short = is_short.into_iter();
        self.needs.retain(|_| is_short.next() == Some(true));
    }

    /// Whether the gang can have no use for what `other` counts while this falls short.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        (self.key, self.contender.job, self.kinds.len())
            == (other.key, other.contender.job, other.kinds.len())
            && self
                .kinds
                .iter()
                .zip(&other.kinds)
                .all(|(own, theirs)| own.reaches_as_far_as(theirs))
    }

    /// Those whose nodes it counts, some perhaps twice.
    pub(crate) fn partitions(&self) -> impl Iterator<Item = PartitionId> {
        self.kinds.iter().flat_map(|kind| &kind.sources).map(|source| source.partition)
    }

    /// For a gang that has opened a reservation since, which must not hide its own room from it.
    pub(crate) fn set_seniority(&mut self, seniority: Seniority) {
        self.contender.seniority = seniority;
    }

    /// Follows a node that may have gained room. Returns whether its domain now has enough.
    pub(crate) fn follow(&mut self, world: &World, ledger: &Ledger, node: NodeId) -> bool {
        let Some(value) = self.record(world, ledger, node) else { return false };
        // Much of the room that was counted may have been taken since.
        if self.domains[&value].by_node.len() > MAX_RECOUNTED {
            return true;
        }
        for other in Vec::from_iter(self.nodes_in(value)) {
            let figures = self.figures_of(world, ledger, other);
            self.domains.entry(value).or_default().set(other, figures);
        }
        self.first_shortage(&self.domains[&value]).is_none()
    }

    /// Returns the node's domain, if that seems to have enough.
    fn record(&mut self, world: &World, ledger: &Ledger, node: NodeId) -> Option<ValueId> {
        let figures = self.figures_of(world, ledger, node);
        if figures.iter().all(|figure| *figure == 0) {
            return None;
        }
        let value = match self.key {
            Some(key) => world.attributes().value(node, key)?,
            None => EVERYWHERE,
        };
        self.domains.entry(value).or_default().set(node, figures);
        self.first_shortage(&self.domains[&value]).is_none().then_some(value)
    }

    fn figures_of(&self, world: &World, ledger: &Ledger, node: NodeId) -> Figures {
        let offer_to = |kind: &Kind| kind.offer_of(world, ledger, node, self.contender);
        let figure = |(measure, _): &(Measure, i64)| match *measure {
            Measure::Slots(position) => offer_to(&self.kinds[position]).slots,
            Measure::Units(resource) => {
                let usable = self.kinds.iter().map(offer_to).filter(|offer| offer.slots > 0);
                usable.map(|offer| offer.room.get(resource).max(0)).max().unwrap_or(0)
            }
        };
        self.needs.iter().map(figure).collect()
    }
}

/// All nodes on which a member could fit, and perhaps others.
pub(super) fn candidate_nodes(txn: &mut Txn<'_>, kind: &Kind) -> NodeSet {
    let world = txn.world();
    let shape = &kind.shape;
    txn.prepare_free(shape.request());
    let mut all = NodeSet::default();
    for source in &kind.sources {
        let mut sets = NodeSets::new();
        sets.push(Cow::Borrowed(&world.partition(source.partition).nodes));
        let selections = shape.own_conditions().filter_map(Condition::as_selection);
        sets.extend(selections.map(|id| Cow::Borrowed(world.selections().nodes(id))));
        let mut nodes = intersection(&sets);
        let books = txn.partition(source.partition);
        let has_only_free_room = match source.depth {
            Depth::Free => true,
            Depth::Loans => books.loans.is_empty() && books.leaving == 0 && txn.holds().is_empty(),
            Depth::Preempt(_) | Depth::Drained(_) => false,
        };
        let index = if has_only_free_room { txn.free_index() } else { world.capacities() };
        index.retain_roomy(&mut nodes, shape.request());
        all.union_with(&nodes);
    }
    all
}
