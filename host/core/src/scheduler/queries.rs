//! What a driver can ask without changing any decision.

use std::borrow::Cow;
use std::collections::BTreeSet;

use heddle_grammar::Expr;

use super::Scheduler;
use crate::amounts::DEVICE;
use crate::api::{DEFAULT, Error, JobSpec, PastUse, QueueMapping, Resources, TaskSpec};
use crate::explain::{self, Explainer, Explanation, QueueReport, Scrutiny};
use crate::ids::{JobId, NodeId, PartitionId, RunId, TaskId};
use crate::ledger::When;
use crate::plan::FreeRoom;
use crate::{compile, work, world};

/// Nodes, partitions and resources.
impl Scheduler {
    /// The node with this name.
    pub fn node(&self, name: &str) -> Option<NodeId> {
        self.world.node_named(name)
    }

    /// The node with this name, or an error that proposes a similar one.
    pub fn find_node(&self, name: &str) -> Result<NodeId, Error> {
        self.world.find_node(name)
    }

    /// A node's name.
    pub fn node_name(&self, node: NodeId) -> &str {
        self.world.node_name(node)
    }

    /// A node's partition.
    pub fn node_partition(&self, node: NodeId) -> PartitionId {
        self.world.node(node).partition
    }

    /// The runs on a node, in no order.
    pub fn runs_on(&self, node: NodeId) -> &[RunId] {
        &self.ledger.node(node).runs
    }

    /// What those and the node's occupants use.
    pub fn used_on(&self, node: NodeId) -> Resources {
        self.world.resources().to_resources(&self.ledger.room(node).running().without_zeros())
    }

    /// The GPU devices of a node on which nothing runs.
    pub fn free_gpus(&self, node: NodeId) -> impl Iterator<Item = u16> {
        let devices = self.ledger.room(node).free_by_device(When::Now);
        devices.filter(|(free, _)| *free == DEVICE).map(|(_, device)| device)
    }

    /// The highest of the others.
    pub fn last_busy_gpu(&self, node: NodeId) -> Option<u16> {
        let devices = self.ledger.room(node).free_by_device(When::Now);
        devices.filter(|(free, _)| *free < DEVICE).map(|(_, device)| device).last()
    }

    /// The nodes on which room is held for tasks while others are evicted.
    pub fn held_nodes(&self) -> BTreeSet<NodeId> {
        let held = self.ledger.holds().values().flat_map(|hold| hold.allocations.iter());
        held.map(|allocation| allocation.node).collect()
    }

    /// Whether a node has this much free.
    pub fn has_room(&self, node: NodeId, resources: &Resources) -> bool {
        resources.iter().all(|(name, wanted)| {
            let resource = self.world.resources().id(name);
            let free =
                resource.map_or(0, |resource| self.ledger.room(node).free(resource, When::Now));
            wanted.to_units(self.scale_of(name)).is_some_and(|units| units <= free)
        })
    }

    /// The nodes, up or down, that satisfy `expr` for a task of a new job, in the order of adding.
    pub fn matching_nodes(&mut self, expr: &Expr) -> Result<Vec<NodeId>, Error> {
        self.sweep();
        compile::matching_nodes(&mut self.world, &mut self.ledger, expr)
    }

    /// Refuses an expression for which [`Self::matching_nodes`] would take long on this cluster.
    pub fn check_filter_effort(&mut self, expr: &Expr) -> Result<(), Error> {
        compile::check_filter_effort(&mut self.world, expr)
    }

    /// Warnings about `expr`, given the nodes that there are.
    pub fn lint(&self, expr: &Expr) -> Vec<String> {
        self.lint_some(expr, usize::MAX)
    }

    /// The first `most` of the warnings of [`Self::lint`].
    pub fn lint_some(&self, expr: &Expr, most: usize) -> Vec<String> {
        world::lint(&self.world, expr, self.trust.has_policy(), most)
    }

