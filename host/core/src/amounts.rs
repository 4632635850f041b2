//! The integer vectors that stand for quantities inside the loop.

use smallvec::SmallVec;

use crate::ids::ResourceId;

pub(crate) const CPU: ResourceId = ResourceId(0);
pub(crate) const MEMORY: ResourceId = ResourceId(1);
pub(crate) const GPU: ResourceId = ResourceId(2);

/// Stands in a request for all the resources that no node or queue has named. No node has any of it.
pub(crate) const ABSENT: ResourceId = ResourceId(MAX_RESOURCES as u32);

pub(crate) const MAX_RESOURCES: usize = 256;

/// The units in one GPU device.
pub(crate) const DEVICE: i64 = 1000;

/// The most GPUs of one node.
pub(crate) const MAX_DEVICES: i64 = 4096;

/// Caps one request and the cluster's total, so that a sum of a few cannot overflow.
pub(crate) const MAX_UNITS: i64 = 1 << 61;

/// Units of a few resources, sorted by id.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Amounts(SmallVec<[(ResourceId, i64); 3]>);

impl Clone for Amounts {
    /// A `SmallVec` clones entry by entry, which shows in every placement.
    fn clone(&self) -> Self {
        Self(SmallVec::from_slice(&self.0))
    }
}

impl Amounts {
    pub(crate) fn iter(&self) -> impl Iterator<Item = (ResourceId, i64)> + Clone {
        self.0.iter().copied()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn find(&self, resource: ResourceId) -> Option<i64> {
        self.iter().find(|(id, _)| *id == resource).map(|(_, units)| units)
    }

    pub(crate) fn get(&self, resource: ResourceId) -> i64 {
        self.find(resource).unwrap_or(0)
    }

    /// A sum may pass [`MAX_UNITS`], but stops where one more request can still be added to it.
    pub(crate) fn add(&mut self, resource: ResourceId, units: i64) {
        match self.0.binary_search_by_key(&resource, |(id, _)| *id) {
            Ok(at) => self.0[at].1 = self.0[at].1.saturating_add(units).min(2 * MAX_UNITS),
            Err(at) => self.0.insert(at, (resource, units.min(2 * MAX_UNITS))),
        }
    }

    pub(crate) fn add_all(&mut self, other: &Self) {
        self.add_times(other, 1);
    }

    pub(crate) fn subtract_all(&mut self, other: &Self) {
        self.add_times(other, -1);
    }

    pub(crate) fn add_times(&mut self, other: &Self, times: i64) {
        for (resource, units) in other.iter() {
            self.add(resource, units.saturating_mul(times));
        }
    }

    pub(crate) fn update(&mut self, new_units: impl Fn(ResourceId, i64) -> i64) {
        for (resource, units) in &mut self.0 {
            *units = new_units(*resource, *units);
        }
    }

    pub(crate) fn halve(&mut self) {
        self.update(|_, units| units / 2);
    }

    pub(crate) fn without_zeros(mut self) -> Self {
        self.0.retain(|(_, units)| *units != 0);
        self
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        other.iter().all(|(resource, units)| units <= self.get(resource))
    }

    /// The largest [`ratio`] of `used` to one of these amounts.
    pub(crate) fn dominant_share(&self, used: impl Fn(ResourceId) -> i64) -> u64 {
        self.iter().map(|(resource, whole)| ratio(used(resource), whole)).max().unwrap_or(0)
    }
}

impl FromIterator<(ResourceId, i64)> for Amounts {
    fn from_iter<I: IntoIterator<Item = (ResourceId, i64)>>(entries: I) -> Self {
        let mut amounts = Self::default();
        for (resource, units) in entries {
            amounts.add(resource, units);
        }
        amounts
    }
}

/// Some of the resources. It never has [`ABSENT`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ResourceSet([u64; MAX_RESOURCES / 64]);

impl ResourceSet {
    pub(crate) fn insert(&mut self, resource: ResourceId) {
        if let Some(word) = self.0.get_mut(resource.index() / 64) {
            *word |= 1 << (resource.index() % 64);
        }
    }

    pub(crate) fn contains(self, resource: ResourceId) -> bool {
        let word = self.0.get(resource.index() / 64);
        word.is_some_and(|word| word & (1 << (resource.index() % 64)) != 0)
    }
}

impl FromIterator<ResourceId> for ResourceSet {
    fn from_iter<I: IntoIterator<Item = ResourceId>>(resources: I) -> Self {
        let mut set = Self::default();
        for resource in resources {
            set.insert(resource);
        }
        set
    }
}

/// What [`ratio`] gives for the whole.
pub(crate) const ONE: u64 = 1 << 32;

/// `part / whole` in fixed point; zero unless both are positive.
pub(crate) fn ratio(part: i64, whole: i64) -> u64 {
    if part <= 0 || whole <= 0 {
        return 0;
    }
    // Dividing 128 bits takes several times as long.
    if let Some(scaled) = part.unsigned_abs().checked_mul(ONE) {
        return scaled / whole.unsigned_abs();
    }
    (part as u128 * u128::from(ONE) / whole as u128).try_into().unwrap_or(u64::MAX)
}
