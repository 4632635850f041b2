//! When a shadow is asked, and what it is shown.
//!
//! A sharing shadow plans whenever the policy in force does. That one may need to see less, so while
//! it rests, the shadow also plans when its own view changes.

use heddle_core::Time;
use heddle_core::policy::Question;
use heddle_core::sharing::View;

use super::Engine;
use crate::asked::{Asked, goes_by_ids};
use crate::error::{Error, Result};
use crate::model::{SlotName, Version};
use crate::policies::{Loaded, Shadow, Standard, Survey};

pub(super) struct Shadowing {
    pub(super) shadow: Shadow,
    /// Made when the policy in force was asked, and waiting for its answer.
    paired_view: Option<View>,
    /// The last that it was shown, without its time.
    last_view: Option<View>,
    /// [`Engine::activity`] when its view was last made, or its last survey began.
    seen_activity: Option<u64>,
    not_before: Time,
}

impl Engine {
    /// Must run alone.
    pub(crate) fn set_shadow(
        &mut self,
        by: &str,
        slot: &SlotName,
        loaded: Option<Loaded>,
    ) -> Result<()> {
        self.check_writable()?;
        self.check_slot(slot)?;
        let name = slot.to_string();
        if loaded.is_none() && !self.model.policies.contains_key(&name) {
            return Err(Error::conflict(format!("the slot {slot} has no shadow")));
        }
        let version = loaded.as_ref().map(|loaded| Version {
            by: by.into(),
            at: self.now(),
            ..loaded.version.clone()
        });
        match &version {
            Some(version) => self.audit(by, "shadow-started", slot, version),
            None => self.audit(by, "shadow-stopped", slot, ""),
        }
        let history = self.model.policies.edit(&name);
        history.shadow = version;
        if history.shadow.is_none() && history.versions.is_empty() {
            self.model.policies.remove(&name);
        }
        self.commit()?;
        match loaded {
            Some(loaded) => self.start_shadow(slot, loaded),
            None => _ = self.shadows.remove(slot),
        }
        Ok(())
    }

    pub(crate) fn start_shadow(&mut self, slot: &SlotName, loaded: Loaded) {
        let (state, state_from) = self.model.state_for(slot, &loaded.version);
        let shadowing = Shadowing {
            shadow: Shadow::start(loaded, state, state_from),
            paired_view: None,
            last_view: None,
            seen_activity: None,
            not_before: Time::ZERO,
        };
        self.shadows.insert(slot.clone(), shadowing);
    }

    /// After a change of the slot's live policy, of which the differences so far say nothing.
    pub(super) fn restart_shadow(&mut self, slot: &SlotName) {
        let is_wanted = self.model.policies[&slot.to_string()].shadow.is_some();
        if let Some(old) = self.shadows.remove(slot)
            && is_wanted
        {
            self.start_shadow(slot, old.shadow.loaded);
        }
    }

    /// The slot whose policy decides what a sharing shadow in `slot` would.
    fn slot_in_force(&self, slot: &SlotName) -> SlotName {
        if slot.partition().is_some() && !self.is_running(slot) {
            SlotName::Sharing
        } else {
            slot.clone()
        }
    }

    fn shadows_of(&self, live: &SlotName) -> Vec<SlotName> {
        self.shadows.keys().filter(|slot| self.slot_in_force(slot) == *live).cloned().collect()
    }

    /// For a question whose view still has the scheduler's ids.
    pub(super) fn make_shadows_views(&mut self, asked: &Asked) {
        let Question::Plan(live_view) = &asked.question else { return };
        let live_interests = self.model.live_version(&asked.slot).map(Version::sharing_interests);
        for slot in self.shadows_of(&asked.slot) {
            let interests = self.shadows[&slot].shadow.loaded.version.sharing_interests();
            // The scheduler may have gone on deciding, so only its own view gives an exact comparison.
            let view = if slot == asked.slot && Some(interests) == live_interests {
                Some(live_view.clone())
            } else {
                self.make_shadows_view(&slot)
            };
            if let Some(shadowing) = self.shadows.get_mut(&slot) {
                shadowing.paired_view = view;
            }
        }
    }

