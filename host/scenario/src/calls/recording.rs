//! One line of a recording.

use std::fmt;

use heddle_core::Time;
use heddle_core::policy::{Answer, Budget, Question};
use serde_json::json;

use super::{answer_json, input_json};

/// A call that has been made. It displays as the line of JSON that [`Case`](super::Case) reads back.
#[doc(hidden)]
pub struct RecordedCall<'a> {
    pub at: Time,
    pub module: &'a str,
    pub digest: &'a str,
    /// JSON text.
    pub config: &'a str,
    pub budget: Budget,
    pub question: &'a Question,
    pub answer: &'a Result<Answer, String>,
    pub fuel: u64,
}

impl fmt::Display for RecordedCall<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { at, module, digest, config, budget, question, answer, fuel } = self;
        let module = json!(module);
        let call = question.call();
        write!(f, r#"{{"at":"{at}","module":{module},"digest":"{digest}","call":"{call}","#)?;
        // The config goes in as it is, since even the spelling of a number bears on the fuel.
        write!(f, r#""config":{config},"#)?;
        if *budget != Budget::default() {
            write!(f, r#""budget":{{"fuel":{},"memory":{}}},"#, budget.fuel, budget.memory)?;
        }
        let input = input_json(question);
        let answer = answer_json(question, answer);
        write!(f, r#""input":{input},"answer":{answer},"fuel":{fuel}}}"#)
    }
}
