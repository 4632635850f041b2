//! The queue tree, with inherited settings filled in.

use std::collections::BTreeMap;
use std::iter;
use std::time::Duration;

use heddle_units::Quantity;
use rustc_hash::FxHashMap;

use super::ResourceNames;
use crate::api::{
    Config, DEFAULT, Error, Guarantees, JobSpec, Order, Part, Portion, QueueConfig, QueueMapping,
    Resources,
};
use crate::ids::QueueId;

pub(crate) const ROOT: QueueId = QueueId(0);

/// Weights and factors are counted in units of which this many make 1.
pub(crate) const THOUSANDTHS: u32 = 1000;

pub(crate) struct Queue {
    pub(crate) path: String,
    pub(crate) parent: Option<QueueId>,
    pub(crate) children: Vec<QueueId>,
    /// With what it inherits, and without its `queues`.
    pub(crate) config: QueueConfig,
    /// In [`THOUSANDTHS`].
    pub(crate) weight: i64,
    /// Whether it or a queue above it caps the running jobs.
    pub(crate) is_capped: bool,
    /// What its children are made from. That is a queue too, but nobody's child, and has no jobs.
    pub(super) template: Option<QueueId>,
    /// For a template or a queue that was made from one: how many live jobs its subtree has.
    pub(super) jobs: Option<u32>,
}

impl Queue {
    pub(crate) fn is_leaf(&self) -> bool {
        self.children.is_empty() && self.template.is_none()
    }

    pub(crate) fn has_template(&self) -> bool {
        self.template.is_some()
    }

    /// Whether the config has it, as against a template.
    pub(crate) fn is_declared(&self) -> bool {
        self.jobs.is_none()
    }

    /// A queue from a template has no guarantee while it has no job, and reports leave it out.
    pub(crate) fn is_idle(&self) -> bool {
        self.jobs == Some(0)
    }

    pub(crate) fn may_call_home(&self, partition: &str) -> bool {
        let allowed = self.config.partitions.as_ref();
        allowed.is_none_or(|names| names.iter().any(|name| name == partition))
    }

    pub(crate) fn default_partition(&self) -> &str {
        let inherited = self.config.default_partition.as_deref().into_iter().chain([DEFAULT]);
        let listed = self.config.partitions.iter().flatten().map(String::as_str);
        inherited.chain(listed).find(|name| self.may_call_home(name)).unwrap_or(DEFAULT)
    }

    pub(crate) fn is_fair(&self) -> bool {
        self.config.order == Some(Order::Fair)
    }

    pub(crate) fn preempts(&self) -> bool {
        self.config.preempt == Some(true)
    }

    pub(crate) fn is_preemptible(&self) -> bool {
        self.config.preemptible != Some(false)
    }

    pub(crate) fn min_runtime(&self) -> Duration {
        self.config.min_runtime.unwrap_or_default()
    }
}

pub(crate) struct Queues {
    /// A parent stands before its children.
    pub(super) all: Vec<Queue>,
    pub(super) by_path: FxHashMap<String, QueueId>,
    /// How many have been made from templates.
    pub(super) made: usize,
    /// Rises when one of those gains or loses its guarantee.
    pub(super) revision: u64,
    has_preemptors: bool,
    groups: BTreeMap<String, Vec<String>>,
    mappings: Vec<QueueMapping>,
}

impl std::ops::Index<QueueId> for Queues {
    type Output = Queue;

    fn index(&self, id: QueueId) -> &Queue {
        &self.all[id]
    }
}

impl Queues {
    pub(super) fn new(config: &Config, resources: &mut ResourceNames) -> Result<Self, Error> {
        let mut root = QueueConfig::new("");
        root.queues = config.queues.clone();
        root.template = config.queue_template.clone();
        if root.queues.is_empty() {
            root.queues.push(QueueConfig::new(DEFAULT));
        }
        let mut queues = Self {
            all: Vec::new(),
            by_path: FxHashMap::default(),
            made: 0,
            revision: 0,
            has_preemptors: false,
            groups: config.groups.clone(),
            mappings: config.mappings.clone(),
        };
        queues.add(root, None, config.settings.guarantees, resources)?;
        Ok(queues)
    }

