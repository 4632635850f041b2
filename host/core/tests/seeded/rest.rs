//! What must be true whenever the scheduler has nothing more to decide.

use heddle_core::{EvictionReason, Reclaim};
use heddle_grammar::Expr;

use crate::model::{Model, Run, Seat, Task, chain};
use crate::trust::Distrust;

/// How many groups of waiting tasks are examined at one moment.
const SAMPLE: usize = 6;

fn has_counts(seat: &Seat) -> bool {
    seat.spec()
        .require
        .as_ref()
        .is_some_and(|expr| expr.tests().iter().any(|test| matches!(test, Expr::Count(_))))
}

impl Model {
    pub(crate) fn check_at_rest(&self) {
        self.check_notices();
        self.check_holds();
        self.check_gangs();
        let is_held = |task: &&Task| self.held.iter().any(|seat| seat.task == **task);
        let mut waiting: Vec<_> = self.pending.iter().filter(|(task, _)| !is_held(task)).collect();
        waiting.dedup_by_key(|(task, since)| (task.0, task.1, **since));
        // A task that is wrongly asleep stays so, and so is found although each look is a sample.
        fastrand::Rng::with_seed(self.now.as_millis()).shuffle(&mut waiting);
        waiting.iter().take(SAMPLE).for_each(|(task, _)| self.check_waiting(**task));
        for &(task, node) in &self.reserved {
            let (seat, since) = (self.seat(task, node, Vec::new()), self.pending[&task]);
            assert!(
                self.config.settings.reserve_after.is_some_and(|after| since + after <= self.now),
                "an early reservation"
            );
            assert!(
                seat.job.gang || self.fits(&seat, &[]),
                "a reservation where the task could never run"
            );
        }
    }

    /// What runs once the evictions under way are done, and those of the runs that are `also_gone`.
    pub(crate) fn later(&self, also_gone: impl Fn(&Run) -> bool) -> Vec<&Seat> {
        [self.running(|run| !run.is_leaving() && !also_gone(run)), self.held.iter().collect()]
            .concat()
    }

    fn is_spared(&self, run: &Run) -> bool {
        run.spared_until.is_some_and(|until| until > self.now)
    }

    fn check_notices(&self) {
        for run in self.runs.values().filter(|run| !run.is_requested) {
            assert!(
                run.notice.is_none_or(|(due, _)| due > self.now),
                "law 3: a grace has run out unheeded"
            );
            let is_undisturbed = self.companions(run).all(|it| it.spared_until.is_none());
            assert!(
                !(self.is_uncovered(run) && is_undisturbed) || run.notice.is_some(),
                "a loan without a grant is not recalled"
            );
            let Distrust { must_go, must_have_notice, .. } = run.distrust;
            assert!(
                self.is_spared(run) || !(must_go || (must_have_notice && run.notice.is_none())),
                "law 2: {:?} runs on without the trust that it needs",
                run.seat.task
            );
        }
    }

    /// Whether every hold can start once the leaving runs, but for `staying`, are gone.
    fn holds_stand(&self, staying: &[Task]) -> bool {
        let settled = self.running(|run| !run.is_leaving() || staying.contains(&run.seat.task));
        self.held.iter().enumerate().all(|(at, seat)| {
            // A gang starts in the order of its seats, so each sees only the earlier ones.
            let is_own = |other: &Seat| {
                other.task == seat.task || (seat.job.gang && other.task.0 == seat.task.0)
            };
            let earlier: Vec<_> = settled
                .iter()
                .copied()
                .chain(self.held[..at].iter().filter(|it| is_own(it)))
                .collect();
            let with_others: Vec<_> =
                earlier.iter().copied().chain(self.held.iter().filter(|it| !is_own(it))).collect();
            self.has_room(seat, &with_others)
                && self.is_within_limits(seat, &with_others)
                && self.meets_constraints(seat, &earlier)
                && self.meets_constraints(seat, &with_others)
        })
    }

    /// A run that is both recalled and claimed shows only the earlier of the two.
    fn has_unclear_victims(&self) -> bool {
        !self.held.is_empty() && self.runs.values().any(Run::is_called_away)
    }

    fn check_holds(&self) {
        if self.has_unclear_victims() {
            return;
        }
        assert!(
            self.holds_stand(&[]),
            "law 4: freed room is not held, or the plan does not place its beneficiary"
        );
        assert!(
            self.held.is_empty() || self.runs.values().any(Run::is_leaving),
            "a hold waits for nothing"
        );
        for run in self.runs.values().filter(|run| run.is_leaving() && !run.is_requested) {
            let staying: Vec<_> = self.companions(run).map(|it| it.seat.task).collect();
            assert!(
                !self.holds_stand(&staying),
                "law 4: the victim {:?} can be dropped from its plan",
                run.seat.task
            );
        }
    }

