/// `left` less `right`, resource by resource, stopping at zero.
pub fn subtract(left: &[u64], right: &[u64]) -> Vec<u64> {
    let right = right.iter().chain(std::iter::repeat(&0));
    left.iter().zip(right).map(|(left, right)| left.saturating_sub(*right)).collect()
}

/// Some tasks and the sum of their requests. The view does not show single tasks, so a load is
/// divided as if they were all of the mean size.
///
/// ```
/// let mut load = heddle_sdk::Load::new(4, &[8000]);
/// assert_eq!(load.take_what_fits(&[5000]).amounts, [4000]);
/// assert_eq!(load.tasks, 2);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Load {
    /// How many tasks.
    pub tasks: u64,
    /// Their requests, summed. An empty load may have no entries.
    pub amounts: Vec<u64>,
}

impl Load {
    /// `tasks` that request `amounts` in all.
    pub fn new(tasks: u64, amounts: &[u64]) -> Self {
        Self { tasks, amounts: amounts.to_vec() }
    }

    /// Adds another load to this one.
    pub fn add(&mut self, other: &Self) {
        self.tasks += other.tasks;
        self.amounts.resize(self.amounts.len().max(other.amounts.len()), 0);
        for (sum, amount) in self.amounts.iter_mut().zip(&other.amounts) {
            *sum = sum.saturating_add(*amount);
        }
    }

    /// How many of the tasks fit in `room`.
    pub fn fitting(&self, room: &[u64]) -> u64 {
        let short = self.amounts.iter().zip(room).filter(|(amount, room)| amount > room);
        short.map(|(amount, room)| scale(self.tasks, *room, *amount)).min().unwrap_or(self.tasks)
    }

    /// Splits off up to `tasks` of the tasks.
    pub fn take(&mut self, tasks: u64) -> Self {
        let tasks = tasks.min(self.tasks);
        let amounts = self.amounts.iter().map(|amount| scale(*amount, tasks, self.tasks.max(1)));
        let taken = Self { tasks, amounts: amounts.collect() };
        *self =
            Self { tasks: self.tasks - tasks, amounts: subtract(&self.amounts, &taken.amounts) };
        taken
    }

    /// Splits off as many tasks as fit in `room`.
    pub fn take_what_fits(&mut self, room: &[u64]) -> Self {
        self.take(self.fitting(room))
    }
}

fn scale(value: u64, numerator: u64, denominator: u64) -> u64 {
    (u128::from(value) * u128::from(numerator) / u128::from(denominator)) as u64
}
