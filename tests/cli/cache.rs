//! Compiled code on disk.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use heddle_sandbox::Sandbox;
use tempfile::TempDir;

fn is_cached(folder: &Path, name: &str) -> bool {
    let mut sandbox = Sandbox::new().unwrap();
    sandbox.use_cache(folder).unwrap();
    let component = sandbox.compile(heddle_sandbox::builtin(name).unwrap()).unwrap();
    component.facts().is_cached
}

fn only_entry(folder: &Path) -> PathBuf {
    let [entry] = Vec::from_iter(fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()))
        .try_into()
        .unwrap();
    entry
}

#[test]
fn an_entry_serves_only_while_it_is_whole_private_and_this_components() {
    let parent = TempDir::new().unwrap();
    let [folder, other] = ["a/cache", "other"].map(|name| parent.path().join(name));
    assert_eq!([is_cached(&folder, "yarn"), is_cached(&folder, "yarn")], [false, true]);
    assert_eq!(folder.metadata().unwrap().mode() & 0o777, 0o700);
    assert!(!is_cached(&other, "hierarchy"));

    let damages: [&dyn Fn(&Path); 4] = [
        &|entry| fs::write(entry, "").unwrap(),
        &|entry| {
            let mut bytes = fs::read(entry).unwrap();
            bytes[20_000] ^= 1;
            fs::write(entry, bytes).unwrap();
        },
        &|entry| fs::set_permissions(entry, Permissions::from_mode(0o666)).unwrap(),
        &|entry| _ = fs::copy(only_entry(&other), entry).unwrap(),
    ];
    for damage in damages {
        damage(&only_entry(&folder));
        assert_eq!([is_cached(&folder, "yarn"), is_cached(&folder, "yarn")], [false, true]);
    }
}

#[test]
fn a_folder_that_others_can_write_to_is_not_used() {
    let folder = TempDir::new().unwrap();
    fs::set_permissions(&folder, Permissions::from_mode(0o775)).unwrap();
    let mut command = crate::command();
    let output = command
        .env("HEDDLE_CACHE", folder.path())
        .args(["policy", "inspect", "builtin:yarn"])
        .output()
        .unwrap();
    assert!(
        output.status.success() && String::from_utf8_lossy(&output.stderr).contains("chmod 700")
    );
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}