    fn check_gangs(&self) {
        for run in self.runs.values().filter(|run| run.seat.job.gang) {
            let is_partial = self.pending.keys().any(|task| task.0 == run.seat.task.0);
            assert!(
                !is_partial || run.is_requested || self.is_spared(run),
                "part of a gang runs on"
            );
        }
    }

    /// The seat with some devices that have room beside each of `worlds`.
    fn with_devices(&self, seat: &Seat, worlds: &[&[&Seat]]) -> Seat {
        if seat.request[2] == 0 {
            return seat.clone();
        }
        let rooms: Vec<_> =
            worlds.iter().map(|others| self.device_room(seat.node, others)).collect();
        let usable = (0..rooms[0].len())
            .filter(|it| rooms.iter().all(|room| room[*it] >= seat.request[2].min(1000)));
        Seat {
            gpus: usable
                .map(|it| it as u16)
                .take((seat.request[2] as usize).div_ceil(1000))
                .collect(),
            ..seat.clone()
        }
    }

    fn fits(&self, seat: &Seat, others: &[&Seat]) -> bool {
        self.has_room(&self.with_devices(seat, &[others]), others)
            && self.is_within_limits(seat, others)
    }

    fn can_start(&self, seat: &Seat, now: &[&Seat], later: &[&Seat]) -> bool {
        let seat = &self.with_devices(seat, &[now, later]);
        [now, later]
            .iter()
            .all(|others| self.has_room(seat, others) && self.is_within_limits(seat, others))
            && self.meets_constraints(seat, now)
    }

    fn can_start_after(&self, seat: &Seat, victims: &[Task]) -> bool {
        let is_open = |run: &Run| !self.is_spared(run) && !run.is_leaving();
        let is_gone = |run: &Run| {
            self.companions(run).any(|it| victims.contains(&it.seat.task))
                && self.companions(run).all(is_open)
        };
        let (later, settled) =
            (self.later(is_gone), self.running(|run| !run.is_leaving() && !is_gone(run)));
        // Nothing is evicted in other racks just so that a task may start its group afresh.
        let rack = |seat: &Seat| self.nodes[seat.node].attributes.get("rack");
        let is_near = |other: &Seat| {
            other.node == seat.node || (rack(seat).is_some() && rack(other) == rack(seat))
        };
        let is_gone_nearby = |run: &Run| is_gone(run) && is_near(&run.seat);
        let cleared_now = self.running(|run| !is_gone_nearby(run));
        let cleared_later = self.running(|run| !run.is_leaving() && !is_gone_nearby(run));
        self.fits(seat, &later)
            && [cleared_now, cleared_later, later, settled]
                .iter()
                .all(|others| self.meets_constraints(seat, others))
    }

    /// Whether an overdue task might have reserved room under one of the seat's limits.
    fn may_face_reserved_limit(&self, seat: &Seat) -> bool {
        let is_overdue = |since| {
            self.config.settings.reserve_after.is_some_and(|after| since + after <= self.now)
        };
        let is_rival = |task: &Task| {
            (task.0, task.1) != (seat.task.0, seat.task.1)
                && self.seat(*task, 0, Vec::new()).is_under(chain(seat.queue)[0])
        };
        self.is_limited(seat)
            && self.pending.iter().any(|(task, since)| is_overdue(*since) && is_rival(task))
    }

    /// No task that could run is left asleep.
    fn check_waiting(&self, task: Task) {
        let own = self.seat(task, 0, Vec::new());
        // A held task's `count` can bar others, which this does not follow.
        if !self.has_job_slot(&own) || self.held.iter().any(has_counts) {
            return;
        }
        let may_face_reserved_limit = self.may_face_reserved_limit(&own);
        let is_reserved = |seat: &Seat| {
            self.reserved.iter().any(|(owner, node)| *node == seat.node && *owner != task)
        };
        let seats = (0..self.nodes.len()).map(|node| Seat { node, ..own.clone() });
        let (away, home): (Vec<_>, Vec<_>) = seats
            .filter(|seat| self.fits(seat, &[]) && self.has_waited_enough_for(seat))
            .filter(|seat| self.is_loan(seat) || !(may_face_reserved_limit || is_reserved(seat)))
            .partition(|seat| self.is_loan(seat));
        if own.job.gang && own.job.tasks.iter().map(|it| it.count).sum::<u32>() > 1 {
            return self.check_waiting_gang(&home);
        }
        let (now, later) = (self.running(|_| true), self.later(|_| false));
        for seat in away.iter().chain(&home).filter(|seat| self.can_start(seat, &now, &later)) {
            assert!(
                self.is_loan(seat) && self.new_loan(seat).is_none(),
                "{task:?} could run on n{}",
                seat.node
            );
        }
        if !home.is_empty() {
            self.check_claims(&home);
            self.check_reservation(&home);
        }
    }