    fn make_shadows_view(&mut self, slot: &SlotName) -> Option<View> {
        let shadow = &self.shadows.get(slot)?.shadow;
        let interests = shadow.loaded.version.sharing_interests();
        let view = self.cluster.scheduler.view_for(self.cluster.slot(slot)?, &interests);
        if let Err(error) = &view {
            shadow.record.set_outlook(Err(error.clone().into()));
        }
        view.ok()
    }

    /// The policy in `live` has just answered.
    pub(super) fn compare_shadows(&mut self, live: &SlotName) {
        for slot in self.shadows_of(live) {
            if let Some(view) = self.shadows.get_mut(&slot).and_then(|it| it.paired_view.take()) {
                self.ask_shadow(&slot, view);
            }
        }
    }

    pub(super) fn ask_shadows_of_resting_policies(&mut self) {
        let now = self.now();
        let mut due = Vec::new();
        for (slot, it) in self.shadows.iter().filter(|(slot, _)| **slot != SlotName::Trust) {
            let has_cause = it.seen_activity != Some(self.activity) || it.shadow.wants_call(now);
            if has_cause && it.not_before <= now && self.rests(&self.slot_in_force(slot)) {
                due.push(slot.clone());
            }
        }
        for slot in due {
            let view = self.make_shadows_view(&slot);
            let Some(shadowing) = self.shadows.get_mut(&slot) else { continue };
            shadowing.seen_activity = Some(self.activity);
            shadowing.not_before = now + self.files.config.settings.replan;
            let Some(view) = view else { continue };
            if shadowing.last_view != Some(timeless(&view)) || shadowing.shadow.wants_call(now) {
                self.ask_shadow(&slot, view);
            }
        }
    }

    /// Whether the scheduler could have asked the slot's policy again, and has seen no need to.
    fn rests(&self, slot: &SlotName) -> bool {
        let Some(running) = self.policies.get(slot) else { return true };
        let replan = self.files.config.settings.replan;
        running.ahead == 0 && running.last_call().is_some_and(|call| call.at + replan <= self.now())
    }

    fn ask_shadow(&mut self, slot: &SlotName, mut view: View) {
        let Some(standard) = self.standard_for(slot) else { return };
        let Some(shadowing) = self.shadows.get_mut(slot) else { return };
        shadowing.last_view = Some(timeless(&view));
        if goes_by_ids(&shadowing.shadow.loaded.policy) {
            self.model.renumber(slot, &mut view);
        }
        shadowing.shadow.plan(view, standard);
    }

    fn standard_for(&self, slot: &SlotName) -> Option<Standard> {
        if let Some(running) = self.policies.get(slot) {
            return running.last_call().cloned().map(Standard::Live);
        }
        let Some(partition) = slot.partition() else { return Some(Standard::NoCeiling) };
        let plan = self.policies.get(&SlotName::Sharing)?.last_call()?;
        Some(Standard::Cluster(plan.clone(), partition.into()))
    }

    /// `None` without a trust shadow, or if nothing has happened since its last survey.
    pub(crate) fn begin_survey(&mut self) -> Option<Survey> {
        let shadowing = self.shadows.get_mut(&SlotName::Trust)?;
        if shadowing.seen_activity.replace(self.activity) == Some(self.activity) {
            return None;
        }
        let shadow = shadowing.shadow.loaded.clone();
        let record = shadowing.shadow.record.clone();
        Some(Survey { shadow, record, snapshot: self.snapshot() })
    }
}

/// What must differ for a view to be worth another plan.
fn timeless(view: &View) -> View {
    let mut view = view.clone();
    view.now = Time::ZERO;
    view.state.clear();
    view.state_from = None;
    view
}
