//! Works every tally and list out again from the runs, holds and occupants, and compares.
//!
//! It shares no booking code with the rest of the ledger. It visits everything, so it is for tests.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::hash::BuildHasher;

use super::tally::{Columns, Tally};
use super::{Allocation, Column, GrantPart, Layer, Ledger, Limit, Stage, TaskState, Tenant, When};
use crate::amounts::{Amounts, DEVICE, GPU};
use crate::ids::{
    AccountId, ClassId, CounterId, HoldId, JobId, NodeId, PartitionId, QueueId, ResourceId, RunId,
    ValueId,
};
use crate::work::JobSelector;
use crate::world::{ROOT, World};

const COLUMNS: [Column; 4] = [Column::Running, Column::Leaving, Column::Requested, Column::Held];

/// Names one number that the ledger keeps. An entry in a list counts as 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Figure {
    NodeUse(NodeId, ResourceId, Column),
    NodeTasks(NodeId, Column),
    DeviceUse(NodeId, u16, Column),
    NodeLent(NodeId, ResourceId, Column),
    NodeLoans(NodeId),
    RunOnNode(NodeId, RunId),
    HoldOnNode(NodeId, HoldId),
    OccupantsOnNode(NodeId),
    ReservedOnNode(NodeId, ClassId),
    HomeUse(AccountId, ResourceId, Column),
    BorrowedUse(AccountId, ResourceId, Column),
    Evictable(AccountId, i32, RunId),
    ListedLoan(AccountId, i32, RunId),
    Promised(AccountId, ResourceId),
    ReservedUnderLimit(Limit, ClassId),
    Occupied(PartitionId, ResourceId),
    Leaving(PartitionId),
    LoanOf(PartitionId, RunId),
    LentTasks(PartitionId, PartitionId, QueueId),
    LentUse(PartitionId, PartitionId, QueueId, ResourceId),
    LentToGang(PartitionId, JobId, PartitionId),
    GrantUse(GrantPart, ResourceId, Column),
    GrantLoans(GrantPart),
    WholeLoans(PartitionId),
    /// With the tenant's home, a hash of its class, and whether it has the node whole.
    Tenant(NodeId, PartitionId, u64, bool, Column),
    LoanHold(PartitionId, HoldId),
    Pinned(PartitionId, ResourceId),
    Counted(CounterId, Column),
    CountedIn(CounterId, ValueId, Column),
    CountedLoans(CounterId, PartitionId),
    HoldReads(CounterId, Option<ValueId>, HoldId),
    RunOfJob(JobId, RunId),
    HoldOfJob(JobId, HoldId),
    HoldInQueue(QueueId, i32, HoldId),
    Active(JobId),
    Unfinished(JobId),
    JobUse(JobId, ResourceId),
    RunningJobs(QueueId),
    MastersUse(PartitionId, QueueId, ResourceId),
}

impl Figure {
    fn of_tenant(node: NodeId, tenant: Tenant<'_>, column: Column) -> Self {
        let class = rustc_hash::FxBuildHasher.hash_one(tenant.class);
        Self::Tenant(node, tenant.home, class, tenant.is_whole, column)
    }
}

/// Zeros are left out.
#[derive(Default)]
struct Figures(BTreeMap<Figure, i64>);

impl Figures {
    fn add(&mut self, figure: Figure, units: i64) {
        if units != 0 {
            *self.0.entry(figure).or_default() += units;
        }
    }

    fn add_amounts(&mut self, amounts: &Amounts, figure: impl Fn(ResourceId) -> Figure) {
        for (resource, units) in amounts.iter() {
            self.add(figure(resource), units);
        }
    }

    fn add_columns(&mut self, columns: Columns, figure: impl Fn(Column) -> Figure) {
        for column in COLUMNS {
            self.add(figure(column), columns.column(column));
        }
    }

    fn add_tally(
        &mut self,
        world: &World,
        tally: &Tally,
        figure: impl Fn(ResourceId, Column) -> Figure,
    ) {
        for resource in world.resources().ids() {
            self.add_columns(tally.get(resource), |column| figure(resource, column));
        }
    }
}

fn expect_equal<T: Debug + PartialEq>(what: impl Debug, kept: T, right: T) -> Result<(), String> {
    if kept == right {
        return Ok(());
    }
    Err(format!("the ledger has {kept:?} for {what:?}, which should be {right:?}"))
}

