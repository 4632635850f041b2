//! Which charts a page has.

use std::collections::BTreeSet;

use heddle_core::trust::State;
use heddle_sim::{Measured, TrustChange};
use maud::{Markup, html};

use super::chart::{Chart, Layer, Look};
use super::{Run, table};

/// In one section. Those with the most to show are kept.
const MAX_CHARTS: usize = 48;

pub(super) fn all(runs: &[Run<'_>]) -> Markup {
    let measured = BTreeSet::from_iter(runs.iter().flat_map(|(_, run)| run.timeline.series.keys()));
    let mut partitions = Vec::new();
    let mut queues = Vec::new();
    let mut evictions = Vec::new();
    for measured in &measured {
        match measured {
            Measured::Capacity(partition, resource) => partitions.push(usage(partition, resource)),
            Measured::Waiting(queue) => {
                queues.push(Chart::new(queue, vec![Layer::new("waiting", Look::Area, measured)]))
            }
            Measured::Evictions(it) => evictions.push(Layer::new(it.code(), Look::Bars, measured)),
            _ => {}
        }
    }
    let states = State::ALL
        .into_iter()
        .rev()
        .map(|it| Layer::new(it.code(), Look::Area, &Measured::Nodes(it)));
    let has_trust =
        measured.iter().any(|it| matches!(it, Measured::Nodes(state) if *state != State::Unknown));
    let trust = Vec::from_iter(has_trust.then(|| Chart::new("nodes", states.collect())));
    html! {
        (section("Use and loans", "Nothing ran.", partitions, runs))
        (section("Waiting", "No task waited.", queues, runs))
        (section("Evictions", "No task was evicted.", vec![Chart::new("by reason", evictions)], runs))
        (section("Trust", "No node had a verdict.", trust, runs))
        @for run in runs { (trust_changes(run)) }
    }
}

fn usage(partition: &str, resource: &str) -> Chart {
    let layer = |name, look, measured: fn(String, String) -> Measured| {
        Layer::new(name, look, &measured(partition.into(), resource.into()))
    };
    let layers = vec![
        layer("own", Look::Area, Measured::Own),
        layer("lent", Look::Area, Measured::Lent),
        layer("borrowed", Look::Area, Measured::Borrowed),
        layer("capacity", Look::Bound, Measured::Capacity),
    ];
    let title = format!("{partition} · {resource}");
    if heddle_core::is_in_bytes(resource) {
        Chart { unit: f64::from(1 << 30), ..Chart::new(&format!("{title}, GiB"), layers) }
    } else {
        Chart::new(&title, layers)
    }
}

fn section(heading: &str, if_empty: &str, charts: Vec<Chart>, runs: &[Run<'_>]) -> Markup {
    let activities = Vec::from_iter(charts.iter().map(|chart| chart.activity(runs)));
    let mut shown = Vec::from_iter((0..charts.len()).filter(|at| activities[*at] > 0.0));
    let left_out = shown.len().saturating_sub(MAX_CHARTS);
    shown.sort_by(|a, b| activities[*b].total_cmp(&activities[*a]));
    shown.truncate(MAX_CHARTS);
    shown.sort_unstable();
    html! {
        h2 { (heading) }
        @if shown.is_empty() { p { (if_empty) } }
        div.charts.pairs[runs.len() > 1] { @for at in shown { (charts[at].draw(runs)) } }
        @if left_out > 0 { p { "The " (left_out) " quietest are left out." } }
    }
}

fn trust_changes((label, run): &Run<'_>) -> Markup {
    let (changes, more) = (&run.timeline.trust_changes, run.timeline.more_trust_changes);
    let rows = html! {
        @for TrustChange { at, node, trust, reason, .. } in changes {
            tr { th { (node) } td { (at) } td { (trust) } td.words { (reason) } }
        }
    };
    html! {
        @if !changes.is_empty() { (table(&[&format!("{label} node"), "at", "became", ""], rows)) }
        @if more > 0 { p { "And " (more) " later changes." } }
    }
}
