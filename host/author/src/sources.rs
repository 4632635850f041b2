use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::Language;
use crate::project::{GENERATED, MANIFEST, Project, SCHEMA};

const SKIPPED_AT_THE_TOP: [&str; 5] = [GENERATED, "wit", "tests", "target", "venv"];

/// The author's files in the project `dir` whose change calls for a rebuild, sorted.
pub fn sources(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let language = Project::open(dir).map_err(io::Error::other)?.language;
    let mut sources = Vec::new();
    let mut folders = vec![dir.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            let (name, path) = (entry.file_name(), entry.path());
            let name = name.to_string_lossy();
            let is_skipped = name.starts_with('.')
                || name == "node_modules"
                || (folder == dir && SKIPPED_AT_THE_TOP.contains(&&*name));
            if is_skipped {
                continue;
            }
            // A link to a folder is not followed, since it could make a cycle.
            if entry.file_type()?.is_dir() {
                folders.push(path);
            } else if is_source(language, &name) && path.is_file() {
                sources.push(path);
            }
        }
    }
    sources.sort();
    Ok(sources)
}

fn is_source(language: Language, name: &str) -> bool {
    let extensions: &[&str] = match language {
        Language::Rust => &["rs", "toml"],
        Language::Python => &["py"],
        Language::TypeScript => &["ts", "mts", "js", "mjs", "json"],
        Language::Go => &["go", "mod"],
        Language::C => &["c", "h"],
    };
    let extension = Path::new(name).extension().and_then(OsStr::to_str);
    let is_code = extension.is_some_and(|extension| extensions.contains(&extension));
    name == MANIFEST || name == SCHEMA || (is_code && !name.ends_with("_test.go"))
}
