//! The cluster as the decisions leave it. Nothing here is indexed or kept as a sum.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use heddle_core::trust::{Trust, WorkClass};
use heddle_core::{
    Allowance, Config, EvictionReason, JobId, JobSpec, NodeSpec, Portion, QueueConfig, Resources,
    RunId, TaskSpec, Time,
};

use heddle_grammar::Expr;

use crate::gangs::is_rigid;
use crate::generate::{PARTITIONS, QUEUES};
use crate::graces::KeptGrace;
use crate::law_7::Reserved;
use crate::loans::{Cover, Lender};
use crate::occupants::Occupant;
use crate::plain::{self, Around, Attributes, PlacedOccupant, Tenant};
use crate::trust::{Admissions, Distrust, Doubt, NodeTrust};

/// cpu, memory and gpu, in the scheduler's units and order.
pub(crate) type Units = [i64; 3];

/// A job, a group and an index.
pub(crate) type Task = (JobId, u32, u32);

pub(crate) fn units(resources: &Resources, absent: i64) -> Units {
    [("cpu", 1000), ("memory", 1), ("gpu", 1000)]
        .map(|(name, scale)| resources.get(name).map_or(absent, |it| it.to_units(scale).unwrap()))
}

pub(crate) fn add(left: Units, right: Units) -> Units {
    std::array::from_fn(|r| left[r] + right[r])
}

pub(crate) fn sum<'a>(allocations: impl IntoIterator<Item = &'a Allocation>) -> Units {
    allocations.into_iter().fold([0; 3], |sum, allocation| add(sum, allocation.request))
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
    /// That of its drain. It is up until then.
    pub(crate) deadline: Option<Time>,
    pub(crate) trust: NodeTrust,
}

impl Node {
    fn new(spec: NodeSpec) -> Self {
        let (partition, mut attributes) = (position(&PARTITIONS, &spec.partition), spec.attributes);
        attributes.extend([("node".into(), spec.name), ("partition".into(), spec.partition)]);
        attributes.extend(spec.rack.map(|rack| ("rack".into(), rack)));
        let (capacity, trust) = (units(&spec.resources, 0), NodeTrust::default());
        Self {
            attributes,
            partition,
            capacity,
            is_up: true,
            is_draining: false,
            deadline: None,
            trust,
        }
    }
}

/// A task on a node: one that runs, one that has room held, or one that is only being tried there.
#[derive(Clone)]
pub(crate) struct Allocation {
    pub(crate) task: Task,
    pub(crate) job: Rc<JobSpec>,
    pub(crate) queue: usize,
    pub(crate) home: usize,
    pub(crate) request: Units,
    pub(crate) node: usize,
    pub(crate) gpus: Vec<u16>,
    /// For a loan that has room held, or is being tried: its grant.
    pub(crate) held_under: Option<Cover>,
    /// Whether it is a loan that has its node whole.
    pub(crate) is_whole: bool,
}

impl Allocation {
    pub(crate) fn spec(&self) -> &TaskSpec {
        &self.job.tasks[self.task.1 as usize]
    }

    pub(crate) fn is_under(&self, queue: usize) -> bool {
        chain(self.queue).contains(&queue)
    }
}

pub(crate) struct Run {
    pub(crate) allocation: Allocation,
    pub(crate) started: Time,
    /// The `trust` of its `Placed`.
    pub(crate) placed_under: Option<Arc<Trust>>,
    /// For a loan: its grace, and the grant that covers it.
    pub(crate) grace: Duration,
    pub(crate) cover: Option<Cover>,
    pub(crate) is_stranded: bool,
    /// Whether it is a resumed loan that no plan has yet matched to a grant or recalled.
    pub(crate) awaits_plan: bool,
    pub(crate) notice: Option<(Time, EvictionReason)>,
    pub(crate) noticed_at: Time,
    /// A task of its gang can end between a recall and its notice, and has then set the grace.
    pub(crate) due_with_ended_companions: Time,
    /// The task that its last notice has named.
    pub(crate) beneficiary: Option<Task>,
    pub(crate) kept_grace: Option<KeptGrace>,
    /// Set while the driver is asked to stop it.
    pub(crate) evicted_for: Option<EvictionReason>,
    pub(crate) spared_until: Option<Time>,
    /// Whether it started from a hold since the last input.
    pub(crate) may_be_shielded: bool,
    /// The most times that its room can have passed from one queue or borrower to another by eviction.
    pub(crate) handovers: u32,
    pub(crate) distrust: Distrust,
}

