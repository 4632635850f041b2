//! Compiled code on disk, by the component's digest and the engine's settings.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use wasmtime::Engine;
use wasmtime::component::Component;

/// About 25 builds of a policy in Python. The least recently used go first.
const MAX_SIZE: u64 = 1 << 30;

const EXTENSION: &str = "heddle-code";

pub(crate) struct Cache {
    folder: PathBuf,
    engine: Engine,
    /// Of wasmtime's version, its settings and the processor's features.
    settings: u64,
    user: privacy::User,
}

impl Cache {
    pub(crate) fn open(folder: PathBuf, engine: &Engine) -> io::Result<Self> {
        let user = privacy::make_folder(&folder)?;
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Ok(Self { folder, engine: engine.clone(), settings: hasher.finish(), user })
    }

    fn path(&self, digest: &str) -> PathBuf {
        self.folder.join(format!("{digest}-{:016x}.{EXTENSION}", self.settings))
    }

    /// `None` for an entry that is missing, damaged or open to others; it is then compiled anew.
    #[expect(unsafe_code)]
    pub(crate) fn load(&self, digest: &str) -> Option<Component> {
        let (mut file, mut bytes) = (File::open(self.path(digest)).ok()?, Vec::new());
        // The open file is checked and not its path, since a parent folder may be others' to change.
        privacy::check(&file.metadata().ok()?, self.user).ok()?;
        file.read_to_end(&mut bytes).ok()?;
        let (code, _) =
            bytes.split_last_chunk::<32>().filter(|(code, sum)| **sum == checksum(digest, code))?;
        _ = file.set_modified(SystemTime::now());
        // SAFETY: the bytes must be wasmtime's own output. Only this user can have written the file,
        // and the checksum shows that it is whole and is what `store` wrote for this component.
        unsafe { Component::deserialize(&self.engine, code) }.ok()
    }

    pub(crate) fn store(&self, digest: &str, component: &Component) -> io::Result<()> {
        let code = component.serialize().map_err(|error| io::Error::other(error.to_string()))?;
        let mut file = NamedTempFile::new_in(&self.folder)?;
        file.write_all(&code)?;
        file.write_all(&checksum(digest, &code))?;
        file.persist(self.path(digest))?;
        prune(&self.folder, MAX_SIZE)
    }
}

fn checksum(digest: &str, code: &[u8]) -> [u8; 32] {
    Sha256::new_with_prefix(digest).chain_update(code).finalize().into()
}

fn prune(folder: &Path, mut room: u64) -> io::Result<()> {
    let paths = fs::read_dir(folder)?.filter_map(|entry| Some(entry.ok()?.path()));
    let own = paths.filter(|path| path.extension().is_some_and(|it| it == EXTENSION));
    let mut entries = Vec::from_iter(own.filter_map(|path| Some((path.metadata().ok()?, path))));
    entries.sort_by_key(|(metadata, _)| Reverse(metadata.modified().ok()));
    for (metadata, path) in entries {
        if metadata.len() > room {
            // Another process may be pruning too.
            _ = fs::remove_file(path);
        }
        room = room.saturating_sub(metadata.len());
    }
    Ok(())
}

#[cfg(unix)]
mod privacy {
    use std::fs::{DirBuilder, Metadata};
    use std::io;
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};
    use std::path::Path;

    pub(super) type User = u32;

    pub(super) fn make_folder(folder: &Path) -> io::Result<User> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        // A new file shows both that the folder can be written and who this process is.
        let user = tempfile::tempfile_in(folder)?.metadata()?.uid();
        check(&folder.metadata()?, user).map(|()| user)
    }

    pub(super) fn check(metadata: &Metadata, user: User) -> io::Result<()> {
        if metadata.uid() != user {
            Err(io::Error::other("it belongs to another user"))
        } else if metadata.mode() & 0o022 != 0 {
            Err(io::Error::other("others can write to it; mend that with `chmod 700`"))
        } else {
            Ok(())
        }
    }
}

#[cfg(not(unix))]
mod privacy {
    use std::io;

    pub(super) type User = ();

    pub(super) fn make_folder(_: &std::path::Path) -> io::Result<User> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(super) fn check(_: &std::fs::Metadata, (): User) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[cfg(unix)]
    #[test]
    fn code_that_counts_fuel_otherwise_is_not_served() {
        const EMPTY_COMPONENT: &[u8] = b"\0asm\x0d\0\x01\0";
        let parent = tempfile::tempdir().unwrap();
        let open = |throw| {
            let costs = wasmtime::OperatorCost { Throw: throw, ..Default::default() };
            let engine =
                Engine::new(wasmtime::Config::new().consume_fuel(true).operator_cost(costs));
            Cache::open(parent.path().join("cache"), &engine.unwrap()).unwrap()
        };
        let cache = open(1);
        cache.store("a", &Component::new(&cache.engine, EMPTY_COMPONENT).unwrap()).unwrap();
        assert_eq!([open(1).load("a").is_some(), open(2).load("a").is_some()], [true, false]);
    }

    #[test]
    fn pruning_keeps_the_newest_entries_and_all_other_files() {
        let folder = tempfile::tempdir().unwrap();
        let names = ["notes.txt", "old.heddle-code", "new.heddle-code"];
        for (name, age) in names.iter().zip(1..) {
            let file = File::create(folder.path().join(name)).unwrap();
            file.set_len(10).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(age)).unwrap();
        }
        prune(folder.path(), 15).unwrap();
        assert_eq!(names.map(|name| folder.path().join(name).exists()), [true, false, true]);
    }
}
