//! What makes a verdict a fault.

use std::collections::BTreeMap;

use super::error::one_line;
use super::trust::{PREFIX, State, Trust, Verdict};

/// Each becomes a key in the index of attributes, and part of a class of trust.
const MAX_ATTRIBUTES: usize = 32;

/// For a key and its value together, in bytes.
const MAX_ATTRIBUTE: usize = 512;

impl Verdict {
    /// The trust that it gives a node, or why the scheduler takes it as a fault.
    pub fn check(&self) -> Result<Trust, String> {
        if let Some((key, _)) = self.options.first() {
            return Err(format!("its verdict has the unknown option `{}`", one_line(key)));
        }
        if self.attributes.len() > MAX_ATTRIBUTES {
            return Err(format!("its verdict is over the limit of {MAX_ATTRIBUTES} attributes"));
        }
        let mut attributes = BTreeMap::new();
        for (key, value) in &self.attributes {
            let refuse =
                |cause: &str| Err(format!("its verdict's attribute `{}` {cause}", one_line(key)));
            if key.len() + value.len() > MAX_ATTRIBUTE {
                return refuse(&format!("is over the limit of {MAX_ATTRIBUTE} bytes"));
            } else if key.trim().is_empty()
                || key.chars().chain(value.chars()).any(char::is_control)
            {
                return refuse("has an empty key or a control character");
            } else if key.starts_with(PREFIX) {
                return refuse("must leave out `trust.`, which the host adds");
            } else if Trust::default().get(key).is_some() {
                return refuse("is one that the host sets");
            } else if attributes.insert(key.clone(), value.clone()).is_some() {
                return refuse("is there twice");
            }
        }
        let state = if self.level == 0 { State::Untrusted } else { State::Trusted };
        Ok(Trust { state, level: self.level, attributes })
    }
}
