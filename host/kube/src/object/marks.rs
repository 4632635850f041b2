//! The annotations by which a pod says how it was placed, so that a restart needs nothing else.

use std::collections::BTreeMap;

use heddle_core::{EvictionReason, Time};
use heddle_server::embed::{Eviction, Seat};
use heddle_units::{format_duration, parse_duration};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

const QUEUE: &str = "placed.heddle/queue";
const HOME: &str = "placed.heddle/home";
const LENDER: &str = "placed.heddle/borrowed-from";
const GRACE: &str = "placed.heddle/grace";
const TRUST: &str = "placed.heddle/trust";
const EVICTION: &str = "placed.heddle/eviction";
const EVICT_AT: &str = "placed.heddle/evict-at";

/// A pod on its node.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Placement {
    /// Both are `None` for a pod that came with its `nodeName`.
    pub(crate) queue: Option<String>,
    pub(crate) home: Option<String>,
    pub(crate) seat: Seat,
}

impl Placement {
    pub(super) fn read(
        node: String,
        started: Time,
        annotations: &BTreeMap<String, String>,
        is_terminating: bool,
    ) -> Self {
        let mark = |key| annotations.get(key).filter(|it| !it.is_empty()).cloned();
        let eviction = || {
            let code = annotations.get(EVICTION)?;
            let reason = *EvictionReason::ALL.iter().find(|it| it.code() == code)?;
            let due = annotations.get(EVICT_AT)?.parse::<Timestamp>().ok()?.as_millisecond();
            Some(Eviction {
                reason,
                due: Time::from_millis(due.try_into().ok()?),
                is_final: is_terminating,
            })
        };
        let grace = mark(GRACE).and_then(|it| parse_duration(&it).ok());
        let seat = Seat { node, started, grace, trust: mark(TRUST), eviction: eviction() };
        Self { queue: mark(QUEUE), home: mark(HOME), seat }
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
        ];
        Value::from_iter(marks.into_iter().filter_map(|(key, value)| Some((key, value?))))
    }
}

/// For a merge patch.
pub(crate) fn eviction_marks(eviction: Option<Eviction>) -> Value {
    let due = eviction
        .and_then(|it| Timestamp::from_millisecond(it.due.as_millis().try_into().ok()?).ok());
    json!({EVICTION: eviction.map(|it| it.reason.code()), EVICT_AT: due.map(|it| it.to_string())})
}
