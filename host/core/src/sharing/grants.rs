//! Checks a plan's grants, matches running loans to them, and says whether a task may use one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::validity::Scope;
use super::{Grant, InvalidGrant, Plan, Refusal, Slot};
use crate::ids::{JobId, PartitionId, QueueId, ResourceId};
use crate::pending::{Topic, Watch};
use crate::resources::{Amounts, MAX_UNITS};
use crate::work::{Cover, Loan, Seat, Shape};
use crate::{Decision, Scheduler, Time};

/// One grant, by its place in its lender's list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Offer {
    pub(crate) lender: PartitionId,
    index: u32,
}

/// All of a grant but its limit.
#[derive(PartialEq, Eq)]
struct Terms {
    borrowers: BTreeSet<PartitionId>,
    queues: BTreeSet<QueueId>,
    wait: Duration,
    grace: Duration,
}

struct ActiveGrant {
    terms: Terms,
    limit: Amounts,
    held: Amounts,
}

impl ActiveGrant {
    fn lacks(&self, request: &Amounts) -> Option<ResourceId> {
        let is_over = |(id, limit): &(ResourceId, i64)| {
            request.find(*id).is_some_and(|it| self.held.get(*id) + it > *limit)
        };
        self.limit.iter().find(is_over).map(|(resource, _)| resource)
    }
}

#[derive(Default)]
pub(crate) struct Lender {
    grants: Vec<ActiveGrant>,
    refusals: Vec<Refusal>,
    /// False from a fault or a change of policy until the next plan.
    pub(crate) is_open: bool,
    /// Whether some loan has no grant, and so must be matched again whatever the next plan says.
    pub(crate) has_unmatched: bool,
    /// How many tasks each gang has here, by its borrower.
    gangs: BTreeMap<(JobId, PartitionId), i64>,
    /// Tasks and amounts, by borrower and queue. A gang counts as one task.
    pub(super) loans: BTreeMap<(PartitionId, QueueId), (i64, Amounts)>,
}

impl Lender {
    pub(crate) fn book(&mut self, seat: &Seat, cover: Cover, sign: i64) {
        if let Cover::Grant(index) = cover {
            self.grants[index as usize].held.add_times(seat.request(), sign);
        }
        let key = (seat.shape.needs.home, seat.shape.needs.queue);
        let (tasks, amounts) = self.loans.entry(key).or_default();
        amounts.add_times(seat.request(), sign);
        if seat.shape.needs.is_in_gang {
            let members = self.gangs.entry((seat.task.job, key.0)).or_default();
            *tasks += (*members + sign).signum() - members.signum();
            *members += sign;
            if *members == 0 {
                self.gangs.remove(&(seat.task.job, key.0));
            }
        } else {
            *tasks += sign;
        }
        if *tasks == 0 {
            self.loans.remove(&key);
        }
    }

    /// Whether a loan here may take tasks that are at home with it when it is evicted.
    pub(crate) fn has_gangs(&self) -> bool {
        !self.gangs.is_empty()
    }

    /// The policy's own words on why it does not lend to `borrower`.
    pub(crate) fn refusal(&self, borrower: PartitionId) -> Option<&str> {
        let reason =
            |to| self.refusals.iter().find(|it| it.borrower == to).map(|it| it.reason.as_str());
        reason(Some(borrower.0)).or_else(|| reason(None))
    }
}

/// Why a task cannot use a grant that names its home, from the farthest miss to the nearest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LoanRefusal {
    /// The lender has no plan in force.
    Closed,
    OtherQueues,
    LenderNotAccepted,
    GraceTooShort(Duration),
    NotBefore(Time),
    Full(ResourceId),
}

impl LoanRefusal {
    pub(crate) fn watch(self, lender: PartitionId) -> Option<Watch> {
        match self {
            Self::NotBefore(time) => Some(time.into()),
            Self::Full(_) => Some(Topic::GrantRoom(lender).into()),
            _ => None,
        }
    }
}

impl Scheduler {
    pub(crate) fn offers_to(&self, borrower: PartitionId) -> Arc<[Offer]> {
        self.policies.offers.get(borrower.index()).cloned().unwrap_or_default()
    }

