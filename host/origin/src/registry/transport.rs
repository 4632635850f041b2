//! The way to a registry: TLS or plain HTTP, redirects, and limits on time and size.

use std::env;
use std::io::{ErrorKind, Read};
use std::net::IpAddr;
use std::time::{Duration, Instant};

use ureq::http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, LOCATION};
use ureq::http::{self, HeaderName, Method, StatusCode};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body};
use url::Url;

use crate::Error;

/// Hosts, each with its port if it has one, between commas.
const PLAIN_HTTP: &str = "HEDDLE_PLAIN_HTTP";

const MAX_REDIRECTS: usize = 10;

#[derive(Clone, Copy)]
pub(super) struct Deadline {
    start: Instant,
    limit: Duration,
    /// What the registry must have done by then.
    done: &'static str,
}

impl Deadline {
    pub(super) fn new(limit: Duration, done: &'static str) -> Self {
        Self { start: Instant::now(), limit, done }
    }

    pub(super) fn left(self) -> Duration {
        self.limit.saturating_sub(self.start.elapsed())
    }

    fn missed(self) -> Error {
        let Self { limit, done, .. } = self;
        Error::Registry(format!("the registry has not {done} within {}s", limit.as_secs()))
    }
}

pub(super) struct Request<'a> {
    pub(super) method: Method,
    pub(super) url: Url,
    /// Of the answer to a GET, and else of `body`.
    pub(super) media_type: &'a str,
    pub(super) body: &'a [u8],
}

impl<'a> Request<'a> {
    pub(super) fn get(url: Url, media_type: &'a str) -> Self {
        Self { method: Method::GET, url, media_type, body: &[] }
    }
}

pub(super) struct Answer {
    /// Where it has come from, after any redirects.
    pub(super) url: Url,
    response: http::Response<Body>,
    deadline: Deadline,
}

impl Answer {
    pub(super) fn status(&self) -> StatusCode {
        self.response.status()
    }

    pub(super) fn header(&self, name: HeaderName) -> impl Iterator<Item = &str> {
        self.response.headers().get_all(name).into_iter().filter_map(|value| value.to_str().ok())
    }

    pub(super) fn location(&self) -> Option<Url> {
        self.url.join(self.header(LOCATION).next()?).ok()
    }

    /// `None` is a body of more than `limit` bytes, which is not read to its end.
    pub(super) fn body(self, limit: usize) -> Result<Option<Vec<u8>>, Error> {
        let mut bytes = Vec::new();
        let mut reader = self.response.into_body().into_reader().take(limit as u64 + 1);
        match reader.read_to_end(&mut bytes) {
            Ok(size) => Ok((size <= limit).then_some(bytes)),
            Err(_) if self.deadline.left().is_zero() => Err(self.deadline.missed()),
            Err(error) => {
                Err(Error::Registry(format!("the registry's answer breaks off: {error}")))
            }
        }
    }
}

pub(super) struct Transport {
    agent: Agent,
    /// Such as `https://registry.example/v2/`.
    pub(super) base: Url,
    pub(super) deadline: Deadline,
}

impl Transport {
    pub(super) fn open(host: &str, deadline: Deadline) -> Result<Self, Error> {
        let url = |scheme| {
            Url::parse(&format!("{scheme}://{host}/v2/"))
                .map_err(|error| Error::Artifact(format!("`{host}` is not a host: {error}")))
        };
        let mut transport = Self { agent: new_agent(), base: url("http")?, deadline };
        if !transport.answers_without_tls()? {
            transport.base = url("https")?;
        }
        Ok(transport)
    }

    /// It is not asked unless that is allowed.
    fn answers_without_tls(&self) -> Result<bool, Error> {
        if !self.allows(&self.base) {
            return Ok(false);
        }
        // A port with TLS answers 400 to this, or hangs up.
        match self.send(&Request::get(self.base.clone(), "*/*"), None) {
            Ok(answer) => Ok(answer.status() != StatusCode::BAD_REQUEST),
            Err(error) if self.deadline.left().is_zero() => Err(error),
            Err(_) => Ok(false),
        }
    }

