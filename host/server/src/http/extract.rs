//! The parts of a request, with errors in the API's own form.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use futures_util::StreamExt;
use heddle_wire::text;
use serde::de::DeserializeOwned;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::App;
use super::chores::Chores;
use super::seats::Seat;
use crate::access::{self, Caller};
use crate::allowance::Allowance;
use crate::error::{Error, Result};

/// The limit of a body, unless its route has a larger one.
const MAX_BODY: usize = 1 << 20;

/// Parsing a larger one is a chore.
const MAX_QUICK_BODY: usize = 16 << 10;

/// The time for a body to arrive, to which each mebibyte of its limit adds a second.
const BODY_TIME: Duration = Duration::from_secs(30);

const MAX_NAME: usize = 1024;

impl FromRequestParts<App> for Caller {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let header = parts
            .headers
            .get(header::AUTHORIZATION)
            .and_then(|it| it.to_str().ok()?.split_once(' '));
        let (_, secret) =
            header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).ok_or_else(
                || Error::unauthorized("this needs the header `Authorization: Bearer TOKEN`"),
            )?;
        let (secret, shared) = (secret.trim(), &app.engine.shared);
        let hash = access::hash(secret);
        if let Some(accounts) = app.accounts.as_ref().filter(|_| shared.caller(&hash).is_err()) {
            accounts.introduce(secret, &hash, shared).await?;
        }
        admit(parts, app, &hash)
    }
}

/// Finds the caller whose secret has this hash, and counts the request's connection as theirs.
pub(crate) fn admit(parts: &mut Parts, app: &App, hash: &str) -> Result<Caller> {
    let caller = app.engine.shared.caller(hash)?;
    parts.extensions.get::<Arc<Seat>>().expect("the listener adds it").claim_for(&caller)?;
    parts.extensions.insert(caller.allowance.clone());
    Ok(caller)
}

/// The query string.
pub(crate) struct Params<T>(pub(crate) T);

impl<T: DeserializeOwned> FromRequestParts<App> for Params<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self> {
        Query::try_from_uri(&parts.uri)
            .map(|Query(it)| Self(it))
            .map_err(|it| Error::invalid(it.body_text()))
    }
}

/// The names in the path.
pub(crate) struct Named<T = String>(pub(crate) T);

impl<T: DeserializeOwned + Send> FromRequestParts<App> for Named<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        Path::from_request_parts(parts, app)
            .await
            .map(|Path(it)| Self(it))
            .map_err(|it| Error::invalid(it.body_text()))
    }
}

/// Holds a name that a request brings into being to the rule for those in files.
pub(super) fn check_name(name: &str) -> Result<()> {
    let is_sound =
        !name.trim().is_empty() && name.len() <= MAX_NAME && !name.contains(char::is_control);
    is_sound.then_some(()).ok_or_else(|| {
        Error::invalid(format!("`{name}` is not a name: one line of 1 to {MAX_NAME} bytes"))
    })
}

/// A body that has not been read yet.
pub(crate) struct Payload {
    body: Body,
    buffers: Arc<Semaphore>,
    chores: Chores,
    allowance: Arc<Allowance>,
    held: Held,
}

/// The room of a body that has been parsed. What it has become may wait long for the engine, so it
/// is freed only with the answer.
#[derive(Clone, Default)]
pub(super) struct Held(Arc<OnceLock<[Option<OwnedSemaphorePermit>; 2]>>);

/// A body's bytes, which count against the server's limit for as long as they are kept.
pub(super) struct Buffered {
    bytes: Vec<u8>,
    /// In the token's limit and in the server's.
    places: [Option<OwnedSemaphorePermit>; 2],
}

impl Buffered {
    fn text(&self) -> Result<Cow<'_, str>> {
        text::decode(&self.bytes).map_err(|it| Error::invalid(it).about("body"))
    }
}

impl AsRef<[u8]> for Buffered {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl FromRequest<App> for Payload {
    type Rejection = Error;

    async fn from_request(request: Request, app: &App) -> Result<Self> {
        let allowance =
            request.extensions().get().cloned().expect("each route finds its caller first");
        Ok(Self {
            allowance,
            held: request.extensions().get().cloned().unwrap_or_default(),
            body: request.into_body(),
            buffers: app.buffers.clone(),
            chores: app.chores.clone(),
        })
    }
}

impl Payload {
    pub(super) async fn bytes(self, limit: usize) -> Result<Buffered> {
        let too_large = || {
            Error::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                "too-large",
                format!("the body is over the limit of {} MiB", limit >> 20),
            )
        };
        if self.body.size_hint().lower() > limit as u64 {
            return Err(too_large());
        }
        let read = async {
            let (mut chunks, mut read) = (
                self.body.into_data_stream(),
                Buffered { bytes: Vec::new(), places: [None, None] },
            );
            while let Some(chunk) = chunks.next().await {
                let chunk =
                    chunk.map_err(|it| Error::invalid(format!("the body cannot be read: {it}")))?;
                if read.bytes.len() + chunk.len() > limit {
                    return Err(too_large());
                }
                for (limit, held) in
                    [&self.allowance.buffers, &self.buffers].iter().zip(&mut read.places)
                {
                    let more = Arc::clone(limit).try_acquire_many_owned(chunk.len() as u32);
                    let more = more
                        .map_err(|_| Error::unavailable("too many large requests are under way"))?;
                    match held {
                        Some(held) => held.merge(more),
                        None => *held = Some(more),
                    }
                }
                read.bytes.extend_from_slice(&chunk);
            }
            Ok(read)
        };
        let timed =
            tokio::time::timeout(BODY_TIME + Duration::from_secs(limit as u64 >> 20), read).await;
        timed.map_err(|_| {
            Error::new(StatusCode::REQUEST_TIMEOUT, "timeout", "the body has not arrived in time")
        })?
    }

    pub(super) async fn json<T: DeserializeOwned + Send + 'static>(self) -> Result<T> {
        self.large_json(MAX_BODY).await
    }

    pub(super) async fn large_json<T: DeserializeOwned + Send + 'static>(
        self,
        limit: usize,
    ) -> Result<T> {
        self.parse_within(limit, from_json).await
    }

    pub(super) async fn parse<T: Send + 'static>(
        self,
        parse: impl FnOnce(&str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.parse_within(MAX_BODY, parse).await
    }

    async fn parse_within<T: Send + 'static>(
        self,
        limit: usize,
        parse: impl FnOnce(&str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (chores, allowance, held) =
            (self.chores.clone(), self.allowance.clone(), self.held.clone());
        let mut read = self.bytes(limit).await?;
        _ = held.0.set(std::mem::take(&mut read.places));
        // Even a short pattern can take long to compile. Its sign is `~`, which JSON can also escape.
        let may_have_pattern = read.bytes.contains(&b'~') || read.bytes.contains(&b'\\');
        let is_slow = read.bytes.len() > MAX_QUICK_BODY || may_have_pattern;
        chores.run(&allowance, is_slow, move || parse(&read.text()?)).await?
    }
}

/// For a whole body. An error has the path to the value that is wrong.
pub(super) fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    let mut json = serde_json::Deserializer::from_str(text);
    let value = serde_path_to_error::deserialize(&mut json)
        .map_err(|it| Error::invalid(it).about("body"))?;
    json.end().map(|()| value).map_err(|it| Error::invalid(it).about("body"))
}
