//! Other people's files.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::{Folder, ROOT, items, peer, text};

const INVALID: &str = "hadoop-validation-fail.xml";

fn shared(name: &str) -> PathBuf {
    [ROOT, "../shared/yarn", name].iter().collect()
}

fn configurations() -> Vec<String> {
    let entries =
        ["real", "converted"].into_iter().flat_map(|it| fs::read_dir(shared(it)).unwrap());
    let all = Vec::from_iter(
        entries
            .map(|it| it.unwrap().path().display().to_string())
            .filter(|it| it.ends_with(".xml")),
    );
    assert_eq!(all.len(), 20);
    all
}

#[test]
#[ignore = "needs ../shared, Java and Maven"]
fn every_configuration_that_hadoop_takes_imports_and_runs_a_job() {
    let folder = Folder::new();
    folder.write(
        "nodes.yaml",
        "nodes: [{name: n, count: 8, resources: {cpu: 64, memory: 256Gi, gpu: 4}}]",
    );
    for path in configurations() {
        let is_valid = peer::yarn(&json!({"config": fs::read_to_string(&path).unwrap()})).is_ok();
        assert_eq!(is_valid, !path.ends_with(INVALID), "{path}");
        if !is_valid {
            let refusal = folder.heddle(&["import", "capacity-scheduler", &path]).unwrap_err();
            assert!(
                refusal.contains("root.default.ordering-policy: a queue that creates its children"),
                "{refusal}"
            );
            continue;
        }
        folder.import("queues.yaml", &["capacity-scheduler", &path]);
        assert_eq!(folder.heddle(&["check", "queues.yaml"]).unwrap().1, "", "{path}");
        let queues = folder.json(&["check", "queues.yaml"])["queues"].take();
        let open =
            items(&queues).iter().find(|it| it["leaf"] == true && it["users"].is_null()).unwrap();
        let task = json!({"partition": "default", "resources": {"cpu": 1, "memory": "1Gi"}, "duration": "1m"});
        folder.write("job.json", json!({"jobs": [{"name": "j", "queue": open["path"], "tasks": [task]}], "expect": [{"finished": 1}]}).to_string());
        folder.heddle(&["simulate", "queues.yaml", "nodes.yaml", "job.json"]).unwrap();
    }
}

#[test]
#[ignore = "needs ../shared"]
fn the_effective_capacities_are_those_that_hadoops_own_tests_expect() {
    let expected: Value =
        serde_json::from_slice(&fs::read(shared("converted/expected-capacities.json")).unwrap())
            .unwrap();
    let (folder, mut compared) = (Folder::new(), 0);
    for (file, sizes) in expected.as_object().unwrap() {
        folder.import(
            "queues.yaml",
            &["capacity-scheduler", shared("converted").join(file).to_str().unwrap()],
        );
        for size in items(sizes) {
            let (memory, cores) = (&size["cluster"]["memory"], &size["cluster"]["vCores"]);
            folder.write(
                "nodes.yaml",
                format!("nodes: [{{name: n, resources: {{memory: {memory}Mi, cpu: {cores}}}}}]"),
            );
            let report = folder.json(&["check", "queues.yaml", "nodes.yaml"]);
            let whole = &report["partitions"][0]["capacity"];
            for queue in items(&report["queues"]) {
                let (path, bounds) =
                    (format!("root.{}", text(&queue["path"])), &queue["bounds"]["default"]);
                let amounts = |own: &Value, rest: &Value| {
                    let amount =
                        |name: &str| own[name].as_f64().or(rest[name].as_f64()).unwrap_or(0.0);
                    [amount("memory") / 1_048_576.0, amount("cpu")]
                };
                let ours =
                    [amounts(&bounds["guarantee"], &Value::Null), amounts(&bounds["limit"], whole)];
                let theirs = ["effectiveMinResource", "effectiveMaxResource"].map(|it| {
                    ["memory", "vCores"]
                        .map(|name| size["queues"][&path][it][name].as_f64().unwrap())
                });
                assert_eq!(ours, theirs, "{path} of {file}, with {cores} cores");
                compared += 1;
            }
        }
    }
    assert_eq!(compared, 8 * 2 * 6);
}

#[test]
#[ignore = "needs ../shared"]
fn every_sls_file_imports_and_its_jobs_finish_alone_and_under_the_sample_queues() {
    let (folder, path) = (Folder::new(), |name: &str| shared(name).display().to_string());
    folder.import("queues.yaml", &["capacity-scheduler", &path("real/hadoop-sls-sample.xml")]);
    for (topology, count) in [("sls/nodes.json", 19), ("sls/nodes-with-resources.json", 4)] {
        folder.import("nodes.yaml", &["sls", &path(topology)]);
        assert_eq!(folder.json(&["check", "nodes.yaml"])["nodes"], count);
        folder.heddle(&["simulate", "nodes.yaml"]).unwrap();
        for jobs in ["sls/inputsls.json", "sls/sls_dag.json"] {
            folder.import("alone.yaml", &["sls", &path(jobs)]);
            folder.import(
                "jobs.yaml",
                &["sls", &path(jobs), "--config", "queues.yaml", "--config", "nodes.yaml"],
            );
            for files in [&["alone.yaml"][..], &["queues.yaml", "nodes.yaml", "jobs.yaml"]] {
                assert_eq!(
                    folder.json(&[&["simulate"], files].concat())["total"]["tasks"]["finished"],
                    5,
                    "{jobs} in {files:?}"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn hadoops_own_sample_for_fair_scheduler_imports_and_runs_a_job() {
    let (folder, path) = (Folder::new(), shared("fair/hadoop-conversion.xml"));
    folder.import("queues.yaml", &["fair-scheduler", path.to_str().unwrap()]);
    let task = json!({"resources": {"cpu": 1, "memory": "1Gi"}, "duration": "1m"});
    let scenario = json!({
        "nodes": [{"name": "n", "resources": {"cpu": 64, "memory": "256Gi"}}],
        "jobs": [{"name": "j", "user": "john", "queue": "users.john", "tasks": [task]}],
        "expect": [{"finished": 1}],
    });
    folder.write("job.json", scenario.to_string());
    folder.heddle(&["simulate", "queues.yaml", "job.json"]).unwrap();
}
