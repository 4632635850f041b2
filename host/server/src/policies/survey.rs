//! Has a trust shadow judge every node and every live workload, on a copy of the cluster.
//!
//! The live policy's own calls would not do: it is asked only about what has changed, and only about
//! the classes of trust that its own verdicts make.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use heddle_core::policy::{Answer, Question};
use heddle_core::trust::Admission;
use heddle_sandbox::Policy;

use super::difference::{Part, call_name, difference, parts};
use super::trial::try_change_watching;
use super::worker::in_background;
use super::{Loaded, Loader, ShadowRecord};
use crate::engine::{Change, Snapshot};
use crate::error::Result;
use crate::model::SlotName;

const LEAST_PAUSE: Duration = Duration::from_secs(1);

/// A pause is so many times as long as the survey before it, which bounds their share of a core.
const PAUSE_FACTOR: u32 = 20;

/// All that a survey needs.
pub(crate) struct Survey {
    pub(crate) shadow: Loaded,
    pub(crate) record: ShadowRecord,
    pub(crate) snapshot: Snapshot,
}

impl Loader {
    pub(crate) async fn keep_surveying(&self) {
        loop {
            let began = Instant::now();
            if let Err(error) = self.survey().await {
                tracing::warn!("the trust shadow is not compared: {error}");
            }
            tokio::time::sleep(LEAST_PAUSE.max(began.elapsed() * PAUSE_FACTOR)).await;
        }
    }

    /// It does nothing without a trust shadow, or if nothing has happened since the last survey.
    pub(super) async fn survey(&self) -> Result<()> {
        let _only_one = self.surveying.lock().await;
        let Some(survey) = self.engine.read(|it| Ok(it.begin_survey())).await? else {
            return Ok(());
        };
        in_background(move || {
            survey.run();
            Ok(())
        })
        .await
    }
}

impl Survey {
    fn run(self) {
        let Self { shadow, record, snapshot } = self;
        let now = snapshot.now;
        let live = snapshot.policies.get(&SlotName::Trust).map(|live| live.policy.clone());
        let mut live_verdicts = live_verdicts(&snapshot);
        let no_verdict = || vec![Part::new("no verdict")];

        let mut comparisons = Vec::new();
        let live_classes = live.as_ref().map(classes_kept_apart).unwrap_or_default();
        let classes = classes_kept_apart(&shadow.policy);
        let change = Change::of_policy("", &SlotName::Trust, Some(shadow));
        let findings = try_change_watching(&change, snapshot, &mut |question, answer| {
            let call = call_name(question);
            let live_parts = match (question, &live) {
                (Question::Plan(_), _) => return,
                (Question::Appraise(_), _) => {
                    live_verdicts.remove(&call).unwrap_or_else(no_verdict)
                }
                (Question::Admit(_), Some(live)) => parts(question, &live.ask(question).answer),
                (Question::Admit(_), None) => {
                    parts(question, &Ok(Answer::Admission(Admission::Allow)))
                }
            };
            comparisons.push(difference(call, &live_parts, &parts(question, answer), now));
        });
        // These are nodes that only the live policy judges, unless a fault has cut the trial short.
        if findings.is_ok() {
            for (call, live_parts) in live_verdicts {
                comparisons.push(difference(call, &live_parts, &no_verdict(), now));
            }
        }
        if !(live_classes.is_empty() && classes.is_empty()) {
            comparisons.push(difference("validate".into(), &live_classes, &classes, now));
        }
        record.set_outlook(findings.map(|findings| findings.preview));
        record.count(comparisons);
    }
}

/// By the name of the call.
fn live_verdicts(snapshot: &Snapshot) -> BTreeMap<String, Vec<Part>> {
    let mut verdicts = BTreeMap::new();
    if !snapshot.policies.contains_key(&SlotName::Trust) {
        return verdicts;
    }
    let mut snapshot = snapshot.clone();
    for node in Vec::from_iter(snapshot.model.standings.keys().cloned()) {
        snapshot.model.standings.edit(&node).judgement = None;
    }
    // The shadow's trial fails for the same cause, and reports it.
    _ = try_change_watching(&Change::default(), snapshot, &mut |question, answer| {
        if matches!(question, Question::Appraise(_)) {
            verdicts.insert(call_name(question), parts(question, answer));
        }
    });
    verdicts
}

fn classes_kept_apart(policy: &Policy) -> Vec<Part> {
    let Policy::Trust(policy) = policy else { return Vec::new() };
    let mut parts = Vec::new();
    for class in &policy.interests().apart {
        let whose = if class.per_user { "each user's" } else { "the" };
        parts.push(Part::new(format!("keeps apart {whose} jobs where {}", class.jobs)));
    }
    parts
}
