//! `start` and `data`: what policies know of the world outside the cluster.

use heddle_core::{Scheduler, Time};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::value::{Result, Value};

/// A moment with its offset from UTC, or a day, which then begins at midnight UTC.
pub(crate) fn date(value: &Value) -> Result<Time> {
    let text = value.text()?;
    let parsed = if text.len() == "2027-03-26".len() {
        text.parse::<Date>().and_then(|day| day.to_zoned(TimeZone::UTC)).map(|it| it.timestamp())
    } else {
        text.parse::<Timestamp>()
    };
    let timestamp = parsed.map_err(|cause| {
        value.error(format!(
            "expected a date such as 2027-03-26 or 2027-03-26T09:00:00+01:00: {cause}"
        ))
    })?;
    match u64::try_from(timestamp.as_millisecond()) {
        Ok(millis) => Ok(Time::from_millis(millis)),
        Err(_) => Err(value.error("the date is before 1970")),
    }
}

/// A key without a value is `None`.
pub(crate) fn data_changes(value: &Value) -> Result<Vec<(String, Option<String>)>> {
    let mut changes = Vec::new();
    for (key, text) in value.entries()? {
        let text = if text.is_null() { None } else { Some(text.text()?.to_owned()) };
        changes.push((key.name()?, text));
    }
    Ok(changes)
}

/// Enters the data at time 0 in `cluster`, which checks it. It comes back sorted by key.
pub(super) fn data(value: &Value, cluster: &mut Scheduler) -> Result<Vec<(String, String)>> {
    for (key, text) in data_changes(value)? {
        cluster.set_data(&key, text.as_deref()).map_err(|error| value.blame_for(&error))?;
    }
    Ok(cluster.data().map(|(key, text)| (key.to_owned(), text.to_owned())).collect())
}
