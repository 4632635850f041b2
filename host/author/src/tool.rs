//! Finds and runs one program of a toolchain.

use std::path::{self, Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, io};

use crate::Error;
use crate::console::{Capture, Console};

pub(crate) struct Tool {
    name: &'static str,
    path: PathBuf,
    dir: PathBuf,
}

impl Tool {
    /// Looks for `name` in `preferred` and then on the `PATH`. It will run in `dir`.
    pub(crate) fn find(
        name: &'static str,
        dir: &Path,
        preferred: impl IntoIterator<Item = PathBuf>,
    ) -> Option<Self> {
        let path = env::var_os("PATH").unwrap_or_default();
        Self::find_in(name, dir, preferred.into_iter().chain(env::split_paths(&path)))
    }

    /// Looks for `name` in `folders` only.
    pub(crate) fn find_in(
        name: &'static str,
        dir: &Path,
        folders: impl IntoIterator<Item = PathBuf>,
    ) -> Option<Self> {
        Some(Self { name, path: locate(name, folders)?, dir: dir.to_owned() })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn command(&self) -> Command {
        command(&self.path, &self.dir)
    }

    /// Runs a step of the build. All that it prints goes to the console.
    pub(crate) fn run(&self, command: &mut Command, console: Console) -> Result<(), Error> {
        self.finish(console.run(command, Capture::Nothing)).map(drop)
    }

    /// Runs a step of the build, and returns its standard output.
    pub(crate) fn read(&self, command: &mut Command, console: Console) -> Result<Vec<u8>, Error> {
        self.finish(console.run(command, Capture::Stdout))
    }

    fn finish(&self, output: io::Result<Output>) -> Result<Vec<u8>, Error> {
        let output = output.map_err(Error::io("run", &self.path))?;
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(Error::Compile { tool: self.name, status: output.status })
        }
    }
}

/// The absolute path of the program `name` in the first of `folders` that has it.
pub(crate) fn locate(name: &str, folders: impl IntoIterator<Item = PathBuf>) -> Option<PathBuf> {
    let has_suffix = Path::new(name).extension().is_some();
    let suffixes: &[&str] = if cfg!(windows) && !has_suffix { &[".exe", ".cmd"] } else { &[""] };
    let mut paths = folders.into_iter().flat_map(|folder| {
        suffixes.iter().map(move |suffix| folder.join(format!("{name}{suffix}")))
    });
    path::absolute(paths.find(|path| path.is_file())?).ok()
}

/// A program that asks a question gets no answer, so that a build cannot hang on one.
pub(crate) fn command(program: &Path, dir: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(dir).stdin(Stdio::null());
    command
}

/// Asks a tool a question in silence. `None` means that it failed.
pub(crate) fn ask(command: &mut Command) -> Option<String> {
    let output = command.stdout(Stdio::piped()).stderr(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// Where the Python virtual environments near `dir` keep their programs.
pub(crate) fn virtual_environments(dir: &Path) -> impl Iterator<Item = PathBuf> {
    let programs = if cfg!(windows) { "Scripts" } else { "bin" };
    nearby(dir).flat_map(move |dir| [".venv", "venv"].map(|name| dir.join(name).join(programs)))
}

/// Where npm keeps the programs that it has installed for `dir`.
pub(crate) fn node_modules(dir: &Path) -> impl Iterator<Item = PathBuf> {
    nearby(dir).map(|dir| dir.join("node_modules").join(".bin"))
}

/// The project, and the working folder if the project is inside it. A folder further up, such as
/// `/tmp`, may be anyone's to put programs in.
fn nearby(dir: &Path) -> impl Iterator<Item = &Path> {
    let working = env::current_dir().ok();
    dir.ancestors().filter(move |folder| *folder == dir || Some(*folder) == working.as_deref())
}

/// The command that installs a Python package where [`virtual_environments`] finds it.
pub(crate) fn pip_install(package: &str, dir: &Path) -> String {
    format!("in {}, run `python3 -m venv .venv && .venv/bin/pip install {package}`", dir.display())
}