impl Ledger {
    /// Says what is wrong with the books, if anything is.
    pub(crate) fn audit(&self, world: &World) -> Result<(), String> {
        expect_equal("the steps of open transactions", self.steps.len(), 0)?;
        let mut kept = Figures::default();
        self.read_nodes(world, &mut kept);
        self.read_partitions(world, &mut kept);
        self.read_accounts_and_jobs(world, &mut kept);
        self.read_counters(&mut kept);
        let right = self.work_out(world);
        if kept.0 != right.0 {
            for figure in kept.0.keys().chain(right.0.keys()) {
                expect_equal(
                    figure,
                    kept.0.get(figure).unwrap_or(&0),
                    right.0.get(figure).unwrap_or(&0),
                )?;
            }
        }
        self.audit_runs(world)?;
        self.audit_indexes(world)
    }

    fn read_nodes(&self, world: &World, figures: &mut Figures) {
        for id in world.node_slots() {
            let node = self.node(id);
            for resource in world.resources().ids() {
                figures.add_columns(node.room.used(resource), |column| {
                    Figure::NodeUse(id, resource, column)
                });
            }
            figures.add_columns(node.room.tasks(), |column| Figure::NodeTasks(id, column));
            for (used, device) in node.room.devices().iter().zip(0..) {
                figures.add_columns(*used, |column| Figure::DeviceUse(id, device, column));
            }
            figures.add_tally(world, &node.lent, |resource, column| {
                Figure::NodeLent(id, resource, column)
            });
            figures.add(Figure::NodeLoans(id), node.loans);
            for (tenant, tasks) in node.tenants.listed() {
                figures.add_columns(tasks, |column| Figure::of_tenant(id, tenant, column));
            }
            figures.add(Figure::OccupantsOnNode(id), node.occupants.len() as i64);
            for run in &node.runs {
                figures.add(Figure::RunOnNode(id, *run), 1);
            }
            for hold in &node.holds {
                figures.add(Figure::HoldOnNode(id, *hold), 1);
            }
            for room in &node.reserved {
                figures.add(Figure::ReservedOnNode(id, room.class), 1);
            }
        }
    }

    fn read_partitions(&self, world: &World, figures: &mut Figures) {
        for (partition, id) in self.books.partitions.iter().zip((0..).map(PartitionId)) {
            figures.add_amounts(&partition.occupied, |resource| Figure::Occupied(id, resource));
            figures.add(Figure::Leaving(id), partition.leaving);
            for run in &partition.loans {
                figures.add(Figure::LoanOf(id, *run), 1);
            }
            for (&(borrower, queue), lent) in &partition.lent {
                figures.add(Figure::LentTasks(id, borrower, queue), lent.tasks);
                figures.add_amounts(&lent.amounts, |resource| {
                    Figure::LentUse(id, borrower, queue, resource)
                });
            }
            for (&(job, home), tasks) in &partition.gangs {
                figures.add(Figure::LentToGang(id, job, home), *tasks);
            }
            for layer in [Layer::Own, Layer::Ceiling] {
                for (books, index) in partition.by_grant[layer as usize].iter().zip(0..) {
                    let grant = GrantPart { lender: id, layer, index };
                    figures.add(Figure::GrantLoans(grant), books.loans);
                    figures.add_tally(world, &books.used, |resource, column| {
                        Figure::GrantUse(grant, resource, column)
                    });
                }
            }
            figures.add(Figure::WholeLoans(id), partition.whole_loans);
            for hold in &partition.loan_holds {
                figures.add(Figure::LoanHold(id, *hold), 1);
            }
            figures.add_amounts(&partition.pinned, |resource| Figure::Pinned(id, resource));
        }
    }

