//! A question on its way from a scheduler to a policy, and its answer on the way back.

use heddle_core::RequestId;
use heddle_core::policy::{Answer, Question};
use heddle_sandbox::{Call, Policy};

use crate::files::Files;
use crate::model::{Model, SlotName, Translation};

pub(crate) struct Asked {
    pub(crate) slot: SlotName,
    pub(crate) id: RequestId,
    pub(crate) question: Question,
    /// Set if the view no longer has the scheduler's ids.
    translation: Option<Translation>,
}

/// Whether a policy knows partitions and resources by their ids, as one of WIT 0.1 does.
pub(crate) fn goes_by_ids(policy: &Policy) -> bool {
    policy.description().is_none()
}

impl Asked {
    pub(crate) fn new(slot: SlotName, id: RequestId, question: Question) -> Self {
        Self { slot, id, question, translation: None }
    }

    /// Makes the question what `policy` is to see.
    pub(crate) fn prepare_for(&mut self, policy: &Policy, files: &Files, model: &mut Model) {
        match &mut self.question {
            Question::Plan(view) if goes_by_ids(policy) => {
                self.translation = Some(model.renumber(&self.slot, view));
            }
            // A node could say anything of itself, so the policy sees only what the operator has set.
            Question::Appraise(subject) => {
                let labels = files.layers(model, &subject.name).labels();
                subject.attributes.retain(|(key, _)| {
                    labels.get(key.as_str()).is_none_or(|(_, source)| *source != "node")
                });
            }
            Question::Plan(_) | Question::Admit(_) => {}
        }
    }

    /// What the scheduler is to be told of a call.
    pub(crate) fn answer_from(&self, call: &Call<Answer>) -> Result<Answer, String> {
        if let Some(fault) = call.fault() {
            return Err(fault);
        }
        let mut answer = call.answer.clone()?;
        if let (Answer::Plan(plan), Some(translation)) = (&mut answer, &self.translation) {
            translation.apply(plan);
        }
        Ok(answer)
    }
}
