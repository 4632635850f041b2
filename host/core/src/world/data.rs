//! The operator's outside figures, which policies read and grants test.

use std::borrow::Cow;

use heddle_grammar::{Expr, did_you_mean};

use super::{World, value};
use crate::api::{Error, one_line};

const MAX_KEYS: usize = 1024;

/// For a key and its value together, in bytes.
const MAX_ENTRY: usize = 4096;

impl World {
    /// Sorted by key.
    pub(crate) fn data(&self) -> impl Iterator<Item = (&str, &str)> {
        self.data.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub(crate) fn data_for_policy(&self) -> Vec<(String, String)> {
        self.data.clone().into_iter().collect()
    }

    pub(crate) fn datum(&self, key: &str) -> Option<&str> {
        self.data.get(key).map(String::as_str)
    }

    /// Sets a key or, with `None`, removes it. Returns whether anything has changed.
    pub(crate) fn set_data(&mut self, key: &str, value: Option<&str>) -> Result<bool, Error> {
        let Some(value) = value else { return Ok(self.data.remove(key).is_some()) };
        let refuse = |cause: &str| {
            Err(Error::invalid(key, format!("the data `{:.60}` {cause}", one_line(key))))
        };
        if key.trim().is_empty() || key.chars().chain(value.chars()).any(char::is_control) {
            return refuse("has an empty key or a control character");
        }
        if key.len() + value.len() > MAX_ENTRY {
            return refuse(&format!("is over the limit of {MAX_ENTRY} bytes"));
        }
        if self.data.len() == MAX_KEYS && !self.data.contains_key(key) {
            return refuse(&format!("is over the limit of {MAX_KEYS} keys"));
        }
        let old = self.data.insert(key.to_owned(), value.to_owned());
        Ok(old.as_deref() != Some(value))
    }

    /// Why one test is probably false by mistake. `has` and flags are meant for keys that may be absent.
    pub(crate) fn doubt_about_data(&self, test: &Expr) -> Option<String> {
        let key = test.key().filter(|_| !matches!(test, Expr::Has(_) | Expr::Flag(_)))?;
        let Some(text) = self.datum(key) else {
            let hint = did_you_mean(key, self.data.keys().map(String::as_str));
            return Some(format!("the data has no `{key}`{hint}"));
        };
        let Expr::Order(_, _, bound) = test else { return None };
        let compared_as = value::order_type(bound, None);
        let noun = value::noun(compared_as);
        (!value::is_a(compared_as, text))
            .then(|| format!("`{key}` is `{text:.60}`, and not {noun}"))
    }

    pub(crate) fn data_passes(&self, expr: &Expr) -> bool {
        value::holds(expr, &|_| None, &|key| self.datum(key).map(Cow::Borrowed))
    }
}