    fn add(
        &mut self,
        mut config: QueueConfig,
        parent: Option<QueueId>,
        rule: Guarantees,
        resources: &mut ResourceNames,
    ) -> Result<(), Error> {
        let id = QueueId::at(self.all.len());
        let path = parent.map_or_else(String::new, |parent| self.path_below(parent, &config.name));
        let refuse = |cause: &str| Error::invalid(&path, format!("the queue `{path}` {cause}"));
        let weight = config.weight.to_units(THOUSANDTHS);
        let Some(weight) = weight.filter(|weight| (1..=1_000_000_000).contains(weight)) else {
            return Err(refuse("needs a weight from 0.001 to 1000000"));
        };
        if let Err(cause) = check_allowances(&config, rule, resources) {
            return Err(refuse(&format!("is wrong: {cause}")));
        }
        let own_default = config.default_partition.clone();
        let mut is_capped = config.max_running_jobs.is_some();
        if let Some(parent) = parent {
            self.check_child(&config, &path, parent).map_err(|cause| refuse(&cause))?;
            inherit(&mut config, &self[parent].config);
            is_capped |= self[parent].is_capped;
            self.by_path.insert(path.clone(), id);
            self.all[parent].children.push(id);
        }
        self.has_preemptors |=
            config.preempt == Some(true) || config.guarantee.portions().next().is_some();

        let children = std::mem::take(&mut config.queues);
        let template = config.template.take();
        let queue = Queue {
            path: path.clone(),
            parent,
            children: Vec::new(),
            config,
            weight,
            is_capped,
            template: None,
            jobs: None,
        };
        if let Some(name) = own_default
            && !queue.may_call_home(&name)
        {
            let cause = format!("has the default partition `{name}`, which it may not call home");
            return Err(refuse(&cause));
        }
        self.all.push(queue);
        for child in children {
            self.add(child, Some(id), rule, resources)?;
        }
        if let Some(template) = template {
            self.add_template(*template, id, rule, resources)?;
        }
        Ok(())
    }

    /// It is checked, and inherits, as a child named `*` would.
    fn add_template(
        &mut self,
        mut template: QueueConfig,
        parent: QueueId,
        rule: Guarantees,
        resources: &mut ResourceNames,
    ) -> Result<(), Error> {
        template.name = "*".into();
        let path = self.path_below(parent, &template.name);
        let refuse = |cause| Err(Error::invalid(&path, format!("the template `{path}` {cause}")));
        if !template.queues.is_empty() {
            return refuse("cannot have `queues`, but it can have a `template` of its own");
        }
        if rule == Guarantees::Strict && template.guarantee.portions().next().is_some() {
            return refuse(
                "can have a `guarantee` only under `scheduler.guarantees: yarn`, since any number of them must add up",
            );
        }
        let id = QueueId::at(self.all.len());
        self.add(template, Some(parent), rule, resources)?;
        self.by_path.remove(&path);
        self.all[parent].children.pop();
        self.all[parent].template = Some(id);
        self.all[id].jobs = Some(0);
        Ok(())
    }

    pub(super) fn path_below(&self, parent: QueueId, name: &str) -> String {
        if parent == ROOT { name.to_owned() } else { format!("{}.{name}", self[parent].path) }
    }

    fn check_child(&self, config: &QueueConfig, path: &str, parent: QueueId) -> Result<(), String> {
        if config.name.is_empty() || config.name.contains('.') {
            return Err("needs a name without dots; nest queues under `queues`".into());
        }
        if config.partitions.as_ref().is_some_and(Vec::is_empty) {
            return Err("lists no `partitions`, so its tasks would have no home".into());
        }
        if self.by_path.contains_key(path) {
            return Err("is there twice".into());
        }
        for name in config.partitions.iter().flatten() {
            if !self[parent].may_call_home(name) {
                return Err(format!("lists the partition `{name}`, which its parent does not"));
            }
        }
        Ok(())
    }

    /// The root first, and each parent before its children.
    pub(crate) fn ids(&self) -> impl ExactSizeIterator<Item = QueueId> + use<> {
        (0..self.all.len()).map(QueueId::at)
    }

    pub(crate) fn get(&self, path: &str) -> Option<QueueId> {
        self.by_path.get(path).copied()
    }

    /// The queue, or else the template from which it would be made.
    pub(crate) fn find(&self, path: &str) -> Result<QueueId, Error> {
        if let Some(id) = self.get(path) {
            return Ok(id);
        }
        let in_use = self.all[1..].iter().filter(|queue| !queue.is_idle());
        let paths = in_use.map(|queue| queue.path.as_str());
        self.template_for(path)?.ok_or_else(|| Error::unknown("queue", path, paths))
    }

    /// The queue, then those above it.
    pub(crate) fn chain(&self, queue: QueueId) -> impl Iterator<Item = QueueId> {
        iter::successors(Some(queue), |queue| self[*queue].parent)
    }

    /// Whether any queue has a guarantee or `preempt`.
    pub(super) fn has_preemptors(&self) -> bool {
        self.has_preemptors
    }

