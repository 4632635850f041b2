//! Translates between the core's types and those of `heddle:policy@0.1`.

pub(crate) mod sharing;
pub(crate) mod trust;

use wasmtime::component::{HasSelf, Linker};
use wasmtime::{Engine, Result};

use self::sharing::bindings::heddle::policy::{common, host, lending};
use self::trust::bindings::heddle::policy::appraisal;
use crate::Mentions;
use crate::budget::Guest;

impl common::Host for Guest {}

impl lending::Host for Guest {}

impl appraisal::Host for Guest {}

impl host::Host for Guest {
    fn log(&mut self, message: String) -> Result<()> {
        self.write_log(message)
    }
}

pub(crate) fn linker(engine: &Engine) -> Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    sharing::bindings::SharingPolicy::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    appraisal::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    Ok(linker)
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
