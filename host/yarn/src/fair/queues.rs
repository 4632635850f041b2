//! Each `queue` element in Heddle's terms.

use std::collections::BTreeMap;

use heddle_scenario::{Diagnostic, Import};
use heddle_units::Quantity;
use serde_json::{Map, Value, json};

use super::amounts::{Amounts, EVERY};
use super::element::Element;
use super::rules::Rules;
use super::unused;
use crate::Result;
use crate::acl::Access;
use crate::capacity::decimal;

pub(super) const QUEUE: [&str; 2] = ["queue", "pool"];
const POLICY: [&str; 2] = ["schedulingPolicy", "schedulingMode"];

pub(super) struct Translation<'a> {
    /// The file's outermost element, which has the defaults.
    pub(super) file: &'a Element<'a>,
    pub(super) rules: &'a Rules,
    /// Whether each queue is guaranteed its fair share, in place of its `minResources`.
    pub(super) guarantees_weights: bool,
    pub(super) largest_master_share: f64,
    pub(super) warnings: Vec<Diagnostic>,
}

/// What a queue hands down.
#[derive(Clone)]
pub(super) struct Heritage {
    pub(super) path: String,
    pub(super) access: Access,
    /// The percent of the cluster that it is limited to. `None` for a resource with an absolute limit.
    pub(super) limits: BTreeMap<String, Option<f64>>,
    pub(super) is_preemptible: bool,
}

impl Translation<'_> {
    /// Gives `own` the keys `queues` and `template`. Returns the sum of the children's guarantees.
    pub(super) fn children(
        &mut self,
        parent: &Element<'_>,
        heritage: &Heritage,
        own: &mut Value,
    ) -> Result<BTreeMap<String, f64>> {
        let mut queues = Map::new();
        let mut guaranteed = BTreeMap::<String, f64>::new();
        for child in parent.all(&QUEUE) {
            let name = child.attribute("name").unwrap_or_default();
            if name.is_empty() {
                return Err(child.error("it has no name"));
            }
            if name.contains('.') || name.contains(char::is_control) {
                return Err(
                    child.error(format!("the name `{name:.60}` has a dot or a control character"))
                );
            }
            if queues.contains_key(name) {
                return Err(child.error(format!("the name `{name:.60}` is there twice")));
            }
            let (queue, guarantee) = self.queue(child, heritage.below(name))?;
            for (resource, amount) in guarantee {
                *guaranteed.entry(resource).or_default() += amount;
            }
            queues.insert(name.into(), queue);
        }
        if !queues.is_empty() {
            own["queues"] = queues.into();
        }
        if self.creates_below(&heritage.path) {
            own["template"] = self.template(parent.get("maxChildResources"), heritage)?;
        }
        Ok(guaranteed)
    }

    fn creates_below(&self, path: &str) -> bool {
        let is_top_level = !path.is_empty() && !path.contains('.');
        self.rules.creates_anywhere
            || self.rules.creating.contains(path)
            || (self.rules.creates_below_groups && is_top_level)
            || (self.rules.creates_groups && path.is_empty())
    }

    /// For a top-level queue that only a rule names.
    pub(super) fn undeclared(
        &mut self,
        name: &str,
        root: &Heritage,
        is_leaf: bool,
    ) -> Result<Value> {
        let mut heritage = root.below(name);
        let mut own = self.settings(None, None, &mut heritage, is_leaf)?;
        if !is_leaf {
            own["template"] = self.template(None, &heritage)?;
        }
        Ok(own)
    }

    /// `most` is the parent's `maxChildResources`.
    fn template(&mut self, most: Option<&Element<'_>>, parent: &Heritage) -> Result<Value> {
        let mut heritage = parent.below("*");
        let is_leaf = !(self.rules.creates_groups && parent.path.is_empty());
        let mut own = self.settings(None, most, &mut heritage, is_leaf)?;
        if !is_leaf {
            own["template"] = self.template(None, &heritage)?;
        }
        Ok(own)
    }

    fn queue(
        &mut self,
        element: &Element<'_>,
        mut heritage: Heritage,
    ) -> Result<(Value, BTreeMap<String, f64>)> {
        let is_leaf = element.attribute("type") != Some("parent") && element.all(&QUEUE).is_empty();
        let mut own =
            self.settings(Some(element), element.get("maxResources"), &mut heritage, is_leaf)?;
        let mut guarantee = BTreeMap::new();
        if !is_leaf {
            guarantee = self.children(element, &heritage, &mut own)?;
        }
        // In Heddle a queue's guarantee is part of its parent's.
        match element
            .get("minResources")
            .map(|least| Ok::<_, Diagnostic>((least, Amounts::read(least)?)))
            .transpose()?
        {
            Some((_, Amounts::Absolute(amounts))) => {
                for (resource, amount) in amounts.into_iter().filter(|(_, it)| *it > Quantity::ZERO)
                {
                    let below = guarantee.entry(resource).or_default();
                    *below = amount.to_f64().max(*below);
                }
            }
            Some((least, Amounts::Percent(_))) => least.leave_out(),
            None => {}
        }
        if !guarantee.is_empty() {
            let amounts =
                guarantee.iter().map(|(resource, amount)| (resource.clone(), quantity(*amount)));
            own["guarantee"] = json!({"default": Value::from_iter(amounts)});
        }
        if !is_leaf && own.get("queues").is_none() && own.get("template").is_none() {
            own["state"] = "stopped".into();
        }
        self.warnings.extend(unused::list(element, &heritage.path));
        Ok((own, guarantee))
    }

    /// All but its children and its `minResources`. A template has no element.
    fn settings(
        &mut self,
        element: Option<&Element<'_>>,
        most: Option<&Element<'_>>,
        heritage: &mut Heritage,
        is_leaf: bool,
    ) -> Result<Value> {
        let get = |name| element.and_then(|element| element.get(name));
        let weight = get("weight").map_or(Ok(1.0), Element::float)?;
        let cap = get("maxRunningApps")
            .or(self.file.get("queueMaxAppsDefault"))
            .map(Element::integer)
            .transpose()?;
        let most = most.or(self.file.get("queueMaxResourcesDefault"));
        let mut own = json!({
            "limit": most.map(|most| heritage.limit_to(most)).transpose()?,
            "max-running-jobs": cap.filter(|cap| *cap < i32::MAX).map(|cap| cap.max(0)),
        });
        if self.guarantees_weights {
            own["guarantee"] = format!("{}w", decimal(weight.clamp(0.0, 1e4))).into();
        } else if weight != 1.0 {
            own["weight"] = decimal(weight.clamp(0.001, 1e6)).into();
        }
        heritage.is_preemptible &=
            get("allowPreemptionFrom").is_none_or(|it| it.text.trim().eq_ignore_ascii_case("true"));
        // A parent's children go by their weights whatever it says.
        let policy = element.and_then(|element| element.all(&POLICY).pop());
        let order = order(policy.or(
            self.file.all(&["defaultQueueSchedulingPolicy", "defaultQueueSchedulingMode"]).pop(),
        ))?;
        if is_leaf {
            own["order"] = order.into();
            own["preemptible"] = (!heritage.is_preemptible).then_some(false).into();
            own["master-limit"] = self.master_limit(get("maxAMShare"))?.into();
        }
        let mut own = Import::row(own);
        let acl =
            |name| get(name).filter(|_| !heritage.access.is_ignored()).map(|it| it.text.as_str());
        heritage.access = heritage.access.below(acl("aclSubmitApps"), acl("aclAdministerApps"));
        heritage.access.write(&mut own, is_leaf);
        Ok(own)
    }

    fn master_limit(&mut self, own: Option<&Element<'_>>) -> Result<String> {
        let default = self.file.get("queueMaxAMShareDefault");
        let share = own.or(default).map_or(Ok(0.5), Element::float)?;
        let share = if share < 0.0 { 1.0 } else { share.min(1.0) };
        self.largest_master_share = self.largest_master_share.max(share);
        Ok(format!("{}%", decimal(100.0 * share)))
    }
}

