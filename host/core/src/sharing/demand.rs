//! The sums of what waits, kept so that a view need not visit every class.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use smallvec::SmallVec;

use crate::ids::{ClassId, PartitionId, QueueId, ResourceId};
use crate::resources::Amounts;
use crate::tally::When;
use crate::work::{Seat, Shape};
use crate::{Scheduler, Time};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct DemandKey {
    pub(super) home: PartitionId,
    pub(super) queue: QueueId,
    pub(super) lenders: Vec<PartitionId>,
    pub(super) min_grace: Duration,
}

/// What a class or a hold adds to the sums.
pub(crate) struct Contribution {
    key: DemandKey,
    /// Of one task, or of all that a gang has at one home.
    request: Amounts,
    tasks: u64,
    since: Time,
}

impl Contribution {
    /// Tasks that wait for evictions, and so take no loan.
    pub(super) fn held(seats: &[Seat], since: Time) -> impl Iterator<Item = Self> {
        seats
            .iter()
            .map(move |seat| Self::new(&seat.shape, seat.request().clone(), Vec::new(), 1, since))
    }

    fn new(
        shape: &Shape,
        request: Amounts,
        lenders: Vec<PartitionId>,
        tasks: u64,
        since: Time,
    ) -> Self {
        let (home, queue, min_grace) =
            (shape.needs.home, shape.needs.queue, shape.borrowing.min_grace);
        Self { key: DemandKey { home, queue, lenders, min_grace }, request, tasks, since }
    }
}

#[derive(Default)]
pub(super) struct Sum {
    pub(super) tasks: i128,
    pub(super) amounts: BTreeMap<ResourceId, i128>,
    /// With how many contributions have each time.
    pub(super) since: BTreeMap<Time, i128>,
}

#[derive(Default)]
pub(crate) struct DemandBook {
    pub(super) sums: BTreeMap<DemandKey, Sum>,
    changed: BTreeSet<ClassId>,
    has_lost_classes: bool,
}

impl DemandBook {
    pub(crate) fn note_change(&mut self, class: ClassId) {
        self.changed.insert(class);
    }

    pub(crate) fn forget(&mut self, class: ClassId, contributions: &[Contribution]) {
        self.changed.remove(&class);
        self.has_lost_classes |= !contributions.is_empty();
        contributions.iter().for_each(|contribution| self.add(contribution, -1));
    }

    pub(super) fn has_changes(&self) -> bool {
        self.has_lost_classes || !self.changed.is_empty()
    }

    pub(super) fn add(
        &mut self,
        Contribution { key, request, tasks, since }: &Contribution,
        sign: i128,
    ) {
        let (sum, tasks) = (self.sums.entry(key.clone()).or_default(), sign * i128::from(*tasks));
        sum.tasks += tasks;
        for (resource, units) in request.iter() {
            *sum.amounts.entry(resource).or_default() += tasks * i128::from(units);
        }
        let count = sum.since.entry(*since).or_default();
        *count += sign;
        if *count == 0 {
            sum.since.remove(since);
        }
        if sum.tasks == 0 {
            self.sums.remove(key);
        }
    }
}

impl Scheduler {
    pub(super) fn update_demand(&mut self) {
        if self.demand.has_changes() {
            self.policies.note_change();
        }
        self.demand.has_lost_classes = false;
        while let Some(id) = self.demand.changed.pop_first() {
            let class = &mut self.pending.classes[id];
            std::mem::take(&mut class.demand).iter().for_each(|old| self.demand.add(old, -1));
            let (waiting, (since, cohort)) = (class.waiting, class.oldest());
            let is_capped =
                class.needs_job_slot() && self.queues.full(class.shape().needs.queue).is_some();
            let unit = self.next_unit(cohort);
            for (shape, request) in unit.by_home() {
                let mut lenders = BTreeMap::new();
                let groups = unit
                    .members
                    .chunk_by(|a, b| a.task.group == b.task.group)
                    .map(|group| &group[0].shape);
                for member in groups.filter(|it| it.needs.home == shape.needs.home && !is_capped) {
                    lenders.extend(self.possible_lenders(member, &request));
                }
                let usable = lenders
                    .values()
                    .fold(0, |sum: u64, room| sum.saturating_add(*room))
                    .min(waiting);
                for (lenders, tasks) in
                    [(lenders.into_keys().collect(), usable), (Vec::new(), waiting - usable)]
                {
                    if tasks > 0 {
                        let contribution =
                            Contribution::new(shape, request.clone(), lenders, tasks, since);
                        self.demand.add(&contribution, 1);
                        self.pending.classes[id].demand.push(contribution);
                    }
                }
            }
        }
    }

    /// Where the shape could borrow, with how often `request` fits under its limits there. Demand
    /// that no grant could serve must not show as such, lest a policy recall others' loans for it.
    fn possible_lenders(&mut self, shape: &Shape, request: &Amounts) -> Vec<(PartitionId, u64)> {
        let needs = &shape.needs;
        if !needs.may_borrow || self.partitions.len() == 1 {
            return Vec::new();
        }
        self.capacities.prepare(&needs.request);
        let tests = shape.clauses.iter().map(|it| &it.test);
        let others: SmallVec<[_; 8]> = self.capable_elsewhere(shape, tests).collect();
        let room_at = |id: PartitionId| {
            if !shape.borrowing.accepts(&self.partitions[id].config.name) {
                return None;
            }
            let account = self.task_account(id, needs.queue, &needs.user);
            let fits =
                self.accounts.chain(account).map(|id| &self.accounts[id]).flat_map(|account| {
                    let left = |(id, limit): (ResourceId, i64)| {
                        Some((limit - account.used(id).at(When::Now)).max(0) / request.find(id)?)
                    };
                    account.limit.iter().filter_map(left)
                });
            Some((id, fits.min().map_or(u64::MAX, i64::unsigned_abs))).filter(|(_, room)| *room > 0)
        };
        others.into_iter().filter_map(room_at).collect()
    }
}
