//! What sleeping classes and holds are waiting for, indexed by what can happen.

use std::collections::BTreeSet;
use std::iter::successors;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::api::Time;
use crate::ids::{
    AccountId, ClassId, CounterId, HoldId, NodeId, PartitionId, QueueId, ResourceId, SelectionId,
    Seniority, WorkloadId,
};
use crate::ledger::Ledger;
use crate::plan::{Census, Reach};
use crate::world::World;

/// A class that more nodes could help is woken outright. It then watches nothing, so a burst of freed
/// nodes does not cost each of them the whole backlog.
const MAX_NUDGES: usize = 16;

/// Holds come first, since their room is already paid for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Sleeper {
    Hold(HoldId),
    Class(ClassId),
}

impl Sleeper {
    const FIRST: Self = Self::Hold(HoldId(0));
}

/// Room on the nodes of one selection, measured in one resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct RoomTopic {
    pub(super) partition: PartitionId,
    /// Whether its sleepers stand in the dormant line, and so need not all be woken at once.
    pub(super) is_dormant: bool,
    pub(super) reach: Reach,
    pub(super) selection: Option<SelectionId>,
    pub(super) resource: ResourceId,
}

/// Something that can happen. Most are a [`Wait`](crate::plan::Wait), which says what they mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Topic {
    /// The level is the time.
    Alarm,
    /// The level is the room on a node where some was freed.
    Room(RoomTopic),
    /// Room was freed in this partition, which the sleeper's censuses must see.
    Totals(PartitionId),
    /// Room was freed on this node.
    Node(NodeId),
    /// Or on any node of this partition.
    AnyNode(PartitionId),
    /// The level is the room under a limit.
    Limit(AccountId, ResourceId),
    /// The level is the room under a guarantee.
    Guarantee(AccountId, ResourceId),
    CountRose(CounterId),
    CountFell(CounterId),
    NewGrants(PartitionId),
    GrantRoom(PartitionId),
    JobSlot(QueueId),
    Admission(WorkloadId),
    Balance(PartitionId),
    /// The level is the sleeper's own seniority, since seniors go first.
    TurnToReserve(PartitionId),
    HoldEnded,
    PinEnded(PartitionId),
    ProtectionEnded,
}

/// Wakes its sleeper when the topic's level is at least `level`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Watch {
    pub(super) topic: Topic,
    pub(super) level: i64,
}

impl Watch {
    /// Wakes at any level.
    pub(super) fn any(topic: Topic) -> Self {
        Self { topic, level: i64::MIN }
    }
}

#[derive(Default)]
pub(super) struct Sleepers {
    by_topic: FxHashMap<Topic, BTreeSet<(i64, Sleeper)>>,
    room_topics: FxHashMap<PartitionId, BTreeSet<RoomTopic>>,
    /// Every sleeper has an entry, even one that watches nothing.
    watches: FxHashMap<Sleeper, Vec<Watch>>,
    /// The totals that each sleeping gang lacks.
    shortages: FxHashMap<Sleeper, Vec<Census>>,
    /// The classes that are woken but keep their watches, with the nodes that could help each.
    nudged: FxHashMap<Sleeper, SmallVec<[(NodeId, Reach); 2]>>,
    woken: BTreeSet<Sleeper>,
}

impl Sleepers {
    /// Adds to what `sleeper` watches.
    pub(super) fn sleep(&mut self, sleeper: Sleeper, watches: Vec<Watch>) {
        let own = self.watches.entry(sleeper).or_default();
        for watch in watches {
            let is_new =
                self.by_topic.entry(watch.topic).or_default().insert((watch.level, sleeper));
            if !is_new {
                continue;
            }
            own.push(watch);
            if let Topic::Room(room) = watch.topic {
                self.room_topics.entry(room.partition).or_default().insert(room);
            }
        }
    }

    pub(super) fn await_totals(&mut self, sleeper: Sleeper, census: Census) {
        self.sleep(sleeper, census.partitions().map(|it| Watch::any(Topic::Totals(it))).collect());
        let shortages = self.shortages.entry(sleeper).or_default();
        shortages.retain(|old| !census.covers(old));
        shortages.push(census);
    }

    pub(super) fn set_seniority(&mut self, sleeper: Sleeper, seniority: Seniority) {
        for census in self.shortages.get_mut(&sleeper).into_iter().flatten() {
            census.set_seniority(seniority);
        }
    }

    /// Wakes the gangs for which the room on a node completes their totals.
    pub(super) fn wake_for_totals(&mut self, world: &World, ledger: &Ledger, node: NodeId) {
        let Some(watchers) = self.by_topic.get(&Topic::Totals(world.node(node).partition)) else {
            return;
        };
        let mut helped = Vec::new();
        for (_, sleeper) in watchers {
            let mut shortages = self.shortages.get_mut(sleeper).into_iter().flatten();
            if shortages.any(|census| census.follow(world, ledger, node)) {
                helped.push(*sleeper);
            }
        }
        for sleeper in helped {
            self.wake(sleeper);
        }
    }

