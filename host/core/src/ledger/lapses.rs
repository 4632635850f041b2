//! Law 7: a reservation that comes no nearer gives its room back, and takes it again once the runs that
//! have held it up are gone.
//!
//! Those runs are *lasting*: for all that is known they never end. So neither that reservation nor a
//! younger one takes room that they are in the way of. An older one still may, and so the oldest is
//! kept out only by what it has seen for itself.

use std::time::Duration;

use smallvec::SmallVec;

use super::Tenant;
use super::reservations::{Limit, ReservedRoom};
use super::{Devices, Ledger, Run, When};
use crate::amounts::{Amounts, DEVICE, GPU};
use crate::api::Time;
use crate::change::Changes;
use crate::ids::{AccountId, ClassId, NodeId, PartitionId, RunId, Seniority};
use crate::world::World;

/// The time for which a reservation has had room without a break.
#[derive(Clone, Copy)]
pub(super) struct Stint {
    began: Time,
    /// When a run that was in its way last ended.
    came_nearer: Time,
    /// The longest time between two such ends.
    longest_pause: Duration,
}

/// What a reservation expects to be free in the end, if nothing new starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Drain {
    own: Seniority,
    /// The reservations that are older than this keep their room.
    behind: Seniority,
    /// The runs that have started by then are lasting.
    lasting_since: Option<Time>,
}

impl Drain {
    /// Every run ends, and no reservation is in the way.
    pub(crate) const COMPLETE: Self =
        Self { own: Seniority::FIRST, behind: Seniority::FIRST, lasting_since: None };

    pub(crate) fn ignoring_reservations(self) -> Self {
        Self { behind: Seniority::FIRST, ..self }
    }

    /// For a look that takes only nodes whose runs in the way have all started after `time`.
    pub(crate) fn renewed_after(self, time: Time) -> Self {
        Self { lasting_since: self.lasting_since.max(Some(time)), ..self }
    }

    pub(crate) fn is_lasting(self, run: &Run) -> bool {
        run.outlasted <= self.own || self.lasting_since.is_some_and(|time| run.started <= time)
    }

    /// Whether a run will still be in the way. A borrower has no say over the owner's work, and an
    /// owner can reclaim any loan.
    pub(super) fn leaves(self, run: &Run, is_for_owner: bool) -> bool {
        if run.allocation.is_loan() {
            !is_for_owner && self.is_lasting(run)
        } else {
            !is_for_owner || self.is_lasting(run)
        }
    }

    pub(crate) fn is_behind(self, seniority: Seniority) -> bool {
        seniority < self.behind
    }
}

impl Ledger {
    pub(crate) fn drain_for(&self, class: ClassId) -> Drain {
        let reservation = self.reserver(class);
        let own = reservation.seniority;
        // What has started at the very moment of the lapse is what the lapse has let in.
        let just_before = |time: Time| Time::from_millis(time.as_millis() - 1);
        Drain { own, behind: own, lasting_since: reservation.lapsed_at.map(just_before) }
    }

    /// What a reservation could come by on a node: nothing if it has room there already.
    pub(crate) fn room_if_drained(
        &self,
        id: NodeId,
        drain: Drain,
        loan_rank: Option<i32>,
    ) -> Amounts {
        let node = self.node(id);
        let is_owner = loan_rank.is_none();
        let mut room = node.room.capacity().clone();
        for reserved in &node.reserved {
            let seniority = self.seniority(reserved.class);
            if seniority == drain.own {
                return Amounts::default();
            }
            let is_of_owner = reserved.loan_rank.is_none();
            let comes_first =
                if is_of_owner == is_owner { drain.is_behind(seniority) } else { is_of_owner };
            if comes_first {
                room.subtract_all(&reserved.amounts);
                room.add(GPU, -DEVICE * reserved.devices.len() as i64);
            }
        }
        for occupant in &node.occupants {
            room.subtract_all(&self.occupants.all[occupant].request);
        }
        if is_owner && drain.lasting_since.or(self.reservations.last_lapse).is_none() {
            return room;
        }
        let mut devices = Devices::new();
        for run in node.runs.iter().map(|run| self.run(*run)) {
            if drain.leaves(run, is_owner) {
                room.subtract_all(run.allocation.request());
                // A fraction keeps its whole device from being reserved.
                room.add(GPU, run.allocation.request().get(GPU));
                devices.extend_from_slice(&run.allocation.devices);
            }
        }
        devices.sort_unstable();
        devices.dedup();
        room.add(GPU, -DEVICE * devices.len() as i64);
        room
    }