impl Run {
    pub(crate) fn is_requested(&self) -> bool {
        self.evicted_for.is_some()
    }

    /// Whether it has notice of an eviction that is for nobody's sake.
    pub(crate) fn is_called_away(&self) -> bool {
        self.notice.is_some() && self.beneficiary.is_none()
    }

    pub(crate) fn is_leaving(&self) -> bool {
        self.is_requested() || (self.notice.is_some() && !self.is_called_away())
    }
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
    pub(crate) occupants: Vec<Occupant>,
    pub(crate) held: Vec<Allocation>,
    /// The tasks whose holds have ended in the present batch of decisions.
    pub(crate) released: Vec<Task>,
    pub(crate) reserved: Vec<Reserved>,
    /// When a reservation may last have lapsed.
    pub(crate) last_lapse: Option<Time>,
    /// For each partition, when its own work last ended while it had no loans.
    pub(crate) last_end_without_loans: [Option<Time>; 3],
    /// The clauses that have failed for the members of a gang which is starting.
    pub(crate) put_off: Vec<(Task, Expr)>,
    /// The gangs that have reached their time limits.
    pub(crate) out_of_time: BTreeSet<JobId>,
    pub(crate) lenders: [Lender; 3],
    pub(crate) data: Attributes,
    pub(crate) admissions: Admissions,
    pub(crate) classes: Vec<WorkClass>,
    /// Until then no verdict's expiry evicts anything.
    pub(crate) protected_until: Time,
    /// The most [`Run::handovers`] that any hold can have.
    pub(crate) most_handovers: u32,
}

impl Model {
    pub(crate) fn new_node(&self, spec: NodeSpec) -> Node {
        let mut node = Node::new(spec);
        node.trust.doubt = self.admissions.reads_labels.then_some(Doubt::NewPolicy);
        node
    }

    pub(crate) fn follow_new_label(&mut self, node: usize) {
        self.doubt_loans(|run| run.allocation.node == node);
        if self.admissions.reads_labels {
            let trust = &mut self.nodes[node].trust;
            (trust.asked, trust.is_verdict_current) = (None, false);
        }
    }

    pub(crate) fn allocation(&self, task: Task, node: usize, gpus: Vec<u16>) -> Allocation {
        let job = self.jobs[&task.0].clone();
        let spec = &job.tasks[task.1 as usize];
        let (queue, home) = (
            position(&QUEUES, &job.queue),
            position(&PARTITIONS, spec.partition.as_ref().unwrap()),
        );
        let request = units(&spec.resources, 0);
        Allocation {
            task,
            queue,
            home,
            request,
            job,
            node,
            gpus,
            held_under: None,
            is_whole: false,
        }
    }

    pub(crate) fn partition(&self, node: usize) -> usize {
        self.nodes[node].partition
    }

    pub(crate) fn is_loan(&self, allocation: &Allocation) -> bool {
        self.partition(allocation.node) != allocation.home
    }

    pub(crate) fn running(&self, keep: impl Fn(&Run) -> bool) -> Vec<&Allocation> {
        self.runs.values().filter(|run| keep(run)).map(|run| &run.allocation).collect()
    }

    /// What a node's runs and occupants use.
    pub(crate) fn used_on(&self, node: usize) -> Units {
        add(sum(self.running(|run| run.allocation.node == node)), self.occupied(|it| it == node))
    }

    /// After an input, a run that has started from a hold may be evicted like any other.
    pub(crate) fn end_shields(&mut self) {
        for run in self.runs.values_mut() {
            run.may_be_shielded = false;
        }
    }

    /// The runs that are evicted together with `run`.
    pub(crate) fn companions<'a>(&'a self, run: &'a Run) -> impl Iterator<Item = &'a Run> {
        let is_rigid = is_rigid(&run.allocation.job);
        let all = is_rigid.then(|| self.runs.values()).into_iter().flatten();
        all.filter(|it| it.allocation.task.0 == run.allocation.task.0)
            .chain((!is_rigid).then_some(run))
    }

