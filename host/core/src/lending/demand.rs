//! The sums of what waits, kept so that a view need not visit every class.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::Lending;
use crate::amounts::Amounts;
use crate::api::Time;
use crate::ids::{AccountId, ClassId, PartitionId, QueueId, ResourceId};
use crate::ledger::{Ledger, When};
use crate::work::{Needs, Shape, Unit};
use crate::world::World;

/// What lending must know of a class of waiting tasks.
pub(crate) struct WaitingClass {
    pub(crate) oldest: Unit,
    /// How many such units wait.
    pub(crate) count: u64,
    /// Whether a start would count against a `max-running-jobs`.
    pub(crate) needs_job_slot: bool,
}

/// A view has one entry of demand for each.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct DemandKey {
    pub(super) home: PartitionId,
    pub(super) queue: QueueId,
    pub(super) lenders: Vec<PartitionId>,
    pub(super) min_grace: Duration,
    /// A bit for each of a policy's tests that the tasks pass. The sums that are kept have none.
    pub(super) passes: u32,
}

/// What a class or a hold adds to one sum.
struct Entry {
    key: DemandKey,
    needs: Arc<Needs>,
    /// Of one task, or of all that a gang has at one home.
    request: Amounts,
    tasks: u64,
    since: Time,
}

impl Entry {
    fn new(
        shape: &Shape,
        request: &Amounts,
        lenders: Vec<PartitionId>,
        tasks: u64,
        since: Time,
    ) -> Self {
        let key = DemandKey {
            home: shape.needs.home,
            queue: shape.needs.queue,
            lenders,
            min_grace: shape.borrowing.min_grace,
            passes: 0,
        };
        Self { key, needs: Arc::clone(&shape.needs), request: request.clone(), tasks, since }
    }
}

#[derive(Default)]
pub(super) struct Sum {
    pub(super) tasks: u128,
    pub(super) amounts: BTreeMap<ResourceId, i128>,
    /// How many entries have each time.
    since: BTreeMap<Time, usize>,
}

impl Sum {
    pub(super) fn oldest(&self) -> Time {
        *self.since.keys().next().expect("an empty sum is removed")
    }

    /// A copy without the times of all entries but the oldest, of which there may be many.
    fn totals(&self) -> Self {
        let since = BTreeMap::from([(self.oldest(), 1)]);
        Self { tasks: self.tasks, amounts: self.amounts.clone(), since }
    }

    fn add(&mut self, entry: &Entry) {
        self.tasks += u128::from(entry.tasks);
        for (resource, units) in entry.request.iter() {
            *self.amounts.entry(resource).or_default() +=
                i128::from(entry.tasks) * i128::from(units);
        }
        *self.since.entry(entry.since).or_default() += 1;
    }

    fn subtract(&mut self, entry: &Entry) {
        self.tasks -= u128::from(entry.tasks);
        for (resource, units) in entry.request.iter() {
            *self.amounts.entry(resource).or_default() -=
                i128::from(entry.tasks) * i128::from(units);
        }
        let entries = self.since.entry(entry.since).or_default();
        *entries -= 1;
        if *entries == 0 {
            self.since.remove(&entry.since);
        }
    }
}

#[derive(Default)]
pub(super) struct Demand {
    sums: BTreeMap<DemandKey, Sum>,
    by_class: FxHashMap<ClassId, Vec<Entry>>,
    stale_classes: IndexSet<ClassId, FxBuildHasher>,
    has_lost_classes: bool,
}

impl Demand {
    pub(super) fn mark_stale(&mut self, class: ClassId) {
        self.stale_classes.insert(class);
    }

    pub(super) fn forget(&mut self, class: ClassId) {
        self.stale_classes.swap_remove(&class);
        self.has_lost_classes |= self.by_class.contains_key(&class);
        self.remove(class);
    }

    pub(super) fn is_stale(&self) -> bool {
        self.has_lost_classes || !self.stale_classes.is_empty()
    }

    fn remove(&mut self, class: ClassId) {
        for entry in self.by_class.remove(&class).unwrap_or_default() {
            let sum = self.sums.get_mut(&entry.key).expect("every entry is in its sum");
            sum.subtract(&entry);
            if sum.tasks == 0 {
                self.sums.remove(&entry.key);
            }
        }
    }

    fn insert(&mut self, class: ClassId, entries: Vec<Entry>) {
        for entry in &entries {
            self.sums.entry(entry.key.clone()).or_default().add(entry);
        }
        self.by_class.insert(class, entries);
    }

