//! One class's turn: free room at home, then eviction at home and a loan in the order that `reclaim`
//! says, then displacing other borrowers, and if all fails for long, a reservation.

use smallvec::SmallVec;

use super::slices::{Passing, Submitter};
use super::{Scheduler, reservations};
use crate::backlog::Side;
use crate::effort::MILLISECOND;
use crate::ids::{ArrivalId, ClassId};
use crate::ledger::{Allocation, Launch, Ledger};
use crate::lending::GrantId;
use crate::plan::{self, Evictor, FreeRoom, Overrider, Proposal, Wait, Waits};
use crate::trust::TrustKeeper;
use crate::work::Unit;

/// A gang's search for free room that has cost more is not repeated in full where nothing can be evicted.
const LONG_SEARCH: usize = 2 * MILLISECOND;

impl Scheduler {
    /// `next` is the class whose turn it is at home.
    pub(super) fn let_small_job_pass(&mut self, next: Option<ClassId>) {
        if let Some(class) = next
            && !self.slices.is_half_over(&self.world, self.outbox.len())
        {
            let job = self.ledger.job(self.backlog.first_job(class));
            let since = self.backlog.arrival(self.backlog.oldest(class)).since();
            match self.slices.passing(job, since) {
                Passing::Pass => return self.give_turn(class, Side::Home),
                Passing::StandAside => {
                    let now = self.world.now();
                    return self.backlog.sleep_until(&self.world, &self.ledger, class, now);
                }
                Passing::Stop => {}
            }
        }
        self.slices.stop_passing();
        self.backlog.wake_by_clock(self.world.now());
    }

    pub(super) fn give_turn(&mut self, class: ClassId, side: Side) {
        if side == Side::Home && self.backlog.sleep_if_resting(&self.world, &self.ledger, class) {
            return;
        }
        let job = self.backlog.first_job(class);
        if let Some(pause) = self.slices.pause_of(|| Submitter::of(&self.ledger, job, side)) {
            self.backlog.sleep_until(&self.world, &self.ledger, class, self.world.now() + pause);
            return;
        }
        let start = self.world.effort().read();
        let has_failed = match side {
            Side::Home => self.try_at_home(class),
            Side::Away => self.try_to_borrow(class),
        };
        let effort = self.world.effort().since(start);
        if has_failed {
            self.backlog.rest_after_effort(class, effort, self.world.now());
        }
        self.slices.charge_turn(|| Submitter::of(&self.ledger, job, side), effort, !has_failed);
    }

    /// Returns whether it has been tried and has failed, as does [`Self::try_to_borrow`].
    fn try_at_home(&mut self, class: ClassId) -> bool {
        // Under `reclaim: last` a class may evict only once it has had its turn among the borrowers,
        // which comes after all partitions' own work.
        let reclaims_last = self.backlog.reclaims_last(&self.world, class);
        let is_deferred = reclaims_last && !self.backlog.has_had_turn_to_borrow(class);
        let has_failed = self.take_turn(class, Side::Home, |scheduler, arrival, unit| {
            let start = scheduler.world.effort().read();
            let Err(mut waits) = scheduler.start_at_home(arrival, unit) else { return Ok(()) };
            let was_long = scheduler.world.effort().since(start) > LONG_SEARCH;
            if is_deferred {
                return Err(waits);
            }
            if reclaims_last {
                let Err(for_a_loan) = scheduler.start_on_loan(arrival, unit) else { return Ok(()) };
                waits.merge(for_a_loan);
            }
            let Err(for_victims) = scheduler.evict_for(arrival, unit, was_long) else {
                return Ok(());
            };
            waits.merge(for_victims);
            Err(waits)
        });
        if !has_failed {
            return false;
        }
        if is_deferred {
            self.backlog.defer(class);
        } else {
            self.reserve_if_overdue(class);
        }
        self.backlog.line_up_to_borrow(&self.world, &self.ledger, class);
        true
    }

