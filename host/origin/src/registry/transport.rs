//! The way to a registry: TLS or plain HTTP, and redirects.
//!
//! Reads go through here and not through `oci-client`, which takes answers of any size. Its
//! `reqwest` also sends the login again on the second of two redirects within another host.

use std::env;
use std::error::Error as _;
use std::net::IpAddr;

use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderValue, LOCATION};
use reqwest::{Client, Response, StatusCode, Url, redirect};

use crate::Error;

/// Hosts, each with its port if it has one, between commas.
const PLAIN_HTTP: &str = "HEDDLE_PLAIN_HTTP";

const MAX_REDIRECTS: usize = 10;

pub(super) const USER_AGENT: &str = concat!("heddle/", env!("CARGO_PKG_VERSION"));

pub(super) struct Transport {
    client: Client,
    /// Such as `https://registry.example/v2/`.
    pub(super) base: Url,
}

impl Transport {
    /// Also returns the registry's answer to a request without a login.
    pub(super) async fn open(host: &str) -> Result<(Self, Response), Error> {
        let url = |scheme| {
            Url::parse(&format!("{scheme}://{host}/v2/"))
                .map_err(|error| Error::Artifact(format!("`{host}` is not a host: {error}")))
        };
        let (plain, secure) = (url("http")?, url("https")?);
        let mut builder = Client::builder().redirect(redirect::Policy::none());
        if is_loopback(&plain) {
            builder = builder.no_proxy();
        }
        let client = builder.user_agent(USER_AGENT).build().map_err(|error| {
            let cause = root_cause(&error);
            Error::Registry(format!("{cause}; install ca-certificates, or set SSL_CERT_FILE"))
        })?;
        if is_loopback(&plain) || is_listed(&plain) {
            let transport = Self { client: client.clone(), base: plain };
            // A port with TLS answers 400 to this, or hangs up.
            match transport.get(transport.base.clone(), "*/*", None).await {
                Ok(answer) if answer.status() != StatusCode::BAD_REQUEST => {
                    return Ok((transport, answer));
                }
                _ => {}
            }
        }
        let transport = Self { client, base: secure };
        let answer = transport.get(transport.base.clone(), "*/*", None).await?;
        Ok((transport, answer))
    }

    pub(super) fn is_loopback(&self) -> bool {
        is_loopback(&self.base)
    }

    /// Refuses an address that the registry names, unless it is as safe as the operator wants.
    pub(super) fn check(&self, url: &Url, role: &str) -> Result<(), Error> {
        let is_local = is_loopback(url) && self.is_loopback();
        match url.scheme() {
            "https" => Ok(()),
            "http" if is_local || is_listed(url) => Ok(()),
            _ => Err(Error::Registry(format!(
                "the registry names {} as {role}, without TLS; {PLAIN_HTTP} can allow that",
                authority(url)
            ))),
        }
    }

    /// `authorization` goes to the registry alone, wherever that redirects.
    pub(super) async fn get(
        &self,
        mut url: Url,
        accept: &str,
        authorization: Option<&HeaderValue>,
    ) -> Result<Response, Error> {
        for _ in 0..=MAX_REDIRECTS {
            let mut request = self.client.get(url.clone()).header(ACCEPT, accept);
            if let Some(authorization) = authorization
                && url.origin() == self.base.origin()
            {
                request = request.header(AUTHORIZATION, authorization);
            }
            let answer = request.send().await.map_err(|error| unreachable(&error))?;
            let location = answer.headers().get(LOCATION).and_then(|it| it.to_str().ok());
            match location.and_then(|location| url.join(location).ok()) {
                Some(next) if answer.status().is_redirection() => url = next,
                _ => return Ok(answer),
            }
            self.check(&url, "the place of its content")?;
        }
        Err(Error::Registry(format!("the registry redirects over {MAX_REDIRECTS} times")))
    }
}

/// `None` is a body of more than `limit` bytes, of which no more than that has been read.
pub(super) async fn body(mut answer: Response, limit: usize) -> Result<Option<Vec<u8>>, Error> {
    let mut bytes = Vec::new();
    loop {
        match answer.chunk().await {
            Ok(Some(chunk)) if bytes.len() + chunk.len() > limit => return Ok(None),
            Ok(Some(chunk)) => bytes.extend_from_slice(&chunk),
            Ok(None) => return Ok(Some(bytes)),
            Err(error) => {
                let cause = root_cause(&error);
                return Err(Error::Registry(format!("the registry's answer breaks off: {cause}")));
            }
        }
    }
}

/// It names only the host, since the rest of an address can be a signed link to a store.
pub(super) fn unreachable(error: &reqwest::Error) -> Error {
    let host = error.url().map_or("the registry".into(), authority);
    let cause = root_cause(error);
    let advice = if cause.contains("InvalidContentType") {
        format!("; if it has no TLS, {PLAIN_HTTP}={host} allows that")
    } else if cause.contains("UnknownIssuer") {
        "; SSL_CERT_FILE can name its authority".into()
    } else {
        String::new()
    };
    Error::Registry(format!("{host} cannot be reached: {cause}{advice}"))
}

fn root_cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    causes.last().map_or("the request has failed".into(), ToString::to_string)
}

fn authority(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default();
    url.port().map_or(host.to_owned(), |port| format!("{host}:{port}"))
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn is_listed(url: &Url) -> bool {
    let allowed = env::var(PLAIN_HTTP).unwrap_or_default();
    let mut listed =
        allowed.split(',').flat_map(|host| Url::parse(&format!("http://{}", host.trim())));
    listed.any(|listed| listed.origin() == url.origin())
}
