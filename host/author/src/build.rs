use std::fs;
use std::path::{Path, PathBuf};

use crate::project::{GENERATED, Project};
use crate::{Error, support, toolchain};

const COMPONENT: &str = "policy.wasm";

/// Builds the project in `dir`, and returns the path of its `policy.wasm`.
///
/// That file is replaced in one step, and only on success. The toolchain's output goes to standard
/// error.
pub fn build(dir: &Path) -> Result<PathBuf, Error> {
    let project = Project::open(dir)?;
    support::files(project.language, project.kind)?.write(&project.dir)?;

    // Inside the project, since a rename cannot cross file systems.
    let generated = project.dir.join(GENERATED);
    fs::create_dir_all(&generated).map_err(Error::io("create", &generated))?;
    let scratch = tempfile::tempdir_in(&generated).map_err(Error::io("write in", &generated))?;
    let draft = scratch.path().join(COMPONENT);
    toolchain::compile(&project, &draft)?;

    let component = dir.join(COMPONENT);
    fs::rename(&draft, &component).map_err(Error::io("replace", &component))?;
    Ok(component)
}