    /// The partition with this name.
    pub fn partition(&self, name: &str) -> Option<PartitionId> {
        self.world.partition_named(name)
    }

    /// The partition with this name, or an error that proposes a similar one.
    pub fn find_partition(&self, name: &str) -> Result<PartitionId, Error> {
        self.world.find_partition(name)
    }

    /// A partition's name.
    pub fn partition_name(&self, partition: PartitionId) -> &str {
        self.world.partition_name(partition)
    }

    /// Every partition, with the capacity of its nodes that are up and what runs on draining ones.
    pub fn partitions(&self) -> impl Iterator<Item = (PartitionId, Resources)> {
        self.world.partition_ids().map(|id| {
            let capacity = self.world.partition(id).capacity.clone().without_zeros();
            (id, self.world.resources().to_resources(&capacity))
        })
    }

    /// Succeeds if some node has this resource, and otherwise proposes a similar one.
    pub fn check_resource(&self, name: &str) -> Result<(), Error> {
        self.world.check_resource(name)
    }

    /// The units in one whole of a resource: 1 if it is counted in bytes, and otherwise 1000.
    pub fn scale_of(&self, name: &str) -> u32 {
        self.world.resources().scale_of(name)
    }

    /// Every resource that a node or a queue has ever named, and then those that only live jobs ask for.
    pub fn resource_names(&self) -> impl Iterator<Item = &str> {
        self.node_resource_names().chain(self.shapes.absent_resources())
    }

    /// `cpu`, `memory`, `gpu`, and the resources that the config or a node has ever named, as against
    /// those that only jobs ask for.
    pub fn node_resource_names(&self) -> impl Iterator<Item = &str> {
        self.world.resources().ids().map(|id| self.world.resources().name(id))
    }
}

/// Queues.
impl Scheduler {
    /// Every queue, parents before their children.
    pub fn queues(&mut self) -> Vec<QueueReport> {
        self.follow_topology();
        explain::report_queues(&self.world, &mut self.ledger)
    }

    /// One queue, even if it has yet to be made from a template.
    pub fn queue(&mut self, path: &str) -> Result<QueueReport, Error> {
        let id = self.world.make_queue(path)?;
        self.follow_topology();
        Ok(explain::report_queue(&self.world, &mut self.ledger, id))
    }

    /// Each queue with each resource that its guarantee or its limits name, and that no node has.
    pub fn idle_bounds(&self) -> Vec<(String, String)> {
        explain::idle_bounds(&self.world)
    }

    /// What each queue and user has used, for [`Recovery::past_use`](crate::Recovery::past_use). It is
    /// empty without a `half_life`.
    pub fn past_use(&self) -> Vec<PastUse> {
        self.ledger.past_use(&self.world)
    }

    /// Succeeds if a queue has this path or can be made with it, and otherwise proposes a similar one.
    pub fn check_queue(&self, path: &str) -> Result<(), Error> {
        self.world.queues().find(path).map(drop)
    }

    /// Refuses guarantees that cannot all be kept, given the nodes that are up. The error's culprit
    /// is the path of the queue whose guarantee is one too many.
    pub fn check_guarantees(&mut self) -> Result<(), Error> {
        self.follow_topology();
        explain::check_guarantees(&self.world, &mut self.ledger, Scrutiny::Amounts)
    }

    /// The part of [`Self::check_guarantees`] that no further node could mend.
    pub fn check_guaranteed_shares(&mut self) -> Result<(), Error> {
        self.follow_topology();
        explain::check_guarantees(&self.world, &mut self.ledger, Scrutiny::Shares)
    }

    /// The queue to submit a job to: that of the first mapping that applies, or else its own. A
    /// mapping that leads to no leaf gives `default`.
    pub fn choose_queue(&self, job: &JobSpec) -> String {
        self.world.queues().queue_for(job).into_owned()
    }

