//! A node and what it has proved. A request has other keys than a file, and so its own type.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Amount, Line, Text, TextOr};

/// One node, or several that are alike.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Node {
    /// With `count`, each gets a number after it.
    pub name: String,
    /// How many such nodes there are.
    pub count: Option<usize>,
    /// Naming one makes it.
    pub partition: Option<String>,
    /// For locality, and as the scope of a `count`.
    pub rack: Option<String>,
    /// What a job's info gives.
    pub address: Option<String>,
    /// Such as `{cpu: 32, memory: 256Gi, gpu: 8}`.
    #[serde(default)]
    pub resources: IndexMap<String, Amount>,
    /// What constraints test.
    #[serde(default)]
    #[schema(value_type = IndexMap<String, Line>)]
    pub attributes: IndexMap<String, Option<Line>>,
    /// Claims that a simulation takes as verified at time 0.
    pub evidence: Option<Evidence>,
}

/// As under `nodes` in a scenario, without `count` and `evidence`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct NodeSpec {
    /// If it is given, that of the path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Naming one makes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition: Option<String>,
    /// For locality, and as the scope of a `count`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rack: Option<String>,
    /// What a job's info gives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// Such as `{cpu: 32, memory: 256Gi, gpu: 8}`.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub resources: IndexMap<String, Amount>,
    /// What constraints test.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    #[schema(value_type = IndexMap<String, Line>)]
    pub attributes: IndexMap<String, Option<Line>>,
}

/// Attributes to set, or with `None`, to remove.
pub type Labels = IndexMap<String, Option<Line>>;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Evidence {
    /// Digests in hex, by index or by `BANK:INDEX`.
    pub pcrs: IndexMap<String, Text>,
    /// The default is `sha256`.
    pub bank: Option<String>,
    /// By PCR, what was measured into it.
    #[serde(default)]
    pub events: IndexMap<String, Option<Vec<Measured>>>,
    /// Whether it was on.
    pub secure_boot: Option<bool>,
}

/// As a node's `evidence` in a scenario, with the TPM's counters.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Claims {
    /// Digests in hex, by index or by `BANK:INDEX`.
    pub pcrs: IndexMap<String, Text>,
    /// The default is `sha256`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bank: Option<String>,
    /// By PCR, what was measured into it.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub events: IndexMap<String, Option<Vec<Measured>>>,
    /// Whether it was on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secure_boot: Option<bool>,
    /// A change in this or in `restarts` is a reboot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resets: Option<u32>,
    /// How often the TPM has resumed since its last reset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restarts: Option<u32>,
    /// The version of the TPM's firmware.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub firmware: Option<u64>,
}

/// A digest in hex, or one with its data.
pub type Measured = TextOr<Measurement>;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Measurement {
    /// In hex.
    pub digest: Text,
    /// In hex.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Text>,
}
