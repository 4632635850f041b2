//! The annotations by which a pod says how it was placed, so that a restart needs nothing else.

use std::time::Duration;

use heddle_core::{EvictionReason, Time};
use heddle_server::embed::{Eviction, Seat};
use heddle_units::{format_duration, parse_duration};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::meta::{Meta, parse_time};

const QUEUE: &str = "placed.heddle/queue";
const HOME: &str = "placed.heddle/home";
const LENDER: &str = "placed.heddle/borrowed-from";
const GRACE: &str = "placed.heddle/grace";
const TRUST: &str = "placed.heddle/trust";
const TIME_LIMIT: &str = "placed.heddle/time-limit";
const BOUNDED: &str = "placed.heddle/bounded";
const BLOCKED_SINCE: &str = "placed.heddle/blocked-since";
const EVICTION: &str = "placed.heddle/eviction";
const EVICT_AT: &str = "placed.heddle/evict-at";

/// A pod on its node.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Placement {
    /// Both are `None` for a pod that came with its `nodeName`.
    pub(crate) queue: Option<String>,
    pub(crate) home: Option<String>,
    pub(crate) seat: Seat,
    /// The one with which it was placed, on which others' plans may rest.
    pub(crate) time_limit: Option<Duration>,
    /// Whether it counts against a limit or a grant, which a resize would get round.
    pub(crate) is_bounded: bool,
    /// When its eviction was first refused.
    pub(crate) blocked_since: Option<Time>,
}

impl Placement {
    pub(super) fn read(node: String, started: Time, meta: &Meta) -> Self {
        let mark = |key| meta.annotations.get(key).filter(|it| !it.is_empty());
        let duration = |key| parse_duration(mark(key)?).ok();
        let time = |key| parse_time(mark(key)?);
        let reason =
            mark(EVICTION).and_then(|code| EvictionReason::ALL.iter().find(|it| it.code() == code));
        let eviction = reason.zip(time(EVICT_AT)).map(|(reason, due)| Eviction {
            reason: *reason,
            due,
            is_final: meta.is_terminating(),
        });
        let (grace, trust) = (duration(GRACE), mark(TRUST).cloned());
        Self {
            queue: mark(QUEUE).cloned(),
            home: mark(HOME).cloned(),
            seat: Seat { node, started, grace, trust, eviction, gpus: Vec::new() },
            time_limit: duration(TIME_LIMIT),
            is_bounded: mark(BOUNDED).is_some(),
            blocked_since: time(BLOCKED_SINCE),
        }
    }

    /// For the binding, which copies them to the pod.
    pub(crate) fn marks(&self, partition: &str) -> Value {
        let grace = self.seat.grace.map(format_duration);
        let lender = grace.as_ref().map(|_| partition.to_owned());
        let marks = [
            (QUEUE, self.queue.clone()),
            (HOME, self.home.clone()),
            (LENDER, lender),
            (GRACE, grace),
            (TRUST, self.seat.trust.clone()),
            (TIME_LIMIT, self.time_limit.map(format_duration)),
            (BOUNDED, self.is_bounded.then(|| "true".into())),
        ];
        Value::from_iter(marks.into_iter().filter_map(|(key, value)| Some((key, value?))))
    }
}

/// For a merge patch.
pub(crate) fn eviction_marks(eviction: Option<Eviction>, blocked_since: Option<Time>) -> Value {
    let stamp = |time: Time| {
        Some(Timestamp::from_millisecond(time.as_millis().try_into().ok()?).ok()?.to_string())
    };
    json!({
        EVICTION: eviction.map(|it| it.reason.code()),
        EVICT_AT: eviction.and_then(|it| stamp(it.due)),
        BLOCKED_SINCE: blocked_since.and_then(stamp),
    })
}
