//! The tree of queues as Hadoop builds it, with what each inherits.

use std::collections::{BTreeMap, BTreeSet};

use heddle_core::DEFAULT;
use heddle_scenario::Diagnostic;

use super::PREFIX;
use super::amount::Amount;
use crate::configuration::{Configuration, Setting};
use crate::{Result, partition};

const LABELS: &str = "accessible-node-labels";
/// Each level is two in a scenario, whose depth has a limit.
const MAX_DEPTH: usize = 20;

pub(super) struct Queue<'a> {
    /// From `root`.
    pub(super) path: String,
    pub(super) children: Vec<Queue<'a>>,
    /// By partition. It has one for each that some key of the queue names.
    pub(super) shares: BTreeMap<String, Shares<'a>>,
    /// Without the default partition. `None` is all.
    pub(super) labels: Option<BTreeSet<String>>,
    pub(super) default_partition: String,
    pub(super) is_stopped: bool,
    /// Set if Hadoop creates its children on demand, which makes it a parent even while it has none.
    pub(super) creation: Option<Creation>,
    /// What those get. Its name is `*`.
    pub(super) template: Option<Box<Queue<'a>>>,
    /// Its keys come after the first of these that has them. Only a template has several.
    key_paths: Vec<String>,
    conf: &'a Configuration<'a>,
}

/// Hadoop's two ways to create queues.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Creation {
    /// `auto-create-child-queue`, for leaves.
    Legacy,
    /// `auto-queue-creation-v2`, for up to two levels.
    Flexible,
}

#[derive(Default)]
pub(super) struct Shares<'a> {
    pub(super) capacity: Option<(Amount, Setting<'a>)>,
    pub(super) maximum: Option<(Amount, Setting<'a>)>,
}

/// What the reading of each queue needs.
pub(super) struct Context<'a> {
    conf: &'a Configuration<'a>,
    is_legacy: bool,
    /// By queue.
    named_labels: BTreeMap<&'a str, BTreeSet<&'a str>>,
}

impl<'a> Context<'a> {
    pub(super) fn new(conf: &'a Configuration<'a>, is_legacy: bool) -> Self {
        let (mut named_labels, infix) = (BTreeMap::<_, BTreeSet<_>>::new(), format!(".{LABELS}."));
        for (queue, rest) in
            conf.keys().filter_map(|key| key.strip_prefix(PREFIX)?.split_once(&infix))
        {
            for owner in [queue, "root"] {
                named_labels
                    .entry(owner)
                    .or_default()
                    .extend(rest.split_once('.').map(|(label, _)| label));
            }
        }
        Self { conf, is_legacy, named_labels }
    }
}

impl<'a> Queue<'a> {
    /// It has no templates yet.
    pub(super) fn root(context: &Context<'a>) -> Result<Self> {
        let root = Self::read("root".into(), None, context)?;
        match root.is_leaf() {
            true => Err(Diagnostic::new(format!(
                "{PREFIX}root.queues is missing, so there is no queue"
            ))),
            false => Ok(root),
        }
    }

    /// Without its children.
    fn read_own(
        path: String,
        key_paths: Vec<String>,
        parent: Option<&Self>,
        context: &Context<'a>,
    ) -> Result<Self> {
        let mut queue = Self {
            path,
            children: Vec::new(),
            shares: BTreeMap::new(),
            labels: None,
            default_partition: DEFAULT.into(),
            is_stopped: false,
            creation: None,
            template: None,
            key_paths,
            conf: context.conf,
        };
        queue.read_shares(context)?;
        queue.read_labels(parent)?;
        queue.read_state(parent)?;
        Ok(queue)
    }

    /// Gives each queue that creates its children their template. Those in `nested` create parents.
    pub(super) fn add_templates(
        &mut self,
        nested: &BTreeSet<String>,
        context: &Context<'a>,
    ) -> Result<()> {
        for child in &mut self.children {
            child.add_templates(nested, context)?;
        }
        let path = format!("{}.*", self.path);
        let key_paths = match self.creation {
            None => return Ok(()),
            Some(Creation::Legacy) => vec![format!("{}.leaf-queue-template", self.path)],
            Some(Creation::Flexible) if nested.contains(&self.path) => {
                template_paths(&self.path, "parent-template")
            }
            Some(Creation::Flexible) => template_paths(&self.path, "leaf-template"),
        };
        let mut template = Self::read_own(path, key_paths, Some(self), context)?;
        if nested.contains(&self.path) {
            template.creation = Some(Creation::Flexible);
            template.add_templates(nested, context)?;
        }
        template.check_default_label()?;
        self.template = Some(Box::new(template));
        Ok(())
    }

