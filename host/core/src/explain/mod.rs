//! Why a job waits. Every obstacle here comes from the checks that the loop itself runs.

mod evictions;
mod forecast;
mod gangs;
mod loans;
mod protections;
mod queues;
mod remedies;
mod report;
mod survey;
mod wording;

use std::borrow::Cow;
use std::collections::BTreeMap;

pub use self::queues::{QueueBounds, QueueReport};
pub(crate) use self::queues::{
    Scrutiny, check_guarantees, idle_bounds, report_queue, report_queues,
};
pub use self::report::{
    EvictionReport, Explanation, PartitionReport, Reason, Remedy, Step, TaskReport, VerdictReport,
};
use self::survey::Survey;
use self::wording::Wording;
use crate::backlog::Backlog;
use crate::bitmap::NodeSets;
use crate::effort::MILLISECOND;
use crate::evictions::Evictions;
use crate::fit::{Contender, is_over_fixed_limit};
use crate::ids::{ArrivalId, JobId, NodeId, PartitionId};
use crate::ledger::{Job, Ledger, Txn};
use crate::lending::Lending;
use crate::plan::{FreeRoom, Pass, refused_victim};
use crate::trust::TrustKeeper;
use crate::work::{Shape, Unit};
use crate::world::World;

/// A part of an explanation ends with the report that has brought it to this much effort.
const EFFORT_PER_PART: usize = 3 * MILLISECOND;

/// What a report costs besides its searches and its look at each node.
const EFFORT_OF_WORDS: usize = MILLISECOND / 50;

/// The most that each of a report's searches may spend: for where a gang sticks, for whether it is too
/// large, for a rule that protects its victims, and for its start.
const EFFORT_PER_SEARCH: usize = 10 * MILLISECOND;

pub(crate) struct Explainer<'a> {
    pub(crate) free_room: FreeRoom<'a>,
    pub(crate) backlog: &'a Backlog,
    pub(crate) evictions: &'a Evictions,
    pub(crate) trust: &'a TrustKeeper,
    /// If set, the only node to look at.
    pub(crate) node: Option<NodeId>,
}

