//! A candidate that decides nothing, and the record of where it differs from the live policy.

use std::sync::{Arc, Mutex, MutexGuard};

use heddle_core::Time;
use heddle_core::policy::{Answer, Question};
use heddle_core::sharing::View;

use super::difference::{self, Part};
use super::{Loaded, Worker};
use crate::api::{Difference, Preview, ShadowTally};
use crate::engine::Exchange;
use crate::error::Result;

/// How many views it may fall behind.
const MAX_BEHIND: usize = 64;

const MAX_DIFFERENCES: usize = 8;

#[derive(Default)]
struct Progress {
    tally: ShadowTally,
    behind: usize,
    /// From its own last plan, since it does not get the live policy's.
    state: Vec<u8>,
    state_from: Option<String>,
    ask_again: Option<Time>,
}

/// What a shadow has found. Its clones share it.
#[derive(Clone, Default)]
pub(crate) struct ShadowRecord(Arc<Mutex<Progress>>);

impl ShadowRecord {
    fn lock(&self) -> MutexGuard<'_, Progress> {
        self.0.lock().expect("no holder panics")
    }

    pub(crate) fn tally(&self) -> ShadowTally {
        self.lock().tally.clone()
    }

    /// Counts calls, each with its difference if it has one.
    pub(super) fn count(&self, comparisons: impl IntoIterator<Item = Option<Difference>>) {
        let tally = &mut self.lock().tally;
        for comparison in comparisons {
            tally.calls += 1;
            let Some(new) = comparison else { continue };
            tally.differing += 1;
            tally.differences.retain(|old| {
                old.call != new.call || old.live != new.live || old.shadow != new.shadow
            });
            tally.differences.insert(0, new);
            tally.differences.truncate(MAX_DIFFERENCES);
        }
    }

    /// What loading the shadow would come to.
    pub(crate) fn set_outlook(&self, outlook: Result<Preview>) {
        let tally = &mut self.lock().tally;
        tally.refused = outlook.as_ref().err().map(ToString::to_string);
        tally.preview = outlook.ok();
    }
}

/// What a sharing shadow's plan is compared with.
pub(crate) enum Standard {
    /// The plan of the slot's live policy.
    Live(Arc<Exchange>),
    /// The cluster's plan, for this partition, which has no policy of its own.
    Cluster(Arc<Exchange>, String),
    NoCeiling,
}

impl Standard {
    fn parts(&self) -> Vec<Part> {
        match self {
            Self::Live(live) => difference::parts(&live.question, &live.answer),
            Self::Cluster(live, lender) => {
                difference::parts_for_lender(lender, &live.question, &live.answer)
            }
            Self::NoCeiling => vec![Part::new("no ceiling: every loan passes")],
        }
    }
}

pub(crate) struct Shadow {
    pub(crate) loaded: Loaded,
    pub(crate) record: ShadowRecord,
    worker: Worker,
}

impl Shadow {
    /// With the state that it would get if it were loaded.
    pub(crate) fn start(mut loaded: Loaded, state: Vec<u8>, state_from: Option<String>) -> Self {
        loaded.bytes = None;
        let progress = Progress { state, state_from, ..Progress::default() };
        let worker = Worker::start(loaded.policy.clone(), true);
        Self { loaded, record: ShadowRecord(Arc::new(Mutex::new(progress))), worker }
    }

    /// Whether its last plan has asked for another by now.
    pub(crate) fn wants_call(&self, now: Time) -> bool {
        self.record.lock().ask_again.is_some_and(|time| time <= now)
    }

    /// Has it plan on its own thread, and compares.
    pub(crate) fn plan(&self, mut view: View, standard: Standard) {
        let mut progress = self.record.lock();
        if progress.behind == MAX_BEHIND {
            progress.tally.skipped += 1;
            return;
        }
        progress.behind += 1;
        progress.ask_again = None;
        let record = self.record.clone();
        self.worker.run(move |policy| {
            let now = view.now;
            view.state = record.lock().state.clone();
            view.state_from = record.lock().state_from.clone();
            let question = Question::Plan(view);
            let call = policy.ask(&question);
            let answer = match call.fault() {
                Some(fault) => Err(fault),
                None => call.answer,
            };
            let parts = difference::parts(&question, &answer);
            record.count([difference::difference("plan".into(), &standard.parts(), &parts, now)]);
            let mut progress = record.lock();
            progress.behind -= 1;
            if let Ok(Answer::Plan(plan)) = answer {
                progress.state = plan.state;
                progress.state_from = None;
                progress.ask_again = plan.ask_again;
            }
        });
    }
}
