//! What queues and users have used, for `scheduler.half-life`.

use heddle_core::{PastUse, Scheduler, Time};
use serde::{Deserialize, Serialize};

/// The name of the one record.
pub(crate) const PAST_USE: &str = "all";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredUse {
    /// In milliseconds.
    at: u64,
    /// Queues first, and then users, the heaviest first.
    accounts: Vec<Account>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Account {
    queue: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    home: Option<String>,
    borrowed: bool,
    mean: Vec<(String, f64)>,
}

impl Account {
    fn largest_mean(&self) -> f64 {
        self.mean.iter().map(|(_, units)| *units).fold(0.0, f64::max)
    }

    fn past_use(&self) -> PastUse {
        let mut past = PastUse::default();
        past.queue = self.queue.clone();
        past.user = self.user.clone();
        past.home = self.home.clone();
        past.is_borrowed = self.borrowed;
        past.mean = self.mean.clone();
        past
    }
}

impl StoredUse {
    pub(crate) fn of(scheduler: &Scheduler) -> Self {
        let mut accounts = Vec::new();
        for PastUse { queue, user, home, is_borrowed, mean, .. } in scheduler.past_use() {
            accounts.push(Account { queue, user, home, borrowed: is_borrowed, mean });
        }
        accounts.sort_by(|a, b| {
            let queues_first = a.user.is_some().cmp(&b.user.is_some());
            queues_first.then(b.largest_mean().total_cmp(&a.largest_mean()))
        });
        Self { at: scheduler.now().as_millis(), accounts }
    }

    pub(crate) fn at(&self) -> Time {
        Time::from_millis(self.at)
    }

    pub(crate) fn count(&self) -> usize {
        self.accounts.len()
    }

    pub(crate) fn entries(&self) -> Vec<PastUse> {
        self.accounts.iter().map(Account::past_use).collect()
    }

    /// With as many of the first accounts as fit in so many bytes of JSON.
    pub(crate) fn within(&self, mut bytes: usize) -> Self {
        let fitting = self.accounts.iter().map_while(|account| {
            bytes = bytes.checked_sub(crate::to_json(account).len() + ",".len())?;
            Some(account.clone())
        });
        Self { at: self.at, accounts: fitting.collect() }
    }
}
