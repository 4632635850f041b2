//! Translates between the core's types and those of `heddle:policy@0.2`.

mod host;
mod plan;
pub(crate) mod sharing;
pub(crate) mod trust;
mod view;

use std::time::Duration;

use heddle_core::Time;
use jiff::civil::Weekday;

pub(crate) use self::host::define;
use self::sharing::bindings::heddle::policy::{cluster, common, lending};
use crate::zones::Zone;
use crate::{Description, Mentions};

/// What `validate` has said.
pub(crate) struct Needs<I> {
    pub(crate) mentions: Mentions,
    pub(crate) interests: I,
    pub(crate) zones: Vec<Zone>,
}

impl<I> Needs<I> {
    fn new(
        mentions: common::Mentions,
        interests: I,
        zones: &[String],
        options: &[common::Entry],
    ) -> Result<Self, String> {
        if let Some(option) = options.first() {
            return Err(format!(
                "it needs the option {:.50?}, which this Heddle lacks",
                option.key
            ));
        }
        let common::Mentions { partitions, queues, resources } = mentions;
        let mentions = Mentions { partitions, queues, resources };
        Ok(Self { mentions, interests, zones: Zone::find_all(zones)? })
    }
}

fn lift_description(answer: common::Description) -> Description {
    Description { name: answer.name, version: answer.version, config_schema: answer.config_schema }
}

fn lift_entries(entries: Vec<common::Entry>) -> Vec<(String, String)> {
    entries.into_iter().map(|entry| (entry.key, entry.value)).collect()
}

/// `key` names the field in an error.
fn lift_duration(key: &str, text: &str) -> Result<Duration, String> {
    heddle_units::parse_duration(text)
        .map_err(|cause| format!("its `{key}` is wrong: {:.200}", cause.to_string()))
}

fn lower_entries<'a>(
    entries: impl IntoIterator<Item = (&'a String, &'a String)>,
) -> Vec<common::Entry> {
    entries.into_iter().map(|(key, value)| lower_entry(key, value)).collect()
}

fn lower_pairs(pairs: &[(String, String)]) -> Vec<common::Entry> {
    lower_entries(pairs.iter().map(|(key, value)| (key, value)))
}

fn lower_entry(key: &str, value: impl ToString) -> common::Entry {
    common::Entry { key: key.to_owned(), value: value.to_string() }
}

fn lower_time(time: Time) -> f64 {
    time.as_millis() as f64 / 1000.0
}

fn lower_clocks(zones: &[Zone], time: Time) -> Vec<common::Clock> {
    zones.iter().map(|zone| lower_clock(zone, time)).collect()
}

fn lower_clock(zone: &Zone, time: Time) -> common::Clock {
    let local = zone.local_time(time);
    common::Clock {
        zone: zone.name().to_owned(),
        date: local.date().to_string(),
        weekday: match local.weekday() {
            Weekday::Monday => common::Weekday::Mon,
            Weekday::Tuesday => common::Weekday::Tue,
            Weekday::Wednesday => common::Weekday::Wed,
            Weekday::Thursday => common::Weekday::Thu,
            Weekday::Friday => common::Weekday::Fri,
            Weekday::Saturday => common::Weekday::Sat,
            Weekday::Sunday => common::Weekday::Sun,
        },
        hour: local.hour().unsigned_abs(),
        minute: local.minute().unsigned_abs(),
        second: f64::from(local.second()) + f64::from(local.millisecond()) / 1000.0,
    }
}
