//! What a scenario file says, and the requests that have the shape of its parts.
//!
//! The comments on types and fields are the descriptions in `heddle schema` and in the OpenAPI
//! document. The types are read by `heddle-scenario`, which takes more spellings than JSON has:
//! any scalar may be quoted, one item may stand for a list, and a key that is null is absent.
//!
//! A `String` here is a name: one line that is not blank. Other text is a [`Line`] or a [`Text`].

mod cluster;
mod drivers;
mod job;
mod node;
mod policy;
mod timeline;
mod values;

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use utoipa::ToSchema;

pub use self::cluster::*;
pub use self::drivers::*;
pub use self::job::*;
pub use self::node::*;
pub use self::policy::*;
pub use self::timeline::*;
pub use self::values::*;

type NodeOrPath = TextOr<Node>;
type JobOrPath = TextOr<JobSpec>;

/// One scenario file. Since files merge, it needs no key.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Scenario {
    /// The declared types of keys.
    pub attributes: Option<IndexMap<String, AttributeType>>,
    /// What resources are counted in, where their names would suggest the other unit.
    pub units: Option<IndexMap<String, ResourceUnit>>,
    /// Sets of nodes that are lent as one.
    #[serde(default)]
    pub partitions: IndexMap<String, Partition>,
    /// Nodes, or paths of CSV files.
    // There may be a million, so the reader takes these and the jobs one at a time.
    #[schema(value_type = Option<Vec<NodeOrPath>>)]
    pub nodes: Option<IgnoredAny>,
    /// The default is one queue, `default`.
    pub queues: Option<IndexMap<String, Queue>>,
    /// For top-level queues that are made when a job first names them.
    pub queue_template: Option<Queue>,
    /// Pick a job's queue by its user.
    #[serde(default)]
    pub queue_mappings: Vec<Mapping>,
    /// Each user's, the primary one first.
    pub groups: Option<IndexMap<String, Vec<String>>>,
    /// The default is `builtin:yarn`, and no trust policy.
    pub policies: Option<Policies>,
    /// Outside figures that policies read and grants test.
    #[schema(value_type = Option<IndexMap<String, Text>>)]
    pub data: Option<IndexMap<String, Option<Text>>>,
    /// How the loop behaves.
    pub scheduler: Option<Scheduler>,
    /// For `heddle serve`.
    pub server: Option<Server>,
    /// For `heddle kube`.
    pub kubernetes: Option<Kubernetes>,
    /// Jobs, or paths of CSV files.
    #[schema(value_type = Option<Vec<JobOrPath>>)]
    pub jobs: Option<IgnoredAny>,
    /// What happens during a simulation.
    #[serde(default)]
    pub events: Vec<Event>,
    /// The date of time 0. The default is 1970-01-01.
    pub start: Option<Text>,
    /// The default is until nothing more can happen.
    pub until: Option<Duration>,
    /// What should come of it.
    #[serde(default)]
    pub expect: Vec<Expectation>,
}
