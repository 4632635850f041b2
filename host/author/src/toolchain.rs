//! One module for each language's way from sources to a component.

mod c;
mod go;
mod python;
mod rust;
mod typescript;

use std::fs;
use std::path::Path;

use crate::project::{GENERATED, Project};
use crate::{Error, Language, component};

/// Leaves a component at `output`, whose folder is free for other files too.
pub(crate) fn compile(project: &Project, output: &Path) -> Result<(), Error> {
    match project.language {
        Language::Rust => rust::compile(project, output),
        Language::Python => python::compile(project, output),
        Language::TypeScript => typescript::compile(project, output),
        Language::Go => go::compile(project, output),
        Language::C => c::compile(project, output),
    }
}

/// Writes the component for the core module at `module`.
fn wrap(project: &Project, module: &Path, output: &Path) -> Result<(), Error> {
    let module = fs::read(module).map_err(Error::io("read", module))?;
    let component = component::from_bare_module(module, project.kind)?;
    fs::write(output, component).map_err(Error::io("write", output))
}

/// Has `generate` fill the folder that editors and type checkers read, unless it is there. The
/// folder appears whole or not at all.
fn ensure_types(
    project: &Project,
    output: &Path,
    generate: impl FnOnce(&Path) -> Result<(), Error>,
) -> Result<(), Error> {
    let types = project.dir.join(GENERATED).join("types");
    if types.exists() {
        return Ok(());
    }
    let draft = output.with_file_name("types");
    generate(&draft).map_err(|error| match error {
        Error::Compile { tool, status } => Error::Bindings(format!("{tool} ended with {status}")),
        error => error,
    })?;
    fs::rename(&draft, &types).map_err(Error::io("create", &types))
}
