//! The elements of an allocation file, and which of them have been asked for.

use std::cell::Cell;
use std::fmt::Display;

use heddle_scenario::Diagnostic;
use indexmap::IndexMap;

use crate::configuration::float;
use crate::xml::{Step, at, walk};
use crate::{File, Result};

/// Each level of queues is two in a scenario, whose depth has a limit.
const MAX_DEPTH: usize = 22;

pub(super) struct Element<'a> {
    pub(super) name: String,
    pub(super) text: String,
    pub(super) children: Vec<Element<'a>>,
    attributes: IndexMap<String, String>,
    file: File<'a>,
    offset: usize,
    is_used: Cell<bool>,
}

impl<'a> Element<'a> {
    /// A file's outermost.
    pub(super) fn read(file: File<'a>) -> Result<Self> {
        let mut open = Vec::<Self>::new();
        let mut outermost = None;
        walk(file, |step| {
            match step {
                Step::Open { depth: MAX_DEPTH.., .. } => {
                    return Err(format!("it is deeper than the limit of {MAX_DEPTH} levels"));
                }
                Step::Open { depth: 0, .. } if outermost.is_some() => {
                    return Err("bad XML: there is a second outermost element".into());
                }
                Step::Open { name, attributes, offset, .. } => open.push(Self {
                    name: name.into(),
                    text: String::new(),
                    children: Vec::new(),
                    attributes,
                    file,
                    offset,
                    is_used: Cell::new(false),
                }),
                Step::Close { text, .. } => {
                    let closed = Self { text, ..open.pop().expect("the reader matches the tags") };
                    match open.last_mut() {
                        Some(parent) => parent.children.push(closed),
                        None => outermost = Some(closed),
                    }
                }
            }
            Ok(())
        })?;
        outermost.ok_or_else(|| at(file, 0, 0, "there is no <allocations> in it"))
    }

    pub(super) fn error(&self, cause: impl Display) -> Diagnostic {
        at(self.file, self.offset + 1, self.name.len(), format!("{}: {cause}", self.name))
    }

    pub(super) fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.get(name).map(|text| text.trim())
    }

    /// Its children with one of these names.
    pub(super) fn all(&self, names: &[&str]) -> Vec<&Self> {
        let named = self.children.iter().filter(|child| names.contains(&child.name.as_str()));
        named.inspect(|child| child.is_used.set(true)).collect()
    }

    /// As in Hadoop, the last counts.
    pub(super) fn get(&self, name: &str) -> Option<&Self> {
        self.all(&[name]).pop()
    }

    /// Has it listed among what is left out after all.
    pub(super) fn leave_out(&self) {
        self.is_used.set(false);
    }

    /// Its children that nothing has asked for.
    pub(super) fn left_out(&self) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(|child| !child.is_used.get())
    }

    pub(super) fn float(&self) -> Result<f64> {
        float(&self.text)
            .ok_or_else(|| self.error(format!("`{:.60}` is not a number", self.text.trim())))
    }

    pub(super) fn integer(&self) -> Result<i32> {
        let text = self.text.trim();
        text.parse().map_err(|_| self.error(format!("`{text:.60}` is not a whole number")))
    }
}
