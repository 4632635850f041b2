//! Tries a policy on generated inputs, and shrinks the first that it fails on.

use std::path::Path;
use std::time::Duration;

use heddle_core::policy::{Answer, Question};
use heddle_sandbox::{Call, Policy};
use heddle_scenario::calls::{Case, input_json};
use serde_json::json;

use crate::Json;
use crate::inputs::Input;

/// Shrinking stops after this many calls, or once it has burnt this many budgets of fuel.
const MAX_CALLS: usize = 300;
const MAX_BUDGETS: u64 = 8;

/// What is wrong with an answer, as the scheduler would find it.
#[derive(Clone)]
pub struct Flaw {
    /// In words.
    pub message: String,
    is_fault: bool,
}

pub(crate) struct Finding {
    pub(crate) flaw: Flaw,
    pub(crate) log: Vec<String>,
    pub(crate) input: Input,
}

/// A fault or an invalid grant, in a cluster with the queues of the question and of the config.
pub fn flaw(policy: &Policy, question: &Question, call: &Call<Answer>) -> Option<Flaw> {
    let fault = |cause: &String| Flaw { message: format!("it faults: {cause}"), is_fault: true };
    match (&call.answer, question) {
        (Err(_), _) => call.fault().as_ref().map(fault),
        (Ok(Answer::Plan(plan)), Question::Plan(view)) => {
            match view.check(plan, &policy.mentions().queues) {
                Ok(invalid) => invalid.first().map(|it| Flaw {
                    message: format!("grants[{}] is invalid: {}", it.index, it.cause),
                    is_fault: false,
                }),
                Err(cause) => Some(fault(&cause)),
            }
        }
        (Ok(Answer::Verdict(verdict)), _) => verdict.check().as_ref().err().map(fault),
        _ => None,
    }
}

/// `None` for an input that does not read, or that lacks a name which the config mentions.
pub(crate) fn question(policy: &Policy, (call, input): &Input) -> Option<Question> {
    let text = json!({"call": call, "input": input}).to_string();
    let question = Case::parse(Path::new("generated"), &text).ok()?.question?;
    let Question::Plan(view) = &question else { return Some(question) };
    let mentions = policy.mentions();
    let has_names = mentions
        .partitions
        .iter()
        .all(|name| view.partitions.iter().any(|it| it.name == *name))
        && mentions.resources.iter().all(|name| view.resources.iter().any(|(it, _)| it == name));
    let fits = view.partitions.iter().all(|partition| {
        let lent =
            |at: usize| partition.loans.iter().map(|it| u128::from(it.amounts[at])).sum::<u128>();
        (0..view.resources.len())
            .all(|at| u128::from(partition.used[at]) + lent(at) <= partition.capacity[at].into())
    });
    (has_names && fits).then_some(question)
}

/// Makes the call, and if the policy leaves a state, the next call too.
pub(crate) fn probe(policy: &Policy, input: &Input) -> Option<Finding> {
    // Shrinking overruns the budget many times, and only the last needs its function named.
    let finding = find_and_shrink(&policy.untraced(), input)?;
    let traced = question(policy, &finding.input).and_then(|question| {
        let call = policy.ask(&question);
        flaw(policy, &question, &call)
    });
    Some(Finding { flaw: traced.unwrap_or(finding.flaw), ..finding })
}

fn find_and_shrink(policy: &Policy, input: &Input) -> Option<Finding> {
    let mut question =
        question(policy, input).expect("a generated input is one that a cluster can give");
    let mut call = policy.ask(&question);
    if flaw(policy, &question, &call).is_none()
        && let (Ok(Answer::Plan(plan)), Question::Plan(view)) = (&call.answer, &mut question)
        && !plan.state.is_empty()
    {
        (view.state, view.now) = (plan.state.clone(), view.now + Duration::from_secs(3600));
        call = policy.ask(&question);
    }
    let flaw = flaw(policy, &question, &call)?;
    Some(shrink(policy, Finding { flaw, log: call.log, input: (input.0, input_json(&question)) }))
}

fn shrink(policy: &Policy, mut best: Finding) -> Finding {
    let (mut calls, mut fuel, mut next, mut has_shrunk) = (0, 0, 0, false);
    while calls < MAX_CALLS && fuel < MAX_BUDGETS * policy.budget().fuel {
        let Some(smaller) = reduction(&best.input.1, &mut next.clone()) else {
            if !std::mem::take(&mut has_shrunk) {
                break;
            }
            next = 0;
            continue;
        };
        let input = (best.input.0, smaller);
        let finding = question(policy, &input).and_then(|question| {
            let call = policy.ask(&question);
            (calls, fuel) = (calls + 1, fuel + call.fuel);
            let flaw =
                flaw(policy, &question, &call).filter(|it| it.is_fault == best.flaw.is_fault)?;
            Some(Finding { flaw, log: call.log, input })
        });
        match finding {
            Some(finding) => (best, has_shrunk) = (finding, true),
            None => next += 1,
        }
    }
    best
}

/// One of the values that are a step simpler than `value`: the one after `skip` others. Those that
/// drop the most come first.
fn reduction(value: &Json, skip: &mut usize) -> Option<Json> {
    let children: Vec<(String, &Json)> = match value {
        Json::Object(map) => map.iter().map(|(key, child)| (key.clone(), child)).collect(),
        Json::Array(items) => items.iter().map(|child| (String::new(), child)).collect(),
        Json::Number(number) if number.as_f64() > Some(1.0) => {
            return is_next(skip).then(|| json!(1));
        }
        _ => return None,
    };
    let rebuilt = |children: Vec<(String, Json)>| match value {
        Json::Object(_) => Json::Object(children.into_iter().collect()),
        _ => children.into_iter().map(|(_, child)| child).collect(),
    };
    let owned =
        || Vec::from_iter(children.iter().map(|(key, child)| (key.clone(), (*child).clone())));
    let count = children.len();
    let halves = [0..count / 2, count / 2..count].into_iter().filter(|_| count > 3);
    if let Some(dropped) = halves.chain((0..count).map(|at| at..at + 1)).find(|_| is_next(skip)) {
        let mut kept = owned();
        kept.drain(dropped);
        return Some(rebuilt(kept));
    }
    // Part of a state is not one that the policy could have left.
    let mut open = children.iter().enumerate().filter(|(_, (key, _))| key != "state");
    let (at, simpler) = open.find_map(|(at, (_, child))| Some((at, reduction(child, skip)?)))?;
    let mut all = owned();
    all[at].1 = simpler;
    Some(rebuilt(all))
}

fn is_next(skip: &mut usize) -> bool {
    skip.checked_sub(1).map(|fewer| *skip = fewer).is_none()
}
