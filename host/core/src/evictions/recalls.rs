//! Evictions that are for nobody: of a loan without a grant, for lack of trust, or of a broken gang.
//! Also the pause after the driver has refused an eviction.

use std::time::Duration;

use super::{Evictions, longest_loan_grace};
use crate::api::Time;
use crate::change::{Change, Changes};
use crate::ids::{JobId, RunId};
use crate::ledger::{Cover, Fitness, Ledger, Stage};
use crate::world::World;

/// How long a run is left alone after the driver has refused to evict it.
const RETRY_AFTER: Duration = Duration::from_secs(30);

impl Evictions {
    /// Gives or withdraws notice to a run and its gang, by whether grants cover their loans and their
    /// nodes have the trust that they need.
    pub(crate) fn update_recall(&mut self, world: &World, ledger: &mut Ledger, run: RunId) {
        self.update_recall_with(world, ledger, run, None);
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
        let grace = grace.unwrap_or_else(|| longest_loan_grace(ledger, &runs));
        let due = self.end_of_grace(now, &runs, grace);

        let id = match runs.iter().find_map(|run| ledger.run(*run).notice) {
            Some(id) => id,
            None if is_uncovered || distrust.is_some() => self.share_notice(world, ledger, &runs),
            None => return,
        };
        let notice = self.edit(id);
        notice.recall = if is_uncovered { notice.recall.or(Some(due)) } else { None };
        notice.distrust = distrust;
    }

    pub(crate) fn note_broken_gang(&mut self, job: JobId) {
        self.broken_gangs.insert(job);
    }

    /// The runs that must be evicted at once, of the next gang that may have lost a task.
    pub(crate) fn next_broken_gang(&mut self, ledger: &Ledger) -> Option<Vec<RunId>> {
        let job = self.broken_gangs.pop_first()?;
        let mut runs = Vec::new();
        if let Some(job) = ledger.find_job(job)
            && job.is_gang
            && job.active < job.unfinished
        {
            runs.extend(job.runs());
            runs.retain(|run| {
                ledger.run(*run).stage != Stage::Requested && !ledger.run(*run).is_spared
            });
        }
        Some(runs)
    }

    /// Leaves a run alone for a while, after the driver has refused to evict it.
    pub(crate) fn spare(&mut self, world: &World, ledger: &mut Ledger, run: RunId) -> Changes {
        self.spared.insert((world.now() + RETRY_AFTER, run));
        let mut changes = ledger.refuse_eviction(world, run);
        changes.push(Change::AllHoldsInDoubt);
        changes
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
