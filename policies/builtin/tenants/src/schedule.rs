//! When a rule lends, by the clock of its zone.

use heddle_sdk::config::Duration;
use heddle_sdk::v0_2::{Clock, Plan, View};

use crate::calendar::{DAY, Dates, Days, Hours};

pub(crate) struct Schedule<'a> {
    pub(crate) zone: &'a str,
    pub(crate) hours: Option<&'a Hours>,
    pub(crate) days: Option<&'a Days>,
    pub(crate) except: Option<&'a Dates>,
}

impl Schedule<'_> {
    fn reads_the_date(&self) -> bool {
        self.days.is_some() || self.except.is_some()
    }

    fn reads_the_clock(&self) -> bool {
        self.hours.is_some() || self.reads_the_date()
    }

    pub(crate) fn add_zone(&self, zones: &mut Vec<String>) {
        if self.reads_the_clock() && !zones.iter().any(|zone| zone == self.zone) {
            zones.push(self.zone.to_owned());
        }
    }

    /// `None` while the rule lends. It has `plan` ask for a call when that may next change.
    pub(crate) fn why_closed(&self, view: &View, plan: &mut Plan) -> Option<String> {
        if !self.reads_the_clock() {
            return None;
        }
        let clock = view.clock(self.zone).expect("the policy needs the zone");
        plan.ask_again_in(self.next_boundary(clock));
        if let Some([first, last]) = self.except.and_then(|dates| dates.range_with(&clock.date)) {
            let dates = if first == last {
                format!("on {first}")
            } else {
                format!("from {first} to {last}")
            };
            return Some(format!("it does not lend {dates}"));
        }
        if self.is_in_a_window(clock) {
            return None;
        }
        let mut reason = "it lends only".to_owned();
        if let Some(days) = self.days {
            reason += &format!(" on {days}");
        }
        Some(match self.hours {
            Some(hours) => format!("{reason} in the hours {hours} {}", self.zone),
            None => format!("{reason} in {}", self.zone),
        })
    }

    /// A window that runs past midnight belongs to the day on which it opens.
    fn is_in_a_window(&self, clock: &Clock) -> bool {
        let now = clock.time_of_day();
        let (start, end) = self.hours.map_or((0.0, DAY), |hours| (hours.start, hours.end));
        let opens = |days_ago| self.days.is_none_or(|days| days.contain(clock.weekday, days_ago));
        if start < end {
            return (start..end).contains(&now) && opens(0);
        }
        (now >= start && opens(0)) || (now < end && opens(1))
    }

    fn next_boundary(&self, clock: &Clock) -> Duration {
        let now = clock.time_of_day();
        let ends = self.hours.into_iter().flat_map(|hours| [hours.start, hours.end]);
        let boundaries = ends.chain(self.reads_the_date().then_some(DAY));
        let delays = boundaries.map(|time| if time > now { time - now } else { time + DAY - now });
        Duration::seconds(delays.fold(DAY, f64::min))
    }
}
