//! Closes the accounts of users who have no job, since any job can name a new user.

use std::cmp::Reverse;

use super::Ledger;
use crate::ids::QueueId;
use crate::world::World;

/// So many accounts are kept for their past use alone. Those that have used the least go first.
const MAX_IDLE_ACCOUNTS: usize = 16_384;

impl Ledger {
    pub(crate) fn close_idle_accounts(
        &mut self,
        world: &World,
        has_a_job: impl Fn(QueueId, &str) -> bool,
    ) {
        let accounts = &mut self.books.accounts;
        let mut idle = Vec::new();
        for id in accounts.of_users() {
            let account = &accounts[id];
            if !has_a_job(account.queue, account.user.as_deref().unwrap_or_default()) {
                idle.push((Reverse(account.past_size(world)), id));
            }
        }
        idle.sort_unstable();
        for (position, (Reverse(past_size), id)) in idle.into_iter().enumerate() {
            if past_size.is_none() || position >= MAX_IDLE_ACCOUNTS {
                accounts.close(id);
            }
        }
    }
}
