//! The children of one account that stand in line, as a binary heap.
//!
//! Every start moves an account at each level of the queue tree, and only the first child is ever asked
//! for. A heap that knows where each child stands does that in a few comparisons, and allocates nothing.

use crate::ids::AccountId;

/// Where each account stands in its parent's heap. An account has one parent, so all heaps share this.
#[derive(Default)]
pub(super) struct Positions(Vec<Option<u32>>);

impl Positions {
    fn get(&self, account: AccountId) -> Option<usize> {
        Some((*self.0.get(account.index())?)? as usize)
    }

    fn set(&mut self, account: AccountId, position: Option<usize>) {
        if self.0.len() <= account.index() {
            self.0.resize(account.index() + 1, None);
        }
        self.0[account] = position.map(|position| position as u32);
    }
}

pub(super) struct Siblings<Key> {
    /// Each entry is lower than those at twice its position plus one and plus two.
    heap: Vec<(Key, AccountId)>,
}

impl<Key> Default for Siblings<Key> {
    fn default() -> Self {
        Self { heap: Vec::new() }
    }
}

impl<Key: Copy + Ord> Siblings<Key> {
    /// The one with the lowest key, and of equals, the lowest id.
    pub(super) fn first(&self) -> Option<&(Key, AccountId)> {
        self.heap.first()
    }

    /// In no order.
    pub(super) fn accounts(&self) -> impl Iterator<Item = AccountId> {
        self.heap.iter().map(|(_, account)| *account)
    }

    /// Adds an account, or gives it a new key.
    pub(super) fn set(&mut self, positions: &mut Positions, account: AccountId, key: Key) {
        let position = positions.get(account).unwrap_or_else(|| {
            self.heap.push((key, account));
            self.heap.len() - 1
        });
        self.settle(positions, position, (key, account));
    }

    pub(super) fn remove(&mut self, positions: &mut Positions, account: AccountId) {
        let Some(position) = positions.get(account) else { return };
        positions.set(account, None);
        let last = self.heap.pop().expect("an account with a position is in the heap");
        if position < self.heap.len() {
            self.settle(positions, position, last);
        }
    }

    /// Moves the gap at `gap` up or down to where `entry` belongs, and puts `entry` there.
    fn settle(&mut self, positions: &mut Positions, mut gap: usize, entry: (Key, AccountId)) {
        while let Some(above) = gap.checked_sub(1).map(|position| position / 2)
            && entry < self.heap[above]
        {
            self.put(positions, gap, self.heap[above]);
            gap = above;
        }
        while let Some(below) = self.lower_child(gap)
            && self.heap[below] < entry
        {
            self.put(positions, gap, self.heap[below]);
            gap = below;
        }
        self.put(positions, gap, entry);
    }

    fn lower_child(&self, position: usize) -> Option<usize> {
        let left = 2 * position + 1;
        match self.heap.get(left..)? {
            [] => None,
            [one, other, ..] if other < one => Some(left + 1),
            _ => Some(left),
        }
    }

    fn put(&mut self, positions: &mut Positions, position: usize, entry: (Key, AccountId)) {
        self.heap[position] = entry;
        positions.set(entry.1, Some(position));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn the_first_is_always_the_lowest() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut siblings = Siblings::default();
        let mut positions = Positions::default();
        let mut keys = BTreeMap::new();
        for _ in 0..20_000 {
            let account = match siblings.first() {
                Some((_, first)) if rng.bool() => *first,
                _ => AccountId::at(rng.usize(0..40)),
            };
            if rng.u8(0..4) == 0 {
                siblings.remove(&mut positions, account);
                keys.remove(&account);
            } else {
                let key = rng.u8(0..30);
                siblings.set(&mut positions, account, key);
                keys.insert(account, key);
            }
            let lowest = keys.iter().map(|(account, key)| (*key, *account)).min();
            assert_eq!(siblings.first().copied(), lowest);
            assert_eq!(siblings.accounts().count(), keys.len());
        }
    }
}
