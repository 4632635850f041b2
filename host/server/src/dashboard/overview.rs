//! Partitions, loans and queues.

use std::collections::BTreeMap;

use axum::extract::State;
use axum::response::Response;
use maud::{Markup, html};

use super::sessions::Viewer;
use super::{amounts, show, table};
use crate::api::{Partition, Quantities, Queue};
use crate::engine::Overview;
use crate::http::App;
use crate::metrics::amount;

pub(super) async fn page(State(app): State<App>, Viewer(caller): Viewer) -> Response {
    show(
        "Overview",
        app.engine.read_paced(&caller, |it| Ok(it.overview())).await.map(|it| render(&it)),
    )
}

fn render(
    Overview { partitions, loans, queues, tasks, jobs, nodes, alerts, .. }: &Overview,
) -> Markup {
    let nodes_that = |test: fn(&str, &str) -> bool| {
        nodes
            .iter()
            .filter(|((state, trust), _)| test(state, trust))
            .map(|(_, count)| *count as i64)
            .sum()
    };
    let tiles = [
        ("nodes up", nodes_that(|state, _| state == "up")),
        ("draining or lost", nodes_that(|state, _| state != "up")),
        ("trusted", nodes_that(|_, trust| trust == "trusted")),
        ("jobs", *jobs as i64),
        ("tasks running", tasks.running),
        ("on loans", tasks.borrowed),
        ("evicting", tasks.evicting),
        ("pending", tasks.pending),
    ];
    html! {
        @for alert in alerts { p.alert { (alert) } }
        dl.tiles { @for (name, count) in tiles { div { dt { (name) } dd { (count) } } } }
        h2 { "Partitions " span.key.own { "own work" } span.key.lent { "lent" } }
        (table(&["partition", "resource", "", "#capacity", "#used", "#lent", "#borrowed", "#waiting"], &html! { @for it in partitions { (partition(it)) } }))
        h2 { "Loans" }
        @if loans.is_empty() { p { "Nothing is lent." } } @else {
            (table(&["lender", "borrower", "queue", "#tasks", "resources"], &html! {
                @for it in loans { tr { th { (it.lender) } td { (it.borrower) } td { (it.queue) } td.figure { (it.tasks) } td { (amounts(&it.resources)) } } }
            }))
        }
        h2 { "Queues" }
        (table(&["queue", "#jobs", "#running", "#on loans", "#pending", "used", "guarantee", "limit"], &html! { @for it in queues { (queue(it)) } }))
    }
}

fn partition(it: &Partition) -> Markup {
    let resources = std::collections::BTreeSet::from_iter(
        [&it.capacity, &it.borrowed, &it.waiting].into_iter().flat_map(|it| it.keys()),
    );
    let name = html! { (it.name) @if it.exclusive { small { "exclusive" } } @if it.policy != "sharing" { small { "own policy" } } };
    html! {
        @if resources.is_empty() { tr { th { (name) } td.faint colspan="7" { "no nodes" } } }
        @for (at, resource) in resources.iter().enumerate() {
            @let share = |part: &Quantities| 100.0 * amount(part.get(*resource)) / amount(it.capacity.get(*resource)).max(f64::MIN_POSITIVE);
            tr.joined[at + 1 < resources.len()] {
                @if at == 0 { th rowspan=(resources.len()) { (name) } }
                td { (resource) }
                td { div.bar { span.own style={ "width:" (share(&it.used)) "%" } {} span.lent style={ "width:" (share(&it.lent)) "%" } {} } }
                @for part in [&it.capacity, &it.used, &it.lent, &it.borrowed, &it.waiting] { td.figure { (part.get(*resource).map_or("", String::as_str)) } }
            }
        }
    }
}

fn queue(it: &Queue) -> Markup {
    let bounds = |all: &BTreeMap<String, Quantities>| html! { @for (partition, own) in all { div { span.faint { (partition) ": " } (amounts(own)) } } };
    html! {
        tr {
            th { (it.path) @if it.state != "running" { small { (it.state) } } }
            @for count in [it.jobs as i64, it.counts.running, it.counts.borrowed, it.counts.pending] { td.figure { (count) } }
            td { (amounts(&it.used)) } td { (bounds(&it.guarantee)) } td { (bounds(&it.limit)) }
        }
    }
}
