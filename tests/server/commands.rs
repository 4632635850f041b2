//! A day's work at the command line.

use crate::server::Server;
use crate::{LENDING, until};

/// Blanks out dates and digests, which differ between runs and builds.
fn steady(output: &str) -> String {
    let word = |word: &str| match word.trim_end_matches([':', ',']) {
        date if date.len() == 20 && date.ends_with('Z') => {
            word.replace(date, "YYYY-MM-DDThh:mm:ssZ")
        }
        digest if digest.starts_with("sha256:") => format!("{:x<1$}", "sha256:", digest.len()),
        _ => word.to_owned(),
    };
    let line = |line: &str| Vec::from_iter(line.split(' ').map(word)).join(" ") + "\n";
    output.lines().filter(|line| !line.contains(" call")).map(line).collect()
}

#[test]
fn the_commands_print_readable_tables() {
    let server = Server::new(LENDING);
    server.write(
        "job.yaml",
        "name: train\ntasks: [{name: worker, count: 6, resources: {cpu: 1}, require: '!slow'}]",
    );
    server.write("bad.yaml", "name: bad\ntasks: [{cuont: 6}]");
    server.cli(&["job", "submit", "job.yaml"]);
    server.await_tasks("train", "running running running running running pending");
    let mut transcript = String::new();
    for line in [
        "job submit job.yaml",
        "job submit bad.yaml",
        "job list",
        "job show train",
        "explain train",
        "partitions",
        "loans",
        "queues",
        "node add spare --resource cpu=1 --rack r1",
        "node label spare ssd=true rack-",
        "node show spare",
        "node drain spare",
        "node list ssd",
        "node remove spare",
        "job finish train worker/5",
        "node remove spare",
        "job avoid train worker --node home",
        "job resize train worker=5",
        "policy load builtin:tenants --config none.yaml",
        "policy load builtin:yarn --config config.yaml",
        "policy rollback",
        "policy status",
        "job cancel train",
        "job show nobody",
        "token list",
        "audit",
    ] {
        server.write("config.yaml", "wait: 1s");
        server.write("none.yaml", "loans: []");
        let (status, output) = server.cli(&Vec::from_iter(line.split(' ')));
        let status = if status == 0 { String::new() } else { format!("[{status}]\n") };
        transcript += &format!("$ heddle {line}\n{}{status}\n", steady(&output));
    }
    insta::assert_snapshot!(transcript);
}

#[test]
fn events_are_followed_over_a_restart() {
    let mut server = Server::new(LENDING);
    let _follower = server.spawn("events", &["events", "--after", "0", "--format", "json"]);
    for name in ["before", "after"] {
        server.submit(crate::job(name, "pool", 1));
        until("all has been printed", || {
            server.read("events").lines().count() == server.events().len()
        });
        server.start();
    }
    assert!(
        Vec::from_iter(
            server
                .read("events")
                .lines()
                .map(|it| serde_json::from_str::<serde_json::Value>(it).unwrap())
        ) == server.events()
    );
}

#[test]
fn slips_about_nodes_get_advice_that_fits() {
    let server = Server::new("partitions: {a100: {}}");
    let add = |node, partition| {
        server.cli(&["node", "add", node, "--resource", "cpu=1", "--partition", partition]).1
    };
    assert!(!add("a", "default").contains("warning"));
    assert!(add("b", "a10").contains("this makes a new partition `a10`; did you mean `a100`?"));
    assert!(!add("c", "a10").contains("warning"));
    let labelled = server.cli(&["node", "label", "b", "partition=DEFAULT"]).1;
    assert!(labelled.contains("a new partition `DEFAULT`; did you mean `default`?"), "{labelled}");

    server.submit(crate::job("work", "default", 1));
    assert!(server.cli(&["node", "remove", "a"]).1.contains("drain it first"));
    server.cli(&["node", "drain", "a"]);
    assert!(
        server.cli(&["node", "remove", "a"]).1.contains("it is draining, so wait for them to end")
    );
}

#[test]
fn a_size_under_any_name_is_counted_in_bytes() {
    let mut server = Server::new("");
    let report = |server: &Server, node: &str, resources: &str| {
        server.call(
            "PUT",
            &format!("nodes/{node}/report"),
            format!(r#"{{"resources": {resources}}}"#),
        )
    };
    server.submit(serde_json::json!({"name": "early", "tasks": [{"resources": {"ssd": 0.5}}]}));
    assert_eq!(report(&server, "a", r#"{"ssd": "100Gi", "tape": 1}"#).0, 200);
    server.start();
    assert_eq!(report(&server, "b", r#"{"ssd": "30Ti"}"#).1["resources"]["ssd"], "30Ti");

    let (status, refusal) = report(&server, "c", r#"{"tape": "1Ti", "nvme": "1Ti"}"#);
    assert!(status == 400 && refusal.to_string().contains("`units: {tape: bytes}`"), "{refusal}");
    let fraction = report(&server, "c", r#"{"nvme": 0.5}"#).1;
    assert_eq!(fraction["resources"]["nvme"], "0.5", "a refused report has set no unit");
    server.submit(
        serde_json::json!({"name": "halves", "tasks": [{"count": 3, "resources": {"nvme": 0.25}}]}),
    );
    assert_eq!(server.tasks("halves", "state"), "running running pending");

    server.write("cluster.yaml", "units: {tape: bytes}");
    server.send("POST", "reload", "");
    assert_eq!(report(&server, "d", r#"{"tape": "1Ti"}"#).0, 200);
}
