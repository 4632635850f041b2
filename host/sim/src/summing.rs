//! Works the summary out from the ledger.

use std::collections::BTreeMap;

use heddle_core::{Resources, TaskSpec, Time};

use crate::Simulation;
use crate::ledger::{Group, JobRecord, Ledger, Phase, Stage, Stay};
use crate::summary::{Loan, NeverRan, ResourceFigures, Row, Summary, TaskCounts};
use crate::waits::Waits;

/// Explaining a job visits every node, so only so many of those that never ran get a reason.
const MAX_EXPLAINED: usize = 100;

const MILLIS_PER_HOUR: f64 = 3_600_000.0;

/// What has become of one group's tasks, wherever they ran.
#[derive(Default)]
struct Fate {
    counts: TaskCounts,
    waits: Waits,
    evictions: u64,
    lost_hours: f64,
    borrowed_hours: f64,
}

impl Fate {
    /// `group` is `None` unless the scheduler has taken the job.
    fn of(task: &TaskSpec, group: Option<&Group>, stage: &Stage, end: Time) -> Self {
        let (is_cancelled, waits_end) = match stage {
            Stage::Cancelled(at) => (true, *at),
            _ => (false, end),
        };
        let mut fate = Self::default();
        let counts = &mut fate.counts;
        counts.submitted = task.count.into();
        counts.never_ran = counts.submitted;
        let Some(group) = group else {
            if is_cancelled {
                counts.cancelled = counts.submitted;
            } else {
                counts.rejected = counts.submitted;
            }
            return fate;
        };
        counts.never_ran -= u64::from(group.have_run);
        for task in &group.tasks {
            let mut wait = task.waited;
            if let Phase::Waiting(since) = task.phase {
                wait += (waits_end - since).as_millis() as u64;
            }
            fate.waits.add(wait, 1);
            match task.phase {
                Phase::Running => counts.running += 1,
                Phase::Finished => counts.finished += 1,
                Phase::TimedOut => counts.timed_out += 1,
                Phase::Waiting(_) if !is_cancelled => counts.pending += 1,
                Phase::Waiting(_) | Phase::Cancelled => counts.cancelled += 1,
            }
        }
        fate.evictions = group.evictions;
        fate.lost_hours = hours(group.wasted);
        let loans = group.stays.iter().filter(|stay| stay.is_loan);
        fate.borrowed_hours = hours(loans.map(|stay| stay.millis).sum());
        fate
    }
}

impl TaskCounts {
    fn add(&mut self, other: &Self) {
        self.submitted += other.submitted;
        self.finished += other.finished;
        self.running += other.running;
        self.pending += other.pending;
        self.cancelled += other.cancelled;
        self.timed_out += other.timed_out;
        self.rejected += other.rejected;
        self.never_ran += other.never_ran;
    }
}

impl Row {
    /// Adds `resources` times `factor` to one figure of each.
    fn add(
        &mut self,
        resources: &Resources,
        factor: f64,
        figure: fn(&mut ResourceFigures) -> &mut f64,
    ) {
        if factor == 0.0 {
            return;
        }
        for (name, quantity) in resources {
            let amount = factor * quantity.to_f64();
            if let Some(figures) = self.resources.get_mut(name) {
                *figure(figures) += amount;
            } else if amount != 0.0 {
                *figure(self.resources.entry(name.clone()).or_default()) += amount;
            }
        }
    }

    /// Adds what belongs to the tasks' owner.
    fn add_fate(&mut self, resources: &Resources, fate: &Fate) {
        self.tasks.add(&fate.counts);
        self.waits.add_all(&fate.waits);
        self.evictions += fate.evictions;
        self.add(resources, fate.counts.pending as f64, |it| &mut it.pending);
        self.add(resources, hours(fate.waits.sum()), |it| &mut it.waiting_hours);
        self.add(resources, fate.lost_hours, |it| &mut it.lost_hours);
        self.add(resources, fate.borrowed_hours, |it| &mut it.borrowed_hours);
    }

    fn add_use(&mut self, resources: &Resources, stay: &Stay) {
        self.add(resources, hours(stay.millis), |it| &mut it.used_hours);
        self.add(resources, stay.running.into(), |it| &mut it.allocated);
    }
}

fn hours(millis: u128) -> f64 {
    millis as f64 / MILLIS_PER_HOUR
}

