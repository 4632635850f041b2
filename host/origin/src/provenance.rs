//! A component's manifest and signatures, and what they prove.
//!
//! Nothing in them is believed: a key vouches for a payload, the payload for the manifest, and the
//! manifest for the component. So they can come from anyone, and are checked without a registry.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::digest_of;
use crate::keys::Key;

pub(crate) const MAX_MANIFEST: usize = 64 << 10;
pub(crate) const MAX_SIGNATURES: usize = 32;

/// Of one signature with its payload, in base64. cosign's take under 1 KiB.
const MAX_SIGNATURE: usize = 8 << 10;

/// The `payloadType` of the envelopes that cosign signs.
pub(crate) const IN_TOTO: &str = "application/vnd.in-toto+json";

/// Tells a statement that is a signature from one that attests something, such as a failed scan.
pub(crate) const SIGNING: &str = "https://sigstore.dev/cosign/sign/v1";

/// Its serde form is stored, and is part of the server's API.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provenance {
    /// As the registry has sent it, since its digest is what is signed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    manifest: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    signatures: Vec<Signature>,
}

/// Each field is in base64.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "form", rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) enum Signature {
    /// Of `cosign sign-blob`, over the component itself.
    Blob { signature: String },
    /// Of `cosign sign`, under the tag `sha256-HEX.sig`.
    Tag { payload: String, signature: String },
    /// Of `cosign sign`, in a bundle: a DSSE envelope around an in-toto statement.
    Bundle { payload: String, signature: String },
}

pub(crate) enum Finding {
    Signed,
    /// The key has signed only the artifact with this other digest.
    SignedOther(String),
    Nothing,
}

impl Provenance {
    #[cfg(feature = "registries")]
    pub(crate) fn of_manifest(manifest: String) -> Self {
        Self { manifest: Some(manifest), signatures: Vec::new() }
    }

    /// Reads what an uploader sends with a component.
    pub fn from_json(json: &str) -> Result<Self, String> {
        let provenance: Self = serde_json::from_str(json).map_err(|error| error.to_string())?;
        if provenance.manifest.as_ref().is_some_and(|manifest| manifest.len() > MAX_MANIFEST) {
            return Err(format!("the manifest is over the limit of {} KiB", MAX_MANIFEST >> 10));
        }
        if provenance.signatures.len() > MAX_SIGNATURES {
            return Err(format!("there are over {MAX_SIGNATURES} signatures"));
        }
        provenance.signatures.iter().try_for_each(Signature::check_form)?;
        Ok(provenance)
    }

    pub(crate) fn add(&mut self, signatures: impl IntoIterator<Item = Signature>) {
        self.signatures.extend(signatures);
        self.signatures.truncate(MAX_SIGNATURES);
    }

    /// Whether it has neither a manifest nor a signature.
    pub fn is_empty(&self) -> bool {
        self.manifest.is_none() && self.signatures.is_empty()
    }

    /// How many signatures it has, good or not.
    pub fn signatures(&self) -> usize {
        self.signatures.len()
    }

    /// What a registry calls the artifact.
    pub fn manifest_digest(&self) -> Option<String> {
        self.manifest.as_ref().map(|manifest| digest_of(manifest.as_bytes()))
    }

    /// What `key` says of the component with this digest.
    pub(crate) fn finding(&self, key: &Key, component: &str) -> Finding {
        let manifest = self.manifest_digest().filter(|_| self.has_layer(component));
        let mut finding = Finding::Nothing;
        for signature in &self.signatures {
            let Some(subject) = signature.subject(key, component) else { continue };
            if subject == component || Some(&subject) == manifest.as_ref() {
                return Finding::Signed;
            }
            finding = Finding::SignedOther(subject);
        }
        finding
    }

    fn has_layer(&self, component: &str) -> bool {
        let manifest = self.manifest.as_deref().unwrap_or_default();
        let manifest: Value = serde_json::from_str(manifest).unwrap_or_default();
        let layers = manifest["layers"].as_array().map_or(&[][..], Vec::as_slice);
        matches!(layers, [only] if only["digest"] == component)
    }
}

impl Signature {
    pub(crate) fn check_form(&self) -> Result<(), String> {
        let (payload, signature) = self.parts();
        if payload.len() + signature.len() > MAX_SIGNATURE {
            return Err(format!("a signature is over the limit of {} KiB", MAX_SIGNATURE >> 10));
        }
        match BASE64_STANDARD.decode(payload).and(BASE64_STANDARD.decode(signature)) {
            Ok(_) => Ok(()),
            Err(_) => Err("a signature is not in base64".into()),
        }
    }

    fn parts(&self) -> (&str, &str) {
        match self {
            Self::Blob { signature } => ("", signature),
            Self::Tag { payload, signature } | Self::Bundle { payload, signature } => {
                (payload, signature)
            }
        }
    }

    /// The digest that `key` vouches for with this signature, if it does for any.
    fn subject(&self, key: &Key, component: &str) -> Option<String> {
        let (payload, signature) = self.parts();
        let payload = BASE64_STANDARD.decode(payload).ok()?;
        let signature = BASE64_STANDARD.decode(signature).ok()?;
        let (signed, subject) = match self {
            Self::Blob { .. } => (component.to_owned(), component.to_owned()),
            Self::Tag { .. } => (digest_of(&payload), subject_of_tag(&payload)?),
            Self::Bundle { .. } => (digest_of(&envelope(&payload)), subject_of_bundle(&payload)?),
        };
        key.has_signed(&signed, &signature).then_some(subject)
    }
}

fn subject_of_tag(payload: &[u8]) -> Option<String> {
    let payload: Value = serde_json::from_slice(payload).ok()?;
    let critical = &payload["critical"];
    if critical["type"] != "cosign container image signature" {
        return None;
    }
    critical["image"]["docker-manifest-digest"].as_str().map(String::from)
}

fn subject_of_bundle(payload: &[u8]) -> Option<String> {
    let statement: Value = serde_json::from_slice(payload).ok()?;
    if statement["predicateType"] != SIGNING {
        return None;
    }
    Some(format!("sha256:{}", statement["subject"][0]["digest"]["sha256"].as_str()?))
}

/// The bytes that DSSE signs for a statement.
fn envelope(payload: &[u8]) -> Vec<u8> {
    let head = format!("DSSEv1 {} {IN_TOTO} {} ", IN_TOTO.len(), payload.len());
    [head.as_bytes(), payload].concat()
}
