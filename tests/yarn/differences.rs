//! Each difference that `docs/yarn.md` lists as deliberate, with both schedulers' answers.

use serde_json::{Value, json};

use crate::case::BASE;
use crate::peer::{heddle, yarn};
use crate::xml;

const ONE_QUEUE: &str =
    ".root.queues=a; .root.a.capacity=100; .root.a.accessible-node-labels.x.capacity=100; ";

/// Each job has 20 tasks of one core and 1 GiB in `a`, unless it says otherwise. `home` and `lent`,
/// which has the label `x`, each hold ten of those.
fn case(settings: &str, jobs: &[Value]) -> Value {
    let jobs = jobs.iter().zip(["j", "k"]).map(|(own, name)| {
        let mut job = json!({"name": name, "queue": "a", "user": "u", "count": 20, "memory": 1024, "vcores": 1});
        own.as_object().unwrap().iter().for_each(|(key, value)| job[key] = value.clone());
        job
    });
    let node = |name, label: Option<&str>, os| json!({"name": name, "label": label, "memory": 10_240, "vcores": 10, "attributes": {"os": os}});
    let nodes = [node("home", None, "a"), node("lent", Some("x"), "b")];
    json!({"config": xml(&format!("{BASE}{ONE_QUEUE}{settings}")), "labels": {"x": false}, "nodes": nodes, "jobs": Value::from_iter(jobs)})
}

/// With YARN's layout, and then Heddle's.
fn differences() -> Vec<(&'static str, Value, [&'static str; 2])> {
    let (plain, at_home) = (json!({}), json!({"blacklist": ["lent"]}));
    let with = |key: &str, value: Value| json!({"blacklist": ["lent"], key: value});
    let mut either = case("", &[json!({"tag": "t", "constraint": "os=a,b"})]);
    either["nodes"][1]["label"] = Value::Null;
    let two_queues =
        ".root.queues=a,b; .root.a.capacity=100; .root.b.capacity=0; .root.b.user-limit-factor=-1";
    let in_b = json!({"queue": "b", "user": "v"});
    let two_jobs = [with("count", 1.into()), with("count", 1.into())];
    vec![
        (
            "borrowers",
            case(two_queues, &[json!({"count": 40}), in_b]),
            ["j@home=10 j@lent=10", "j@home=10 j@lent=5 k@lent=5"],
        ),
        (
            "masters",
            case(".maximum-am-resource-percent=0.1", &two_jobs),
            ["j@home=1", "j@home=1 k@home=1"],
        ),
        (
            "reclaim",
            case("", &[plain.clone(), json!({"label": "x", "stage": 1, "count": 3})]),
            ["j@home=10 j@lent=10", "j@home=10 j@lent=7 k@lent=3"],
        ),
        (
            "a limit on loans",
            case(
                ".root.a.accessible-node-labels.x.maximum-capacity=30",
                std::slice::from_ref(&plain),
            ),
            ["j@home=10 j@lent=10", "j@home=10 j@lent=3"],
        ),
        (
            "a user's limit",
            case(".root.a.user-limit-factor=0.5", std::slice::from_ref(&at_home)),
            ["j@home=6", "j@home=5"],
        ),
        (
            "users",
            case(
                ".root.a.minimum-user-limit-percent=50",
                &[at_home.clone(), with("user", "v".into())],
            ),
            ["j@home=7 k@home=3", "j@home=10"],
        ),
        (
            "no preemption",
            case(".root.a.disable_preemption=true", &[plain]),
            ["j@home=10 j@lent=10", "j@home=10"],
        ),
        (
            "memory alone",
            case(
                ".resource-calculator=org.apache.hadoop.yarn.util.resource.DefaultResourceCalculator",
                &[with("vcores", 2.into())],
            ),
            ["j@home=10", "j@home=5"],
        ),
        ("rounding", case("", &[with("memory", 1100.into())]), ["j@home=5", "j@home=9"]),
        (
            "its own tag",
            case("", &[json!({"tag": "t", "constraint": "IN,NODE,t", "count": 3})]),
            ["", "j@home=3"],
        ),
        ("either value", either, ["j@home=10", "j@home=10 j@lent=10"]),
    ]
}

#[test]
fn heddle_does_as_the_page_says() {
    differences()
        .iter()
        .for_each(|(name, case, [_, ours])| assert_eq!(heddle(case).layout(), *ours, "{name}"));
}

#[test]
#[ignore = "needs Java and Maven"]
fn yarn_does_as_the_page_says() {
    let (expected, seen): (Vec<_>, Vec<_>) = differences()
        .into_iter()
        .map(|(name, case, [it, _])| ((name, it.to_owned()), (name, yarn(&case).unwrap().layout())))
        .unzip();
    assert_eq!(seen, expected);
}
