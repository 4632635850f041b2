//! An eviction's grace, its request to the driver, and the driver's answer.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::Victim;
use crate::ids::{HoldId, JobId, NoticeId, RunId, TaskId};
use crate::pending::{Sleeper, Topic};
use crate::work::{Cover, Stage};
use crate::{Decision, EvictionReason, Outcome, ResumedRun, Scheduler, Time};

/// How long a run is left alone after the driver has refused to evict it.
const RETRY_AFTER: Duration = Duration::from_secs(30);

/// The coming eviction of one run or one gang. It may be recalled, distrusted and claimed by a hold
/// all at once, and each can be called off by itself.
#[derive(Default)]
struct Notice {
    runs: Vec<RunId>,
    recall: Option<Time>,
    distrust: Option<Time>,
    claim: Option<(HoldId, Terms)>,
    /// What the driver was last told.
    announced: Option<Terms>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Terms {
    due: Time,
    reason: EvictionReason,
    beneficiary: Option<TaskId>,
}

impl Notice {
    fn terms(&self) -> Option<Terms> {
        let own = [(self.distrust, EvictionReason::Trust), (self.recall, EvictionReason::Recall)];
        let own = own
            .into_iter()
            .filter_map(|(due, reason)| Some(Terms { due: due?, reason, beneficiary: None }));
        own.chain(self.claim.map(|(_, terms)| terms)).min()
    }
}

#[derive(Default)]
pub(crate) struct Notices {
    all: BTreeMap<NoticeId, Notice>,
    changed: BTreeSet<NoticeId>,
    /// By announced time, and then in the order in which they were given.
    due: BTreeSet<(Time, NoticeId)>,
    pub(super) retries: BTreeSet<(Time, RunId)>,
    /// The ends of graces that an earlier scheduler has announced, and until when each counts.
    pub(crate) inherited: BTreeMap<RunId, (Time, Time)>,
}

impl Notices {
    pub(crate) fn next_time(&self) -> Option<Time> {
        let due = self.due.first().map(|(time, _)| *time);
        due.into_iter().chain(self.retries.first().map(|(time, _)| *time)).min()
    }

    fn change(&mut self, id: NoticeId) -> &mut Notice {
        self.changed.insert(id);
        self.all.entry(id).or_default()
    }
}

impl Scheduler {
    /// Records that a run is gone after an [`Evict`](Decision::Evict), or has left early after a
    /// [`Notice`](Decision::Notice). Returns false, and does nothing, for any other run.
    pub fn evicted(&mut self, id: RunId) -> bool {
        let run = self.is_live(id).then(|| &self.runs[id]);
        let notice = || self.notices.all.get(&run?.notice?)?.terms().map(|terms| terms.reason);
        let Some(reason) = run.and_then(|run| run.evicted_for).or_else(notice) else {
            return false;
        };
        self.end_run(id, Outcome::Evicted(reason));
        true
    }

    /// Records that an [`Evict`](Decision::Evict) cannot be carried out for now. Plans look for
    /// other victims, and the run is left alone for 30 seconds. Returns false for any other run.
    pub fn refuse_eviction(&mut self, id: RunId) -> bool {
        if !self.is_live(id) || self.runs[id].stage != Stage::Requested {
            return false;
        }
        (self.runs[id].is_spared, self.runs[id].evicted_for) = (true, None);
        self.notices.retries.insert((self.now + RETRY_AFTER, id));
        self.let_stay(&[id]);
        true
    }

    /// For a job that is about to be cancelled and entered anew. If a plan picks one of its victims
    /// again within [`ResumedRun::TIME_TO_CONFIRM`], the grace does not start over.
    pub fn keep_graces(&mut self, job: JobId) {
        let holds = self.jobs.get(&job).into_iter().flat_map(|it| &it.holds);
        let notices =
            holds.flat_map(|it| &self.holds[it].notices).filter_map(|it| self.notices.all.get(it));
        let until = self.now + ResumedRun::TIME_TO_CONFIRM;
        for Notice { runs, claim, .. } in notices {
            let dues = runs.iter().filter_map(|run| Some((*run, (claim.as_ref()?.1.due, until))));
            self.notices.inherited.extend(dues);
        }
    }

    /// Books runs as staying on which holds may have counted.
    fn let_stay(&mut self, runs: &[RunId]) {
        for &run in runs {
            self.set_stage(run, Stage::Staying);
            self.note_taken(&self.runs[run].seat.clone());
        }
        self.holds_are_in_doubt = true;
    }

    fn notice_for(&mut self, runs: &[RunId]) -> NoticeId {
        let id = runs
            .iter()
            .find_map(|run| self.runs[*run].notice)
            .unwrap_or_else(|| NoticeId(self.serial()));
        for &run in runs {
            if self.runs[run].notice != Some(id) {
                self.leave_notice(run);
                self.runs[run].notice = Some(id);
                self.notices.change(id).runs.push(run);
                self.touch_node(self.runs[run].seat.node);
            }
        }
        id
    }

