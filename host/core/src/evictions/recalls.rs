//! Evictions that are for nobody: of a loan without a grant, for lack of trust, at a drain's deadline,
//! or of a broken gang. Also the pause after the driver has refused an eviction.

use std::time::Duration;

use super::{Evictions, longest_loan_grace};
use crate::api::{EvictionReason, Time};
use crate::change::{Change, Changes};
use crate::ids::{JobId, RunId};
use crate::ledger::{Cover, Fitness, Ledger, Run, Stage};
use crate::world::World;

/// How long a run is left alone after the driver has refused to evict it.
const RETRY_AFTER: Duration = Duration::from_secs(30);

impl Evictions {
    /// Gives or withdraws notice to a run and its gang, by whether grants cover their loans, and their
    /// nodes have the trust that they need and stay up for long enough.
    pub(crate) fn update_recall(&mut self, world: &World, ledger: &mut Ledger, run: RunId) {
        self.update_recall_with(world, ledger, run, None);
    }

    /// The same before notices are next announced, when all of the run's gang has been entered.
    pub(crate) fn update_recall_later(&mut self, run: RunId) {
        self.notices_in_doubt.insert(run);
    }

    /// `grace` takes the place of that of the loans.
    fn update_recall_with(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        run: RunId,
        grace: Option<Duration>,
    ) {
        let now = world.now();
        let mut runs = ledger.evicted_together(run);
        runs.retain(|run| ledger.run(*run).stage != Stage::Requested);

        let unspared = || runs.iter().map(|run| ledger.run(*run)).filter(|run| !run.is_spared);
        let is_uncovered = unspared().any(|run| run.allocation.cover() == Some(Cover::None));
        let distrust = unspared().filter_map(|run| must_leave_by(run.fitness, now)).min();
        let drain = unspared().filter_map(|run| drained_at(world, run)).min();
        let grace = grace.unwrap_or_else(|| longest_loan_grace(ledger, &runs));
        let due = self.end_of_grace(now, &runs, grace);

        let id = match runs.iter().find_map(|run| ledger.run(*run).notice) {
            Some(id) => id,
            None if is_uncovered || distrust.or(drain).is_some() => {
                self.share_notice(world, ledger, &runs)
            }
            None => return,
        };
        let notice = self.edit(id);
        notice.recall = if is_uncovered { notice.recall.or(Some(due)) } else { None };
        notice.distrust = distrust;
        notice.drain = drain;
    }

    pub(crate) fn note_broken_gang(&mut self, job: JobId) {
        self.broken_gangs.insert(job);
    }

    /// The runs that must be evicted at once, and why, of the next gang that may have lost a task or
    /// run out of time.
    pub(crate) fn next_broken_gang(
        &mut self,
        ledger: &Ledger,
    ) -> Option<(Vec<RunId>, EvictionReason)> {
        let id = self.broken_gangs.pop_first()?;
        let Some(job) = ledger.find_job(id).filter(|job| job.is_out_of_time || job.is_broken())
        else {
            return Some((Vec::new(), EvictionReason::Gang));
        };
        let mut runs = Vec::from_iter(job.runs());
        runs.retain(|run| {
            ledger.run(*run).stage != Stage::Requested && !ledger.run(*run).is_spared
        });
        Some((
            runs,
            if job.is_out_of_time { EvictionReason::TimeLimit } else { EvictionReason::Gang },
        ))
    }

    /// Leaves a run alone for a while, after the driver has refused to evict it.
    pub(crate) fn spare(&mut self, world: &World, ledger: &mut Ledger, run: RunId) -> Changes {
        self.spared.insert((world.now() + RETRY_AFTER, run));
        let mut changes = ledger.refuse_eviction(world, run);
        changes.push(Change::AllHoldsInDoubt);
        changes
    }

    /// Has the next [`Self::stop_sparing`] take in a run that is left alone.
    pub(crate) fn cut_sparing_short(&mut self, world: &World, run: RunId) {
        if self.spared.extract_if(.., |(_, spared)| *spared == run).count() > 0 {
            self.spared.insert((world.now(), run));
        }
    }

    /// The live runs that are left alone, each with the time at which that ends, the earliest first.
    pub(crate) fn spared_runs(&self, ledger: &Ledger) -> impl Iterator<Item = (Time, RunId)> {
        self.spared.iter().copied().filter(|(_, run)| ledger.is_live(*run))
    }

    /// Opens to eviction again the runs that have been left alone for long enough.
    pub(crate) fn stop_sparing(&mut self, world: &World, ledger: &mut Ledger) -> Changes {
        let mut changes = Changes::default();
        while let Some(&(time, run)) = self.spared.first()
            && time <= world.now()
        {
            self.spared.pop_first();
            if ledger.is_live(run) {
                ledger.stop_sparing(run);
                // It has had its grace already.
                self.update_recall_with(world, ledger, run, Some(Duration::ZERO));
                self.note_broken_gang(ledger.run(run).allocation.task.job);
                changes.push(Change::ProtectionEnded);
            }
        }
        changes
    }
}

fn must_leave_by(fitness: Fitness, now: Time) -> Option<Time> {
    match fitness {
        Fitness::Fit => None,
        Fitness::Until(time) => Some(time.max(now)),
        Fitness::Unfit => Some(now),
    }
}

/// The deadline of the run's node, unless its time limit ends it by then.
fn drained_at(world: &World, run: &Run) -> Option<Time> {
    let deadline = world.node(run.allocation.node).deadline?;
    let ends_in_time = run.allocation.shape.needs.ends_by(run.started, deadline);
    (!ends_in_time).then_some(deadline.max(world.now()))
}
