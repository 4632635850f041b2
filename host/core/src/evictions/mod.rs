//! Evictions under way: who has notice, why, and until when.
//!
//! This part times evictions. It does not choose victims, which a plan does, and it does not tell the
//! driver to stop a run, which the scheduler does once [`Evictions::next_due`] says so.

mod claims;
mod notice;
mod recalls;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rustc_hash::FxHashMap;

use self::notice::Notice;
pub(crate) use self::notice::{Due, Eviction};
use crate::api::{Decision, EvictionReason, ResumedRun, Time};
use crate::change::Changes;
use crate::ids::{HoldId, JobId, NodeId, NoticeId, RunId};
use crate::ledger::{Ledger, Stage};
use crate::world::World;

/// The end of a grace that was announced before its notice was lost, as in a restart.
struct KeptGrace {
    due: Time,
    /// A notice that is given later than this starts a new grace.
    valid_until: Time,
}

#[derive(Default)]
pub(crate) struct Evictions {
    notices: BTreeMap<NoticeId, Notice>,
    last_id: u64,
    /// Notices of which the driver may have to hear.
    changed: BTreeSet<NoticeId>,
    /// By announced time, and then in the order in which they were given.
    due: BTreeSet<(Time, NoticeId)>,
    /// The notices that each hold claims, in the order in which it chose them.
    claims: FxHashMap<HoldId, Vec<NoticeId>>,
    kept_graces: BTreeMap<RunId, KeptGrace>,
    /// Runs that the driver has refused to evict, with the time at which it may be asked again.
    spared: BTreeSet<(Time, RunId)>,
    /// Gangs that may have lost a task.
    broken_gangs: BTreeSet<JobId>,
    /// Runs whose notice may have been for the sake of a run that has left it.
    notices_in_doubt: BTreeSet<RunId>,
}

impl Evictions {
    /// When a grace ends next, or a spared run is open to eviction again.
    pub(crate) fn next_time(&self) -> Option<Time> {
        let due = self.due.first().map(|(time, _)| *time);
        let retry = self.spared.first().map(|(time, _)| *time);
        due.into_iter().chain(retry).min()
    }

    pub(crate) fn eviction_of(&self, ledger: &Ledger, run: RunId) -> Option<Eviction> {
        self.notices.get(&ledger.run(run).notice?)?.eviction()
    }

    /// Why a run has been told to stop, or has notice.
    pub(crate) fn reason_for(&self, ledger: &Ledger, run: RunId) -> Option<EvictionReason> {
        let noticed = self.eviction_of(ledger, run).map(|eviction| eviction.reason);
        ledger.run(run).evicted_for.or(noticed)
    }

    /// When the last grace ends that runs on a node.
    pub(crate) fn last_grace_on(&self, ledger: &Ledger, node: NodeId) -> Option<Time> {
        let runs = ledger.node(node).runs.iter();
        runs.filter_map(|run| self.eviction_of(ledger, *run)).map(|eviction| eviction.due).max()
    }

    /// If the run gets notice within [`ResumedRun::TIME_TO_CONFIRM`], its grace ends at `due`.
    pub(crate) fn keep_grace(&mut self, world: &World, run: RunId, due: Time) {
        let valid_until = world.now() + ResumedRun::TIME_TO_CONFIRM;
        self.kept_graces.insert(run, KeptGrace { due, valid_until });
    }

    /// When a grace ends that begins now, unless all the runs have a kept one.
    fn end_of_grace(&self, now: Time, runs: &[RunId], grace: Duration) -> Time {
        let mut end = now;
        for run in runs {
            end = end.max(match self.kept_graces.get(run) {
                Some(kept) if now < kept.valid_until => kept.due,
                _ => now + grace,
            });
        }
        end.min(now + grace)
    }

    fn edit(&mut self, id: NoticeId) -> &mut Notice {
        self.changed.insert(id);
        self.notices.entry(id).or_default()
    }

    /// Puts runs that are evicted together under one notice: one that some of them have, or a new one.
    fn share_notice(&mut self, world: &World, ledger: &mut Ledger, runs: &[RunId]) -> NoticeId {
        let id = runs.iter().find_map(|run| ledger.run(*run).notice).unwrap_or_else(|| {
            self.last_id += 1;
            NoticeId(self.last_id)
        });
        for &run in runs {
            if ledger.run(run).notice != Some(id) {
                self.leave_notice(world, ledger, run);
                ledger.set_notice(world, run, Some(id));
                self.edit(id).runs.push(run);
            }
        }
        id
    }

