//! Enrolment and quotes.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Bytes;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Identity {
    /// A `TPMT_PUBLIC`.
    pub ek: Bytes,
    /// Of the endorsement key, in DER.
    pub certificate: Option<Bytes>,
    /// A `TPMT_PUBLIC`.
    pub ak: Bytes,
}

/// For `TPM2_ActivateCredential`.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Credential {
    pub blob: Bytes,
    pub seed: Bytes,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Activation {
    pub secret: Bytes,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Pcr {
    pub bank: String,
    pub index: u8,
    /// In evidence only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Bytes>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Challenge {
    pub nonce: Bytes,
    pub pcrs: Vec<Pcr>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Evidence {
    /// A `TPMS_ATTEST`.
    pub quote: Bytes,
    /// A `TPMT_SIGNATURE`.
    pub signature: Bytes,
    pub pcrs: Vec<Pcr>,
    #[serde(default)]
    pub logs: Vec<Bytes>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Receipt {
    /// Why some of the logs' events have not become claims.
    pub warnings: Vec<String>,
}
