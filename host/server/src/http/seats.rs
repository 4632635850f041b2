//! Keeps connections free for nodes and admins, whatever other clients hold.
//!
//! A connection says whose it is only with its first request. So it is let in first, and counted then.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use tokio::task::AbortHandle;

use crate::access::Caller;
use crate::allowance::Allowance;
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
    /// That of the first guest to use it.
    guest: OnceLock<Arc<Allowance>>,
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
            guest: OnceLock::new(),
        })
    }
}

impl Seat {
    /// A connection has one request at a time, so two calls never overlap.
    pub(super) fn claim_for(&self, caller: &Caller) -> Result<()> {
        if !caller.is_essential() && self.guest.get().is_none() {
            let (limit, own) = (self.seats.limit_for_guests(), &caller.allowance.connections);
            // A submitter and its jobs' tokens together then leave a third to the others.
            let own_limit = limit.div_ceil(3);
            if !count_one_more(own, own_limit) {
                return Err(Error::unavailable(format!(
                    "the token `{}` is at its limit of {own_limit} connections",
                    caller.name
                )));
            }
            if !count_one_more(&self.seats.guests, limit) {
                own.fetch_sub(1, Ordering::Relaxed);
                return Err(Error::unavailable(
                    "the server's remaining connections are kept for nodes and admins",
                ));
            }
            self.guest.get_or_init(|| caller.allowance.clone());
        }
        self.has_shown_token.store(true, Ordering::Relaxed);
        Ok(())
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        if let Some(allowance) = self.guest.get() {
            allowance.connections.fetch_sub(1, Ordering::Relaxed);
            self.seats.guests.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

/// Returns whether the count was below its limit.
fn count_one_more(count: &AtomicU64, limit: u64) -> bool {
    let raise = |count: u64| (count < limit).then_some(count + 1);
    count.fetch_update(Ordering::Relaxed, Ordering::Relaxed, raise).is_ok()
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
