//! What must be true whenever the scheduler has nothing more to decide.

use heddle_core::Reclaim;
use heddle_grammar::Expr;

use crate::model::{Allocation, Model, Run, Task, chain};
use crate::trust::Distrust;

/// How many groups of waiting tasks are examined at one moment.
const SAMPLE: usize = 6;

pub(crate) fn has_counts(allocation: &Allocation) -> bool {
    allocation
        .spec()
        .require
        .as_ref()
        .is_some_and(|expr| expr.tests().iter().any(|test| matches!(test, Expr::Count(_))))
}

impl Model {
    pub(crate) fn check_at_rest(&self) {
        self.check_notices();
        self.check_strangers_part();
        self.check_holds();
        self.check_gangs();
        self.check_limits_in_time();
        self.check_reservations();
        for (index, lender) in self.lenders.iter().enumerate() {
            assert!(
                lender.must_be_asked_by.is_none_or(|time| time > self.now),
                "the lender {index} is closed, and its policy is not asked"
            );
        }
        let is_held = |task: &&Task| self.held.iter().any(|allocation| allocation.task == **task);
        let mut waiting: Vec<_> = self.pending.iter().filter(|(task, _)| !is_held(task)).collect();
        waiting.dedup_by_key(|(task, since)| (task.0, task.1, **since));
        // A task that is wrongly asleep stays so, and so is found although each look is a sample.
        fastrand::Rng::with_seed(self.now.as_millis()).shuffle(&mut waiting);
        waiting.iter().take(SAMPLE).for_each(|(task, _)| self.check_waiting(**task));
    }

    /// Once no answer, report or timer is left, nothing is half done.
    pub(crate) fn check_at_end(&self) {
        assert!(
            self.lenders.iter().all(|lender| lender.is_open()),
            "a lender stays closed for good"
        );
        assert!(!self.runs.values().any(Run::is_requested), "an evicted run has not ended");
    }

    /// What runs once the evictions under way are done, and those of the runs that are `also_gone`.
    pub(crate) fn later(&self, also_gone: impl Fn(&Run) -> bool) -> Vec<&Allocation> {
        [self.running(|run| !run.is_leaving() && !also_gone(run)), self.held.iter().collect()]
            .concat()
    }

    pub(crate) fn is_spared(&self, run: &Run) -> bool {
        run.spared_until.is_some_and(|until| until > self.now)
    }

