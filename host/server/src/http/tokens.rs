//! Tokens and the audit log.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use heddle_units::parse_duration;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Named, Payload, check_name};
use super::{App, Params, to_the_end};
use crate::access::{Caller, Right, Role};
use crate::api::query::{self, Rotation};
use crate::api::{AuditEntry, Page, Token};
use crate::engine::{Engine, Lifetime};
use crate::error::{Error, Result};
use crate::paging::Paging;
use crate::store::Log;

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_tokens))
        .routes(routes!(create_token, revoke_token))
        .routes(routes!(rotate_token))
        .routes(routes!(create_job_token))
        .routes(routes!(list_audit))
}

/// Tokens by name, without their secrets.
#[utoipa::path(get, path = "/v1/tokens", params(Paging), responses((status = 200, body = Page<Token>)))]
async fn list_tokens(
    State(app): State<App>,
    caller: Caller,
    Params(paging): Params<Paging>,
) -> Result<Json<Page<Token>>> {
    caller.require(Right::Administer)?;
    app.engine.read(move |it| it.list_tokens(&paging)).await.map(Json)
}

/// Makes a token. Its secret is not stored, and is shown only here.
#[utoipa::path(post, path = "/v1/tokens/{name}", params(("name" = String, Path), query::Lifetime), request_body = Role, responses((status = 201, body = Token)))]
async fn create_token(
    State(app): State<App>,
    caller: Caller,
    Named(name): Named,
    Params(query::Lifetime { expires }): Params<query::Lifetime>,
    body: Payload,
) -> Result<(StatusCode, Json<Token>)> {
    caller.require(Right::Administer)?;
    check_name(&name)?;
    let lifetime = expires.as_deref().map(lifetime).transpose()?.flatten();
    let role = body.json().await?;
    if let Role::Submitter { user: subject, .. } | Role::Node { node: subject } = &role {
        check_name(subject)?;
    }
    Ok((
        StatusCode::CREATED,
        Json(
            app.engine
                .write(move |it| it.create_token(&caller.name, &name, role, lifetime))
                .await?,
        ),
    ))
}

fn lifetime(text: &str) -> Result<Lifetime> {
    if text == "never" {
        return Ok(None);
    }
    match parse_duration(text).map_err(|it| Error::invalid(it).about("`expires`"))? {
        Duration::ZERO => Err(Error::invalid("`expires` is 0; give a time from now, or `never`")),
        time => Ok(Some(time)),
    }
}

/// Gives a token a new secret, which is shown only here. That of `admin` is also written to `admin.token`.
#[utoipa::path(post, path = "/v1/tokens/{name}/rotate", params(("name" = String, Path), Rotation), responses((status = 200, body = Token)))]
async fn rotate_token(
    State(app): State<App>,
    caller: Caller,
    Named(name): Named,
    Params(Rotation { overlap, expires }): Params<Rotation>,
) -> Result<Json<Token>> {
    caller.require(Right::Administer)?;
    let overlap = overlap.as_deref().map_or(Ok(Duration::ZERO), parse_duration);
    let overlap = overlap.map_err(|it| Error::invalid(it).about("`overlap`"))?;
    let lifetime = expires.as_deref().map(lifetime).transpose()?;
    let has_file = name == "admin";
    if has_file && let Some(advice) = app.reserved.admin_token {
        return Err(Error::conflict(advice));
    }
    to_the_end(async move {
        let rotate = move |it: &mut Engine| it.rotate_token(&caller.name, &name, overlap, lifetime);
        let token = app.engine.write(rotate).await?;
        // The caller must get the secret even so, since the old one may be void by now.
        if has_file
            && let Some(secret) = &token.token
            && let Err(error) = app.folder.write_admin_token(secret)
        {
            tracing::error!("admin.token still has the former secret: {error}");
        }
        Ok(Json(token))
    })
    .await
}

/// Revokes a token, which also ends its streams and its dashboard sessions.
#[utoipa::path(delete, path = "/v1/tokens/{name}", params(("name" = String, Path)), responses((status = 204)))]
async fn revoke_token(
    State(app): State<App>,
    caller: Caller,
    Named(name): Named,
) -> Result<StatusCode> {
    caller.require(Right::Administer)?;
    app.engine
        .write(move |it| it.revoke_token(&caller.name, &name))
        .await
        .map(|()| StatusCode::NO_CONTENT)
}

/// Makes a token that reads this job only, for as long as the job is kept.
#[utoipa::path(post, path = "/v1/jobs/{name}/tokens", params(("name" = String, Path)), responses((status = 201, body = Token)))]
async fn create_job_token(
    State(app): State<App>,
    caller: Caller,
    Named(name): Named,
) -> Result<(StatusCode, Json<Token>)> {
    Ok((
        StatusCode::CREATED,
        Json(app.engine.write(move |it| it.create_job_token(&caller, &name)).await?),
    ))
}

/// Who has changed policies, labels, nodes and tokens, oldest first.
#[utoipa::path(get, path = "/v1/audit", params(Paging), responses((status = 200, body = Page<AuditEntry>)))]
async fn list_audit(
    State(app): State<App>,
    caller: Caller,
    Params(paging): Params<Paging>,
) -> Result<Json<Page<AuditEntry>>> {
    caller.require(Right::Administer)?;
    let after = paging
        .after
        .as_deref()
        .map_or(Ok(0), str::parse)
        .map_err(|_| Error::invalid("`after` is not a page's `next`"))?;
    app.engine
        .read(move |it| paging.take(it.entries_after(Log::Audit, after, paging.limit()? + 1)?))
        .await
        .map(Json)
}
