//! Where cosign puts an artifact's signatures.

use std::collections::HashMap;
use std::thread;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use oci_spec::image::{Descriptor, ImageIndex, ImageManifest};
use serde::de::DeserializeOwned;

use super::session::{Blob, Session};
use crate::provenance::{MAX_SIGNATURES, SIGNING, Signature};
use crate::{Error, bundle};

const SIMPLE_SIGNING: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const PREDICATE_ANNOTATION: &str = "dev.sigstore.bundle.predicateType";

/// Each version of the bundle's media type begins with this.
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";

/// What the index under a tag may give as a bundle's type.
const UNTYPED: &str = "application/vnd.oci.empty.v1+json";

/// Of a manifest, an index or a layer on the way to a signature.
const MAX_PART: usize = 1 << 20;

/// Half of the signatures are kept for each form, so that neither crowds the other out.
const MAX_OF_A_FORM: usize = MAX_SIGNATURES / 2;

/// An index under a tag does not tell signatures from attestations, of which there may be many.
const MAX_PLACES: usize = 512;

const REQUESTS_AT_ONCE: usize = 8;

#[derive(Default)]
pub(super) struct Found {
    pub(super) signatures: Vec<Signature>,
    /// These matter only if a signature is required and none of the others will do.
    pub(super) unreadable: Vec<String>,
}

type Signatures = Result<Vec<Signature>, Error>;

/// Those of the manifest with this digest.
pub(super) fn find(session: &Session, digest: &str) -> Found {
    let mut found = Found::default();
    found.gather(layers_under_tag(session, digest), |layer| simple_signature(session, layer));
    found.gather(bundles(session, digest), |manifest| bundled_signatures(session, manifest));
    found
}

impl Found {
    /// Reads the `places` of one form from the last, since cosign appends.
    fn gather(
        &mut self,
        places: Result<Vec<Descriptor>, Error>,
        read: impl Fn(&Descriptor) -> Signatures + Sync,
    ) {
        let mut places = match places {
            Ok(places) => places,
            Err(error) => return self.unreadable.push(error.to_string()),
        };
        places.reverse();
        let mut signatures = Vec::new();
        for (index, batch) in places.chunks(REQUESTS_AT_ONCE).enumerate() {
            let seen = index * REQUESTS_AT_ONCE;
            if signatures.len() >= MAX_OF_A_FORM || seen >= MAX_PLACES {
                let total = places.len();
                self.unreadable.push(format!("only {seen} of {total} places have been looked at"));
                break;
            }
            for outcome in in_parallel(batch, &read) {
                match outcome {
                    Ok(more) => signatures.extend(more),
                    Err(error) => self.unreadable.push(error.to_string()),
                }
            }
        }
        self.unreadable.dedup();
        self.signatures.extend(signatures.into_iter().take(MAX_OF_A_FORM));
    }
}

fn in_parallel(
    places: &[Descriptor],
    read: &(impl Fn(&Descriptor) -> Signatures + Sync),
) -> Vec<Signatures> {
    thread::scope(|scope| {
        let readers = Vec::from_iter(places.iter().map(|place| scope.spawn(move || read(place))));
        readers.into_iter().map(|reader| reader.join().expect("no reader panics")).collect()
    })
}

fn layers_under_tag(session: &Session, digest: &str) -> Result<Vec<Descriptor>, Error> {
    let tag = format!("{}.sig", digest.replace(':', "-"));
    let Some(manifest) = session.manifest(&tag, MAX_PART)? else { return Ok(Vec::new()) };
    let mut layers = parse::<ImageManifest>(&manifest)?.layers().clone();
    layers.retain(|layer| layer.media_type().as_ref() == SIMPLE_SIGNING);
    Ok(layers)
}

fn simple_signature(session: &Session, layer: &Descriptor) -> Signatures {
    let payload = BASE64_STANDARD.encode(session.blob(&Blob::of(layer, MAX_PART)?)?);
    let signature = annotation(layer.annotations(), SIGNATURE_ANNOTATION).unwrap_or_default();
    let signature = Signature::Tag { payload, signature: signature.to_owned() };
    signature.check_form().map_err(Error::Artifact)?;
    Ok(vec![signature])
}

/// Those of the manifests that refer to this one which may be bundles with a signature.
fn bundles(session: &Session, digest: &str) -> Result<Vec<Descriptor>, Error> {
    let Some(index) = referrers(session, digest)? else { return Ok(Vec::new()) };
    let mut manifests = parse::<ImageIndex>(&index)?.manifests().clone();
    manifests.retain(|manifest| {
        let own = manifest.artifact_type().as_ref().map_or(UNTYPED, AsRef::as_ref);
        (own == UNTYPED || own.starts_with(BUNDLE)) && !is_attestation(manifest.annotations())
    });
    Ok(manifests)
}

/// A registry without the referrers API has the index under a tag. Not every such registry says 404.
fn referrers(session: &Session, digest: &str) -> Result<Option<Vec<u8>>, Error> {
    let by_api = session.referrers(digest, MAX_PART);
    if let Ok(Some(_)) = by_api {
        return by_api;
    }
    match session.manifest(&digest.replace(':', "-"), MAX_PART)? {
        Some(index) => Ok(Some(index)),
        None => by_api,
    }
}

fn bundled_signatures(session: &Session, place: &Descriptor) -> Signatures {
    let Some(manifest) = session.manifest(place.digest().as_ref(), MAX_PART)? else {
        return Ok(Vec::new());
    };
    let manifest = parse::<ImageManifest>(&manifest)?;
    let layer = manifest.layers().iter().find(|it| it.media_type().as_ref().starts_with(BUNDLE));
    match layer {
        Some(layer) if !is_attestation(manifest.annotations()) => {
            let bundle = session.blob(&Blob::of(layer, MAX_PART)?)?;
            bundle::signatures(&bundle).map_err(Error::Artifact)
        }
        _ => Ok(Vec::new()),
    }
}

type Annotations = Option<HashMap<String, String>>;

fn annotation<'a>(annotations: &'a Annotations, key: &str) -> Option<&'a str> {
    annotations.as_ref()?.get(key).map(String::as_str)
}

/// This only spares a download. What a bundle is, its signed statement says.
fn is_attestation(annotations: &Annotations) -> bool {
    annotation(annotations, PREDICATE_ANNOTATION).is_some_and(|predicate| predicate != SIGNING)
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(json)
        .map_err(|_| Error::Artifact("the manifest of a signature is malformed".into()))
}