    fn read_accounts_and_jobs(&self, world: &World, figures: &mut Figures) {
        for id in self.accounts().ids() {
            let account = &self.accounts()[id];
            figures.add_tally(world, &account.home, |resource, column| {
                Figure::HomeUse(id, resource, column)
            });
            figures.add_tally(world, &account.borrowed, |resource, column| {
                Figure::BorrowedUse(id, resource, column)
            });
            for listed in &account.runs {
                figures.add(Figure::Evictable(id, listed.priority(), listed.run()), 1);
            }
            for listed in &account.loans {
                figures.add(Figure::ListedLoan(id, listed.priority(), listed.run()), 1);
            }
            figures.add_amounts(&account.promised, |resource| Figure::Promised(id, resource));
            for share in &account.reserved {
                figures.add(Figure::ReservedUnderLimit(Limit::Account(id), share.class), 1);
            }
        }
        for (partition, lender) in self.books.partitions.iter().zip((0..).map(PartitionId)) {
            for share in &partition.reserved_loans {
                figures.add(Figure::ReservedUnderLimit(Limit::Grants(lender), share.class), 1);
            }
        }
        for (&id, job) in &self.jobs.all {
            figures.add(Figure::Active(id), job.active as i64);
            figures.add(Figure::Unfinished(id), job.unfinished as i64);
            figures.add_amounts(&job.usage, |resource| Figure::JobUse(id, resource));
            for run in job.runs() {
                figures.add(Figure::RunOfJob(id, run), 1);
            }
            for hold in &job.holds {
                figures.add(Figure::HoldOfJob(id, *hold), 1);
            }
        }
        for &((queue, priority), hold) in &self.holds.by_priority {
            figures.add(Figure::HoldInQueue(queue, priority, hold.0), 1);
        }
        for queue in world.queues().ids() {
            figures.add(Figure::RunningJobs(queue), self.running_jobs(queue).into());
        }
        for (&(home, queue), used) in &self.jobs.masters.0 {
            figures.add_amounts(used, |resource| Figure::MastersUse(home, queue, resource));
        }
    }

    fn read_counters(&self, figures: &mut Figures) {
        for (index, counter) in &self.books.counters.all {
            let id = CounterId::at(index);
            figures.add_columns(counter.total, |column| Figure::Counted(id, column));
            for (domain, count) in &counter.counts {
                figures.add_columns(*count, |column| Figure::CountedIn(id, *domain, column));
            }
            for (lender, loans) in &counter.lent {
                figures.add(Figure::CountedLoans(id, *lender), *loans);
            }
        }
        for (&(counter, domain), holds) in &self.holds.by_count {
            for hold in holds {
                figures.add(Figure::HoldReads(counter, domain, *hold), 1);
            }
        }
    }

    fn work_out(&self, world: &World) -> Figures {
        let mut sums = Sums { world, ledger: self, figures: Figures::default() };
        for (_, run) in &self.runs {
            sums.add_run(run.id, &run.allocation, run.stage);
        }
        for (id, hold) in &self.holds.all {
            sums.add_hold(*id, &hold.allocations);
        }
        for occupant in self.occupants.all.values() {
            let node = occupant.node;
            let partition = world.node(node).partition;
            sums.figures.add(Figure::OccupantsOnNode(node), 1);
            sums.figures
                .add_amounts(&occupant.request, |resource| Figure::Occupied(partition, resource));
            sums.add_to_node(node, &occupant.request, &occupant.devices, Column::Running);
            sums.add_to_counters(node, None, Column::Running, |jobs, tag| {
                *jobs == JobSelector::All && occupant.tags.contains(tag)
            });
        }
        sums.add_needs_to_parents();
        let mut figures = sums.figures;
        for (&id, job) in &self.jobs.all {
            let tasks = job.groups.iter().flat_map(|group| &group.tasks);
            let unfinished = tasks.filter(|task| **task != TaskState::Finished).count();
            figures.add(Figure::Unfinished(id), unfinished as i64);
            if job.is_capped && figures.0.contains_key(&Figure::Active(id)) {
                for queue in world.queues().chain(job.queue) {
                    figures.add(Figure::RunningJobs(queue), 1);
                }
            }
        }
        for (reservation, class) in self.reservations.by_class.iter().zip((0..).map(ClassId)) {
            let Some(reservation) = reservation else { continue };
            for node in &reservation.nodes {
                figures.add(Figure::ReservedOnNode(*node, class), 1);
            }
            for limit in &reservation.limits {
                figures.add(Figure::ReservedUnderLimit(*limit, class), 1);
            }
        }
        figures
    }

    fn audit_runs(&self, world: &World) -> Result<(), String> {
        for (_, run) in &self.runs {
            let Allocation { task, node, partition, shape, .. } = &run.allocation;
            let id = run.id;
            let listed = self.node(*node).runs.get(run.position as usize);
            expect_equal(("the place in its node's list", id), listed, Some(&id))?;
            expect_equal(
                ("the task", id),
                self.job(task.job).state(*task),
                Some(TaskState::Running(id)),
            )?;
            expect_equal(("the shape", id), shape.id, self.job(task.job).shape(*task).id)?;
            expect_equal(("the partition", id), *partition, world.node(*node).partition)?;
            expect_equal(
                ("being a loan", id),
                run.allocation.is_loan(),
                *partition != shape.needs.home,
            )?;
            expect_equal(
                ("having a reason to go", id),
                run.evicted_for.is_some(),
                run.stage == Stage::Requested,
            )?;
        }
        Ok(())
    }

