//! Whether a project's `policy.wasm` is built from its sources as they are now.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::project::{COMPONENT, GENERATED, Project};
use crate::{Error, sources};

const RECORD: &str = "sources.txt";

/// Whether the project in `dir` needs a build: a source is newer than `policy.wasm`, or one has been
/// added, deleted or changed since the last build began.
pub fn is_stale(dir: &Path) -> Result<bool, Error> {
    let project = Project::open(dir)?;
    let built = modified(&project.dir.join(COMPONENT));
    let sources = sources::of(&project, &project.dir)?;
    if sources.iter().any(|source| modified(source) > built) {
        return Ok(true);
    }
    match fs::read_to_string(Record::path(&project)) {
        Ok(recorded) => Ok(recorded != Record::of(&project, &sources).0),
        // The component has come from elsewhere, so only the times tell.
        Err(_) => Ok(false),
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}

/// A line for each source, with a hash of its contents.
pub(crate) struct Record(String);

impl Record {
    pub(crate) fn of(project: &Project, sources: &[PathBuf]) -> Self {
        let mut lines = String::new();
        for source in sources {
            // A Heddle that hashes otherwise only builds once more.
            let mut hasher = DefaultHasher::new();
            // If the build needs a file that cannot be read, its toolchain will say so.
            fs::read(source).ok().hash(&mut hasher);
            let name = source.strip_prefix(&project.dir).unwrap_or(source);
            lines += &format!("{:016x} {}\n", hasher.finish(), name.display());
        }
        Self(lines)
    }

    pub(crate) fn save(&self, project: &Project) -> Result<(), Error> {
        let path = Self::path(project);
        fs::write(&path, &self.0).map_err(Error::io("write", &path))
    }

    fn path(project: &Project) -> PathBuf {
        project.dir.join(GENERATED).join(RECORD)
    }
}
