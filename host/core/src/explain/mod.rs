//! Why a job waits. Every obstacle here comes from the checks that the loop itself runs.

mod protections;
mod queues;
mod remedies;
mod report;
mod survey;
mod wording;

use std::collections::BTreeMap;

pub use self::queues::{QueueBounds, QueueReport};
pub(crate) use self::queues::{Scrutiny, check_guarantees, report_queues};
pub use self::report::{
    Explanation, PartitionReport, Reason, Remedy, Step, TaskReport, VerdictReport,
};
use self::survey::Survey;
use crate::amounts::Amounts;
use crate::backlog::Backlog;
use crate::evictions::Evictions;
use crate::fit::Contender;
use crate::ids::{ArrivalId, JobId, NodeId};
use crate::ledger::{Job, Ledger, Txn};
use crate::plan::{FreeRoom, Proposal, refused_victim};
use crate::trust::TrustKeeper;
use crate::work::Shape;
use crate::world::World;

pub(crate) struct Explainer<'a> {
    pub(crate) free_room: FreeRoom<'a>,
    pub(crate) backlog: &'a Backlog,
    pub(crate) evictions: &'a Evictions,
    pub(crate) trust: &'a TrustKeeper,
    /// If set, the only node to look at.
    pub(crate) node: Option<NodeId>,
}

impl Explainer<'_> {
    /// `None` if the job has ended.
    pub(crate) fn explain(&self, txn: &mut Txn<'_>, id: JobId) -> Option<Explanation> {
        let job = txn.find_job(id)?;
        let running = job.runs().count();
        let finished =
            job.groups.iter().map(|group| group.tasks.len()).sum::<usize>() - job.unfinished;
        let mut waiting = self.report_holds(txn.world(), txn, job);
        if job.is_gang && running > 0 && running < job.unfinished {
            let summary = format!(
                "{running} of the gang's tasks are still being evicted; it then waits whole"
            );
            let count = job.unfinished - running;
            waiting.push(TaskReport::plain(
                &job.groups[0].name,
                count,
                txn.world().now(),
                Reason::Gang,
                summary,
            ));
        }

        let mut by_group = BTreeMap::<u32, Vec<ArrivalId>>::new();
        for &arrival in self.backlog.arrivals_of(id) {
            by_group.entry(self.backlog.arrival(arrival).tasks[0].group).or_default().push(arrival);
        }
        for arrivals in by_group.into_values() {
            let count = arrivals.iter().map(|id| self.backlog.arrival(*id).tasks.len()).sum();
            let oldest =
                arrivals.into_iter().min_by_key(|id| (self.backlog.arrival(*id).since(), *id))?;
            waiting.push(self.report_arrival(txn, oldest, count));
        }
        Some(Explanation { running, finished, waiting })
    }

    /// One report for each group that has room held.
    fn report_holds(&self, world: &World, ledger: &Ledger, job: &Job) -> Vec<TaskReport> {
        let mut reports = BTreeMap::new();
        for hold in job.holds.iter().map(|hold| ledger.hold(*hold)) {
            let first = &hold.allocations[0];
            let report = reports.entry(first.task.group).or_insert_with(|| {
                let until = match self.evictions.last_grace_on(ledger, first.node) {
                    Some(due) => format!("their grace ends at {due}"),
                    None => "they have been told to stop".to_owned(),
                };
                let node = world.node_name(first.node);
                let summary =
                    format!("room is held on {node} while other tasks are evicted; {until}");
                let name = &job.groups[first.task.group as usize].name;
                TaskReport::plain(name, 0, hold.since, Reason::AwaitingEviction, summary)
            });
            report.count += hold.allocations.len();
            report.since = report.since.min(hold.since);
        }
        reports.into_values().collect()
    }

    fn report_arrival(&self, txn: &mut Txn<'_>, arrival: ArrivalId, count: usize) -> TaskReport {
        let world = txn.world();
        let unit = self.backlog.next_unit(txn, arrival);
        // A gang is explained where it gets stuck: with the members that do fit in their places.
        let stuck = if unit.is_gang() { self.free_room.where_it_sticks(txn, &unit) } else { None };
        let (placed, member) = stuck.unwrap_or((Proposal::default(), &unit.members[0]));
        let placed = placed.allocations;
        let mut unplaced = Amounts::default();
        for member in &unit.members {
            unplaced.add_all(member.shape.request());
        }
        let mut trial = txn.nested();
        for allocation in &placed {
            trial.suppose_running(allocation);
            unplaced.subtract_all(allocation.request());
        }

        let survey = Survey {
            lending: self.free_room.lending,
            trust: self.trust,
            member,
            contender: Contender::of(&unit),
            full_queue: self.backlog.full_queue(world, &trial, self.backlog.arrival(arrival).class),
            unplaced: &unplaced,
        };
        let mut report = survey.report(&mut trial, self.node, count);
        drop(trial);

        if unit.members.len() > placed.len() + 1 {
            // Room for one more task would not start the gang.
            report
                .remedies
                .retain(|remedy| !matches!(remedy.reason, Reason::Capacity | Reason::TooLarge));
        }
        if !placed.is_empty() {
            report.reason = Reason::Gang;
            report.summary = format!(
                "only {} of the gang's {count} tasks fit; with those in place, {}",
                placed.len(),
                report.summary
            );
        }
        if self.node.is_none() {
            if survey.full_queue.is_none() {
                self.report_protection(txn, &unit, &mut report);
            }
            self.report_refused_eviction(world, txn, &member.shape, &mut report);
        }
        report
    }

    fn report_refused_eviction(
        &self,
        world: &World,
        ledger: &Ledger,
        shape: &Shape,
        report: &mut TaskReport,
    ) {
        let Some((retry, run)) =
            refused_victim(world, ledger, self.free_room.lending, self.evictions, shape)
        else {
            return;
        };
        let victim = &ledger.run(run).allocation;
        report.reason = Reason::EvictionRefused;
        report.summary = format!(
            "the eviction of `{}` from {} was refused, and can be tried again at {retry}; until then {}",
            ledger.job(victim.task.job).name,
            world.node_name(victim.node),
            report.summary
        );
    }
}
