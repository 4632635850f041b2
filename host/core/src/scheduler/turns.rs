//! One class's turn: free room at home, then eviction at home and a loan in the order that `reclaim`
//! says, then displacing other borrowers, and if all fails for long, a reservation.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Scheduler;
use crate::backlog::Side;
use crate::change::Changes;
use crate::ids::{ArrivalId, ClassId};
use crate::ledger::{Launch, Ledger, Txn, Victory};
use crate::lending::GrantId;
use crate::plan::{self, Evictor, FreeRoom, LimitsVerdict, Overrider, Proposal, Wait, Waits};
use crate::trust::TrustKeeper;
use crate::work::Unit;

impl Scheduler {
    pub(super) fn try_at_home(&mut self, class: ClassId) {
        // Under `reclaim: last` a class may evict only once it has had its turn among the borrowers,
        // which comes after all partitions' own work.
        let reclaims_last = self.backlog.reclaims_last(&self.world, class);
        let is_deferred = reclaims_last && !self.backlog.has_had_turn_to_borrow(class);
        let has_failed = self.take_turn(class, Side::Home, |scheduler, arrival, unit| {
            let Err(mut waits) = scheduler.start_at_home(arrival, unit) else { return Ok(()) };
            if is_deferred {
                return Err(waits);
            }
            if reclaims_last {
                let Err(for_a_loan) = scheduler.start_on_loan(arrival, unit) else { return Ok(()) };
                waits.merge(for_a_loan);
            }
            let Err(for_victims) = scheduler.evict_for(arrival, unit) else { return Ok(()) };
            waits.merge(for_victims);
            Err(waits)
        });
        if !has_failed {
            return;
        }
        if is_deferred {
            self.backlog.defer(class);
        } else {
            self.reserve_if_overdue(class);
        }
        self.backlog.line_up_to_borrow(&self.world, &self.ledger, class);
    }

    pub(super) fn try_to_borrow(&mut self, class: ClassId) {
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
            if scheduler.may_displace(class) && !scheduler.backlog.is_deferred(class) {
                let Err(for_victims) = scheduler.displace_for(arrival, unit) else { return Ok(()) };
                waits.merge(for_victims);
            }
            Err(waits)
        });
    }

    /// Whether a rank, a weight or a priority could ever let the class take a loan's place.
    fn may_displace(&self, class: ClassId) -> bool {
        self.backlog.shapes_of(class).any(|shape| {
            let powers = self.lending.powers_of(shape.needs.home);
            let has_grants = !self.lending.grants_to(shape.needs.home).is_empty();
            let preempts = shape.needs.preempts && self.world.settings().preemption;
            shape.needs.may_borrow
                && (powers.outranks || powers.claiming_weight.is_some() || (has_grants && preempts))
        })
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
        if let Some(queue) = self.backlog.full_queue(&self.world, &self.ledger, class) {
            let changes =
                self.backlog.sleep_for_job_slot(&self.world, &mut self.ledger, class, queue);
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

    fn evict_for(&mut self, arrival: ArrivalId, unit: &Unit) -> Result<(), Waits> {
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
            Evictor::new(free_room).at_home(txn, unit)
        })?;
        self.backlog.note_served(self.backlog.arrival(arrival).class, self.world.now());
        self.take_unit(arrival);
        self.take_over(unit, takeover);
        Ok(())
    }

    fn displace_for(&mut self, arrival: ArrivalId, unit: &Unit) -> Result<(), Waits> {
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
        let changes = self.backlog.take_unit(&self.world, &mut self.ledger, arrival);
        self.publish(changes);
    }

    fn start_unit(&mut self, arrival: ArrivalId, unit: &Unit, proposal: Proposal) {
        self.take_unit(arrival);
        let changes = start(self.ledger.begin(&self.world), &self.trust, unit, proposal, None);
        self.publish(changes);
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
        if self.ledger.reservation(class).is_some()
            && !plan::is_worth_keeping(&self.world, &self.ledger, class, &unit)
        {
            let changes = self.backlog.end_reservation(&mut self.ledger, class);
            self.publish(changes);
        }
        if self.ledger.reservation(class).is_none() {
            if !plan::could_ever_run(&mut self.ledger.begin(&self.world), class, &unit) {
                return;
            }
            unit.seniority = self.ledger.new_seniority();
            let starves_at = overdue_at.max(self.backlog.served_at(class) + patience);
            self.ledger.open_reservation(&self.world, class, &unit, starves_at);
        }
        let waits = self.reserve_room(class, &unit);
        self.backlog.also_wait(&self.world, &mut self.ledger, class, waits);
    }

    /// Reserves under the unit's limits and on nodes. Returns what could let it reserve more.
    fn reserve_room(&mut self, class: ClassId, unit: &Unit) -> Waits {
        let limits = plan::room_under_limits(&self.world, &self.ledger, unit);
        let mut changes = self.ledger.reserve_accounts(class, limits.wanted);
        changes.append(self.ledger.pause_if_lent(&self.world, class));
        let reservation = self.ledger.reserver(class);
        if let Some(pause) = &reservation.pause {
            let mut waits = limits.waits;
            waits.add(Wait::Until(pause.until));
            for &node in &pause.nodes {
                waits.add(Wait::RoomOn(node));
            }
            self.publish(changes);
            return waits;
        }
        if limits.verdict != LimitsVerdict::Clear {
            // Nodes would stand idle for a task that its own limit keeps out.
            changes.append(self.ledger.unreserve_nodes(class));
        } else if reservation.nodes.is_empty() || reservation.widens_at <= self.now() {
            let look = plan::nodes_to_reserve(&mut self.ledger.begin(&self.world), class, unit);
            self.ledger.note_look(&self.world, class, look.widens_at);
            for (node, wanted) in &look.nodes {
                changes.append(self.ledger.reserve_node(class, *node, wanted));
            }
        }
        self.publish(changes);

        let mut waits = limits.waits;
        let reservation = self.ledger.reserver(class);
        if reservation.widens_at > self.now() {
            waits.add(Wait::Until(reservation.widens_at));
        }
        if reservation.may_pause_at > self.now() && self.lending.lends(reservation.shape.needs.home)
        {
            waits.add(Wait::Until(reservation.may_pause_at));
        }
        if limits.verdict != LimitsVerdict::InTheWay && reservation.nodes.is_empty() {
            waits.add(Wait::TurnToReserve(reservation.seniority));
        }
        waits
    }
}

/// Starts the tasks of a proposal, and commits.
pub(super) fn start(
    mut txn: Txn<'_>,
    trust: &TrustKeeper,
    unit: &Unit,
    proposal: Proposal,
    victory: Option<Arc<Victory>>,
) -> Changes {
    debug_assert_eq!(proposal.allocations.len(), unit.members.len(), "a unit starts whole");
    debug_assert!(proposal.victims.is_empty(), "a start evicts nothing");
    for allocation in proposal.allocations {
        let trust = allocation.shape.reads_trust().then(|| trust.shown(allocation.node).clone());
        let launch = Launch { pending_since: unit.since, trust, victory: victory.clone() };
        txn.start(allocation, launch);
    }
    txn.commit()
}
