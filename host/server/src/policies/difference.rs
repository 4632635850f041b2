//! Puts answers into words, and finds where a shadow's and a live policy's differ.

use heddle_core::Time;
use heddle_core::policy::{Answer, Question};
use heddle_scenario::calls::answer_json;
use serde_json::Value;

use crate::api::Difference;
use crate::clock::seconds;

/// How many parts of each answer a difference shows.
const MAX_PARTS: usize = 10;

/// The keys of an answer or of a grant that decide nothing.
const REMARKS: [&str; 3] = ["reason", "name", "group"];

/// The terms of a grant that name nobody's queues, users or tags.
const PUBLIC_TERMS: [&str; 10] = [
    "lender",
    "borrowers",
    "limit",
    "wait",
    "grace",
    "rank",
    "displaces",
    "rebalance",
    "nodes",
    "whole-nodes",
];

/// One thing that an answer decides.
pub(super) struct Part {
    compared: String,
    shown: String,
}

impl Part {
    pub(super) fn new(words: impl Into<String>) -> Self {
        let words = words.into();
        Self { compared: words.clone(), shown: words }
    }
}

/// Each grant, or else the whole answer.
fn decisions(question: &Question, answer: &Result<Answer, String>) -> Vec<Value> {
    let mut json = answer_json(question, answer);
    let mut decisions = match json.get_mut("grants").map(Value::take) {
        Some(Value::Array(grants)) => grants,
        _ => vec![json],
    };
    for decision in decisions.iter_mut().filter_map(Value::as_object_mut) {
        decision.retain(|key, _| !REMARKS.contains(&key.as_str()));
    }
    decisions
}

pub(super) fn parts(question: &Question, answer: &Result<Answer, String>) -> Vec<Part> {
    decisions(question, answer).iter().map(|decision| Part::new(words(decision))).collect()
}

/// What the cluster's policy decides for one lender, as far as that partition's owner may know it.
pub(super) fn parts_for_lender(
    lender: &str,
    question: &Question,
    answer: &Result<Answer, String>,
) -> Vec<Part> {
    if answer.is_err() {
        return vec![Part::new("the cluster's policy has faulted")];
    }
    let mut parts = Vec::new();
    for mut grant in decisions(question, answer) {
        if grant["lender"] != lender {
            continue;
        }
        let compared = words(&grant);
        for (key, term) in grant.as_object_mut().into_iter().flatten() {
            if !PUBLIC_TERMS.contains(&key.as_str()) && !words(term).is_empty() {
                *term = "(hidden)".into();
            }
        }
        parts.push(Part { compared, shown: words(&grant) });
    }
    parts
}

/// Such as `lender a, borrowers (b, c), limit (gpu 4)`. What is empty is left out.
fn words(json: &Value) -> String {
    let nested = |value: &Value| match words(value) {
        text if text.contains(' ') && !value.is_string() => format!("({text})"),
        text => text,
    };
    let mut parts = Vec::new();
    match json {
        Value::String(text) => return text.clone(),
        Value::Array(items) => parts.extend(items.iter().map(nested)),
        Value::Object(map) => {
            for (key, value) in map {
                let text = nested(value);
                if !text.is_empty() {
                    parts.push(format!("{key} {text}"));
                }
            }
        }
        _ => return json.to_string(),
    }
    parts.join(", ")
}

/// The function, and the node or workload that it is asked about.
pub(super) fn call_name(question: &Question) -> String {
    match question {
        Question::Plan(_) => "plan".into(),
        Question::Appraise(subject) => format!("appraise {}", subject.name),
        Question::Admit(it) => format!("admit {} where {}", it.workload.queue, it.trust),
    }
}

pub(super) fn difference(
    call: String,
    live: &[Part],
    shadow: &[Part],
    now: Time,
) -> Option<Difference> {
    if live.iter().map(|part| &part.compared).eq(shadow.iter().map(|part| &part.compared)) {
        return None;
    }
    let mut difference = Difference {
        at: seconds(now),
        call,
        live: lacking_in(shadow, live),
        shadow: lacking_in(live, shadow),
    };
    // Grants that differ only in their order are all shown.
    if difference.live.is_empty() && difference.shadow.is_empty() {
        difference.live = lacking_in(&[], live);
        difference.shadow = lacking_in(&[], shadow);
    }
    Some(difference)
}

fn lacking_in(other: &[Part], own: &[Part]) -> Vec<String> {
    let lacking = own.iter().filter(|part| other.iter().all(|it| it.compared != part.compared));
    lacking.take(MAX_PARTS).map(|part| format!("{:.500}", part.shown)).collect()
}