    fn check_notices(&self) {
        for run in self.runs.values().filter(|run| !run.is_requested()) {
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
                run.allocation.task
            );
        }
    }

    /// Whether every hold can start once the leaving runs, but for `staying`, are gone.
    fn holds_stand(&self, staying: &[Task]) -> bool {
        let settled =
            self.running(|run| !run.is_leaving() || staying.contains(&run.allocation.task));
        self.held.iter().enumerate().all(|(at, allocation)| {
            // A gang starts in the order of its allocations, so each sees only the earlier ones.
            let is_own = |other: &Allocation| self.are_one_unit(other, allocation);
            let earlier: Vec<_> = settled
                .iter()
                .copied()
                .chain(self.held[..at].iter().filter(|it| is_own(it)))
                .collect();
            let with_others: Vec<_> =
                earlier.iter().copied().chain(self.held.iter().filter(|it| !is_own(it))).collect();
            let has_grant = allocation.held_under.is_none_or(|grant| {
                self.open_grants(allocation).contains(&grant)
                    && self.under(allocation, Some(grant)).is_whole == allocation.is_whole
                    && self.is_within_grant(allocation, grant, &with_others)
            });
            has_grant
                && self.has_room(allocation, &with_others)
                && self.is_within_limits(allocation, &with_others)
                && [earlier, with_others].iter().all(|others| {
                    let later = self.held[at + 1..].iter().filter(|it| is_own(it));
                    let in_the_end = Vec::from_iter(others.iter().copied().chain(later));
                    self.meets_constraints_in_gang(allocation, others, &in_the_end)
                })
        })
    }

    /// A run that is both recalled and claimed shows only the earlier of the two.
    pub(crate) fn has_unclear_victims(&self) -> bool {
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
        for run in self.runs.values().filter(|run| run.is_leaving() && !run.is_requested()) {
            let staying: Vec<_> = self.companions(run).map(|it| it.allocation.task).collect();
            assert!(
                !self.holds_stand(&staying) || self.would_void_a_guarantee(&staying),
                "law 4: the victim {:?} can be dropped from its plan",
                run.allocation.task
            );
        }
    }

    /// The allocation with some devices that have room beside each of `worlds`.
    pub(crate) fn with_devices(
        &self,
        allocation: &Allocation,
        worlds: &[&[&Allocation]],
    ) -> Allocation {
        if allocation.request[2] == 0 {
            return allocation.clone();
        }
        let rooms: Vec<_> =
            worlds.iter().map(|others| self.device_room(allocation.node, others)).collect();
        let usable = (0..rooms[0].len())
            .filter(|it| rooms.iter().all(|room| room[*it] >= allocation.request[2].min(1000)));
        Allocation {
            gpus: usable
                .map(|it| it as u16)
                .take((allocation.request[2] as usize).div_ceil(1000))
                .collect(),
            ..allocation.clone()
        }
    }

    fn fits(&self, allocation: &Allocation, others: &[&Allocation]) -> bool {
        self.has_room(&self.with_devices(allocation, &[others]), others)
            && self.is_within_limits(allocation, others)
    }

    /// Whether the allocation would fit once all else has left, occupants included.
    pub(crate) fn fits_empty_node(&self, allocation: &Allocation) -> bool {
        let node = &self.nodes[allocation.node];
        node.is_up
            && (0..3).all(|r| allocation.request[r] <= node.capacity[r])
            && self.is_within_limits(allocation, &[])
    }

    fn can_start(
        &self,
        allocation: &Allocation,
        now: &[&Allocation],
        later: &[&Allocation],
    ) -> bool {
        let allocation = &self.with_devices(allocation, &[now, later]);
        [now, later].iter().all(|others| {
            self.has_room(allocation, others) && self.is_within_limits(allocation, others)
        }) && self.meets_constraints(allocation, now)
    }

    pub(crate) fn can_start_after(&self, allocation: &Allocation, victims: &[Task]) -> bool {
        let is_open = |run: &Run| !self.is_spared(run) && !run.is_leaving();
        let is_gone = |run: &Run| {
            self.companions(run).any(|it| victims.contains(&it.allocation.task))
                && self.companions(run).all(is_open)
        };
        let (later, settled) =
            (self.later(is_gone), self.running(|run| !run.is_leaving() && !is_gone(run)));
        // Nothing is evicted in other racks just so that a task may start its group afresh.
        let rack = |allocation: &Allocation| self.nodes[allocation.node].attributes.get("rack");
        let is_near = |other: &Allocation| {
            other.node == allocation.node
                || (rack(allocation).is_some() && rack(other) == rack(allocation))
        };
        let is_gone_nearby = |run: &Run| is_gone(run) && is_near(&run.allocation);
        let cleared_now = self.running(|run| !is_gone_nearby(run));
        let cleared_later = self.running(|run| !run.is_leaving() && !is_gone_nearby(run));
        self.fits(allocation, &later)
            && [cleared_now, cleared_later, later, settled]
                .iter()
                .all(|others| self.meets_constraints(allocation, others))
    }

    /// Whether an overdue task might have reserved room under one of the allocation's limits.
    fn may_face_reserved_limit(&self, allocation: &Allocation) -> bool {
        let is_overdue = |since| {
            self.config.settings.reserve_after.is_some_and(|after| since + after <= self.now)
        };
        let is_rival = |task: &Task| {
            (task.0, task.1) != (allocation.task.0, allocation.task.1)
                && self.allocation(*task, 0, Vec::new()).is_under(chain(allocation.queue)[0])
        };
        self.is_limited(allocation)
            && self.pending.iter().any(|(task, since)| is_overdue(*since) && is_rival(task))
    }

    /// No task that could run is left asleep.
    fn check_waiting(&self, task: Task) {
        let own = self.allocation(task, 0, Vec::new());
        // A held task's `count` can bar others, which this does not follow.
        if !self.has_job_slot(&own) || self.held.iter().any(has_counts) {
            return;
        }
        let core = self.core_of(task.0);
        let unit = if core.is_empty() { vec![task] } else { core.clone() };
        let is_held = self.held.iter().any(|held| unit.contains(&held.task));
        let unit = Vec::from_iter(unit.iter().map(|it| self.allocation(*it, 0, Vec::new())));
        let is_followed = own.job.within.is_empty() && !self.is_broken(task.0) && !is_held;
        if !is_followed || self.waits_for_a_pin(&Vec::from_iter(&unit), own.home) {
            return;
        }
        let may_face_reserved_limit = self.may_face_reserved_limit(&own);
        let own = &unit[0];
        let allocations = (0..self.nodes.len()).map(|node| Allocation { node, ..own.clone() });
        let possible = Vec::from_iter(allocations.filter(|it| self.fits_empty_node(it)));
        let has_a_home = possible.iter().any(|allocation| !self.is_loan(allocation));
        let (away, home): (Vec<_>, Vec<_>) = possible
            .into_iter()
            .filter(|it| {
                self.has_waited_enough_for(it) && self.ends_in_time(it) && !self.may_be_reserved(it)
            })
            .filter(|it| self.is_loan(it) || !may_face_reserved_limit)
            .partition(|allocation| self.is_loan(allocation));
        if unit.len() > 1 {
            return self.check_waiting_gang(&unit, &home);
        }
        let (now, later) = (self.running(|_| true), self.later(|_| false));
        for allocation in
            away.iter().chain(&home).filter(|allocation| self.can_start(allocation, &now, &later))
        {
            assert!(
                self.is_loan(allocation) && self.new_loan(allocation).is_none(),
                "{task:?} could run on n{}",
                allocation.node
            );
        }
        self.check_reservation(if has_a_home { &home } else { &away });
        // A plan that evicts leaves a margin before a deadline, which this does not follow.
        let has_no_deadline = |it: &Allocation| self.nodes[it.node].deadline.is_none();
        self.check_claims(&Vec::from_iter(home.into_iter().filter(has_no_deadline)));
        self.check_displacement(&Vec::from_iter(away.into_iter().filter(has_no_deadline)));
    }

    /// For a task that is about to evict. One whose plan is only being made anew takes no loan.
    pub(crate) fn check_no_loan_comes_first(&self, own: &Allocation) {
        let home = &self.config.partitions[self.partition(own.node)];
        let is_plain = !own.job.gang && self.held.is_empty() && self.released.is_empty();
        if home.reclaim.unwrap_or(self.config.settings.reclaim) == Reclaim::Last && is_plain {
            let now = self.running(|_| true);
            for allocation in (0..self.nodes.len()).map(|node| Allocation { node, ..own.clone() }) {
                let is_open = self.is_loan(&allocation)
                    && self.has_waited_enough_for(&allocation)
                    && self.ends_in_time(&allocation)
                    && !self.may_be_reserved(&allocation);
                assert!(
                    !(is_open
                        && self.can_start(&allocation, &now, &now)
                        && self.new_loan(&allocation).is_some()),
                    "{:?} evicts, though it could borrow n{}",
                    allocation.task,
                    allocation.node
                );
            }
        }
    }

    /// For like tasks without counts, placing them one by one is exact.
    fn check_waiting_gang(&self, unit: &[Allocation], allocations: &[Allocation]) {
        let first = &unit[0];
        if has_counts(first) || unit.iter().any(|member| member.task.1 != first.task.1) {
            return;
        }
        let mut placed = Vec::new();
        for _ in unit {
            let [now, later] = [self.running(|_| true), self.later(|_| false)]
                .map(|others| [others, placed.iter().collect()].concat());
            let Some(allocation) =
                allocations.iter().find(|allocation| self.can_start(allocation, &now, &later))
            else {
                return;
            };
            placed.push(self.with_devices(allocation, &[&now, &later]));
        }
        panic!("the gang {:?} could run", first.task.0);
    }
}
