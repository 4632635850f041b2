//! `capacity-scheduler.xml`.

mod amount;
mod check;
mod mappings;
mod queue;
mod translate;
mod unused;

use std::collections::BTreeSet;
use std::time::Duration;

use heddle_core::DEFAULT;
use heddle_scenario::{Diagnostic, Import};
use heddle_units::format_duration;
use serde_json::{Value, json};

use self::queue::Queue;
use self::translate::Translation;
use crate::xml::Configuration;
use crate::{File, Result};

const PREFIX: &str = "yarn.scheduler.capacity.";
const PREEMPTION: &str = "yarn.resourcemanager.monitor.capacity.preemption.";
const MONITOR: &str = "yarn.resourcemanager.scheduler.monitor.enable";

/// The queues and settings in a `capacity-scheduler.xml`, and in any of Hadoop's other files.
pub fn capacity_scheduler(files: &[File<'_>]) -> Result<Import> {
    let configuration = Configuration::read(files)?;
    let conf = &configuration;
    let is_legacy = conf.flag(&format!("{PREFIX}legacy-queue-mode.enabled"))?.unwrap_or(true);
    let root = Queue::root(conf, is_legacy)?;
    if is_legacy {
        check::legacy_rules(&root)?;
    }
    let mut warnings = conf.warnings.clone();
    let mut translation = Translation::new(conf, &mut warnings)?;
    let queues = translation.children(&root)?;
    let (mappings, groups) = (mappings::read(conf, &root, &mut warnings)?, mappings::groups(conf)?);
    let scheduler = scheduler(conf, &mut warnings)?;
    mappings::warn_of_empty_groups(&[&queues, &mappings], &groups, &mut warnings);
    warnings.extend(conf.left_out(|key| unused::reason(key, &root)));

    let labels =
        BTreeSet::from_iter(root.all().flat_map(Queue::partitions).filter(|it| *it != DEFAULT));
    let partitions = Value::from_iter(labels.into_iter().map(|it| (it, json!({}))));
    let tree = json!({
        "scheduler": scheduler, "partitions": partitions, "queues": queues,
        "queue-mappings": mappings, "groups": groups, "nodes": [],
    });
    Ok(Import::new(
        "From YARN's CapacityScheduler. Merge it with the output of `heddle import yarn-nodes`.",
        tree,
        warnings,
    ))
}

fn scheduler<'a>(conf: &'a Configuration<'a>, warnings: &mut Vec<Diagnostic>) -> Result<Value> {
    let mut scheduler = json!({"guarantees": "yarn"});
    let has_monitor = conf.flag(MONITOR)?;
    if has_monitor.is_none() {
        warnings.push(Diagnostic::new(format!("{MONITOR} is not set, so guarantees evict nothing; give yarn-site.xml too if it is there")));
    }
    if has_monitor != Some(true) || conf.flag(&format!("{PREEMPTION}observe_only"))? == Some(true) {
        scheduler["preemption"] = false.into();
    }
    if let Some(wait) = conf.get(&format!("{PREEMPTION}max_wait_before_kill"))? {
        scheduler["grace"] =
            format_duration(Duration::from_millis(wait.integer()?.max(0).unsigned_abs())).into();
    }
    let calculator = conf.get(&format!("{PREFIX}resource-calculator"))?;
    if calculator.is_none_or(|it| !it.value.trim().ends_with("DominantResourceCalculator")) {
        warnings.push(Diagnostic::new(format!(
            "{PREFIX}resource-calculator is not the dominant one, but Heddle counts every resource that a task asks for"
        )));
    }
    Ok(scheduler)
}
