//! An answer as lines of text, or as JSON.

use std::io::Write;

use heddle_core::Time;
use heddle_scenario::printable;
use serde::Serialize;

use crate::{Failure, Format, output};

pub(crate) struct Printer<'a> {
    pub(crate) format: Format,
    pub(crate) out: &'a mut dyn Write,
}

/// For a time in the API's seconds.
pub(crate) fn date(seconds: f64) -> String {
    Time::from_millis((seconds * 1000.0).round() as u64).to_string()
}

impl Printer<'_> {
    /// Prints `answer` as JSON for programs, and for people whatever `text` does.
    pub(crate) fn either(
        &mut self,
        answer: &impl Serialize,
        text: impl FnOnce(&mut Self) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        match self.format {
            Format::Json => Ok(output::json(&mut self.out, answer)?),
            Format::Text => text(self),
        }
    }

    pub(crate) fn line(&mut self, text: impl AsRef<str>) -> Result<(), Failure> {
        Ok(writeln!(self.out, "{}", printable(text.as_ref()))?)
    }

    #[cfg(feature = "policy")]
    pub(crate) fn sentence(
        &mut self,
        answer: &impl Serialize,
        text: impl AsRef<str>,
    ) -> Result<(), Failure> {
        self.either(answer, |it| it.line(text))
    }
}
