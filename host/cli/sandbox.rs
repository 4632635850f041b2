//! The sandbox that every command uses, and where it keeps compiled code.

use std::env::var_os;
use std::io::ErrorKind;
use std::path::PathBuf;

use heddle_sandbox::Sandbox;
use heddle_scenario::{Diagnostic, Scenario};
use heddle_sim::Policies;

use crate::output::{self, Level};
use crate::progress;

/// In bytes. For a smaller component, such as a built-in, a spinner would only flicker.
const SLOW_TO_COMPILE: usize = 1 << 20;

pub(crate) fn start() -> Result<Sandbox, Diagnostic> {
    let mut sandbox = without_cache()?;
    let folder = cache_folder();
    if let Some((Err(error), folder)) = folder.map(|folder| (sandbox.use_cache(&folder), folder)) {
        // A home that cannot be written to is usual in a container, and not worth a word each time.
        if var_os("HEDDLE_CACHE").is_some() || error.kind() == ErrorKind::Other {
            let warning =
                format!("compiled policies are not cached in {}: {error}", folder.display());
            output::report(Level::Warning, &Diagnostic::new(warning));
        }
    }
    Ok(sandbox)
}

pub(crate) fn without_cache() -> Result<Sandbox, Diagnostic> {
    let mut sandbox = Sandbox::new().map_err(Diagnostic::new)?;
    sandbox.on_compile(show_compiling);
    Ok(sandbox)
}

fn show_compiling(bytes: usize) -> Box<dyn FnOnce()> {
    let message = format!("Compiling a policy of {} to native code", output::size(bytes as u64));
    let spinner = (bytes >= SLOW_TO_COMPILE).then(|| progress::spinner(message));
    Box::new(|| drop(spinner))
}

/// An empty `HEDDLE_CACHE` turns the cache off.
pub(crate) fn cache_folder() -> Option<PathBuf> {
    let folder = var_os("HEDDLE_CACHE").map(PathBuf::from).or_else(default_folder);
    folder.filter(|it| !it.as_os_str().is_empty())
}

fn default_folder() -> Option<PathBuf> {
    let own = var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    Some(own.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("heddle"))
}

pub(crate) fn policies(scenario: &Scenario) -> Result<Policies, Diagnostic> {
    Policies::load(scenario, &mut start()?)
}
