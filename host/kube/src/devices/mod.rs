//! The cluster's devices, and the claims that have them.

mod cel;
mod offer;
mod search;
mod selectors;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::Value;

pub(crate) use self::offer::{Cost, DeviceNeed, Offer};
use self::selectors::Selectors;
use crate::index::{Index, out_and_in, store};
use crate::object::{
    Allocation, DeviceClaim, DeviceClass, DeviceId, Key, Labels, Reach, Slice, selects_node,
};

/// A driver, and the name of one of its pools.
type Pool = (Arc<str>, Arc<str>);

#[derive(Default)]
pub(crate) struct Devices {
    pub(crate) classes: BTreeMap<Key, DeviceClass>,
    pub(crate) slices: BTreeMap<Key, Slice>,
    pub(crate) claims: BTreeMap<Key, Box<DeviceClaim>>,
    slices_by_node: Index,
    slices_by_pool: Index<Pool>,
    pools: HashMap<Pool, PoolState>,
    /// The slices that several nodes can use.
    shared_slices: BTreeSet<Key>,
    claims_by_device: Index<DeviceId>,
    /// What Heddle has chosen for each claim, until the cluster shows an allocation.
    promises: BTreeMap<Key, Promise>,
    claims_by_promised_device: Index<DeviceId>,
    selectors: RefCell<Selectors>,
    pub(crate) changes: Changes,
}

pub(crate) struct Promise {
    pub(crate) allocation: Allocation,
    /// The same, whole, for the claim's status.
    pub(crate) json: Value,
}

/// What has changed since the mirror last took this.
#[derive(Default)]
pub(crate) struct Changes {
    pub(crate) claims: BTreeSet<Key>,
    /// Those whose devices are used otherwise, and of those, the ones that have other devices.
    pub(crate) nodes: BTreeSet<Key>,
    pub(crate) refitted_nodes: BTreeSet<Key>,
    pub(crate) is_everywhere: bool,
}

/// What a pool's slices have in common.
struct PoolState {
    newest: i64,
    /// How many slices are of the newest generation, and whether one of those is a single node's.
    current: usize,
    is_on_nodes: bool,
}

impl PoolState {
    fn of(slices: &[&Slice]) -> Option<Self> {
        let newest = slices.iter().map(|slice| slice.generation).max()?;
        let current = || slices.iter().filter(|slice| slice.generation == newest);
        let is_on_nodes = current().any(|slice| slice.node().is_some());
        Some(Self { newest, current: current().count(), is_on_nodes })
    }
}

impl Devices {
    pub(crate) fn set_slice(&mut self, name: &Key, new: Option<Slice>) {
        let Some(old) = store(&mut self.slices, name, new) else { return };
        self.selectors.get_mut().forget_slice(name);
        for (slice, is_present) in out_and_in(old.as_ref(), self.slices.get(name)) {
            let pool = (slice.driver.clone(), slice.pool.clone());
            self.slices_by_pool.set(pool.clone(), name, is_present);
            match slice.node() {
                Some(node) => self.slices_by_node.set(node.clone(), name, is_present),
                None if is_present => drop(self.shared_slices.insert(name.clone())),
                None => drop(self.shared_slices.remove(name)),
            }
            // A slice of a new generation puts its siblings out of date.
            let siblings = self.slices_by_pool.get(&pool).filter_map(|it| self.slices.get(it));
            let siblings = Vec::from_iter(siblings);
            match PoolState::of(&siblings) {
                Some(state) => self.pools.insert(pool, state),
                None => self.pools.remove(&pool),
            };
            for slice in siblings.into_iter().chain([slice]) {
                self.changes.is_everywhere |= slice.node().is_none();
                self.changes.nodes.extend(slice.node().cloned());
                self.changes.refitted_nodes.extend(slice.node().cloned());
            }
        }
    }

    pub(crate) fn set_claim(&mut self, key: &Key, new: Option<Box<DeviceClaim>>) {
        if self.claims.get(key) == new.as_ref() {
            return;
        }
        self.touch_claim(key);
        let old = store(&mut self.claims, key, new).flatten();
        let new = self.claims.get(key);
        for (claim, is_present) in out_and_in(old.as_ref(), new) {
            for device in claim.allocation.iter().flat_map(|it| &it.devices) {
                self.claims_by_device.set(device.clone(), key, is_present);
            }
        }
        let is_still_open =
            old.zip(new).is_some_and(|(old, new)| old.uid == new.uid && new.allocation.is_none());
        if !is_still_open {
            self.withdraw(key);
        }
        self.touch_claim(key);
    }

