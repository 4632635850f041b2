//! `queuePlacementPolicy` as mappings, and the queues below which it creates others.

use std::collections::BTreeSet;

use heddle_core::DEFAULT;
use heddle_scenario::{Diagnostic, Import};
use serde_json::{Value, json};

use super::element::Element;
use crate::Result;
use crate::configuration::Configuration;
use crate::names::queue_path;

#[derive(Default)]
pub(super) struct Rules {
    pub(super) mappings: Vec<Value>,
    /// The paths of the parents below which a leaf can be created. The root's is empty.
    pub(super) creating: BTreeSet<String>,
    /// Whether that is so for every parent, or for every top-level one.
    pub(super) creates_anywhere: bool,
    pub(super) creates_below_groups: bool,
    /// Whether top-level parents are created, and leaves below them.
    pub(super) creates_groups: bool,
    /// Leaves that a rule names, and that Hadoop would create.
    pub(super) named: Vec<String>,
    pub(super) rejects: bool,
    /// Whether a rule has come that keeps the queue which an application names.
    has_specified: bool,
}

impl Rules {
    /// For a file without a policy.
    pub(super) fn from_site<'a>(conf: &'a Configuration<'a>) -> Result<Self> {
        let flag = |key| {
            Ok::<_, Diagnostic>(conf.flag(&format!("{}{key}", super::PREFIX))?.unwrap_or(true))
        };
        let mut rules = Self { has_specified: true, ..Self::default() };
        rules.creates_anywhere = flag("allow-undeclared-pools")?;
        if flag("user-as-default-queue")? {
            rules.map("%user".into(), rules.creates_anywhere);
        }
        Ok(rules)
    }

    pub(super) fn read(policy: &Element<'_>) -> Result<Self> {
        let mut rules = Self::default();
        for rule in policy.all(&["rule"]) {
            let creates = creates(rule);
            match rule.attribute("name").unwrap_or_default() {
                "specified" => {
                    rules.has_specified = true;
                    rules.creates_anywhere |= creates;
                }
                "reject" => rules.rejects = true,
                "default" => {
                    let queue = part(rule)?;
                    rules.named.extend(creates.then(|| queue.clone()));
                    rules.map(queue, true);
                }
                _ => rules.read_by_user(rule, creates)?,
            }
        }
        if !rules.has_specified && rules.rejects {
            return Err(policy.error("without the rule `specified`, `reject` has no equivalent"));
        }
        Ok(rules)
    }

    fn read_by_user(&mut self, rule: &Element<'_>, creates: bool) -> Result<()> {
        let leaf = part(rule)?;
        // This one never creates its own queue.
        let creates = creates && leaf != "%secondary_group";
        let Some(parent_rule) = rule.get("rule") else {
            if rule.attribute("name") == Some("nestedUserQueue") {
                return Err(rule.error("nestedUserQueue needs a rule within it"));
            }
            self.creating.extend(creates.then(String::new));
            self.map(leaf, creates);
            return Ok(());
        };
        let parent = part(parent_rule)?;
        if creates && parent.contains('%') {
            self.creates_below_groups = true;
            self.creates_groups |= self::creates(parent_rule) && parent != "%secondary_group";
        } else if creates {
            self.creating.insert(parent.clone());
        }
        self.map(format!("{parent}.{leaf}"), creates);
        Ok(())
    }

    fn map(&mut self, queue: String, creates: bool) {
        let has_variable = queue.contains('%');
        if queue == DEFAULT && self.has_specified {
            return;
        }
        self.mappings.push(Import::row(json!({
            "queue": queue,
            "override": (!self.has_specified).then_some(true),
            "create": (!creates).then_some(false),
            "fall-through": has_variable.then_some(true),
        })));
    }
}

fn creates(rule: &Element<'_>) -> bool {
    rule.attribute("create").is_none_or(|text| text.is_empty() || text.eq_ignore_ascii_case("true"))
}

/// What a rule adds to the path of a mapping.
fn part(rule: &Element<'_>) -> Result<String> {
    Ok(match rule.attribute("name").unwrap_or_default() {
        "user" | "nestedUserQueue" => "%user".into(),
        "primaryGroup" => "%primary_group".into(),
        "secondaryGroupExistingQueue" => "%secondary_group".into(),
        "default" => {
            queue_path(rule.attribute("queue").filter(|it| !it.is_empty()).unwrap_or(DEFAULT))
                .into()
        }
        "specified" => return Err(rule.error("`specified` within another rule has no equivalent")),
        other => return Err(rule.error(format!("Hadoop has no rule `{other:.60}` here"))),
    })
}
