//! Sends the driver's writes, within the client's limits and only while it leads.
//!
//! Writes to one *slot* go in order, and a later one replaces one that has not been sent. So the
//! backlog is bounded by the number of objects, however long the API server is away.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use super::writer::Sent;
use super::{Outcome, Write, Writer};
use crate::driver::{Inbox, Input};

/// How many requests are under way at once: bindings, evictions and records, and then all the rest.
const WIDTHS: [usize; 2] = [32, 16];
/// Before a request is tried again. It doubles with each try, up to the second.
const PAUSES: (Duration, Duration) = (Duration::from_millis(200), Duration::from_secs(10));
/// Events outlive their pods, so they need a limit of their own.
const MAX_BACKLOG: usize = 200_000;
const BURST: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Outbox(UnboundedSender<Write>);

impl Outbox {
    pub(crate) fn new() -> (Self, UnboundedReceiver<Write>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self(sender), receiver)
    }

    pub(crate) fn send(&self, write: Write) {
        _ = self.0.send(write);
    }
}

#[derive(Default)]
struct Backlog {
    /// With how often each has been tried.
    waiting: FxHashMap<String, (Write, u32)>,
    lanes: [VecDeque<String>; 2],
    /// The slots with a request, or a pause after one.
    busy: FxHashSet<String>,
    under_way: [usize; 2],
    /// The slots of the records that have yet to be saved.
    records: FxHashSet<String>,
}

/// What a shutdown waits for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Load {
    pub(crate) has_records: bool,
    pub(crate) has_requests: bool,
}

impl Backlog {
    fn add(&mut self, write: Write) {
        if !matches!(write, Write::Event(..)) || self.waiting.len() < MAX_BACKLOG {
            let (slot, lane) = (write.slot(), write.lane());
            // No watch would bring a record back, so it does not wait behind the bindings.
            if matches!(write, Write::Record { .. }) && self.records.insert(slot.clone()) {
                self.lanes[lane].push_front(slot.clone());
            }
            if self
                .waiting
                .insert(slot.clone(), (write, 0))
                .is_none_or(|(old, _)| old.lane() != lane)
            {
                self.lanes[lane].push_back(slot);
            }
        }
    }

    fn open_lane(&self) -> Option<usize> {
        (0..2).find(|lane| self.under_way[*lane] < WIDTHS[*lane] && !self.lanes[*lane].is_empty())
    }

    fn take(&mut self) -> Option<(String, Write, u32)> {
        loop {
            let lane = self.open_lane()?;
            let slot = self.lanes[lane].pop_front().filter(|it| !self.busy.contains(it));
            if let Some((slot, (write, tries))) = slot.and_then(|it| self.waiting.remove_entry(&it))
            {
                self.under_way[write.lane()] += 1;
                self.busy.insert(slot.clone());
                return Some((slot, write, tries));
            }
        }
    }

    fn free(&mut self, slot: String) {
        self.busy.remove(&slot);
        match self.waiting.get(&slot) {
            Some((write, _)) => self.lanes[write.lane()].push_back(slot),
            None => _ = self.records.remove(&slot),
        }
    }
}

pub(crate) async fn dispatch(
    mut writes: UnboundedReceiver<Write>,
    writer: Writer,
    load: watch::Sender<Load>,
    per_second: u32,
    inbox: Inbox,
) {
    let tenure = writer.tenure.clone();
    let (writer, mut backlog, mut next_turn) =
        (Arc::new(writer), Backlog::default(), Instant::now());
    let (mut requests, mut pauses) = (JoinSet::new(), JoinSet::new());
    loop {
        let now = Instant::now();
        while next_turn <= now + BURST
            && tenure.is_valid()
            && let Some((slot, write, tries)) = backlog.take()
        {
            next_turn = next_turn.max(now) + Duration::from_secs(1) / per_second;
            let writer = writer.clone();
            requests.spawn(async move { (writer.send(&write, tries).await, slot, write, tries) });
        }
        let new =
            Load { has_records: !backlog.records.is_empty(), has_requests: !requests.is_empty() };
        load.send_if_modified(|old| std::mem::replace(old, new) != new);
        let resume = if tenure.is_valid() {
            next_turn.checked_sub(BURST).unwrap_or(now)
        } else {
            now + PAUSES.0
        };
        tokio::select! {
            Some(write) = writes.recv() => backlog.add(write),
            Some(Ok((sent, slot, write, tries))) = requests.join_next() => {
                backlog.under_way[write.lane()] -= 1;
                match sent {
                    Sent::Done(outcomes) => {
                        if !outcomes.is_empty() {
                            inbox.send(Input::Outcomes(outcomes));
                        }
                        backlog.free(slot);
                    }
                    Sent::Again => {
                        backlog.waiting.entry(slot.clone()).or_insert((write, tries + 1));
                        let pause = PAUSES.0.saturating_mul(1 << tries.min(16)).min(PAUSES.1);
                        pauses.spawn(async move { sleep(pause).await; slot });
                    }
                }
            }
            Some(Ok(slot)) = pauses.join_next() => backlog.free(slot),
            () = sleep_until(resume), if backlog.open_lane().is_some() => {}
            else => return,
        }
    }
}

/// For a dry run: logs what would be bound and evicted. A pod keeps the room that it would have.
pub(crate) async fn pretend(mut writes: UnboundedReceiver<Write>, inbox: Inbox) {
    while let Some(write) = writes.recv().await {
        match write {
            Write::Bind { pod, node, .. } => {
                tracing::info!("would bind {} to {node}", pod.key);
                inbox.send(Input::Outcomes(vec![(pod, Outcome::Bound(node))]));
            }
            Write::Claim { pod, .. } => tracing::info!("would prepare a claim of {}", pod.key),
            Write::TryEvictions(members) => {
                let outcomes =
                    members.into_iter().map(|member| (member.pod, Outcome::MayBeEvicted));
                inbox.send(Input::Outcomes(outcomes.collect()));
            }
            Write::Evict { pod, eviction: Some(it), .. } if it.is_final => {
                tracing::info!("would evict {} ({})", pod.key, it.reason.code());
            }
            Write::Condition { pod, message, .. } => {
                tracing::info!("{} would wait: {message}", pod.key)
            }
            _ => {}
        }
    }
}
