//! The usual load, beside one submitter whose jobs are within every limit and as hard as can be.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::http::Endpoint;
use crate::load::{self, NODES, PHASE, Sample};
use crate::process::Server;

const PER_RACK: usize = 20;
const RACKS: usize = NODES / PER_RACK;

/// After each job's submission, and again after its cancellation.
const PAUSE: Duration = Duration::from_secs(2);

fn node_name(rack: usize, slot: usize) -> String {
    format!("r{rack}n-{}", slot + 1)
}

fn node(number: usize) -> (String, Value) {
    let rack = number / PER_RACK;
    let report = json!({
        "rack": format!("r{rack}"),
        "resources": {"cpu": 96, "memory": "768Gi", "gpu": 8},
        "attributes": {"ssd": number % 4 != 1, "zone": format!("z{}", rack % 3)},
    });
    (node_name(rack, number % PER_RACK), report)
}

/// Each has a name, whether it is a gang, and its tasks.
fn jobs() -> Vec<(&'static str, bool, Value)> {
    let workers = |count: usize, require: Option<&str>| json!([{"name": "w", "count": count, "resources": {"gpu": 1, "cpu": 8}, "require": require}]);
    let groups = |describe: &dyn Fn(usize) -> Value| {
        Value::from_iter((0..1000).map(|number| {
            let mut group = describe(number);
            group["name"] = format!("t{number}").into();
            group
        }))
    };
    let unknown_hosts = |rack: usize, count: usize| {
        let each =
            (0..count).map(|slot| format!("node == {}.prod.example.com", node_name(rack, slot)));
        json!({"resources": {"cpu": 1}, "require": Vec::from_iter(each).join(" || ")})
    };
    let by_pattern = |rack: usize| json!({"resources": {"cpu": 1}, "require": format!(r#"node =~ "^r{rack}n-\\d+$""#)});
    let near_data = |number: usize| {
        let nodes = (0..30).map(|k| node_name((number * 7 + k) % RACKS, k % PER_RACK));
        json!({"count": 10, "resources": {"cpu": 1}, "locality": {"nodes": Value::from_iter(nodes)}})
    };
    let wishes = Value::from_iter(
        (0..1000).map(|k| format!("node == {}", node_name(k / PER_RACK, k % PER_RACK))),
    );
    let even = Some("skew(w, rack) < 1");
    vec![
        ("too-large-for-a-rack", true, workers(256, Some("count(w, rack) >= 1"))),
        ("too-large-for-a-zone", true, workers(30_000, Some("count(w, zone) >= 1"))),
        ("one-task-too-large", true, workers(NODES * 8 + 1, None)),
        ("100000-tasks", false, json!([{"count": 100_000, "resources": {"cpu": 1}}])),
        ("even-over-nodes", false, workers(NODES, Some("skew(w, node) < 1"))),
        ("even-over-racks", true, workers(1024, even)),
        ("unknown-hosts", false, groups(&|number| unknown_hosts(number % 50, 3))),
        ("3000-unknown-hosts", false, json!([unknown_hosts(0, 3000)])),
        ("groups-that-fit-nowhere", false, groups(&|_| json!({"resources": {"gpu": 9}}))),
        ("patterns", false, groups(&by_pattern)),
        ("locality", false, groups(&near_data)),
        (
            "preferences",
            false,
            json!([{"count": 10_000, "resources": {"cpu": 1}, "prefer": wishes}]),
        ),
        (AFTER_A_DRAIN, true, workers(1024, even)),
    ]
}

const AFTER_A_DRAIN: &str = "even-over-racks-but-one-drains";

pub(crate) async fn run(server: &Server, admin: &Endpoint, running: &mut JoinSet<()>) {
    let jobs = jobs().into_iter().map(|(name, gang, tasks)| {
        (name, json!({"name": name, "queue": "hard", "gang": gang, "tasks": tasks}).to_string())
    });
    let jobs = Vec::from_iter(jobs);
    let latencies = load::start(admin, node, running).await;
    let quiet = latencies.measure(sleep(PHASE)).await;
    quiet.print("alone", server);

    let mut own = admin.submitter("ada").await.connect().await;
    let mut all = Sample::default();
    for (name, body) in jobs {
        let whole_life = async {
            if name == AFTER_A_DRAIN {
                let mut operator = admin.connect().await;
                for slot in 0..PER_RACK {
                    operator.send("POST", &format!("nodes/{}/drain", node_name(0, slot)), "").await;
                }
            }
            own.send("POST", "jobs", body).await;
            sleep(PAUSE).await;
            own.send("GET", &format!("jobs/{name}/explain"), "").await;
            own.send("GET", &format!("jobs/{name}/info"), "").await;
            own.send("DELETE", &format!("jobs/{name}"), "").await;
            sleep(PAUSE).await;
        };
        let sample = latencies.measure(whole_life).await;
        sample.print(&format!("  {name}"), server);
        all.add(sample);
    }
    all.print("beside all of them", server);
    let ratio = all.percentile(99).div_duration_f64(quiet.percentile(99));
    println!("p99 is {ratio:.1} times that of the load alone (target: 10)");
}