    /// For a task that is about to evict. One whose plan is only being made anew takes no loan.
    pub(crate) fn check_no_loan_comes_first(&self, own: &Seat) {
        let home = &self.config.partitions[self.partition(own.node)];
        let is_plain = !own.job.gang && self.held.is_empty() && !self.released.contains(&own.task);
        if home.reclaim.unwrap_or(self.config.settings.reclaim) == Reclaim::Last && is_plain {
            let now = self.running(|_| true);
            for seat in (0..self.nodes.len()).map(|node| Seat { node, ..own.clone() }) {
                let is_open = self.is_loan(&seat) && self.has_waited_enough_for(&seat);
                assert!(
                    !(is_open
                        && self.can_start(&seat, &now, &now)
                        && self.new_loan(&seat).is_some()),
                    "{:?} evicts, though it could borrow n{}",
                    seat.task,
                    seat.node
                );
            }
        }
    }

    /// `seats` are one task's, on the nodes of its home.
    fn check_claims(&self, seats: &[Seat]) {
        if self.has_unclear_victims() {
            return;
        }
        let (own, theirs) = (
            [self.later(|_| false), vec![&seats[0]]].concat(),
            self.running(|run| !run.is_leaving()),
        );
        let rights = self.runs.values().filter_map(|run| {
            let right = self.right(&seats[0], &own, &run.seat, &theirs)?;
            (right == EvictionReason::Reclaim || !run.may_be_shielded).then_some((&run.seat, right))
        });
        let rights: Vec<_> = rights.collect();
        for seat in
            seats.iter().filter(|seat| !rights.is_empty() && !self.can_start_after(seat, &[]))
        {
            let (task, node) = (seat.task, seat.node);
            let is_relevant = |victim: &Seat| {
                victim.node == node
                    || (!victim.job.gang && (has_counts(seat) || self.is_limited(seat)))
            };
            let victims = |reason| -> Vec<_> {
                rights
                    .iter()
                    .filter(|(victim, right)| *right == reason && is_relevant(victim))
                    .map(|(victim, _)| victim.task)
                    .collect()
            };
            let (loans, outranked) =
                (victims(EvictionReason::Reclaim), victims(EvictionReason::Priority));
            assert!(
                loans.is_empty() || !self.can_start_after(seat, &loans),
                "law 3: {task:?} could run on n{node} but for loans"
            );
            assert!(
                outranked.is_empty() || !self.can_start_after(seat, &[loans, outranked].concat()),
                "{task:?} could evict on n{node} by priority"
            );
            for victim in victims(EvictionReason::Guarantee) {
                assert!(
                    !self.can_start_after(seat, &[victim]),
                    "{task:?} could evict {victim:?} for its guarantee on n{node}"
                );
            }
        }
    }

    fn check_reservation(&self, seats: &[Seat]) {
        let own = &seats[0];
        let is_overdue = self
            .config
            .settings
            .reserve_after
            .is_some_and(|after| self.pending[&own.task] + after <= self.now);
        if is_overdue
            && !has_counts(own)
            && !self.is_limited(own)
            && seats.iter().any(|seat| self.meets_constraints(seat, &[]))
        {
            let mut holders =
                self.reserved.iter().map(|(task, node)| self.seat(*task, *node, Vec::new()));
            assert!(
                holders.any(|it| it.queue == own.queue && it.request == own.request),
                "{:?} starves with no room reserved",
                own.task
            );
        }
    }

    /// For like tasks without counts, placing them one by one is exact.
    fn check_waiting_gang(&self, seats: &[Seat]) {
        let Some(first) = seats.first().filter(|it| it.job.tasks.len() == 1 && !has_counts(it))
        else {
            return;
        };
        if self.runs.values().any(|run| run.seat.task.0 == first.task.0) {
            return;
        }
        let mut placed = Vec::new();
        for _ in self.pending.keys().filter(|task| task.0 == first.task.0) {
            let [now, later] = [self.running(|_| true), self.later(|_| false)]
                .map(|others| [others, placed.iter().collect()].concat());
            let Some(seat) = seats.iter().find(|seat| self.can_start(seat, &now, &later)) else {
                return;
            };
            placed.push(self.with_devices(seat, &[&now, &later]));
        }
        panic!("the gang {:?} could run", first.task.0);
    }
}
