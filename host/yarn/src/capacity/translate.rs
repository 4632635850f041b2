//! Each queue's settings in Heddle's terms.

use heddle_core::DEFAULT;
use heddle_scenario::{Diagnostic, Import};
use serde_json::{Map, Value, json};

use super::PREEMPTION;
use super::amount::{Amount, decimal};
use super::queue::{Creation, Queue, Shares};
use crate::Result;
use crate::acl::Access;
use crate::configuration::{Configuration, Setting};

pub(super) struct Translation<'a> {
    warnings: &'a mut Vec<Diagnostic>,
    has_acls: Option<bool>,
    /// The largest share that masters have of any queue.
    pub(super) largest_master_share: f64,
    has_priority_preemption: bool,
}

/// What a queue hands down.
#[derive(Clone)]
struct Heritage {
    access: Access,
    /// The `master-limit` that it has been given, or has inherited.
    master_limit: Value,
    is_preemptible: bool,
    preempts: bool,
}

impl<'a> Translation<'a> {
    pub(super) fn new<'c>(
        conf: &'c Configuration<'c>,
        warnings: &'a mut Vec<Diagnostic>,
    ) -> Result<Self> {
        Ok(Self {
            warnings,
            has_acls: conf.flag("yarn.acl.enable")?,
            largest_master_share: 0.0,
            has_priority_preemption: conf
                .flag(&format!("{PREEMPTION}intra-queue-preemption.enabled"))?
                == Some(true),
        })
    }

    /// The values of `queues` and of `queue-template`.
    pub(super) fn children(&mut self, root: &Queue<'_>) -> Result<(Value, Value)> {
        // Heddle has no root, so its settings can only be handed down.
        let own = root.shares.values().flat_map(|it| it.capacity.iter().chain(&it.maximum));
        own.filter(|(it, _)| *it != Amount::Percent(100.0))
            .for_each(|(_, setting)| setting.leave_out());
        self.order(root)?;
        let [submitters, admins] = self.acls(root)?;
        let start = Heritage {
            access: Access::of_root(self.has_acls, submitters.as_deref(), admins.as_deref()),
            master_limit: Value::Null,
            is_preemptible: true,
            preempts: self.has_priority_preemption,
        };
        let heritage = self.inherit(root, start)?;
        Ok((self.below(root, &heritage)?, self.template(root, &heritage)?))
    }

    fn template(&mut self, parent: &Queue<'_>, heritage: &Heritage) -> Result<Value> {
        let Some(template) = &parent.template else { return Ok(Value::Null) };
        let mut own = self.queue(template, parent, heritage.clone())?;
        if parent.creation == Some(Creation::Flexible) && template.capacity(DEFAULT).is_none() {
            own["guarantee"][DEFAULT] = "1w".into();
        }
        Ok(own)
    }

    fn acls(&self, queue: &Queue<'_>) -> Result<[Option<String>; 2]> {
        let read = |key| {
            let setting = queue.get(key)?;
            setting.iter().filter(|_| self.has_acls == Some(false)).for_each(Setting::leave_out);
            Ok::<_, Diagnostic>(setting.map(|it| it.value))
        };
        Ok([read("acl_submit_applications")?, read("acl_administer_queue")?])
    }

    /// A parent's own is of no effect in Hadoop, so it gets the one that most leaves will have.
    fn master_limit(&mut self, queue: &Queue<'_>) -> Result<Value> {
        const KEY: &str = "maximum-am-resource-percent";
        let mut share = |setting: Option<Setting<'_>>, default: f64| {
            let fraction = setting.map_or(Ok(default), |it| it.float())?.clamp(0.0, 1.0);
            self.largest_master_share = self.largest_master_share.max(fraction);
            Ok::<_, Diagnostic>(fraction)
        };
        let percent = |fraction: f64| Value::from(format!("{}%", decimal(100.0 * fraction)));
        if !queue.is_leaf() {
            return Ok(percent(share(queue.global(KEY)?, 0.1)?));
        }
        let own = if queue.is_template() {
            share(queue.get(KEY)?, 1.0)?
        } else {
            share(queue.get_or_global(KEY)?, 0.1)?
        };
        let mut by_partition = Map::new();
        for partition in queue.partitions().filter(|it| *it != DEFAULT && queue.may_use(it)) {
            let setting = queue.get(&format!("accessible-node-labels.{partition}.{KEY}"))?;
            by_partition.insert(partition.into(), percent(share(setting, own)?));
        }
        if by_partition.values().all(|share| *share == percent(own)) {
            return Ok(percent(own));
        }
        by_partition.insert(DEFAULT.into(), percent(own));
        Ok(by_partition.into())
    }

    fn below(&mut self, parent: &Queue<'_>, heritage: &Heritage) -> Result<Value> {
        let each = parent
            .children
            .iter()
            .map(|it| Ok((it.name().to_owned(), self.queue(it, parent, heritage.clone())?)));
        each.collect::<Result<Map<_, _>>>().map(Value::from)
    }

    fn queue(
        &mut self,
        queue: &Queue<'_>,
        parent: &Queue<'_>,
        heritage: Heritage,
    ) -> Result<Value> {
        let mut heritage = self.inherit(queue, heritage)?;
        let [submitters, admins] = self.acls(queue)?;
        heritage.access = heritage.access.below(submitters.as_deref(), admins.as_deref());
        let master_limit = self.master_limit(queue)?;
        let inherited_limit = std::mem::replace(&mut heritage.master_limit, master_limit.clone());
        let labels = queue.labels.as_ref().filter(|_| queue.labels != parent.labels);
        let cap = queue.get_or_global("max-parallel-apps")?.map(|it| it.integer()).transpose()?;
        let mut own = json!({
            "guarantee": by_partition(queue, |it| &it.capacity, 0.0),
            "limit": by_partition(queue, |it| &it.maximum, 100.0),
            "partitions": labels.map(|it| Vec::from_iter([DEFAULT].into_iter().chain(it.iter().map(String::as_str)))),
            "max-running-jobs": cap.filter(|it| *it < i32::MAX.into()).map(|it| it.max(0)),
            "state": (queue.is_stopped && (parent.is_root() || !parent.is_stopped)).then_some("stopped"),
            "order": self.order(queue)?,
            "master-limit": (master_limit != inherited_limit).then_some(master_limit),
        });
        if queue.is_leaf() {
            own["default-partition"] =
                Some(&*queue.default_partition).filter(|it| *it != DEFAULT).into();
            own["user-limit"] = user_limit(queue)?.into();
            own["preemptible"] = (!heritage.is_preemptible).then_some(false).into();
            own["preempt"] = heritage.preempts.then_some(true).into();
        }
        let mut own = Import::row(own);
        heritage.access.write(&mut own, queue.is_leaf());
        if !queue.children.is_empty() {
            own["queues"] = self.below(queue, &heritage)?;
        }
        if queue.template.is_some() {
            own["template"] = self.template(queue, &heritage)?;
        }
        Ok(own)
    }

    fn inherit(&self, queue: &Queue<'_>, mut heritage: Heritage) -> Result<Heritage> {
        let is_disabled = |key| {
            Ok::<_, Diagnostic>(
                queue.get(key)?.map(|it| it.value.trim().eq_ignore_ascii_case("true")),
            )
        };
        heritage.is_preemptible =
            is_disabled("disable_preemption")?.map_or(heritage.is_preemptible, |it| !it);
        let is_off = is_disabled("intra-queue-preemption.disable_preemption")?;
        heritage.preempts =
            is_off.map_or(heritage.preempts, |it| !it && self.has_priority_preemption);
        Ok(heritage)
    }

    fn order(&mut self, queue: &Queue<'_>) -> Result<Option<&'static str>> {
        let Some(setting) = queue.get("ordering-policy")? else { return Ok(None) };
        let is_parent = !queue.is_leaf();
        match (is_parent, setting.value.trim()) {
            (false, "fair") => return Ok(Some("fair")),
            (false, "fifo" | "fifo-for-pending-apps" | "fifo-with-partitions")
            | (true, "utilization") => {}
            (true, "priority-utilization") => {
                self.warnings.push(Diagnostic::new(format!(
                    "{}: queues have no priority, so its children go by their use alone",
                    setting.key
                )));
            }
            (_, class) if class.contains('.') => setting.leave_out(),
            (true, other) => {
                let kind = if queue.children.is_empty() {
                    "a queue that creates its children"
                } else {
                    "a parent"
                };
                return Err(setting.error(format!(
                    "{kind} takes utilization or priority-utilization, not `{other}`"
                )));
            }
            (false, other) => {
                return Err(setting.error(format!("a leaf takes fifo or fair, not `{other}`")));
            }
        }
        Ok(None)
    }
}

