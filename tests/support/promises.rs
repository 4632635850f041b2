//! Holds one of today's interfaces to what each release has recorded of it.
//!
//! A record has a line for each subject: `SUBJECT | FACT | FACT`. Subjects and facts may be added but
//! never go. A fact that begins with `needs` is a duty of the user, such as a required flag, and so
//! the rule turns round: it may go, but a released subject may not gain one.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

const RELEASES: &str = "tests/fixtures/releases";
const SEPARATOR: &str = " | ";
const NEEDS: &str = "needs ";

/// What is true of an interface.
#[derive(Default)]
pub(crate) struct Interface {
    facts_by_subject: BTreeMap<String, BTreeSet<String>>,
}

impl Interface {
    /// Notes that `subject` exists.
    pub(crate) fn has(&mut self, subject: &str) {
        self.facts_by_subject.entry(subject.to_owned()).or_default();
    }

    /// Notes something about `subject` that a user can rely on.
    pub(crate) fn offers(&mut self, subject: &str, fact: &str) {
        self.facts_by_subject.entry(subject.to_owned()).or_default().insert(fact.to_owned());
    }

    /// Notes something that a user of `subject` must supply or handle.
    pub(crate) fn needs(&mut self, subject: &str, duty: &str) {
        self.offers(subject, &format!("{NEEDS}{duty}"));
    }

    /// Notes that `subject` keeps the promise `released` if it has all the facts that were `meant` by it.
    #[allow(dead_code, reason = "only the record of routes needs it")]
    pub(crate) fn refines(&mut self, subject: &str, released: &str, meant: &[&str]) {
        if let Some(facts) = self.facts_by_subject.get_mut(subject)
            && meant.iter().all(|fact| facts.contains(*fact))
        {
            facts.insert(released.to_owned());
        }
    }

    /// Panics unless this keeps the promises in the record `name` of every release.
    ///
    /// With `HEDDLE_RECORD=COMMIT` it first writes that release's record, which must not exist.
    pub(crate) fn assert_kept(&self, root: &Path, name: &str) {
        if let Some(commit) = std::env::var_os("HEDDLE_RECORD") {
            self.record(&root.join(RELEASES).join(commit), name);
        }
        for release in releases(root) {
            let path = release.join(name);
            let broken = self.broken_promises(&Self::read(&path));
            assert!(
                broken.is_empty(),
                "this breaks what {} promises; see docs/compatibility.md\n{}",
                path.display(),
                broken.join("\n")
            );
        }
    }

    fn broken_promises(&self, released: &Self) -> Vec<String> {
        let mut broken = Vec::new();
        for (subject, released_facts) in &released.facts_by_subject {
            let Some(facts) = self.facts_by_subject.get(subject) else {
                broken.push(format!("gone or changed: {subject}"));
                continue;
            };
            for fact in released_facts.difference(facts) {
                if !fact.starts_with(NEEDS) {
                    broken.push(format!("gone or changed: {subject}{SEPARATOR}{fact}"));
                }
            }
            for fact in facts.difference(released_facts) {
                if fact.starts_with(NEEDS) {
                    broken.push(format!("a new duty: {subject}{SEPARATOR}{fact}"));
                }
            }
        }
        broken
    }

    fn read(path: &Path) -> Self {
        let text = fs::read_to_string(path)
            .unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()));
        assert!(!text.trim().is_empty(), "{} is empty", path.display());
        Self::parse(&text)
    }

    fn parse(text: &str) -> Self {
        let mut interface = Self::default();
        for line in text.lines() {
            let mut parts = line.split(SEPARATOR).map(String::from);
            interface.facts_by_subject.insert(parts.next().unwrap(), parts.collect());
        }
        interface
    }

    fn record(&self, release: &Path, name: &str) {
        fs::create_dir_all(release).unwrap();
        let mut file = File::create_new(release.join(name)).expect("a record is made only once");
        for (subject, facts) in &self.facts_by_subject {
            let mut parts = vec![subject.as_str()];
            parts.extend(facts.iter().map(String::as_str));
            writeln!(file, "{}", parts.join(SEPARATOR)).unwrap();
        }
    }
}

/// The folder of each release.
pub(crate) fn releases(root: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(root.join(RELEASES)).unwrap();
    let mut folders = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    folders.retain(|path| path.is_dir());
    assert!(!folders.is_empty(), "{RELEASES} is empty");
    folders
}

#[test]
fn only_a_loss_or_a_new_duty_breaks_a_promise() {
    let released = Interface::parse("run | --fast | needs FILE\nstop");
    let broken = |today| Interface::parse(today).broken_promises(&released);
    assert!(broken("run | --fast | --slow\nstop\nwait | needs TIME").is_empty());
    assert_eq!(broken("run | --fast | needs FILE"), ["gone or changed: stop"]);
    assert_eq!(broken("run | needs FILE\nstop"), ["gone or changed: run | --fast"]);
    assert_eq!(broken("run | --fast\nstop | needs JOB"), ["a new duty: stop | needs JOB"]);
}
