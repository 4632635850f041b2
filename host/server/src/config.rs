//! Where the engine's config comes from.

use std::any::Any;
use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use heddle_origin::bundle_paths;
use heddle_scenario::{Diagnostic, Scenario};

/// Gives queues, partitions, policies and settings, at a start and whenever they change.
pub trait ConfigSource: Send + Sync {
    /// Reads and checks all of it. It may block.
    fn read(&self) -> Result<Config, Diagnostic>;

    /// A number that changes whenever [`Self::read`] may give something else. It is asked for often.
    fn stamp(&self) -> u64;

    /// For a source with parts that are taken or refused one by one.
    fn amendments(&self) -> Option<&dyn Amendments> {
        None
    }
}

/// The parts of a config that different people own. One that is refused holds up no other.
///
/// [`ConfigSource::read`] has them as they are in force. A change to one is a *proposal*, which goes by a name.
pub trait Amendments: Sync {
    /// What [`ConfigSource::read`] has last given is in force.
    fn confirm(&self);

    /// For a start at which that is refused: goes by it without any of the parts, and proposes them all.
    fn set_aside(&self);

    /// Has what is refused proposed again.
    fn retry_refused(&self);

    /// Those that are to be tried now. Each is then accepted or refused before this is asked again.
    fn proposals(&self, is_start: bool) -> Vec<String>;

    /// What is in force, with some of those.
    fn read_with(&self, proposals: &[String]) -> Result<Config, Diagnostic>;

    /// They are in force.
    fn accept(&self, proposals: &[String]);

    /// It stays out, and is proposed again later.
    fn refuse(&self, proposal: &str, cause: String);
}

/// What a [`ConfigSource`] says.
pub struct Config {
    /// All that the engine itself reads.
    pub scenario: Scenario,
    /// A driver's own settings, which come into force together with the rest.
    pub section: Option<Arc<dyn Section>>,
}

/// Settings that the engine only compares, and hands back in [`Books::section`](crate::embed::Books::section).
pub trait Section: Any + Send + Sync {
    /// What the audit log calls them.
    fn name(&self) -> &'static str;

    /// `other` is from another reading of the same source.
    fn is_same(&self, other: &dyn Any) -> bool;
}

/// Scenario files, with the tables, policies and keys that they name.
pub struct ScenarioFiles {
    paths: Vec<PathBuf>,
    /// All the files of the last reading that has worked.
    named: Mutex<BTreeSet<PathBuf>>,
}

impl ScenarioFiles {
    /// They merge in this order.
    pub fn new(paths: Vec<PathBuf>) -> Self {
        Self { paths, named: Mutex::default() }
    }
}

impl ConfigSource for ScenarioFiles {
    fn read(&self) -> Result<Config, Diagnostic> {
        let scenario = Scenario::load_live(&self.paths)?;
        let components = scenario.policies.iter().filter_map(|policy| policy.module.file());
        let named = scenario.files.iter().cloned().chain(components.flat_map(bundle_paths));
        *self.named.lock().expect("no holder panics") = named.collect();
        Ok(Config { scenario, section: None })
    }

    fn stamp(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for path in self.paths.iter().chain(&*self.named.lock().expect("no holder panics")) {
            hash_metadata(path, &mut hasher);
        }
        hasher.finish()
    }
}

/// Its size, when it was written, and on Unix when it was put in place.
pub(crate) fn hash_metadata(path: &Path, hasher: &mut impl Hasher) {
    let Ok(file) = path.metadata() else { return };
    (path, file.len(), file.modified().ok()).hash(hasher);
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        (file.ctime(), file.ctime_nsec()).hash(hasher);
    }
}
