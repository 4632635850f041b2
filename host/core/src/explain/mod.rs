//! Why a job waits. Every verdict here comes from the functions that the loop itself calls.

mod obstacles;
mod trust;
mod wording;

use std::collections::BTreeMap;

use self::obstacles::Obstacle;
use crate::ids::{CohortId, NodeId, PartitionId};
use crate::place::{Bid, Member};
use crate::resources::Amounts;
use crate::tally::When;
use crate::trust::Trust;
use crate::{JobId, Scheduler, Time};

/// The most remedies that one report lists.
const MAX_REMEDIES: usize = 5;

/// The state of a job, and what keeps its waiting tasks from running.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation {
    /// How many of its tasks run.
    pub running: usize,
    /// How many are done.
    pub finished: usize,
    /// One report for each group that has waiting tasks. A gang has one in all.
    pub waiting: Vec<TaskReport>,
}

/// Why some tasks wait.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TaskReport {
    /// The name of the group; for a gang, that of the first member to find no node.
    pub task: String,
    /// How many wait.
    pub count: usize,
    /// When the oldest became pending.
    pub since: Time,
    /// The main reason.
    pub reason: Reason,
    /// The same in words.
    pub summary: String,
    /// What becomes of each node, by partition, the home first. Empty while evictions are under way.
    pub partitions: Vec<PartitionReport>,
    /// Changes, each of which would by itself let the task be placed.
    pub remedies: Vec<Remedy>,
}

/// What becomes of one partition's nodes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PartitionReport {
    /// The partition's name.
    pub partition: String,
    /// Whether it is the task's home.
    pub is_home: bool,
    /// How many of its nodes were looked at.
    pub nodes: usize,
    /// The checks, in order: every clause, and each other check that rules out a node.
    pub steps: Vec<Step>,
}

/// One check.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Step {
    /// Its kind.
    pub reason: Reason,
    /// The check in words.
    pub detail: String,
    /// How many nodes have passed it and all before it.
    pub left: usize,
    /// If the check rests on trust: the commonest verdicts on the nodes that it rules out.
    pub verdicts: Vec<VerdictReport>,
}

/// Nodes that have the same trust for the same reason.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VerdictReport {
    /// Their trust.
    pub trust: Trust,
    /// The verdict's reason, or why no verdict is in force.
    pub reason: String,
    /// How many nodes.
    pub nodes: usize,
    /// The name of one.
    pub example: String,
}

/// A change that removes the only obstacle on some nodes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Remedy {
    /// The kind of obstacle.
    pub reason: Reason,
    /// The change in words.
    pub change: String,
    /// How many nodes it would open.
    pub nodes: usize,
    /// The name of one.
    pub example: String,
}