    pub(super) fn set_stopped(&mut self, path: &str, stopped: bool) -> Result<(), Error> {
        let queue = self.make(path)?;
        self.all[queue].config.stopped = stopped;
        Ok(())
    }

    /// Those of the job's user, the primary one first.
    pub(super) fn groups_of<'a>(
        &'a self,
        job: &'a JobSpec,
    ) -> impl Iterator<Item = &'a String> + Clone {
        let listed = job.user.as_ref().and_then(|user| self.groups.get(user));
        job.groups.iter().chain(listed.into_iter().flatten())
    }

    pub(super) fn mappings(&self) -> &[QueueMapping] {
        &self.mappings
    }

    /// Succeeds if the queue takes new work from the job's user.
    pub(crate) fn check_submitter(&self, queue: QueueId, job: &JobSpec) -> Result<(), Error> {
        let covers_user = |entry: &String| match entry.strip_prefix('@') {
            Some(group) => self.groups_of(job).any(|own| own == group),
            None => entry == "*" || Some(entry) == job.user.as_ref(),
        };
        for id in self.chain(queue) {
            let queue = &self[id];
            if queue.config.stopped {
                return Err(Error::QueueStopped(queue.path.clone()));
            }
            if queue.config.users.as_ref().is_some_and(|users| !users.iter().any(covers_user)) {
                return Err(Error::UserNotAllowed(queue.path.clone()));
            }
        }
        Ok(())
    }
}

fn inherit(config: &mut QueueConfig, parent: &QueueConfig) {
    fn default_to<T: Clone>(own: &mut Option<T>, parents: &Option<T>) {
        if own.is_none() {
            own.clone_from(parents);
        }
    }
    default_to(&mut config.user_limit, &parent.user_limit);
    default_to(&mut config.master_limit, &parent.master_limit);
    default_to(&mut config.partitions, &parent.partitions);
    default_to(&mut config.default_partition, &parent.default_partition);
    default_to(&mut config.order, &parent.order);
    default_to(&mut config.preempt, &parent.preempt);
    default_to(&mut config.preemptible, &parent.preemptible);
    default_to(&mut config.min_runtime, &parent.min_runtime);
    config.borrowing = config.borrowing.and(&parent.borrowing);
}

/// Checks a queue's guarantee and limits, and learns the resources that they name.
fn check_allowances(
    config: &QueueConfig,
    rule: Guarantees,
    resources: &mut ResourceNames,
) -> Result<(), String> {
    for (key, allowance) in config.allowances() {
        for portion in allowance.portions() {
            check_portion(portion, key, rule).map_err(|cause| format!("its `{key}` {cause}"))?;
            resources.intern(&named_resources(portion)).map_err(|error| error.to_string())?;
        }
    }
    Ok(())
}

/// Says why a portion cannot be the guarantee or the limit that `key` names.
fn check_portion(portion: &Portion, key: &str, rule: Guarantees) -> Result<(), &'static str> {
    let mut weights = Vec::new();
    match portion {
        Portion::Share(_) | Portion::Resources(_) => return Ok(()),
        Portion::Times(_) if key != "user-limit" => {
            return Err("cannot be a multiple; only a `user-limit` can");
        }
        Portion::Times(factor) => {
            let is_positive = factor.to_units(THOUSANDTHS).is_some_and(|units| units != 0);
            return if is_positive { Ok(()) } else { Err("needs a factor above 0") };
        }
        Portion::Weight(weight) => weights.push(*weight),
        Portion::Parts(parts) => {
            for part in parts.values() {
                if let Part::Weight(weight) = part {
                    weights.push(*weight);
                }
            }
        }
    }
    if key != "guarantee" {
        return if weights.is_empty() { Ok(()) } else { Err("cannot be a weight") };
    }
    if rule == Guarantees::Strict {
        return Err("has this form only under `scheduler.guarantees: yarn`");
    }
    if weights.iter().any(|weight| !(Quantity::ZERO..=10_000.into()).contains(weight)) {
        return Err("needs weights from 0 to 10000");
    }
    Ok(())
}

/// The resources that a portion names, with their amounts or else zero.
fn named_resources(portion: &Portion) -> Resources {
    let amount = |part: &Part| match part {
        Part::Amount(amount) => *amount,
        Part::Share(_) | Part::Weight(_) => Quantity::ZERO,
    };
    match portion {
        Portion::Resources(resources) => resources.clone(),
        Portion::Parts(parts) => {
            parts.iter().map(|(name, part)| (name.clone(), amount(part))).collect()
        }
        Portion::Share(_) | Portion::Weight(_) | Portion::Times(_) => Resources::new(),
    }
}
