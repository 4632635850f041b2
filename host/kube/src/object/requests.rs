//! What a pod requests, by Kubernetes' rules.

use std::collections::BTreeMap;

use heddle_core::{Resources, scale_of};
use heddle_units::Quantity;
use k8s_openapi::api::core::v1::{Container, PodSpec, PodStatus};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity as Text;

/// The resource of which each pod uses one.
const PODS: &str = "pods";
const WHOLE: u64 = 1000;

/// Thousandths by resource, sorted. An amount that is beyond a `u64` stands at its end.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Amounts(Vec<(String, u64)>);

impl Amounts {
    pub(super) fn read(list: Option<&BTreeMap<String, Text>>) -> Self {
        let units =
            |Text(text): &Text| text.parse::<Quantity>().ok()?.to_unsigned_units(WHOLE as u32);
        Self(
            list.into_iter()
                .flatten()
                .map(|(name, it)| (name.clone(), units(it).unwrap_or(u64::MAX)))
                .collect(),
        )
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    fn entry(&mut self, name: &str) -> &mut u64 {
        let at = self.0.binary_search_by(|(own, _)| own.as_str().cmp(name)).unwrap_or_else(|at| {
            self.0.insert(at, (name.into(), 0));
            at
        });
        &mut self.0[at].1
    }

    fn merge(&mut self, other: &Self, with: fn(u64, u64) -> u64) {
        for (name, units) in &other.0 {
            let own = self.entry(name);
            *own = with(*own, *units);
        }
    }

    pub(crate) fn subtract(&mut self, other: &Self) {
        self.merge(other, u64::saturating_sub);
    }

    /// Without zeros, and rounded up to the scheduler's units, as Kubernetes rounds to its own.
    pub(crate) fn resources(&self) -> Resources {
        let rounded = self.0.iter().filter(|(_, units)| *units > 0).map(|(name, units)| {
            let scale = scale_of(name);
            (
                name.clone(),
                Quantity::from_unsigned_units(units.div_ceil(WHOLE / u64::from(scale)), scale),
            )
        });
        rounded.collect()
    }
}

pub(super) fn is_sidecar(container: &Container) -> bool {
    container.restart_policy.as_deref() == Some("Always")
}

pub(super) fn of_pod(spec: &PodSpec, status: &PodStatus) -> Amounts {
    let (mut total, mut sidecars, mut starting) = <(Amounts, Amounts, Amounts)>::default();
    for container in spec.init_containers.iter().flatten() {
        if is_sidecar(container) {
            sidecars.merge(&of_container(container, Some(status)), u64::saturating_add);
        } else {
            let mut own = of_container(container, None);
            own.merge(&sidecars, u64::saturating_add);
            starting.merge(&own, u64::max);
        }
    }
    let containers = spec.containers.iter().map(|it| of_container(it, Some(status)));
    containers.chain([sidecars]).for_each(|it| total.merge(&it, u64::saturating_add));
    total.merge(&starting, u64::max);

    let mut own = Amounts::read(spec.resources.as_ref().and_then(|it| it.requests.as_ref()));
    own.0.retain(|(name, _)| name == "cpu" || name == "memory" || name.starts_with("hugepages-"));
    total.merge(&own, |_, own| own);
    total.merge(&Amounts::read(spec.overhead.as_ref()), u64::saturating_add);
    *total.entry(PODS) = WHOLE;
    total
}

/// During a resize a container may hold either amount, unless the kubelet has refused the new one.
fn of_container(container: &Container, status: Option<&PodStatus>) -> Amounts {
    let wanted = Amounts::read(container.resources.as_ref().and_then(|it| it.requests.as_ref()));
    let Some(status) = status else { return wanted };
    let mut all = status.container_statuses.iter().chain(&status.init_container_statuses).flatten();
    let own = all.find(|it| it.name == container.name);
    let Some((own, actual)) = own.and_then(|it| Some((it, it.resources.as_ref()?))) else {
        return wanted;
    };
    let is_refused = status
        .conditions
        .iter()
        .flatten()
        .any(|it| it.type_ == "PodResizePending" && it.reason.as_deref() == Some("Infeasible"));
    let mut most = if is_refused { Amounts::default() } else { wanted };
    for list in [&actual.requests, &own.allocated_resources] {
        most.merge(&Amounts::read(list.as_ref()), u64::max);
    }
    most
}
