//! The model's side of who may evict whom, and of the room that a task may pin.

use heddle_core::EvictionReason;
use heddle_core::sharing::{Grant, Rebalance};

use crate::gangs::is_rigid;
use crate::model::{Allocation, Model, Run, Task, Units, add, chain, sum};

/// For each resource, whether a task lacks it.
pub(crate) type Short = [bool; 3];

/// The scheduler rounds shares, so the model leaves it the cases that are closer than this.
const CLOSE: f64 = 1e-9;

/// Which way the model errs where it cannot be exact.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Proof {
    /// To show that an eviction was unlawful.
    MayHave,
    /// To show that one is overdue.
    SurelyHas,
}

/// Every set of the resources that a task requests.
pub(crate) fn shortages(request: Units) -> impl Iterator<Item = Short> {
    let all = (0..8).map(|bits| [0, 1, 2].map(|r| bits >> r & 1 == 1));
    all.filter(move |short: &Short| (0..3).all(|r| !short[r] || request[r] > 0))
}

impl Model {
    /// Whether `claimant` may evict `victim` from its home. `own` holds the claimant and what its
    /// queues will run; `theirs` what the victim's still do.
    pub(crate) fn right_at_home(
        &self,
        (claimant, own): (&Allocation, &[&Allocation]),
        (run, theirs): (&Run, &[&Allocation]),
        short: Short,
    ) -> Option<EvictionReason> {
        let home = claimant.home;
        let victim = &run.allocation;
        if self.partition(victim.node) != home || !self.is_preemptible(victim) {
            return None;
        }
        if self.is_loan(victim) {
            return Some(EvictionReason::Reclaim);
        }
        if claimant.queue == victim.queue {
            return self.right_by_priority(claimant, run);
        }
        let is_within = |queue: usize, allocation: &Allocation, all: &[&Allocation]| {
            let guarantee = self.guarantee(queue, home);
            let is_idle_victim = allocation.request == [0; 3] && allocation.task == victim.task;
            let is_requested = |r: &usize| allocation.request[*r] > 0 || is_idle_victim;
            let mut measured =
                Vec::from_iter((0..3).filter(|r| guarantee[*r] > 0).filter(is_requested));
            if measured.iter().any(|r| short[*r]) {
                measured.retain(|r| short[*r]);
            }
            let at_home = all.iter().copied().filter(|it| it.home == home && !self.is_loan(it));
            let used = sum(at_home.filter(|it| it.is_under(queue)));
            !measured.is_empty() && measured.iter().all(|r| used[*r] <= guarantee[*r])
        };
        let is_owed = chain(claimant.queue)
            .iter()
            .any(|it| !victim.is_under(*it) && is_within(*it, claimant, own));
        let is_above = chain(victim.queue)
            .iter()
            .all(|it| claimant.is_under(*it) || !is_within(*it, victim, theirs));
        (self.config.settings.preemption && is_owed && is_above && self.has_run_enough(run))
            .then_some(EvictionReason::Guarantee)
    }

    /// Whether a held task is within its guarantee, and so may evict, only if `staying` leave its queue.
    pub(crate) fn would_void_a_guarantee(&self, staying: &[Task]) -> bool {
        let stays = |run: &Run| staying.contains(&run.allocation.task);
        let is_claimed = |run: &&Run| matches!(run.notice, Some((_, EvictionReason::Guarantee)));
        let victims = Vec::from_iter(self.runs.values().filter(is_claimed).filter(|it| !stays(it)));
        let theirs = self.running(|run| !run.is_requested());
        self.held.iter().enumerate().any(|(at, claimant)| {
            let has_right = |victim: &Run, short: Short, with_staying: bool| {
                let mut own = self.running(|run| !run.is_leaving() || (with_staying && stays(run)));
                own.extend(&self.held[..=at]);
                self.right_at_home((claimant, &own), (victim, &theirs), short).is_some()
            };
            victims.iter().any(|victim| {
                shortages(claimant.request)
                    .any(|short| has_right(victim, short, false) && !has_right(victim, short, true))
            })
        })
    }

    fn has_run_enough(&self, run: &Run) -> bool {
        self.queue(run.allocation.queue).min_runtime <= Some(self.now - run.started)
    }

    fn preempts(&self, claimant: &Allocation, other: &Allocation) -> bool {
        self.config.settings.preemption
            && claimant.queue == other.queue
            && self.queue(claimant.queue).preempt == Some(true)
            && claimant.job.priority > other.job.priority
    }

    fn right_by_priority(&self, claimant: &Allocation, run: &Run) -> Option<EvictionReason> {
        (self.preempts(claimant, &run.allocation) && self.has_run_enough(run))
            .then_some(EvictionReason::Priority)
    }

