//! The manifests and blobs of one repository.

use std::sync::{Mutex, MutexGuard};

use oci_spec::distribution::Reference;
use oci_spec::image::{Descriptor, DigestAlgorithm};
use ureq::http::{Method, StatusCode};
use url::Url;

use super::layout::MANIFEST;
use super::login::{Access, Login};
use super::transport::{Answer, Deadline, Request, Transport};
use crate::{Error, digest_of};

/// A registry calls a manifest unknown unless the request names its type.
const ANY_MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json, \
    application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, \
    application/vnd.docker.distribution.manifest.list.v2+json";

const BYTES: &str = "application/octet-stream";

/// A blob as a manifest announces it.
pub(super) struct Blob {
    digest: String,
    pub(super) size: usize,
}

impl Blob {
    pub(super) fn of(descriptor: &Descriptor, limit: usize) -> Result<Self, Error> {
        if *descriptor.digest().algorithm() != DigestAlgorithm::Sha256 {
            return Err(Error::Artifact("its manifest has a digest that is no SHA-256".into()));
        }
        match usize::try_from(descriptor.size()) {
            Ok(size) if size <= limit => Ok(Self { digest: descriptor.digest().to_string(), size }),
            _ => Err(Error::Artifact(format!(
                "its layer of {} bytes is over the limit of {} MiB",
                descriptor.size(),
                limit >> 20
            ))),
        }
    }
}

pub(super) struct Session {
    reference: Reference,
    access: Access,
    transport: Transport,
    login: Mutex<Login>,
}

impl Session {
    pub(super) fn open(
        reference: &Reference,
        access: Access,
        deadline: Deadline,
    ) -> Result<Self, Error> {
        let transport = Transport::open(reference.resolve_registry(), deadline)?;
        Ok(Self { reference: reference.clone(), access, transport, login: Mutex::default() })
    }

    pub(super) fn set_deadline(&mut self, deadline: Deadline) {
        self.transport.deadline = deadline;
    }

    /// By tag or by digest. `None` is one that the registry does not have.
    pub(super) fn manifest(&self, name: &str, limit: usize) -> Result<Option<Vec<u8>>, Error> {
        let manifest = self.read_manifest(&format!("manifests/{name}"), limit)?;
        if let Some(manifest) = &manifest
            && name.starts_with("sha256:")
        {
            check_digest(manifest, name, "manifest")?;
        }
        Ok(manifest)
    }

    /// The index of the artifacts that refer to a manifest, if the registry has that API.
    pub(super) fn referrers(&self, digest: &str, limit: usize) -> Result<Option<Vec<u8>>, Error> {
        self.read_manifest(&format!("referrers/{digest}"), limit)
    }

    fn read_manifest(&self, path: &str, limit: usize) -> Result<Option<Vec<u8>>, Error> {
        let Some(answer) = self.get(path, ANY_MANIFEST)? else { return Ok(None) };
        let manifest = answer.body(limit)?.ok_or_else(|| {
            let limit = limit >> 10;
            Error::Artifact(format!("the registry sends a manifest over the limit of {limit} KiB"))
        })?;
        Ok(Some(manifest))
    }

    pub(super) fn blob(&self, Blob { digest, size }: &Blob) -> Result<Vec<u8>, Error> {
        let Some(answer) = self.get(&format!("blobs/{digest}"), "*/*")? else {
            return Err(Error::Registry(format!("the registry lacks the layer {digest}")));
        };
        let Some(bytes) = answer.body(*size)? else {
            return Err(Error::Registry(format!(
                "the layer does not match its digest: the registry sends more than its {size} bytes"
            )));
        };
        check_digest(&bytes, digest, "layer")?;
        Ok(bytes)
    }

    /// In one piece, which every registry takes.
    pub(super) fn push_blob(&self, bytes: &[u8]) -> Result<(), Error> {
        let begun = self.write(Method::POST, self.url("blobs/uploads/"), BYTES, &[])?;
        let Some(mut url) = begun.location() else {
            return Err(Error::Registry("the registry names no place for the upload".into()));
        };
        url.query_pairs_mut().append_pair("digest", &digest_of(bytes));
        self.write(Method::PUT, url, BYTES, bytes).map(drop)
    }

    pub(super) fn push_manifest(&self, tag: &str, manifest: &str) -> Result<(), Error> {
        let url = self.url(&format!("manifests/{tag}"));
        self.write(Method::PUT, url, MANIFEST, manifest.as_bytes()).map(drop)
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.transport.base.clone();
        url.set_path(&format!("/v2/{}/{path}", self.reference.repository()));
        url
    }

    fn get(&self, path: &str, media_type: &str) -> Result<Option<Answer>, Error> {
        let answer = self.send(&Request::get(self.url(path), media_type))?;
        match answer.status() {
            StatusCode::OK => Ok(Some(answer)),
            StatusCode::NOT_FOUND => Ok(None),
            _ => Err(self.login().refusal(answer)),
        }
    }

    fn write(
        &self,
        method: Method,
        url: Url,
        media_type: &str,
        body: &[u8],
    ) -> Result<Answer, Error> {
        let answer = self.send(&Request { method, url, media_type, body })?;
        if answer.status().is_success() { Ok(answer) } else { Err(self.login().refusal(answer)) }
    }

    /// Logs in when the registry asks, which it does again if a token expires.
    fn send(&self, request: &Request<'_>) -> Result<Answer, Error> {
        // An upload's place may be on another host. That gets no login, and may not ask for one.
        let is_registry = |url: &Url| url.origin() == self.transport.base.origin();
        let send = || {
            let header = self.login().header().filter(|_| is_registry(&request.url));
            self.transport.send(request, header.as_deref())
        };
        let answer = send()?;
        if answer.status() != StatusCode::UNAUTHORIZED || !is_registry(&answer.url) {
            return Ok(answer);
        }
        self.login().renew(&answer, &self.transport, &self.reference, self.access)?;
        send()
    }

    fn login(&self) -> MutexGuard<'_, Login> {
        self.login.lock().expect("no holder panics")
    }
}

fn check_digest(bytes: &[u8], expected: &str, what: &str) -> Result<(), Error> {
    let found = digest_of(bytes);
    if found == expected {
        return Ok(());
    }
    Err(Error::Registry(format!(
        "the {what} does not match its digest: the registry has sent {found} for {expected}"
    )))
}
