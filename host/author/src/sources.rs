use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::project::{Builder, GENERATED, MANIFEST, Project, SCHEMA};
use crate::recipe::Recipe;
use crate::{Error, Language};

const SKIPPED_AT_THE_TOP: [&str; 5] = [GENERATED, "wit", "tests", "target", "venv"];

/// Where the toolchains that a project may name keep their outputs and caches.
const BUILD_FOLDERS: [&str; 7] = ["build", "_build", "dist", "obj", "out", "zig-cache", "zig-out"];

/// What compilers write, and the notes, scenarios and reports that lie around in a project.
const NOT_CODE: [&str; 14] = [
    "a", "class", "d", "o", "pyc", "wasm", "csv", "html", "jsonl", "log", "md", "xml", "yaml",
    "yml",
];

/// The author's files in the project `dir` whose change calls for a rebuild, sorted.
pub fn sources(dir: &Path) -> io::Result<Vec<PathBuf>> {
    Project::open(dir).and_then(|project| of(&project, dir)).map_err(io::Error::other)
}

/// Each path starts with `dir`, which is the project's folder as the caller spells it.
pub(crate) fn of(project: &Project, dir: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut sources = match &project.builder {
        Builder::Toolchain(language) => {
            let mut files = files_under(dir, &SKIPPED_AT_THE_TOP.map(|name| dir.join(name)))?;
            files.retain(|file| is_code_in(*language, file));
            files
        }
        Builder::Recipe(recipe) => of_recipe(project, recipe, dir)?,
    };
    sources.extend([MANIFEST, SCHEMA].map(|name| dir.join(name)));
    sources.retain(|path| path.is_file());
    sources.sort();
    sources.dedup();
    Ok(sources)
}

fn of_recipe(project: &Project, recipe: &Recipe, dir: &Path) -> Result<Vec<PathBuf>, Error> {
    let names = SKIPPED_AT_THE_TOP.iter().chain(&BUILD_FOLDERS);
    let mut skipped = Vec::from_iter(names.map(|name| dir.join(name)));
    // A build may write beside its sources.
    let output_folder = recipe.output.iter().next().filter(|name| *name != "src");
    skipped.extend(output_folder.map(|name| dir.join(name)));

    let mut sources = Vec::new();
    for entry in &recipe.sources {
        let path = dir.join(entry);
        // The build itself writes these, so a fresh clone lacks them.
        if entry.starts_with(GENERATED) || (entry.starts_with("wit") && !path.exists()) {
            continue;
        }
        if path.is_dir() {
            let files = files_under(&path, &skipped)?;
            sources.extend(files.into_iter().filter(|file| may_be_code(file)));
        } else if path.is_file() {
            sources.push(path);
        } else {
            return Err(project.bad_manifest(format!(
                "`{}` of `build.sources` is not there; name a file or a folder, without wildcards",
                entry.display()
            )));
        }
    }
    sources.retain(|source| *source != dir.join(&recipe.output));
    Ok(sources)
}

/// Leaves out what is hidden, `node_modules`, and the `skipped` folders.
fn files_under(top: &Path, skipped: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    let mut files = Vec::new();
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder).map_err(Error::io("list", &folder))? {
            let entry = entry.map_err(Error::io("list", &folder))?;
            let (name, path) = (entry.file_name(), entry.path());
            if name.to_string_lossy().starts_with('.') || name == "node_modules" {
                continue;
            }
            // A link to a folder is not followed, since it could make a cycle.
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                files.push(path);
            } else if !skipped.contains(&path) {
                folders.push(path);
            }
        }
    }
    Ok(files)
}

fn is_code_in(language: Language, file: &Path) -> bool {
    let extensions: &[&str] = match language {
        Language::Rust => &["rs", "toml"],
        Language::Python => &["py"],
        Language::TypeScript => &["ts", "mts", "js", "mjs", "json"],
        Language::Go => &["go", "mod"],
        Language::C => &["c", "h"],
    };
    has_extension(file, extensions) && !file.to_string_lossy().ends_with("_test.go")
}

/// Heddle does not know the language, and a needless build does less harm than a missed one.
fn may_be_code(file: &Path) -> bool {
    let is_backup = file.to_string_lossy().ends_with('~');
    file.ends_with("pom.xml") || !(is_backup || has_extension(file, &NOT_CODE))
}

fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    file.extension().and_then(OsStr::to_str).is_some_and(|own| extensions.contains(&own))
}
