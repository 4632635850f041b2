//! Translates between the core's types and those of `heddle:policy@0.1`.

pub(crate) mod sharing;
pub(crate) mod trust;

use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker};

use self::sharing::bindings::heddle::policy::{common, host, lending};
use self::trust::bindings::heddle::policy::appraisal;
use crate::Mentions;
use crate::guest::Guest;

impl common::Host for Guest {}

impl lending::Host for Guest {}

impl appraisal::Host for Guest {}

impl host::Host for Guest {
    fn log(&mut self, message: String) -> Result<()> {
        self.log.line(&message)
    }
}

pub(crate) fn define(linker: &mut Linker<Guest>) -> Result<()> {
    sharing::bindings::SharingPolicy::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
    appraisal::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

fn lift_mentions(common::Mentions { partitions, queues, resources }: common::Mentions) -> Mentions {
    Mentions { partitions, queues, resources }
}

fn lift_entries(entries: Vec<common::Entry>) -> Vec<(String, String)> {
    entries.into_iter().map(|entry| (entry.key, entry.value)).collect()
}

fn lower_entry(key: &str, value: impl ToString) -> common::Entry {
    common::Entry { key: key.to_owned(), value: value.to_string() }
}
