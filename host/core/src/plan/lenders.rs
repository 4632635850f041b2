//! The partitions from which a unit could borrow.

use std::borrow::Cow;
use std::sync::Arc;

use smallvec::SmallVec;

use super::gang::{Depth, Source};
use super::{Wait, Waits};
use crate::api::Time;
use crate::bitmap::{NodeSets, intersection};
use crate::ids::PartitionId;
use crate::lending::{GrantId, Lending, LoanRefusal};
use crate::work::{Shape, Unit};
use crate::world::World;

/// The grants to each home of a unit. Their order is fixed for the whole unit, so that a gang borrows
/// from few lenders, each of which could end it.
pub(super) struct Lenders<'a> {
    pub(super) lending: &'a Lending,
    by_home: SmallVec<[(PartitionId, SmallVec<[GrantId; 16]>); 1]>,
    /// When the unit became pending.
    since: Time,
}

impl<'a> Lenders<'a> {
    pub(super) fn of_unit(lending: &'a Lending, unit: &Unit) -> Self {
        let homes = unit.by_home().into_iter().map(|(shape, _)| shape.needs.home);
        let by_home = homes.map(|home| (home, lending.preferred_grants(home))).collect();
        Self { lending, by_home, since: unit.since }
    }

    /// Without the grants by which one of the unit's homes lends to another. `None` if there are none.
    pub(super) fn apart_from_homes(&self) -> Option<Self> {
        if self.by_home.len() == 1 {
            return None;
        }
        let is_home = |partition| self.by_home.iter().any(|(home, _)| *home == partition);
        let mut by_home = self.by_home.clone();
        for (_, grants) in &mut by_home {
            grants.retain(|grant| !is_home(grant.lender));
        }
        (by_home != self.by_home).then_some(Self { by_home, ..*self })
    }

    pub(super) fn are_none(&self) -> bool {
        self.by_home.iter().all(|(_, grants)| grants.is_empty())
    }

    /// By preference.
    pub(super) fn of(&self, shape: &Shape) -> &[GrantId] {
        let own = self.by_home.iter().find(|(home, _)| *home == shape.needs.home);
        own.filter(|_| shape.needs.may_borrow).map_or(&[], |(_, grants)| grants)
    }

    /// The grants whose terms a task meets by now.
    pub(super) fn usable(&self, world: &World, shape: &Shape) -> impl Iterator<Item = GrantId> {
        let grants = self.of(shape).iter().copied();
        grants
            .filter(move |grant| self.lending.check_terms(world, *grant, shape, self.since).is_ok())
    }

    /// The lenders whose terms a task meets by now. `waits` gets what could add one.
    pub(super) fn sources(
        &self,
        world: &World,
        shape: &Shape,
        depth: Depth,
        waits: &mut Waits,
    ) -> Vec<Source> {
        let mut sources = Vec::<Source>::new();
        for grant in self.usable(world, shape) {
            let loan_rank = Some(self.lending.precedence(grant).rank);
            let sets =
                NodeSets::from_iter(self.lending.lent_nodes(world, grant).map(Cow::Borrowed));
            let lent_nodes = (!sets.is_empty()).then(|| Arc::new(intersection(&sets)));
            let is_whole = self.lending.is_whole(grant);
            sources.push(Source {
                partition: grant.lender,
                depth,
                loan_rank,
                lent_nodes,
                is_whole,
            });
        }
        sources.sort_by_key(|source| source.partition);
        sources.dedup_by(|later, first| {
            let is_same_lender = later.partition == first.partition;
            if is_same_lender {
                first.widen(later);
            }
            is_same_lender
        });
        self.await_more(world, shape, waits);
        sources
    }

    /// Adds what could give a task another usable grant.
    pub(super) fn await_more(&self, world: &World, shape: &Shape, waits: &mut Waits) {
        for &grant in self.of(shape) {
            let terms = self.lending.check_terms(world, grant, shape, self.since);
            if let Err(LoanRefusal::NotBefore(time)) = terms {
                waits.add(Wait::Until(time));
            }
        }
        if shape.needs.may_borrow {
            waits.add(Wait::NewGrants(shape.needs.home));
        }
    }
}
