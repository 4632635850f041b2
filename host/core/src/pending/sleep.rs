//! What sleeping classes and holds are waiting for.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::Time;
use crate::evict::Claimant;
use crate::ids::{
    AccountId, ClassId, CounterId, HoldId, NodeId, PartitionId, QueueId, ResourceId, SetId,
    WorkloadId,
};

/// Holds come first, since their room is already paid for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Sleeper {
    Hold(HoldId),
    Class(ClassId),
}

/// The room on a node that a sleeper could come by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Reach {
    /// Free room, for a hold, which is woken only while there is some left.
    Elsewhere,
    Free,
    /// That, and the room of loans.
    Reclaim,
    /// That, and the room of work that a guarantee or a priority can evict.
    Claim(Claimant),
}

/// Room on the nodes of one set, measured in one resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RoomTopic {
    pub(crate) partition: PartitionId,
    /// Whether its sleepers stand in the dormant line, and so need not all be woken at once.
    pub(crate) is_in_line: bool,
    pub(crate) reach: Reach,
    pub(crate) set: Option<SetId>,
    pub(crate) resource: ResourceId,
}

/// Something that can happen. A change of nodes wakes everyone, so it needs no topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Topic {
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
    /// This borrower has new grants.
    Grants(PartitionId),
    /// A grant of this lender has more room.
    GrantRoom(PartitionId),
    JobSlot(QueueId),
    /// The trust policy has admitted this workload to more nodes.
    Admitted(WorkloadId),
    /// Some queue's use of this partition has changed, which can change who may be evicted.
    Balance(PartitionId),
    /// A reservation has ended. The level is the sleeper's own ticket, since seniors go first.
    Reservable,
    /// A hold has ended.
    Holds,
    /// A run has ceased to be protected from eviction.
    Protection,
}

/// Wakes its sleeper when the topic's level is at least `level`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Watch {
    pub(crate) topic: Topic,
    pub(crate) level: i64,
}

impl From<Topic> for Watch {
    fn from(topic: Topic) -> Self {
        Self { topic, level: i64::MIN }
    }
}

impl From<Time> for Watch {
    fn from(time: Time) -> Self {
        Self { topic: Topic::Alarm, level: time.as_level() }
    }
}

#[derive(Default)]
pub(crate) struct Sleepers {
    lists: FxHashMap<Topic, BTreeSet<(i64, Sleeper)>>,
    room_topics: FxHashMap<PartitionId, BTreeSet<RoomTopic>>,
    watches: FxHashMap<Sleeper, Vec<Watch>>,
    woken: BTreeSet<Sleeper>,
}

impl Sleepers {
    /// Adds to what `sleeper` watches.
    pub(crate) fn sleep(&mut self, sleeper: Sleeper, watches: Vec<Watch>) {
        let own = self.watches.entry(sleeper).or_default();
        for watch in watches {
            if self.lists.entry(watch.topic).or_default().insert((watch.level, sleeper)) {
                own.push(watch);
                if let Topic::Room(room) = watch.topic {
                    self.room_topics.entry(room.partition).or_default().insert(room);
                }
            }
        }
    }

    pub(crate) fn forget(&mut self, sleeper: Sleeper) {
        self.woken.remove(&sleeper);
        for Watch { topic, level } in self.watches.remove(&sleeper).unwrap_or_default() {
            let list = self.lists.entry(topic).or_default();
            list.remove(&(level, sleeper));
            if list.is_empty() {
                self.lists.remove(&topic);
                if let Topic::Room(room) = topic {
                    self.room_topics.entry(room.partition).or_default().remove(&room);
                }
            }
        }
    }

    pub(crate) fn wake_one(&mut self, sleeper: Sleeper) {
        self.forget(sleeper);
        self.woken.insert(sleeper);
    }

    pub(crate) fn wake(&mut self, topic: Topic) {
        self.wake_up_to(topic, i64::MAX);
    }

    pub(crate) fn wake_up_to(&mut self, topic: Topic, level: i64) {
        loop {
            let Some(sleeper) = self.up_to(topic, level).next() else { return };
            self.wake_one(sleeper);
        }
    }

    pub(crate) fn wake_all(&mut self) {
        self.woken.extend(self.watches.drain().map(|(sleeper, _)| sleeper));
        self.lists.clear();
        self.room_topics.clear();
    }

    pub(crate) fn next_woken(&mut self) -> Option<Sleeper> {
        self.woken.pop_first()
    }

    pub(crate) fn has_woken_hold(&self) -> bool {
        matches!(self.woken.first(), Some(Sleeper::Hold(_)))
    }

    pub(crate) fn has_woken(&self) -> bool {
        !self.woken.is_empty()
    }

    pub(crate) fn up_to(&self, topic: Topic, level: i64) -> impl Iterator<Item = Sleeper> {
        let list = self.lists.get(&topic).into_iter().flatten();
        list.take_while(move |(needed, _)| *needed <= level).map(|(_, sleeper)| *sleeper)
    }

    pub(crate) fn above(&self, topic: Topic, level: i64) -> impl Iterator<Item = (i64, Sleeper)> {
        let first = (level + 1, Sleeper::Hold(HoldId(0)));
        self.lists.get(&topic).into_iter().flat_map(move |list| list.range(first..)).copied()
    }

    pub(crate) fn room_topics(&self, partition: PartitionId) -> impl Iterator<Item = RoomTopic> {
        self.room_topics.get(&partition).into_iter().flatten().copied()
    }

    /// The partitions for whose room a sleeper stands in the dormant line.
    pub(super) fn watched_in_line(
        &self,
        sleeper: Sleeper,
        reach: Reach,
    ) -> impl Iterator<Item = PartitionId> {
        self.watches.get(&sleeper).into_iter().flatten().filter_map(move |watch| {
            match watch.topic {
                Topic::Room(room) if room.is_in_line && room.reach == reach => Some(room.partition),
                _ => None,
            }
        })
    }

    pub(crate) fn next_alarm(&self) -> Option<Time> {
        let (level, _) = self.lists.get(&Topic::Alarm)?.first()?;
        Some(Time::from_millis(level.unsigned_abs()))
    }
}
