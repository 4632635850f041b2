//! A scheduler that has been built from the files and the model, and how its ids map to names.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use heddle_claims::Claims;
use heddle_core::policy::Question;
use heddle_core::sharing::Slot;
use heddle_core::trust::Verdict;
use heddle_core::{
    EvictionReason, JobId, NodeId, OccupantId, PartitionConfig, Reconciled, ResumedRun, RunId,
    Scheduler, TaskId, TaskStatus, Time,
};
use rustc_hash::FxHashMap;

use crate::asked::Asked;
use crate::error::{Error, Result};
use crate::files::Files;
use crate::model::{Job, Model, Node, PAST_USE, Run, SlotName, StoredUse, Task};

pub(crate) struct Cluster {
    pub(crate) scheduler: Scheduler,
    pub(crate) job_names: FxHashMap<JobId, Arc<str>>,
    pub(crate) tasks: FxHashMap<RunId, TaskId>,
    pub(crate) runs: FxHashMap<TaskId, RunId>,
    pub(crate) occupants: FxHashMap<Arc<str>, OccupantId>,
}

/// A node's claims, their time, its last verdict, and whether that needs no second judgement.
type Evidence = (NodeId, Arc<Claims>, Time, Option<Verdict>, bool);

impl Cluster {
    /// Fails if the files have no place for work that is there. Until `amnesty`, expiry evicts nothing.
    pub(crate) fn build(files: &Files, model: &Model, now: Time, amnesty: Time) -> Result<Self> {
        let mut config = files.config.clone();
        // These may have been made by a node that has since left.
        let homes = model.jobs.values().flat_map(|job| job.record.homes.iter().cloned());
        let lenders = model
            .slots()
            .filter(|(_, it)| it.is_active)
            .filter_map(|(it, _)| it.partition().map(String::from));
        let mut missing = BTreeSet::from_iter(homes.chain(lenders));
        config.partitions.iter().for_each(|it| _ = missing.remove(&it.name));
        config.partitions.extend(missing.into_iter().map(PartitionConfig::new));

        let mut cluster = Self {
            scheduler: Scheduler::new(&config)?,
            job_names: FxHashMap::default(),
            tasks: FxHashMap::default(),
            runs: FxHashMap::default(),
            occupants: FxHashMap::default(),
        };
        cluster.scheduler.advance(now);
        for name in files.node_names(model) {
            let layers = files.layers(model, name);
            let added = cluster.scheduler.add_node(&layers.spec(name));
            let id = added.map_err(|it| Error::from(it).about(format!("the node `{name}`")))?;
            layers.record.inspect(|node| cluster.set_state(id, node));
        }
        for (slot, _) in model.slots().filter(|(_, history)| history.is_active) {
            cluster.install(&slot, model);
        }
        for (name, it) in &model.occupants {
            let node = cluster.scheduler.find_node(&it.node)?;
            let id = cluster.scheduler.occupy(node, &it.resources, &it.tags)?;
            cluster.occupants.insert(name.clone(), id);
        }
        cluster.recover(model, amnesty)?;
        Ok(cluster)
    }

    fn recover(&mut self, model: &Model, amnesty: Time) -> Result<()> {
        let mut jobs = Vec::from_iter(model.jobs.iter().filter(|(_, job)| job.ended.is_none()));
        jobs.sort_by_key(|(_, job)| job.id);
        let trust = model.live_version(&SlotName::Trust).map(|version| version.number);
        let evidence = model.standings.iter().filter_map(|(name, standing)| {
            let (node, claims) = (self.scheduler.node(name)?, model.claims.get(name)?.0.clone());
            let judgement = standing.judgement.as_ref().filter(|_| trust.is_some());
            let is_current =
                judgement.is_some_and(|it| (Some(it.version), it.at) == (trust, standing.at));
            Some((
                node,
                claims,
                standing.at,
                judgement.map(|it| it.verdict(standing.at)),
                is_current,
            ))
        });
        self.resume_jobs(jobs, evidence.collect(), model.past_use.get(PAST_USE), amnesty)
    }

    /// Enters jobs with their runs.
    fn resume_jobs(
        &mut self,
        jobs: Vec<(&Arc<str>, &Job)>,
        evidence: Vec<Evidence>,
        past_use: Option<&StoredUse>,
        amnesty: Time,
    ) -> Result<()> {
        let mut runs = Vec::new();
        for (position, (_, job)) in jobs.iter().enumerate() {
            for (group, index, run) in
                job.each_task().filter_map(|(group, index, it)| Some((group, index, it.run()?)))
            {
                runs.push((run.id, position, group, index, self.resumed(job, run)?));
            }
        }
        runs.sort_by_key(|(id, ..)| *id);
        let mut recovery = self.scheduler.recover(amnesty);
        for (node, claims, at, verdict, is_current) in evidence {
            recovery.evidence(node, claims, at, verdict, is_current);
        }
        let mut ids = Vec::new();
        for (name, job) in jobs {
            let id = recovery.job(&job.spec_to_resume(), |group, index| {
                match job.task(group, index)? {
                    Task::Pending(since) => Some(*since),
                    Task::Running(run) => Some(run.started),
                    Task::Finished | Task::TimedOut => None,
                }
            });
            let id = id.map_err(|it| {
                Error::conflict(it).about(format!("the live job `{name}` would have no place"))
            })?;
            self.job_names.insert(id, name.clone());
            ids.push(id);
        }
        for (_, position, group, index, run) in runs {
            let task = TaskId::new(ids[position], group, index);
            let run = recovery.run(task, &run)?;
            self.tasks.insert(run, task);
            self.runs.insert(task, run);
        }
        if let Some(stored) = past_use {
            recovery.past_use(&stored.entries(), stored.at());
        }
        recovery.finish();
        Ok(())
    }