    /// Visits the sums in the order of their keys. They take in the tasks that have room held, which
    /// wait for evictions and so take no loan.
    pub(super) fn for_each_sum(&self, ledger: &Ledger, mut visit: impl FnMut(&DemandKey, &Sum)) {
        let mut with_holds = BTreeMap::new();
        for entry in entries_of_holds(ledger) {
            let waiting = || self.sums.get(&entry.key).map(Sum::totals).unwrap_or_default();
            with_holds.entry(entry.key.clone()).or_insert_with(waiting).add(&entry);
        }
        let mut with_holds = with_holds.iter().peekable();
        for (key, sum) in &self.sums {
            while let Some((earlier, sum)) = with_holds.next_if(|(other, _)| *other < key) {
                visit(earlier, sum);
            }
            let same = with_holds.next_if(|(other, _)| *other == key);
            visit(key, same.map_or(sum, |(_, sum)| sum));
        }
        for (key, sum) in with_holds {
            visit(key, sum);
        }
    }

    /// The same sums, split by what `passes` says of their tasks. This visits every class.
    pub(super) fn split_sums(
        &self,
        ledger: &Ledger,
        passes: impl Fn(&Needs) -> u32,
    ) -> BTreeMap<DemandKey, Sum> {
        let held = Vec::from_iter(entries_of_holds(ledger));
        let mut sums = BTreeMap::<_, Sum>::new();
        for entry in self.by_class.values().flatten().chain(&held) {
            let key = DemandKey { passes: passes(&entry.needs), ..entry.key.clone() };
            sums.entry(key).or_default().add(entry);
        }
        sums
    }
}

fn entries_of_holds(ledger: &Ledger) -> impl Iterator<Item = Entry> {
    ledger.holds().values().flat_map(|hold| {
        let held = hold.allocations.iter();
        held.map(|it| Entry::new(&it.shape, it.request(), Vec::new(), 1, hold.since))
    })
}

impl Lending {
    /// Brings the sums up to date. `describe` is asked about each class that has changed.
    pub(crate) fn update_demand(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        describe: impl Fn(&Ledger, ClassId) -> WaitingClass,
    ) {
        if self.demand.is_stale() {
            self.version += 1;
        }
        self.demand.has_lost_classes = false;
        while let Some(id) = self.demand.stale_classes.pop() {
            let class = describe(ledger, id);
            self.demand.remove(id);
            self.demand.insert(id, entries_of(world, ledger, &class));
        }
    }
}

/// For each home: the tasks that could borrow, and the rest. Demand that no grant could serve must
/// not show as able to borrow, lest a policy recall others' loans for it.
fn entries_of(world: &World, ledger: &mut Ledger, class: &WaitingClass) -> Vec<Entry> {
    let unit = &class.oldest;
    let queue = unit.members[0].shape.needs.queue;
    let lacks_job_slot = class.needs_job_slot && ledger.full_queue(world, queue).is_some();
    let mut entries = Vec::new();
    for (shape, request) in unit.by_home() {
        let mut room_by_lender = BTreeMap::new();
        for group in unit.groups() {
            if group[0].shape.needs.home == shape.needs.home && !lacks_job_slot {
                room_by_lender.extend(possible_lenders(world, ledger, &group[0].shape, &request));
            }
        }
        let room = room_by_lender.values().copied().fold(0, u64::saturating_add);
        let borrowers = room.min(class.count);
        if borrowers > 0 {
            let lenders = room_by_lender.into_keys().collect();
            entries.push(Entry::new(shape, &request, lenders, borrowers, unit.since));
        }
        if borrowers < class.count {
            entries.push(Entry::new(
                shape,
                &request,
                Vec::new(),
                class.count - borrowers,
                unit.since,
            ));
        }
    }
    entries
}

/// Where the shape could borrow, with how often `request` fits under its limits there.
fn possible_lenders(
    world: &World,
    ledger: &mut Ledger,
    shape: &Shape,
    request: &Amounts,
) -> Vec<(PartitionId, u64)> {
    let needs = &shape.needs;
    let mut lenders = Vec::new();
    if !needs.may_borrow || world.partition_ids().len() == 1 {
        return lenders;
    }
    let passing = ledger.passing_clauses(world, shape, When::Now);
    let capable: SmallVec<[_; 8]> = shape.capable_elsewhere(world, passing).collect();
    for lender in capable {
        if shape.borrowing.accepts(world.partition_name(lender)) {
            let account = ledger.task_account(world, lender, needs.queue, &needs.user);
            let room = times_under_limits(ledger, account, request);
            if room > 0 {
                lenders.push((lender, room));
            }
        }
    }
    lenders
}

fn times_under_limits(ledger: &Ledger, account: AccountId, request: &Amounts) -> u64 {
    let mut times = u64::MAX;
    for id in ledger.accounts().chain(account) {
        let account = &ledger.accounts()[id];
        for (resource, limit) in account.limit.iter() {
            if let Some(units) = request.find(resource) {
                let left = (limit - account.used(resource).at(When::Now)).max(0);
                times = times.min((left / units).unsigned_abs());
            }
        }
    }
    times
}
