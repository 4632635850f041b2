//! What has come of each selector, since evaluating one for every device takes long.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Instant;

use ::cel::Program;

use super::cel::Language;
use crate::object::{Key, Slice};

#[derive(Default)]
pub(super) struct Selectors {
    language: Option<Language>,
    programs: HashMap<Arc<str>, Result<Program, String>>,
    /// By slice and then by expression.
    results: HashMap<Key, HashMap<Arc<str>, Matches>>,
}

#[derive(Default)]
pub(super) struct Matches {
    /// For each device of a slice. One for which the expression fails does not match.
    pub(super) by_device: Vec<bool>,
    pub(super) failure: Option<String>,
}

impl Selectors {
    /// `None` if that is not known by `end`. The next call then goes on with the device at hand.
    pub(super) fn matches(
        &mut self,
        name: &Key,
        slice: &Slice,
        expression: &Arc<str>,
        end: Instant,
    ) -> Option<&Matches> {
        let matches =
            self.results.entry(name.clone()).or_default().entry(expression.clone()).or_default();
        for device in &slice.devices[matches.by_device.len()..] {
            let language = self.language.get_or_insert_default();
            let program = self
                .programs
                .entry(expression.clone())
                .or_insert_with(|| language.compile(expression));
            let outcome = match program {
                Ok(program) => language.matches(program, device, end),
                Err(cause) => Err(cause.clone()),
            };
            if Instant::now() >= end {
                return None;
            }
            matches.by_device.push(outcome == Ok(true));
            matches.failure = matches.failure.take().or(outcome.err());
        }
        Some(matches)
    }

    pub(super) fn forget_slice(&mut self, name: &Key) {
        self.results.remove(name);
    }

    pub(super) fn keep_only(&mut self, in_use: &BTreeSet<&Arc<str>>) {
        self.programs.retain(|expression, _| in_use.contains(expression));
        self.results.retain(|_, known| {
            known.retain(|expression, _| in_use.contains(expression));
            !known.is_empty()
        });
    }
}
