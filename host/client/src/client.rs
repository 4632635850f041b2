//! Requests, pages and the event stream.

use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use heddle_wire::api::Page;
use heddle_wire::text;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rustls::CertificateError;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use ureq::http::{self, Response};
use ureq::tls::{PemItem, RootCerts, TlsConfig};

use crate::Error;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// How long a server may be silent, unless a request says otherwise.
const PATIENCE: Duration = Duration::from_secs(60);

/// A connection to one server, under one token. Clones share their sockets.
#[derive(Clone)]
pub struct Client {
    agent: ureq::Agent,
    url: String,
    authorization: http::HeaderValue,
    token_file: Option<PathBuf>,
}

fn bearer(token: &[u8]) -> Option<http::HeaderValue> {
    format!("Bearer {}", text::decode_lossy(token).trim()).parse().ok()
}

/// A request that has not been sent.
#[must_use]
#[derive(Clone)]
pub struct Request<'a> {
    client: &'a Client,
    method: &'static str,
    url: String,
    body: Arc<[u8]>,
    content_type: &'static str,
    patience: Duration,
}

impl Client {
    /// `url` is such as `https://heddle.example:7340`. `roots` are certificates in PEM, to trust in
    /// place of the public authorities.
    pub fn new(url: &str, token: &str, roots: Option<&[u8]>) -> Result<Self, Error> {
        let is_sound = url.parse::<http::Uri>().is_ok_and(|it| {
            matches!(it.scheme_str(), Some("http" | "https")) && it.query().is_none()
        });
        if !is_sound {
            return Err(Error::Local(format!(
                "`{url}` is not a server's address, such as http://127.0.0.1:7340"
            )));
        }
        let authorization = bearer(token.as_bytes())
            .ok_or_else(|| Error::Local("the token is not one line of text".into()))?;
        let mut tls = TlsConfig::builder().unversioned_rustls_crypto_provider(
            rustls::crypto::aws_lc_rs::default_provider().into(),
        );
        if let Some(pem) = roots {
            let certificates =
                Vec::from_iter(ureq::tls::parse_pem(pem).filter_map(|item| match item {
                    Ok(PemItem::Certificate(certificate)) => Some(certificate),
                    _ => None,
                }));
            if certificates.is_empty() {
                return Err(Error::Local("the authority's file has no certificate in PEM".into()));
            }
            tls = tls.root_certs(RootCerts::new_with_certs(&certificates));
        }
        // A proxy or a redirect would hand the token to someone else.
        let config = ureq::Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .tls_config(tls.build());
        let config = config
            .timeout_connect(Some(Duration::from_secs(10)))
            .user_agent(concat!("heddle/", env!("CARGO_PKG_VERSION")));
        Ok(Self {
            agent: config.build().into(),
            url: url.trim_end_matches('/').into(),
            authorization,
            token_file: None,
        })
    }

    /// Has each request take its token from a file, as long as that has one. It is for a token that
    /// something renews, as a kubelet does a service account's.
    pub fn with_token_file(self, path: PathBuf) -> Self {
        Self { token_file: Some(path), ..self }
    }

    fn authorization(&self) -> http::HeaderValue {
        let token = self.token_file.as_ref().and_then(|path| std::fs::read(path).ok());
        let renewed = token.filter(|token| !token.is_empty()).and_then(|token| bearer(&token));
        renewed.unwrap_or_else(|| self.authorization.clone())
    }

    /// `path` is what follows `/v1`. Each part is escaped, so a name cannot reach another route.
    pub fn request(&self, method: &'static str, path: &[&str]) -> Request<'_> {
        let path = String::from_iter(
            path.iter().map(|part| format!("/{}", utf8_percent_encode(part, RESERVED))),
        );
        let url = format!("{}/v1{path}", self.url);
        Request {
            client: self,
            method,
            url,
            body: Arc::default(),
            content_type: "application/json",
            patience: PATIENCE,
        }
    }

    fn unreachable(&self, cause: impl std::fmt::Display) -> Error {
        Error::Unreachable(format!(
            "there is no answer from a Heddle server at {}: {cause}",
            self.url
        ))
    }
}

/// The usual slips with TLS, whose errors do not say what to do.
fn advice_on_tls(error: &ureq::Error) -> &'static str {
    let tls = match error {
        ureq::Error::Protocol(_) => return "; if it has TLS, its address begins with https://",
        ureq::Error::Rustls(tls) => Some(tls),
        ureq::Error::Io(error) => error.get_ref().and_then(|cause| cause.downcast_ref()),
        _ => None,
    };
    match tls {
        Some(rustls::Error::InvalidMessage(_)) => {
            "; if it has no TLS, its address begins with http://"
        }
        Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
            "; name its authority's certificate with --ca or HEDDLE_CA"
        }
        Some(rustls::Error::InvalidCertificate(CertificateError::Other(_))) => {
            "; a server's own certificate must not be marked as an authority's, with CA:TRUE"
        }
        _ => "",
    }
}

