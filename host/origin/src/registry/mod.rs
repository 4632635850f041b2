//! Pulling from and pushing to an OCI registry.

mod credentials;
mod layout;
mod reference;
mod session;
mod signatures;
mod transport;

use std::thread;
use std::time::Duration;

use heddle_sandbox::Component;
use oci_client::{Reference, RegistryOperation};

use self::session::Session;
use crate::provenance::MAX_MANIFEST;
use crate::{Artifact, Error, Provenance, digest_of};

/// For all that is small together: the login, the manifest and the signatures.
const PATIENCE: Duration = Duration::from_secs(15);

/// What a component's transfer may take beyond that.
const PULL_TIME_PER_MIB: Duration = Duration::from_secs(2);
const PUSH_TIME_PER_MIB: Duration = Duration::from_secs(8);

pub(crate) fn pull(text: &str) -> Result<Artifact, Error> {
    let reference = reference::parse(text)?;
    run(async {
        let (session, manifest, found) = within(PATIENCE, "answered", async {
            let session = Session::open(&reference, RegistryOperation::Pull).await?;
            let manifest = read_manifest(&session, &reference).await?;
            let found = signatures::find(&session, &digest_of(manifest.as_bytes())).await;
            Ok((session, manifest, found))
        })
        .await?;
        let layer = layout::component_layer(&manifest)?;
        let limit = time_for(layer.size, PULL_TIME_PER_MIB);
        let bytes = within(limit, "sent the component", session.blob(&layer)).await?;

        let pinned = reference::pinned(&reference, &digest_of(manifest.as_bytes()));
        let mut provenance = Provenance::of_manifest(manifest);
        provenance.add(found.signatures);
        let mut artifact = Artifact::new(bytes, provenance);
        artifact.reference = Some(pinned);
        artifact.unreadable = found.unreadable;
        Ok(artifact)
    })
}

async fn read_manifest(session: &Session, reference: &Reference) -> Result<String, Error> {
    let (what, name) = match (reference.digest(), reference.tag()) {
        (Some(digest), _) => ("digest", digest),
        (None, tag) => ("tag", tag.unwrap_or("latest")),
    };
    let manifest = session.manifest(name, MAX_MANIFEST).await?.ok_or_else(|| {
        let repository = reference.repository();
        Error::Registry(format!("the registry has no {what} `{name}` in `{repository}`"))
    })?;
    String::from_utf8(manifest).map_err(|_| Error::Artifact("the manifest is not text".into()))
}

/// Pushes `artifact`, of which `component` is the code, to `oci://HOST/NAME:TAG`. Returns that
/// reference with the manifest's digest, which is the same whenever the component is.
pub fn push(artifact: &Artifact, component: &Component, target: &str) -> Result<String, Error> {
    let reference = reference::parse(target)?;
    if reference.digest().is_some() {
        return Err(Error::Artifact("a push needs a tag, and no digest".into()));
    }
    let (config, manifest) = layout::describe(component)?;
    run(async {
        let opening = Session::open(&reference, RegistryOperation::Push);
        let session = within(PATIENCE, "answered", opening).await?;
        let limit = time_for(artifact.bytes().len(), PUSH_TIME_PER_MIB);
        let blobs = [artifact.bytes().to_vec(), config.into_bytes()];
        within(limit, "taken the component", session.push(blobs, &manifest)).await?;
        Ok(reference::pinned(&reference, &digest_of(manifest.as_bytes())))
    })
}

fn time_for(bytes: usize, per_mib: Duration) -> Duration {
    PATIENCE + per_mib * (bytes >> 20) as u32
}

async fn within<T>(
    limit: Duration,
    done: &str,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
        Err(Error::Registry(format!("the registry has not {done} within {}s", limit.as_secs())))
    })
}

/// On a thread of its own, since the caller may be inside another runtime.
fn run<T: Send>(work: impl Future<Output = Result<T, Error>> + Send) -> Result<T, Error> {
    let on_own_runtime = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Error::Registry(error.to_string()))?;
        let outcome = runtime.block_on(work);
        // A credential helper or a name lookup that hangs must not outlast the time limit.
        runtime.shutdown_background();
        outcome
    };
    thread::scope(|scope| scope.spawn(on_own_runtime).join())
        .unwrap_or_else(|_| Err(Error::Registry("the registry's answer is malformed".into())))
}