    /// The reasons for which `claimant`, under its `held_under`, may displace `run`.
    pub(crate) fn rights_on_loan(
        &self,
        (claimant, own): (&Allocation, &[&Allocation]),
        (run, theirs): (&Run, &[&Allocation]),
        proof: Proof,
    ) -> Vec<EvictionReason> {
        let lender = self.partition(claimant.node);
        let grants = &self.lenders[lender].own.grants;
        let victim = &run.allocation;
        let is_loan_here = |run: &Run| {
            self.partition(run.allocation.node) == lender && self.is_loan(&run.allocation)
        };
        let Some(grant) = claimant.held_under.and_then(|cover| grants.get(cover.own)) else {
            return Vec::new();
        };
        let loans_here = self.companions(run).filter(|it| is_loan_here(it));
        let rank = loans_here.filter_map(|it| Some(grants[it.cover?.own].rank)).max();
        if !is_loan_here(run) || !self.is_preemptible(victim) || rank > Some(grant.rank) {
            return Vec::new();
        }

        let mut rights = Vec::from_iter(self.right_by_priority(claimant, run));
        let Some(their_grant) = run.cover.map(|cover| &grants[cover.own]) else { return rights };
        let outranks = rank < Some(grant.rank)
            && !grant.spares_lower_ranks
            && (claimant.home, claimant.queue) != (victim.home, victim.queue);
        let stays = |other: &&Allocation| {
            other.task != victim.task && !(is_rigid(&victim.job) && other.task.0 == victim.task.0)
        };
        let after = Vec::from_iter(theirs.iter().copied().filter(stays));
        let own_share = self.weighted_share(grant, claimant.home, own);
        let their_share = self.weighted_share(their_grant, victim.home, &after);
        let keeps_as_much = match proof {
            Proof::MayHave => their_share >= own_share * (1.0 - CLOSE),
            Proof::SurelyHas => their_share > own_share * (1.0 + CLOSE),
        };
        let outweighs = rank == Some(grant.rank)
            && claimant.home != victim.home
            && !self.preempts(victim, claimant)
            && keeps_as_much
            && self.may_rebalance(grant, run, proof);
        if outranks || outweighs {
            rights.push(EvictionReason::Recall);
        }
        rights
    }

    fn weighted_share(&self, grant: &Grant, borrower: usize, all: &[&Allocation]) -> f64 {
        let has = sum(all.iter().copied().filter(|it| it.home == borrower && self.is_loan(it)));
        let capacity = (0..3).map(|partition| self.capacity(partition)).fold([0; 3], add);
        let shares =
            (0..3).filter(|r| capacity[*r] > 0).map(|r| has[r] as f64 / capacity[r] as f64);
        let given = grant.weights.iter().flatten().find(|(id, _)| *id as usize == borrower);
        shares.fold(0.0, f64::max) / given.map_or(Grant::UNIT_WEIGHT, |(_, weight)| *weight) as f64
    }

    fn may_rebalance(&self, grant: &Grant, run: &Run, proof: Proof) -> bool {
        let Rebalance::UpTo(most) = grant.rebalance else {
            return grant.rebalance == Rebalance::Always;
        };
        let period = run.allocation.job.checkpoint.map_or(u128::MAX, |it| it.as_millis());
        let age = (self.now - run.started).as_millis();
        let age_when_due = age + self.grace(run, EvictionReason::Recall).as_millis();
        let saves_in_grace = age / period < age_when_due / period;
        age_when_due % period <= most.as_millis()
            || (proof == Proof::MayHave && (saves_in_grace || age % period <= most.as_millis()))
    }

    fn is_pinned(&self, allocation: &Allocation) -> bool {
        !self.is_preemptible(allocation) && self.queue(allocation.queue).preemptible == Some(true)
    }

    /// Whether `new` tasks of one job would pin room at `home` that is guaranteed to other queues.
    pub(crate) fn pins_others_room(&self, new: &[&Allocation], home: usize) -> bool {
        self.outgrows_home(new, home, |needed, pinned| needed > pinned)
    }

    /// Whether only the end of another pinned task could let `new` in.
    pub(crate) fn waits_for_a_pin(&self, new: &[&Allocation], home: usize) -> bool {
        let has_guarantees = (0..5).any(|queue| self.guarantee(queue, home) != Units::default());
        self.outgrows_home(new, home, |_, _| has_guarantees)
    }

    /// Whether pinning `new` takes the queues' needs beyond the capacity, in a resource that `matters`.
    fn outgrows_home(
        &self,
        new: &[&Allocation],
        home: usize,
        matters: impl Fn(i64, i64) -> bool,
    ) -> bool {
        if !self.config.settings.preemption || !self.is_pinned(new[0]) {
            return false;
        }
        let needed = |more: &[&Allocation]| {
            let all = self.runs.values().map(|run| &run.allocation).chain(&self.held);
            let all = all.filter(|it| self.is_pinned(it) && !self.is_loan(it));
            let pinned =
                Vec::from_iter(all.chain(more.iter().copied()).filter(|it| it.home == home));
            let need = |queue: usize, below: Units| {
                let guarantee = self.guarantee(queue, home);
                std::array::from_fn(|r| guarantee[r].max(below[r]))
            };
            let leaf =
                |queue| need(queue, sum(pinned.iter().copied().filter(|it| it.queue == queue)));
            (add(add(leaf(0), leaf(1)), need(2, add(leaf(3), leaf(4)))), sum(pinned.clone()))
        };
        let ((before, _), (after, pinned)) = (needed(&[]), needed(new));
        (0..3).any(|r| {
            after[r] > before[r].max(self.capacity(home)[r]) && matters(after[r], pinned[r])
        })
    }
}
