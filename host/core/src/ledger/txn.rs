//! Changes to the ledger that undo themselves.
//!
//! A planner asks "what if?" by making the change in a [`Txn`] and reading the ledger through it.
//! Dropping the transaction puts every tally back. Committing it makes runs and holds, and returns
//! what has changed.

use std::ops::Deref;
use std::sync::Arc;

use super::Tenant;
use super::tally::Direction;
use super::{Allocation, Beaten, Column, Hold, Launch, Ledger, Stage, Victim, When};
use crate::amounts::Amounts;
use crate::api::{Decision, Time};
use crate::change::{Change, Changes};
use crate::ids::{AccountId, HoldId, PartitionId, RunId};
use crate::work::{CountCondition, Shape};
use crate::world::World;

/// One thing that a transaction has done, with all that is needed to undo it.
pub(super) enum Step {
    Started(Allocation, Launch),
    Held(HoldId),
    Released(HoldId, Hold),
    Staged {
        run: RunId,
        before: Stage,
        after: Stage,
    },
    /// A supposition, which can never be committed.
    Supposed(Tallies, Allocation, Column, Direction),
}

/// The tallies in which a supposition is entered.
#[derive(Clone, Copy)]
pub(super) enum Tallies {
    All,
    Counts,
    Accounts,
}

/// A state that a transaction can go back to.
#[derive(Clone, Copy)]
pub(crate) struct Savepoint(usize);

pub(crate) struct Txn<'a> {
    world: &'a World,
    ledger: &'a mut Ledger,
    /// The ledger's steps from here on are this transaction's.
    first_step: usize,
}

impl Ledger {
    pub(crate) fn begin<'a>(&'a mut self, world: &'a World) -> Txn<'a> {
        debug_assert!(self.steps.is_empty(), "an earlier transaction was leaked");
        Txn { world, ledger: self, first_step: 0 }
    }
}

impl Deref for Txn<'_> {
    type Target = Ledger;

    fn deref(&self) -> &Ledger {
        self.ledger
    }
}

impl Drop for Txn<'_> {
    #[inline]
    fn drop(&mut self) {
        // After a panic the books cannot be trusted, and a second one would abort.
        while self.ledger.steps.len() > self.first_step && !std::thread::panicking() {
            self.undo_last_step();
        }
    }
}

