//! A live cluster's files as they were at one time, for a driver that has more to merge over them.

use std::path::Path;
use std::sync::Arc;

use crate::format::Source;
use crate::{Diagnostic, Scenario};

/// The texts of some files.
#[derive(Clone, PartialEq)]
pub struct LiveTexts(Vec<Arc<Source>>);

impl LiveTexts {
    /// The files that these name are read only by [`Self::scenario`].
    pub fn read(paths: &[impl AsRef<Path>]) -> Result<Self, Diagnostic> {
        let sources = paths.iter().map(|path| Source::read(path.as_ref(), None));
        sources.collect::<Result<_, _>>().map(Self)
    }

    /// Merges `text` over the others, as if it were a file called `name`.
    pub fn add(&mut self, name: &str, text: &str) {
        self.0.push(Source::new(Path::new(name), text));
    }

    /// What they say together.
    pub fn scenario(&self) -> Result<Scenario, Diagnostic> {
        if self.0.is_empty() {
            return Scenario::parse("", "server:");
        }
        Scenario::read(self.0.clone(), true).map(Scenario::expanded)
    }
}