    /// Whether a reservation could come by `request` under the limits of an account and those above.
    pub(crate) fn limits_would_drain(
        &self,
        account: AccountId,
        request: &Amounts,
        drain: Drain,
    ) -> bool {
        self.accounts().chain(account).all(|id| {
            let account = &self.accounts()[id];
            if account.limit.is_empty() {
                return true;
            }
            let mut needed = request.clone();
            for share in
                account.reserved.iter().filter(|it| drain.is_behind(self.seniority(it.class)))
            {
                needed.add_all(&share.amounts);
            }
            let live = account.lasting.iter().filter(|run| self.is_live(**run));
            for run in live.map(|run| self.run(*run)).filter(|run| drain.is_lasting(run)) {
                needed.add_all(run.allocation.request());
            }
            account.limit.iter().all(|(id, limit)| request.get(id) == 0 || needed.get(id) <= limit)
        })
    }

    /// Starts the clock of a reservation that has come by room, or stops that of one which has none.
    pub(crate) fn follow_stint(&mut self, world: &World, class: ClassId) {
        let now = world.now();
        let reservation = self.reservations.of(class);
        if reservation.nodes.is_empty() && reservation.limits.is_empty() {
            reservation.stint = None;
        } else if reservation.stint.is_none() {
            reservation.stint =
                Some(Stint { began: now, came_nearer: now, longest_pause: Duration::ZERO });
        }
    }

    /// When a reservation gives its room back, unless it comes nearer first.
    pub(crate) fn lapses_at(&self, world: &World, class: ClassId) -> Option<Time> {
        let reservation = self.reserver(class);
        let Stint { began, came_nearer, longest_pause } = reservation.stint?;
        // From its second lapse on it is held up by work that it has let in itself. Only more patience
        // keeps tasks that last longer than `reserve-for` from overtaking it for ever.
        let doublings = reservation.lapses.saturating_sub(1);
        let patience = world.settings().reserve_for.saturating_mul(2_u32.saturating_pow(doublings));
        // Where the runs have ended in quick succession, one that is left over soon stands out.
        Some((began + patience).max(came_nearer + patience.min(longest_pause.saturating_mul(2))))
    }

    pub(crate) fn lapse(&mut self, world: &World, class: ClassId) -> Changes {
        let mut lasting = Vec::<RunId>::new();
        for (node, room) in self.rooms_of(class) {
            let runs = self.node(node).runs.iter();
            lasting.extend(runs.filter(|run| self.is_in_the_way(self.run(**run), room)));
        }
        let short = self.shares_of(class).filter(|(_, share)| share.is_short);
        for limit in Vec::from_iter(short.map(|(limit, _)| limit)) {
            let users = Vec::from_iter(
                self.runs().filter(|run| self.is_under(run, limit)).map(|run| run.id),
            );
            lasting.extend(&users);
            if let Limit::Account(account) = limit {
                self.books.accounts.all[account].lasting = users;
            }
        }
        let reservation = self.reservations.of(class);
        reservation.stint = None;
        reservation.lapses += 1;
        reservation.lapsed_at = Some(world.now());
        if reservation.borrows() {
            reservation.lapsed_on_loans_at = reservation.lapsed_at;
        }
        let seniority = reservation.seniority;
        self.reservations.last_lapse = Some(world.now());
        for run in lasting {
            let run = &mut self.runs[run];
            run.outlasted = run.outlasted.min(seniority);
        }
        self.unreserve_all(class)
    }

