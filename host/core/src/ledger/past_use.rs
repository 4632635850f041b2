//! What each account has used, as a mean that fades by the scheduler's half-life.
//!
//! Time is cut into periods. Use within the present period is summed exactly, and fades only when the
//! period ends. All is in integers, so the order of queues is the same on every machine.

use super::tally::Tally;
use super::{Account, Accounts, Ledger, Scope, When};
use crate::amounts::{MAX_UNITS, ONE};
use crate::api::{self, Time};
use crate::ids::{AccountId, ResourceId};
use crate::world::{ROOT, World};

const PERIODS_IN_A_HALF_LIFE: u64 = 64;

/// What one period leaves of a mean, out of [`ONE`]: the 64th root of a half.
const LEFT_AFTER_A_PERIOD: u128 = 4_248_701_965;

const WHOLE: u128 = ONE as u128;

/// The present moment among the periods. Times are in milliseconds.
#[derive(Clone, Copy)]
pub(super) struct Fading {
    now: u64,
    period: u64,
}

impl Fading {
    /// `None` if past use does not count.
    pub(super) fn of(world: &World) -> Option<Self> {
        let half_life = world.settings().half_life?.as_millis() as u64;
        Some(Self { now: world.now().as_millis(), period: half_life / PERIODS_IN_A_HALF_LIFE })
    }

    fn start_of_period(self) -> u64 {
        self.now - self.now % self.period
    }

    /// What so many unit-milliseconds add to a mean.
    fn to_mean(self, unit_millis: u128) -> u128 {
        unit_millis.saturating_mul(WHOLE - LEFT_AFTER_A_PERIOD) / u128::from(self.period)
    }
}

/// What is left after so many periods, out of [`ONE`].
fn left_after(mut periods: u64) -> u128 {
    let mut left = WHOLE;
    let mut factor = LEFT_AFTER_A_PERIOD;
    while periods > 0 {
        if periods % 2 == 1 {
            left = left * factor / WHOLE;
        }
        factor = factor * factor / WHOLE;
        periods /= 2;
    }
    left
}

#[derive(Default)]
pub(super) struct PastUse {
    by_resource: Vec<Entry>,
    /// The time up to which the entries go.
    until: u64,
}

impl PastUse {
    pub(super) fn forget(&mut self) {
        self.by_resource = Vec::new();
    }
}

#[derive(Clone, Copy, Default)]
struct Entry {
    /// Of the earlier periods, in units times [`ONE`].
    mean: u128,
    /// Of the present period, in unit-milliseconds.
    recent: u128,
}

impl Account {
    /// The use by which it stands in line.
    pub(super) fn ordering_tally(&self) -> &Tally {
        match self.scope {
            Scope::In(_) => &self.home,
            Scope::Loans | Scope::LoansOf(_) => &self.borrowed,
        }
    }

    fn running(&self, resource: ResourceId) -> u128 {
        self.ordering_tally().get(resource).at(When::Now).unsigned_abs().into()
    }

    /// In units times [`ONE`].
    fn past_mean(&self, fading: Fading, resource: ResourceId) -> u128 {
        let entry = self.past.by_resource.get(resource.index()).copied().unwrap_or_default();
        let unentered = self.running(resource) * u128::from(fading.now - self.past.until);
        entry.mean + fading.to_mean(entry.recent + unentered)
    }

    /// The mean as a [`ratio`](crate::amounts::ratio) to `whole`.
    pub(super) fn past_share(&self, fading: Fading, resource: ResourceId, whole: i64) -> u64 {
        let share = self.past_mean(fading, resource).checked_div(whole.unsigned_abs().into());
        share.unwrap_or(0).try_into().unwrap_or(u64::MAX)
    }

    /// The dominant share of the cluster that the mean is. `None` if all has faded.
    pub(super) fn past_size(&self, world: &World) -> Option<u64> {
        let fading = Fading::of(world)?;
        let has_any = world.resources().ids().any(|resource| self.past_mean(fading, resource) > 0);
        let share = |(resource, whole)| self.past_share(fading, resource, whole);
        has_any.then(|| world.capacity().iter().map(share).max().unwrap_or(0))
    }

    /// Enters the present use up to `time`, which is within the period of the last entry.
    fn accrue(&mut self, world: &World, time: u64) {
        self.past.by_resource.resize(world.resources().count(), Entry::default());
        for resource in world.resources().ids() {
            let used = self.running(resource) * u128::from(time - self.past.until);
            self.past.by_resource[resource.index()].recent += used;
        }
        self.past.until = time;
    }

