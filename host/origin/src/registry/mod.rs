//! Pulling from and pushing to an OCI registry.
//!
//! The types are `oci-spec`'s, and the requests are made here. `oci-client` 0.18 cannot be used: it
//! reads answers of any size, logs a token service's refusal whole, and sends the login along on the
//! second of two redirects within another host.

mod credentials;
mod layout;
mod login;
mod reference;
mod session;
mod signatures;
mod transport;

use std::time::Duration;

use heddle_sandbox::Component;
use oci_spec::distribution::Reference;

use self::login::Access;
use self::session::Session;
use self::transport::Deadline;
use crate::provenance::MAX_MANIFEST;
use crate::{Artifact, Error, Provenance, digest_of};

/// For all that is small together: the login, the manifest and the signatures.
const PATIENCE: Duration = Duration::from_secs(15);

/// What a component's transfer may take beyond as much again.
const PULL_TIME_PER_MIB: Duration = Duration::from_secs(2);
const PUSH_TIME_PER_MIB: Duration = Duration::from_secs(8);

pub(crate) fn pull(text: &str) -> Result<Artifact, Error> {
    let reference = reference::parse(text)?;
    let mut session = Session::open(&reference, Access::Pull, Deadline::new(PATIENCE, "answered"))?;
    let manifest = read_manifest(&session, &reference)?;
    let manifest_digest = digest_of(manifest.as_bytes());
    let layer = layout::component_layer(&manifest)?;
    let found = signatures::find(&session, &manifest_digest);

    let time = time_for(layer.size, PULL_TIME_PER_MIB);
    session.set_deadline(Deadline::new(time, "sent the component"));
    let bytes = session.blob(&layer)?;

    let mut provenance = Provenance::of_manifest(manifest);
    provenance.add(found.signatures);
    let mut artifact = Artifact::new(bytes, provenance);
    artifact.reference = Some(reference::resolved(&reference, &manifest_digest));
    artifact.unreadable = found.unreadable;
    Ok(artifact)
}

fn read_manifest(session: &Session, reference: &Reference) -> Result<String, Error> {
    let (what, name) = match (reference.digest(), reference.tag()) {
        (Some(digest), _) => ("digest", digest),
        (None, tag) => ("tag", tag.unwrap_or("latest")),
    };
    let manifest = session.manifest(name, MAX_MANIFEST)?.ok_or_else(|| {
        let repository = reference.repository();
        Error::Registry(format!("the registry has no {what} `{name}` in `{repository}`"))
    })?;
    String::from_utf8(manifest).map_err(|_| Error::Artifact("the manifest is not text".into()))
}

/// Pushes `artifact`, of which `component` is the code, to `oci://HOST/NAME:TAG`. Returns that
/// reference with the manifest's digest, which is the same whenever the component is.
pub fn push(artifact: &Artifact, component: &Component, target: &str) -> Result<String, Error> {
    let reference = reference::parse(target)?;
    let (Some(tag), None) = (reference.tag(), reference.digest()) else {
        return Err(Error::Artifact("a push needs a tag, and no digest".into()));
    };
    let (config, manifest) = layout::describe(component)?;
    let mut session = Session::open(&reference, Access::Push, Deadline::new(PATIENCE, "answered"))?;
    session.push_blob(config.as_bytes())?;

    let time = time_for(artifact.bytes().len(), PUSH_TIME_PER_MIB);
    session.set_deadline(Deadline::new(time, "taken the component"));
    session.push_blob(artifact.bytes())?;
    session.push_manifest(tag, &manifest)?;
    Ok(reference::resolved(&reference, &digest_of(manifest.as_bytes())))
}

fn time_for(bytes: usize, per_mib: Duration) -> Duration {
    PATIENCE + per_mib * (bytes >> 20) as u32
}
