//! The scheduler's state, and the loop that turns it into decisions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use slab::Slab;

use crate::cluster::{Attributes, NODE, Node, NodeList, NodeSet, Partition, RoomIndex};
use crate::constraint::{Counters, FixedSets};
use crate::evict::{ExcessIndex, Hold, HoldsByCount, Notices, ReclaimIndex};
use crate::ids::{AccountId, CounterId, HoldId, JobId, NodeId, OccupantId, PartitionId, RunId};
use crate::pack::Packing;
use crate::pending::{Dormant, Pending, Side, Sleeper, Sleepers, Topic};
use crate::place::Spot;
use crate::queue::{Accounts, Queues};
use crate::resources::{Amounts, Kinds};
use crate::sharing::{DemandBook, Policies};
use crate::trust::{Admissions, Classes, Verdicts};
use crate::work::{Job, Occupant, Run, Shapes};
use crate::{Config, DEFAULT, Decision, Error, PartitionConfig, Settings, Time};

/// After this many decisions the driver gets a turn, so that it can act on them and stay responsive.
const MAX_BATCH: usize = 4096;

/// A cluster, the work on it, and the rules by which that is placed.
///
/// Its methods panic on a [`NodeId`] or [`PartitionId`] that another scheduler made.
pub struct Scheduler {
    pub(crate) settings: Settings,
    pub(crate) now: Time,
    last_serial: u64,
    /// How often `decide` has been called.
    pub(crate) round: u64,
    /// How often work has arrived or ended, or a node has changed. Evictions do not count.
    pub(crate) inputs: u64,
    pub(crate) decisions: Vec<Decision>,
    /// Whether `decisions` has a request that the driver may be able to answer at once.
    pub(crate) awaits_driver: bool,

    // The cluster.
    pub(crate) kinds: Kinds,
    pub(crate) nodes: Vec<Node>,
    /// The places in `nodes` of those that have been removed.
    pub(crate) vacant_nodes: BTreeSet<NodeId>,
    pub(crate) attributes: Attributes,
    pub(crate) partitions: Vec<Partition>,
    pub(crate) partition_ids: FxHashMap<String, PartitionId>,
    /// Of the nodes that are up.
    pub(crate) capacity: Amounts,
    /// Of all nodes.
    pub(crate) installed: Amounts,
    /// The most that one node has of each resource.
    pub(crate) largest: Amounts,
    pub(crate) queues: Queues,
    pub(crate) accounts: Accounts,
    pub(crate) policies: Policies,
    pub(crate) verdicts: Verdicts,
    pub(crate) trust_classes: Classes,
    pub(crate) admissions: Admissions,

    // The work.
    pub(crate) jobs: FxHashMap<JobId, Box<Job>>,
    pub(crate) job_ids: FxHashMap<Arc<str>, JobId>,
    pub(crate) shapes: Shapes,
    pub(crate) pending: Pending,
    pub(crate) runs: Slab<Run>,
    pub(crate) occupants: FxHashMap<OccupantId, Occupant>,
    pub(crate) holds: BTreeMap<HoldId, Hold>,
    pub(crate) notices: Notices,

    // Indexes over both.
    pub(crate) fixed: FixedSets,
    pub(crate) counters: Counters,
    pub(crate) capacities: RoomIndex,
    pub(crate) free: RoomIndex,
    /// The value of `largest` for which the keys of `free` were made.
    free_is_keyed_by: Amounts,
    pub(crate) reclaim: ReclaimIndex,
    pub(crate) excess: ExcessIndex,
    pub(crate) unreserved_nodes: NodeSet,
    pub(crate) holds_by_count: HoldsByCount,
    pub(crate) demand: DemandBook,
    pub(crate) sleepers: Sleepers,
    pub(crate) dormant: Dormant,
    pub(crate) packing: Packing,
    /// The roots of the lines that are not empty: by partition, and last the borrowers'.
    pub(crate) busy_roots: BTreeSet<(bool, Option<PartitionId>, AccountId)>,

