/// `left` less `right`, resource by resource, stopping at zero.
pub fn subtract(left: &[u64], right: &[u64]) -> Vec<u64> {
    let mut rest = left.to_vec();
    deduct(&mut rest, right);
    rest
}

/// [`subtract`] in place.
pub fn deduct(left: &mut [u64], right: &[u64]) {
    left.iter_mut().zip(right).for_each(|(left, right)| *left = left.saturating_sub(*right));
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
        self.grow(other.tasks, &other.amounts);
    }

    /// Adds `tasks` that request `amounts` in all.
    pub fn grow(&mut self, tasks: u64, amounts: &[u64]) {
        self.tasks += tasks;
        if self.amounts.len() < amounts.len() {
            self.amounts.resize(amounts.len(), 0);
        }
        for (sum, amount) in self.amounts.iter_mut().zip(amounts) {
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
        self.tasks -= tasks;
        deduct(&mut self.amounts, &taken.amounts);
        taken
    }

    /// Splits off as many tasks as fit in `room`.
    pub fn take_what_fits(&mut self, room: &[u64]) -> Self {
        self.take(self.fitting(room))
    }
}

fn scale(value: u64, numerator: u64, denominator: u64) -> u64 {
    let product = u128::from(value) * u128::from(numerator);
    // wasm has no instruction to divide 128 bits.
    u64::try_from(product)
        .map_or_else(|_| (product / u128::from(denominator)) as u64, |it| it / denominator)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_load_divides_exactly_when_products_pass_64_bits() {
        let mut load = Load::new(1 << 20, &[3 << 60, 3 << 20]);
        let taken = load.take_what_fits(&[3 << 58, u64::MAX]);
        assert_eq!(taken, Load::new(1 << 18, &[3 << 58, 3 << 18]));
        assert_eq!(load, Load::new(3 << 18, &[9 << 58, 9 << 18]));
    }
}
