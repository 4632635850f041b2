//! The OpenAPI document, which the routes' own annotations make up.

use std::collections::BTreeMap;

use axum::Router;
use axum::http::header;
use axum::routing::get;
use serde_json::{Value, json};
use utoipa::{OpenApi, ToSchema};
use utoipa_axum::router::OpenApiRouter;

use super::App;
use crate::access::Caller;
use crate::api::{JobState, Places};
use crate::error::Error;

const PATH: &str = "/v1/openapi.json";

/// The routes that need no token.
const OPEN: [&str; 2] = ["/healthz", "/readyz"];

#[derive(OpenApi)]
#[openapi(
    info(title = "Heddle", description = "Times are in seconds since the Unix epoch."),
    components(schemas(Error, JobState))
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

/// The bodies that `heddle_scenario::requests` reads.
#[expect(dead_code, reason = "they are only described")]
pub(super) mod bodies {
    use super::*;

    /// As under `jobs` in a scenario.
    #[derive(ToSchema)]
    #[schema(rename_all = "kebab-case")]
    pub(crate) struct JobSpec {
        name: String,
        queue: Option<String>,
        user: Option<String>,
        priority: Option<i32>,
        gang: Option<bool>,
        /// Keys such as `rack`: a gang keeps to one value of the first that can hold it.
        within: Option<Vec<String>>,
        /// How long a run may last, such as `12h`.
        time_limit: Option<String>,
        /// How often a run saves its work, such as `1h`.
        checkpoint: Option<String>,
        tags: Option<Vec<String>>,
        /// Up to 64 KiB, which the job's info hands back.
        metadata: Option<BTreeMap<String, Value>>,
        tasks: Vec<TaskSpec>,
    }

    #[derive(ToSchema)]
    #[schema(rename_all = "kebab-case")]
    pub(crate) struct TaskSpec {
        /// The default is `main`.
        name: Option<String>,
        count: Option<u32>,
        /// The fewest with which a gang starts and goes on.
        min_count: Option<u32>,
        /// Numbers, or quantities such as `4Gi`.
        resources: Option<BTreeMap<String, Value>>,
        partition: Option<String>,
        borrow: Option<bool>,
        preemptible: Option<bool>,
        tags: Option<Vec<String>>,
        /// An expression, or one under the key `yarn` or `k8s`.
        require: Option<Value>,
        prefer: Option<Vec<Value>>,
        locality: Option<Locality>,
        avoid: Option<Places>,
    }

    #[derive(ToSchema)]
    pub(crate) struct Locality {
        nodes: Option<Vec<String>>,
        racks: Option<Vec<String>>,
        relax: Option<bool>,
    }

    /// As under `nodes` in a scenario, without `count` and `evidence`.
    #[derive(ToSchema)]
    pub(crate) struct NodeSpec {
        /// If it is given, that of the path.
        name: Option<String>,
        partition: Option<String>,
        rack: Option<String>,
        address: Option<String>,
        resources: Option<BTreeMap<String, Value>>,
        attributes: Option<BTreeMap<String, Value>>,
    }

    /// As a node's `evidence` in a scenario.
    #[derive(ToSchema)]
    #[schema(rename_all = "kebab-case")]
    pub(crate) struct Claims {
        /// Hex values, by index or by `BANK:INDEX`.
        pcrs: BTreeMap<String, String>,
        bank: Option<String>,
        events: Option<BTreeMap<String, Vec<Value>>>,
        secure_boot: Option<bool>,
        /// A change in this or in `restarts` is a reboot.
        resets: Option<u32>,
        restarts: Option<u32>,
        firmware: Option<u64>,
    }

    #[derive(ToSchema)]
    pub(crate) struct PolicySpec {
        /// `builtin:NAME`, the digest of a component that has been uploaded, or for an admin an `oci://`
        /// reference. With `config` or `budget` it may be left out, and is then the live policy's.
        module: Option<String>,
        /// What to call a component, such as its file's name.
        label: Option<String>,
        /// Left out, it is the live policy's if both are the same built-in or both are components.
        config: Option<Value>,
        /// `fuel` and `memory`. Left out, it is the live policy's.
        budget: Option<BTreeMap<String, Value>>,
        /// Of an uploaded component: `signatures`, and the `manifest` that they sign, as text.
        provenance: Option<BTreeMap<String, Value>>,
    }
}
