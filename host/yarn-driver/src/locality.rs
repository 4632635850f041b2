//! Divides an ask among its hosts and racks.
//!
//! YARN gives a count for each place: "three containers, of which two may be on `a`, two on `b` and two
//! on `c`". Heddle gives each task its places. So the counts are dealt out like cards, here as `{a, b}`,
//! `{a, c}` and `{b, c}`. However those tasks are placed, no place gets more than its count.

use std::collections::{BTreeMap, BTreeSet};

/// Beyond so many places, summed over the shares, all containers get all the places. The plug-in
/// then turns down a grant that a hard count forbids.
const MAX_DEALT: usize = 100_000;

/// How many containers have each set of places. The empty set is those that have none.
pub(crate) type Shares = BTreeMap<Vec<String>, u32>;

/// Keeps what it can of the shares from `before`, since a task that changes its places loses the room
/// that is held for it.
pub(crate) fn divide(mut count: u32, mut places: BTreeMap<String, u32>, before: Shares) -> Shares {
    let mut shares = Shares::new();
    for (own, had) in before.into_iter().filter(|(own, _)| !own.is_empty()) {
        let left = own.iter().map(|place| places.get(place).copied().unwrap_or(0));
        let kept = left.fold(had.min(count), u32::min);
        if kept > 0 {
            for place in &own {
                *places.get_mut(place).expect("it has some left") -= kept;
            }
            count -= kept;
            shares.insert(own, kept);
        }
    }
    places.retain(|_, left| *left > 0);
    for (own, dealt) in deal(count, &places) {
        *shares.entry(own).or_default() += dealt;
    }
    shares
}

/// The containers sit in a ring, and each place goes to the next so many. Neighbours in the ring have
/// the same places until one place's turn ends, so there are no more shares than places, and one.
fn deal(count: u32, places: &BTreeMap<String, u32>) -> Vec<(Vec<String>, u32)> {
    if count == 0 {
        return Vec::new();
    }
    let ring = u64::from(count);
    let mut dealt = 0;
    // Each place, after the number of cards that have been dealt when its turn ends.
    let mut turns = Vec::new();
    for (place, own) in places {
        dealt += u64::from(*own).min(ring);
        turns.push((dealt, place));
    }
    let borders = BTreeSet::from_iter(turns.iter().map(|(end, _)| end % ring).chain([0, ring]));
    if (borders.len() - 1).saturating_mul(dealt.div_ceil(ring) as usize) > MAX_DEALT {
        return vec![(places.keys().cloned().collect(), count)];
    }
    let mut shares = Vec::new();
    for (&first, &end) in borders.iter().zip(borders.iter().skip(1)) {
        let cards = (first..dealt).step_by(ring as usize);
        let own = cards.map(|card| turns[turns.partition_point(|(end, _)| *end <= card)].1.clone());
        shares.push((own.collect(), (end - first) as u32));
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(counts: &[(&str, u32)]) -> BTreeMap<String, u32> {
        counts.iter().map(|(place, count)| ((*place).to_owned(), *count)).collect()
    }

    fn words(shares: &Shares) -> String {
        Vec::from_iter(shares.iter().map(|(own, count)| format!("{}={count}", own.concat())))
            .join(" ")
    }

    #[test]
    fn the_counts_are_dealt_out() {
        let dealt = |count, counts| words(&divide(count, table(counts), Shares::new()));
        assert_eq!(dealt(3, &[("a", 2), ("b", 2), ("c", 2)]), "ab=1 ac=1 bc=1");
        assert_eq!(dealt(1, &[("a", 1), ("b", 1)]), "ab=1");
        assert_eq!(dealt(5, &[("a", 1), ("b", 2)]), "=2 a=1 b=2");
        assert_eq!(dealt(2, &[("a", 9)]), "a=2");
        assert_eq!(dealt(4, &[]), "=4");
    }

    #[test]
    fn no_place_is_dealt_beyond_its_count_and_an_unchanged_ask_keeps_its_shares() {
        for seed in 0..2000 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let mut shares = Shares::new();
            for round in 0..4 {
                let count = random.u32(0..30);
                let places = BTreeMap::from_iter(
                    (0..random.u8(0..9)).map(|place| (place.to_string(), random.u32(1..20))),
                );
                shares = divide(count, places.clone(), shares);
                assert_eq!(shares.values().sum::<u32>(), count, "{seed}");
                for (place, most) in &places {
                    let with_it = shares.iter().filter(|(own, _)| own.contains(place));
                    let dealt: u32 = with_it.map(|(_, count)| count).sum();
                    assert!(dealt <= *most && (round > 0 || dealt == count.min(*most)), "{seed}");
                }
                assert!(shares.keys().flatten().all(|place| places.contains_key(place)), "{seed}");
                if !shares.contains_key(&Vec::new()) {
                    assert_eq!(divide(count, places, shares.clone()), shares, "{seed}");
                }
            }
        }
    }

    #[test]
    fn a_table_that_would_give_too_many_shares_gives_one() {
        let places = BTreeMap::from_iter((0..5000).map(|place| (place.to_string(), 4999)));
        assert_eq!(Vec::from_iter(divide(5000, places, Shares::new()).into_values()), [5000]);
    }
}
