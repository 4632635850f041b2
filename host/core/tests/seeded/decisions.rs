//! Checks each decision as it is made, and applies it to the model.

use std::time::Duration;

use heddle_core::trust::AdmissionRequest;
use heddle_core::{Decision, EvictionReason, Outcome, Placed, RunId, TaskId, Time};

use crate::loans::Cover;
use crate::model::{Allocation, Model, Run, Task};
use crate::rights::{Proof, shortages};
use crate::trust::Answer;

fn key(task: TaskId) -> Task {
    (task.job, task.group, task.index)
}

impl Model {
    pub(crate) fn apply(&mut self, decision: &Decision) {
        match *decision {
            Decision::Placed(ref placed) => self.place(placed),
            Decision::Ended { run, outcome, .. } => self.end(run, outcome),
            Decision::Notice { run, due, reason, beneficiary, .. } => {
                self.notice(run, due, reason, beneficiary.map(key))
            }
            Decision::Reprieved { run, .. } => assert!(self.run(run).notice.take().is_some()),
            Decision::Evict { run, reason, beneficiary, .. } => {
                self.evict(run, reason, beneficiary.map(key))
            }
            Decision::Held { task, node, ref gpus, grant, ceiling, .. } => {
                let allocation = self.allocation(key(task), node.index(), gpus.clone());
                let allocation = self.under(&allocation, Cover::new(grant, ceiling));
                assert_eq!(grant.is_some(), self.is_loan(&allocation));
                self.check_pin(&allocation);
                assert!(self.has_job_slot(&allocation), "law 1: a hold beyond max-running-jobs");
                if grant.is_none() {
                    self.check_no_loan_comes_first(&allocation);
                }
                self.held.push(allocation);
            }
            Decision::Released { task, .. } => {
                self.held.retain(|allocation| allocation.task != key(task));
                self.released.push(key(task));
            }
            Decision::Reserved { task, node, .. } => self.reserve(key(task), node.index()),
            Decision::Unreserved { task, .. } => self.unreserve(key(task)),
            Decision::Dropped { task, .. } => {
                assert!(self.out_of_time.contains(&task.job), "a task is dropped before its time");
                assert!(self.pending.remove(&key(task)).is_some());
            }
            Decision::Appraise(ref it) => self.nodes[it.node.index()].trust.asked = Some(it.id),
            Decision::Admit(AdmissionRequest { id, candidate: ref it, .. }) => {
                let question = ((*it.workload).clone(), (*it.trust).clone(), it.borrowed);
                self.admissions.answers.insert(question, Answer::Awaited(id));
            }
            Decision::Moved { run, borrowed, .. } => {
                let grace = self.config.settings.grace;
                let run = self.run(run);
                if run.grace == Duration::MAX || !borrowed {
                    run.grace = grace;
                }
                (run.cover, run.is_stranded) = (None, true);
                run.allocation.is_whole &= borrowed;
            }
            _ => {}
        }
    }

    fn place(&mut self, placed: &Placed) {
        let allocation =
            self.allocation(key(placed.task), placed.node.index(), placed.gpus.clone());
        let grant = Cover::new(placed.grant, placed.ceiling);
        let allocation = self.under(&allocation, grant);
        let running = self.running(|_| true);
        assert!(!self.meets_a_stranger(&allocation, &running), "law 2: strangers share a node");
        assert!(self.has_room(&allocation, &running), "law 1: a node or device is over-committed");
        assert!(self.is_within_limits(&allocation, &running), "law 1: a limit is overstepped");
        assert!(self.has_job_slot(&allocation), "law 1: max-running-jobs is overstepped");
        assert!(self.meets_all_but_require(&allocation), "law 2: locality or trust is broken");
        assert!(self.ends_in_time(&allocation), "a task would outlast its node's deadline");
        assert!(self.keeps_to_one_domain(&allocation), "law 2: a gang breaks its `within`");
        let task = allocation.task;
        let unmet =
            self.unmet_clauses(&allocation, &running).into_iter().map(|it| (task, it)).collect();
        assert!(self.has_waited_enough_for(&allocation), "law 2: locality has relaxed too soon");
        assert_eq!(placed.borrowed, self.is_loan(&allocation));

        let was_held = self.released.contains(&allocation.task);
        if !was_held {
            self.check_pin(&allocation);
        }
        assert_eq!(grant.is_some(), placed.borrowed);
        if let Some(grant) = grant {
            assert!(
                self.open_grants(&allocation).contains(&grant)
                    && self.is_within_grant(&allocation, grant, &running),
                "laws 1 and 5: no grant in force has room for this loan"
            );
            let first = self.new_loan(&allocation);
            let may_skip = was_held || self.may_be_reserved(&allocation);
            assert!(may_skip || first.is_none_or(|first| grant <= first), "a later grant is used");
        }
        assert_eq!(self.pending.remove(&allocation.task), Some(placed.pending_since));
        let run = Run {
            grace: grant.map_or(Duration::MAX, |grant| {
                self.lenders[placed.partition.index()].own.grants[grant.own].grace
            }),
            cover: grant,
            started: self.now,
            placed_under: placed.trust.clone(),
            is_stranded: false,
            awaits_plan: false,
            notice: None,
            noticed_at: Time::ZERO,
            due_with_ended_companions: Time::ZERO,
            beneficiary: None,
            kept_grace: None,
            evicted_for: None,
            spared_until: None,
            may_be_shielded: was_held,
            handovers: if was_held { self.most_handovers } else { 0 },
            distrust: Default::default(),
            allocation,
        };
        assert!(self.runs.keys().all(|earlier| *earlier < placed.run), "an id is used again");
        self.runs.insert(placed.run, run);
        self.check_put_off_clauses(task.0, unmet);
    }

