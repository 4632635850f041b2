//! `start` and `data`: what policies know of the world outside the cluster.

use heddle_core::{Scheduler, Time};
use heddle_wire::spec::Text;
use indexmap::IndexMap;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::value::{Result, Value};

/// A moment with its offset from UTC, or a day, which then begins at midnight UTC.
pub(crate) fn date(text: &str, place: &Value) -> Result<Time> {
    let parsed = if text.len() == "2027-03-26".len() {
        text.parse::<Date>().and_then(|day| day.to_zoned(TimeZone::UTC)).map(|it| it.timestamp())
    } else {
        text.parse::<Timestamp>()
    };
    let timestamp = parsed.map_err(|cause| {
        place.error(format!(
            "expected a date such as 2027-03-26 or 2027-03-26T09:00:00+01:00: {cause}"
        ))
    })?;
    match u64::try_from(timestamp.as_millisecond()) {
        Ok(millis) => Ok(Time::from_millis(millis)),
        Err(_) => Err(place.error("the date is before 1970")),
    }
}

/// Enters the data at time 0 in `cluster`, which checks it. It comes back sorted by key.
pub(super) fn data(
    given: IndexMap<String, Option<Text>>,
    place: &Value,
    cluster: &mut Scheduler,
) -> Result<Vec<(String, String)>> {
    for (key, text) in &given {
        let text = text.as_ref().map(|text| &*text.0);
        cluster.set_data(key, text).map_err(|error| place.blame_for(&error))?;
    }
    Ok(cluster.data().map(|(key, text)| (key.to_owned(), text.to_owned())).collect())
}
