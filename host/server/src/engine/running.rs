//! A policy that is in force, and what it has lately been asked.

use std::collections::VecDeque;
use std::sync::Arc;

use heddle_core::Time;
use heddle_core::policy::{Answer, Question};

use crate::asked::Asked;
use crate::model::Version;
use crate::policies::Worker;

/// How many calls are kept, for `policy calls` and for trying a candidate on.
const MAX_RECENT: usize = 16;

/// How many older calls that faulted are kept too, since those are the ones to debug.
const MAX_OLDER_FAULTS: usize = 4;

/// One call, as the policy has seen and answered it.
pub(crate) struct Exchange {
    pub(crate) at: Time,
    pub(crate) version: Arc<Version>,
    pub(crate) question: Question,
    pub(crate) answer: Result<Answer, String>,
    pub(crate) fuel: u64,
}

/// A slot's last calls, of whichever version.
#[derive(Default)]
pub(super) struct RecentCalls {
    older_faults: VecDeque<Arc<Exchange>>,
    last: VecDeque<Arc<Exchange>>,
}

impl RecentCalls {
    pub(super) fn push(&mut self, exchange: Arc<Exchange>) {
        self.last.push_back(exchange);
        if self.last.len() > MAX_RECENT
            && let Some(oldest) = self.last.pop_front()
            && oldest.answer.is_err()
        {
            self.older_faults.push_back(oldest);
        }
        if self.older_faults.len() > MAX_OLDER_FAULTS {
            self.older_faults.pop_front();
        }
    }

    /// Oldest first.
    pub(super) fn to_vec(&self) -> Vec<Arc<Exchange>> {
        self.older_faults.iter().chain(&self.last).cloned().collect()
    }
}

/// What `policy status` counts.
#[derive(Clone, Default)]
pub(super) struct Tally {
    pub(super) calls: u64,
    pub(super) faults: u64,
    pub(super) last_fault: Option<String>,
}

pub(super) struct Running {
    pub(super) worker: Worker,
    pub(super) version: Arc<Version>,
    pub(super) recent: RecentCalls,
    pub(super) tally: Tally,
    pub(super) faults_in_a_row: u32,
    pub(super) last_invalid_grant: Option<String>,
    /// About its last plan.
    pub(super) warnings: Vec<String>,
    /// Plans and admissions. They come first, since no work can start without them.
    pub(super) urgent_questions: VecDeque<Asked>,
    pub(super) appraisals: VecDeque<Asked>,
    /// How many questions its thread has yet to answer.
    pub(super) ahead: usize,
}

impl Running {
    pub(super) fn new(worker: Worker, version: Version) -> Self {
        Self {
            worker,
            version: Arc::new(version),
            recent: RecentCalls::default(),
            tally: Tally::default(),
            faults_in_a_row: 0,
            last_invalid_grant: None,
            warnings: Vec::new(),
            urgent_questions: VecDeque::new(),
            appraisals: VecDeque::new(),
            ahead: 0,
        }
    }

    /// `None` until this version has been asked.
    pub(super) fn last_call(&self) -> Option<&Arc<Exchange>> {
        self.recent.last.back().filter(|call| call.version.number == self.version.number)
    }

    pub(super) fn next_question(&mut self) -> Option<Asked> {
        self.urgent_questions.pop_front().or_else(|| self.appraisals.pop_front())
    }

    /// For a new scheduler, which asks again.
    pub(super) fn forget_questions(&mut self) {
        self.urgent_questions.clear();
        self.appraisals.clear();
    }
}
