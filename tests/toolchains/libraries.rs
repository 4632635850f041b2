//! Each language's library, and what Heddle says of a fault, with the policies in `exercise/`.

use crate::{LINT, Project};

fn exercise(language: &str, source: &str, place: &str) -> Project {
    let project = Project::new(language, "sharing");
    project.run(&format!(
        r#"rm -f tests/* src/tests.rs policy_test.go
           cp "$ROOT"/tests/toolchains/exercise/{source} {place}
           cp "$ROOT"/tests/toolchains/exercise/config.schema.json .
           {LINT}"#
    ));
    if language != "rust" {
        project.run(r#"cp "$ROOT"/tests/toolchains/exercise/echo.yaml tests"#);
        project.run("heddle policy test . --filter echo.yaml");
    }
    project
}

/// The exit status and standard error. Any command builds a project whose source is newer.
fn eval(project: &Project, deed: &str) -> (Option<i32>, String) {
    let call = format!("{{call: plan, config: {{do: {deed}}}, input: {{now: 90s}}}}");
    project.attempt(&format!("heddle policy eval . --memory 64Mi <<< '{call}'"))
}

/// The message comes last, after the policy's log.
#[track_caller]
fn check_fault(project: &Project, deed: &str, expected: &[&str]) {
    let (status, printed) = eval(project, deed);
    let (_, message) = printed.rsplit_once("it faults: ").unwrap_or_else(|| panic!("{printed}"));
    assert!(status == Some(1) && expected.iter().all(|it| message.contains(it)), "{printed}");
}

/// `prefix` is what the language puts before the name of an author's function.
#[track_caller]
fn check_budgets(project: &Project, prefix: &str) {
    check_fault(project, "spin", &["used up its fuel", &format!(", in `{prefix}spin")]);
    check_fault(project, "hoard", &["memory is over the limit", &format!(", in `{prefix}hoard")]);
}

#[test]
#[ignore = "needs the guest toolchains"]
fn rust() {
    let project = exercise("rust", "lib.rs", "src");
    check_fault(&project, "crash", &["src/lib.rs:27", "no such datum"]);
    check_budgets(&project, "policy::");
}

#[test]
#[ignore = "needs the guest toolchains"]
fn python() {
    let project = exercise("python", "policy.py", ".");
    check_fault(&project, "crash", &["KeyError: 'absent'", "policy.py:42"]);
    check_fault(&project, "mistype", &["`Grant.borrowers` must be a list"]);
    check_budgets(&project, "");
    check_fault(&project, "sleep", &["used up its fuel", "in `plan (policy.py:23)`"]);
    assert_eq!(eval(&project, "look"), (Some(0), "it is 90.0 None False\n".into()));
}

#[test]
#[ignore = "needs the guest toolchains"]
fn typescript() {
    let project = exercise("typescript", "policy.ts", ".");
    check_fault(&project, "crash", &["TypeError: cannot read property 'length'", "in crash"]);
    check_fault(&project, "mistype", &["`grace` must be a string, and not 30"]);
    check_budgets(&project, "");
}

#[test]
#[ignore = "needs the guest toolchains"]
fn go() {
    let project = exercise("go", "policy.go", ".");
    check_fault(&project, "crash", &["index out of range [99]", "policy.go:44"]);
    check_budgets(&project, "policy.");
}

#[test]
#[ignore = "needs the guest toolchains"]
fn c() {
    let project = exercise("c", "policy.c", ".");
    check_fault(&project, "crash", &["Assertion failed: view->partitions.count > 99", "`crash`"]);
    check_budgets(&project, "");
}
