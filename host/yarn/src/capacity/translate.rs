//! Each queue's settings in Heddle's terms.

use std::collections::BTreeSet;

use heddle_core::DEFAULT;
use heddle_scenario::{Diagnostic, Import};
use serde_json::{Map, Value, json};

use super::PREEMPTION;
use super::amount::{Amount, decimal};
use super::queue::{Queue, Shares};
use crate::Result;
use crate::xml::{Configuration, Setting};

pub(super) struct Translation<'a> {
    warnings: &'a mut Vec<Diagnostic>,
    has_acls: bool,
    has_priority_preemption: bool,
}

/// What a queue hands down.
#[derive(Clone)]
struct Heritage {
    /// Users, and groups after `@`. `None` is anyone.
    submitters: Option<BTreeSet<String>>,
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
            // It is off by default, but set in a file that may not have been given.
            has_acls: conf.flag("yarn.acl.enable")? != Some(false),
            has_priority_preemption: conf
                .flag(&format!("{PREEMPTION}intra-queue-preemption.enabled"))?
                == Some(true),
        })
    }

    pub(super) fn children(&mut self, root: &Queue<'_>) -> Result<Value> {
        // Heddle has no root, so its settings can only be handed down.
        let own = root.shares.values().flat_map(|it| it.capacity.iter().chain(&it.maximum));
        own.filter(|(it, _)| *it != Amount::Percent(100.0))
            .for_each(|(_, setting)| setting.leave_out());
        self.order(root)?;
        let start = Heritage {
            submitters: Some(BTreeSet::new()),
            is_preemptible: true,
            preempts: self.has_priority_preemption,
        };
        let heritage = self.inherit(root, start)?;
        self.below(root, &heritage)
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
        let (heritage, is_leaf) = (self.inherit(queue, heritage)?, queue.children.is_empty());
        let labels = queue.labels.as_ref().filter(|_| queue.labels != parent.labels);
        let cap = queue.get_or_global("max-parallel-apps")?.map(|it| it.integer()).transpose()?;
        let mut own = json!({
            "guarantee": by_partition(queue, |it| &it.capacity, 0.0),
            "limit": by_partition(queue, |it| &it.maximum, 100.0),
            "partitions": labels.map(|it| Vec::from_iter([DEFAULT].into_iter().chain(it.iter().map(String::as_str)))),
            "max-running-jobs": cap.filter(|it| *it < i32::MAX.into()).map(|it| it.max(0)),
            "state": (queue.is_stopped && (parent.is_root() || !parent.is_stopped)).then_some("stopped"),
            "order": self.order(queue)?,
            "queues": self.below(queue, &heritage)?,
        });
        if is_leaf {
            own["default-partition"] =
                Some(&*queue.default_partition).filter(|it| *it != DEFAULT).into();
            own["user-limit"] = user_limit(queue)?.into();
            own["preemptible"] = (!heritage.is_preemptible).then_some(false).into();
            own["preempt"] = heritage.preempts.then_some(true).into();
        }
        let mut own = Import::row(own);
        // Heddle needs a user on every list from the leaf up, where YARN needs one on any.
        if let Some(users) = heritage.submitters.filter(|_| is_leaf) {
            own["users"] = json!(users);
        }
        Ok(own)
    }

    fn inherit(&self, queue: &Queue<'_>, mut heritage: Heritage) -> Result<Heritage> {
        for key in ["acl_submit_applications", "acl_administer_queue"] {
            let setting = queue.get(key)?;
            // The root is open unless it says otherwise.
            let text =
                setting.as_ref().map_or(if queue.is_root() { "*" } else { " " }, |it| &it.value);
            let granted = acl(text).filter(|_| self.has_acls);
            heritage.submitters =
                heritage.submitters.zip(granted).map(|(above, own)| &above | &own);
            setting.filter(|_| !self.has_acls).inspect(Setting::leave_out);
        }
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
        let is_parent = queue.is_dynamic || !queue.children.is_empty();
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
    let Some(setting) = queue.get_or_global("user-limit-factor")? else {
        return Ok(Some("1x".into()));
    };
    match setting.float()? {
        -1.0 => Ok(None),
        factor if factor >= 0.0 => Ok(Some(format!("{}x", decimal(factor.clamp(0.001, 1e9))))),
        _ => Err(setting.error("a factor is -1, or not negative")),
    }
}

/// `USERS GROUPS`, each with commas between. `None` is anyone.
fn acl(text: &str) -> Option<BTreeSet<String>> {
    let (users, groups) = text.split_once(' ').unwrap_or((text, ""));
    let lists = [("", users), ("@", groups)].into_iter();
    let names = lists.flat_map(|(sign, list)| {
        list.split(',')
            .map(str::trim)
            .filter(|it| !it.is_empty() && *it != "*")
            .map(move |it| format!("{sign}{it}"))
    });
    (text.trim() != "*").then(|| names.collect())
}
