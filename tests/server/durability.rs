//! Kills, full disks and old data.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::{scope, sleep};
use std::time::Duration;

use heddle_client::{Client, Request};
use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};

use crate::server::{Server, outcome, request};
use crate::usage::assert_ledger_is_the_sum_of;
use crate::{LENDING, ROOT, column, job, until};

const CPUS_PER_NODE: usize = 4;

const BUSY: &str = "
partitions: {pool: {exclusive: false}}
nodes:
  - {name: home, count: 2, resources: {cpu: 4}}
  - {name: pool, count: 3, partition: pool, resources: {cpu: 4}}
scheduler: {replan: 10ms}
policies: {sharing: {module: 'builtin:yarn', config: {wait: 0s, grace: 0s}}}
";

/// Sends a request until some server answers it.
fn insist(request: Request<'_>) -> Result<(u16, Value), heddle_client::Error> {
    loop {
        match request.exchange() {
            Err(error) if error.is_passing() => sleep(Duration::from_millis(10)),
            answer => return answer,
        }
    }
}

/// Runs jobs to their end one after another, as a framework would. Returns the runs that it was told of.
fn work(
    client: &Client,
    worker: usize,
    finished: &AtomicUsize,
    is_over: &AtomicBool,
) -> BTreeSet<(String, i64, String)> {
    let mut told = BTreeSet::new();
    for number in (0..).take_while(|_| !is_over.load(Relaxed)) {
        let name = format!("j{worker}-{number}");
        let mut body = job(&name, ["default", "pool"][worker % 2], 6);
        body["gang"] = (number % 3 == 0).into();
        insist(request(client, "POST", "jobs").json(body)).unwrap();
        let (mut revision, mut done) = (0, BTreeSet::new());
        while done.len() < 6 {
            // It fails here if an acknowledged job is gone.
            let (_, info) =
                insist(request(client, "GET", &format!("jobs/{name}/info?after={revision}")))
                    .unwrap();
            assert!(info["revision"].as_i64().unwrap() >= revision);
            revision = info["revision"].as_i64().unwrap();
            for task in info["tasks"].as_array().unwrap() {
                let index = task["index"].as_u64().unwrap();
                assert_eq!(done.contains(&index), task["state"] == "finished", "{info}");
                let Some(run) = task["run"].as_i64() else { continue };
                told.insert((name.clone(), run, task["node"].as_str().unwrap().into()));
                let verb = if task["state"] == "evicting" { "release" } else { "finish" };
                insist(request(
                    client,
                    "POST",
                    &format!("jobs/{name}/tasks/main/{index}/{verb}?run={run}"),
                ))
                .unwrap();
                done.extend((verb == "finish").then_some(index));
            }
        }
        finished.fetch_add(1, Relaxed);
    }
    told
}

/// Follows the stream over every break.
fn listen(client: &Client, is_over: &AtomicBool) -> Vec<Value> {
    let (mut heard, mut after) = (Vec::new(), 0);
    while !is_over.load(Relaxed) {
        let stream = request(client, "GET", &format!("events?after={after}")).events();
        assert!(
            stream.as_ref().err().is_none_or(|it| it.is_passing()),
            "events that were heard are gone"
        );
        for (id, event) in stream.into_iter().flatten().map_while(Result::ok) {
            after = id;
            heard.extend(event);
        }
        sleep(Duration::from_millis(10));
    }
    heard
}

/// No task has two runs at once or runs after it has finished, and no node is over-committed.
fn check_history(events: &[Value]) {
    let (mut running, mut finished) = (BTreeMap::new(), BTreeSet::new());
    for (event, id) in events.iter().zip(1..) {
        assert_eq!(event["id"], id);
        let task = format!("{} {}", event["job"], event["index"]);
        match event["event"].as_str().unwrap() {
            "placed" => {
                assert!(
                    !finished.contains(&task) && running.insert(task, event).is_none(),
                    "placed twice: {event}"
                );
                assert!(
                    running.values().filter(|it| it["node"] == event["node"]).count()
                        <= CPUS_PER_NODE,
                    "{event}"
                );
            }
            kind @ ("finished" | "evicted" | "lost") => {
                assert_eq!(running.remove(&task).unwrap()["run"], event["run"]);
                finished.extend((kind == "finished").then_some(task));
            }
            _ => {}
        }
    }
    assert!(running.is_empty());
}

