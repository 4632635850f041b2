//! What the engine does differently under an embedded [`Driver`].

mod jobs;
mod nodes;
mod put_job;
mod records;

use std::collections::{BTreeMap, BTreeSet};

use heddle_core::trust::Trust;
use heddle_core::{Config, Time};
use heddle_scenario::KubernetesSettings;
use rustc_hash::FxHashMap;

use self::records::Unsaved;
pub(crate) use self::records::resolutions_in;
use super::Engine;
use crate::embed::{Driver, Hindrance, TaskKey};
use crate::error::Result;
use crate::model::SlotName;

#[derive(Default)]
pub(super) struct Driven {
    /// `None` until the policies are loaded, and during its own calls.
    driver: Option<Box<dyn Driver>>,
    pub(super) news: News,
    unsaved: Unsaved,
    /// The nodes that have been given more than they have, to hold what is on them.
    stretched: BTreeSet<String>,
    hindered: BTreeMap<String, Hindrance>,
    /// Other names by which jobs can be explained.
    aliases: FxHashMap<String, String>,
    /// How often the files have been loaded.
    pub(super) revision: u64,
}

/// What has changed since a driver was last told.
#[derive(Default)]
pub struct News {
    /// Tasks that have been placed, or whose eviction has been announced, ordered or called off.
    pub tasks: BTreeSet<TaskKey>,
    /// Nodes that show another trust.
    pub trust: BTreeSet<String>,
    /// JSON that the driver must keep for the next start, by name. `None` removes it.
    pub records: Vec<(String, Option<String>)>,
}

/// The engine, as a driver sees it.
pub struct Books<'a>(&'a mut Engine);

impl Books<'_> {
    /// The scheduler's time.
    pub fn now(&self) -> Time {
        self.0.now()
    }

    /// Until then, after a start, no verdict's expiry evicts anything.
    pub fn amnesty(&self) -> Time {
        self.0.amnesty
    }

    /// Rises whenever the files or a policy have changed.
    pub fn revision(&self) -> u64 {
        self.0.driven.as_ref().map_or(0, |it| it.revision)
    }

    /// What the files say.
    pub fn settings(&self) -> (&Config, &KubernetesSettings) {
        (&self.0.files.config, &self.0.files.kubernetes)
    }

    /// `None` if there is no such node, or no trust policy.
    pub fn trust(&self, node: &str) -> Option<Trust> {
        let scheduler = &self.0.cluster.scheduler;
        let node = scheduler.node(node).filter(|_| self.0.is_running(&SlotName::Trust))?;
        Some(scheduler.trust(node).clone())
    }

    /// Whether the trust policy has something to judge a node by: its evidence, or its labels.
    pub fn can_be_judged(&self, node: &str) -> bool {
        let trust = self.0.model.live_version(&SlotName::Trust);
        self.0.model.claims.contains_key(node)
            || trust.is_some_and(|version| version.trust_interests().labels)
    }

    /// Has `explain` and the dashboard say why something is no job yet, or with `None`, stop that.
    pub fn set_hindrance(&mut self, name: &str, hindrance: Option<Hindrance>) {
        match hindrance {
            Some(hindrance) => self.driven().hindered.insert(name.into(), hindrance),
            None => self.driven().hindered.remove(name),
        };
    }

    /// Has `explain` take `name` for a job's.
    pub fn set_alias(&mut self, name: &str, job: Option<&str>) {
        match job {
            Some(job) => self.driven().aliases.insert(name.into(), job.into()),
            None => self.driven().aliases.remove(name),
        };
    }

    fn driven(&mut self) -> &mut Driven {
        self.0.driven.as_mut().expect("only a driven engine opens its books")
    }
}

impl Engine {
    pub(crate) fn is_driven(&self) -> bool {
        self.driven.is_some()
    }

    /// Takes in the driver's cluster, and then the evidence on its nodes. The policies are loaded.
    pub(crate) fn attach(
        &mut self,
        mut driver: Box<dyn Driver>,
        records: &BTreeMap<String, String>,
    ) -> Result<()> {
        self.amnesty = self.now() + self.files.server.restart_window;
        let mut books = Books(self);
        driver.enter(&mut books);
        books.driven().driver = Some(driver);
        self.restore_evidence_states_and_use(records)
    }

    fn with_driver(&mut self, call: impl FnOnce(&mut dyn Driver, &mut Books<'_>)) {
        if let Some(mut driver) = self.driven.as_mut().and_then(|it| it.driver.take()) {
            let mut books = Books(self);
            call(&mut *driver, &mut books);
            books.driven().driver = Some(driver);
        }
    }

    pub(super) fn let_driver_enter(&mut self) {
        self.with_driver(|driver, books| {
            driver.enter(books);
            books.shrink_stretched_nodes();
        });
    }

    pub(super) fn let_driver_carry_out(&mut self) {
        self.with_driver(|driver, books| {
            let records = books.take_records();
            let news = News { records, ..std::mem::take(&mut books.driven().news) };
            driver.carry_out(books, news);
        });
    }

    pub(super) fn drivers_wake(&self) -> Option<Time> {
        self.driven.as_ref()?.driver.as_ref()?.next_wake()
    }

    /// The job that a name stands for, or why there is none yet.
    pub(crate) fn resolve(&self, name: &str) -> Result<String, Hindrance> {
        let Some(Driven { hindered, aliases, .. }) = &self.driven else { return Ok(name.into()) };
        // From a label to a pod, and from that to its gang.
        let job = (0..2).fold(name, |name, _| aliases.get(name).map_or(name, String::as_str));
        hindered.get(job).cloned().map_or_else(|| Ok(job.into()), Err)
    }

    pub(crate) fn hindered(&self) -> impl Iterator<Item = (&String, &Hindrance)> {
        self.driven.iter().flat_map(|it| &it.hindered)
    }
}