    fn read(path: String, parent: Option<&Self>, context: &Context<'a>) -> Result<Self> {
        let mut queue = Self::read_own(path.clone(), vec![path], parent, context)?;
        let switches = [
            ("auto-create-child-queue.enabled", Creation::Legacy),
            ("auto-queue-creation-v2.enabled", Creation::Flexible),
        ];
        for (key, creation) in switches {
            if queue.get(key)?.is_some_and(|it| it.value.trim().eq_ignore_ascii_case("true")) {
                queue.creation = Some(creation);
            }
        }
        if let Some(list) = queue.get("queues")? {
            if queue.path.matches('.').count() == MAX_DEPTH {
                return Err(list
                    .error(format!("the queues are deeper than the limit of {MAX_DEPTH} levels")));
            }
            let mut seen = BTreeSet::new();
            for name in list.list() {
                if name.contains('.') || name.contains(char::is_control) || !seen.insert(name) {
                    return Err(list.error(format!(
                        "the name `{name}` is there twice, or has a dot or a line break"
                    )));
                }
                let child = Self::read(format!("{}.{name}", queue.path), Some(&queue), context)?;
                queue.children.push(child);
            }
        }
        queue.check_default_label().map(|()| queue)
    }

    fn read_shares(&mut self, context: &Context<'a>) -> Result<()> {
        let named =
            self.key_paths.iter().filter_map(|path| context.named_labels.get(path.as_str()));
        let labels = BTreeSet::from_iter(named.flatten().copied());
        for label in [""].into_iter().chain(labels) {
            let key = |name: &str| {
                if label.is_empty() { name.into() } else { format!("{LABELS}.{label}.{name}") }
            };
            let (capacity, maximum) =
                (self.get(&key("capacity"))?, self.get(&key("maximum-capacity"))?);
            // Only a label's is checked for its range.
            let is_none = |it: f64| label.is_empty() && (it == -1.0 || it > 100.0);
            let maximum = maximum.filter(|it| !it.float().is_ok_and(is_none));
            let read =
                |it: Setting<'a>| Amount::read(&it, context.is_legacy).map(|amount| (amount, it));
            let shares = Shares {
                capacity: capacity.map(read).transpose()?,
                maximum: maximum.map(read).transpose()?,
            };
            if let Some((maximum, setting)) = &shares.maximum {
                if maximum.has_weight() {
                    return Err(setting.error("a maximum cannot be a weight"));
                }
                let mut least = shares.capacity.iter().flat_map(|(it, _)| it.absolutes());
                let is_above = |(name, least): &(&str, _)| {
                    maximum.absolutes().any(|it| it.0 == *name && it.1 < *least)
                };
                if let Some((name, _)) = least.find(is_above).filter(|_| context.is_legacy) {
                    return Err(setting
                        .error(format!("its {name} is less than that of the queue's capacity")));
                }
            }
            let name = partition(label).map_err(|cause| {
                Diagnostic::new(format!("{PREFIX}{}.{}: {cause}", self.path, key("*")))
            })?;
            self.shares.insert(name.into(), shares);
        }
        Ok(())
    }

    fn read_labels(&mut self, parent: Option<&Self>) -> Result<()> {
        let (own, default) = (self.get(LABELS)?, self.get("default-node-label-expression")?);
        // The root has every label, whatever it says.
        if let Some(parent) = parent {
            self.labels.clone_from(&parent.labels);
            if let Some(setting) = own {
                let listed = setting.list();
                let names = listed.iter().map(|it| {
                    partition(it).map(String::from).map_err(|cause| setting.error(cause))
                });
                self.labels = (!listed.contains(&"*")).then(|| names.collect()).transpose()?;
                if let Some(label) = listed.iter().find(|it| !parent.may_use(it)) {
                    return Err(setting.error(format!(
                        "its parent `{}` does not have the label `{label}`",
                        parent.path
                    )));
                }
            }
            if self.labels == parent.labels {
                self.default_partition.clone_from(&parent.default_partition);
            }
        }
        if let Some(setting) = default {
            self.default_partition =
                partition(setting.value.trim()).map_err(|cause| setting.error(cause))?.into();
        }
        Ok(())
    }