impl<'a> Txn<'a> {
    pub(crate) fn world(&self) -> &'a World {
        self.world
    }

    /// A transaction within this one. Dropping it undoes only its own steps.
    pub(crate) fn nested(&mut self) -> Txn<'_> {
        Txn { world: self.world, first_step: self.ledger.steps.len(), ledger: self.ledger }
    }

    /// Leaves the steps of a nested transaction to the one around it.
    pub(crate) fn keep(mut self) {
        self.first_step = self.ledger.steps.len();
    }

    pub(crate) fn savepoint(&self) -> Savepoint {
        Savepoint(self.ledger.steps.len())
    }

    /// Undoes the steps since one of its own savepoints.
    pub(crate) fn roll_back(&mut self, savepoint: Savepoint) {
        debug_assert!(savepoint.0 >= self.first_step);
        while self.ledger.steps.len() > savepoint.0 {
            self.undo_last_step();
        }
    }

    /// Starts a waiting task.
    pub(crate) fn start(&mut self, allocation: Allocation, launch: Launch) {
        self.enter(Tallies::All, &allocation, Column::Running, Direction::In);
        debug_assert!(!self.room(allocation.node).is_overdrawn(When::Now), "law 1");
        self.ledger.steps.push(Step::Started(allocation, launch));
    }

    /// Holds room for waiting tasks, and chooses `victims` for eviction. `beaten` is for a plan that
    /// takes over from holds which have evicted.
    pub(crate) fn hold_room(
        &mut self,
        allocations: Arc<[Allocation]>,
        victims: &[Victim],
        since: Time,
        beaten: Beaten,
    ) -> HoldId {
        let id = self.ledger.holds.new_id();
        let mut shortages = Vec::new();
        for victim in victims {
            if !shortages.contains(&victim.short) {
                shortages.push(victim.short);
            }
        }
        let planned_at = self.inputs();
        let hold = Hold {
            allocations,
            since,
            shortages,
            has_evicted: false,
            has_cost_work: false,
            beaten,
            planned_at,
        };
        self.ledger.insert_hold(self.world, id, hold);
        self.ledger.steps.push(Step::Held(id));
        for victim in victims {
            self.evict(&victim.runs);
        }
        id
    }

    /// Ends a hold that an earlier transaction has made.
    pub(crate) fn release(&mut self, id: HoldId) {
        debug_assert!(!self.steps.iter().any(|step| matches!(step, Step::Held(own) if *own == id)));
        let hold = self.ledger.remove_hold(self.world, id);
        self.ledger.steps.push(Step::Released(id, hold));
    }

    /// Chooses runs for eviction, so that their room is free [`When::Later`].
    pub(crate) fn evict(&mut self, runs: &[RunId]) {
        self.set_stage(runs, Stage::Leaving);
    }

    /// Calls the eviction of runs off.
    pub(crate) fn keep_running(&mut self, runs: &[RunId]) {
        self.set_stage(runs, Stage::Staying);
    }

    /// Supposes that the driver has been told to stop runs.
    pub(crate) fn suppose_requested(&mut self, runs: &[RunId]) {
        self.set_stage(runs, Stage::Requested);
    }

    fn set_stage(&mut self, runs: &[RunId], after: Stage) {
        for &run in runs {
            let before = self.run(run).stage;
            if before != after {
                self.ledger.set_stage(self.world, run, after);
                self.ledger.steps.push(Step::Staged { run, before, after });
            }
        }
    }

    /// Supposes that a task runs.
    pub(crate) fn suppose_running(&mut self, allocation: &Allocation) {
        self.suppose(Tallies::All, allocation, Column::Running, Direction::In);
    }

    /// Supposes that a task which runs, and is not leaving, has ended.
    pub(crate) fn suppose_ended(&mut self, allocation: &Allocation) {
        self.suppose(Tallies::All, allocation, Column::Running, Direction::Out);
    }

    /// Supposes that a hold keeps no room, though it is still listed.
    pub(crate) fn suppose_not_held(&mut self, id: HoldId) {
        for allocation in &*self.hold(id).allocations.clone() {
            self.suppose(Tallies::All, allocation, Column::Held, Direction::Out);
        }
    }

    /// Supposes that a hold is charged to no guarantee and no borrower.
    pub(crate) fn suppose_uncharged(&mut self, id: HoldId) {
        for allocation in &*self.hold(id).allocations.clone() {
            self.suppose(Tallies::Accounts, allocation, Column::Held, Direction::Out);
        }
    }

    /// Supposes that the tag counts see a task in `column`.
    pub(crate) fn suppose_counted(&mut self, allocation: &Allocation, column: Column) {
        self.suppose(Tallies::Counts, allocation, column, Direction::In);
    }

    /// Supposes that the tag counts do not see a task that is in `column`.
    pub(crate) fn suppose_uncounted(&mut self, allocation: &Allocation, column: Column) {
        self.suppose(Tallies::Counts, allocation, column, Direction::Out);
    }

    /// The same for a run, in all its columns.
    pub(crate) fn suppose_run_uncounted(&mut self, id: RunId) {
        let allocation = self.run(id).allocation.clone();
        for column in self.run(id).stage.columns() {
            self.suppose_uncounted(&allocation, *column);
        }
    }

    fn suppose(
        &mut self,
        tallies: Tallies,
        allocation: &Allocation,
        column: Column,
        direction: Direction,
    ) {
        self.enter(tallies, allocation, column, direction);
        self.ledger.steps.push(Step::Supposed(tallies, allocation.clone(), column, direction));
    }

    fn enter(
        &mut self,
        tallies: Tallies,
        allocation: &Allocation,
        column: Column,
        direction: Direction,
    ) {
        let Ledger { books, jobs, .. } = &mut *self.ledger;
        match tallies {
            Tallies::All => books.book(self.world, jobs, allocation, column, direction),
            Tallies::Counts => {
                books.counters.count(self.world, jobs, allocation, column, direction)
            }
            Tallies::Accounts if allocation.is_loan() => {
                let account = allocation.shape.loan_accounts.by_home;
                books.accounts.book_loan(account, column, allocation.request(), direction);
            }
            Tallies::Accounts => {
                books.accounts.book_at_home(
                    allocation.account,
                    column,
                    allocation.request(),
                    direction,
                );
            }
        }
    }

    fn undo_last_step(&mut self) {
        let Some(step) = self.ledger.steps.pop() else { return };
        match step {
            Step::Started(allocation, _) => {
                self.enter(Tallies::All, &allocation, Column::Running, Direction::Out);
            }
            Step::Held(id) => drop(self.ledger.remove_hold(self.world, id)),
            Step::Released(id, hold) => self.ledger.insert_hold(self.world, id, hold),
            Step::Staged { run, before, .. } => self.ledger.set_stage(self.world, run, before),
            Step::Supposed(tallies, allocation, column, direction) => {
                self.enter(tallies, &allocation, column, direction.opposite());
            }
        }
    }

    /// Makes the steps last, and reports them in their order.
    pub(crate) fn commit(self) -> Changes {
        assert_eq!(self.first_step, 0, "a nested transaction is kept, not committed");
        let world = self.world;
        let ledger = &mut *self.ledger;
        let mut changes = Changes::with_capacity(2 * ledger.steps.len());
        let mut released = Vec::new();
        let mut steps = std::mem::take(&mut ledger.steps);
        for step in steps.drain(..) {
            match step {
                Step::Started(allocation, launch) => {
                    ledger.launch(world, allocation, launch, &mut changes)
                }
                Step::Held(id) => ledger.report_held(world, id, &mut changes),
                Step::Released(id, hold) => {
                    for allocation in &*hold.allocations {
                        changes.decide(Decision::Released { task: allocation.task });
                    }
                    released.push((id, hold));
                }
                Step::Staged { run, after, .. } => {
                    let footprint = ledger.footprint(world, &ledger.run(run).allocation);
                    changes.push(match after {
                        Stage::Staying => Change::RoomTaken(footprint),
                        Stage::Leaving | Stage::Requested => Change::RoomFreed(footprint),
                    });
                }
                Step::Supposed(..) => panic!("a supposition cannot be committed"),
            }
        }
        // The empty list goes back, so that the next transaction need not allocate one.
        ledger.steps = steps;

        // Only now, so that a job whose hold starts or is planned anew never gives up its job slot.
        for (id, hold) in released {
            for allocation in &*hold.allocations {
                ledger.jobs.count_active(world, allocation, Direction::Out, &mut changes);
                changes.push(Change::RoomFreed(ledger.footprint(world, allocation)));
            }
            changes.push(Change::HoldEnded(id));
        }
        changes
    }
}

