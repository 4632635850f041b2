//! A policy, in a file and in a request.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Json, Quantity, Text};

#[derive(Default, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Policies {
    /// Decides who may borrow what.
    pub sharing: Option<Policy>,
    /// Judges nodes, and admits work to them.
    pub trust: Option<Policy>,
    /// A sharing policy from which every loan needs a grant too.
    pub ceiling: Option<Policy>,
    /// Files of public keys. One must have signed any component.
    #[serde(default)]
    pub signed_by: Vec<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Policy {
    /// `builtin:NAME`, the path of a component, or `oci://HOST/NAME:TAG`.
    pub module: String,
    /// The policy's own settings.
    pub config: Option<Json>,
    /// What each call may use.
    pub budget: Option<BudgetSpec>,
    /// The SHA-256 of the only component that may be loaded.
    pub digest: Option<Text>,
    /// Files of public keys. One must have signed the component.
    #[serde(default)]
    pub signed_by: Vec<String>,
}

/// A policy for a server to load.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct PolicySpec {
    /// `builtin:NAME`, the digest of a component that has been uploaded, or for an admin an `oci://`
    /// reference. With `config` or `budget` it may be left out, and is then the live policy's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<String>,
    /// What to call a component, such as its file's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// Left out, it is the live policy's if both are the same built-in or both are components.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Value>)]
    pub config: Option<Json>,
    /// Left out, it is the live policy's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<BudgetSpec>,
    /// Of an uploaded component: `signatures`, and the `manifest` that they sign, as text.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<IndexMap<String, Json>>)]
    pub provenance: Option<Json>,
}

/// What each call of a policy may use.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct BudgetSpec {
    /// Such as `500M`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fuel: Option<Quantity>,
    /// Such as `256Mi`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Quantity>,
}
