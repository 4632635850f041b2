//! The sums of what waits, kept so that a view need not visit every class.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use crate::ids::{ClassId, PartitionId, QueueId, ResourceId};
use crate::place::Bid;
use crate::tally::When;
use crate::work::Shape;
use crate::{Scheduler, Time};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct DemandKey {
    pub(super) home: PartitionId,
    pub(super) queue: QueueId,
    pub(super) lenders: Vec<PartitionId>,
    pub(super) min_grace: Duration,
}

/// What one shape of one class adds to the sums.
pub(crate) struct Contribution {
    key: DemandKey,
    shape: Arc<Shape>,
    tasks: u64,
    since: Time,
}

impl Contribution {
    /// Tasks that wait for evictions, and so take no loan.
    pub(super) fn held(shape: &Arc<Shape>, since: Time) -> Self {
        Self::new(shape, Vec::new(), 1, since)
    }

    fn new(shape: &Arc<Shape>, lenders: Vec<PartitionId>, tasks: u64, since: Time) -> Self {
        let (home, queue, min_grace) =
            (shape.needs.home, shape.needs.queue, shape.borrowing.min_grace);
        Self {
            key: DemandKey { home, queue, lenders, min_grace },
            shape: shape.clone(),
            tasks,
            since,
        }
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
        Contribution { key, shape, tasks, since }: &Contribution,
        sign: i128,
    ) {
        let (sum, tasks) = (self.sums.entry(key.clone()).or_default(), sign * i128::from(*tasks));
        sum.tasks += tasks;
        for (resource, units) in shape.needs.request.iter() {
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
            let (members, waiting, (since, cohort)) =
                (class.members.clone(), class.waiting, class.oldest());
            let is_capped =
                class.needs_job_slot() && self.queues.full(class.shape().needs.queue).is_some();
            let bid = Bid::new(&self.next_unit(cohort));
            for (shape, count) in members {
                let lenders =
                    if is_capped { Vec::new() } else { self.possible_lenders(&shape, &bid) };
                let contribution =
                    Contribution::new(&shape, lenders, waiting * u64::from(count), since);
                self.demand.add(&contribution, 1);
                self.pending.classes[id].demand.push(contribution);
            }
        }
    }

    /// Leaves out where a grant would be of no use, lest a policy recall others' loans for nothing.
    fn possible_lenders(&mut self, shape: &Shape, bid: &Bid) -> Vec<PartitionId> {
        let needs = &shape.needs;
        if !needs.may_borrow || self.partitions.len() == 1 {
            return Vec::new();
        }
        let mut nodes = self.capable_nodes(shape, None);
        shape
            .clauses
            .iter()
            .filter(|_| shape.has_counts())
            .for_each(|it| nodes.intersect_with(&self.passing(&it.test)));
        let others = (0..self.partitions.len()).map(PartitionId::at).filter(|id| *id != needs.home);
        let is_possible = |id: &PartitionId| {
            let lender = &self.partitions[*id];
            if !shape.borrowing.accepts(&lender.config.name) || lender.nodes.is_disjoint(&nodes) {
                return false;
            }
            let account = self.task_account(*id, needs.queue, &needs.user);
            self.limit_deficits(shape, account, &needs.request, When::Now, bid).next().is_none()
        };
        others.filter(is_possible).collect()
    }
}
