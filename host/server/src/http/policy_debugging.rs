//! A live policy's recent calls, and its state.

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use heddle_scenario::calls::RecordedCall;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Named, Payload};
use super::policies::{change_as, own_slot};
use super::{App, Params};
use crate::access::{Caller, Right};
use crate::api::query::StateSetting;
use crate::api::{NewState, Outcome, PolicyState};
use crate::engine::Exchange;
use crate::error::{Error, Result};
use crate::model::{Bytes, SlotName};
use crate::policies::Manner;

/// The most that a plan may leave, too.
const MAX_STATE: usize = 64 << 10;

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_calls)).routes(routes!(get_state, set_state))
}

fn readable_slot(caller: &Caller, name: &str) -> Result<SlotName> {
    let slot = name.parse()?;
    caller.require(Right::ReadPolicy(&slot))?;
    Ok(slot)
}

fn line(Exchange { at, version, question, answer, fuel }: &Exchange) -> String {
    let call = RecordedCall {
        at: *at,
        module: &version.module,
        digest: &version.digest,
        config: &version.config,
        budget: version.budget(),
        question,
        answer,
        fuel: *fuel,
    };
    format!("{call}\n")
}

/// The slot's last 16 calls and up to 4 older ones that faulted, oldest first, as `simulate --record` writes them.
#[utoipa::path(get, path = "/v1/policies/{slot}/calls", params(("slot" = String, Path)), responses((status = 200, body = String, content_type = "application/jsonl")))]
async fn list_calls(
    State(app): State<App>,
    caller: Caller,
    Named(slot): Named,
) -> Result<impl IntoResponse> {
    let slot = readable_slot(&caller, &slot)?;
    let calls = app.engine.read(move |it| it.recent_calls(&slot)).await?;
    // The views of a large cluster take long to write out.
    let writing = tokio::task::spawn_blocking(move || calls.iter().map(|it| line(it)).collect());
    let lines: String = writing.await.map_err(Error::unavailable)?;
    Ok(([(header::CONTENT_TYPE, "application/jsonl")], lines))
}

/// What a sharing policy's next call will get as its state.
#[utoipa::path(get, path = "/v1/policies/{slot}/state", params(("slot" = String, Path)), responses((status = 200, body = PolicyState)))]
async fn get_state(
    State(app): State<App>,
    caller: Caller,
    Named(slot): Named,
) -> Result<Json<PolicyState>> {
    let slot = readable_slot(&caller, &slot)?;
    app.engine.read(move |it| it.describe_state(&slot)).await.map(Json)
}

/// Tries the live policy on another state, gives it that, and has it plan again.
#[utoipa::path(put, path = "/v1/policies/{slot}/state", params(("slot" = String, Path), StateSetting), request_body = NewState, responses((status = 200, body = Outcome)))]
async fn set_state(
    State(app): State<App>,
    caller: Caller,
    Named(slot): Named,
    Params(StateSetting { force, dry_run }): Params<StateSetting>,
    body: Payload,
) -> Result<Json<Outcome>> {
    let slot = own_slot(&caller, &slot)?;
    let NewState { hex: Bytes(state) } = body.json().await?;
    if state.len() > MAX_STATE {
        return Err(Error::invalid(format!(
            "the state of {} bytes is over the limit of {} KiB",
            state.len(),
            MAX_STATE >> 10
        )));
    }
    let manner = Manner { force, dry_run, ..Manner::default() };
    change_as(app, caller, move |loader, by| async move {
        loader.set_state(&by, slot, state, manner).await
    })
    .await
}
