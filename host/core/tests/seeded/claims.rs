//! Checks at rest that no waiting task has left an eviction undone to which it has the right.

use heddle_core::EvictionReason;

use crate::gangs::is_rigid;
use crate::model::{Allocation, Model, Run, Task, add, sum};
use crate::rest::has_counts;
use crate::rights::{Proof, Short, shortages};

impl Run {
    /// Whether it may have won its room too lately or too often to give way.
    fn may_be_safe(&self) -> bool {
        self.may_be_shielded || self.handovers >= 2
    }
}

impl Model {
    /// `allocations` are one task's, on the nodes of its home.
    pub(crate) fn check_claims(&self, allocations: &[Allocation]) {
        if self.has_unclear_victims() {
            return;
        }
        for allocation in allocations {
            self.check_held_loans(allocation);
            let (task, node) = (allocation.task, allocation.node);
            let rights = self.rights_on_node(allocation);
            if rights.is_empty() || self.can_start_after(allocation, &[]) {
                continue;
            }
            let victims = |reason| {
                let with_it = rights.iter().filter(|(_, right)| *right == reason);
                Vec::from_iter(with_it.map(|(victim, _)| *victim))
            };
            let loans = victims(EvictionReason::Reclaim);
            let outranked = victims(EvictionReason::Priority);
            assert!(
                loans.is_empty() || !self.can_start_after(allocation, &loans),
                "law 3: {task:?} could run on n{node} but for loans"
            );
            assert!(
                outranked.is_empty()
                    || !self.can_start_after(allocation, &[loans, outranked].concat()),
                "{task:?} could evict on n{node} by priority"
            );
            for victim in victims(EvictionReason::Guarantee) {
                assert!(
                    !self.can_start_after(allocation, &[victim]),
                    "{task:?} could evict {victim:?} for its guarantee on n{node}"
                );
            }
        }
    }

    /// The runs that could help the task on its node, and that it surely may evict.
    fn rights_on_node(&self, allocation: &Allocation) -> Vec<(Task, EvictionReason)> {
        let own = [self.later(|_| false), vec![allocation]].concat();
        let theirs = self.running(|run| !run.is_leaving());
        let is_limited = self.is_limited(allocation);
        // The model does not work out what a limit makes short, so it tries all that it could.
        let mut possible = Vec::from_iter(shortages(allocation.request));
        if !is_limited {
            possible = vec![self.shortage(allocation)];
        }
        let mut rights = Vec::new();
        for run in self.runs.values() {
            let victim = &run.allocation;
            let could_help = victim.node == allocation.node
                || (!victim.job.gang && (has_counts(allocation) || is_limited));
            if !could_help || (victim.job.gang && victim.task.0 == allocation.task.0) {
                continue;
            }
            let right =
                |short: &Short| self.right_at_home((allocation, &own), (run, &theirs), *short);
            if let Some(reason) = right(&possible[0])
                && possible.iter().all(|short| right(short).is_some())
                && (reason == EvictionReason::Reclaim || !run.may_be_safe())
            {
                rights.push((victim.task, reason));
            }
        }
        rights
    }

    /// What a task lacks on its node even without the loans that run there.
    fn shortage(&self, allocation: &Allocation) -> Short {
        let is_here = |other: &&Allocation| other.node == allocation.node;
        let later = self.later(|_| false);
        let without_loans = self.later(|run| self.is_loan(&run.allocation));
        let used = sum(without_loans.iter().copied().filter(is_here));
        let has_lent_gpus = sum(later.iter().copied().filter(is_here))[2] > used[2];
        let used = add(used, self.occupied(|node| node == allocation.node));
        let capacity = self.nodes[allocation.node].capacity;
        let request = allocation.request;
        let mut short = [0, 1, 2].map(|r| request[r] > 0 && used[r] + request[r] > capacity[r]);
        if !has_lent_gpus {
            let devices = self.with_devices(allocation, &[&later]).gpus.len();
            short[2] |= (devices as i64) * 1000 < request[2];
        }
        short
    }

    /// An owner's task comes before the loans that only have room held, too.
    fn check_held_loans(&self, allocation: &Allocation) {
        let is_here = |other: &Allocation| other.node == allocation.node;
        if !self.held.iter().any(|held| is_here(held) && self.is_loan(held)) {
            return;
        }
        let is_simple = !has_counts(allocation)
            && !self.is_limited(allocation)
            && self.meets_constraints(allocation, &[])
            && !self.runs.values().any(|run| self.is_spared(run) || run.allocation.job.gang);
        let mut own_work = self.running(|run| !run.is_requested());
        own_work.extend(&self.held);
        own_work.retain(|other| !self.is_loan(other) || !self.is_preemptible(other));
        assert!(
            !is_simple || !self.has_room(&self.with_devices(allocation, &[&own_work]), &own_work),
            "law 3: {:?} could run on n{} but for held loans",
            allocation.task,
            allocation.node
        );
    }

    /// `allocations` are one task's, on the nodes of other partitions.
    pub(crate) fn check_displacement(&self, allocations: &[Allocation]) {
        if self.has_unclear_victims() {
            return;
        }
        let theirs = self.running(|run| !run.is_leaving());
        for allocation in allocations {
            for grant in self.open_grants(allocation) {
                let claimant = self.under(allocation, Some(grant));
                let mut own = self.running(|_| true);
                own.extend(self.held.iter().chain([&claimant]));
                for run in self.runs.values().filter(|run| run.allocation.node == allocation.node) {
                    let victim = run.allocation.task;
                    let is_open =
                        self.companions(run).all(|it| !self.is_spared(it) && !it.is_leaving());
                    // What an elastic gang would lose with one task is not followed here.
                    let is_elastic = run.allocation.job.gang && !is_rigid(&run.allocation.job);
                    let could_displace = is_open
                        && !is_elastic
                        && victim.0 != allocation.task.0
                        && !run.may_be_safe()
                        && !self
                            .rights_on_loan((&claimant, &own), (run, &theirs), Proof::SurelyHas)
                            .is_empty()
                        && self.can_start_after(&claimant, &[victim])
                        && self.is_within_grant(
                            allocation,
                            grant,
                            &self.later(|other| other.allocation.task == victim),
                        );
                    assert!(
                        !could_displace,
                        "{:?} could displace {victim:?} on n{}",
                        allocation.task, allocation.node
                    );
                }
            }
        }
    }
}
