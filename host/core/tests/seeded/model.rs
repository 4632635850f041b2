//! The cluster as the decisions leave it. Nothing here is indexed or kept as a sum.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use heddle_core::sharing::Grant;
use heddle_core::{
    Allowance, Config, EvictionReason, JobId, JobSpec, NodeSpec, Portion, QueueConfig, Resources,
    RunId, TaskSpec, Time,
};

use crate::generate::{PARTITIONS, QUEUES};
use crate::plain::{self, Around, Attributes, Tenant};
use crate::trust::{Admissions, Distrust, NodeTrust};

/// cpu, memory and gpu, in the scheduler's units and order.
pub(crate) type Units = [i64; 3];

/// A job, a group and an index.
pub(crate) type Task = (JobId, u32, u32);

pub(crate) fn units(resources: &Resources, absent: i64) -> Units {
    [("cpu", 1000), ("memory", 1), ("gpu", 1000)]
        .map(|(name, scale)| resources.get(name).map_or(absent, |it| it.to_units(scale).unwrap()))
}

pub(crate) fn sum<'a>(seats: impl IntoIterator<Item = &'a Seat>) -> Units {
    seats.into_iter().fold([0; 3], |sum, seat| std::array::from_fn(|r| sum[r] + seat.request[r]))
}

/// A queue and those above it, from the top down, as positions in `QUEUES`.
pub(crate) fn chain(queue: usize) -> &'static [usize] {
    [&[0][..], &[1], &[2], &[2, 3], &[2, 4]][queue]
}

pub(crate) fn position(names: &[&str], name: &str) -> usize {
    names.iter().position(|known| *known == name).unwrap()
}

pub(crate) struct Node {
    pub(crate) attributes: Attributes,
    pub(crate) partition: usize,
    pub(crate) capacity: Units,
    /// Whether it takes work.
    pub(crate) is_up: bool,
    pub(crate) is_draining: bool,
    pub(crate) trust: NodeTrust,
}

impl Node {
    pub(crate) fn new(spec: NodeSpec) -> Self {
        let (partition, mut attributes) = (position(&PARTITIONS, &spec.partition), spec.attributes);
        attributes.extend([("node".into(), spec.name), ("partition".into(), spec.partition)]);
        attributes.extend(spec.rack.map(|rack| ("rack".into(), rack)));
        let (capacity, trust) = (units(&spec.resources, 0), NodeTrust::default());
        Self { attributes, partition, capacity, is_up: true, is_draining: false, trust }
    }
}

#[derive(Clone)]
pub(crate) struct Seat {
    pub(crate) task: Task,
    pub(crate) job: Rc<JobSpec>,
    pub(crate) queue: usize,
    pub(crate) home: usize,
    pub(crate) request: Units,
    pub(crate) node: usize,
    pub(crate) gpus: Vec<u16>,
}

impl Seat {
    pub(crate) fn spec(&self) -> &TaskSpec {
        &self.job.tasks[self.task.1 as usize]
    }

    pub(crate) fn is_under(&self, queue: usize) -> bool {
        chain(self.queue).contains(&queue)
    }
}

pub(crate) struct Run {
    pub(crate) seat: Seat,
    /// For a loan: its grace, and the grant that covers it.
    pub(crate) grace: Duration,
    pub(crate) grant: Option<usize>,
    pub(crate) is_stranded: bool,
    pub(crate) notice: Option<(Time, EvictionReason)>,
    pub(crate) noticed_at: Time,
    pub(crate) is_requested: bool,
    pub(crate) spared_until: Option<Time>,
    /// Whether it started from a hold since the last input.
    pub(crate) may_be_shielded: bool,
    pub(crate) distrust: Distrust,
}

impl Run {
    /// Whether it has notice of an eviction that is for nobody's sake.
    pub(crate) fn is_called_away(&self) -> bool {
        matches!(self.notice, Some((_, EvictionReason::Recall | EvictionReason::Trust)))
    }

    pub(crate) fn is_leaving(&self) -> bool {
        self.is_requested || (self.notice.is_some() && !self.is_called_away())
    }
}

#[derive(Default)]
pub(crate) struct Lender {
    pub(crate) grants: Vec<Grant>,
    pub(crate) is_open: bool,
}

