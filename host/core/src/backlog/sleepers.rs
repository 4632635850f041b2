//! What sleeping classes and holds are waiting for, indexed by what can happen.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::api::Time;
use crate::ids::{
    AccountId, ClassId, CounterId, HoldId, NodeId, PartitionId, QueueId, ResourceId, SelectionId,
    WorkloadId,
};
use crate::plan::Reach;

/// Holds come first, since their room is already paid for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Sleeper {
    Hold(HoldId),
    Class(ClassId),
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
    /// Room was freed on this node.
    Node(NodeId),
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
    TurnToReserve,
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

    /// After this a sleeper is neither asleep nor woken.
    pub(super) fn forget(&mut self, sleeper: Sleeper) {
        self.woken.remove(&sleeper);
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

    /// Those whom `level` would wake.
    pub(super) fn up_to(&self, topic: Topic, level: i64) -> impl Iterator<Item = Sleeper> {
        let watchers = self.by_topic.get(&topic).into_iter().flatten();
        watchers.take_while(move |(needed, _)| *needed <= level).map(|(_, sleeper)| *sleeper)
    }

    /// The others, with their levels, the lowest first.
    pub(super) fn above(&self, topic: Topic, level: i64) -> impl Iterator<Item = (i64, Sleeper)> {
        let first = (level + 1, Sleeper::Hold(HoldId(0)));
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