    fn audit_indexes(&self, world: &World) -> Result<(), String> {
        for id in world.node_slots() {
            let node = self.node(id);
            expect_equal(("the capacity", id), node.room.capacity(), &world.node(id).capacity)?;
            expect_equal(("being overdrawn", id), node.room.is_overdrawn(When::Now), false)?;
            expect_equal(
                ("being unreserved", id),
                self.unreserved_nodes().contains(id),
                node.reserved.is_empty(),
            )?;
            let is_searched = world.partition(world.node(id).partition).nodes.contains(id);
            if is_searched && !self.books.stale_nodes.contains(id) {
                for (resource, _) in node.room.capacity().iter() {
                    let right = node.room.largest_fit(resource, When::Throughout);
                    expect_equal(
                        ("the free room", id, resource),
                        self.indexes.free.room(id, resource),
                        right,
                    )?;
                }
            }
        }
        for (id, counter) in &self.books.counters.all {
            for least in counter.least.borrow().iter() {
                let right = counter.find_least(least.when);
                expect_equal(("a counter's lowest count", id), Some(*least), right)?;
            }
            for (threshold, kept) in &counter.bitmaps {
                let right = counter.new_bitmap(*threshold, world.attributes());
                expect_equal(
                    ("a counter's bitmap", id),
                    Vec::from_iter(kept.iter()),
                    Vec::from_iter(right.iter()),
                )?;
            }
        }
        Ok(())
    }
}

/// Adds the entries up.
struct Sums<'a> {
    world: &'a World,
    ledger: &'a Ledger,
    figures: Figures,
}