#[derive(Default)]
pub(crate) struct Model {
    pub(crate) config: Config,
    pub(crate) now: Time,
    pub(crate) nodes: Vec<Node>,
    pub(crate) jobs: BTreeMap<JobId, Rc<JobSpec>>,
    pub(crate) cancelled: Vec<JobId>,
    /// Since when; held tasks are among them.
    pub(crate) pending: BTreeMap<Task, Time>,
    pub(crate) runs: BTreeMap<RunId, Run>,
    pub(crate) held: Vec<Seat>,
    /// The tasks whose holds have ended in the present batch of decisions.
    pub(crate) released: Vec<Task>,
    pub(crate) reserved: Vec<(Task, usize)>,
    pub(crate) lenders: [Lender; 3],
    pub(crate) admissions: Admissions,
}

impl Model {
    pub(crate) fn seat(&self, task: Task, node: usize, gpus: Vec<u16>) -> Seat {
        let job = self.jobs[&task.0].clone();
        let spec = &job.tasks[task.1 as usize];
        let (queue, home) = (
            position(&QUEUES, &job.queue),
            position(&PARTITIONS, spec.partition.as_ref().unwrap()),
        );
        Seat { task, queue, home, request: units(&spec.resources, 0), job, node, gpus }
    }

    pub(crate) fn partition(&self, node: usize) -> usize {
        self.nodes[node].partition
    }

    pub(crate) fn is_loan(&self, seat: &Seat) -> bool {
        self.partition(seat.node) != seat.home
    }

    pub(crate) fn running(&self, keep: impl Fn(&Run) -> bool) -> Vec<&Seat> {
        self.runs.values().filter(|run| keep(run)).map(|run| &run.seat).collect()
    }

    /// The runs that are evicted together with `run`.
    pub(crate) fn companions<'a>(&'a self, run: &'a Run) -> impl Iterator<Item = &'a Run> {
        let all = run.seat.job.gang.then(|| self.runs.values()).into_iter().flatten();
        all.filter(|it| it.seat.task.0 == run.seat.task.0)
            .chain((!run.seat.job.gang).then_some(run))
    }

    pub(crate) fn queue(&self, queue: usize) -> &QueueConfig {
        self.config.queues.get(queue).unwrap_or_else(|| &self.config.queues[2].queues[queue - 3])
    }

    pub(crate) fn is_limited(&self, seat: &Seat) -> bool {
        let mut queues = chain(seat.queue).iter().map(|queue| self.queue(*queue));
        queues.any(|queue| queue.limit.everywhere.is_some() || queue.user_limit.is_some())
    }

    pub(crate) fn is_preemptible(&self, seat: &Seat) -> bool {
        let tasks =
            if seat.job.gang { &seat.job.tasks[..] } else { std::slice::from_ref(seat.spec()) };
        self.queue(seat.queue).preemptible == Some(true)
            && tasks.iter().all(|task| task.preemptible)
    }

    fn capacity(&self, partition: usize) -> Units {
        let nodes = (0..self.nodes.len())
            .filter(|node| self.nodes[*node].is_up && self.partition(*node) == partition);
        let is_draining =
            |node: usize| self.nodes[node].is_draining && self.partition(node) == partition;
        nodes.fold(sum(self.running(|run| is_draining(run.seat.node))), |sum, node| {
            std::array::from_fn(|r| sum[r] + self.nodes[node].capacity[r])
        })
    }

    fn portion(allowance: &Allowance, whole: Units, absent: i64) -> Units {
        match &allowance.everywhere {
            Some(Portion::Share(share)) => whole.map(|it| share.of(it as u64) as i64),
            Some(Portion::Resources(resources)) => units(resources, absent),
            _ => [absent; 3],
        }
    }

    fn guarantee(&self, queue: usize, partition: usize) -> Units {
        let capacity = self.capacity(partition);
        let guarantee = chain(queue)
            .iter()
            .fold(capacity, |whole, it| Self::portion(&self.queue(*it).guarantee, whole, 0));
        if capacity == [0; 3] { capacity } else { guarantee }
    }

    /// Whether `seat` is within its queues' and its user's limits, beside `others`.
    pub(crate) fn is_within_limits(&self, seat: &Seat, others: &[&Seat]) -> bool {
        if !self.is_limited(seat) {
            return true;
        }
        let partition = self.partition(seat.node);
        let fits = |limit: Units, shares: &dyn Fn(&Seat) -> bool| {
            let used = sum(others
                .iter()
                .copied()
                .filter(|it| self.partition(it.node) == partition && shares(it)));
            (0..3).all(|r| seat.request[r] == 0 || used[r] + seat.request[r] <= limit[r])
        };
        let mut whole = self.capacity(partition);
        chain(seat.queue).iter().all(|&queue| {
            let limit = Self::portion(&self.queue(queue).limit, whole, i64::MAX);
            whole = std::array::from_fn(|r| whole[r].min(limit[r]));
            let user_limit =
                self.queue(queue).user_limit.as_ref().map(|it| Self::portion(it, whole, i64::MAX));
            fits(limit, &|other| other.is_under(queue))
                && user_limit.is_none_or(|limit| {
                    fits(limit, &|other| other.queue == queue && other.job.user == seat.job.user)
                })
        })
    }