    pub(super) fn is_under(&self, run: &Run, limit: Limit) -> bool {
        let allocation = &run.allocation;
        match limit {
            Limit::Account(account) => self.accounts().is_under(allocation.account, account),
            Limit::Grants(lender) => allocation.is_loan() && allocation.partition == lender,
        }
    }

    /// Whether a run has something of which its node lacks the reserved amount, or is a stranger to
    /// the reserver.
    fn is_in_the_way(&self, run: &Run, reserved: &ReservedRoom) -> bool {
        let is_owner = reserved.loan_rank.is_none();
        let free = self.free_to(run.allocation.node, reserved.loan_rank);
        let is_short = |(resource, units)| {
            free.get(resource) < units && run.allocation.request().get(resource) > 0
        };
        let reserver = Tenant::new(&self.reserver(reserved.class).shape, reserved.is_whole);
        let is_stranger = reserver.is_stranger_to(Tenant::of(&run.allocation));
        !(is_owner && run.allocation.is_loan())
            && (is_stranger || reserved.with_gpus().iter().any(is_short))
    }

    /// What a reserver could have of a node now, with GPUs in whole devices.
    pub(super) fn free_to(&self, id: NodeId, loan_rank: Option<i32>) -> Amounts {
        let node = self.node(id);
        let mut free = node.room.all_free(When::Now);
        free.update(|resource, units| {
            let lent = if loan_rank.is_none() { node.lent.get(resource).at(When::Now) } else { 0 };
            match resource {
                GPU if lent == 0 => node.room.largest_fit(GPU, When::Now) / DEVICE * DEVICE,
                _ => units + lent,
            }
        });
        free
    }

    /// For a run that is about to end. Returns the reservations that it was in the way of.
    pub(super) fn come_nearer(&mut self, world: &World, id: RunId) -> SmallVec<[ClassId; 2]> {
        let run = self.run(id);
        // Each class, with the time since which it has waited for that room.
        let mut helped = SmallVec::<[(ClassId, Option<Time>); 2]>::new();
        for room in &self.node(run.allocation.node).reserved {
            if self.is_in_the_way(run, room) {
                helped.push((room.class, Some(room.since)));
            }
        }
        let accounts = self.accounts().chain(run.allocation.account).map(Limit::Account);
        let grants = run.allocation.loan.map(|_| Limit::Grants(run.allocation.partition));
        for share in accounts.chain(grants).flat_map(|limit| self.shares_under(limit)) {
            if share.is_short {
                helped.push((share.class, None));
            }
        }

        let now = world.now();
        let started = run.started;
        for &(class, since) in &helped {
            // What has passed the reservation, as backfill does, brings it no nearer by ending.
            if let Some(stint) = &mut self.reservations.of(class).stint
                && started <= since.unwrap_or(stint.began)
            {
                stint.longest_pause = stint.longest_pause.max(now - stint.came_nearer);
                stint.came_nearer = now;
            }
        }
        helped.into_iter().map(|(class, _)| class).collect()
    }

    /// Only such a partition offers to borrowers the room that its own work gives up.
    pub(crate) fn has_lent(&self, partition: PartitionId) -> bool {
        !self.partition(partition).loans.is_empty()
            || self.reservations.past_lenders.contains(&partition)
    }

    /// Whether the end of a run may let some reservation take room that it could not before.
    pub(super) fn may_have_blocked(&self, run: &Run) -> bool {
        let may_keep_out_borrowers =
            !run.allocation.is_loan() && self.has_lent(run.allocation.partition);
        may_keep_out_borrowers
            || self.reservations.last_lapse.is_some_and(|time| run.started <= time)
    }
}
