//! Resource names, and the integer vectors that stand for quantities inside the loop.

use std::collections::BTreeMap;

use heddle_units::Quantity;
use smallvec::SmallVec;

use crate::Error;
use crate::ids::ResourceId;

/// Quantities by resource name.
pub type Resources = BTreeMap<String, Quantity>;

pub(crate) const GPU: ResourceId = ResourceId(2);

/// The units in one GPU device.
pub(crate) const DEVICE: i64 = 1000;

/// Caps one request and the cluster's total, so that a sum of a few cannot overflow.
pub(crate) const MAX_UNITS: i64 = 1 << 61;

const MAX_KINDS: usize = 256;

/// The resources that have been named so far.
pub(crate) struct Kinds {
    names: Vec<String>,
}

impl Default for Kinds {
    fn default() -> Self {
        Self { names: ["cpu", "memory", "gpu"].map(String::from).into() }
    }
}

/// Whether a resource is counted in whole bytes. Any other is counted in thousandths, which would
/// overflow for a large cluster's memory.
pub fn is_in_bytes(name: &str) -> bool {
    ["memory", "storage", "disk"].iter().any(|end| name.ends_with(end))
        || name.starts_with("hugepages-")
}

/// The units in one whole of a resource.
pub fn scale_of(name: &str) -> u32 {
    if is_in_bytes(name) { 1 } else { 1000 }
}

impl Kinds {
    pub(crate) fn ids(&self) -> impl Iterator<Item = ResourceId> + use<> {
        (0..self.names.len()).map(ResourceId::at)
    }

    pub(crate) fn name(&self, id: ResourceId) -> &str {
        &self.names[id]
    }

    pub(crate) fn scale(&self, id: ResourceId) -> u32 {
        scale_of(self.name(id))
    }

    pub(crate) fn quantity(&self, id: ResourceId, units: i64) -> Quantity {
        Quantity::from_units(units, self.scale(id))
    }

    pub(crate) fn to_resources(&self, amounts: &Amounts) -> Resources {
        amounts.iter().map(|(id, n)| (self.name(id).to_owned(), self.quantity(id, n))).collect()
    }

    /// Forgets the names after the first `count`, which nothing may use yet.
    pub(crate) fn truncate(&mut self, count: usize) {
        self.names.truncate(count);
    }

    /// Converts to units, naming new resources as needed. Zeros are kept.
    pub(crate) fn intern(&mut self, resources: &Resources) -> Result<Amounts, Error> {
        let mut amounts = Amounts::default();
        for (name, &quantity) in resources {
            let refuse = |why: &str| Error::invalid(name, format!("`{name}: {quantity}` {why}"));
            let units = quantity.to_units(scale_of(name)).filter(|units| *units <= MAX_UNITS);
            let units = match units {
                _ if quantity < Quantity::ZERO => return Err(refuse("is negative")),
                Some(1) if scale_of(name) == 1 && quantity < 1.into() => {
                    return Err(refuse(
                        "is less than a byte; `m` means thousandths, `Mi` mebibytes",
                    ));
                }
                Some(units) => units,
                None => {
                    return Err(refuse(&format!("is over the limit of {}", max_quantity(name))));
                }
            };
            let index = match self.names.iter().position(|known| known == name) {
                Some(index) => index,
                None if self.names.len() == MAX_KINDS => {
                    return Err(refuse(&format!(
                        "is over the limit of {MAX_KINDS} resource kinds"
                    )));
                }
                None => {
                    self.names.push(name.clone());
                    self.names.len() - 1
                }
            };
            amounts.add(ResourceId::at(index), units);
        }
        Ok(amounts)
    }
}

pub(crate) fn max_quantity(name: &str) -> Quantity {
    Quantity::from_units(MAX_UNITS, scale_of(name))
}

/// Units of a few resources, sorted by id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Amounts(SmallVec<[(ResourceId, i64); 3]>);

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

    pub(crate) fn add_times(&mut self, other: &Self, times: i64) {
        other.iter().for_each(|(resource, units)| self.add(resource, units.saturating_mul(times)));
    }

    pub(crate) fn halve(&mut self) {
        self.0.iter_mut().for_each(|(_, units)| *units /= 2);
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
        entries.into_iter().for_each(|(resource, units)| amounts.add(resource, units));
        amounts
    }
}

/// What [`ratio`] gives for the whole.
pub(crate) const ONE: u64 = 1 << 32;

/// `part / whole` in fixed point; zero unless both are positive.
pub(crate) fn ratio(part: i64, whole: i64) -> u64 {
    if part <= 0 || whole <= 0 {
        return 0;
    }
    (part as u128 * u128::from(ONE) / whole as u128).try_into().unwrap_or(u64::MAX)
}
