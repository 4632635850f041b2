//! The names of the resources, and the conversion between quantities and units.
//!
//! Only nodes and the config give a resource an id, which it then keeps, since policies know it by that.
//! Anyone can make up names in a job, so those stay with the job until a node has them.

use std::collections::BTreeMap;

use heddle_units::Quantity;

use crate::amounts::{ABSENT, Amounts, GPU, MAX_RESOURCES, MAX_UNITS};
use crate::api::{Error, ResourceUnit, Resources, scale_of};
use crate::ids::ResourceId;

/// The resources that every cluster knows, in the order of their ids.
pub(super) const BUILT_IN: [&str; 3] = ["cpu", "memory", "gpu"];

/// The resources that nodes and the config have named so far.
pub(crate) struct ResourceNames {
    /// Each with its scale.
    names: Vec<(String, u32)>,
    declared: BTreeMap<String, ResourceUnit>,
    /// `gpu`, and then those that are named as Kubernetes names GPUs, such as `amd.com/gpu`.
    gpus: Vec<ResourceId>,
}

impl Default for ResourceNames {
    fn default() -> Self {
        let names = BUILT_IN.map(|name| (name.to_owned(), scale_of(name)));
        Self { names: names.into(), declared: BTreeMap::new(), gpus: vec![GPU] }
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
        self.names.iter().position(|(known, _)| known == name).map(ResourceId::at)
    }

    pub(crate) fn name(&self, id: ResourceId) -> &str {
        &self.names[id].0
    }

    pub(crate) fn scale(&self, id: ResourceId) -> u32 {
        self.names[id].1
    }

    /// The resources that are packed as GPUs. Only `gpu` has devices that tasks can share.
    pub(crate) fn gpus(&self) -> &[ResourceId] {
        &self.gpus
    }

    /// The first of those of which `amounts` has some.
    pub(crate) fn gpu_in(&self, amounts: &Amounts) -> Option<ResourceId> {
        self.gpus.iter().copied().find(|gpu| amounts.get(*gpu) > 0)
    }

    /// For any name, with an id or without.
    pub(crate) fn scale_of(&self, name: &str) -> u32 {
        self.declared.get(name).map_or_else(|| scale_of(name), |unit| unit.scale())
    }

    /// Refuses to change the unit of a resource that has an id, since amounts of it are on the books.
    pub(super) fn declare(&mut self, name: &str, unit: ResourceUnit) -> Result<(), Error> {
        if self.id(name).is_some_and(|id| self.scale(id) != unit.scale()) {
            let cause = format!("the resource `{name}` is already counted in another unit");
            return Err(Error::invalid(name, cause));
        }
        if unit.scale() == scale_of(name) {
            self.declared.remove(name);
        } else {
            self.declared.insert(name.to_owned(), unit);
        }
        Ok(())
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
        self.gpus.retain(|gpu| gpu.index() < count);
    }

    /// Converts to units, and gives new resources ids. Zeros are kept.
    pub(super) fn intern(&mut self, resources: &Resources) -> Result<Amounts, Error> {
        let mut amounts = Amounts::default();
        for (name, &quantity) in resources {
            let units = self.to_units(name, quantity)?;
            let id = match self.id(name) {
                Some(id) => id,
                None if self.names.len() == MAX_RESOURCES => {
                    let why = format!("is over the limit of {MAX_RESOURCES} resource kinds");
                    return Err(refusal(name, quantity, &why));
                }
                None => {
                    let id = ResourceId::at(self.names.len());
                    self.names.push((name.clone(), self.scale_of(name)));
                    if name.ends_with("/gpu") {
                        self.gpus.push(id);
                    }
                    id
                }
            };
            amounts.add(id, units);
        }
        Ok(amounts)
    }

    /// Converts what some work asks for, without zeros. The resources that have no id are returned as
    /// they are, and one unit of [`ABSENT`] stands for them.
    pub(crate) fn read_request(&self, asked: &Resources) -> Result<(Amounts, Resources), Error> {
        let mut request = Amounts::default();
        let mut absent = Resources::new();
        for (name, &quantity) in asked {
            let units = self.to_units(name, quantity)?;
            if units == 0 {
                continue;
            }
            match self.id(name) {
                Some(id) => request.add(id, units),
                None => drop(absent.insert(name.clone(), quantity)),
            }
        }
        if !absent.is_empty() {
            request.add(ABSENT, 1);
        }
        Ok((request, absent))
    }

    /// Moves the resources that have an id by now from `absent` into `request`.
    pub(crate) fn resolve_absent(&self, request: &mut Amounts, absent: &mut Resources) {
        if absent.is_empty() {
            return;
        }
        for id in self.ids() {
            if let Some(quantity) = absent.remove(self.name(id)) {
                let units = quantity.to_units(self.scale(id)).unwrap_or(MAX_UNITS);
                request.add(id, units.min(MAX_UNITS));
            }
        }
        if absent.is_empty() {
            *request = request.iter().filter(|(id, _)| *id != ABSENT).collect();
        }
    }

    fn to_units(&self, name: &str, quantity: Quantity) -> Result<i64, Error> {
        let refuse = |why: &str| Err(refusal(name, quantity, why));
        if quantity < Quantity::ZERO {
            return refuse("is negative");
        }
        let scale = self.scale_of(name);
        let Some(units) = quantity.to_units(scale).filter(|units| *units <= MAX_UNITS) else {
            return refuse(&format!("is over the limit of {}", self.max_quantity(name)));
        };
        // Only where the name says bytes, since a unit may be declared after a job has been taken.
        if scale_of(name) == 1 && scale == 1 && units == 1 && quantity < 1.into() {
            return refuse("is less than a byte; `m` means thousandths, `Mi` mebibytes");
        }
        Ok(units)
    }

    pub(super) fn max_quantity(&self, name: &str) -> Quantity {
        Quantity::from_units(MAX_UNITS, self.scale_of(name))
    }
}

fn refusal(name: &str, quantity: Quantity, why: &str) -> Error {
    Error::invalid(name, format!("`{name}: {quantity}` {why}"))
}