impl Heritage {
    pub(super) fn below(&self, name: &str) -> Self {
        let path = if self.path.is_empty() { name.into() } else { format!("{}.{name}", self.path) };
        Self { path, ..self.clone() }
    }

    /// Returns the value of `limit`. Hadoop's percentages are of the cluster, and Heddle's of the parent's limit.
    fn limit_to(&mut self, most: &Element<'_>) -> Result<Value> {
        let mut limit = Map::new();
        let percentages = match Amounts::read(most)? {
            Amounts::Percent(percentages) => percentages,
            Amounts::Absolute(amounts) => {
                for (resource, amount) in amounts {
                    self.limits.insert(resource.clone(), None);
                    limit.insert(resource, amount.to_string().into());
                }
                return Ok(json!({"default": limit}));
            }
        };
        let mut percentages = Vec::from_iter(percentages);
        if let [(every, percent)] = &percentages[..]
            && every == EVERY
            && self.limits.keys().any(|resource| resource != EVERY)
        {
            percentages = ["memory", "cpu"].map(|resource| (resource.to_owned(), *percent)).into();
        }
        for (resource, percent) in percentages {
            let above = self.limits.get(&resource).or(self.limits.get(EVERY)).copied();
            let Some(above) = above.unwrap_or(Some(100.0)) else {
                most.leave_out();
                continue;
            };
            let share = if percent < above { 100.0 * percent / above } else { 100.0 };
            self.limits.insert(resource.clone(), Some(percent.min(above)));
            limit.insert(resource, format!("{}%", decimal(share)).into());
        }
        Ok(match limit.remove(EVERY) {
            Some(share) => share,
            None if limit.is_empty() => Value::Null,
            None => json!({"default": limit}),
        })
    }
}

fn quantity(amount: f64) -> String {
    Quantity::from_units(amount as i64, 1).to_string()
}

/// `None` is the first in, first out.
fn order(policy: Option<&Element<'_>>) -> Result<Option<&'static str>> {
    let Some(policy) = policy else { return Ok(Some("fair")) };
    match policy.text.trim().to_lowercase().as_str() {
        "fifo" => Ok(None),
        "fair" | "drf" => Ok(Some("fair")),
        class if class.contains('.') => {
            policy.leave_out();
            Ok(Some("fair"))
        }
        other => Err(policy.error(format!("`{other:.60}` is none of fair, drf and fifo"))),
    }
}
