//! The borrowers of a grant. A search for a loan tests them at each lender, of which there may be
//! thousands, so the test is one read.

use std::iter;

use crate::ids::PartitionId;

/// A bit for each partition. The last word is never zero, so equal sets have equal words.
#[derive(PartialEq, Eq)]
pub(super) struct PartitionSet {
    words: Vec<u64>,
}

impl PartitionSet {
    /// The ids must have been checked, since the greatest sets the size.
    pub(super) fn new(ids: &[u32]) -> Self {
        let length = ids.iter().max().map_or(0, |greatest| *greatest as usize / 64 + 1);
        let mut words = vec![0; length];
        for &id in ids {
            words[id as usize / 64] |= 1 << (id % 64);
        }
        Self { words }
    }

    pub(super) fn contains(&self, id: PartitionId) -> bool {
        let word = self.words.get(id.index() / 64);
        word.is_some_and(|word| word & (1 << (id.index() % 64)) != 0)
    }

    /// In the order of their ids.
    pub(super) fn iter(&self) -> impl Iterator<Item = PartitionId> {
        self.words.iter().enumerate().flat_map(|(position, &word)| {
            set_bits(word).map(move |bit| PartitionId::at(position * 64 + bit))
        })
    }
}

fn set_bits(mut word: u64) -> impl Iterator<Item = usize> {
    iter::from_fn(move || {
        if word == 0 {
            return None;
        }
        let lowest = word.trailing_zeros() as usize;
        word &= word - 1;
        Some(lowest)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_holds_each_id_once_across_words() {
        let set = PartitionSet::new(&[200, 0, 63, 64, 63]);
        let members = [0, 63, 64, 200].map(PartitionId);
        assert_eq!(Vec::from_iter(set.iter()), members);
        for id in (0..300).map(PartitionId) {
            assert_eq!(set.contains(id), members.contains(&id));
        }
    }
}