/// These open accounts and bring indexes up to date. They change no tally, so nothing undoes them.
impl Txn<'_> {
    /// The lowest account that a task of this shape is charged to in `partition`.
    pub(crate) fn account_in(&mut self, partition: PartitionId, shape: &Shape) -> AccountId {
        let needs = &shape.needs;
        if partition == needs.home {
            return shape.home_account;
        }
        self.ledger.task_account(self.world, partition, needs.queue, &needs.user)
    }

    pub(crate) fn prepare_free(&mut self, request: &Amounts) {
        self.ledger.prepare_free(self.world, request);
    }

    pub(crate) fn prepare_tenancy(&mut self, tenant: Tenant<'_>, partition: PartitionId) {
        self.ledger.prepare_tenancy(self.world, tenant, partition);
    }

    pub(crate) fn prepare_reclaim(&mut self, partition: PartitionId, request: &Amounts) {
        self.ledger.prepare_reclaim(partition, request);
    }

    pub(crate) fn prepare_priorities(&mut self, request: &Amounts, up_to: i32) -> i32 {
        self.ledger.prepare_priorities(self.world, request, up_to)
    }

    pub(crate) fn prepare_excess(&mut self) {
        self.ledger.prepare_excess(self.world);
    }

    pub(crate) fn prepare_counts(&mut self, counts: &[CountCondition], when: When) {
        self.ledger.prepare_counts(self.world, counts, when);
    }
}

impl Ledger {
    fn report_held(&mut self, world: &World, id: HoldId, changes: &mut Changes) {
        for allocation in &*self.hold(id).allocations.clone() {
            changes.decide(Decision::Held {
                task: allocation.task,
                node: allocation.node,
                gpus: allocation.devices.to_vec(),
                grant: allocation.grant(),
                ceiling: allocation.ceiling(),
            });
            self.books.accounts.note_served(allocation);
            self.jobs.count_active(world, allocation, Direction::In, changes);
            changes.push(Change::RoomTaken(self.footprint(world, allocation)));
        }
    }
}