impl Request<'_> {
    /// Adds a parameter, if it has a value.
    pub fn query(mut self, key: &str, value: Option<impl ToString>) -> Self {
        if let Some(value) = value {
            self.extend_query(&format!(
                "{key}={}",
                utf8_percent_encode(&value.to_string(), RESERVED)
            ));
        }
        self
    }

    /// Adds the fields of a struct as parameters.
    #[doc(hidden)]
    pub fn params(mut self, params: &impl Serialize) -> Self {
        let pairs = serde_urlencoded::to_string(params).expect("a query's fields are scalars");
        if !pairs.is_empty() {
            self.extend_query(&pairs);
        }
        self
    }

    fn extend_query(&mut self, pairs: &str) {
        self.url.push(if self.url.contains('?') { '&' } else { '?' });
        self.url += pairs;
    }

    /// Adds `key=true`, if it is.
    pub fn flag(self, key: &str, is_set: bool) -> Self {
        self.query(key, is_set.then_some(true))
    }

    /// Sets the body to a JSON value, or to its text.
    pub fn json(self, json: impl ToString) -> Self {
        Self { body: json.to_string().into_bytes().into(), ..self }
    }

    /// Sets the body to the JSON of a struct.
    #[doc(hidden)]
    pub fn body(self, body: &impl Serialize) -> Self {
        self.json(serde_json::to_string(body).expect("every key is text"))
    }

    /// Sets the body to a component.
    pub fn wasm(self, bytes: Vec<u8>) -> Self {
        Self { body: bytes.into(), content_type: "application/wasm", ..self }
    }

    /// Sets how long the server may be silent.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    fn open(&self) -> Result<Response<ureq::Body>, Error> {
        let (client, patience) = (self.client, Some(self.patience));
        let request = http::Request::builder().method(self.method).uri(&self.url);
        let request = request
            .header("authorization", client.authorization())
            .header("content-type", self.content_type);
        let request = request.body(&*self.body).map_err(|it| Error::Local(it.to_string()))?;
        let request = client
            .agent
            .configure_request(request)
            .timeout_per_read(patience)
            .timeout_per_write(patience)
            .build();
        let mut response = client
            .agent
            .run(request)
            .map_err(|error| client.unreachable(format!("{error}{}", advice_on_tls(&error))))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let body = serde_json::from_reader::<_, Value>(response.body_mut().as_reader())
            .ok()
            .filter(|it| it["message"].is_string());
        let body = body.unwrap_or_else(
            || json!({"message": format!("{} has answered {}", client.url, response.status())}),
        );
        Err(Error::Refused { status: response.status().as_u16(), body })
    }

    fn receive(&self) -> Result<(u16, Vec<u8>), Error> {
        let mut response = self.open()?;
        let bytes = response.body_mut().with_config().limit(u64::MAX).read_to_vec();
        Ok((response.status().as_u16(), bytes.map_err(|it| self.client.unreachable(it))?))
    }

    /// Returns a body that is not one JSON value, such as a recording.
    pub fn bytes(&self) -> Result<Vec<u8>, Error> {
        self.receive().map(|(_, bytes)| bytes)
    }

    /// Returns a body that may be too large for memory, such as a backup.
    pub fn reader(&self) -> Result<impl Read + use<>, Error> {
        Ok(self.open()?.into_body().into_reader())
    }

    /// Returns the status and the body, which is null if there is none.
    pub fn exchange(&self) -> Result<(u16, Value), Error> {
        self.status_and_answer()
    }

    /// The same, with the body as a `T`.
    pub fn status_and_answer<T: DeserializeOwned>(&self) -> Result<(u16, T), Error> {
        let (status, bytes) = self.receive()?;
        let body = serde_json::from_slice(if bytes.is_empty() { b"null" } else { &bytes });
        Ok((status, body.map_err(|it| self.client.unreachable(it))?))
    }

    /// Returns the body.
    pub fn send(&self) -> Result<Value, Error> {
        self.answer()
    }

    /// Returns the body as a `T`.
    pub fn answer<T: DeserializeOwned>(&self) -> Result<T, Error> {
        self.status_and_answer().map(|(_, body)| body)
    }

    /// Returns the items of all of a list's pages.
    pub fn items(&self) -> Result<Vec<Value>, Error> {
        self.list()
    }

    /// The same, with each item as a `T`.
    pub fn list<T: DeserializeOwned>(&self) -> Result<Vec<T>, Error> {
        let (mut items, mut after) = (Vec::new(), None);
        loop {
            let request = self.clone().query("limit", Some(1000)).query("after", after);
            let page: Page<T> = request.answer()?;
            items.extend(page.items);
            after = page.next;
            if after.is_none() {
                return Ok(items);
            }
        }
    }

    /// Reads an event stream until it ends. Each item is the id after which to go on, with its event
    /// unless the server has only said where it is.
    pub fn events(
        &self,
    ) -> Result<impl Iterator<Item = Result<(i64, Option<Value>), Error>> + use<>, Error> {
        let (lines, client) = (BufReader::new(self.reader()?).lines(), self.client.clone());
        let (mut id, mut event) = (0, None);
        Ok(lines.filter_map(move |line| {
            let line = match line {
                Ok(line) => line,
                Err(cause) => return Some(Err(client.unreachable(cause))),
            };
            match line.split_once(": ") {
                Some(("id", text)) => id = text.parse().unwrap_or(id),
                Some(("data", text)) => event = serde_json::from_str(text).ok(),
                _ => {}
            }
            line.is_empty().then(|| Ok((id, event.take())))
        }))
    }
}