    // Changes that the loop has yet to follow up.
    has_new_topology: bool,
    pub(crate) touched_nodes: NodeList,
    pub(crate) freed_nodes: NodeList,
    /// Freed nodes whose room has yet to be offered to holds.
    pub(crate) nodes_for_holds: NodeList,
    pub(crate) fallen_accounts: BTreeSet<AccountId>,
    pub(crate) fallen_counters: BTreeSet<CounterId>,
    pub(crate) rebalanced: BTreeSet<PartitionId>,
    /// Where a reservation has ended, with the last ticket to which the room has been offered.
    pub(crate) unreserved: BTreeMap<Spot, i64>,
    pub(crate) broken_gangs: BTreeSet<JobId>,
    pub(crate) recalls_in_doubt: BTreeSet<RunId>,
    pub(crate) holds_are_in_doubt: bool,
}

impl Scheduler {
    /// A scheduler with no nodes, jobs or policies, at [`Time::ZERO`].
    pub fn new(config: &Config) -> Result<Self, Error> {
        if config.settings.replan < Duration::from_millis(1) {
            return Err(Error::invalid("replan", "`replan` must be at least 1ms".to_owned()));
        }
        if let Some(key) = ["trust.level", "trust.state"]
            .iter()
            .find(|it| config.attribute_types.contains_key(**it))
        {
            return Err(Error::invalid(
                key,
                format!("the type of `{key}` is the scheduler's to say"),
            ));
        }
        let mut kinds = Kinds::default();
        let queues = Queues::new(config, &mut kinds)?;
        let mut scheduler = Self {
            settings: config.settings.clone(),
            kinds,
            queues,
            now: Default::default(),
            last_serial: Default::default(),
            round: Default::default(),
            nodes_for_holds: Default::default(),
            inputs: Default::default(),
            decisions: Default::default(),
            awaits_driver: Default::default(),
            nodes: Default::default(),
            vacant_nodes: Default::default(),
            attributes: Default::default(),
            partitions: Default::default(),
            partition_ids: Default::default(),
            capacity: Default::default(),
            installed: Default::default(),
            largest: Default::default(),
            accounts: Default::default(),
            policies: Default::default(),
            verdicts: Default::default(),
            trust_classes: Default::default(),
            admissions: Default::default(),
            jobs: Default::default(),
            job_ids: Default::default(),
            shapes: Default::default(),
            pending: Default::default(),
            runs: Default::default(),
            occupants: Default::default(),
            holds: Default::default(),
            notices: Default::default(),
            fixed: Default::default(),
            counters: Default::default(),
            capacities: Default::default(),
            free: Default::default(),
            free_is_keyed_by: Default::default(),
            reclaim: Default::default(),
            excess: Default::default(),
            unreserved_nodes: Default::default(),
            holds_by_count: Default::default(),
            fallen_counters: Default::default(),
            demand: Default::default(),
            sleepers: Default::default(),
            dormant: Default::default(),
            packing: Default::default(),
            busy_roots: Default::default(),
            has_new_topology: Default::default(),
            touched_nodes: Default::default(),
            freed_nodes: Default::default(),
            fallen_accounts: Default::default(),
            rebalanced: Default::default(),
            unreserved: Default::default(),
            broken_gangs: Default::default(),
            recalls_in_doubt: Default::default(),
            holds_are_in_doubt: Default::default(),
        };
        let default = config.partitions.iter().find(|partition| partition.name == DEFAULT);
        scheduler
            .add_partition(default.cloned().unwrap_or_else(|| PartitionConfig::new(DEFAULT)))?;
        for partition in config.partitions.iter().filter(|partition| partition.name != DEFAULT) {
            if scheduler.partition(&partition.name).is_some() {
                return Err(Error::invalid(
                    &partition.name,
                    format!("the partition `{}` is there twice", partition.name),
                ));
            }
            scheduler.add_partition(partition.clone())?;
        }
        config
            .attribute_types
            .iter()
            .for_each(|(key, kind)| scheduler.attributes.declare(key, *kind));
        Ok(scheduler)
    }

    /// Moves the clock forward; an earlier time is ignored. Report what happened at that time
    /// before calling [`Self::decide`].
    pub fn advance(&mut self, now: Time) {
        self.now = self.now.max(now);
    }

