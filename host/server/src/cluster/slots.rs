//! The policies' slots, as the scheduler knows them.

use std::time::Duration;

use heddle_core::Decision;
use heddle_core::policy::Question;
use heddle_core::sharing::{Installation, Plan, Slot};
use heddle_units::format_duration;

use super::Cluster;
use crate::asked::Asked;
use crate::error::Result;
use crate::model::{Model, SlotName};

impl Cluster {
    /// `None` for the trust policy, and for a partition that there is not.
    pub(crate) fn slot(&self, name: &SlotName) -> Option<Slot> {
        match name {
            SlotName::Sharing => Some(Slot::Cluster),
            SlotName::Ceiling => Some(Slot::Ceiling),
            SlotName::Trust => None,
            SlotName::Partition(name) => self.scheduler.partition(name).map(Slot::Partition),
        }
    }

    pub(crate) fn slot_name(&self, slot: Slot) -> SlotName {
        match slot {
            Slot::Partition(id) => SlotName::Partition(self.scheduler.partition_name(id).into()),
            Slot::Ceiling => SlotName::Ceiling,
            _ => SlotName::Sharing,
        }
    }

    /// Tells the scheduler of the slot's live version, which is then asked whatever it has said before.
    /// It fails if a test among the version's interests does not fit the files.
    fn install(&mut self, name: &SlotName, model: &Model) -> Result<()> {
        let Some(version) = model.live_version(name) else { return Ok(()) };
        if *name == SlotName::Trust {
            return Ok(self.scheduler.install_trust(&version.trust_interests())?);
        }
        let Some(slot) = self.slot(name) else { return Ok(()) };
        let mut installation = Installation::default();
        installation.interests = version.sharing_interests();
        installation.state = model.policy_state(name).into();
        installation.state_from = model.state_from(name);
        Ok(self.scheduler.install_sharing(slot, installation)?)
    }

    /// Fails where [`Self::install`] would for a sharing policy.
    pub(crate) fn check_interests(&self, name: &SlotName, model: &Model) -> Result<()> {
        if let (Some(_), Some(version)) = (self.slot(name), model.live_version(name)) {
            self.scheduler.check_interests(&version.sharing_interests())?;
        }
        Ok(())
    }

    /// Installs where it is too late to refuse. A slot that stayed empty would let work pass that its
    /// policy forbids, so a policy whose interests do not fit is asked with the view of WIT 0.1.
    pub(crate) fn install_anyhow(&mut self, name: &SlotName, model: &Model) {
        let Err(error) = self.install(name, model) else { return };
        tracing::warn!("the {name} policy is not shown what it needs: {error}");
        match self.slot(name) {
            Some(slot) => self.scheduler.resume_policy(slot, model.policy_state(name).into()),
            None => self.scheduler.install_trust_policy(),
        }
    }

    /// The trust policy goes only with its scheduler, and the cluster always has a sharing policy.
    pub(crate) fn uninstall(&mut self, name: &SlotName) {
        match self.slot(name) {
            Some(Slot::Partition(partition)) => self.scheduler.remove_policy(partition),
            Some(Slot::Ceiling) => self.scheduler.remove_ceiling(),
            _ => {}
        }
    }

    /// The question in a decision, and whom it is for. Any other decision is given back.
    pub(crate) fn question(&self, decision: Decision) -> Result<Asked, Decision> {
        let (slot, id, question) = match decision {
            Decision::Plan(it) => (self.slot_name(it.slot), it.id, Question::Plan(it.view)),
            Decision::Appraise(it) => (SlotName::Trust, it.id, Question::Appraise(it.subject)),
            Decision::Admit(it) => (SlotName::Trust, it.id, Question::Admit(it.candidate)),
            other => return Err(other),
        };
        Ok(Asked::new(slot, id, question))
    }

    /// What is probably not meant in a plan that the scheduler has just taken.
    pub(crate) fn plan_warnings(
        &self,
        name: &SlotName,
        plan: &Plan,
        max_grace: Duration,
    ) -> Vec<String> {
        let Some(slot) = self.slot(name) else { return Vec::new() };
        if name.partition().is_none() {
            return self.scheduler.policy_warnings(slot);
        }
        // The scheduler's warnings may quote the labels of other partitions' nodes.
        let longest = plan.grants.iter().map(|grant| grant.grace).max().unwrap_or_default();
        if longest <= max_grace {
            return Vec::new();
        }
        vec![format!(
            "a grace of {} is cut to {}, which is `scheduler.max-grace`",
            format_duration(longest),
            format_duration(max_grace)
        )]
    }

    pub(crate) fn whole_node_lenders(&self) -> Vec<String> {
        let lenders = self.scheduler.whole_node_lenders().into_iter();
        lenders.map(|lender| self.scheduler.partition_name(lender).to_owned()).collect()
    }
}