    /// Makes the scheduler's job of that name what `job` says. `run_ids` has the runs that it knows
    /// already, by their new group and index.
    pub(crate) fn reconcile(
        &mut self,
        job: &Job,
        run_ids: &BTreeMap<(u32, u32), RunId>,
    ) -> Result<Reconciled> {
        let mut statuses = BTreeMap::new();
        for (group, index, task) in job.each_task() {
            let status = match task {
                Task::Pending(since) => TaskStatus::Pending(*since),
                Task::Running(run) => {
                    let mut resumed = self.resumed(job, run)?;
                    resumed.id = run_ids.get(&(group, index)).copied();
                    TaskStatus::Running(resumed)
                }
                Task::Finished | Task::TimedOut => TaskStatus::Finished,
            };
            statuses.insert((group, index), status);
        }
        Ok(self.scheduler.reconcile(&job.spec, |group, index| statuses[&(group, index)].clone())?)
    }

    fn resumed(&self, job: &Job, run: &Run) -> Result<ResumedRun> {
        let node = self.scheduler.node(&run.node).ok_or_else(|| {
            Error::conflict(format!(
                "the job `{}` runs on the node `{}`, which would be gone; drain it first",
                job.spec.name, run.node
            ))
        })?;
        let mut resumed = ResumedRun::new(node, run.started);
        (resumed.gpus, resumed.grace) = (run.gpus.clone(), run.grace);
        resumed.has_moved = run.has_moved || run.partition != self.partition_of(node);
        resumed.evicted_for = run.eviction.filter(|it| it.is_final).map(|it| it.reason);
        // A notice for trust is no grace: it follows from the verdict, and from the amnesty.
        // Nor is one for a drain.
        let has_grace = |reason| !matches!(reason, EvictionReason::Trust | EvictionReason::Drain);
        resumed.due = run.eviction.filter(|it| has_grace(it.reason)).map(|it| it.due);
        resumed.trust = run.trust.as_ref().map(|it| it.trust().into());
        Ok(resumed)
    }

    pub(crate) fn partition_of(&self, node: NodeId) -> &str {
        self.scheduler.partition_name(self.scheduler.node_partition(node))
    }

    pub(crate) fn set_state(&mut self, id: NodeId, node: &Node) {
        match node {
            Node { is_lost: true, .. } => self.scheduler.node_down(id),
            Node { deadline: Some(millis), .. } => {
                self.scheduler.drain_node_by(id, Time::from_millis(*millis))
            }
            Node { is_draining: true, .. } => self.scheduler.drain_node(id),
            _ => self.scheduler.node_up(id),
        }
    }

    /// `None` for the trust policy, and for a partition that there is not.
    pub(crate) fn slot(&self, name: &SlotName) -> Option<Slot> {
        match name {
            SlotName::Sharing => Some(Slot::Cluster),
            SlotName::Trust => None,
            SlotName::Partition(name) => self.scheduler.partition(name).map(Slot::Partition),
        }
    }

    pub(crate) fn slot_name(&self, slot: Slot) -> SlotName {
        match slot {
            Slot::Partition(id) => SlotName::Partition(self.scheduler.partition_name(id).into()),
            _ => SlotName::Sharing,
        }
    }

    /// Tells the scheduler of the slot's live version, which is then asked whatever it has said before.
    pub(crate) fn install(&mut self, name: &SlotName, model: &Model) {
        match self.slot(name) {
            Some(slot) => self.scheduler.resume_policy(slot, model.policy_state(name).into()),
            None if *name == SlotName::Trust => self.scheduler.install_trust_policy(),
            None => {}
        }
    }

    /// The trust policy goes only with its scheduler, and the cluster always has a sharing policy.
    pub(crate) fn uninstall(&mut self, name: &SlotName) {
        if let Some(Slot::Partition(partition)) = self.slot(name) {
            self.scheduler.remove_policy(partition);
        }
    }

    /// The question in a decision, and whom it is for. Any other decision is given back.
    pub(crate) fn question(
        &self,
        decision: heddle_core::Decision,
    ) -> Result<Asked, heddle_core::Decision> {
        use heddle_core::Decision::{Admit, Appraise, Plan};
        let (slot, id, question) = match decision {
            Plan(it) => (self.slot_name(it.slot), it.id, Question::Plan(it.view)),
            Appraise(it) => (SlotName::Trust, it.id, Question::Appraise(it.subject)),
            Admit(it) => (SlotName::Trust, it.id, Question::Admit(it.candidate)),
            other => return Err(other),
        };
        Ok(Asked::new(slot, id, question))
    }
}
