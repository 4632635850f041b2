use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::console::Console;
use crate::freshness::Record;
use crate::project::{COMPONENT, GENERATED, MANIFEST, Project};
use crate::{Error, description, sources, support, toolchain};

/// Builds the project in `dir`, and returns the path of its `policy.wasm`.
///
/// That file is replaced in one step, and only on success. The toolchain's output goes to standard
/// error. This crate cannot run a component; a caller that can should check a [`Draft`] instead.
pub fn build(dir: &Path) -> Result<PathBuf, Error> {
    Draft::build(dir)?.install()
}

/// As [`build`], but `print` gets each line of the toolchain's output.
pub fn build_printing(dir: &Path, print: &(dyn Fn(&str) + Sync)) -> Result<PathBuf, Error> {
    Draft::build_on(dir, Console::Lines(print))?.install()
}

/// A component that is built, but is not yet the project's `policy.wasm`. Dropping it deletes it.
pub struct Draft {
    project: Project,
    scratch: TempDir,
    record: Record,
    destination: PathBuf,
}

impl Draft {
    /// Builds the project in `dir`. The toolchain's output goes to standard error.
    pub fn build(dir: &Path) -> Result<Self, Error> {
        Self::build_on(dir, Console::Stderr)
    }

    fn build_on(dir: &Path, console: Console) -> Result<Self, Error> {
        let project = Project::open(dir)?;
        if let Some(problem) = project.warning() {
            console.say(&format!("warning: {}: {problem}", dir.join(MANIFEST).display()));
        }
        // This comes first, so that a source which is saved during the build calls for another.
        let record = Record::of(&project, &sources::of(&project, &project.dir)?);
        let scratch = prepare(&project)?;
        let draft = Self { project, scratch, record, destination: dir.join(COMPONENT) };
        toolchain::compile(&draft.project, &draft.path(), console)?;
        Ok(draft)
    }

    /// Where the component is until it is installed.
    pub fn path(&self) -> PathBuf {
        self.scratch.path().join(COMPONENT)
    }

    /// Fails unless the manifest names what the component exports, such as `sharing` of `0.2.0`.
    pub fn check_exports(&self, kind: &str, version: &str) -> Result<(), Error> {
        let (own_kind, own_version) = (self.project.kind.name(), self.project.interface.name());
        if kind == own_kind && version.starts_with(&format!("{own_version}.")) {
            return Ok(());
        }
        Err(Error::Refused(format!(
            "it is a {kind} policy of interface {version}, but {MANIFEST} says {own_kind} and \
             {own_version}"
        )))
    }

    /// Fails unless the project's files agree with what the component's `describe` has answered.
    pub fn check_description(&self, name: &str, version: &str, schema: &str) -> Result<(), Error> {
        description::check(&self.project, name, version, schema)
    }

    /// Replaces `policy.wasm` in one step, and returns its path.
    pub fn install(self) -> Result<PathBuf, Error> {
        let component = &self.destination;
        fs::rename(self.path(), component).map_err(Error::io("replace", component))?;
        self.record.save(&self.project)?;
        Ok(self.destination)
    }
}

/// Restores Heddle's files, and returns a folder for the toolchain's.
pub(crate) fn prepare(project: &Project) -> Result<TempDir, Error> {
    support::files(project)?.write(&project.dir)?;
    // Inside the project, since a rename cannot cross file systems.
    let generated = project.dir.join(GENERATED);
    fs::create_dir_all(&generated).map_err(Error::io("create", &generated))?;
    tempfile::tempdir_in(&generated).map_err(Error::io("write in", &generated))
}