#[test]
fn fifty_kills_under_load_lose_nothing_and_place_nothing_twice() {
    let mut server = Server::new(BUSY);
    let (client, finished, is_over) =
        (&server.admin().clone(), &AtomicUsize::new(0), &AtomicBool::new(false));
    let (told, heard) = scope(|scope| {
        let workers = Vec::from_iter(
            (0..8).map(|worker| scope.spawn(move || work(client, worker, finished, is_over))),
        );
        let listener = scope.spawn(|| listen(client, is_over));
        for _ in 0..50 {
            let before = finished.load(Relaxed);
            until("work goes on", || {
                finished.load(Relaxed) > before || workers.iter().any(|it| it.is_finished())
            });
            sleep(Duration::from_micros(fastrand::u64(..60_000)));
            server.start();
        }
        is_over.store(true, Relaxed);
        let told = Vec::from_iter(workers.into_iter().map(|it| it.join()));
        server.start();
        until("the listener has ended", || listener.is_finished() || server.try_start().is_err());
        (BTreeSet::from_iter(told.into_iter().flat_map(Result::unwrap)), listener.join().unwrap())
    });
    let events = server.events();
    check_history(&events);
    assert_ledger_is_the_sum_of(&events, &server);
    assert!(!heard.is_empty() && events.starts_with(&heard));
    for (job, run, node) in told {
        let event = &events[run as usize - 1];
        assert!(
            event["event"] == "placed" && event["job"] == job && event["node"] == node,
            "{event}"
        );
    }
    let count = |kind: &str| events.iter().filter(|it| it["event"] == kind).count();
    assert_eq!([count("submitted"), count("job-finished")], [finished.load(Relaxed); 2]);
    assert!(events.iter().any(|it| it["borrowed"] == true) && count("evicting") > 0);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_refuses_writes_and_loses_nothing() {
    use rustix::process::{Resource, Rlimit, prlimit};

    let mut server = Server::new(LENDING);
    let limit_files = |server: &Server, current| {
        prlimit(Some(server.pid()), Resource::Fsize, Rlimit { current, maximum: None }).unwrap()
    };
    limit_files(&server, Some(400_000));
    let submit =
        |number: usize| server.call("POST", "jobs", job(&format!("j{number:03}"), "pool", 1));
    let (accepted, (status, error)) = (0..)
        .map(|number| (number, submit(number)))
        .find(|(_, (status, _))| *status != 201)
        .unwrap();
    assert!(
        accepted > 4
            && status == 507
            && error["message"].as_str().unwrap().contains("nothing has changed"),
        "{error}"
    );
    assert_eq!(server.call("POST", "jobs/j000/tasks/main/0/finish", "").0, 507);
    assert!(server.raw("GET /readyz", "", "").starts_with("HTTP/1.1 503"));
    let (jobs, events) = (server.get("jobs"), server.events());
    assert_eq!(jobs["items"].as_array().unwrap().len(), accepted);

    limit_files(&server, None);
    until("it is ready", || server.raw("GET /readyz", "", "").starts_with("HTTP/1.1 200"));
    assert_eq!(server.get("jobs"), jobs);
    server.send("POST", "jobs/j000/tasks/main/0/finish", "");
    server.start();
    assert!(server.events().starts_with(&events) && server.tasks("j004", "node") == "pool");
}

#[test]
fn a_second_server_is_refused() {
    let server = Server::new("");
    let (status, output) = server.cli(&["serve", "--data", "data", "--listen", "127.0.0.1:0"]);
    assert!(status == 2 && output.contains("another server is using"), "{output}");
    server.get("jobs");
}

#[test]
fn a_shutdown_ends_streams_and_exits_with_0() {
    let mut server = Server::new(LENDING);
    let stream = request(server.admin(), "GET", "events").events().unwrap();
    kill_process(server.pid(), Signal::TERM).unwrap();
    assert!(Vec::from_iter(stream).iter().all(Result::is_ok));
    assert!(server.process.as_mut().unwrap().0.wait().unwrap().success());
}

#[test]
fn ended_jobs_their_tokens_and_old_events_are_pruned() {
    let mut server = Server::new(&format!("{LENDING}server: {{keep: {{jobs: 0s, events: 0s}}}}"));
    server.submit(job("live", "default", 1));
    server.submit(job("done", "pool", 1));
    server.send("POST", "jobs/done/tokens", "");
    let revision = server.send("DELETE", "jobs/done", "")["revision"].as_i64();
    until("all is pruned", || {
        server.call("GET", "jobs/done", "").0 == 404 && server.events().is_empty()
    });
    assert_eq!(column(&server.get("tokens")["items"], "name"), "admin");
    assert_eq!(server.call("GET", "events?after=1", "").0, 410);
    server.start();
    assert_eq!(server.tasks("live", "node"), "home");
    assert!(server.submit(job("done", "pool", 1))["revision"].as_i64() > revision);
}

#[test]
fn files_that_have_no_place_for_stored_work_do_not_start() {
    let mut server = Server::new(LENDING);
    server.submit(job("j", "default", 1));
    server.kill();
    for (config, words) in [
        (format!("{LENDING}queues: {{other: {{}}}}"), "the live job `j` would have no place"),
        (LENDING.replace("name: home", "name: house"), "runs on the node `home`"),
        (LENDING.replace("cpu: 1", "cpu: 0.5"), "less `cpu` than its tasks use"),
    ] {
        server.write("cluster.yaml", config);
        let log = server.try_start().unwrap_err();
        assert!(log.contains(words) && log.contains("--data names another"), "{log}");
    }
    server.write("cluster.yaml", LENDING);
    server.start();
    assert_eq!(server.tasks("j", "node"), "home");
}

/// Starts a server on a fixture, which is a dump of a real server's database and is never made again.
fn open_whole(format: u32) -> (Server, rusqlite::Connection) {
    let fixture = |name| {
        std::fs::read_to_string(format!("{ROOT}/tests/fixtures/data-{format}/{name}")).unwrap()
    };
    let mut server = Server::prepare(&fixture("cluster.yaml"));
    if format == 5 {
        server.write("ops.pub", fixture("ops.pub"));
    }
    std::fs::create_dir(server.path("data")).unwrap();
    copy_components(format, &server);
    let database = rusqlite::Connection::open(server.path("data/heddle.db")).unwrap();
    database.execute_batch(&fixture("heddle.sql")).unwrap();
    server.flags = vec!["--new-admin-token"];
    server.start();
    let expected: BTreeMap<String, Value> = serde_json::from_str(&fixture("answers.json")).unwrap();
    for (target, answer) in expected {
        let found = server.get(&target);
        assert!(contains(&found, &answer), "{target}: {found}\nlacks some of {answer}");
    }
    (server, database)
}

fn copy_components(format: u32, server: &Server) {
    let folder = server.path("data/components");
    std::fs::create_dir(&folder).unwrap();
    let components = std::fs::read_dir(format!("{ROOT}/tests/fixtures/data-{format}/components"));
    for component in components.into_iter().flatten().flatten() {
        std::fs::copy(component.path(), folder.join(component.file_name())).unwrap();
    }
}

#[test]
fn data_of_format_1_opens_whole() {
    let before = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() as f64;
    let (mut server, database) = open_whole(1);
    // Its runs are older than its ledger, and count from then.
    let usage = server.get("usage");
    let since = usage["since"].as_f64().unwrap();
    assert!(since >= before && usage["from"] == since && usage["rows"] != json!([]), "{usage}");
    assert!(server.cli(&["usage"]).1.contains("The ledger counts from 20"));
    let (status, export) = server.cli(&["export", "--from", "1y"]);
    assert!(status == 0 && export.contains("runs are known only from 20"), "{export}");
    server.start();
    assert_eq!(server.get("usage")["since"], since);
    server.kill();
    database.pragma_update(None, "user_version", 99).unwrap();
    assert!(server.try_start().unwrap_err().contains("it has format 99"));
}

#[test]
fn data_of_format_2_opens_whole() {
    let (server, _) = open_whole(2);
    // Only the stored past use puts it before the older job of the other queue.
    server.send("POST", "jobs/blocker/tasks/main/0/finish", "");
    assert_eq!(server.tasks("light-2", "state"), "running");
}

#[test]
fn data_of_format_3_opens_whole() {
    let (server, _) = open_whole(3);
    // Only the stored deadline lets work start on the draining node.
    server
        .submit(json!({"name": "brief", "time-limit": "1h", "tasks": [{"require": "node == b"}]}));
    assert_eq!(server.tasks("brief", "node"), "b");
}

#[test]
fn data_of_format_4_opens_whole() {
    let (server, _) = open_whole(4);
    // Only the stored lender of whole nodes keeps the owner off the guest's node.
    assert_eq!(server.tasks("owner", "state"), "pending");
    // The policy that comes back lends partition 1, which is `pool` only by the stored ids.
    server.send("POST", "policies/partition:pool/rollback", "");
    assert_eq!(server.get("policies/partition:pool/state")["text"], "ledger");
    server.submit(job("late", "default", 1));
    until("it borrows", || server.tasks("late", "node") == "p");
}

#[test]
fn data_of_format_5_opens_whole() {
    // The files' policy is in a registry that is long gone.
    let (server, _) = open_whole(5);
    // Each of the three forms of signature is checked again from what is stored.
    for slot in ["sharing", "partition:pool"] {
        server.send("POST", &format!("policies/{slot}/rollback"), "");
        assert_eq!(
            server.get(&format!("policies/{slot}"))["live"]["signed-by"][0]["key"],
            "ops.pub"
        );
    }
    assert_eq!(server.send("POST", "reload", "")["changes"], json!([]));
}

#[test]
fn data_of_format_6_opens_whole() {
    let (server, _) = open_whole(6);
    let statuses = [
        // The former secret of `ada`, its present one, and that of `brief`.
        "heddle_82f4da35e2ce4d89ce9733f299c28e4bdfdcb846c6b7b32fbecd24f747c58c41",
        "heddle_a4faeae010f27cec8443911a68c5ca4cab4087a96cd5cda30ba40fad212ad128",
        "heddle_72ec42f3f4d824ed282abdc5089d20a3f12480a7d541ced5b254ad773662021a",
    ]
    .map(|secret| outcome(request(&server.client(secret), "GET", "queues")).0);
    assert_eq!(statuses, [200, 200, 401]);
    // Only the stored unit lets an agent claim so much.
    server.send("PUT", "nodes/b/report", json!({"resources": {"ssd": "30Ti"}}));
}

#[test]
fn data_of_format_7_opens_whole() {
    let (server, _) = open_whole(7);
    // Only its stored `master` keeps the second master from the free CPU.
    assert_eq!(server.get("jobs/app/explain")["waiting"][0]["reason"], "master-limit");
    // The index of the worker that had finished is free.
    let more = json!({"requests": [{"name": "worker", "count": 1, "resources": {"cpu": 1}}]});
    assert_eq!(server.send("PATCH", "jobs/app", more)["running"], 4);
    assert_eq!(server.tasks("app", "index"), "0 1 0 1 2");
}

#[test]
fn data_of_format_8_opens_whole() {
    let (server, _) = open_whole(8);
    let export = server.get("export");
    let groups = &export["scenario"]["jobs"][0]["tasks"];
    assert_eq!(column(groups, "duration"), "7s801ms 8s822ms 6s776ms");
    // The three tasks of `bob` have run ever since.
    let usage = server.get("usage?user=bob");
    let since_the_third = usage["to"].as_f64().unwrap() - 1_798_870_174.077;
    let found = usage["rows"][0]["hours"]["cpu"].as_f64().unwrap() * 3600.0;
    assert!((found - 7.504 - 3.0 * since_the_third).abs() < 0.01, "{usage}");
}

/// Later versions may add keys, and the start adds to the ends of lists.
fn contains(found: &Value, expected: &Value) -> bool {
    match expected {
        Value::Object(map) => map.iter().all(|(key, value)| match key.as_str() {
            // A notice is given again soon after the start.
            "revision" => found[key].as_u64() >= value.as_u64(),
            _ => contains(&found[key], value),
        }),
        Value::Array(items) => {
            items.iter().enumerate().all(|(at, item)| contains(&found[at], item))
        }
        _ => found == expected,
    }
}