    /// For a run that has joined a running gang. It gets the notice that the gang has, if any.
    pub(crate) fn join_gang(&mut self, world: &World, ledger: &mut Ledger, run: RunId) -> Changes {
        let gang = ledger.evicted_together(run);
        let Some(&member) = gang.iter().find(|other| ledger.run(**other).notice.is_some()) else {
            return Changes::default();
        };
        let id = self.share_notice(world, ledger, &[member, run]);
        self.honour_kept_graces(world, id);
        let notice = self.edit(id);
        notice.newcomers.push(run);
        let mut txn = ledger.begin(world);
        if notice.claim.is_some() {
            txn.evict(&[run]);
        }
        txn.commit()
    }

    pub(crate) fn leave_notice(&mut self, world: &World, ledger: &mut Ledger, run: RunId) {
        let Some(id) = ledger.run(run).notice else { return };
        ledger.set_notice(world, run, None);
        let others = &mut self.edit(id).runs;
        others.retain(|other| *other != run);
        if let Some(&other) = others.first() {
            self.notices_in_doubt.insert(other);
        }
    }

    /// For a run that is about to end.
    pub(crate) fn forget_run(&mut self, world: &World, ledger: &mut Ledger, run: RunId) {
        self.leave_notice(world, ledger, run);
        self.kept_graces.remove(&run);
    }

    /// Tells the driver of the notices that have changed, and forgets those that are void.
    pub(crate) fn announce(&mut self, world: &World, ledger: &mut Ledger) -> Changes {
        while let Some(run) = self.notices_in_doubt.pop_first() {
            if ledger.is_live(run) {
                self.update_recall(world, ledger, run);
            }
        }
        let mut changes = Changes::default();
        while let Some(id) = self.changed.pop_first() {
            let Some(notice) = self.notices.get_mut(&id) else { continue };
            let eviction = notice.eviction();
            let has_changed = notice.announced != eviction;
            if has_changed {
                if let Some(old) = notice.announced {
                    self.due.remove(&(old.due, id));
                }
                if let Some(new) = eviction {
                    self.due.insert((new.due, id));
                }
                notice.announced = eviction;
            }
            for &run in &notice.runs {
                let is_new = notice.newcomers.contains(&run);
                match eviction {
                    Some(eviction) if has_changed || is_new => {
                        changes.decide(eviction.notice_to(run))
                    }
                    None if has_changed && !is_new => changes.decide(Decision::Reprieved { run }),
                    _ => {}
                }
            }
            notice.newcomers.clear();
            if eviction.is_none() {
                self.close_notice(world, ledger, id);
            }
        }
        changes
    }

    /// The first announced notice whose grace is over.
    pub(crate) fn next_due(&self, now: Time) -> Option<(NoticeId, Due)> {
        let &(due, id) = self.due.first()?;
        debug_assert!(self.changed.is_empty(), "notices are announced before they are served");
        if due <= now { Some((id, self.notices[&id].due(now))) } else { None }
    }

    /// Returns the runs that had the notice.
    pub(crate) fn close_notice(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        id: NoticeId,
    ) -> Vec<RunId> {
        self.unlist_claim(id);
        let notice = self.notices.remove(&id).expect("a notice is closed once");
        if let Some(announced) = notice.announced {
            self.due.remove(&(announced.due, id));
        }
        for &run in &notice.runs {
            ledger.set_notice(world, run, None);
        }
        notice.runs
    }

    /// Says what is wrong with the notices, if anything is.
    pub(crate) fn audit(&self, ledger: &Ledger) -> Result<(), String> {
        for (id, notice) in &self.notices {
            let stage = if notice.claim.is_some() { Stage::Leaving } else { Stage::Staying };
            for &run in &notice.runs {
                let has_it = ledger.is_live(run) && ledger.run(run).notice == Some(*id);
                if !has_it || ledger.run(run).stage != stage {
                    return Err(format!("{run:?} should have {id:?}, and be {stage:?}"));
                }
            }
            if let Some(claim) = notice.claim
                && !notice.runs.is_empty()
                && !(ledger.holds().contains_key(&claim.hold)
                    && self.claims_of(claim.hold).contains(id))
            {
                return Err(format!(
                    "{id:?} makes room for {:?}, which does not claim it",
                    claim.hold
                ));
            }
        }
        for run in ledger.runs() {
            if run.stage == Stage::Leaving && run.notice.is_none() {
                return Err(format!("{:?} is leaving without notice", run.id));
            }
        }
        Ok(())
    }
}

/// The grace of runs that are evicted together, as far as it comes from their loans.
pub(crate) fn longest_loan_grace(ledger: &Ledger, runs: &[RunId]) -> Duration {
    let loans = runs.iter().filter_map(|run| ledger.run(*run).allocation.loan);
    loans.map(|loan| loan.grace).max().unwrap_or_default()
}
