//! Watches both halves of law 7 at rest: that reserved room is not idle for too long, and that a task
//! which smaller ones could overtake has room reserved. `starvation` follows such tasks to their start.

use heddle_core::Time;

use crate::model::{Allocation, Model, Run, Task, add, sum};
use crate::rest::has_counts;

/// One node of a reservation.
pub(crate) struct Reserved {
    pub(crate) task: Task,
    pub(crate) node: usize,
    /// When its reservation got its first node.
    began: Time,
    /// When some run last ended that may have been in that reservation's way.
    came_nearer: Time,
}

impl Model {
    pub(crate) fn reserve(&mut self, task: Task, node: usize) {
        let earlier = self.reserved.iter().find(|it| it.task == task);
        let (began, came_nearer) =
            earlier.map_or((self.now, self.now), |it| (it.began, it.came_nearer));
        self.reserved.push(Reserved { task, node, began, came_nearer });
    }

    pub(crate) fn unreserve(&mut self, task: Task) {
        // The clock of a reservation runs on while it moves from one node to another.
        if self.now >= Time::ZERO + self.config.settings.reserve_for {
            self.last_lapse = Some(self.now);
        }
        self.reserved.retain(|it| it.task != task);
    }

    pub(crate) fn come_nearer(&mut self, ended: &Allocation) {
        let partition = self.partition(ended.node);
        let is_lent = |run: &Run| {
            self.is_loan(&run.allocation) && self.partition(run.allocation.node) == partition
        };
        if !self.is_loan(ended) && !self.runs.values().any(is_lent) {
            self.last_end_without_loans[partition] = Some(self.now);
        }
        let mut helped = Vec::new();
        for Reserved { task, node, .. } in
            self.reserved.iter().filter(|it| self.jobs.contains_key(&it.task.0))
        {
            let reserver = self.allocation(*task, *node, Vec::new());
            if *node == ended.node || self.is_limited(&reserver) || self.may_borrow_on(*task, *node)
            {
                helped.push(*task);
            }
        }
        for reserved in self.reserved.iter_mut().filter(|it| helped.contains(&it.task)) {
            reserved.came_nearer = self.now;
        }
    }

    /// Whether the task, or another of its gang, would be a loan on a node.
    fn may_borrow_on(&self, task: Task, node: usize) -> bool {
        let job = &self.jobs[&task.0];
        let mut groups = (0..job.tasks.len() as u32).filter(|group| job.gang || *group == task.1);
        groups.any(|group| self.is_loan(&self.allocation((task.0, group, 0), node, Vec::new())))
    }

    /// Whether another task's reservation may keep this one off its node, or from a grant there.
    pub(crate) fn may_be_reserved(&self, own: &Allocation) -> bool {
        self.reserved.iter().filter(|it| it.task != own.task).any(|it| {
            if self.is_loan(own) {
                self.partition(it.node) == self.partition(own.node)
                    && self.may_borrow_on(it.task, it.node)
            } else {
                it.node == own.node
            }
        })
    }

    pub(crate) fn check_reservations(&self) {
        let settings = &self.config.settings;
        for &Reserved { task, node, began, came_nearer } in &self.reserved {
            let allocation = self.allocation(task, node, Vec::new());
            let since = self.pending[&task];
            assert!(
                settings.reserve_after.is_some_and(|after| since + after <= self.now),
                "an early reservation"
            );
            assert!(
                allocation.job.gang || self.fits_empty_node(&allocation),
                "{task:?} reserves n{node}, where it could never run"
            );
            // Patience doubles with each lapse after the first, so it is at most the time of those before.
            let patience = settings.reserve_for.max(began - since);
            assert!(
                self.now < came_nearer + patience,
                "law 7: {task:?} keeps n{node} idle, and has come no nearer since {came_nearer}, at {}",
                self.now
            );
        }
    }

    /// Whether some reservation may have lapsed while the run was there.
    fn may_be_lasting(&self, run: &Run) -> bool {
        // The driver hears nothing of a reservation that only has room under a limit.
        let has_limits = self
            .jobs
            .keys()
            .any(|job| self.is_limited(&self.allocation((*job, 0, 0), 0, Vec::new())));
        let may_lapse_unseen =
            has_limits && self.now >= Time::ZERO + self.config.settings.reserve_for;
        may_lapse_unseen || self.last_lapse.is_some_and(|time| run.started <= time)
    }

    /// Whether the node is sure to look as if it would drain for the task.
    fn would_drain(&self, own: &Allocation) -> bool {
        let node = &self.nodes[own.node];
        let stays = |run: &Run| match (self.is_loan(own), self.is_loan(&run.allocation)) {
            (false, true) => false,
            (true, false) => true,
            _ => self.may_be_lasting(run),
        };
        let staying = self.running(|run| run.allocation.node == own.node && stays(run));
        let mut used = sum(staying.iter().copied());
        // Devices are reserved whole.
        used[2] = staying.iter().map(|it| 1000 * it.gpus.len() as i64).sum();
        used = add(used, self.occupied(|it| it == own.node));
        node.deadline.is_none()
            && self.reserved.iter().all(|it| it.node != own.node || it.task == own.task)
            && (0..3).all(|r| own.request[r] == 0 || used[r] + own.request[r] <= node.capacity[r])
            && !self.meets_a_stranger(own, &staying)
            && self.meets_constraints(own, &[])
    }

    /// `places` are one task's: all at home, or if it could never run there, on lenders.
    pub(crate) fn check_reservation(&self, places: &[Allocation]) {
        let Some(own) = places.first() else { return };
        let after = self.config.settings.reserve_after;
        let is_overdue = after.is_some_and(|after| self.pending[&own.task] + after <= self.now);
        let is_lent_freely = |place: &Allocation| {
            self.open_grants(place).into_iter().any(|cover| {
                self.lender_of(place).grants_of(cover).all(|grant| grant.limit.is_empty())
                    && self.would_drain(&self.under(place, Some(cover)))
            })
        };
        // Where nobody borrows, nobody overtakes, so a borrower may not hear of such room at once.
        let was_offered = |place: &Allocation| {
            self.last_end_without_loans[self.partition(place.node)] < Some(self.pending[&own.task])
        };
        let could_reserve = |place: &Allocation| {
            self.would_drain(place)
                && (!self.is_loan(place) || (is_lent_freely(place) && was_offered(place)))
        };
        if !is_overdue
            || has_counts(own)
            || self.is_limited(own)
            || !places.iter().any(could_reserve)
        {
            return;
        }
        let mut holders =
            self.reserved.iter().map(|it| self.allocation(it.task, it.node, Vec::new()));
        assert!(
            holders.any(|it| it.queue == own.queue && it.request == own.request),
            "law 7: {:?} starves with no room reserved",
            own.task
        );
    }
}
