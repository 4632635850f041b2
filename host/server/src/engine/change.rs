//! A change of policies and files, and what it does to the model.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_core::Time;

use super::data::{self, DataChanges};
use crate::error::{Error, Result};
use crate::files::Files;
use crate::model::{Inheritance, Model, RESOLUTIONS, Resolution, SlotName, Version};
use crate::policies::Loaded;

/// What is to change, all at once.
#[derive(Default)]
pub(crate) struct Change {
    pub(crate) by: String,
    pub(crate) files: Option<Arc<Files>>,
    /// `None` empties the slot.
    pub(crate) policies: BTreeMap<SlotName, Option<Loaded>>,
    /// What the new policies start with.
    pub(crate) inheritance: Inheritance,
    /// New states for policies that stay.
    pub(crate) states: BTreeMap<SlotName, Vec<u8>>,
    /// Live versions that stay, with another origin or other signers.
    pub(crate) origins: BTreeMap<SlotName, Version>,
    /// What the files have changed of the data.
    pub(crate) data: DataChanges,
    /// New values of [`History::in_files`](crate::model::History::in_files).
    pub(crate) in_files: BTreeMap<SlotName, Option<String>>,
    /// A new list for [`Model::resolutions`].
    pub(crate) resolutions: Option<Vec<Resolution>>,
    /// The last fault of the version that it replaces, if that has kept faulting.
    pub(crate) sets_aside_for: Option<String>,
}

/// One part of a change, as the audit log has it.
pub(crate) struct Part {
    pub(crate) action: &'static str,
    pub(crate) subject: String,
    pub(crate) detail: String,
    pub(crate) slot: Option<SlotName>,
}

impl Part {
    fn of_slot(action: &'static str, slot: &SlotName, detail: String) -> Self {
        Self { action, subject: slot.to_string(), detail, slot: Some(slot.clone()) }
    }

    /// As the outcome has it.
    pub(crate) fn words(&self) -> String {
        let Self { action, subject, detail, .. } = self;
        match *action {
            "config-reloaded" => format!("settings of {subject}"),
            "policy-origin-set" => format!("{subject}: the same component, now {detail}"),
            "policy-removed" => format!("{subject}: no policy"),
            _ => format!("{subject}: {detail}"),
        }
    }
}

impl Change {
    pub(crate) fn of_policy(by: &str, slot: &SlotName, loaded: Option<Loaded>) -> Self {
        let policies = BTreeMap::from([(slot.clone(), loaded)]);
        Self { by: by.into(), policies, ..Self::default() }
    }

    /// Enters the change in a model. Returns a warning for each state that is not handed on.
    pub(crate) fn amend(&self, model: &mut Model, now: Time) -> Vec<String> {
        let mut warnings = Vec::new();
        for (slot, loaded) in &self.policies {
            let successor = loaded.as_ref().map(|loaded| &loaded.version);
            warnings.extend(model.hand_over_state(slot, successor, self.inheritance, now));
            let history = model.policies.edit(&slot.to_string());
            if let Some(fault) = &self.sets_aside_for {
                history.set_live_aside(fault);
            }
            match successor {
                Some(version) => {
                    history.push(Version { by: self.by.clone(), at: now, ..version.clone() })
                }
                None => {
                    history.is_active = false;
                    history.shadow = None;
                }
            }
        }
        for (slot, version) in &self.origins {
            model.policies.edit(&slot.to_string()).set_origin(version);
        }
        for (slot, state) in &self.states {
            model.set_policy_state(slot, state);
        }
        for (slot, in_files) in &self.in_files {
            model.policies.edit(&slot.to_string()).in_files.clone_from(in_files);
        }
        if let Some(resolutions) = &self.resolutions {
            model.resolutions.insert(RESOLUTIONS, resolutions.clone());
        }
        for (key, value) in &self.data {
            model.set_datum_from_files(key, value.clone(), &self.by, now);
        }
        warnings
    }

    /// With `before`, the files that are in force.
    pub(crate) fn needs_new_scheduler(&self, before: &Files) -> bool {
        self.files.as_ref().is_some_and(|files| !files.has_same_cluster(before))
            || self.empties(&SlotName::Trust)
    }

    /// Refuses to take out a policy that holds work back.
    pub(crate) fn check_removals(&self) -> Result<()> {
        let emptied = self.policies.keys().filter(|slot| self.empties(slot));
        match emptied.filter_map(SlotName::risk_of_removal).next() {
            Some(risk) => Err(Error::conflict(format!("{risk}; that needs --force"))),
            None => Ok(()),
        }
    }

    fn empties(&self, slot: &SlotName) -> bool {
        matches!(self.policies.get(slot), Some(None))
    }

    pub(crate) fn parts(&self, before: &Files) -> Vec<Part> {
        let mut parts = Vec::new();
        if let Some(files) = &self.files {
            let subjects = [
                (!files.has_same_cluster(before))
                    .then_some("queues, partitions, nodes or scheduler"),
                (files.server != before.server).then_some("server"),
                files.changed_section(before),
            ];
            for subject in subjects.into_iter().flatten() {
                let (subject, detail) = (subject.into(), String::new());
                parts.push(Part { action: "config-reloaded", subject, detail, slot: None });
            }
            if !files.has_same_keys(before) {
                let (subject, detail) = ("signed-by".into(), files.describe_keys_since(before));
                parts.push(Part { action: "config-reloaded", subject, detail, slot: None });
            }
        }
        if !self.data.is_empty() {
            let detail = data::describe(&self.data);
            parts.push(Part { action: "data-set", subject: "data".into(), detail, slot: None });
        }
        let loading =
            if self.sets_aside_for.is_some() { "policy-rolled-back" } else { "policy-loaded" };
        for (slot, loaded) in &self.policies {
            parts.push(match loaded {
                Some(Loaded { version, .. }) => {
                    Part::of_slot(loading, slot, format!("{version} with {:.200}", version.config))
                }
                None => Part::of_slot("policy-removed", slot, String::new()),
            });
        }
        for (slot, version) in &self.origins {
            parts.push(Part::of_slot("policy-origin-set", slot, version.to_string()));
        }
        for (slot, state) in &self.states {
            let detail = match state.len() {
                0 => "an empty state".to_owned(),
                1 => "a state of 1 byte".to_owned(),
                size => format!("a state of {size} bytes"),
            };
            parts.push(Part::of_slot("policy-state-set", slot, detail));
        }
        parts
    }
}
