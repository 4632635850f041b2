//! Finds a policy's tests, and runs them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use heddle_core::policy::{Budget, Question};
use heddle_sandbox::{Component, LoadError, Policy, Sandbox};
use heddle_scenario::calls::{Case, answer_json};
use heddle_scenario::{Diagnostic, Scenario};
use heddle_sim::{Event, Exchange, Observer, Policies, Simulation};
use serde::Serialize;
use serde_json::json;

use crate::compare::{Rigour, differences};
use crate::needs::{self, Keys};
use crate::probe::{Finding, flaw, probe};
use crate::{Json, inputs};

const TEST_EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
const OTHER_EXTENSIONS: [&str; 11] =
    ["csv", "wasm", "md", "rs", "py", "pyc", "ts", "js", "go", "c", "h"];

/// Generated inputs are tried with the first few configs that the tests use.
const MAX_CONFIGS: usize = 3;

/// How much of a scenario's log a failure shows: the end.
const MAX_LOG_LINES: usize = 100;

/// What came of one test.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// Its file, or `generated`.
    pub group: String,
    /// Its own name.
    pub name: String,
    /// What is wrong. Empty if it has passed.
    pub failures: Vec<String>,
    /// What the policy has logged.
    pub log: Vec<String>,
    /// The smallest generated input that fails, as the text of a test file.
    pub input: Option<String>,
    /// How long it took.
    #[serde(skip)]
    pub time: Duration,
}

impl Outcome {
    /// The failures, the input and the log, as lines to show under the name. They are not escaped.
    pub fn details(&self) -> Vec<String> {
        let mut lines = self.failures.clone();
        lines.extend(
            self.input
                .iter()
                .flat_map(|it| ["the smallest input that fails:".into(), format!("  {it}")]),
        );
        lines.extend(self.log.first().map(|_| "the policy's log:".into()));
        lines.extend(self.log.iter().map(|line| format!("  {line}")));
        lines
    }
}

enum Test {
    Call(Box<Case>),
    Scenario(Box<Scenario>),
}

/// The tests of one policy.
#[derive(Default)]
pub struct Suite {
    /// With their groups and names.
    tests: Vec<(String, String, Test)>,
}

impl Suite {
    /// The YAML and JSON files under `folder`, in order. A folder that is not there has none.
    pub fn files(folder: &Path) -> io::Result<Vec<PathBuf>> {
        files_with(folder, &|extension| TEST_EXTENSIONS.contains(&extension))
    }

    /// The files under `folder` that are neither tests nor what a test or a toolchain may use.
    pub fn strays(folder: &Path) -> Vec<PathBuf> {
        let is_stray = |it: &str| !TEST_EXTENSIONS.contains(&it) && !OTHER_EXTENSIONS.contains(&it);
        files_with(folder, &is_stray).unwrap_or_default()
    }

    /// Whether it has no test of its own.
    pub fn is_empty(&self) -> bool {
        self.tests.is_empty()
    }

    /// Reads the test files under `folder`.
    pub fn load(folder: &Path) -> Result<Self, Diagnostic> {
        let unreadable =
            |error| Diagnostic::new(format!("cannot read {}: {error}", folder.display()));
        let mut tests = Vec::new();
        for path in Self::files(folder).map_err(unreadable)? {
            let group = path.strip_prefix(folder).unwrap_or(&path).display().to_string();
            let Some(cases) = Case::load(&path)? else {
                let scenario = Scenario::load(&[&path])?;
                if scenario.expectations.is_empty() {
                    return Err(Diagnostic::new(format!(
                        "{} has no `expect`, so it tests nothing",
                        path.display()
                    )));
                }
                tests.push((group, "scenario".into(), Test::Scenario(Box::new(scenario))));
                continue;
            };
            if cases.is_empty() {
                return Err(Diagnostic::new(format!(
                    "{} is empty, so it tests nothing",
                    path.display()
                )));
            }
            for case in cases {
                if case.expected.is_none() {
                    return Err(case.blame(
                        "call",
                        "this call has no `expect`; write `expect: {}` if it only must not fault",
                    ));
                }
                let name = case.name.clone().unwrap_or_else(|| format!("line {}", case.line()));
                tests.push((group.clone(), name, Test::Call(Box::new(case))));
            }
        }
        Ok(Self { tests })
    }