/// Without the percentage that goes without saying.
fn by_partition<'a>(
    queue: &Queue<'a>,
    pick: impl for<'b> Fn(&'b Shares<'a>) -> &'b Option<(Amount, Setting<'a>)>,
    default: f64,
) -> Value {
    let mut partitions = Vec::from_iter(&queue.shares);
    partitions.sort_by_key(|(name, _)| *name != DEFAULT);
    let each = partitions.into_iter().filter_map(|(partition, shares)| {
        let (amount, setting) =
            pick(shares).as_ref().filter(|(it, _)| *it != Amount::Percent(default))?;
        if !queue.may_use(partition) {
            setting.leave_out();
        }
        queue.may_use(partition).then(|| (partition, amount.to_value()))
    });
    each.collect()
}

fn user_limit(queue: &Queue<'_>) -> Result<Option<String>> {
    // At 100 one user may have it all, as in Heddle.
    if let Some(floor) = queue.get_or_global("minimum-user-limit-percent")?
        && floor.float()? != 100.0
    {
        floor.leave_out();
    }
    // Hadoop lifts the limit in a queue that it creates.
    let key = "user-limit-factor";
    let factor = if queue.is_template() { queue.get(key)? } else { queue.get_or_global(key)? };
    let Some(setting) = factor else { return Ok((!queue.is_template()).then(|| "1x".into())) };
    match setting.float()? {
        -1.0 => Ok(None),
        factor if factor >= 0.0 => Ok(Some(format!("{}x", decimal(factor.clamp(0.001, 1e9))))),
        _ => Err(setting.error("a factor is -1, or not negative")),
    }
}
