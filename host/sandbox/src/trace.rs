//! What a guest's library reports of the author's code: which function runs, and which lines have.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use wasmtime::{Result, ensure};

/// Over all that one call reports, since the host keeps it. A line counts for a few bytes.
const MAX_REPORT: usize = 4 << 20;

/// For each of the author's files: its lines of code, and whether each has run.
pub(crate) type Lines = BTreeMap<String, BTreeMap<u32, bool>>;

/// Gathers the lines that calls reach. See [`Sandbox::measure_coverage`](crate::Sandbox::measure_coverage).
#[derive(Clone, Default)]
pub struct Coverage(Arc<Mutex<Lines>>);

impl Coverage {
    /// For each of the author's files: its lines of code, and whether some call has reached each. It is
    /// empty if the policy's library does not report.
    pub fn lines(&self) -> BTreeMap<String, BTreeMap<u32, bool>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn add(&self, report: Lines) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for (file, lines) in report {
            let known = all.entry(file).or_default();
            for (line, is_reached) in lines {
                *known.entry(line).or_default() |= is_reached;
            }
        }
    }
}

/// When a component's calls are traced.
#[derive(Clone)]
pub(crate) enum Tracing {
    Never,
    /// A call that overruns its budget is made once more, to see which function has spent it.
    AfterOverrun,
    /// Every call reports its lines.
    ForCoverage(Coverage),
}

/// What the guest is asked to report in one call.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Mode {
    #[default]
    Off,
    Functions,
    Lines,
}

/// The fuel between each report of one function and the next report.
#[derive(Default)]
struct Spending {
    fuel: u64,
    spells: u64,
}

/// What one call has reported.
#[derive(Default)]
pub(crate) struct Trace {
    mode: Mode,
    has_asked: bool,
    size: usize,
    /// With the fuel that was left when it began to run.
    running: Option<(String, u64)>,
    spending: BTreeMap<String, Spending>,
    shortest_spell: Option<u64>,
    lines: Lines,
}

impl Trace {
    pub(crate) fn new(mode: Mode) -> Self {
        Self { mode, ..Self::default() }
    }

    /// Answers the guest's question. One that never asks has nothing to report.
    pub(crate) fn ask(&mut self) -> Mode {
        self.has_asked = true;
        self.mode
    }

    pub(crate) fn has_asked(&self) -> bool {
        self.has_asked
    }

    pub(crate) fn enter(&mut self, function: String, fuel_left: u64) -> Result<()> {
        if self.mode != Mode::Functions {
            return Ok(());
        }
        if !self.spending.contains_key(&function) {
            self.count(function.len() + size_of::<(String, Spending)>())?;
        }
        if let Some(spell) = self.end_spell(fuel_left) {
            self.shortest_spell = Some(self.shortest_spell.map_or(spell, |it| it.min(spell)));
        }
        self.running = Some((function, fuel_left));
        Ok(())
    }

    fn end_spell(&mut self, fuel_left: u64) -> Option<u64> {
        let (function, fuel_before) = self.running.take()?;
        let (spending, spell) =
            (self.spending.entry(function).or_default(), fuel_before - fuel_left);
        spending.fuel += spell;
        spending.spells += 1;
        Some(spell)
    }

    pub(crate) fn cover(&mut self, file: String, lines: Vec<(u32, bool)>) -> Result<()> {
        if self.mode != Mode::Lines {
            return Ok(());
        }
        self.count(file.len() + size_of::<(String, Lines)>() + size_of_val(lines.as_slice()))?;
        let known = self.lines.entry(file).or_default();
        for (line, is_reached) in lines {
            *known.entry(line).or_default() |= is_reached;
        }
        Ok(())
    }

    fn count(&mut self, bytes: usize) -> Result<()> {
        self.size += bytes;
        ensure!(self.size <= MAX_REPORT, "its trace is over the limit of {} MiB", MAX_REPORT >> 20);
        Ok(())
    }

    /// The function that ran when the call ended.
    pub(crate) fn last_function(self) -> Option<String> {
        self.running.map(|(function, _)| function)
    }

    /// The function that has used most fuel itself. Each spell includes a report's own cost, for which
    /// the shortest stands; otherwise a cheap function that is called often would be blamed.
    pub(crate) fn biggest_spender(mut self, fuel_left: u64) -> Option<String> {
        self.end_spell(fuel_left);
        let overhead = self.shortest_spell.unwrap_or(0);
        let own_fuel =
            |it: &Spending| it.fuel.saturating_sub(overhead.saturating_mul(it.spells - 1));
        let biggest = self.spending.into_iter().max_by_key(|(_, spending)| own_fuel(spending));
        biggest.map(|(function, _)| function)
    }

    pub(crate) fn into_lines(self) -> Lines {
        self.lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cost_of_reporting_is_blamed_on_nobody() {
        let (mut trace, mut fuel) = (Trace::new(Mode::Functions), 1_000_000);
        let spells = [("plan", 100), ("cheap", 110)].repeat(1000);
        for (function, spell) in [("costly", 50_000)].into_iter().chain(spells) {
            trace.enter(function.into(), fuel).unwrap();
            fuel -= spell;
        }
        assert_eq!(trace.biggest_spender(fuel).unwrap(), "costly");
    }

    #[test]
    fn reports_are_bounded_and_kept_only_when_asked_for() {
        let report = |mode| {
            let mut trace = Trace::new(mode);
            (0..100_000).try_for_each(|number| trace.enter(format!("function {number}"), 0))?;
            trace.cover("a.py".into(), vec![(1, true); 1 << 20])
        };
        assert!(report(Mode::Off).is_ok());
        assert!(report(Mode::Functions).is_err() && report(Mode::Lines).is_err());
    }
}
