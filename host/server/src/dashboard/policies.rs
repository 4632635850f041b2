//! Each policy's versions, faults and shadow.

use axum::extract::State;
use axum::response::Response;
use maud::{Markup, html};

use super::sessions::Viewer;
use super::{date, show, table};
use crate::api::{Policy, Shadow, Version};
use crate::http::App;

/// Of `sha256:` and a digest, enough to tell it from the others.
const SHORT_DIGEST: usize = 19;

pub(super) async fn page(State(app): State<App>, Viewer(caller): Viewer) -> Response {
    let policies =
        app.engine.read_paced(&caller, |it| Ok(it.describe_policies(|_| true, true))).await;
    show("Policies", policies.map(|all| html! { @for it in &all { (policy(it)) } }))
}

fn policy(it: &Policy) -> Markup {
    let live = it.live.as_ref().map(|it| it.number);
    html! {
        section {
            h2 { (it.slot) small { (it.calls) " calls" } small.lost[it.faults > 0] { (it.faults) " faults" } @if it.pinned.is_some() { small { "pinned" } } }
            @if let Some(refusal) = &it.refused { p.alert { (refusal) } }
            @if let Some(fault) = &it.last_fault { p.alert { "Last fault: " (fault) } }
            @for warning in &it.warnings { p.alert { (warning) } }
            (table(&["version", "module", "loaded", "config"], &html! { @for own in &it.versions { (version(own, Some(own.number) == live)) } }))
            @if let Some(own) = &it.shadow { (shadow(own)) }
        }
    }
}

fn version(it: &Version, is_live: bool) -> Markup {
    html! {
        tr {
            th { (it.number) @if is_live { small.trusted { "live" } } @if it.set_aside { small.lost title=[&it.last_fault] { "set aside" } } }
            td { @if it.module != it.digest { (origin(it)) } @if let (Some(name), Some(version)) = (&it.name, &it.version) { div { @if *name != it.module { (name) " " } (version) } } div.faint title=(it.digest) { (format!("{:.SHORT_DIGEST$}", it.digest)) } (signers(it)) }
            td.tight { (date(it.at)) div.faint { "by " (it.by) } }
            td { code { (format!("{:.600}", it.config.to_string())) } }
        }
    }
}

/// A reference's digest is cut, and whole on hover.
fn origin(it: &Version) -> Markup {
    let resolved = it.module.rsplit_once('@').filter(|_| it.module.starts_with("oci://"));
    html! {
        @match resolved {
            Some((name, digest)) => { (name) wbr; span.faint title=(digest) { (format!("@{digest:.SHORT_DIGEST$}")) } }
            None => (it.module),
        }
        @if it.uploaded { small title="A client has pulled it, and not the server." { "uploaded" } }
    }
}

fn signers(it: &Version) -> Markup {
    html! {
        @for signer in &it.signed_by {
            div { span.trusted { "signed by " (signer.key) } " " span.faint title=(signer.fingerprint) { (format!("{:.SHORT_DIGEST$}", signer.fingerprint)) } }
        }
    }
}

fn shadow(Shadow { version, tally }: &Shadow) -> Markup {
    let parts = |all: &[String]| html! { td { @for part in all { div { (part) } } } };
    html! {
        h3 { "Shadow: " (origin(version)) " " code { (format!("{:.300}", version.config.to_string())) } }
        (signers(version))
        p { "It differs in " (tally.differing) " of " (tally.calls) " calls." @if tally.skipped > 0 { " It was too slow for " (tally.skipped) " more." } }
        @if let Some(preview) = &tally.preview { p { "Loading it would evict " (preview.evictions) " of " (preview.running) " running tasks." } }
        @if let Some(refusal) = &tally.refused { p.alert { "Loading it would be refused: " (refusal) } }
        @if !tally.differences.is_empty() {
            (table(&["call", "only the live policy", "only the shadow"], &html! {
                @for it in &tally.differences { tr { td.tight { (it.call) div.faint { (date(it.at)) } } (parts(&it.live)) (parts(&it.shadow)) } }
            }))
        }
    }
}