impl Sums<'_> {
    fn add_run(&mut self, id: RunId, allocation: &Allocation, stage: Stage) {
        let needs = &allocation.shape.needs;
        let partition = allocation.partition;
        self.add_active(allocation);
        self.add_to_column(allocation, Column::Running);
        if stage != Stage::Staying {
            self.add_to_column(allocation, Column::Leaving);
            self.figures.add(Figure::Leaving(partition), 1);
        }
        if stage == Stage::Requested {
            self.add_to_column(allocation, Column::Requested);
        }
        let figures = &mut self.figures;
        figures.add(Figure::RunOnNode(allocation.node, id), 1);
        figures.add(Figure::RunOfJob(allocation.task.job, id), 1);
        let leaf = self.ledger.accounts().of_queue(allocation.account);
        if !allocation.is_loan() {
            if self.world.can_preempt() && needs.is_preemptible {
                figures.add(Figure::Evictable(leaf, needs.priority, id), 1);
            }
            return;
        }
        figures.add(Figure::ListedLoan(leaf, needs.priority, id), 1);
        for grant in allocation.grant_parts() {
            figures.add(Figure::GrantLoans(grant), 1);
        }
        figures.add(Figure::NodeLoans(allocation.node), 1);
        figures.add(Figure::LoanOf(partition, id), 1);
        figures.add_amounts(&needs.request, |resource| {
            Figure::LentUse(partition, needs.home, needs.queue, resource)
        });
        let gang = Figure::LentToGang(partition, allocation.task.job, needs.home);
        if !(needs.is_in_gang && figures.0.contains_key(&gang)) {
            figures.add(Figure::LentTasks(partition, needs.home, needs.queue), 1);
        }
        figures.add(gang, needs.is_in_gang.into());
    }

    /// A child has a higher id than its parent, so its sum is complete when its turn comes.
    fn add_needs_to_parents(&mut self) {
        let accounts = self.ledger.accounts();
        for id in accounts.ids().rev() {
            let Some(parent) = accounts[id].parent else { continue };
            for resource in self.world.resources().ids() {
                let promised = self.figures.0.get(&Figure::Promised(id, resource)).copied();
                let need = promised.unwrap_or(0).max(accounts[id].guarantee.get(resource));
                self.figures.add(Figure::Promised(parent, resource), need);
            }
        }
    }

    fn add_hold(&mut self, id: HoldId, allocations: &[Allocation]) {
        self.figures.add(Figure::HoldOfJob(allocations[0].task.job, id), 1);
        let needs = &allocations[0].shape.needs;
        self.figures.add(Figure::HoldInQueue(needs.queue, needs.priority, id), 1);
        let loans = allocations.iter().filter(|allocation| allocation.is_loan());
        for lender in BTreeSet::from_iter(loans.map(|loan| loan.partition)) {
            self.figures.add(Figure::LoanHold(lender, id), 1);
        }
        let mut read = BTreeSet::new();
        for allocation in allocations {
            self.add_active(allocation);
            self.add_to_column(allocation, Column::Held);
            self.figures.add(Figure::HoldOnNode(allocation.node, id), 1);
            for count in &allocation.shape.counts {
                let scope = self.ledger.counter(count.counter).scope;
                let domain = self.world.attributes().value(allocation.node, scope);
                read.insert((count.counter, domain.filter(|_| !count.sees_all_domains())));
            }
        }
        for (counter, domain) in read {
            self.figures.add(Figure::HoldReads(counter, domain, id), 1);
        }
    }

    fn add_active(&mut self, allocation: &Allocation) {
        let job = allocation.task.job;
        self.figures.add(Figure::Active(job), 1);
        let needs = &allocation.shape.needs;
        if needs.is_master {
            for queue in [needs.queue, ROOT] {
                self.figures
                    .add_amounts(&needs.request, |it| Figure::MastersUse(needs.home, queue, it));
            }
        }
        if allocation.shape.needs.is_pinned && !allocation.is_loan() {
            let Allocation { account, partition, .. } = *allocation;
            let request = allocation.request();
            self.figures.add_amounts(request, |resource| Figure::Promised(account, resource));
            self.figures.add_amounts(request, |resource| Figure::Pinned(partition, resource));
        }
        if self.world.queues()[allocation.shape.needs.queue].is_fair() {
            self.figures
                .add_amounts(allocation.request(), |resource| Figure::JobUse(job, resource));
        }
    }

    fn add_to_column(&mut self, allocation: &Allocation, column: Column) {
        let Allocation { node, shape, .. } = allocation;
        let request = allocation.request();
        let accounts = self.ledger.accounts();
        self.add_to_node(*node, request, &allocation.devices, column);
        let tenant = Tenant::of(allocation);
        if allocation.is_loan() || tenant.class.is_some() {
            self.figures.add(Figure::of_tenant(*node, tenant, column), 1);
        }
        if tenant.is_whole && matches!(column, Column::Running | Column::Held) {
            self.figures.add(Figure::WholeLoans(allocation.partition), 1);
        }
        if allocation.is_loan() {
            self.figures.add_amounts(request, |resource| Figure::NodeLent(*node, resource, column));
            for grant in allocation.grant_parts() {
                self.figures
                    .add_amounts(request, |resource| Figure::GrantUse(grant, resource, column));
            }
            let lowest = shape.loan_accounts.both().into_iter().chain([allocation.account]);
            for account in lowest.flat_map(|account| accounts.chain(account)) {
                self.figures.add_amounts(request, |resource| {
                    Figure::BorrowedUse(account, resource, column)
                });
            }
        } else {
            for account in accounts.chain(allocation.account) {
                self.figures
                    .add_amounts(request, |resource| Figure::HomeUse(account, resource, column));
            }
        }
        let selectors = &self.ledger.job(allocation.task.job).selectors;
        let lender = allocation.loan.map(|_| allocation.partition);
        self.add_to_counters(*node, lender, column, |jobs, tag| {
            selectors.contains(jobs) && shape.needs.tags.contains(tag)
        });
    }

    fn add_to_node(&mut self, node: NodeId, request: &Amounts, devices: &[u16], column: Column) {
        self.figures.add_amounts(request, |resource| Figure::NodeUse(node, resource, column));
        self.figures.add(Figure::NodeTasks(node, column), 1);
        for &device in devices {
            self.figures.add(Figure::DeviceUse(node, device, column), request.get(GPU).min(DEVICE));
        }
    }

    fn add_to_counters(
        &mut self,
        node: NodeId,
        lender: Option<PartitionId>,
        column: Column,
        is_counted: impl Fn(&JobSelector, &String) -> bool,
    ) {
        for (index, counter) in &self.ledger.books.counters.all {
            let id = CounterId::at(index);
            let is_among = counter
                .among
                .is_none_or(|among| self.world.selections().nodes(among).contains(node));
            if !is_among || !is_counted(&counter.jobs, &counter.tag) {
                continue;
            }
            self.figures.add(Figure::Counted(id, column), 1);
            if let Some(domain) = self.world.attributes().value(node, counter.scope) {
                self.figures.add(Figure::CountedIn(id, domain, column), 1);
            }
            if let Some(lender) = lender
                && column == Column::Running
            {
                self.figures.add(Figure::CountedLoans(id, lender), 1);
            }
        }
    }
}
