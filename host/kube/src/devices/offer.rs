//! What one node's devices can do for a pod's claims.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::{NodeSelector, NodeSelectorRequirement, NodeSelectorTerm};
use serde_json::{Value, json};

use super::search::{self, Agreement, Slot};
use super::{Devices, Promise};
use crate::object::{Allocation, Device, DeviceId, Key, Labels, Reach, Slice};

/// The most devices that the API server lets one claim have.
const MAX_PER_CLAIM: usize = 32;

/// How long a need's selectors may take for one node, and more for each of its devices. Only several
/// overruns in a row count, since the whole process may have been held up.
const TIME_FOR_NODE: Duration = Duration::from_millis(100);
const TIME_FOR_DEVICE: Duration = Duration::from_millis(1);
const MAX_OVERRUNS: usize = 3;

/// The requests of a pod's claims that have no devices yet. Pods from one template have the same.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct DeviceNeed {
    pub(crate) requests: Vec<Request>,
    agreements: Vec<Agreement>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Request {
    /// Its claim's position among those of the need.
    pub(crate) claim: usize,
    pub(crate) class: String,
    /// Its class's and its own.
    pub(crate) selectors: Vec<Arc<str>>,
    /// `None` is all that match.
    pub(crate) count: Option<usize>,
}

/// What it takes to get a device. The least sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cost {
    Free,
    /// Its pods are gone, and Kubernetes is about to free it.
    Releasing,
    /// These three take an eviction: one that is announced, one of a loan, or one of this priority.
    Leaving,
    Loan,
    Home(i32),
    Barred,
}

pub(crate) struct Offer<'a> {
    need: &'a DeviceNeed,
    devices: Vec<&'a Device>,
    /// The slice of each.
    slices: Vec<&'a Slice>,
    /// For each request, the positions of the devices that match it.
    matching: Vec<Vec<usize>>,
    /// Why a selector could not be evaluated for some device.
    pub(crate) failure: Option<String>,
    is_complete: bool,
}

impl Devices {
    /// The claims must exist. The error is the name of a class that does not.
    pub(crate) fn need_of(&self, claims: &[&Key]) -> Result<DeviceNeed, String> {
        let mut need = DeviceNeed::default();
        for (position, claim) in claims.iter().map(|key| &self.claims[*key]).enumerate() {
            let first = need.requests.len();
            for request in &claim.requests {
                let class = self.classes.get(&*request.class).ok_or(&request.class)?;
                need.requests.push(Request {
                    claim: position,
                    class: request.class.clone(),
                    selectors: class.selectors.iter().chain(&request.selectors).cloned().collect(),
                    count: request.count,
                });
            }
            for (attribute, names) in &claim.matches {
                let numbered = claim.requests.iter().zip(first..);
                let bound = numbered.filter(|(it, _)| names.is_empty() || names.contains(&it.name));
                need.agreements.push((attribute.clone(), bound.map(|(_, at)| at).collect()));
            }
        }
        Ok(need)
    }

    /// `None` if its selectors take too long.
    pub(crate) fn offer<'a>(
        &'a self,
        need: &'a DeviceNeed,
        node: &str,
        labels: &Labels,
    ) -> Option<Offer<'a>> {
        let slices = self.slices_for(node, labels);
        let count: usize = slices.iter().map(|(_, slice)| slice.devices.len()).sum();
        let time = TIME_FOR_NODE + TIME_FOR_DEVICE * count as u32;
        (0..MAX_OVERRUNS).find_map(|_| self.offer_by(Instant::now() + time, need, &slices))
    }

    fn offer_by<'a>(
        &'a self,
        end: Instant,
        need: &'a DeviceNeed,
        slices: &[(&Key, &'a Slice)],
    ) -> Option<Offer<'a>> {
        let mut selectors = self.selectors.borrow_mut();
        let mut offer = Offer {
            need,
            devices: Vec::new(),
            slices: Vec::new(),
            matching: vec![Vec::new(); need.requests.len()],
            failure: None,
            is_complete: true,
        };
        for &(name, slice) in slices {
            let first = offer.devices.len();
            offer.devices.extend(&slice.devices);
            offer.slices.resize(offer.devices.len(), slice);
            offer.is_complete &= self.is_complete(slice);
            for (request, matching) in need.requests.iter().zip(&mut offer.matching) {
                let mut left = Vec::from_iter(0..slice.devices.len());
                for selector in &request.selectors {
                    // A class's selector keeps a claim's from the devices of other drivers.
                    if left.is_empty() {
                        break;
                    }
                    let matches = selectors.matches(name, slice, selector, end)?;
                    left.retain(|at| matches.by_device[*at]);
                    offer.failure = offer.failure.take().or(matches.failure.clone());
                }
                matching.extend(left.into_iter().map(|at| first + at));
            }
        }
        Some(offer)
    }

    /// What each claim of the offer's need gets from `chosen`, which [`Offer::cheapest`] has given.
    pub(crate) fn promises_from(
        &self,
        claims: &[&Key],
        offer: &Offer<'_>,
        chosen: &[(usize, usize)],
    ) -> Vec<Promise> {
        let mut first = 0;
        let mut promises = Vec::new();
        for claim in claims.iter().map(|key| &self.claims[*key]) {
            let (mut ids, mut slices, mut results, mut config) = (vec![], vec![], vec![], vec![]);
            for (request, number) in claim.requests.iter().zip(first..) {
                for &(_, at) in chosen.iter().filter(|(own, _)| *own == number) {
                    let id @ DeviceId { driver, pool, device } = &offer.devices[at].id;
                    results.push(json!({"request": request.name, "driver": driver, "pool": pool, "device": device}));
                    ids.push(id.clone());
                    slices.push(offer.slices[at]);
                }
                for entry in &self.classes[&*request.class].config {
                    config.push(json!({"source": "FromClass", "requests": [request.name], "opaque": entry["opaque"]}));
                }
            }
            for entry in &claim.config {
                config.push(json!({"source": "FromClaim", "requests": entry["requests"], "opaque": entry["opaque"]}));
            }
            first += claim.requests.len();
            let nodes = nodes_of(&slices);
            let devices = json!({"results": Value::from(results), "config": Value::from(config)});
            promises.push(Promise {
                json: json!({"devices": devices, "nodeSelector": nodes}),
                allocation: Allocation { devices: ids, nodes },
            });
        }
        promises
    }
}

