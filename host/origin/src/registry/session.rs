//! One repository of a registry, logged in to.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http_auth::ChallengeParser;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError as Failure, OciEnvelope};
use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE, OciDescriptor,
};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use reqwest::header::{HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Response, StatusCode, Url};

use super::credentials::{self, Login};
use super::transport::{self, Transport};
use crate::{Error, digest_of};

/// A registry calls a manifest unknown unless the request names its type.
const MANIFEST_TYPES: [&str; 4] = [
    OCI_IMAGE_MEDIA_TYPE,
    OCI_IMAGE_INDEX_MEDIA_TYPE,
    IMAGE_MANIFEST_MEDIA_TYPE,
    IMAGE_MANIFEST_LIST_MEDIA_TYPE,
];

/// Of the body of a refusal.
const MAX_REFUSAL: usize = 16 << 10;

/// A blob as a manifest announces it.
pub(super) struct Blob {
    pub(super) digest: String,
    pub(super) size: usize,
}

impl Blob {
    pub(super) fn of(descriptor: &OciDescriptor, limit: usize) -> Result<Self, Error> {
        let hex = descriptor.digest.strip_prefix("sha256:").unwrap_or_default();
        if hex.len() != 64 || hex::decode(hex).is_err() {
            return Err(Error::Artifact("its manifest has a digest that is no SHA-256".into()));
        }
        match usize::try_from(descriptor.size) {
            Ok(size) if size <= limit => Ok(Self { digest: descriptor.digest.clone(), size }),
            _ => Err(Error::Artifact(format!(
                "its layer of {} bytes is over the limit of {} MiB",
                descriptor.size,
                limit >> 20
            ))),
        }
    }
}

pub(super) struct Session {
    reference: Reference,
    transport: Transport,
    client: Client,
    /// Or why there is none.
    login: Result<Login, String>,
    token: Option<String>,
    authorization: Option<HeaderValue>,
}

impl Session {
    pub(super) async fn open(
        reference: &Reference,
        operation: RegistryOperation,
    ) -> Result<Self, Error> {
        let (transport, greeting) = Transport::open(reference.resolve_registry()).await?;
        let mut session = Self {
            reference: reference.clone(),
            client: client_for(&transport)?,
            transport,
            login: Err("it has not asked for one".into()),
            token: None,
            authorization: None,
        };
        if let Some(challenge) = greeting.headers().get(WWW_AUTHENTICATE) {
            session.check_token_service(challenge)?;
            session.log_in(operation).await?;
        }
        Ok(session)
    }

    /// The password goes to the service that the registry names, as it does with Docker.
    fn check_token_service(&self, challenges: &HeaderValue) -> Result<(), Error> {
        let challenges = ChallengeParser::new(challenges.to_str().unwrap_or_default()).flatten();
        for challenge in challenges.filter(|it| it.scheme.eq_ignore_ascii_case("bearer")) {
            for (name, value) in challenge.params {
                if name.eq_ignore_ascii_case("realm")
                    && let Ok(url) = Url::parse(&value.to_unescaped())
                {
                    self.transport.check(&url, "its token service")?;
                }
            }
        }
        Ok(())
    }

    async fn log_in(&mut self, operation: RegistryOperation) -> Result<(), Error> {
        let reference = self.reference.clone();
        let lookup = tokio::task::spawn_blocking(move || credentials::find(&reference));
        self.login = lookup.await.unwrap_or_else(|error| Err(error.to_string()));
        let auth = match &self.login {
            Ok(login) => RegistryAuth::Basic(login.user.clone(), login.password.clone()),
            Err(_) => RegistryAuth::Anonymous,
        };
        let token = self.client.auth(&self.reference, &auth, operation).await;
        self.token = token.map_err(|failure| self.explain(failure))?;
        let header = match (&self.token, self.basic_secret()) {
            (Some(token), _) => format!("Bearer {token}"),
            (None, Some(secret)) => format!("Basic {secret}"),
            (None, None) => return Ok(()),
        };
        let mut header = HeaderValue::try_from(header)
            .map_err(|_| Error::Registry("the registry's token is malformed".into()))?;
        header.set_sensitive(true);
        self.authorization = Some(header);
        Ok(())
    }

    fn basic_secret(&self) -> Option<String> {
        let Login { user, password } = self.login.as_ref().ok()?;
        Some(BASE64_STANDARD.encode(format!("{user}:{password}")))
    }

    /// By tag or by digest. `None` is one that the registry does not have.
    pub(super) async fn manifest(
        &self,
        name: &str,
        limit: usize,
    ) -> Result<Option<Vec<u8>>, Error> {
        let manifest = self.read(&format!("manifests/{name}"), limit, too_long(limit)).await?;
        if let Some(manifest) = &manifest
            && name.starts_with("sha256:")
        {
            check_digest(manifest, name, "manifest")?;
        }
        Ok(manifest)
    }

