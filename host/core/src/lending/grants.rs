//! The grants in force, and whether a task may use one.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Lending;
use super::borrowers::Appeal;
use super::partition_set::PartitionSet;
use super::precedence::Precedence;
use crate::amounts::{Amounts, MAX_UNITS};
use crate::api::Time;
use crate::api::sharing::{Grant, Refusal};
use crate::ids::{PartitionId, QueueId, ResourceId};
use crate::ledger::{Allocation, Cover, Ledger, Loan, When};
use crate::work::Shape;
use crate::world::World;

/// One grant, by its place in its lender's list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct GrantId {
    pub(crate) lender: PartitionId,
    pub(crate) index: u32,
}

impl GrantId {
    /// That of a loan which some grant covers.
    pub(crate) fn of(loan: &Allocation) -> Option<Self> {
        Some(Self { lender: loan.partition, index: loan.grant()? })
    }
}

/// Who may use a grant, and how.
#[derive(PartialEq, Eq)]
pub(super) struct Terms {
    pub(super) borrowers: PartitionSet,
    /// Empty means all.
    queues: BTreeSet<QueueId>,
    wait: Duration,
    grace: Duration,
}

pub(super) struct ActiveGrant {
    pub(super) terms: Terms,
    pub(super) limit: Amounts,
    pub(super) precedence: Precedence,
    pub(super) group: u32,
}

impl ActiveGrant {
    /// For a grant that has been checked.
    pub(super) fn new(world: &World, grant: &Grant) -> Self {
        let terms = Terms {
            borrowers: PartitionSet::new(&grant.borrowers),
            queues: grant.queues.iter().filter_map(|path| world.queues().get(path)).collect(),
            wait: grant.wait,
            grace: grant.grace.min(world.settings().max_grace),
        };
        let mut limit = Amounts::default();
        for &(resource, units) in &grant.limit {
            limit.add(ResourceId(resource), units.min(MAX_UNITS as u64) as i64);
        }
        Self { terms, limit, precedence: Precedence::new(grant), group: grant.group }
    }

    /// Succeeds if the grant is for the shape's queue, and the shape accepts it.
    pub(super) fn check_terms(
        &self,
        world: &World,
        lender: PartitionId,
        shape: &Shape,
    ) -> Result<(), LoanRefusal> {
        let Terms { queues, grace, .. } = &self.terms;
        let mut own_queues = world.queues().chain(shape.needs.queue);
        if !queues.is_empty() && !own_queues.any(|queue| queues.contains(&queue)) {
            return Err(LoanRefusal::OtherQueues);
        }
        if !shape.borrowing.accepts(world.partition_name(lender)) {
            return Err(LoanRefusal::LenderNotAccepted);
        }
        if *grace < shape.borrowing.min_grace {
            return Err(LoanRefusal::GraceTooShort(*grace));
        }
        Ok(())
    }

    /// Succeeds if the limit has room for `request` beside what is `used`.
    pub(super) fn check_limit(
        &self,
        request: &Amounts,
        used: impl Fn(ResourceId) -> i64,
    ) -> Result<(), LoanRefusal> {
        for (resource, limit) in self.limit.iter() {
            if request.find(resource).is_some_and(|units| used(resource) + units > limit) {
                return Err(LoanRefusal::Full(resource));
            }
        }
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct Lender {
    pub(super) grants: Vec<ActiveGrant>,
    pub(super) refusals: Vec<Refusal>,
    /// False from a fault or a change of policy until the next plan.
    pub(super) is_open: bool,
    /// Whether some loan has no grant, and so must be matched again whatever the next plan says.
    pub(super) has_unmatched_loans: bool,
    /// As of the last measuring.
    pub(super) appeal: Appeal,
}

/// Why a task cannot use a grant that names its home, from the farthest miss to the nearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LoanRefusal {
    /// The lender has no plan in force.
    Closed,
    OtherQueues,
    LenderNotAccepted,
    GraceTooShort(Duration),
    NotBefore(Time),
    Full(ResourceId),
}

impl Lending {
    /// Whether a plan is in force for the lender.
    pub(crate) fn is_open(&self, lender: PartitionId) -> bool {
        self.lenders[lender].is_open
    }

