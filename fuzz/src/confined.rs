//! A scenario can name any file or device, so its reader runs where the kernel lets it read one folder.

use std::path::Path;
use std::sync::LazyLock;
use std::thread;

use landlock::{
    AccessFs, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus,
};
use tempfile::TempDir;

/// As much as a program's main thread has.
const STACK_SIZE: usize = 8 << 20;

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());

/// Calls `work` with a temporary folder, outside which it can read nothing.
///
/// Landlock binds a thread for good, and libFuzzer's own must go on reading its corpus. So `work`
/// gets a new thread.
pub fn run(work: impl FnOnce(&Path) + Send) {
    let folder = FOLDER.path();
    thread::scope(|scope| {
        let confined_work = || {
            confine_this_thread(folder);
            work(folder);
        };
        thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, confined_work).unwrap();
    });
}

fn confine_this_thread(folder: &Path) {
    let reading = AccessFs::ReadFile | AccessFs::ReadDir;
    let rule = PathBeneath::new(PathFd::new(folder).unwrap(), reading);
    let ruleset = Ruleset::default().handle_access(reading).unwrap().create().unwrap();
    let status = ruleset.add_rule(rule).unwrap().restrict_self().unwrap();
    assert_eq!(status.ruleset, RulesetStatus::FullyEnforced, "this target needs Linux's Landlock");
}
