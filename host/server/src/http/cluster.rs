//! Health, metrics, and the lists that sum the cluster up.

use std::time::{Duration, Instant};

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
use crate::error::Result;
use crate::paging::Paging;

/// Half of the time that Prometheus gives a scrape by default.
const TIME_FOR_SUMS: Duration = Duration::from_secs(5);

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

/// Whether it takes changes, and answers within seconds.
#[utoipa::path(get, path = "/readyz", responses((status = 200, body = String)))]
async fn readiness(State(app): State<App>) -> Result<&'static str> {
    app.engine.shared.health.check(Instant::now()).map(|()| "ok\n")
}

async fn overview(app: &App, caller: &Caller) -> Result<Overview> {
    caller.require(Right::ReadAll)?;
    app.engine.read_paced(caller, |it| Ok(it.overview())).await
}

/// Metrics for Prometheus. While the scheduler is slow to answer, they lack the sums over the cluster.
#[utoipa::path(get, path = "/metrics", responses((status = 200, body = String)))]
async fn metrics(State(app): State<App>, caller: Caller) -> Result<impl IntoResponse> {
    caller.require(Right::ReadAll)?;
    let overview = tokio::time::timeout(TIME_FOR_SUMS, overview(&app, &caller)).await;
    let shared = &app.engine.shared;
    let text = shared.metrics.encode(&shared.health, overview.ok().and_then(Result::ok).as_ref());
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
    let mut partitions = app.engine.read_paced(&caller, |it| Ok(it.list_partitions())).await?;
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
    let owned = caller.partition().map(String::from);
    let loans =
        app.engine.read_paced(&caller, move |it| Ok(it.list_loans(owned.as_deref()))).await?;
    paging.select(loans, |it| format!("{}\t{}\t{}", it.lender, it.borrower, it.queue)).map(Json)
}
