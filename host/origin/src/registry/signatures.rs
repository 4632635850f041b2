//! Where cosign puts an artifact's signatures.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::{StreamExt, stream};
use oci_client::manifest::{OciDescriptor, OciImageIndex, OciImageManifest};
use serde::de::DeserializeOwned;

use super::session::{Blob, Session};
use crate::provenance::{MAX_SIGNATURES, Signature};
use crate::{Error, bundle};

const SIMPLE_SIGNING: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";

/// Each version of the bundle's media type begins with this.
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";

/// What the index under a tag may give as a bundle's type.
const UNTYPED: &str = "application/vnd.oci.empty.v1+json";

/// Of a manifest, an index or a layer on the way to a signature.
const MAX_PART: usize = 1 << 20;

/// Half of the signatures are kept for each form, so that neither crowds the other out.
const MAX_OF_A_FORM: usize = MAX_SIGNATURES / 2;

const REQUESTS_AT_ONCE: usize = 8;

#[derive(Default)]
pub(super) struct Found {
    pub(super) signatures: Vec<Signature>,
    /// These matter only if a signature is required and none of the others will do.
    pub(super) unreadable: Vec<String>,
}

type Outcome = Result<Vec<Signature>, Error>;

/// Those of the manifest with this digest.
pub(super) async fn find(session: &Session, digest: &str) -> Found {
    let (tagged, bundled) = tokio::join!(under_tag(session, digest), in_bundles(session, digest));
    let mut found = Found::default();
    for outcomes in [tagged, bundled] {
        for outcome in outcomes.unwrap_or_else(|error| vec![Err(error)]) {
            match outcome {
                Ok(signatures) => found.signatures.extend(signatures),
                Err(error) => found.unreadable.push(error.to_string()),
            }
        }
    }
    found
}

async fn under_tag(session: &Session, digest: &str) -> Result<Vec<Outcome>, Error> {
    let tag = format!("{}.sig", digest.replace(':', "-"));
    let Some(manifest) = session.manifest(&tag, MAX_PART).await? else { return Ok(Vec::new()) };
    let mut layers = parse::<OciImageManifest>(&manifest)?.layers;
    layers.retain(|layer| layer.media_type == SIMPLE_SIGNING);
    Ok(read_newest(layers, |layer| simple_signature(session, layer)).await)
}

async fn simple_signature(session: &Session, layer: OciDescriptor) -> Outcome {
    let payload = BASE64_STANDARD.encode(session.blob(&Blob::of(&layer, MAX_PART)?).await?);
    let signature = layer.annotations.unwrap_or_default().remove(SIGNATURE_ANNOTATION);
    let signature = Signature::Tag { payload, signature: signature.unwrap_or_default() };
    signature.check_form().map_err(Error::Artifact)?;
    Ok(vec![signature])
}

async fn in_bundles(session: &Session, digest: &str) -> Result<Vec<Outcome>, Error> {
    let Some(index) = referrers(session, digest).await? else { return Ok(Vec::new()) };
    let mut entries = parse::<OciImageIndex>(&index)?.manifests;
    entries.retain(|entry| {
        entry.artifact_type.as_deref().is_none_or(|own| own == UNTYPED || own.starts_with(BUNDLE))
    });
    Ok(read_newest(entries, |entry| bundled_signatures(session, entry.digest)).await)
}

/// A registry without the referrers API has the index under a tag. Not every such registry says 404.
async fn referrers(session: &Session, digest: &str) -> Result<Option<Vec<u8>>, Error> {
    let by_api = session.referrers(digest, MAX_PART).await;
    if let Ok(Some(_)) = by_api {
        return by_api;
    }
    match session.manifest(&digest.replace(':', "-"), MAX_PART).await? {
        Some(index) => Ok(Some(index)),
        None => by_api,
    }
}

async fn bundled_signatures(session: &Session, digest: String) -> Outcome {
    let Some(manifest) = session.manifest(&digest, MAX_PART).await? else { return Ok(Vec::new()) };
    let layers = parse::<OciImageManifest>(&manifest)?.layers;
    let Some(layer) = layers.iter().find(|layer| layer.media_type.starts_with(BUNDLE)) else {
        return Ok(Vec::new());
    };
    bundle::signatures(&session.blob(&Blob::of(layer, MAX_PART)?).await?).map_err(Error::Artifact)
}

/// cosign appends, so the last of the `places` are the newest.
async fn read_newest<T, F: Future<Output = Outcome>>(
    places: Vec<T>,
    read: impl FnMut(T) -> F,
) -> Vec<Outcome> {
    let total = places.len();
    let reads = Vec::from_iter(places.into_iter().rev().take(MAX_OF_A_FORM).map(read));
    let mut outcomes: Vec<_> = stream::iter(reads).buffered(REQUESTS_AT_ONCE).collect().await;
    if total > MAX_OF_A_FORM {
        let cause = format!("it has {total} of one form, and only the last {MAX_OF_A_FORM} count");
        outcomes.push(Err(Error::Artifact(cause)));
    }
    outcomes
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(json)
        .map_err(|_| Error::Artifact("the manifest of a signature is malformed".into()))
}
