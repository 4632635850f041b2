//! The cluster as its operator and its driver describe it: nodes, partitions, attributes, resources,
//! queues and the time. It knows nothing of what runs or waits.

mod attributes;
mod data;
mod deadlines;
mod lint;
mod mapping;
mod nodes;
mod queues;
mod resources;
mod selections;
mod sorted_texts;
mod sorted_values;
mod templates;
mod value;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use heddle_grammar::Expr;
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::attributes::{Attributes, NODE, RACK};
pub(crate) use self::lint::{check_types, lint};
pub(crate) use self::nodes::{Node, Status};
pub(crate) use self::queues::{Queues, ROOT, THOUSANDTHS};
pub(crate) use self::resources::ResourceNames;
pub(crate) use self::selections::{Selections, tells_apart};
pub(crate) use self::value::evaluate;
use crate::amounts::{Amounts, MAX_UNITS};
use crate::api::{Config, DEFAULT, Error, PartitionConfig, ResourceUnit, Settings, Time};
use crate::bitmap::{NodeSet, RoomIndex};
use crate::effort::Meter;
use crate::ids::{KeyId, NodeId, PartitionId, QueueId, ResourceId, SelectionId};

const MAX_PARTITIONS: usize = 4096;

pub(crate) struct Partition {
    pub(crate) config: PartitionConfig,
    /// Its nodes that are up.
    pub(crate) nodes: NodeSet,
    /// What those have, and what still runs on its draining nodes.
    pub(crate) capacity: Amounts,
}

/// Work that the trust policy keeps off the nodes of other such work.
#[derive(PartialEq, Eq)]
pub(crate) struct WorkClass {
    pub(crate) name: Arc<str>,
    pub(crate) jobs: Arc<Expr>,
    pub(crate) is_per_user: bool,
}

const HALF_LIVES: RangeInclusive<Duration> =
    Duration::from_secs(1)..=Duration::from_secs(3650 * 86_400);

/// Several times the whole cluster, and small enough to multiply by any time or weight.
const MAX_SIZE: u128 = 1 << 64;

pub(crate) struct World {
    settings: Settings,
    now: Time,
    /// The Unix time of [`Time::ZERO`].
    start: Time,
    data: BTreeMap<String, String>,
    resources: ResourceNames,
    queues: Queues,
    partitions: Vec<Partition>,
    partition_ids: FxHashMap<String, PartitionId>,
    nodes: Vec<Node>,
    /// The places in `nodes` of those that have been removed.
    vacant_nodes: BTreeSet<NodeId>,
    attributes: Attributes,
    selections: Selections,
    /// Each node's room if it were empty.
    capacities: RoomIndex,
    /// The sum of the partitions' capacities.
    capacity: Amounts,
    /// What all nodes have, up or down.
    installed: Amounts,
    /// The most of each resource that one node has ever had.
    largest: Amounts,
    /// What one unit of each resource adds to a [`Self::size_of`].
    prices: Amounts,
    /// The nodes that are up until a drain's deadline, by that deadline.
    closing: BTreeMap<Time, NodeSet>,
    /// Whether some policy has been told a task's user, or has tested it.
    shows_users: bool,
    work_classes: Vec<WorkClass>,
    /// It is here because every part that searches is given the world.
    effort: Meter,
}

impl World {
    pub(crate) fn new(config: &Config) -> Result<Self, Error> {
        if config.settings.replan < Duration::from_millis(1) {
            return Err(Error::invalid("replan", "`replan` must be at least 1ms".to_owned()));
        }
        if config.settings.reserve_for < Duration::from_secs(1) {
            let cause =
                "`reserve-for` must be at least 1s; `reserve-after: never` reserves nothing";
            return Err(Error::invalid("reserve-for", cause.to_owned()));
        }
        if config.settings.half_life.is_some_and(|half_life| !HALF_LIVES.contains(&half_life)) {
            let cause = "`half-life` must be from 1s to 3650d".to_owned();
            return Err(Error::invalid("half-life", cause));
        }
        for key in ["trust.level", "trust.state"] {
            if config.attribute_types.contains_key(key) {
                let cause = format!("the type of `{key}` is the scheduler's to say");
                return Err(Error::invalid(key, cause));
            }
        }
        let mut resources = ResourceNames::default();
        for (name, unit) in &config.units {
            resources.declare(name, *unit)?;
        }
        let mut world = Self {
            settings: config.settings.clone(),
            now: Time::ZERO,
            start: config.start,
            data: BTreeMap::new(),
            queues: Queues::new(config, &mut resources)?,
            resources,
            partitions: Vec::new(),
            partition_ids: FxHashMap::default(),
            nodes: Vec::new(),
            vacant_nodes: BTreeSet::new(),
            attributes: Attributes::default(),
            selections: Selections::default(),
            capacities: RoomIndex::default(),
            capacity: Amounts::default(),
            installed: Amounts::default(),
            largest: Amounts::default(),
            prices: Amounts::default(),
            closing: BTreeMap::new(),
            shows_users: false,
            work_classes: Vec::new(),
            effort: Meter::default(),
        };

        // `default` is always the first partition, wherever the config has it.
        let default = config.partitions.iter().find(|partition| partition.name == DEFAULT);
        world.add_partition(default.cloned().unwrap_or_else(|| PartitionConfig::new(DEFAULT)))?;
        for partition in config.partitions.iter().filter(|partition| partition.name != DEFAULT) {
            if world.partition_named(&partition.name).is_some() {
                let cause = format!("the partition `{}` is there twice", partition.name);
                return Err(Error::invalid(&partition.name, cause));
            }
            world.add_partition(partition.clone())?;
        }
        for (key, value_type) in &config.attribute_types {
            world.attributes.declare(key, *value_type);
        }
        Ok(world)
    }