/// The nodes that can use all the slices. The API server allows a slice's selector only one term.
fn nodes_of(slices: &[&Slice]) -> Option<NodeSelector> {
    let mut term = NodeSelectorTerm::default();
    for slice in slices {
        match &slice.reach {
            Reach::Node(node) => {
                let (key, values) = ("metadata.name".into(), Some(vec![node.to_string()]));
                let named = NodeSelectorRequirement { key, operator: "In".into(), values };
                term =
                    NodeSelectorTerm { match_expressions: None, match_fields: Some(vec![named]) };
                break;
            }
            Reach::Some(selector) => {
                for own in &selector.node_selector_terms {
                    add_new(&mut term.match_expressions, &own.match_expressions);
                    add_new(&mut term.match_fields, &own.match_fields);
                }
            }
            Reach::All => {}
        }
    }
    (term != NodeSelectorTerm::default()).then(|| NodeSelector { node_selector_terms: vec![term] })
}

fn add_new<T: Clone + PartialEq>(all: &mut Option<Vec<T>>, more: &Option<Vec<T>>) {
    for item in more.iter().flatten() {
        let all = all.get_or_insert_default();
        if !all.contains(item) {
            all.push(item.clone());
        }
    }
}

impl Offer<'_> {
    pub(crate) fn id(&self, position: usize) -> &DeviceId {
        &self.devices[position].id
    }

    /// Each device that matches a request, and whether it is the node's own.
    pub(crate) fn matching(&self, request: usize) -> impl Iterator<Item = (&DeviceId, bool)> {
        self.matching[request].iter().map(|at| (self.id(*at), self.slices[*at].node().is_some()))
    }

    /// Whether any of a driver's devices on the node would do as well as another, so that to count them is enough.
    pub(crate) fn is_uniform(&self) -> bool {
        let takes_any = |matching: &Vec<usize>| {
            let driver = matching.first().map(|at| &self.id(*at).driver);
            let of_driver =
                (0..self.devices.len()).filter(|at| Some(&self.id(*at).driver) == driver);
            of_driver.eq(matching.iter().copied())
                && matching.iter().all(|at| self.slices[*at].node().is_some())
        };
        self.need.agreements.is_empty()
            && self.need.requests.iter().all(|request| request.count.is_some())
            && self.matching.iter().all(takes_any)
    }

    /// Requests, each with the position of a device, such that the dearest costs the least and at most `most`.
    pub(crate) fn cheapest(
        &self,
        cost: impl Fn(&DeviceId) -> Cost,
        most: Cost,
    ) -> Option<Vec<(usize, usize)>> {
        let mut slots = self.slots()?;
        let costs = Vec::from_iter(self.devices.iter().map(|device| cost(&device.id)));
        for slot in &mut slots {
            slot.candidates.sort_by_key(|at| costs[*at]);
        }
        let limits = BTreeSet::from_iter(costs.iter().copied().chain([Cost::Free]));
        limits.range(..=most).find_map(|limit| {
            let mut within = slots.clone();
            for slot in &mut within {
                slot.candidates.retain(|at| costs[*at] <= *limit);
            }
            let chosen = search::assign(&self.devices, &within, &self.need.agreements)?;
            Some(slots.iter().map(|slot| slot.request).zip(chosen).collect())
        })
    }

    /// `None` if the node has too few devices even when all are free.
    fn slots(&self) -> Option<Vec<Slot>> {
        let mut slots = Vec::<Slot>::new();
        for (request, (own, matching)) in self.need.requests.iter().zip(&self.matching).enumerate()
        {
            match own.count {
                Some(count) if count <= matching.len() => {
                    let slot = Slot { request, candidates: matching.clone() };
                    slots.extend(std::iter::repeat_n(slot, count));
                }
                // Nobody knows what all of them are until their driver has published them.
                None if self.is_complete && !matching.is_empty() => {
                    slots.extend(matching.iter().map(|at| Slot { request, candidates: vec![*at] }));
                }
                _ => return None,
            }
            let of_claim =
                slots.iter().filter(|it| self.need.requests[it.request].claim == own.claim);
            if of_claim.count() > MAX_PER_CLAIM {
                return None;
            }
        }
        Some(slots)
    }
}
