//! The public face of the core, and the only wiring between its parts.
//!
//! This file has the loop. The files beside it take the driver's reports and carry out proposals.

mod holds;
mod jobs;
mod nodes;
mod open_job;
mod outbox;
mod pacing;
mod policies;
mod queries;
mod reconcile;
mod recovery;
mod reservations;
mod runs;
mod slices;
mod sweeper;
mod turns;

pub use self::open_job::{OpenJob, Requested};
use self::outbox::Outbox;
use self::pacing::Pacing;
pub use self::recovery::Recovery;
use self::slices::Slices;
use self::sweeper::Sweeper;
use crate::api::{Config, Decision, Error, Time};
use crate::backlog::{Backlog, Side};
use crate::change::{Change, Changes};
use crate::compile::Shapes;
use crate::effort;
use crate::evictions::Evictions;
use crate::ids::RequestIds;
use crate::ledger::Ledger;
use crate::lending::Lending;
use crate::plan::Packing;
use crate::trust::TrustKeeper;
use crate::world::World;

/// After this many decisions the driver gets a turn, so that it can act on them and stay responsive.
const MAX_BATCH: usize = 4096;

/// A cluster, the work on it, and the rules by which that is placed.
///
/// Its methods panic on a [`NodeId`](crate::NodeId) or [`PartitionId`](crate::PartitionId) that another
/// scheduler made.
pub struct Scheduler {
    world: World,
    ledger: Ledger,
    shapes: Shapes,
    backlog: Backlog,
    evictions: Evictions,
    lending: Lending,
    trust: TrustKeeper,
    packing: Packing,
    pacing: Pacing,
    sweeper: Sweeper,
    requests: RequestIds,
    outbox: Outbox,
    /// Empty between two calls of [`Self::publish_from`].
    spare_changes: Changes,
    /// Whether nodes have changed since limits and guarantees were last worked out.
    has_new_topology: bool,
    slices: Slices,
}

impl Scheduler {
    /// A scheduler with no nodes, jobs or policies, at [`Time::ZERO`].
    pub fn new(config: &Config) -> Result<Self, Error> {
        let world = World::new(config)?;
        Ok(Self {
            ledger: Ledger::new(&world),
            lending: Lending::new(&world),
            world,
            shapes: Shapes::default(),
            backlog: Backlog::default(),
            evictions: Evictions::default(),
            trust: TrustKeeper::default(),
            packing: Packing::default(),
            pacing: Pacing::default(),
            sweeper: Sweeper::default(),
            requests: RequestIds::default(),
            outbox: Outbox::default(),
            spare_changes: Changes::default(),
            has_new_topology: false,
            slices: Slices::default(),
        })
    }

    /// Has [`Self::decide`] return after about so many decisions, for a driver to which each costs time.
    /// The default is 4,096. A gang's placements always come together.
    pub fn limit_batches(&mut self, decisions: usize) {
        self.slices.max_batch = Some(decisions.max(1));
    }

    /// Moves the clock forward; an earlier time is ignored. Report what happened at that time
    /// before calling [`Self::decide`].
    pub fn advance(&mut self, now: Time) {
        let before = self.now();
        self.world.advance(now);
        if self.ledger.fade_past_use(&self.world, before) {
            self.publish_one(Change::PastUseFaded);
        }
    }

    /// The latest time that [`Self::advance`] has been given.
    pub fn now(&self) -> Time {
        self.world.now()
    }

    /// Decides what can be decided now. It stops early where the driver's answer could change what
    /// follows, so call it until it returns nothing. One call does a bounded amount of work. If that has
    /// not been enough, [`Self::next_wake`] is now. A driver in real time should [advance](Self::advance)
    /// the clock between two calls: the user whose work has used up one then lets others have the next.
    pub fn decide(&mut self) -> Vec<Decision> {
        if self.ask_trust_policy() {
            return self.take_consequences();
        }
        self.trust.review(&self.world, &mut self.ledger, &mut self.evictions);
        self.close_drained_nodes();
        self.follow_topology();
        self.follow_lending_news();
        self.packing.refresh(&mut self.world, &mut self.ledger);
        let changes = self.evictions.stop_sparing(&self.world, &mut self.ledger);
        self.publish(changes);
        if self.lending.take_closings() {
            self.publish_one(Change::AllHoldsInDoubt);
        }
        self.backlog.begin_round(self.world.now(), self.slices.was_cut_short());
        self.slices.begin(&self.world);
        let mut is_idle = false;
        while self.outbox.len() < self.slices.batch() && self.slices.has_effort_left(&self.world) {
            is_idle = !self.step();
            if is_idle {
                break;
            }
            self.world.effort().spend(effort::TURN);
        }
        self.slices.end(&self.world, is_idle);
        self.outbox.awaits_driver = false;
        self.take_consequences()
    }

    /// What the driver's reports since the last call have led to by themselves, such as the end of a
    /// run. It decides nothing, so a driver can keep its books exact between the reports of a batch.
    pub fn take_consequences(&mut self) -> Vec<Decision> {
        self.outbox.take()
    }

