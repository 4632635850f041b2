//! The names of the resources, and the conversion between quantities and units.

use heddle_units::Quantity;

use crate::amounts::{Amounts, MAX_UNITS};
use crate::api::{Error, Resources, scale_of};
use crate::ids::ResourceId;

const MAX_NAMES: usize = 256;

/// The resources that have been named so far.
pub(crate) struct ResourceNames {
    names: Vec<String>,
}

impl Default for ResourceNames {
    fn default() -> Self {
        Self { names: ["cpu", "memory", "gpu"].map(String::from).into() }
    }
}

impl ResourceNames {
    pub(crate) fn count(&self) -> usize {
        self.names.len()
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = ResourceId> + use<> {
        (0..self.names.len()).map(ResourceId::at)
    }

    pub(crate) fn id(&self, name: &str) -> Option<ResourceId> {
        self.names.iter().position(|known| known == name).map(ResourceId::at)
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

    /// An amount in words, such as `2 gpu`.
    pub(crate) fn describe(&self, id: ResourceId, units: i64) -> String {
        format!("{} {}", self.quantity(id, units), self.name(id))
    }

    pub(crate) fn to_resources(&self, amounts: &Amounts) -> Resources {
        let entry = |(id, units)| (self.name(id).to_owned(), self.quantity(id, units));
        amounts.iter().map(entry).collect()
    }

    /// Forgets the names after the first `count`, which nothing may use yet.
    pub(super) fn truncate(&mut self, count: usize) {
        self.names.truncate(count);
    }

    /// Converts to units, naming new resources as needed. Zeros are kept.
    pub(super) fn intern(&mut self, resources: &Resources) -> Result<Amounts, Error> {
        let mut amounts = Amounts::default();
        for (name, &quantity) in resources {
            let refuse = |why: &str| Error::invalid(name, format!("`{name}: {quantity}` {why}"));
            if quantity < Quantity::ZERO {
                return Err(refuse("is negative"));
            }
            let scale = scale_of(name);
            let Some(units) = quantity.to_units(scale).filter(|units| *units <= MAX_UNITS) else {
                return Err(refuse(&format!("is over the limit of {}", max_quantity(name))));
            };
            if scale == 1 && units == 1 && quantity < 1.into() {
                return Err(refuse("is less than a byte; `m` means thousandths, `Mi` mebibytes"));
            }
            let id = match self.id(name) {
                Some(id) => id,
                None if self.names.len() == MAX_NAMES => {
                    let why = format!("is over the limit of {MAX_NAMES} resource kinds");
                    return Err(refuse(&why));
                }
                None => {
                    self.names.push(name.clone());
                    ResourceId::at(self.names.len() - 1)
                }
            };
            amounts.add(id, units);
        }
        Ok(amounts)
    }
}

pub(super) fn max_quantity(name: &str) -> Quantity {
    Quantity::from_units(MAX_UNITS, scale_of(name))
}
