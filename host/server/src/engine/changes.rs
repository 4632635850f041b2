//! Swaps policies and files, once `policies::Loader` has found them fit.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use heddle_core::Time;
use heddle_sandbox::Policy;

use super::{Engine, Exchange, Running};
use crate::api::{self, Event};
use crate::cluster::Cluster;
use crate::error::{Error, Result};
use crate::files::Files;
use crate::model::{History, Model, SlotName, Table, Version};
use crate::policies::{Loaded, Shadow, Worker};

/// What is to change, all at once.
#[derive(Default)]
pub(crate) struct Change {
    pub(crate) by: String,
    pub(crate) files: Option<Arc<Files>>,
    /// `None` empties the slot.
    pub(crate) policies: BTreeMap<SlotName, Option<Loaded>>,
    /// New values of [`History::in_files`].
    pub(crate) in_files: BTreeMap<SlotName, Option<String>>,
    /// Whether the versions that it replaces have kept faulting.
    pub(crate) sets_aside: bool,
}

impl Change {
    /// Enters the change in a copy of the model's table.
    pub(crate) fn amend(&self, histories: &mut Table<History>, now: Time) {
        for (slot, loaded) in &self.policies {
            let history = histories.edit(&slot.to_string());
            if let Some(faulty) = history.live().filter(|_| self.sets_aside).map(Version::identity)
            {
                history
                    .versions
                    .iter_mut()
                    .for_each(|it| it.is_set_aside |= it.identity() == faulty);
            }
            match loaded {
                Some(loaded) => {
                    history.push(Version { by: self.by.clone(), at: now, ..loaded.version.clone() })
                }
                None => (history.is_active, history.shadow) = (false, None),
            }
        }
        for (slot, in_files) in &self.in_files {
            histories.edit(&slot.to_string()).in_files.clone_from(in_files);
        }
    }

    /// The same for all of a model.
    pub(crate) fn amend_model(&self, model: &mut Model, now: Time) {
        self.amend(&mut model.policies, now);
        self.policies.keys().for_each(|slot| _ = model.policy_states.remove(&slot.to_string()));
    }

    /// With `before`, the files that are in force.
    pub(crate) fn needs_new_scheduler(&self, before: &Files) -> bool {
        self.files.as_ref().is_some_and(|files| !files.has_same_cluster(before))
            || matches!(self.policies.get(&SlotName::Trust), Some(None))
    }

    /// Its parts, each as an action, a subject and a detail.
    pub(crate) fn describe(&self, before: &Files) -> Vec<(&'static str, String, String)> {
        let files = self.files.iter().flat_map(|files| {
            let cluster = (!files.has_same_cluster(before))
                .then_some("queues, partitions, nodes or scheduler");
            let server = (files.server != before.server).then_some("server");
            let kubernetes = (files.kubernetes != before.kubernetes).then_some("kubernetes");
            [cluster, server, kubernetes].into_iter().flatten()
        });
        let policies = self.policies.iter().map(|(slot, loaded)| match loaded {
            Some(Loaded { version, .. }) => {
                let action = if self.sets_aside { "policy-rolled-back" } else { "policy-loaded" };
                (action, slot.to_string(), format!("{version} with {:.200}", version.config))
            }
            None => ("policy-removed", slot.to_string(), String::new()),
        });
        files.map(|part| ("config-reloaded", part.into(), String::new())).chain(policies).collect()
    }
}

/// All that is needed to try a change away from the engine.
pub(crate) struct Snapshot {
    pub(crate) files: Arc<Files>,
    pub(crate) model: Model,
    pub(crate) policies: BTreeMap<SlotName, (Policy, Vec<Arc<Exchange>>)>,
    pub(crate) now: Time,
    pub(crate) amnesty: Time,
}

impl Engine {
    pub(crate) fn snapshot(&self) -> Snapshot {
        let policies = self
            .policies
            .iter()
            .map(|(slot, it)| (slot.clone(), (it.worker.policy.clone(), it.recent.clone().into())));
        Snapshot {
            files: self.files.clone(),
            model: self.model.clone(),
            policies: policies.collect(),
            now: self.now(),
            amnesty: self.amnesty,
        }
    }

    pub(crate) fn files(&self) -> Arc<Files> {
        self.files.clone()
    }

    pub(crate) fn histories(&self) -> BTreeMap<SlotName, History> {
        self.model.slots().map(|(slot, history)| (slot, history.clone())).collect()
    }

    pub(crate) fn is_running(&self, slot: &SlotName) -> bool {
        self.policies.contains_key(slot)
    }

    pub(crate) fn check_slot(&self, slot: &SlotName) -> Result<()> {
        slot.partition()
            .map_or(Ok(()), |name| self.cluster.scheduler.find_partition(name).map(drop))
            .map_err(Error::not_found)
    }

    /// For a version that is in the model already.
    pub(crate) fn start_policy(&mut self, slot: &SlotName, policy: Policy) {
        let history = &self.model.policies[&slot.to_string()];
        let mut running = Running::new(
            Worker::start(policy, slot.partition().is_some()),
            history.live().map_or(0, |it| it.number),
        );
        if let Some(old) = self.policies.remove(slot) {
            running.recent = old.recent;
            running.shadow = old.shadow.filter(|_| history.shadow.is_some()).map(Shadow::restarted);
        }
        self.policies.insert(slot.clone(), running);
    }

