//! Which nodes can meet what waiting pods' claims ask for.
//!
//! The core counts resources and tags, and knows nothing of single volumes and devices. So each
//! distinct *need* gets two tags. One is on the nodes that can meet it. The other is on the pods whose
//! devices it would take there, so that the core evicts those as it would for a host port.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Mirror;
use crate::devices::{Cost, DeviceNeed, Offer};
use crate::names;
use crate::object::{Key, Labels, Pod, VolumeWish};

/// Each is kept up to date for every node, so no namespace may have many.
pub(crate) const MAX_NEEDS_OF_NAMESPACE: usize = 64;
const MAX_NEEDS: usize = 256;

/// A change to more nodes is looked at in steps.
const MAX_NODES_AT_ONCE: usize = 64;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    /// Sorted.
    Volumes(Vec<VolumeWish>),
    Devices(DeviceNeed),
}

pub(crate) struct Survey {
    pub(crate) offer_tag: String,
    pub(crate) blocker_tag: String,
    /// The nodes that can meet the need, each with the pods that are in the way there.
    pub(crate) offers: HashMap<Key, BTreeSet<Key>>,
    /// The nodes that have yet to be looked at for the first time.
    unseen: Vec<Key>,
    /// Those that are to be looked at again.
    outdated: BTreeSet<Key>,
    /// For each request of devices.
    pub(crate) supplies: Vec<Supply>,
    pub(crate) failure: Option<String>,
    /// Whether its selectors have taken too long, so that no more nodes are looked at.
    pub(crate) is_too_slow: bool,
    /// That of the pod that first had the need.
    namespace: String,
    users: BTreeSet<Key>,
}

/// What has been seen to match a request.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Supply {
    pub(crate) drivers: BTreeSet<Arc<str>>,
    /// The fewest that a node has of its own, of the nodes that have any within reach.
    pub(crate) least: Option<usize>,
    pub(crate) has_own: bool,
    pub(crate) has_shared: bool,
}

#[derive(Default)]
pub(super) struct Needs {
    surveys: BTreeMap<Arc<Need>, Survey>,
    by_pod: HashMap<Key, Vec<Arc<Need>>>,
    /// The pods whose needs are over a limit.
    turned_away: BTreeSet<Key>,
    /// Tells the tags of two needs apart.
    last_number: u64,
    /// Gives each need its turn to go first.
    steps: usize,
}

impl Need {
    fn describe(&self) -> String {
        let parts = match self {
            Self::Volumes(wishes) => {
                Vec::from_iter(wishes.iter().map(|it| format!("{} of {}", it.size, it.class)))
            }
            Self::Devices(need) => Vec::from_iter(need.requests.iter().map(|it| match it.count {
                Some(count) => format!("{count} of {}", it.class),
                None => format!("all of {}", it.class),
            })),
        };
        parts.join(" and ")
    }
}

impl Survey {
    pub(crate) fn is_complete(&self) -> bool {
        self.unseen.is_empty()
    }

    fn is_current(&self) -> bool {
        self.is_complete() && self.outdated.is_empty()
    }

    fn next_node(&mut self) -> Option<Key> {
        self.unseen.pop().or_else(|| self.outdated.pop_first())
    }
}

impl Mirror {
    pub(crate) fn survey(&self, need: &Need) -> Option<&Survey> {
        self.needs.surveys.get(need)
    }

    /// For a pod that has changed. It has needs only while it waits.
    pub(crate) fn note_needs(&mut self, key: &Key) {
        let waiting = self.pods.get(key).filter(|pod| {
            pod.is_live()
                && pod.wishes().is_some_and(|it| it.gates.is_empty())
                && !self.seats.contains_key(key)
        });
        let new = Vec::from_iter(waiting.into_iter().flat_map(|pod| self.needs_of(pod)));
        let mut has_freed_one = false;
        for old in self.needs.by_pod.remove(key).into_iter().flatten() {
            let users = &mut self.needs.surveys.get_mut(&old).expect("one with users stays").users;
            users.remove(key);
            has_freed_one |= users.is_empty() && !new.contains(&old);
        }
        self.needs.turned_away.remove(key);
        if has_freed_one {
            self.stale.pods.extend(std::mem::take(&mut self.needs.turned_away));
        }
        for need in new {
            let Some(survey) = self.open_survey(&need, crate::object::split(key).0) else {
                self.needs.turned_away.insert(key.clone());
                continue;
            };
            survey.users.insert(key.clone());
            self.needs.by_pod.entry(key.clone()).or_default().push(need);
        }
    }