    fn longest_grace(&self, runs: &[RunId]) -> Duration {
        runs.iter()
            .filter_map(|run| self.runs[*run].seat.loan)
            .map(|loan| loan.grace)
            .max()
            .unwrap_or_default()
    }

    /// When a grace ends that begins now, unless all the runs have had notice before a recovery.
    fn end_of_grace(&self, runs: &[RunId], grace: Duration) -> Time {
        let inherited =
            |run| self.notices.inherited.get(run).filter(|(_, until)| self.now < *until);
        let each = runs.iter().map(|run| inherited(run).map_or(self.now + grace, |(due, _)| *due));
        each.fold(self.now, Time::max).min(self.now + grace)
    }

    /// For a victim that is already booked as leaving.
    pub(super) fn give_notice(&mut self, victim: &Victim, hold: HoldId) {
        let at_home = if victim.reason == EvictionReason::Reclaim {
            Duration::ZERO
        } else {
            self.settings.grace
        };
        let due = self.end_of_grace(&victim.runs, self.longest_grace(&victim.runs).max(at_home));
        let id = self.notice_for(&victim.runs);
        self.notices.change(id).claim =
            Some((hold, Terms { due, reason: victim.reason, beneficiary: None }));
        self.claim_for(id, hold);
        victim.runs.iter().for_each(|run| self.note_freed(&self.runs[*run].seat.clone()));
    }

    fn claim_for(&mut self, id: NoticeId, hold: HoldId) {
        let Some(heir) = self.holds.get_mut(&hold) else { return };
        heir.notices.push(id);
        if let Some((owner, terms)) = &mut self.notices.change(id).claim {
            (*owner, terms.beneficiary) = (hold, Some(heir.seats[0].task));
        }
    }

    /// For a hold that keeps its list of notices under a new id.
    pub(super) fn pass_notice(&mut self, id: NoticeId, hold: HoldId) {
        if let Some((owner, _)) =
            self.notices.all.get_mut(&id).and_then(|notice| notice.claim.as_mut())
        {
            *owner = hold;
        }
    }

    pub(super) fn hand_over_notice(&mut self, id: NoticeId, heir: HoldId) {
        self.strike_from_owner(id);
        self.claim_for(id, heir);
    }

    fn strike_from_owner(&mut self, id: NoticeId) {
        let owner = self.notices.all.get(&id).and_then(|notice| notice.claim);
        if let Some(hold) = owner.and_then(|(owner, _)| self.holds.get_mut(&owner)) {
            hold.notices.retain(|other| *other != id);
        }
    }

    /// When the last grace ends that runs on a node.
    pub(crate) fn last_grace_on(&self, node: crate::NodeId) -> Option<Time> {
        let notices = self.nodes[node]
            .runs
            .iter()
            .filter_map(|run| self.notices.all.get(&self.runs[*run].notice?));
        notices.filter_map(Notice::terms).map(|terms| terms.due).max()
    }

    /// The hold that claims a notice, and the runs that it is about.
    pub(super) fn claimed_runs(&self, id: NoticeId) -> Option<(HoldId, Vec<RunId>)> {
        let notice = self.notices.all.get(&id).filter(|notice| !notice.runs.is_empty())?;
        Some((notice.claim?.0, notice.runs.clone()))
    }

    /// For a notice whose runs are booked as staying again.
    pub(super) fn withdraw_claim(&mut self, id: NoticeId) {
        self.strike_from_owner(id);
        let notice = self.notices.change(id);
        notice.claim = None;
        notice
            .runs
            .clone()
            .into_iter()
            .for_each(|run| self.note_taken(&self.runs[run].seat.clone()));
        self.sleepers.wake(Topic::Protection);
    }

    pub(crate) fn leave_notice(&mut self, run: RunId) {
        if let Some(id) = self.runs[run].notice.take() {
            let runs = &mut self.notices.change(id).runs;
            runs.retain(|other| *other != run);
            // The run that leaves may be the one for which its gang was recalled or distrusted.
            self.recalls_in_doubt.extend(runs.first());
        }
    }

    /// Starts or calls off the eviction of a run or its gang that has no beneficiary, by whether
    /// grants cover their loans and their nodes have the trust that they need.
    pub(crate) fn update_own_notice(&mut self, run: RunId) {
        self.recall_after(run, None);
    }

    fn recall_after(&mut self, run: RunId, grace: Option<Duration>) {
        let mut runs = self.companions(run);
        runs.retain(|run| self.runs[*run].stage != Stage::Requested);
        let is_uncovered = runs.iter().map(|run| &self.runs[*run]).any(|run| {
            !run.is_spared && run.seat.loan.is_some_and(|loan| loan.cover == Cover::None)
        });
        let due = self.end_of_grace(&runs, grace.unwrap_or_else(|| self.longest_grace(&runs)));
        let known = runs.iter().find_map(|run| self.runs[*run].notice);
        let unspared = runs.iter().map(|run| &self.runs[*run]).filter(|run| !run.is_spared);
        let distrust = unspared.filter_map(|run| run.fitness.ends(self.now)).min();
        let is_needed = is_uncovered || distrust.is_some();
        if let Some(id) = known.or_else(|| is_needed.then(|| self.notice_for(&runs))) {
            let notice = self.notices.change(id);
            notice.recall = is_uncovered.then(|| notice.recall.unwrap_or(due));
            notice.distrust = distrust;
        }
    }

