//! One class's turn: free room at home, then eviction at home and a loan, in the order that `reclaim` says.

mod checks;
mod drain;
mod gang;
mod reserve;
mod search;

use std::sync::Arc;

use smallvec::SmallVec;

pub(crate) use self::checks::{Deficit, Shortage};
pub(crate) use self::gang::Seats;
pub(crate) use self::reserve::{Earmark, Reservation, Spot};
use crate::cluster::NodeSet;
use crate::evict::Victim;
use crate::ids::{ClassId, CohortId, JobId, PartitionId, TaskId};
use crate::pending::{Reach, Side, Sleeper, Topic, Watch};
use crate::resources::Amounts;
use crate::work::{Seat, Shape};
use crate::{Reclaim, Scheduler, Time};

#[derive(Clone)]
pub(crate) struct Member {
    pub(crate) task: TaskId,
    pub(crate) shape: Arc<Shape>,
}

/// What is placed whole or not at all: one task, or a gang.
pub(crate) struct Unit {
    pub(crate) members: SmallVec<[Member; 1]>,
    pub(crate) since: Time,
}

impl Unit {
    /// One shape for each home, with all that the unit requests there.
    pub(crate) fn by_home(&self) -> SmallVec<[(&Arc<Shape>, Amounts); 1]> {
        let mut homes: SmallVec<[(&Arc<Shape>, Amounts); 1]> = SmallVec::new();
        for Member { shape, .. } in &self.members {
            match homes.iter_mut().find(|(other, _)| other.needs.home == shape.needs.home) {
                Some((_, total)) => total.add_times(&shape.needs.request, 1),
                None => homes.push((shape, shape.needs.request.clone())),
            }
        }
        homes
    }
}

/// The state of an attempt to place a unit. Each check that fails records here what to wait for.
pub(crate) struct Bid {
    pub(crate) since: Time,
    job: JobId,
    /// That of its own reservation. Only reservations with a lower ticket bind it.
    ticket: u64,
    pub(crate) watches: Vec<Watch>,
    /// Where no node was found.
    pub(crate) sought: Vec<(Arc<Shape>, PartitionId, Reach)>,
    /// What is booked as leaving on its behalf, in an order in which it may be evicted.
    pub(crate) victims: Vec<Victim>,
    /// How many members of a gang the present pass has seated.
    seated: usize,
    /// If set, the only nodes open to the next member.
    confined_to: Option<NodeSet>,
}

impl Bid {
    pub(crate) fn new(unit: &Unit) -> Self {
        let (watches, sought, victims, confined_to) = Default::default();
        Self {
            since: unit.since,
            job: unit.members[0].task.job,
            ticket: u64::MAX,
            watches,
            sought,
            victims,
            seated: 0,
            confined_to,
        }
    }

    pub(crate) fn watch(&mut self, watch: impl Into<Watch>) {
        let watch = watch.into();
        if self.watches.last() != Some(&watch) {
            self.watches.push(watch);
        }
    }

    pub(crate) fn found_no_node(
        &mut self,
        shape: &Arc<Shape>,
        partition: PartitionId,
        reach: Reach,
    ) {
        match self
            .sought
            .iter_mut()
            .find(|(other, place, _)| other.id == shape.id && *place == partition)
        {
            Some((.., known)) => *known = reach.max(*known),
            None => self.sought.push((shape.clone(), partition, reach)),
        }
    }
}

impl Scheduler {
    pub(crate) fn bid_for(&self, class: ClassId, unit: &Unit) -> Bid {
        let ticket =
            self.pending.classes[class].reservation.as_ref().map_or(u64::MAX, |it| it.ticket);
        Bid { ticket, ..Bid::new(unit) }
    }