    /// The loan that a task, pending since `since`, would get under an offer.
    pub(crate) fn loan_terms(
        &self,
        offer: Offer,
        shape: &Shape,
        since: Time,
    ) -> Result<Loan, LoanRefusal> {
        let lender = &self.partitions[offer.lender].lender;
        if !lender.is_open {
            return Err(LoanRefusal::Closed);
        }
        let grant = &lender.grants[offer.index as usize];
        self.check_terms(offer.lender, &grant.terms, shape)?;
        match grant.lacks(&shape.needs.request) {
            _ if self.now < since + grant.terms.wait => {
                Err(LoanRefusal::NotBefore(since + grant.terms.wait))
            }
            Some(resource) => Err(LoanRefusal::Full(resource)),
            None => Ok(Loan { grace: grant.terms.grace, cover: Cover::Grant(offer.index) }),
        }
    }

    fn check_terms(
        &self,
        lender: PartitionId,
        terms: &Terms,
        shape: &Shape,
    ) -> Result<(), LoanRefusal> {
        if !terms.queues.is_empty()
            && !self.queues.chain(shape.needs.queue).any(|it| terms.queues.contains(&it))
        {
            Err(LoanRefusal::OtherQueues)
        } else if !shape.borrowing.accepts(self.partition_name(lender)) {
            Err(LoanRefusal::LenderNotAccepted)
        } else if terms.grace < shape.borrowing.min_grace {
            Err(LoanRefusal::GraceTooShort(terms.grace))
        } else {
            Ok(())
        }
    }

    /// `invalid` is what [`Self::check_plan`] has found.
    pub(super) fn adopt_plan(
        &mut self,
        slot: Slot,
        grants: Vec<Grant>,
        invalid: Vec<InvalidGrant>,
        refusals: Vec<Refusal>,
    ) {
        let mut by_lender: BTreeMap<_, (Vec<_>, Vec<_>)> =
            self.governed_by(slot).into_iter().map(|id| (id, Default::default())).collect();
        let mut offers = Vec::new();
        for (index, grant) in grants.iter().enumerate() {
            if invalid.binary_search_by_key(&index, |it| it.index).is_err() {
                let lender = PartitionId(grant.lender);
                let (own, _) = by_lender.entry(lender).or_default();
                offers.push(Offer { lender, index: own.len() as u32 });
                own.push(self.activate(grant));
            }
        }
        if !invalid.is_empty() {
            self.decisions.push(Decision::GrantsDropped { slot, grants: invalid });
        }
        for refusal in refusals {
            by_lender.entry(PartitionId(refusal.lender)).and_modify(|(_, own)| own.push(refusal));
        }
        let mut has_new_terms = false;
        for (lender, (grants, refusals)) in by_lender {
            self.partitions[lender].lender.refusals = refusals;
            has_new_terms |= self.replace_grants(lender, grants);
        }
        let Some(policy) = self.policies.slots.get_mut(&slot) else { return };
        if std::mem::replace(&mut policy.offers, offers) != policy.offers || has_new_terms {
            self.index_offers();
        }
    }

    pub(super) fn check_plan(&self, slot: Slot, plan: &Plan) -> Result<Vec<InvalidGrant>, String> {
        let ids = (0..self.partitions.len()).map(PartitionId::at);
        let scope = Scope {
            partitions: ids
                .map(|id| (self.partition_name(id), self.policies.governor(id) == slot))
                .collect(),
            resources: self.kinds.ids().count(),
            has_queue: &|path| self.queues.get(path).is_some(),
        };
        scope.check(plan)
    }

    fn activate(&self, grant: &Grant) -> ActiveGrant {
        let cap = |&(id, units): &(u32, u64)| (ResourceId(id), units.min(MAX_UNITS as u64) as i64);
        let terms = Terms {
            borrowers: grant.borrowers.iter().map(|id| PartitionId(*id)).collect(),
            queues: grant.queues.iter().filter_map(|path| self.queues.get(path)).collect(),
            wait: grant.wait,
            grace: grant.grace.min(self.settings.max_grace),
        };
        ActiveGrant {
            terms,
            limit: grant.limit.iter().map(cap).collect(),
            held: Amounts::default(),
        }
    }

