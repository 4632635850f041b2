//! What the scheduler's loop asks of the backlog: who is next, and what became of their turn.

use std::time::Duration;

use super::sleepers::{Sleeper, Topic, Watch};
use super::watches::watches_for;
use super::{Backlog, Side};
use crate::api::{Reclaim, Time};
use crate::change::{Change, Changes};
use crate::effort::MILLISECOND;
use crate::ids::{ArrivalId, ClassId, HoldId, JobId, QueueId};
use crate::ledger::{Cap, Ledger};
use crate::plan::Waits;
use crate::work::Shape;
use crate::world::World;

/// A search that fails within so many steps earns no rest.
const FREE_STEPS: usize = 256;

const REST_PER_STEP: Duration = Duration::from_millis(10);

/// A class pays for the effort of its failed turns with time, so that they take about a fiftieth of it.
const REST_PER_MILLISECOND: Duration = Duration::from_millis(50);

/// A turn that costs less is free.
const FREE_EFFORT: usize = MILLISECOND / 20;

/// A class rests only once it owes more time than this.
const CREDIT: Duration = Duration::from_millis(150);

const MAX_REST: Duration = Duration::from_secs(60);

impl Backlog {
    /// When some sleeper is next woken by the clock.
    pub(crate) fn next_time(&self) -> Option<Time> {
        self.sleepers.next_alarm()
    }

    /// For each call of the driver for decisions. One that `resumes` a call which has run out of effort
    /// does not take back the turns that classes have had.
    pub(crate) fn begin_round(&mut self, now: Time, resumes: bool) {
        self.round += u64::from(!resumes);
        self.tended.clear();
        self.displacers.begin_round();
        self.wake_by_clock(now);
        self.wake_for_shifts();
    }

    pub(crate) fn wake_by_clock(&mut self, now: Time) {
        self.sleepers.wake_up_to(Topic::Alarm, now.as_level());
    }

    /// The next hold that must be tended. Once there is none, every class that is awake is in line.
    pub(crate) fn next_hold(&mut self, world: &World, ledger: &Ledger) -> Option<HoldId> {
        self.wake_for_room(world, ledger);
        loop {
            match self.sleepers.next_woken()? {
                Sleeper::Hold(hold) => return Some(hold),
                Sleeper::Class(class) => self.line_up(world, ledger, class, Side::Home),
            }
        }
    }

    /// The class whose turn it is. Borrowers have none while any class waits for its turn at home.
    pub(crate) fn next_class(
        &mut self,
        world: &World,
        ledger: &Ledger,
        side: Side,
    ) -> Option<ClassId> {
        loop {
            self.call_dormant(world, ledger, side);
            let class = self.lines.first(side)?;
            let sleeper = Sleeper::Class(class);
            let Some(nudges) = self.sleepers.take_nudges(class) else { return Some(class) };
            if nudges
                .iter()
                .any(|&(node, reach)| self.might_help(world, ledger, sleeper, node, reach))
            {
                self.sleepers.forget(sleeper);
                return Some(class);
            }
            self.leave_line(world, ledger, class);
            self.dormant.mark_class_tried(class);
        }
    }

    /// Wakes those for whom a count, the balance between queues or a reservation has changed, and
    /// returns whether there are any. This is put off until the lines at home are empty, so that what
    /// has failed is tried once after many placements, not after each.
    pub(crate) fn wake_for_side_effects(&mut self, world: &World, ledger: &Ledger) -> bool {
        self.wake_for_shifts();
        self.offer_unreserved_room(world, ledger);
        self.sleepers.has_woken()
    }

    /// The first arrival by rank, and the oldest. Waiting only ever opens more nodes to a task, so if
    /// the oldest fails too, all would.
    pub(crate) fn arrivals_to_try(
        &self,
        class: ClassId,
    ) -> impl Iterator<Item = ArrivalId> + use<> {
        let (rank, first) = self.classes[class].first();
        let (since, oldest) = self.classes[class].oldest();
        [first].into_iter().chain((since < rank.since).then_some(oldest))
    }

    pub(crate) fn shapes_of(&self, class: ClassId) -> impl Iterator<Item = &Shape> {
        self.classes[class].shapes()
    }

    pub(crate) fn oldest(&self, class: ClassId) -> ArrivalId {
        self.classes[class].oldest().1
    }

    /// When each of its arrivals became pending, the oldest first.
    pub(crate) fn ages(&self, class: ClassId) -> impl Iterator<Item = Time> {
        self.classes[class].by_age.iter().map(|(since, _)| *since)
    }

    /// When the class last placed something at home.
    pub(crate) fn served_at(&self, class: ClassId) -> Time {
        self.classes[class].served_at
    }

    pub(crate) fn note_served(&mut self, class: ClassId, now: Time) {
        self.classes[class].served_at = now;
    }

    /// For a gang whose search has failed after `steps`. Any freed node could wake it to fail again, so
    /// a costly search earns a rest in proportion.
    pub(crate) fn rest_after_steps(&mut self, class: ClassId, steps: usize, now: Time) {
        if steps > FREE_STEPS {
            let rest = REST_PER_STEP.saturating_mul(steps as u32).min(MAX_REST);
            self.classes[class].rest = Some((now, now + rest));
        }
    }

    /// For any class whose turn has failed, since few steps can cost much too.
    pub(crate) fn rest_after_effort(&mut self, class: ClassId, effort: usize, now: Time) {
        if effort < FREE_EFFORT {
            return;
        }
        let class = &mut self.classes[class];
        let effort = u32::try_from(effort).unwrap_or(u32::MAX);
        let price = REST_PER_MILLISECOND * effort / MILLISECOND as u32;
        class.paid_at = (class.paid_at.max(now) + price).min(now + MAX_REST);
        if class.paid_at > now + CREDIT {
            let for_steps = class.rest.map_or(now, |(_, until)| until);
            class.rest = Some((now, for_steps.max(class.paid_at)));
        }
    }