    /// The index of the artifacts that refer to a manifest, if the registry has that API.
    pub(super) async fn referrers(
        &self,
        digest: &str,
        limit: usize,
    ) -> Result<Option<Vec<u8>>, Error> {
        self.read(&format!("referrers/{digest}"), limit, too_long(limit)).await
    }

    pub(super) async fn blob(&self, Blob { digest, size }: &Blob) -> Result<Vec<u8>, Error> {
        let excess = Error::Registry(format!(
            "the layer does not match its digest: the registry sends more than its {size} bytes"
        ));
        let bytes = self.read(&format!("blobs/{digest}"), *size, excess).await?;
        let bytes = bytes
            .ok_or_else(|| Error::Registry(format!("the registry lacks the layer {digest}")))?;
        check_digest(&bytes, digest, "layer")?;
        Ok(bytes)
    }

    /// Fails with `excess` if there are more than `limit` bytes.
    async fn read(
        &self,
        path: &str,
        limit: usize,
        excess: Error,
    ) -> Result<Option<Vec<u8>>, Error> {
        let mut url = self.transport.base.clone();
        url.set_path(&format!("/v2/{}/{path}", self.reference.repository()));
        let accept = MANIFEST_TYPES.join(", ");
        let answer = self.transport.get(url, &accept, self.authorization.as_ref()).await?;
        match answer.status() {
            StatusCode::OK => transport::body(answer, limit).await?.ok_or(excess).map(Some),
            StatusCode::NOT_FOUND => Ok(None),
            _ => Err(self.refusal_in(answer).await),
        }
    }

    pub(super) async fn push(&self, blobs: [Vec<u8>; 2], manifest: &str) -> Result<(), Error> {
        for blob in blobs {
            let digest = digest_of(&blob);
            let pushed = self.client.push_blob(&self.reference, blob, &digest).await;
            pushed.map_err(|failure| self.explain(failure))?;
        }
        let media_type = HeaderValue::from_static(OCI_IMAGE_MEDIA_TYPE);
        let pushed =
            self.client.push_manifest_raw(&self.reference, manifest.to_owned(), media_type).await;
        pushed.map(drop).map_err(|failure| self.explain(failure))
    }

    async fn refusal_in(&self, answer: Response) -> Error {
        let status = answer.status().as_u16();
        let body = transport::body(answer, MAX_REFUSAL).await.ok().flatten().unwrap_or_default();
        self.refusal(status, &body)
    }

    fn refusal(&self, status: u16, body: &[u8]) -> Error {
        let envelope = serde_json::from_slice::<OciEnvelope>(body).ok();
        let words = envelope.and_then(|it| it.errors.into_iter().next()).map(|it| it.message);
        let words = words.filter(|words| !words.is_empty() && !self.reveals_a_secret(words));
        let words = words.map(|words| format!(" ({words:.200})")).unwrap_or_default();
        Error::Registry(match (status, &self.login) {
            (401 | 403, Ok(_)) => {
                format!("the registry refuses the stored login, or it has no such right{words}")
            }
            (401 | 403, Err(lack)) => format!("the registry wants a login{words}, but {lack}"),
            _ => format!("the registry answers with the status {status}{words}"),
        })
    }

    /// A registry may repeat the request's headers in its refusal.
    fn reveals_a_secret(&self, words: &str) -> bool {
        let password = self.login.as_ref().ok().map(|login| login.password.clone());
        let secrets = [password, self.basic_secret(), self.token.clone()];
        secrets.iter().flatten().any(|secret| words.contains(secret))
    }

    /// The client's own words quote addresses and bodies, which can hold secrets.
    fn explain(&self, failure: Failure) -> Error {
        match failure {
            Failure::RequestError(error) => transport::unreachable(&error),
            Failure::AuthenticationFailure(body) => self.refusal(401, body.as_bytes()),
            Failure::ServerError { code, message, .. } => self.refusal(code, message.as_bytes()),
            Failure::RegistryTokenDecodeError(_) => {
                Error::Registry("the registry's token service has sent no token".into())
            }
            _ => Error::Registry("the registry does not follow OCI's protocol".into()),
        }
    }
}

fn client_for(transport: &Transport) -> Result<Client, Error> {
    let is_plain = transport.base.scheme() == "http";
    let mut config = ClientConfig {
        protocol: if is_plain { ClientProtocol::Http } else { ClientProtocol::Https },
        // Every registry takes a blob in one piece, and not all take chunks.
        use_monolithic_push: true,
        user_agent: transport::USER_AGENT,
        ..ClientConfig::default()
    };
    if transport.is_loopback() {
        // Only a proxy in the config turns the environment's off, and this one is never used.
        config.http_proxy = Some("http://localhost".into());
        config.no_proxy = Some("*,0.0.0.0/0".into());
    }
    Client::try_from(config).map_err(|error| Error::Registry(error.to_string()))
}

fn too_long(limit: usize) -> Error {
    Error::Artifact(format!("the registry sends a manifest over the limit of {} KiB", limit >> 10))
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
