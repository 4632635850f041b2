//! Sigstore's bundles, of which only the signature counts: the key is the operator's, and no
//! transparency log is asked.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::Value;

use crate::provenance::{IN_TOTO, MAX_SIGNATURES, SIGNING, Signature};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Bundle {
    message_signature: Option<MessageSignature>,
    dsse_envelope: Option<Envelope>,
    /// Where cosign 2 puts a blob's signature.
    base64_signature: Option<String>,
}

#[derive(Deserialize)]
struct MessageSignature {
    signature: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    payload: String,
    payload_type: String,
    signatures: Vec<EnvelopeSignature>,
}

#[derive(Deserialize)]
struct EnvelopeSignature {
    sig: String,
}

/// A bundle that attests something, such as a bill of materials, has none.
pub(crate) fn signatures(json: &[u8]) -> Result<Vec<Signature>, String> {
    let bundle: Bundle =
        serde_json::from_slice(json).map_err(|error| format!("it is no bundle: {error}"))?;
    let of_blob = bundle.message_signature.map(|it| it.signature).or(bundle.base64_signature);
    let signatures = match (of_blob, bundle.dsse_envelope) {
        (Some(signature), _) => vec![Signature::Blob { signature }],
        (None, Some(envelope)) => envelope.into_signatures(),
        (None, None) => return Err("the bundle holds no signature".into()),
    };
    signatures.iter().try_for_each(Signature::check_form)?;
    Ok(signatures)
}

impl Envelope {
    fn into_signatures(self) -> Vec<Signature> {
        let statement = BASE64_STANDARD.decode(&self.payload).unwrap_or_default();
        let statement: Value = serde_json::from_slice(&statement).unwrap_or_default();
        if self.payload_type != IN_TOTO || statement["predicateType"] != SIGNING {
            return Vec::new();
        }
        let with_payload = |own: EnvelopeSignature| Signature::Bundle {
            payload: self.payload.clone(),
            signature: own.sig,
        };
        self.signatures.into_iter().take(MAX_SIGNATURES).map(with_payload).collect()
    }
}