    fn needs_of(&self, pod: &Pod) -> impl Iterator<Item = Arc<Need>> + use<> {
        self.volume_need(pod).into_iter().chain(self.device_need(pod).ok().flatten()).map(Arc::new)
    }

    /// That of the claims whose class alone does not say where they can be met.
    pub(crate) fn volume_need(&self, pod: &Pod) -> Option<Need> {
        let mut wishes =
            Vec::from_iter(self.open_volume_claims(pod).into_iter().map(|(wish, _)| wish));
        wishes.retain(|wish| !self.storage.goes_by_class_alone(&wish.class));
        (!wishes.is_empty()).then_some(Need::Volumes(wishes))
    }

    /// The error is the name of a class that does not exist.
    pub(crate) fn device_need(&self, pod: &Pod) -> Result<Option<Need>, String> {
        let need = self.devices.need_of(&self.open_device_claims(pod))?;
        Ok((!need.requests.is_empty()).then_some(Need::Devices(need)))
    }

    fn open_survey(&mut self, need: &Arc<Need>, namespace: &str) -> Option<&mut Survey> {
        let has_room = |needs: &Needs| {
            let own = needs.surveys.values().filter(|survey| survey.namespace == namespace);
            needs.surveys.len() < MAX_NEEDS && own.count() < MAX_NEEDS_OF_NAMESPACE
        };
        if !self.needs.surveys.contains_key(need) {
            if !has_room(&self.needs) {
                self.forget_unused_needs();
            }
            if !has_room(&self.needs) {
                return None;
            }
            self.needs.last_number += 1;
            let name = format!("{:.150} #{}", need.describe(), self.needs.last_number);
            let requests = if let Need::Devices(need) = &**need { need.requests.len() } else { 0 };
            let survey = Survey {
                offer_tag: names::tag(format!("offers {name}")),
                blocker_tag: names::tag(format!("in the way of {name}")),
                offers: HashMap::new(),
                unseen: self.nodes.keys().cloned().collect(),
                outdated: BTreeSet::new(),
                is_too_slow: false,
                supplies: vec![Supply::default(); requests],
                failure: None,
                namespace: namespace.into(),
                users: BTreeSet::new(),
            };
            self.needs.surveys.insert(need.clone(), survey);
        }
        self.needs.surveys.get_mut(need)
    }

    pub(crate) fn has_needs(&self) -> bool {
        !self.needs.surveys.is_empty()
    }

    pub(crate) fn forget_unused_needs(&mut self) {
        let unused = self.needs.surveys.extract_if(.., |_, survey| survey.users.is_empty());
        let mut has_forgotten = false;
        for (node, blockers) in unused.flat_map(|(_, survey)| {
            has_forgotten = true;
            survey.offers
        }) {
            self.stale.stand_ins.insert(node);
            self.stale.pods.extend(blockers);
        }
        if has_forgotten {
            let requests = self.needs.surveys.keys().flat_map(|need| match &**need {
                Need::Devices(need) => &need.requests[..],
                Need::Volumes(_) => &[],
            });
            self.devices.forget_selectors(&requests.flat_map(|it| &it.selectors).collect());
        }
    }

    pub(crate) fn has_unseen_nodes(&self) -> bool {
        !self.needs.surveys.values().all(Survey::is_current)
    }

    /// Looks at nodes for the needs that are behind, which share `time` evenly.
    pub(crate) fn survey_for(&mut self, time: Duration) {
        let surveys = self.needs.surveys.iter().filter(|(_, survey)| !survey.is_current());
        let behind = Vec::from_iter(surveys.map(|(need, _)| need.clone()));
        let (start, count) = (Instant::now(), behind.len() as u32);
        for _ in 0..count {
            self.needs.steps += 1;
            let need = &behind[self.needs.steps % behind.len()];
            let (end, was_complete) =
                (Instant::now() + time / count, self.needs.surveys[need].is_complete());
            while let Some(node) = self.survey_mut(need).next_node() {
                self.assess(need, &node);
                if Instant::now() >= end {
                    break;
                }
            }
            if !was_complete && self.needs.surveys[need].is_complete() {
                self.touch_users(need);
            }
            // A single node may take far more than its share.
            if start.elapsed() >= time * 2 {
                break;
            }
        }
    }

    /// For the needs of devices, or else of volumes.
    pub(super) fn assess_again(&mut self, of_devices: bool, nodes: &BTreeSet<Key>) {
        let all =
            self.needs.surveys.keys().filter(|it| matches!(***it, Need::Devices(_)) == of_devices);
        for need in Vec::from_iter(all.cloned()) {
            if nodes.len() <= MAX_NODES_AT_ONCE {
                nodes.iter().for_each(|node| self.assess(&need, node));
            } else {
                self.survey_mut(&need).outdated.extend(nodes.iter().cloned());
            }
        }
    }

