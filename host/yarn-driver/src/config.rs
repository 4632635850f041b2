//! The files and the cluster's labels, as the engine is to read them on YARN.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use heddle_core::{DEFAULT, PartitionConfig};
use heddle_scenario::Diagnostic;
use heddle_server::embed::{Config, ConfigSource, Reserved, ScenarioFiles};

/// What the ResourceManager keeps, and so the API must not change.
pub(crate) const RESERVED: Reserved = Reserved {
    jobs: Some("the jobs are YARN's applications; change them with `yarn application`"),
    job_names: Some("name an application by its id"),
    nodes: Some("the nodes are YARN's; change them with `yarn rmadmin` and `yarn nodeattributes`"),
    policies: None,
    admin_token: None,
    backup: None,
};

pub(crate) struct Source {
    files: ScenarioFiles,
    /// With whether each is exclusive.
    labels: Mutex<BTreeMap<String, bool>>,
}

impl Source {
    pub(crate) fn new(files: Vec<PathBuf>) -> Self {
        Self { files: ScenarioFiles::new(files), labels: Mutex::default() }
    }

    /// The engine reads its config again when it next sees the stamp.
    pub(crate) fn set_labels(&self, labels: BTreeMap<String, bool>) {
        *self.labels.lock().expect("no holder panics") = labels;
    }

    pub(crate) fn has_label(&self, label: &str) -> bool {
        self.labels.lock().expect("no holder panics").contains_key(label)
    }
}

impl ConfigSource for Source {
    fn read(&self) -> Result<Config, Diagnostic> {
        let mut config = self.files.read()?;
        let scenario = &mut config.scenario;
        if !scenario.nodes.is_empty() {
            scenario.nodes.clear();
            let warning = "the files' `nodes` are left out, since the cluster has its own";
            scenario.warnings.push(Diagnostic::new(warning));
        }
        // A NodeManager says when a victim is gone, however long that takes.
        scenario.server.release_timeout = Duration::MAX;

        let partitions = &mut scenario.config.partitions;
        let labels = self.labels.lock().expect("no holder panics");
        for (label, is_exclusive) in labels.iter().filter(|(label, _)| *label != DEFAULT) {
            let known = partitions.iter().position(|partition| partition.name == *label);
            let position = known.unwrap_or(partitions.len());
            if known.is_none() {
                partitions.push(PartitionConfig::new(label));
            }
            partitions[position].exclusive &= is_exclusive;
        }
        Ok(config)
    }

    fn stamp(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.files.stamp(), &*self.labels.lock().expect("no holder panics")).hash(&mut hasher);
        hasher.finish()
    }
}
