//! What the API tells of the policies: versions, faults, recent calls and state.

use std::sync::Arc;

use super::{Engine, Exchange};
use crate::api;
use crate::error::{Error, Result};
use crate::model::{Bytes, History, SlotName, Version};

const NOT_STARTED: &str =
    "the live version could not be started, and lends nothing new; the server's log says why";

impl Engine {
    /// Those that `may_see` allows.
    pub(crate) fn describe_policies(
        &self,
        may_see: impl Fn(&SlotName) -> bool,
        sees_files: bool,
    ) -> Vec<api::Policy> {
        let mut policies = Vec::new();
        for (slot, history) in self.model.slots().filter(|(slot, _)| may_see(slot)) {
            let mut policy = self.describe_policy(slot, history);
            if sees_files && policy.refused.is_none() {
                policy.refused = self.refusals.get(&None).cloned();
            }
            policies.push(policy);
        }
        policies
    }

    fn describe_policy(&self, slot: SlotName, history: &History) -> api::Policy {
        let running = self.policies.get(&slot);
        let tally = running.map(|running| running.tally.clone()).unwrap_or_default();
        let shadow = history.shadow.as_ref().zip(self.shadows.get(&slot));
        let warnings = match running {
            Some(running) => running.warnings.clone(),
            None if history.is_active => vec![NOT_STARTED.into()],
            None => Vec::new(),
        };
        api::Policy {
            slot: slot.to_string(),
            live: history.live().map(Version::report),
            pinned: self.files.pin(&slot).cloned(),
            calls: tally.calls,
            faults: tally.faults,
            last_fault: tally.last_fault,
            warnings,
            shadow: shadow.map(|(version, shadowing)| api::Shadow {
                version: version.report(),
                tally: shadowing.shadow.record.tally(),
            }),
            versions: history.versions.iter().rev().map(Version::report).collect(),
            refused: self.refusals.get(&Some(slot)).cloned(),
        }
    }

    pub(crate) fn last_fault(&self, slot: &SlotName) -> Option<String> {
        self.policies.get(slot)?.tally.last_fault.clone()
    }

    fn check_running(&self, slot: &SlotName) -> Result<()> {
        self.check_slot(slot)?;
        if !self.is_running(slot) {
            return Err(Error::not_found(format!("the slot {slot} has no live policy")));
        }
        Ok(())
    }

    /// Oldest first.
    pub(crate) fn recent_calls(&self, slot: &SlotName) -> Result<Vec<Arc<Exchange>>> {
        self.check_running(slot)?;
        Ok(self.policies[slot].recent.to_vec())
    }

    /// Fails unless the slot has a live policy of the kind that has a state.
    pub(crate) fn check_stateful(&self, slot: &SlotName) -> Result<()> {
        if *slot == SlotName::Trust {
            return Err(Error::not_found("a trust policy has no state"));
        }
        self.check_running(slot)
    }

    pub(crate) fn describe_state(&self, slot: &SlotName) -> Result<api::PolicyState> {
        self.check_stateful(slot)?;
        let bytes = self.model.policy_state(slot);
        let is_plain = |text: &&str| !text.contains(|c: char| c.is_control() && !c.is_whitespace());
        Ok(api::PolicyState {
            slot: slot.to_string(),
            size: bytes.len(),
            hex: Bytes(bytes.into()),
            text: str::from_utf8(bytes).ok().filter(is_plain).map(String::from),
            state_from: self.model.state_from(slot),
        })
    }
}
