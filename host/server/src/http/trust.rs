//! Enrolment, quotes, and the claims of outside attestors. All bytes are in hex.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use heddle_claims::PcrId;
use heddle_wire::spec::Claims;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Named, Payload, check_name};
use super::{App, to_the_end};
use crate::access::{Caller, Right};
use crate::api::{Activation, Bytes, Challenge, Credential, Evidence, Identity, Pcr, Receipt};
use crate::clock;
use crate::error::{Error, Result};

/// Room for two logs of the largest size, in hex.
const MAX_EVIDENCE: usize = 4 * heddle_attest::MAX_LOG + (1 << 20);

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(begin_enrolment, finish_enrolment, unenrol))
        .routes(routes!(challenge))
        .routes(routes!(post_evidence))
        .routes(routes!(post_claims))
}

/// Presents a TPM's keys, and gets a secret that only that TPM can read.
#[utoipa::path(post, path = "/v1/nodes/{name}/enrolment", params(("name" = String, Path)), request_body = Identity, responses((status = 200, body = Credential)))]
async fn begin_enrolment(
    State(app): State<App>,
    caller: Caller,
    Named(name): Named,
    body: Payload,
) -> Result<Json<Credential>> {
    caller.require(Right::BeNode(&name))?;
    check_name(&name)?;
    let (Identity { ek, certificate, ak }, mut identity) =
        (body.json().await?, heddle_attest::Identity::default());
    (identity.ek, identity.certificate, identity.ak) = (ek.0, certificate.map(|it| it.0), ak.0);
    let shared = app.engine.shared.clone();
    let credential = app
        .loader
        .attestation
        .with(move |it| it.begin_enrolment(&name, &identity, shared.clock.system_time()))
        .await?;
    Ok(Json(Credential { blob: Bytes(credential.blob), seed: Bytes(credential.seed) }))
}

/// Enrols the node, if the secret is that of its credential.
#[utoipa::path(put, path = "/v1/nodes/{name}/enrolment", params(("name" = String, Path)), request_body = Activation, responses((status = 204)))]
async fn finish_enrolment(
    State(app): State<App>,
    caller: Caller,
    Named(name): Named,
    body: Payload,
) -> Result<StatusCode> {
    caller.require(Right::BeNode(&name))?;
    let Activation { secret } = body.json().await?;
    to_the_end(async move {
        app.loader.attestation.finish_enrolment(&app.engine, caller.name, name, &secret.0).await
    })
    .await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Parts a node from its TPM. It loses its trust at once.
#[utoipa::path(delete, path = "/v1/nodes/{name}/enrolment", params(("name" = String, Path)), responses((status = 204)))]
async fn unenrol(State(app): State<App>, caller: Caller, Named(name): Named) -> Result<StatusCode> {
    caller.require(Right::Administer)?;
    to_the_end(async move { app.loader.attestation.unenrol(&app.engine, caller.name, name).await })
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Gets a nonce, which is good for one quote within a minute.
#[utoipa::path(post, path = "/v1/nodes/{name}/challenge", params(("name" = String, Path)), responses((status = 200, body = Challenge)))]
async fn challenge(
    State(app): State<App>,
    caller: Caller,
    Named(name): Named,
) -> Result<Json<Challenge>> {
    caller.require(Right::BeNode(&name))?;
    let shared = app.engine.shared.clone();
    let challenge = app
        .loader
        .attestation
        .with(move |it| it.challenge(&name, shared.clock.system_time()))
        .await?;
    let pcrs = challenge.pcrs.iter().map(|id| Pcr {
        bank: id.bank.to_string(),
        index: id.index,
        value: None,
    });
    Ok(Json(Challenge { pcrs: pcrs.collect(), nonce: Bytes(challenge.nonce) }))
}

/// Answers a challenge. The verdict follows as an event.
#[utoipa::path(post, path = "/v1/nodes/{name}/evidence", params(("name" = String, Path)), request_body = Evidence, responses((status = 202, body = Receipt)))]
async fn post_evidence(
    State(app): State<App>,
    caller: Caller,
    Named(name): Named,
    body: Payload,
) -> Result<(StatusCode, Json<Receipt>)> {
    caller.require(Right::BeNode(&name))?;
    let (Evidence { quote, signature, pcrs, logs }, mut evidence) =
        (body.large_json(MAX_EVIDENCE).await?, heddle_attest::Evidence::default());
    (evidence.quote, evidence.signature, evidence.logs) =
        (quote.0, signature.0, logs.into_iter().map(|it| it.0).collect());
    for Pcr { bank, index, value } in pcrs {
        evidence.pcrs.insert(
            PcrId { bank: bank.parse().map_err(Error::invalid)?, index },
            value.unwrap_or_default().0,
        );
    }
    // A node must not get worse evidence verified, and then hang up before it counts.
    let warnings = to_the_end(async move {
        let (shared, node) = (app.engine.shared.clone(), name.clone());
        let verified = app
            .loader
            .attestation
            .with(move |it| it.verify(&node, &evidence, shared.clock.system_time()))
            .await;
        let verified = verified
            .inspect_err(|error| tracing::warn!(node = ?name, "evidence is refused: {error}"))?;
        let warnings = verified.log_errors.iter().map(ToString::to_string).collect();
        app.engine
            .write(move |it| {
                it.take_evidence(&name, verified.claims, clock::from_system(verified.at))
            })
            .await
            .map(|()| warnings)
    });
    Ok((StatusCode::ACCEPTED, Json(Receipt { warnings: warnings.await? })))
}

/// Vouches for what a node has booted. The policy sees the fact `source` as `attestor:` and the token's name.
#[utoipa::path(post, path = "/v1/nodes/{name}/claims", params(("name" = String, Path)), request_body = Claims, responses((status = 202)))]
async fn post_claims(
    State(app): State<App>,
    caller: Caller,
    Named(name): Named,
    body: Payload,
) -> Result<StatusCode> {
    caller.require(Right::Vouch)?;
    let mut claims = body.parse(|json| Ok(heddle_scenario::requests::claims(json)?)).await?;
    claims.attestor = Some(caller.name);
    app.engine
        .write(move |it| it.take_evidence(&name, claims, it.now()))
        .await
        .map(|()| StatusCode::ACCEPTED)
}