    fn try_to_borrow(&mut self, class: ClassId) -> bool {
        self.lending.measure_lenders(&self.world, &self.ledger);
        self.take_turn(class, Side::Away, |scheduler, arrival, unit| {
            let free_room = FreeRoom { packing: &scheduler.packing, lending: &scheduler.lending };
            let found = free_room.on_loan(&mut scheduler.ledger.begin(&scheduler.world), unit);
            let mut waits = match found {
                Ok(proposal) => {
                    scheduler.start_unless_outranked(arrival, unit, proposal);
                    return Ok(());
                }
                Err(waits) => waits,
            };
            // A class that may yet evict at home leaves other lenders' guests alone until it has tried.
            let may_evict =
                scheduler.may_displace(class) || (unit.is_gang() && scheduler.has_lenders(class));
            if may_evict && !scheduler.backlog.is_deferred(class) {
                let Err(for_victims) = scheduler.displace_for(arrival, unit) else { return Ok(()) };
                waits.merge(for_victims);
            }
            Err(waits)
        })
    }

    fn may_displace(&self, class: ClassId) -> bool {
        self.backlog
            .shapes_of(class)
            .any(|shape| plan::may_displace(&self.world, &self.lending, shape))
    }

    fn has_lenders(&self, class: ClassId) -> bool {
        let mut borrowers = self.backlog.shapes_of(class).filter(|shape| shape.needs.may_borrow);
        borrowers.any(|shape| !self.lending.grants_to(shape.needs.home).is_empty())
    }

    fn start_unless_outranked(&mut self, arrival: ArrivalId, unit: &Unit, proposal: Proposal) {
        for loan in &proposal.allocations {
            if let Some(grant) = GrantId::of(loan)
                && self.backlog.is_outranked(&self.lending, grant, loan.shape.needs.home)
            {
                let class = self.backlog.arrival(arrival).class;
                let rank = self.lending.precedence(grant).rank;
                self.backlog.yield_to_higher_ranks(&self.world, &self.ledger, class, rank);
                return;
            }
        }
        self.start_unit(arrival, unit, proposal);
    }

    /// Offers the class's foremost arrivals to `attempt`. Returns true if they were tried and all have failed;
    /// the class is then asleep.
    fn take_turn(
        &mut self,
        class: ClassId,
        side: Side,
        attempt: impl Fn(&mut Self, ArrivalId, &Unit) -> Result<(), Waits>,
    ) -> bool {
        if let Some(cap) = self.backlog.cap_on(&self.world, &self.ledger, class) {
            let changes =
                self.backlog.sleep_for_job_slot(&self.world, &mut self.ledger, class, cap.queue());
            self.publish(changes);
            return false;
        }
        let mut failures = SmallVec::<[Waits; 2]>::new();
        for arrival in self.backlog.arrivals_to_try(class) {
            let unit = self.backlog.next_unit(&self.ledger, arrival);
            let Err(mut waits) = attempt(self, arrival, &unit) else { return false };
            if self.trust.has_policy() {
                for group in unit.groups() {
                    waits.add(Wait::Admission(group[0].shape.workload));
                }
            }
            self.note_steps(class, &unit, &waits);
            failures.push(waits);
        }
        if side == Side::Away && self.may_displace(class) {
            self.backlog.await_displacement(&self.world, &self.ledger, class, &failures);
        }
        let changes = self.backlog.sleep(&self.world, &mut self.ledger, class, side, failures);
        self.publish(changes);
        true
    }

    fn start_at_home(&mut self, arrival: ArrivalId, unit: &Unit) -> Result<(), Waits> {
        let free_room = FreeRoom { packing: &self.packing, lending: &self.lending };
        let proposal = free_room.at_home(&mut self.ledger.begin(&self.world), unit)?;
        self.backlog.note_served(self.backlog.arrival(arrival).class, self.world.now());
        self.start_unit(arrival, unit, proposal);
        Ok(())
    }

    fn start_on_loan(&mut self, arrival: ArrivalId, unit: &Unit) -> Result<(), Waits> {
        self.lending.measure_lenders(&self.world, &self.ledger);
        let free_room = FreeRoom { packing: &self.packing, lending: &self.lending };
        let proposal = free_room.on_loan(&mut self.ledger.begin(&self.world), unit)?;
        self.start_unit(arrival, unit, proposal);
        Ok(())
    }