    /// Returns whether more than limits has changed.
    fn replace_grants(&mut self, id: PartitionId, mut grants: Vec<ActiveGrant>) -> bool {
        let lender = &mut self.partitions[id].lender;
        let pairs = || lender.grants.iter().zip(&grants);
        let has_same_terms =
            lender.grants.len() == grants.len() && pairs().all(|(old, new)| old.terms == new.terms);
        let has_same_limits = pairs().all(|(old, new)| old.limit == new.limit);
        let has_new_terms = !std::mem::replace(&mut lender.is_open, true) || !has_same_terms;

        // Matching again would change nothing if each loan has one grant to go to, and it still fits.
        let mut borrowers = BTreeSet::new();
        let is_settled = has_same_terms
            && !lender.has_unmatched
            && pairs()
                .all(|(old, new)| new.limit.iter().all(|(id, limit)| old.held.get(id) <= limit))
            && (grants.len() < 2
                || grants
                    .iter()
                    .flat_map(|it| &it.terms.borrowers)
                    .all(|it| borrowers.insert(*it)));
        if is_settled {
            grants
                .iter_mut()
                .zip(&mut lender.grants)
                .for_each(|(new, old)| std::mem::swap(&mut new.held, &mut old.held));
        }
        if has_new_terms {
            grants
                .iter()
                .flat_map(|it| &it.terms.borrowers)
                .for_each(|it| self.sleepers.wake(Topic::Grants(*it)));
        }
        lender.grants = grants;
        let has_moved_loans = !is_settled && self.match_loans(id);
        if has_moved_loans || !has_same_limits {
            self.sleepers.wake(Topic::GrantRoom(id));
        }
        has_new_terms
    }

    /// Charges each loan, oldest first, to the first grant that takes it. Returns whether any moved.
    fn match_loans(&mut self, id: PartitionId) -> bool {
        let mut grants = std::mem::take(&mut self.partitions[id].lender.grants);
        let (mut has_moved, mut has_recalled) = (false, false);
        let mut changed = BTreeMap::new();
        for &run in &self.partitions[id].loans {
            let seat = &self.runs[run].seat;
            let Some(before) = seat.loan.filter(|loan| loan.cover != Cover::Stranded) else {
                continue;
            };
            let found = grants.iter().position(|grant| {
                grant.terms.borrowers.contains(&seat.shape.needs.home)
                    && self.check_terms(id, &grant.terms, &seat.shape).is_ok()
                    && grant.lacks(seat.request()).is_none()
            });
            found.inspect(|index| grants[*index].held.add_times(seat.request(), 1));
            let cover = found.map_or(Cover::None, |index| Cover::Grant(index as u32));
            if (cover == Cover::None) != (before.cover == Cover::None) {
                let is_gang = self.jobs[&seat.task.job].is_gang;
                changed.insert((seat.task.job, (!is_gang).then_some(run)), run);
            }
            has_moved |= cover != before.cover;
            has_recalled |= cover == Cover::None;
            self.runs[run].seat.loan = Some(Loan { cover, ..before });
        }
        let lender = &mut self.partitions[id].lender;
        (lender.grants, lender.has_unmatched) = (grants, has_recalled);
        changed.into_values().for_each(|run| self.update_own_notice(run));
        has_moved
    }

    /// The cluster's grants come first, so that a tenant's policy cannot draw borrowers from them.
    fn index_offers(&mut self) {
        let mut by_borrower = vec![Vec::new(); self.partitions.len()];
        for (slot, policy) in &self.policies.slots {
            for offer in
                policy.offers.iter().filter(|offer| self.policies.governor(offer.lender) == *slot)
            {
                let lender = &self.partitions[offer.lender].lender;
                let grant = lender.grants.get(offer.index as usize).filter(|_| lender.is_open);
                grant
                    .iter()
                    .flat_map(|it| &it.terms.borrowers)
                    .for_each(|it| by_borrower[*it].push(*offer));
            }
        }
        self.policies.offers = by_borrower.into_iter().map(Arc::from).collect();
    }
}