    pub(crate) fn queue(&self, queue: usize) -> &QueueConfig {
        self.config.queues.get(queue).unwrap_or_else(|| &self.config.queues[2].queues[queue - 3])
    }

    pub(crate) fn is_limited(&self, allocation: &Allocation) -> bool {
        let mut queues = chain(allocation.queue).iter().map(|queue| self.queue(*queue));
        queues.any(|queue| queue.limit.everywhere.is_some() || queue.user_limit.is_some())
    }

    pub(crate) fn is_preemptible(&self, allocation: &Allocation) -> bool {
        let tasks = if allocation.job.gang {
            &allocation.job.tasks[..]
        } else {
            std::slice::from_ref(allocation.spec())
        };
        self.queue(allocation.queue).preemptible == Some(true)
            && tasks.iter().all(|task| task.preemptible)
    }

    pub(crate) fn capacity(&self, partition: usize) -> Units {
        let mut total = [0; 3];
        for (index, node) in self.nodes.iter().enumerate() {
            if node.partition == partition && node.is_up {
                total = add(total, node.capacity);
            } else if node.partition == partition && node.is_draining {
                total = add(total, self.used_on(index));
            }
        }
        total
    }

    fn portion(allowance: &Allowance, whole: Units, absent: i64) -> Units {
        match &allowance.everywhere {
            Some(Portion::Share(share)) => whole.map(|it| share.of(it as u64) as i64),
            Some(Portion::Resources(resources)) => units(resources, absent),
            _ => [absent; 3],
        }
    }

    pub(crate) fn guarantee(&self, queue: usize, partition: usize) -> Units {
        let capacity = self.capacity(partition);
        let guarantee = chain(queue)
            .iter()
            .fold(capacity, |whole, it| Self::portion(&self.queue(*it).guarantee, whole, 0));
        if capacity == [0; 3] { capacity } else { guarantee }
    }

    /// Whether `allocation` is within its queues' and its user's limits, beside `others`.
    pub(crate) fn is_within_limits(&self, allocation: &Allocation, others: &[&Allocation]) -> bool {
        if !self.is_limited(allocation) {
            return true;
        }
        let partition = self.partition(allocation.node);
        let fits = |limit: Units, shares: &dyn Fn(&Allocation) -> bool| {
            let used = sum(others
                .iter()
                .copied()
                .filter(|it| self.partition(it.node) == partition && shares(it)));
            (0..3)
                .all(|r| allocation.request[r] == 0 || used[r] + allocation.request[r] <= limit[r])
        };
        let mut whole = self.capacity(partition);
        chain(allocation.queue).iter().all(|&queue| {
            let limit = Self::portion(&self.queue(queue).limit, whole, i64::MAX);
            whole = std::array::from_fn(|r| whole[r].min(limit[r]));
            let user_limit =
                self.queue(queue).user_limit.as_ref().map(|it| Self::portion(it, whole, i64::MAX));
            fits(limit, &|other| other.is_under(queue))
                && user_limit.is_none_or(|limit| {
                    fits(limit, &|other| {
                        other.queue == queue && other.job.user == allocation.job.user
                    })
                })
        })
    }

    pub(crate) fn has_job_slot(&self, allocation: &Allocation) -> bool {
        let active = || self.runs.values().map(|run| &run.allocation).chain(&self.held);
        let has_room = |queue: &usize| {
            self.queue(*queue).max_running_jobs.is_none_or(|max| {
                let jobs: BTreeSet<_> =
                    active().filter(|it| it.is_under(*queue)).map(|it| it.task.0).collect();
                jobs.len() < max as usize
            })
        };
        chain(allocation.queue).iter().all(has_room)
            || active()
                .map(|it| &it.task)
                .chain(&self.released)
                .any(|task| task.0 == allocation.task.0)
    }

    pub(crate) fn device_room(&self, node: usize, others: &[&Allocation]) -> Vec<i64> {
        let users =
            |device| others.iter().filter(move |it| it.node == node && it.gpus.contains(&device));
        let devices = 0..(self.nodes[node].capacity[2] / 1000) as u16;
        let room = |device| {
            let occupied = if self.is_device_occupied(node, device) { 1000 } else { 0 };
            1000 - occupied - users(device).map(|it| it.request[2].min(1000)).sum::<i64>()
        };
        devices.map(room).collect()
    }