    /// Runs each test whose group or name contains `filter`, and then the generated inputs, under
    /// `config` or else the configs of the tests.
    pub fn run(
        &self,
        component: &Component,
        sandbox: &mut Sandbox,
        (config, budget): (Option<&str>, Budget),
        filter: &str,
        report: &mut dyn FnMut(Outcome),
    ) -> Result<(), Diagnostic> {
        self.run_own(component, sandbox, filter, report)?;
        let mut runner = Runner { filter, report };
        let keys = self.keys();
        let policies = self.policies_to_probe(component, config, budget);
        for (number, policy) in (1..).zip(&policies) {
            let group = if policies.len() == 1 {
                "generated".into()
            } else {
                format!("generated, config {number}")
            };
            let policy = match policy {
                Ok(policy) => policy,
                Err(error) => {
                    let hint = if config.is_none() { "; give one with --config" } else { "" };
                    runner.run(&group, "a config", &mut || Ok(failed_to_load(error, hint)))?;
                    continue;
                }
            };
            let mut groups = inputs::groups(policy.facts().kind, policy.mentions());
            groups.extend(needs::groups(policy, &keys));
            for (name, inputs) in groups {
                let mut inputs = inputs.into_iter().map(|input| needs::complete(policy, input));
                let mut finding = || inputs.find_map(|input| probe(policy, &input));
                runner.run(&group, name, &mut || {
                    Ok(finding().map(|it| describe(it, policy)).unwrap_or_default())
                })?;
            }
        }
        Ok(())
    }

    /// Runs each test whose group or name contains `filter`, and no generated input.
    pub fn run_own(
        &self,
        component: &Component,
        sandbox: &mut Sandbox,
        filter: &str,
        report: &mut dyn FnMut(Outcome),
    ) -> Result<(), Diagnostic> {
        let mut runner = Runner { filter, report };
        for (group, name, test) in &self.tests {
            runner.run(group, name, &mut || match test {
                Test::Call(case) => run_call(case, component),
                Test::Scenario(scenario) => Ok(run_scenario(scenario, component, sandbox)),
            })?;
        }
        Ok(())
    }

    fn keys(&self) -> Keys {
        let mut keys = Keys::default();
        for (.., test) in &self.tests {
            if let Test::Call(case) = test
                && let Some(question) = &case.question
            {
                keys.learn(question);
            }
        }
        keys
    }

    fn policies_to_probe(
        &self,
        component: &Component,
        config: Option<&str>,
        budget: Budget,
    ) -> Vec<Result<Policy, LoadError>> {
        let used = self.tests.iter().filter_map(|(.., test)| match test {
            Test::Call(case) if config.is_none() && case.question.is_some() => {
                Some(case.config.as_deref().unwrap_or("{}"))
            }
            _ => None,
        });
        let accepted = indexmap::IndexSet::<_>::from_iter(used)
            .into_iter()
            .map(|it| component.load(it, budget));
        let policies = Vec::from_iter(accepted.filter(Result::is_ok).take(MAX_CONFIGS));
        if policies.is_empty() {
            vec![component.load(config.unwrap_or("{}"), budget)]
        } else {
            policies
        }
    }
}

/// Times and reports the tests that a filter chooses.
struct Runner<'a> {
    filter: &'a str,
    report: &'a mut dyn FnMut(Outcome),
}

impl Runner<'_> {
    fn run(
        &mut self,
        group: &str,
        name: &str,
        test: &mut dyn FnMut() -> Result<Outcome, Diagnostic>,
    ) -> Result<(), Diagnostic> {
        if format!("{group}: {name}").to_lowercase().contains(&self.filter.to_lowercase()) {
            let (start, outcome) = (Instant::now(), test()?);
            let (group, name) = (group.into(), name.into());
            (self.report)(Outcome { group, name, time: start.elapsed(), ..outcome });
        }
        Ok(())
    }
}

