//! The usual load, by itself and beside a policy that compiles or loops.

use std::time::Duration;
use std::{env, fs};

use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::guests;
use crate::http::Endpoint;
use crate::load::{self, PHASE};
use crate::process::Server;

pub(crate) fn node(number: usize) -> (String, Value) {
    let report = json!({
        "partition": if number.is_multiple_of(5) { "pool" } else { "default" },
        "rack": format!("r{}", number / 40),
        "address": format!("10.0.{}.{}", number / 256, number % 256),
        "resources": {"cpu": 32, "memory": "256Gi"},
        "attributes": {"arch": "x86_64", "kernel": "6.8.0", "ssd": number % 4 != 1, "zone": format!("z{}", number % 3)},
    });
    (format!("n{number}"), report)
}

async fn load_policy(admin: &Endpoint, component: Vec<u8>, fuel: &str) {
    let mut own = admin.connect().await;
    let digest = own.json("POST", "components", component).await["digest"].take();
    own.send(
        "PUT",
        "policies/sharing",
        json!({"module": digest, "config": {}, "budget": {"fuel": fuel}}).to_string(),
    )
    .await;
}

pub(crate) async fn run(server: &Server, admin: &Endpoint, running: &mut JoinSet<()>) {
    let latencies = load::start(admin, node, running).await;
    latencies.measure(sleep(PHASE)).await.print("alone", server);
    match env::var_os("HEDDLE_BENCH_PYTHON") {
        Some(path) => {
            let loading = load_policy(admin, fs::read(path).unwrap(), "1G");
            latencies.measure(loading).await.print("loading Python", server);
        }
        None => println!("loading Python is left out: it needs HEDDLE_BENCH_PYTHON"),
    }
    load_policy(admin, guests::live_component("loop"), "1T").await;
    admin.connect().await.send("PUT", "nodes/trigger", r#"{"resources": {"fourth": 1}}"#).await;
    sleep(Duration::from_secs(3)).await;
    let calls =
        async || admin.connect().await.json("GET", "policies/sharing", "").await["calls"].take();
    let before = calls().await;
    latencies.measure(sleep(PHASE)).await.print("a policy looping", server);
    assert_eq!(calls().await, before, "the policy has not looped throughout");
}