macro_rules! reasons {
    ($($(#[$doc:meta])* $name:ident = $code:literal,)*) => {
        /// A kind of obstacle.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Reason { $($(#[$doc])* $name,)* }

        impl Reason {
            /// Every reason.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// A stable name.
            pub fn code(self) -> &'static str {
                match self { $(Self::$name => $code,)* }
            }
        }
    };
}

reasons! {
    /// The home has no nodes.
    NoNodes = "no-nodes",
    /// The node is down.
    NodeDown = "node-down",
    /// The node takes no new work.
    NodeDraining = "node-draining",
    /// A clause of `require` fails.
    Constraint = "constraint",
    /// The task avoids the node.
    Avoid = "avoid",
    /// Locality, hard or not yet relaxed, rules the node out.
    Locality = "locality",
    /// The trust policy does not admit the task to the node.
    Trust = "trust",
    /// The node would be too small even if it were empty.
    TooLarge = "too-large",
    /// The nodes have too little free, even taken together.
    Capacity = "capacity",
    /// There is enough free, but not on one node or device.
    Fragmented = "fragmented",
    /// The room is held for a task that waits for evictions.
    Held = "held",
    /// The room is reserved for a task that has waited long.
    Reserved = "reserved",
    /// A queue's limit.
    QueueLimit = "queue-limit",
    /// The user's limit.
    UserLimit = "user-limit",
    /// A queue runs as many jobs as it may.
    JobLimit = "job-limit",
    /// Part of the gang fits but not all, or it is being evicted.
    Gang = "gang",
    /// The task has room held, and its victims have not yet left.
    AwaitingEviction = "awaiting-eviction",
    /// The driver has refused to evict a task that is in the way.
    EvictionRefused = "eviction-refused",
    /// The task does not borrow.
    NoBorrow = "no-borrow",
    /// The task's `borrow-from` leaves the lender out.
    BorrowFrom = "borrow-from",
    /// No grant covers the task.
    NotLent = "not-lent",
    /// The lender's policy or the trust policy has failed, or has not answered yet.
    PolicyFault = "policy-fault",
    /// The grant's grace is below the task's `min-grace`.
    MinGrace = "min-grace",
    /// The grant's wait is not over.
    LoanWait = "loan-wait",
    /// The grant's limit.
    GrantLimit = "grant-limit",
    /// Nothing is in the way here.
    Fits = "fits",
}

impl Scheduler {
    /// Says why a job's tasks wait, over all nodes or on one. `None` if the job has ended.
    /// Call it when [`Self::decide`] has nothing more to say.
    pub fn explain(&mut self, id: JobId, node: Option<NodeId>) -> Option<Explanation> {
        self.apply_new_topology();
        let job = self.jobs.get(&id)?;
        let running = job.runs().count();
        let finished =
            job.groups.iter().map(|group| group.tasks.len()).sum::<usize>() - job.unfinished;
        let mut waiting = self.report_holds(id);
        if job.is_gang && running > 0 && running < job.unfinished {
            let summary = format!(
                "{running} of the gang's tasks are still being evicted; it then waits whole"
            );
            waiting.push(TaskReport::plain(
                &job.groups[0].name,
                job.unfinished - running,
                self.now,
                Reason::Gang,
                summary,
            ));
        }
        let mut groups: BTreeMap<u32, (usize, (Time, CohortId))> = BTreeMap::new();
        for &cohort in &job.cohorts {
            let (tasks, age) =
                (&self.pending.cohorts[cohort].tasks, (self.next_unit(cohort).since, cohort));
            let (count, oldest) = groups.entry(tasks[0].group).or_insert((0, age));
            (*count, *oldest) = (*count + tasks.len(), age.min(*oldest));
        }
        waiting.extend(
            groups
                .into_values()
                .map(|(count, (_, cohort))| self.report_cohort(cohort, count, node)),
        );
        Some(Explanation { running, finished, waiting })
    }

    fn report_holds(&self, id: JobId) -> Vec<TaskReport> {
        let job = &self.jobs[&id];
        let mut reports: BTreeMap<u32, TaskReport> = BTreeMap::new();
        for hold in job.holds.iter().map(|hold| &self.holds[hold]) {
            let first = &hold.seats[0];
            let report = reports.entry(first.task.group).or_insert_with(|| {
                let until = match self.last_grace_on(first.node) {
                    Some(due) => format!("their grace ends at {due}"),
                    None => "they have been told to stop".to_owned(),
                };
                let summary = format!(
                    "room is held on {} while other tasks are evicted; {until}",
                    self.node_name(first.node)
                );
                TaskReport::plain(
                    &job.groups[first.task.group as usize].name,
                    0,
                    hold.since,
                    Reason::AwaitingEviction,
                    summary,
                )
            });
            (report.count, report.since) =
                (report.count + hold.seats.len(), report.since.min(hold.since));
        }
        reports.into_values().collect()
    }

    fn report_cohort(
        &mut self,
        cohort: CohortId,
        count: usize,
        only: Option<NodeId>,
    ) -> TaskReport {
        let (unit, class) = (self.next_unit(cohort), self.pending.cohorts[cohort].class);
        let mut bid = self.bid_for(class, &unit);
        // A gang is explained where it gets stuck: with the members that do fit in their places.
        let seating = (unit.members.len() > 1)
            .then(|| self.seat_greedily(&unit, &mut bid, Self::find_anywhere));
        let member =
            seating.as_ref().and_then(|seating| seating.unseated).unwrap_or(&unit.members[0]);
        let mut seats = seating.as_ref().map_or(&[][..], |seating| &seating.seats);
        if seats.len() == unit.members.len() {
            self.unseat(std::mem::take(&mut seats), &mut bid);
        }
        let name = self.jobs[&member.task.job].groups[member.task.group as usize].name.clone();
        let mut report =
            TaskReport::plain(&name, count, unit.since, Reason::NoNodes, String::new());
        let mut unseated = Amounts::default();
        unit.members.iter().for_each(|member| unseated.add_times(&member.shape.needs.request, 1));
        seats.iter().for_each(|seat| unseated.add_times(seat.request(), -1));
        self.survey(
            member,
            self.pending.classes[class].needs_job_slot(),
            &bid,
            only,
            &unseated,
            &mut report,
        );
        if unit.members.len() > seats.len() + 1 {
            // Room for one more task would not start the gang.
            report.remedies.retain(|it| !matches!(it.reason, Reason::Capacity | Reason::TooLarge));
        }
        if !seats.is_empty() {
            report.reason = Reason::Gang;
            report.summary = format!(
                "only {} of the gang's {count} tasks fit; with those in place, {}",
                seats.len(),
                report.summary
            );
        }
        self.unseat(seats, &mut bid);
        if only.is_none() {
            self.report_refusals(member, &mut report);
        }
        report
    }

    fn report_refusals(&mut self, member: &Member, report: &mut TaskReport) {
        let refused = self.refused_victims(&member.shape, &member.shape.needs.request);
        if let Some((retry, run)) = refused.first() {
            let seat = &self.runs[*run].seat;
            report.reason = Reason::EvictionRefused;
            report.summary = format!(
                "the eviction of `{}` from {} was refused, and can be tried again at {retry}; until then {}",
                self.jobs[&seat.task.job].name,
                self.node_name(seat.node),
                report.summary
            );
        }
    }

    fn survey(
        &mut self,
        member: &Member,
        needs_job_slot: bool,
        bid: &Bid,
        only: Option<NodeId>,
        unseated: &Amounts,
        report: &mut TaskReport,
    ) {
        let home = member.shape.needs.home;
        let mut by_partition: BTreeMap<(bool, PartitionId), Vec<NodeId>> = BTreeMap::new();
        for node in self.node_ids().filter(|node| only.is_none_or(|only| only == *node)) {
            let partition = self.nodes[node].partition;
            by_partition.entry((partition != home, partition)).or_default().push(node);
        }
        report.summary = format!("its home `{}` has no nodes", self.partition_name(home));
        let mut remedies = Vec::new();
        for ((_, partition), nodes) in by_partition {
            let obstacles = self.obstacles(member, partition, &nodes, needs_job_slot, bid);
            let steps = self.funnel(member, partition, &nodes, &obstacles);
            if partition == home || only.is_some() {
                // The check that rules out the last nodes is the nearest miss.
                (report.reason, report.summary) = match steps.iter().find(|step| step.left == 0) {
                    Some(step) => (step.reason, wording::summary(step)),
                    None => (Reason::Fits, "nothing is in its way here".to_owned()),
                };
            }
            let mut alone: BTreeMap<Obstacle, Vec<NodeId>> = BTreeMap::new();
            for (node, own) in nodes.iter().zip(&obstacles) {
                if let [only] = own[..] {
                    alone.entry(only).or_default().push(*node);
                }
            }
            remedies.extend(alone.into_iter().map(|(obstacle, nodes)| {
                self.remedy(member, partition, obstacle, &nodes, unseated)
            }));
            let (is_home, partition) =
                (partition == home, self.partition_name(partition).to_owned());
            report.partitions.push(PartitionReport {
                partition,
                is_home,
                nodes: nodes.len(),
                steps,
            });
        }
        if report.reason == Reason::NoNodes {
            let lenders =
                report.partitions.iter().filter_map(|it| Some((&it.partition, it.steps.last()?)));
            if let Some((lender, step)) =
                lenders.min_by_key(|(_, step)| step.reason == Reason::NotLent)
            {
                report.summary += &format!(", and in `{lender}` {}", wording::summary(step));
            }
        }
        for remedy in remedies {
            match report.remedies.iter_mut().find(|other| other.change == remedy.change) {
                Some(same) => same.nodes += remedy.nodes,
                None => report.remedies.push(remedy),
            }
        }
        report.remedies.truncate(MAX_REMEDIES);
    }

    /// Charges each node to the first check that it fails.
    fn funnel(
        &self,
        member: &Member,
        partition: PartitionId,
        nodes: &[NodeId],
        obstacles: &[Vec<Obstacle>],
    ) -> Vec<Step> {
        let clauses = (0..member.shape.own_tests().count()).map(Obstacle::Clause);
        let mut stopped: BTreeMap<_, _> = clauses.map(|clause| (clause, Vec::new())).collect();
        for (node, own) in nodes.iter().zip(obstacles) {
            own.first().inspect(|first| stopped.entry(**first).or_default().push(*node));
        }

        let is_short = |own: &[Obstacle]| matches!(own.first(), Some(Obstacle::Short(_)));
        let short = || {
            nodes
                .iter()
                .zip(obstacles)
                .filter(|(_, own)| is_short(own))
                .map(|(node, _)| &self.nodes[*node])
        };
        let is_fragmented = member.shape.needs.request.iter().all(|(resource, units)| {
            short().map(|node| node.free(resource, When::Throughout).max(0)).sum::<i64>() >= units
        });

        let mut left = nodes.len();
        let mut steps = Vec::new();
        for (obstacle, nodes) in stopped {
            if left > 0 {
                left -= nodes.len();
                let verdicts = self.report_verdicts(&member.shape, obstacle, &nodes);
                let (reason, detail) = self.describe(member, partition, obstacle, is_fragmented);
                steps.push(Step { reason, detail, left, verdicts });
            }
        }
        steps
    }
}

impl TaskReport {
    fn plain(task: &str, count: usize, since: Time, reason: Reason, summary: String) -> Self {
        Self {
            task: task.to_owned(),
            count,
            since,
            reason,
            summary,
            partitions: Vec::new(),
            remedies: Vec::new(),
        }
    }
}
