//! FairScheduler's allocation file.

mod amounts;
mod element;
mod queues;
mod rules;
mod unused;

use std::collections::BTreeMap;
use std::time::Duration;

use heddle_core::DEFAULT;
use heddle_scenario::{Diagnostic, Import};
use heddle_units::format_duration;
use serde_json::{Value, json};

use self::element::Element;
use self::queues::{Heritage, QUEUE, Translation};
use self::rules::Rules;
use crate::acl::Access;
use crate::capacity::decimal;
use crate::configuration::Configuration;
use crate::xml::outermost;
use crate::{File, Result, groups, hopeless};

const PREFIX: &str = "yarn.scheduler.fair.";

/// The queues and rules in a `fair-scheduler.xml`, and the settings in any of Hadoop's other files.
pub fn fair_scheduler(files: &[File<'_>]) -> Result<Import> {
    let is_allocations =
        |file: &File<'_>| outermost(file.1).is_some_and(|name| name == "allocations");
    let (allocations, others): (Vec<File<'_>>, Vec<File<'_>>) =
        files.iter().partition(|it| is_allocations(it));
    let conf = &Configuration::read(&others)?;
    let [allocations] = allocations[..] else {
        return Err(Diagnostic::new(
            "exactly one of the files must be FairScheduler's own, with <allocations>",
        ));
    };
    let file = &Element::read(allocations)?;
    let root = root_of(file)?;
    let rules =
        &file.get("queuePlacementPolicy").map_or_else(|| Rules::from_site(conf), Rules::read)?;

    let may_preempt = conf.flag(&format!("{PREFIX}preemption"))? == Some(true);
    let has_minimums = has_below(file, "minResources");
    let preempts_for_shares = may_preempt && has_below(file, "airSharePreemptionTimeout");
    let preempts_for_minimums = may_preempt && has_below(file, "inSharePreemptionTimeout");
    let mut translation = Translation {
        file,
        rules,
        guarantees_weights: preempts_for_shares && !has_minimums,
        largest_master_share: 0.0,
        warnings: conf.warnings.clone(),
    };
    let mut top = json!({});
    let heritage = heritage_of_root(root, conf.flag("yarn.acl.enable")?);
    translation.children(root, &heritage, &mut top)?;
    let mappings = complete(&mut top, &mut translation, &heritage)?;

    let mut scheduler = json!({});
    if translation.guarantees_weights {
        scheduler["guarantees"] = "yarn".into();
    } else if !(preempts_for_minimums || preempts_for_shares) {
        scheduler["preemption"] = false.into();
    }
    if let Some(wait) = conf.get(&format!("{PREFIX}waitTimeBeforeKill"))? {
        scheduler["grace"] =
            format_duration(Duration::from_millis(wait.integer()?.max(0).unsigned_abs())).into();
    }
    if translation.largest_master_share > 0.5 {
        scheduler["master-limit"] =
            format!("{}%", decimal(100.0 * translation.largest_master_share)).into();
    }

    let mut warnings = translation.warnings;
    if preempts_for_shares && has_minimums {
        warnings.push(Diagnostic::new(
            "a queue has one guarantee, so only its minResources evict, and not its fair share",
        ));
    }
    if !std::ptr::eq(root, file) {
        warnings.extend(unused::list(root, "root"));
    }
    warnings.extend(unused::list(file, ""));
    let groups = groups::read(conf)?;
    groups::warn_of_empty_groups(&[&top, &mappings], &groups, &mut warnings);
    warnings.extend(hopeless::warn(conf, &top["queues"], &top["template"])?);
    conf.get(&format!("{PREFIX}allocation.file"))?;
    warnings.extend(conf.left_out(PREFIX, unused::reason));

    let tree = json!({
        "scheduler": scheduler, "queues": top["queues"], "queue-template": top["template"],
        "queue-mappings": mappings, "groups": groups, "nodes": [],
    });
    let comment = "From YARN's FairScheduler. To simulate, merge it with the output of `heddle import yarn-nodes`.";
    Ok(Import::new(comment, tree, warnings))
}

/// The element whose children are the top-level queues.
fn root_of<'a>(file: &'a Element<'a>) -> Result<&'a Element<'a>> {
    let top = file.all(&QUEUE);
    let is_root = |queue: &&&Element<'_>| {
        queue.attribute("name").is_some_and(|it| it.eq_ignore_ascii_case("root"))
    };
    match top.iter().find(is_root) {
        Some(root) if top.len() > 1 => Err(root.error("no other queue can stand beside `root`")),
        Some(root) => {
            // It has all there is, and its children go by their weights.
            root.all(&["weight", "schedulingPolicy", "schedulingMode"]);
            Ok(root)
        }
        None => Ok(file),
    }
}

fn heritage_of_root(root: &Element<'_>, has_acls: Option<bool>) -> Heritage {
    let acl = |name| root.get(name).map(|element| element.text.as_str());
    let allows_preemption = |it: &Element<'_>| it.text.trim().eq_ignore_ascii_case("true");
    Heritage {
        path: String::new(),
        access: Access::of_root(has_acls, acl("aclSubmitApps"), acl("aclAdministerApps")),
        limits: BTreeMap::new(),
        is_preemptible: root.get("allowPreemptionFrom").is_none_or(allows_preemption),
    }
}

/// Whether the name of some element at any depth ends so.
fn has_below(element: &Element<'_>, end: &str) -> bool {
    element.children.iter().any(|child| child.name.ends_with(end) || has_below(child, end))
}

/// Adds the queues that the rules need and the file does not declare. Returns the mappings that can
/// lead anywhere.
fn complete(top: &mut Value, translation: &mut Translation<'_>, root: &Heritage) -> Result<Value> {
    let rules = translation.rules;
    let default = (!rules.rejects).then(|| DEFAULT.to_owned());
    for path in rules.named.iter().chain(&default).filter(|path| !path.contains('.')) {
        if top["queues"].get(path).is_none() {
            top["queues"][path] = translation.undeclared(path, root, true)?;
        }
    }
    for path in rules.creating.iter().filter(|path| !path.is_empty() && !path.contains('.')) {
        if top["queues"].get(path).is_none() {
            top["queues"][path] = translation.undeclared(path, root, false)?;
        }
    }
    if rules.rejects && top["queues"].get(DEFAULT).is_some() {
        let cause =
            "the rule `reject` is left out: an application that no rule places goes to `default`";
        translation.warnings.push(Diagnostic::new(cause));
    }
    let mut mappings = rules.mappings.clone();
    mappings.retain(|mapping| {
        let path = mapping["queue"].as_str().unwrap_or_default();
        let is_usable = path.contains('%') || leads_to_leaf(top, path);
        if !is_usable {
            let cause =
                format!("the rule for `{path}` is left out: no such leaf is declared or created");
            translation.warnings.push(Diagnostic::new(cause));
        }
        is_usable
    });
    Ok(mappings.into())
}

fn leads_to_leaf(top: &Value, path: &str) -> bool {
    let end = path
        .split('.')
        .try_fold(top, |queue, name| queue["queues"].get(name).or(queue.get("template")));
    end.is_some_and(|queue| queue.get("queues").is_none() && queue.get("template").is_none())
}
