//! Nodes, filtered by a constraint.

use axum::extract::State;
use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;

use super::sessions::Viewer;
use super::{date, link, show, table};
use crate::api::Node;
use crate::error::Error;
use crate::http::{App, Params, node_filter};
use crate::paging::Paging;

/// A node's further attributes are folded away.
const MAX_SHOWN: usize = 8;

#[derive(Deserialize)]
pub(super) struct Search {
    #[serde(rename = "where", default)]
    filter: String,
    after: Option<String>,
}

pub(super) async fn page(
    State(app): State<App>,
    Viewer(caller): Viewer,
    Params(Search { filter: text, after }): Params<Search>,
) -> Response {
    let found = async {
        let filter = node_filter(&app, &caller, text.clone()).await?;
        let found =
            app.engine.list_nodes(&caller, filter.clone(), Paging { after, limit: None }).await?;
        Ok::<_, Error>((found, app.engine.lint(&caller, filter).await?))
    };
    let content = html! {
        form.search action="/nodes" {
            input name="where" value=(text) aria-label="Constraint" placeholder="gpu.model in (A100, H100) && trust.level >= 1" spellcheck="false";
            button { "Filter" }
        }
        @match found.await {
            Err(error) => p.alert { (error) },
            Ok(((page, count), warnings)) => {
                @for warning in &warnings { p.alert { (warning) } }
                p { (count) @if count == 1 { " node" } @else { " nodes" } ". " span.label.node { "Dashed" } " labels are the node's own word." }
                (table(&["node", "partition", "#tasks", "in use", "trust", "attributes"], &html! { @for it in &page.items { (node(it)) } }))
                @if let Some(next) = &page.next { p { a href=(link("/nodes", &[("where", &text), ("after", next)])) { "Next page" } } }
            }
        }
    };
    show("Nodes", Ok(content))
}

fn node(it: &Node) -> Markup {
    let source = |key: &str| it.sources.get(key).map_or("default", String::as_str);
    let rack = it.rack.iter().map(|rack| ("rack", rack));
    let mut labels =
        Vec::from_iter(rack.chain(it.attributes.iter().map(|(key, value)| (key.as_str(), value))));
    labels.sort_by_key(|(key, _)| (source(key) == "node", key.starts_with("cpu.flag.")));
    let (shown, folded) = labels.split_at(labels.len().min(MAX_SHOWN));
    let chips = |labels: &[(&str, &String)]| {
        html! {
            @for (key, value) in labels { span.label.(source(key)) title={ "source: " (source(key)) } { (key) "=" (value) } " " }
        }
    };
    html! {
        tr {
            th { (it.name) @if it.state != "up" { small.(it.state) { (it.state) } } }
            td.tight { span.label.(source("partition")) { (it.partition) } }
            td.figure { (it.tasks) }
            td.tight { @for (name, all) in &it.resources { div { (it.used.get(name).map_or("0", String::as_str)) " / " (all) " " (name) } } }
            td.verdict {
                b.(it.trust.state) { (it.trust.state) @if it.trust.level > 0 { ", level " (it.trust.level) } }
                div.faint { (it.trust.reason) }
                @if let Some(expires) = it.trust.expires { div.faint { "until " (date(expires)) } }
            }
            td {
                (chips(shown))
                @if !folded.is_empty() { details { summary { (folded.len()) " more" } (chips(folded)) } }
                @for warning in &it.warnings { div.untrusted { (warning) } }
            }
        }
    }
}
