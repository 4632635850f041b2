//! The operator's data for policies.

use axum::Json;
use axum::extract::State;
use heddle_scenario::requests;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::Payload;
use super::{App, Params};
use crate::access::{Caller, Right};
use crate::api::{DataOutcome, Datum, Page};
use crate::error::Result;
use crate::paging::Paging;

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_data, set_data))
}

/// The data that policies read. A feed gets its own keys.
#[utoipa::path(get, path = "/v1/data", params(Paging), responses((status = 200, body = Page<Datum>)))]
async fn list_data(
    State(app): State<App>,
    caller: Caller,
    Params(paging): Params<Paging>,
) -> Result<Json<Page<Datum>>> {
    let sees_all = caller.may(Right::ReadData);
    if !sees_all {
        caller.require(Right::Feed)?;
    }
    let mut data = app.engine.read_paced(&caller, |it| Ok(it.list_data())).await?;
    data.retain(|datum| sees_all || caller.may(Right::SetDatum(&datum.key)));
    paging.select(data, |datum| datum.key.clone()).map(Json)
}

/// Sets keys of the data, all or none. A null removes its key.
#[utoipa::path(patch, path = "/v1/data", request_body = BTreeMap<String, Option<String>>, responses((status = 200, body = DataOutcome)))]
async fn set_data(
    State(app): State<App>,
    caller: Caller,
    body: Payload,
) -> Result<Json<DataOutcome>> {
    caller.require(Right::Feed)?;
    let changes = body.parse(|json| Ok(requests::labels(json)?)).await?;
    for key in changes.keys() {
        caller.require(Right::SetDatum(key))?;
    }
    let changed = app.engine.write(move |it| it.set_data(&caller.name, changes)).await?;
    Ok(Json(DataOutcome { changed }))
}
