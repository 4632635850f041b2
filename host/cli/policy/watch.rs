//! Waits for a change of files, for `heddle policy test --watch`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, SystemTime};

use heddle_scenario::Diagnostic;

use crate::Failure;
use crate::output::{self, Level};

const LOOK_EVERY: Duration = Duration::from_millis(300);

/// Files that change during so many runs in a row are written by the runs, and not by the author.
const MAX_DISTURBED_RUNS: u32 = 3;

/// When each file was last modified.
type Stamps = BTreeMap<PathBuf, Option<SystemTime>>;

/// Calls `run`, and again whenever one of the `inputs` changes. It ends only when output fails.
pub(super) fn repeat(
    inputs: impl Fn() -> Vec<PathBuf>,
    mut run: impl FnMut() -> Result<(), Failure>,
) -> Result<(), Failure> {
    let mut disturbed_runs = 0;
    loop {
        let mut seen = stamps(inputs());
        match run() {
            Err(failure @ Failure::Output(_)) => return Err(failure),
            result => _ = crate::conclude(result),
        }
        let after = stamps(inputs());
        let changed = first_change(&seen, &after);
        disturbed_runs = if changed.is_some() { disturbed_runs + 1 } else { 0 };
        if let Some(file) = changed.filter(|_| disturbed_runs >= MAX_DISTURBED_RUNS) {
            warn_of_output(file);
            seen = after;
        }
        writeln!(io::stderr(), "Watching for changes.")?;
        while stamps(inputs()) == seen {
            sleep(LOOK_EVERY);
        }
        // An editor may save in several steps.
        sleep(LOOK_EVERY);
    }
}

fn stamps(files: Vec<PathBuf>) -> Stamps {
    let stamp = |file: PathBuf| {
        let modified = file.metadata().and_then(|metadata| metadata.modified()).ok();
        (file, modified)
    };
    files.into_iter().map(stamp).collect()
}

fn first_change<'a>(before: &'a Stamps, after: &'a Stamps) -> Option<&'a PathBuf> {
    before.keys().chain(after.keys()).find(|file| before.get(*file) != after.get(*file))
}

fn warn_of_output(file: &Path) {
    let warning = format!(
        "sources such as {} change during every run, which now starts no other; keep what the \
         build writes out of `build.sources`",
        file.display()
    );
    output::report(Level::Warning, &Diagnostic::new(warning));
}
