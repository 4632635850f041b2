//! The routes. Each handler checks its caller's rights before it reads a body.

mod cluster;
mod data;
mod event_privacy;
mod events;
mod extract;
mod jobs;
mod listener;
mod nodes;
mod openapi;
mod policies;
mod policy_debugging;
mod tokens;
mod trust;

use std::sync::Arc;

use axum::Router;
use axum::extract::{MatchedPath, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use tokio::sync::{Semaphore, watch};
use utoipa_axum::router::OpenApiRouter;

pub(crate) use self::extract::Params;
pub(crate) use self::listener::Listener;
pub(crate) use self::nodes::filter as node_filter;
use crate::access::Caller;
use crate::attestation::Attestation;
use crate::dashboard::{self, Sessions};
use crate::engine::Handle;
use crate::error::{Error, Result};
use crate::policies::Loader;

/// The most bytes in all the bodies that are being read or handled.
const MAX_BUFFERED: usize = 512 << 20;

/// What every handler can use.
#[derive(Clone)]
pub(crate) struct App {
    pub(crate) engine: Handle,
    pub(crate) loader: Arc<Loader>,
    pub(crate) sessions: Arc<Sessions>,
    pub(crate) is_secure: bool,
    attestation: Arc<Attestation>,
    stopping: watch::Receiver<bool>,
    buffers: Arc<Semaphore>,
}

impl App {
    pub(crate) fn new(
        engine: Handle,
        loader: Arc<Loader>,
        attestation: Arc<Attestation>,
        stopping: watch::Receiver<bool>,
        is_secure: bool,
    ) -> Self {
        Self {
            engine,
            loader,
            sessions: Arc::default(),
            is_secure,
            attestation,
            stopping,
            buffers: Semaphore::new(MAX_BUFFERED).into(),
        }
    }

    /// Ends long polls and streams, which would otherwise hold a shutdown up.
    async fn stopping(&self) {
        _ = self.stopping.clone().wait_for(|it| *it).await;
    }
}

pub(crate) fn router(app: App, is_driven: bool) -> Router {
    let areas = [
        cluster::routes(),
        data::routes(),
        events::routes(),
        jobs::routes(),
        nodes::routes(),
        trust::routes(),
        policies::routes(),
        policy_debugging::routes(),
        tokens::routes(),
    ];
    let api = areas.into_iter().fold(OpenApiRouter::new(), OpenApiRouter::merge);
    let mut api = openapi::with_document(api);
    if is_driven {
        api = api.route_layer(from_fn_with_state(app.clone(), leave_to_the_driver));
    }
    api.merge(dashboard::routes())
        .fallback(async |_: Caller| {
            Error::not_found("there is no such route; /v1/openapi.json lists them")
        })
        .method_not_allowed_fallback(async |_: Caller| {
            Error::new(StatusCode::METHOD_NOT_ALLOWED, "method", "this route takes other methods")
        })
        .layer(from_fn_with_state(app.clone(), observe))
        .with_state(app)
}

/// Refuses the changes that a driver's own store could not keep.
async fn leave_to_the_driver(
    caller: Result<Caller>,
    request: Request,
    next: Next,
) -> Result<Response> {
    let route = request.extensions().get::<MatchedPath>().map_or("", MatchedPath::as_str);
    let advice = match Vec::from_iter(route.split('/').skip(2))[..] {
        _ if request.method().is_safe() => return Ok(next.run(request).await),
        ["jobs", ..] => "the jobs are Kubernetes' pods; change those",
        ["nodes", _] | ["nodes", _, "labels" | "drain"] => {
            "the nodes are Kubernetes'; change them there"
        }
        ["policies", _] | ["policies", _, "rollback"] => {
            "on Kubernetes the policies come from the files alone; change those, or use a shadow"
        }
        _ => return Ok(next.run(request).await),
    };
    caller.and(Err(Error::conflict(advice)))
}

async fn observe(State(app): State<App>, request: Request, next: Next) -> Response {
    let (method, route) =
        (request.method().clone(), request.extensions().get::<MatchedPath>().cloned());
    let response = next.run(request).await;
    let (route, status) =
        (route.as_ref().map_or("", MatchedPath::as_str), response.status().as_u16());
    tracing::debug!(%method, route, status, "request");
    app.engine.shared.metrics.count_request(route, status);
    response
}

/// Goes on to its end even if the client hangs up, for work whose steps must not be parted.
async fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    tokio::spawn(work).await.map_err(Error::unavailable)?
}
