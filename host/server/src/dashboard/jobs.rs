//! Waiting jobs, and why each waits.

use axum::extract::State;
use axum::response::Response;
use heddle_core::TaskReport;
use maud::{Markup, html};

use super::sessions::Viewer;
use super::{link, show};
use crate::access::Caller;
use crate::api::Job;
use crate::engine::JobFilter;
use crate::error::Result;
use crate::http::{App, Params};
use crate::paging::Paging;

/// An explanation looks at every node, so a page has few.
const PAGE: usize = 20;
const MAX_HINDERED: usize = 100;

pub(super) async fn page(
    State(app): State<App>,
    Viewer(caller): Viewer,
    Params(paging): Params<Paging>,
) -> Response {
    show("Waiting", render(&app, &caller, Paging { limit: Some(PAGE), ..paging }).await)
}

async fn render(app: &App, caller: &Caller, paging: Paging) -> Result<Markup> {
    let page = app
        .engine
        .read_paced(caller, move |it| {
            it.list_jobs(&JobFilter { waiting: true, ..JobFilter::default() }, &paging)
        })
        .await?;
    let mut cards = Vec::new();
    for job in &page.items {
        let explanation = app.engine.explain(caller, &job.name, None).await?;
        cards.extend(explanation.map(|it| card(job, &it.waiting)));
    }
    let hindered = app.engine.read(|it| {
        let first =
            it.hindered().iter().take(MAX_HINDERED).map(|(name, why)| (name.clone(), why.clone()));
        Ok((Vec::from_iter(first), it.hindered().len()))
    });
    let (hindered, count) = hindered.await?;
    Ok(html! {
        @if cards.is_empty() && page.next.is_none() && count == 0 { p { "No job waits." } }
        @if count > 0 {
            section {
                h2 { "Not yet in a queue" small { (count) " in all" } }
                @for (name, why) in &hindered {
                    p { b { (name) } " " span.label { (why.code) } " " (why.message) }
                }
            }
        }
        @for card in cards { (card) }
        @if let Some(next) = &page.next { p { a href=(link("/waiting", &[("after", next)])) { "Next page" } } }
    })
}

fn card(job: &Job, reports: &[TaskReport]) -> Markup {
    html! {
        section {
            h2 { (job.name) small { "queue " (job.queue) } @if let Some(user) = &job.user { small { "user " (user) } } small { (job.counts.running) " running" } }
            @for report in reports {
                details {
                    summary { (report.count) " × " (report.task) " " span.label { (report.reason.code()) } " " (report.summary) }
                    p { "Pending since " (report.since) "." }
                    @for it in &report.partitions {
                        p { b { @if it.is_home { "Home " } @else { "Lender " } (it.partition) } ", " (it.nodes) " in all" }
                        ul { @for step in &it.steps { li {
                            (step.left) " left after " (step.reason.code()) ": " (step.detail)
                            @for verdict in &step.verdicts { div.faint { (verdict.nodes) ", such as " (verdict.example) ", " (verdict.trust) ": " (verdict.reason) } }
                        } } }
                    }
                }
                @if report.ahead > 0 { p { "Tasks ahead of it in its queue: " (report.ahead) "." } }
                @if let Some(start) = report.estimated_start { p { "Its estimated start, by time limits, is at " (start) "." } }
                @for remedy in &report.remedies { p.remedy { "It would run if you " (remedy.change) "." } }
            }
        }
    }
}