    /// Ends the periods that have passed since the last entry, in all of which the use was as now.
    fn fade(&mut self, world: &World, fading: Fading) {
        let periods = fading.now / fading.period - self.past.until / fading.period;
        if periods == 0 {
            return;
        }
        self.accrue(world, (self.past.until + 1).next_multiple_of(fading.period));
        let left = left_after(periods - 1);
        for resource in world.resources().ids() {
            let steady = self.running(resource) * LEFT_AFTER_A_PERIOD;
            let entry = &mut self.past.by_resource[resource.index()];
            let first = (entry.mean + fading.to_mean(entry.recent)) * LEFT_AFTER_A_PERIOD / WHOLE;
            *entry = Entry { mean: (first * left + steady * (WHOLE - left)) / WHOLE, recent: 0 };
        }
        self.past.until = fading.start_of_period();
    }
}

impl Accounts {
    /// For an account, and those above it, whose running work is about to change.
    pub(super) fn accrue_past_use(&mut self, world: &World, lowest: AccountId) {
        let mut next = Some(lowest);
        while let Some(id) = next {
            self.all[id].accrue(world, world.now().as_millis());
            next = self.all[id].parent;
        }
    }
}

impl Ledger {
    /// For a clock that has moved on from `before`. Returns whether a period has ended.
    pub(crate) fn fade_past_use(&mut self, world: &World, before: Time) -> bool {
        let Some(fading) = Fading::of(world) else { return false };
        if fading.start_of_period() <= before.as_millis() {
            return false;
        }
        for account in &mut self.books.accounts.all {
            account.fade(world, fading);
        }
        true
    }

    /// Of the accounts that have any.
    pub(crate) fn past_use(&self, world: &World) -> Vec<api::PastUse> {
        let Some(fading) = Fading::of(world) else { return Vec::new() };
        let mut all = Vec::new();
        for account in self.accounts().all.iter().filter(|account| account.queue != ROOT) {
            let mut mean = Vec::new();
            for resource in world.resources().ids() {
                let units = account.past_mean(fading, resource) as f64 / WHOLE as f64;
                if units > 0.0 {
                    mean.push((world.resources().name(resource).to_owned(), units));
                }
            }
            if mean.is_empty() {
                continue;
            }
            let home = match account.scope {
                Scope::In(home) | Scope::LoansOf(home) => Some(world.partition_name(home).into()),
                Scope::Loans => None,
            };
            all.push(api::PastUse {
                queue: world.queues()[account.queue].path.clone(),
                user: account.user.clone(),
                home,
                is_borrowed: account.partition().is_none(),
                mean,
            });
        }
        all
    }

    /// Enters the past use as of `at`. What runs now is taken to have run since.
    pub(crate) fn resume_past_use(&mut self, world: &World, all: &[api::PastUse], at: Time) {
        let Some(fading) = Fading::of(world) else { return };
        for past in all {
            let Some(id) = self.account_of_past_use(world, past) else { continue };
            let mut entries = vec![Entry::default(); world.resources().count()];
            for (name, units) in &past.mean {
                if let Some(resource) = world.resources().id(name) {
                    let units = units.min(MAX_UNITS as f64);
                    entries[resource.index()].mean = (units * WHOLE as f64) as u128;
                }
            }
            self.books.accounts.all[id].past.by_resource = entries;
        }
        for account in &mut self.books.accounts.all {
            account.past.until = at.min(world.now()).as_millis();
            account.fade(world, fading);
        }
    }

    /// `None` if the config has no place for it any more.
    fn account_of_past_use(&mut self, world: &World, past: &api::PastUse) -> Option<AccountId> {
        let queue = world.queues().get(&past.queue)?;
        let scope = match &past.home {
            Some(home) if past.is_borrowed => Scope::LoansOf(world.partition_named(home)?),
            Some(home) => Scope::In(world.partition_named(home)?),
            None => Scope::Loans,
        };
        let accounts = &mut self.books.accounts;
        let id = match &past.user {
            Some(user) => accounts.open_for_user(world, scope, queue, user),
            None => accounts.open_for_queue(world, scope, queue),
        };
        (accounts[id].user == past.user).then_some(id)
    }
}
