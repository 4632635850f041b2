//! What the start and the end of a reservation mean for those who wait.

use super::Backlog;
use super::sleepers::{Sleeper, Topic};
use crate::api::Time;
use crate::change::Changes;
use crate::ids::{AccountId, ArrivalId, ClassId, JobId, NodeId, PartitionId, Seniority};
use crate::ledger::{Drain, Ledger};
use crate::plan::MAX_OFFERS;
use crate::work::{Shape, Unit};
use crate::world::World;

/// Where room can be reserved.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Site {
    Node(NodeId),
    Account(AccountId),
}

impl Site {
    fn partition(self, world: &World, ledger: &Ledger) -> Option<PartitionId> {
        match self {
            Self::Node(node) => Some(world.node(node).partition),
            Self::Account(account) => ledger.accounts()[account].partition(),
        }
    }

    fn could_be_reserved(
        self,
        world: &World,
        ledger: &Ledger,
        shape: &Shape,
        drain: Drain,
    ) -> bool {
        let is_home = self.partition(world, ledger) == Some(shape.needs.home);
        match self {
            Self::Node(node) => {
                let loan_rank = (!is_home).then_some(0);
                ledger.room_if_drained(node, drain, loan_rank).covers(shape.request())
                    && shape.selects(world, node)
            }
            Self::Account(account) => {
                (!is_home || ledger.accounts().is_under(shape.home_account, account))
                    && ledger.limits_would_drain(account, shape.request(), drain)
            }
        }
    }
}

impl Backlog {
    /// For a class that sleeps. `unit` has the reservation's seniority.
    pub(crate) fn open_reservation(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        class: ClassId,
        unit: &Unit,
        starves_at: Time,
    ) {
        ledger.open_reservation(world, class, unit, starves_at);
        self.sleepers.set_seniority(Sleeper::Class(class), unit.seniority);
    }

    /// Ends a class's reservation, if it has one. The class is woken, to reserve anew if need be.
    pub(crate) fn end_reservation(&mut self, ledger: &mut Ledger, class: ClassId) -> Changes {
        if ledger.reservation(class).is_none() {
            return Changes::default();
        }
        self.sleepers.wake(Sleeper::Class(class));
        ledger.close_reservation(class)
    }

    pub(super) fn end_reservation_of_job(
        &mut self,
        ledger: &mut Ledger,
        class: ClassId,
        job: JobId,
    ) -> Changes {
        if ledger.reservation(class).is_some_and(|reservation| reservation.task.job == job) {
            return self.end_reservation(ledger, class);
        }
        Changes::default()
    }

    /// For a job whose tasks have been entered anew. If the task for which it has reserved in `class`
    /// has left the class, another overdue task of the job inherits: one in the same class the whole
    /// reservation, and any other its seniority.
    pub(super) fn carry_reservation(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        class: ClassId,
        job: JobId,
    ) -> Changes {
        let Some(reservation) =
            ledger.reservation(class).filter(|reservation| reservation.task.job == job)
        else {
            return Changes::default();
        };
        let is_overdue = |id: &ArrivalId| {
            let reserve_after = world.settings().reserve_after;
            reserve_after.is_some_and(|after| self.arrivals[*id].since() + after <= world.now())
        };
        let mut heir = None;
        for id in self.arrivals_of(job).iter().copied().filter(is_overdue) {
            let arrival = &self.arrivals[id];
            if arrival.class == class && arrival.tasks.contains(&reservation.task) {
                return Changes::default();
            }
            if arrival.class == class
                || (heir.is_none() && ledger.reservation(arrival.class).is_none())
            {
                heir = Some(id);
            }
        }

        if let Some(heir) = heir.map(|id| &self.arrivals[id])
            && heir.class == class
        {
            return ledger.pass_reservation(class, heir.tasks[0]);
        }

        let seniority = reservation.seniority;
        let starves_at = reservation.starves_at;
        let changes = self.end_reservation(ledger, class);
        if let Some(heir) = heir {
            let class = self.arrivals[heir].class;
            let unit = Unit { seniority, ..self.next_unit(ledger, heir) };
            ledger.open_reservation(world, class, &unit, starves_at);
            self.sleepers.wake(Sleeper::Class(class));
        }
        changes
    }

    /// Wakes the next class, by seniority, that could reserve what another has given up.
    pub(super) fn offer_unreserved_room(&mut self, world: &World, ledger: &Ledger) {
        while let Some((site, offered_up_to)) = self.news.unreserved.pop_first() {
            let Some(partition) = site.partition(world, ledger) else { continue };
            let could_reserve = |&(_, sleeper): &(i64, Sleeper)| {
                let Sleeper::Class(class) = sleeper else { return false };
                let drain = ledger.drain_for(class);
                self.classes[class]
                    .shapes()
                    .any(|it| site.could_be_reserved(world, ledger, it, drain))
            };
            // Those behind a single task that must queue for a node would have to as well.
            let has_turn = |&(_, sleeper): &(i64, Sleeper)| {
                let Sleeper::Class(class) = sleeper else { return false };
                matches!(site, Site::Account(_))
                    || self.classes[class].key.is_gang
                    || !ledger.is_at_full_depth(partition, ledger.drain_for(class))
            };
            let in_line = self.sleepers.above(Topic::TurnToReserve(partition), offered_up_to.0);
            let next = in_line.take(MAX_OFFERS).take_while(has_turn).find(could_reserve);
            if let Some((level, sleeper)) = next {
                self.news.unreserved.insert(site, Seniority(level));
                self.sleepers.wake(sleeper);
                return;
            }
        }
    }
}
