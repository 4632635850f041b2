//! Keeps connections free for nodes and admins, whatever other clients hold.
//!
//! A connection says whose it is only with its first request. So it is let in first, and counted then.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::task::AbortHandle;

use crate::access::Caller;
use crate::engine::Shared;
use crate::error::{Error, Result};

/// At the limit, a connection that has shown no token for so long gives way to a new one.
const TIME_TO_SHOW_TOKEN: Duration = Duration::from_secs(2);

/// One connection in so many is kept for nodes and admins, beyond one for each node with an agent.
/// The other roles always have as many.
const SPARE: u64 = 8;

/// All of a server's connections.
pub(super) struct Seats {
    shared: Arc<Shared>,
    /// What the system allows.
    most: u64,
    /// Those of the roles that are not [essential](Caller::is_essential).
    guests: AtomicU64,
}

/// One connection. Each of its requests has this among its extensions.
pub(super) struct Seat {
    seats: Arc<Seats>,
    has_shown_token: AtomicBool,
    is_guests: AtomicBool,
}

/// Connections in the order of their arrival, of which some may not have shown a token yet.
#[derive(Default)]
pub(super) struct Arrivals(VecDeque<(Instant, Weak<Seat>, AbortHandle)>);

impl Seats {
    pub(super) fn new(shared: Arc<Shared>, most: u64) -> Arc<Self> {
        Arc::new(Self { shared, most, guests: AtomicU64::new(0) })
    }

    pub(super) fn limit(&self) -> u64 {
        u64::from(self.shared.max_connections.load(Ordering::Relaxed)).min(self.most)
    }

    fn limit_for_guests(&self) -> u64 {
        let (limit, agents) = (self.limit(), self.shared.agents.load(Ordering::Relaxed));
        let spare = limit.div_ceil(SPARE);
        limit.saturating_sub(spare + u64::from(agents)).max(spare)
    }

    pub(super) fn new_seat(self: &Arc<Self>) -> Arc<Seat> {
        Arc::new(Seat {
            seats: self.clone(),
            has_shown_token: false.into(),
            is_guests: false.into(),
        })
    }
}

impl Seat {
    /// A connection has one request at a time, so two calls never overlap.
    pub(super) fn claim_for(&self, caller: &Caller) -> Result<()> {
        if !caller.is_essential() && !self.is_guests.load(Ordering::Relaxed) {
            let limit = self.seats.limit_for_guests();
            let take = |guests: u64| (guests < limit).then_some(guests + 1);
            if self.seats.guests.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).is_err() {
                return Err(Error::unavailable(
                    "the server's remaining connections are kept for nodes and admins",
                ));
            }
            self.is_guests.store(true, Ordering::Relaxed);
        }
        self.has_shown_token.store(true, Ordering::Relaxed);
        Ok(())
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        if *self.is_guests.get_mut() {
            self.seats.guests.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

fn is_nameless(seat: &Weak<Seat>) -> bool {
    seat.upgrade().is_some_and(|seat| !seat.has_shown_token.load(Ordering::Relaxed))
}

impl Arrivals {
    /// `open` is how many connections there are.
    pub(super) fn add(&mut self, seat: Weak<Seat>, task: AbortHandle, open: usize) {
        if self.0.len() > 2 * open {
            self.0.retain(|(_, seat, _)| is_nameless(seat));
        }
        self.0.push_back((Instant::now(), seat, task));
    }

    /// Closes the oldest connection that has had its time to show a token. Returns whether there was one.
    pub(super) fn make_room(&mut self) -> bool {
        while let Some((_, seat, task)) =
            self.0.pop_front_if(|(since, ..)| since.elapsed() >= TIME_TO_SHOW_TOKEN)
        {
            if is_nameless(&seat) {
                task.abort();
                return true;
            }
        }
        false
    }
}
