//! The manual's links lead somewhere, and its examples print what it shows.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::ROOT;

fn pages() -> Vec<PathBuf> {
    let mut pages = Vec::new();
    for folder in [Path::new(ROOT), &Path::new(ROOT).join("docs")] {
        let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        pages.extend(files.filter(|path| path.extension().is_some_and(|it| it == "md")));
    }
    pages
}

/// A page without its fenced blocks.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

fn links(page: &Path) -> Vec<String> {
    let text = prose(page);
    let targets = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
    targets.filter(|target| !target.contains("://")).map(String::from).collect()
}

/// As GitHub makes them from the headings.
fn anchors(page: &Path) -> BTreeSet<String> {
    let mut anchors = BTreeSet::new();
    for heading in prose(page).lines().filter(|line| line.starts_with('#')) {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        anchors.insert(words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), ""));
    }
    anchors
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        for link in links(&page) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !target.exists() || !(anchor.is_empty() || anchors(&target).contains(anchor)) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_index_has_every_page() {
    let index = Path::new(ROOT).join("docs/README.md");
    let listed = links(&index);
    for page in pages().iter().filter(|page| page.parent() == index.parent() && **page != index) {
        let name = page.file_name().unwrap().to_str().unwrap();
        assert!(listed.iter().any(|link| link.starts_with(name)), "the index lacks {name}");
    }
}

/// Runs one section's `sh` and `console` blocks in one shell, in a folder that has the examples.
#[cfg(unix)]
fn follow(page: &str, heading: &str) {
    let text = fs::read_to_string(Path::new(ROOT).join(page)).unwrap();
    let section = text.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let mut script = format!("heddle() {{ '{}' \"$@\"; }}\n", env!("CARGO_BIN_EXE_heddle"));
    let mut outputs = Vec::new();
    for block in section.split("```").skip(1).step_by(2) {
        if let Some(commands) = block.strip_prefix("sh\n") {
            script += commands;
        } else if let Some(session) = block.strip_prefix("console\n$ ") {
            let (command, output) = session.split_once('\n').unwrap();
            script += &format!("{command}\n");
            outputs.push(output);
        }
    }
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(Path::new(ROOT).join("examples"), folder.path().join("examples"))
        .unwrap();
    let mut shell = std::process::Command::new("sh");
    shell.args(["-ec", &script]).current_dir(&folder).env("HEDDLE_CACHE", crate::CACHE);
    let run = shell.output().unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
    let printed = String::from_utf8(run.stdout).unwrap();
    assert!(!outputs.is_empty());
    for output in outputs {
        assert!(printed.contains(output), "{page} shows\n{output}\nbut they print\n{printed}");
    }
}

#[test]
#[cfg(unix)]
fn the_readmes_policy_changes_what_it_says() {
    follow("README.md", "A policy, and what it changes");
}

#[test]
#[cfg(unix)]
fn the_recipes_print_what_they_show() {
    follow("docs/recipes.md", "In a simulation");
}