    /// The latest time that [`Self::advance`] has been given.
    pub fn now(&self) -> Time {
        self.now
    }

    /// Decides what can be decided now. It stops early where the driver's answer could change what
    /// follows, so call it until it returns nothing.
    pub fn decide(&mut self) -> Vec<Decision> {
        if self.tend_trust() {
            return std::mem::take(&mut self.decisions);
        }
        self.apply_new_topology();
        self.learn_to_pack();
        self.round += 1;
        self.end_respites();
        self.sleepers.wake_up_to(Topic::Alarm, self.now.as_level());
        self.wake_for_shifts();
        while self.decisions.len() < MAX_BATCH && self.step() {}
        self.awaits_driver = false;
        std::mem::take(&mut self.decisions)
    }

    /// What the driver's reports since the last call have led to by themselves, such as the end of a
    /// run. It decides nothing, so a driver can keep its books exact between the reports of a batch.
    pub fn take_consequences(&mut self) -> Vec<Decision> {
        std::mem::take(&mut self.decisions)
    }

    /// Does the most urgent thing. Returns false if there is none.
    fn step(&mut self) -> bool {
        self.wake_holds_in_doubt();
        self.wake_for_freed_room();
        if !self.sleepers.has_woken_hold() {
            self.wake_next_hold();
        }
        while let Some(sleeper) = self.sleepers.next_woken() {
            match sleeper {
                Sleeper::Class(class) => self.line_up_at_home(class),
                Sleeper::Hold(hold) => {
                    self.tend(hold);
                    return true;
                }
            }
        }
        if let Some(job) = self.broken_gangs.pop_first() {
            self.disband(job);
            return true;
        }
        self.announce_notices();
        if self.serve_due_notice() {
            return true;
        }
        self.call_dormant(Side::Home);
        if let Some(class) = self.next_in_line(false) {
            self.try_at_home(class);
            return true;
        }
        // Only now, so that what has failed is tried once after many placements, not after each.
        self.wake_for_shifts();
        self.offer_unreserved_room();
        if self.sleepers.has_woken() {
            return true;
        }
        // A policy that saw those who may yet evict at home would recall others' loans for them.
        if !self.awaits_driver && self.pending.deferred.is_empty() {
            self.ask_due_policies();
        }
        if self.awaits_driver {
            return false;
        }
        self.call_dormant(Side::Away);
        self.next_in_line(true).map(|class| self.try_to_borrow(class)).is_some()
            || self.wake_to_evict()
    }

    /// When [`Self::decide`] must next be called even if nothing happens.
    pub fn next_wake(&self) -> Option<Time> {
        let times = [
            self.sleepers.next_alarm(),
            self.notices.next_time(),
            self.next_plan_time(),
            self.verdicts.next_time(),
        ];
        times.into_iter().flatten().min().map(|time| time.max(self.now))
    }

    /// Whether nothing waits, nothing is lent, and nothing runs while a verdict can expire, so that
    /// no timer or plan can change what runs.
    pub fn is_at_rest(&self) -> bool {
        self.pending.classes.is_empty()
            && self.holds.is_empty()
            && (self.runs.is_empty() || self.verdicts.next_time().is_none())
            && self.notices.next_time().is_none()
            && self.partitions.iter().all(|partition| partition.loans.is_empty())
    }

    pub(crate) fn serial(&mut self) -> u64 {
        self.last_serial += 1;
        self.last_serial
    }

    /// Runs a check that names resources. If it fails, no name stays to use up the limit.
    pub(crate) fn checking<T>(
        &mut self,
        check: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let known = self.kinds.ids().count();
        check(self).inspect_err(|_| self.kinds.truncate(known))
    }

    pub(crate) fn note_input(&mut self) {
        self.inputs += 1;
        self.sleepers.wake(Topic::Protection);
    }

    pub(crate) fn note_new_topology(&mut self) {
        self.has_new_topology = true;
        self.note_input();
    }

