//! Nodes.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use heddle_grammar::{Dialect, Expr};
use heddle_scenario::requests;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Named, Payload, check_name};
use super::openapi::bodies::NodeSpec;
use super::{App, Params};
use crate::access::{Caller, Right};
use crate::api::query::{Drain, NodeListing, Removal};
use crate::api::{Heartbeat, Node, Page};
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::model::Layer;
use crate::paging::Paging;

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_nodes))
        .routes(routes!(get_node, put_node, remove_node))
        .routes(routes!(label_node))
        .routes(routes!(drain_node, resume_node))
        .routes(routes!(report_node))
        .routes(routes!(heartbeat))
}

/// Reads a constraint that filters nodes. A blank one is none.
pub(crate) fn filter(text: Option<&str>) -> Result<Option<Expr>> {
    let parsed = text.filter(|it| !it.trim().is_empty()).map(|text| {
        let placed = |it: heddle_grammar::ParseError| {
            Error::invalid(&it)
                .about(format!("character {}", text[..it.span().start].chars().count() + 1))
        };
        heddle_grammar::parse(text, Dialect::Native).map_err(placed)
    });
    parsed.transpose()
}

/// Nodes by name.
#[utoipa::path(get, path = "/v1/nodes", params(NodeListing), responses((status = 200, body = Page<Node>)))]
async fn list_nodes(
    State(app): State<App>,
    caller: Caller,
    Params(listing): Params<NodeListing>,
) -> Result<Json<Page<Node>>> {
    caller.require(Right::ReadAll)?;
    let (filter, paging) =
        (filter(listing.filter.as_deref())?, Paging { after: listing.after, limit: listing.limit });
    app.engine.read(move |it| Ok(it.list_nodes(filter.as_ref(), &paging)?.0)).await.map(Json)
}

/// A node, with the source of each label.
#[utoipa::path(get, path = "/v1/nodes/{name}", params(("name" = String, Path)), responses((status = 200, body = Node)))]
async fn get_node(
    State(app): State<App>,
    caller: Caller,
    Named(name): Named,
) -> Result<Json<Node>> {
    caller.require(Right::ReadNode(&name))?;
    app.engine.read(move |it| it.describe_node(&name)).await.map(Json)
}

async fn layer(name: &str, body: Payload) -> Result<Layer> {
    check_name(name)?;
    let (spec, has_partition) = requests::node(name, &body.text().await?)?;
    match ["partition", "rack"].into_iter().find(|key| spec.attributes.contains_key(*key)) {
        Some(key) => Err(Error::invalid(format!("`{key}` is a key of the node, not an attribute"))),
        None => Ok(Layer::new(spec, has_partition)),
    }
}

/// Makes a change, and answers with the node as it then is.
async fn change<T: Send + 'static>(
    app: &App,
    name: String,
    act: impl FnOnce(&mut Engine, &str) -> Result<T> + Send + 'static,
) -> Result<(T, Json<Node>)> {
    let act = move |it: &mut Engine| Ok((act(it, &name)?, name));
    app.engine
        .write_and_read(act, |it, (outcome, name)| Ok((outcome, Json(it.describe_node(&name)?))))
        .await
}

/// Registers a node, or replaces all that the operator has said of it. It needs no heartbeat until its first.
#[utoipa::path(put, path = "/v1/nodes/{name}", params(("name" = String, Path)), request_body = NodeSpec, responses((status = 201, body = Node), (status = 200, body = Node)))]
async fn put_node(
    State(app): State<App>,
    caller: Caller,
    Named(name): Named,
    body: Payload,
) -> Result<(StatusCode, Json<Node>)> {
    caller.require(Right::Administer)?;
    let layer = layer(&name, body).await?;
    let (is_new, node) =
        change(&app, name, move |it, name| it.put_node(&caller.name, name, layer)).await?;
    Ok((if is_new { StatusCode::CREATED } else { StatusCode::OK }, node))
}

/// Registers a node, or replaces all that it has said of itself. It counts as a heartbeat.
#[utoipa::path(put, path = "/v1/nodes/{name}/report", params(("name" = String, Path)), request_body = NodeSpec, responses((status = 200, body = Node)))]
async fn report_node(
    State(app): State<App>,
    caller: Caller,
    Named(name): Named,
    body: Payload,
) -> Result<Json<Node>> {
    caller.require(Right::BeNode(&name))?;
    let layer = layer(&name, body).await?;
    Ok(change(&app, name, |it, name| it.report_node(name, layer)).await?.1)
}

/// Says that a node is alive.
#[utoipa::path(post, path = "/v1/nodes/{name}/heartbeat", params(("name" = String, Path)), responses((status = 200, body = Heartbeat)))]
async fn heartbeat(
    State(app): State<App>,
    caller: Caller,
    Named(name): Named,
) -> Result<Json<Heartbeat>> {
    caller.require(Right::BeNode(&name))?;
    match app.engine.read(move |it| Ok(it.hear(&name)?.ok_or(name))).await? {
        Ok(heartbeat) => Ok(Json(heartbeat)),
        Err(name) => app.engine.write(move |it| it.revive(&name)).await.map(Json),
    }
}

/// Sets the operator's attributes, `partition` or `rack`. Null takes the operator's value away.
#[utoipa::path(patch, path = "/v1/nodes/{name}/labels", params(("name" = String, Path)), request_body = BTreeMap<String, Option<String>>, responses((status = 200, body = Node)))]
async fn label_node(
    State(app): State<App>,
    caller: Caller,
    Named(name): Named,
    body: Payload,
) -> Result<Json<Node>> {
    caller.require(Right::Administer)?;
    let labels = requests::labels(&body.text().await?)?;
    ["partition", "rack"]
        .iter()
        .filter_map(|key| labels.get(*key)?.as_deref())
        .try_for_each(check_name)?;
    Ok(change(&app, name, move |it, name| it.label_node(&caller.name, name, labels)).await?.1)
}

/// Closes a node to new work. Without a deadline, what runs there stays.
#[utoipa::path(post, path = "/v1/nodes/{name}/drain", params(("name" = String, Path), Drain), responses((status = 200, body = Node)))]
async fn drain_node(
    State(app): State<App>,
    caller: Caller,
    Named(name): Named,
    Params(drain): Params<Drain>,
) -> Result<Json<Node>> {
    caller.require(Right::Administer)?;
    let deadline = drain.deadline.as_deref().map(heddle_units::parse_duration).transpose();
    let deadline = deadline.map_err(|error| Error::invalid(format!("`deadline`: {error}")))?;
    Ok(change(&app, name, move |it, name| it.drain_node(&caller.name, name, deadline)).await?.1)
}

/// Opens a drained node again.
#[utoipa::path(delete, path = "/v1/nodes/{name}/drain", params(("name" = String, Path)), responses((status = 200, body = Node)))]
async fn resume_node(
    State(app): State<App>,
    caller: Caller,
    Named(name): Named,
) -> Result<Json<Node>> {
    caller.require(Right::Administer)?;
    Ok(change(&app, name, move |it, name| it.resume_node(&caller.name, name)).await?.1)
}

/// Removes a node that no file lists.
#[utoipa::path(delete, path = "/v1/nodes/{name}", params(("name" = String, Path), Removal), responses((status = 204)))]
async fn remove_node(
    State(app): State<App>,
    caller: Caller,
    Named(name): Named,
    Params(how): Params<Removal>,
) -> Result<StatusCode> {
    caller.require(Right::Administer)?;
    app.engine
        .write(move |it| it.remove_node(&caller.name, &name, how.force))
        .await
        .map(|()| StatusCode::NO_CONTENT)
}
