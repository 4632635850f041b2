//! Runs the command that a project names itself.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::console::{Capture, Console};
use crate::project::Project;
use crate::recipe::Recipe;
use crate::tool;
use crate::{Error, component};

pub(super) fn compile(
    project: &Project,
    recipe: &Recipe,
    output: &Path,
    console: Console,
) -> Result<(), Error> {
    let built = project.dir.join(&recipe.output);
    // Few compilers make the folder of their output.
    if let Some(folder) = built.parent() {
        fs::create_dir_all(folder).map_err(Error::io("create", folder))?;
    }
    run(project, recipe, console)?;

    let (command, path) = (&recipe.shown, recipe.output.display());
    let wasm = fs::read(&built).map_err(|cause| match cause.kind() {
        ErrorKind::NotFound => project.bad_manifest(format!(
            "`{command}` has succeeded, but has not written {path}; correct `build.output`"
        )),
        _ => Error::io("read", &built)(cause),
    })?;
    let component = match wasm[..] {
        [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => component::from_any_module(wasm, project)?,
        [0, b'a', b's', b'm', ..] => wasm,
        _ => return Err(Error::NotAComponent(format!("{path} is not WebAssembly"))),
    };
    fs::write(output, component).map_err(Error::io("write", output))
}

fn run(project: &Project, recipe: &Recipe, console: Console) -> Result<(), Error> {
    let dir = &project.dir;
    let local = tool::virtual_environments(dir).chain(tool::node_modules(dir));
    let mut folders = Vec::from_iter(local.filter(|folder| folder.is_dir()));
    folders.extend(env::var_os("PATH").iter().flat_map(env::split_paths));

    let program = find_program(project, &recipe.program, &folders)?;
    let mut command = tool::command(&program, dir);
    // What the command starts in its turn is found in the same places.
    command.args(&recipe.arguments).env("PATH", search_path(&folders));
    let ended = console.run(&mut command, Capture::Nothing).map_err(Error::io("run", &program))?;
    if ended.status.success() {
        return Ok(());
    }
    Err(Error::Command { command: recipe.shown.clone(), status: ended.status })
}

fn find_program(project: &Project, name: &str, folders: &[PathBuf]) -> Result<PathBuf, Error> {
    let is_path = name.contains(std::path::is_separator);
    let (found, places) = if is_path {
        (tool::locate(name, [project.dir.clone()]), "is not a file")
    } else {
        (tool::locate(name, folders.to_vec()), "is not in .venv, in node_modules or on the PATH")
    };
    found.ok_or_else(|| {
        let remedy = match (name.contains(' '), is_path) {
            (true, _) => "give each argument a string of its own",
            (false, true) => "a path starts at the project's folder",
            (false, false) => "install it",
        };
        let name = name.escape_debug();
        project.bad_manifest(format!("`{name}` of `build.command` {places}; {remedy}"))
    })
}

/// Leaves out a folder whose name has the separator in it.
fn search_path(folders: &[PathBuf]) -> OsString {
    let usable = folders.iter().filter(|folder| env::join_paths([folder]).is_ok());
    env::join_paths(usable).unwrap_or_default()
}