    /// Put off until it is needed, so that adding many nodes costs one pass.
    pub(crate) fn apply_new_topology(&mut self) {
        if std::mem::take(&mut self.has_new_topology) {
            (0..self.accounts.all.len())
                .for_each(|account| self.set_bounds(AccountId::at(account)));
            if self.free_is_keyed_by != self.largest {
                self.free_is_keyed_by = self.largest.clone();
                (0..self.nodes.len()).for_each(|node| self.touch_node(NodeId::at(node)));
            }
            self.sleepers.wake_all();
            self.policies.note_change();
        }
    }

    /// The node with this name.
    pub fn node(&self, name: &str) -> Option<NodeId> {
        self.attributes.with_text(NODE, name)?.nodes().next()
    }

    /// The node with this name, or an error that proposes a similar one.
    pub fn find_node(&self, name: &str) -> Result<NodeId, Error> {
        self.node(name).ok_or_else(|| {
            Error::unknown("node", name, self.attributes.values(NODE).map(|(name, _)| name))
        })
    }

    /// A node's name.
    pub fn node_name(&self, node: NodeId) -> &str {
        self.attributes.text(node, NODE).expect("every node has a name")
    }

    /// A node's partition.
    pub fn node_partition(&self, node: NodeId) -> PartitionId {
        self.nodes[node].partition
    }

    /// The runs on a node, in no order.
    pub fn runs_on(&self, node: NodeId) -> &[RunId] {
        &self.nodes[node].runs
    }

    /// What those and the node's occupants use.
    pub fn used_on(&self, node: NodeId) -> crate::Resources {
        self.kinds.to_resources(&self.nodes[node].running().without_zeros())
    }

    /// Whether a node has this much free.
    pub fn has_room(&self, node: NodeId, resources: &crate::Resources) -> bool {
        resources.iter().all(|(name, wanted)| {
            let id = self.kinds.ids().find(|id| self.kinds.name(*id) == name);
            let free = id.map_or(0, |id| self.nodes[node].free(id, crate::tally::When::Now));
            wanted.to_units(crate::scale_of(name)).is_some_and(|units| units <= free)
        })
    }

    /// The partition with this name.
    pub fn partition(&self, name: &str) -> Option<PartitionId> {
        self.partition_ids.get(name).copied()
    }

    /// The partition with this name, or an error that proposes a similar one.
    pub fn find_partition(&self, name: &str) -> Result<PartitionId, Error> {
        self.partition(name).ok_or_else(|| {
            Error::unknown("partition", name, self.partitions.iter().map(|it| &*it.config.name))
        })
    }

    /// A partition's name.
    pub fn partition_name(&self, partition: PartitionId) -> &str {
        &self.partitions[partition].config.name
    }

    /// Every partition, with the capacity of its nodes that are up.
    pub fn partitions(&self) -> impl Iterator<Item = (PartitionId, crate::Resources)> {
        let capacity =
            |it: &Partition| self.kinds.to_resources(&it.capacity.clone().without_zeros());
        self.partitions.iter().enumerate().map(move |(id, it)| (PartitionId::at(id), capacity(it)))
    }

    /// Succeeds if a queue has this path, and otherwise proposes a similar one.
    pub fn check_queue(&self, path: &str) -> Result<(), Error> {
        self.queues.find(path).map(drop)
    }

    /// Succeeds if some node has this resource, and otherwise proposes a similar one.
    pub fn check_resource(&self, name: &str) -> Result<(), Error> {
        let known = || self.installed.iter().map(|(id, _)| self.kinds.name(id));
        if known().any(|known| known == name) {
            return Ok(());
        }
        let hint = heddle_grammar::did_you_mean(name, known());
        Err(Error::invalid(name, format!("no node has the resource `{name}`{hint}")))
    }

    /// Every resource that a node, a queue or a task has ever named.
    pub fn resource_names(&self) -> impl Iterator<Item = &str> {
        self.kinds.ids().map(|id| self.kinds.name(id))
    }

    /// The live job with this name. A job ends with its last task, or when it is cancelled.
    pub fn job(&self, name: &str) -> Option<JobId> {
        self.job_ids.get(name).copied()
    }
}
