//! The OpenAPI document, which the routes' own annotations make up.

use axum::Router;
use axum::http::header;
use axum::routing::get;
use serde_json::json;
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;

use super::App;
use crate::access::Caller;
use crate::api::{JobState, Refusal};

const PATH: &str = "/v1/openapi.json";

/// The routes that need no token.
const OPEN: [&str; 2] = ["/healthz", "/readyz"];

#[derive(OpenApi)]
#[openapi(
    info(title = "Heddle", description = "Times are in seconds since the Unix epoch."),
    components(schemas(Refusal, JobState))
)]
struct Base;

pub(super) fn with_document(api: OpenApiRouter<App>) -> Router<App> {
    let (router, document) =
        OpenApiRouter::with_openapi(Base::openapi()).merge(api).split_for_parts();
    let mut document = json!(document);
    document["paths"][PATH] = json!({"get": {"summary": "This document.", "operationId": "openapi", "responses": {"200": {"description": ""}}}});
    document["components"]["securitySchemes"] =
        json!({"token": {"type": "http", "scheme": "bearer"}});
    let error = json!({"description": "A refusal.", "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}});
    for (path, methods) in document["paths"].as_object_mut().into_iter().flatten() {
        for operation in methods.as_object_mut().into_iter().flat_map(|it| it.values_mut()) {
            operation["responses"]["default"] = error.clone();
            operation["security"] =
                if OPEN.contains(&path.as_str()) { json!([]) } else { json!([{"token": []}]) };
            operation.as_object_mut().and_then(|it| it.remove("tags"));
        }
    }
    let text = format!("{document:#}\n");
    router.route(
        PATH,
        get(async move |_: Caller| ([(header::CONTENT_TYPE, "application/json")], text)),
    )
}