    fn allows(&self, url: &Url) -> bool {
        match url.scheme() {
            "https" => true,
            "http" => is_listed(url) || (is_loopback(url) && is_loopback(&self.base)),
            _ => false,
        }
    }

    /// Follows redirects. `authorization` goes to the request's own origin alone, and a body that
    /// may be secret is sent nowhere else either.
    pub(super) fn send(
        &self,
        request: &Request<'_>,
        authorization: Option<&str>,
    ) -> Result<Answer, Error> {
        let mut url = request.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let is_own = url.origin() == request.url.origin();
            if !is_own && request.method != Method::GET {
                let host = authority(&url);
                return Err(Error::Registry(format!("the registry redirects a write to {host}")));
            }
            let answer = self.send_once(request, url, authorization.filter(|_| is_own))?;
            match answer.location() {
                Some(next) if answer.status().is_redirection() => url = next,
                _ => return Ok(answer),
            }
        }
        Err(Error::Registry(format!("the registry redirects over {MAX_REDIRECTS} times")))
    }

    fn send_once(
        &self,
        request: &Request<'_>,
        url: Url,
        authorization: Option<&str>,
    ) -> Result<Answer, Error> {
        if !self.allows(&url) {
            return Err(Error::Registry(format!(
                "the registry refers to {} without TLS; {PLAIN_HTTP} can allow that",
                authority(&url)
            )));
        }
        let type_header = if request.method == Method::GET { ACCEPT } else { CONTENT_TYPE };
        let mut builder = http::Request::builder().method(&request.method).uri(url.as_str());
        builder = builder.header(type_header, request.media_type);
        if let Some(authorization) = authorization {
            builder = builder.header(AUTHORIZATION, authorization);
        }
        let built = builder.body(request.body).map_err(|error| self.failure(&url, error.into()))?;
        let mut config = self.agent.configure_request(built);
        config = config.timeout_global(Some(self.deadline.left()));
        if is_loopback(&url) {
            config = config.proxy(None);
        }
        match self.agent.run(config.build()) {
            Ok(response) => Ok(Answer { url, response, deadline: self.deadline }),
            Err(error) => Err(self.failure(&url, error)),
        }
    }

    /// It names only the host, since the rest of an address can be a signed link to a store.
    fn failure(&self, url: &Url, error: ureq::Error) -> Error {
        let host = authority(url);
        let cause = match error {
            ureq::Error::Timeout(_) => return self.deadline.missed(),
            ureq::Error::Io(error) if error.kind() == ErrorKind::TimedOut => {
                return self.deadline.missed();
            }
            ureq::Error::Io(error) => error.to_string(),
            ureq::Error::BadUri(_) | ureq::Error::Http(_) => {
                "an address or a token of the registry's is malformed".into()
            }
            error => error.to_string(),
        };
        let advice = if cause.contains("InvalidContentType") {
            format!("; if it has no TLS, {PLAIN_HTTP}={host} allows that")
        } else if cause.contains("UnknownIssuer") {
            "; SSL_CERT_FILE can name its authority".into()
        } else {
            String::new()
        };
        Error::Registry(format!("{host} cannot be reached: {cause}{advice}"))
    }
}

/// It takes its proxy from the environment.
fn new_agent() -> Agent {
    let roots = rustls_native_certs::load_native_certs().certs;
    let roots = Vec::from_iter(roots.iter().map(|der| Certificate::from_der(der).to_owned()));
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .root_certs(RootCerts::new_with_certs(&roots));
    let config = Agent::config_builder()
        .max_redirects(0)
        .http_status_as_error(false)
        .user_agent(concat!("heddle/", env!("CARGO_PKG_VERSION")))
        .tls_config(tls.build());
    config.build().into()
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