    /// After this a sleeper is neither asleep nor woken.
    pub(super) fn forget(&mut self, sleeper: Sleeper) {
        self.woken.remove(&sleeper);
        self.shortages.remove(&sleeper);
        self.nudged.remove(&sleeper);
        for Watch { topic, level } in self.watches.remove(&sleeper).unwrap_or_default() {
            let watchers =
                self.by_topic.get_mut(&topic).expect("every watch is listed under its topic");
            watchers.remove(&(level, sleeper));
            if !watchers.is_empty() {
                continue;
            }
            self.by_topic.remove(&topic);
            if let Topic::Room(room) = topic {
                self.room_topics.entry(room.partition).or_default().remove(&room);
            }
        }
    }

    pub(super) fn wake(&mut self, sleeper: Sleeper) {
        self.forget(sleeper);
        self.woken.insert(sleeper);
    }

    /// Wakes a class for the room on one node. If others have taken that by its turn, it sleeps on.
    pub(super) fn nudge(&mut self, class: ClassId, node: NodeId, reach: Reach) {
        let nudges = self.nudged.entry(Sleeper::Class(class)).or_default();
        if nudges.len() == MAX_NUDGES {
            return self.wake(Sleeper::Class(class));
        }
        nudges.push((node, reach));
        self.woken.insert(Sleeper::Class(class));
    }

    /// Whether the class has been woken by nudges alone.
    pub(super) fn is_nudged(&self, class: ClassId) -> bool {
        self.nudged.contains_key(&Sleeper::Class(class))
    }

    pub(super) fn take_nudges(&mut self, class: ClassId) -> Option<SmallVec<[(NodeId, Reach); 2]>> {
        self.nudged.remove(&Sleeper::Class(class))
    }

    pub(super) fn wake_topic(&mut self, topic: Topic) {
        self.wake_up_to(topic, i64::MAX);
    }

    pub(super) fn wake_up_to(&mut self, topic: Topic, level: i64) {
        while let Some(&(needed, sleeper)) = self.by_topic.get(&topic).and_then(BTreeSet::first)
            && needed <= level
        {
            self.wake(sleeper);
        }
    }

    pub(super) fn wake_all(&mut self) {
        self.woken.extend(self.watches.drain().map(|(sleeper, _)| sleeper));
        self.by_topic.clear();
        self.shortages.clear();
        self.nudged.clear();
        self.room_topics.clear();
    }

    pub(super) fn next_woken(&mut self) -> Option<Sleeper> {
        self.woken.pop_first()
    }

    pub(super) fn has_woken_hold(&self) -> bool {
        matches!(self.woken.first(), Some(Sleeper::Hold(_)))
    }

    pub(super) fn has_woken(&self) -> bool {
        !self.woken.is_empty()
    }

    /// Those that a topic would wake at `level`, the highest first. Those of one level keep their order.
    pub(super) fn down_from(&self, topic: Topic, level: i64) -> impl Iterator<Item = Sleeper> {
        self.by_topic.get(&topic).into_iter().flat_map(move |watchers| {
            let below = move |level| Some(watchers.range(..(level, Sleeper::FIRST)).next_back()?.0);
            let levels = successors(below(level + 1), move |level| below(*level));
            levels.flat_map(move |level| {
                let of_level = watchers.range((level, Sleeper::FIRST)..(level + 1, Sleeper::FIRST));
                of_level.map(|(_, sleeper)| *sleeper)
            })
        })
    }

    /// The others, with their levels, the lowest first.
    pub(super) fn above(&self, topic: Topic, level: i64) -> impl Iterator<Item = (i64, Sleeper)> {
        let first = (level + 1, Sleeper::FIRST);
        self.by_topic
            .get(&topic)
            .into_iter()
            .flat_map(move |watchers| watchers.range(first..))
            .copied()
    }

    /// In their order, in which those of holds come first and the dormant ones last.
    pub(super) fn room_topics(&self, partition: PartitionId) -> impl Iterator<Item = RoomTopic> {
        self.room_topics.get(&partition).into_iter().flatten().copied()
    }

    /// The partitions for whose room a class stands in the dormant line.
    pub(super) fn dormant_in(
        &self,
        class: ClassId,
        reach: Reach,
    ) -> impl Iterator<Item = PartitionId> {
        let watches = self.watches.get(&Sleeper::Class(class)).into_iter().flatten();
        watches.filter_map(move |watch| match watch.topic {
            Topic::Room(room) if room.is_dormant && room.reach == reach => Some(room.partition),
            _ => None,
        })
    }

    pub(super) fn next_alarm(&self) -> Option<Time> {
        let (level, _) = self.by_topic.get(&Topic::Alarm)?.first()?;
        Some(Time::from_millis(level.unsigned_abs()))
    }
}