    /// The same for a config without templates. It gives `default` for a queue that has yet to be made.
    pub fn queue_for<'a>(&'a self, job: &'a JobSpec) -> &'a str {
        match self.world.queues().queue_for(job) {
            Cow::Borrowed(path) => path,
            Cow::Owned(_) => DEFAULT,
        }
    }

    /// How many queues have been made from templates, and have no job now. They count toward the limit
    /// of 10,000 until a new scheduler [takes over](Self::recover).
    pub fn idle_queues(&self) -> usize {
        self.world.queues().count_idle()
    }

    /// The path of the leaf that has this path, or else of the only one whose path ends so.
    pub fn leaf_named(&self, name: &str) -> Option<&str> {
        self.world.queues().leaf_named(name)
    }

    /// Refuses a mapping that can lead to no leaf.
    pub fn check_mapping(&self, mapping: &QueueMapping) -> Result<(), Error> {
        self.world.queues().check_mapping(mapping)
    }
}

/// Jobs.
impl Scheduler {
    /// The live job with this name. A job ends with its last task, or when it is cancelled.
    pub fn job(&self, name: &str) -> Option<JobId> {
        self.ledger.job_named(name)
    }

    /// Refuses a job whose constraints would make one call take long on this cluster. [`Self::submit`]
    /// does not ask this, so a job that has been taken once can always be entered again.
    pub fn check_job_effort(&mut self, spec: &JobSpec) -> Result<(), Error> {
        compile::check_job_effort(&mut self.world, spec)
    }

    /// The name of the home of `task`, if it were in a job in `queue`.
    pub fn home_of<'a>(&'a self, queue: &str, task: &'a TaskSpec) -> Result<&'a str, Error> {
        Ok(work::home_of(&self.world, self.world.queues().find(queue)?, task))
    }

    /// How much more a job could have at the homes of its tasks: what is free or lent there, within the
    /// limits of its user and its queues. It is a sum over nodes, so no task need fit. `None` if the job
    /// has ended.
    pub fn headroom(&mut self, id: JobId) -> Option<Resources> {
        self.ledger.find_job(id)?;
        self.follow_topology();
        let room = self.ledger.headroom(&self.world, id).without_zeros();
        Some(self.world.resources().to_resources(&room))
    }

    /// The node on which room is held for a task while others are evicted.
    pub fn held_node(&self, task: TaskId) -> Option<NodeId> {
        let holds = self.ledger.find_job(task.job)?.holds.iter();
        let mut allocations = holds.flat_map(|hold| &*self.ledger.hold(*hold).allocations);
        allocations.find(|allocation| allocation.task == task).map(|allocation| allocation.node)
    }

    /// Says why a job's tasks wait, over all nodes or on one. `None` if the job has ended.
    /// Call it when [`Self::decide`] has nothing more to say.
    pub fn explain(&mut self, id: JobId, node: Option<NodeId>) -> Option<Explanation> {
        let (mut whole, mut next) = self.explain_part(id, node, 0)?;
        while let Some(from) = next {
            let (part, after) = self.explain_part(id, node, from)?;
            whole.append(part);
            next = after;
        }
        Some(whole)
    }

    /// A slice of [`Self::explain`] that starts at `from`, which is 0 at first, and the position to go on
    /// from if there is more. Join the slices with [`Explanation::append`]. Anything may happen between
    /// two calls; each group is then reported as it was at its own slice.
    pub fn explain_part(
        &mut self,
        id: JobId,
        node: Option<NodeId>,
        from: usize,
    ) -> Option<(Explanation, Option<usize>)> {
        self.follow_topology();
        let explainer = Explainer {
            free_room: FreeRoom { packing: &self.packing, lending: &self.lending },
            backlog: &self.backlog,
            evictions: &self.evictions,
            trust: &self.trust,
            node,
        };
        explainer.explain_part(&mut self.ledger.begin(&self.world), id, from)
    }
}
