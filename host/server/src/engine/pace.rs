//! Keeps one token's requests from taking more than a share of the engine's time.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// A token gets one part in so many of the engine's time.
const SHARE: u32 = 5;

/// How far ahead of its share a token may be. Quick requests then never wait.
const CREDIT: Duration = Duration::from_millis(20);

/// One token's account of the engine's time. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct Pace(Arc<Account>);

#[derive(Default)]
struct Account {
    /// When the token's share will have paid for all that it has used.
    paid_off: Mutex<Option<Instant>>,
    /// The requests that have been put off wait here in order, so that they do not all come back at once.
    line: tokio::sync::Mutex<()>,
}

/// A request's place at the head of the line.
pub(super) type Place<'a> = Option<tokio::sync::MutexGuard<'a, ()>>;

impl Pace {
    fn paid_off(&self) -> std::sync::MutexGuard<'_, Option<Instant>> {
        self.0.paid_off.lock().expect("no holder panics")
    }

    /// How long the token must wait.
    fn debt(&self, now: Instant) -> Duration {
        self.paid_off().map_or(Duration::ZERO, |time| time.saturating_duration_since(now + CREDIT))
    }

    fn charge(&self, began: Instant, cost: Duration) {
        let mut paid_off = self.paid_off();
        *paid_off = Some(paid_off.map_or(began, |time| time.max(began)) + cost * SHARE);
    }

    /// Runs `work` and charges for it, or gives it back if the token must wait.
    pub(super) fn try_to_run<On, R, Work>(&self, work: Work, on: &mut On) -> Result<R, Work>
    where
        Work: FnOnce(&mut On) -> R,
    {
        let began = Instant::now();
        if !self.debt(began).is_zero() {
            return Err(work);
        }
        let outcome = work(on);
        self.charge(began, began.elapsed());
        Ok(outcome)
    }

    /// Returns once the token may use the engine, and none of its earlier requests waits.
    pub(super) async fn wait<'a>(&'a self, place: &mut Place<'a>) {
        let is_clear = || self.debt(Instant::now()).is_zero();
        if place.is_none() {
            if is_clear() && self.0.line.try_lock().is_ok() {
                return;
            }
            *place = Some(self.0.line.lock().await);
        }
        if !is_clear() {
            tokio::time::sleep(self.debt(Instant::now())).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The part of 100 seconds that a token gets which always has a request of this cost.
    fn share_with_requests_of(cost: Duration) -> f64 {
        let (pace, start) = (Pace::default(), Instant::now());
        let (mut now, mut used) = (start, Duration::ZERO);
        while now < start + Duration::from_secs(100) {
            now += pace.debt(now);
            pace.charge(now, cost);
            now += cost;
            used += cost;
        }
        used.as_secs_f64() / 100.0
    }

    #[test]
    fn a_token_gets_its_share_whatever_its_requests_cost() {
        for micros in [100, 5_000, 200_000] {
            let share = share_with_requests_of(Duration::from_micros(micros));
            assert!((0.19..0.21).contains(&share), "{share} for {micros} µs");
        }
    }

    #[test]
    fn a_token_in_debt_gets_its_work_back_and_a_long_rest_saves_nothing_up() {
        let pace = Pace::default();
        assert_eq!(pace.try_to_run(|number: &mut i32| *number, &mut 7).ok(), Some(7));
        let later = Instant::now() + Duration::from_secs(3600);
        pace.charge(later, Duration::from_secs(1));
        assert_eq!(pace.debt(later), Duration::from_secs(5) - CREDIT);
        assert!(pace.try_to_run(|_: &mut i32| unreachable!(), &mut 7).is_err());
    }
}
