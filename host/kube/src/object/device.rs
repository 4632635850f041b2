//! Dynamic resources: devices, their classes, and claims on them.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::NodeSelector;
use k8s_openapi::api::resource::v1::{
    DeviceAttribute, DeviceCapacity, DeviceClaim as ClaimedDevices, DeviceClassSpec,
    DeviceSelector, ResourceClaimConsumerReference, ResourceClaimSpec, ResourcePool,
};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::Key;
use super::meta::Sent;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
pub(crate) struct DeviceId {
    pub(crate) driver: Arc<str>,
    pub(crate) pool: Arc<str>,
    pub(crate) device: Arc<str>,
}

#[derive(PartialEq, Eq)]
pub(crate) struct Device {
    pub(crate) id: DeviceId,
    /// By their names, which have a domain before a slash unless that is the driver's.
    pub(crate) attributes: Vec<(String, Attribute)>,
    pub(crate) capacity: Vec<(String, String)>,
}

#[derive(PartialEq, Eq)]
pub(crate) enum Attribute {
    Bool(bool),
    Int(i64),
    Text(String),
    Version(String),
}

/// The nodes that can use a slice's devices.
#[derive(PartialEq)]
pub(crate) enum Reach {
    Node(Key),
    Some(NodeSelector),
    All,
}

/// Some devices of one pool.
#[derive(PartialEq)]
pub(crate) struct Slice {
    pub(crate) driver: Arc<str>,
    pub(crate) pool: Arc<str>,
    pub(crate) generation: i64,
    /// How many slices the pool has in this generation.
    pub(crate) siblings: usize,
    pub(crate) reach: Reach,
    /// Without those that use a feature which is not stable.
    pub(crate) devices: Vec<Device>,
}

#[derive(PartialEq)]
pub(crate) struct DeviceClass {
    pub(crate) selectors: Vec<Arc<str>>,
    /// For the driver. Each goes into an allocation as it is.
    pub(crate) config: Vec<Value>,
    pub(crate) extended_resource: Option<String>,
}

#[derive(PartialEq)]
pub(crate) struct DeviceClaim {
    pub(crate) uid: String,
    /// The uid of its controller.
    pub(crate) owner: Option<String>,
    pub(crate) is_terminating: bool,
    pub(crate) requests: Vec<DeviceRequest>,
    /// Each is an attribute on which the devices of some requests must agree. No request means all.
    pub(crate) matches: Vec<(String, Vec<String>)>,
    pub(crate) config: Vec<Value>,
    /// The key of its spec that Heddle cannot honour.
    pub(crate) unsupported: Option<&'static str>,
    pub(crate) allocation: Option<Allocation>,
    pub(crate) reserved_for: Vec<ResourceClaimConsumerReference>,
}