impl Explainer<'_> {
    /// The part of a job's explanation that starts at `from`, and where the next one starts. Position 0
    /// is what runs or has room held, and position `n + 1` the group `n`. `None` if the job has ended.
    pub(crate) fn explain_part(
        &self,
        txn: &mut Txn<'_>,
        id: JobId,
        from: usize,
    ) -> Option<(Explanation, Option<usize>)> {
        let world = txn.world();
        let job = txn.find_job(id)?;
        let running = job.running();
        let finished = job.count_finished();
        let mut part =
            Explanation { running, finished, waiting: Vec::new(), evictions: Vec::new() };
        let mut by_group = BTreeMap::<usize, Vec<ArrivalId>>::new();
        for &arrival in self.backlog.arrivals_of(id) {
            let group = self.backlog.arrival(arrival).tasks[0].group as usize;
            by_group.entry(group).or_default().push(arrival);
        }
        let mut out_of_line = self.report_holds(world, txn, job);
        out_of_line.extend(report_broken_gang(world, job));
        // The tasks that an elastic gang can do without wait with its core.
        let is_one_report = out_of_line.len() + by_group.len() == 1;
        let of_gang = (job.lacks_core() && is_one_report).then_some(job.unfinished - running);
        if from == 0 {
            part.waiting = out_of_line;
            part.evictions = self.report_evictions(world, txn, job);
        }

        let mut next = None;
        let start = world.effort().read();
        for (group, arrivals) in by_group.range(from.saturating_sub(1)..) {
            if world.effort().since(start) >= EFFORT_PER_PART {
                next = Some(group + 1);
                break;
            }
            let count = arrivals.iter().map(|id| self.backlog.arrival(*id).tasks.len()).sum();
            let oldest =
                arrivals.iter().min_by_key(|id| (self.backlog.arrival(**id).since(), **id))?;
            part.waiting.push(self.report_arrival(txn, *oldest, count));
            world.effort().spend(EFFORT_OF_WORDS);
        }
        if let (Some(count), [report]) = (of_gang, &mut part.waiting[..]) {
            report.count = count;
        }
        Some((part, next))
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
        let domain = gangs::nearest_domain(world, txn, &unit);
        // A gang is explained where it gets stuck: with the members that do fit in their places.
        let mut pass = Pass::default();
        if unit.is_gang() {
            pass = self.free_room.where_it_sticks(txn, &unit, domain.as_ref(), EFFORT_PER_SEARCH);
        }
        let (placed, member) = match pass.unplaced {
            Some(member) => (&pass.placed.allocations[..], member),
            None => (&[][..], &unit.members[0]),
        };
        let mut unplaced = unit.request();
        let mut trial = txn.nested();
        for allocation in placed {
            trial.suppose_running(allocation);
            unplaced.subtract_all(allocation.request());
        }

        let survey = Survey {
            lending: self.free_room.lending,
            trust: self.trust,
            member,
            contender: Contender::of(&unit),
            cap: self.backlog.cap_on(world, &trial, self.backlog.arrival(arrival).class),
            unplaced: &unplaced,
            domain: domain.as_ref(),
        };
        let mut report = survey.report(&mut trial, self.node, count);
        let mut in_the_way = None;
        if unit.is_gang()
            && self.node.is_none()
            && matches!(report.reason, Reason::Capacity | Reason::Fragmented)
        {
            in_the_way = gangs::in_the_way(world, &trial, member, domain.as_ref());
        }
        drop(trial);
        report.is_at_fixed_limit = survey.cap.is_some() || is_over_fixed_limit(world, txn, &unit);
        report.never_fits =
            !unit.is_gang() && never_fits(txn, self.free_room.lending, &member.shape);

        if unit.members.len() > placed.len() + 1 {
            // Room for one more task would not start the gang.
            report.remedies.retain(|remedy| {
                !matches!(remedy.reason, Reason::Capacity | Reason::TooLarge | Reason::Within)
            });
        }
        if pass.is_cut_short {
            report.reason = Reason::Gang;
            report.summary = format!(
                "at least {} of the gang's {count} tasks fit, but not all; it is too large to say \
                 which is the first that does not",
                placed.len()
            );
        } else if !placed.is_empty() {
            report.reason = Reason::Gang;
            report.summary = format!(
                "only {} of the gang's {count} tasks fit; with those in place, {}",
                placed.len(),
                report.summary
            );
        }
        if let Some(words) = in_the_way {
            report.summary += &format!("; {words}");
        }
        if self.node.is_some() {
            return report;
        }
        let is_a_gang = unit.is_gang() || domain.is_some();
        if is_a_gang && let Some(words) = gangs::too_large(world, &unit) {
            report.reason = Reason::TooLarge;
            report.summary = words;
            report.remedies.retain(|remedy| !Wording::frees_room(remedy));
            return report;
        }
        if survey.cap.is_none() {
            self.report_protection(txn, &unit, &mut report);
        }
        self.report_refused_eviction(world, txn, &member.shape, &mut report);
        self.report_place_in_line(txn, arrival, &unit, &mut report);
        report
    }

    fn report_place_in_line(
        &self,
        txn: &mut Txn<'_>,
        arrival: ArrivalId,
        unit: &Unit,
        report: &mut TaskReport,
    ) {
        let rivals = self.backlog.rivals_of(txn.world(), txn, arrival);
        report.ahead = rivals.ahead.iter().map(|id| self.backlog.arrival(*id).tasks.len()).sum();
        if report.ahead > 0 || rivals.in_other_queues {
            report.remedies.retain(|remedy| !Wording::frees_room(remedy));
        }
        let is_capped = matches!(report.reason, Reason::JobLimit | Reason::MasterLimit);
        if txn.next_time_limit().is_none() || is_capped {
            return;
        }
        let reservers = rivals.reservers.iter().map(|id| self.backlog.next_unit(txn, *id));
        let in_its_queue = rivals.ahead.iter().flat_map(|id| self.backlog.units_of(txn, *id));
        let ahead = Vec::from_iter(reservers.chain(in_its_queue).take(forecast::MAX_AHEAD + 1));
        if ahead.len() <= forecast::MAX_AHEAD {
            report.estimated_start = forecast::estimate_start(txn, self.free_room, ahead, unit);
        }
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

/// See [`TaskReport::never_fits`].
fn never_fits(txn: &mut Txn<'_>, lending: &Lending, shape: &Shape) -> bool {
    let world = txn.world();
    let home = shape.needs.home;
    if world.partition(home).capacity.iter().all(|(_, units)| units == 0) {
        return false;
    }
    let has_lenders = !lending.grants_to(home).is_empty();
    let may_use = |id: &PartitionId| {
        *id == home
            || (shape.needs.may_borrow && (has_lenders || !world.partition(*id).config.exclusive))
    };
    !world.partition_ids().filter(may_use).any(|partition| {
        let nodes = NodeSets::from_iter([Cow::Borrowed(&world.partition(partition).nodes)]);
        let account = txn.account_in(partition, shape);
        !world.capacities().first(&nodes, shape.request(), 1).is_empty()
            && txn.accounts().within_limits(account, shape.request()) == *shape.request()
    })
}

fn report_broken_gang(world: &World, job: &Job) -> Option<TaskReport> {
    if !job.is_broken() {
        return None;
    }
    let running = job.running();
    let summary =
        format!("{running} of the gang's tasks are still being evicted; it then waits whole");
    let count = job.unfinished - running;
    Some(TaskReport::plain(&job.groups[0].name, count, world.now(), Reason::Gang, summary))
}
