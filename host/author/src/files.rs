//! A set of files in memory, on its way to a project.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry};

use crate::Error;

/// Contents by path, relative to the project.
#[derive(Default)]
pub(crate) struct Files(BTreeMap<PathBuf, Vec<u8>>);

impl Files {
    /// Adds a file, or appends to it. A README is the kind's part followed by the language's.
    pub(crate) fn add(&mut self, path: impl Into<PathBuf>, contents: impl AsRef<[u8]>) {
        self.0.entry(path.into()).or_default().extend(contents.as_ref());
    }

    /// Adds what is in an embedded folder, under `to`.
    pub(crate) fn add_folder(&mut self, folder: &Dir, to: &Path) {
        for entry in folder.entries() {
            let name = entry.path().file_name().unwrap_or_default().to_string_lossy();
            let path = to.join(real_name(&name));
            match entry {
                DirEntry::Dir(folder) => self.add_folder(folder, &path),
                DirEntry::File(file) => self.add(path, file.contents()),
            }
        }
    }

    /// Leaves alone a file that is already right, so that toolchains do not rebuild it.
    pub(crate) fn write(&self, dir: &Path) -> Result<Vec<PathBuf>, Error> {
        let mut paths = Vec::new();
        for (name, contents) in &self.0 {
            let path = dir.join(name);
            if fs::read(&path).ok().as_ref() != Some(contents) {
                let folder = path.parent().unwrap_or(dir);
                fs::create_dir_all(folder).map_err(Error::io("create", folder))?;
                fs::write(&path, contents).map_err(Error::io("write", &path))?;
            }
            paths.push(path);
        }
        Ok(paths)
    }
}

/// Under their real names, these files would change what cargo packages and git tracks here.
fn real_name(embedded: &str) -> &str {
    match embedded {
        "gitignore" => ".gitignore",
        name => name.strip_suffix(".tmpl").unwrap_or(name),
    }
}
