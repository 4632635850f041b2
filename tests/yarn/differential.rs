//! Seeded cases, on which Heddle and the CapacityScheduler must agree. `HEDDLE_SEEDS=FROM..TO` picks them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde_json::{Value, json};

use crate::case::BASE;
use crate::peer::{Outcome, heddle, yarn};
use crate::{generate, items, text, xml};

fn seeds() -> Range<u64> {
    std::env::var("HEDDLE_SEEDS").map_or(0..300, |text| {
        let (from, to) = text.split_once("..").expect("HEDDLE_SEEDS is FROM..TO");
        from.parse().unwrap()..to.parse().unwrap()
    })
}

/// Tasks by queue and partition, and whether they are on loans there.
type Usage<'a> = BTreeMap<(&'a str, &'a str, bool), u64>;

fn usage<'a>(case: &'a Value, outcome: &Outcome) -> Usage<'a> {
    let find =
        |list: &str, name: &str| items(&case[list]).iter().find(|it| it["name"] == name).unwrap();
    let mut usage = Usage::new();
    for ((job, node), count) in &outcome.tasks {
        let (job, partition) = (find("jobs", job), text(&find("nodes", node)["label"]));
        *usage.entry((text(&job["queue"]), partition, job["home"] != partition)).or_default() +=
            count;
    }
    usage
}

/// Sums the loans where `docs/yarn.md` says that they are divided differently, and leaves them out where
/// a borrower's user has a limit. Returns whether they are still as they were.
fn allow_for_differences(case: &Value, usages: &mut [Usage<'_>; 2]) -> bool {
    let loans = BTreeSet::from_iter(usages.iter().flatten().map(|(key, _)| *key).filter(|it| it.2));
    let is_limited = loans.iter().any(|(queue, lender, _)| {
        let key = format!("root.{queue}.accessible-node-labels.{lender}.capacity");
        case["limited"] == *queue && text(&case["config"]).contains(&key)
    });
    if loans.len() < 2 && !is_limited {
        return true;
    }
    for usage in usages {
        let sum = loans.iter().filter_map(|key| usage.remove(key)).sum();
        usage.extend((!is_limited).then_some((("*", "*", true), sum)));
    }
    false
}

#[test]
#[ignore = "needs Java and Maven"]
fn each_queue_settles_at_the_same_use_of_each_partition() {
    let (mut failures, mut whole) = (Vec::new(), 0);
    for seed in seeds() {
        let case = generate::contest(seed);
        let outcomes =
            [yarn(&case).unwrap_or_else(|it| panic!("seed {seed}: {it}")), heddle(&case)];
        let mut usages = outcomes.map(|it| usage(&case, &it));
        whole += usize::from(allow_for_differences(&case, &mut usages));
        let both = |key| usages.each_ref().map(|it| it.get(key).copied().unwrap_or(0));
        let pairs = BTreeMap::from_iter(usages.iter().flatten().map(|(key, _)| (key, both(key))));
        if pairs.values().any(|[theirs, ours]| theirs.abs_diff(*ours) > 1) {
            println!("seed {seed}, with YARN's first: {pairs:?}\n{case}");
            failures.push(seed);
        }
    }
    println!("{whole} cases needed no allowance");
    assert_eq!(failures, [0; 0]);
    assert!(3 * whole >= 2 * seeds().count());
}

#[test]
#[ignore = "needs Java and Maven"]
fn locality_blacklists_and_constraints_allow_the_same_nodes() {
    let mut with_some = 0;
    for seed in seeds() {
        let case = generate::probe(seed);
        let (theirs, ours) =
            (yarn(&case).unwrap_or_else(|it| panic!("seed {seed}: {it}")), heddle(&case));
        assert_eq!(ours.layout(), theirs.layout(), "seed {seed}: {case}");
        with_some += usize::from(
            (1..items(&case["nodes"]).len()).contains(&ours.layout().matches("probe@").count()),
        );
    }
    assert!(with_some > seeds().count() / 3, "only {with_some} cases allow some nodes but not all");
}

#[test]
#[ignore = "needs Java and Maven"]
fn mappings_acls_and_states_give_each_job_the_same_queue_or_none() {
    let queues = ".root.queues=default,team,ml,shut; .root.team.queues=ann,bob; .root.default.capacity=25; .root.team.capacity=25; \
        .root.ml.capacity=25; .root.shut.capacity=25; .root.team.ann.capacity=50; .root.team.bob.capacity=50; .root.shut.state=STOPPED; \
        hadoop.user.group.static.mapping.overrides=ann=staff,ml;bob=ml;cy=staff,x,ml;dee=; ";
    let variants = [
        ".queue-mappings=u:ann:bob,g:ml:ml,u:%user:ann",
        ".queue-mappings=u:%user:%user; .queue-mappings-override.enable=true",
        ".queue-mappings=u:%user:team.%user,u:cy:ml",
        ".queue-mappings=u:%user:%primary_group",
        ".queue-mappings=u:%user:%secondary_group",
        "yarn.acl.enable=true; yarn.admin.acl= ; .root.acl_submit_applications=dee; .root.acl_administer_queue= ; \
         .root.team.acl_submit_applications= ml; .root.team.ann.acl_administer_queue=cy; .root.default.acl_submit_applications=*",
    ];
    let pairs = ["ann", "bob", "cy", "dee"]
        .into_iter()
        .flat_map(|user| ["default", "team.ann", "team.bob", "ml", "shut"].map(|it| (user, it)));
    let jobs = pairs.zip(1..).map(|((user, queue), count)| json!({"name": format!("{user}-{queue}"), "user": user, "queue": queue, "count": count, "memory": 1024, "vcores": 1}));
    let mut case = json!({"nodes": [{"name": "n", "memory": 9_000_000, "vcores": 9000}], "jobs": Value::from_iter(jobs)});
    for variant in variants {
        case["config"] = xml(&format!("{BASE}{queues}{variant}")).into();
        assert_eq!(heddle(&case), yarn(&case).unwrap(), "{variant}");
    }
}
