//! Time zones. The database is built in, so that every machine gives a policy the same local time.

use heddle_core::Time;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{TimeZone, TimeZoneDatabase};

/// Each is worked out for every call.
const MAX_ZONES: usize = 64;

#[derive(Clone)]
pub(crate) struct Zone {
    /// As the policy spells it.
    name: String,
    rules: TimeZone,
}

impl Zone {
    pub(crate) fn find(name: &str) -> Result<Self, String> {
        let database = TimeZoneDatabase::bundled();
        if let Some(rules) = database.get(name).ok().filter(|rules| !rules.is_unknown()) {
            return Ok(Self { name: name.to_owned(), rules });
        }
        let known = Vec::from_iter(database.available());
        let name = format!("{name:.100}");
        let hint = heddle_grammar::did_you_mean(&name, known.iter().map(|it| it.as_str()));
        Err(format!("`{name}` is not an IANA time zone, such as Europe/Berlin{hint}"))
    }

    pub(crate) fn find_all(names: &[String]) -> Result<Vec<Self>, String> {
        if names.len() > MAX_ZONES {
            return Err(format!("it is over the limit of {MAX_ZONES} time zones"));
        }
        names.iter().map(|name| Self::find(name)).collect()
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn local_time(&self, time: Time) -> DateTime {
        self.rules.to_datetime(timestamp(time))
    }

    /// When the clocks are next set forward or back.
    pub(crate) fn next_reset(&self, after: Time) -> Option<Time> {
        let transition = self.rules.following(timestamp(after)).next()?;
        Some(Time::from_millis(transition.timestamp().as_millisecond().try_into().ok()?))
    }
}

/// The calendar stands still from the year 9999.
fn timestamp(time: Time) -> Timestamp {
    let millis = i64::try_from(time.as_millis()).unwrap_or(i64::MAX);
    Timestamp::from_millisecond(millis).unwrap_or(Timestamp::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Time {
        Time::from_millis(text.parse::<Timestamp>().unwrap().as_millisecond().unsigned_abs())
    }

    #[test]
    fn berlin_is_set_forward_on_the_last_sunday_of_march() {
        let berlin = Zone::find("Europe/Berlin").unwrap();
        let reset = at("2027-03-28T01:00:00Z");
        assert_eq!(berlin.next_reset(at("2027-03-26T00:00:00Z")), Some(reset));
        assert_eq!(berlin.local_time(reset).to_string(), "2027-03-28T03:00:00");
        assert!(berlin.next_reset(reset).unwrap() > reset);
        assert_eq!(Zone::find("UTC").unwrap().next_reset(reset), None);
    }

    #[test]
    fn a_misspelt_zone_gets_a_proposal() {
        let cause = Zone::find("Europe/Berln").err().unwrap();
        assert!(cause.ends_with("did you mean `Europe/Berlin`?"), "{cause}");
    }
}