    /// Does the most urgent thing. Returns false if there is none.
    fn step(&mut self) -> bool {
        if self.stop_at_time_limit() {
            return true;
        }
        if let Some(hold) = self.backlog.next_hold(&self.world, &self.ledger) {
            let start = self.world.effort().read();
            self.tend_hold(hold);
            self.slices.charge_hold(self.world.effort().since(start));
            return true;
        }
        if self.evict_broken_gang() || self.serve_due_notice() {
            return true;
        }
        let next = self.backlog.next_class(&self.world, &self.ledger, Side::Home);
        if self.slices.is_passing() {
            self.let_small_job_pass(next);
            return true;
        }
        if let Some(class) = next {
            self.give_turn(class, Side::Home);
            return true;
        }
        if self.backlog.wake_for_side_effects(&self.world, &self.ledger) {
            return true;
        }
        // A deferred class may yet evict at home. A policy that saw its tasks as demand would recall
        // other borrowers' loans for them.
        if !self.outbox.awaits_driver && !self.backlog.has_deferred() && self.ask_sharing_policies()
        {
            return true;
        }
        if self.outbox.awaits_driver {
            return false;
        }
        self.backlog.call_displacers(&self.world, &mut self.ledger, &self.lending);
        if let Some(class) = self.backlog.next_class(&self.world, &self.ledger, Side::Away) {
            self.give_turn(class, Side::Away);
            return true;
        }
        self.backlog.call_next_rank(&self.world, &self.ledger) || self.backlog.wake_deferred()
    }

    /// When [`Self::decide`] must next be called even if nothing happens.
    pub fn next_wake(&self) -> Option<Time> {
        let times = [
            self.slices.was_cut_short().then_some(self.now()),
            self.backlog.next_time(),
            self.evictions.next_time(),
            self.lending.next_time(),
            self.trust.next_time(),
            self.world.next_deadline(),
            self.ledger.next_time_limit().map(|(time, _)| time),
        ];
        let next = times.into_iter().flatten().min().filter(|time| *time < Time::NEVER)?;
        Some(next.max(self.now()))
    }

    /// Whether nothing waits, nothing is lent, and nothing runs that has a time limit or while a verdict
    /// can expire, so that no timer or plan can change what runs.
    pub fn is_at_rest(&self) -> bool {
        self.backlog.is_empty()
            && self.ledger.holds().is_empty()
            && (!self.ledger.has_runs() || self.trust.next_time().is_none())
            && self.evictions.next_time().is_none()
            && self.ledger.next_time_limit().is_none()
            && self.world.partition_ids().all(|id| self.ledger.partition(id).loans.is_empty())
    }

    /// Works every tally out again, and says what is wrong if one differs. It visits everything, so it
    /// is for Heddle's own tests.
    #[doc(hidden)]
    pub fn audit(&self) -> Result<(), String> {
        self.ledger.audit(&self.world)?;
        let kept = self.packing.selections().chain(self.lending.selections());
        self.shapes.audit(&self.world, &self.ledger, kept)?;
        self.evictions.audit(&self.ledger)
    }

    /// All the effort that searches have cost, in units of about 10 ns. It is for Heddle's own tests.
    #[doc(hidden)]
    pub fn effort_spent(&self) -> usize {
        self.world.effort().since(effort::Reading::default())
    }

    /// For the start of a call that reads a job or a filter.
    fn sweep(&mut self) {
        self.sweeper.sweep(&mut self.world, &mut self.ledger, &self.shapes);
    }

    /// Shows each change to the parts that observe, and passes decisions on to the driver.
    fn publish(&mut self, changes: Changes) {
        for change in changes {
            self.publish_one(change);
        }
    }

    /// Publishes what `act` reports. Every start comes this way, so the list is not allocated anew.
    fn publish_from(&mut self, act: impl FnOnce(&mut Self, &mut Changes)) {
        let mut changes = std::mem::take(&mut self.spare_changes);
        act(self, &mut changes);
        for change in changes.drain() {
            self.publish_one(change);
        }
        self.spare_changes = changes;
    }

    #[inline(always)]
    fn publish_one(&mut self, change: Change) {
        match change {
            Change::Decided(decision) => self.outbox.push(decision),
            Change::TrustShown(node, edits) => self.edit_attributes(node, &edits),
            _ => self.show(&change),
        }
    }

    fn show(&mut self, change: &Change) {
        self.lending.observe(change);
        let further = self.backlog.observe(&self.world, &mut self.ledger, change);
        if !further.is_empty() {
            self.publish(further);
        }
    }

    /// For work that has arrived or ended, or a node that has changed.
    fn note_input(&mut self) {
        self.ledger.count_input();
        self.publish_one(Change::ProtectionEnded);
    }

    fn note_new_topology(&mut self) {
        self.has_new_topology = true;
        self.note_input();
    }

    /// This is put off until it is needed, so that adding many nodes costs one pass.
    fn follow_topology(&mut self) {
        if std::mem::take(&mut self.has_new_topology) {
            self.ledger.follow_topology(&self.world);
            self.publish_one(Change::NodesChanged);
        }
    }
}
