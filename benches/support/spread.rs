//! The median and the range of some rounds.

use std::fmt;

pub(crate) struct Spread {
    pub(crate) median: f64,
    range: [f64; 2],
}

impl Spread {
    pub(crate) fn of(figures: impl Iterator<Item = f64>) -> Self {
        let mut all = Vec::from_iter(figures);
        all.sort_by(f64::total_cmp);
        Self { median: all[all.len() / 2], range: [all[0], all[all.len() - 1]] }
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { median, range: [low, high] }, digits) = (self, f.precision().unwrap_or(0));
        write!(f, "{median:.digits$} ({low:.digits$} to {high:.digits$})")
    }
}