    /// Tells the driver of the notices that have changed, and forgets those that are void.
    pub(crate) fn announce_notices(&mut self) {
        while let Some(run) = self.recalls_in_doubt.pop_first() {
            if self.is_live(run) {
                self.update_own_notice(run);
            }
        }
        while let Some(id) = self.notices.changed.pop_first() {
            let Some(notice) = self.notices.all.get_mut(&id) else { continue };
            let terms = notice.terms().filter(|_| !notice.runs.is_empty());
            let before = std::mem::replace(&mut notice.announced, terms);
            if before != terms {
                before.inspect(|before| _ = self.notices.due.remove(&(before.due, id)));
                self.notices.due.extend(terms.map(|terms| (terms.due, id)));
                self.decisions.extend(notice.runs.iter().map(|&run| match terms {
                    Some(Terms { due, reason, beneficiary }) => {
                        Decision::Notice { run, due, reason, beneficiary }
                    }
                    None => Decision::Reprieved { run },
                }));
            }
            if terms.is_none() {
                self.remove_notice(id);
            }
        }
    }

    fn remove_notice(&mut self, id: NoticeId) -> Notice {
        self.strike_from_owner(id);
        let notice = self.notices.all.remove(&id).unwrap_or_default();
        notice.announced.inspect(|terms| _ = self.notices.due.remove(&(terms.due, id)));
        for &run in &notice.runs {
            self.runs[run].notice = None;
            self.touch_node(self.runs[run].seat.node);
        }
        notice
    }

    /// Acts on one notice whose grace is over. Returns false if there is none.
    pub(crate) fn serve_due_notice(&mut self) -> bool {
        let Some(&(_, id)) = self.notices.due.first().filter(|(due, _)| *due <= self.now) else {
            return false;
        };
        let notice = &self.notices.all[&id];
        let (runs, claim) = (notice.runs.clone(), notice.claim);
        let is_distrusted = notice.distrust.is_some_and(|due| due <= self.now);
        let reason = if is_distrusted { EvictionReason::Trust } else { EvictionReason::Recall };
        let mut terms = Terms { due: self.now, reason, beneficiary: None };
        if let Some((hold, claim)) = claim.filter(|(_, it)| it.due <= self.now && !is_distrusted) {
            if self.holds[&hold].tended_in != self.round {
                self.sleepers.wake_one(Sleeper::Hold(hold));
                return true;
            }
            // Queues and priorities are judged again: much can have finished during the grace.
            let Some(reason) = self.right_of_hold(hold, &runs) else {
                self.let_stay(&runs);
                self.withdraw_claim(id);
                return true;
            };
            terms = Terms { reason, ..claim };
            self.holds
                .entry(hold)
                .and_modify(|hold| hold.has_won |= reason == EvictionReason::Guarantee);
        }
        for run in self.remove_notice(id).runs {
            self.request_eviction(run, terms.reason, terms.beneficiary);
        }
        true
    }

    pub(crate) fn request_eviction(
        &mut self,
        run: RunId,
        reason: EvictionReason,
        beneficiary: Option<TaskId>,
    ) {
        if self.runs[run].stage == Stage::Staying {
            self.note_freed(&self.runs[run].seat.clone());
        }
        self.set_stage(run, Stage::Requested);
        self.runs[run].evicted_for = Some(reason);
        self.decisions.push(Decision::Evict { run, reason, beneficiary });
        self.awaits_driver = true;
    }

    /// Evicts what still runs of a gang that has lost a task.
    pub(crate) fn disband(&mut self, job: JobId) {
        let Some(job) =
            self.jobs.get(&job).filter(|job| job.is_gang && job.active < job.unfinished)
        else {
            return;
        };
        for run in job.runs().collect::<Vec<_>>() {
            if self.runs[run].stage != Stage::Requested && !self.runs[run].is_spared {
                self.leave_notice(run);
                self.request_eviction(run, EvictionReason::Gang, None);
            }
        }
    }

    /// Opens to eviction again the runs whose respite after a refusal is over.
    pub(crate) fn end_respites(&mut self) {
        while let Some(&(time, run)) =
            self.notices.retries.first().filter(|(time, _)| *time <= self.now)
        {
            self.notices.retries.remove(&(time, run));
            if self.is_live(run) {
                self.runs[run].is_spared = false;
                self.recall_after(run, Some(Duration::ZERO));
                self.broken_gangs.insert(self.runs[run].seat.task.job);
                self.sleepers.wake(Topic::Protection);
            }
        }
    }

    /// After a victim has stayed, any hold may have lost the room that it counted on.
    pub(crate) fn wake_holds_in_doubt(&mut self) {
        if std::mem::take(&mut self.holds_are_in_doubt) {
            self.holds.keys().for_each(|hold| self.sleepers.wake_one(Sleeper::Hold(*hold)));
        }
    }
}