#[derive(PartialEq)]
pub(crate) struct DeviceRequest {
    pub(crate) name: String,
    pub(crate) class: String,
    pub(crate) selectors: Vec<Arc<str>>,
    /// `None` is all that match.
    pub(crate) count: Option<usize>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Allocation {
    pub(crate) devices: Vec<DeviceId>,
    /// `None` is all.
    pub(crate) nodes: Option<NodeSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct SliceSpec {
    driver: String,
    pool: ResourcePool,
    node_name: Option<String>,
    node_selector: Option<NodeSelector>,
    all_nodes: Option<bool>,
    devices: Option<Vec<SentDevice>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SentDevice {
    name: String,
    attributes: Option<BTreeMap<String, DeviceAttribute>>,
    capacity: Option<BTreeMap<String, DeviceCapacity>>,
    consumes_counters: Option<Vec<IgnoredAny>>,
    binding_conditions: Option<Vec<IgnoredAny>>,
    allow_multiple_allocations: Option<bool>,
    taints: Option<Vec<DeviceTaint>>,
}

#[derive(Deserialize)]
struct DeviceTaint {
    effect: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ClaimStatus {
    allocation: Option<SentAllocation>,
    reserved_for: Option<Vec<ResourceClaimConsumerReference>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SentAllocation {
    devices: Option<SentResults>,
    node_selector: Option<NodeSelector>,
}

#[derive(Deserialize)]
struct SentResults {
    results: Option<Vec<SentResult>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SentResult {
    #[serde(flatten)]
    id: DeviceId,
    admin_access: Option<bool>,
}

fn expressions(selectors: Option<Vec<DeviceSelector>>) -> Vec<Arc<str>> {
    // A selector of an unknown kind must match nothing.
    let all = selectors.into_iter().flatten();
    all.map(|it| it.cel.map_or("false".into(), |cel| cel.expression.into())).collect()
}

impl Device {
    /// `name` has its domain.
    pub(crate) fn attribute(&self, name: &str) -> Option<&Attribute> {
        let short = name.strip_prefix(&*self.id.driver).and_then(|rest| rest.strip_prefix('/'));
        let own = |wanted: &str| self.attributes.iter().find(|(own, _)| own == wanted);
        own(name).or_else(|| own(short?)).map(|(_, value)| value)
    }
}

impl SentDevice {
    fn is_stable(&self) -> bool {
        let mut taints = self.taints.iter().flatten();
        self.consumes_counters.iter().chain(&self.binding_conditions).all(Vec::is_empty)
            && self.allow_multiple_allocations != Some(true)
            && !taints.any(|it| matches!(it.effect.as_deref(), Some("NoSchedule" | "NoExecute")))
    }
}

impl Attribute {
    fn new(DeviceAttribute { bool, int, string, version }: DeviceAttribute) -> Option<Self> {
        let text = string.map(Self::Text).or(version.map(Self::Version));
        bool.map(Self::Bool).or(int.map(Self::Int)).or(text)
    }
}

impl Slice {
    pub(super) fn new(Sent { spec, .. }: Sent<SliceSpec>) -> Self {
        let (driver, pool) = (Arc::<str>::from(spec.driver), Arc::<str>::from(spec.pool.name));
        let reach = match (spec.node_name.filter(|it| !it.is_empty()), spec.all_nodes) {
            (Some(node), _) => Reach::Node(node.into()),
            (None, Some(true)) => Reach::All,
            // Without a selector each device names its own nodes, and this one takes none.
            (None, _) => Reach::Some(spec.node_selector.unwrap_or_default()),
        };
        let devices =
            spec.devices.into_iter().flatten().filter(SentDevice::is_stable).map(|sent| {
                let attributes = sent.attributes.into_iter().flatten();
                let capacity = sent.capacity.into_iter().flatten();
                Device {
                    id: DeviceId {
                        driver: driver.clone(),
                        pool: pool.clone(),
                        device: sent.name.into(),
                    },
                    attributes: attributes
                        .filter_map(|(name, value)| Some((name, Attribute::new(value)?)))
                        .collect(),
                    capacity: capacity.map(|(name, it)| (name, it.value.0)).collect(),
                }
            });
        Self {
            devices: devices.collect(),
            driver,
            pool,
            generation: spec.pool.generation,
            siblings: spec.pool.resource_slice_count.try_into().unwrap_or(0),
            reach,
        }
    }

    /// The node that has its devices to itself.
    pub(crate) fn node(&self) -> Option<&Key> {
        if let Reach::Node(node) = &self.reach { Some(node) } else { None }
    }
}

impl DeviceClass {
    pub(super) fn new(Sent { spec, .. }: Sent<DeviceClassSpec>) -> Self {
        Self {
            selectors: expressions(spec.selectors),
            config: spec.config.iter().flatten().map(|it| json!(it)).collect(),
            extended_resource: spec.extended_resource_name,
        }
    }
}

impl DeviceClaim {
    pub(super) fn new(sent: Sent<ResourceClaimSpec, ClaimStatus>) -> Self {
        let Sent { metadata: meta, spec, status } = sent;
        let wanted = spec.devices.unwrap_or_default();
        let unsupported = unsupported(&wanted);
        let requests = wanted.requests.into_iter().flatten().filter_map(|request| {
            let exactly = request.exactly?;
            let count = exactly.count.unwrap_or(1).try_into().unwrap_or(0);
            Some(DeviceRequest {
                name: request.name,
                class: exactly.device_class_name,
                selectors: expressions(exactly.selectors),
                count: (exactly.allocation_mode.as_deref() != Some("All")).then_some(count),
            })
        });
        let constraints = wanted.constraints.into_iter().flatten();
        let allocation = status.allocation.map(|sent| {
            let results = sent.devices.and_then(|it| it.results).into_iter().flatten();
            // An administrator's access keeps nobody from a device.
            let taken = results.filter(|result| result.admin_access != Some(true));
            Allocation {
                devices: taken.map(|result| result.id).collect(),
                nodes: sent.node_selector,
            }
        });
        Self {
            owner: meta.controller().map(|it| it.uid.clone()),
            is_terminating: meta.is_terminating(),
            uid: meta.uid,
            requests: requests.collect(),
            matches: constraints
                .filter_map(|it| Some((it.match_attribute?, it.requests.unwrap_or_default())))
                .collect(),
            config: wanted.config.iter().flatten().map(|it| json!(it)).collect(),
            unsupported,
            allocation,
            reserved_for: status.reserved_for.unwrap_or_default(),
        }
    }

    pub(crate) fn is_reserved_for(&self, uid: &str) -> bool {
        self.reserved_for.iter().any(|consumer| consumer.uid == uid)
    }
}

fn unsupported(wanted: &ClaimedDevices) -> Option<&'static str> {
    for request in wanted.requests.iter().flatten() {
        let Some(exactly) = &request.exactly else { return Some("firstAvailable") };
        let mode = exactly.allocation_mode.as_deref();
        let keys = [
            ("adminAccess", exactly.admin_access == Some(true)),
            ("tolerations", exactly.tolerations.as_ref().is_some_and(|all| !all.is_empty())),
            ("capacity", exactly.capacity.is_some()),
            ("allocationMode", !matches!(mode, None | Some("ExactCount" | "All"))),
        ];
        if let Some((key, _)) = keys.into_iter().find(|(_, is_set)| *is_set) {
            return Some(key);
        }
    }
    let mut constraints = wanted.constraints.iter().flatten();
    constraints.any(|it| it.match_attribute.is_none()).then_some("distinctAttribute")
}