    /// Whether `allocation`, with its own devices, fits on its node beside `others` and the occupants.
    pub(crate) fn has_room(&self, allocation: &Allocation, others: &[&Allocation]) -> bool {
        let (node, used) = (
            &self.nodes[allocation.node],
            sum(others.iter().copied().filter(|it| it.node == allocation.node)),
        );
        let used = add(used, self.occupied(|it| it == allocation.node));
        let (room, gpu) = (self.device_room(allocation.node, others), allocation.request[2]);
        node.is_up
            && !self.meets_a_stranger(allocation, others)
            && (0..3).all(|r| {
                allocation.request[r] == 0 || used[r] + allocation.request[r] <= node.capacity[r]
            })
            && allocation.gpus.len() as u64 == (gpu as u64).div_ceil(1000)
            && allocation.gpus.iter().all(|device| {
                room.get(usize::from(*device)).is_some_and(|room| *room >= gpu.min(1000))
            })
    }

    fn tenant<'a>(&'a self, allocation: &'a Allocation) -> Tenant<'a> {
        Tenant {
            job: &allocation.job,
            task: allocation.spec(),
            node: &self.nodes[allocation.node].attributes,
        }
    }

    pub(crate) fn meets_constraints(
        &self,
        allocation: &Allocation,
        others: &[&Allocation],
    ) -> bool {
        self.meets_all_but_require(allocation) && self.unmet_clauses(allocation, others).is_empty()
    }

    pub(crate) fn meets_all_but_require(&self, allocation: &Allocation) -> bool {
        let (spec, node) = (allocation.spec(), &self.nodes[allocation.node].attributes);
        let is_in = |places: &heddle_core::Places| {
            places.nodes.contains(&node["node"])
                || node.get("rack").is_some_and(|it| places.racks.contains(it))
        };
        self.is_admitted(allocation)
            && (spec.avoid.is_empty() || !is_in(&spec.avoid))
            && (!spec.locality.hard
                || spec.locality.places.is_empty()
                || is_in(&spec.locality.places))
    }

    pub(crate) fn unmet_clauses(
        &self,
        allocation: &Allocation,
        others: &[&Allocation],
    ) -> Vec<Expr> {
        let clauses = allocation.spec().require.iter().flat_map(|expr| expr.clauses());
        clauses.filter(|clause| !self.holds(clause, allocation, others)).cloned().collect()
    }

    pub(crate) fn holds(
        &self,
        expr: &Expr,
        allocation: &Allocation,
        others: &[&Allocation],
    ) -> bool {
        let occupants = self
            .occupants
            .iter()
            .map(|it| PlacedOccupant { tags: &it.tags, node: &self.nodes[it.node].attributes });
        let around = Around {
            running: &Vec::from_iter(others.iter().map(|other| self.tenant(other))),
            occupants: &Vec::from_iter(occupants),
            nodes: &Vec::from_iter(self.nodes.iter().map(|it| &it.attributes)),
        };
        plain::holds(expr, self.tenant(allocation), around)
    }

    pub(crate) fn has_waited_enough_for(&self, allocation: &Allocation) -> bool {
        let (places, settings) = (&allocation.spec().locality.places, &self.config.settings);
        if places.is_empty() {
            return true;
        }
        let (waited, node) =
            (self.now - self.pending[&allocation.task], &self.nodes[allocation.node].attributes);
        let named = self
            .nodes
            .iter()
            .map(|it| &it.attributes)
            .filter(|it| places.nodes.contains(&it["node"]));
        let mut racks = named.filter_map(|it| it.get("rack")).chain(&places.racks);
        allocation.spec().locality.hard
            || places.nodes.contains(&node["node"])
            || waited >= settings.any_after
            || ((places.nodes.is_empty() || waited >= settings.rack_after)
                && racks.any(|it| Some(it) == node.get("rack")))
    }

    pub(crate) fn run(&mut self, id: RunId) -> &mut Run {
        self.runs.get_mut(&id).expect("the decision is about a live run")
    }
}