    pub(crate) fn has_job_slot(&self, seat: &Seat) -> bool {
        let active = || self.runs.values().map(|run| &run.seat).chain(&self.held);
        let has_room = |queue: &usize| {
            self.queue(*queue).max_running_jobs.is_none_or(|max| {
                let jobs: BTreeSet<_> =
                    active().filter(|it| it.is_under(*queue)).map(|it| it.task.0).collect();
                jobs.len() < max as usize
            })
        };
        chain(seat.queue).iter().all(has_room)
            || active().map(|it| &it.task).chain(&self.released).any(|task| task.0 == seat.task.0)
    }

    pub(crate) fn device_room(&self, node: usize, others: &[&Seat]) -> Vec<i64> {
        let users =
            |device| others.iter().filter(move |it| it.node == node && it.gpus.contains(&device));
        let devices = 0..(self.nodes[node].capacity[2] / 1000) as u16;
        devices
            .map(|device| 1000 - users(device).map(|it| it.request[2].min(1000)).sum::<i64>())
            .collect()
    }

    /// Whether `seat`, with its own devices, fits on its node beside `others`.
    pub(crate) fn has_room(&self, seat: &Seat, others: &[&Seat]) -> bool {
        let (node, used) =
            (&self.nodes[seat.node], sum(others.iter().copied().filter(|it| it.node == seat.node)));
        let (room, gpu) = (self.device_room(seat.node, others), seat.request[2]);
        node.is_up
            && (0..3).all(|r| seat.request[r] == 0 || used[r] + seat.request[r] <= node.capacity[r])
            && seat.gpus.len() as u64 == (gpu as u64).div_ceil(1000)
            && seat.gpus.iter().all(|device| {
                room.get(usize::from(*device)).is_some_and(|room| *room >= gpu.min(1000))
            })
    }

    fn tenant<'a>(&'a self, seat: &'a Seat) -> Tenant<'a> {
        Tenant { job: &seat.job, task: seat.spec(), node: &self.nodes[seat.node].attributes }
    }

    pub(crate) fn meets_constraints(&self, seat: &Seat, others: &[&Seat]) -> bool {
        let others = || others.iter().map(|other| self.tenant(other)).collect::<Vec<_>>();
        let (spec, node) = (seat.spec(), &self.nodes[seat.node].attributes);
        let is_in = |places: &heddle_core::Places| {
            places.nodes.contains(&node["node"])
                || node.get("rack").is_some_and(|it| places.racks.contains(it))
        };
        let holds = |expr| {
            let nodes = self.nodes.iter().map(|it| &it.attributes);
            plain::holds(
                expr,
                self.tenant(seat),
                Around { running: &others(), nodes: &Vec::from_iter(nodes) },
            )
        };
        spec.require.as_deref().is_none_or(holds)
            && self.is_admitted(seat)
            && (spec.avoid.is_empty() || !is_in(&spec.avoid))
            && (!spec.locality.hard
                || spec.locality.places.is_empty()
                || is_in(&spec.locality.places))
    }

    pub(crate) fn has_waited_enough_for(&self, seat: &Seat) -> bool {
        let (places, settings) = (&seat.spec().locality.places, &self.config.settings);
        if places.is_empty() {
            return true;
        }
        let (waited, node) =
            (self.now - self.pending[&seat.task], &self.nodes[seat.node].attributes);
        let named = self
            .nodes
            .iter()
            .map(|it| &it.attributes)
            .filter(|it| places.nodes.contains(&it["node"]));
        let mut racks = named.filter_map(|it| it.get("rack")).chain(&places.racks);
        seat.spec().locality.hard
            || places.nodes.contains(&node["node"])
            || waited >= settings.any_after
            || ((places.nodes.is_empty() || waited >= settings.rack_after)
                && racks.any(|it| Some(it) == node.get("rack")))
    }

