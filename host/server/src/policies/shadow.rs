//! A candidate that is asked what the live policy was asked, to see where the two differ.

use std::sync::{Arc, Mutex, MutexGuard};

use heddle_core::Time;
use heddle_core::policy::{Answer, Question};
use heddle_sandbox::Policy;
use heddle_scenario::calls::answer_json;

use serde_json::Value;

use super::Worker;
use crate::api::{Difference, ShadowTally};
use crate::clock::seconds;
use crate::engine::Exchange;

/// How many questions it may fall behind.
const MAX_BEHIND: usize = 64;

const MAX_DIFFERENCES: usize = 8;

/// How many parts of each answer a difference shows.
const MAX_PARTS: usize = 10;

#[derive(Default)]
struct Progress {
    tally: ShadowTally,
    behind: usize,
    /// Its own, since the live policy's would mean nothing to it.
    state: Vec<u8>,
}

pub(crate) struct Shadow {
    worker: Worker,
    progress: Arc<Mutex<Progress>>,
}

fn lock(progress: &Mutex<Progress>) -> MutexGuard<'_, Progress> {
    progress.lock().expect("no holder panics")
}

impl Shadow {
    pub(crate) fn start(policy: Policy) -> Self {
        Self { worker: Worker::start(policy, true), progress: Arc::default() }
    }

    /// For a new live policy, of which the differences so far say nothing.
    pub(crate) fn restarted(self) -> Self {
        Self::start(self.worker.policy.clone())
    }

    pub(crate) fn tally(&self) -> ShadowTally {
        lock(&self.progress).tally.clone()
    }

    pub(crate) fn compare(&self, exchange: Arc<Exchange>, now: Time) {
        let mut progress = lock(&self.progress);
        if progress.behind == MAX_BEHIND {
            return progress.tally.skipped += 1;
        }
        progress.behind += 1;
        let progress = self.progress.clone();
        self.worker.run(move |policy| {
            let mut question = exchange.question.clone();
            if let Question::Plan(view) = &mut question {
                view.state = lock(&progress).state.clone();
            }
            let answer = policy.ask(&question).answer;
            let difference = difference(&question, &exchange.answer, &answer, now);
            let Progress { tally, behind, state } = &mut *lock(&progress);
            (*behind, tally.calls) = (*behind - 1, tally.calls + 1);
            if let Ok(Answer::Plan(plan)) = answer {
                *state = plan.state;
            }
            if let Some(new) = difference {
                tally.differing += 1;
                tally.differences.retain(|it| {
                    (&it.call, &it.live, &it.shadow) != (&new.call, &new.live, &new.shadow)
                });
                tally.differences.insert(0, new);
                tally.differences.truncate(MAX_DIFFERENCES);
            }
        });
    }
}

/// What an answer decides, which is not its reasons or its state: each grant, or else the whole.
fn parts(question: &Question, answer: &Result<Answer, String>) -> Vec<String> {
    let mut json = answer_json(question, answer);
    json.as_object_mut().and_then(|it| it.shift_remove("reason"));
    let parts = json["grants"].as_array().map_or(std::slice::from_ref(&json), Vec::as_slice);
    parts.iter().map(words).collect()
}

/// Such as `lender a, borrowers (b, c), limit (gpu 4)`. What is empty is left out.
fn words(json: &Value) -> String {
    let nested = |value: &Value| match words(value) {
        text if text.contains(' ') && !value.is_string() => format!("({text})"),
        text => text,
    };
    let parts = match json {
        Value::String(text) => return text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(nested)),
        Value::Object(map) => {
            let entries = map.iter().map(|(key, value)| (key, nested(value)));
            entries
                .filter(|(_, text)| !text.is_empty())
                .map(|(key, text)| format!("{key} {text}"))
                .collect()
        }
        _ => return json.to_string(),
    };
    parts.join(", ")
}

fn difference(
    question: &Question,
    live: &Result<Answer, String>,
    shadow: &Result<Answer, String>,
    now: Time,
) -> Option<Difference> {
    let (live, shadow) = (parts(question, live), parts(question, shadow));
    // Grants that differ only in their order are all shown.
    let is_reordered = live.len() == shadow.len() && live.iter().all(|it| shadow.contains(it));
    let only = |own: &[String], other: &[String]| {
        let parts = own.iter().filter(|it| is_reordered || !other.contains(it));
        parts.take(MAX_PARTS).map(|it| format!("{it:.500}")).collect()
    };
    let call = match question {
        Question::Plan(_) => "plan".into(),
        Question::Appraise(subject) => format!("appraise {}", subject.name),
        Question::Admit(it) => format!("admit {} where {}", it.workload.queue, it.trust),
    };
    (live != shadow).then(|| Difference {
        at: seconds(now),
        call,
        live: only(&live, &shadow),
        shadow: only(&shadow, &live),
    })
}
