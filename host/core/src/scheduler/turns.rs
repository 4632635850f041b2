//! One class's turn: free room at home, then eviction at home and a loan in the order that `reclaim`
//! says, and if all fails for long, a reservation.

use smallvec::SmallVec;

use super::Scheduler;
use crate::backlog::Side;
use crate::change::Changes;
use crate::ids::{ArrivalId, ClassId};
use crate::ledger::{Launch, Txn};
use crate::plan::{self, FreeRoom, LimitsVerdict, Proposal, Wait, Waits};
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
        self.take_turn(class, Side::Away, Self::start_on_loan);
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
        let free_room = FreeRoom { packing: &self.packing, lending: &self.lending };
        let proposal = free_room.on_loan(&mut self.ledger.begin(&self.world), unit)?;
        self.start_unit(arrival, unit, proposal);
        Ok(())
    }

    fn evict_for(&mut self, arrival: ArrivalId, unit: &Unit) -> Result<(), Waits> {
        let free_room = FreeRoom { packing: &self.packing, lending: &self.lending };
        let proposal = plan::by_eviction(free_room, &mut self.ledger.begin(&self.world), unit)?;
        self.backlog.note_served(self.backlog.arrival(arrival).class, self.world.now());
        self.take_unit(arrival);
        self.hold_room(unit, proposal, None);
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
        let reservation = self.ledger.reserver(class);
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
        if limits.verdict != LimitsVerdict::InTheWay && reservation.nodes.is_empty() {
            waits.add(Wait::TurnToReserve(reservation.seniority));
        }
        waits
    }
}

/// Starts the tasks of a proposal, and commits. `won_at` is [`Run::won_at`](crate::ledger::Run::won_at).
pub(super) fn start(
    mut txn: Txn<'_>,
    trust: &TrustKeeper,
    unit: &Unit,
    proposal: Proposal,
    won_at: Option<u64>,
) -> Changes {
    debug_assert_eq!(proposal.allocations.len(), unit.members.len(), "a unit starts whole");
    debug_assert!(proposal.victims.is_empty(), "a start evicts nothing");
    for allocation in proposal.allocations {
        let trust = allocation.shape.reads_trust().then(|| trust.shown(allocation.node).clone());
        txn.start(allocation, Launch { pending_since: unit.since, trust, won_at });
    }
    txn.commit()
}