    fn survey_mut(&mut self, need: &Need) -> &mut Survey {
        self.needs.surveys.get_mut(need).expect("only a known need is assessed")
    }

    fn touch_users(&mut self, need: &Need) {
        self.stale.pods.extend(self.needs.surveys[need].users.iter().cloned());
    }

    fn assess(&mut self, need: &Need, node: &Key) {
        if self.needs.surveys[need].is_too_slow {
            return;
        }
        let mut supplies = self.needs.surveys[need].supplies.clone();
        let seen = match self.nodes.get(node) {
            Some(own) => self.look_at(need, node, &own.labels, &mut supplies),
            None => Some((None, None)),
        };
        let Some((new, failure)) = seen else {
            self.survey_mut(need).is_too_slow = true;
            return self.touch_users(need);
        };
        let survey = self.needs.surveys.get_mut(need).expect("only a known need is assessed");
        let had_offers = !survey.offers.is_empty();
        let old = match new.clone() {
            Some(blockers) => survey.offers.insert(node.clone(), blockers),
            None => survey.offers.remove(node),
        };
        if old.is_some() != new.is_some() {
            self.stale.stand_ins.insert(node.clone());
        }
        let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
        self.stale.pods.extend(old.symmetric_difference(&new).cloned());
        survey.failure = survey.failure.take().or(failure);
        let has_news = had_offers == survey.offers.is_empty() || supplies != survey.supplies;
        survey.supplies = supplies;
        if has_news && survey.is_complete() {
            self.touch_users(need);
        }
    }

    /// The pods in the way, if the node can meet the need at all, and why a selector has failed.
    /// `None` if the selectors take too long.
    fn look_at(
        &self,
        need: &Need,
        node: &Key,
        labels: &Labels,
        supplies: &mut [Supply],
    ) -> Option<(Option<BTreeSet<Key>>, Option<String>)> {
        let need = match need {
            Need::Devices(need) => need,
            Need::Volumes(wishes) => {
                let choices = self.storage.choose(wishes, node, labels);
                return Some((choices.map(|_| BTreeSet::new()), None));
            }
        };
        let offer = self.devices.offer(need, node, labels)?;
        for (request, supply) in supplies.iter_mut().enumerate() {
            let matching = Vec::from_iter(offer.matching(request));
            supply.drivers.extend(matching.iter().map(|(device, _)| device.driver.clone()));
            supply.has_own |= matching.iter().any(|(_, is_own)| *is_own);
            supply.has_shared |= matching.iter().any(|(_, is_own)| !is_own);
            if !matching.is_empty() {
                supply.least = Some(supply.least.unwrap_or(usize::MAX).min(matching.len()));
            }
        }
        Some((self.blockers(&offer, supplies), offer.failure))
    }

    fn blockers(&self, offer: &Offer<'_>, supplies: &[Supply]) -> Option<BTreeSet<Key>> {
        let mut matching = (0..supplies.len()).flat_map(|request| offer.matching(request));
        // Then the core's count of the driver's devices says all, and it is free to choose its victims.
        if offer.is_uniform()
            && supplies.iter().all(|supply| !supply.has_shared)
            && matching.all(|(device, _)| self.is_counted_exactly(device))
        {
            return offer.cheapest(|_| Cost::Free, Cost::Free).map(|_| BTreeSet::new());
        }
        let chosen = offer.cheapest(|device| self.cost_of(device), Cost::Home(i32::MAX))?;
        let claims = chosen.iter().flat_map(|(_, at)| self.claims_with(offer.id(*at)));
        Some(claims.flat_map(|claim| self.seated_users(claim)).map(|pod| pod.key.clone()).collect())
    }

    /// Those of the needs that a node can meet.
    pub(crate) fn offer_tags(&self, node: &str) -> Vec<String> {
        let met = self.needs.surveys.values().filter(|survey| survey.offers.contains_key(node));
        met.map(|survey| survey.offer_tag.clone()).collect()
    }

    /// Those of the needs that a pod is in the way of.
    pub(crate) fn blocker_tags(&self, pod: &Pod, node: &str) -> impl Iterator<Item = String> {
        let surveys = self.needs.surveys.values().filter(|_| !pod.device_claims.is_empty());
        surveys
            .filter(move |it| {
                it.offers.get(node).is_some_and(|blockers| blockers.contains(&pod.key))
            })
            .map(|survey| survey.blocker_tag.clone())
    }
}
