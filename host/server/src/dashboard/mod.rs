//! Pages that the server renders. They have no script, and fetch nothing.

mod jobs;
mod nodes;
mod overview;
mod policies;
mod sessions;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

pub(crate) use self::sessions::Sessions;
use crate::api::Quantities;
use crate::error::Result;
use crate::http::App;

const CONTENT_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; frame-ancestors 'none'";

const TABS: [(&str, &str); 4] =
    [("/", "Overview"), ("/nodes", "Nodes"), ("/waiting", "Waiting"), ("/policies", "Policies")];

pub(crate) fn routes() -> Router<App> {
    Router::new()
        .route("/", get(overview::page))
        .route("/nodes", get(nodes::page))
        .route("/waiting", get(jobs::page))
        .route("/policies", get(policies::page))
        .route("/login", get(sessions::sign_in).post(sessions::sign_in))
        .route("/logout", axum::routing::post(sessions::sign_out))
}

/// `tab` is `None` for someone who has not signed in.
fn frame(status: StatusCode, tab: Option<&str>, content: &Markup) -> Response {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                // Only where there is nothing to type or to unfold.
                @if tab == Some("Overview") { meta http-equiv="refresh" content="5"; }
                title { "Heddle" @if let Some(tab) = tab { ": " (tab) } }
                link rel="icon" href="data:,";
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                nav {
                    b { "Heddle" }
                    @if tab.is_some() {
                        @for (path, name) in TABS { a href=(path) aria-current=[(tab == Some(name)).then_some("page")] { (name) } }
                        form method="post" action="/logout" { button { "Sign out" } }
                    }
                }
                main { (content) }
            }
        }
    };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    (status, headers, Html(page.into_string())).into_response()
}

fn show(tab: &str, content: Result<Markup>) -> Response {
    match content {
        Ok(content) => frame(StatusCode::OK, Some(tab), &content),
        Err(error) => frame(error.status, Some(tab), &html! { p.alert { (error) } }),
    }
}

/// Columns whose names begin with `#` hold figures.
fn table(columns: &[&str], rows: &Markup) -> Markup {
    html! {
        div.scroll { table {
            thead { tr { @for name in columns { th.figure[name.starts_with('#')] { (name.trim_start_matches('#')) } } } }
            tbody { (rows) }
        } }
    }
}

fn amounts(quantities: &Quantities) -> String {
    Vec::from_iter(quantities.iter().map(|(name, amount)| format!("{amount} {name}"))).join(", ")
}

fn link(path: &str, query: &[(&str, &str)]) -> String {
    let pairs = query
        .iter()
        .map(|(key, value)| format!("{key}={}", utf8_percent_encode(value, NON_ALPHANUMERIC)));
    format!("{path}?{}", Vec::from_iter(pairs).join("&"))
}

fn date(seconds: f64) -> String {
    crate::clock::from_seconds(seconds).to_string()
}
