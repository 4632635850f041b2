//! The searches against a look at every node, on a cluster of several blocks.

use fastrand::Rng;
use smallvec::smallvec;

use std::borrow::Cow;

use super::*;
use crate::bitmap::NodeSets;

const NODES: usize = 3500;
const BANDS: Band = 3;
const RESOURCES: [ResourceId; 2] = [ResourceId(0), ResourceId(1)];

/// So few nodes have room that whole blocks have none, and gain some again.
fn change_a_node(index: &mut RoomIndex, bands: &mut [Band], node: NodeId, rng: &mut Rng) {
    if rng.bool() {
        bands[node.index()] = rng.u8(0..BANDS);
        index.set_band(node, bands[node.index()]);
        return;
    }
    let is_roomy = rng.u8(0..4) == 0;
    for resource in RESOURCES {
        index.set_room(node, resource, if is_roomy { rng.i64(0..5) } else { 0 });
    }
    // No two keys are equal, so that there is one right answer.
    index.set_key(node, rng.u64(0..100) * NODES as u64 + node.index() as u64);
}

#[test]
fn searches_find_what_a_scan_finds() {
    let (rng, mut index, mut bands) = (&mut Rng::with_seed(1), RoomIndex::default(), [0; NODES]);
    let nodes = || (0..NODES).map(NodeId::at);
    for node in nodes() {
        index.set_key(node, node.index() as u64);
        index.set_band(node, 0);
    }
    let partitions: [NodeSet; 3] =
        [0..NODES, 700..2100, 2048..NODES].map(|numbers| numbers.map(NodeId::at).collect());
    let lively = Vec::from_iter((0..100).map(|_| NodeId::at(rng.usize(0..NODES))));
    let mut found = 0;
    for _ in 0..4000 {
        change_a_node(&mut index, &mut bands, lively[rng.usize(0..lively.len())], rng);
        let request: Amounts = RESOURCES.map(|id| (id, rng.i64(1..4))).into_iter().collect();
        index.prepare(&request);
        let partition = &partitions[rng.usize(0..3)];
        let sets: NodeSets<'_> = smallvec![Cow::Borrowed(partition)];

        let has_room = |node: &NodeId| request.iter().all(|(id, it)| index.room(*node, id) >= it);
        let mut expected = Vec::from_iter(partition.iter().filter(has_room));
        assert_eq!(index.first(&sets, &request, NODES), expected);
        expected.sort_by_key(|node| index.key(*node));
        assert_eq!(index.best(&[], &sets, &request, |_| true), expected.first().copied());
        assert_eq!(
            index.ranked(&sets, &request, 2, |_| true)[..],
            expected[..expected.len().min(2)]
        );
        for band in (0..BANDS).filter(|band| index.has_band(*band)) {
            let best = expected.iter().copied().find(|node| bands[node.index()] == band);
            assert_eq!(index.fullest(band, &[], &sets, &request, 1, |_| true).pop(), best);
            found += usize::from(best.is_some());
        }
    }
    assert!((3000..10_000).contains(&found), "{found} searches within a band found a node");
}