    /// For a change to a claim, or to the pods that use it.
    pub(crate) fn touch_claim(&mut self, key: &Key) {
        let devices = self.allocation(key).into_iter().flat_map(|it| &it.devices);
        let nodes = Vec::from_iter(devices.map(|device| self.node_of(device).cloned()));
        self.changes.is_everywhere |= nodes.contains(&None) && !self.shared_slices.is_empty();
        self.changes.nodes.extend(nodes.into_iter().flatten());
        self.changes.claims.insert(key.clone());
    }

    /// Shown or promised.
    pub(crate) fn allocation(&self, claim: &str) -> Option<&Allocation> {
        let shown = self.claims.get(claim)?.allocation.as_ref();
        shown.or_else(|| Some(&self.promised(claim)?.allocation))
    }

    pub(crate) fn promised(&self, claim: &str) -> Option<&Promise> {
        self.promises.get(claim)
    }

    pub(crate) fn promise(&mut self, claim: &Key, promise: Promise) {
        for device in &promise.allocation.devices {
            self.claims_by_promised_device.set(device.clone(), claim, true);
        }
        self.promises.insert(claim.clone(), promise);
        self.touch_claim(claim);
    }

    pub(crate) fn withdraw(&mut self, claim: &Key) {
        self.touch_claim(claim);
        for device in self.promises.remove(claim).into_iter().flat_map(|it| it.allocation.devices) {
            self.claims_by_promised_device.set(device, claim, false);
        }
    }

    /// Those that the cluster shows to have it.
    pub(crate) fn claims_on(&self, device: &DeviceId) -> impl Iterator<Item = &Key> {
        self.claims_by_device.get(device)
    }

    pub(crate) fn promises_of(&self, device: &DeviceId) -> impl Iterator<Item = &Key> {
        self.claims_by_promised_device.get(device)
    }

    /// `None` for a device that is no single node's.
    pub(crate) fn node_of(&self, device: &DeviceId) -> Option<&Key> {
        let pool = (device.driver.clone(), device.pool.clone());
        let newest = self.pools.get(&pool).filter(|state| state.is_on_nodes)?.newest;
        let slices = self.slices_by_pool.get(&pool).map(|name| &self.slices[name]);
        let mut current = slices.filter(|slice| slice.generation == newest);
        current.find(|slice| slice.devices.iter().any(|it| it.id == *device))?.node()
    }

    fn pool_of(&self, slice: &Slice) -> &PoolState {
        &self.pools[&(slice.driver.clone(), slice.pool.clone())]
    }

    fn is_current(&self, slice: &Slice) -> bool {
        self.pool_of(slice).newest == slice.generation
    }

    /// Whether its driver has published all of its pool.
    fn is_complete(&self, slice: &Slice) -> bool {
        self.pool_of(slice).current == slice.siblings
    }

    /// The current slices that a node can use, with their names. Its own come first.
    fn slices_for(&self, node: &str, labels: &Labels) -> Vec<(&Key, &Slice)> {
        let names = self.slices_by_node.get(node).chain(&self.shared_slices);
        let usable = names.map(|name| (name, &self.slices[name])).filter(|(_, slice)| {
            let is_beyond =
                matches!(&slice.reach, Reach::Some(it) if !selects_node(it, node, labels));
            !is_beyond && self.is_current(slice)
        });
        usable.collect()
    }

    /// How many devices each driver has on a node.
    pub(crate) fn counts_on(&self, node: &str) -> BTreeMap<&str, u32> {
        let mut counts = BTreeMap::new();
        for slice in self.slices_by_node.get(node).map(|name| &self.slices[name]) {
            if self.is_current(slice) && !slice.devices.is_empty() {
                *counts.entry(&*slice.driver).or_default() += slice.devices.len() as u32;
            }
        }
        counts
    }

    /// Forgets what has come of the expressions that are not `in_use`.
    pub(crate) fn forget_selectors(&mut self, in_use: &BTreeSet<&Arc<str>>) {
        self.selectors.get_mut().keep_only(in_use);
    }
}
