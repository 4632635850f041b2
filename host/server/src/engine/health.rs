//! Whether the engine takes changes, and how far it lags.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

/// An engine that leaves a request waiting for longer is not ready.
const MAX_LAG: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Health(Mutex<State>);

#[derive(Default)]
struct State {
    has_outage: bool,
    /// When the probe was sent that the engine has yet to answer.
    probed: Option<Instant>,
    /// How long the last answer took.
    last_lag: Duration,
}

impl Health {
    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.0.lock().expect("no holder panics")
    }

    pub(super) fn set_outage(&self, has_outage: bool) {
        self.state().has_outage = has_outage;
    }

    pub(super) fn note_probe(&self, sent: Instant) {
        self.state().probed = Some(sent);
    }

    pub(super) fn note_answer(&self, at: Instant) {
        let mut state = self.state();
        state.last_lag = state.probed.take().map_or(Duration::ZERO, |sent| at - sent);
    }

    /// How long a request that costs nothing has lately waited, or is still waiting.
    pub(crate) fn lag(&self, now: Instant) -> Duration {
        let state = self.state();
        state.last_lag.max(state.probed.map_or(Duration::ZERO, |sent| now - sent))
    }

    pub(crate) fn check(&self, now: Instant) -> Result<()> {
        let lag = self.lag(now);
        if lag > MAX_LAG {
            let seconds = lag.as_secs();
            return Err(Error::unavailable(format!("the scheduler takes {seconds}s to answer")));
        }
        if self.state().has_outage {
            return Err(Error::unavailable("the data folder cannot be written"));
        }
        Ok(())
    }
}
