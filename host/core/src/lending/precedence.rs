//! What grants say of borrowers that contend: their ranks, their weights, and how far to rebalance.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::{GrantId, Lending};
use crate::api::sharing::{Grant, Rebalance};
use crate::ids::PartitionId;
use crate::ledger::{Allocation, Ledger};

#[derive(PartialEq, Eq)]
pub(crate) struct Precedence {
    pub(crate) rank: i32,
    pub(crate) spares_lower_ranks: bool,
    pub(crate) rebalance: Rebalance,
    /// `None` if the grant does not weigh its borrowers.
    weights: Option<BTreeMap<PartitionId, u64>>,
}

impl Precedence {
    pub(super) fn new(grant: &Grant) -> Self {
        let is_weighed = grant.weights.is_some() || grant.rebalance != Rebalance::Never;
        let weights =
            grant.weights.iter().flatten().map(|(id, weight)| (PartitionId(*id), *weight));
        Self {
            rank: grant.rank,
            spares_lower_ranks: grant.spares_lower_ranks,
            rebalance: grant.rebalance,
            weights: is_weighed.then(|| weights.collect()),
        }
    }

    pub(crate) fn is_weighed(&self) -> bool {
        self.weights.is_some()
    }

    pub(crate) fn weight_of(&self, borrower: PartitionId) -> u64 {
        let given = self.weights.as_ref().and_then(|weights| weights.get(&borrower));
        given.copied().unwrap_or(Grant::UNIT_WEIGHT)
    }
}

impl Lending {
    pub(crate) fn precedence(&self, id: GrantId) -> &Precedence {
        &self.grant(id).precedence
    }

    /// A loan that no grant covers has its lender's lowest rank.
    pub(crate) fn rank_of(&self, loan: &Allocation) -> i32 {
        GrantId::of(loan)
            .map_or_else(|| self.lowest_rank(loan.partition), |id| self.precedence(id).rank)
    }

    fn lowest_rank(&self, lender: PartitionId) -> i32 {
        self.lenders[lender].own.grants.iter().map(|grant| grant.precedence.rank).min().unwrap_or(0)
    }

    /// The ranks that a lender's loans have, the lowest first. There is always one.
    pub(crate) fn ranks_in_use(&self, ledger: &Ledger, lender: PartitionId) -> SmallVec<[i32; 4]> {
        let mut ranks = SmallVec::new();
        for (grant, index) in self.lenders[lender].own.grants.iter().zip(0..) {
            if ledger.partition(lender).has_loans_under(index) {
                ranks.push(grant.precedence.rank);
            }
        }
        if ranks.is_empty() {
            ranks.push(self.lowest_rank(lender));
        }
        ranks.sort_unstable();
        ranks.dedup();
        ranks
    }

    /// Whether a lender's grants differ in rank.
    pub(crate) fn has_ranks(&self, lender: PartitionId) -> bool {
        let grants = &self.lenders[lender].own.grants;
        grants.iter().any(|grant| grant.precedence.rank != grants[0].precedence.rank)
    }

    /// Whether the grant's lender has one of a lower rank, whose loans its tasks may displace.
    pub(crate) fn outranks_another(&self, id: GrantId) -> bool {
        let precedence = self.precedence(id);
        !precedence.spares_lower_ranks && self.lowest_rank(id.lender) < precedence.rank
    }

    /// The borrowers to which the grant's lender gives a higher rank.
    pub(crate) fn borrowers_above(&self, id: GrantId) -> impl Iterator<Item = PartitionId> {
        let rank = self.precedence(id).rank;
        let grants = self.lenders[id.lender].own.grants.iter();
        let higher = grants.filter(move |other| other.precedence.rank > rank);
        higher.flat_map(|grant| grant.terms.borrowers.iter())
    }

    /// The least weight that a borrower's loans have at a lender, among those of one rank.
    pub(crate) fn least_weight(
        &self,
        lender: PartitionId,
        rank: i32,
        borrower: PartitionId,
    ) -> Option<u64> {
        let grants = self.lenders[lender].own.grants.iter().filter(|grant| {
            grant.precedence.rank == rank && grant.terms.borrowers.contains(borrower)
        });
        grants.map(|grant| grant.precedence.weight_of(borrower)).min()
    }
}