impl Simulation<'_> {
    pub(crate) fn summarize(mut self) -> Summary {
        let end = self.scenario.until.unwrap_or(self.last_activity);
        self.ledger.close(end);
        let names =
            self.scheduler.partitions().map(|(id, _)| self.scheduler.partition_name(id).to_owned());
        let mut summary = Summary {
            end: (end - Time::ZERO).as_secs_f64(),
            total: Row::default(),
            partitions: names.map(|name| (name, Row::default())).collect(),
            queues: BTreeMap::new(),
            loans: self.loans(),
            never_ran: Vec::new(),
            policies: self.policy_counts,
            expectations: self.scenario.expectations.len(),
            failures: std::mem::take(&mut self.failures),
            timeline: self.tracker.take().map(|it| it.recorder.finish(end)).unwrap_or_default(),
            in_bytes: Vec::new(),
        };
        let reasons = self.reasons_for_not_running();
        self.add_capacities(&mut summary, end);
        self.add_work(&mut summary, end);
        let resources = summary.total.resources.keys();
        summary.in_bytes =
            resources.filter(|it| self.scheduler.scale_of(it) == 1).cloned().collect();
        // With a long backlog both the scheduler and this list are large, so one makes room for the other.
        drop(self.scheduler);
        summary.never_ran = never_ran(&self.ledger, self.now, reasons);

        let Summary { total, partitions, queues, .. } = &mut summary;
        for (name, figures) in queues.values_mut().flat_map(|row| &mut row.resources) {
            let whole = total.resources.get(name);
            (figures.capacity, figures.capacity_hours) =
                whole.map_or((0.0, 0.0), |it| (it.capacity, it.capacity_hours));
        }
        partitions.retain(|_, row| row.tasks.submitted > 0 || !row.resources.is_empty());
        for row in partitions.values_mut().chain(queues.values_mut()).chain([total]) {
            row.waiting = std::mem::take(&mut row.waits).into_figures();
        }
        summary
    }

    fn add_capacities(&self, summary: &mut Summary, end: Time) {
        for (capacity, own) in self.ledger.capacities.iter().zip(summary.partitions.values_mut()) {
            for row in [own, &mut summary.total] {
                let past = capacity.past.iter().map(|(resources, lasted)| (resources, *lasted));
                for (resources, lasted) in past.chain([(&capacity.now, end - capacity.since)]) {
                    row.add(resources, hours(lasted.as_millis()), |it| &mut it.capacity_hours);
                }
                row.add(&capacity.now, 1.0, |it| &mut it.capacity);
            }
        }
    }

    fn add_work(&self, Summary { total, partitions, queues, .. }: &mut Summary, end: Time) {
        let submitted = self.ledger.jobs.iter().filter(|record| record.job.submit() <= self.now);
        for record in submitted {
            let (job, groups) = (record.job, record.groups());
            let queue = queues.entry(job.queue().to_owned()).or_default();
            for (index, task) in job.tasks().iter().enumerate() {
                let group = groups.get(index);
                let home = self
                    .scheduler
                    .home_of(job.queue(), task)
                    .ok()
                    .and_then(|home| partitions.get_mut(home));
                let fate = Fate::of(task, group, &record.stage, end);
                for row in [&mut *total, &mut *queue].into_iter().chain(home) {
                    row.add_fate(&task.resources, &fate);
                }
                for stay in group.iter().flat_map(|group| &group.stays) {
                    queue.add_use(&task.resources, stay);
                    for row in [&mut *total, &mut partitions[stay.partition.index()]] {
                        row.add_use(&task.resources, stay);
                        if stay.is_loan {
                            row.add(&task.resources, hours(stay.millis), |it| &mut it.lent_hours);
                        }
                    }
                }
            }
        }
    }

    fn loans(&self) -> Vec<Loan> {
        let mut sums = BTreeMap::<(&str, &str), BTreeMap<&String, f64>>::new();
        for record in self.ledger.jobs.iter().filter(|record| record.has_placed_tasks()) {
            for (task, group) in record.job.tasks().iter().zip(record.groups().iter()) {
                let Ok(home) = self.scheduler.home_of(record.job.queue(), task) else { continue };
                for stay in group.stays.iter().filter(|stay| stay.is_loan) {
                    let sum = sums
                        .entry((self.scheduler.partition_name(stay.partition), home))
                        .or_default();
                    for (resource, quantity) in &task.resources {
                        *sum.entry(resource).or_default() += quantity.to_f64() * hours(stay.millis);
                    }
                }
            }
        }
        let mut loans = Vec::new();
        for ((lender, borrower), sum) in sums {
            let used = sum.into_iter().filter(|(_, hours)| *hours > 0.0);
            let hours = BTreeMap::from_iter(used.map(|(name, hours)| (name.clone(), hours)));
            if !hours.is_empty() {
                loans.push(Loan { lender: lender.into(), borrower: borrower.into(), hours });
            }
        }
        loans
    }

    /// For the first jobs that [`never_ran`] lists.
    fn reasons_for_not_running(&mut self) -> Vec<Option<Why>> {
        let mut reasons = Vec::new();
        for record in with_tasks_that_never_ran(&self.ledger, self.now).take(MAX_EXPLAINED) {
            reasons.push(match &record.stage {
                Stage::Rejected(error) => Some(("rejected", error.to_string())),
                Stage::TimedOut => Some(("timed-out", "its gang's time was up first".to_owned())),
                Stage::Cancelled(_) => Some(("cancelled", "it was cancelled first".to_owned())),
                _ => {
                    let explanation = self
                        .scheduler
                        .job(record.job.name())
                        .and_then(|id| self.scheduler.explain(id, None));
                    explanation
                        .and_then(|it| it.waiting.into_iter().next())
                        .map(|it| (it.reason.code(), it.summary))
                }
            });
        }
        reasons
    }
}

/// A [`NeverRan::reason`] and its [`NeverRan::detail`].
type Why = (&'static str, String);

fn with_tasks_that_never_ran<'a>(
    ledger: &'a Ledger<'a>,
    now: Time,
) -> impl Iterator<Item = &'a JobRecord<'a>> {
    ledger.jobs.iter().filter(move |record| record.job.submit() <= now && record.never_ran() > 0)
}

fn never_ran(ledger: &Ledger<'_>, now: Time, reasons: Vec<Option<Why>>) -> Vec<NeverRan> {
    let mut jobs = Vec::with_capacity(with_tasks_that_never_ran(ledger, now).count());
    let mut reasons = reasons.into_iter();
    for record in with_tasks_that_never_ran(ledger, now) {
        let (reason, detail) = reasons.next().flatten().unzip();
        let job = record.job.name().to_owned();
        jobs.push(NeverRan { job, tasks: record.never_ran(), reason, detail });
    }
    jobs
}
