//! One module for each language's way from sources to a component.

mod c;
pub(crate) mod go;
mod own;
mod python;
mod rust;
mod typescript;

use std::fs;
use std::path::Path;

use crate::console::Console;
use crate::interface::Interface;
use crate::project::{Builder, GENERATED, Project};
use crate::{Error, Language, component};

/// Leaves a component at `output`, whose folder is free for other files too.
pub(crate) fn compile(project: &Project, output: &Path, console: Console) -> Result<(), Error> {
    let language = match &project.builder {
        Builder::Toolchain(language) => language,
        Builder::Recipe(recipe) => return own::compile(project, recipe, output, console),
    };
    match language {
        Language::Rust => rust::compile(project, output, console),
        Language::Python => python::compile(project, output, console),
        Language::TypeScript => typescript::compile(project, output, console),
        Language::Go => go::compile(project, output, console),
        Language::C => c::compile(project, output, console),
    }
}

/// Writes the component for the core module at `module`.
fn wrap(project: &Project, module: &Path, output: &Path) -> Result<(), Error> {
    let module = fs::read(module).map_err(Error::io("read", module))?;
    let component = component::from_bare_module(module, project)?;
    fs::write(output, component).map_err(Error::io("write", output))
}

/// Has `generate` fill the folder that editors and type checkers read, unless it is there. The
/// folder appears whole or not at all. Only 0.1 needs it: in 0.2 the author imports the library.
fn ensure_types(
    project: &Project,
    output: &Path,
    generate: impl FnOnce(&Path) -> Result<(), Error>,
) -> Result<(), Error> {
    let types = project.dir.join(GENERATED).join("types");
    if project.interface != Interface::V0_1 || types.exists() {
        return Ok(());
    }
    let draft = output.with_file_name("types");
    generate(&draft).map_err(|error| match error {
        Error::Compile { tool, status } => Error::Bindings(format!("{tool} ended with {status}")),
        error => error,
    })?;
    fs::rename(&draft, &types).map_err(Error::io("create", &types))
}