    fn check_pin(&self, allocation: &Allocation) {
        assert!(
            !self.pins_others_room(&[allocation], allocation.home),
            "a task pins room that is guaranteed to others"
        );
    }

    fn end(&mut self, id: RunId, outcome: Outcome) {
        let run = self.runs.remove(&id).expect("only a live run ends");
        if let Outcome::Evicted(reason) = outcome {
            assert_eq!(
                Some(reason),
                run.evicted_for,
                "a run ends for another reason than it was told"
            );
        }
        if matches!(outcome, Outcome::Evicted(_) | Outcome::Lost | Outcome::TimedOut) {
            let is_out_of_time = self.is_out_of_time(&run);
            assert_eq!(outcome == Outcome::TimedOut, is_out_of_time, "only a limit ends a task");
            if is_out_of_time && run.allocation.job.gang {
                self.out_of_time.insert(run.allocation.task.0);
            }
        }
        self.come_nearer(&run.allocation);
        if matches!(outcome, Outcome::Evicted(_) | Outcome::Lost)
            && !self.cancelled.contains(&run.allocation.task.0)
        {
            self.pending.insert(run.allocation.task, self.now);
        }
        if run.allocation.job.gang {
            let due = self.now + self.own_grace(&run, EvictionReason::Recall);
            for other in self.runs.values_mut() {
                if other.allocation.task.0 == run.allocation.task.0 {
                    other.due_with_ended_companions = other.due_with_ended_companions.max(due);
                }
            }
            self.follow_end_in_gang(run.allocation.task, outcome == Outcome::Cancelled);
        }
    }

    /// The grace that a run and its gang are owed for `reason`.
    pub(crate) fn grace(&self, run: &Run, reason: EvictionReason) -> Duration {
        self.companions(run).map(|it| self.own_grace(it, reason)).max().unwrap_or_default()
    }

    /// The grace that a run is owed for `reason`, whatever the rest of its gang is.
    pub(crate) fn own_grace(&self, run: &Run, reason: EvictionReason) -> Duration {
        let as_loan = if self.is_loan(&run.allocation) { run.grace } else { Duration::ZERO };
        match reason {
            EvictionReason::Guarantee | EvictionReason::Priority => {
                as_loan.max(self.config.settings.grace)
            }
            _ => as_loan,
        }
    }

    fn notice(&mut self, id: RunId, due: Time, reason: EvictionReason, beneficiary: Option<Task>) {
        let (run, now) = (&self.runs[&id], self.now);
        self.check_kept_grace(run, due, reason);
        assert!(
            reason != EvictionReason::Recall
                || beneficiary.is_some()
                || self.companions(run).any(|it| self.is_uncovered(it)),
            "law 5: notice of a recall that no plan has made"
        );
        if run.notice.is_none() {
            // A kept grace may have been set by a task of the gang that has ended since.
            let is_kept = run.kept_grace_at(now).is_some_and(|kept| kept.due == Some(due));
            assert!(
                matches!(reason, EvictionReason::Trust | EvictionReason::Drain)
                    || is_kept
                    || due <= now + self.grace(run, reason)
                    || (beneficiary.is_none() && due <= run.due_with_ended_companions),
                "law 3: the eviction is due after the grace"
            );
            self.run(id).noticed_at = run.kept_grace_at(now).map_or(now, |kept| kept.noticed_at);
        }
        let run = self.run(id);
        run.notice = Some((due, reason));
        run.beneficiary = beneficiary;
    }