    /// Succeeds if a task that has been pending since `since` may start under a grant, beside what
    /// the grant covers `when`.
    pub(crate) fn check_grant(
        &self,
        world: &World,
        ledger: &Ledger,
        id: GrantId,
        shape: &Shape,
        since: Time,
        when: When,
    ) -> Result<(), LoanRefusal> {
        self.check_terms(world, id, shape, since)?;
        let used = |resource| ledger.partition(id.lender).used_under_grant(id.index, resource);
        self.grant(id).check_limit(shape.request(), |resource| used(resource).at(when))
    }

    /// The same apart from the limit. `id` may be from an earlier plan, as that of a hold is.
    pub(crate) fn check_terms(
        &self,
        world: &World,
        id: GrantId,
        shape: &Shape,
        since: Time,
    ) -> Result<(), LoanRefusal> {
        if !self.is_open(id.lender) {
            return Err(LoanRefusal::Closed);
        }
        let grant = self.lenders[id.lender].grants.get(id.index as usize);
        let Some(grant) = grant.filter(|grant| grant.terms.borrowers.contains(shape.needs.home))
        else {
            return Err(LoanRefusal::OtherQueues);
        };
        grant.check_terms(world, id.lender, shape)?;
        if world.now() < since + grant.terms.wait {
            return Err(LoanRefusal::NotBefore(since + grant.terms.wait));
        }
        Ok(())
    }

    /// For a grant that is in force. A resource left out is unlimited.
    pub(crate) fn limit_of(&self, id: GrantId) -> &Amounts {
        &self.grant(id).limit
    }

    /// What a grant's limit leaves of each resource that it caps, once the evictions under way are done.
    pub(crate) fn left_under_limit(
        &self,
        ledger: &Ledger,
        id: GrantId,
    ) -> impl Iterator<Item = (ResourceId, i64)> {
        let grant = self.lenders[id.lender].grants.get(id.index as usize);
        grant.into_iter().flat_map(|grant| grant.limit.iter()).map(move |(resource, limit)| {
            let used = ledger.partition(id.lender).used_under_grant(id.index, resource);
            (resource, limit - used.at(When::Later))
        })
    }

    /// The resources of a booked loan in which its grant will be overstepped then.
    pub(crate) fn overdrawn_limit(
        &self,
        ledger: &Ledger,
        loan: &Allocation,
    ) -> impl Iterator<Item = (GrantId, ResourceId)> {
        GrantId::of(loan).into_iter().flat_map(move |id| {
            let overdrawn = self
                .left_under_limit(ledger, id)
                .filter(|(resource, left)| *left < 0 && loan.request().get(*resource) > 0);
            overdrawn.map(move |(resource, _)| (id, resource))
        })
    }

    /// For a task that has passed [`Self::check_grant`].
    pub(crate) fn loan_under(&self, id: GrantId) -> Loan {
        Loan { grace: self.grant(id).terms.grace, cover: Cover::Grant(id.index) }
    }

    pub(super) fn grant(&self, id: GrantId) -> &ActiveGrant {
        &self.lenders[id.lender].grants[id.index as usize]
    }

    /// The policy's own words on why a lender does not lend to `borrower`.
    pub(crate) fn refusal(&self, lender: PartitionId, borrower: PartitionId) -> Option<&str> {
        let refusals = &self.lenders[lender].refusals;
        let addressed_to = |borrower| refusals.iter().find(|refusal| refusal.borrower == borrower);
        let refusal = addressed_to(Some(borrower.0)).or_else(|| addressed_to(None))?;
        Some(&refusal.reason)
    }
}
