//! Health, metrics, and the lists that sum the cluster up.

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{App, Params};
use crate::access::{Caller, Right};
use crate::api::{Loan, Page, Partition, Queue};
use crate::engine::Overview;
use crate::error::{Error, Result};
use crate::paging::Paging;

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(health))
        .routes(routes!(readiness))
        .routes(routes!(metrics))
        .routes(routes!(list_partitions))
        .routes(routes!(list_queues))
        .routes(routes!(list_loans))
}

/// Whether the process answers.
#[utoipa::path(get, path = "/healthz", responses((status = 200, body = String)))]
async fn health() -> &'static str {
    "ok\n"
}

/// Whether it takes changes.
#[utoipa::path(get, path = "/readyz", responses((status = 200, body = String)))]
async fn readiness(State(app): State<App>) -> Result<&'static str> {
    app.engine
        .shared
        .is_ready()
        .then_some("ok\n")
        .ok_or_else(|| Error::unavailable("the data folder cannot be written"))
}

async fn overview(app: &App, caller: &Caller) -> Result<Overview> {
    caller.require(Right::ReadAll)?;
    app.engine.read(|it| Ok(it.overview())).await
}

/// Metrics for Prometheus.
#[utoipa::path(get, path = "/metrics", responses((status = 200, body = String)))]
async fn metrics(State(app): State<App>, caller: Caller) -> Result<impl IntoResponse> {
    let text = app.engine.shared.metrics.encode(&overview(&app, &caller).await?);
    Ok((
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        text,
    ))
}

/// Partitions, with their use and their loans. An owner gets its own.
#[utoipa::path(get, path = "/v1/partitions", params(Paging), responses((status = 200, body = Page<Partition>)))]
async fn list_partitions(
    State(app): State<App>,
    caller: Caller,
    Params(paging): Params<Paging>,
) -> Result<Json<Page<Partition>>> {
    caller.require(Right::ReadUse)?;
    let mut partitions = app.engine.read(|it| Ok(it.list_partitions())).await?;
    if let Some(own) = caller.partition() {
        partitions.retain(|partition| partition.name == own);
    }
    paging.select(partitions, |it| it.name.clone()).map(Json)
}

/// Queues, with their bounds and their use.
#[utoipa::path(get, path = "/v1/queues", params(Paging), responses((status = 200, body = Page<Queue>)))]
async fn list_queues(
    State(app): State<App>,
    caller: Caller,
    Params(paging): Params<Paging>,
) -> Result<Json<Page<Queue>>> {
    paging.select(overview(&app, &caller).await?.queues, |it| it.path.clone()).map(Json)
}

/// Who borrows what from whom. An owner gets what its partition borrows, and without queues what it lends.
#[utoipa::path(get, path = "/v1/loans", params(Paging), responses((status = 200, body = Page<Loan>)))]
async fn list_loans(
    State(app): State<App>,
    caller: Caller,
    Params(paging): Params<Paging>,
) -> Result<Json<Page<Loan>>> {
    caller.require(Right::ReadUse)?;
    let loans = app.engine.read(move |it| Ok(it.list_loans(caller.partition()))).await?;
    paging.select(loans, |it| format!("{}\t{}\t{}", it.lender, it.borrower, it.queue)).map(Json)
}