    pub(crate) fn start_shadow(&mut self, slot: &SlotName, policy: Option<Policy>) {
        let now = self.now();
        let Some(running) = self.policies.get_mut(slot) else { return };
        running.shadow = policy.map(Shadow::start);
        // A quiet cluster asks nothing new, and an answer of `admit` is never asked for again.
        for exchange in running.recent.iter().take(running.calls as usize).rev() {
            running.shadow.as_ref().inspect(|shadow| shadow.compare(exchange.clone(), now));
        }
    }

    /// Must run alone.
    pub(crate) fn set_shadow(
        &mut self,
        by: &str,
        slot: &SlotName,
        loaded: Option<Loaded>,
    ) -> Result<()> {
        self.check_writable()?;
        if !self.is_running(slot) {
            return Err(Error::conflict(format!(
                "the slot {slot} has no live policy to compare with"
            )));
        }
        let version = loaded.as_ref().map(|it| Version {
            number: 0,
            by: by.into(),
            at: self.now(),
            ..it.version.clone()
        });
        match &version {
            Some(version) => self.audit(by, "shadow-started", slot, version),
            None => self.audit(by, "shadow-stopped", slot, ""),
        }
        self.model.policies.edit(&slot.to_string()).shadow = version;
        self.commit()?;
        self.start_shadow(slot, loaded.map(|it| it.policy));
        Ok(())
    }

    /// Must run alone. Nothing changes unless all of it does.
    pub(crate) fn apply(&mut self, change: Change) -> Result<()> {
        self.check_writable()?;
        let (before, now) =
            ((self.model.policies.clone(), self.model.policy_states.clone()), self.now());
        let files = change.files.clone().unwrap_or_else(|| self.files.clone());
        change.amend_model(&mut self.model, now);
        let cluster = change
            .needs_new_scheduler(&self.files)
            .then(|| Cluster::build(&files, &self.model, now, self.amnesty));
        let cluster = cluster
            .transpose()
            .inspect_err(|_| (self.model.policies, self.model.policy_states) = before)?;
        for (action, subject, detail) in change.describe(&self.files) {
            self.audit(&change.by, action, &subject, &detail);
            let (policy, reason) =
                if action == "config-reloaded" { (None, subject) } else { (Some(subject), detail) };
            self.log(Event { policy, ..Event::new(action).because(reason) });
        }
        self.commit()?;

        self.shared.max_connections.store(files.server.max_connections, Ordering::Relaxed);
        let old_files = std::mem::replace(&mut self.files, files);
        self.driven.iter_mut().for_each(|it| it.revision += 1);
        for (slot, loaded) in change.policies {
            self.refusals.remove(&Some(slot.clone()));
            match (loaded, self.cluster.slot(&slot)) {
                (Some(loaded), _) => {
                    self.start_policy(&slot, loaded.policy);
                    self.cluster.install(&slot, Vec::new());
                }
                (None, core) => {
                    self.policies.remove(&slot);
                    if let Some(heddle_core::sharing::Slot::Partition(id)) = core {
                        self.cluster.scheduler.remove_policy(id);
                    }
                }
            }
        }
        match cluster {
            Some(cluster) => {
                self.adopt(cluster);
                self.note_new_addresses(&old_files);
            }
            None => self.take_consequences(),
        }
        Ok(())
    }

    /// Says why the files, or with a slot, its automatic rollback, have been refused; or that they are not.
    pub(crate) fn note_refusal(&mut self, slot: Option<SlotName>, error: Option<&Error>) {
        let Some(error) = error else { return drop(self.refusals.remove(&slot)) };
        let what = slot.as_ref().map_or("the files are not loaded".into(), |it| {
            format!("the {it} policy is not rolled back")
        });
        let message = format!("{what}: {error}");
        if self.refusals.insert(slot.clone(), message.clone()).as_ref() != Some(&message) {
            tracing::error!("{message}");
            if self.outage.is_none() {
                self.log(Event {
                    policy: slot.map(|it| it.to_string()),
                    ..Event::new("refused").because(message)
                });
            }
        }
    }

    pub(crate) fn files_refusal(&self) -> Option<&String> {
        self.refusals.get(&None)
    }

    /// Those that `may_see` allows.
    pub(crate) fn describe_policies(
        &self,
        may_see: impl Fn(&SlotName) -> bool,
        sees_files: bool,
    ) -> Vec<api::Policy> {
        let describe = |(slot, history): (SlotName, &History)| {
            let running = self.policies.get(&slot);
            let shadow = history.shadow.as_ref().zip(running.and_then(|it| it.shadow.as_ref()));
            api::Policy {
                live: history.live().map(Version::report),
                pinned: self.files.pin(&slot).cloned(),
                calls: running.map_or(0, |it| it.calls),
                faults: running.map_or(0, |it| it.faults),
                last_fault: running.and_then(|it| it.last_fault.clone()),
                shadow: shadow.map(|(version, it)| api::Shadow {
                    version: version.report(),
                    tally: it.tally(),
                }),
                versions: history.versions.iter().rev().map(Version::report).collect(),
                slot: slot.to_string(),
                refused: self
                    .refusals
                    .get(&Some(slot))
                    .or(self.files_refusal().filter(|_| sees_files))
                    .cloned(),
            }
        };
        self.model.slots().filter(|(slot, _)| may_see(slot)).map(describe).collect()
    }
}
