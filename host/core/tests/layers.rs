//! Reads the core's sources, to keep its imports running one way and `Scheduler` small.

use std::fs;
use std::path::{Path, PathBuf};

const MAX_FIELDS: usize = 15;
const MAX_FILES_WITH_IMPL: usize = 10;

struct Source {
    /// From `src`.
    path: PathBuf,
    /// Without comments, and so without doc links.
    code: String,
}

impl Source {
    fn new(path: impl Into<PathBuf>, text: &str) -> Self {
        let lines = text.lines().map(|line| line.split_once("//").map_or(line, |(code, _)| code));
        Self { path: path.into(), code: Vec::from_iter(lines).join("\n") }
    }

    fn read(path: &Path) -> Self {
        Self::new(path, &fs::read_to_string(src().join(path)).unwrap())
    }

    /// Its module's path, such as `["ledger", "txn"]`.
    fn module(&self) -> Vec<String> {
        let path = self.path.with_extension("");
        let parts = path.iter().map(|part| part.to_str().unwrap().to_owned());
        parts.filter(|part| part != "mod").collect()
    }

    /// The first name of each path that starts at the crate's root.
    fn imports(&self) -> Vec<String> {
        let code = self.code.replace(&"super::".repeat(self.module().len()), "crate::");
        let mut names = Vec::new();
        for rest in code.split("crate::").skip(1) {
            let Some(group) = rest.strip_prefix('{') else {
                names.push(first_word(rest));
                continue;
            };
            names.push(first_word(group));
            let mut depth = 0;
            for (at, character) in group.char_indices() {
                match character {
                    '{' => depth += 1,
                    '}' if depth == 0 => break,
                    '}' => depth -= 1,
                    ',' if depth == 0 => names.push(first_word(&group[at + 1..])),
                    _ => {}
                }
            }
        }
        names.retain(|name| !name.is_empty());
        names
    }

    /// What it imports from below itself in `modules`. A name that `lib.rs` exports again counts
    /// too, since it hides which module it comes from.
    fn forbidden_imports(&self, modules: &[String]) -> Vec<String> {
        let own = &self.module()[0];
        let position = modules.iter().position(|module| module == own);
        let allowed = &modules[..=position.expect("`lib.rs` lists every module")];
        self.imports().into_iter().filter(|name| !allowed.contains(name)).collect()
    }
}

fn first_word(text: &str) -> String {
    let is_in_word = |character: &char| character.is_alphanumeric() || "_*".contains(*character);
    text.trim_start().chars().take_while(is_in_word).collect()
}

fn src() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// All but `lib.rs` and the files that only tests compile.
fn sources() -> Vec<Source> {
    let mut sources = Vec::new();
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(src().join(&folder)).unwrap() {
            let path = folder.join(entry.unwrap().file_name());
            let is_exempt =
                ["lib.rs", "testing.rs", "tests.rs"].iter().any(|it| path.ends_with(it));
            if src().join(&path).is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "rs") && !is_exempt {
                sources.push(Source::read(&path));
            }
        }
    }
    sources
}

/// In the order of `lib.rs`.
fn modules() -> Vec<String> {
    let lib = Source::read(Path::new("lib.rs"));
    lib.code.lines().filter_map(|line| Some(first_word(line.split_once("mod ")?.1))).collect()
}

#[test]
fn a_module_imports_only_those_above_it() {
    let modules = modules();
    let mut faults = Vec::new();
    for source in sources() {
        for name in source.forbidden_imports(&modules) {
            faults.push(format!("{} imports crate::{name}", source.path.display()));
        }
    }
    assert!(faults.is_empty(), "these go against the list in src/lib.rs: {faults:#?}");
}

#[test]
fn each_way_to_write_an_import_is_seen() {
    let text = "
        //! See [`crate::explain`].
        use crate::world::World;
        use crate::plan::Waits;
        use crate::{api::{Time, Error}, backlog,};
        use super::super::fit;
        use super::Ledger;
        fn tend(scheduler: &crate::Scheduler) {}";
    let forbidden = Source::new("ledger/txn.rs", text).forbidden_imports(&modules());
    assert_eq!(forbidden, ["plan", "backlog", "fit", "Scheduler"]);
}

#[test]
fn the_scheduler_has_few_fields_and_all_are_private() {
    let source = Source::read(Path::new("scheduler/mod.rs"));
    let (_, rest) = source.code.split_once("pub struct Scheduler {").unwrap();
    let (body, _) = rest.split_once("\n}").unwrap();
    let fields = Vec::from_iter(body.lines().map(str::trim).filter(|line| line.contains(": ")));
    assert!((1..=MAX_FIELDS).contains(&fields.len()), "{fields:#?}");
    for field in fields {
        assert_ne!(first_word(field), "pub", "{field}");
    }
}

#[test]
fn few_files_add_methods_to_the_scheduler() {
    let is_impl = |line: &str| first_word(line) == "impl" && line.ends_with("Scheduler {");
    let sources = sources().into_iter().filter(|source| source.code.lines().any(is_impl));
    let paths = Vec::from_iter(sources.map(|source| source.path));
    assert!((1..=MAX_FILES_WITH_IMPL).contains(&paths.len()), "{paths:#?}");
}
