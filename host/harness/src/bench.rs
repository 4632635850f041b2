//! What a policy's calls cost.

use std::time::{Duration, Instant};

use heddle_core::policy::{Kind, Question};
use heddle_sandbox::Policy;
use serde_json::json;

use crate::{inputs, needs, probe};

/// Calls are repeated for this long, or this often, whichever ends first.
const PATIENCE: Duration = Duration::from_secs(1);
const MAX_CALLS: usize = 1000;

/// The cost of one call, its fresh instance included.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cost {
    /// The median.
    pub time: Duration,
    /// Over how many calls.
    pub calls: usize,
    /// The same on every call.
    pub fuel: u64,
    /// In bytes, and the same on every call.
    pub memory: u64,
    /// Why it fails, if it does.
    pub fault: Option<String>,
}

/// A small input and the largest that the default budget must fit, with their descriptions.
pub fn standard_inputs(policy: &Policy) -> Vec<(&'static str, Question)> {
    let (kind, mentions) = (policy.facts().kind, policy.mentions());
    let (small, large) = (inputs::small(kind, mentions), inputs::large(kind, mentions));
    let inputs = match kind {
        Kind::Sharing => vec![("a few partitions", small), ("50 partitions, 1,000 queues", large)],
        Kind::Trust => vec![
            ("96 events", small),
            ("1,200 events", large),
            ("one workload", ("admit", json!({}))),
        ],
    };
    inputs
        .into_iter()
        .filter_map(|(name, input)| {
            Some((name, probe::question(policy, &needs::complete(policy, input))?))
        })
        .collect()
}

/// Times one call, repeatedly.
pub fn cost(policy: &Policy, question: &Question) -> Cost {
    let (began, mut times) = (Instant::now(), Vec::new());
    loop {
        let (start, call) = (Instant::now(), policy.ask(question));
        times.push(start.elapsed());
        if call.answer.is_err() || times.len() == MAX_CALLS || began.elapsed() > PATIENCE {
            times.sort_unstable();
            let (time, calls) = (times[times.len() / 2], times.len());
            return Cost { time, calls, fuel: call.fuel, memory: call.memory, fault: call.fault() };
        }
    }
}