    /// The first of the lender's grants that takes the loan. `waited` is `None` for a running one.
    pub(crate) fn grant_for(&self, seat: &Seat, waited: Option<Duration>) -> Option<usize> {
        let lender = self.partition(seat.node);
        let mut terms: Vec<_> =
            chain(seat.queue).iter().map(|queue| &self.queue(*queue).borrowing).collect();
        terms.push(&self.config.partitions[seat.home].borrowing);
        self.lenders[lender].grants.iter().enumerate().position(|(index, grant)| {
            let held = sum(self
                .runs
                .values()
                .filter(|run| self.partition(run.seat.node) == lender && run.grant == Some(index))
                .map(|run| &run.seat));
            let fits = |&(r, limit): &(u32, u64)| {
                seat.request[r as usize] == 0
                    || (held[r as usize] + seat.request[r as usize]) as u64 <= limit
            };
            grant.borrowers.contains(&(seat.home as u32))
                && (grant.queues.is_empty()
                    || grant.queues.iter().any(|subtree| seat.is_under(position(&QUEUES, subtree))))
                && terms.iter().all(|it| {
                    it.min_grace <= grant.grace
                        && it.from.as_ref().is_none_or(|from| from[0] == PARTITIONS[lender])
                })
                && waited.is_none_or(|waited| waited >= grant.wait)
                && grant.limit.iter().all(fits)
        })
    }

    pub(crate) fn new_loan(&self, seat: &Seat) -> Option<usize> {
        let may_borrow = seat.spec().borrow
            && self.is_preemptible(seat)
            && self.lenders[self.partition(seat.node)].is_open;
        self.grant_for(seat, Some(self.now - self.pending[&seat.task])).filter(|_| may_borrow)
    }

    pub(crate) fn adopt(&mut self, lender: usize, grants: &[Grant]) {
        let is_valid = |grant: &&Grant| {
            !grant.borrowers.is_empty()
                && grant.borrowers.iter().all(|id| *id < 3 && *id != grant.lender)
                && grant.queues.iter().all(|queue| queue != "nowhere")
                && grant.limit.iter().all(|(resource, _)| *resource < 3)
        };
        let mut grants: Vec<_> = grants
            .iter()
            .filter(|it| it.lender as usize == lender)
            .filter(is_valid)
            .cloned()
            .collect();
        grants
            .iter_mut()
            .for_each(|grant| grant.grace = grant.grace.min(self.config.settings.max_grace));
        self.lenders[lender] = Lender { grants, is_open: true };

        let is_loan_here = |run: &Run| {
            self.partition(run.seat.node) == lender && self.is_loan(&run.seat) && !run.is_stranded
        };
        let loans: Vec<_> =
            self.runs.iter().filter(|(_, run)| is_loan_here(run)).map(|(id, _)| *id).collect();
        loans.iter().for_each(|id| self.run(*id).grant = None);
        loans.iter().for_each(|id| self.run(*id).grant = self.grant_for(&self.runs[id].seat, None));
    }

    pub(crate) fn run(&mut self, id: RunId) -> &mut Run {
        self.runs.get_mut(&id).expect("the decision is about a live run")
    }

    pub(crate) fn is_uncovered(&self, run: &Run) -> bool {
        self.is_loan(&run.seat) && run.grant.is_none() && !run.is_stranded
    }

    /// Whether `claimant` may evict `victim` from its home. `own` holds the claimant and what its
    /// queues will run; `theirs` what the victim's still do.
    pub(crate) fn right(
        &self,
        claimant: &Seat,
        own: &[&Seat],
        victim: &Seat,
        theirs: &[&Seat],
    ) -> Option<EvictionReason> {
        let home = claimant.home;
        if self.partition(victim.node) != home || !self.is_preemptible(victim) {
            return None;
        }
        if self.is_loan(victim) {
            return Some(EvictionReason::Reclaim);
        }
        if claimant.queue == victim.queue {
            let outranks = self.queue(claimant.queue).preempt == Some(true)
                && claimant.job.priority > victim.job.priority;
            return (self.config.settings.preemption && outranks)
                .then_some(EvictionReason::Priority);
        }
        let is_within = |queue: usize, seat: &Seat, all: &[&Seat]| {
            let guarantee = self.guarantee(queue, home);
            let is_idle_victim = seat.request == [0; 3] && seat.task == victim.task;
            (0..3).any(|r| guarantee[r] > 0 && (seat.request[r] > 0 || is_idle_victim)) && {
                let used = sum(all
                    .iter()
                    .copied()
                    .filter(|it| it.home == home && !self.is_loan(it) && it.is_under(queue)));
                (0..3).all(|r| guarantee[r] == 0 || used[r] <= guarantee[r])
            }
        };
        let is_owed = chain(claimant.queue)
            .iter()
            .any(|it| !victim.is_under(*it) && is_within(*it, claimant, own));
        let is_above = || {
            chain(victim.queue)
                .iter()
                .all(|it| claimant.is_under(*it) || !is_within(*it, victim, theirs))
        };
        (self.config.settings.preemption && is_owed && is_above())
            .then_some(EvictionReason::Guarantee)
    }
}