fn files_with(folder: &Path, is_wanted: &dyn Fn(&str) -> bool) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.is_dir().then(|| fs::read_dir(folder)).transpose()?.into_iter().flatten() {
        let entry = entry?;
        let extension =
            entry.path().extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        } else if entry.file_type()?.is_dir() {
            files.extend(files_with(&entry.path(), is_wanted)?);
        } else if is_wanted(&extension) {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

fn failed_to_load(error: &LoadError, hint: &str) -> Outcome {
    let (failure, log) = match error {
        LoadError::Fault { log, .. } => (error.to_string(), log.clone()),
        _ => (format!("{error}{hint}"), Vec::new()),
    };
    Outcome { failures: vec![failure], log, ..Outcome::default() }
}

fn run_call(case: &Case, component: &Component) -> Result<Outcome, Diagnostic> {
    case.check_kind(component.facts().kind)?;
    let mut expected = case.expected.clone().unwrap_or_default();
    let answer =
        match (component.load(case.config.as_deref().unwrap_or("{}"), case.budget), &case.question)
        {
            (Ok(policy), Some(question)) => return Ok(check_call(&policy, question, &expected)),
            (Ok(_), None) => json!({"refused": null}),
            (Err(LoadError::Config(words)), None) => json!({"refused": words}),
            (Err(error), _) => return Ok(failed_to_load(&error, "")),
        };
    // Unless the test says otherwise, the config should be accepted.
    expected["refused"] = expected["refused"].take();
    Ok(Outcome { failures: mismatches(&expected, &answer), ..Outcome::default() })
}

fn mismatches(expected: &Json, answer: &Json) -> Vec<String> {
    differences(expected, answer, Rigour::Loose).iter().map(ToString::to_string).collect()
}

fn check_call(policy: &Policy, question: &Question, expected: &Json) -> Outcome {
    let call = policy.ask(question);
    let flaw = flaw(policy, question, &call).filter(|_| expected.get("fault").is_none());
    let mut failures = Vec::from_iter(flaw.map(|it| it.message));
    if call.answer.is_ok() || failures.is_empty() {
        // A test may expect the policy's own error, which only the longer message has.
        let answer = call.answer.clone().map_err(|cause| call.fault().unwrap_or(cause));
        failures.extend(mismatches(expected, &answer_json(question, &answer)));
    }
    Outcome { failures, log: call.log, ..Outcome::default() }
}

fn describe(Finding { flaw, log, input: (call, input) }: Finding, policy: &Policy) -> Outcome {
    let budget = match policy.budget() {
        budget if budget == Budget::default() => String::new(),
        Budget { fuel, memory, .. } => format!(r#""budget":{{"fuel":{fuel},"memory":{memory}}},"#),
    };
    let input = format!(
        r#"{{"call":"{call}",{budget}"config":{},"input":{input},"expect":{{}}}}"#,
        policy.config()
    );
    Outcome { failures: vec![flaw.message], log, input: Some(input), ..Outcome::default() }
}

/// Keeps the policies' log, and the first time that one misbehaves.
#[derive(Default)]
struct Witness {
    log: Vec<String>,
    misbehaviour: Option<String>,
    /// The digests of the policies that have been called.
    called: BTreeSet<String>,
}

impl Observer for Witness {
    fn event(&mut self, Event { at, event, reason, .. }: &Event<'_>) -> io::Result<()> {
        if matches!(*event, "policy-fault" | "invalid-grant") {
            self.misbehaviour
                .get_or_insert_with(|| format!("at {at}, {event}: {}", reason.unwrap_or_default()));
        }
        Ok(())
    }

    fn call(&mut self, Exchange { at, call, policy, .. }: &Exchange<'_>) -> io::Result<()> {
        self.called.insert(policy.facts().digest.clone());
        if self.misbehaviour.is_none() {
            self.misbehaviour = call.fault().map(|fault| format!("at {at}, policy-fault: {fault}"));
            self.log.extend(call.log.iter().map(|line| format!("at {at}: {line}")));
            self.log.drain(..self.log.len().saturating_sub(MAX_LOG_LINES));
        }
        Ok(())
    }
}

fn run_scenario(scenario: &Scenario, component: &Component, sandbox: &mut Sandbox) -> Outcome {
    let mut witness = Witness::default();
    let mut failures = match Policies::load(scenario, sandbox) {
        Ok(policies) => {
            Simulation::new(scenario, &policies)
                .run(&mut witness)
                .expect("a witness never fails")
                .failures
        }
        Err(error) => vec![error],
    };
    if failures.is_empty() && !witness.called.contains(&component.facts().digest) {
        failures.push(Diagnostic::new(
            "it never calls this policy; name it as `module: ../policy.wasm`",
        ));
    }
    let failures = witness.misbehaviour.into_iter().chain(failures.iter().map(ToString::to_string));
    Outcome { failures: failures.collect(), log: witness.log, ..Outcome::default() }
}
