//! The operator's data for policies, which the files and the API can both set.

use heddle_core::Time;
use serde::{Deserialize, Serialize};

use super::Model;
use crate::clock::millis;

/// One key's.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Datum {
    /// `None` if the API has unset a key that the files still have.
    pub(crate) value: Option<String>,
    /// What the files last said. Until they say otherwise, a value from the API stays.
    pub(crate) in_files: Option<String>,
    pub(crate) by: String,
    #[serde(with = "millis")]
    pub(crate) at: Time,
}

impl Model {
    pub(crate) fn datum(&self, key: &str) -> Option<&str> {
        self.data.get(key)?.value.as_deref()
    }

    pub(crate) fn set_datum(&mut self, key: &str, value: Option<String>, by: &str, at: Time) {
        let in_files = self.data.get(key).and_then(|datum| datum.in_files.clone());
        self.put_datum(key, Datum { value, in_files, by: by.into(), at });
    }

    pub(crate) fn set_datum_from_files(
        &mut self,
        key: &str,
        value: Option<String>,
        by: &str,
        at: Time,
    ) {
        self.put_datum(key, Datum { value: value.clone(), in_files: value, by: by.into(), at });
    }

    fn put_datum(&mut self, key: &str, datum: Datum) {
        if datum.value.is_none() && datum.in_files.is_none() {
            self.data.remove(key);
        } else {
            self.data.insert(key, datum);
        }
    }
}