    /// Whether a guarantee or a priority could ever evict work at home.
    pub(crate) fn can_preempt(&self) -> bool {
        self.settings().preemption && self.queues().has_preemptors()
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    pub(crate) fn effort(&self) -> &Meter {
        &self.effort
    }

    pub(crate) fn now(&self) -> Time {
        self.now
    }

    /// A time as policies see it.
    pub(crate) fn to_unix(&self, time: Time) -> Time {
        time + (self.start - Time::ZERO)
    }

    /// The reverse, for a time that a policy has given.
    pub(crate) fn time_of(&self, unix: Time) -> Time {
        if unix == Time::NEVER { unix } else { Time::ZERO + (unix - self.start) }
    }

    /// The clock never goes back.
    pub(crate) fn advance(&mut self, now: Time) {
        self.now = self.now.max(now);
    }

    pub(crate) fn resources(&self) -> &ResourceNames {
        &self.resources
    }

    pub(crate) fn declare_unit(&mut self, name: &str, unit: ResourceUnit) -> Result<(), Error> {
        self.resources.declare(name, unit)
    }

    /// Runs a check of a node, which may name new resources. If it fails, no new name stays to use up the limit.
    pub(crate) fn checking<T>(
        &mut self,
        check: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let known = self.resources.count();
        let outcome = check(self);
        if outcome.is_err() {
            self.resources.truncate(known);
        }
        outcome
    }

    /// Succeeds if some node has this resource, and otherwise proposes a similar one.
    pub(crate) fn check_resource(&self, name: &str) -> Result<(), Error> {
        if self.has_resource(name) {
            return Ok(());
        }
        let known = self.installed.iter().map(|(id, _)| self.resources.name(id));
        let is_built_in = resources::BUILT_IN.contains(&name);
        let hint =
            if is_built_in { String::new() } else { heddle_grammar::did_you_mean(name, known) };
        Err(Error::invalid(name, format!("no node has the resource `{name}`{hint}")))
    }

    /// Whether some node has it.
    pub(crate) fn has_resource(&self, name: &str) -> bool {
        self.resources.id(name).is_some_and(|id| self.installed.get(id) > 0)
    }

    pub(crate) fn queues(&self) -> &Queues {
        &self.queues
    }

    /// The queue with this path, which is made from a template if need be.
    pub(crate) fn make_queue(&mut self, path: &str) -> Result<QueueId, Error> {
        self.queues.make(path)
    }

    /// Counts a job into a leaf, or with -1, out of it. Returns whether that changes any guarantee.
    pub(crate) fn count_job(&mut self, leaf: QueueId, change: i32) -> bool {
        self.queues.count_job(leaf, change)
    }

    /// Whether the users of a leaf take turns by what each has used.
    pub(crate) fn orders_by_user(&self, queue: QueueId) -> bool {
        self.settings.half_life.is_some() && self.queues[queue].is_fair()
    }

    /// Whether a task's user can bear on its place or its turn in a leaf.
    pub(crate) fn tells_users_apart(&self, queue: QueueId) -> bool {
        self.shows_users
            || self.queues[queue].config.user_limit.is_some()
            || self.orders_by_user(queue)
    }

    /// Returns whether they have been hidden until now.
    pub(crate) fn show_users(&mut self) -> bool {
        !std::mem::replace(&mut self.shows_users, true)
    }

    pub(crate) fn work_classes(&self) -> &[WorkClass] {
        &self.work_classes
    }

    /// Returns whether they have changed.
    pub(crate) fn set_work_classes(&mut self, classes: Vec<WorkClass>) -> bool {
        std::mem::replace(&mut self.work_classes, classes) != self.work_classes
    }

    pub(crate) fn set_queue_stopped(&mut self, path: &str, stopped: bool) -> Result<(), Error> {
        self.queues.set_stopped(path, stopped)
    }

    pub(crate) fn partition(&self, id: PartitionId) -> &Partition {
        &self.partitions[id]
    }

    pub(crate) fn partition_ids(&self) -> impl ExactSizeIterator<Item = PartitionId> + use<> {
        (0..self.partitions.len()).map(PartitionId::at)
    }

    pub(crate) fn partition_name(&self, id: PartitionId) -> &str {
        &self.partitions[id].config.name
    }

    pub(crate) fn partition_named(&self, name: &str) -> Option<PartitionId> {
        self.partition_ids.get(name).copied()
    }

    pub(crate) fn find_partition(&self, name: &str) -> Result<PartitionId, Error> {
        let names = self.partitions.iter().map(|partition| partition.config.name.as_str());
        self.partition_named(name).ok_or_else(|| Error::unknown("partition", name, names))
    }

    pub(crate) fn add_partition(&mut self, config: PartitionConfig) -> Result<PartitionId, Error> {
        if self.partitions.len() == MAX_PARTITIONS {
            let cause = format!("the cluster is over the limit of {MAX_PARTITIONS} partitions");
            return Err(Error::invalid(config.name, cause));
        }
        let id = PartitionId::at(self.partitions.len());
        self.partition_ids.insert(config.name.clone(), id);
        self.partitions.push(Partition {
            config,
            nodes: NodeSet::default(),
            capacity: Amounts::default(),
        });
        Ok(id)
    }

    pub(crate) fn capacity(&self) -> &Amounts {
        &self.capacity
    }

    /// The dominant share of the cluster that so many units of each resource are. Unlike a `ratio`, it
    /// is exactly linear, so that three tasks of one core weigh the same as one of three.
    pub(crate) fn size_of(&self, units: impl Fn(ResourceId) -> i64) -> u128 {
        let priced = |(resource, price): (ResourceId, i64)| {
            u128::from(units(resource).max(0).unsigned_abs()) * u128::from(price.unsigned_abs())
        };
        self.prices.iter().map(priced).max().unwrap_or(0).min(MAX_SIZE)
    }

    fn follow_capacity(&mut self) {
        let present = self.capacity.iter().filter(|(_, units)| *units > 0);
        self.prices = present.map(|(resource, units)| (resource, MAX_UNITS / units)).collect();
    }

    pub(crate) fn largest(&self) -> &Amounts {
        &self.largest
    }

    pub(crate) fn capacities(&self) -> &RoomIndex {
        &self.capacities
    }

    /// Speeds up later searches for nodes that are large enough for `request`.
    pub(crate) fn expect_request(&mut self, request: &Amounts) {
        self.capacities.prepare(request);
    }

    pub(crate) fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    pub(crate) fn intern_key(&mut self, name: &str) -> KeyId {
        self.attributes.intern(name)
    }

    /// Forgets the keys that only jobs and filters have named, unless they are `in_use`.
    pub(crate) fn forget_unused_keys(&mut self, in_use: &FxHashSet<KeyId>) {
        self.attributes.forget_unused_keys(in_use);
        self.selections.forget_sorted_values();
    }

    /// Refuses a value that is not of its key's declared type.
    pub(crate) fn check_value(&self, key: &str, value: &str) -> Result<(), Error> {
        value::check_value(key, value, self.attributes.declared(key))
    }

    pub(crate) fn selections(&self) -> &Selections {
        &self.selections
    }

    /// For taking and releasing selections, and for the trust policy's gates.
    pub(crate) fn selections_mut(&mut self) -> &mut Selections {
        &mut self.selections
    }

    /// For an expression that reads only attributes.
    pub(crate) fn node_passes(&self, node: NodeId, expr: &Expr) -> bool {
        selections::holds_on(expr, node, &self.attributes)
    }

    /// How many values of attributes [`Self::select`] would look at for one test.
    pub(crate) fn values_to_test(&mut self, test: &Expr) -> usize {
        self.selections.values_to_test(test, &self.attributes)
    }

    /// The nodes that satisfy `expr`, kept up to date until the selection is released.
    pub(crate) fn select(&mut self, expr: &Expr) -> SelectionId {
        self.selections.acquire(expr, &self.attributes)
    }
}