    /// Puts a class that rests back to sleep until that is over, or its reservation lapses.
    /// Returns whether it has.
    pub(crate) fn sleep_if_resting(
        &mut self,
        world: &World,
        ledger: &Ledger,
        class: ClassId,
    ) -> bool {
        let now = world.now();
        let Some((_, until)) =
            self.classes[class].rest.filter(|(from, until)| *from < now && now < *until)
        else {
            return false;
        };
        let lapse = ledger.reservation(class).and_then(|_| ledger.lapses_at(world, class));
        let until = lapse.map_or(until, |lapse| lapse.min(until));
        if until <= now {
            return false;
        }
        self.sleep_until(world, ledger, class, until);
        true
    }

    /// For a class that forgoes its turn.
    pub(crate) fn sleep_until(
        &mut self,
        world: &World,
        ledger: &Ledger,
        class: ClassId,
        time: Time,
    ) {
        self.leave_line(world, ledger, class);
        let alarm = Watch { topic: Topic::Alarm, level: time.as_level() };
        self.sleepers.sleep(Sleeper::Class(class), vec![alarm]);
    }

    /// The job that the class would serve next.
    pub(crate) fn first_job(&self, class: ClassId) -> JobId {
        self.classes[class].first().0.job
    }

    /// The cap on running jobs or on masters that keeps the class from starting.
    pub(crate) fn cap_on(&self, world: &World, ledger: &Ledger, class: ClassId) -> Option<Cap> {
        let class = &self.classes[class];
        if class.key.needs_job_slot
            && let Some(queue) = ledger.full_queue(world, class.shape().needs.queue)
        {
            return Some(Cap::Jobs(queue));
        }
        ledger.master_cap(world, class.shape())
    }

    /// For a class that has no use for a reservation or for room until a job or a master of `queue` ends.
    pub(crate) fn sleep_for_job_slot(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        class: ClassId,
        queue: QueueId,
    ) -> Changes {
        let mut changes = self.end_reservation(ledger, class);
        self.sleepers.forget(Sleeper::Class(class));
        changes.append(self.sleep(world, ledger, class, Side::Home, Vec::new()));
        self.sleepers.sleep(Sleeper::Class(class), vec![Watch::any(Topic::JobSlot(queue))]);
        changes
    }

    /// For a class that has failed in its turn. `failures` has an entry for each arrival tried.
    pub(crate) fn sleep(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        class: ClassId,
        side: Side,
        failures: impl IntoIterator<Item = Waits>,
    ) -> Changes {
        for waits in failures {
            self.also_wait(world, ledger, class, waits);
        }
        self.leave_line(world, ledger, class);
        self.note_tried(class, side);
        Change::DemandChanged(class).into()
    }

    /// Adds to what a sleeping class waits for.
    pub(crate) fn also_wait(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        class: ClassId,
        waits: Waits,
    ) {
        self.put_to_sleep(world, ledger, Sleeper::Class(class), waits);
    }

    /// For a class that has failed at home. It sleeps for room there while it awaits its turn to borrow.
    pub(crate) fn line_up_to_borrow(&mut self, world: &World, ledger: &Ledger, class: ClassId) {
        if self.classes[class].shapes().any(|shape| shape.needs.may_borrow) {
            self.line_up(world, ledger, class, Side::Away);
        }
    }

    /// Whether the class tries a loan before it evicts at home.
    pub(crate) fn reclaims_last(&self, world: &World, class: ClassId) -> bool {
        self.classes[class].shapes().all(|shape| {
            let reclaim = world.partition(shape.needs.home).config.reclaim;
            shape.needs.may_borrow && reclaim.unwrap_or(world.settings().reclaim) == Reclaim::Last
        })
    }

    pub(crate) fn has_had_turn_to_borrow(&self, class: ClassId) -> bool {
        self.classes[class].borrowed_in == self.round
    }

    /// The class will be woken to evict once the borrowers have had their turns.
    pub(crate) fn defer(&mut self, class: ClassId) {
        self.deferred.insert(class);
    }

    pub(crate) fn is_deferred(&self, class: ClassId) -> bool {
        self.deferred.contains(&class)
    }

    pub(crate) fn has_deferred(&self) -> bool {
        !self.deferred.is_empty()
    }

    /// Returns whether anyone is awake.
    pub(crate) fn wake_deferred(&mut self) -> bool {
        while let Some(class) = self.deferred.pop_first() {
            self.classes[class].borrowed_in = self.round;
            self.sleepers.wake(Sleeper::Class(class));
        }
        self.sleepers.has_woken()
    }

    /// For a hold that has failed to start, and whose plan stands.
    pub(crate) fn sleep_hold(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        hold: HoldId,
        waits: Waits,
    ) {
        self.tended.insert(hold);
        self.sleepers.forget(Sleeper::Hold(hold));
        self.hold_also_waits(world, ledger, hold, waits);
    }

    pub(crate) fn hold_also_waits(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        hold: HoldId,
        waits: Waits,
    ) {
        self.put_to_sleep(world, ledger, Sleeper::Hold(hold), waits);
    }

    fn put_to_sleep(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        sleeper: Sleeper,
        mut waits: Waits,
    ) {
        for census in std::mem::take(&mut waits.shortages) {
            self.sleepers.await_totals(sleeper, census);
        }
        self.sleepers.sleep(sleeper, watches_for(world, ledger, waits));
    }

    /// Whether a hold has tried to start in this round.
    pub(crate) fn was_tended(&self, hold: HoldId) -> bool {
        self.tended.contains(&hold)
    }
}