    pub(crate) fn try_at_home(&mut self, class: ClassId) {
        let borrows_first = self.borrows_before_it_evicts(class);
        // It borrows in its turn among the borrowers, after all partitions' own work.
        let defers = borrows_first && self.pending.classes[class].evicts_in != self.round;
        let has_failed = self.take_turn(class, Side::Home, |scheduler, cohort, unit, bid| {
            let free = scheduler.seat_unit(unit, bid, Self::find_at_home);
            let is_free = free.is_some();
            if !is_free
                && borrows_first
                && (defers || scheduler.borrow(cohort, unit, bid).is_some())
            {
                return (!defers).then_some(());
            }
            let seats = free.or_else(|| scheduler.plan_evictions(unit, bid))?;
            scheduler.pending.classes[class].served_at = scheduler.now;
            scheduler.take_unit(cohort);
            if is_free {
                scheduler.start_unit(seats, unit.since, None);
            } else {
                scheduler.make_hold(seats, unit.since, std::mem::take(&mut bid.victims));
            }
            Some(())
        });
        if !has_failed {
            return;
        }
        if defers {
            self.pending.deferred.insert(class);
        } else {
            self.reserve_if_overdue(class);
        }
        if self.pending.classes[class].members.iter().any(|(shape, _)| shape.needs.may_borrow) {
            self.line_up_to_borrow(class);
        }
    }

    fn borrows_before_it_evicts(&self, class: ClassId) -> bool {
        self.pending.classes[class].members.iter().all(|(shape, _)| {
            let own = self.partitions[shape.needs.home].config.reclaim;
            shape.needs.may_borrow && own.unwrap_or(self.settings.reclaim) == Reclaim::Last
        })
    }

    /// Wakes the classes that have put off evicting and found no loan. Returns false if there are none.
    pub(crate) fn wake_to_evict(&mut self) -> bool {
        while let Some(class) = self.pending.deferred.pop_first() {
            self.pending.classes[class].evicts_in = self.round;
            self.sleepers.wake_one(Sleeper::Class(class));
        }
        self.sleepers.has_woken()
    }

    pub(crate) fn try_to_borrow(&mut self, class: ClassId) {
        self.take_turn(class, Side::Away, Self::borrow);
    }

    fn borrow(&mut self, cohort: CohortId, unit: &Unit, bid: &mut Bid) -> Option<()> {
        let find = if unit.members.len() == 1 { Self::find_loan } else { Self::find_anywhere };
        let seats = self.seat_unit(unit, bid, find)?;
        self.take_unit(cohort);
        self.start_unit(seats, unit.since, None);
        Some(())
    }

    /// Offers the class's contenders to `attempt`. Returns true if it was tried and none succeeded;
    /// the class is then asleep.
    fn take_turn(
        &mut self,
        class: ClassId,
        side: Side,
        mut attempt: impl FnMut(&mut Self, CohortId, &Unit, &mut Bid) -> Option<()>,
    ) -> bool {
        if self.waits_for_job_slot(class) {
            return false;
        }
        let mut watches = Vec::new();
        for cohort in self.pending.classes[class].contenders() {
            let unit = self.next_unit(cohort);
            let mut bid = self.bid_for(class, &unit);
            if attempt(self, cohort, &unit, &mut bid).is_some() {
                return false;
            }
            watches.extend(self.watches_for(bid));
        }
        if self.admissions.has_policy() {
            let members = self.pending.classes[class].members.iter();
            watches.extend(members.map(|(shape, _)| Watch::from(Topic::Admitted(shape.workload))));
        }
        self.fall_asleep(class, watches);
        self.note_tried(class, side);
        true
    }

    pub(crate) fn start_unit(&mut self, seats: Seats, since: Time, won_at: Option<u64>) {
        seats.into_iter().for_each(|seat| self.start_run(seat, since, won_at));
    }

    /// A gang may have some tasks at home and some on loans.
    pub(crate) fn find_anywhere(&mut self, member: &Member, bid: &mut Bid) -> Option<Seat> {
        self.find_at_home(member, bid).or_else(|| self.find_loan(member, bid))
    }

    fn waits_for_job_slot(&mut self, id: ClassId) -> bool {
        let class = &self.pending.classes[id];
        let full = class.needs_job_slot().then(|| self.queues.full(class.shape().needs.queue));
        let Some(queue) = full.flatten() else { return false };
        self.unreserve(id);
        self.sleepers.forget(Sleeper::Class(id));
        self.note_tried(id, Side::Home);
        self.fall_asleep(id, vec![Topic::JobSlot(queue).into()]);
        true
    }

    fn fall_asleep(&mut self, class: ClassId, watches: Vec<Watch>) {
        self.leave_line(class);
        self.sleepers.sleep(Sleeper::Class(class), watches);
        self.demand.note_change(class);
    }
}
