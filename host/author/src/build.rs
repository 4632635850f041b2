use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::console::Console;
use crate::project::{GENERATED, Project};
use crate::{Error, support, toolchain};

pub(crate) const COMPONENT: &str = "policy.wasm";

/// Builds the project in `dir`, and returns the path of its `policy.wasm`.
///
/// That file is replaced in one step, and only on success. The toolchain's output goes to standard
/// error.
pub fn build(dir: &Path) -> Result<PathBuf, Error> {
    build_on(dir, Console::Stderr)
}

/// As [`build`], but `print` gets each line of the toolchain's output.
pub fn build_printing(dir: &Path, print: &(dyn Fn(&str) + Sync)) -> Result<PathBuf, Error> {
    build_on(dir, Console::Lines(print))
}

fn build_on(dir: &Path, console: Console) -> Result<PathBuf, Error> {
    let project = Project::open(dir)?;
    let scratch = prepare(&project)?;
    let draft = scratch.path().join(COMPONENT);
    toolchain::compile(&project, &draft, console)?;

    let component = dir.join(COMPONENT);
    fs::rename(&draft, &component).map_err(Error::io("replace", &component))?;
    Ok(component)
}

/// Restores Heddle's files, and returns a folder for the toolchain's.
pub(crate) fn prepare(project: &Project) -> Result<TempDir, Error> {
    support::files(project)?.write(&project.dir)?;
    // Inside the project, since a rename cannot cross file systems.
    let generated = project.dir.join(GENERATED);
    fs::create_dir_all(&generated).map_err(Error::io("create", &generated))?;
    tempfile::tempdir_in(&generated).map_err(Error::io("write in", &generated))
}