    fn check_default_label(&self) -> Result<()> {
        let own = &self.default_partition;
        let cause = match own.contains("&&") {
            _ if !self.is_leaf() => return Ok(()),
            true => format!("`{own}` is more than one label"),
            false if self.may_use(own) => return Ok(()),
            false => format!("the queue has no access to the label `{own}`"),
        };
        Err(self.error("default-node-label-expression", cause))
    }

    fn read_state(&mut self, parent: Option<&Self>) -> Result<()> {
        self.is_stopped = parent.is_some_and(|it| it.is_stopped);
        let Some(setting) = self.get("state")? else { return Ok(()) };
        match setting.value.to_ascii_uppercase().as_str() {
            "STOPPED" => self.is_stopped = true,
            "RUNNING" if self.is_stopped => {
                return Err(setting.error("a queue cannot run while its parent is stopped"));
            }
            "RUNNING" => {}
            _ => {
                return Err(
                    setting.error(format!("`{}` is neither RUNNING nor STOPPED", setting.value))
                );
            }
        }
        Ok(())
    }

    pub(super) fn get(&self, key: &str) -> Result<Option<Setting<'a>>> {
        let mut first = None;
        // Each is asked for, so that none that is overruled is listed as left out.
        for path in &self.key_paths {
            first = first.or(self.conf.get(&format!("{PREFIX}{path}.{key}"))?);
        }
        Ok(first)
    }

    /// The one for all queues.
    pub(super) fn global(&self, key: &str) -> Result<Option<Setting<'a>>> {
        self.conf.get(&format!("{PREFIX}{key}"))
    }

    /// Its own, or else the one for all queues.
    pub(super) fn get_or_global(&self, key: &str) -> Result<Option<Setting<'a>>> {
        let global = self.global(key)?;
        Ok(self.get(key)?.or(global))
    }

    /// At one of its keys, which need not be there.
    pub(super) fn error(&self, key: &str, cause: impl std::fmt::Display) -> Diagnostic {
        match self.get(key) {
            Ok(Some(setting)) => setting.error(cause),
            _ => Diagnostic::new(format!("{PREFIX}{}.{key}: {cause}", self.path)),
        }
    }

    pub(super) fn is_root(&self) -> bool {
        self.path == "root"
    }

    pub(super) fn is_leaf(&self) -> bool {
        self.children.is_empty() && self.creation.is_none()
    }

    pub(super) fn is_template(&self) -> bool {
        self.path.ends_with(".*")
    }

    pub(super) fn name(&self) -> &str {
        self.path.rsplit('.').next().unwrap_or_default()
    }

    /// Its path in Heddle, which has no root.
    pub(super) fn own_path(&self) -> &str {
        self.path.strip_prefix("root.").unwrap_or_default()
    }

    pub(super) fn may_use(&self, partition: &str) -> bool {
        partition == DEFAULT || self.labels.as_ref().is_none_or(|it| it.contains(partition))
    }

    pub(super) fn capacity(&self, partition: &str) -> Option<&Amount> {
        Some(&self.shares.get(partition)?.capacity.as_ref()?.0)
    }

    /// Those that it names in any way.
    pub(super) fn partitions(&self) -> impl Iterator<Item = &str> {
        let default = self.is_leaf().then_some(&self.default_partition);
        self.shares.keys().chain(self.labels.iter().flatten()).chain(default).map(String::as_str)
    }

    /// It and all below it, parents first.
    pub(super) fn all(&self) -> Box<dyn Iterator<Item = &Self> + '_> {
        let below = self.children.iter().chain(self.template.as_deref());
        Box::new([self].into_iter().chain(below.flat_map(Self::all)))
    }
}

/// Where the keys for the children of `parent` may be, the first to count first. Its last two names may
/// be wildcards.
fn template_paths(parent: &str, kind: &str) -> Vec<String> {
    let mut names = Vec::from_iter(parent.split('.'));
    let mut owners = vec![parent.to_owned()];
    for position in (1..names.len()).rev().take(2) {
        names[position] = "*";
        owners.push(names.join("."));
    }
    let mut paths = Vec::new();
    for kind in [kind, "template"] {
        paths.extend(owners.iter().map(|owner| format!("{owner}.auto-queue-creation-v2.{kind}")));
    }
    paths
}