    fn evict(&mut self, id: RunId, reason: EvictionReason, beneficiary: Option<Task>) {
        let run = &self.runs[&id];
        let companions: Vec<_> = self.companions(run).collect();
        let job = run.allocation.task.0;
        if reason == EvictionReason::TimeLimit {
            assert!(self.is_out_of_time(run), "a run is stopped before its time limit");
            if run.allocation.job.gang {
                self.out_of_time.insert(job);
            }
            let run = self.run(id);
            (run.notice, run.evicted_for) = (None, Some(reason));
            return;
        }
        if reason == EvictionReason::Gang {
            assert!(self.is_broken(job), "the gang is whole");
        } else {
            assert!(
                run.notice.is_some_and(|(due, _)| due <= self.now),
                "an eviction before its notice is due"
            );
            let is_retry = companions.iter().any(|it| it.spared_until.is_some());
            // A gang that grows under notice must not delay the owner by that.
            let has_joined_late =
                companions.iter().any(|it| it.is_requested() && it.noticed_at < run.started);
            let owed = if self.is_loan(&run.allocation)
                && !has_joined_late
                && !run.is_stranded
                && !matches!(reason, EvictionReason::Trust | EvictionReason::Drain)
            {
                run.grace
            } else {
                Duration::ZERO
            };
            assert!(is_retry || run.noticed_at + owed <= self.now, "a loan has not had its grace");
        }
        if reason == EvictionReason::Recall && beneficiary.is_none() {
            assert!(
                companions.iter().any(|it| self.is_uncovered(it)),
                "law 5: a recall of a loan that has a grant"
            );
        } else if reason == EvictionReason::Drain {
            let is_due = |run: &&Run| self.drained_at(run).is_some_and(|time| time <= self.now);
            assert!(companions.iter().any(is_due), "an eviction before a drain's deadline");
        } else if reason == EvictionReason::Trust {
            assert!(
                companions.iter().any(|it| self.may_go_for_trust(it)),
                "law 5: an eviction for trust of a task that qualifies"
            );
        } else if reason != EvictionReason::Gang && companions.iter().all(|it| !it.is_requested()) {
            let beneficiary = beneficiary.expect("law 4: an eviction has no beneficiary");
            assert!(
                self.held.iter().any(|allocation| allocation.task == beneficiary),
                "law 4: the beneficiary has no room held"
            );
            // Holds that were made after the beneficiary's do not count against its guarantee.
            let claimant = self.allocation(beneficiary, 0, Vec::new());
            let is_own = |allocation: &Allocation| self.are_one_unit(allocation, &claimant);
            let holds = self.held[..=self.held.iter().rposition(is_own).unwrap()].iter();
            // A recall can hide that a hold has claimed the same run.
            let stays = |run: &Run| !run.is_requested() && run.notice.is_none();
            let later: Vec<_> = self.running(stays).into_iter().chain(holds).collect();
            let standing = self.running(|run| !run.is_requested());
            let has_right = |claimant: &Allocation, victim: &Run| {
                let (own, theirs) = ((claimant, &later[..]), (victim, &standing[..]));
                if self.is_loan(claimant) {
                    return self.rights_on_loan(own, theirs, Proof::MayHave).contains(&reason);
                }
                // A gang's victims may be for what another member lacks.
                let request = if claimant.job.gang { [1; 3] } else { claimant.request };
                shortages(request)
                    .any(|short| self.right_at_home(own, theirs, short) == Some(reason))
            };
            let mut claimants = self.held.iter().filter(|allocation| is_own(allocation));
            assert!(
                claimants.any(|claimant| companions.iter().any(|it| has_right(claimant, it))),
                "an eviction for {reason:?} without the right"
            );
            let changes_hands = companions.iter().any(|it| {
                (it.allocation.home, it.allocation.queue) != (claimant.home, claimant.queue)
            });
            if (reason != EvictionReason::Reclaim && changes_hands) || claimant.job.gang {
                self.most_handovers = self.most_handovers.max(run.handovers + 1);
            }
        }
        let run = self.run(id);
        (run.notice, run.evicted_for) = (None, Some(reason));
    }
}
