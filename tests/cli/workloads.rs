//! Production traces. `docs/performance.md` has their sources, and the figures that these tests print.

use std::fs;

use serde_json::Value;

use crate::{ROOT, folder_with, heddle_in};

const SHUFFLES: u64 = 10;

fn shared(file: &str) -> String {
    format!("{ROOT}/../shared/workloads/{file}")
}

/// A figure of the summary's, for all GPUs.
fn gpu(total: &Value, figure: &str) -> f64 {
    total["resources"]["gpu"][figure].as_f64().unwrap()
}

fn total(own: &[(&str, String)], files: &[&str]) -> Value {
    heddle_in(folder_with(own), &[&["simulate", "--format", "json"], files].concat()).json()["total"].take()
}

/// The rows of a table in another order. Times of submission stay where they are.
fn shuffled(file: &str, rng: &mut fastrand::Rng) -> String {
    let text = fs::read_to_string(shared(file)).unwrap();
    let (header, rows) = text.split_once('\n').unwrap();
    let kept = if header.starts_with("name,submit,") { 2 } else { 0 };
    let (heads, mut tails): (Vec<_>, Vec<_>) = rows
        .lines()
        .map(|row| row.split_at(row.split_inclusive(',').take(kept).map(str::len).sum()))
        .unzip();
    rng.shuffle(&mut tails);
    heads
        .iter()
        .zip(tails)
        .fold(format!("{header}\n"), |all, (head, tail)| all + head + tail + "\n")
}

#[test]
#[ignore = "needs ../shared"]
fn openb_is_packed_tightly() {
    for (name, target) in [("default", 95.3), ("gpuspec33", 93.5)] {
        let (pods, scenario) = (
            format!("{name}.csv"),
            fs::read_to_string(shared(&format!("openb/{name}.yaml"))).unwrap(),
        );
        let shares = Vec::from_iter((0..SHUFFLES).map(|seed| {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let [nodes, pods] =
                ["nodes.csv", &pods].map(|it| (it, shuffled(&format!("openb/{it}"), rng)));
            let total = total(&[nodes, pods, ("all.yaml", scenario.clone())], &["all.yaml"]);
            100.0 * gpu(&total, "allocated") / gpu(&total, "capacity")
        }));
        let mean = shares.iter().sum::<f64>() / SHUFFLES as f64;
        println!("{name}: {mean:.2}% of the GPUs, from {shares:.2?}");
        assert!(mean >= target);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn lending_cuts_the_delay_on_helios() {
    let files = [&shared("helios/cluster.yaml"), &shared("helios/lend.yaml"), "last.yaml"];
    let runs = [("no lending", 1), ("lend.yaml", 2), ("with reclaim: last", 3)];
    let [alone, first, last] = runs.map(|(name, count)| {
        let total = total(&[("last.yaml", "scheduler: {reclaim: last}".into())], &files[..count]);
        assert_eq!(total["tasks"]["finished"], 69_929);
        let [waiting, lost] = ["waiting_hours", "lost_hours"].map(|it| gpu(&total, it));
        println!(
            "helios, {name}: {waiting:.0} GPU-hours of waiting, {lost:.0} lost in {} evictions",
            total["evictions"]
        );
        waiting + lost
    });
    println!("helios: delay falls by {:.2?}%", [first, last].map(|it| cut(alone, it)));
    assert_eq!(alone.round(), 22_887.0);
    assert!(first <= 0.30 * alone && last <= 0.03 * alone);
}

/// The delay from which the targets count: that with no lending, and reservations that never lapse.
const PHILLY_REFERENCE: f64 = 35_700_408.0;

/// A run of philly, with lending if there is a `rebalance`: its summary, and its reclaims and recalls.
fn philly(rebalance: Option<&str>) -> (Value, [usize; 2]) {
    let mut lend = String::from("{}");
    if let Some(rebalance) = rebalance {
        lend = fs::read_to_string(shared("philly/lend.yaml")).unwrap();
        assert!(lend.contains("config: {"));
        lend = lend.replace("config: {", &format!("config: {{rebalance: {rebalance}, "));
    }
    let folder = folder_with(&[("lend.yaml", lend)]);
    let cluster = shared("philly/cluster.yaml");
    let arguments = ["simulate", &cluster, "lend.yaml", "--format", "json", "--events", "events"];
    let summary = heddle_in(&folder, &arguments).json();
    assert_eq!(summary["total"]["tasks"]["finished"], summary["total"]["tasks"]["submitted"]);

    let events = fs::read_to_string(folder.path().join("events")).unwrap();
    let evictions = || events.lines().filter(|line| line.contains(r#""event":"evicted""#));
    let count = |reason| evictions().filter(|line| line.contains(reason)).count();
    (summary, [r#""reason":"reclaim""#, r#""reason":"recall""#].map(count))
}

/// In per cent.
fn cut(before: f64, after: f64) -> f64 {
    100.0 * (1.0 - after / before)
}

fn delay(figures: &Value) -> f64 {
    gpu(figures, "waiting_hours") + gpu(figures, "lost_hours")
}

#[test]
#[ignore = "needs ../shared"]
fn lending_cuts_the_delay_of_every_tenant_on_philly() {
    let (alone, _) = philly(None);
    let delay_alone = delay(&alone["total"]);
    println!(
        "philly, no lending: {delay_alone:.0} GPU-hours of waiting, {:.1}% below the reference",
        cut(PHILLY_REFERENCE, delay_alone)
    );
    assert_eq!(delay_alone.round(), 17_928_529.0);
    let runs = [("lend.yaml", "always", 93.0), ("with rebalance: 1h", "1h", 95.0)];
    for (name, rebalance, target) in runs {
        let (lending, [reclaims, recalls]) = philly(Some(rebalance));
        let total = &lending["total"];
        let [from_alone, from_reference] =
            [delay_alone, PHILLY_REFERENCE].map(|before| cut(before, delay(total)));
        println!(
            "philly, {name}: {:.0} GPU-hours of waiting, {:.0} lost, {reclaims} reclaims, {recalls} recalls; \
             delay falls by {from_alone:.1}%, and from the reference by {from_reference:.1}%",
            gpu(total, "waiting_hours"),
            gpu(total, "lost_hours")
        );
        assert!(from_reference >= target && (1..=reclaims).contains(&recalls));
        // Each task is placed at least once.
        let calls = lending["policies"]["calls"].as_u64().unwrap();
        println!("{calls} calls of the policy");
        assert!(100 * calls <= total["tasks"]["finished"].as_u64().unwrap());
        for (tenant, figures) in lending["partitions"].as_object().unwrap() {
            assert!(delay(figures) <= delay(&alone["partitions"][tenant]), "{tenant} is worse off");
        }
    }
}
