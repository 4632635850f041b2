//! What a pod requests, by Kubernetes' rules.

use heddle_core::{Resources, scale_of};
use heddle_units::Quantity;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity as Text;

use super::pod_spec::{Container, PodSpec, PodStatus, Quantities, Requests};

/// The resource of which each pod uses one.
const PODS: &str = "pods";
const WHOLE: u64 = 1000;

/// Thousandths by resource, sorted. An amount that is beyond a `u64` stands at its end.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Amounts(Vec<(String, u64)>);

impl Amounts {
    pub(super) fn read(list: Option<&Quantities>) -> Self {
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

    /// Whether it has more of something.
    pub(crate) fn exceeds(&self, other: &Self) -> bool {
        let mut rest = self.clone();
        rest.subtract(other);
        rest.0.iter().any(|(_, units)| *units > 0)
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

pub(super) fn of_pod(spec: &PodSpec, status: &PodStatus) -> Amounts {
    let (mut total, mut sidecars, mut starting) = <(Amounts, Amounts, Amounts)>::default();
    for container in &spec.init_containers {
        if container.is_sidecar() {
            sidecars.merge(&of_container(container, status), u64::saturating_add);
        } else {
            let mut own = requested(&container.resources);
            own.merge(&sidecars, u64::saturating_add);
            starting.merge(&own, u64::max);
        }
    }
    let containers = spec.containers.iter().map(|it| of_container(it, status));
    containers.chain([sidecars]).for_each(|it| total.merge(&it, u64::saturating_add));
    total.merge(&starting, u64::max);

    let wanted = requested(&spec.resources);
    let mut own = held(wanted.clone(), status, &status.resources, &status.allocated_resources);
    own.0.retain(|(name, _)| {
        let is_allowed = name == "cpu" || name == "memory" || name.starts_with("hugepages-");
        is_allowed && wanted.names().any(|other| other == name)
    });
    total.merge(&own, |_, own| own);
    total.merge(&Amounts::read(spec.overhead.as_ref()), u64::saturating_add);
    *total.entry(PODS) = WHOLE;
    total
}

fn requested(resources: &Option<Requests>) -> Amounts {
    Amounts::read(resources.as_ref().and_then(|it| it.requests.as_ref()))
}

fn of_container(container: &Container, status: &PodStatus) -> Amounts {
    let wanted = requested(&container.resources);
    let mut all = status.container_statuses.iter().chain(&status.init_container_statuses).flatten();
    match all.find(|it| it.name == container.name) {
        Some(own) => held(wanted, status, &own.resources, &own.allocated_resources),
        None => wanted,
    }
}

/// During a resize either amount may be held, unless the kubelet has refused the new one.
fn held(
    wanted: Amounts,
    status: &PodStatus,
    actual: &Option<Requests>,
    allocated: &Option<Quantities>,
) -> Amounts {
    if actual.is_none() {
        return wanted;
    }
    let resize = status.condition("PodResizePending");
    let is_refused = resize.is_some_and(|it| it.reason.as_deref() == Some("Infeasible"));
    let mut most = if is_refused { Amounts::default() } else { wanted };
    most.merge(&requested(actual), u64::max);
    most.merge(&Amounts::read(allocated.as_ref()), u64::max);
    most
}