    fn evict_for(
        &mut self,
        arrival: ArrivalId,
        unit: &Unit,
        follows_a_long_search: bool,
    ) -> Result<(), Waits> {
        self.pacing.check(unit, self.now())?;
        let free_room = FreeRoom { packing: &self.packing, lending: &self.lending };
        let lesser =
            |ledger: &Ledger, most| plan::lesser_at_home(ledger, unit).take(most).collect();
        let has_lesser = plan::lesser_at_home(&self.ledger, unit).next().is_some();
        let overrider = Overrider { free_room, evictions: &self.evictions, unit };
        let takeover = overrider.plan(&mut self.ledger.begin(&self.world), lesser, |txn| {
            // Room that is free may be all that a lesser hold keeps from the unit.
            if has_lesser && let Ok(proposal) = free_room.at_home(txn, unit) {
                return Ok(proposal);
            }
            Evictor { follows_a_long_search, ..Evictor::new(free_room) }.at_home(txn, unit)
        })?;
        self.backlog.note_served(self.backlog.arrival(arrival).class, self.world.now());
        self.take_unit(arrival);
        self.take_over(unit, takeover);
        Ok(())
    }

    fn displace_for(&mut self, arrival: ArrivalId, unit: &Unit) -> Result<(), Waits> {
        self.pacing.check(unit, self.now())?;
        let free_room = FreeRoom { packing: &self.packing, lending: &self.lending };
        let lesser =
            |ledger: &Ledger, most| plan::lesser_on_loan(ledger, unit).take(most).collect();
        let overrider = Overrider { free_room, evictions: &self.evictions, unit };
        let takeover = overrider.plan(&mut self.ledger.begin(&self.world), lesser, |txn| {
            Evictor::new(free_room).on_loan(txn, unit)
        })?;
        self.take_unit(arrival);
        self.take_over(unit, takeover);
        Ok(())
    }

    fn take_unit(&mut self, arrival: ArrivalId) {
        self.publish_from(|Self { backlog, world, ledger, .. }, changes| {
            backlog.take_unit(world, ledger, arrival, changes);
        });
    }

    fn start_unit(&mut self, arrival: ArrivalId, unit: &Unit, proposal: Proposal) {
        self.take_unit(arrival);
        let is_core = self.ledger.job(unit.job()).lacks_core();
        self.publish_from(|Self { world, ledger, trust, .. }, changes| {
            for allocation in proposal.into_places(unit) {
                let launch = launch_of(trust, unit, &allocation);
                ledger.start_run(world, allocation, launch, changes);
            }
        });
        if is_core {
            self.follow_core(unit);
        }
    }

    /// For a class that has just failed at home and fallen asleep.
    fn reserve_if_overdue(&mut self, class: ClassId) {
        let Some(patience) = self.world.settings().reserve_after else { return };
        let oldest = self.backlog.oldest(class);
        let overdue_at = self.backlog.arrival(oldest).since() + patience;
        if self.now() < overdue_at {
            self.backlog.also_wait(
                &self.world,
                &mut self.ledger,
                class,
                Wait::Until(overdue_at).into(),
            );
            return;
        }
        let mut unit = self.backlog.next_unit(&self.ledger, oldest);
        if self.ledger.reservation(class).is_none() {
            unit.seniority = self.ledger.new_seniority();
            let starves_at = overdue_at.max(self.backlog.served_at(class) + patience);
            self.backlog.open_reservation(&self.world, &mut self.ledger, class, &unit, starves_at);
        }
        let now = self.now();
        let overdue = self.backlog.ages(class).take_while(|since| *since + patience <= now);
        let jobs = overdue.take(plan::MAX_NODES_FOR_A_CLASS).count();
        let (waits, changes) =
            reservations::renew(&self.world, &mut self.ledger, &self.lending, class, &unit, jobs);
        self.publish(changes);
        self.note_steps(class, &unit, &waits);
        self.backlog.also_wait(&self.world, &mut self.ledger, class, waits);
    }

    /// For a search that has failed.
    fn note_steps(&mut self, class: ClassId, unit: &Unit, waits: &Waits) {
        if unit.is_gang() {
            self.backlog.rest_after_steps(class, waits.steps, self.world.now());
        }
    }
}

/// For a task that has evicted nobody.
pub(super) fn launch_of(trust: &TrustKeeper, unit: &Unit, allocation: &Allocation) -> Launch {
    let trust = allocation.shape.reads_trust().then(|| trust.shown(allocation.node).clone());
    Launch { pending_since: unit.since, trust, victory: None }
}
